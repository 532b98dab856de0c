#include "passes/optimised.h"

#include <algorithm>

#include "ir/rewrite.h"
#include "ir/text.h"

namespace thalweg::harness {
namespace {

std::string word_for(const Stmt& stmt) {
    if (const auto* loop = stmt.as<Loop>()) return loop->is_map() ? "map" : "for";
    if (const auto* library = stmt.as<Library>()) return library->node.text();
    if (const auto* declare = stmt.as<Declare>()) {
        if (declare->container.space == Space::Heap)
            return "heap" + std::to_string(declare->container.shape.size());
        return declare->container.space == Space::Stack ? "stack" : "";
    }
    return std::visit(Overloaded{[](const While&) { return "while"; }, [](const Branch&) { return "if"; },
                                 [](const Sequence&) { return "do"; }, [](const Exit&) { return "exit"; },
                                 [](const Check&) { return "check"; }, [](const Call&) { return "call"; },
                                 [](const Release&) { return "release"; }, [](const auto&) { return ""; }},
                      stmt->content);
}

std::string outline_of(const Block& block) {
    std::string text;
    for (const Stmt& stmt : block) {
        std::string part = word_for(stmt);
        for_each_block(stmt, [&](const Block& inner) {
            const std::string inside = outline_of(inner);
            if (!inside.empty()) part += "{" + inside + "}";
        });
        if (!part.empty()) text += (text.empty() ? "" : " ") + part;
    }
    return text;
}

}  // namespace

std::string Optimised::outline() const {
    return outline_of(program.functions[0].body);
}

std::string Optimised::text() const {
    return to_text(program.functions[0].body);
}

bool Optimised::remarked(std::string_view part) const {
    return std::ranges::any_of(
        remarks, [&](const Remark& remark) { return remark.message.find(part) != std::string::npos; });
}

Optimised optimise(std::string_view text, const std::vector<std::string>& names, const Trials& trials) {
    const std::vector<Pass> all = optimisation_passes();
    std::vector<Pass> passes = names.empty() ? optimisation_pipeline() : std::vector<Pass>();
    for (const std::string& name : names)
        passes.push_back(all.at(std::ranges::find(all, name, &Pass::name) - all.begin()));
    const Program before = parse(text);
    PassContext context{.verify = true};
    Optimised result{run_passes(before, passes, context), context.remarks};
    EXPECT_TRUE(agree(before, result.program, trials)) << result.text();
    return result;
}

}  // namespace thalweg::harness
