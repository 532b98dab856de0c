#include "schedule/random_contractions.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/dice.h"

namespace thalweg::harness {
namespace {

using fmt::format;
using std::string;
using Strings = std::vector<string>;

class NearContraction {
public:
    explicit NearContraction(uint64_t seed) : dice_(seed), is_real_(dice_.percent(20)) {}

    Program program() {
        for (const char* index : {"i", "j", "k"}) order_.emplace_back(index);
        const int form = dice_.between(0, 2);
        for (int swaps = form == 0 ? 2 : 0; swaps > 0; swaps--)
            std::swap(order_[dice_.between(0, 2)], order_[dice_.between(0, 2)]);
        if (form == 2 && dice_.percent(50)) std::swap(order_[1], order_[2]);
        for (size_t depth = 0; depth < order_.size(); depth++) ranges_[order_[depth]] = range(depth);
        string body = form == 0 ? in_place() : form == 1 ? in_a_register() : in_a_row();
        if (dice_.percent(30))
            body += format("for u in 0..n {{ for v in 0..m {{ {} = c[u, v] + {} }} }}\n", written({"u", "v"}),
                           element({"u", "v"}));
        return program_with(body, is_real_ ? "f64" : "i64");
    }

private:
    string range(size_t depth) {
        const string end = order_[depth] == "i" ? "n" : order_[depth] == "j" ? "m" : "d";
        if (depth == 0 || dice_.percent(75)) return format("{}..{}", dice_.pick({0, 0, 1}), end);
        const string outer = order_[dice_.between(0, static_cast<int>(depth) - 1)];
        return dice_.pick<string>(
            {"0.." + outer, format("0..{} + 1", outer), format("{} + 1..{}", outer, end),
             format("{0}..min({0} + 3, {1})", outer, end), format("0..{} - {}", end, outer)});
    }

    // Real operands stay as they were, so that their sums are exact in any order.
    string written(const Strings& indices) {
        return pair(
            is_real_ || dice_.percent(75) ? dice_.pick<string>({"c", "e"}) : dice_.pick<string>({"a", "b"}),
            indices);
    }
    string element(const Strings& indices) { return pair(dice_.pick<string>({"a", "b", "c", "e"}), indices); }
    string pair(const string& array, Strings indices) {
        while (indices.size() < 2) indices.emplace_back("0");
        if (dice_.percent(25)) std::swap(indices[0], indices.back());
        return format("{}[{}, {}]", array, indices[0], dice_.percent(8) ? "1 % size" : indices[1]);
    }

    string stray(const Strings& indices) {
        if (!dice_.percent(12)) return "";
        const string target = written(indices);
        return format("{} {} {} + 1\n", target, dice_.pick({"=", "=", "+="}), element(indices));
    }

    string loop(const string& index, const Strings& outer, const string& body) {
        Strings indices = outer;
        indices.push_back(index);
        const string before = stray(indices);
        return format("for {} in {} {{\n{}{}{}}}\n", index, ranges_[index], before, body, stray(indices));
    }

    // Another loop over the columns. `body` is written in j.
    string columns(const string& name, string body) {
        const string range = ranges_["j"].find('k') == string::npos ? ranges_["j"] : "0..m";
        body = stray({"i", "j"}) + body + stray({"i", "j"});
        std::ranges::replace(body, 'j', name[0]);
        return format("for {} in {} {{\n{}}}\n", name, range, body);
    }

    string step(const string& total) {
        const auto operand = [&](const string& usual, const Strings& indices) {
            return pair(!is_real_ && dice_.percent(12) ? "c" : usual, indices);
        };
        const string left = operand("a", {dice_.percent(8) ? "k" : "i", "k"});
        const string term =
            format("{}{} * {}", left, dice_.percent(25) ? " * 2" : "", operand("b", {"k", "j"}));
        return is_real_ || dice_.percent(50) ? format("{} += {}\n", total, term)
                                             : format("{0} = {0} * 3 + {1}\n", total, term);
    }

    string start() { return dice_.percent(60) ? "0" : element({"i", "j"}); }
    string use(const string& total) {
        const string target =
            dice_.percent(60) ? "c[i, j]" : written(dice_.percent(70) ? Strings{"i", "j"} : Strings{"i"});
        return format("{} = {}{}\n", target, total, dice_.percent(50) ? " - " + element({"i", "j"}) : "");
    }

    string in_place() {
        string inner = loop(order_[1], {order_[0]}, loop(order_[2], {order_[0], order_[1]}, step("c[i, j]")));
        if (order_[0] == "i" && dice_.percent(50))
            inner = columns("p", format("c[i, j] = {}\n", start())) + inner;
        if (order_[0] == "i" && dice_.percent(40)) inner += columns("q", use("c[i, j]"));
        return loop(order_[0], {}, inner);
    }

    string in_a_register() {
        string body = format("declare s: {}\ns = {}\n", is_real_ ? "f64" : "i64", start());
        body += loop("k", {"i", "j"}, step("s"));
        for (int uses = dice_.pick({1, 1, 2}); uses > 0; uses--) body += use("s");
        return loop("i", {}, loop("j", {"i"}, body));
    }

    string in_a_row() {
        string body =
            format("declare t: {}[size]\nfor z in 0..size {{ t[z] = 5 }}\n", is_real_ ? "f64" : "i64");
        if (ranges_["j"].find('k') == string::npos && dice_.percent(70)) body.erase(body.find("for z"));
        body += columns("p", format("t[j] = {}\n", start()));
        body += loop(order_[1], {"i"}, loop(order_[2], {"i", order_[1]}, step("t[j]")));
        return loop("i", {}, body + columns("q", use("t[j]")));
    }

    Dice dice_;
    bool is_real_;
    Strings order_;
    std::map<string, string> ranges_;
};

}  // namespace

Program program_with(const string& body, const string& type) {
    return parse(
        format("function f(n: i64, m: i64, d: i64, size: i64, a: {0}[size, size], b: {0}[size, size], "
               "c: {0}[size, size], e: {0}[size, size]) {{\n"
               "guard (0 <= n) & (n < size) & (0 <= m) & (m < size) & (0 <= d) & (d < size) & (size <= "
               "100000)\n{1}\n}}",
               type, body));
}

Scalars sizes(int n, int m, int d) {
    return {{"n", n}, {"m", m}, {"d", d}, {"size", std::max({n, m, d}) + 1}};
}

Program near_contraction(uint64_t seed) {
    return NearContraction(seed).program();
}

}  // namespace thalweg::harness
