// Lets a reduction into 64 bits run at the width of its elements, a block at a time:
//
//     map i { best, at argmax= a[i], i }    =>    for each block { map i { top max= a[i] }; note the best
//     block }
//                                                 map i in that block { first min= i where a[i] is the best }
//                                                 best, at argmax= a[first], first
//
//     map i { n += i64(a[i] > 7) }          =>    for each block { map i { few += i16(a[i] > 7) }; n += few }
//
// A costly value is left alone, since the best block is computed twice.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "codegen/prelude.h"
#include "ir/position_combiner.h"
#include "targets/cpu/accumulators.h"
#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

constexpr int costliest_value = 12;
// Neither a count in 16 bits nor a sum of 16-bit numbers in 32 overflows within this many elements.
constexpr int64_t longest_block = 16384;

class Narrower {
public:
    Narrower(Lowering& lowering, const Stmt& stmt)
        : lowering_(lowering),
          stmt_(stmt),
          loop_(*stmt.as<Loop>()),
          effects_(effects_of(stmt)),
          accumulators_(find_accumulators(effects_, lowering.around.aliases)),
          b_(lowering.names, stmt->location) {}

    Block run() {
        const auto is_pairwise = [](const Accumulator& accumulator) {
            return accumulator.combiner->pairwise;
        };
        if (effects_.may_fail || std::ranges::any_of(accumulators_, is_pairwise)) return {stmt_};
        for (const Accumulator& accumulator : accumulators_) {
            if (!find_position(accumulator)) continue;
            lowering_.context.remark(stmt_->location, "the extreme is found first, and then its position");
            return b_.finish();
        }
        return add_in_blocks() ? b_.finish() : Block{stmt_};
    }

private:
    void over_blocks(int64_t block, const std::function<void(Expr, Expr)>& body) {
        const auto one = [&](Expr start) {
            body(start, b_.let(start + min(loop_.end - start, block), "stop"));
        };
        b_.loop(loop_.begin, loop_.end, one, Level::Serial, block);
    }

    void emit_map(Expr begin, Expr end, const Block& body) {
        b_.append({stmt_.with(Loop{loop_.index, begin, end, body, Level::Map})});
    }

    // The update's values in terms of the index alone, if it runs in every iteration and they can be
    // computed again later.
    Exprs repeatable_values(const Stmt& update) const {
        ExprMap lets;
        for (const Stmt& stmt : loop_.body) {
            if (const auto* let = stmt.as<Let>()) lets[let->variable] = substitute(let->value, lets);
            if (stmt != update) continue;
            Exprs values = update.as<Tasklet>()->values;
            for (Expr& value : values) {
                value = substitute(value, lets);
                const auto changes = [&](Expr part) {
                    return part.is(ExprKind::Load) && (effects_.bound.contains(part->name) ||
                                                       lowering_.around.disturbs(effects_, part->name));
                };
                // Under fastmath, the C compiler might fuse a product in one place and not in the other.
                const auto may_fuse = [](Expr part) { return part.is(Op::Mul) && is_float(part.scalar()); };
                if (contains(value, changes) || contains(value, may_fuse)) return {};
            }
            return values;
        }
        return {};
    }

    bool rises_with_index(Expr position) const {
        Facts& facts = lowering_.around.facts;
        const Facts::Scope scope(facts);
        facts.enter_loop(loop_.index, loop_.begin, loop_.end);
        return !position->loads && slope(position, loop_.index) == Expr(1) &&
               (position == loop_.index || is_modest(position, facts));
    }

    bool find_position(const Accumulator& accumulator) {
        const Scalar type = accumulator.targets[0].scalar();
        if (accumulator.targets.size() != 2 || accumulator.updates.size() != 1 || is_half(type) ||
            is_complex(type) || type == Scalar::Bool) {
            return false;
        }
        const Op op = *accumulator.combiner == *position_combiner(Op::Min, type) ? Op::Min : Op::Max;
        const Exprs values = repeatable_values(accumulator.updates[0]);
        if (*accumulator.combiner != *position_combiner(op, type) || values.empty() ||
            cost_of(values[0]) > costliest_value || !rises_with_index(values[1])) {
            return false;
        }
        const int64_t block =
            std::min(lowering_.machine.cache_bytes[0] / 4 / size_of(type) & -64, longest_block) + 64;
        const auto extreme = combiner_of(op, type);
        const Exprs leader{declare_identity(b_, *extreme)[0], b_.declare_register(Scalar::I64, "block")};
        b_.store(leader[1], loop_.begin);
        over_blocks(block, [&](Expr start, Expr stop) {
            const Expr top = declare_identity(b_, *extreme)[0];
            Block body = loop_.body;
            std::ranges::replace(body, accumulator.updates[0],
                                 accumulator.updates[0].with(Tasklet{{top}, {values[0]}, extreme}));
            emit_map(start, stop, body);
            const Expr leads = beats(op, top, leader[0]);
            b_.emit(Tasklet{leader, {select(leads, top, leader[0]), select(leads, start, leader[1])}});
        });

        const Expr best = b_.let(leader[0], "best");
        const Expr start = b_.let(leader[1], "start");
        const Scalar narrow = codegen::integer_of_size(std::max(size_of(type), 2));
        const auto lowest = combiner_of(Op::Min, narrow);
        const Expr first = declare_identity(b_, *lowest)[0];
        const auto match = [&](Expr index) {
            const Expr value = substitute(values[0], {{loop_.index, index}});
            b_.update(
                first,
                select(eq(value, best) | ne(value, value), cast(narrow, index - start), lowest->identity[0]),
                lowest);
        };
        b_.loop(start, start + min(loop_.end - start, block), match, Level::Map);
        b_.branch(lt(loop_.begin, loop_.end), [&] {
            const ExprMap found{{loop_.index, b_.let(start + cast(Scalar::I64, first), "found")}};
            b_.emit(Tasklet{accumulator.targets,
                            {substitute(values[0], found), substitute(values[1], found)},
                            accumulator.combiner});
        });
        return true;
    }

    // The type that holds a block's sum, or Bool if there is no narrow one.
    static Scalar block_type(const Accumulator& accumulator) {
        const Scalar type = accumulator.targets[0].scalar();
        if (!is_integer(type) || size_of(type) != 8 || accumulator.updates.size() != 1 ||
            *accumulator.combiner != *combiner_of(Op::Add, type)) {
            return Scalar::Bool;
        }
        const Expr value = accumulator.updates[0].as<Tasklet>()->values[0];
        if (!value.is(Op::Cast)) return Scalar::Bool;
        const Scalar from = value.operand(0).scalar();
        return from == Scalar::Bool                     ? Scalar::I16
               : is_integer(from) && size_of(from) <= 2 ? Scalar::I32
                                                        : Scalar::Bool;
    }

    bool add_in_blocks() {
        const auto is_narrow = [](const Accumulator& accumulator) {
            return block_type(accumulator) != Scalar::Bool;
        };

        const auto reads_wide = [&](const Memlet& memlet) {
            return !memlet.element || (!is_reduction(memlet) && size_of(memlet.element.scalar()) > 2);
        };
        std::vector<Accumulator> sums;
        std::ranges::copy_if(accumulators_, std::back_inserter(sums), is_narrow);
        if (sums.empty() || std::ranges::any_of(effects_.memlets, reads_wide)) return false;
        over_blocks(longest_block, [&](Expr start, Expr stop) {
            Exprs partials;
            for (const Accumulator& sum : sums)
                partials.push_back(declare_identity(b_, *combiner_of(Op::Add, block_type(sum)))[0]);
            emit_map(
                start, stop, rewrite(loop_.body, [&](const Stmt& stmt) {
                    const auto which = find_update(sums, stmt);
                    if (!which) return Block{stmt};
                    const Scalar type = partials[*which].scalar();
                    const Expr term = cast(type, stmt.as<Tasklet>()->values[0].operand(0));
                    return Block{stmt.with(Tasklet{{partials[*which]}, {term}, combiner_of(Op::Add, type)})};
                }));
            for (size_t i = 0; i < sums.size(); i++)
                merge(b_, sums[i], {cast(sums[i].targets[0].scalar(), partials[i])});
        });
        return true;
    }

    Lowering& lowering_;
    const Stmt& stmt_;
    const Loop& loop_;
    Effects effects_;
    std::vector<Accumulator> accumulators_;
    Builder b_;
};

}  // namespace

Block narrow_reductions(Lowering& lowering, const Block& body) {
    return lowering.around.scan(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop != nullptr && loop->level == Level::Vector) return Block{stmt};
        if (plain_map(stmt) != nullptr && !has_loop(loop->body)) return Narrower(lowering, stmt).run();
        return Block{lowering.around.descend(
            stmt, [&](const Block& inner) { return narrow_reductions(lowering, inner); })};
    });
}

}  // namespace thalweg::cpu
