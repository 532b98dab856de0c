// NVRTC. As there, a real architecture gives a cubin, and a virtual one gives only PTX.
#include <algorithm>
#include <array>
#include <string>

#include "tests/simulator/image.h"
#include "tests/simulator/machine.h"

namespace simulator {
namespace {

constexpr std::array architectures{75, 80, 86, 89, 90};
constexpr int invalid_option = 5;
constexpr int compilation_failed = 6;

struct Program {
    std::string source, log, cubin, ptx;
};

Program& program_of(Handle handle) {
    return *static_cast<Program*>(handle);
}

int measure(const std::string& text, size_t* size) {
    *size = text.size();
    return success;
}

int give(const std::string& text, char* to) {
    std::ranges::copy(text, to);
    return success;
}

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) {
    *major = 13;
    *minor = setting("COMPILER_MINOR", 0);
    return success;
}

const char* nvrtcGetErrorString(int status) {
    return status == invalid_option ? "NVRTC_ERROR_INVALID_OPTION" : "NVRTC_ERROR_COMPILATION";
}

int nvrtcGetNumSupportedArchs(int* count) {
    *count = architectures.size();
    return success;
}

int nvrtcGetSupportedArchs(int* all) {
    std::ranges::copy(architectures, all);
    return success;
}

int nvrtcCreateProgram(Handle* program, const char* source, const char* /*name*/, int /*header_count*/,
                       const char** /*headers*/, const char** /*header_names*/) {
    *program = new Program{source};
    return success;
}

int nvrtcDestroyProgram(Handle* program) {
    delete &program_of(*program);
    return success;
}

int nvrtcCompileProgram(Handle handle, int count, const char** options) {
    Program& program = program_of(handle);
    bool is_virtual = false;
    for (int i = 0; i < count; i++) {
        const std::string option = options[i];
        if (!option.starts_with("--gpu-architecture=")) continue;
        is_virtual = option.find("=compute_") != std::string::npos;
        if (std::ranges::count(architectures, std::stoi(option.substr(option.find('_') + 1))) == 0)
            return invalid_option;
    }
    const std::string image = make_image(program.source, program.log);
    (is_virtual ? program.ptx : program.cubin) = image;
    return image.empty() ? compilation_failed : static_cast<int>(success);
}

int nvrtcGetProgramLogSize(Handle program, size_t* size) {
    return measure(program_of(program).log, size);
}
int nvrtcGetProgramLog(Handle program, char* to) {
    return give(program_of(program).log, to);
}
int nvrtcGetCUBINSize(Handle program, size_t* size) {
    return measure(program_of(program).cubin, size);
}
int nvrtcGetCUBIN(Handle program, char* to) {
    return give(program_of(program).cubin, to);
}
int nvrtcGetPTXSize(Handle program, size_t* size) {
    return measure(program_of(program).ptx, size);
}
int nvrtcGetPTX(Handle program, char* to) {
    return give(program_of(program).ptx, to);
}

}  // extern "C"

THALWEG_COMPILER_FUNCTIONS(SIMULATOR_EXPORT)

}  // namespace simulator
