#include <CLI/CLI.hpp>
#include <fstream>
#include <iostream>

#include "cli/commands.h"
#include "driver/driver.h"
#include "ir/error.h"
#include "plugins/loader.h"
#include "toolchain/files.h"

namespace thalweg::cli {
namespace {

constexpr int bad_input = 1;
constexpr int bad_usage = 2;
constexpr int own_fault = 3;

void write_output(const std::string& path, const std::string& text) {
    std::ofstream file;
    if (path != "-") file.open(path, std::ios::binary);
    if (!((path == "-" ? std::cout : file) << text << std::flush)) {
        throw UserError("cannot write " + path + ": " + toolchain::last_error());
    }
}

int run(int count, char** words) {
    CLI::App app("An optimising compiler for numerical programs.", "thalweg");
    app.set_version_flag("--version", "thalweg " THALWEG_VERSION);
    app.require_subcommand(0, 1);
    app.fallthrough();
    std::vector<std::string> plugins;
    app.add_option("--plugin", plugins, "Load this shared library first; may be repeated")
        ->allow_extra_args(false);
    CLI::App* info =
        app.add_subcommand("info", "Show the targets, the C compiler, the cache and the machine");
    const CLI::Option* package =
        info->add_flag("--cmake-dir")->description("Print only the folder for find_package(Thalweg)");

    OptOptions options{.target = CompileOptions().target};
    std::string output = "-";
    CLI::App* optimiser =
        app.add_subcommand("opt", "Run passes on a program in the IR, verifying after each");
    CLI::Option* file = optimiser->add_option("file", options.file, "IR text or JSON; - is standard input");
    optimiser->add_option("-p,--passes", options.passes, "Passes in order, such as optimise,lower")
        ->delimiter(',')
        ->allow_extra_args(false);
    optimiser->add_option("-t,--target", options.target, "Whose lowering and C to use")
        ->capture_default_str();
    optimiser
        ->add_option("-e,--emit", options.emit, "What to print; brief is ir without locations and labels")
        ->check(CLI::IsMember({"ir", "brief", "json", "c", "kernels", "dot", "schedule"}))
        ->capture_default_str();
    optimiser->add_option("-s,--schedule", options.schedule,
                          "Take the steps in this file in place of the auto-scheduler's");
    optimiser->add_option("-o,--output", output, "Write to this file");
    optimiser->add_flag("-r,--remarks", options.remarks, "Say on standard error what was done, and why not");
    const CLI::Option* list =
        optimiser->add_flag("--list-passes")->description("Name the passes")->excludes(file);

    try {
        app.parse(count, words);
        if (app.get_subcommands().empty()) throw CLI::RequiredError("A subcommand");
        if (*optimiser && !*file && !*list) throw CLI::RequiredError("A file");
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : bad_usage;
    }
    for (const std::string& path : plugins) load_plugin(path);
    if (*info) {
        write_output(output, *package ? cmake_folder() + "\n" : describe_installation());
    } else {
        write_output(output, *list ? list_passes(options.target) : opt(options));
    }
    return 0;
}

}  // namespace
}  // namespace thalweg::cli

int main(int count, char** words) {
    try {
        return thalweg::cli::run(count, words);
    } catch (const thalweg::UserError& error) {
        std::cerr << "thalweg: " << error.what() << "\n";
        return thalweg::cli::bad_input;
    } catch (const std::exception& error) {
        std::cerr << "thalweg: " << error.what() << "\n";
        return thalweg::cli::own_fault;
    }
}
