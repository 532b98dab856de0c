#include "ir/text/expr_parser.h"

#include <fmt/core.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "ir/limits.h"
#include "ir/spelling.h"

namespace thalweg::text {
namespace {

const Infix* infix_of(const Token& token) {
    return token.kind == TokenKind::Symbol ? find_row(infixes, &Infix::symbol, token.text) : nullptr;
}

// Gives constants the type of the operands beside them.
void adapt_to_each_other(std::span<Expr> operands) {
    if (operands.empty()) return;
    const auto fixedness = [](Expr operand) {
        if (!operand.is(ExprKind::Constant)) return 3;
        if (operand.scalar() == Scalar::I64) return 0;
        return operand.scalar() == Scalar::F64 ? 1 : 2;
    };
    const Type type = std::ranges::max(operands, {}, fixedness).type();
    for (Expr& operand : operands) operand = adapt(operand, type);
}

}  // namespace

Nesting::Nesting(int& depth, const Lexer& lexer) : depth_(depth) {
    if (depth_ >= limits::nesting) lexer.fail(fmt::format("nested more than {} deep", limits::nesting));
    depth_++;
}

Expr adapt(Expr expr, Type wanted) {
    if (!expr.is(ExprKind::Constant) || expr.type() == wanted) return expr;
    const Constant converted = convert(expr->constant, wanted.scalar);
    const bool exact = convert(converted, expr.scalar()) == expr->constant;
    const bool suits = expr.scalar() == wanted.scalar ||
                       (expr.scalar() == Scalar::I64 && exact && wanted.scalar != Scalar::Bool) ||
                       (expr.scalar() == Scalar::F64 && is_float(real_part(wanted.scalar)));
    return suits ? broadcast(constant(converted), wanted.lanes) : expr;
}

void ExprParser::forget_names() {
    names_ = decltype(names_)();
    abbreviations_ = decltype(abbreviations_)();
}

Expr ExprParser::bind_variable(Name name, Type type) {
    return names_[name] = variable(name, type);
}

void ExprParser::bind_container(Name name, Type type) {
    names_[name] = load(name, type);
}

bool ExprParser::accept_abbreviation() {
    if (lexer_.peek().kind != TokenKind::Abbreviation || !lexer_.peek_second().is("=")) return false;
    const std::string name = lexer_.take().text;
    if (abbreviations_.contains(name)) lexer_.fail(name + " is defined twice");
    lexer_.take();
    abbreviations_.emplace(name, expression());
    return true;
}

Expr ExprParser::expression(Precedence context) {
    Expr left = unary();
    bool compared = false;
    for (const Infix* infix = infix_of(lexer_.peek()); infix != nullptr && infix->precedence >= context;
         infix = infix_of(lexer_.peek())) {
        lexer_.take();
        const bool compares = infix->precedence == Precedence::Comparison;
        if (compared && compares) lexer_.fail("comparisons do not chain; join them with &");
        compared = compares;
        const Expr right = expression(tighter(infix->precedence));
        left = build(infix->op, infix->swapped ? Exprs{right, left} : Exprs{left, right});
    }
    return left;
}

Exprs ExprParser::expressions() {
    Exprs exprs;
    lexer_.list([&] { exprs.push_back(expression()); });
    return exprs;
}

Expr ExprParser::unary() {
    const Nesting nesting(depth_, lexer_);
    if (lexer_.peek().is("-") && lexer_.peek_second().kind == TokenKind::Integer) {
        return lexer_.integer(std::numeric_limits<int64_t>::min(), 0);
    }
    if (lexer_.accept("-")) return build(Op::Neg, {unary()});
    if (lexer_.accept("~")) return build(Op::Not, {unary()});
    return primary();
}

Expr ExprParser::primary() {
    if (lexer_.accept("(")) {
        const Expr inner = expression();
        lexer_.expect(")");
        return inner;
    }
    if (lexer_.peek().kind == TokenKind::Abbreviation) {
        const std::string name = lexer_.take().text;
        const auto found = abbreviations_.find(name);
        if (found == abbreviations_.end()) lexer_.fail(name + " is not defined");
        return found->second;
    }
    if (!lexer_.peek().is_name()) return literal();
    return lexer_.peek_second().is("(") ? call() : reference();
}

Expr ExprParser::literal() {
    if (lexer_.peek().kind == TokenKind::Integer) {
        const auto value = static_cast<int64_t>(lexer_.natural());
        return constant({value < 0 ? Scalar::U64 : Scalar::I64, value});
    }
    if (lexer_.accept("true")) return boolean(true);
    if (lexer_.accept("false")) return boolean(false);
    double value = std::numeric_limits<double>::infinity();
    if (lexer_.peek().kind == TokenKind::Real) {
        const std::string text = lexer_.take().text;
        const char* end = text.data() + text.size();
        const auto read = std::from_chars(text.data(), end, value);
        if (read.ec != std::errc() || read.ptr != end) lexer_.fail(fmt::format("{:.40} is not an f64", text));
    } else if (lexer_.accept("nan")) {
        value = std::numeric_limits<double>::quiet_NaN();
        if (lexer_.accept("(")) {
            value = std::bit_cast<double>(lexer_.natural());
            if (!std::isnan(value)) lexer_.fail("these are not the bits of a NaN");
            lexer_.expect(")");
        }
    } else if (!lexer_.accept("inf")) {
        lexer_.fail_expected("an expression");
    }
    return constant({Scalar::F64, 0, value});
}

Expr ExprParser::call() {
    const std::string name = lexer_.take().text;
    if (name == "thread_count") {
        lexer_.expect("(");
        lexer_.expect(")");
        return thread_count();
    }
    const auto target = parse_scalar(name);
    const auto op = target ? Op::Cast : parse_op(name);
    if (!op) lexer_.fail(fmt::format("there is no operation '{:.40}'", name));
    if (!target && op == Op::Cast) lexer_.fail("a cast is written with its type, as in f64(x)");
    lexer_.expect("(");
    Exprs operands;
    for (int i = 0; i < info(*op).arity; i++) {
        if (i > 0) lexer_.expect(",");
        operands.push_back(expression());
    }
    Type given = operands[0].type();
    if (target) {
        given.scalar = *target;
    } else if (info(*op).yields == Yields::Given) {
        lexer_.expect(",");
        given = op == Op::Bitcast ? Type(scalar(), given.lanes) : Type(given.scalar, lanes());
    }
    lexer_.expect(")");
    return build(*op, std::move(operands), given);
}

Expr ExprParser::reference() {
    const Name name = lexer_.name();
    const auto found = names_.find(name);
    if (found == names_.end() && allows_free_integers_) return variable(name);
    if (found == names_.end()) lexer_.fail(fmt::format("'{}' is not defined", name.text()));
    if (!lexer_.accept("[")) return found->second;
    if (!found->second.is(ExprKind::Load)) lexer_.fail(fmt::format("'{}' is not a container", name.text()));
    return subscripted(found->second);
}

Expr ExprParser::subscripted(Expr container) {
    const Token& next = lexer_.peek();
    Exprs subscripts = next.is("]") || next.is("if") || next.is(";") ? Exprs() : expressions();
    const Expr mask = lexer_.accept("if") ? expression() : Expr();
    Type type = container.type();
    for (const Expr subscript : subscripts) type.lanes = std::max(type.lanes, subscript.type().lanes);
    if (mask) type.lanes = std::max(type.lanes, mask.type().lanes);
    if (lexer_.accept(";")) type.lanes = lanes();
    lexer_.expect("]");
    return within_depth(load(container->name, type, std::move(subscripts), mask));
}

Expr ExprParser::build(Op op, Exprs operands, Type given) {
    if (op < Op::Extract) {
        adapt_to_each_other(std::span(operands).subspan(op == Op::Select ? 1 : 0));
    }
    std::vector<Type> types;
    types.reserve(operands.size());
    for (const Expr operand : operands) types.push_back(operand.type());
    if (!result_type(op, types, given)) {
        std::string message = fmt::format("{} does not take", info(op).name);
        for (size_t i = 0; i < types.size(); i++) message += (i > 0 ? ", " : " ") + to_string(types[i]);
        lexer_.fail(info(op).yields == Yields::Given ? message + " to " + to_string(given) : message);
    }
    return within_depth(apply(op, std::move(operands), given));
}

Expr ExprParser::within_depth(Expr expr) {
    if (expr->depth > limits::expression_depth) {
        lexer_.fail(fmt::format("an expression is more than {} operations deep", limits::expression_depth));
    }
    return expr;
}

int ExprParser::lanes() {
    return static_cast<int>(lexer_.integer(1, limits::lanes));
}

Type ExprParser::type() {
    const auto type = lexer_.peek().kind == TokenKind::Word ? parse_type(lexer_.peek().text) : std::nullopt;
    if (!type) lexer_.fail_expected("a type");
    lexer_.take();
    return *type;
}

Scalar ExprParser::scalar() {
    const Type read = type();
    if (read.lanes != 1) lexer_.fail("expected a type without lanes");
    return read.scalar;
}

}  // namespace thalweg::text
