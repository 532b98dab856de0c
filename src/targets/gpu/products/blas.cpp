#include "targets/gpu/products/blas.h"

#include <algorithm>

#include "analysis/linear.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

// With less depth, another pass over the result costs more than BLAS gains on generated tiles.
constexpr int64_t least_depth_for_temporary = 384;
// A copy of an operand must be used this many times.
constexpr int64_t least_uses_of_copy = 32;

struct Address {
    Name root;
    Expr offset;
};

// Where an element lies in memory that is the same for all members of the batch.
std::optional<Address> address_of(Expr element, const Block& views, const Aliases& aliases) {
    if (!element.is(ExprKind::Load) || element->operands.empty()) return std::nullopt;
    Address address{element->name, 0};
    const Container& container = aliases.container(element->name);
    for (size_t axis = 0; axis < container.strides.size(); axis++)
        address.offset = address.offset + (element.operand(axis) * container.strides[axis]);
    for (auto stmt = views.rbegin(); stmt != views.rend(); ++stmt) {
        const auto* view = stmt->as<View>();
        if (const auto* let = stmt->as<Let>()) {
            address.offset = substitute(address.offset, {{let->variable, let->value}});
        } else if (view->container.name == address.root) {
            address = {view->root, address.offset + view->offset};
        }
    }
    const Container& root = aliases.container(address.root);
    const bool suits = root.type == element.type() && root.space == Space::Heap && !address.offset->loads;
    return suits ? std::optional(address) : std::nullopt;
}

// The step from each point to the next, or null if that varies.
Expr stride_of(Expr offset, const Joined& joined, const Facts& facts) {
    Expr stride = 0;
    for (size_t i = 0; i < joined.axes.size(); i++) {
        const Expr own = slope(offset, joined.axes[i].index);
        if (!own || (i > 0 && !facts.equal(stride, own * joined.axes[i].extent()))) return {};
        stride = own;
    }
    return stride;
}

}  // namespace

std::optional<BlasCall> BlasCall::of(const Product& product, const Surroundings& around) {
    if (!product.factors) return std::nullopt;
    const auto& [left, right] = *product.factors;
    BlasCall call(product);
    call.left_ = call.strided(left, product.rows, product.depth, around);
    call.right_ = call.strided(right, product.depth, product.columns, around);
    if ((!call.left_ && !call.may_copy(left, product.rows)) ||
        (!call.right_ && !call.may_copy(right, product.columns)))
        return std::nullopt;
    if (product.is_bare() && !product.contraction.has_ragged_columns())
        call.result_ = call.strided(product.contraction.targets[0], product.rows, product.columns, around);
    return call;
}

std::optional<BlasCall::Strided> BlasCall::strided(Expr element, const Joined& down, const Joined& across,
                                                   const Surroundings& around) const {
    const std::optional<Address> address = address_of(element, product_->contraction.views, around.aliases);
    if (!address) return std::nullopt;
    Strided stack{address->root, address->offset};
    const std::vector all{&product_->members, &down, &across};
    for (const Joined* joined : all) {
        const Expr stride = stride_of(address->offset, *joined, around.facts);
        const auto varies = [&](const Joined* other) { return other->uses_in(stride) > 0; };
        if (!stride || std::ranges::any_of(all, varies)) return std::nullopt;
        stack.strides.push_back(stride);
        for (const schedule::Axis& axis : joined->axes)
            stack.offset = substitute(stack.offset, {{axis.index, axis.span.begin}});
    }
    return stack;
}

// A copy must be no larger than what it is made of, as the patches of a convolution would be.
bool BlasCall::may_copy(Expr factor, const Joined& points) const {
    const Product& product = *product_;
    if (!product.contraction.views.empty()) return false;
    Joined all = product.members.uses_in(factor) > 0 ? product.members : Joined();
    for (const Joined* joined : {&points, &product.depth})
        all.axes.insert(all.axes.end(), joined->axes.begin(), joined->axes.end());
    const auto has_one_index = [&](Expr subscript) { return all.uses_in(subscript) <= 1; };
    return std::ranges::any_of(loads_of(factor), [&](Expr element) {
        return all.uses_in(element) == all.axes.size() &&
               std::ranges::all_of(element->operands, has_one_index);
    });
}

Expr BlasCall::pays() const {
    return (boolean(is_direct()) | le(least_depth_for_temporary, product_->depth.count())) &
           (boolean(left_.has_value()) | le(least_uses_of_copy, product_->columns.count())) &
           (boolean(right_.has_value()) | le(least_uses_of_copy, product_->rows.count()));
}

BlasCall::Strided BlasCall::copy(Builder& b, Expr factor, const Joined& down, const Joined& across) const {
    const Joined members = product_->members.uses_in(factor) > 0 ? product_->members : Joined();
    const Container stack =
        b.declare(product_->type(), {members.count(), down.count(), across.count()}, {}, "operand");
    Axes all = members.axes;
    for (const Joined* joined : {&down, &across})
        all.insert(all.end(), joined->axes.begin(), joined->axes.end());
    const auto store = [&] { b.store(stack({members.number(), down.number(), across.number()}), factor); };
    b.append(clone(b.collect([&] { emit_loops(b, all, Level::Map, store); }), b.names));
    return {stack.name, 0, {members.axes.empty() ? 0 : stack.strides[0], stack.strides[1], stack.strides[2]}};
}

Name BlasCall::view(Builder& b, const Strided& stack, const Joined& down, const Joined& across) const {
    Container container{b.names.fresh("matrix"),
                        product_->type(),
                        {product_->members.count(), down.count(), across.count()},
                        stack.strides};
    if (product_->members.axes.empty()) {
        container.shape.erase(container.shape.begin());
        container.strides.erase(container.strides.begin());
    }
    b.emit(View{container, stack.root, Linear::of(stack.offset).expr()});
    return container.name;
}

void BlasCall::emit(Builder& b, Expr done) const {
    const Product& product = *product_;
    const Factors factors = product.factors.value_or(Factors());
    const Strided left = left_ ? *left_ : copy(b, factors.left, product.rows, product.depth);
    const Strided right = right_ ? *right_ : copy(b, factors.right, product.depth, product.columns);
    const Container totals = result_ ? Container() : product.declare_layers(b, 1);
    const Strided result =
        result_ ? *result_ : Strided{totals.name, 0, {totals.strides.begin() + 1, totals.strides.end()}};
    const Container answer = declare_on_stack(b, Scalar::Bool, {}, "taken");
    b.emit(Library{
        Name("device_matmul"),
        {},
        {answer.name, view(b, result, product.rows, product.columns),
         view(b, left, product.rows, product.depth), view(b, right, product.depth, product.columns)}});
    b.store(done, answer());
    if (!result_) b.branch(done, [&] { product.finish_layers(b, totals); });
}

}  // namespace thalweg::gpu
