/* The runtime of an exported function, which is part of its source. It follows the generated code and the
 * export's header. All of it is static, so any number of exports link into one program. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#endif

/* Lies just before the memory that it describes. */
typedef struct thalweg_block {
    void* start;
    long long references;
} thalweg_block;

static void* thalweg_allocate(long long element_size, long long rank, const long long* shape) {
    enum { alignment = 64 };
    long long bytes = element_size;
    int fits = 1;
    for (long long axis = 0; axis < rank; axis++) {
        if (shape[axis] == 0) return thalweg_allocate(0, 0, shape);
        fits = fits && shape[axis] > 0 && !__builtin_mul_overflow(bytes, shape[axis], &bytes);
    }
    if (!fits || (unsigned long long)bytes > SIZE_MAX / 2) return 0;
    char* start = (char*)malloc((size_t)bytes + sizeof(thalweg_block) + alignment);
    if (!start) return 0;
    char* memory = start + sizeof(thalweg_block);
    memory += -(uintptr_t)memory % alignment;
    ((thalweg_block*)memory)[-1] = (thalweg_block){start, 1};
    return memory;
}

static void thalweg_retain(void* memory) {
    if (memory) __atomic_add_fetch(&((thalweg_block*)memory)[-1].references, 1, __ATOMIC_RELAXED);
}

static void thalweg_release(void* memory) {
    if (memory && __atomic_sub_fetch(&((thalweg_block*)memory)[-1].references, 1, __ATOMIC_ACQ_REL) == 0)
        free(((thalweg_block*)memory)[-1].start);
}

static long long thalweg_thread_count(void) {
#ifdef _OPENMP
    if (!omp_in_parallel()) return omp_get_max_threads();
#endif
    return 1;
}

static int thalweg_parallel(thalweg_task task, const void* context, long long count, thalweg_error* error) {
    long long next = 0, first_failure = count;
#ifdef _OPENMP
#pragma omp parallel if (count > 1 && thalweg_thread_count() > 1)
#endif
    for (;;) {
        thalweg_error own = {0};
        const long long i = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED);
        if (i >= __atomic_load_n(&first_failure, __ATOMIC_RELAXED)) break;
        if (task(context, i, &own) == THALWEG_DONE) continue;
#ifdef _OPENMP
#pragma omp critical(thalweg_failure)
#endif
        if (i < first_failure) {
            __atomic_store_n(&first_failure, i, __ATOMIC_RELAXED);
            *error = own;
        }
    }
    return first_failure < count ? THALWEG_FAILED : THALWEG_DONE;
}

/* The generated code has loops of its own for when there is no BLAS. */
static int thalweg_decline_product(char kind, const thalweg_array* operands, int threaded) {
    return 0;
}

static void thalweg_clear(void* memory, long long bytes, int threaded) {
    memset(memory, 0, (size_t)bytes);
}

static const thalweg_runtime thalweg_table = {.allocate = thalweg_allocate,
                                              .retain = thalweg_retain,
                                              .release = thalweg_release,
                                              .thread_count = thalweg_thread_count,
                                              .parallel = thalweg_parallel,
                                              .matmul = thalweg_decline_product,
                                              .clear = thalweg_clear};

/* Copies elements in row-major order, and returns the end of the copy. */
static char* thalweg_pack(char* to, const char* from, long long size, int rank, const long long* shape,
                          const long long* strides) {
    if (rank == 0) return (char*)memcpy(to, from, (size_t)size) + size;
    for (long long i = 0; i < shape[0]; i++)
        to = thalweg_pack(to, from + i * strides[0] * size, size, rank - 1, shape + 1, strides + 1);
    return to;
}

/* Takes the array in a slot, whose extents and strides are in the next cells, as row-major memory that
 * nothing else refers to. Null if there is no room. */
static void* thalweg_take(const thalweg_cell* cells, long long size, int rank, int64_t* extents) {
    const thalweg_reference array = cells[0].reference;
    long long shape[64], strides[64], elements = 1;
    int is_ready =
        array.owner && array.owner == array.data && ((thalweg_block*)array.owner)[-1].references == 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        extents[axis] = shape[axis] = cells[1 + axis].integer;
        strides[axis] = cells[1 + rank + axis].integer;
        is_ready = is_ready && (strides[axis] == elements || shape[axis] == 1);
        elements = (long long)((unsigned long long)elements * (unsigned long long)shape[axis]);
    }
    if (is_ready) return array.data;
    void* copy = thalweg_allocate(size, rank, shape);
    if (copy && elements != 0) thalweg_pack((char*)copy, (const char*)array.data, size, rank, shape, strides);
    thalweg_release(array.owner);
    return copy;
}

static thalweg_status thalweg_report(const thalweg_error* error, thalweg_failure* failure) {
    const thalweg_status status = strcmp(error->kind, "BadCall") == 0 ? THALWEG_BAD_CALL : THALWEG_RAISED;
    if (!failure) return status;
    failure->kind = error->kind;
    failure->file = error->file;
    failure->line = (int)error->line;
    const size_t room = sizeof failure->message;
    size_t length = 0, details = 0;
    for (const char* letter = error->message; *letter && length + 1 < room; letter++) {
        if (letter[0] == '{' && letter[1] == '}' && details < sizeof error->details / sizeof(long long)) {
            length +=
                (size_t)snprintf(failure->message + length, room - length, "%lld", error->details[details++]);
            letter++;
        } else {
            failure->message[length++] = *letter;
        }
    }
    failure->message[length < room ? length : room - 1] = 0;
    return status;
}
