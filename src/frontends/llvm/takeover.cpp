// Each nest is lifted whole, or if that fails, the nests inside it are. Neighbours that use the same array
// become one region, so that the optimiser can fuse them.
#include "frontends/llvm/takeover.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>

#include "analysis/nests.h"
#include "frontends/llvm/apart.h"
#include "frontends/llvm/callees.h"
#include "frontends/llvm/dumps.h"
#include "frontends/llvm/gate.h"
#include "frontends/llvm/kernels.h"
#include "frontends/llvm/marks.h"
#include "frontends/llvm/offload.h"
#include "frontends/llvm/remarks.h"
#include "frontends/llvm/scratch.h"
#include "frontends/loops/gain.h"
#include "frontends/loops/unbounded.h"
#include "ir/error.h"
#include "reference/verifier.h"
#include "toolchain/files.h"

namespace thalweg::c {
namespace {

constexpr size_t most_nests_in_region = 8;
// Each region copies its arrays to the device and back.
constexpr size_t most_nests_on_device = 32;

bool verifies() {
    return toolchain::environment("THALWEG_VERIFY") == "1";
}

bool fuses(const llvm::Function& function) {
    llvm::SmallVector<llvm::StringRef> features;
    function.getFnAttribute("target-features").getValueAsString().split(features, ',');
    return function.getParent()->getTargetTriple().isAArch64() || llvm::is_contained(features, "+fma") ||
           llvm::is_contained(features, "+fma4");
}

bool share_array(const Region& first, const Region& second) {
    llvm::SmallPtrSet<const llvm::Value*, 16> arrays;
    for (const Region* region : {&first, &second}) {
        for (const llvm::BasicBlock* block : region->blocks) {
            for (const llvm::Instruction& instruction : *block) {
                const llvm::Value* const address = llvm::getLoadStorePointerOperand(&instruction);
                if (address == nullptr) continue;
                if (region == &first) arrays.insert(llvm::getUnderlyingObject(address));
                if (region == &second && arrays.contains(llvm::getUnderlyingObject(address))) return true;
            }
        }
    }
    return false;
}

class Planner {
public:
    Planner(llvm::Function& function, llvm::FunctionAnalysisManager& analyses, bool is_before_link)
        : function_(function),
          loops_(analyses.getResult<llvm::LoopAnalysis>(function)),
          dominators_(analyses.getResult<llvm::DominatorTreeAnalysis>(function)),
          remarks_(analyses.getResult<llvm::OptimizationRemarkEmitterAnalysis>(function)),
          host_{analyses.getResult<llvm::TargetLibraryAnalysis>(function), fuses(function), is_before_link} {
        for (const llvm::BasicBlock* block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function))
            order_.try_emplace(block, order_.size());
    }

    bool run() {
        try {
            if (const char* exemption = exemption_of(function_)) throw UserError(exemption);
            machine_ = machine_for(function_);
        } catch (const UserError& error) {
            for (const llvm::Loop* loop : loops_) report_refusal(remarks_, *loop, error);
            return false;
        }
        plan(loops_.getTopLevelLoops());
        install(chosen_, function_, machine_);
        // Releases of Clang do not check, and later passes may hide the damage.
        if (!chosen_.empty() && verifies() && llvm::verifyFunction(function_, &llvm::errs()))
            llvm::reportFatalInternalError("Thalweg left a function that is not well formed");
        return !chosen_.empty();
    }

private:
    // What `step` returns, or nothing if it refuses. A fault of Thalweg's own leaves the loops alone too.
    std::optional<Replacement> attempt(const std::function<Replacement()>& step, const llvm::Loop* reported) {
        try {
            return step();
        } catch (const DumpError& error) {
            function_.getContext().emitError(error.what());
            return std::nullopt;
        } catch (const std::exception& error) {
            if (reported != nullptr) report_refusal(remarks_, *reported, error);
            return std::nullopt;
        }
    }

    // Steps that go on until a test is met must be one region, or their arrays cross the bus at each.
    Region region_of(llvm::Loop& loop) const {
        return c::region_of(loop, loops_, !loop.isInnermost() && offloads(options_of({&loop})));
    }

    static bool ends_early(const Region& region) {
        return llvm::any_of(region.loops, [](const llvm::Loop* loop) { return ways_on(*loop).size() > 1; });
    }

    Replacement lifted(const Region& region) {
        const Location location = location_of(*region.loops[0]);
        size_t size = 0;
        for (llvm::BasicBlock* block : region.blocks) size += block->sizeWithoutDebug();
        if (size > most_instructions) throw UserError("it is too large", location);
        if (replaced_.contains(region.entry) || entries_.contains(region.entry) ||
            llvm::any_of(region.blocks, [&](auto* block) {
                return replaced_.contains(block) || entries_.contains(block);
            })) {
            throw UserError("it starts inside other loops that were taken over", location);
        }
        try {
            return lifted(region, false);
        } catch (const UnknownPointer&) {
            return lifted(region, true);
        }
    }

    Replacement lifted(const Region& region, bool follows_pointers) {
        Replacement made{region, outline(region, replaced_, offloads(options_of(region.loops)))};
        made.outline.follows_pointers = follows_pointers;
        inline_calls(made.outline, function_);
        replace_scratch(made.outline);
        note_fields(made.outline);
        settle_invariants(made.outline);
        recompute_merged_values(made.outline);
        end_loops_with_tests(made.outline);
        made.lifting = lift(made.outline, host_, location_of(*region.loops[0]));
        return made;
    }

    CompileOptions compile_options(const Options& options) const {
        return {.target = offloads(options) ? Options().target : options.target,
                .verify = verifies(),
                .optimise = options.optimise,
                .machine = machine_,
                .line_directives = true};
    }

    static void add_compile_flags(Translation& code, const Options& options) {
        if (!options.compile_flags.empty()) code.compile_flags.push_back(join_words(options.compile_flags));
    }

    void add_device_code(Replacement& made, const Options& options) {
        const Lifted& lifted = made.lifting.lifted;
        try {
            made.device_code = translate_for_device(lifted, options, compile_options(options));
        } catch (const std::exception& error) {
            made.why_not_offloaded = error.what();
            return;
        }
        add_compile_flags(*made.device_code, options);
        made.least_work = options.always ? 0 : work_for_device;
        dump_offloaded(options, function_.getName(), {{lifted.function}}, *made.device_code);
    }

    void add_host_code(Replacement& made, const Options& options) {
        const Lifted& lifted = made.lifting.lifted;
        const Program program{{lifted.function}};
        Translation code = translate(program, compile_options(options));
        add_compile_flags(code, options);
        require_no_extents(lifted.function, code.lowered);
        if (made.outline.has_called_loops && !options.always) require_outer_gain(lifted, code);
        charge_steps(made.lifting.lifted, code);
        made.least_work = options.always ? 0 : least_work(lifted, code);
        dump_translation(options, function_.getName(), program, code);
        made.code = std::move(code);
    }

    Replacement translated(Replacement made) {
        const Options options = options_of(made.region.loops);
        if (!options.always) require_promise(made.lifting.lifted);
        const Program program{{made.lifting.lifted.function}};
        dump_lifted(options, function_.getName(), program);
        verify(program);
        if (offloads(options)) add_device_code(made, options);
        if (!made.device_code && ends_early(made.region))
            throw UserError("it may end early, and is not offloaded: " + made.why_not_offloaded);
        // Neighbours that were joined for the device's sake may fare better there one by one.
        if (!made.device_code && made.region.loops.size() > 1 && suits_device(made) &&
            !is_short(made.lifting.lifted, options))
            throw UserError(made.why_not_offloaded);
        try {
            add_host_code(made, options);
        } catch (const UserError&) {
            if (!made.device_code) throw;
        }
        return made;
    }

    static bool suits_device(const Replacement& made) {
        const Options options = options_of(made.region.loops);
        return offloads(options) && obstacle_to_offloading(made.lifting.lifted, options) == nullptr;
    }

    bool choose(const Region& region) {
        const llvm::Loop* const reported = region.loops.size() == 1 ? region.loops[0] : nullptr;
        std::optional<Replacement> made = attempt([&] { return translated(lifted(region)); }, reported);
        if (!made) return false;
        report_takeover(remarks_, *made);
        const bool may_be_ragged = llvm::any_of(made->lifting.lifted.table_tests, [](const TableTest& test) {
            return test.entry != Entry::Word;
        });
        chosen_.push_back(std::move(*made));
        // If the rows prove to differ in length, the loops as written can still use kernels for one row.
        // And if a test at the entry of steps that end early fails, each step can still use its own.
        if (may_be_ragged || ends_early(region)) {
            for (llvm::Loop* loop : region.loops) {
                if (has_plain_nest(*loop) && has_own_exits(*loop)) plan(loop->getSubLoops());
            }
        }
        replaced_.insert_range(region.blocks);
        entries_.insert(region.entry);
        return true;
    }

    void choose_any(const std::vector<Region>& neighbours, const std::optional<Region>& together) {
        if (together && neighbours.size() > 1 && choose(*together)) return;
        for (const Region& region : neighbours) {
            // The device may still take the nests inside.
            if (!choose(region) && offloads(options_of(region.loops))) plan(region.loops[0]->getSubLoops());
        }
    }

    static bool has_own_exits(const llvm::Loop& loop) {
        llvm::SmallVector<llvm::BasicBlock*> exiting;
        loop.getExitingBlocks(exiting);
        return llvm::none_of(loop.getSubLoops(), [&](const llvm::Loop* inner) {
            return llvm::any_of(exiting,
                                [&](const llvm::BasicBlock* block) { return inner->contains(block); });
        });
    }

    static bool is_last_resort(const Replacement& made) {
        return made.outline.follows_pointers || has<Check>(made.lifting.lifted.function.body);
    }

    // Whether some nest inside the loop promises a gain as it is.
    bool has_plain_nest(const llvm::Loop& loop) {
        return llvm::any_of(loop.getSubLoops(), [&](llvm::Loop* inner) {
            const auto promising = [&] {
                Replacement made = lifted(region_of(*inner));
                require_promise(made.lifting.lifted);
                return made;
            };
            if (inner->isInnermost()) return false;
            const std::optional<Replacement> made = attempt(promising, nullptr);
            return (made && !is_last_resort(*made)) || has_plain_nest(*inner);
        });
    }

    // The region with the next nest, if they gain by being one.
    std::optional<Region> extended(const Region& region, const Region& next, bool is_for_device) {
        const bool gains = is_for_device
                               ? region.loops.size() < most_nests_on_device
                               : region.loops.size() < most_nests_in_region && share_array(region, next);
        const std::optional<Region> both = gains ? join(region, next, dominators_, loops_) : std::nullopt;
        const auto made = both ? attempt([&] { return lifted(*both); }, nullptr) : std::nullopt;
        return made && (!is_for_device || suits_device(*made)) ? both : std::nullopt;
    }

    // Regions are chosen in the order of the program, so that none sees into one that is chosen later.
    void plan(std::vector<llvm::Loop*> siblings) {
        std::ranges::sort(siblings, {},
                          [&](const llvm::Loop* loop) { return order_.lookup(loop->getHeader()); });
        std::vector<Region> neighbours;
        std::optional<Region> together;
        bool is_for_device = false;
        for (llvm::Loop* loop : siblings) {
            if (options_of({loop}).noop) {
                plan(loop->getSubLoops());
                continue;
            }
            std::optional<Replacement> alone = attempt([&] { return lifted(region_of(*loop)); }, loop);
            // Checks keep nests from being fused, and from most else.
            const bool is_checked = alone && is_last_resort(*alone);
            const bool suits = alone && suits_device(*alone);
            const bool stands_alone = is_checked || (alone && alone->outline.has_called_loops && !suits);
            if (stands_alone) alone.reset();
            std::optional<Region> longer;
            if (alone && together && suits == is_for_device)
                longer = extended(*together, alone->region, is_for_device);
            is_for_device = suits;
            if (!longer) choose_any(std::exchange(neighbours, {}), together);
            together = longer;
            if (!alone) {
                const bool yields = is_checked && has_plain_nest(*loop);
                if (yields)
                    report_refusal(remarks_, *loop,
                                   UserError("it would need checks, and a nest inside it does not"));
                if (!stands_alone || yields || !choose(region_of(*loop))) plan(loop->getSubLoops());
                continue;
            }
            neighbours.push_back(alone->region);
            if (!together) together = alone->region;
        }
        choose_any(neighbours, together);
    }

    llvm::Function& function_;
    llvm::LoopInfo& loops_;
    llvm::DominatorTree& dominators_;
    llvm::OptimizationRemarkEmitter& remarks_;
    Host host_;
    Machine machine_;
    llvm::DenseMap<const llvm::BasicBlock*, size_t> order_;
    llvm::DenseSet<const llvm::BasicBlock*> replaced_;
    llvm::DenseSet<const llvm::BasicBlock*> entries_;
    std::vector<Replacement> chosen_;
};

}  // namespace

bool take_over_loops(llvm::Function& function, llvm::FunctionAnalysisManager& analyses, bool is_before_link) {
    if (function.hasFnAttribute(generated_attribute)) return false;
    keep_body(function);
    return !analyses.getResult<llvm::LoopAnalysis>(function).empty() &&
           Planner(function, analyses, is_before_link).run();
}

}  // namespace thalweg::c
