#include <fmt/format.h>

#include "ir/text/expr_parser.h"
#include "ir/text/expr_printer.h"
#include "schedule/schedule.h"

namespace thalweg::schedule {
namespace {

constexpr uint64_t format_version = 1;

std::string listed(const Exprs& exprs) {
    std::string text;
    for (const Expr expr : exprs) {
        if (!text.empty()) text += ", ";
        text::ExprPrinter().print(text, expr);
    }
    return text;
}

Step parse_step(text::Lexer& lexer, text::ExprParser& expressions) {
    Step step{.location = lexer.location()};
    if (lexer.peek().kind != text::TokenKind::Word) lexer.fail_expected("a primitive");
    step.primitive = Name(lexer.take().text);
    lexer.expect("(");
    lexer.list_until(")", [&] { step.arguments.push_back(expressions.expression()); });
    if (lexer.accept("->")) lexer.list([&] { step.results.push_back(variable(lexer.name())); });
    return step;
}

}  // namespace

std::string to_text(const Step& step) {
    return fmt::format("{}({}){}{}", step.primitive.text(), listed(step.arguments),
                       step.results.empty() ? "" : " -> ", listed(step.results));
}

std::string to_text(const Schedule& schedule) {
    std::string text = fmt::format("thalweg schedule {}\n", format_version);
    for (const auto& [function, steps] : schedule) {
        text += "function " + listed({variable(function)}) + " {\n";
        for (const Step& step : steps) text += "    " + to_text(step) + "\n";
        text += "}\n";
    }
    return text;
}

Schedule parse(std::string_view text, Name file) {
    text::Lexer lexer(text, file);
    lexer.expect("thalweg");
    lexer.expect("schedule");
    if (const uint64_t version = lexer.natural(); version != format_version)
        lexer.fail(
            fmt::format("this schedule has format {}; this release reads {}", version, format_version));
    text::ExprParser expressions(lexer);
    expressions.allow_free_integers();
    Schedule schedule;
    while (lexer.peek().kind != text::TokenKind::End) {
        lexer.expect("function");
        schedule.push_back({lexer.name()});
        lexer.expect("{");
        while (!lexer.accept("}")) {
            schedule.back().steps.push_back(parse_step(lexer, expressions));
            lexer.accept(";");
        }
    }
    return schedule;
}

}  // namespace thalweg::schedule
