/* Arrays with one end against memory that cannot be touched. */
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

/* A loop that is left to Clang. */
#define EACH(i, count) _Pragma("clang loop vectorize(disable)") for (int i = 0; i < (int)(count); i++)
#define SHOW(name, data, count) show(name, data, (count) * sizeof *(data))

enum Side { AT_START, AT_END };

static void* fenced(size_t bytes, enum Side side) {
    const size_t page = getpagesize();
    const size_t whole = (bytes + page - 1) / page * page;
    char* const start =
        (char*)mmap(NULL, whole + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    mprotect(start, whole, PROT_READ | PROT_WRITE);
    return side == AT_END ? start + whole - bytes : start;
}

static double* fenced_numbers(int count, enum Side side) {
    double* const values = (double*)fenced(count * sizeof *values, side);
    EACH(i, count) values[i] = noise();
    return values;
}

static int below(int limit) {
    return (int)((noise() + 0.4) * limit) % limit;
}
