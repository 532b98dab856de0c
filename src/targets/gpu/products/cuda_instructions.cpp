// The nodes of instructions.h as PTX. Devices before compute capability 8.0 get plain code.
#include <fmt/format.h>

#include <map>

#include "targets/gpu/products/instructions.h"

namespace thalweg::gpu {
namespace {

using codegen::Dispatch;
using codegen::Site;

constexpr const char* copy_helpers = R"(template <class T>
static __device__ __forceinline__ void tw_copy_async(T* to, const T* from, bool valid) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 :: "r"((u32)__cvta_generic_to_shared(to)), "l"(__cvta_generic_to_global(from)),
                    "n"(sizeof(T)), "r"(valid ? (u32)sizeof(T) : 0u));
#else
    *to = valid ? *from : (T)0;
#endif
}
static __device__ __forceinline__ void tw_wait_for_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
})";

constexpr const char* mma_helpers =
    R"(static __device__ __forceinline__ u32 tw_pair(const unsigned short* halves) {
    return halves[0] | (u32)halves[1] << 16;
}
#if __CUDA_ARCH__ >= 800
static __device__ __forceinline__ u32 tw_tf32(f32 value) {
    u32 bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return bits;
}
#else
template <class T> union tw_words { T value; u32 words[sizeof(T) / 4]; };
static __device__ __forceinline__ f32 tw_of_word(u32 word) {
    tw_words<f32> x;
    x.words[0] = word;
    return x.value;
}
static __device__ __forceinline__ f32 tw_of_f16(u32 bits) {
    const u32 size = (bits & 0x7fff) << 13;
    const f32 value = size >= 0x7c00 << 13 ? tw_of_word(size | 0x7f800000) : tw_of_word(size) * tw_of_word(239 << 23);
    return bits >> 15 ? -value : value;
}
template <class T>
static __device__ __forceinline__ T tw_of_lane(T value, int lane) {
    tw_words<T> x;
    x.value = value;
    for (u32 i = 0; i < sizeof(T) / 4; i++) x.words[i] = __shfl_sync(0xffffffff, x.words[i], lane, 32);
    return x.value;
}
#endif)";

// `sums` has the elements of a lane's first row, and `pitch` further on those of its second.
constexpr const char* mma_helper = R"(static __device__ __forceinline__
void tw_mma_{name}({sum}* sums, int pitch, const {operand}* a, const {operand}* b) {{
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.{instruction};"
                 : {outputs}
                 : {inputs});
#else
    const int lane = threadIdx.x % 32;
    const auto wide = []({operand} x) {{ return {widened}; }};
    for (int k = 0; k < {depth}; k++) {{
        const int turn = k / (4 * {run}), holder = k / {run} % 4, i = k % {run};
        for (int column = 0; column < 2; column++) {{
            const {sum} y = tw_of_lane(wide(b[turn * {run} + i]), (lane % 4 * 2 + column) * 4 + holder);
            for (int row = 0; row < {octets}; row++)
                sums[row * pitch + column] +=
                    y * tw_of_lane(wide(a[(turn * {octets} + row) * {run} + i]), lane / 4 * 4 + holder);
        }}
    }}
#endif
}})";

struct Spelling {
    std::string shape_and_types;
    std::string input;    // a register, from the fragment's name and the number of its first element
    std::string widened;  // x as a term of the sum
};

const Spelling& spelling_of(Scalar operand) {
    static const std::map<Scalar, Spelling> table{
        {Scalar::F64, {"m8n8k4.row.col.f64.f64.f64.f64", R"("d"({}[{}]))", "x"}},
        {Scalar::F32, {"m16n8k8.row.col.f32.tf32.tf32.f32", R"("r"(tw_tf32({}[{}])))", "x"}},
        {Scalar::F16, {"m16n8k16.row.col.f32.f16.f16.f32", R"("r"(tw_pair({} + {})))", "tw_of_f16(x)"}},
        {Scalar::BF16,
         {"m16n8k16.row.col.f32.bf16.bf16.f32", R"("r"(tw_pair({} + {})))", "tw_of_word((u32)x << 16)"}}};
    return table.at(operand);
}

std::string define_mma(const Mma& mma, const Site& site) {
    const Spelling& spelling = spelling_of(mma.operand);
    std::vector<std::string> outputs(size_t{2} * mma.octets);
    for (size_t i = 0; i < outputs.size(); i++)
        outputs[i] =
            fmt::format(R"("+{}"(sums[{} * pitch + {}]))", mma.sum == Scalar::F64 ? 'd' : 'f', i / 2, i % 2);
    std::vector<std::string> inputs;
    for (int i = 0; i < mma.left_elements(); i += mma.run)
        inputs.push_back(fmt::format(fmt::runtime(spelling.input), 'a', i));
    for (int i = 0; i < mma.right_elements(); i += mma.run)
        inputs.push_back(fmt::format(fmt::runtime(spelling.input), 'b', i));
    int next = 0;
    const auto registers = [&](int count) {
        std::vector<std::string> numbers(count);
        for (std::string& number : numbers) number = fmt::format("%{}", next++);
        return fmt::format("{{{}}}", fmt::join(numbers, ", "));
    };
    const std::string sums = registers(2 * mma.octets);
    const std::string left = registers(mma.octets * mma.runs);
    const std::string instruction =
        fmt::format("{0} {1}, {2}, {3}, {1}", spelling.shape_and_types, sums, left, registers(mma.runs));
    using fmt::arg;
    return fmt::format(
        mma_helper, arg("name", to_string(mma.operand)), arg("sum", site.operands[0].data.c_type),
        arg("operand", site.operands[1].data.c_type), arg("instruction", instruction),
        arg("outputs", fmt::format("{}", fmt::join(outputs, ", "))),
        arg("inputs", fmt::format("{}", fmt::join(inputs, ", "))), arg("widened", spelling.widened),
        arg("depth", mma.depth()), arg("run", mma.run), arg("octets", mma.octets));
}

// The operands have lost their axis of threads.
Dispatch dispatch_mma(const Site& site) {
    const std::vector<Container>& arrays = site.ir.containers;
    const Mma& mma = *mma_for(arrays[1].type.scalar);
    const auto extent = [&](size_t operand, size_t axis) {
        return as_integer(arrays[operand].shape[axis]).value_or(0);
    };
    const int64_t pitch = extent(0, 1);
    Dispatch dispatch{.globals = {mma_helpers, define_mma(mma, site)}};
    for (int64_t step = 0; step < extent(1, 0); step++) {
        for (int64_t down = 0; down < extent(1, 1); down++) {
            for (int64_t across = 0; across < extent(2, 1); across++) {
                dispatch.code += fmt::format(
                    "tw_mma_{}({} + {}, {}, {} + {}, {} + {});\n", to_string(mma.operand),
                    site.operands[0].data.text, (down * mma.octets * pitch) + (2 * across), pitch,
                    site.operands[1].data.text, ((step * extent(1, 1)) + down) * mma.left_elements(),
                    site.operands[2].data.text, ((step * extent(2, 1)) + across) * mma.right_elements());
            }
        }
    }
    return dispatch;
}

Dispatch dispatch_copy(const Site& site) {
    const codegen::Operand& source = site.operands[3];
    std::string address = source.data.text;
    for (size_t axis = 0; axis < source.strides.size(); axis++)
        address += fmt::format(" + ({}) * ({})", site.arguments[arguments_before_subscripts + axis].text,
                               source.strides[axis]);
    return {fmt::format("tw_copy_async({} + ({}), {}, {});", site.operands[0].data.text,
                        site.arguments[2].text, address, site.arguments[3].text),
            {copy_helpers}};
}

}  // namespace

codegen::Dispatchers cuda_instructions() {
    return {{Name("copy_async"), dispatch_copy},
            {Name("wait_for_copies"),
             [](const Site& /*site*/) { return Dispatch{"tw_wait_for_copies();", {copy_helpers}}; }},
            {Name("mma"), dispatch_mma}};
}

}  // namespace thalweg::gpu
