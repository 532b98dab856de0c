/* Scalar arithmetic that C lacks, shared by generated code and the constant evaluator. */
#ifndef THALWEG_RUNTIME_ARITHMETIC_H
#define THALWEG_RUNTIME_ARITHMETIC_H

/* base to the power of exponent, modulo 2^64. */
static inline unsigned long long thalweg_power(unsigned long long base, unsigned long long exponent) {
    unsigned long long product = 1;
    /* Squaring never changes 0 or 1. */
    if (base <= 1) return exponent != 0 ? base : 1;
    for (; exponent != 0; exponent >>= 1, base *= base) product *= (exponent & 1) != 0 ? base : 1;
    return product;
}

/* a / b rounded once, which converting both to double first does not give past 2^53. */
static inline double thalweg_ratio(long long a, long long b) {
    const unsigned long long top = a < 0 ? 0 - (unsigned long long)a : (unsigned long long)a;
    const unsigned long long bottom = b < 0 ? 0 - (unsigned long long)b : (unsigned long long)b;
    if ((top | bottom) >> 53 == 0 || top == 0 || bottom == 0) return (double)a / (double)b;
    /* The quotient has at least 64 bits, so its lowest can stand for the remainder. */
    const int shift = __builtin_clzll(top);
    const unsigned __int128 scaled = (unsigned __int128)(top << shift) << 64;
    const double size =
        (double)((scaled / bottom) | (scaled % bottom != 0)) / 0x1p64 / (double)(1ULL << shift);
    return (a < 0) != (b < 0) ? -size : size;
}

#endif
