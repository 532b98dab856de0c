#include "targets/emulator.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "ir/error.h"
#include "targets/platforms.h"
#include "targets/plugin.h"
#include "toolchain/compiler.h"

namespace thalweg::harness {
namespace {

const char* const cross_compiler = "aarch64-linux-gnu-gcc";

void run_command(std::vector<std::string> words) {
    std::vector<char*> pointers;
    pointers.reserve(words.size() + 1);
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    pid_t child = 0;
    int status = -1;
    if (posix_spawnp(&child, pointers[0], nullptr, nullptr, pointers.data(), environ) == 0)
        waitpid(child, &status, 0);
    if (status != 0) throw InternalError(words[0] + " is missing or failed");
}

const std::string& loader() {
    static const toolchain::TemporaryFolder folder;
    static const std::string path = [] {
        const std::string tests = THALWEG_TESTS_DIR;
        run_command({cross_compiler, "-I", tests + "/..", tests + "/cpp/targets/emulated_call.c", "-o",
                     folder.path("call")});
        return folder.path("call");
    }();
    return path;
}

// emulated_call.c has the layout.
Outcome call(const Function& function, const std::string& object, const Inputs& inputs,
             const toolchain::TemporaryFolder& folder) {
    std::vector<thalweg_cell> cells(1 + inputs.scalars.size() + inputs.arrays.size() +
                                    function.results.size());
    std::string memory;
    std::vector<size_t> starts;
    for (const auto& buffer : inputs.buffers) {
        starts.push_back((cells.size() * sizeof(thalweg_cell)) + memory.size());
        memory.append(buffer.begin(), buffer.end());
        memory.resize((memory.size() + 15) / 16 * 16);
    }
    thalweg_cell* cell = cells.data() + 1;
    for (const Constant& scalar : inputs.scalars) scalar.write((cell++)->bytes);
    for (const ArrayLayout& array : inputs.arrays)
        (cell++)->integer = static_cast<int64_t>(starts[array.buffer]) + array.start;
    const std::string path = folder.path("image");
    toolchain::write_file(
        path, std::string(reinterpret_cast<const char*>(cells.data()), cells.size() * sizeof(thalweg_cell)) +
                  memory);
    run_command({"qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", loader(), object, path,
                 std::to_string(inputs.scalars.size()), std::to_string(inputs.arrays.size())});

    const std::string image = toolchain::read_file(path).value_or("");
    std::memcpy(cells.data(), image.data(), cells.size() * sizeof(thalweg_cell));
    Outcome outcome{.status = static_cast<int>(cells[0].integer), .memory = inputs};
    for (size_t i = 0; i < starts.size(); i++)
        std::memcpy(outcome.memory.buffers[i].data(), &image[starts[i]], inputs.buffers[i].size());
    for (size_t i = 0; outcome.status == THALWEG_DONE && i < function.results.size(); i++) {
        const Container& result = function.results[i];
        if (result.space != Space::Slot)
            outcome.results.push_back({result.name, {Constant::read(result.type.scalar, cell[i].bytes)}});
    }
    return outcome;
}

}  // namespace

::testing::AssertionResult agrees_on_neon(const Program& reference, const Program& candidate,
                                          const std::vector<Scalars>& sizes) {
    // The emulated runtime has no kernels of its own.
    PassContext context;
    const Program plain =
        expand_library_nodes({.dispatchers = {{Name("matmul"), {}}}}).run(candidate, context);
    Translation code = translate(plain, eager_options({"", InstructionSet::Neon}));
    code.snippets.push_back(code.source);
    const toolchain::TemporaryFolder folder;
    const std::string object = toolchain::build(toolchain::find_compiler(cross_compiler),
                                                {code.snippets, code.compile_flags, code.link_flags}, folder);
    const Function& function = reference.functions[0];
    for (size_t trial = 0; trial < sizes.size(); trial++) {
        const Inputs inputs = seeded_inputs(reference, trial, sizes[trial]);
        const Outcome whole = run(reference, interpreted(reference), inputs);
        Outcome expected{.status = whole.status, .memory = whole.memory};
        for (size_t i = 0; i < whole.results.size(); i++) {
            if (function.results[i].space != Space::Slot) expected.results.push_back(whole.results[i]);
        }
        const std::string problem = difference(expected, call(function, object, inputs, folder));
        if (!problem.empty())
            return ::testing::AssertionFailure() << problem << ", on " << describe(reference, inputs);
    }
    return ::testing::AssertionSuccess();
}

}  // namespace thalweg::harness
