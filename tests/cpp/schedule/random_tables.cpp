#include "schedule/random_tables.h"

#include <fmt/format.h>

namespace thalweg::harness {
namespace {

using fmt::format;
using std::string;

class TableWriter {
public:
    TableWriter(Dice& dice, const string& type, int& count)
        : dice_(dice),
          type_(type),
          count_(count),
          i_(fresh("i")),
          j_(fresh("j")),
          k_(fresh("p")),
          is_turned_(dice.percent(25)) {}

    string nest() {
        switch (dice_.between(0, 7)) {
            case 0:
            case 1: return pivots();
            case 2:
            case 3:
            case 4: return intervals();
            case 5:
            case 6: return sweeps();
            default: return rows_with_scratch();
        }
    }

private:
    string fresh(std::string_view hint) { return format("{}{}", hint, count_++); }
    int rarely(int usual, std::initializer_list<int> others) {
        return dice_.percent(90) ? usual : dice_.pick(others);
    }
    string pick(std::initializer_list<string> options) { return dice_.pick(options); }
    // Floats stay finite, so that a wrong order cannot hide behind an infinity.
    string damped(const string& sum) const {
        return format("({}) * {}", sum, type_[0] == 'f' ? "0.25" : "3");
    }

    string at(const string& name, const string& row, const string& column) const {
        return format("{}[{}, {}]", name, is_turned_ ? column : row, is_turned_ ? row : column);
    }

    static string loop(const string& index, const string& range, const string& body) {
        return format("for {} in {} {{\n{}}}\n", index, range, body);
    }

    string pivots() {
        const string own = at("a", i_, j_);
        const string left = at("a", i_, format("{} + {}", k_, rarely(0, {1})));
        const string above = at("a", k_, j_);
        const string early = fresh("v");
        const string through = damped(format("{} - {}", pick({left, left, early}), above));
        const string cell = pick({format("{} = {}\n", own, damped(format("{} + {} - {}", own, left, above))),
                                  format("{0} = min({0}, {1})\n", own, through),
                                  format("{} = {} + x[{}] - b[{}, {}]\n", own, through, k_, i_, j_),
                                  format("if {1} < {0} {{\n{0} = {1}\n}}\n", own, through),
                                  format("if {1} < {0} {{\n{0} = {1}\n{2} = {3}\n}}\n", own, through,
                                         at("c", i_, j_), at("c", i_, k_))});
        const string range = pick({"0..n", "0..n", "1..n + 1"});
        const string columns = loop(j_, dice_.percent(92) ? range : "0..m", cell);
        const string row = pick({columns, columns, format("if {} < 1 {{\n{}}}\n", early, columns)});
        return loop(k_, range, loop(i_, range, format("let {} = {}\n", early, left) + row));
    }

    string interval_cell() {
        const string own = at("a", i_, j_);
        const int gap = dice_.between(0, 1);
        const string splits = format("{} + {}..{} + {}", i_, rarely(1 - gap, {0, 1, 2}), j_, rarely(0, {1}));
        const string halves =
            format("{} - {}", at("a", i_, k_), at("a", format("{} + {}", k_, rarely(gap, {0, 2})), j_));
        const string weight = pick({"", "", format(" + x[{}] * y[{}] - x[{}]", i_, k_, j_),
                                    format(" + {} - {}", at("b", i_, k_), at("b", i_, j_))});
        const string term = damped(halves) + weight;
        const string best = fresh("s");
        const string exact = type_[0] == 'i' ? pick({"max=", "min=", "+="}) : "max=";
        const string start = pick({"", format("{} = x[{}]\n", own, j_),
                                   format("{0} = max({0}, {1})\n", own, at("a", i_ + " + 1", j_ + " - 1"))});
        const auto in_register = [&](const string& step) {
            return format("declare {0}: {1}\n{0} = y[{2}]\n", best, type_, i_) + loop(k_, splits, step) +
                   format("{} = {} + {}\n", own, best, at("b", i_, j_));
        };
        return start + pick({loop(k_, splits, format("{} {} {}\n", own, exact, term)),
                             in_register(format("{} {} {}\n", best, exact, term)),
                             in_register(format("{} = {}\n", best, damped(format("{} + {}", best, term)))),
                             loop(k_, splits,
                                  format("if {1} < {0} {{\n{0} = {1}\n{2} = {3}({4})\n}}\n", own, term,
                                         at("c", i_, j_), type_, k_))});
    }

    // By rows upward, by columns, or by lengths; and now and then in an order that reads cells too early.
    string intervals() {
        const string outer = fresh("i");
        const string inner = fresh("j");
        const int shortest = dice_.between(1, 3);
        const auto named = [&](const string& i, const string& j) {
            return format("let {} = {}\nlet {} = {}\n", i_, i, j_, j) + interval_cell();
        };
        switch (rarely(dice_.between(0, 2), {3})) {
            case 0:
                return loop(outer, "0..n",
                            loop(inner, format("n - 1 - {} + {}..n", outer, shortest),
                                 named("n - 1 - " + outer, inner)));
            case 1:
                return loop(
                    outer, "1..n",
                    loop(inner, format("{}..{} + 1", shortest, outer), named(outer + " - " + inner, outer)));
            case 2:
                return loop(outer, format("{}..{}", shortest, pick({"n", "n", "m"})),
                            loop(inner, "0..n - " + outer, named(inner, inner + " + " + outer)));
            default: return loop(outer, "0..n", loop(inner, outer + " + 1..n", named(outer, inner)));
        }
    }

    string sweeps() {
        const bool is_reversed = dice_.percent(25);
        const auto near = [&](const string& name, int row, int column) {
            return is_reversed
                       ? at(name, format("n + 2 - {} - {}", i_, row), format("m + 3 - {} - {}", j_, column))
                       : at(name, format("{} + {}", i_, row), format("{} + {}", j_, column));
        };
        const auto any = [&](const string& name) {
            const int row = dice_.between(0, 2);
            return near(name, row, dice_.between(0, 3));
        };
        const string own = near("a", 1, 1);
        const string first = any("a");
        const string second = any("a");
        const string source = pick({any("b"), any("c"), format("x[{}]", k_), format("y[{}]", j_)});
        const string step = format(
            "{} = {}\n", own, damped(format("{} + {} - {} + {}", near("a", 1, 0), first, second, source)));
        const string other = near("c", 1, rarely(1, {2}));
        const string cell = pick({step, step, format("if {} < 1 {{\n{}}}\n", near("b", 1, 1), step),
                                  format("if {} < {} {{\n{}}}\n", first, own, step),
                                  format("{}{} = {}\n", step, other, damped(any("c") + " - " + own))});
        return loop(k_, "0..min(k, 7)", loop(i_, "0..n", loop(j_, "0..m", cell)));
    }

    string rows_with_scratch() {
        const bool is_repeated = dice_.percent(50);
        const auto scratch = [&](const string& column) {
            return is_repeated ? format("c[{}, {}]", i_, column) : format("y[{}]", column);
        };
        const string back = fresh("j");
        const string length = dice_.percent(85) ? "m" : is_repeated ? k_ : i_;
        const bool is_alike = dice_.percent(40);
        const string start =
            format("{} = x[{}]\n", scratch(std::to_string(rarely(0, {1}))), is_alike ? "0" : i_);
        const string forward =
            format("{} = {}\n", scratch(j_ + " + 1"),
                   damped(format("{} - {}", scratch(j_), at(is_alike ? "b" : "a", is_alike ? "1" : i_, j_))));
        const string backward =
            format("{} = {}\n", at("a", i_, back), scratch(format("{} - {}", length, back)));
        const string rows = loop(
            i_, "0..n", start + loop(j_, "0.." + length, forward) + loop(back, "0.." + length, backward));
        return is_repeated ? loop(k_, "0..min(k, 3)", rows) : rows;
    }

    Dice& dice_;
    const string& type_;
    int& count_;
    string i_;
    string j_;
    string k_;
    bool is_turned_;
};

}  // namespace

std::string random_table(Dice& dice, const std::string& type, int& count) {
    return TableWriter(dice, type, count).nest();
}

void random_table_step(schedule::Draft& draft, Dice& dice, Expr index) {
    const Exprs tiles{index, dice.pick({1, 3, 4, 8}), dice.pick({2, 4}), dice.between(1, 3),
                      dice.between(1, 2)};
    const Exprs pipeline{index, dice.between(1, 3), dice.between(1, 3), dice.pick({1, 2, 7}),
                         dice.pick({3, 16})};
    const auto tried = [&](std::string_view primitive, const Exprs& arguments) {
        return draft.attempt("", [&] { draft.apply(primitive, arguments); });
    };
    schedule::need(tried("tile_pivots", tiles) || (dice.percent(70) && tried("tile_intervals", tiles)) ||
                       tried("fill_by_lengths", {index}) || tried("pipeline_sweeps", pipeline) ||
                       tried("privatise_until_last", {index, index, variable(Name("y"))}) ||
                       tried("privatise_until_last", {index, index, variable(Name("c"))}),
                   "it is no table");
}

}  // namespace thalweg::harness
