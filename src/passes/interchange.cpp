// Moves to the inside of a perfect nest the map that walks memory in the smallest steps.
//
//     map j { for k { c[i, j] = c[i, j] + a[i, k] * b[k, j] } }
//         =>
//     for k { map j { c[i, j] = c[i, j] + a[i, k] * b[k, j] } }
//
// A map's iterations are independent, so it may sink past any loop whose bounds do not use it, and each
// element still sees its operations in the same order. Nests that can fail or leave keep their order, as
// does one whose innermost loop is a pairwise sum.
#include <algorithm>

#include "analysis/nests.h"
#include "analysis/surroundings.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

// A loop known to be shorter does not fill a vector.
constexpr int64_t short_loop = 8;

class Interchanger {
public:
    Interchanger(const Function& function, PassContext& context)
        : surroundings_(function), context_(context) {}

    Block block(const Block& input) {
        return surroundings_.scan(input, [&](const Stmt& stmt) {
            const Nest nest = Nest::of(stmt);
            if (nest.loops.size() > 1 && !has_loop(nest.body)) return reorder(nest);
            return Block{surroundings_.descend(stmt, [&](const Block& inner) { return block(inner); })};
        });
    }

private:
    bool may_sink(const Nest& nest, size_t depth) const {
        const Loop& loop = nest.loop(depth);
        if (loop.level != Level::Map || surroundings_.facts.range(loop.end - loop.begin).high < short_loop)
            return false;
        for (size_t inner = depth + 1; inner < nest.loops.size(); inner++) {
            if (contains(nest.loop(inner).begin, loop.index) || contains(nest.loop(inner).end, loop.index))
                return false;
        }
        return true;
    }

    Block reorder(Nest nest) {
        const Effects effects = effects_of(nest.body);
        size_t best = nest.loops.size() - 1;
        if (effects.may_leave() || effects.communicates || sums_pairwise(effects, nest.loop(best).index))
            return {nest.loops[0]};
        int lowest = scatter_penalty(effects, nest.loop(best).index, surroundings_);
        for (size_t depth = best; depth-- > 0 && lowest > 0;) {
            const int own = scatter_penalty(effects, nest.loop(depth).index, surroundings_);
            if (own >= lowest || !may_sink(nest, depth)) continue;
            lowest = own;
            best = depth;
        }
        if (best + 1 == nest.loops.size()) return {nest.loops[0]};
        context_.remark(nest.loops[best]->location,
                        "loops interchanged, so that the innermost walks memory in order");
        const auto moved = nest.loops.begin() + static_cast<ptrdiff_t>(best);
        std::rotate(moved, moved + 1, nest.loops.end());
        return nest.build();
    }

    Surroundings surroundings_;
    PassContext& context_;
};

}  // namespace

Function interchange(const Function& function, PassContext& context) {
    Function result = function;
    result.body = Interchanger(function, context).block(function.body);
    return result;
}

}  // namespace thalweg
