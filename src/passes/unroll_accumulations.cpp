// Unrolls a short loop that adds whole arrays into one, so that fusion can make a single pass of it.
//
//     for k in 0..3 {                                     map i { b[i] = b[i] + w[0] * a[i] }
//         map i { b[i] = b[i] + w[k] * a[i + k] }   =>    map i { b[i] = b[i] + w[1] * a[i + 1] }
//     }                                                   map i { b[i] = b[i] + w[2] * a[i + 2] }
//
// This is how a small convolution is written with slices. Other loops gain nothing here, and the C
// compiler unrolls those that it should.
#include <algorithm>

#include "analysis/nests.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr uint64_t max_trips = 9;
constexpr size_t max_statements = 400;

// Whether all that the loop changes is one array, each time at the same elements and reading no others.
bool accumulates(const Stmt& stmt) {
    const auto is_simple = [](const Stmt& part) {
        return part.as<Let>() || part.as<Declare>() ||
               (part.as<Loop>() && part.as<Loop>()->is_map() && Elementwise::of(part));
    };
    const Loop& loop = *stmt.as<Loop>();
    if (!std::ranges::all_of(loop.body, is_simple)) return false;
    const Effects effects = effects_of(stmt);
    const auto write = std::ranges::find_if(effects.memlets, &Memlet::writes);
    if (write == effects.memlets.end()) return false;
    // Constant offsets tell a stencil step from an accumulation.
    const auto offsets = [&](const Memlet& memlet) {
        ExprMap origin;
        for (const Enclosure* map = memlet.enclosure.get(); map->outer; map = map->outer.get())
            origin.emplace(map->index, 0);
        return memlet.element ? canonical_load(substitute(memlet.element, origin)) : Expr();
    };
    const Expr place = offsets(*write);
    return place && !contains(place, loop.index) &&
           std::ranges::all_of(effects.memlets, [&](const Memlet& memlet) {
               return memlet.container == write->container ? offsets(memlet) == place : !memlet.writes();
           });
}

}  // namespace

Function unroll_accumulations(const Function& function, PassContext& context) {
    NameSource names(function);
    Function result = function;
    result.body = rewrite(function.body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || loop->is_map() || loop->step != 1) return Block{stmt};
        const auto begin = as_integer(loop->begin);
        const auto end = as_integer(loop->end);
        if (!begin || !end || *end <= *begin) return Block{stmt};
        const uint64_t trips = static_cast<uint64_t>(*end) - static_cast<uint64_t>(*begin);
        if (trips > max_trips || trips * count_statements(loop->body) > max_statements || !accumulates(stmt))
            return Block{stmt};
        Block unrolled;
        for (int64_t index = *begin; index < *end; index++) {
            std::ranges::copy(clone(substitute(loop->body, {{loop->index, index}}), names),
                              std::back_inserter(unrolled));
        }
        context.remark(stmt->location, "unrolled, so that its steps can be fused");
        return unrolled;
    });
    return result;
}

}  // namespace thalweg
