#include "frontends/llvm/dumps.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "ir/error.h"
#include "ir/text.h"
#include "targets/plugin.h"
#include "toolchain/files.h"
#include "toolchain/identity.h"

namespace thalweg::c {
namespace {

// The digest tells apart a function's regions, and like-named functions of a parallel build.
std::string stem_of(const Options& options, std::string_view function, const Program& lifted) {
    constexpr size_t longest_name = 160;
    std::string name(function.substr(0, longest_name));
    std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
    std::error_code left_to_the_write;
    std::filesystem::create_directories(options.folder, left_to_the_write);
    return fmt::format("{}/{}.{:.8}", options.folder, name, toolchain::digest(to_text(lifted)));
}

void save(const std::string& path, std::string_view text) try {
    toolchain::write_file(path, text);
} catch (const UserError& error) {
    throw DumpError(error.what());
}

void save_translation(const Options& options, const std::string& stem, const Translation& code) {
    if (options.dump_ir) save(stem + ".optimised.ir", to_text(code.lowered));
    if (options.save_source) save(stem + ".c", code.source);
}

}  // namespace

void dump_lifted(const Options& options, std::string_view function, const Program& lifted) {
    if (options.dump_ir) save(stem_of(options, function, lifted) + ".lifted.ir", to_text(lifted));
}

void dump_translation(const Options& options, std::string_view function, const Program& lifted,
                      const Translation& code) {
    if (!options.dump_ir && !options.save_source) return;
    save_translation(options, stem_of(options, function, lifted), code);
}

void dump_offloaded(const Options& options, std::string_view function, const Program& lifted,
                    const Translation& code) {
    if (!options.dump_ir && !options.save_source) return;
    const std::string stem = stem_of(options, function, lifted) + ".offloaded";
    save_translation(options, stem, code);
    const std::string& vendor = find_target(options.target).vendor;
    if (options.save_source)
        save(stem + (vendor == "cuda" ? ".cu" : vendor == "rocm" ? ".hip" : ".cl"), code.device_source);
}

}  // namespace thalweg::c
