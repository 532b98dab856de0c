// Vector accesses that reach the fields of one record in each lane, as a[k] and a[k + 1] do, or p[i, 0] and
// p[i, 1]. A Tasklet that loads or stores nothing else is printed as wide accesses and shuffles.
#pragma once

#include <optional>
#include <vector>

#include "ir/program.h"

namespace thalweg::codegen {

// Fields that lie further apart than this many elements gain nothing from each other.
constexpr int64_t longest_record = 32;
// Vectors of fewer bytes are filled more quickly lane by lane.
constexpr int shortest_shuffled = 8;

// Whether it is a vector of real numbers in memory, whose lanes do not lie side by side.
bool is_field(Expr element, const Container& container);

// By how much each subscript of `to` exceeds that of `from`, if that is one constant for all lanes. `lets`
// gives the values of variables.
std::optional<std::vector<int64_t>> subscripts_apart(Expr from, Expr to, const ExprMap& lets = {});
// How many elements `to` lies after `from`, if they are fields of one record under one mask.
std::optional<int64_t> field_distance(Expr from, Expr to, const Container& container,
                                      const ExprMap& lets = {});
// Whether no lane of one is any lane of the other. They are elements of one container.
bool never_meet(Expr a, Expr b, const ExprMap& lets = {});

// The distances of the elements from the first, if they are ascending fields that can be moved together.
std::optional<std::vector<int64_t>> fields_of(const Exprs& elements, const Container& container,
                                              bool are_written);

}  // namespace thalweg::codegen
