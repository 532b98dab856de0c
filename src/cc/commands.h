// Each command turns into a tool of LLVM's, so that streams, exit status and signals are that tool's own.
#pragma once

namespace thalweg::c {

// `tool` is the name of a program in LLVM's folder. Returns only on failure, or after printing help.
int run_as(const char* tool, int count, char** words);

}  // namespace thalweg::c
