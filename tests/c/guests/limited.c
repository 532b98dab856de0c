// Runs the loops with only as many more kilobytes of address space as the argument gives.
#include "product.h"

#include <sys/resource.h>

static Arrays x;

int main(int count, char** words) {
    long pages = 0;
    FILE* sizes = fopen("/proc/self/statm", "r");
    if (fscanf(sizes, "%ld", &pages) != 1) return 1;
    const rlim_t bytes = pages * 4096 + (atol(words[1]) << 10);
    setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes});
    printf("%lx\n", compute_in(&x, 1));
    report_threads();
}
