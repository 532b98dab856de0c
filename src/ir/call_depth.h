#pragma once

namespace thalweg {

// A Call in compiled code raises "RecursionError" this deep. A thread's stack holds as many frames, and
// IPython raises Python's limit to it.
constexpr int max_recursion_depth = 3000;

}  // namespace thalweg
