#include "codegen/writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "codegen/access.h"
#include "codegen/masks.h"
#include "codegen/operations.h"
#include "codegen/printer.h"
#include "codegen/records.h"
#include "ir/error.h"

namespace thalweg::codegen {
namespace {

// Longer expressions are cut up, which also bounds the nesting that the C compiler meets.
constexpr size_t longest_expression = 120;
constexpr size_t longest_identifier = 40;
constexpr int deepest_indent = 24;

// What must be evaluated first. The ramp in an access is only a pattern, and so is a fold of a mask.
Exprs inputs(Expr expr) {
    if (const Expr mask = folded_mask(expr)) return {mask};
    if (!expr.is(ExprKind::Load) || expr->operands.empty()) return expr->operands;
    Exprs parts = expr.operand(0).is(Op::Ramp) ? expr.operand(0)->operands : expr->operands;
    if (expr->mask) parts.push_back(expr->mask);
    return parts;
}

// GCC 12 turns 0.0 - x into -x when it can see that x is never -0.0, which is wrong for x = 0.0.
bool hides_right_operand(Expr expr) {
    if (!expr.is(Op::Sub) || !is_float(expr.scalar())) return false;
    const Expr right = expr.operand(1);
    return right.is(Op::Cast) || right.is(Op::Abs) || right.is(Op::Select);
}

}  // namespace

std::string Identifiers::fresh(Name name) {
    const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    std::string stem = name.text().substr(0, longest_identifier);
    std::ranges::replace_if(stem, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
    if (stem.empty() || !is_letter(stem[0])) stem = "v" + stem;
    std::string identifier = stem + "_";
    for (size_t n = taken_.size(); !taken_.insert(identifier).second; n++)
        identifier = fmt::format("{}{}_", stem, n);
    return identifier;
}

const std::string& Identifiers::of(Name name) {
    const auto [entry, added] = known_.try_emplace(name);
    if (added) entry->second = fresh(name);
    return entry->second;
}

// Expressions that are evaluated together, with no store between them.
class Writer::Evaluation {
public:
    Evaluation(Writer& writer, const Exprs& roots) : writer_(writer) {
        for (const Expr root : roots) count(root);
    }

    std::string text(Expr expr) {
        if (const auto found = named_.find(expr); found != named_.end()) return found->second;
        std::string text = spell(expr);
        const bool reused = uses_[expr] > 1 && expr->size > 1;
        return reused || text.size() > longest_expression ? name(expr, text) : text;
    }

    // Like text(), but the value is taken now.
    std::string pin(Expr expr) {
        std::string text = this->text(expr);
        return expr->loads && !named_.contains(expr) ? name(expr, text) : text;
    }

    Access access(Expr load, bool pinned) {
        const auto part = [&](Expr expr) { return pinned ? pin(expr) : text(expr); };
        const Expr offset = load.operand(0);
        Access access{load.type(), writer_.use(load->name)};
        if (offset.is(Op::Ramp)) {
            access.base = part(offset.operand(0));
            access.step = part(offset.operand(1));
            access.constant_step = as_integer(offset.operand(1)).value_or(0);
        } else {
            (load.type().lanes > 1 ? access.offsets : access.base) = part(offset);
        }
        if (load->mask) access.mask = part(load->mask);
        return access;
    }

private:
    void count(Expr expr) {
        if (uses_[expr]++ > 0) return;
        for (const Expr part : inputs(expr)) count(part);
    }

    std::string name(Expr expr, const std::string& text) {
        const std::string identifier = writer_.temporary();
        writer_.line(fmt::format("const {} {} = {};", writer_.prelude_.type(expr.type()), identifier, text));
        return named_[expr] = identifier;
    }

    std::string spell(Expr expr) {
        if (expr.is(ExprKind::Constant)) return spell_constant(writer_.prelude_, expr->constant);
        if (expr->operands.empty()) return writer_.use(expr->name);
        if (expr.is(ExprKind::Load)) return spell_load(writer_.prelude_, access(expr, false));
        if (const Expr mask = folded_mask(expr))
            return spell_any(writer_.prelude_, mask.type().lanes, text(mask));
        // A load inside a conditional expression would force a branch.
        const bool eager = expr.is(Op::Select) && expr.type().lanes == 1;
        std::vector<std::string> operands;
        for (const Expr operand : expr->operands) {
            operands.push_back(eager && !operands.empty() && operand->size > 1 ? pin(operand)
                                                                               : text(operand));
        }
        if (hides_right_operand(expr) && !named_.contains(expr.operand(1)))
            operands[1] = name(expr.operand(1), operands[1]);
        return spell_operation(writer_.prelude_, expr, operands);
    }

    Writer& writer_;
    std::unordered_map<Expr, int> uses_;
    std::unordered_map<Expr, std::string> named_;
};

std::string line_directive(const Dialect& dialect, const Location& location) {
    if (!dialect.line_directives) return "";
    const bool is_known = location.line > 0;
    return fmt::format("#line {} {}\n", is_known ? location.line : 1,
                       codegen::quoted(is_known ? location.file.text() : unlocated_file));
}

Location Writer::locate(const Location& location) {
    return location.line > 0 ? std::exchange(location_, location) : location_;
}

void Writer::line(const std::string& text) {
    text_ += line_directive(prelude_.dialect, location_);
    text_.append(std::min(depth_, deepest_indent) * size_t{2}, ' ').append(text).append("\n");
}

void Writer::open(const std::string& head) {
    line(head.empty() ? "{" : head + " {");
    depth_++;
}

void Writer::close(const std::string& tail) {
    depth_--;
    line("}" + tail);
}

std::string Writer::declare(const std::string& type, const std::string& identifier) {
    declared_[identifier] = type;
    return type + " " + identifier;
}

std::string Writer::use(const std::string& identifier) {
    if (declared_.contains(identifier)) return identifier;
    if (parent_ == nullptr) throw InternalError(identifier + " is used but not declared");
    parent_->use(identifier);
    declared_[identifier] = captures_[identifier] = parent_->declared_.at(identifier);
    return identifier;
}

std::string Writer::temporary() {
    return fmt::format("t{}", ++temporaries_);
}

std::vector<std::string> Writer::expressions(const Exprs& roots) {
    Evaluation evaluation(*this, roots);
    std::vector<std::string> texts;
    texts.reserve(roots.size());
    for (const Expr root : roots) texts.push_back(evaluation.text(root));
    return texts;
}

void Writer::store(const std::vector<std::pair<Expr, Expr>>& stores) {
    Exprs roots;
    for (const auto& [place, value] : stores) {
        for (const Expr part : inputs(place)) roots.push_back(part);
        roots.push_back(value);
    }
    Evaluation evaluation(*this, roots);
    const bool pinned = stores.size() > 1;
    std::vector<std::string> statements;
    for (const auto& [place, value] : stores) {
        const std::string text = pinned ? evaluation.pin(value) : evaluation.text(value);
        if (place->operands.empty()) {
            statements.push_back(fmt::format("{} = {};", use(place->name), text));
            require(!captures_.contains(use(place->name)), "threads share a register that they write");
        } else {
            statements.push_back(spell_store(prelude_, evaluation.access(place, pinned), text));
        }
    }
    for (const std::string& statement : statements) line(statement);
}

void Writer::move_records(Expr first, const std::vector<int64_t>& fields, const Exprs& values, bool stores) {
    Exprs roots = inputs(first);
    roots.insert(roots.end(), values.begin(), values.end());
    Evaluation evaluation(*this, roots);
    std::vector<std::string> texts;
    for (const Expr value : values) texts.push_back(evaluation.text(value));
    line(spell_records(prelude_, evaluation.access(first, false), fields, texts, stores));
}

}  // namespace thalweg::codegen
