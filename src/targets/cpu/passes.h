// The passes that lower maps for a CPU. Each file says what its pass does; cpu.cpp has their order.
#pragma once

#include "codegen/dispatcher.h"
#include "targets/lowering.h"

namespace thalweg::cpu {

Block clear_arrays(Lowering& lowering, const Block& body);
Block forward_stores(Lowering& lowering, const Block& body);
Block normalise_maps(Lowering& lowering, const Block& body);
Block unroll_fields(Lowering& lowering, const Block& body);
Block expand_exact_products(Lowering& lowering, const Block& body);
Block thread_maps(Lowering& lowering, const Block& body);
Block drop_threads(Lowering& lowering, const Block& body);
Block choose_blas(Lowering& lowering, const Block& body);
Block screen_magnitudes(Lowering& lowering, const Block& body);
Block narrow_reductions(Lowering& lowering, const Block& body);
Block transpose_tiles(Lowering& lowering, const Block& body);
Block carry_elements(Lowering& lowering, const Block& body);
Block vectorise_maps(Lowering& lowering, const Block& body);
Block isolate_tiles(Lowering& lowering, const Block& body);
Block prefetch_stencils(Lowering& lowering, const Block& body);
Block share_neighbours(Lowering& lowering, const Block& body);
Block group_fields(Lowering& lowering, const Block& body);

// The map as a serial loop, whose iterations take turns with one set of buffers.
Block run_in_order(Lowering& lowering, const Stmt& map);

// Library nodes that only lowering makes, registered by runtime_dispatchers():
//   clear(a)                      sets all of a declared array to zero
//   blas_matmul(done, c, a, b)    either does matmul and sets the single bool, or only clears that
codegen::Dispatchers runtime_dispatchers(bool threaded);

}  // namespace thalweg::cpu
