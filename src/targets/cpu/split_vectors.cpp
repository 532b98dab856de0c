// Cuts long vectors into the machine's own:
//
//     declare x: f64x16; x = x * a[ramp(i, 1, 16)]
//         =>  declare x0: f64x8; declare x1: f64x8; x0, x1 = x0 * a[ramp(i, 1, 8)], x1 * a[ramp(i + 8, 1, 8)]
//
// The parts are independent chains, so the processor works on one while another waits. C compilers could
// split them too, but GCC then compares lane by lane.
#include "targets/cpu/widen.h"

namespace thalweg::cpu {
namespace {

class Splitter {
public:
    Splitter(int lanes, NameSource& names) : lanes_(lanes), names_(names) {}

    Block block(const Block& input) {
        Block result;
        for (const Stmt& stmt : input) {
            const auto* let = stmt.as<Let>();
            const auto* declare = stmt.as<Declare>();
            if (let != nullptr && is_long(let->variable)) {
                const Exprs values = parts(let->value);
                for (const Expr value : values) {
                    const Expr part = variable(names_.fresh(let->variable->name.text()), value.type());
                    known_[let->variable].push_back(part);
                    result.push_back(stmt.with(Let{part, value}));
                }
            } else if (declare != nullptr && declare->container.type.lanes > lanes_) {
                const Container& whole = declare->container;
                for (int i = 0; i < whole.type.lanes / lanes_; i++) {
                    const Container part{names_.fresh(whole.name.text()),
                                         {whole.type.scalar, lanes_},
                                         {},
                                         {},
                                         Space::Register};
                    known_[whole()].push_back(part());
                    result.push_back(stmt.with(Declare{part}));
                }
            } else if (const auto* tasklet = stmt.as<Tasklet>()) {
                for (const Tasklet& part : split(*tasklet)) result.push_back(stmt.with(part));
            } else {
                const Stmt own = map_exprs(stmt, [&](Expr expr) { return parts(expr)[0]; });
                result.push_back(map_blocks(own, [&](const Block& inner) { return block(inner); }));
            }
        }
        return result;
    }

private:
    bool is_long(Expr expr) const { return expr.type().lanes > lanes_; }

    // Lanes are iterations of a map, so one part never reads what another writes.
    std::vector<Tasklet> split(const Tasklet& tasklet) {
        std::vector<Tasklet> result(parts(tasklet.targets[0]).size(), Tasklet{{}, {}, tasklet.combiner});
        for (size_t part = 0; part < result.size(); part++) {
            for (const Expr target : tasklet.targets) result[part].targets.push_back(parts(target).at(part));
            for (const Expr value : tasklet.values) result[part].values.push_back(parts(value).at(part));
        }
        return result;
    }

    Expr part_of(Expr expr, int part) {
        const Type type(expr.scalar(), std::min(expr.type().lanes, lanes_));
        const auto own = [&](Expr operand) { return parts(operand)[is_long(operand) ? part : 0]; };
        if (expr.is(Op::Slice) || expr.is(Op::Extract)) {
            const int64_t lane = expr.operand(1)->constant.integer + (int64_t{part} * lanes_);
            const Expr source = parts(expr.operand(0)).at(lane / lanes_);
            return source.type() == type ? source : apply(expr->op, {source, lane % lanes_}, type);
        }
        Exprs operands = expr->operands;
        for (Expr& operand : operands) operand = own(operand);
        if (expr.is(ExprKind::Load))
            return load(expr->name, type, operands, expr->mask ? own(expr->mask) : Expr());
        if (expr.is(Op::Ramp)) operands[0] = operands[0] + (operands[1] * (part * lanes_));
        return apply(expr->op, operands, type);
    }

    Exprs parts(Expr expr) {
        if (const auto found = known_.find(expr); found != known_.end()) return found->second;
        if (expr->operands.empty()) return {expr};
        Exprs made;
        for (int part = 0; part < std::max(expr.type().lanes / lanes_, 1); part++)
            made.push_back(part_of(expr, part));
        return known_[expr] = made;
    }

    int lanes_;
    NameSource& names_;
    std::unordered_map<Expr, Exprs> known_;
};

}  // namespace

Block split_vectors(const Block& block, int lanes, NameSource& names) {
    return Splitter(lanes, names).block(block);
}

}  // namespace thalweg::cpu
