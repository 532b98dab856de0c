#include "schedule/random_algebra.h"

#include <fmt/format.h>

#include "analysis/nests.h"

namespace thalweg::harness {
namespace {

using fmt::format;
using std::string;

class AlgebraWriter {
public:
    AlgebraWriter(Dice& dice, const string& type, int& count)
        : dice_(dice), type_(type), count_(count), small_(type[0] == 'f' ? "0.0009765625" : "3") {}

    string nest() {
        switch (dice_.between(0, 7)) {
            case 3: return elimination();
            case 4: return substitution();
            case 0: return orthogonalisation();
            case 1: return shared_scratch();
            case 2: return factorisation();
            default: return passes() + (dice_.percent(35) ? passes() : "");
        }
    }

private:
    string fresh(std::string_view hint) { return format("{}{}", hint, count_++); }
    string stray(const string& index) { return dice_.percent(6) ? index + " + 1" : index; }

    static string loop(const string& index, const string& range, const string& body) {
        return format("for {} in {} {{\n{}}}\n", index, range, body);
    }

    // Sums along the row, in a register or in y, and down the columns, in z.
    string statement(const string& i, const string& j, const string& total) {
        const string element = format("a[{}, {}]", stray(i), stray(j));
        switch (dice_.between(0, 7)) {
            case 0: return format("{0} = {0} + {1} * x[{2}]\n", total, element, j);
            case 1: return format("{0} = {0} - ({1} - x[{2}]) * b[{2}, {3}]\n", total, element, i, j);
            case 2: return format("{0} = select({1} < {0}, {1} + z[{2}], {0})\n", total, element, j);
            case 3: return format("z[{}] = z[{}] + {} * x[{}]\n", stray(j), j, element, i);
            case 4: return format("z[{0}] = z[{0}] + {1} * {2} * {3}\n", j, element, total, small_);
            case 5: return format("a[{}, {}] = {} + x[{}] * c[0, {}]\n", i, j, element, i, j);
            case 6: return format("c[{0}, 1] = c[{0}, 1] + {1} * {2}({3})\n", i, element, type_, j);
            default: return format("{0} = {0} + {1} * z[{2}] * {3}\n", total, element, j, small_);
        }
    }

    string passes() {
        const string i = fresh("i");
        const bool in_register = dice_.percent(50);
        const string total = in_register ? fresh("s") : format("y[{}]", i);
        string body = in_register ? format("declare {}: {}\n", total, type_) : "";
        if (in_register || dice_.percent(50)) body += format("{} = x[{}]\n", total, i);
        for (int count = dice_.pick({1, 1, 2, 3}); count > 0; count--) {
            const string j = fresh("j");
            string inner = statement(i, j, total);
            if (dice_.percent(40)) inner += statement(i, j, total);
            body += loop(j, dice_.pick<string>({"0..m", "0..m", "0..m", "1..m", "0..k"}), inner);
            if (dice_.percent(30)) body += format("{0} = {0} * {1}\n", total, small_);
        }
        if (in_register) body += format("y[{}] = {}\n", stray(i), total);
        return loop(i, "0..n", body);
    }

    string orthogonalisation() {
        const string k = fresh("p");
        const string j = fresh("j");
        const string s = fresh("s");
        const bool by_columns = dice_.percent(70);
        const string basis = dice_.pick<string>({"b", "b", "a"});
        const auto at = [&](const string& name, const string& i, const string& vector) {
            return by_columns ? format("{}[{}, {}]", name, i, vector) : format("{}[{}, {}]", name, vector, i);
        };
        const auto along = [&](const std::function<string(const string&)>& body) {
            const string i = fresh("i");
            return loop(i, "0..m", body(i));
        };
        const string make = along([&](const string& i) {
            return format("{} = min(max({}, -4), 4) * {}\n", at(basis, i, k), at("a", i, stray(k)), small_);
        });
        const string total = dice_.percent(50) ? s : format("c[{}, {}]", k, j);
        string take = format("declare {0}: {1}\n{0} = 0\nc[{2}, {3}] = 0\n", s, type_, k, j);
        take += along([&](const string& i) {
            return format("{0} = {0} + {1} * {2}\n", total, at(basis, i, k), at("a", i, j));
        });
        take += along([&](const string& i) {
            return format("{} = {} - {} * {}\n", at("a", i, j), at("a", stray(i), j), at(basis, i, stray(k)),
                          total);
        });
        return loop(k, "0..n", make + loop(j, k + " + 1..n", take));
    }

    string shared_scratch() {
        const string i = fresh("i");
        const string j = fresh("j");
        const string p = fresh("p");
        const string q = fresh("q");
        const string g = fresh("g");
        const string start = dice_.percent(85) ? format("z[{}] = 0\n", j) : "";
        const string sum = loop(p, "0..k", format("z[{0}] = z[{0}] + a[{1}, {2}] * b[{2}, {0}]\n", j, i, p));
        const string range = dice_.percent(85) ? "0..m" : format("0..min(m, n - {})", i);
        const bool is_nested = dice_.percent(30);
        const string use = is_nested ? format("c[{0}, {1}] = c[{0}, {1}] * 2 + z[{2}]\n", i, q, stray(q))
                                     : format("{}[{}, {}] = z[{}]\n", dice_.pick({"a", "c"}), i, q, stray(q));
        const string nest = loop(i, "0..n", loop(j, range, start + sum) + loop(q, range, use));
        return is_nested ? loop(g, "0..2", nest) : nest;
    }

    // With a sum for the diagonal, or columns beyond it.
    string factorisation() {
        const string i = fresh("i");
        const auto sum = [&](const string& j, const string& end, bool is_turned) {
            const string p = fresh("p");
            const string other = is_turned ? format("a[{}, {}]", j, p) : format("a[{}, {}]", p, j);
            return loop(p, "0.." + end,
                        format("a[{0}, {1}] = a[{0}, {1}] - a[{0}, {2}] * {3} * {4}\n", i, j, stray(p), other,
                               small_)) +
                   format("a[{0}, {1}] = min(max(a[{0}, {1}], -9), 9)\n", i, j);
        };
        const string j = fresh("j");
        const string q = fresh("q");
        const bool is_symmetric = dice_.percent(50);
        const string left = loop(j, "0.." + i, sum(j, j, is_symmetric));
        return loop(i, "0..n",
                    left + (is_symmetric ? sum(i, i, true) : loop(q, i + "..n", sum(q, i, false))));
    }

    // The multiplier is kept in the matrix or in a variable.
    string elimination() {
        const string p = fresh("p");
        const string i = fresh("i");
        const string j = fresh("j");
        const string f = fresh("f");
        const string ratio = format("min(max(a[{}, {}], -9), 9) * {}", i, p, small_);
        const bool is_kept = dice_.percent(50);
        const string factor = is_kept ? format("a[{}, {}]", i, p) : f;
        string body = format("{}{} = {}\n", is_kept ? "" : "let ", factor, ratio);
        body += loop(j, format("{} + {}..m", p, is_kept ? 1 : 0),
                     format("a[{0}, {1}] = a[{0}, {1}] - {2} * a[{3}, {4}]\n", i, j, factor, p, stray(j)));
        if (dice_.percent(30)) body += format("y[{0}] = y[{0}] - {1} * y[{2}]\n", i, factor, p);
        return loop(p, "0..n", loop(i, p + " + 1..n", body));
    }

    // With many right-hand sides.
    string substitution() {
        const string i = fresh("i");
        const string j = fresh("j");
        const string p = fresh("p");
        const string q = fresh("q");
        const string step = format("b[{0}, {1}] = b[{0}, {1}] - a[{0}, {2}] * b[{3}, {4}] * {5}\n", i, j, p,
                                   stray(p), stray(j), small_);
        const auto finish = [&](const string& column) {
            return format("b[{0}, {1}] = b[{0}, {1}] + x[{0}]\n", i, column);
        };
        if (dice_.percent(50)) return loop(i, "0..n", loop(j, "0..m", loop(p, "0.." + i, step) + finish(j)));
        return loop(i, "0..n", loop(p, "0.." + i, loop(j, "0..m", step)) + loop(q, "0..m", finish(q)));
    }

    Dice& dice_;
    const string& type_;
    int& count_;
    string small_;  // a factor that keeps floats finite
};

}  // namespace

std::string random_algebra(Dice& dice, const std::string& type, int& count) {
    return AlgebraWriter(dice, type, count).nest();
}

void random_algebra_step(schedule::Draft& draft, Dice& dice, Expr index) {
    const Stmt stmt = draft.find(index);
    const std::vector<Memlet> memlets = effects_of(stmt).memlets;
    schedule::need(!memlets.empty(), "it does nothing");
    const auto sum_rows = [&] {
        draft.apply("sum_rows", {index, dice.pick({2, 4}), dice.between(1, 2), dice.pick({0, 8})});
    };
    switch (dice.between(0, 5)) {
        case 0: draft.apply("rotate", {index, dice.between(1, 3)}); break;
        case 1: draft.apply("serialise", {index}); break;
        case 2:
            draft.apply("privatise_until_last", {index, schedule::name_of(dice.pick(Nest::of(stmt).loops)),
                                                 variable(dice.pick(memlets).container)});
            break;
        case 3: sum_rows(); break;
        default:
            const bool is_parted = draft.attempt("", [&] { draft.apply("distribute", {index, 1}); });
            draft.apply("stagger",
                        {index, is_parted ? 2 : dice.between(1, 2), dice.between(1, 5), dice.between(1, 3)});
            draft.attempt("", sum_rows);
    }
}

}  // namespace thalweg::harness
