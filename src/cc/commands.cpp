#include "cc/commands.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "cc/arguments.h"
#include "cc/plugins.h"
#include "frontends/llvm/options.h"

// Having this in them, the drivers change whenever the pass or the core does. That is how ccache finds out.
extern const char thalweg_plugin_digest[];

namespace thalweg::c {
namespace {

namespace fs = std::filesystem;

std::string path_of_tool(const std::string& tool) {
    return THALWEG_LLVM_TOOLS "/" + tool;
}

// The kernel has followed any symbolic links.
fs::path own_folder() {
    return fs::read_symlink("/proc/self/exe").parent_path();
}

std::string find_plugin() {
    const fs::path folder = own_folder();
    const fs::path in_build_tree = folder / "thalweg-llvm.so";
    const fs::path installed = folder.parent_path() / "lib/thalweg/thalweg-llvm.so";
    if (fs::exists(in_build_tree)) return in_build_tree;
    if (fs::exists(installed)) return installed;
    throw std::runtime_error(
        installed.native() +
        " is missing. Link to this command rather than copying it, or install Thalweg again");
}

Words concatenated(Words first, const Words& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

// It points into `words`.
std::vector<char*> argument_vector(Words& words) {
    std::vector<char*> pointers;
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    return pointers;
}

// Later, a bad flag would only leave the loops as they are written.
void check_compile_flags(const Words& flags) {
    Words command = concatenated({path_of_tool("clang"), "-fsyntax-only", "-w", "-xc", "/dev/null"}, flags);
    pid_t child = 0;
    int status = 0;
    if (posix_spawn(&child, command.front().c_str(), nullptr, nullptr, argument_vector(command).data(),
                    environ) == 0 &&
        waitpid(child, &status, 0) == child && status != 0) {
        throw std::runtime_error("Clang refuses what -thalweg-comp-opt gives it: " + join_words(flags));
    }
}

// Checks the flags and leaves them for the plugin.
Options hand_on(const Words& flags) {
    Options parsed = parse_options(flags);
    if (parsed.help) {
        std::fputs(describe_options().c_str(), stdout);
        std::exit(EXIT_SUCCESS);
    }
    if (!parsed.compile_flags.empty()) check_compile_flags(parsed.compile_flags);
    setenv(flags_variable, join_words(flags).c_str(), 1);
    return parsed;
}

// What Clang's flags say about the link.
struct Link {
    bool happens = true;
    bool optimises = false;
    bool for_linux = true;
    bool wants_remarks = false;
    bool has_version_script = false;
    std::string linker;  // as -fuse-ld names it
    std::string linker_path;
};

Link link_of(const std::vector<Argument>& arguments) {
    Link link;
    for (const auto& [name, separate_value] : arguments) {
        const size_t equals = name.find('=');
        const std::string_view flag = std::string_view(name).substr(0, equals);
        const std::string value = equals == std::string::npos ? separate_value : name.substr(equals + 1);
        if (flag == "-c" || flag == "-S" || flag == "-E") link.happens = false;
        if (flag == "-flto" || flag == "-fno-lto") link.optimises = flag == "-flto";
        if (flag == "-target" || flag == "--target")
            link.for_linux = value.find("linux") != std::string::npos;
        const bool is_for_linker = name.starts_with("-Wl,") || name == "-Xlinker";
        link.has_version_script |=
            is_for_linker && (name + value).find("-version-script") != std::string::npos;
        if (flag == "-fuse-ld") link.linker = value;
        if (flag == "--ld-path") link.linker_path = value;
        if (flag.starts_with("-Rpass") && value.find("thalweg") != std::string::npos)
            link.wants_remarks = true;
    }
    return link;
}

// lld optimises any bitcode that it meets, even without -flto. No other linker can load the plugin.
Words linker_flags(const Link& link) {
    if (!link.happens || !link.for_linux) return {};
    const std::string ours = "--ld-path=" + (own_folder() / "thalweg-ld").native();
    if (link.linker_path.empty()) {
        if (link.linker == "lld" || link.linker == "lld-" THALWEG_LLVM_MAJOR) return {ours};
        if (link.linker.empty() && link.optimises) {
            Words flags{"-fuse-ld=lld", ours};
            // The linker that lld replaces lets a version script name symbols that do not exist.
            if (link.has_version_script) flags.emplace_back("-Wl,--undefined-version");
            return flags;
        }
    }
    const std::string& chosen = link.linker_path.empty() ? link.linker : link.linker_path;
    if (link.optimises && link.wants_remarks && !chosen.ends_with("thalweg-ld")) {
        std::fprintf(stderr,
                     "remark: no loop is lifted at link time, since the linker is '%s'; use -fuse-ld=lld\n",
                     chosen.c_str());
    }
    return {};
}

Words for_clang(const Words& words) {
    const CommandLine line = read_command_line(words, clang_arity);
    // A compiler cache does not see the environment, so flags that were in it do not count.
    const Options given = hand_on(line.own_flags);
    // Clang's inner commands are known by their first word.
    if (!line.arguments.empty() && line.arguments.front().name.starts_with("-cc1")) return line.passed_on;
    // Ours come first, where no flag can take them for its value or for inputs.
    Words added = concatenated({"--start-no-unused-arguments", "-fpass-plugin=" + find_plugin()},
                               linker_flags(link_of(line.arguments)));
    const bool preprocesses = std::ranges::count(line.arguments, "-E", &Argument::name) > 0;
    added = concatenated(added, flags_for_caches(given.plugins, preprocesses));
    added.emplace_back("--end-no-unused-arguments");
    return concatenated(added, line.passed_on);
}

Words for_lld(const Words& words) {
    CommandLine line = read_command_line(words, lld_arity);
    const Words flags = concatenated(given_flags(), line.own_flags);
    const Options given = hand_on(flags);
    const std::string plugins = digest_of_plugins(given.plugins);
    Words added{"--load-pass-plugin=" + find_plugin()};
    // A loop keeps its data on the device only if it can see the functions that it calls.
    if (is_device_target(given.target))
        added = concatenated(added, {"--mllvm=-import-instr-limit=3000", "--mllvm=-enable-import-metadata"});
    // ThinLTO's cache knows nothing of plugins, but its key includes LLVM's options. This one is harmless.
    if (std::ranges::any_of(line.arguments, [](const Argument& argument) {
            return argument.name.find("cache-dir") != std::string::npos;
        })) {
        const size_t key = std::hash<std::string>()(thalweg_plugin_digest + plugins + join_words(flags));
        added.push_back("--mllvm=-rng-seed=" + std::to_string(key));
    }
    const bool has_flavour =
        line.passed_on.size() >= 2 && line.passed_on.front() == "-flavor";  // it must stay first
    line.passed_on.insert(line.passed_on.begin() + (has_flavour ? 2 : 0), added.begin(), added.end());
    return line.passed_on;
}

// After "--" comes a compiler's command, which the scanner reads as Clang would. It looks for Clang's
// headers beside that compiler.
Words for_scanner(const Words& words) {
    const auto separator = std::ranges::find(words, "--");
    if (words.end() - separator < 2) return words;
    Words result(words.begin(), separator + 1);
    result.push_back(path_of_tool(separator[1].ends_with("++") ? "clang++" : "clang"));
    return concatenated(result, read_command_line({separator + 2, words.end()}, clang_arity).passed_on);
}

Words words_for(std::string_view tool, const Words& words) {
    if (tool == "clang" || tool == "clang++") return for_clang(words);
    if (tool == "ld.lld") return for_lld(words);
    if (tool == "clang-scan-deps") return for_scanner(words);
    return words;
}

[[noreturn]] void become(const std::string& tool, const Words& words) {
    Words command = concatenated({path_of_tool(tool)}, words);
    execv(command.front().c_str(), argument_vector(command).data());
    const int error = errno;
    throw std::runtime_error(
        "cannot run " + command.front() + ": " + std::generic_category().message(error) +
        (error == ENOENT ? ". `make build` installs LLVM " THALWEG_LLVM_MAJOR "'s tools" : ""));
}

}  // namespace

int run_as(const char* tool, int count, char** words) {
    try {
        become(tool, words_for(tool, {words + std::min(count, 1), words + count}));
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s: error: %s\n", program_invocation_short_name, error.what());
        return EXIT_FAILURE;
    }
}

}  // namespace thalweg::c
