#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include "analysis/dataflow_graph.h"
#include "cli/commands.h"
#include "codegen/printer.h"
#include "ir/error.h"
#include "ir/json.h"
#include "ir/limits.h"
#include "ir/text.h"
#include "reference/verifier.h"
#include "targets/plugin.h"
#include "toolchain/files.h"

namespace thalweg::cli {
namespace {

// Stops just past the limit, which the parsers then report.
std::string read_input(const std::string& path) {
    const std::unique_ptr<FILE, int (*)(FILE*)> opened(path == "-" ? nullptr : std::fopen(path.c_str(), "rb"),
                                                       std::fclose);
    FILE* file = path == "-" ? stdin : opened.get();
    std::string text;
    std::array<char, 1 << 16> chunk{};
    while (file != nullptr && std::feof(file) == 0 && std::ferror(file) == 0 &&
           text.size() <= limits::file_bytes) {
        text.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file));
    }
    if (file == nullptr || std::ferror(file) != 0)
        throw UserError("cannot read " + path + ": " + toolchain::last_error());
    return text;
}

Program read_program(const std::string& path) {
    const std::string text = read_input(path);
    const Name file(path == "-" ? "<stdin>" : path);
    const size_t start = text.find_first_not_of("\xef\xbb\xbf \t\r\n");
    const bool is_json = start != std::string::npos && (text[start] == '{' || text[start] == '[');
    Program program = is_json ? parse_json(text, file) : parse_text(text, file);
    verify(program);
    return program;
}

struct Plan {
    std::vector<Pass> passes;
    bool lowers = false;
    bool schedules = false;
};

Plan plan_passes(const std::vector<std::string>& names, const Target& target, const Pass& scheduling) {
    const std::vector<Pass> general = optimisation_passes();
    const std::vector<Pass> lowering = target.lowering(target, host_machine());
    Plan plan;
    const auto add = [&](const std::vector<Pass>& passes) {
        plan.passes.insert(plan.passes.end(), passes.begin(), passes.end());
    };
    for (const std::string& name : names) {
        const auto in_general = std::ranges::find(general, name, &Pass::name);
        const auto in_lowering = std::ranges::find(lowering, name, &Pass::name);
        if (name == "optimise" || name == scheduling.name) {
            add(name == "optimise" ? optimisation_pipeline({scheduling}) : std::vector{scheduling});
            plan.schedules = true;
        } else if (name == "normalise" || name == "finish") {
            const std::vector<Pass> whole = optimisation_pipeline({scheduling});
            const auto middle = std::ranges::find(whole, scheduling.name, &Pass::name);
            add(name == "finish" ? std::vector(middle + 1, whole.end()) : std::vector(whole.begin(), middle));
        } else if (in_general != general.end()) {
            add({*in_general});
        } else if (name == "lower" || in_lowering != lowering.end()) {
            add(name == "lower" ? lowering : std::vector{*in_lowering});
            plan.lowers = true;
        } else {
            throw UserError(fmt::format(
                "there is no pass '{}' for the target {}; see thalweg opt --list-passes", name, target.name));
        }
    }
    return plan;
}

codegen::Code code_for(const Program& program, const Target& target) {
    return codegen::print(program, target.dialect(host_machine()), target.dispatchers);
}

std::string c_source(const codegen::Code& code) {
    std::string source =
        fmt::format("/* Flags: {} */\n/* Libraries: {} */\n{}", fmt::join(code.compile_flags, " "),
                    fmt::join(code.link_flags, " "), code.source);
    for (const std::string& snippet : code.snippets)
        source += "\n/* A separate translation unit. */\n" + snippet;
    return source;
}

}  // namespace

std::string opt(const OptOptions& options) {
    const Target& target = find_target(options.target);
    const std::string steps = options.schedule.empty() ? "" : read_input(options.schedule);
    if (steps.empty() && !options.schedule.empty()) throw UserError(options.schedule + " is empty");
    const Pass scheduling = scheduling_pass(target, host_machine(), steps, Name(options.schedule));
    Plan plan = plan_passes(options.passes, target, scheduling);
    if (!plan.schedules && (!steps.empty() || options.emit == "schedule"))
        throw UserError("a schedule needs the pass 'optimise' or 'schedule'");
    if (options.emit == "kernels" && !target.dialect(host_machine()).kernels)
        throw UserError("the target " + target.name + " has no kernels; choose a GPU's with --target");
    if ((options.emit == "c" || options.emit == "kernels") && !plan.lowers) {
        std::vector<std::string> names = options.passes;
        names.emplace_back("lower");
        plan = plan_passes(names, target, scheduling);
    }
    PassContext context{.verify = true};
    const Program program = run_passes(read_program(options.file), plan.passes, context);
    for (const Remark& remark : options.remarks ? context.remarks : std::vector<Remark>()) {
        fmt::print(stderr, "{}: {}\n", to_string(remark.location), remark.message);
    }
    if (options.emit == "c") return c_source(code_for(program, target));
    if (options.emit == "kernels") return code_for(program, target).device_source;
    if (options.emit == "schedule") return context.schedule;
    if (options.emit == "dot") return to_dot(program);
    if (options.emit == "json") return to_json_text(program);
    return options.emit == "brief" ? to_brief_text(program) : to_text(program);
}

std::string list_passes(const std::string& target_name) {
    const Target& target = find_target(target_name);
    std::string text = "optimise: the whole pipeline, which is normalise,schedule,finish. It is made of\n";
    for (const Pass& pass : optimisation_passes()) text += "  " + pass.name + "\n";
    text += "  schedule\n";
    text += "lower: the lowering for " + target.name + ", in this order\n";
    for (const Pass& pass : target.lowering(target, host_machine())) text += "  " + pass.name + "\n";
    return text;
}

}  // namespace thalweg::cli
