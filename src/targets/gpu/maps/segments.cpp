// Where memory runs along the reduced axis, a block takes each piece of a segment, and its threads combine
// their totals. Where it runs across, as for sums of columns, or where segments are short, a thread takes
// each piece. Segments are cut into pieces only if they are too few to fill the device.
#include "targets/gpu/maps/segments.h"

#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"

namespace thalweg::gpu {
namespace {

// A thread's piece has at least this many iterations, to pay for combining it.
constexpr int64_t least_turns = 8;

// Whether one subscript tells the iterations of this axis apart, whatever the others' indices.
bool tells_apart(Expr target, Expr index, const Effects& effects) {
    return std::ranges::any_of(target->operands, [&](Expr subscript) {
        const Expr step = slope(subscript, index);
        const int64_t size = step ? as_integer(step).value_or(0) : 0;
        return size != 0 && size > -max_threads && size < max_threads &&
               is_invariant(substitute(subscript, {{index, 0}}), effects);
    });
}

bool is_chosen_by(Expr target, const Box& box, const std::vector<size_t>& kept) {
    ExprMap fixed;
    for (const size_t position : kept) {
        const Expr index = box.axes[position].loop().index;
        if (!tells_apart(target, index, box.effects)) return false;
        fixed[index] = 0;
    }
    return std::ranges::all_of(target->operands,
                               [&](Expr part) { return is_invariant(substitute(part, fixed), box.effects); });
}

// The update with its targets in terms of the box's indices, if it can wait until the box has run.
std::optional<Reduction> waiting(const Stmt& update, const Box& box, const Survey& survey) {
    Reduction reduction{update};
    for (const Axis& axis : box.axes) {
        const SharedUpdate* shared = survey.of(axis.loop().index).find(update);
        if (shared == nullptr) continue;
        if (!shared->can_wait) return std::nullopt;
        size_t ordinal = 0;
        for (const Memlet& memlet : box.effects.memlets) {
            if (memlet.stmt != update || memlet.access != Access::Update) continue;
            if (!memlet.element) return std::nullopt;
            if (ordinal == 0) ordinal = memlet.ordinal;
            if (memlet.ordinal == ordinal) reduction.targets.push_back(memlet.element);
        }
        return reduction;
    }
    return std::nullopt;
}

// Otherwise one segment's target could be another's.
bool keep_apart(const std::vector<Reduction>& reductions, const Aliases& aliases) {
    Exprs targets;
    for (const Reduction& reduction : reductions)
        targets.insert(targets.end(), reduction.targets.begin(), reduction.targets.end());
    return std::ranges::all_of(targets, [&](Expr one) {
        return std::ranges::all_of(targets, [&](Expr other) {
            return one == other || !aliases.may_overlap(one->name, other->name);
        });
    });
}

void deliver(ThreadCode& code, const Segments& segments, const Partials& partials, Expr pieces, Expr segment,
             Expr piece, const std::vector<Exprs>& totals) {
    const auto merge = [&] {
        const std::vector<Reduction> reductions = segments.at(code.b, segment);
        for (size_t i = 0; i < reductions.size(); i++) code.merge(reductions[i], totals[i]);
    };
    code.b.branch(eq(pieces, 1), merge, [&] { partials.store(code.b, segment, piece, totals); });
}

}  // namespace

Expr turns(Expr count, Expr first, Expr distance) {
    return quotient(count - first + (distance - 1), distance);
}

void emit_version(Builder& b, const Plan& plan, Expr blocks, int threads,
                  const std::function<void(Team&)>& body) {
    const Block kernel = b.collect([&] { emit_kernel(b, plan, blocks, threads, body); });
    // Arrays start at multiples of this many bytes.
    constexpr int alignment = 16;
    Expr bytes = 0;
    walk(kernel, [&](const Stmt& stmt) {
        const auto* declare = stmt.as<Declare>();
        if (declare == nullptr || declare->container.space != Space::Shared) return;
        const Expr size = product(declare->container.shape) * size_of(declare->container.type.scalar);
        bytes = bytes + (ceiling_quotient(size, alignment) * alignment);
    });
    if (as_integer(bytes) > plan.shared_bytes) throw Unfit{"it would need too much shared memory"};
    b.append(clone(kernel, b.names));
}

std::optional<Segments> Segments::of(const Stmt& map, const Survey& survey) {
    Segments found{Box::deepest(map, survey)};
    const Box& box = found.box;
    if (box.atomic.empty() || !box.whole.empty() || box.effects.may_fail || declares_scratch(box.body))
        return std::nullopt;
    for (const Stmt& update : box.atomic) {
        const std::optional<Reduction> reduction = waiting(update, box, survey);
        if (!reduction) return std::nullopt;
        found.reductions.push_back(*reduction);
    }
    for (const size_t position : box.order(survey)) {
        const Expr index = box.axes[position].loop().index;
        found.runs_along_memory = !contains(found.reductions[0].targets[0], index);
        (found.runs_along_memory ? found.reduced : found.kept).push_back(position);
        if (!found.runs_along_memory && !is_invariant(survey.of(index).range.begin, box.effects))
            return std::nullopt;
    }
    for (const Reduction& reduction : found.reductions) {
        for (const Expr target : reduction.targets) {
            if (!is_chosen_by(target, box, found.kept)) return std::nullopt;
        }
    }
    if (found.reduced.empty() || !keep_apart(found.reductions, survey.aliases)) return std::nullopt;
    for (const size_t position : found.kept)
        found.starts.push_back(survey.of(box.axes[position].loop().index).range.begin);
    return found;
}

std::vector<Reduction> Segments::at(Builder& b, Expr segment) const {
    Exprs offsets;
    box.locate(b, segment, kept, offsets);
    ExprMap indices;
    for (size_t i = 0; i < kept.size(); i++)
        indices[box.axes[kept[i]].loop().index] = starts[i] + offsets[kept[i]];
    std::vector<Reduction> located = reductions;
    for (Reduction& reduction : located) {
        for (Expr& target : reduction.targets) target = substitute(target, indices);
    }
    return located;
}

std::vector<Exprs> Segments::run(ThreadCode& code, Expr segment, Expr first, Expr distance) const {
    Builder& b = code.b;
    Exprs offsets;
    box.locate(b, segment, kept, offsets);
    return code.accumulate(reductions, turns(box.count(reduced), first, distance), [&](Expr turn) {
        box.locate(b, b.let(first + (turn * distance), "number"), reduced, offsets);
        box.enter(b, offsets, [&] { code.emit(box.body); });
    });
}

TeamTotals::TeamTotals(Team& team, std::vector<Reduction> reductions)
    : team_(team), reductions_(std::move(reductions)) {
    for (const Reduction& reduction : reductions_) {
        std::vector<Container>& parts = parts_.emplace_back();
        for (const Expr value : reduction.combiner().identity)
            parts.push_back(team.own(value.scalar(), {}, "part"));
    }
}

std::vector<Reduction> TeamTotals::of(Expr thread) const {
    std::vector<Reduction> own;
    for (size_t i = 0; i < reductions_.size(); i++) {
        own.push_back({reductions_[i].update});
        for (const Container& part : parts_[i]) own.back().targets.push_back(part({thread}));
    }
    return own;
}

void TeamTotals::set(Expr thread, const std::vector<Exprs>& totals) const {
    const std::vector<Reduction> own = of(thread);
    for (size_t i = 0; i < own.size(); i++) team_.b.emit(Tasklet{own[i].targets, totals[i]});
}

std::vector<Exprs> TeamTotals::reduce() const {
    std::vector<Exprs> totals;
    for (size_t i = 0; i < reductions_.size(); i++)
        totals.push_back(team_.reduce(reductions_[i].combiner(), parts_[i]));
    return totals;
}

Partials::Partials(Builder& b, const std::vector<Reduction>& reductions, Expr segments, Expr pieces)
    : segments_(segments), pieces_(pieces) {
    for (const Reduction& reduction : reductions) {
        std::vector<Container>& arrays = arrays_.emplace_back();
        for (const Expr value : reduction.combiner().identity)
            arrays.push_back(b.declare(value.scalar(), {segments, pieces}, {}, "partial"));
    }
}

void Partials::store(Builder& b, Expr segment, Expr piece, const std::vector<Exprs>& totals) const {
    for (size_t i = 0; i < arrays_.size(); i++) {
        for (size_t j = 0; j < arrays_[i].size(); j++) b.store(arrays_[i][j]({segment, piece}), totals[i][j]);
    }
}

void Partials::finish(Builder& b, const Plan& plan, const Survey& survey,
                      const std::function<std::vector<Reduction>(Expr)>& reductions_at) const {
    if (arrays_.empty()) return;
    emit_version(b, plan, segments_, segments_ == Expr(1) ? plan.block : plan.small_block, [&](Team& team) {
        ThreadCode code(b, survey);
        const std::vector<Reduction> reductions = reductions_at(team.block);
        const TeamTotals parts(team, reductions);
        team.each([&](Expr thread) {
            parts.set(thread,
                      code.accumulate(reductions, turns(pieces_, thread, team.threads), [&](Expr turn) {
                          for (size_t i = 0; i < arrays_.size(); i++) {
                              Exprs values;
                              for (const Container& array : arrays_[i])
                                  values.push_back(array({team.block, thread + (turn * team.threads)}));
                              code.merge(reductions[i], values);
                          }
                      }));
        });
        const std::vector<Exprs> totals = parts.reduce();
        team.first([&] {
            for (size_t i = 0; i < reductions.size(); i++) code.merge(reductions[i], totals[i]);
        });
    });
}

void launch_segments(Builder& b, const Plan& plan, const Survey& survey, const Segments& segments) {
    const Expr count = b.let(segments.box.count(segments.kept), "segments");
    const Expr length = b.let(segments.box.count(segments.reduced), "length");
    const Expr by_threads =
        b.let(segments.runs_along_memory ? lt(length, plan.small_block) : boolean(true), "by_threads");
    const Expr by_warps = b.let(lt(length, 4 * plan.block), "by_warps");
    const Expr workers = select(by_threads, 1, select(by_warps, plan.small_block, plan.block));
    const Expr wanted = (plan.filling_blocks * plan.block) / max(count * workers, 1);
    const Expr possible = min(wanted, length / (workers * least_turns));
    // A few pieces would not pay for the second kernel.
    const Expr pieces = b.let(select(lt(possible, 4), 1, possible), "pieces");
    const Partials partials(b, segments.reductions, select(eq(pieces, 1), 0, count), pieces);

    const auto with_threads = [&] {
        emit_version(b, plan, ceiling_quotient(count * pieces, plan.block), plan.block, [&](Team& team) {
            team.each([&](Expr thread) {
                const Expr number = b.let((team.block * team.threads) + thread, "number");
                b.branch(lt(number, count * pieces), [&] {
                    ThreadCode code(b, survey);
                    const Exprs at = unflatten(b, number, {pieces, count});
                    deliver(code, segments, partials, pieces, at[1], at[0],
                            segments.run(code, at[1], at[0], pieces));
                });
            });
        });
    };
    const auto with_blocks = [&](int threads) {
        emit_version(b, plan, count * pieces, threads, [&](Team& team) {
            ThreadCode code(b, survey);
            const Exprs at = unflatten(b, team.block, {count, pieces});
            const TeamTotals parts(team, segments.reductions);
            team.each([&](Expr thread) {
                parts.set(thread,
                          segments.run(code, at[0], b.let((at[1] * threads) + thread), pieces * threads));
            });
            const std::vector<Exprs> totals = parts.reduce();
            team.first([&] { deliver(code, segments, partials, pieces, at[0], at[1], totals); });
        });
    };
    choose(b, by_threads, with_threads, [&] {
        choose(b, by_warps, [&] { with_blocks(plan.small_block); }, [&] { with_blocks(plan.block); });
    });
    choose(
        b, lt(1, pieces),
        [&] { partials.finish(b, plan, survey, [&](Expr segment) { return segments.at(b, segment); }); },
        [] {});
}

void choose(Builder& b, Expr condition, const Builder::Body& then, const Builder::Body& otherwise) {
    if (is_true(condition)) {
        then();
    } else if (is_false(condition)) {
        otherwise();
    } else {
        b.branch(condition, then, otherwise);
    }
}

}  // namespace thalweg::gpu
