/* The most that this machine's cores can compute and move. bounds.py compiles and times these. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef double vector __attribute__((vector_size(VECTOR_BYTES), aligned(8)));
enum { lanes = VECTOR_BYTES / 8, chains = 12 };

volatile double sink;

/* Each returns the number of operations or bytes. */

double fused_arithmetic(long rounds, double scale) {
    double operations = 0;
#pragma omp parallel reduction(+ : operations)
    {
        vector x[chains];
        for (int chain = 0; chain < chains; chain++) x[chain] = (vector){0} + chain;
        for (long round = 0; round < rounds; round++) {
#pragma GCC unroll 12
            for (int chain = 0; chain < chains; chain++) x[chain] = x[chain] * scale + scale;
        }
        for (int chain = 0; chain < chains; chain++) sink = x[chain][0];
        operations = 2.0 * rounds * chains * lanes;
    }
    return operations;
}

double read_memory(const double* data, long count, int streams) {
    const long part = count / lanes / streams;
#pragma omp parallel
    {
        vector sum = {0};
#pragma omp for
        for (long i = 0; i < part; i++) {
            vector group = {0};
            for (int stream = 0; stream < streams; stream++)
                group += ((const vector*)data)[stream * part + i];
            sum += group;
        }
        for (int lane = 0; lane < lanes; lane++) sink = sum[lane];
    }
    return 1.0 * part * streams * VECTOR_BYTES;
}

/* In place, so that no line is fetched only to be overwritten. */
double update_memory(double* data, long count, int streams) {
    const long part = count / lanes / streams;
#pragma omp parallel for
    for (long i = 0; i < part; i++) {
        for (int stream = 0; stream < streams; stream++) ((vector*)data)[stream * part + i] += 1.0;
    }
    return 2.0 * part * streams * VECTOR_BYTES;
}
