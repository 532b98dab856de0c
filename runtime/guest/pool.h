// Threads of our own, for a program that has no pool to lend. They start when first needed, and end with
// the last thread that used them, at exit or at dlclose.
#pragma once

#include "runtime/team.h"

namespace thalweg::runtime {

constexpr int largest_team = 256;
// What a kernel may use of a worker's stack.
constexpr long long worker_stack_bytes = 1 << 20;

// There is one team at a time, whichever pool it comes from. False if another thread has it.
bool take_team();
void give_team_back();

// For the thread that has the team.
void run_in_pool(Share share, void* job, int size);

}  // namespace thalweg::runtime
