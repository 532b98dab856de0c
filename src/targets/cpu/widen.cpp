// A value that is the same in every lane stays a scalar, and one that grows evenly stays a ramp,
// which is how contiguous access is recognised.
#include "targets/cpu/widen.h"

#include <algorithm>
#include <bit>

#include "analysis/linear.h"
#include "targets/cpu/dialect.h"
#include "targets/cpu/maps.h"

namespace thalweg::cpu {
namespace {

// Cycles to move one lane between a vector and a scalar, and to branch on it as well.
constexpr int lane_cost = 2;
constexpr int masked_lane_cost = 4;

bool varies(Expr expr) {
    return expr.type().lanes > 1;
}

// Whether a division is done by shifts and products of the same width.
bool has_cheap_divisor(Expr division) {
    const int64_t divisor = as_integer(division.operand(1)).value_or(0);
    return divisor > 0 &&
           (size_of(division.scalar()) <= 4 || std::has_single_bit(static_cast<uint64_t>(divisor)));
}

// Whether the operation works in 64 bits, whatever its own types.
bool widens(Expr expr) {
    if (expr.is(Op::FloorDiv) || expr.is(Op::Mod)) return !has_cheap_divisor(expr);
    return expr.is(Op::Cast) && is_integer(expr.scalar()) && expr.operand(0).scalar() > Scalar::U64;
}

class Widener {
public:
    Widener(Builder& b, const WidenRequest& request)
        : b_(b), request_(request), lanes_(request.lanes), mask_(request.active) {
        bound_[request.loop.index] = ramp(request.first, 1);
    }

    WidenReport run() {
        block(request_.loop.body);
        return report_;
    }

private:
    void refuse(const std::string& reason) {
        if (report_.obstacle.empty()) report_.obstacle = reason;
    }

    Expr ramp(Expr base, Expr step) const {
        step = Linear::of(step).expr();
        return step == Expr(0) ? base : apply(Op::Ramp, {base, step}, {Scalar::I64, lanes_});
    }

    // `expr` as a vector that will really be held in registers.
    Expr vector(Expr expr) {
        report_.widest_bytes = std::max(report_.widest_bytes, size_of(real_part(expr.scalar())));
        return broadcast(expr, lanes_);
    }

    // The operation on ramps and scalars, if the result is a ramp too.
    Expr affine(Op op, const Exprs& x) const {
        if (std::ranges::any_of(x, [](Expr part) { return varies(part) && !part.is(Op::Ramp); })) return {};
        const auto base = [&](size_t i) { return varies(x[i]) ? x[i].operand(0) : x[i]; };
        const auto step = [&](size_t i) { return varies(x[i]) ? x[i].operand(1) : Expr(0); };
        if (op == Op::Neg) return ramp(-base(0), -step(0));
        if (op == Op::Add || op == Op::Sub)
            return ramp(apply(op, {base(0), base(1)}), apply(op, {step(0), step(1)}));
        if (op != Op::Mul || (varies(x[0]) && varies(x[1]))) return {};
        return ramp(base(0) * base(1), varies(x[0]) ? step(0) * x[1] : x[0] * step(1));
    }

    bool goes_by_lane(Expr expr) const {
        const Op op = expr->op;
        const Scalar from = expr.operand(0).scalar();
        if (info(op).elementary) return vector_function(request_.machine, op, {from, lanes_}).empty();
        switch (op) {
            case Op::FloorDiv:
            case Op::Mod: return from == Scalar::U64 && !has_cheap_divisor(expr);
            case Op::Quot:
            case Op::Rem: return !has_cheap_divisor(expr);
            case Op::Cast: return is_half(from) || is_half(expr.scalar());
            case Op::Sqrt: return is_complex(from);
            case Op::Fma: return !request_.machine.fma;
            case Op::Ratio:
            case Op::NextAfter:
            case Op::AddOverflows:
            case Op::SubOverflows:
            case Op::MulOverflows: return true;
            default: return false;
        }
    }

    Expr operation(Expr expr) {
        Exprs x = expr->operands;
        for (Expr& operand : x) operand = value(operand);
        if (std::ranges::none_of(x, varies)) return apply(expr->op, x, expr.type());
        if (const Expr even = affine(expr->op, x)) return even;
        const OpInfo& row = info(expr->op);
        const bool by_lane = goes_by_lane(expr);
        report_.cost += by_lane ? lanes_ * (row.cost + lane_cost) : row.cost;
        for (Expr& operand : x) operand = vector(operand);
        if (row.elementary && !by_lane) {
            report_.calls_vector_math = needs_a_lane_ = true;
            // An idle lane holds anything, and one special value sends a whole vector down a slow path.
            if (mask_) x[0] = select(mask_, x[0], number(x[0].type(), expr.is(Op::Acosh) ? 2 : 0.5));
        }
        if (widens(expr)) report_.widest_bytes = size_of(Scalar::I64);
        return vector(apply(expr->op, x, {expr.scalar(), lanes_}));
    }

    static Expr both(Expr first, Expr second) {
        return first && second ? first & second : first ? first : second;
    }

    bool is_contiguous(const Container& container, const Exprs& subscripts) const {
        Expr step = 0;
        for (size_t axis = 0; axis < subscripts.size(); axis++) {
            if (!varies(subscripts[axis])) continue;
            if (!subscripts[axis].is(Op::Ramp)) return false;
            step = step + (subscripts[axis].operand(1) * container.strides[axis]);
        }
        step = Linear::of(step).expr();
        return step == Expr(1) || step == Expr(-1);
    }

    // The element for every lane. It stays a scalar only if it is read, and the same for all.
    Expr element(Expr original, bool written) {
        Exprs subscripts = original->operands;
        for (Expr& subscript : subscripts) subscript = value(subscript);
        const Expr own_mask = original->mask ? value(original->mask) : Expr();
        if (!written && std::ranges::none_of(subscripts, varies) && !(own_mask && varies(own_mask))) {
            needs_a_lane_ = needs_a_lane_ || !subscripts.empty();
            return load(original->name, original.type(), subscripts, own_mask);
        }
        if (subscripts.empty()) {
            refuse("it uses one place under a condition that varies");
            return broadcast(original, lanes_);
        }
        const Expr mask = both(mask_, own_mask ? broadcast(own_mask, lanes_) : Expr());
        const int bytes = size_of(real_part(original.scalar()));
        const int smallest = request_.machine.smallest_masked_element;
        const bool contiguous = is_contiguous(request_.aliases.container(original->name), subscripts);
        const bool by_lane = !contiguous || smallest == 0 || bytes < smallest;
        report_.masks_by_lane = report_.masks_by_lane || by_lane;
        const int parts = is_complex(original.scalar()) ? 2 : 1;
        report_.cost += parts * (mask && by_lane ? lanes_ * masked_lane_cost
                                 : contiguous    ? parts
                                                 : lanes_ * lane_cost);
        if (std::ranges::none_of(subscripts, varies))
            subscripts.back() = broadcast(subscripts.back(), lanes_);
        return vector(load(original->name, {original.scalar(), lanes_}, subscripts, mask));
    }

    Expr read(Expr expr) {
        const auto found = registers_.find(expr->name);
        if (found == registers_.end()) return element(expr, false);
        if (expr->mask) refuse("it reads a register under a mask");
        return found->second;
    }

    Expr value(Expr expr) {
        if (expr.is(ExprKind::Constant)) return expr;
        if (const auto found = bound_.find(expr); found != bound_.end()) return found->second;
        if (expr.is(ExprKind::Variable)) return expr;
        if (const auto found = done_.find(expr); found != done_.end()) return found->second;
        return done_[expr] = expr.is(ExprKind::Load) ? read(expr) : operation(expr);
    }

    void block(const Block& body) {
        for (const Stmt& stmt : body) {
            for_each_expr(stmt, [&](Expr expr) {
                if (contains(expr, [](Expr part) { return varies(part); }))
                    refuse("it is vector code already");
            });
            if (!report_.obstacle.empty()) return;
            done_.clear();
            std::visit([&](const auto& content) { emit(content, stmt); }, stmt->content);
        }
    }

    void emit(const Let& let, const Stmt& /*stmt*/) {
        const Expr result = value(let.value);
        const std::string& hint = let.variable->name.text();
        bound_[let.variable] = result.is(Op::Ramp)
                                   ? ramp(b_.let(result.operand(0), hint), named_step(result.operand(1)))
                                   : b_.let(result, hint);
    }

    Expr named_step(Expr step) { return step->loads ? b_.let(step) : step; }

    void emit(const Declare& declare, const Stmt& /*stmt*/) {
        const Container& container = declare.container;
        if (container.space != Space::Register || container.type.lanes > 1) {
            refuse("each iteration has an array of its own");
            return;
        }
        const Expr wide = b_.declare_register({container.type.scalar, lanes_}, container.name.text());
        // Stores under a mask read what was there.
        b_.store(wide, vector(integer(container.type, 0)));
        registers_[container.name] = wide;
    }

    static Expr blend(Expr mask, Expr value, Expr old) { return mask ? select(mask, value, old) : value; }

    Exprs combined(const Combiner& combiner, const Exprs& old, const Exprs& values) {
        std::unordered_set<Expr> seen;
        for (const Expr result : combiner.result) {
            visit(result, [&](Expr part) {
                if (!part.is(ExprKind::Apply) || !seen.insert(part).second) return;
                vector(part);
                report_.cost += info(part->op).cost;
            });
        }
        return combine(combiner, old, values);
    }

    static bool lanes_differ(Expr place) {
        return std::ranges::any_of(place->operands, [](Expr subscript) {
            return subscript.is(Op::Ramp) && as_integer(subscript.operand(1)) &&
                   std::abs(*as_integer(subscript.operand(1))) < max_extent;
        });
    }

    void emit(const Tasklet& tasklet, const Stmt& stmt) {
        Exprs values = tasklet.values;
        for (Expr& part : values) part = vector(value(part));
        const auto accumulator = find_update(request_.accumulators, stmt);
        Exprs places;
        Exprs blends;  // for each register, the lanes that change
        for (const Expr target : tasklet.targets) {
            const auto own = registers_.find(target->name);
            if (accumulator) {
                places.push_back(request_.partials[*accumulator][places.size()]);
                blends.push_back(mask_);
            } else if (own != registers_.end() && !target->mask) {
                places.push_back(own->second);
                blends.push_back(mask_ == request_.active ? Expr() : mask_);
            } else {
                places.push_back(element(target, true));
                blends.emplace_back();
                const Combiner* combiner = tasklet.combiner.get();
                if (combiner != nullptr && combiner->commutes && combiner->regroups &&
                    !lanes_differ(places.back())) {
                    refuse("neighbouring iterations may update the same element");
                }
            }
        }
        if (!report_.obstacle.empty()) return;
        const int before = report_.cost;
        if (tasklet.combiner) values = combined(*tasklet.combiner, places, values);
        if (accumulator) report_.chain_cost += report_.cost - before;
        for (size_t i = 0; i < values.size(); i++) values[i] = blend(blends[i], values[i], places[i]);
        b_.emit(Tasklet{places, values});
    }

    void masked(Expr condition, const Block& body) {
        if (body.empty()) return;
        const Expr outer = std::exchange(mask_, b_.let(both(mask_, condition), "mask"));
        const bool outer_needs = std::exchange(needs_a_lane_, false);
        const Block arm = b_.collect([&] { block(body); });
        if (needs_a_lane_) {
            report_.cost += std::bit_width(static_cast<unsigned>(lanes_));
            b_.emit(Branch{fold_lanes(*combiner_of(Op::Or, Scalar::Bool), {mask_})[0], arm});
        } else {
            b_.append(arm);
        }
        mask_ = outer;
        needs_a_lane_ = outer_needs;
    }

    void emit(const Branch& branch, const Stmt& /*stmt*/) {
        if (!branch.disjoint.empty()) refuse("it tests whether arrays overlap");
        const Expr condition = b_.let(value(branch.condition), "condition");
        if (!varies(condition)) {
            b_.branch(condition, [&] { block(branch.then); }, [&] { block(branch.otherwise); });
            return;
        }
        masked(condition, branch.then);
        masked(~condition, branch.otherwise);
    }

    void emit(const Loop& loop, const Stmt& /*stmt*/) {
        const Expr begin = value(loop.begin);
        const Expr end = value(loop.end);
        if (varies(begin) || varies(end) || begin->loads || end->loads) {
            refuse("the length of an inner loop varies");
            return;
        }
        needs_a_lane_ = true;
        const auto body = [&](Expr index) {
            bound_[loop.index] = index;
            block(loop.body);
        };
        b_.loop(begin, end, body, Level::Serial, loop.step);
    }

    void emit(const Sequence& sequence, const Stmt& /*stmt*/) { block(sequence.body); }
    void emit(const Check& /*check*/, const Stmt& /*stmt*/) { refuse("an iteration may raise an error"); }
    void emit(const While& /*loop*/, const Stmt& /*stmt*/) { refuse("the length of an inner loop varies"); }
    void emit(const Exit& /*exit*/, const Stmt& /*stmt*/) { refuse("an iteration may end early"); }
    void emit(const auto& /*other*/, const Stmt& /*stmt*/) { refuse("an iteration works on whole arrays"); }

    Builder& b_;
    const WidenRequest& request_;
    int lanes_;
    Expr mask_;
    // Whether the arm being emitted must be skipped when no lane takes it: a scalar load might be out
    // of bounds then, and costly work is wasted.
    bool needs_a_lane_ = false;
    ExprMap bound_;
    ExprMap done_;  // within one statement
    std::unordered_map<Name, Expr> registers_;
    WidenReport report_;
};

}  // namespace

WidenReport widen(Builder& b, const WidenRequest& request) {
    return Widener(b, request).run();
}

Exprs fold_lanes(const Combiner& combiner, Exprs vectors) {
    for (int half = vectors[0].type().lanes / 2; half > 0; half /= 2) {
        const auto part = [&](int first) {
            Exprs parts = vectors;
            for (Expr& whole : parts)
                whole = apply(half > 1 ? Op::Slice : Op::Extract, {whole, first}, {whole.scalar(), half});
            return parts;
        };
        vectors = combine(combiner, part(0), part(half));
    }
    return vectors;
}

}  // namespace thalweg::cpu
