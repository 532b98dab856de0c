#include "frontends/llvm/offload.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "analysis/loop_depth.h"
#include "analysis/nests.h"
#include "frontends/llvm/kernels.h"
#include "frontends/loops/gain.h"
#include "frontends/loops/unbounded.h"
#include "ir/error.h"
#include "runtime/device/entry.h"
#include "targets/gpu/gpu.h"
#include "targets/gpu/kernel.h"

namespace thalweg::c {
namespace {

// That of the copy which the compiler itself has loaded.
std::string library_path() {
    Dl_info library{};
    require(dladdr(reinterpret_cast<void*>(&thalweg_device_run), &library) != 0,
            "the device's runtime has no path");
    std::error_code unused;
    return std::filesystem::weakly_canonical(library.dli_fname, unused);
}

std::string as_literal(const std::string& text) {
    std::string literal;
    for (const unsigned char letter : text) literal += fmt::format("\\{:03o}", letter);
    return '"' + literal + '"';
}

// The entry becomes one that goes through the runtime, with a thalweg_launcher. Only this names dlopen, so
// that programs without a device can still be linked statically.
std::string with_launcher(const std::string& source) {
    return fmt::format(R"(#define {entry} thalweg_offloaded
{source}
#undef {entry}
void* dlopen(const char*, int);
void* dlsym(void*, const char*);
int thalweg_guest_offload(void*, const thalweg_runtime*, thalweg_cell*, thalweg_error*) __asm__("{offload}");
static struct {{ const void* members[5]; int has_failed; }} thalweg_launcher = {{
    {{&{module}, thalweg_offloaded, dlopen, dlsym, {path}}}, 0}};
int {entry}(const thalweg_runtime* runtime, thalweg_cell* cells, thalweg_error* error) {{
    return thalweg_guest_offload(&thalweg_launcher, runtime, cells, error);
}}
)",
                       fmt::arg("entry", codegen::entry_symbol), fmt::arg("module", codegen::module_symbol),
                       fmt::arg("source", source),
                       fmt::arg("offload", runtime_symbol("thalweg_guest_offload")),
                       fmt::arg("path", as_literal(library_path())));
}

std::string target_for(const Options& options) {
    if (options.keeps_data) return options.target;
    if (!is_device_target(options.target))
        throw UserError("-thalweg-no-offloading-transfer-opt does not reach the target of a plugin");
    const std::string name = options.target + "-copying";
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    if (std::ranges::count(registered_targets(), name) == 0) {
        gpu::Plan plan = gpu::plan_for(options.target);
        plan.keeps_data = false;
        register_target(gpu::make_target(name, plan));
    }
    return name;
}

bool has_kernel(const Block& block) {
    return has_statement(block, gpu::is_kernel);
}

// The most loops around a statement of a nest that the host runs.
int depth_on_host(const Block& block) {
    int deepest = 0;
    for (const Stmt& stmt : block) {
        if (!has_kernel({stmt})) deepest = std::max(deepest, loop_depth({stmt}));
        if (!has_kernel({stmt}) || gpu::is_kernel(stmt)) continue;
        const int own = stmt.as<Loop>() != nullptr || stmt.as<While>() != nullptr ? 1 : 0;
        for_each_block(stmt, [&](const Block& inner) {
            if (const int depth = depth_on_host(inner); depth > 0) deepest = std::max(deepest, own + depth);
        });
    }
    return deepest;
}

}  // namespace

bool offloads(const Options& options) {
    // A plugin that could not be loaded has been reported already.
    return std::ranges::count(registered_targets(), options.target) > 0 &&
           !find_target(options.target).vendor.empty();
}

const char* obstacle_to_offloading(const Lifted& lifted, const Options& options) {
    const auto has_tables = [](const Placement& placement) { return !placement.levels.empty(); };
    if (std::ranges::any_of(lifted.placements, has_tables))
        return "it reaches rows through tables of pointers";
    if (has_unbounded_reads(lifted.function)) return "it reads an array whose size is not known";
    if (options.always) return nullptr;
    if (lifted.function.exactmath)
        return "a device's mathematical functions round otherwise than the C library's; -ffast-math allows "
               "them";
    return nullptr;
}

bool is_short(const Lifted& lifted, const Options& options) {
    return !options.always && Facts(lifted.function).range(lifted.work).high < work_for_device;
}

Translation translate_for_device(const Lifted& lifted, const Options& options, CompileOptions how) {
    if (const char* obstacle = obstacle_to_offloading(lifted, options)) throw UserError(obstacle);
    if (is_short(lifted, options)) throw UserError("it is too short to pay for the copies");
    how.target = target_for(options);
    Translation code = translate({{lifted.function}}, how);
    const Block& body = code.lowered.functions.at(0).body;
    if (!has_kernel(body)) throw UserError("none of its loops can become a kernel");
    if (!options.always && depth_on_host(body) >= loop_depth(lifted.function.body))
        throw UserError("its deepest nest would still run on the host");
    code.source = with_launcher(code.source);
    return code;
}

}  // namespace thalweg::c
