// The loops that the programs in this folder run from awkward places.
#include "product.h"

void multiply(int n, double* c, const double* a, const double* b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)  // the innermost loop
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

void blend(int n, double* out, const double* x, double weight) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)  // the inner loop
            out[i * n + j] = x[i * n + j] * weight + x[j * n + i] / 3;
}
