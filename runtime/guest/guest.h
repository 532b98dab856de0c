// How a C or C++ program runs the code that Thalweg made for some of its loops. This folder is
// compiled to bitcode that goes into the program's objects, so it may use libc and nothing else.
#pragma once

#include "runtime/abi.h"

extern "C" {

// The memory that a kernel may touch through one array.
struct thalweg_span {
    const char* begin;  // it is empty unless this is below `end`
    const char* end;
    // The part that is known to be readable, which may be empty. A kernel may read all of the span,
    // where the loops as written might skip an end of it that does not exist.
    const char* known_begin;
    const char* known_end;
    long long written;
    long long group;  // spans of one group share no element, though they may interleave
};

enum { THALWEG_NEEDS_AVX2 = 1 /* with FMA and BMI2 */, THALWEG_NEEDS_SCRATCH = 2 };

// Runs the kernel and returns 1. Returns 0, having changed nothing, if the loops must run as written:
// a written span meets one of another group, some span cannot be read, less than `stack_bytes` of the
// stack are left, one of the `needs` is not met, or the kernel declines. errno is kept either way.
int thalweg_guest_run(thalweg_entry kernel, thalweg_cell* cells, const thalweg_span* spans, long long count,
                       long long stack_bytes, int needs) noexcept;

// Whether the aligned value there, of up to 8 bytes, can be read. It keeps errno.
int thalweg_guest_can_read(const void* address) noexcept;
}
