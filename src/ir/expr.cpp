#include "ir/expr.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <mutex>
#include <unordered_set>

#include "ir/error.h"

namespace thalweg {
namespace {

struct NodeHash {
    size_t operator()(const ExprNode& node) const noexcept { return node.hash; }
};

struct NodeEqual {
    bool operator()(const ExprNode& a, const ExprNode& b) const {
        return a.hash == b.hash && a.kind == b.kind && a.type == b.type && a.op == b.op && a.name == b.name &&
               a.constant == b.constant && a.operands == b.operands && a.mask == b.mask;
    }
};

void mix(size_t& hash, uint64_t value) {
    hash = (std::rotl(hash, 23) ^ value) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 29;
}

Expr intern(ExprNode node) {
    constexpr int saturated = 1 << 28;
    mix(node.hash, (static_cast<uint64_t>(node.kind) << 48) | (static_cast<uint64_t>(node.op) << 40) |
                       (static_cast<uint64_t>(node.type.scalar) << 32) | node.type.lanes);
    mix(node.hash, node.name.hash());
    mix(node.hash, node.constant.integer);
    mix(node.hash, std::bit_cast<uint64_t>(node.constant.real));
    mix(node.hash, std::bit_cast<uint64_t>(node.constant.imag));
    node.loads = node.kind == ExprKind::Load;
    const auto absorb = [&](Expr part) {
        mix(node.hash, part->hash);
        node.size = std::min(node.size + part->size, saturated);
        node.depth = std::max(node.depth, part->depth + 1);
        node.loads = node.loads || part->loads;
    };
    for (const Expr operand : node.operands) absorb(operand);
    if (node.mask) absorb(node.mask);

    static std::mutex mutex;
    static auto* const table = new std::unordered_set<ExprNode, NodeHash, NodeEqual>;
    const std::scoped_lock lock(mutex);
    return Expr(*table->insert(std::move(node)).first);
}

Expr fold_integers(Op op, Expr a, Expr b) {
    const auto left = as_integer(a);
    const auto right = as_integer(b);
    switch (op) {
        case Op::Add:
        case Op::Xor:
            if (left == 0) return b;
            [[fallthrough]];
        case Op::Sub:
        case Op::Shl:
        case Op::Shr: return right == 0 ? a : Expr();
        case Op::Mul:
            if (left == 0 || right == 1) return a;
            return right == 0 || left == 1 ? b : Expr();
        case Op::FloorDiv:
        case Op::Quot: return right == 1 ? a : Expr();
        case Op::Min:
        case Op::Max: return a == b ? a : Expr();
        case Op::Eq:
        case Op::Le: return a == b ? integer(Type(Scalar::Bool, a.type().lanes), 1) : Expr();
        case Op::Ne:
        case Op::Lt: return a == b ? integer(Type(Scalar::Bool, a.type().lanes), 0) : Expr();
        default: return {};
    }
}

Expr fold_logic(Op op, Expr a, Expr b) {
    const int64_t neutral = op == Op::And ? 1 : 0;
    if (const auto left = as_integer(a)) return left == neutral ? b : a;
    if (const auto right = as_integer(b)) return right == neutral ? a : b;
    return a == b ? a : Expr();
}

Expr fold_not(Expr a) {
    if (a.is(Op::Not)) return a.operand(0);
    if (a.is(Op::Eq)) return ne(a.operand(0), a.operand(1));
    if (a.is(Op::Ne)) return eq(a.operand(0), a.operand(1));
    // A NaN makes both orders false, so only integers turn around.
    if (a.is(Op::Lt) && is_integer(a.operand(0).scalar())) return le(a.operand(1), a.operand(0));
    if (a.is(Op::Le) && is_integer(a.operand(0).scalar())) return lt(a.operand(1), a.operand(0));
    return {};
}

// The simpler expression that the operation equals bit for bit, or nothing.
Expr fold(Op op, const Exprs& x, Type type) {
    const auto is_constant = [](Expr operand) { return operand.is(ExprKind::Constant); };
    if (info(op).evaluate != nullptr && std::ranges::all_of(x, is_constant)) {
        std::array<Constant, 3> values;
        for (size_t i = 0; i < x.size(); i++) values[i] = x[i]->constant;
        const Constant result = info(op).evaluate(values.data(), type.scalar);
        // A constant does not keep every bit of a NaN, and these may be an integer's, on its way to memory.
        if (op != Op::Bitcast || !std::isnan(result.real)) return constant(result);
    }
    switch (op) {
        case Op::Cast:
        case Op::Bitcast: return x[0].type() == type ? x[0] : Expr();
        case Op::Real: return x[0].is(Op::Complex) ? x[0].operand(0) : Expr();
        case Op::Imag: return x[0].is(Op::Complex) ? x[0].operand(1) : Expr();
        case Op::Not: return fold_not(x[0]);
        case Op::Select:
            if (is_false(x[0])) return x[2];
            if (is_true(x[0]) || x[1] == x[2]) return x[1];
            return is_true(x[1]) && is_false(x[2]) ? x[0] : Expr();
        case Op::And:
        case Op::Or: return type.scalar == Scalar::Bool ? fold_logic(op, x[0], x[1]) : Expr();
        default: return x.size() == 2 && is_integer(x[0].scalar()) ? fold_integers(op, x[0], x[1]) : Expr();
    }
}

bool search(Expr expr, const std::function<bool(Expr)>& predicate, std::unordered_set<Expr>* seen) {
    if (seen != nullptr && !seen->insert(expr).second) return false;
    for (const Expr operand : expr->operands) {
        if (search(operand, predicate, seen)) return true;
    }
    return (expr->mask && search(expr->mask, predicate, seen)) || predicate(expr);
}

// Below this size, walking the tree costs less than remembering its shared nodes.
constexpr int small_tree = 48;

}  // namespace

Expr::Expr(int64_t value) : Expr(constant({Scalar::I64, value})) {}

Expr constant(const Constant& value) {
    ExprNode node;
    node.type = value.type;
    node.constant = value;
    return intern(std::move(node));
}

Expr integer(Type type, int64_t value) {
    return broadcast(constant(convert({Scalar::I64, value}, type.scalar)), type.lanes);
}

Expr number(Type type, double value) {
    return broadcast(constant(convert({Scalar::F64, 0, value}, type.scalar)), type.lanes);
}

Expr boolean(bool value) {
    return integer(Scalar::Bool, value ? 1 : 0);
}

Expr variable(Name name, Type type) {
    ExprNode node;
    node.kind = ExprKind::Variable;
    node.type = type;
    node.name = name;
    return intern(std::move(node));
}

Expr load(Name container, Type type, Exprs subscripts, Expr mask) {
    ExprNode node;
    node.kind = ExprKind::Load;
    node.type = type;
    node.name = container;
    node.operands = std::move(subscripts);
    if (mask && !is_true(mask)) node.mask = mask;
    return intern(std::move(node));
}

Expr apply(Op op, Exprs operands, Type given) {
    std::array<Type, 3> types;
    require(operands.size() <= types.size(), "too many operands");
    for (size_t i = 0; i < operands.size(); i++) types[i] = operands[i].type();
    const auto type = result_type(op, std::span(types.data(), operands.size()), given);
    if (!type) {
        std::string message = std::string(info(op).name) + " does not take";
        for (const Expr operand : operands) message += " " + to_string(operand.type());
        throw InternalError(message);
    }
    if (const Expr folded = fold(op, operands, *type)) return folded;
    ExprNode node;
    node.kind = ExprKind::Apply;
    node.type = *type;
    node.op = op;
    node.operands = std::move(operands);
    return intern(std::move(node));
}

Expr cast(Scalar type, Expr value) {
    return apply(Op::Cast, {value}, Type(type, value.type().lanes));
}

Expr broadcast(Expr value, int lanes) {
    return value.type().lanes == lanes ? value : apply(Op::Broadcast, {value}, Type(value.scalar(), lanes));
}

Expr select(Expr condition, Expr then, Expr otherwise) {
    return apply(Op::Select, {condition, then, otherwise});
}

Expr operator+(Expr a, Expr b) {
    return apply(Op::Add, {a, b});
}
Expr operator-(Expr a, Expr b) {
    return apply(Op::Sub, {a, b});
}
Expr operator*(Expr a, Expr b) {
    return apply(Op::Mul, {a, b});
}
Expr operator/(Expr a, Expr b) {
    return apply(is_integer(a.scalar()) ? Op::FloorDiv : Op::Div, {a, b});
}
Expr operator%(Expr a, Expr b) {
    return apply(Op::Mod, {a, b});
}
Expr operator&(Expr a, Expr b) {
    return apply(Op::And, {a, b});
}
Expr operator|(Expr a, Expr b) {
    return apply(Op::Or, {a, b});
}
Expr min(Expr a, Expr b) {
    return apply(Op::Min, {a, b});
}
Expr max(Expr a, Expr b) {
    return apply(Op::Max, {a, b});
}
Expr eq(Expr a, Expr b) {
    return apply(Op::Eq, {a, b});
}
Expr ne(Expr a, Expr b) {
    return apply(Op::Ne, {a, b});
}
Expr lt(Expr a, Expr b) {
    return apply(Op::Lt, {a, b});
}
Expr le(Expr a, Expr b) {
    return apply(Op::Le, {a, b});
}
Expr operator-(Expr a) {
    return apply(Op::Neg, {a});
}
Expr operator~(Expr a) {
    return apply(Op::Not, {a});
}

Expr product(const Exprs& factors) {
    Expr result = 1;
    for (const Expr factor : factors) result = result * factor;
    return result;
}

std::optional<int64_t> as_integer(Expr expr) {
    if (!expr.is(ExprKind::Constant) || expr.scalar() > Scalar::U64) return std::nullopt;
    return expr->constant.integer;
}

bool is_true(Expr expr) {
    return expr.scalar() == Scalar::Bool && as_integer(expr) == 1;
}

bool is_false(Expr expr) {
    return expr.scalar() == Scalar::Bool && as_integer(expr) == 0;
}

Expr map_operands(Expr expr, const std::function<Expr(Expr)>& change) {
    if (expr->size == 1) return expr;
    Exprs operands = expr->operands;
    for (Expr& operand : operands) operand = change(operand);
    const Expr mask = expr->mask ? change(expr->mask) : Expr();
    if (operands == expr->operands && mask == expr->mask) return expr;
    if (expr.is(ExprKind::Load)) return load(expr->name, expr.type(), std::move(operands), mask);
    return apply(expr->op, std::move(operands), expr.type());
}

Expr transform(Expr expr, const std::function<Expr(Expr)>& change) {
    ExprMap done;
    const std::function<Expr(Expr)> rebuild = [&](Expr part) {
        if (const auto found = done.find(part); found != done.end()) return found->second;
        const Expr result = change(map_operands(part, rebuild));
        done.emplace(part, result);
        return result;
    };
    return rebuild(expr);
}

Expr substitute(Expr expr, const ExprMap& replacements) {
    ExprMap done;
    const std::function<Expr(Expr)> rebuild = [&](Expr part) {
        if (const auto found = replacements.find(part); found != replacements.end()) return found->second;
        if (expr->size < small_tree) return map_operands(part, rebuild);
        if (const auto found = done.find(part); found != done.end()) return found->second;
        const Expr result = map_operands(part, rebuild);
        done.emplace(part, result);
        return result;
    };
    return rebuild(expr);
}

void visit(Expr expr, const std::function<void(Expr)>& visitor) {
    if (expr->size == 1) {
        visitor(expr);
        return;
    }
    std::unordered_set<Expr> seen;
    const auto call = [&](Expr part) {
        visitor(part);
        return false;
    };
    search(expr, call, &seen);
}

bool contains(Expr expr, const std::function<bool(Expr)>& predicate) {
    std::unordered_set<Expr> seen;
    return search(expr, predicate, expr->size < small_tree ? nullptr : &seen);
}

bool contains(Expr expr, Expr part) {
    return contains(expr, [&](Expr candidate) { return candidate == part; });
}

}  // namespace thalweg
