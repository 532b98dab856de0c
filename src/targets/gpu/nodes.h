// Library nodes that only the GPU lowering makes. Their expansions give them meaning in the interpreter.
//
// On the host:
//   pays(; operations, launches, bytes)   all f64; first in the entry. See thalweg_offload for these five.
//   attach(a)
//   to_device(a; access), to_host(a; access)
//   element_to_host(a; access, offset)
//   overwrites(a)                         a mark that earlier passes leave for place_data()
//   device_matmul(done, c, a, b)          either does matmul, on matrices or on batches of them, and sets the
//                                         single bool, which stays on the host; or only clears that
// In a kernel, outside its Block loops:
//   shuffle_down(to, from; distance, width)    on one value for each thread: to[t] = from[t + distance], or
//   from[t]
//                                              if that would leave its group of `width` threads
#pragma once

namespace thalweg::gpu {

// May be called again.
void register_nodes();

}  // namespace thalweg::gpu
