// Runs the loops on a stack of the kind and size in kilobytes that the arguments give.
#include "product.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

static Arrays arrays;
static unsigned long result;
static pthread_barrier_t counted;

static void run(void) {
    result = compute_in(&arrays, 1);
}

static void handle(int signal) {
    run();
}

static void* run_thread(void* unused) {
    run();
    pthread_barrier_wait(&counted);
    pthread_barrier_wait(&counted);
    return 0;
}

int main(int count, char** words) {
    const size_t bytes = atoi(words[2]) << 10;
    const size_t guard = 1 << 20;
    char* stack = (char*)mmap(0, guard + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + guard;
    mprotect(stack, bytes, PROT_READ | PROT_WRITE);
    if (strcmp(words[1], "thread") == 0) {
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        pthread_barrier_init(&counted, 0, 2);
        if (pthread_attr_setstack(&attributes, stack, bytes) != 0) return 1;
        pthread_create(&thread, &attributes, run_thread, 0);
        pthread_barrier_wait(&counted);
        report_threads();
        pthread_barrier_wait(&counted);
        pthread_join(thread, 0);
    } else if (strcmp(words[1], "coroutine") == 0) {
        static ucontext_t caller, callee;
        getcontext(&callee);
        callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
        callee.uc_link = &caller;
        makecontext(&callee, run, 0);
        swapcontext(&caller, &callee);
        report_threads();
    } else {
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = bytes}, 0);
        const int flags = strcmp(words[1], "signal-stack") == 0 ? SA_ONSTACK : 0;
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = flags}, 0);
        raise(SIGUSR1);
        report_threads();
    }
    printf("%lx\n", result);
}
