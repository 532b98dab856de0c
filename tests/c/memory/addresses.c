/* Addresses that are compared, though they lie in no array. */
#include "fences.h"

KERNEL void under_limit(int n, const char* text, const size_t* at, const char* limit, double* out) {
    for (int i = 0; i < n; i++) out[i] *= (uintptr_t)(text + at[i]) < (uintptr_t)limit ? 2 : 3; /* TAKEN */
}

KERNEL void past_place(int n, const char* text, const size_t* at, double* out) {
    for (int i = 0; i < n; i++) out[i] *= text + at[i] > text + i ? 2 : 3; /* TAKEN */
}

int main(void) {
    const int n = 999 + zero;
    const char* const text = fenced(n, AT_END);
    size_t* const at = fenced(n * sizeof *at, AT_END);
    double* const out = fenced_numbers(n, AT_END);
    EACH(i, n) at[i] = below(n);
    under_limit(n, text, at, text + n / 2, out), SHOW("limit", out, n);
    under_limit(n, text, at, (char*)UINTPTR_MAX + zero, out), SHOW("no limit", out, n);
#ifdef WRAPS
    EACH(i, n) at[i] <<= i % 2 * 54;
#endif
    under_limit(n, text, at, text + n / 2, out), SHOW("vast lengths", out, n);
    past_place(n, text, at, out), SHOW("one base", out, n);
}
