// Random maps whose iterations take different paths: loops of any length, exits, checks and arrays of their
// own.
#include <fmt/format.h>

#include "support/dice.h"
#include "targets/emulator.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

using fmt::format;
using std::string;

class DivergentWriter {
public:
    explicit DivergentWriter(uint64_t seed) : dice_(seed), may_fail_(dice_.percent(45)) {}

    // A map that may fail writes no parameter, so its results go through a temporary.
    string program() {
        string body = "declare own: stack i64[3]\nfor o in 0..3 { own[o] = i + o }\n" + declare();
        body += declare();
        body += block(0);
        body += format("t[i] = {} + own[1]\n", dice_.pick(registers_));
        return format(
            "function f(n: i64, a: i64[n] readonly, x: f32[n] readonly, out: i64[n]) -> (total: i64, bins: "
            "i64) {{\n"
            "total = 0\ndeclare t: i64[n]\ndeclare h: i64[5]\nfor z in 0..5 {{ h[z] = 0 }}\n"
            "map{} i in 0..n {{\n{}}}\nfor j in 0..n {{ out[j] = t[j] }}\n"
            "bins = h[0] + 3 * h[1] + 7 * h[2] + 11 * h[3] + 13 * h[4]\n}}",
            dice_.percent(80) ? "(vector)" : "", body);
    }

private:
    string fresh(std::string_view hint) { return format("{}{}", hint, count_++); }

    string operand() {
        const string local = dice_.pick(dice_.percent(25) ? indices_ : registers_);
        return dice_.pick<string>(
            {local, local, local, "a[i]", format("a[{} % n]", local), format("own[{} % 3]", local)});
    }

    string value() {
        return format("({} {} {})", operand(), dice_.pick({"+", "-", "^", "* 3 +"}), operand());
    }

    string condition() {
        return dice_.pick<string>({format("{} % {} == 1", value(), dice_.between(2, 5)),
                                   format("{} < {}", operand(), operand()), "x[i] > 0.0",
                                   format("{} % 2 == 0", dice_.percent(50) ? "n" : indices_.back())});
    }

    string declare() {
        const string name = fresh("r");
        const string start = registers_.empty() ? "a[i] + i" : dice_.percent(50) ? "n" : value();
        registers_.push_back(name);
        return format("declare {0}: i64\n{0} = {1}\n", name, start);
    }

    string block(int depth) {
        const size_t known = registers_.size();
        string text = depth > 0 && dice_.percent(30) ? declare() : "";
        for (int count = dice_.between(1, 3); count > 0; count--) text += statement(depth);
        registers_.resize(known);
        return text;
    }

    string labelled(int depth) {
        const string label = labels_.emplace_back(fresh("out"));
        const string index = fresh("k");
        string text;
        if (dice_.percent(25)) {
            text = format("{}: do {{\n{}}}\n", label, block(depth + 1));
        } else if (dice_.percent(35)) {
            const string limit = operand();
            text = format("declare {0}: i64\n{0} = {1} % 5\n{2}: while {0} > 0 {{\n{0} = {0} - 1\n{3}}}\n",
                          index, limit, label, block(depth + 1));
        } else {
            const string range = dice_.pick<string>({"0..3", "0..i % 4", "i..i + 2", "i % 3..4"});
            indices_.push_back(index);
            text = format("{}: for {} in {} {{\n{}}}\n", label, index, range, block(depth + 1));
            indices_.pop_back();
        }
        labels_.pop_back();
        return text;
    }

    string statement(int depth) {
        const int kind = dice_.between(0, 11);
        if (kind < 3 && depth < 3) return labelled(depth);
        const string test = condition();
        if (kind == 3 && depth < 3) {
            const string then = block(depth + 1);
            return format("if {} {{\n{}}} else {{\n{}}}\n", test, then,
                          dice_.percent(50) ? block(depth + 1) : "");
        }
        const string result =
            dice_.percent(30) ? format("({} + 1)", dice_.percent(50) ? indices_.back() : registers_.back())
                              : value();
        const string store = format("{} = {}\n", dice_.pick(registers_), result);
        if (kind < 6 && !labels_.empty())
            return format("if {} {{\n{}exit {}\n}}\n", test, store, dice_.pick(labels_));
        if (kind < 8 && may_fail_)
            return format("check {} % 41 != 7 else ValueError(\"{} at {{}}: {{}}\", i, {})\n", result,
                          count_++, result);
        if (kind == 8)
            return dice_.percent(50) ? format("total += {}\n", result) : format("h[{} % 5] += i\n", result);
        return kind == 9 ? format("own[{} % 3] = {}\n", operand(), result) : store;
    }

    Dice dice_;
    bool may_fail_;
    std::vector<string> registers_;
    std::vector<string> indices_{"i"};
    std::vector<string> labels_;
    int count_ = 0;
};

TEST(DivergentMaps, AgreeWithTheInterpreter) {
    int vectorised = 0;
    const std::vector<uint64_t> all = seeds(24);
    for (const uint64_t seed : all) {
        const string text = DivergentWriter(seed).program();
        SCOPED_TRACE("seed " + std::to_string(seed) + "\n" + text);
        const Program program = parse(text);
        const Platform& platform =
            seed % 2 == 0 ? usual_platform() : platforms()[seed / 2 % platforms().size()];
        for (const Remark& remark : translate(program, eager_options(platform)).remarks)
            vectorised += remark.location.line == 6 && remark.message.starts_with("vectorised") ? 1 : 0;
        EXPECT_TRUE(compiles_right(program, platform, {{{"n", 0}}, {{"n", 5}}, {{"n", 33}}, {{"n", 71}}},
                                   {.count = 1, .first_seed = seed}));
    }
    EXPECT_GE(3 * vectorised, 2 * std::ssize(all));
}

TEST(DivergentMaps, AgreeOnEmulatedNeon) {
    for (const uint64_t seed : seeds(4)) {
        const Program program = parse(DivergentWriter(seed).program());
        EXPECT_TRUE(agrees_on_neon(program, program, {{{"n", 23}}})) << "seed " << seed;
    }
}

}  // namespace
}  // namespace thalweg::harness
