// Unrolls a map that fills the few fields of a record, so that the map over the records gets the lanes:
//
//     map i { map j < 2 { t[i, j] = a[i] * w[j] } }    =>    map i { t[i, 0] = a[i] * w[0]
//                                                                    t[i, 1] = a[i] * w[1] }
//
// group-fields then stores whole records. A map that also reads across both indices is left alone.
#include <algorithm>

#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

constexpr int64_t most_fields = 4;

// How many fields the statement fills, or 0.
int64_t fields_filled(const Stmt& stmt, const Loop& outer, const Aliases& aliases) {
    const Loop* inner = plain_map(stmt);
    const Tasklet* store =
        inner != nullptr && inner->body.size() == 1 ? inner->body[0].as<Tasklet>() : nullptr;
    if (store == nullptr || store->combiner || store->targets.size() != 1 || inner->begin != Expr(0))
        return 0;
    const int64_t count = as_integer(inner->end).value_or(0);
    const Exprs& at = store->targets[0]->operands;
    const size_t rank = at.size();
    if (count < 2 || count > most_fields || rank < 2 || at[rank - 1] != inner->index ||
        at[rank - 2] != outer.index)
        return 0;
    const Exprs& strides = aliases.container(store->targets[0]->name).strides;
    const auto crosses = [&](Expr load) {
        return contains(load, outer.index) && contains(load, inner->index);
    };
    const bool is_dense = strides[rank - 1] == Expr(1) && strides[rank - 2] == Expr(count);
    return is_dense && std::ranges::none_of(loads_of(store->values[0]), crosses) ? count : 0;
}

}  // namespace

Block unroll_fields(Lowering& lowering, const Block& body) {
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        const Loop* outer = plain_map(stmt);
        if (outer == nullptr || outer->body.empty()) return Block{stmt};
        const Stmt& last = outer->body.back();
        const int64_t count = fields_filled(last, *outer, lowering.around.aliases);
        if (count == 0) return Block{stmt};
        Loop unrolled = *outer;
        unrolled.body.pop_back();
        if (has_loop(unrolled.body)) return Block{stmt};
        const Loop& inner = *last.as<Loop>();
        for (int64_t field = 0; field < count; field++)
            unrolled.body.push_back(clone(substitute(inner.body, {{inner.index, field}}), lowering.names)[0]);
        return Block{stmt.with(unrolled)};
    });
}

}  // namespace thalweg::cpu
