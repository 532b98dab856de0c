#include "schedule/lanes.h"

namespace thalweg::schedule {

Expr on_lanes(Expr expr, ExprMap& known, int lanes) {
    if (const auto found = known.find(expr); found != known.end()) return broadcast(found->second, lanes);
    if (!expr.is(ExprKind::Apply)) return broadcast(expr, lanes);
    Exprs operands = expr->operands;
    for (Expr& operand : operands) operand = on_lanes(operand, known, lanes);
    return known[expr] = apply(expr->op, operands, {expr.scalar(), lanes});
}

Expr lanes_from(Expr first, int lanes) {
    return apply(Op::Ramp, {first, 1}, {Scalar::I64, lanes});
}

Exprs transposed(Builder& b, Exprs vectors) {
    const auto lanes = static_cast<int>(vectors.size());
    for (int group = 1; group < lanes; group *= 2) {
        for (int low = 0; low < lanes; low++) {
            if ((low & group) != 0) continue;
            const Expr first = vectors[low];
            const Expr second = vectors[low + group];
            vectors[low] = b.let(apply(Op::Zip, {first, second, group}));
            vectors[low + group] = b.let(apply(Op::Zip, {first, second, -group}));
        }
    }
    return vectors;
}

Expr offset_of(Expr element, const Container& container) {
    Expr offset = 0;
    for (size_t axis = 0; axis < container.strides.size(); axis++)
        offset = offset + (element.operand(axis) * container.strides[axis]);
    return offset;
}

void prefetch(Builder& b, const Container& container, Expr element, bool to_write) {
    Exprs arguments{offset_of(element, container)};
    if (to_write) arguments.push_back(boolean(true));
    b.emit(Library{Name("prefetch"), arguments, {container.name}});
}

bool is_prefetch(const Stmt& stmt) {
    return stmt.as<Library>() != nullptr && stmt.as<Library>()->node == Name("prefetch");
}

}  // namespace thalweg::schedule
