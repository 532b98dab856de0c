// Writing a contraction as plain loops.
#pragma once

#include "schedule/contractions/contraction.h"

namespace thalweg::schedule {

// Maps over all the points but the column.
void emit_each_row(Builder& b, const Contraction& contraction, const Builder::Body& body);
// Maps over the points, each with its loops over the depth.
void emit_normal_form(Builder& b, const Contraction& contraction);
// The name of the first loop in each block that has one.
Exprs first_loops(const std::vector<Block>& blocks);

// The primitive.
Exprs normalise_contraction(Site& site, const Exprs& arguments);

}  // namespace thalweg::schedule
