// Reductions with a target for each point of some axes of a box, such as the sums of rows or of columns.
#pragma once

#include "targets/gpu/kernel.h"
#include "targets/gpu/maps/box.h"
#include "targets/gpu/maps/thread_code.h"

namespace thalweg::gpu {

struct Segments {
    Box box;
    std::vector<size_t> kept;     // the axes that choose the targets, in the box's order for threads
    std::vector<size_t> reduced;  // the others
    bool runs_along_memory;       // whether the axis that suits threads best is reduced
    std::vector<Reduction> reductions;
    Exprs starts;  // the first index of each kept axis

    // Nothing unless every update that the map's iterations share is such a one, along the same axes.
    static std::optional<Segments> of(const Stmt& map, const Survey& survey);

    // The reductions with the targets of the segment that has this number.
    std::vector<Reduction> at(Builder& b, Expr segment) const;
    // Runs the segment's iterations from `first` on, at this distance, and returns their totals.
    std::vector<Exprs> run(ThreadCode& code, Expr segment, Expr first, Expr distance) const;
};

// How many of first, first + distance, ... lie below `count`. The first is less than the distance.
Expr turns(Expr count, Expr first, Expr distance);

// A tuple of values for each reduction and each of a team's threads.
class TeamTotals {
public:
    TeamTotals(Team& team, std::vector<Reduction> reductions);

    // The reductions, with the thread's values as their targets.
    std::vector<Reduction> of(Expr thread) const;
    void set(Expr thread, const std::vector<Exprs>& totals) const;
    std::vector<Exprs> reduce() const;

private:
    Team& team_;
    std::vector<Reduction> reductions_;
    std::vector<std::vector<Container>> parts_;
};

// The totals of the pieces into which blocks or threads have cut each segment, on their way to a second
// kernel.
class Partials {
public:
    Partials(Builder& b, const std::vector<Reduction>& reductions, Expr segments, Expr pieces);

    void store(Builder& b, Expr segment, Expr piece, const std::vector<Exprs>& totals) const;
    // Emits that kernel. It adds in a fixed order, so results do not vary from run to run.
    void finish(Builder& b, const Plan& plan, const Survey& survey,
                const std::function<std::vector<Reduction>(Expr)>& reductions_at) const;

private:
    Expr segments_;
    Expr pieces_;
    std::vector<std::vector<Container>> arrays_;
};

void launch_segments(Builder& b, const Plan& plan, const Survey& survey, const Segments& segments);

// Like emit_kernel(), with new names for all that the kernel binds, which other versions bind too.
// It is Unfit if it has more shared memory than the plan allows.
void emit_version(Builder& b, const Plan& plan, Expr blocks, int threads,
                  const std::function<void(Team&)>& body);
// A branch between versions, which makes only the one that runs if the condition is a constant.
void choose(Builder& b, Expr condition, const Builder::Body& then, const Builder::Body& otherwise);

}  // namespace thalweg::gpu
