#include "tests/simulator/image.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace simulator {
namespace {

constexpr std::string_view magic = "simulated kernels ";

struct Folder {
    Folder() {
        if (mkdtemp(path.data()) == nullptr) std::abort();
    }
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder() { std::filesystem::remove_all(path); }

    std::string path = std::filesystem::temp_directory_path() / "thalweg-simulator-XXXXXX";
};

std::string contents(const std::string& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

// One for each `__global__ void [__launch_bounds__(threads...)] name(`.
std::string descriptions(const std::string& source) {
    constexpr std::string_view head = "__global__ void ";
    std::string text;
    for (size_t at = source.find(head); at != std::string::npos; at = source.find(head, at)) {
        at += head.size();
        std::string limit = "simulator::most_threads";
        if (std::string_view(source).substr(at).starts_with("__launch_bounds__")) {
            const size_t first = source.find('(', at) + 1;
            limit = source.substr(first, source.find_first_of(",)", first) - first);
            at = source.find_first_not_of(" \n", source.find(')', first) + 1);
        }
        const std::string name = source.substr(at, source.find('(', at) - at);
        text += "\nextern \"C\" __attribute__((visibility(\"default\"))) const simulator::Kernel simulated_" +
                name + " = simulator::describe<" + name + ">(" + limit + ");";
    }
    return text;
}

}  // namespace

std::string make_image(const std::string& source, std::string& log) {
    const Folder folder;
    const std::string input = folder.path + "/kernels.cpp";
    const std::string output = folder.path + "/kernels.so";
    const std::string messages = folder.path + "/log";
    std::ofstream(input) << source << descriptions(source) << '\n';
    // A device faults on an access that is not aligned.
    const std::array<const char*, 21> command{SIMULATOR_COMPILER,
                                              "-std=c++17",
                                              "-O1",
                                              "-w",
                                              "-ffp-contract=off",
                                              "-fno-exceptions",
                                              "-fno-strict-aliasing",
                                              "-fsanitize=alignment",
                                              "-fsanitize-undefined-trap-on-error",
                                              "-fvisibility=hidden",
                                              "-shared",
                                              "-fPIC",
                                              "-nodefaultlibs",
                                              "-include",
                                              SIMULATOR_PRELUDE,
                                              input.c_str(),
                                              "-o",
                                              output.c_str(),
                                              "-lm",
                                              "-lgcc"};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, messages.c_str(), O_WRONLY | O_CREAT, 0600);
    pid_t child = 0;
    int status =
        posix_spawn(&child, command[0], &actions, nullptr, const_cast<char**>(command.data()), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (status == 0) waitpid(child, &status, 0);
    log = contents(messages);
    if (status != 0) return "";
    const std::string object = contents(output);
    return std::string(magic) + std::to_string(object.size()) + "\n" + object;
}

void* load_image(const char* image) {
    if (std::strncmp(image, magic.data(), magic.size()) != 0) return nullptr;
    char* end = nullptr;
    const long size = std::strtol(image + magic.size(), &end, 10);
    const Folder folder;
    const std::string path = folder.path + "/kernels.so";
    std::ofstream(path).write(end + 1, size);
    return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace simulator
