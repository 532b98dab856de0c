// The loops follow the caller's rounding and flushing, set after the workers have started.
#include "product.h"

#include <fenv.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

static Arrays x;

int main(void) {
    printf("%lx\n", compute_in(&x, 1));
    report_threads();
    fesetround(FE_UPWARD);
    printf("%lx\n", compute_in(&x, 1));
    fesetround(FE_TONEAREST);

    x.c[N * N - 1] = 1e300;
    feclearexcept(FE_ALL_EXCEPT);
    blend(N, x.a, x.c, 1e300);
    printf("%d\n", fetestexcept(FE_OVERFLOW) != 0);
#ifdef __x86_64__
    blend(N, x.a, x.b, 1);
    for (volatile int i = 0; i < N * N; i++) x.b[i] *= 1e-160, x.a[i] *= 1e-160, x.c[i] = 0;
    _mm_setcsr(_mm_getcsr() | 0x8040);
    multiply(N, x.c, x.a, x.b);
    printf("%lx\n", digest(x.c, N * N));
#endif
}
