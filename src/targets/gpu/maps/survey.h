// What forming kernels needs of the dependence analysis, asked once for a whole function. Each version of a
// nest keeps the names of its loops and its tasklets as they are, so the answers serve them all.
#pragma once

#include "analysis/bounds.h"
#include "analysis/surroundings.h"

namespace thalweg::gpu {

// Thrown where a nest cannot run in the way that is being tried.
struct Unfit {
    std::string reason;  // in the user's terms
};

// An update, and places that stand for its targets.
struct Reduction {
    Stmt update;
    Exprs targets;

    const Combiner& combiner() const { return *update.as<Tasklet>()->combiner; }
};

// An update that different iterations of a map may make to one element. Its targets have the map's Lets
// opened, and are empty if they are not known.
struct SharedUpdate : Reduction {
    bool can_wait = false;  // nothing else in the map looks at its targets
    bool is_fixed = false;  // it can wait, and all iterations have the same targets
};

struct LoopSurvey {
    Span range;  // with all Lets opened
    bool is_modest = false;
    Expr outer;  // the index of the loop around it, if any
    std::vector<SharedUpdate> shared;

    const SharedUpdate* find(const Stmt& update) const;
    std::vector<Reduction> fixed() const;
};

class Survey {
public:
    Survey(const Block& body, Surroundings& around);

    const Aliases& aliases;

    const LoopSurvey& of(Expr index) const { return loops_.at(index); }
    // Whether each iteration of the map that follows the Let could evaluate it afresh.
    bool can_repeat(const Let& let) const { return !unrepeatable_.contains(let.variable); }
    // Bounds that are known before the statements with these effects run, or null.
    Expr most_iterations(Expr index, const Effects& effects) const;
    Expr most_elements(const Container& declared, const Effects& effects) const;

private:
    struct Extent {
        Expr opened;  // null unless it is modest
        int64_t highest;
        Expr loop;
    };

    void add(const Block& block, Surroundings& around);
    void add_loop(const Stmt& stmt, Surroundings& around);
    void add_lets(const Block& block, Surroundings& around);
    Expr bound(Expr value, Expr innermost, const Effects& effects) const;

    std::unordered_map<Expr, LoopSurvey> loops_;
    std::unordered_map<Name, std::vector<Extent>> shapes_;
    std::unordered_set<Expr> unrepeatable_;
};

}  // namespace thalweg::gpu
