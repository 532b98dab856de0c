#include "reference/scope.h"

#include <fmt/core.h>

#include "ir/error.h"

namespace thalweg::reference {

void Scope::fail(const std::string& message) const {
    throw UserError(message, location);
}

void Scope::need(bool rule, const char* message) const {
    if (!rule) fail(message);
}

void Scope::need(bool rule, Name subject, const char* complaint) const {
    if (!rule) fail(fmt::format("'{}' {}", subject.text(), complaint));
}

void Scope::bind(Name name, Binding binding) {
    need(static_cast<bool>(name), "a name is empty");
    binding.depth = depth();
    need(bindings_.emplace(name, binding).second, name, "is bound twice");
    blocks_.back().push_back(name);
}

void Scope::bind_variable(Expr variable) {
    need(variable && variable.is(ExprKind::Variable), "only a variable can be bound to a value");
    bind(variable->name, {variable});
}

void Scope::release(Name name) {
    bindings_.at(name).in_scope = false;
    releases_++;
}

void Scope::close_block() {
    for (const Name name : blocks_.back()) bindings_.at(name).in_scope = false;
    blocks_.pop_back();
}

const Binding& Scope::find(Name name) const {
    const auto found = bindings_.find(name);
    need(found != bindings_.end() && found->second.in_scope, name, "is not in scope");
    return found->second;
}

const Binding& Scope::find_container(Name name) const {
    const Binding& binding = find(name);
    need(binding.container != nullptr, name, "is not a container");
    return binding;
}

const Binding& Scope::find_memory(Name name) const {
    const Binding& binding = find_container(name);
    const Space space = binding.container->space;
    need(space != Space::Register && space != Space::Slot, name,
         "is a register or a slot, where memory is needed");
    return binding;
}

void Scope::check_load(Expr load) const {
    const Name name = load->name;
    const Container& container = *find_container(name).container;
    const int lanes = load.type().lanes;
    need(container.space != Space::Slot, name, "is a slot, which is reached only through a view");
    need(container.space == Space::Register ? load.type() == container.type
                                            : load.scalar() == container.type.scalar,
         name, "is used with a type that is not its own");
    if (load->operands.size() != container.shape.size()) {
        fail(fmt::format("'{}' has {} axes but is given {} subscripts", name.text(), container.shape.size(),
                         load->operands.size()));
    }
    for (const Expr subscript : load->operands) {
        need(subscript.type() == Scalar::I64 || subscript.type() == Type(Scalar::I64, lanes), name,
             "has a subscript that is not an i64 with one lane or the load's lanes");
    }
    need(!load->mask || load->mask.type() == Type(Scalar::Bool, lanes), name,
         "has a mask that is not a bool with the load's lanes");
}

void Scope::check(Expr expr) const {
    need(static_cast<bool>(expr), "an expression is missing");
    check_parts(expr);
}

// Returns the most deeply bound of the expression's names.
const Binding* Scope::check_parts(Expr expr) const {
    if (const auto found = checked_.find(expr); found != checked_.end()) {
        const auto [deepest, releases] = found->second;
        if ((deepest == nullptr || deepest->in_scope) && (!expr->loads || releases == releases_))
            return deepest;
    }
    const bool named = expr.is(ExprKind::Variable) || expr.is(ExprKind::Load);
    const Binding* deepest = named ? &find(expr->name) : nullptr;
    const auto add = [&](Expr part) {
        const Binding* other = check_parts(part);
        if (deepest == nullptr || (other != nullptr && other->depth > deepest->depth)) deepest = other;
    };
    for (const Expr operand : expr->operands) add(operand);
    if (expr->mask) add(expr->mask);
    check_node(expr);
    checked_[expr] = {deepest, releases_};
    return deepest;
}

void Scope::check_node(Expr expr) const {
    if (expr.is(ExprKind::Variable)) {
        need(find(expr->name).variable == expr, expr->name, "is not a variable of this type");
    } else if (expr.is(ExprKind::Load)) {
        check_load(expr);
    } else if (expr.is(Op::Extract) || expr.is(Op::Slice)) {
        const int64_t first = as_integer(expr.operand(1)).value_or(-1);
        need(first >= 0 && first <= expr.operand(0).type().lanes - expr.type().lanes,
             "extract and slice need a constant position among the vector's lanes");
    } else if (expr.is(Op::Splice) || expr.is(Op::Zip)) {
        const int64_t lanes = expr.type().lanes;
        const int64_t position = as_integer(expr.operand(2)).value_or(lanes);
        const bool is_near = position != 0 && position > -lanes && position < lanes;
        const int64_t group = is_near ? std::abs(position) : 1;
        need(is_near && (expr.is(Op::Splice) ? position > 0
                                             : (group & (group - 1)) == 0 && lanes % (2 * group) == 0),
             "splice needs a constant position among the lanes, and zip a power of two that halves them "
             "evenly");
    }
}

void Scope::check(Expr expr, Type type, const char* what) const {
    check(expr);
    if (expr.type() != type)
        fail(fmt::format("{} is {}, not {}", what, to_string(expr.type()), to_string(type)));
}

void Scope::check_size(Expr expr, const char* what) const {
    check(expr, Scalar::I64, what);
    if (expr->loads) fail(fmt::format("{} has a load; name it with a let first", what));
}

void Scope::check(const Combiner& combiner) const {
    const size_t size = combiner.left.size();
    need(combiner.right.size() == size && combiner.result.size() == size, combiner.name,
         "has tuples of different lengths");
    need(combiner.identity.size() == size || (combiner.identity.empty() && !combiner.regroups), combiner.name,
         "needs an identity for each member of its tuple");
    Scope tuples;
    tuples.location = location;
    for (size_t i = 0; i < size; i++) {
        tuples.bind_variable(combiner.left[i]);
        tuples.bind_variable(combiner.right[i]);
    }
    for (size_t i = 0; i < size; i++) {
        const Type type = combiner.left[i].scalar();
        tuples.check(combiner.left[i], type, "a combiner's operand");
        tuples.check(combiner.right[i], type, "a combiner's operand");
        tuples.check(combiner.result[i], type, "a combiner's result");
        if (combiner.identity.empty()) continue;
        tuples.check(combiner.identity[i], type, "a combiner's identity");
        need(combiner.identity[i].is(ExprKind::Constant), combiner.name,
             "has an identity that is not constant");
    }
}

}  // namespace thalweg::reference
