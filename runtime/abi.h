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
} thalweg_error;

enum { THALWEG_DONE = 0, THALWEG_FAILED = 1, THALWEG_DECLINED = 2 /* a guard did not hold */ };

typedef struct thalweg_runtime thalweg_runtime;

/* After THALWEG_FAILED, `error` is filled in and the call holds no memory. */
typedef int (*thalweg_entry)(const thalweg_runtime* runtime, thalweg_cell* cells, thalweg_error* error);

#endif
