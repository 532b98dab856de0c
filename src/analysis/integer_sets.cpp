#include "analysis/integer_sets.h"

#include <isl/ctx.h>
#include <isl/mat.h>
#include <isl/options.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <span>

#include "analysis/linear.h"

namespace thalweg {
namespace {

// isl counts allocations and pivots. This many take a few milliseconds.
constexpr unsigned long operation_quota = 30000;
constexpr int largest_condition = 256;
constexpr size_t most_alternatives = 16;

// left <= right - gap, or left = right. The sides stay apart, since their difference may overflow.
struct Constraint {
    Linear left;
    Linear right;
    int64_t gap = 0;
    bool is_equality = false;
};

using Conjunction = std::vector<Constraint>;
using Alternatives = std::vector<Conjunction>;
using Set = std::unique_ptr<isl_basic_set, decltype(&isl_basic_set_free)>;

Linear multiple(Expr atom, int64_t factor = 1) {
    return {{{atom, factor}}};
}

// Conditions as linear constraints on unknowns, which are handed to isl as matrices. Its parser would do
// work that no quota bounds.
class System {
public:
    explicit System(const Facts& facts) : facts_(facts) {}

    void add(Expr condition) {
        if (condition.is(Op::And)) {
            for (const Expr part : condition->operands) add(part);
        } else if (condition->size <= largest_condition) {
            require(formula(condition));
        }
    }

    isl_bool has_solution(isl_ctx* context) const {
        return search(context, build(context, always_), choices_);
    }

private:
    void require(Alternatives alternatives) {
        if (alternatives.size() == 1) {
            always_.insert(always_.end(), alternatives[0].begin(), alternatives[0].end());
        } else {
            choices_.push_back(std::move(alternatives));
        }
    }

    // What cannot be written becomes true, which only enlarges the set.
    Alternatives formula(Expr condition) {
        if (is_false(condition)) return {};
        if (condition.is(Op::And) || condition.is(Op::Or)) {
            const Alternatives left = formula(condition.operand(0));
            const Alternatives right = formula(condition.operand(1));
            Alternatives joined;
            if (condition.is(Op::Or)) {
                joined = left;
                joined.insert(joined.end(), right.begin(), right.end());
            } else {
                for (const Conjunction& first : left) {
                    for (const Conjunction& second : right) {
                        joined.push_back(first);
                        joined.back().insert(joined.back().end(), second.begin(), second.end());
                    }
                }
            }
            return joined.size() <= most_alternatives ? joined : Alternatives(1);
        }
        const bool compares =
            condition.is(Op::Eq) || condition.is(Op::Ne) || condition.is(Op::Lt) || condition.is(Op::Le);
        if (!compares || condition.operand(0).type() != Scalar::I64) return Alternatives(1);
        const Linear left = sum(condition.operand(0));
        const Linear right = sum(condition.operand(1));
        if (condition.is(Op::Ne)) return {{{left, right, 1}}, {{right, left, 1}}};
        return {{{left, right, condition.is(Op::Lt) ? 1 : 0, condition.is(Op::Eq)}}};
    }

    bool fits(const Linear& linear) const {
        auto low = static_cast<long double>(linear.offset);
        long double high = low;
        for (const auto& [atom, coefficient] : linear.terms) {
            const Interval range = facts_.range(atom);
            low += static_cast<long double>(coefficient) * (coefficient > 0 ? range.low : range.high);
            high += static_cast<long double>(coefficient) * (coefficient > 0 ? range.high : range.low);
        }
        return low >= std::numeric_limits<int64_t>::min() && high <= std::numeric_limits<int64_t>::max();
    }

    Linear sum(Expr expr) {
        Linear linear = Linear::of(expr);
        if (!fits(linear)) linear = multiple(linear.expr());
        for (const Linear::Term& term : linear.terms) introduce(term.atom);
        return linear;
    }

    void introduce(Expr atom) {
        if (!columns_.try_emplace(atom, static_cast<int>(columns_.size()) + 1).second) return;
        // Wider bounds prove little and would put isl to work on big numbers.
        constexpr int64_t widest = int64_t{1} << 24;
        const Interval range = facts_.range(atom);
        const Linear own = multiple(atom);
        if (range.low > -widest) always_.push_back({{{}, range.low}, own});
        if (range.high < widest) always_.push_back({own, {{}, range.high}});

        if (atom.is(Op::Min) || atom.is(Op::Max)) {
            Alternatives sides;
            for (const Expr operand : atom->operands) {
                const Linear side = sum(operand);
                always_.push_back(atom.is(Op::Min) ? Constraint{own, side} : Constraint{side, own});
                sides.push_back({{own, side, 0, true}});
            }
            require(sides);
        }
        if (!atom.is(Op::FloorDiv) && !atom.is(Op::Mod)) return;
        const int64_t divisor = as_integer(atom.operand(1)).value_or(0);
        if (divisor <= 1) return;
        const Linear dividend = sum(atom.operand(0));
        const Expr quotient = atom.operand(0) / divisor;
        introduce(quotient);
        Linear whole = multiple(quotient, divisor);
        if (atom.is(Op::Mod)) {
            whole.terms.push_back({atom, 1});
            always_.push_back({whole, dividend, 0, true});
        } else {
            always_.push_back({whole, dividend});
            always_.push_back({dividend, whole, 1 - divisor});
        }
    }

    isl_mat* matrix(isl_ctx* context, const Conjunction& constraints, bool equalities) const {
        const auto count = std::ranges::count(constraints, equalities, &Constraint::is_equality);
        isl_mat* rows = isl_mat_add_zero_rows(isl_mat_alloc(context, 0, columns_.size() + 1), count);
        int row = 0;
        const auto add = [&](int column, int64_t value, decltype(isl_val_add) operation) {
            isl_val* before = isl_mat_get_element_val(rows, row, column);
            rows = isl_mat_set_element_val(rows, row, column,
                                           operation(before, isl_val_int_from_si(context, value)));
        };
        for (const Constraint& constraint : constraints) {
            if (constraint.is_equality != equalities) continue;
            add(0, constraint.right.offset, isl_val_add);
            add(0, constraint.left.offset, isl_val_sub);
            add(0, constraint.gap, isl_val_sub);
            for (const auto& [atom, factor] : constraint.right.terms)
                add(columns_.at(atom), factor, isl_val_add);
            for (const auto& [atom, factor] : constraint.left.terms)
                add(columns_.at(atom), factor, isl_val_sub);
            row++;
        }
        return rows;
    }

    Set build(isl_ctx* context, const Conjunction& constraints) const {
        return {isl_basic_set_from_constraint_matrices(isl_space_set_alloc(context, 0, columns_.size()),
                                                       matrix(context, constraints, true),
                                                       matrix(context, constraints, false), isl_dim_cst,
                                                       isl_dim_set, isl_dim_param, isl_dim_div),
                isl_basic_set_free};
    }

    isl_bool search(isl_ctx* context, const Set& set, std::span<const Alternatives> choices) const {
        const isl_bool possible = isl_bool_not(isl_basic_set_is_empty(set.get()));
        if (possible != isl_bool_true || choices.empty()) return possible;
        for (const Conjunction& alternative : choices[0]) {
            const Set narrowed(
                isl_basic_set_intersect(isl_basic_set_copy(set.get()), build(context, alternative).release()),
                isl_basic_set_free);
            if (const isl_bool found = search(context, narrowed, choices.subspan(1)); found != isl_bool_false)
                return found;
        }
        return isl_bool_false;
    }

    const Facts& facts_;
    std::unordered_map<Expr, int> columns_;  // after that of the constant
    Conjunction always_;
    std::vector<Alternatives> choices_;
};

}  // namespace

std::optional<bool> is_satisfiable(const Exprs& conditions, const Facts& facts) {
    System system(facts);
    // The orders come last among the conditions, and choosing among theirs first prunes most.
    for (auto condition = conditions.rbegin(); condition != conditions.rend(); ++condition)
        system.add(facts.open(*condition));

    const std::unique_ptr<isl_ctx, decltype(&isl_ctx_free)> context(isl_ctx_alloc(), isl_ctx_free);
    isl_options_set_on_error(context.get(), ISL_ON_ERROR_CONTINUE);
    isl_ctx_set_max_operations(context.get(), operation_quota);
    const isl_bool found = system.has_solution(context.get());
    if (found == isl_bool_error) return std::nullopt;
    return found == isl_bool_true;
}

}  // namespace thalweg
