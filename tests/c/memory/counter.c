/* The linker sends the calls of the runtime's function RUN through here. */
extern long kernels_run;

/* More words than it takes, so that they pass through whatever its parameters are. */
#define WORDS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j
int real_run(WORDS) __asm__("__real_" RUN);
int counted_run(WORDS) __asm__("__wrap_" RUN);
int counted_run(WORDS) {
    const int ran = real_run(a, b, c, d, e, f, g, h, i, j);
    kernels_run += ran;
    return ran;
}
