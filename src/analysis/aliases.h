// Which containers of a function may share memory.
//
// Answers hold within one iteration of the loops around both bindings. Memory can pass from one
// iteration to the next only through a slot, and the write to the slot orders those iterations.
#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/program.h"

namespace thalweg {

class Aliases {
public:
    explicit Aliases(const Function& function);

    // These make known a container that a pass has just bound, or bound anew.
    void declare(const Container& container) { bind(container).is_declared = true; }
    void view(const View& view);
    // The same for all in `block` that `is_new`, and for what they put in slots.
    void learn(const Block& block, const std::function<bool(Name)>& is_new);

    const Container& container(Name name) const { return entry(name).container; }
    // Where a view's chain of roots ends: a parameter, a declaration or the first view of a slot.
    Name base(Name name) const { return entry(name).base; }
    // What the memory may be: declarations, the first parameter of an alias group, and slots that
    // stand for whatever a callee allocated.
    const std::vector<Name>& origins(Name name) const;
    // Whether it has too many origins to list, and may be any memory that is ever held.
    bool is_untraced(Name name) const;

    bool may_overlap(Name a, Name b) const;
    bool may_be_parameter(Name name) const;
    // Whether it is declared in the function and reached by no other name.
    bool is_private(Name name) const { return entry(name).is_declared && !entry(name).is_shared; }
    // Whether a slot may keep this declaration's memory alive.
    bool is_held(Name name) const { return entry(name).is_held; }
    bool is_through_slot(Name name) const { return static_cast<bool>(entry(base(name)).slot); }

    // The pairs that an enclosing Branch has found apart.
    std::vector<std::pair<Name, Name>> disjoint;

private:
    struct Entry {
        Container container;
        Name base;
        Name slot;                  // of the first view of a slot
        std::vector<Name> origins;  // of a base, or those that a slot may hold
        size_t position = 0;        // of the binding, in program order
        bool is_parameter = false;
        bool is_declared = false;
        bool is_shared = false;
        bool is_held = false;
    };

    const Entry& entry(Name name) const;
    Entry& bind(const Container& container);
    void add(const Block& block, const std::function<bool(Name)>& is_new);
    void trace_slots();
    bool is_younger_than_view(Name declared, Name view) const;

    std::unordered_map<Name, Entry> entries_;
    std::vector<Hold> holds_;
};

}  // namespace thalweg
