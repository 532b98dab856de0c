#include "driver/driver.h"

#include <fmt/core.h>

#include <set>

#include "codegen/printer.h"
#include "ir/text.h"
#include "runtime/table.h"
#include "targets/plugin.h"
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

}  // namespace

std::vector<std::string> target_names() {
    return registered_targets();
}

Translation translate(const Program& program, const CompileOptions& options) {
    const Target& target = find_target(options.target);
    const Machine& machine = machine_of(options);
    PassContext context;
    context.verify = options.verify;
    const std::vector<Pass> optimiser = optimisation_pipeline({scheduling_pass(target, machine)});
    Program lowered = options.optimise ? run_passes(program, optimiser, context) : program;
    lowered = run_passes(std::move(lowered), target.lowering(target, machine), context);
    codegen::Code code = codegen::print(lowered, target.dialect(machine), target.dispatchers);
    drop_repeats(context.remarks);
    return {std::move(code), std::move(lowered), std::move(context.remarks), std::move(context.schedule)};
}

std::shared_ptr<const Executable> compile(const Program& program, const CompileOptions& options) {
    const Target& target = find_target(options.target);
    const std::string key =
        fmt::format("{:?} {:?} {} {} {}\n{}", target.name, target.version, options.optimise, options.verify,
                    to_string(machine_of(options)), to_text(program));
    return std::make_shared<NativeCode>(toolchain::load(key, [&] {
        Translation code = translate(program, options);
        std::vector<std::string> sources = code.parts.empty() ? std::vector{code.source} : code.parts;
        sources.insert(sources.end(), code.snippets.begin(), code.snippets.end());
        return toolchain::Recipe{sources, code.compile_flags, code.link_flags};
    }));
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
