// Heat spreads over a plate from a hot edge. Prints the time taken and a hash of every bit of the result.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { size = 1500, steps = 200 };

static void diffuse(int n, double (*now)[n], double (*next)[n]) {
    for (int step = 0; step < steps; step++) {
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                next[i][j] = 0.25 * (now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1]);
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) now[i][j] = next[i][j];
    }
}

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(void) {
    double (*now)[size] = malloc(size * sizeof *now);
    double (*next)[size] = malloc(size * sizeof *next);
    if (!now || !next) return 1;
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++) now[i][j] = next[i][j] = i == 0 ? 100 : 20;

    const double start = seconds();
    diffuse(size, now, next);
    const double taken = seconds() - start;

    unsigned long long hash = 0;
    for (size_t k = 0; k < size * sizeof *now; k++) hash = hash * 1000003 + ((const unsigned char*)now)[k];
    printf("%6.0f ms, hash %016llx\n", taken * 1e3, hash);
    free(now);
    free(next);
}
