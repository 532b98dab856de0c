/* What the host code of an offloaded program may ask of the device runtime. This file follows abi.h in
 * generated sources, so it includes nothing.
 *
 * Every array has host memory, by whose address it is known, and may have a copy on the device. The unit of
 * both is a buffer: one allocation, or the joined spans of the parameters that overlap. The runtime notes
 * which of the two copies are current, and moves a buffer only when the side that asks for it is stale. */
#ifndef THALWEG_RUNTIME_DEVICE_OFFLOAD_H
#define THALWEG_RUNTIME_DEVICE_OFFLOAD_H

/* What one side is about to do with an array. THALWEG_WRITES alone promises that every element is written,
 * before any is read, by the next launch or product. Should that never start, the old contents stand. */
enum { THALWEG_READS = 1, THALWEG_WRITES = 2 };

/* A status of the entry: nothing was done, because the host would be quicker. */
enum { THALWEG_STAYS = 3 };

/* A kernel's first parameter is an i64, to be added to the number of its block: a grid that is too large for
 * one launch takes several. */
typedef struct thalweg_kernel {
    const char* name;
    int threads; /* in a block, along one axis */
} thalweg_kernel;

/* A program's device code. Its host source exports one as `thalweg_device_code`. */
typedef struct thalweg_module {
    const char* vendor; /* "cuda", "rocm" or "opencl" */
    const char* source;
    int fastmath; /* otherwise nothing is fused, and division and square roots round correctly */
    int kernel_count;
    const thalweg_kernel* kernels;
} thalweg_module;

/* A scalar is `size` bytes at `data`. An array has the size 0, and `data` is the host address of its first
 * element. It reaches the kernel as a pointer, or in OpenCL as a buffer and then an i64 offset in bytes. */
typedef struct thalweg_argument {
    const void* data;
    long long size;
} thalweg_argument;

/* The `runtime` that an offloaded entry gets points to one of these. The functions that take an error return
 * THALWEG_DONE, or THALWEG_FAILED with its kind and message filled in. The caller adds the place. */
typedef struct thalweg_offload {
    thalweg_runtime host;

    /* Whether the device is the better place for a call whose parallel part has about this many operations,
     * in this many launches, on parameters of this many bytes. It is asked before all else. */
    int (*pays)(double operations, double launches, double bytes);
    /* Makes a parameter known. All are attached before any other use. */
    void (*attach)(const thalweg_array* array, long long element_size);
    int (*to_device)(const thalweg_array* array, long long element_size, int access, thalweg_error* error);
    /* Waits for the device only if it must. */
    int (*to_host)(const thalweg_array* array, long long element_size, int access, thalweg_error* error);
    /* Queues a kernel, unless `blocks` is 0 or less. */
    int (*launch)(int kernel, long long blocks, const thalweg_argument* arguments, int count,
                  thalweg_error* error);
    /* Queues operands[0] = operands[1] @ operands[2] in the vendor's BLAS, whose letter for the type is
     * `kind`. The operands are on the device, and are matrices or all have a first axis of batches. Sets
     * `done` to whether it could; if not, the caller must. */
    int (*matmul)(char kind, const thalweg_array* operands, int* done, thalweg_error* error);
    /* As to_host, for the next statement's use of one element, which lies `offset` elements from the first.
     * A parameter that the caller has on the device moves no more than that. */
    int (*element_to_host)(const thalweg_array* array, long long element_size, int access, long long offset,
                           thalweg_error* error);
} thalweg_offload;

#endif
