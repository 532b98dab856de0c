#include "driver/driver.h"

#include <fmt/core.h>

#include <mutex>
#include <set>

#include "analysis/caches.h"
#include "codegen/printer.h"
#include "ir/text.h"
#include "passes/row_tables.h"
#include "runtime/forks.h"
#include "runtime/table.h"
#include "targets/plugin.h"
#include "targets/polls.h"
#include "toolchain/footprint.h"
#include "toolchain/toolchain.h"

namespace thalweg {
namespace {

class NativeCode final : public Executable {
public:
    explicit NativeCode(std::shared_ptr<const toolchain::SharedObject> object)
        : object_(std::move(object)),
          entry_(reinterpret_cast<thalweg_entry>(object_->symbol(codegen::entry_symbol))) {}

    int run(thalweg_cell* cells, thalweg_error& error) const override {
        return entry_(&runtime::table(), cells, &error);
    }

private:
    std::shared_ptr<const toolchain::SharedObject> object_;
    thalweg_entry entry_;
};

// Work that is too small for the device goes to the same program on the host, which is compiled on demand.
class OffloadedCode final : public Executable {
public:
    OffloadedCode(std::shared_ptr<const toolchain::SharedObject> object, Program program,
                  CompileOptions options)
        : object_(std::move(object)),
          entry_(reinterpret_cast<thalweg_entry>(object_->symbol(codegen::entry_symbol))),
          kernels_(device::load(*static_cast<const thalweg_module*>(object_->symbol(codegen::module_symbol)),
                                toolchain::settings_from_environment().cache_folder)),
          program_(std::move(program)),
          host_options_(std::move(options)) {
        host_options_.target = "openmp";
    }

    int run(thalweg_cell* cells, thalweg_error& error) const override {
        Residents none;
        return run_resident(cells, error, none);
    }

    int run_resident(thalweg_cell* cells, thalweg_error& error, Residents& residents) const override {
        device::Call call{*kernels_, runtime::table(), residents.arguments};
        const int status = device::run(call, entry_, cells, error);
        residents.results = std::move(call.results);
        return status == THALWEG_STAYS ? run_on_host(cells, error) : status;
    }

private:
    int run_on_host(thalweg_cell* cells, thalweg_error& error) const {
        std::call_once(compiled_, [&] {
            try {
                host_ = compile(program_, host_options_);
            } catch (const std::exception& problem) {
                failure_ = problem.what();
            }
        });
        if (host_) return host_->run(cells, error);
        error = {"RuntimeError", failure_.c_str(), "", 0};
        return THALWEG_FAILED;
    }

    std::shared_ptr<const toolchain::SharedObject> object_;
    thalweg_entry entry_;
    std::shared_ptr<const device::Code> kernels_;
    Program program_;
    CompileOptions host_options_;
    mutable std::once_flag compiled_;
    mutable std::shared_ptr<const Executable> host_;
    mutable std::string failure_;
};

const Machine& machine_of(const CompileOptions& options) {
    return options.machine ? *options.machine : host_machine();
}

// Copies of a loop, and loops on one line, say the same things.
void drop_repeats(std::vector<Remark>& remarks) {
    std::set<std::tuple<Name, int, std::string>> seen;
    std::erase_if(remarks, [&](const Remark& remark) {
        return !seen.emplace(remark.location.file, remark.location.line, remark.message).second;
    });
}

// Each phase has code of its own, and `end_phase` is called between them.
Translation translate_in_phases(const Program& program, const Target& target, const CompileOptions& options,
                                void (*end_phase)()) {
    const Machine& machine = machine_of(options);
    PassContext context;
    context.verify = options.verify;
    const Pass boundary{"end-phase", [&](const Program& same, PassContext& /*context*/) {
                            end_phase();
                            return same;
                        }};
    const std::vector<Pass> optimiser =
        optimisation_pipeline({boundary, scheduling_pass(target, machine), boundary});
    end_phase();
    Program lowered = options.optimise ? run_passes(program, optimiser, context) : program;
    std::vector<Pass> lowering = target.lowering(target, machine);
    lowering.push_back({"follow-row-tables", follow_row_tables});
    codegen::Dispatchers dispatchers = target.dispatchers;
    if (options.interruptible) {
        lowering.push_back(add_polls(machine));
        dispatchers.merge(poll_dispatchers());
    }
    lowered = run_passes(std::move(lowered), lowering, context);
    forget_linear_forms();
    end_phase();
    codegen::Dialect dialect = target.dialect(machine);
    dialect.line_directives = options.line_directives;
    codegen::Code code = codegen::print(lowered, dialect, dispatchers);
    forget_linear_forms();
    drop_repeats(context.remarks);
    return {std::move(code), std::move(lowered), std::move(context.remarks), std::move(context.schedule)};
}

toolchain::Recipe recipe_for(const Program& program, const Target& target, const CompileOptions& options) {
    Translation code = translate_in_phases(
        program, target, options, options.gives_memory_back ? toolchain::release_code_pages : +[] {});
    std::vector<std::string> sources = std::move(code.parts);
    if (sources.empty()) sources.push_back(std::move(code.source));
    sources.insert(sources.end(), code.snippets.begin(), code.snippets.end());
    return {std::move(sources), code.compile_flags, code.link_flags};
}

}  // namespace

int Executable::run_resident(thalweg_cell* cells, thalweg_error& error, Residents& residents) const {
    if (residents.arguments.empty()) return run(cells, error);
    error = {"TypeError", "an array is on a device, but the target is a CPU", "", 0};
    return THALWEG_FAILED;
}

std::vector<std::string> target_names() {
    return registered_targets();
}

Translation translate(const Program& program, const CompileOptions& options) {
    const runtime::ForksDeferred deferred;
    return translate_in_phases(program, find_target(options.target), options, [] {});
}

std::shared_ptr<const Executable> compile(const Program& program, const CompileOptions& options) {
    const runtime::ForksDeferred deferred;
    // Found once, so that the code suits the key even if another thread loads a plugin.
    const Target& target = find_target(options.target);
    if (!target.vendor.empty()) device::require_device(target.vendor);
    const std::string key =
        fmt::format("{:?} {:?} {} {} {} {}\n{}", target.name, target.version, options.optimise,
                    options.verify, options.interruptible, to_string(machine_of(options)), to_text(program));
    bool was_built = false;
    const auto object = toolchain::load(key, [&] {
        was_built = true;
        return recipe_for(program, target, options);
    });
    std::shared_ptr<const Executable> code;
    if (target.vendor.empty()) {
        code = std::make_shared<NativeCode>(object);
    } else {
        code = std::make_shared<OffloadedCode>(object, program, options);
    }
    if (!options.gives_memory_back) return code;
    // Trimming walks the whole process's heap, which could cost more than a hit in the cache does.
    if (was_built) toolchain::release_free_heap();
    toolchain::release_code_pages();
    return code;
}

std::string error_message(const thalweg_error& error) {
    std::string message = error.message;
    size_t position = 0;
    for (const long long detail : error.details) {
        position = message.find("{}", position);
        if (position == std::string::npos) break;
        message.replace(position, 2, std::to_string(detail));
    }
    return message;
}

}  // namespace thalweg
