// Kernels whose threads exchange values within random nests of loops, branches and exits.
#include <fmt/format.h>

#include "gpu/devices.h"
#include "ir/text.h"
#include "support/dice.h"

namespace thalweg::harness {
namespace {

class RandomKernel {
public:
    explicit RandomKernel(uint64_t seed) : dice_(seed) {}

    Program program() {
        return parse(fmt::format(R"(function f(n: i64, m: i64, a: i64[n, 3, 40]) {{
            kernel: map(grid) g in 0..n {{
                declare s: shared i64[40]; declare z: shared i64[40]; declare own: stack i64[40]
                map(block) t in 0..40 {{ s[t], z[t], own[t] = a[g, 1, t], a[g, 2, t], t }}
                {}
                map(block) u in 0..40 {{ a[g, 1, u], a[g, 2, u] = s[39 - u] + own[u], z[39 - u] }}
            }}
        }})",
                                 block(dice_.between(1, 3))));
    }

private:
    std::string fresh(const char* hint) { return hint + std::to_string(names_++); }

    static std::string element(int array, const std::string& position) {
        return std::array{"s[", "z[", "a[g, 0, "}.at(array) + position + "]";
    }

    std::string condition() {
        const std::string value =
            dice_.percent(50) ? element(dice_.between(0, 2), "3") : dice_.pick({"g", "m"});
        return fmt::format("({} & {}) == 0", value, dice_.pick({1, 2}));
    }

    std::string exchange() {
        const std::string t = fresh("t");
        const int from = dice_.between(0, 2);
        const std::string value = element(from, fmt::format("({} + {}) % 40", t, dice_.between(0, 39)));
        const std::string target =
            element((from + dice_.between(1, 2)) % 3, dice_.percent(50) ? t : "39 - " + t);
        std::string work = dice_.percent(30) ? fmt::format("own[{0}] = own[{0}] * 3 + {1}", t, value)
                                             : fmt::format("{} = {} * 5 + own[{}]", target, value, t);
        if (dice_.percent(25)) work = fmt::format("for {} in 0..{} % 3 {{ {} }}", fresh("j"), t, work);
        if (dice_.percent(25)) work = fmt::format("if {} < 17 {{ {} }}", t, work);
        return fmt::format("map(block) {} in 0..40 {{ {} }}", t, work);
    }

    // A statement that an exit may leave.
    std::string labelled(const std::string& head, const std::string& opening, int depth) {
        const std::string label = labels_.emplace_back(fresh("out"));
        const std::string body = block(depth - 1);
        labels_.pop_back();
        return fmt::format("{}: {} {{ {}\n{} }}", label, head, opening, body);
    }

    std::string statement(int depth) {
        const int kind = dice_.between(0, 9);
        if (kind == 0 && !labels_.empty()) {
            const std::string test = condition();
            return fmt::format("if {} {{ exit {} }}", test, dice_.pick(labels_));
        }
        if (depth == 0 || kind < 4) return exchange();
        if (kind < 7) return labelled(fmt::format("for {} in 0..m", fresh("i")), "", depth);
        if (kind == 7) {
            const std::string fuel = fresh("fuel");
            const std::string head = fmt::format("while ({} < 3) & ({})", fuel, condition());
            return fmt::format("declare {0}: i64; {0} = 0\n{1}", fuel,
                               labelled(head, fmt::format("{0} = {0} + 1", fuel), depth));
        }
        const std::string test = condition();
        const std::string then = block(depth - 1);
        return fmt::format("if {} {{ {} }} else {{ {} }}", test, then, kind == 8 ? block(depth - 1) : "");
    }

    std::string block(int depth) {
        std::string text;
        for (int count = dice_.between(1, 3); count > 0; count--) text += statement(depth) + "\n";
        return text;
    }

    Dice dice_;
    int names_ = 0;
    std::vector<std::string> labels_;
};

TEST(GpuBarriers, OrderRandomExchanges) {
    for (const uint64_t seed : seeds(is_under_oclgrind() ? 24 : 8)) {
        const Program program = RandomKernel(seed).program();
        EXPECT_TRUE(offloads_right(program,
                                   {{{"n", 4}, {"m", 3}}, {{"n", 4}, {"m", 2}}, {{"n", 2}, {"m", 0}}},
                                   {.count = 1}, usual_plans()))
            << "seed " << seed << "\n"
            << to_brief_text(program);
    }
}

}  // namespace
}  // namespace thalweg::harness
