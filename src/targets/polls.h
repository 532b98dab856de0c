// Makes a lowered program ask the runtime, now and then, whether it should stop (runtime/interrupts.h).
#pragma once

#include "codegen/dispatcher.h"
#include "passes/pass.h"
#include "targets/machine.h"

namespace thalweg {

// The last pass of all, so that no other has to know of polls. What it makes needs poll_dispatchers().
Pass add_polls(const Machine& machine);
codegen::Dispatchers poll_dispatchers();

}  // namespace thalweg
