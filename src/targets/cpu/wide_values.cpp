// A value that is the same in every lane stays a scalar, and one that grows evenly stays a ramp,
// which is how contiguous access is recognised.
#include "targets/cpu/wide_values.h"

#include <algorithm>
#include <bit>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "codegen/fields.h"
#include "codegen/records.h"
#include "targets/cpu/dialect.h"
#include "targets/cpu/elementary.h"

namespace thalweg::cpu {
namespace {

// Cycles to move one lane and to branch on it as well.
constexpr int masked_lane_cost = 4;

constexpr int64_t largest_stack_elements = 4096;

// Whether a division is done by shifts and products of the same width.
bool has_cheap_divisor(Expr division) {
    const int64_t divisor = as_integer(division.operand(1)).value_or(0);
    return divisor > 0 &&
           (size_of(division.scalar()) <= 4 || std::has_single_bit(static_cast<uint64_t>(divisor)));
}

bool divides_as_floats(Expr expr) {
    return expr.is(Op::Ratio) || ((expr.is(Op::FloorDiv) || expr.is(Op::Mod)) && !has_cheap_divisor(expr));
}

// Whether the operation works in 64 bits, whatever its own types.
bool widens(Expr expr) {
    return divides_as_floats(expr) ||
           (expr.is(Op::Cast) && is_integer(expr.scalar()) && expr.operand(0).scalar() > Scalar::U64);
}

// Subscripts and their checks are i64, but take only a few operations that cost little on two vectors.
bool is_cheap_when_long(Expr expr) {
    const auto is_long = [](Expr part) { return is_integer(part.scalar()) && size_of(part.scalar()) == 8; };
    if ((!is_long(expr) && std::ranges::none_of(expr->operands, is_long)) || widens(expr)) return false;
    if (expr.is(Op::Cast)) return expr.scalar() <= Scalar::U64 || expr.scalar() == Scalar::F32;
    return expr.is(Op::Select) || (expr->op <= Op::Le && !expr.is(Op::Quot) && !expr.is(Op::Rem));
}

// Null if the lanes are not evenly spaced.
Expr step_of(const Container& container, const Exprs& subscripts) {
    Expr step = 0;
    for (size_t axis = 0; axis < subscripts.size(); axis++) {
        if (!varies(subscripts[axis])) continue;
        if (!subscripts[axis].is(Op::Ramp)) return {};
        step = step + (subscripts[axis].operand(1) * container.strides[axis]);
    }
    return Linear::of(step).expr();
}

}  // namespace

WideValues::WideValues(const WidenRequest& request, WidenReport& report)
    : mask(request.active), request_(request), report_(report), lanes_(request.lanes) {
    bound[request.loop.index] = ramp(request.first, 1);
}

void WideValues::refuse(const std::string& reason) {
    if (report_.obstacle.empty()) report_.obstacle = reason;
}

Expr WideValues::ramp(Expr base, Expr step) const {
    step = Linear::of(step).expr();
    return step == Expr(0) ? base : apply(Op::Ramp, {base, step}, {Scalar::I64, lanes_});
}

Expr WideValues::vector(Expr expr) {
    report_.widest_bytes = std::max(report_.widest_bytes, size_of(real_part(expr.scalar())));
    return broadcast(expr, lanes_);
}

// The operation on ramps and scalars, if the result is a ramp too.
Expr WideValues::affine(Op op, const Exprs& x) const {
    if (std::ranges::any_of(x, [](Expr part) { return varies(part) && !part.is(Op::Ramp); })) return {};
    const auto base = [&](size_t i) { return varies(x[i]) ? x[i].operand(0) : x[i]; };
    const auto step = [&](size_t i) { return varies(x[i]) ? x[i].operand(1) : Expr(0); };
    if (op == Op::Neg) return ramp(-base(0), -step(0));
    if (op == Op::Add || op == Op::Sub)
        return ramp(apply(op, {base(0), base(1)}), apply(op, {step(0), step(1)}));
    if (op != Op::Mul || (varies(x[0]) && varies(x[1]))) return {};
    return ramp(base(0) * base(1), varies(x[0]) ? step(0) * x[1] : x[0] * step(1));
}

// Integers wrap, so the ramp need never exist in 64 bits.
Expr WideValues::narrow_ramp(Scalar type, Expr wide) {
    spend(1);
    return vector(cast(type, wide.operand(0))) + cast(type, ramp(0, wide.operand(1)));
}

bool WideValues::goes_by_lane(Expr expr) const {
    const Op op = expr->op;
    const Scalar from = expr.operand(0).scalar();
    if (info(op).elementary)
        return vector_function(request_.machine, op, {from, lanes_ / request_.parts}).empty();
    switch (op) {
        case Op::FloorDiv:
        case Op::Mod: return from == Scalar::U64 && !has_cheap_divisor(expr);
        case Op::Quot:
        case Op::Rem: return is_float(from) ? !request_.machine.fma : !has_cheap_divisor(expr);
        case Op::Cast:
            return (is_half(from) || is_half(expr.scalar())) &&
                   !converts_halves(request_.machine, {from, lanes_},
                                    is_half(from) ? Scalar::F32 : expr.scalar());
        case Op::Sqrt: return is_complex(from);
        case Op::Fma: return !request_.machine.fma;
        case Op::NextAfter: return true;
        default: return false;
    }
}

// An idle lane holds anything, and one special value sends a whole vector down a slow path.
void WideValues::calm_idle_lanes(Expr expr, Exprs& x) const {
    const bool is_math = info(expr->op).elementary;
    if (!mask || (!is_math && !divides_as_floats(expr) && !expr.is(Op::MulOverflows))) return;
    for (Expr& operand : x) {
        if (operand.is(Op::Broadcast)) continue;
        operand = select(mask, operand, number(operand.type(), is_math && !expr.is(Op::Acosh) ? 0.5 : 2));
    }
}

Expr WideValues::operation(Expr expr) {
    Exprs x = expr->operands;
    for (Expr& operand : x) operand = value(operand);
    if (std::ranges::none_of(x, varies)) return apply(expr->op, x, expr.type());
    if (const Expr even = affine(expr->op, x)) return even;
    if (expr.is(Op::Cast) && is_integer(expr.scalar()) && x[0].is(Op::Ramp) && as_integer(x[0].operand(1)))
        return narrow_ramp(expr.scalar(), x[0]);
    const OpInfo& row = info(expr->op);
    if (is_written_out(expr->op, expr.scalar()) && request_.machine.fma && !request_.machine.exactmath) {
        spend(row.cost);
        report_.calls_vector_math = true;
        for (Expr& operand : x) operand = vector(operand);
        return written_out(expr->op, x);
    }
    const bool by_lane = goes_by_lane(expr);
    // GCC takes longer vectors than the machine has through memory.
    if (!by_lane && request_.machine.compiler_vectorises && is_cheap_when_long(expr)) {
        spend(lanes_ * size_of(Scalar::I64) > request_.machine.vector_bytes * request_.parts ? 2 * row.cost
                                                                                             : row.cost);
        report_.widest_bytes = std::max(report_.widest_bytes, size_of(Scalar::I32));
        for (Expr& operand : x) operand = broadcast(operand, lanes_);
        return apply(expr->op, x, {expr.scalar(), lanes_});
    }
    // Calls are made for idle lanes too. So a tail is better scalar, and an arm that some lanes skip costs
    // more.
    const bool calls = by_lane && row.elementary;
    report_.masks_by_lane = report_.masks_by_lane || calls;
    if (calls && !mask_is_dense) spend(lanes_ * row.cost);
    spend(by_lane                                   ? lanes_ * (row.cost + lane_cost)
          : divides_as_floats(expr) && varies(x[1]) ? 2 * row.cost
                                                    : row.cost);
    for (Expr& operand : x) operand = vector(operand);
    if (!by_lane || (calls && is_float(expr.scalar()))) calm_idle_lanes(expr, x);
    if (row.elementary) needs_a_lane = true;
    if (row.elementary && !by_lane) report_.calls_vector_math = true;
    if (divides_as_floats(expr) && !expr.is(Op::Ratio)) report_.divides_integers = true;
    if (widens(expr)) report_.widest_bytes = size_of(Scalar::I64);
    return vector(apply(expr->op, x, {expr.scalar(), lanes_}));
}

// For an element whose lanes are apart. The further fields of a record come almost free.
int WideValues::cost_of_moving(Expr element, const Container& container, bool written) {
    constexpr size_t most_remembered = 32;
    constexpr int fields_at_once = 4;
    const auto is_beside = [&](const std::pair<Expr, bool>& record) {
        return record.second == written && codegen::field_distance(record.first, element, container);
    };
    const Expr step = step_of(container, element->operands);
    // A gather must take its subscripts out of their vector too.
    const int whole = lanes_ * (lane_cost + (step || written ? 0 : 1));
    if (!codegen::is_field(element, container)) return whole;
    const int64_t constant = step ? as_integer(step).value_or(0) : 0;
    const bool is_first = std::ranges::none_of(records_, is_beside);
    if (is_first && records_.size() == most_remembered) records_.erase(records_.begin());
    if (is_first) records_.emplace_back(element, written);
    if (!written && codegen::are_dense(element.type(), constant, {0}, false))
        return static_cast<int>(constant) + 1;
    return is_first ? whole : std::max(whole / fields_at_once, 2);
}

Expr WideValues::element(Expr original, bool written) {
    Exprs subscripts = original->operands;
    for (Expr& subscript : subscripts) subscript = value(subscript);
    const auto own = arrays.find(original->name);
    if (own != arrays.end()) subscripts.push_back(ramp(0, 1));
    const Expr own_mask = original->mask ? value(original->mask) : Expr();
    if (!written && std::ranges::none_of(subscripts, varies) && !(own_mask && varies(own_mask))) {
        needs_a_lane = needs_a_lane || !subscripts.empty();
        return load(original->name, original.type(), subscripts, own_mask);
    }
    if (subscripts.empty()) {
        refuse("it uses one place under a condition that varies");
        return broadcast(original, lanes_);
    }
    const Container& container =
        own != arrays.end() ? own->second : request_.aliases.container(original->name);

    const int bytes = size_of(real_part(original.scalar()));
    const int smallest = request_.machine.smallest_masked_element;
    const Expr step = step_of(container, subscripts);
    const bool contiguous = step == Expr(1) || step == Expr(-1);
    const bool by_lane = !contiguous || smallest == 0 || bytes < smallest;
    const bool gathers = !written && std::ranges::any_of(subscripts, [](Expr subscript) {
        return varies(subscript) && !subscript.is(Op::Ramp);
    });
    // A load without a mask is quicker, waits for no condition, and trains the prefetcher.
    const bool is_free =
        !written && step && own == arrays.end() && mask != request_.active && request_.is_readable(original);
    const Expr where =
        both(is_free ? request_.active : mask, own_mask ? broadcast(own_mask, lanes_) : Expr());
    report_.gathers = report_.gathers || gathers;
    const bool branches = by_lane && !gathers && (own_mask || (!mask_is_dense && !is_free));
    // Beside an inner loop that a schedule has given the lanes, it costs less than a scalar tail would.
    const bool is_aside = weight == 1 && request_.loop.level == Level::Vector && has_loop(request_.loop.body);
    report_.masks_by_lane = report_.masks_by_lane || (by_lane && !gathers && !is_aside);
    const int parts = is_complex(original.scalar()) ? 2 : 1;

    if (std::ranges::none_of(subscripts, varies)) subscripts.back() = broadcast(subscripts.back(), lanes_);
    const Expr wide = load(container.name, {original.scalar(), lanes_}, subscripts, where);
    if (contiguous) {
        spend(parts * (branches ? lanes_ * masked_lane_cost : parts));
    } else {
        spend(parts * cost_of_moving(wide, container, written) *
              (branches ? masked_lane_cost / lane_cost : 1));
    }
    return vector(wide);
}

Expr WideValues::read(Expr expr) {
    const auto found = registers.find(expr->name);
    if (found == registers.end()) return element(expr, false);
    if (expr->mask) refuse("it reads a register under a mask");
    return found->second;
}

Expr WideValues::value(Expr expr) {
    if (expr.is(ExprKind::Constant)) return expr;
    if (const auto found = bound.find(expr); found != bound.end()) return found->second;
    if (expr.is(ExprKind::Variable)) return expr;
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    return done_[expr] = expr.is(ExprKind::Load) ? read(expr) : operation(expr);
}

// Unless a schedule asked for it, only small arrays are multiplied by the lanes.
void WideValues::declare_array(Builder& b, Container array) {
    const Name name = array.name;
    const bool is_small =
        as_integer(product(array.shape)).value_or(max_extent) <= largest_stack_elements / 64;
    const bool is_memory = array.space == Space::Stack || array.space == Space::Heap;
    for (Exprs* sizes : {&array.shape, &array.strides}) {
        for (Expr& size : *sizes) size = value(size);
    }
    if (!is_memory || (!is_small && request_.loop.level != Level::Vector) ||
        std::ranges::any_of(array.shape, varies) || std::ranges::any_of(array.strides, varies)) {
        refuse("each iteration has an array of its own");
        return;
    }
    std::vector<int> order = dense_order(array);
    order.push_back(static_cast<int>(order.size()));
    array.name = b.names.fresh(name.text());
    array.shape.emplace_back(lanes_);
    array.strides = dense_strides(array.shape, order);
    const int64_t elements = as_integer(product(array.shape)).value_or(max_extent);
    array.space = elements <= largest_stack_elements ? Space::Stack : Space::Heap;
    needs_a_lane = needs_a_lane || array.space == Space::Heap;
    arrays[name] = array;
    b.emit(Declare{array});
}

}  // namespace thalweg::cpu
