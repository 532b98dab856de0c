// One translation of a function, for the calls whose inputs have certain tokens.
#pragma once

#include "bindings/host.h"
#include "driver/driver.h"

namespace thalweg::bindings {

struct Settings {
    CompileOptions options;
    bool strict = false;
    bool fastmath = false;
    bool fused_complex = false;
};

// Why a call runs under CPython.
struct Refusal {
    std::string message;
    Location location;
    bool is_unsupported = true;  // as opposed to a failure of the toolchain or of Thalweg
};

struct Version {
    nb::list kept;  // the only Python references that it owns
    std::vector<Token> tokens;
    size_t argument_tokens = 0;
    std::vector<Source> sources;
    // Arrays that it takes not to overlap.
    std::vector<std::pair<size_t, size_t>> apart;

    // After a refusal this has only the guards under which the translation failed.
    Program program;
    std::optional<Refusal> refusal;
    std::shared_ptr<const Executable> executable;
    python::Output result;
    std::vector<python::Raise> raises;
    bool writes_inputs = false;

    bool has_arguments_of(const Description& description) const;
    // Also leaves the values of its sources in the description. Other threads may run meanwhile.
    bool has_sources_of(Description& description) const;
    bool accepts_memory_of(const Description& description) const;
};

// Translates for the described call, whose sources are added to it. Does not compile.
std::shared_ptr<Version> translate_version(nb::handle function, Description& description,
                                           const Settings& settings, bool speculate);
// Compiles it, or gives it a refusal. Other Python threads run meanwhile.
void compile_version(Version& version, const Settings& settings);

}  // namespace thalweg::bindings
