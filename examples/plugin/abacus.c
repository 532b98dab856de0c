/* A simulator. ABACUS_MEMORY gives the device's size in bytes, and ABACUS_TRACE prints its commands. */
#include "abacus.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_llong used_bytes;

static _Thread_local struct {
    double* rods[ABACUS_RODS];
    long long bytes;
    int has_failed;
} job;

static void trace(const char* command, long long length) {
    if (getenv("ABACUS_TRACE")) fprintf(stderr, "abacus: %s %lld\n", command, length);
}

/* Returns whether the job can go on. */
static int reserve(int rod, long long length) {
    if (job.has_failed || job.rods[rod]) return !job.has_failed;
    const char* setting = getenv("ABACUS_MEMORY");
    const long long capacity = setting ? atoll(setting) : 1LL << 30;
    const long long bytes = length * (long long)sizeof(double);
    job.bytes += bytes;
    if (atomic_fetch_add(&used_bytes, bytes) + bytes <= capacity) job.rods[rod] = malloc(bytes + 1);
    job.has_failed = !job.rods[rod];
    return !job.has_failed;
}

static double evaluate(const struct abacus_step* steps, int count, long long element) {
    double stack[ABACUS_MOST_STEPS] = {0};
    double* end = stack;
    for (const struct abacus_step* step = steps; step < steps + count; step++) {
        switch (step->code) {
            case ABACUS_NUMBER: *end++ = step->number; break;
            case ABACUS_ADD: end--, end[-1] += end[0]; break;
            case ABACUS_SUBTRACT: end--, end[-1] -= end[0]; break;
            case ABACUS_MULTIPLY: end--, end[-1] *= end[0]; break;
            case ABACUS_DIVIDE: end--, end[-1] /= end[0]; break;
            default: *end++ = job.rods[step->code][element];
        }
    }
    return stack[0];
}

void abacus_upload(int rod, const double* from, long long length, long long stride) {
    if (!reserve(rod, length)) return;
    trace("upload", length);
    for (long long i = 0; i < length; i++) job.rods[rod][i] = from[i * stride];
}

void abacus_run(const struct abacus_step* steps, int count, long long length) {
    if (!reserve(0, length)) return;
    trace("run", length);
    for (long long i = 0; i < length; i++) job.rods[0][i] = evaluate(steps, count, i);
}

int abacus_download(double* to, long long length, long long stride) {
    const int is_done = !job.has_failed;
    if (is_done) {
        trace("download", length);
        for (long long i = 0; i < length; i++) to[i * stride] = job.rods[0][i];
    }
    for (int rod = 0; rod < ABACUS_RODS; rod++) {
        free(job.rods[rod]);
        job.rods[rod] = NULL;
    }
    used_bytes -= job.bytes;
    job.bytes = 0;
    job.has_failed = 0;
    return is_done;
}
