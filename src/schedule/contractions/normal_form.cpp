// normalise_contraction(loop or matmul) -> points, others...
//
// Makes one nest of a contraction, the operands that it can compute and the work that finishes its elements.
// A target whose kernels the optimiser must not see finds it again there, once buffers have been reused.
#include "schedule/contractions/normal_form.h"

namespace thalweg::schedule {

void emit_each_row(Builder& b, const Contraction& contraction, const Builder::Body& body) {
    Axes rows = contraction.groups;
    rows.push_back(contraction.row);
    emit_loops(b, contraction.batch, Level::Map, [&] {
        b.append(contraction.views);
        emit_loops(b, rows, Level::Map, body);
    });
}

void emit_normal_form(Builder& b, const Contraction& contraction) {
    emit_each_row(b, contraction,
                  [&] { emit_loops(b, {contraction.column}, Level::Map, [&] { contraction.emit(b); }); });
}

Exprs first_loops(const std::vector<Block>& blocks) {
    Exprs names;
    for (const Block& block : blocks) {
        Expr first;
        walk(block, [&](const Stmt& stmt) {
            if (!first && stmt.as<Loop>() != nullptr) first = name_of(stmt);
        });
        if (first) names.push_back(first);
    }
    return names;
}

Exprs normalise_contraction(Site& site, const Exprs& /*arguments*/) {
    const Match match = match_contraction(site);
    Builder b(site.names, site.stmt()->location);
    const Block nest = site.copy(b.collect([&] { emit_normal_form(b, match.contraction); }));
    for (const Block& part : {match.before, nest, match.after}) b.append(part);
    site.replace(b.finish(), match.count);
    return first_loops({nest, match.before, match.after});
}

}  // namespace thalweg::schedule
