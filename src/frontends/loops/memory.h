// What a region of loops does with memory, in terms of the pointers that it starts with.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "frontends/loops/domain.h"
#include "frontends/loops/lifted.h"
#include "ir/error.h"
#include "ir/rewrite.h"

namespace thalweg::c {

// A refusal that may not hold if pointers are lifted as values.
class UnknownPointer : public UserError {
public:
    using UserError::UserError;
};

// A pointer that the loops do not change.
struct Root {
    std::string name;
    int64_t object_bytes = 0;  // if it is the start of a variable of known size
    Name birth;                // for a variable of the loops' own, labels the empty Sequence that declares it
    bool starts_allocation = false;
    Expr address;  // a scalar of the function, if the loops use the pointer as a number
};

inline Expr address_of(Root& root, NameSource& names) {
    if (!root.address) root.address = variable(names.fresh("address"));
    return root.address;
}

struct Address {
    size_t root = 0;
    Expr bytes;
    // Where pointers are loaded on the way, each in bytes from the one before. `bytes` is from the last.
    Exprs path;
    // A pointer that the loops compute from data. `bytes` is then from that, and `root` is Lifted::origin.
    Expr pointer;

    bool operator==(const Address&) const = default;
};

struct MemoryAccess {
    Expr place;  // a Load of a name of its own, which is a Let's whole value or a Tasklet's only target
    Address address;
    bool writes = false;
    Domain domain;
    Location location;
};

// That every entry of a table which the address reaches holds one value.
struct TableClaim {
    Address address;
    Domain domain;
    Entry entry = Entry::Word;
    Expr expected;
    Location location;
};

struct Memory {
    std::vector<Root> roots;
    std::vector<MemoryAccess> accesses;
    std::vector<TableClaim> claims;
    // Whether the language keeps two accesses apart, for their types.
    std::function<bool(const MemoryAccess&, const MemoryAccess&)> have_different_types;
    // The indices of loops in which arrays take turns, and after how many iterations they come round.
    std::unordered_map<Expr, int> periods;

    bool writes(size_t root) const {
        return std::ranges::any_of(accesses, [&](const MemoryAccess& access) {
            return access.writes && access.address.root == root;
        });
    }
};

}  // namespace thalweg::c
