// Which side uses which memory, across the functions of a program that has kernels.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/program.h"

namespace thalweg::gpu {

// Names that may stand for one buffer, through views, slots, alias groups and calls, are of one family. A
// register or a variable is a family by itself.
using Family = size_t;

enum class Side : uint8_t { Host, Device };

struct Use {
    Name container;
    Side side = Side::Host;
    int access = 0;  // THALWEG_READS, and perhaps THALWEG_WRITES
};

// The access of each side to a family.
struct Usage {
    int host = 0;
    int device = 0;

    int of(Side side) const { return side == Side::Host ? host : device; }
    // Whether one side may make stale a copy that the other uses.
    bool is_contested() const;
    bool operator==(const Usage&) const = default;
};

using Usages = std::map<Family, Usage>;

class Memories {
public:
    explicit Memories(const Program& program);

    // The runtime joins parameters whose spans meet, though their elements may not. This makes one family of
    // the entry's parameters if any has gaps.
    void join_interleaved(const Program& program);

    // Names are those of the function that was entered last.
    void enter(Name function) { current_ = &functions_.at(function); }
    Family family(Name name);
    // Null for a name that was not there at the start, or is a variable.
    const Container* container(Name name) const;
    bool is_register(Name name) const;
    // Null unless it is a view.
    Name root(Name name) const;
    bool is_large(Family family) const { return large_.contains(family); }
    // Whether the entry's caller may see it.
    bool is_exposed(Family family) const { return exposed_.contains(family); }

    // What a launch uses, or what any other statement does by itself, leaving out blocks and callees. A
    // register that a kernel only reads is passed by value, which is no use.
    std::vector<Use> uses(const Stmt& stmt) const;
    // At any depth, callees included.
    Usages usages(const Block& block);
    const Usages& usages(Name function) const { return functions_.at(function).usages; }
    bool launches(const Stmt& stmt) const;
    bool launches(Name function) const { return functions_.at(function).launches; }
    // The access of all the program's launches.
    int device_access(Family family) const;

private:
    struct Scope {
        std::unordered_map<Name, Container> containers;
        std::unordered_map<Name, Name> roots;
        std::unordered_map<Name, Family> members;
        Usages usages;
        bool launches = false;
    };

    Family family_in(Scope& scope, Name name);
    void join(Family a, Family b) { parents_[a] = b; }
    void join_names(const Function& function, const Program& program);
    void summarise(const Program& program);
    void add_usages(const Block& block, Usages& usages);
    std::vector<Use> kernel_uses(const Stmt& kernel) const;

    std::unordered_map<Name, Scope> functions_;
    Scope* current_ = nullptr;
    Name entry_;
    std::vector<Family> parents_;
    std::unordered_set<Family> large_;
    std::unordered_set<Family> exposed_;
};

}  // namespace thalweg::gpu
