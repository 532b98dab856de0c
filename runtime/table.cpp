#include "runtime/table.h"

#include <algorithm>
#include <span>

#include "runtime/blas.h"
#include "runtime/clear.h"
#include "runtime/factorisations.h"
#include "runtime/memory.h"
#include "runtime/nonzero.h"
#include "runtime/sorting.h"
#include "runtime/threads.h"

namespace thalweg::runtime {
namespace {

void* allocate_array(long long element_size, long long rank, const long long* shape) noexcept {
    const std::span extents(shape, rank);
    if (std::ranges::find(extents, 0) != extents.end()) return allocate(0);
    long long bytes = element_size;
    for (const long long extent : extents) {
        if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes)) return nullptr;
    }
    return allocate(bytes);
}

}  // namespace

const thalweg_runtime& table() {
    static constexpr thalweg_runtime functions{allocate_array, retain,  release,      thread_count, parallel,
                                               matmul,         nonzero, cholesky,     lu,           lu_solve,
                                               clear,          sort,    select_ranks, argsort};
    return functions;
}

}  // namespace thalweg::runtime
