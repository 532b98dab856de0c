#include "schedule/contractions/search.h"

#include <algorithm>

#include "analysis/nests.h"

namespace thalweg::schedule {
namespace {

// Loops that are known to be shorter do well enough as they are.
constexpr int64_t short_loop = 5;
constexpr int most_contractions_in_a_nest = 4;

}  // namespace

bool is_deep(const Stmt& stmt, int loops) {
    if (const auto* node = stmt.as<Library>()) return node->node == Name("matmul");
    const auto* loop = stmt.as<Loop>();
    return loop != nullptr && (loops == 1 || std::ranges::any_of(loop->body, [&](const Stmt& inner) {
                                   return is_deep(inner, loops - 1);
                               }));
}

void need_long_loops(const Contraction& contraction, const Facts& facts) {
    const auto most = [&](const Axes& axes) {
        double count = 1;
        for (const Axis& axis : axes) count *= static_cast<double>(largest_value(axis.extent(), facts));
        return count;
    };
    need(most(contraction.depth) >= short_loop && most({contraction.column}) >= short_loop &&
             most({contraction.row}) >= short_loop,
         "it is too small");
}

Match look_for_contraction(const Site& site) {
    NameSource names = site.names;
    Match match = match_contraction({site.block, site.position, site.around, names, site.enclosing});
    if (!has<Library>({site.stmt()})) need_long_loops(match.contraction, site.around.facts);
    return match;
}

Separable separable(const Draft& draft, Expr name) {
    Separable totals;
    draft.inspect(name, [&](const Site& site) {
        NameSource names = site.names;
        totals = find_separable({site.block, site.position, site.around, names, site.enclosing});
    });
    return totals;
}

bool take_contractions(Draft& draft, Expr loop, const std::vector<Way>& ways, const std::string& remark) {
    int found = 0;
    for (Exprs pending{loop}; !pending.empty() && found < most_contractions_in_a_nest;) {
        const Expr name = pending.back();
        pending.pop_back();
        if (!is_deep(draft.find(name), 3)) continue;
        const Location location = draft.find(name)->location;
        while (draft.attempt("", [&] { draft.apply("tabulate", {name}); }))
            draft.remark(location, "a sum that is the same along a row or a column is computed once");
        for (const Way& way : ways) {
            if (!draft.attempt("", [&] { std::ranges::copy(way(name), std::back_inserter(pending)); }))
                continue;
            draft.remark(location, remark);
            found++;
            break;
        }
    }
    return found > 0;
}

}  // namespace thalweg::schedule
