// Where Thalweg joins LLVM's pipeline.
//
// Loops are lifted just before the vectoriser. By then Clang has inlined, folded constants and rewritten
// library calls, all of which can change a result's last bit, so the lifted loops compute what its code
// would.
#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Plugins/PassPlugin.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>

#include "frontends/llvm/callees.h"
#include "frontends/llvm/extending.h"
#include "frontends/llvm/kernels.h"
#include "frontends/llvm/marks.h"
#include "frontends/llvm/takeover.h"

namespace thalweg::c {
namespace {

llvm::PreservedAnalyses changed_if(bool changed) {
    return changed ? llvm::PreservedAnalyses::none() : llvm::PreservedAnalyses::all();
}

struct MarkFunctions : llvm::PassInfoMixin<MarkFunctions> {
    bool is_before_link = false;

    llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& /*analyses*/) const {
        load_plugins(module);
        const bool has_marked = mark_functions(module, is_before_link);
        return changed_if((is_device_target(options().target) && keep_imported_bodies(module)) || has_marked);
    }
};

struct TakeOverLoops : llvm::PassInfoMixin<TakeOverLoops> {
    bool is_before_link = false;

    llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager& analyses) const {
        return changed_if(take_over_loops(function, analyses, is_before_link));
    }
};

struct DefineKernels : llvm::PassInfoMixin<DefineKernels> {
    static llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& /*analyses*/) {
        const bool has_dropped = drop_kept_bodies(module);
        return changed_if(define_kernels(module) || has_dropped);
    }
    // NOLINTNEXTLINE(readability-identifier-naming)
    static bool isRequired() { return true; }
};

void join_pipeline(llvm::PassBuilder& builder) {
    using Level = llvm::OptimizationLevel;
    using Phase = llvm::ThinOrFullLTOPhase;
    try {
        options();
    } catch (const std::invalid_argument& error) {
        llvm::reportFatalUsageError(llvm::Twine(flags_variable) + ": " + error.what());
    }
    // Only some extension points are told the phase.
    const auto is_before_link = std::make_shared<bool>(false);
    builder.registerPipelineEarlySimplificationEPCallback(
        [=](llvm::ModulePassManager& passes, Level /*level*/, Phase phase) {
            *is_before_link = phase == Phase::ThinLTOPreLink || phase == Phase::FullLTOPreLink;
            passes.addPass(MarkFunctions{{}, *is_before_link});
        });
    builder.registerFullLinkTimeOptimizationEarlyEPCallback(
        [](llvm::ModulePassManager& passes, Level /*level*/) { passes.addPass(MarkFunctions()); });
    builder.registerVectorizerStartEPCallback([=](llvm::FunctionPassManager& passes, Level level) {
        if (level.getSpeedupLevel() < 2) return;
        // LLVM's next pass would begin with this anyway.
        passes.addPass(llvm::LoopSimplifyPass());
        passes.addPass(TakeOverLoops{{}, *is_before_link});
    });
    builder.registerOptimizerLastEPCallback([](llvm::ModulePassManager& passes, Level /*level*/,
                                               Phase /*phase*/) { passes.addPass(DefineKernels()); });
    builder.registerFullLinkTimeOptimizationLastEPCallback(
        [](llvm::ModulePassManager& passes, Level /*level*/) { passes.addPass(DefineKernels()); });
}

}  // namespace
}  // namespace thalweg::c

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] llvm::PassPluginLibraryInfo llvmGetPassPluginInfo() {
    return {LLVM_PLUGIN_API_VERSION, "thalweg", "1", thalweg::c::join_pipeline};
}
