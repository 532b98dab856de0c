// The one expression language for sizes, subscripts and arithmetic.
//
// Expressions are interned: equal ones are the same pointer, and they live as long as the process.
// They form a DAG whose tree can be exponentially larger, so walk them with the memoising helpers
// below. Variables never change, so an expression without a load means the same wherever its
// variables are in scope.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/name.h"
#include "ir/op.h"
#include "ir/type.h"

namespace thalweg {

enum class ExprKind : uint8_t { Constant, Variable, Load, Apply };

struct ExprNode;

class Expr {
public:
    Expr() = default;
    // An i64 constant, so that `index + 1` reads as it should.
    Expr(int64_t value);
    Expr(int value) : Expr(int64_t{value}) {}
    Expr(bool) = delete;
    Expr(double) = delete;
    explicit Expr(const ExprNode& node) : node_(&node) {}

    const ExprNode* operator->() const { return node_; }
    explicit operator bool() const { return node_ != nullptr; }
    // Identity. The IR's comparison is eq().
    bool operator==(const Expr& other) const { return node_ == other.node_; }

    Type type() const;
    Scalar scalar() const { return type().scalar; }
    bool is(ExprKind kind) const;
    bool is(Op op) const;
    Expr operand(size_t position) const;

private:
    const ExprNode* node_ = nullptr;
};

using Exprs = std::vector<Expr>;

struct ExprNode {
    ExprKind kind = ExprKind::Constant;
    Type type;
    Op op = Op::Add;    // of an Apply
    Name name;          // of a Variable, or the container of a Load
    Constant constant;  // of a Constant, which has one lane
    Exprs operands;     // of an Apply, or the subscripts of a Load
    Expr mask;          // of a Load, optional: where it is false nothing is touched and a read gives 0

    size_t hash = 0;  // of the structure, so it is the same in every run
    int size = 1;     // nodes in the tree, saturating
    int depth = 1;
    bool loads = false;  // whether there is a Load inside
};

inline Type Expr::type() const {
    return node_->type;
}
inline bool Expr::is(ExprKind kind) const {
    return node_->kind == kind;
}
inline bool Expr::is(Op op) const {
    return node_->kind == ExprKind::Apply && node_->op == op;
}
inline Expr Expr::operand(size_t position) const {
    return node_->operands[position];
}

}  // namespace thalweg

template <>
struct std::hash<thalweg::Expr> {
    size_t operator()(thalweg::Expr expr) const noexcept { return expr ? expr->hash : 0; }
};

namespace thalweg {

Expr constant(const Constant& value);
// `value` converted to `type`, in every lane.
Expr integer(Type type, int64_t value);
Expr number(Type type, double value);
Expr boolean(bool value);
Expr variable(Name name, Type type = Scalar::I64);

// One element of a container, or one per lane. Subscripts are i64, each a scalar or a vector of the
// load's lanes, and lie inside the shape wherever the mask holds. A register has no subscripts, and
// its loads have its own type. The same node names the place that a Tasklet writes.
Expr load(Name container, Type type, Exprs subscripts = {}, Expr mask = {});

// Folds constants and exact identities such as `x + 0` on integers. `given` is the result type of
// Cast, Bitcast, Broadcast, Ramp and Slice. Ill-typed operands are an InternalError.
Expr apply(Op op, Exprs operands, Type given = {});

Expr cast(Scalar type, Expr value);  // keeps the lanes
Expr broadcast(Expr value, int lanes);
Expr select(Expr condition, Expr then, Expr otherwise);

Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);
Expr operator/(Expr a, Expr b);  // Div on floats, FloorDiv on integers
Expr operator%(Expr a, Expr b);  // Mod
Expr operator-(Expr a);
Expr operator&(Expr a, Expr b);
Expr operator|(Expr a, Expr b);
Expr operator~(Expr a);
Expr min(Expr a, Expr b);
Expr max(Expr a, Expr b);
Expr eq(Expr a, Expr b);
Expr ne(Expr a, Expr b);
Expr lt(Expr a, Expr b);
Expr le(Expr a, Expr b);
Expr product(const Exprs& factors);  // of i64

// The value of a bool or integer constant.
std::optional<int64_t> as_integer(Expr expr);
bool is_true(Expr expr);
bool is_false(Expr expr);

using ExprMap = std::unordered_map<Expr, Expr>;

// `expr` with each operand, subscript and mask replaced by `change` of it.
Expr map_operands(Expr expr, const std::function<Expr(Expr)>& change);
// Rebuilds bottom-up, calling `change` once on each distinct node after its operands.
Expr transform(Expr expr, const std::function<Expr(Expr)>& change);
// Replaces whole subexpressions, outermost first. Replacements are not searched again.
Expr substitute(Expr expr, const ExprMap& replacements);
// Calls `visitor` once on each distinct node, operands first.
void visit(Expr expr, const std::function<void(Expr)>& visitor);
bool contains(Expr expr, const std::function<bool(Expr)>& predicate);
bool contains(Expr expr, Expr part);

}  // namespace thalweg
