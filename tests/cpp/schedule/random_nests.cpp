#include "schedule/random_nests.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/nests.h"
#include "schedule/random_algebra.h"
#include "schedule/random_passes.h"
#include "schedule/random_recurrences.h"
#include "schedule/random_tables.h"
#include "support/dice.h"

namespace thalweg::harness {
namespace {

using fmt::format;
using std::string;
using Strings = std::vector<string>;

// Every array is `size` long on each axis, which leaves room for any index plus an offset.
class NestWriter {
public:
    explicit NestWriter(uint64_t seed)
        : dice_(seed), type_(dice_.pick<string>({"f64", "f64", "f32", "i64", "i32"})) {}

    string program(bool only_recurrences) {
        string body;
        for (int count = dice_.pick({1, 1, 2}); count > 0; count--)
            body += only_recurrences ? random_recurrence(dice_, type_, count_) : nest();
        return format(
            "function f(n: i64, m: i64, k: i64, size: i64, a: {0}[size, size], b: {0}[size, size], "
            "c: {0}[size, size], x: {0}[size], y: {0}[size], z: {0}[size]) {{\n"
            "guard (0 <= n) & (n <= size - 4) & (size <= 100000)\nguard (0 <= m) & (m <= size - 4)\n"
            "guard (0 <= k) & (k <= size - 4)\n{1}}}",
            type_, body);
    }

private:
    string nest() {
        if (dice_.percent(10)) return random_pass(dice_, type_, count_);
        if (dice_.percent(8)) return random_table(dice_, type_, count_);
        if (dice_.percent(12)) return random_algebra(dice_, type_, count_);
        switch (dice_.between(0, 9)) {
            case 0:
            case 1: return dice_.percent(50) ? product() : contraction();
            case 2:
            case 3: return time_steps();
            case 4: return stages();
            case 5: return dice_.percent(25) ? recurrence() : random_recurrence(dice_, type_, count_);
            case 6: return dice_.percent(25) ? factorisation() : random_recurrence(dice_, type_, count_);
            case 7: return dice_.percent(60) ? matrix_passes() : ordered_terms();
            default: return anything({}, 0);
        }
    }

    string fresh(std::string_view hint) { return format("{}{}", hint, count_++); }
    string extent() { return dice_.pick<string>({"n", "m", "k"}); }
    string matrix() { return dice_.pick<string>({"a", "b", "c"}); }
    string vector() { return dice_.pick<string>({"x", "y", "z"}); }
    string near(const string& index) { return format("{} + {}", index, dice_.pick({0, 1, 1, 1, 2})); }
    string either_way(const string& name, const string& i, const string& j) {
        return dice_.percent(70) ? format("{}[{}, {}]", name, i, j) : format("{}[{}, {}]", name, j, i);
    }

    static string loop(const string& index, const string& range, const string& body) {
        return format("for {} in {} {{\n{}}}\n", index, range, body);
    }

    // Triangular in one of the outer indices, with this chance.
    string range(const Strings& outer, const string& end, int chance) {
        if (outer.empty() || !dice_.percent(chance)) return format("{}..{}", dice_.pick({0, 0, 0, 1}), end);
        const string index = dice_.pick(outer);
        return dice_.pick<string>({"0.." + index, format("0..{} + 1", index), format("{}..{}", index, end),
                                   format("{} + 1..{}", index, end)});
    }

    // Floats stay finite, so that a wrong order cannot hide behind an infinity.
    string blend(const Strings& terms) {
        string sum = terms[0];
        for (size_t i = 1; i < terms.size(); i++) sum += dice_.pick<string>({" + ", " + ", " - "}) + terms[i];
        return format("({}) * {}", sum, type_[0] == 'f' ? "0.25" : "3");
    }

    string product() {
        const string i = fresh("i");
        const string j = fresh("j");
        const string p = fresh("p");
        const string target = either_way("c", i, j);
        const string left = dice_.percent(15) ? format("a[{}, {}] * 2", i, p) : either_way("a", i, p);
        const string right = either_way(dice_.pick<string>({"b", "b", "b", "b", "a", "c"}), p, j);
        const string update =
            dice_.pick<string>({format("{0} = {0} + {1} * {2}\n", target, left, right),
                                format("{0} = {0} - {1} * {2}\n", target, left, right),
                                format("{} += {} * {}\n", target, left, right),
                                format("{0} = min({0}, {1} + {2})\n", target, left, right)});
        // A sum that may be regrouped is exact only while its terms are the original inputs.
        const bool is_exact = type_[0] == 'i' || (count_ == 3 && right[0] != 'c');
        const string step = is_exact || update.find("+=") == string::npos
                                ? update
                                : format("{0} = {0} + {1} * {2}\n", target, left, right);
        const string before = dice_.pick<string>({"", target + " = 0\n", format("{0} = {0} * 2\n", target)});
        const string after = dice_.percent(30) ? format("{0} = max({0} + x[{1}], 0)\n", target, j) : "";
        if (dice_.percent(30))
            return loop(i, "0..n", loop(p, range({i}, "k", 20), loop(j, range({i}, "m", 20), step)));
        return loop(i, "0..n",
                    loop(j, range({i}, "m", 25), before + loop(p, range({i, j}, "k", 25), step) + after));
    }

    // Totals that are private, summed over two loops, in batches, or used in other ways than to store them.
    string contraction() {
        const string i = fresh("i");
        const string j = fresh("j");
        const string p = fresh("p");
        const string q = fresh("q");
        const string g = fresh("g");
        const string s = fresh("s");
        const string t = fresh("t");
        const bool is_window = dice_.percent(25);
        const bool is_batch = dice_.percent(25);
        const auto plus = [](const string& index, bool wanted, const string& other) {
            return wanted ? format("{} + {}", index, other) : index;
        };
        const string along = dice_.percent(15) ? "size - 1 - " + p : p;
        const string left = either_way("a", plus(i, is_window, q), plus(along, is_batch && along == p, g));
        const string right = either_way(dice_.pick<string>({"b", "b", "b", "a", "c"}), plus(p, is_window, q),
                                        plus(j, is_batch && dice_.percent(50), g));
        const bool is_exact = type_[0] == 'i' || (count_ == 7 && right[0] != 'c');
        const string term =
            dice_.pick<string>({format("{} * {}", left, right), format("{} * {}", left, right),
                                format("({0} - {1}) * ({0} - {1})", left, right),
                                format("({} + x[{}]) * ({} + 1)", left, p, right)});
        const string step = is_exact && dice_.percent(60) ? format("{} += {}\n", s, term)
                                                          : format("{0} = {0} + {1}\n", s, term);
        const string sum = loop(p, range({i, j}, "k", is_window ? 0 : 25), step);
        const string target = is_batch ? format("{}[{}, {}, {}]", t, g, i, j) : either_way("c", i, j);
        const string use =
            dice_.pick<string>({format("{} = {}\n", target, s), format("{0} = {0} * 2 - {1}\n", target, s),
                                format("{} = {}\nc[{}, {}] = {} + 1\n", target, s, j, i, s),
                                format("y[{0}] = max(y[{0}], {1})\n", i, s)});
        const string body = format("declare {0}: {1}\n{0} = {2}\n", s, type_,
                                   dice_.pick<string>({"0", "0", format("z[{}]", j)})) +
                            (is_window ? loop(q, "0..3", sum) : sum) + use;
        string nest = loop(i, "0..n", loop(j, range({i}, "m", 25), body));
        if (!is_batch) return nest;
        const auto over_all = [&](const std::function<string(string, string)>& store) {
            const string row = fresh("i");
            const string column = fresh("j");
            return loop(row, "0..size", loop(column, "0..size", store(row, column)));
        };
        return format("declare {}: {}[2, size, size]\n", t, type_) + over_all([&](auto u, auto v) {
                   return format("{0}[0, {1}, {2}], {0}[1, {1}, {2}] = 1, 2\n", t, u, v);
               }) +
               loop(g, "0..2", nest) + over_all([&](auto u, auto v) {
                   return format("b[{1}, {2}] = {0}[0, {1}, {2}] - {0}[1, {1}, {2}] * 2\n", t, u, v);
               });
    }

    string sweep(const string& to, const string& from, int rank) {
        const string i = fresh("i");
        const string j = fresh("j");
        Strings terms;
        for (int count = dice_.between(2, 4); count > 0; count--)
            terms.push_back(rank == 1 ? format("{}[{}]", from, near(i))
                                      : format("{}[{}, {}]", from, near(i), near(j)));
        if (rank == 1) return loop(i, range({}, "n", 0), format("{}[{} + 1] = {}\n", to, i, blend(terms)));
        return loop(i, range({}, "n", 0),
                    loop(j, range({}, "m", 0), format("{}[{} + 1, {} + 1] = {}\n", to, i, j, blend(terms))));
    }

    string border(const string& name) {
        const string i = fresh("i");
        return dice_.pick<string>({loop(i, "0..m + 2", format("{0}[0, {1}] = {0}[1, {1}]\n", name, i)),
                                   loop(i, "0..n + 2", format("{0}[{1}, 0] = {0}[{1}, m]\n", name, i)),
                                   loop(i, "0..m + 2", format("{0}[n + 1, {1}] = {0}[1, {1}]\n", name, i))});
    }

    string time_steps() {
        const int rank = dice_.pick({1, 2, 2});
        const string first = rank == 1 ? "x" : "a";
        const string second = dice_.percent(20) ? first : rank == 1 ? "y" : "b";
        string body = sweep(second, first, rank);
        if (rank == 2 && dice_.percent(30)) body += border(second);
        if (dice_.percent(85)) body += sweep(first, second, rank);
        return loop(fresh("t"), "0..k", body);
    }

    string stages() {
        const string t = fresh("t");
        const string i = fresh("i");
        const string j = fresh("j");
        const string fill =
            format("{}[{}, {}] = {}\n", t, i, j,
                   blend({format("a[{}, {}]", near(i), near(j)), format("b[{}, {}]", near(i), j)}));
        return format("declare {}: {}[n + 2, m + 2]\n", t, type_) +
               loop(i, "0..n + 2", loop(j, "0..m + 2", fill)) + sweep(matrix(), t, 2) +
               (dice_.percent(40) ? sweep("c", t, 2) : "");
    }

    string recurrence() {
        const string i = fresh("i");
        const string j = fresh("j");
        Strings terms{either_way("b", i, j)};
        for (int count = dice_.between(1, 3); count > 0; count--)
            terms.push_back(format("a[{}, {}]", dice_.percent(50) ? i + " + 1" : near(i), near(j)));
        const string value =
            dice_.percent(30) ? format("min({} + 1, {})", terms.back(), blend(terms)) : blend(terms);
        return loop(i, "0..n", loop(j, range({i}, "m", 15), format("a[{} + 1, {} + 1] = {}\n", i, j, value)));
    }

    string factorisation() {
        const string i = fresh("i");
        const string j = fresh("j");
        const string p = fresh("p");
        const string scale = type_[0] == 'f' ? "0.001953125" : "1";
        if (dice_.percent(30)) {
            return loop(
                i, "0..n",
                loop(p, "0.." + i,
                     format("x[{0}] = x[{0}] - {1} * x[{2}] * {3}\n", i, either_way("a", i, p), p, scale)) +
                    format("x[{0}] = {1}\n", i, blend({format("x[{}]", i), format("y[{}]", i)})));
        }
        const string update = format("a[{0}, {1}] = a[{0}, {1}] - a[{0}, {2}] * {3} * {4}\n", i, j, p,
                                     either_way("a", p, j), scale);
        const string finish =
            format("a[{0}, {1}] = {2}\n", i, j, blend({format("a[{}, {}]", i, j), format("a[{0}, {0}]", j)}));
        return loop(
            i, "0..n",
            loop(j, range({i}, "n", 70),
                 loop(p, dice_.pick<string>({"0.." + j, format("0..min({}, {})", i, j)}), update) + finish));
    }

    // Work for each iteration, which feeds a chain and may or may not depend on it.
    string ordered_terms() {
        const string i = fresh("i");
        const string j = fresh("j");
        const string s = fresh("s");
        const string t = fresh("t");
        const string term = blend({s, dice_.percent(80) ? either_way("a", i, j) : element({i, j})});
        const string keep =
            dice_.pick<string>({"", format("{}[{}] = {}\n", t, j, s), format("b[{}, {}] = {}\n", i, j, s)});
        const string chain = dice_.pick<string>({"z[0]", format("z[{}]", i), format("x[{} + 1]", i)});
        const string next = dice_.percent(50) ? chain : format("{}[{} + 1]", vector(), i);
        const string k = fresh("j");
        const string spread =
            keep.starts_with(t)
                ? loop(k, "0..m",
                       format("y[{0}] = {1}\n", k, blend({format("y[{}]", k), format("{}[{}]", t, k)})))
                : "";
        return loop(i, "0..n",
                    format("declare {0}: {1}\n{0} = x[{2}]\ndeclare {3}: {1}[m]\n", s, type_, i, t) +
                        loop(j, "0..m", format("{} = {}\n", s, term) + keep) +
                        format("{} = {}\n", next, blend({chain, s})) + spread);
    }

    string matrix_passes() {
        string text;
        for (int count = 0; count < 2; count++) {
            const string i = fresh("i");
            const string j = fresh("j");
            const bool by_rows = dice_.percent(50);
            const string target = format("{}[{}]", count == 0 ? "y" : "z", by_rows ? i : j);
            const string term = format("a[{}, {}] * {}[{}]", i, j,
                                       count == 0 || dice_.percent(50) ? "x" : "y", by_rows ? j : i);
            text += loop(i, "0..n",
                         loop(j, "0..m",
                              type_[0] == 'i' ? format("{} += {}\n", target, term)
                                              : format("{0} = {0} + {1}\n", target, term)));
        }
        return text;
    }

    string element(const Strings& indices) {
        const auto subscript = [&] {
            const string index = dice_.pick(indices);
            return dice_.percent(8) ? "size - 1 - " + index : near(index);
        };
        if (dice_.percent(30)) return format("{}[{}]", vector(), subscript());
        const string row = subscript();
        return format("{}[{}, {}]", matrix(), row, subscript());
    }

    string anything(Strings indices, int depth) {
        indices.push_back(fresh("i"));
        string body;
        string kept;  // a value from before the other statements, which may overwrite its source
        if (dice_.percent(25)) {
            kept = fresh("s");
            body = format("declare {0}: {1}\n{0} = {2}\n", kept, type_, element(indices));
        }
        for (int count = dice_.pick({1, 1, 2, 3}); count > 0; count--) {
            if (depth < 2 && dice_.percent(depth == 0 ? 75 : 35)) {
                body += anything(indices, depth + 1);
                continue;
            }
            const string target = element(indices);
            const string operand = element(indices);
            const string store = format("{} = {}\n", target, blend({operand, element(indices)}));
            body += dice_.percent(12) ? format("if {} > 0 {{\n{}}}\n", operand, store) : store;
        }
        if (!kept.empty()) body += format("{} = {}\n", element(indices), kept);
        const string index = indices.back();
        indices.pop_back();
        return loop(index, range(indices, extent(), 25), body);
    }

    Dice dice_;
    string type_;
    int count_ = 0;
};

Exprs named_in(const Block& block, bool loops) {
    Exprs names;
    walk(block, [&](const Stmt& stmt) {
        if (schedule::name_of(stmt) && (stmt.as<Loop>() != nullptr) == loops)
            names.push_back(schedule::name_of(stmt));
    });
    return names;
}

void random_step(schedule::Draft& draft, Dice& dice) {
    const schedule::Site& site = draft.site();
    const Block rest(site.block.begin() + static_cast<ptrdiff_t>(site.position), site.block.end());
    const Exprs loops = named_in(rest, true);
    schedule::need(!loops.empty() && count_statements(rest) < 200, "there is nothing to schedule");
    const Expr index = dice.pick(loops);
    const Stmt stmt = draft.find(index);
    const Loop& loop = *stmt.as<Loop>();
    const Exprs inside = named_in(loop.body, true);
    const Expr inner = inside.empty() ? index : inside[0];
    const std::vector<Memlet> memlets = effects_of(stmt).memlets;
    const Expr array = memlets.empty() ? index : variable(dice.pick(memlets).container);
    const auto size = [&] { return Expr(dice.pick({2, 3, 4, 8, 16})); };
    const auto declared = [&](const Block& block) {
        const Exprs names = named_in(block, false);
        return names.empty() ? index : dice.pick(names);
    };
    const auto following = [&] {
        Expr next = index;
        draft.inspect(index, [&](const schedule::Site& at) {
            for (size_t i = at.block.size(); i-- > at.position + 1;) {
                if (at.block[i].as<Loop>() != nullptr) next = schedule::name_of(at.block[i]);
            }
        });
        return next;
    };
    if (dice.percent(10)) {
        random_table_step(draft, dice, index);
        return;
    }
    if (dice.percent(25)) {
        random_recurrence_step(draft, dice, index);
        return;
    }
    if (dice.percent(10)) {
        random_pass_step(draft, dice, index);
        return;
    }
    if (dice.percent(15)) {
        random_algebra_step(draft, dice, index);
        return;
    }
    if (dice.percent(6)) {
        draft.apply("run_ahead", {index, size(), dice.pick({1, 3, 20}), dice.pick({1, 2, 100})});
        return;
    }
    if (dice.percent(10)) {
        draft.attempt("", [&] { draft.apply("tabulate", {index}); });
        const Expr nest =
            dice.percent(50) ? index : draft.apply("precompute", {index, size(), dice.between(0, 1)})[1];
        draft.apply("contract",
                    {nest, dice.pick({2, 4}), dice.between(1, 3), dice.between(1, 3), size(), size(),
                     dice.between(1, 3), dice.pick({1, 2, 7}), dice.pick({0, 50}), size(), 0});
        return;
    }
    switch (site.stmt().as<Declare>() != nullptr && dice.percent(30) ? 16 : dice.between(-3, 18)) {
        case -3: draft.apply(dice.pick({"check_ahead", "unroll_swaps"}), {index}); break;
        case -2: draft.apply("slide", {declared(rest), index, size(), dice.between(1, 2)}); break;
        case -1: draft.apply("tile_in_time", {index, size(), size(), size()}); break;
        case 0: draft.apply("split", {index, size()}); break;
        case 1: draft.apply("unroll", {(draft.apply("split_exactly", {index, size()}), index)}); break;
        case 2: draft.apply("cut", {index, dice.percent(50) ? loop.begin + 1 : loop.end - size()}); break;
        case 3: draft.apply("specialise", {index, lt(size(), loop.end)}); break;
        case 4: draft.apply("skew", {inner, index, dice.pick({1, 1, 2, -1})}); [[fallthrough]];
        case 5:
        case 6: draft.apply("interchange", {index, inner}); break;
        case 7: draft.apply("skew", {inner, index, dice.pick({1, 2})}); [[fallthrough]];
        case 8: draft.apply("tile", {index, size(), inner, size()}); break;
        case 9: draft.apply("shift", {following(), dice.between(-1, 2)}); [[fallthrough]];
        case 10: draft.apply("fuse", {index, following()}); break;
        case 11: draft.apply("distribute", {index, dice.pick({1, 1, 2})}); break;
        case 12: draft.apply("unroll_and_jam", {index, dice.pick({2, 3, 4})}); break;
        case 13: draft.apply(dice.pick({"map", "parallelise", "vectorise", "vectorise"}), {index}); break;
        case 14:
            draft.apply("pack", dice.percent(50) ? Exprs{index, array} : Exprs{index, array, 1, 0});
            break;
        case 15: draft.apply("buffer", {index, array}); break;
        case 16: draft.apply("compute_at", {declared(rest), index}); break;
        case 17: draft.apply("expand", {index, declared(loop.body)}); break;
        default: draft.apply("reorder", {index, inside.size() > 1 ? inside[1] : index, index, inner}); break;
    }
}

}  // namespace

std::string random_nest(uint64_t seed, bool only_recurrences) {
    return NestWriter(seed).program(only_recurrences);
}

std::vector<Scalars> boundary_sizes(uint64_t seed) {
    Dice dice(~seed);
    const auto around = [&](std::initializer_list<int> boundaries) {
        return dice.pick(boundaries) + dice.between(-1, 1);
    };
    std::vector<Scalars> sizes;
    for (const int longest : {-1, 0, 1, 2}) {
        std::array<int, 3> extents{};
        for (int axis = 0; axis < 3; axis++)
            extents[axis] = axis == longest ? around({16, 24, 32, 48, 64})
                            : longest < 0   ? around({8, 12, 16})
                                            : around({1, 2, 4, 8});
        sizes.push_back({{"n", extents[0]},
                         {"m", extents[1]},
                         {"k", extents[2]},
                         {"size", std::ranges::max(extents) + dice.between(4, 5)}});
    }
    return sizes;
}

schedule::Strategy random_strategy(uint64_t seed) {
    return [dice = std::make_shared<Dice>(seed)](schedule::Draft& draft) {
        int wanted = dice->between(1, 5);
        for (int tries = 0; tries < 24 && wanted > 0; tries++)
            wanted -= draft.attempt("", [&] { random_step(draft, *dice); }) ? 1 : 0;
    };
}

}  // namespace thalweg::harness
