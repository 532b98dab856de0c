// Runs the loops and nothing else.
#include "product.h"

#include <errno.h>

int main(void) {
    errno = EDOM;
    const unsigned long result = compute(1);
    printf("%lx %d\n", result, errno);
    report_threads();
}
