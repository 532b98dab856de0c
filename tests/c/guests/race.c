// Two threads run the loops on one array.
#include "product.h"

#include <pthread.h>

static Arrays x;

static void* run(void* unused) {
    blend(N, x.a, x.b, 2);
    return 0;
}

int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, run, 0);
    run(0);
    pthread_join(thread, 0);
}
