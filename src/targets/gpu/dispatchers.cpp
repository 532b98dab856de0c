#include "targets/gpu/dispatchers.h"

#include <fmt/format.h>

#include "targets/cpu/passes.h"
#include "targets/gpu/products/instructions.h"

namespace thalweg::gpu {
namespace {

using codegen::Dispatch;
using codegen::Site;
using fmt::format;

constexpr const char* offload = "((const thalweg_offload*)runtime)";

// An entry that calls itself has been through this and the next already.
Dispatch dispatch_pays(const Site& site) {
    return {format("if (depth == 0 && !{}->pays({}, {}, {})) return THALWEG_STAYS;", offload,
                   site.arguments[0].text, site.arguments[1].text, site.arguments[2].text)};
}

Dispatch dispatch_attach(const Site& site) {
    return {format("if (depth == 0) {}->attach({}, sizeof({}));", offload, spell_arrays(site),
                   site.operands[0].data.c_type)};
}

codegen::Dispatchers::value_type transfer(const char* name) {
    return {Name(name), [=](const Site& site) {
                std::string arguments;
                for (const codegen::Value& argument : site.arguments) arguments += argument.text + ", ";
                return Dispatch{.fails = format("{}->{}({}, sizeof({}), {}error)", offload, name,
                                                spell_arrays(site), site.operands[0].data.c_type, arguments)};
            }};
}

Dispatch dispatch_product(const Site& site) {
    const Container& result = site.ir.containers[1];
    const char letter = codegen::blas_letter(result.type.scalar);
    const std::string& done = site.operands[0].data.text;
    if (letter == 0) return {format("*{} = 0;", done)};
    const Expr terms = product(result.shape) * site.ir.containers[2].shape.back();
    return {.code = format(
                "int done = 0; const int status = {}->matmul('{}', {}, &done, error); *{} = done != 0;",
                offload, letter, spell_arrays(site, 1), done),
            .instrumentation = {"the vendor's BLAS",
                                {{"flops", terms * (is_complex(result.type.scalar) ? 8 : 2)}}},
            .fails = "status"};
}

// Statements that replace `word` by that of the thread `distance` further on, within groups of `width`.
const char* word_shuffle(const Plan& plan) {
    if (plan.vendor == "cuda") return "word = __shfl_down_sync(0xffffffffU, word, distance, width);";
    return "const u32 lane = __builtin_amdgcn_mbcnt_hi(~0U, __builtin_amdgcn_mbcnt_lo(~0U, 0U)); "
           "word = __builtin_amdgcn_ds_bpermute(4 * (lane % width + distance < width ? lane + distance : "
           "lane), "
           "word);";
}

Dispatch dispatch_shuffle(const Plan& plan, const Site& site) {
    const codegen::Value& from = site.operands[1].data;
    const int words = (size_of(from.type.scalar) + 3) / 4;
    return {
        format("const u32 distance = {0}; const int width = {1}; "
               "union {{ u32 words[{2}]; {3} value; }} v = {{{{0}}}}; v.value = *{4}; "
               "for (int i = 0; i < {2}; i++) {{ u32 word = v.words[i]; {5} v.words[i] = word; }} "
               "*{6} = v.value;",
               site.arguments[0].text, site.arguments[1].text, words, from.c_type, from.text,
               word_shuffle(plan), site.operands[0].data.text)};
}

}  // namespace

codegen::Dispatchers dispatchers(const Plan& plan) {
    codegen::Dispatchers all = cpu::runtime_dispatchers(true);
    all.insert({{Name("pays"), dispatch_pays},
                {Name("attach"), dispatch_attach},
                // Keeps the mark from being expanded. Placement removes it.
                {Name("overwrites"), [](const Site& /*site*/) { return Dispatch(); }},
                transfer("to_device"),
                transfer("to_host"),
                transfer("element_to_host"),
                {Name("device_matmul"), dispatch_product}});
    if (plan.warp > 1)
        all[Name("shuffle_down")] = [plan](const Site& site) { return dispatch_shuffle(plan, site); };
    if (plan.has_async_copies || plan.has_tensor_cores) all.merge(cuda_instructions());
    return all;
}

}  // namespace thalweg::gpu
