/* A loop marked TAKEN must be taken over whole, and one marked LEFT must not. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline))
/* Keeps sizes from becoming constants. */
static volatile int zero = 0;

static double noise(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (double)(state >> 11) / 9007199254740992.0 - 0.4;
}

KERNEL static double* numbers(size_t count) {
    double* values = (double*)malloc(count * sizeof *values);
#pragma clang loop vectorize(disable)
    for (size_t i = 0; i < count; i++) values[i] = noise();
    return values;
}

KERNEL static uint64_t mix(uint64_t hash, const void* data, size_t bytes) {
#pragma clang loop vectorize(disable)
    for (size_t i = 0; i < bytes; i++) hash = hash * 1000003 + ((const unsigned char*)data)[i];
    return hash;
}

static void print(const void* data, size_t bytes) {
    printf("%016llx\n", (unsigned long long)mix(0, data, bytes));
}

/* The test's wrapper of the runtime counts them. */
__attribute__((weak)) long kernels_run;

/* Also says whether generated code has run since the last time. */
static void show(const char* name, const void* data, size_t bytes) {
    printf("%s ", name), print(data, bytes);
    fprintf(stderr, "%s: %s\n", name, kernels_run > 0 ? "ran" : "declined");
    kernels_run = 0;
}
