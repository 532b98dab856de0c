#include "runtime/table.h"

#include "runtime/blas.h"
#include "runtime/clear.h"
#include "runtime/factorisations.h"
#include "runtime/interrupts.h"
#include "runtime/memory.h"
#include "runtime/nonzero.h"
#include "runtime/sorting.h"
#include "runtime/threads.h"

namespace thalweg::runtime {

const thalweg_runtime& table() {
    static constexpr thalweg_runtime functions{allocate_array, retain,  release,      thread_count, parallel,
                                               matmul,         nonzero, cholesky,     lu,           lu_solve,
                                               clear,          sort,    select_ranks, argsort,      poll};
    return functions;
}

}  // namespace thalweg::runtime
