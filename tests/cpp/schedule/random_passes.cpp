#include "schedule/random_passes.h"

#include <fmt/format.h>

#include "analysis/nests.h"

namespace thalweg::harness {
namespace {

using fmt::format;
using std::string;

// In the pieces below, `#` stands for the nest's number and `T` for the type.
string filled(const string& text, const string& type, int number) {
    string result;
    for (const char letter : text)
        result += letter == '#' ? std::to_string(number) : letter == 'T' ? type : string(1, letter);
    return result;
}

string bins(Dice& dice) {
    const bool is_plane = dice.percent(25);
    const string datum =
        is_plane ? "a[i#, j#]" : dice.pick<string>({"x[i#]", "x[i#]", "x[i# + 1] * 2", "z[i#]"});
    const string low = dice.pick<string>({"T(c#) - 9", "T(c#) - 9", "T(c# * 2) - 20", "y[c#]", "T(9 - c#)"});
    const string test = dice.pick<string>(
        {format("low# <= {0} & {0} < low# + 1", datum), format("low# < {0} & {0} <= low# + 2", datum),
         format("{} == low#", datum), format("i64({}) == c# - 3", datum), format("low# <= {}", datum),
         format("low# <= {0} & {0} < T(c#) + 30", datum), format("~(low# <= {0} & {0} < low# + 1)", datum)});
    const string term = is_plane ? "b[i#, j#]" : "y[i#]";
    string body = dice.pick<string>(
        {format("if {} {{ s# += {} }}\n", test, term), format("if {} {{ s# max= {} }}\n", test, term),
         format("if {} {{ s# = s# - {} }}\n", test, term),
         format("if {} {{ for q# in 0..k {{ c[c#, q#] += b[i#, q#] }} }}\n", test)});
    body += dice.pick<string>({format("hits# += i64({})\n", test), format("hits# += i64({})\n", test), "", "",
                               format("if {} {{ hits# = i# }}\n", test), "hits# += 1\n"});
    if (is_plane) body = "for j# in 0..k {\n" + body + "}\n";
    return format(
        "for c# in {}..n {{\nlet low# = {}\ndeclare s#: T\ndeclare hits#: i64\ns#, hits# = 1, 0\n"
        "for i# in 0..m {{\n{}}}\nz[c#] = s# + T(hits#)\n}}\n",
        dice.pick({0, 0, 1}), low, body);
}

string steps(Dice& dice) {
    const bool is_plane = dice.percent(40);
    const string state = is_plane ? "a[i#, j#]" : "x[i#]";
    const string other = is_plane ? "b[i#, j#]" : "y[i#]";
    const string operand =
        dice.pick<string>({other, other, other, "z[t#]", "z[i#]", "x[i# + 1]", "c[t#, i#]"});
    const string test =
        dice.pick<string>({format("abs({}) < 12", state), format("abs({}) < 12", state),
                           format("abs({}) < T(t#)", state), format("{} < {}", state, other)});
    string body = dice.pick<string>({format("if {0} {{ {1} = {1} * 2 + {2} }}\n", test, state, operand),
                                     format("{1} = select({0}, {1} + {2}, {1})\n", test, state, operand),
                                     format("{0} = {1} - {0}\n", state, operand)});
    if (dice.percent(50)) {
        const string count = dice.pick<string>(
            {format("if {} {{ {} = T(t#) }}\n", test, other), format("{0} = {0} + 1\n", other)});
        body = dice.percent(50) ? count + body : body + count;
    }
    if (is_plane) body = "for j# in 0..m {\n" + body + "}\n";
    return "for t# in 0..k { for i# in 0..n {\n" + body + "} }\n";
}

string successors(Dice& dice) {
    return format(
        "declare first#: T[n]\nfor p# in 0..n {{ first#[p#] = x[p#] }}\ndeclare u#: slot T\nhold u# = "
        "first#\n"
        "for t# in 0..k {{\nview old#: T[n] of u#\ndeclare new#: T[n]\n"
        "for i# in 0..n {{ new#[i#] = y[i#] - old#[{}]; {} }}\nhold u# = new#\n}}\n"
        "view last#: T[n] of u#\nfor q# in 0..n {{ x[q#] = last#[q#] + first#[q#] }}\n",
        dice.pick({"i#", "i#", "i#", "n - 1 - i#"}),
        dice.pick({"", "z[i#] = old#[i#] + new#[i#]", "old#[i#] = 0"}));
}

}  // namespace

string random_pass(Dice& dice, const string& type, int& count) {
    const int kind = dice.between(0, 5);
    const string text = kind < 3 && count == 0 ? bins(dice) : kind < 5 ? steps(dice) : successors(dice);
    return filled(text, type, count++);
}

void random_pass_step(schedule::Draft& draft, Dice& dice, Expr index) {
    const Stmt stmt = draft.find(index);
    Expr inner = index;
    for (const Stmt& part : stmt.as<Loop>()->body) {
        if (part.as<Loop>() != nullptr) inner = schedule::name_of(part);
    }
    switch (dice.between(0, 6)) {
        case 0: draft.apply("update_in_place", {index}); break;
        case 1: draft.apply("interchange", {index, inner}); [[fallthrough]];
        case 2:
            draft.apply("keep_in_registers", {index});
            draft.attempt("", [&] { draft.apply("stop_when_settled", {index}); });
            break;
        case 3: draft.apply("stop_when_settled", {index}); break;
        default:
            draft.apply("isolate", {index, inner});
            draft.attempt("", [&] {
                dice.percent(70) ? draft.apply("bin", {index, dice.pick({1, 4}), dice.pick({2, 100})})
                                 : draft.apply("compensate", {index, inner});
            });
            break;
    }
}

}  // namespace thalweg::harness
