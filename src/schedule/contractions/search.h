// What the strategies of all targets share in looking for contractions.
#pragma once

#include "schedule/contractions/contraction.h"
#include "schedule/contractions/precompute.h"
#include "schedule/draft.h"

namespace thalweg::schedule {

// Whether it has this many loops inside each other, or a matmul.
bool is_deep(const Stmt& stmt, int loops);

// Refuses loops that are too short to gain anything.
void need_long_loops(const Contraction& contraction, const Facts& facts);

// These two use up no names, or a replay would come to different ones.
Match look_for_contraction(const Site& site);
Separable separable(const Draft& draft, Expr name);

// Takes a contraction out of the named nest, or refuses. Returns the loops that have what is left of it.
using Way = std::function<Exprs(Expr name)>;

// Tries each way in turn, on the nest and then on what is left of it. Returns whether it found any.
bool take_contractions(Draft& draft, Expr loop, const std::vector<Way>& ways, const std::string& remark);

}  // namespace thalweg::schedule
