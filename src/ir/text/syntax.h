// What the printer and the parser of the text form must agree on.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "ir/op.h"

namespace thalweg::text {

constexpr int version = 1;

// From loosest to tightest. Comparisons do not chain; the others group to the left.
enum class Precedence : uint8_t { Any, Or, Xor, And, Comparison, Shift, Sum, Product, Unary };

constexpr Precedence tighter(Precedence precedence) {
    return static_cast<Precedence>(static_cast<int>(precedence) + 1);
}

struct Infix {
    std::string_view symbol;
    Op op;
    Precedence precedence;
    bool swapped = false;
};

// The printer takes the first row of an operation.
constexpr std::array<Infix, 17> infixes{{
    {"|", Op::Or, Precedence::Or},
    {"^", Op::Xor, Precedence::Xor},
    {"&", Op::And, Precedence::And},
    {"==", Op::Eq, Precedence::Comparison},
    {"!=", Op::Ne, Precedence::Comparison},
    {"<", Op::Lt, Precedence::Comparison},
    {"<=", Op::Le, Precedence::Comparison},
    {">", Op::Lt, Precedence::Comparison, true},
    {">=", Op::Le, Precedence::Comparison, true},
    {"<<", Op::Shl, Precedence::Shift},
    {">>", Op::Shr, Precedence::Shift},
    {"+", Op::Add, Precedence::Sum},
    {"-", Op::Sub, Precedence::Sum},
    {"*", Op::Mul, Precedence::Product},
    {"/", Op::Div, Precedence::Product},
    {"//", Op::FloorDiv, Precedence::Product},
    {"%", Op::Mod, Precedence::Product},
}};

// How an update by combiner_of() is written, before its "=".
struct Update {
    std::string_view symbol;
    Op op;
};

constexpr std::array<Update, 7> updates{{{"+", Op::Add},
                                         {"*", Op::Mul},
                                         {"&", Op::And},
                                         {"|", Op::Or},
                                         {"^", Op::Xor},
                                         {"min", Op::Min},
                                         {"max", Op::Max}}};

// The row whose `field` is `key`, or null.
template <class Row, size_t size, class Key>
const Row* find_row(const std::array<Row, size>& table, Key Row::* field,
                    const std::type_identity_t<Key>& key) {
    const auto found = std::ranges::find(table, key, field);
    return found == table.end() ? nullptr : &*found;
}

// Words that can start a statement or an expression. As names they go between backquotes.
inline bool is_reserved(std::string_view word) {
    static constexpr std::array<std::string_view, 24> sorted{
        "call", "check",   "declare", "do",     "else", "exit", "false",   "for",
        "fork", "guard",   "hold",    "if",     "inf",  "let",  "library", "map",
        "nan",  "receive", "release", "result", "send", "true", "view",    "while"};
    return std::ranges::binary_search(sorted, word);
}

constexpr bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

constexpr bool is_word_letter(char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' ||
           is_digit(letter);
}

}  // namespace thalweg::text
