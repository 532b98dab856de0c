// Each array ends, or starts, where memory does. One has an end that does not exist and is never read.
#include "product.h"

#include <sys/mman.h>

static double* fenced(int count, int at_end) {
    const size_t fence = 1 << 22;
    const size_t bytes = (count * sizeof(double) + 65535) / 65536 * 65536;
    char* start = (char*)mmap(0, bytes + 2 * fence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + fence;
    mprotect(start, bytes, PROT_READ | PROT_WRITE);
    double* array = at_end ? (double*)(start + bytes) - count : (double*)start;
    fill(array, count, count);
    return array;
}

__attribute__((noinline)) void add_some(int n, double* out, const double* wanted, const double* x) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            if (wanted[i * n + j] > 1) out[i * n + j] += x[i * n + j];
}

int main(void) {
    const int sizes[] = {1, 3, 17, 64, 97, 201};
    for (int test = 0; test < 12; test++) {
        const int n = sizes[test / 2], all = n * n, at_end = test % 2;
        double *a = fenced(all, at_end), *b = fenced(all, at_end), *c = fenced(all, at_end);
        multiply(n, c, a, b);
        blend(n, a, c, 0.5);
        add_some(n, a, b, c);
        memset(b + all / 2, 0, (all - all / 2) * sizeof *b);
        add_some(n, a, b, fenced(all / 2, 1));
        memset(b, 0, all * sizeof *b);
        add_some(n, a, b, 0);
        printf("%lx\n", digest(a, all));
    }
    report_threads();
}
