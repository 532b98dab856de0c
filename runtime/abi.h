/* How compiled programs are called, and what they may ask of the runtime. This file is also the
 * start of every generated source, so it includes nothing. */
#ifndef THALWEG_RUNTIME_ABI_H
#define THALWEG_RUNTIME_ABI_H

/* Memory that a slot refers to. `owner` is the allocation that `data` points into, on which the
 * slot has one reference, or null when the memory is a parameter's. */
typedef struct thalweg_reference {
    void* data;
    void* owner;
} thalweg_reference;

/* A call passes one cell for each scalar of the function, then each array, then each result. */
typedef union thalweg_cell {
    unsigned char bytes[16];     /* a scalar or a register result, as it lies in memory */
    long long integer;           /* the same, for an i64 */
    void* data;                  /* an array's first element */
    thalweg_reference reference; /* a slot result; both null if it was never set */
} thalweg_cell;

/* A failed check. Each "{}" in `message` stands for the next of `details`. */
typedef struct thalweg_error {
    const char* kind;
    const char* message;
    const char* file;
    long long line;
    long long details[8];
    long long fuel; /* for code that polls: the work that it may do before it next does */
} thalweg_error;

enum { THALWEG_DONE = 0, THALWEG_FAILED = 1, THALWEG_DECLINED = 2 /* a guard did not hold */ };

/* One iteration of a threaded loop. Returns THALWEG_DONE or THALWEG_FAILED. */
typedef int (*thalweg_task)(const void* context, long long iteration, thalweg_error* error);

/* An operand of the runtime's own kernels. Strides count elements. */
typedef struct thalweg_array {
    void* data;
    long long rank;
    const long long* shape;
    const long long* strides;
} thalweg_array;

/* Generated code reaches the runtime through this table alone, so it links against none of it. */
typedef struct thalweg_runtime {
    /* Dense memory with one reference; null if there is no room or the size overflows. */
    void* (*allocate)(long long element_size, long long rank, const long long* shape);
    void (*retain)(void* owner); /* both ignore null */
    void (*release)(void* owner);

    /* How many threads a loop that started here would get. */
    long long (*thread_count)(void);
    /* Runs iterations 0 to count - 1. Of those that fail, the lowest gives the error. */
    int (*parallel)(thalweg_task task, const void* context, long long count, thalweg_error* error);

    /* operands[0] = operands[1] @ operands[2] through BLAS, whose letter for the type is `kind`.
     * Returns 0 if it could not, and then the caller must. */
    int (*matmul)(char kind, const thalweg_array* operands, int threaded);
    /* Writes the subscripts of the true elements of operands[0] to one vector for each axis. */
    void (*nonzero)(const thalweg_array* operands);
    /* The library nodes of these names, on doubles or pairs of them. */
    void (*cholesky)(int is_complex, const thalweg_array* operands, int threaded);
    void (*lu)(int is_complex, const thalweg_array* operands, int threaded);
    void (*lu_solve)(int is_complex, const thalweg_array* operands, int threaded);
    /* Sets memory that allocate() gave to zero. */
    void (*clear)(void* memory, long long bytes, int threaded);
    /* The library nodes of these names, on keys of `key_size` bytes. */
    void (*sort)(int key_size, const thalweg_array* operands, int threaded);
    void (*select_ranks)(int key_size, const thalweg_array* operands, int threaded);
    void (*argsort)(int key_size, const thalweg_array* operands, int threaded);
    /* Gives `error` more fuel, or fills it in and returns THALWEG_FAILED if the call should stop. Only code
     * that was compiled to be interruptible uses it. */
    int (*poll)(thalweg_error* error);
} thalweg_runtime;

/* After THALWEG_FAILED, `error` is filled in and the call holds no memory. */
typedef int (*thalweg_entry)(const thalweg_runtime* runtime, thalweg_cell* cells, thalweg_error* error);

#endif
