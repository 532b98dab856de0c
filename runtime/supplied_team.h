// The library has a team of one until the program that loads it supplies another, as openmp/team.cpp does.
//
// So Clang, which runs no generated code, does not load libgomp. That alone would make it obey variables
// meant for the user's programs: OMP_PROC_BIND would put every job of a parallel build on one core.
#pragma once

#include "runtime/team.h"

namespace thalweg::runtime {

struct Team {
    int (*size)() noexcept;
    void (*resize)(int count) noexcept;
    void (*run)(Share share, void* job) noexcept;
};

// Before any loop runs.
void supply_team(const Team& team) noexcept;

}  // namespace thalweg::runtime
