/* The runtime of Abacus, an imaginary accelerator. It cannot see the host's memory. Its own holds vectors of
 * doubles on numbered rods, and it evaluates one formula for all their elements.
 *
 * A job is some uploads, one run and one download. Each thread has its own rods, and all share the memory. */
#pragma once

enum { ABACUS_RODS = 8, ABACUS_MOST_STEPS = 32 };

/* A formula is in postfix order. A code from 0 up pushes the element of that rod. */
enum { ABACUS_NUMBER = -1, ABACUS_ADD = -2, ABACUS_SUBTRACT = -3, ABACUS_MULTIPLY = -4, ABACUS_DIVIDE = -5 };

struct abacus_step {
    int code;
    double number;
};

void abacus_upload(int rod, const double* from, long long length, long long stride);
/* Leaves the results on rod 0. */
void abacus_run(const struct abacus_step* steps, int count, long long length);
/* Copies rod 0 and frees all rods. If the job found no room, it copies nothing and returns 0. */
int abacus_download(double* to, long long length, long long stride);
