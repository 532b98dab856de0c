#include "array/context.h"

#include "analysis/linear.h"

namespace thalweg::array {
namespace {

constexpr int max_inline_index_size = 24;

}  // namespace

Expr Context::add_scalar(std::string_view hint, const Constant& example) {
    const Expr scalar = variable(names.fresh(hint), example.type);
    function.scalars.push_back(scalar);
    scalars_.insert(scalar);
    examples_[scalar] = constant(example);
    facts.add_parameter(scalar);
    return scalar;
}

void Context::add_array(const Container& container, bool writable) {
    function.arrays.push_back({container, writable, 0});
    owners_[container.name] = Name("parameters");
    facts.add_parameter(container);
}

Expr Context::guard_for(Expr condition) const {
    return facts.sufficient(condition, [&](Expr part) { return scalars_.contains(part); });
}

Expr Context::example_of(Expr value) const {
    return substitute(value, examples_);
}

void Context::add_guard(Expr guard) {
    if (is_true(guard) || !guards_.insert(guard).second) return;
    function.guards.push_back(guard);
    facts.assume_throughout(guard);
}

bool Context::assume(Expr condition) {
    if (condition.is(ExprKind::Constant)) return is_true(condition);
    if (!speculate_) return facts.proves(condition);
    const Expr guard = guard_for(condition);
    if (!guard) return false;
    // If the example is the odd one out, its slow code must not catch the ordinary calls too.
    const bool holds = is_true(example_of(guard));
    add_guard(holds ? guard : ~guard);
    if (holds && !is_true(guard)) facts.assume(condition);
    return holds;
}

bool Context::insist(Expr condition) {
    const Expr guard = guard_for(condition);
    if (!guard) return false;
    // A refusal must not catch the calls for which it does hold.
    const Expr example = example_of(guard);
    if (example.is(ExprKind::Constant)) add_guard(is_true(example) ? guard : ~guard);
    return is_true(example);
}

void Context::expect(Expr condition) {
    if (facts.proves(condition)) return;
    if (is_false(facts.simplify(condition))) unsupported("an operation on these sizes");
    add_guard(condition);
}

std::optional<bool> Context::decide(Expr condition) {
    if (assume(condition)) return true;
    return assume(~condition) ? std::optional(false) : std::nullopt;
}

Expr Context::choose(Expr condition, Expr then, Expr otherwise) {
    const std::optional<bool> known = decide(condition);
    return select(known ? boolean(*known) : condition, then, otherwise);
}

int64_t Context::constant_of(Expr value, const std::string& what) {
    if (const auto known = as_integer(facts.simplify(value))) return *known;
    const Expr example = example_of(value);
    const auto known = as_integer(example);
    if (!known || !insist(eq(value, example)))
        unsupported(what + " that is computed while the function runs");
    return *known;
}

void Context::check(Expr condition, const char* error, const std::string& message, const Exprs& details) {
    if (assume(condition)) return;
    const Expr open = facts.simplify(condition);
    if (is_false(open)) fail(error, message, details);
    if (!is_true(open)) emit_check(Check{open, Name(error), message, details});
}

void Context::fail(const std::string& error, const std::string& message, const Exprs& details) {
    emit_check(Check{boolean(false), Name(error), message, details});
    throw Unreachable();
}

void Context::unsupported(const std::string& what) const {
    throw Unsupported("cannot compile " + what, b.location);
}

void Context::learn(const Stmt& stmt) {
    facts.learn(stmt);
    if (const auto* declare = stmt.as<Declare>();
        declare != nullptr && declare->container.space == Space::Heap) {
        owners_[declare->container.name] = declare->container.name;
        births_.try_emplace(declare->container.name, births_.size() + 1);
    }
    if (const auto* view = stmt.as<View>(); view != nullptr && owners_.contains(view->root)) {
        owners_[view->container.name] = owners_.at(view->root);
    }
    if (const auto* let = stmt.as<Let>();
        let != nullptr && !let->value->loads && let->value.scalar() <= Scalar::U64) {
        const Expr example = example_of(let->value);
        if (example.is(ExprKind::Constant)) examples_[let->variable] = example;
    }
}

void Context::emit(StmtContent content, Name label) {
    splice({Stmt(StmtNode{std::move(content), b.location, label ? label : names.fresh("s")})});
}

void Context::splice(const Block& block) {
    b.append(block);
    for (const Stmt& stmt : block) learn(stmt);
}

Expr Context::let(Expr value, std::string_view hint) {
    if (value.is(ExprKind::Constant) || value.is(ExprKind::Variable)) return value;
    const Expr named = variable(names.fresh(hint), value.type());
    emit(Let{named, value});
    return named;
}

Expr Context::index(Expr value) {
    const Expr simple = facts.simplify(value);
    const auto is_select = [](Expr part) { return part.is(Op::Select); };
    return simple->size > max_inline_index_size || contains(simple, is_select) ? let(simple, "n") : simple;
}

Context::Arm Context::collect(const Builder::Body& body, Expr condition) {
    const Facts::Scope scope(facts);
    if (condition) facts.assume(condition);
    Arm arm;
    masks = {};
    arm.block = b.collect([&] {
        try {
            body();
        } catch (const Unreachable&) {
            arm.falls_through = false;
        }
    });
    masks = {};
    return arm;
}

bool Context::may_overlap(Name first, Name second) const {
    return !owners_.contains(first) || !owners_.contains(second) || owners_.at(first) == owners_.at(second);
}

}  // namespace thalweg::array
