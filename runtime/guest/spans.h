// Tests of the memory that a kernel is about to touch.
#pragma once

#include <span>

#include "runtime/guest/guest.h"

namespace thalweg::runtime {

using Spans = std::span<const thalweg_span>;

// Whether a written span meets one of another group.
bool clash(Spans spans);
// Raises no signal. False too if finding out would take long.
bool are_readable(Spans spans);
bool is_readable(const void* address);
size_t bytes_in(Spans spans);

}  // namespace thalweg::runtime
