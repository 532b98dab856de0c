// Writing a schedule by applying it. A strategy looks at one statement and tries steps on it:
//
//     draft.attempt("tiled", [&] {
//         const Exprs tiles = draft.apply("tile", {i, 32, j, 256});
//         draft.apply("parallelise", {tiles[0]});
//     });
//
// Steps are a strategy's only means of change, so what it does can be printed and replayed.
#pragma once

#include "passes/pass.h"
#include "schedule/schedule.h"
#include "schedule/site.h"

namespace thalweg::schedule {

// What all the drafts for one function share.
struct Record {
    PassContext& context;
    std::vector<Step> steps;
    std::unordered_set<Expr> settled;
};

class Draft {
public:
    Draft(Site site, Record& record) : site_(std::move(site)), record_(record) {}

    // The statement at hand, as the steps so far left it, in its block.
    const Site& site() const { return site_; }
    Stmt stmt() const { return site_.stmt(); }
    Surroundings& around() const { return site_.around; }
    const std::vector<Step>& steps() const { return record_.steps; }
    // A named statement, here or further on at any depth. `look` knows what holds there.
    Stmt find(Expr name) const;
    void inspect(Expr name, const std::function<void(const Site&)>& look) const;

    // Returns the names of what it made. Outside attempt(), a Refusal is an internal error.
    Exprs apply(std::string_view primitive, const Exprs& arguments);
    // Confines the named loop to where the condition holds. Elsewhere a plain copy runs, which is settled.
    void only_if(Expr loop, Expr condition);
    // Runs `steps`, and undoes them all if one is refused or they throw a Refusal. Unless `outcome` is
    // empty, the user is told it, as "tiled" or as "not tiled: " and the reason.
    bool attempt(const std::string& outcome, const std::function<void()>& steps);
    void remark(Location where, const std::string& message) { record_.context.remark(where, message); }
    // Keeps later strategies from a loop and all that is in it.
    void settle(Expr loop);

private:
    Site site_;
    Record& record_;
};

using Strategy = std::function<void(Draft&)>;

// Offers each loop, declaration and library node to each strategy in turn, outermost first. A strategy is
// not offered what it has made itself. The steps taken are added to the context's schedule.
Program apply_strategies(Program program, const std::vector<Strategy>& strategies, PassContext& context);

}  // namespace thalweg::schedule
