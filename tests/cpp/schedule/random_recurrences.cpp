#include "schedule/random_recurrences.h"

#include <fmt/format.h>

#include "analysis/nests.h"

namespace thalweg::harness {
namespace {

using fmt::format;
using std::string;

class RecurrenceWriter {
public:
    RecurrenceWriter(Dice& dice, const string& type, int& count)
        : dice_(dice), type_(type), count_(count), i_(fresh("i")), j_(fresh("j")) {}

    string nest() {
        switch (dice_.between(0, 15)) {
            case 0:
            case 1: return sweeps();
            case 2: return row_solver();
            case 3:
            case 4:
            case 5: return table();
            case 6:
            case 7: return factorisation();
            case 8: return solve();
            case 9: return in_place();
            case 10: return pivots();
            case 11: return checksum();
            case 12: return checked_table();
            case 13: return lagged_sums();
            default: return rolling_rows();
        }
    }

private:
    string fresh(std::string_view hint) { return format("{}{}", hint, count_++); }
    // Draws are made in turn, since the order in which arguments are evaluated varies.
    int rarely(int usual, std::initializer_list<int> others) {
        return dice_.percent(88) ? usual : dice_.pick(others);
    }
    string pick(std::initializer_list<string> options) { return dice_.pick(options); }
    // Floats stay finite, so that a wrong order cannot hide behind an infinity.
    string damped(const string& sum) const {
        return format("({}) * {}", sum, type_[0] == 'f' ? "0.25" : "3");
    }
    string small() const { return type_[0] == 'f' ? "0.00048828125" : "1"; }

    static string loop(const string& index, const string& range, const string& body) {
        return format("for {} in {} {{\n{}}}\n", index, range, body);
    }

    // A forward and a backward sweep, written with the rows inside, over scratch that is not always filled.
    string sweeps() {
        const string p = fresh("p");
        const bool turned = dice_.percent(30);
        const auto at = [&](const string& name, const string& row, const string& column) {
            return turned && name != p ? format("{}[{}, {}]", name, column, row)
                                       : format("{}[{}, {}]", name, row, column);
        };
        const auto over_rows = [&](const std::function<string(string)>& body) {
            const string row = fresh("i");
            return loop(row, "0..n", body(row));
        };
        const int reach = rarely(1, {2});
        const int across = dice_.between(0, 2);
        const int stray = rarely(0, {1});
        string text = format("declare {}: {}[size, size]\n", p, type_);
        text += loop(i_, "0..size", loop(j_, "0..size", format("{}[{}, {}] = 1\n", p, i_, j_)));
        text += "z[0] = x[0]\n";
        text += over_rows([&](const string& i) { return format("{} = x[{}]\n", at(p, i, "1"), i); });
        const string j = fresh("j");
        text += loop(j, "2..m + 2", over_rows([&](const string& i) {
                         return format("{} = {}\n", at(p, i, j),
                                       damped(format("{} + {} - {}", at(p, i, format("{} - {}", j, reach)),
                                                     at("b", format("{} + {}", i, across), j),
                                                     at("b", i, j + " + 1"))));
                     }));
        const string back = fresh("j");
        text += loop(back, "0..m", over_rows([&](const string& i) {
                         return format(
                             "{} = {}\n", at("a", i, "m - " + back),
                             damped(format("{} + {}", at("a", format("{} + {}", i, stray), "m + 1 - " + back),
                                           at(p, i, "m + 1 - " + back))));
                     }));
        return text;
    }

    // One row after another, with variables and a scratch vector.
    string row_solver() {
        const string t = fresh("t");
        const string s = fresh("s");
        const string v = fresh("v");
        const string back = fresh("j");
        const int first = rarely(0, {1});
        const string store = pick({"", format("if {0} > 0 {{\nc[{1}, {2}] = {0}\n}}\n", s, i_, j_),
                                   format("c[{1}, {2}] = c[{1}, {2} + 2] + {0}\n", s, i_, j_)});
        const string fill = fresh("j");
        return format("declare {}: {}[size]\n", t, type_) +
               loop(fill, "0..size", format("{}[{}] = 2\n", t, fill)) +
               loop(i_, "0..n",
                    format("let {0} = x[{1}]\ndeclare {2}: {3}\n{2} = {0}\n{4}[{5}] = b[{1}, 0]\n", v, i_, s,
                           type_, t, first) +
                        loop(j_, "1..m + 1",
                             format("{0} = {1}\n{2}[{3}] = {0}\n", s,
                                    damped(format("{} + {}[{} - 1] - b[{}, {}]", s, t, j_, i_, j_)), t, j_) +
                                 store) +
                        loop(back, "0..m", format("a[{0}, m - {1}] = {2}[m - {1}] - {3}\n", i_, back, t, v)) +
                        format("y[{}] = {}\n", i_, s));
    }

    string cell(const string& name, bool reversed) {
        const int row = dice_.between(0, 2);
        const int column = dice_.between(0, 3);
        return reversed ? format("{}[n + 2 - {} - {}, m + 3 - {} - {}]", name, i_, row, j_, column)
                        : format("{}[{} + {}, {} + {}]", name, i_, row, j_, column);
    }

    string table() {
        const bool reversed = dice_.percent(20);
        const string own =
            reversed ? format("a[n + 1 - {}, m + 2 - {}]", i_, j_) : format("a[{} + 1, {} + 1]", i_, j_);
        const string left =
            reversed ? format("a[n + 1 - {}, m + 3 - {}]", i_, j_) : format("a[{} + 1, {}]", i_, j_);
        const auto value = [&] {
            const string near = cell("a", reversed);
            return damped(format("{} + {} - {}", left, near, cell(pick({"a", "a", "b", "c"}), reversed)));
        };
        const string first = format("{} = {}\n", own, value());
        const string second = format("{} = {}\n", own, value());
        const string other = cell(pick({"a", "c"}), reversed);
        const string s = fresh("s");
        const string old = fresh("v");
        const string body =
            pick({first, first, format("if x[{}] < y[{}] {{\n{}}} else {{\n{}}}\n", i_, j_, first, second),
                  format("if x[{}] < y[{}] {{\n{}}}\n", i_, j_, first),
                  format("{0}{1} = {1} + {2}\n", first, other, own),
                  format("{0}{1} = max({1}, abs({2}))\n", first, s, own),
                  format("if {} == 0 | {} == 0 {{\n{}}} else {{\n{}}}\n", i_, j_, first, second),
                  format("let {3} = {2}\n{0}{1} = {4}\n", first, s, own, old,
                         damped(format("{} + {} - {}", s, own, old))),
                  format("{0}{1} = {2}\n", first, s, damped(s + " + " + own))});
        const string before = fresh("j");
        const string prologue =
            pick({"", "", format("a[{} + 1, 0] = x[{}]\n", i_, i_), format("a[{0} + 1, 0] = a[{0}, 2]\n", i_),
                  loop(before, pick({"0..m", "0..k"}),
                       format("c[{0} + 1, {1} + 1] = a[{0}, {1} + 2] + 1\n", i_, before))});
        return format("declare {0}: {1}\n{0} = 0\n", s, type_) +
               loop(i_, "0..n", prologue + loop(j_, "0..m", body)) + format("z[0] = {}\n", s);
    }

    // A private table, whose errors come from the inputs or from its own cells.
    string checked_table() {
        const string t = fresh("t");
        const auto over_all = [&](const string& step) {
            const string row = fresh("i");
            const string column = fresh("j");
            return loop(row, "0..size",
                        loop(column, "0..size", format(fmt::runtime(step), format("[{}, {}]", row, column))));
        };
        const string own = format("{}[{} + 1, {} + 1]", t, i_, j_);
        const string tested = dice_.percent(80) ? format("y[{}]", j_) : format("{}[{}, {}]", t, i_, j_);
        const string check =
            format("check {0} != x[{1}] | {1} + {2} < 55 else ValueError(\"at {{}}, {{}}\", {1}, {2})\n",
                   tested, i_, j_);
        const string fill = format("declare {}: {}[size, size]\n", t, type_) + over_all(t + "{0} = b{0}\n");
        const string step =
            format("{} = {}\n", own, damped(format("{0}[{1}, {2} + 1] - {0}[{1} + 1, {2}]", t, i_, j_)));
        return fill + loop(i_, "0..n", loop(j_, "0..m", check + step)) + over_all("a{0} = " + t + "{0}\n");
    }

    string lagged_sums() {
        const string range = pick({"0..m - " + i_, "0.." + i_, format("1..{} + 2", i_)});
        const string term =
            pick({format("a[{}, {}]", i_, j_), format("a[{}, {}]", j_, i_), format("y[{}]", j_)});
        return loop(i_, "0..n",
                    loop(j_, range, format("x[{0}] = {1}\n", i_, damped(format("x[{}] + {}", i_, term)))));
    }

    string sum_into(const string& target, const string& range, const string& left, const string& right) {
        const string p = fresh("p");
        const string s = fresh("s");
        const string term =
            format("{} * {} * {}", format(fmt::runtime(left), p), format(fmt::runtime(right), p), small());
        if (dice_.percent(35)) return loop(p, range, format("{0} = {0} - {1}\n", target, term));
        const string step = type_[0] == 'i' && dice_.percent(50) ? format("{} += {}\n", s, term)
                                                                 : format("{0} = {0} + {1}\n", s, term);
        return format("declare {0}: {1}\n{0} = 0\n", s, type_) + loop(p, range, step) +
               format("{0} = {0} - {1}\n", target, s);
    }

    string factorisation() {
        const bool is_lu = dice_.percent(50);
        const auto columns = [&](const string& j, const string& range, const string& depth) {
            const int stray = rarely(0, {1, 2});
            const string target = format("a[{}, {}]", i_, j);
            const string right =
                is_lu ? format("a[{{}} + {}, {}]", stray, j) : format("a[{}, {{}} + {}]", j, stray);
            const string sum = sum_into(target, "0.." + depth, "a[" + i_ + ", {}]", right);
            return loop(
                j, range,
                sum + format("{} = {}\n", target,
                             damped(format("{0} + {1}[{2}, {2}]", target, depth == j ? "a" : "b", j))));
        };
        const string lower = columns(j_, format("0..{} + {}", i_, rarely(0, {1})), j_);
        const string upper =
            is_lu ? columns(fresh("j"), i_ + "..n", i_) : format("a[{0}, {0}] = a[{0}, 0] + 1\n", i_);
        return loop(i_, "0..n", is_lu && dice_.percent(20) ? upper : lower + upper);
    }

    string solve() {
        const int stray = rarely(0, {1});
        const bool backward = dice_.percent(40);
        const string row = backward ? "n - 1 - " + i_ : i_;
        const string column = backward ? format("n - {} + {{}}", i_) : format("{{}} + {}", stray);
        const string target = format("x[{}]", row);
        return loop(i_, "0..n",
                    sum_into(target, "0.." + i_, format("a[{}, {}]", row, column), format("x[{}]", column)) +
                        format("y[{}] = {}\n", i_, target));
    }

    string in_place() {
        const bool descends = dice_.percent(50);
        const string distance = pick({"1", "2", "k"});
        const string own = descends ? format("x[n - {}]", j_) : format("x[{}]", j_);
        const bool is_old = dice_.percent(60);
        const string other = descends == is_old ? format("x[{} - {}]", descends ? "n - " + j_ : j_, distance)
                                                : format("x[{} + {}]", descends ? "n - " + j_ : j_, distance);
        const string store = format("{} = {}\n", own, damped(format("{} + {} + y[{}]", own, other, j_)));
        const string body = pick(
            {store, store + format("z[{}] = {}\n", j_, other), format("if {} > 0 {{\n{}}}\n", other, store)});
        return loop(j_, is_old ? format("0..n - {}", distance) : distance + "..n", body);
    }

    string pivots() {
        const string p = fresh("p");
        const string step = format("a[{0}, {1}] = {2}\n", i_, j_,
                                   damped(format("a[{0}, {1}] + a[{0}, {2}] - a[{2}, {1}]", i_, j_, p)));
        const string rows = pick({"0..n", p + " + 1..n"});
        if (dice_.percent(50)) {
            // As NumPy would, from copies of the pivot's column and row.
            const string column = fresh("t");
            const string row = fresh("t");
            const string i = fresh("i");
            const string j = fresh("j");
            const int stray = rarely(0, {1});
            const string update =
                format("a[{0}, {1}] = {2}\n", i_, j_,
                       damped(format("a[{}, {}] + {}[{}] - {}[{}]", i_, j_, column, i_, row, j_)));
            return loop(p, "0..n",
                        format("declare {0}: {2}[n]\ndeclare {1}: {2}[m]\n", column, row, type_) +
                            loop(i, "0..n", format("{}[{}] = a[{}, {}]\n", column, i, i, p)) +
                            loop(j, "0..m", format("{}[{}] = a[{} + {}, {}]\n", row, j, p, stray, j)) +
                            loop(i_, "0..n", loop(j_, "0..m", update)));
        }
        return loop(p, "0..n", loop(i_, rows, loop(j_, pick({"0..m", p + " + 1..m"}), step)));
    }

    string checksum() {
        const string r = fresh("r");
        const string kind = pick({"i64", "u32", "i16"});
        const string input = pick({"u8", "i8", "u16"});
        const string step =
            pick({"select(({0} & 1) != 0, ({0} >> 1) ^ {1}(k * 997), {0} >> 1)",
                  "select(({0} & 128) == 0, ({0} * 2) & 255, (({0} * 2) ^ 29) & 255)",
                  "{0} ^ ({0} << 3) ^ ~({0} >> 2)", "select(({0} & 3) != 0, ({0} >> 1) ^ 77, {0} >> 1)",
                  "({0} >> 1) ^ (({0} & 1) * 77)", "({0} >> 1) + ({0} & 1)"});
        const string data = fresh("t");
        const string fill = fresh("i");
        return format("declare {0}: {1}\n{0} = 12345\ndeclare {2}: {3}[size]\n", r, kind, data, input) +
               loop(fill, "0..size", format("{0}[{1}] = {2}({1} * {1} * 2531 + m)\n", data, fill, input)) +
               format("{}[0] = 3\n", data) +
               loop(i_, "0..n",
                    format("{0} = {0} ^ {1}({2}[{3}])\n", r, kind, data, i_) +
                        loop(j_, "0..5", r + " = " + format(fmt::runtime(step), r, kind) + "\n")) +
               format("z[0] = {}({} & 65535)\n", type_, format("i64({})", r));
    }

    // A table that keeps only its last row, in place or beside the one before.
    string rolling_rows() {
        const int reach = rarely(1, {2});
        const auto value = [&](const string& left, const string& up, const string& corner) {
            return damped(format("{} + {} - {} + z[{}] - c[0, {}]", left, up, corner, i_, j_));
        };
        const string range = format("{}..m + 1", reach);
        const string edge = format("{} - {}", j_, reach);
        const string start = dice_.percent(70) ? format("x[0] = c[1, {}]\n", i_) : "";
        if (dice_.percent(35)) {
            const string corner = fresh("s");
            const string up = fresh("v");
            const string keep = format("declare {0}: {1}\n{0} = x[0]\n", corner, type_);
            return loop(i_, "0..n",
                        (dice_.percent(80) ? keep + start : start + keep) +
                            loop(j_, range,
                                 format("let {} = x[{}]\nx[{}] = {}\n{} = {}\n", up, j_, j_,
                                        value(format("x[{}]", edge), up, corner), corner, up)));
        }
        const string row =
            start + loop(j_, range,
                         format("x[{}] = {}\n", j_,
                                value(format("x[{}]", edge), format("y[{}]", j_), format("y[{} - 1]", j_))));
        const string copy = fresh("j");
        if (dice_.percent(50))
            return loop(
                i_, "0..n",
                row + loop(copy, format("{}..m + 1", rarely(0, {1})), format("y[{0}] = x[{0}]\n", copy)));
        const string now = fresh("s");
        const string before = fresh("s");
        const string cur = fresh("u");
        const string prev = fresh("u");
        string renamed = row;
        for (size_t at = renamed.size() - 1; at-- > 0;) {
            if ((renamed[at] == 'x' || renamed[at] == 'y') && renamed[at + 1] == '[')
                renamed.replace(at, 1, renamed[at] == 'x' ? cur : prev);
        }
        return format("declare {0}: slot {2}\ndeclare {1}: slot {2}\nhold {0} = x\nhold {1} = {3}\n", now,
                      before, type_, dice_.percent(90) ? "y" : "x") +
               loop(i_, "0..n",
                    format("view {0}: {4}[size] of {2}\nview {1}: {4}[size] of {3}\n{5}hold {2} = {1}\nhold "
                           "{3} = {0}\n",
                           cur, prev, now, before, type_, renamed));
    }

    Dice& dice_;
    const string& type_;
    int& count_;
    string i_;
    string j_;
};

Exprs loops_in(const Block& block) {
    Exprs indices;
    walk(block, [&](const Stmt& stmt) {
        if (stmt.as<Loop>() != nullptr) indices.push_back(stmt.as<Loop>()->index);
    });
    return indices;
}

}  // namespace

std::string random_recurrence(Dice& dice, const std::string& type, int& count) {
    return RecurrenceWriter(dice, type, count).nest();
}

void random_recurrence_step(schedule::Draft& draft, Dice& dice, Expr index) {
    const Stmt stmt = draft.find(index);
    const Exprs inside = loops_in(stmt.as<Loop>()->body);
    const std::vector<Memlet> memlets = effects_of(stmt).memlets;
    const Expr array = memlets.empty() ? index : variable(dice.pick(memlets).container);
    const int kind = dice.between(-4, 9);
    if (kind < -1) draft.apply(kind == -2 ? "check_first" : kind == -3 ? "prune" : "watch_later", {index});
    if (kind == -1) draft.apply("roll_diagonally", {index, dice.pick({1, 3, 8})});
    if (kind == 0) draft.apply("privatise", {array, index});
    if (kind == 1) draft.apply("accumulate", {index});
    if (kind == 2) draft.apply("tabulate_bits", {index, dice.between(1, 4)});
    if (kind == 3) draft.apply("cut_reversed", {index, stmt.as<Loop>()->begin + 2});
    if (kind < 4) return;
    const int rows = dice.pick({2, 4, 8});
    if (kind == 9)
        draft.apply("wavefront", {index, index, dice.between(0, 3), dice.pick({1, 3, 8, 16}), rows});
    if (kind == 9) return;
    draft.apply("split", {index, rows});
    if (kind == 4) draft.apply("spread", {index});
    if (kind == 5) draft.apply("carve", {index, 3, dice.pick({2, 5, 9})});
    if (kind == 6) draft.apply("turn_rows", {index, array});
    if (kind == 7)
        draft.apply("start_sums", {index, inside.empty() ? index : dice.pick(inside),
                                   draft.find(index).as<Loop>()->begin, rows / 2, 2, dice.between(1, 3)});
    if (kind == 8) draft.apply("wavefront", {index, index, dice.between(0, 3), dice.pick({1, 3, 8, 16})});
}

}  // namespace thalweg::harness
