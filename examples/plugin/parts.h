// The parts of the plugin, which plugin.cpp puts together.
#pragma once

#include <map>

#include "abacus.h"
#include "targets/extensions.h"

namespace abacus {

using namespace thalweg;

// formula.cpp
inline const Name formula_name("abacus_formula");
inline const std::map<Op, int> codes{
    {Op::Add, ABACUS_ADD}, {Op::Sub, ABACUS_SUBTRACT}, {Op::Mul, ABACUS_MULTIPLY}, {Op::Div, ABACUS_DIVIDE}};
LibraryNode formula_node();

// offload.cpp
schedule::Edit offload;
void offload_long_loops(schedule::Draft& draft, const Machine& machine);

// transfers.cpp
std::vector<LibraryNode> transfer_nodes();
Pass add_transfers(const Machine& machine);
codegen::Dispatchers dispatchers();

}  // namespace abacus
