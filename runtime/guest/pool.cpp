// The caller offers each worker its share, does its own, and then takes back those that have not been
// started. So it never waits for a worker that is asleep or has lost its core.
#include "runtime/guest/pool.h"

#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <new>

#include "runtime/guest/processor.h"
#include "runtime/guest/stack.h"
#include "runtime/spin_lock.h"
#include "runtime/threads.h"

namespace thalweg::runtime {
namespace {

enum State : int {
    Idle,
    Asleep,
    Offered,
    Working,
    Awaited /* working, while the caller sleeps */,
    Dismissed
};

struct alignas(64) Worker {
    std::atomic<int> state = Idle;
    int team = 0;
    Share share = nullptr;
    void* job = nullptr;
    pthread_t thread{};

    bool change(int from, State to) { return state.compare_exchange_strong(from, to); }
    void sleep_while(State value) { syscall(SYS_futex, &state, FUTEX_WAIT_PRIVATE, value, nullptr); }
    void wake() { syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, 2); }
};

// Mapped, since a large static array would push the program's own variables onto new pages.
constexpr size_t workers_bytes = largest_team * sizeof(Worker);
constinit Worker* workers = nullptr;
constinit std::atomic<bool> is_prepared = false;
constinit SpinLock team_lock;
// These belong to the thread that has the team.
constinit int started = 0;
constinit bool can_start_more = true;

constinit pthread_key_t user_key = 0;  // set in each thread that has used the workers
constinit std::atomic<int> users = 0;

long long nanoseconds() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (now.tv_sec * 1'000'000'000LL) + now.tv_nsec;
}

// Returns whether the state changed, within a few times as long as it takes to wake a thread.
bool spin_while(const Worker& worker, State value) {
    constexpr long long patience = 400'000;
    for (long long deadline = 0;;) {
        for (int turn = 0; turn < 256; turn++) {
            if (worker.state.load(std::memory_order_acquire) != value) return true;
            relax();
        }
        if (deadline == 0) deadline = nanoseconds() + patience;
        if (nanoseconds() > deadline) return false;
        // The thread that is awaited may need this very core.
        sched_yield();
    }
}

void* work(void* own) {
    Worker& worker = *static_cast<Worker*>(own);
    const auto member = static_cast<int>(&worker - workers) + 1;
    while (worker.state != Dismissed) {
        if (!spin_while(worker, Idle) && worker.change(Idle, Asleep)) {
            while (worker.state == Asleep) worker.sleep_while(Asleep);
        }
        if (!worker.change(Offered, Working)) continue;
        worker.share(worker.job, member, worker.team);
        if (worker.state.exchange(Idle) == Awaited) worker.wake();
    }
    return nullptr;
}

void tell(Worker& worker, State state) {
    if (worker.state.exchange(state) == Asleep) worker.wake();
}

void await(Worker& worker) {
    if (spin_while(worker, Working) || !worker.change(Working, Awaited)) return;
    while (worker.state == Awaited) worker.sleep_while(Awaited);
}

void dismiss_workers() {
    int cancellable = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    for (int i = 0; i < started; i++) tell(workers[i], Dismissed);
    for (; started > 0; started--) pthread_join(workers[started - 1].thread, nullptr);
    pthread_setcancelstate(cancellable, nullptr);
}

// A process whose main thread called pthread_exit lives as long as any other thread.
void at_thread_exit(void* /*value*/) {
    if (--users != 0 || !team_lock.try_lock()) return;
    dismiss_workers();
    team_lock.unlock();
}

// Loops in later handlers run alone.
void at_exit_or_dlclose() {
    if (!team_lock.try_lock()) return;
    dismiss_workers();
    is_prepared = false;
    pthread_key_delete(user_key);
    munmap(workers, workers_bytes);
}

void in_child() {
    free_team();
    if (!is_prepared) return;
    started = 0;
    users = pthread_getspecific(user_key) != nullptr ? 1 : 0;
    team_lock.unlock();
}

void prepare() {
    void* const room =
        mmap(nullptr, workers_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) return;
    workers = static_cast<Worker*>(room);
    is_prepared = pthread_key_create(&user_key, at_thread_exit) == 0 &&
                  pthread_atfork(nullptr, nullptr, in_child) == 0 && std::atexit(at_exit_or_dlclose) == 0;
}

// The C library takes a thread's variables out of its stack.
size_t thread_local_bytes() {
    size_t bytes = 0;
    const auto add = [](dl_phdr_info* object, size_t /*size*/, void* sum) {
        for (int i = 0; i < object->dlpi_phnum; i++) {
            const auto& segment = object->dlpi_phdr[i];
            if (segment.p_type == PT_TLS) *static_cast<size_t*>(sum) += segment.p_memsz + segment.p_align;
        }
        return 0;
    };
    dl_iterate_phdr(add, &bytes);
    return bytes;
}

// A new thread may otherwise wait behind its creator for milliseconds before the system moves it.
void move_off_this_core(pthread_t thread) {
    cpu_set_t allowed;
    const int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    cpu_set_t others = allowed;
    CPU_CLR(here, &others);
    if (pthread_setaffinity_np(thread, sizeof others, &others) == 0)
        pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

[[gnu::cold, gnu::noinline]] void start_workers(int count) {
    if (is_in_signal_handler()) return;
    constexpr size_t spare_bytes = 64 << 10;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, worker_stack_bytes + thread_local_bytes() + spare_bytes);
    // Signals are for the program's threads, except faults: blocking those would bypass its handlers.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    while (started < count && can_start_more) {
        Worker& worker = *new (workers + started) Worker;
        can_start_more = pthread_create(&worker.thread, &attributes, work, &worker) == 0;
        if (!can_start_more) break;
        move_off_this_core(worker.thread);
        started++;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
}

}  // namespace

bool take_team() {
    static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    return is_prepared && team_lock.try_lock();
}

void give_team_back() {
    team_lock.unlock();
}

void run_in_pool(Share share, void* job, int size) {
    if (pthread_getspecific(user_key) == nullptr) {
        if (pthread_setspecific(user_key, &users) == 0) {
            users++;
        } else {
            size = 1;
        }
    }
    if (started < size - 1 && can_start_more) start_workers(size - 1);
    const int helpers = std::min(started, size - 1);
    for (int i = 0; i < helpers; i++) {
        workers[i].team = helpers + 1;
        workers[i].share = share;
        workers[i].job = job;
        tell(workers[i], Offered);
    }
    share(job, 0, helpers + 1);
    for (int i = 0; i < helpers; i++) {
        if (workers[i].state == Offered && workers[i].change(Offered, Idle)) share(job, i + 1, helpers + 1);
    }
    for (int i = 0; i < helpers; i++) await(workers[i]);
}

}  // namespace thalweg::runtime
