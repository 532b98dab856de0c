/* Usage: call OBJECT IMAGE SCALARS ARRAYS
 * Makes one call to compiled code, with the least runtime that will do. IMAGE is changed in place. It holds a
 * cell for the status, then the call's cells with each array as its offset in the file, then the memory. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/abi.h"

static void* allocate(long long element_size, long long rank, const long long* shape) {
    long long bytes = element_size;
    for (long long axis = 0; axis < rank; axis++) {
        if (__builtin_mul_overflow(bytes, shape[axis], &bytes)) return NULL;
    }
    return aligned_alloc(64, (bytes / 64 + 1) * 64);
}

static void keep(void* owner) {
    (void)owner;
}

static long long thread_count(void) {
    return 3;
}

static int parallel(thalweg_task task, const void* context, long long count, thalweg_error* error) {
    for (long long i = 0; i < count; i++) {
        if (task(context, i, error) != THALWEG_DONE) return THALWEG_FAILED;
    }
    return THALWEG_DONE;
}

static int no_blas(char kind, const thalweg_array* operands, int threaded) {
    (void)kind, (void)operands, (void)threaded;
    return 0;
}

static void clear(void* memory, long long bytes, int threaded) {
    (void)threaded;
    memset(memory, 0, bytes);
}

int main(int count, char** words) {
    static const thalweg_runtime runtime = {.allocate = allocate,
                                            .retain = keep,
                                            .release = keep,
                                            .thread_count = thread_count,
                                            .parallel = parallel,
                                            .matmul = no_blas,
                                            .clear = clear};
    if (count != 5) return 1;
    void* object = dlopen(words[1], RTLD_NOW);
    const int file = open(words[2], O_RDWR);
    thalweg_cell* image = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (object == NULL || image == MAP_FAILED) return 1;
    thalweg_cell* arrays = image + 1 + atoi(words[3]);
    for (int i = 0; i < atoi(words[4]); i++) arrays[i].data = (char*)image + arrays[i].integer;
    thalweg_error error;
    image->integer = ((thalweg_entry)dlsym(object, "thalweg_main"))(&runtime, image + 1, &error);
    return 0;
}
