// Joins a nest of maps into one where its memory is evenly spaced across both, so that short rows
// do not mean short vectors:
//
//     map i < n { map j < 3 { y[i, j] = x[i, j] } }    =>    view y', x' of n * 3 elements
//                                                            map k < n * 3 { y'[k] = x'[k] }
//
// A position such as `i * 3 + j` becomes k. A nest that uses either index in another way is left alone.
#include <algorithm>

#include "analysis/linear.h"
#include "targets/lowering.h"
#include "targets/maps.h"

namespace thalweg {
namespace {

class Collapser {
public:
    explicit Collapser(Lowering& lowering) : lowering_(lowering) {}

    Block change(const Stmt& stmt) {
        if (plain_map(stmt) == nullptr) return {stmt};
        Block result = lift_views(stmt);
        const Stmt nest = result.back();
        const Loop& outer = *nest.as<Loop>();
        const Loop* inner = outer.body.size() == 1 ? plain_map(outer.body[0]) : nullptr;
        if (inner == nullptr || outer.step != 1 || inner->step != 1) return result;
        if (const auto joined = join(nest, outer, *inner)) {
            result.pop_back();
            result.insert(result.end(), joined->begin(), joined->end());
        }
        return result;
    }

private:
    struct Nest {
        const Loop& outer;
        const Loop& inner;
        Effects effects;
        Expr index;
        Expr length;
        Builder views;
        std::unordered_map<Expr, Name> made;

        bool moves(Expr expr) const {
            return contains(expr, [&](Expr part) { return part == outer.index || part == inner.index; });
        }
    };

    Expr simplify(Expr expr) const { return lowering_.around.facts.simplify(expr); }

    // The views made for inner maps move out of this one where they can, which keeps the nest perfect.
    Block lift_views(const Stmt& stmt) const {
        Loop loop = *stmt.as<Loop>();
        const auto is_ours = [&](const Stmt& inner) {
            return inner.as<View>() != nullptr && views_.contains(inner.as<View>()->container.name);
        };
        if (std::ranges::none_of(loop.body, is_ours)) return {stmt};
        std::unordered_set<Name> bound = effects_of(stmt).bound;
        Block lifted;
        std::erase_if(loop.body, [&](const Stmt& inner) {
            bool free = is_ours(inner);
            if (free) for_each_mention(inner, [&](Name name) { free = free && !bound.contains(name); });
            if (free) bound.erase(lifted.emplace_back(inner).as<View>()->container.name);
            return free;
        });
        lifted.push_back(stmt.with(std::move(loop)));
        return lifted;
    }

    std::optional<Block> join(const Stmt& stmt, const Loop& outer, const Loop& inner) {
        Nest nest{outer,
                  inner,
                  effects_of(stmt),
                  variable(lowering_.names.fresh("flat")),
                  simplify(trip_count(outer) * trip_count(inner)),
                  Builder(lowering_.names, stmt->location)};
        if (!is_invariant(inner.begin, nest.effects) || !is_invariant(inner.end, nest.effects))
            return std::nullopt;
        bool flat = true;
        const auto in_expr = [&](Expr expr) {
            if (!flat) return expr;
            const Expr viewed = transform(expr, [&](Expr part) { return flatten(nest, part); });
            const Expr changed = transform(viewed, [&](Expr part) { return flat_position(nest, part); });
            flat = !nest.moves(changed);
            return changed;
        };
        const Block body =
            rewrite(inner.body, [&](const Stmt& part) { return Block{map_exprs(part, in_expr)}; });
        if (!flat || nest.made.empty()) return std::nullopt;
        lowering_.context.remark(stmt->location, "nested loops over contiguous memory joined into one");
        nest.views.append({stmt.with(Loop{nest.index, 0, nest.length, body, Level::Map})});
        return nest.views.finish();
    }

    // The integer in terms of the joined index, if it counts the iterations.
    Expr flat_position(const Nest& nest, Expr value) const {
        if (!value.is(Op::Add) || value.type() != Type(Scalar::I64) || value->loads) return value;
        const Expr row = slope(value, nest.outer.index);
        const Expr first =
            substitute(value, {{nest.outer.index, nest.outer.begin}, {nest.inner.index, nest.inner.begin}});
        const bool counts = row && slope(value, nest.inner.index) == Expr(1) && !nest.moves(row) &&
                            lowering_.around.facts.equal(row, nest.inner.end - nest.inner.begin);
        return counts ? simplify(first) + nest.index : value;
    }

    // The same element through a view in which the axes that move are one, if there is such a view.
    Expr flatten(Nest& nest, Expr element) {
        if (!element.is(ExprKind::Load) || element.type().lanes > 1 ||
            nest.effects.bound.contains(element->name))
            return element;
        const auto known = views_.find(element->name);
        const Container root =
            known != views_.end() ? known->second : lowering_.around.aliases.container(element->name);
        Container view{{}, root.type, {}, {}, root.space};
        Exprs subscripts;
        Exprs pattern = element->operands;
        Expr offset = 0;
        for (size_t axis = 0; axis < root.shape.size(); axis++) {
            if (nest.moves(element.operand(axis))) {
                offset = offset + (element.operand(axis) * root.strides[axis]);
                continue;
            }
            view.shape.push_back(root.shape[axis]);
            view.strides.push_back(root.strides[axis]);
            subscripts.push_back(std::exchange(pattern[axis], 0));
        }
        if (subscripts.size() == root.shape.size()) return element;
        const Expr row = slope(offset, nest.outer.index);
        const Expr step = slope(offset, nest.inner.index);
        const Expr first =
            substitute(offset, {{nest.outer.index, nest.outer.begin}, {nest.inner.index, nest.inner.begin}});
        const auto fixed = [&](Expr expr) { return expr && is_invariant(expr, nest.effects); };
        if (!fixed(row) || !fixed(step) || !fixed(first) || simplify(step) == Expr(0) ||
            !lowering_.around.facts.equal(row, step * (nest.inner.end - nest.inner.begin))) {
            return element;
        }
        const auto [made, added] = nest.made.try_emplace(load(root.name, root.type, pattern));
        if (added) {
            view.name = made->second = lowering_.names.fresh(root.name.text());
            view.shape.push_back(nest.length);
            view.strides.push_back(simplify(step));
            views_.emplace(view.name, view);
            nest.views.emit(View{view, root.name, simplify(first)});
        }
        subscripts.push_back(nest.index);
        return load(made->second, element.type(), subscripts, element->mask);
    }

    Lowering& lowering_;
    std::unordered_map<Name, Container> views_;
};

}  // namespace

Block collapse_maps(Lowering& lowering, const Block& body) {
    Collapser collapser(lowering);
    return lowering.rewrite(body, [&](const Stmt& stmt) { return collapser.change(stmt); });
}

}  // namespace thalweg
