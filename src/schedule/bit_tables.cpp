// Runs from tables a loop whose one variable changes by exclusive-ors of its own bits and its inputs' bits:
//
//     for i { r = r ^ data[i]; for _ in 0..8 { r = select(r & 1, r >> 1 ^ p, r >> 1) } }
//         =>  for each 8 iterations { r = t[0, a byte of r] ^ ... ^ t[15, data[i + 7]] ^ constant }
//
// Such a function is fixed by its values at zero and at each single bit, which the loop's own body computes.
#include <algorithm>
#include <bit>

#include "analysis/nests.h"
#include "schedule/diagonals.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t most_tables = 24;
constexpr int byte_bits = 8;

Expr operator^(Expr a, Expr b) {
    return apply(Op::Xor, {a, b});
}

// Finds whether values are affine over GF(2) in the registers and the inputs.
class BitAnalysis {
public:
    explicit BitAnalysis(Expr index) : index_(index) {}

    Exprs inputs;

    bool is_affine(const Block& block, bool is_outermost) {
        return std::ranges::all_of(block, [&](const Stmt& stmt) {
            may_load_ = is_outermost;
            if (const auto* let = stmt.as<Let>()) return (known_[let->variable] = of(let->value)).is_affine;
            if (const auto* loop = stmt.as<Loop>())
                return as_integer(loop->begin) && as_integer(loop->end) && is_affine(loop->body, false);
            const auto* tasklet = stmt.as<Tasklet>();
            if (tasklet == nullptr) return stmt.as<Declare>() != nullptr && is_straight({stmt});
            return !tasklet->combiner && is_straight({stmt}) &&
                   std::ranges::all_of(
                       tasklet->targets,
                       [](Expr target) { return target->operands.empty() && !target->mask; }) &&
                   std::ranges::all_of(tasklet->values, [&](Expr value) { return of(value).is_affine; });
        });
    }

private:
    struct Bits {
        bool is_fixed = false;
        bool is_affine = false;
        bool has_two_values = false;  // one affine bit decides it, so any function of it is affine too
        uint64_t possible = ~uint64_t{0};
    };

    Bits of(Expr expr) {
        if (const auto found = known_.find(expr); found != known_.end()) return found->second;
        Bits bits = compute(expr);
        if (expr.type().lanes > 1 || (!bits.is_fixed && expr.scalar() > Scalar::U64)) bits = {};
        if (expr.scalar() == Scalar::Bool) bits.possible = 1;
        bits.has_two_values = bits.has_two_values || (bits.is_affine && std::popcount(bits.possible) <= 1);
        return known_[expr] = bits;
    }

    Bits compute(Expr expr) {
        if (expr == index_) return {};
        if (expr.is(ExprKind::Load)) return of_load(expr);
        if (!expr.is(ExprKind::Apply))
            return {true, true, false, static_cast<uint64_t>(as_integer(expr).value_or(-1))};
        std::vector<Bits> x;
        for (const Expr operand : expr->operands) x.push_back(of(operand));
        const auto moving = std::ranges::count(x, false, &Bits::is_fixed);
        const bool by_one_bit = moving == 1 && std::ranges::find(x, false, &Bits::is_fixed)->has_two_values;
        const bool is_affine =
            std::ranges::all_of(x, &Bits::is_affine) && (moving == 0 || by_one_bit || is_linear(expr, x));
        return {moving == 0, is_affine, is_affine && by_one_bit, possible_bits(expr, x)};
    }

    // An input must be read in every iteration, at a place that only the index decides.
    Bits of_load(Expr element) {
        if (element->mask) return {};
        if (element->operands.empty()) return {false, true};
        const auto is_plain = [&](Expr subscript) {
            return !subscript->loads && of(substitute(subscript, {{index_, 0}})).is_fixed;
        };
        if (!may_load_ || !std::ranges::all_of(element->operands, is_plain)) return {};
        if (!contains(element, index_)) return {true, true};
        inputs.push_back(element);
        return {false, is_integer(element.scalar())};
    }

    static bool is_power_of_two(Expr expr) {
        const int64_t value = as_integer(expr).value_or(0);
        return value > 0 && std::has_single_bit(static_cast<uint64_t>(value));
    }

    bool is_linear(Expr expr, const std::vector<Bits>& x) {
        switch (expr->op) {
            case Op::Xor:
            case Op::Not: return true;
            case Op::And:
            case Op::Or: return x[0].is_fixed || x[1].is_fixed;
            case Op::Shl:
            case Op::Shr: return x[1].is_fixed;
            case Op::Mul:
            case Op::Mod:
            case Op::FloorDiv: return is_power_of_two(expr.operand(1));
            case Op::Eq:
            case Op::Ne: return x[0].possible == x[1].possible && std::popcount(x[0].possible) == 1;
            case Op::Cast: return is_integer(expr.scalar());
            case Op::Select:
                return x[0].is_fixed || moving_part(expr.operand(1)) == moving_part(expr.operand(2));
            default: return false;
        }
    }

    // What is left without the fixed values that it is exclusive-ored with. Null if that is nothing.
    Expr moving_part(Expr expr) {
        if (of(expr).is_fixed) return {};
        for (size_t side = 0; side < 2 && (expr.is(Op::Xor) || expr.is(Op::And)); side++) {
            if (!of(expr.operand(side)).is_fixed) continue;
            const Expr rest = moving_part(expr.operand(1 - side));
            return expr.is(Op::Xor) ? rest : rest & expr.operand(side);
        }
        return expr;
    }

    // As a value extended to 64 bits by its own sign.
    static uint64_t possible_bits(Expr expr, const std::vector<Bits>& x) {
        if (expr.is(Op::And)) return x[0].possible & x[1].possible;
        if (expr.is(Op::Xor) || expr.is(Op::Or)) return x[0].possible | x[1].possible;
        if (expr.is(Op::Mod) && is_power_of_two(expr.operand(1))) return x[1].possible - 1;
        const bool fits =
            expr.is(Op::Cast) && x[0].possible >> ((byte_bits * size_of(expr.scalar())) - 1) == 0;
        return fits ? x[0].possible : ~uint64_t{0};
    }

    Expr index_;
    bool may_load_ = true;
    std::unordered_map<Expr, Bits> known_;
};

class Tabulator {
public:
    Tabulator(Site& site, Expr state, Exprs inputs, int64_t count)
        : site_(site),
          loop_(site.loop()),
          state_(state),
          inputs_(std::move(inputs)),
          count_(count),
          b_(site.names, site.stmt()->location) {
        for (const Expr input : inputs_) step_bytes_ += size_of(input.scalar());
        tables_ = size_of(state.scalar()) + (count * step_bytes_);
        need(tables_ <= most_tables, "the tables would be too large");
    }

    Block run() {
        const Expr groups = b_.let(max(loop_.end - loop_.begin, 0) / count_, "groups");
        b_.branch(lt(0, groups), [&] {
            const Container images = emit_images();
            const Expr offset = b_.let(images({tables_ * byte_bits}), "offset");
            const Container tables = emit_tables(images, offset);
            b_.loop(0, groups,
                    [&](Expr group) { emit_group(tables, offset, loop_.begin + (group * count_)); });
        });
        loop_.begin = loop_.begin + (groups * count_);
        b_.append({site_.stmt().with(loop_)});
        return b_.finish();
    }

private:
    // The state after a group, when one bit of its state and inputs is set; and last, when none is.
    Container emit_images() {
        const Container images = b_.declare(state_.scalar(), {(tables_ * byte_bits) + 1}, {}, "images");
        const auto image = [&](Expr bit) {
            // A count that is out of range shifts the bit away.
            const auto unit = [&](Scalar type, Expr first_byte) {
                return cast(type, apply(Op::Shl, {1, bit - (first_byte * byte_bits)}));
            };
            const Expr own = b_.declare_register(state_.type(), "state");
            b_.store(own, unit(state_.scalar(), 0));
            b_.loop(0, count_, [&](Expr step) {
                ExprMap values{{state_, own}};
                Expr first = size_of(state_.scalar()) + (step * step_bytes_);
                for (const Expr input : inputs_) {
                    values.emplace(input, b_.let(unit(input.scalar(), first), "input"));
                    first = first + size_of(input.scalar());
                }
                b_.append(site_.copy(substitute(loop_.body, values)));
            });
            b_.store(images({bit}), own);
        };
        b_.loop(0, images.shape[0], image, Level::Vector);
        return images;
    }

    // Each bit doubles the part of a table that is filled.
    Container emit_tables(const Container& images, Expr offset) {
        const Container tables = b_.declare(state_.scalar(), {tables_, 1 << byte_bits}, {}, "tables");
        b_.loop(0, tables_, [&](Expr table) {
            b_.store(tables({table, 0}), integer(state_.type(), 0));
            for (int bit = 0; bit < byte_bits; bit++) {
                const Expr image = b_.let(images({(table * byte_bits) + bit}) ^ offset, "image");
                b_.map(1 << bit, [&](Expr low) {
                    b_.store(tables({table, low + (1 << bit)}), tables({table, low}) ^ image);
                });
            }
        });
        return tables;
    }

    void emit_group(const Container& tables, Expr offset, Expr first) {
        Exprs words{state_};
        for (int64_t step = 0; step < count_; step++) {
            for (const Expr input : inputs_)
                words.push_back(substitute(input, {{loop_.index, first + step}}));
        }
        Exprs parts;
        for (const Expr word : words) {
            const Expr wide = b_.let(cast(Scalar::I64, word), "word");
            for (int byte = 0; byte < size_of(word.scalar()); byte++)
                parts.push_back(
                    tables({std::ssize(parts), apply(Op::Shr, {wide, byte * byte_bits}) & Expr(0xff)}));
        }
        // The next group waits only for the state's own parts, which are joined in a tree.
        const auto own = static_cast<size_t>(size_of(state_.scalar()));
        for (size_t i = own; i < parts.size(); i++) offset = offset ^ parts[i];
        parts[0] = parts[0] ^ b_.let(offset, "inputs");
        for (size_t gap = 1; gap < own; gap *= 2) {
            for (size_t i = 0; i + gap < own; i += 2 * gap) parts[i] = parts[i] ^ parts[i + gap];
        }
        b_.store(state_, parts[0]);
    }

    Site& site_;
    Loop loop_;
    Expr state_;
    Exprs inputs_;
    int64_t count_;
    int64_t step_bytes_ = 0;
    int64_t tables_ = 0;
    Builder b_;
};

}  // namespace

// tabulate_bits(loop, iterations in a group)
Exprs tabulate_bits(Site& site, const Exprs& arguments) {
    const Loop loop = site.loop();
    need_regular(loop, site.around.facts);
    const int64_t count = constant_between(arguments[0], 1, most_tables, "the count");
    BitAnalysis analysis(loop.index);
    need(analysis.is_affine(loop.body, true), "it is not linear in its bits");
    const Effects effects = effects_of(loop.body);
    Expr state;
    for (const Memlet& memlet : effects.memlets) {
        if (!memlet.element->operands.empty()) continue;
        need((!state || state == memlet.element) && is_integer(memlet.element.scalar()) &&
                 site.around.aliases.container(memlet.container).space == Space::Register,
             "it must carry one integer variable");
        state = memlet.element;
    }
    need(static_cast<bool>(state), "it must carry one integer variable");
    for (const Expr input : analysis.inputs)
        need(!contains(input, [&](Expr part) { return effects.locals.contains(part); }),
             "its inputs are not plain elements");
    site.replace(Tabulator(site, state, analysis.inputs, count).run());
    return {};
}

}  // namespace thalweg::schedule
