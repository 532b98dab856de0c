// Short axes that are interleaved with a long one: the colours of pixels, and channels that each carry a
// little state from step to step, as a bank of filters does:
//
//     for t { map c { for b { ... state[c, b, 0] ... } } }
//         =>  copy[b, f, c] = state[c, b, f]
//             for t { vector c { for b { ... copy[b, 0, c] ... } } }
//             state[c, b, f] = copy[b, f, c]
//
// The lanes would otherwise be loaded and stored one by one in every step.
#include <algorithm>

#include "analysis/linear.h"
#include "targets/cpu/strategies/recurrences.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using schedule::need;

constexpr size_t most_statements = 120;
// The copies cost about as much as a few plain steps.
constexpr int64_t fewest_steps = 32;
constexpr int64_t steps_per_copy = 1 << 14;

// An array that is the same in every step, and that has an axis for the channels.
struct State {
    Container array;
    size_t axis;
    bool is_written;
};

std::optional<size_t> axis_of(const Memlet& memlet, Expr step, Expr channel, const Effects& effects) {
    if (!memlet.element || contains(memlet.element, step)) return std::nullopt;
    const Exprs& subscripts = memlet.element->operands;
    const auto is_from_data = [&](Expr part) {
        if (!effects.locals.contains(part)) return part.is(ExprKind::Load);
        const Enclosure* loop = memlet.enclosure.get();
        while (loop != nullptr && loop->index != part) loop = loop->outer.get();
        return loop == nullptr;
    };
    const auto moves = [&](Expr subscript) { return contains(subscript, channel); };
    if (std::ranges::count_if(subscripts, moves) != 1 ||
        std::ranges::any_of(subscripts, [&](Expr subscript) { return contains(subscript, is_from_data); })) {
        return std::nullopt;
    }
    const auto own = std::ranges::find_if(subscripts, moves);
    return slope(*own, channel) == Expr(1) ? std::optional<size_t>(own - subscripts.begin()) : std::nullopt;
}

std::vector<State> states_of(const Stmt& steps, Expr channel, const Aliases& aliases) {
    const Effects effects = effects_of(steps);
    std::vector<State> states;
    std::unordered_set<Name> seen;
    for (const Memlet& memlet : effects.memlets) {
        const auto axis_in = [&](const Memlet& use) {
            return axis_of(use, steps.as<Loop>()->index, channel, effects);
        };
        const std::optional<size_t> axis =
            seen.insert(memlet.container).second ? axis_in(memlet) : std::nullopt;
        const auto agrees = [&](const Memlet& use) {
            return use.container != memlet.container || axis_in(use) == axis;
        };
        const Container& array = aliases.container(memlet.container);
        if (axis && array.strides[*axis] != Expr(1) && std::ranges::all_of(effects.memlets, agrees))
            states.push_back({array, *axis, effects.writes(array.name)});
    }
    return states;
}

// Whether a map within one over the rows of an image goes over the colours of a pixel, and cannot simply be
// joined to the map over `pixels`. In a volume, it would have neighbours along its own axis.
bool is_over_colours(const Stmt& colours, const Loop& pixels, const Surroundings& around) {
    const Loop& loop = *colours.as<Loop>();
    const Effects effects = effects_of(colours);
    bool fills_pixel = false;
    bool is_irregular = pixels.body.size() > 1;
    for (const Memlet& memlet : effects.memlets) {
        if (!memlet.element) return false;
        if (memlet.element->operands.empty()) continue;
        const Container& array = around.aliases.container(memlet.container);
        const Expr across = stride_along(memlet.element, array, pixels.index);
        const bool is_even = across && around.facts.equal(across, loop.end);
        const Expr last = memlet.element->operands.back();
        if (is_even && last != loop.index) return false;
        fills_pixel = fills_pixel || (is_even && memlet.writes() && array.shape.size() == 3);
        is_irregular = is_irregular || (!is_even && (across != Expr(0) || contains(last, loop.index)));
    }
    return fills_pixel && is_irregular;
}

}  // namespace

// C programs read the number of colours from a file. If it is three, the lanes can go to the pixels.
void unroll_colours(schedule::Draft& draft, const Machine& machine) {
    constexpr int64_t usual = 3;
    const Stmt stmt = draft.stmt();
    const Loop* pixels = plain_map(stmt);
    const auto is_map = [](const Stmt& inner) { return plain_map(inner) != nullptr; };
    if (!machine.compiler_vectorises || pixels == nullptr ||
        count_statements(pixels->body) > most_statements / usual ||
        std::ranges::count_if(pixels->body, is_map) != 1)
        return;
    const Stmt colours = *std::ranges::find_if(pixels->body, is_map);
    const Loop& loop = *colours.as<Loop>();
    if (loop.begin != Expr(0) || !loop.end.is(ExprKind::Variable) ||
        !is_invariant(loop.end, effects_of(stmt)) || has_statement(loop.body, is_map) ||
        !is_over_colours(colours, *pixels, draft.around()))
        return;
    draft.attempt("given a version for three colours", [&] {
        draft.only_if(pixels->index, eq(loop.end, usual));
        draft.apply("unroll", {loop.index});
    });
}

void run_channels_together(schedule::Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* steps = stmt.as<Loop>();
    if (steps == nullptr || steps->is_map() || steps->body.empty() ||
        count_statements(steps->body) > most_statements)
        return;
    const Loop* channels = plain_map(steps->body.back());
    if (channels == nullptr || has_loop({steps->body.begin(), steps->body.end() - 1}) ||
        has_statement(channels->body, [](const Stmt& inner) { return plain_map(inner) != nullptr; }) ||
        !is_invariant(trip_count(*channels), effects_of(stmt))) {
        return;
    }
    const std::vector<State> states = states_of(stmt, channels->index, draft.around().aliases);
    if (std::ranges::none_of(states, &State::is_written)) return;
    Expr bytes = 0;
    for (const State& state : states)
        bytes = bytes + (product(state.array.shape) * size_of(state.array.type.scalar));
    draft.attempt("its state is laid out for vectors", [&] {
        const Expr worth = draft.around().facts.simplify(le(fewest_steps, trip_count(*steps)) &
                                                         le(bytes, machine.cache_bytes[0]));
        need(!is_false(worth), "the steps are too few, or the state too large");
        draft.only_if(steps->index, worth);
        const Expr runs = draft.apply("split", {steps->index, steps_per_copy})[0];
        for (const State& state : states) {
            Exprs arguments{runs, variable(state.array.name)};
            for (size_t axis = 0; axis < state.array.shape.size(); axis++) {
                if (axis != state.axis) arguments.emplace_back(static_cast<int64_t>(axis));
            }
            arguments.emplace_back(static_cast<int64_t>(state.axis));
            draft.apply(state.is_written ? "buffer" : "pack", arguments);
        }
        // The next step would wait for a store under a mask, so the last channels get shorter vectors.
        Expr rest = channels->index;
        for (int lanes = lanes_for(channels->body, machine); lanes > 1; lanes /= 2) {
            const Exprs parts = draft.apply("split_exactly", {rest, lanes});
            draft.apply("serialise", {parts[0]});
            draft.apply("vectorise", {std::exchange(rest, parts[1])});
        }
        draft.apply("serialise", {rest});
        draft.settle(runs);
    });
}

}  // namespace thalweg::cpu
