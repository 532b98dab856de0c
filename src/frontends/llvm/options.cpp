#include "frontends/llvm/options.h"

#include "toolchain/files.h"

namespace thalweg::c {

const Options& options() {
    static const Options given{.always = toolchain::environment("THALWEG_FLAGS") == "-thalweg-always"};
    return given;
}

}  // namespace thalweg::c
