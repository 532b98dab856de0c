// Turns a loop over the true elements of a mask into a loop over the mask, with no index vectors.
//
//     library nonzero(mask, p, q)                     map i { map j {
//     map k in 0..count {                      =>         if mask[i, j] { z[i, j] = z[i, j] * 2.0 }
//         z[p[k], q[k]] = z[p[k], q[k]] * 2.0         } }
//     }
//
// The new loop reads memory in order and vectorises under the mask. A loop that uses k in any other
// way, such as to store a packed result, keeps the vectors, and so does one after the mask has changed.
#include <algorithm>

#include "analysis/nests.h"
#include "analysis/surroundings.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

class Filters {
public:
    Filters(const Function& function, PassContext& context)
        : surroundings(function), context_(context), names_(function) {}

    Surroundings surroundings;

    Block fuse(const Block& block) {
        std::vector<const Library*> valid;  // whose mask and vectors still agree
        Block result;
        for (const Stmt& stmt : block) {
            std::optional<Block> masked;
            if (!valid.empty()) {
                const Effects effects = effects_of(stmt);
                std::erase_if(valid, [&](const Library* nonzero) {
                    return std::ranges::any_of(
                        nonzero->containers, [&](Name name) { return surroundings.disturbs(effects, name); });
                });
                for (const Library* nonzero : valid) {
                    if (!masked && stmt.as<Loop>()) masked = over_mask(stmt, *nonzero, effects);
                }
            }
            std::ranges::copy(masked.value_or(Block{stmt}), std::back_inserter(result));
            const auto* library = stmt.as<Library>();
            if (library != nullptr && library->node == Name("nonzero") && library->containers.size() > 1 &&
                !feeds_serial_loop(*library, block))
                valid.push_back(library);
        }
        return result;
    }

private:
    // Such a loop would branch on each element, where the search does not. Once the vectors are there for
    // it, they serve the others too.
    static bool feeds_serial_loop(const Library& nonzero, const Block& block) {
        return std::ranges::any_of(block, [&](const Stmt& stmt) {
            const auto* loop = stmt.as<Loop>();
            return loop != nullptr && !loop->is_map() &&
                   effects_of(stmt).free.contains(nonzero.containers[1]);
        });
    }

    std::optional<Block> over_mask(const Stmt& stmt, const Library& nonzero, const Effects& effects) {
        const Loop& loop = *stmt.as<Loop>();
        const Container& mask = surroundings.aliases.container(nonzero.containers[0]);
        const auto is_read = [&](Name vector) { return effects.free.contains(vector); };
        if (std::none_of(nonzero.containers.begin() + 1, nonzero.containers.end(), is_read))
            return std::nullopt;
        const Expr count = surroundings.aliases.container(nonzero.containers[1]).shape[0];
        if (loop.begin != Expr(0) || loop.step != 1 || !surroundings.facts.equal(loop.end, count))
            return std::nullopt;
        if (leaves(loop.body, stmt->label)) return std::nullopt;

        Exprs indices;
        ExprMap subscripts;
        for (size_t axis = 0; axis < mask.shape.size(); axis++) {
            indices.push_back(variable(names_.fresh("i")));
            subscripts.emplace(load(nonzero.containers[axis + 1], Scalar::I64, {loop.index}), indices.back());
        }
        const Block body = rewrite(loop.body, [&](const Stmt& inner) {
            return Block{map_reads(inner, [&](Expr expr) { return substitute(expr, subscripts); })};
        });
        if (effects_of(body).free.contains(loop.index->name)) {
            context_.remark(stmt->location, "the selected elements are packed into an array");
            return std::nullopt;
        }

        Builder b(names_, stmt->location);
        b.branch(mask(indices), [&] { b.append(body); });
        for (size_t axis = indices.size(); axis-- > 0;)
            b.emit(Loop{indices[axis], 0, mask.shape[axis], b.finish(), loop.level});
        context_.remark(stmt->location, "boolean indexing became a masked loop");
        return b.finish();
    }

    PassContext& context_;
    NameSource names_;
};

}  // namespace

Function fuse_filters(const Function& function, PassContext& context) {
    if (!has<Library>(function.body)) return function;
    Filters filters(function, context);
    Function result = function;
    result.body = filters.surroundings.inside_out(function.body,
                                                  [&](const Block& block) { return filters.fuse(block); });
    return result;
}

}  // namespace thalweg
