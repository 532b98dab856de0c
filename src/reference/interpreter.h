// The reference interpreter: the meaning of a program, which every pass and target must keep.
#pragma once

#include "ir/program.h"
#include "runtime/abi.h"

namespace thalweg {

struct InterpreterOptions {
    // Watch every access in a map, and make it an InternalError if the map is not one.
    bool detect_races = true;
    // Fills fresh memory and registers. A correct program's outcome does not depend on it.
    unsigned char poison = 0x7b;
    // A Call inside this many blocks, its callers' included, raises "RecursionError".
    int depth_limit = 1000;
    // A larger Declare raises "MemoryError".
    size_t memory_limit = size_t{1} << 32;
    // The value of thread_count(). With several, a run checks how work is divided.
    int64_t threads = 3;
    // If set, is told of every write to the memory of the entry's parameters.
    std::function<void(const char* address, int bytes)> on_write;
};

// Runs the entry function of a verified program as compiled code would be run (see runtime/abi.h),
// one statement at a time. A slot result owns memory from runtime/memory.h. A Fork in which every
// process waits raises "DeadlockError". A broken rule that only a run can show, such as a subscript
// out of bounds or a use of dead memory, is an InternalError that names the statement's location.
int interpret(const Program& program, thalweg_cell* cells, thalweg_error& error,
              const InterpreterOptions& options = {});

}  // namespace thalweg
