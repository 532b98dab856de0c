// Runs the loops between and inside the program's own parallel regions, and then in a child.
#include "product.h"

#include <omp.h>
#include <sys/wait.h>
#include <unistd.h>

static int own;
#pragma omp threadprivate(own)

int main(void) {
    unsigned long results[3];
#pragma omp parallel num_threads(3)
    {
        own = omp_get_thread_num() + 1;
        results[own - 1] = compute(own);
    }
    report_threads();
    printf("%lx\n", compute(0));
    report_threads();
#pragma omp parallel num_threads(3)
    results[omp_get_thread_num()] += own;
    printf("%lx %lx %lx\n", results[0], results[1], results[2]);
    fflush(stdout);
    if (fork() == 0) return printf("%lx\n", compute(5)) < 0;
    int status;
    wait(&status);
    return status != 0;
}
