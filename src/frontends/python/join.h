// Where paths meet: after a branch, at the head of a loop, at the end of a function.
//
// The IR has no phi nodes, so a value that differs between the paths travels in registers, and an
// array in a slot. Which ones differ, and how, is known only when every path has been translated,
// so each path leaves a placeholder, and the stores are patched in at the end.
#pragma once

#include <set>

#include "frontends/python/heap_join.h"

namespace thalweg::python {

class Join {
public:
    // What carries each value is named after its variable.
    explicit Join(Translator& translator, const std::set<std::string>& variables = {});

    // The current path comes here with these values.
    void arrive(const Values& values);
    size_t arrivals() const { return edges_.size(); }
    const Values& values_of(size_t arrival) const { return edges_[arrival].values; }
    // Call this between two paths that start from one point.
    void rewind() const { objects_.rewind(); }
    bool changes_objects() const { return !objects_.is_unchanged(); }

    // Emits the paths, which have all arrived, with what must go around them. Returns the values.
    Values after(const Builder::Body& paths);
    // The same where the paths are the arms of a branch.
    Values after_branch(Expr condition, const Context::Arm& then, const Context::Arm& otherwise);

    // Emits a loop that starts with `initial`, and returns the values after it. `iterate` gets those at
    // the head, and arrives with the next. It is first translated for the initial types; if it leaves
    // a value with another type or shape it is translated again for both, until nothing changes.
    // `rebound` tells which values were arrays that changed when this loop was last translated, and
    // is updated. Starting from it keeps nested loops from multiplying their rounds.
    Values around_loop(const Values& initial, std::vector<bool>& rebound,
                       const std::function<void(const Values&)>& iterate,
                       const std::function<void(const Block&)>& emit_loop);

private:
    struct Edge {
        Name placeholder;
        Location location;
        Values values;
        Heap heap;
        Heap lasting;  // see HeapJoin::arrive()
    };

    // Extents that vary but always equal an earlier variable's, as when one mask filters several arrays.
    struct SharedExtent {
        size_t value;
        int axis;
        size_t leader;
        int leader_axis;

        bool operator==(const SharedExtent&) const = default;
    };

    // Plans for all the arrivals so far, and tells whether the plan changed.
    bool plan(const std::function<Varies(size_t)>& varies);
    std::vector<SharedExtent> shared_extents(const std::vector<Carrier>& carriers) const;
    void declare();
    Values load();
    void patch_in_stores();

    Translator& translator_;
    std::vector<std::string> variables_;
    NameSource outer_names_;
    HeapJoin objects_;
    std::vector<Edge> edges_;
    std::vector<Edge> earlier_;  // those of a loop's earlier rounds
    std::vector<Values> seen_;   // for each variable
    std::vector<Carrier> carriers_;
    std::vector<SharedExtent> shared_;
};

// A Choice without the cases that cannot hold here.
Value narrowed(Translator& translator, const Value& value);

using Producer = std::function<Value()>;
// Python's `then() if condition else otherwise()`.
Value conditional(Translator& translator, Expr condition, const Producer& then, const Producer& otherwise);
// Calls `use` once for each combination of types that the values, or those in their tuples, can have.
Value for_each_case(Translator& translator, const Values& values,
                    const std::function<Value(const Values&)>& use);

}  // namespace thalweg::python
