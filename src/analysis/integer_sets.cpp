#include "analysis/integer_sets.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <isl/ctx.h>
#include <isl/options.h>
#include <isl/set.h>

#include <limits>
#include <memory>

#include "analysis/linear.h"

namespace thalweg {
namespace {

// isl counts allocations and pivots. This many take a few milliseconds.
constexpr unsigned long operation_quota = 30000;
constexpr int largest_condition = 256;

// Writes conditions in isl's notation.
class System {
public:
    explicit System(const Facts& facts) : facts_(facts) {}

    void add(Expr condition) {
        if (condition->size <= largest_condition) constraints_.push_back(formula(condition));
    }

    std::string text() const {
        return fmt::format("{{ [{}] : {} }}", fmt::join(names_, ", "), fmt::join(constraints_, " and "));
    }

private:
    // What cannot be written becomes true, which only enlarges the set.
    std::string formula(Expr condition) {
        if (is_false(condition)) return "1 = 0";
        if (!condition.is(ExprKind::Apply)) return "0 = 0";
        if (condition.is(Op::And) || condition.is(Op::Or)) {
            const std::string left = formula(condition.operand(0));
            const std::string right = formula(condition.operand(1));
            return fmt::format("({} {} {})", left, condition.is(Op::And) ? "and" : "or", right);
        }
        if (condition.operand(0).type() != Scalar::I64) return "0 = 0";
        switch (condition->op) {
            case Op::Eq: return comparison(condition, "=");
            case Op::Ne: return comparison(condition, "!=");
            case Op::Lt: return comparison(condition, "<");
            case Op::Le: return comparison(condition, "<=");
            default: return "0 = 0";
        }
    }

    std::string comparison(Expr condition, std::string_view sign) {
        const std::string left = sum(condition.operand(0));
        const std::string right = sum(condition.operand(1));
        return fmt::format("({} {} {})", left, sign, right);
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

    std::string sum(Expr expr) {
        const Linear linear = Linear::of(expr);
        if (!fits(linear)) return unknown(linear.expr());
        std::string text = std::to_string(linear.offset);
        for (const auto& [atom, coefficient] : linear.terms) {
            text += fmt::format(" + {} * {}", coefficient, unknown(atom));
        }
        return text;
    }

    std::string unknown(Expr atom) {
        const auto [found, is_new] = positions_.try_emplace(atom, names_.size());
        std::string name = fmt::format("x{}", found->second);
        if (!is_new) return name;
        names_.push_back(name);
        // Wider bounds prove little and would put isl to work on big numbers.
        constexpr int64_t widest = int64_t{1} << 24;
        const Interval range = facts_.range(atom);
        if (range.low > -widest) constraints_.push_back(fmt::format("{} >= {}", name, range.low));
        if (range.high < widest) constraints_.push_back(fmt::format("{} <= {}", name, range.high));
        define(name, atom);
        return name;
    }

    void define(const std::string& name, Expr atom) {
        if (atom.is(Op::Min) || atom.is(Op::Max)) {
            const std::string left = sum(atom.operand(0));
            const std::string right = sum(atom.operand(1));
            constraints_.push_back(fmt::format("{0} {1} {2} and {0} {1} {3} and ({0} = {2} or {0} = {3})",
                                               name, atom.is(Op::Min) ? "<=" : ">=", left, right));
        }
        if (!atom.is(Op::FloorDiv) && !atom.is(Op::Mod)) return;
        const int64_t divisor = as_integer(atom.operand(1)).value_or(0);
        if (divisor <= 0) return;
        const std::string dividend = sum(atom.operand(0));
        constraints_.push_back(atom.is(Op::Mod)
                                   ? fmt::format("{} = ({}) mod {}", name, dividend, divisor)
                                   : fmt::format("{} = floor(({}) / {})", name, dividend, divisor));
    }

    const Facts& facts_;
    std::unordered_map<Expr, size_t> positions_;
    std::vector<std::string> names_;
    std::vector<std::string> constraints_ = {"0 = 0"};
};

}  // namespace

std::optional<bool> is_satisfiable(const Exprs& conditions, const Facts& facts) {
    System system(facts);
    for (const Expr condition : conditions) system.add(facts.open(condition));

    const std::unique_ptr<isl_ctx, decltype(&isl_ctx_free)> context(isl_ctx_alloc(), isl_ctx_free);
    isl_options_set_on_error(context.get(), ISL_ON_ERROR_CONTINUE);
    // Reading is not under the quota, since isl's parser reports failures on stderr.
    const std::unique_ptr<isl_set, decltype(&isl_set_free)> set(
        isl_set_read_from_str(context.get(), system.text().c_str()), isl_set_free);
    isl_ctx_reset_operations(context.get());
    isl_ctx_set_max_operations(context.get(), operation_quota);
    const isl_bool empty = isl_set_is_empty(set.get());
    if (empty == isl_bool_error) return std::nullopt;
    return empty == isl_bool_false;
}

}  // namespace thalweg
