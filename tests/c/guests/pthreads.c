// Four threads run the loops at once and fork meanwhile. The main thread ends before them.
#include "product.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t done;
static unsigned long results[4];

static void* run(void* number) {
    const long own = (long)number;
    for (int round = 0; round < 5; round++) {
        const unsigned long result = compute(own + round);
        const pid_t child = fork();
        if (child == 0) _exit(compute(own + round) != result);
        int status;
        waitpid(child, &status, 0);
        results[own] += result + status;
    }
    pthread_barrier_wait(&done);
    if (own == 0) {
        printf("%lx %lx %lx %lx\n", results[0], results[1], results[2], results[3]);
        report_threads();
    }
    pthread_barrier_wait(&done);
    return 0;
}

static void last(void) {
    printf("%lx\n", compute(9));
}

int main(void) {
    atexit(last);
    printf("%lx\n", compute(7));
    fflush(stdout);
    pthread_barrier_init(&done, 0, 5);
    pthread_t thread;
    for (long i = 0; i < 4; i++) pthread_create(&thread, 0, run, (void*)i);
    pthread_barrier_wait(&done);
    pthread_barrier_wait(&done);
    pthread_exit(0);
}
