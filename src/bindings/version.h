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

class QuickCall;

struct Version {
    nb::list kept;  // the only Python references that it owns
    std::vector<Token> tokens;
    size_t argument_tokens = 0;
    // `tokens` has those of the arguments, and then of `sources`. The other sources are fixed.
    std::vector<Source> sources;
    std::vector<FixedSource> fixed_sources;
    // Arrays that it takes not to overlap.
    std::vector<std::pair<size_t, size_t>> apart;

    // After a refusal this has only the guards under which the translation failed.
    Program program;
    std::optional<Refusal> refusal;
    nb::handle stand_in;  // what takes its calls then; it is in `kept`
    std::shared_ptr<const Executable> executable;
    python::Output result;
    std::vector<python::Output> raises;
    bool writes_inputs = false;
    bool has_loops = true;
    std::vector<size_t> slots;  // the positions of those among the results
    std::shared_ptr<const QuickCall> quick;
    // Calls that are using it, and during which other threads may run. The GIL guards this.
    mutable int users = 0;

    bool has_arguments_of(const Description& description) const;
    // Also leaves the values of its sources in the description. Other threads may run meanwhile.
    bool has_sources_of(Description& description) const;
    bool has_fixed_sources() const {
        // NOLINTNEXTLINE(readability-use-anyofallof): that is not inlined
        for (const FixedSource& source : fixed_sources) {
            if (!source.holds()) return false;
        }
        return true;
    }
    bool accepts_memory_of(std::span<PyArrayObject* const> arrays) const;
    // Whether both take the same calls, as when two threads made the same first call at once.
    bool is_twin_of(const Version& other) const;
};

// Translates for the described call, whose sources are added to it. Does not compile.
std::shared_ptr<Version> translate_version(nb::handle function, Description& description,
                                           const Settings& settings, bool speculate);
// Compiles it, or gives it a refusal. Other Python threads run meanwhile.
void compile_version(Version& version, const Settings& settings);

}  // namespace thalweg::bindings
