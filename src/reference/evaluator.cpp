#include "reference/evaluator.h"

#include <array>

namespace thalweg::reference {
namespace {

// Below this size, computing a shared node again costs less than remembering it.
constexpr int small_tree = 32;

template <class Table>
auto& look_up(Table& table, Name name) {
    const auto found = table.find(name);
    if (found == table.end()) throw Violation(name, "is not in scope");
    return found->second;
}

}  // namespace

Storage& Frame::storage(Name name) {
    return look_up(containers, name);
}

Constant Place::read() const {
    return Constant::read(storage->container->type.scalar, address);
}

void Place::write(const Constant& value) const {
    if (!storage->allocation()->writable) throw Violation(storage->container->name, "is read-only");
    value.write(address);
}

void Place::record(RaceDetector& races, Access access) const {
    const Container& container = *storage->container;
    const uint64_t birth = storage->allocation()->birth;
    races.record(container.name, address, birth, access);
    // A view may reach the imaginary part alone.
    if (is_complex(container.type.scalar)) {
        races.record(container.name, address + size_of(real_part(container.type.scalar)), birth, access);
    }
}

Constant Evaluator::value(Expr expr, int lane) {
    if (expr.type().lanes == 1) lane = 0;
    const bool moves_lanes = expr.is(ExprKind::Apply) && expr->op >= Op::Extract;
    if (expr->size < small_tree && !moves_lanes) return compute(expr, lane);
    auto& known = known_[lane];
    if (const auto found = known.find(expr); found != known.end()) return found->second;
    const Constant result = compute(expr, lane);
    known.emplace(expr, result);
    return result;
}

std::vector<int64_t> Evaluator::integers(const Exprs& exprs, int lane) {
    std::vector<int64_t> values;
    values.reserve(exprs.size());
    for (const Expr expr : exprs) values.push_back(integer(expr, lane));
    return values;
}

Lanes Evaluator::lanes(Expr expr) {
    Lanes values(expr.type().lanes);
    for (int lane = 0; lane < expr.type().lanes; lane++) values[lane] = value(expr, lane);
    return values;
}

Place Evaluator::place(Expr load, int lane) {
    if (load->mask && integer(load->mask, lane) == 0) return {};
    const Storage& storage = frame_.storage(load->name);
    if (storage.container->space == Space::Register)
        return {&storage, storage.element(std::array{int64_t{lane}})};
    return {&storage, storage.element(integers(load->operands, lane))};
}

Constant Evaluator::compute(Expr expr, int lane) {
    switch (expr->kind) {
        case ExprKind::Constant: return expr->constant;
        case ExprKind::Variable: return look_up(frame_.variables, expr->name)[lane];
        case ExprKind::Apply: return operate(expr, lane);
        case ExprKind::Load: break;
    }
    const Place source = place(expr, lane);
    if (!source) return {expr.scalar()};
    source.record(races_, {});
    return source.read();
}

Constant Evaluator::operate(Expr expr, int lane) {
    const Exprs& x = expr->operands;
    if (expr.is(Op::Broadcast)) return value(x[0]);
    if (expr.is(Op::Ramp)) {
        const uint64_t step = integer(x[1]);
        return {Scalar::I64, static_cast<int64_t>(integer(x[0]) + (step * lane))};
    }
    // Every lane of the operand is evaluated, as generated code would, even though few are kept.
    if (expr.is(Op::Extract) || expr.is(Op::Slice)) return lanes(x[0]).at(integer(x[1]) + lane);
    if (expr.is(Op::Splice) || expr.is(Op::Zip)) {
        const std::array both{lanes(x[0]), lanes(x[1])};
        const int count = expr.type().lanes;
        const int64_t source = source_lane(expr->op, count, integer(x[2]), lane);
        return both.at(source / count).at(source % count);
    }
    std::array<Constant, 3> operands;
    for (size_t i = 0; i < x.size(); i++) operands[i] = value(x[i], lane);
    return info(expr->op).evaluate(operands.data(), expr.scalar());
}

}  // namespace thalweg::reference
