#include "ir/text/expr_printer.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "ir/program.h"

namespace thalweg::text {
namespace {

// A tree up to this size is written out wherever it is used.
constexpr int small_tree = 24;
// A path is cut each time its depth passes a multiple of this.
constexpr int depth_band = 24;

template <class... Number>
std::string digits(Number... number) {
    std::array<char, 32> buffer{};
    return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), number...).ptr};
}

std::string spell_real(double value, Scalar type) {
    if (std::isnan(value)) {
        const auto bits = std::bit_cast<uint64_t>(value);
        if (bits == std::bit_cast<uint64_t>(std::numeric_limits<double>::quiet_NaN())) return "nan";
        return "nan(0x" + digits(bits, 16) + ")";
    }
    if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
    std::string text = digits(value);
    if (type != Scalar::F64) {
        // The shorter spelling is read as an f64 first, and rounding twice can miss.
        const std::string shorter = digits(static_cast<float>(value));
        double read = 0;
        std::from_chars(shorter.data(), shorter.data() + shorter.size(), read);
        if (Constant::of_real(type, read).real == value) text = shorter;
    }
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string spell_constant(const Constant& value) {
    const Scalar type = value.type;
    if (type == Scalar::Bool) return value.integer != 0 ? "true" : "false";
    if (is_complex(type)) {
        return "complex(" + spell_constant({real_part(type), 0, value.real}) + ", " +
               spell_constant({real_part(type), 0, value.imag}) + ")";
    }
    std::string text;
    if (is_float(type)) {
        text = spell_real(value.real, type);
    } else {
        text = type == Scalar::U64 ? digits(static_cast<uint64_t>(value.integer)) : digits(value.integer);
    }
    return type == Scalar::I64 || type == Scalar::F64 ? text
                                                      : std::string(to_string(type)) + "(" + text + ")";
}

}  // namespace

void print_quoted(std::string& out, std::string_view text, char quote) {
    out += quote;
    for (const char letter : text) {
        const auto code = static_cast<unsigned char>(letter);
        if (letter == '\n') {
            out += "\\n";
        } else if (code < 0x20 || code == 0x7f) {
            out += (code < 0x10 ? "\\x0" : "\\x") + digits(code, 16);
        } else {
            if (letter == quote || letter == '\\') out += '\\';
            out += letter;
        }
    }
    out += quote;
}

void print_name(std::string& out, Name name) {
    const std::string& text = name.text();
    if (name && !is_digit(text[0]) && std::ranges::all_of(text, is_word_letter) && !is_reserved(text)) {
        out += text;
    } else {
        print_quoted(out, text, '`');
    }
}

void ExprPrinter::declare(Name name, Type type) {
    if (type.lanes != 1) register_lanes_[name] = type.lanes;
}

void ExprPrinter::count(Expr expr) {
    if (expr->size <= small_tree) return;
    const auto [use, first] = uses_.try_emplace(expr);
    if (!first) {
        use->second.named = true;
        return;
    }
    const auto count_part = [&](Expr part) {
        count(part);
        const int band = (part->depth - 1) / depth_band;
        if (band != 0 && band != (expr->depth - 1) / depth_band) uses_[part].named = true;
    };
    for (const Expr operand : expr->operands) count_part(operand);
    if (expr->mask) count_part(expr->mask);
}

void ExprPrinter::count_written(Expr expr) {
    if (expr->size <= small_tree || !uses_[expr].named) return;
    for (const Expr operand : expr->operands) count(operand);
    if (expr->mask) count(expr->mask);
}

void ExprPrinter::print(std::string& out, Expr expr, Precedence context) {
    const auto found = expr->size <= small_tree ? uses_.end() : uses_.find(expr);
    if (found == uses_.end() || !found->second.named) {
        print_node(out, expr, context);
        return;
    }
    int& number = found->second.number;
    if (number == 0) {
        std::string body;
        print_node(body, expr, Precedence::Any);
        number = ++defined_;
        definitions_.push_back("$" + std::to_string(number) + " = " + body);
    }
    out += '$';
    out += std::to_string(number);
}

void ExprPrinter::print_list(std::string& out, const Exprs& exprs) {
    for (size_t i = 0; i < exprs.size(); i++) {
        if (i > 0) out += ", ";
        print(out, exprs[i]);
    }
}

std::vector<std::string> ExprPrinter::take_definitions() {
    return std::exchange(definitions_, {});
}

void ExprPrinter::print_node(std::string& out, Expr expr, Precedence context) {
    switch (expr->kind) {
        case ExprKind::Constant: out += spell_constant(expr->constant); return;
        case ExprKind::Variable:
            if (expr == thread_count()) {
                out += "thread_count()";
            } else {
                print_name(out, expr->name);
            }
            return;
        case ExprKind::Load: print_load(out, expr); return;
        case ExprKind::Apply: break;
    }
    if (const Infix* infix = find_row(infixes, &Infix::op, expr->op)) {
        print_infix(out, expr, *infix, context);
    } else if (expr.is(Op::Neg) || expr.is(Op::Not)) {
        out += expr.is(Op::Neg) ? '-' : '~';
        print(out, expr.operand(0), Precedence::Unary);
    } else {
        print_call(out, expr);
    }
}

void ExprPrinter::print_infix(std::string& out, Expr expr, const Infix& infix, Precedence context) {
    const bool bracketed = infix.precedence < context;
    const bool chains = infix.precedence != Precedence::Comparison;
    if (bracketed) out += '(';
    print(out, expr.operand(0), chains ? infix.precedence : tighter(infix.precedence));
    out += ' ';
    out += infix.symbol;
    out += ' ';
    print(out, expr.operand(1), tighter(infix.precedence));
    if (bracketed) out += ')';
}

void ExprPrinter::print_call(std::string& out, Expr expr) {
    const OpInfo& row = info(expr->op);
    out += expr.is(Op::Cast) ? to_string(expr.scalar()) : row.name;
    out += '(';
    print_list(out, expr->operands);
    if (row.yields == Yields::Given && !expr.is(Op::Cast)) {
        out += ", ";
        out += expr.is(Op::Bitcast) ? std::string(to_string(expr.scalar())) : digits(expr.type().lanes);
    }
    out += ')';
}

void ExprPrinter::print_load(std::string& out, Expr expr) {
    print_name(out, expr->name);
    const auto declared = register_lanes_.find(expr->name);
    int implied = declared == register_lanes_.end() ? 1 : declared->second;
    if (expr->size == 1 && expr.type().lanes == implied) return;
    out += '[';
    print_list(out, expr->operands);
    for (const Expr subscript : expr->operands) implied = std::max(implied, subscript.type().lanes);
    if (expr->mask) {
        out += expr->operands.empty() ? "if " : " if ";
        print(out, expr->mask);
        implied = std::max(implied, expr->mask.type().lanes);
    }
    if (implied != expr.type().lanes) out += "; " + digits(expr.type().lanes);
    out += ']';
}

}  // namespace thalweg::text
