// Builds a temporary that is only copied out in the place that it is copied to.
//
//     declare t
//     library matmul(t, a, b)             =>      view t of c
//     map i, j { c[i, j] = t[i, j] }              library matmul(t, a, b)
//
// This serves accumulators and library results, which fuse_producers cannot compute element by
// element. The copy stays if its destination is used meanwhile, or if an error could leave that half
// written.
#include <algorithm>

#include "analysis/dependences.h"
#include "analysis/lifetimes.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr size_t max_span = 64;

// destination[...] = temporary[indices], where the temporary is built from `first` up to `position`.
struct Copy {
    Elementwise nest;
    Container temporary;
    Container destination;
    size_t first;
    size_t position;

    Expr redirect(Expr element) const {
        if (!element.is(ExprKind::Load) || element->name != temporary.name) return element;
        const Expr target = substitute(nest.target, Elementwise::indices_at(nest.value, element));
        return canonical_load(load(destination.name, element.type(), target->operands, element->mask));
    }

    // The destination's elements under the temporary's name and shape.
    View view() const {
        View result{temporary, destination.name, 0};
        result.container.space = destination.space;
        const Exprs zeros(temporary.shape.size(), 0);
        const Expr origin = redirect(temporary(zeros));
        for (size_t axis = 0; axis < destination.shape.size(); axis++) {
            result.offset = result.offset + (origin.operand(axis) * destination.strides[axis]);
        }
        for (size_t axis = 0; axis < zeros.size(); axis++) {
            const Expr index = nest.value.operand(axis);
            result.container.strides[axis] =
                index == Expr(0) ? Expr(1) : stride_along(nest.target, destination, index);
        }
        return result;
    }
};

class Placer {
public:
    Placer(const Block& block, Surroundings& surroundings, PassContext& context)
        : block_(block), surroundings_(surroundings), context_(context), lifetimes_(lifetimes_in(block)) {}

    // The last copy first, and none that overlaps another, so that each sees the block as it was.
    Block run() {
        Block reversed;
        for (size_t position = block_.size(); position-- > 0;) {
            const auto copy = copy_at(position);
            if (!copy || !is_safe(*copy)) {
                if (!dropped_.contains(position)) reversed.push_back(block_[position]);
                continue;
            }
            const Block built = build(*copy);
            surroundings_.aliases.view(copy->view());
            reversed.insert(reversed.end(), built.rbegin(), built.rend());
            context_.remark(block_[position]->location,
                            "computed in place in " + source_name(copy->destination.name));
            position = copy->first;
        }
        return {reversed.rbegin(), reversed.rend()};
    }

private:
    std::optional<Copy> copy_at(size_t position) const {
        const auto nest = Elementwise::of(block_[position]);
        if (!nest || nest->loops.empty() || !nest->value.is(ExprKind::Load)) return std::nullopt;
        const Name name = nest->value->name;
        const auto lifetime = lifetimes_.find(name);
        const Aliases& aliases = surroundings_.aliases;
        if (lifetime == lifetimes_.end() || !aliases.is_private(name) || name == nest->target->name)
            return std::nullopt;
        const std::vector<size_t>& mentions = lifetime->second.mentions;
        if (mentions.size() < 2 || mentions.back() != position || position - mentions[0] > max_span)
            return std::nullopt;
        if (!nest->covers(nest->value, aliases.container(name), surroundings_.facts)) return std::nullopt;
        if (count_statements({block_[position]}) > nest->loops.size() + 1) return std::nullopt;
        return Copy{*nest, aliases.container(name), aliases.container(nest->target->name), mentions[0],
                    position};
    }

    // Each index must have an axis of its own, and the fastest must stay contiguous.
    bool keeps_layout(const Copy& copy) const {
        std::vector<Expr> placed;
        for (const Expr subscript : copy.nest.target->operands) {
            const size_t before = placed.size();
            for (const Loop* loop : copy.nest.loops) {
                if (!contains(subscript, loop->index)) continue;
                if (subscript->loads || slope(subscript, loop->index) != Expr(1) || placed.size() > before)
                    return false;
                if (std::ranges::find(placed, loop->index) != placed.end()) return false;
                placed.push_back(loop->index);
            }
            if (subscript->loads) return false;
        }
        const Expr fastest = copy.nest.value.operand(dense_order(copy.temporary).back());
        return placed.size() == copy.nest.loops.size() && fastest != Expr(0) &&
               surroundings_.facts.equal(stride_along(copy.nest.target, copy.destination, fastest), 1);
    }

    bool is_bound_before(Name name, size_t position) const {
        const auto found = lifetimes_.find(name);
        return found == lifetimes_.end() || found->second.binding < position;
    }

    // A Declare of the destination can move up, and all else must be in scope already.
    bool is_in_scope(const Copy& copy) const {
        bool in_scope = true;
        const auto need = [&](Name name) {
            in_scope = in_scope && (name == copy.destination.name || is_bound_before(name, copy.first));
        };
        for_each_mention_within(block_[copy.position], need);
        if (is_bound_before(copy.destination.name, copy.first)) return in_scope;
        const Stmt& binding = block_[lifetimes_.at(copy.destination.name).binding];
        for_each_mention(binding, need);
        return in_scope && binding.as<Declare>() != nullptr;
    }

    // A Branch may have tested that the temporary overlaps nothing.
    bool is_compared(const Copy& copy) const {
        return has_statement(
            {block_.begin() + copy.first, block_.begin() + copy.position},
            [](const Stmt& stmt) { return stmt.as<Branch>() && !stmt.as<Branch>()->disjoint.empty(); });
    }

    bool is_safe(const Copy& copy) {
        if (!keeps_layout(copy) || !is_in_scope(copy)) return false;
        Effects building;
        for (size_t position = copy.first; position < copy.position; position++)
            building.append(effects_of(block_[position]));
        if (building.may_leave() || building.communicates) return false;
        if (is_compared(copy)) return false;
        for (const Memlet& memlet : building.memlets) {
            if (memlet.container != copy.temporary.name) continue;
            if (memlet.element ? memlet.element.type().lanes > 1 : !memlet.stmt.as<Library>()) return false;
        }
        Effects writing = effects_of(block_[copy.position]);
        std::erase_if(writing.memlets, [](const Memlet& memlet) { return !memlet.writes(); });
        return !why_not_commute(building, writing, surroundings_);
    }

    Block build(const Copy& copy) {
        Block result;
        const bool moves_declare = !is_bound_before(copy.destination.name, copy.first);
        const size_t declared_at =
            moves_declare ? lifetimes_.at(copy.destination.name).binding : copy.position;
        if (moves_declare) result.push_back(block_[declared_at]);
        result.push_back(block_[copy.position].with(copy.view()));
        dropped_.insert(lifetimes_.at(copy.temporary.name).binding);
        Block building;
        for (size_t position = copy.first; position < copy.position; position++) {
            if (position != declared_at && !dropped_.contains(position)) building.push_back(block_[position]);
        }
        const auto redirect = [&](Expr expr) {
            return transform(expr, [&](Expr part) { return copy.redirect(part); });
        };
        for (const Stmt& stmt :
             rewrite(building, [&](const Stmt& inner) { return Block{map_exprs(inner, redirect)}; })) {
            result.push_back(stmt);
        }
        return result;
    }

    const Block& block_;
    Surroundings& surroundings_;
    PassContext& context_;
    std::unordered_map<Name, Lifetime> lifetimes_;
    std::unordered_set<size_t> dropped_;
};

}  // namespace

Function write_in_place(const Function& function, PassContext& context) {
    Surroundings surroundings(function);
    Function result = function;
    result.body = surroundings.inside_out(function.body, [&](const Block& block) {
        const bool declares = std::ranges::any_of(block, [](const Stmt& stmt) { return stmt.as<Declare>(); });
        return declares ? Placer(block, surroundings, context).run() : block;
    });
    return result;
}

}  // namespace thalweg
