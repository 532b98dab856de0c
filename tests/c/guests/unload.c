// Loads a library with the loops, runs them and unloads it, several times.
#include "product.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

static void* library;

void multiply(int n, double* c, const double* a, const double* b) {
    ((typeof(multiply)*)dlsym(library, "multiply"))(n, c, a, b);
}

void blend(int n, double* out, const double* x, double weight) {
    ((typeof(blend)*)dlsym(library, "blend"))(n, out, x, weight);
}

int main(int count, char** words) {
    for (int round = 0; round < 3; round++) {
        library = dlopen(words[1], RTLD_NOW);
        printf("%lx\n", compute(round));
        report_threads();
        dlclose(library);
        // A thread that has been joined is listed a little longer.
        usleep(50000);
        report_threads();
    }
    if (fork() == 0) _exit(0);
    int status;
    wait(&status);
    return status != 0;
}
