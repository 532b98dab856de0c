// How a C or C++ program runs the code that Thalweg made for some of its loops. This folder is
// compiled to bitcode that goes into the program's objects, so it may use libc and nothing else.
#pragma once

#include "runtime/abi.h"
#include "runtime/device/offload.h"

extern "C" {

// The entries of a table that are used: `count` of them, from `begin` bytes after the pointer to it.
struct thalweg_level {
    long long begin;
    long long step;
    long long count;
    // The positions of those that are known to be readable, and to lead to what can be read.
    long long known_begin;
    long long known_end;
};

// What the entries of the last tables are: pointers to rows, or all equal to what is expected. A length is
// the distance between two pointers that follow each other.
enum { THALWEG_SAME_INT, THALWEG_SAME_WORD, THALWEG_SAME_LENGTH, THALWEG_ROW };

// Memory that is reached through tables of pointers.
struct thalweg_rows {
    const char* root;
    long long depth;
    const thalweg_level* levels;
    long long use;
    long long expected;
    // As in a span, but in bytes from the pointer to each row.
    long long begin;
    long long end;
    long long known_begin;
    long long known_end;
    long long element_bytes;
    thalweg_cell* data;     // gets the lowest row
    thalweg_cell* offsets;  // gets each row's distance from that, in elements; may be null
};

// The memory that a kernel may touch through one array.
struct thalweg_span {
    const char* begin;  // it is empty unless this is below `end`
    const char* end;
    // The part that is known to be readable, which may be empty. A kernel may read all of the span,
    // where the loops as written might skip an end of it that does not exist.
    const char* known_begin;
    const char* known_end;
    long long written;
    long long group;           // spans of one group share no element, though they may interleave
    const thalweg_rows* rows;  // if not null, they stand in for the ends, which are null, and for the group
};

// A kernel that fails with this kind of error has changed nothing, and so declines.
#define THALWEG_START_AGAIN "StartAgain"

enum { THALWEG_NEEDS_AVX2 = 1 /* with FMA and BMI2 */, THALWEG_NEEDS_SCRATCH = 2 };

// Runs the kernel and returns 1. Returns 0, having changed nothing, if the loops must run as written:
// a written span meets one of another group, some span cannot be read, less than `stack_bytes` of the
// stack are left, one of the `needs` is not met, or the kernel declines. errno is kept either way.
int thalweg_guest_run(thalweg_entry kernel, thalweg_cell* cells, const thalweg_span* spans, long long count,
                      long long stack_bytes, int needs) noexcept;

// What an offloaded region needs to start.
struct thalweg_launcher {
    const thalweg_module* module;
    thalweg_entry entry;
    void* (*open)(const char* path, int mode);  // dlopen and dlsym
    void* (*find)(void* library, const char* name);
    const char* library_path;  // where the device's runtime was when the region was compiled
    int has_failed;
};

// The body of a kernel that offloads. It declines, having changed nothing, if the host would be quicker or
// the device cannot be used. The first time that it cannot, it says why.
int thalweg_guest_offload(thalweg_launcher* launcher, const thalweg_runtime* host, thalweg_cell* cells,
                          thalweg_error* error) noexcept;

// A region that has a kernel for a device is reached. THALWEG_COUNTS=1 then prints at exit, even if none
// runs.
void thalweg_guest_note_offloaded_region() noexcept;

// Whether the aligned value there, of up to 8 bytes, can be read. It keeps errno.
int thalweg_guest_can_read(const void* address) noexcept;

// A call that is being timed for a race between a kernel and its loops. `race` is null while there is none.
struct thalweg_lap {
    void* race;
    long long start;
    unsigned long long work;
    long long turn;
};

enum { THALWEG_RACE_BYTES = 384 /* of zeros, for each region */ };

// Whether to try the kernel. Calls that have the same `sizes` are taken to be alike.
int thalweg_guest_start(void* races, unsigned long long sizes, unsigned long long work,
                        thalweg_lap* lap) noexcept;
// Follows the region, whichever way it ran, if a lap has begun.
void thalweg_guest_finish(thalweg_lap* lap) noexcept;
}
