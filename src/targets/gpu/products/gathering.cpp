// Kernels are made after the optimiser has finished, but by then its buffers are shared and it is too late to
// tell what can be fused. So each contraction is brought into its normal form here.
#include "analysis/nests.h"
#include "schedule/contractions/search.h"
#include "targets/gpu/products/products.h"

namespace thalweg::gpu {
namespace {

using schedule::Draft;

// Totals that are computed apart take about this much memory.
constexpr int64_t totals_bytes = 256 << 20;

Exprs normalise(Draft& draft, Expr name) {
    bool is_needed = false;
    draft.inspect(name, [&](const schedule::Site& site) {
        const schedule::Match match = schedule::look_for_contraction(site);
        is_needed = !has<Library>({site.stmt()}) || match.count > 1 || match.contraction.replaces_temporaries;
    });
    const Exprs made = is_needed ? draft.apply("normalise_contraction", {name}) : Exprs{name};
    draft.settle(made[0]);
    return {made.begin() + 1, made.end()};
}

// The host runs the loop over the blocks of rows.
Exprs normalise_apart(Draft& draft, Expr name) {
    const schedule::Separable totals = schedule::separable(draft, name);
    const Expr height = max(Expr(totals_bytes / totals.element_bytes) / max(totals.columns, 1), 1);
    const Exprs made = draft.apply("precompute", {name, height});
    draft.apply("serialise", {made[0]});
    normalise(draft, made[1]);
    draft.attempt("", [&] { draft.apply("map", {name}); });
    return {name};
}

}  // namespace

void gather_products(Draft& draft, const Plan& /*plan*/) {
    if (draft.around().is_in_map()) return;
    const std::vector<schedule::Way> ways{[&](Expr name) { return normalise(draft, name); },
                                          [&](Expr name) { return normalise_apart(draft, name); }};
    schedule::take_contractions(draft, schedule::name_of(draft.stmt()), ways, "found to be a matrix product");
}

}  // namespace thalweg::gpu
