// CUDA and ROCm, as two rows of one table.
#pragma once

#include <cstdint>

#include "runtime/device/cuda_api.h"
#include "runtime/device/library.h"

namespace thalweg::device::cuda {

struct Family {
    std::string title;
    int column = 0;  // of the tables in cuda_api.h
    Library::Search driver, compiler, blas;
    // A driver's version divided by this is the newest toolkit that it serves. With 0, it serves any.
    int version_divisor = 0;

    std::vector<std::string> options, exact_options, fast_options;
    std::vector<std::string> report_options;  // put the use of registers in the log
    long long most_threads = INT64_MAX;       // in one launch
    int as_stored = 0;                        // BLAS's operations
    int transposed = 0;

#define THALWEG_DECLARE(member, cuda_name, cuda_value, rocm_name, rocm_value) \
    int member() const { return column == 0 ? (cuda_value) : (rocm_value); }
    THALWEG_DRIVER_CONSTANTS(THALWEG_DECLARE)
#undef THALWEG_DECLARE

    // Empty for `none`.
    std::string symbol(const char* in_cuda, const char* in_rocm) const;
};

Family cuda_family();
Family rocm_family();

// Defines a struct of a library's functions. Its constructor throws an Error that says what is missing.
#define THALWEG_API_MEMBER(member, in_cuda, in_rocm, ...) std::add_pointer_t<__VA_ARGS__> member = nullptr;
#define THALWEG_API_BIND(member, in_cuda, in_rocm, ...) \
    library.bind(member, family.symbol(#in_cuda, #in_rocm));
#define THALWEG_DEFINE_API(FUNCTIONS)                                       \
    struct Api {                                                            \
        Api(const Family& family, const Library::Search& search)            \
            : library(search){FUNCTIONS(THALWEG_API_BIND)} Library library; \
        FUNCTIONS(THALWEG_API_MEMBER)                                       \
    }

}  // namespace thalweg::device::cuda
