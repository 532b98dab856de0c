// From a front end's program to running code: optimise, lower for a target, compile, cache, load.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codegen/printer.h"
#include "ir/program.h"
#include "passes/pass.h"
#include "runtime/abi.h"
#include "runtime/device/device.h"
#include "targets/machine.h"

namespace thalweg {

struct CompileOptions {
    std::string target = "openmp";
    bool verify = false;             // run the verifier after each pass
    bool optimise = true;            // run the target-independent passes
    std::optional<Machine> machine;  // the host, unless given
    bool line_directives = false;    // the C names the lines of the program's own source
    bool interruptible = false;      // the code polls (runtime/interrupts.h)
    bool gives_memory_back = true;   // between phases and at the end (toolchain/footprint.h)
};

// A call's arrays that lie on the device, as in device::Call.
struct Residents {
    std::vector<device::Resident> arguments;
    std::vector<device::Resident> results;
};

// Loaded code. Any number of threads may call it at once.
class Executable {
public:
    virtual ~Executable() = default;
    // Returns THALWEG_DONE, THALWEG_FAILED or THALWEG_DECLINED.
    virtual int run(thalweg_cell* cells, thalweg_error& error) const = 0;
    // Code that does not offload fails with a TypeError if there are such arguments.
    virtual int run_resident(thalweg_cell* cells, thalweg_error& error, Residents& residents) const;
};

struct Translation : codegen::Code {
    Program lowered;
    std::vector<Remark> remarks;
    std::string schedule;
};

std::vector<std::string> target_names();
// Everything short of running the C compiler.
Translation translate(const Program& program, const CompileOptions& options);
// The disk cache is keyed by `program` as given, so a hit skips the optimiser too. For a target that
// offloads, a device that is missing or cannot take the code is a device::Error.
std::shared_ptr<const Executable> compile(const Program& program, const CompileOptions& options);

// The error's message with its details filled in.
std::string error_message(const thalweg_error& error);

}  // namespace thalweg
