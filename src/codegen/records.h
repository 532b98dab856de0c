// How C spells the loads and stores of several fields of a record in each lane (see fields.h).
#pragma once

#include <string>
#include <vector>

#include "codegen/access.h"

namespace thalweg::codegen {

// A statement that loads the variables `values`, or stores the expressions. `access` reaches the first field,
// and `fields` ascend from 0, in elements.
std::string spell_records(Prelude& prelude, const Access& access, const std::vector<int64_t>& fields,
                          const std::vector<std::string>& values, bool stores);

// Whether records with this step are better moved as whole vectors than lane by lane.
bool are_dense(Type type, int64_t step, const std::vector<int64_t>& fields, bool stores);

}  // namespace thalweg::codegen
