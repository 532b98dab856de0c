#include "cc/plugins.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

namespace thalweg::c {
namespace {

// The path lasts into the program that this one becomes.
std::string file_holding(const std::string& text) {
    const int file = memfd_create("thalweg", 0);
    if (file < 0 || write(file, text.data(), text.size()) != static_cast<ssize_t>(text.size()))
        throw std::system_error(errno, std::generic_category(), "cannot make a file in memory");
    return "/proc/self/fd/" + std::to_string(file);
}

}  // namespace

std::string digest_of_plugins(const Words& paths) {
    std::string digest;
    for (const std::string& path : paths) {
        const std::ifstream file(path, std::ios::binary);
        if (!file) throw std::system_error(errno, std::generic_category(), "cannot load the plugin " + path);
        std::ostringstream bytes;
        bytes << file.rdbuf();
        digest += std::to_string(std::hash<std::string_view>()(bytes.view())) + " ";
    }
    return digest;
}

// ccache hashes the preprocessor's output, and each file that this names. So a plugin is included as a header
// would be, with a line that holds its digest in place of its contents.
Words flags_for_caches(const Words& paths, bool preprocesses) {
    Words flags;
    const auto add = [&](const Words& words) {
        for (const std::string& word : words) flags.insert(flags.end(), {"-Xclang", word});
    };
    for (const std::string& path : paths) {
        const std::string line = "#line 1 \"<plugin " + digest_of_plugins({path}) + ">\"\n";
        add(preprocesses ? Words{"-include", path, "-remap-file", path + ";" + file_holding(line)}
                         : Words{"-fdepfile-entry=" + path});
    }
    return flags;
}

}  // namespace thalweg::c
