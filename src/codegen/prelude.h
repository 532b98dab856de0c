// The types and helper functions at the top of a generated source. Each is added by its first use.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "codegen/dialect.h"

namespace thalweg::codegen {

// The signed integer as wide as the real `type`.
Scalar bits_of(Scalar type);
Scalar unsigned_of(Scalar type);
Scalar integer_of_size(int bytes);

class Prelude {
public:
    explicit Prelude(const Dialect& chosen) : dialect(chosen) {}

    const Dialect& dialect;

    // The C type of a value. A complex number has the members `re` and `im`, which may be vectors.
    std::string type(Type type);
    std::string element_type(Scalar type);  // in memory
    std::string unaligned_type(Type type);
    // Whether a vector of bools is the bits of an integer, and if not, the integers that stand for it.
    bool has_bit_mask(int lanes) const { return dialect.bit_masks && lanes <= 64; }
    Type mask_type(int lanes) const;

    struct Signature {
        std::string result;
        std::string name;
        std::string parameters;
        bool inlined = true;
    };
    // Defines the function if it is new, and returns its name.
    std::string function(const Signature& signature, const std::function<std::string()>& body);
    std::string intrinsic(const Intrinsic& wanted);
    void declare(std::string_view text);
    void link(const std::string& flag);

    const std::string& text() const { return text_; }
    const std::vector<std::string>& link_flags() const { return link_flags_; }

private:
    std::unordered_set<std::string> known_;
    std::string text_;
    std::vector<std::string> link_flags_;
};

// A C string literal with these bytes.
std::string quoted(std::string_view text);
// item(0), item(1), ... with commas between.
std::string list(int count, const std::function<std::string(int)>& item);

}  // namespace thalweg::codegen
