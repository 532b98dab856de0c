#include "targets/gpu/maps/thread_code.h"

#include <algorithm>
#include <ranges>

#include "analysis/dependences.h"
#include "analysis/nests.h"
#include "analysis/overwrites.h"
#include "targets/gpu/kernel.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

constexpr int64_t most_stack_bytes = 512;

bool needs_scratch(const Container& declared) {
    if (declared.space == Space::Register) return false;
    const auto is_small = [](Expr extent) {
        return as_integer(extent).value_or(max_extent) <= most_stack_bytes;
    };
    return !std::ranges::all_of(declared.shape, is_small) ||
           !is_small(product(declared.shape) * size_of(declared.type.scalar));
}

}  // namespace

bool declares_scratch(const Block& block) {
    return has_statement(block, [](const Stmt& stmt) {
        return stmt.as<Declare>() != nullptr && needs_scratch(stmt.as<Declare>()->container);
    });
}

Stmt in_order(const Stmt& stmt) {
    const auto* loop = stmt.as<Loop>();
    return loop != nullptr ? stmt.with(with_range(*loop, loop->begin, loop->end, Level::Serial)) : stmt;
}

void ThreadCode::emit(const Block& block) {
    const Location outer = b.location;
    for (const Stmt& stmt : block) {
        b.location = stmt->location;
        emit_one(stmt);
    }
    b.location = outer;
}

void ThreadCode::emit_one(const Stmt& stmt) {
    const auto* tasklet = stmt.as<Tasklet>();
    const auto* loop = stmt.as<Loop>();
    if (tasklet != nullptr && tasklet->combiner) {
        update(stmt, tasklet->targets, tasklet->values);
    } else if (loop != nullptr && loop->is_map()) {
        emit_map(*loop);
    } else if (const auto* declaration = stmt.as<Declare>()) {
        declare(stmt, declaration->container);
    } else {
        b.append({map_blocks(stmt, [&](const Block& inner) { return b.collect([&] { emit(inner); }); })});
    }
}

void ThreadCode::emit_map(const Loop& map) {
    const std::vector<Reduction> reductions = survey.of(map.index).fixed();
    const std::vector<Exprs> totals = accumulate(reductions, trip_count(map), [&](Expr offset) {
        b.emit(Let{map.index, map.begin + offset});
        emit(map.body);
    });
    for (size_t i = 0; i < reductions.size(); i++) merge(reductions[i], totals[i]);
}

void ThreadCode::declare(const Stmt& stmt, Container container) {
    if (container.space == Space::Register) {
        b.append({stmt});
    } else if (!needs_scratch(container)) {
        container.space = Space::Stack;
        b.emit(Declare{container});
    } else if (bind_scratch) {
        bind_scratch(container);
    } else {
        throw Unfit{"each thread would need its own " + source_name(container.name)};
    }
}

void ThreadCode::bind(Container container, const Container& memory, Expr offset) {
    container.space = memory.space;
    b.emit(View{container, memory.name, offset});
}

void ThreadCode::update(const Stmt& original, Exprs targets, const Exprs& values) {
    const std::shared_ptr<const Combiner>& combiner = original.as<Tasklet>()->combiner;
    const auto backward = std::views::reverse(diverted);
    if (const auto found = std::ranges::find(backward, original, &Reduction::update);
        found != backward.end()) {
        // The thread's own places, so the update is a plain one.
        b.emit(Tasklet{found->targets, values, combiner});
    } else if (std::ranges::count(atomic, original) == 0) {
        b.emit(Tasklet{targets, combine(*combiner, targets, values)});
    } else if (const auto copy = bins.find(targets[0]->name); copy != bins.end()) {
        const Exprs strides = dense_strides(survey.aliases.container(copy->first).shape);
        Expr position = 0;
        for (size_t axis = 0; axis < strides.size(); axis++)
            position = position + (targets[0].operand(axis) * strides[axis]);
        b.update(copy->second({position}), values[0], combiner);
    } else {
        b.emit(Tasklet{targets, values, combiner});
    }
}

// A total that is still the identity may stand for no update at all, whose target need not even exist.
void ThreadCode::merge(const Reduction& reduction, const Exprs& values) {
    const auto apply_it = [&] { update(reduction.update, reduction.targets, values); };
    const auto is_register = [&](Expr target) {
        return survey.aliases.container(target->name).space == Space::Register;
    };
    if (std::ranges::count(diverted, reduction.update, &Reduction::update) > 0 ||
        std::ranges::all_of(reduction.targets, is_register)) {
        apply_it();
        return;
    }
    Expr matters = boolean(false);
    for (size_t i = 0; i < values.size(); i++)
        matters = matters | differs(values[i], reduction.combiner().identity[i]);
    b.branch(matters, apply_it);
}

std::vector<Exprs> ThreadCode::gather(const std::vector<Reduction>& reductions, const Builder::Body& body) {
    std::vector<Exprs> totals;
    for (const Reduction& reduction : reductions) {
        totals.push_back(declare_identity(b, reduction.combiner()));
        diverted.push_back({reduction.update, totals.back()});
    }
    body();
    diverted.erase(diverted.end() - static_cast<ptrdiff_t>(reductions.size()), diverted.end());
    return totals;
}

// A long sum that must be pairwise is taken in pieces, so that neither they nor their totals make long
// chains.
std::vector<Exprs> ThreadCode::accumulate(const std::vector<Reduction>& reductions, Expr count,
                                          const std::function<void(Expr)>& body) {
    const auto is_pairwise = [](const Reduction& reduction) { return reduction.combiner().pairwise; };
    if (std::ranges::none_of(reductions, is_pairwise) ||
        as_integer(count).value_or(max_extent) <= longest_chain)
        return gather(reductions, [&] { b.loop(0, count, body); });
    return gather(reductions, [&] {
        count = b.let(count, "count");
        // 64 terms, or about the square root of a count past 2^14.
        Expr shift = 6;
        for (const int power : {14, 18, 22})
            shift = shift + (2 * cast(Scalar::I64, lt(int64_t{1} << power, count)));
        shift = b.let(shift, "shift");
        const Expr length = b.let(apply(Op::Shl, {1, shift}), "length");
        b.loop(0, apply(Op::Shr, {count + (length - 1), shift}), [&](Expr piece) {
            const Expr first = b.let(piece * length, "first");
            const std::vector<Exprs> parts =
                gather(reductions, [&] { b.loop(first, min(first + length, count), body); });
            for (size_t i = 0; i < reductions.size(); i++) merge(reductions[i], parts[i]);
        });
    });
}

}  // namespace thalweg::gpu
