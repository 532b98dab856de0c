// Runs a short loop once, and then often.
#include "product.h"

static Arrays x;

int main(void) {
    blend(N, x.a, x.b, 2);
    report_threads();
    for (int round = 0; round < 500; round++) blend(N, x.a, x.b, 2);
    report_threads();
}
