#include "schedule/primitives.h"

#include <fmt/format.h>

#include <algorithm>

#include "schedule/added_primitives.h"
#include "schedule/contractions/normal_form.h"
#include "schedule/levels.h"
#include "schedule/order.h"

namespace thalweg::schedule {
namespace {

// A bare name may stand for something in the statement, but a size or a condition is computed before it.
void need_known_before(const Stmt& stmt, const Exprs& arguments) {
    const auto is_compound = [](Expr argument) { return !argument->operands.empty(); };
    if (std::ranges::none_of(arguments, is_compound)) return;
    const std::unordered_set<Expr> locals = effects_of(stmt).locals;
    for (const Expr argument : arguments) {
        need(!is_compound(argument) || !contains(argument, [&](Expr part) { return locals.contains(part); }),
             "an argument uses a variable that is set inside the loop");
    }
}

}  // namespace

const std::vector<Primitive>& primitives() {
    constexpr size_t many = 64;
    static const std::vector<Primitive> table{
        {"split", 2, 3, split},
        {"split_exactly", 2, 3, split_exactly},
        {"cut", 2, 2, cut},
        {"cut_reversed", 2, 2, cut_reversed},
        {"carve", 3, 3, carve},
        {"shift", 2, 2, shift},
        {"skew", 3, 3, skew},
        {"specialise", 2, 2, specialise},

        {"interchange", 2, 2, interchange},
        {"reorder", 2, many, reorder},
        {"tile", 2, many, tile},
        {"run_in_steps", 2, many, run_in_steps},

        {"fuse", 2, 2, fuse},
        {"distribute", 2, 2, distribute},
        {"expand", 2, 2, expand},

        {"unroll", 1, 1, unroll},
        {"jam", 1, 1, jam},
        {"unroll_and_jam", 2, 3, unroll_and_jam},

        {"map", 1, 1, make_map},
        {"serialise", 1, 1, serialise},
        {"parallelise", 1, 1, parallelise},
        {"vectorise", 1, 1, vectorise},
        {"bind_grid", 1, 1, bind_grid},
        {"bind_block", 1, 1, bind_block},
        {"bind_warp", 1, 1, bind_warp},

        {"pack", 2, many, pack},
        {"buffer", 2, many, buffer},
        {"compute_at", 2, 2, compute_at},
        {"run_ahead", 3, 4, run_ahead},

        {"update_in_place", 1, 1, update_in_place},
        {"keep_in_registers", 1, 1, keep_in_registers},
        {"stop_when_settled", 1, 1, stop_when_settled},
        {"isolate", 2, 2, isolate},
        {"compensate", 1, 2, compensate},
        {"bin", 3, 3, bin},

        {"contract", 11, 11, contract},
        {"normalise_contraction", 1, 1, normalise_contraction},
        {"precompute", 2, 3, precompute},
        {"tabulate", 1, 1, tabulate},

        {"check_ahead", 1, 2, check_ahead},
        {"unroll_swaps", 1, 1, unroll_swaps},
        {"tile_in_time", 4, 4, tile_in_time},
        {"slide", 3, 4, slide},
        {"privatise", 2, many, privatise},
        {"compute_once", 2, 2, compute_once},
        {"spread", 1, 1, spread},
        {"accumulate", 1, 1, accumulate},
        {"check_first", 1, 1, check_first},
        {"prune", 1, 1, prune},
        {"absorb_first", 1, 1, absorb_first},
        {"store_later", 1, 1, store_later},
        {"watch_later", 1, 1, watch_later},
        {"wavefront", 4, 5, wavefront},
        {"roll_diagonally", 2, 2, roll_diagonally},
        {"start_sums", 6, 6, start_sums},
        {"turn_rows", 2, 2, turn_rows},
        {"tile_pivots", 5, 5, tile_pivots},
        {"tile_intervals", 5, 5, tile_intervals},
        {"fill_by_lengths", 1, 1, fill_by_lengths},
        {"pipeline_sweeps", 5, 5, pipeline_sweeps},
        {"sum_rows", 4, 4, sum_rows},
        {"stagger", 4, 4, stagger},
        {"rotate", 2, 2, rotate},
        {"privatise_until_last", 3, many, privatise_until_last},
        {"tabulate_bits", 2, 2, tabulate_bits},
    };
    return table;
}

Exprs apply(const Site& site, std::string_view primitive, const Exprs& arguments) {
    const Primitive* const row = find_primitive(primitive);
    need(row != nullptr, "there is no such primitive");
    if (arguments.size() < row->fewest_arguments)
        throw Refusal{fmt::format("it takes at least {} arguments", row->fewest_arguments)};
    if (arguments.size() > row->most_arguments)
        throw Refusal{fmt::format("it takes at most {} arguments", row->most_arguments)};
    Exprs results;
    site.at(arguments[0], [&](Site& found) {
        need_known_before(found.stmt(), arguments);
        results = row->edit(found, {arguments.begin() + 1, arguments.end()});
    });
    return results;
}

}  // namespace thalweg::schedule
