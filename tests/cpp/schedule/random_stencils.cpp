#include "schedule/random_stencils.h"

#include <fmt/format.h>

#include <functional>

#include "support/dice.h"

namespace thalweg::harness {
namespace {

using fmt::format;
using std::string;

enum class Edge : uint8_t { Inside, Periodic, Clamped };

class StencilWriter {
public:
    explicit StencilWriter(uint64_t seed)
        : dice_(seed),
          type_(dice_.pick<string>({"f64", "f32", "i64", "i32"})),
          is_flat_(dice_.percent(30)),
          shape_(format("{}[{}]", type_, is_flat_ ? "n" : "n, m")) {}

    string program() {
        const int kind = dice_.between(0, 9);
        string body = kind < 3 ? pipeline() : kind < 7 ? time_loop() : swaps();
        body = declare("kept") + copy("kept", "b") + before_ + body;
        if (dice_.percent(30)) body += copy("b", "kept");
        return format(
            "function f(n: i64, m: i64, k: i64, a: {0}, b: {0}, c: {0}{1}, log: {2}[m]) -> (total: {2}) {{\n"
            "guard (4 <= n) & (4 <= m) & (-9 <= k) & (k <= 1000)\ntotal = 0\n{3}}}",
            shape_, dice_.percent(6) ? " alias 0" : "", type_, body);
    }

private:
    using Body = std::function<string(const string& i, const string& j)>;

    string fresh(std::string_view hint) { return format("{}{}", hint, count_++); }
    string at(const string& name, const string& i, const string& j) const {
        return is_flat_ ? format("{}[{}]", name, i) : format("{}[{}, {}]", name, i, j);
    }
    static string loop(const string& index, const string& range, const string& body) {
        return format("for {} in {} {{\n{}}}\n", index, range, body);
    }

    string nest(int margin, const Body& body) {
        const string i = fresh("i");
        const string j = fresh("j");
        const string inner = is_flat_ ? body(i, j) : loop(j, format("{0}..m - {0}", margin), body(i, j));
        return loop(i, format("{0}..n - {0}", margin), inner);
    }

    string near(const string& index, const char* extent, int reach, Edge edge) {
        const string moved = format("{} + {}", index, dice_.between(-reach, reach));
        if (edge == Edge::Periodic) return format("({}) % {}", moved, extent);
        return edge == Edge::Clamped ? format("min(max({}, 0), {} - 1)", moved, extent) : moved;
    }

    // Floats stay finite, so that a wrong order cannot hide behind an infinity.
    string blend(const string& from, const string& i, const string& j, int reach, Edge edge, int terms) {
        string sum = type_[0] == 'f' ? "1.5" : "1";
        for (int term = 0; term < terms; term++) {
            const string row = near(i, "n", reach, edge);
            sum += dice_.pick<string>({" + ", " - "}) + at(from, row, near(j, "m", reach, edge));
        }
        return format("({}) * {}", sum, type_[0] != 'f' ? "3" : terms > 4 ? "0.0625" : "0.25");
    }

    Edge any_edge() {
        return dice_.pick({Edge::Inside, Edge::Inside, Edge::Inside, Edge::Periodic, Edge::Clamped});
    }

    string sweep(const string& to, const string& from, Edge edge, int terms = 3) {
        const int reach = dice_.pick({1, 1, 2});
        return nest(edge == Edge::Inside ? reach : 0, [&](const string& i, const string& j) {
            return format("{} = {}\n", at(to, i, j), blend(from, i, j, reach, edge, terms));
        });
    }

    string copy(const string& to, const string& from, int margin = 0) {
        return nest(margin, [&](const string& i, const string& j) {
            return format("{} = {}\n", at(to, i, j), at(from, i, j));
        });
    }

    string declare(const string& name) const { return format("declare {}: {}\n", name, shape_); }

    string boundary(const string& name) {
        const auto row = [&] { return dice_.pick<string>({"0", "1", "2", "n - 1", "n - 2", "n - 3"}); };
        const string i = fresh("i");
        if (!is_flat_ && dice_.percent(35))
            return loop(
                i, "0..n",
                format("{0}[{1}, {2}] = {0}[{1}, m - 2]\n", name, i, dice_.pick<string>({"0", "m - 1"})));
        string stores;
        for (int count = dice_.pick({1, 2}); count > 0; count--) {
            const string to = dice_.percent(10) ? "n // 2" : row();
            stores += format("{} = {} + 1\n", at(name, to, i), at(name, dice_.percent(15) ? to : row(), i));
        }
        return is_flat_ ? stores : loop(i, "0..m", stores);
    }

    string maybe_boundaries(const string& name) {
        string text;
        while (dice_.percent(35)) text += boundary(name);
        return text;
    }

    string largest(const string& name) {
        return nest(dice_.pick({0, 1}), [&](const string& i, const string& j) {
            return format("total max= {}\n", at(name, i, j));
        });
    }

    // Into an array that has no rows, from one place in the grid or from two.
    string record() {
        string text;
        for (int count = dice_.pick({1, 1, 2}); count > 0; count--) {
            const string j = is_flat_ ? "1" : fresh("j");
            const string store =
                format("log[{0}] = log[{0}] + {1}\n", j, at("a", dice_.pick<string>({"2", "n // 2"}), j));
            text += is_flat_ ? store : loop(j, "0..m", store);
        }
        return text;
    }

    string in_place(const string& name) {
        const string t = fresh("t");
        if (dice_.percent(40)) {
            const string scratch = dice_.percent(20) ? "kept" : t;
            if (scratch == t) before_ += declare(t) + copy(t, "c");
            const string fill = sweep(scratch, name, any_edge()) + maybe_boundaries(scratch);
            return fill + copy(name, scratch, dice_.pick({0, 0, 1, 1, 2})) +
                   (dice_.percent(10) ? boundary(scratch) : "");
        }
        if (dice_.percent(50)) return declare(t) + copy(t, name) + sweep(name, t, any_edge());
        const string fill = sweep(t, name, dice_.pick({Edge::Periodic, Edge::Clamped}));
        return declare(t) + fill + copy(name, t, dice_.pick({0, 1}));
    }

    string time_loop() {
        string body;
        const bool may_stop = dice_.percent(20);
        for (int count = dice_.between(1, 3); count > 0; count--) {
            const string to = dice_.pick<string>({"a", "b", "c"});
            const string from = dice_.pick<string>({"a", "a", "b"});
            body += to == from || dice_.percent(25) ? in_place(to) : sweep(to, from, any_edge());
            body += maybe_boundaries(to);
            if (may_stop && dice_.percent(60)) body += "left = left - 1\nif left < 0 { exit steps }\n";
        }
        if (dice_.percent(8)) body += largest("a");
        if (dice_.percent(20)) body += record();
        if (may_stop && dice_.percent(50))
            return "declare left: i64; left = k\nsteps: while true {\n" + body +
                   "left = left - 1\nif left < 0 { exit steps }\n}\n";
        if (dice_.percent(20)) {
            const string check =
                format("check step != {} else ValueError(\"step {{}}\", step)\n", dice_.between(0, 6));
            body = dice_.percent(50) ? check + body : body + check;
        }
        return "declare left: i64; left = k\nsteps: " +
               loop("step", dice_.pick<string>({"0..k", "1..k"}), body);
    }

    string swaps() {
        string text = format("declare p: slot {0}; declare q: slot {0}; declare r: slot {0}\n", type_);
        text += format("hold p = a; hold q = {}; hold r = c\n", dice_.percent(10) ? "a" : "b");
        string body = format("view u: {0} of p; view v: {0} of q; view w: {0} of r\n", shape_);
        const int kind = dice_.between(0, 3);
        if (kind < 2) {
            body += declare("t") + sweep("t", "u", dice_.pick({Edge::Periodic, Edge::Clamped})) +
                    copy("v", "t", 1);
            body += maybe_boundaries("v") +
                    (kind == 0 ? "hold p = v; hold q = u\n" : "hold p = v; hold q = w; hold r = u\n");
        } else {
            body += declare("t") + copy("t", kind == 2 ? "u" : "v") + sweep("t", "u", any_edge());
            body += maybe_boundaries(dice_.percent(10) ? "u" : "t") + "hold p = t\n" +
                    (kind == 2 ? "" : "hold q = u\n");
        }
        text += loop("step", "0..k", body) + format("view x: {0} of p; view y: {0} of q\n", shape_);
        // Writing through them shows which arrays they are.
        return text + boundary("y") + declare("z") + copy("z", "x") + boundary("x") + copy("c", "z");
    }

    // Stages with many terms, so that they are not computed again for each reader.
    string pipeline() {
        string text;
        string last = "a";
        for (int count = dice_.between(1, 3); count > 0; count--) {
            const string t = fresh("t");
            text += declare(t);
            const bool is_padded = dice_.percent(30);
            if (is_padded) text += copy(t, "b");
            text += sweep(t, last,
                          is_padded     ? Edge::Inside
                          : last == "a" ? Edge::Periodic
                                        : Edge::Clamped,
                          12);
            if (dice_.percent(15)) text += boundary(t);
            last = t;
        }
        text += sweep(dice_.pick<string>({"c", "c", "c", "b", "a"}), last, any_edge(), 4);
        if (dice_.percent(30)) text += largest(dice_.percent(50) ? last : "c");
        return text + (dice_.percent(30) ? sweep("b", last, Edge::Inside) : "");
    }

    Dice dice_;
    string type_;
    bool is_flat_;
    string shape_;
    string before_;  // the time loop
    int count_ = 0;
};

}  // namespace

std::string random_stencil(uint64_t seed) {
    return StencilWriter(seed).program();
}

}  // namespace thalweg::harness
