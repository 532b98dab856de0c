#include "passes/near_misses.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "support/dice.h"

namespace thalweg::harness {
namespace {

using Text = std::string;
using Texts = std::vector<Text>;
using Element = std::function<Text(const Texts&)>;

// Draws are made in statements of their own, since the order in which arguments are evaluated varies.
class Writer {
public:
    explicit Writer(uint64_t seed)
        : dice_(seed), size_(dice_.pick({"n", "n", "3", "4"})), rank_(dice_.between(1, 2)) {}

    Text program() {
        line(
            "function f(n: i64, x: i64, a: i64[{0}], b: i64[{0}], c: i64[{0}]{1}) -> (sum: i64, r: i64, out: "
            "slot i64) {{",
            shape(size_), dice_.pick({"", "", " alias 1"}));
        line("guard n >= 3; guard n <= 40; sum = 1; r = 2");
        for (int count = dice_.between(1, 6); count > 0; count--) statement();
        maps(size_, [&](const Texts& at) { return "sum += " + value(at, size_, 1); });
        if (dice_.percent(70)) line("hold out = {}", array());
        return text_ + "}\n";
    }

private:
    struct Scope {
        Texts arrays = {"c", "b", "a"};
        Texts scalars = {"x", "r", "2"};
        Texts positions = {"0", "1"};  // valid subscripts
        Texts labels;
        int depth = 0;
    };

    struct Selection {
        Text count;
        Texts vectors;
    };

    template <class... Parts>
    void line(fmt::format_string<Parts...> format, Parts&&... parts) {
        text_ += fmt::format(format, std::forward<Parts>(parts)...) + "\n";
    }

    Text fresh(const char* hint) { return hint + std::to_string(++names_); }
    Text shape(const Text& extent) const { return rank_ == 1 ? extent : extent + ", " + extent; }
    static Text element(const Text& array, const Texts& at) {
        return fmt::format("{}[{}]", array, fmt::join(at, ", "));
    }

    Texts each_axis(const std::function<Text()>& make) const {
        Texts parts;
        for (int axis = 0; axis < rank_; axis++) parts.push_back(make());
        return parts;
    }
    Texts indices() {
        return each_axis([&] { return fresh("i"); });
    }

    // Mostly one of the newest.
    Text array() {
        const int last = static_cast<int>(scope_.arrays.size()) - 1;
        return scope_.arrays[dice_.between(dice_.percent(60) ? std::max(last - 1, 0) : 0, last)];
    }

    Text one_element() {
        const Text name = array();
        return element(name, each_axis([&] { return dice_.pick(scope_.positions); }));
    }

    Texts near(Texts at, const Text& extent) {
        if (dice_.percent(12)) std::ranges::reverse(at);
        for (Text& index : at) {
            if (dice_.percent(6)) {
                index = dice_.pick(scope_.positions);
            } else if (dice_.percent(5)) {
                index = size_ + " - 1 - " + index;
            } else if (extent != size_) {
                index += dice_.pick({" + 1", " + 1", " + 1", "", " + 2"});
            }
        }
        return at;
    }

    Text value(const Texts& at, const Text& extent, int depth = -1) {
        if (depth < 0) depth = dice_.pick({0, 1, 1, 2});
        if (depth == 0 && dice_.percent(15)) return dice_.pick(scope_.scalars);
        if (depth == 0) {
            const Text name = array();
            return element(name, near(at, extent));
        }
        const Text left = value(at, extent, depth - 1);
        const Text right = dice_.percent(70) ? value(at, extent, depth - 1) : "3";
        return fmt::format("({} {} {})", left, dice_.pick({"+", "+", "-", "*", "^"}), right);
    }

    void nest(const char* kind, Texts order, const Text& extent, const Text& body, bool shuffled = false) {
        if (shuffled) std::rotate(order.begin(), order.begin() + dice_.between(0, rank_ - 1), order.end());
        for (const Text& index : order) text_ += fmt::format("{} {} in 0..{} {{ ", kind, index, extent);
        line("{} {}", body, Text(order.size(), '}'));
    }

    void maps(const Text& extent, const Element& body) {
        const Texts at = indices();
        nest("map", at, extent, body(at));
    }

    Text temporary(const Text& extent, const Element& compute, const char* type = "i64") {
        const Text name = fresh("t");
        line("declare {}: {}[{}]", name, type, shape(extent));
        maps(extent, [&](const Texts& at) { return element(name, at) + " = " + compute(at); });
        return name;
    }
    Text temporary() {
        return temporary(size_, [&](const Texts& at) { return value(at, size_); });
    }

    void assign(const Text& target, bool adds) {
        const Text extent = dice_.percent(50) ? size_ : size_ + " - 2";
        const Text offset = extent == size_ ? "" : dice_.pick({" + 1", " + 1", "", " + 2"});
        const auto place = [&](Texts at) {
            for (Text& index : at) index += offset;
            return element(target, at);
        };
        const Text source = temporary(
            extent, [&](const Texts& at) { return (adds ? place(at) + " + " : "") + value(at, extent); });
        maps(extent, [&](const Texts& at) { return place(at) + " = " + element(source, at); });
    }

    void fill_then_assign() {
        const Text name = temporary(size_, [&](const Texts& at) { return value(at, size_, 0); });
        if (dice_.percent(20)) scope_.arrays.push_back(name);
        assign(name, false);
        scope_.arrays.push_back(name);
    }

    Text reduce(const char* combiner, const Element& term) {
        const Text total = fresh("total");
        const Text result = fresh("v");
        line("declare {0}: i64; {0} = 0", total);
        maps(size_, [&](const Texts& at) { return total + combiner + term(at); });
        line("let {} = {}", result, total);
        return result;
    }

    void reduction() {
        const char* combiner = dice_.pick({" += ", " += ", " max= "});
        const Text result =
            reduce(combiner, [&](const Texts& at) { return value(at, size_, dice_.between(0, 1)); });
        scope_.scalars.push_back(result);
    }

    void product() {
        Text result;
        if (rank_ == 2 && dice_.percent(40)) {
            result = fresh("t");
            const Text left = array();
            line("declare {0}: i64[{1}]; library matmul({0}, {2}, {3})", result, shape(size_), left, array());
        } else {
            result = temporary(size_, [](const Texts&) { return "0"; });
            Texts order = indices();
            const Text target = element(result, order);
            Texts summed = order;
            summed.back() = order.emplace_back(fresh("k"));
            nest("map", order, size_, target + " += " + value(summed, size_, 1), true);
        }
        if (dice_.percent(20)) poke();
        if (dice_.percent(60))
            maps(size_, [&](const Texts& at) { return element(array(), at) + " = " + element(result, at); });
        if (dice_.percent(40)) scope_.arrays.push_back(result);
    }

    Selection select(const Text& source) {
        const Text mask =
            temporary(size_, [&](const Texts& at) { return element(source, at) + " > 0"; }, "bool");
        const Text count = reduce(" += ", [&](const Texts& at) { return "i64(" + element(mask, at) + ")"; });
        const Texts vectors = indices();
        for (const Text& vector : vectors) line("declare {}: i64[{}]", vector, count);
        line("library nonzero({}, {})", mask, fmt::join(vectors, ", "));
        return {count, vectors};
    }

    void filter() {
        const auto selected = [](Texts vectors, const Text& k) {
            for (Text& vector : vectors) vector = element(vector, {k});
            return vectors;
        };
        const Text source = array();
        const Selection read = select(source);
        const Text packed = fresh("t");
        const Text k = fresh("k");
        line("declare {0}: i64[{1}]; map {2} in 0..{1} {{ {0}[{2}] = {3} }}", packed, read.count, k,
             value(selected(read.vectors, k), size_));
        if (dice_.percent(30)) poke();
        const Selection written = dice_.percent(50) ? select(source) : read;
        line(R"(check {0} == {1} | {0} == 1 else ValueError("shape"))", read.count, written.count);
        const Text l = fresh("k");
        line("map {0} in 0..{1} {{ {2} = {3}[{0} * i64({4} != 1)] }}", l, written.count,
             element(array(), selected(written.vectors, l)), packed, read.count);
    }

    void twice() {
        const Dice before = dice_;
        const Text first = temporary();
        if (dice_.percent(40)) poke();
        const Dice after = std::exchange(dice_, before);
        const Text second = temporary();
        dice_ = after;
        scope_.arrays.insert(scope_.arrays.end(), {first, second});
    }

    void poke() {
        const Text target = dice_.percent(75) ? one_element() : "r";
        line("{} = {} + 1", target, one_element());
    }

    void leave() {
        const Text tested = one_element();
        if (!scope_.labels.empty() && dice_.percent(60)) {
            line("if {} > 3 {{ exit {} }}", tested, dice_.pick(scope_.labels));
        } else {
            line(R"(check {} != 5 else ValueError("five"))", tested);
        }
    }

    void view() {
        const Text name = fresh("w");
        const Text strides = rank_ == 2 && dice_.percent(50) ? " strides [1, " + size_ + "]" : "";
        line("view {}: i64[{}]{} of {}", name, shape(size_), strides, array());
        scope_.arrays.push_back(name);
    }

    void element_loops() {
        const Texts at = indices();
        const Text extent = dice_.percent(50) ? size_ : size_ + " - 2";
        scope_.arrays.push_back(array());
        const Text place = element(scope_.arrays.back(), near(at, extent));
        Text body = place + " = " + place + " + " + value(at, extent);
        if (dice_.percent(50)) body = fmt::format("if {} > 0 {{ {} }}", value(at, extent, 0), body);
        nest("for", at, extent, body, true);
    }

    void scalar_nest() {
        const Text i = fresh("i");
        const Text j = fresh("i");
        const Text own = fresh("own");
        Texts at = dice_.percent(50) ? Texts{i, j} : Texts{j, i};
        at.resize(rank_);
        const Text term = value(at, size_);
        const char* step = dice_.pick({"{0} = {0} + {1}", "{0} = {0} * 3 + {1}",
                                       "if {0} < {1} {{ {0} = {1} }}", "if {1} > 0 {{ {0} = 2 }}"});
        const Text target = dice_.percent(50) ? "r" : element(array(), Texts(rank_, i));
        line("for {0} in 0..{1} {{ declare {2}: i64; {2} = {3}; for {4} in 0..{1} {{ {5} }}; {6} = {2} }}", i,
             size_, own, dice_.pick({"r", "0"}), j, fmt::format(fmt::runtime(step), own, term), target);
    }

    void inside(const Text& head, const std::function<void()>& body) {
        const Scope outer = scope_;
        scope_.depth++;
        line("{} {{", head);
        body();
        line("}}");
        scope_ = outer;
    }

    void loop(const Text& trips, const std::function<void()>& body) {
        const Text label = fresh("loop");
        const Text step = fresh("step");
        inside(fmt::format("{}: for {} in 0..{}", label, step, trips), [&] {
            scope_.labels.push_back(label);
            scope_.positions.push_back(step);
            body();
        });
    }

    Texts view_slots(const Texts& slots) {
        Texts views;
        for (const Text& slot : slots)
            line("view {}: i64[{}] of {}", views.emplace_back(fresh("w")), shape(size_), slot);
        scope_.arrays.insert(scope_.arrays.end(), views.rbegin(), views.rend());
        return views;
    }

    void carry() {
        const Texts slots = {fresh("slot"), fresh("slot")};
        for (const Text& slot : slots) line("declare {0}: slot i64; hold {0} = {1}", slot, array());
        loop(dice_.percent(50) ? "3" : size_ + " - 3", [&] {
            const Texts old = view_slots(slots);
            if (dice_.percent(30)) statement();
            Texts next = {old[1], old[0]};
            if (dice_.percent(50)) {
                assign(old[1], false);
            } else {
                next[0] = temporary();
                next[1] = dice_.percent(60) ? temporary() : dice_.pick({next[0], old[0]});
            }
            line("hold {} = {}; hold {} = {}", slots[0], next[0], slots[1], next[1]);
        });
        view_slots(slots);
    }

    void statement() {
        const auto several = [&] {
            for (int count = dice_.between(1, 3); count > 0; count--) statement();
        };
        const auto add_to_array = [&] { assign(array(), true); };
        const auto assign_array = [&] {
            const Text target = array();
            assign(target, dice_.percent(30));
        };
        switch (dice_.between(0, scope_.depth < 2 ? 22 : 16)) {
            case 0:
            case 1:
            case 2: scope_.arrays.push_back(temporary()); break;
            case 3:
            case 4: assign_array(); break;
            case 5: fill_then_assign(); break;
            case 6: reduction(); break;
            case 7:
            case 8: product(); break;
            case 9: filter(); break;
            case 10: twice(); break;
            case 11: poke(); break;
            case 12: leave(); break;
            case 13: view(); break;
            case 14: element_loops(); break;
            case 15:
            case 16: scalar_nest(); break;
            case 17: loop("3", add_to_array); break;
            case 18: inside("if " + one_element() + " > 0", several); break;
            case 19:
            case 20: carry(); break;
            default: loop(dice_.percent(50) ? "3" : size_, several);
        }
    }

    Dice dice_;
    Text size_;
    int rank_;
    Scope scope_;
    Text text_;
    int names_ = 0;
};

}  // namespace

std::string near_miss_program(uint64_t seed) {
    return Writer(seed).program();
}

}  // namespace thalweg::harness
