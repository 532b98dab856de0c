#include "targets/gpu/dialects.h"

#include <fmt/format.h>

#include "codegen/device_dialect.h"
#include "targets/cpu/dialect.h"
#include "targets/gpu/kernel.h"

namespace thalweg::gpu {
namespace {

using codegen::DeviceDialect;
using codegen::Dialect;

// `pattern` makes a statement of the operation's name in `names`: those of Add, Min, Max, And, Or and Xor.
void add_integer_atomics(DeviceDialect& device, const std::vector<Scalar>& types, const char* pattern,
                         const std::vector<const char*>& names) {
    constexpr std::array ops{Op::Add, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor};
    for (const Scalar type : types) {
        for (size_t i = 0; i < names.size(); i++)
            device.atomics.push_back({ops.at(i), type, fmt::format(fmt::runtime(pattern), names[i])});
    }
}

// A block of 256 has room for all the registers that a thread can name, and so needs no bound. With one,
// ptxas would spill in order to fit another block, unless it is told that one block will do.
std::string cuda_kernel(int threads) {
    return "extern \"C\" __global__ void" +
           (threads > 256 ? fmt::format(" __launch_bounds__({}, 1)", threads) : "");
}

std::string hip_kernel(int threads) {
    return fmt::format("extern \"C\" __attribute__((global, amdgpu_flat_work_group_size({0}, {0}))) void",
                       threads);
}

std::string opencl_kernel(int threads) {
    return fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void", threads);
}

std::string convert_half_in_ptx(codegen::Prelude& /*prelude*/, const codegen::Intrinsic& wanted) {
    const bool narrows = wanted.result == Scalar::F16 && wanted.operand == Scalar::F64;
    const bool widens = wanted.result == Scalar::F32 && wanted.operand == Scalar::F16;
    if (wanted.op != Op::Cast || !(narrows || widens)) return "";
    return fmt::format("\n#ifdef __CUDA_ARCH__\n{} return r;\n#endif\n",
                       narrows ? R"(f16 r; asm("cvt.rn.f16.f64 %0, %1;" : "=h"(r) : "d"(a));)"
                               : R"(f32 r; asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"(a));)");
}

DeviceDialect cuda(Dialect& c) {
    c.intrinsic = convert_half_in_ptx;
    c.inlined = "static __device__ __forceinline__";
    c.outlined = "static __device__";
    c.unaliased = "__restrict__";
    DeviceDialect device{
        .kernel = cuda_kernel,
        .block = "blockIdx.x",
        .thread = "threadIdx.x",
        .barrier = "__syncthreads();",
        .shared_array = "__shared__ ",
        .math = {"{}f", "{}"},
        .high_product = "__mul64hi(a, b)",
        // The sum of f32 flushes subnormal numbers to zero, which beside this much makes no difference.
        .atomics = {{Op::Add, Scalar::F32, "atomicAdd(p, a);", "fabsf(a) >= 0x1p-100f"},
                    {Op::Add, Scalar::F64, "atomicAdd(p, a);"}},
        .words = {{{"*(volatile u32*)p", "atomicCAS(p, seen, wanted)"},
                   {"*(volatile u64*)p", "atomicCAS(p, seen, wanted)"}}}};
    add_integer_atomics(device, {Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64}, "atomic{}(p, a);",
                        {"Add", "Min", "Max", "And", "Or", "Xor"});
    return device;
}

// Clang's own spellings, on which HIP's headers are built.
DeviceDialect hip(Dialect& c) {
    c.inlined = "static __attribute__((device, always_inline)) inline";
    c.outlined = "static __attribute__((device))";
    const char* update = "__hip_atomic_fetch_{}(p, a, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);";
    const codegen::WordAtomics word{
        "__hip_atomic_load(p, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)",
        "({ auto now = seen; __hip_atomic_compare_exchange_strong(p, &now, wanted, __ATOMIC_RELAXED, "
        "__ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); now; })"};
    DeviceDialect device{
        .exact_preamble = "#pragma clang fp contract(off)\n",
        .kernel = hip_kernel,
        .block = "__builtin_amdgcn_workgroup_id_x()",
        .thread = "__builtin_amdgcn_workitem_id_x()",
        .barrier =
            "__builtin_amdgcn_fence(__ATOMIC_RELEASE, \"workgroup\"); __builtin_amdgcn_s_barrier(); "
            "__builtin_amdgcn_fence(__ATOMIC_ACQUIRE, \"workgroup\");",
        .shared_array = "__attribute__((shared)) ",
        .math = {"__ocml_{}_f32", "__ocml_{}_f64"},
        .math_linkage = "extern \"C\" __attribute__((device))",
        .high_product = "(i64)((__int128)a * b >> 64)",
        .words = {word, word}};
    add_integer_atomics(device, {Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64}, update,
                        {"add", "min", "max", "and", "or", "xor"});
    for (const Scalar type : {Scalar::F32, Scalar::F64})
        device.atomics.push_back({Op::Add, type, fmt::format(fmt::runtime(update), "add")});
    return device;
}

DeviceDialect opencl(Dialect& c) {
    c.types[static_cast<size_t>(Scalar::I8)] = "char";
    c.types[static_cast<size_t>(Scalar::I64)] = "long";
    c.types[static_cast<size_t>(Scalar::U64)] = "unsigned long";
    c.inlined = "static inline";
    c.outlined = "static";
    c.unaliased = "restrict";
    DeviceDialect device{
        .preamble =
            "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
            "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n",
        .exact_preamble = "#pragma OPENCL FP_CONTRACT OFF\n",
        .kernel = opencl_kernel,
        .block = "get_group_id(0)",
        .thread = "get_local_id(0)",
        .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
        // PoCL 3.1 may turn a kernel with barriers into wrong loops over its threads once it is optimised.
        .before_barriers = "#ifdef POCL_DEVICE_ADDRESS_BITS\n__attribute__((optnone))\n#endif\n",
        // It also takes some loops in which threads part ways for uniform, so it must not see those.
        // In a static function the address of a shared array would be folded, to one that all blocks have.
        .step = "#ifdef POCL_DEVICE_ADDRESS_BITS\n__attribute__((noinline))\n#endif\n",
        .main_pointer = "__global ",
        .shared_pointer = "__local ",
        .shared_array = "__local ",
        .takes_offsets = true,
        .math = {"{}", "{}"},
        .widened = {Op::Pow, Op::Tan, Op::Atan, Op::Atan2, Op::Tanh, Op::Atanh, Op::Erf, Op::Erfc},
        .high_product = "mul_hi(a, b)",
        .atomics = {{Op::Add, Scalar::U64, "atom_add(p, a);"}},
        // A plain load would race.
        .words = {{{"atomic_add(p, 0U)", "atomic_cmpxchg(p, seen, wanted)"},
                   {"atom_add(p, 0UL)", "atom_cmpxchg(p, seen, wanted)"}}}};
    add_integer_atomics(device, {Scalar::I32, Scalar::U32}, "atomic_{}(p, a);",
                        {"add", "min", "max", "and", "or", "xor"});
    return device;
}

}  // namespace

Dialect dialect(const Plan& plan, const Machine& machine) {
    Dialect kernels{.boolean = "bool", .vector_pragma = "#pragma unroll"};
    DeviceDialect device = (plan.vendor == "cuda" ? cuda : plan.vendor == "rocm" ? hip : opencl)(kernels);
    device.vendor = plan.vendor;
    device.threads_of = [](const Stmt& stmt) { return is_kernel(stmt) ? threads_of(*stmt.as<Loop>()) : 0; };
    // Views read memory as more than one type.
    for (std::string& type : kernels.types) type += " __attribute__((may_alias))";
    kernels.device = std::make_shared<const DeviceDialect>(std::move(device));
    Dialect host = cpu::dialect(machine);
    host.kernels = std::make_shared<const Dialect>(std::move(kernels));
    return host;
}

}  // namespace thalweg::gpu
