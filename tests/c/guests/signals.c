// Signals reach only the program's own thread, and a handler may run the loops that it interrupted.
#include "product.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static Arrays outer, inner;
static unsigned long expected;
static volatile int ticks, wrong;

static void arm(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100 + ticks * 37}, 0);
}

static void tick(int signal) {
    wrong |= gettid() != getpid() || compute_in(&inner, 1) != expected;
    if (++ticks < 30) arm();
}

int main(void) {
    // A thread that merely blocks a signal is not in its handler.
    signal(SIGALRM, tick);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGALRM);
    sigprocmask(SIG_BLOCK, &blocked, 0);
    expected = compute_in(&outer, 1);
    report_threads();
    sigprocmask(SIG_UNBLOCK, &blocked, 0);
    arm();
    int differs = 0;
    while (ticks < 30) differs |= compute_in(&outer, 1) != expected;

    // If a worker took this signal, it would end the process.
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, 0);
    kill(getpid(), SIGTERM);
    int taken;
    sigwait(&blocked, &taken);
    printf("%lx %d %d %d\n", expected, wrong, differs, taken);
}
