// Containers as the interpreter sees them, with enough bookkeeping to catch every bad access.
#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "ir/program.h"

namespace thalweg::reference {

// The program broke a rule of the IR. The statement that catches this adds its location.
class Violation : public std::runtime_error {
public:
    Violation(Name subject, const std::string& complaint)
        : std::runtime_error("'" + subject.text() + "' " + complaint) {}
};

struct AddressRange {
    const char* begin = nullptr;
    const char* end = nullptr;

    bool meets(const AddressRange& other) const;
};

// One block of memory: a parameter's, which is borrowed, or a declaration's.
struct Allocation {
    AddressRange range;
    std::shared_ptr<void> owner;  // a reference from runtime/memory.h
    bool writable = true;
    uint64_t birth = 0;  // tells a map whether this is private to an iteration
};

// A register is stored as a vector of its lanes. A slot uses `data`, `memory` and `keeps` for what
// it refers to.
struct Storage {
    const Container* container = nullptr;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;
    char* data = nullptr;
    std::weak_ptr<const Allocation> memory;
    std::shared_ptr<const Allocation> keeps;  // null in a view that only borrows its memory
    uint64_t birth = 0;

    bool is_empty() const;
    AddressRange range() const;
    // The size in bytes if it is at most `limit`. The strides must be dense.
    std::optional<size_t> dense_bytes(size_t limit) const;
    // Each throws a Violation unless the memory is alive and the element lies inside it.
    std::shared_ptr<const Allocation> allocation() const;
    char* element(std::span<const int64_t> subscripts) const;
};

}  // namespace thalweg::reference
