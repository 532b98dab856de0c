// Gives the loops an array that is too short.
#include "product.h"

int main(void) {
    blend(N, malloc(sizeof(double) * (N * N - 1)), calloc(N * N, sizeof(double)), 2);
}
