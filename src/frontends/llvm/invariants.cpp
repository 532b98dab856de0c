// Makes the sizes and pointers of a region plain values, which LLVM could not for fear of overlap.
//
//     for (i = 0; i < m->rows; i++)             rows = m->rows; decline unless rows > 0
//         if (m->cols > 0)               =>     cols = m->cols; decline unless cols > 0
//             do m->data[..] = 0; ...           data = m->data; the loops
//
// The entry later tests that the loops write none of the places that were read.
#include <llvm/ADT/DepthFirstIterator.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/InstructionSimplify.h>
#include <llvm/Analysis/Loads.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/Local.h>

#include "frontends/llvm/reshape.h"
#include "ir/error.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::Value;
using Values = llvm::SmallPtrSet<const Value*, 16>;

constexpr int most_rounds = 200;

// Adds the value and all that it is computed from, as far as loads.
void add_sources(const Value* value, Values& sources) {
    for (std::vector<const Value*> open{value}; !open.empty();) {
        const Value* const next = open.back();
        open.pop_back();
        if (llvm::isa<llvm::Constant>(next) || !sources.insert(next).second) continue;
        const auto* made = llvm::dyn_cast<Instruction>(next);
        if (made != nullptr && !llvm::isa<llvm::LoadInst>(made))
            open.insert(open.end(), made->op_begin(), made->op_end());
    }
}

void add_exit_sources(const llvm::Loop& loop, Values& sources) {
    llvm::SmallVector<BasicBlock*> exiting;
    loop.getExitingBlocks(exiting);
    for (const BasicBlock* block : exiting) add_sources(block->getTerminator()->getOperand(0), sources);
}

// A test of sizes, as opposed to one of flags or remainders.
bool compares_sizes(const Values& sources) {
    return llvm::none_of(sources, [](const Value* value) {
        using namespace llvm::PatternMatch;
        return llvm::isa<llvm::FCmpInst>(value) || match(value, m_IRem(m_Value(), m_Value())) ||
               match(value, m_And(m_Value(),
                                  m_SpecificInt_ICMP(llvm::ICmpInst::ICMP_ULT, llvm::APInt(64, 1U << 16))));
    });
}

// What the loops may have stored so far. A value that was read ahead may be older than that, and the entry
// finds out too late for a division by it or a load through it.
struct Overwritten {
    bool integers = false;
    bool pointers = false;

    void note(const Instruction& instruction) {
        const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
        const llvm::Type* const type = store != nullptr ? store->getValueOperand()->getType() : nullptr;
        const bool is_bulk = llvm::isa<llvm::MemIntrinsic>(instruction);
        integers = integers || is_bulk || (type != nullptr && type->isIntegerTy());
        pointers = pointers || llvm::isa<llvm::MemTransferInst>(instruction) ||
                   (type != nullptr && type->isIntegerTy(64));
    }

    bool may_feed(const Instruction& instruction, const std::vector<llvm::LoadInst*>& hoisted) const {
        Values sources;
        for (const Value* operand : instruction.operands()) add_sources(operand, sources);
        return llvm::any_of(hoisted, [&](const llvm::LoadInst* load) {
            return sources.contains(load) && (load->getType()->isPointerTy() ? pointers : integers);
        });
    }
};

// Which loads to hoist: those that addresses and bounds need, all that nothing seems to write, or last, those
// that addresses need but that the loops might never run.
enum class Wanted : uint8_t { Shaping, Unwritten, Doubtful };

class Settler {
public:
    explicit Settler(Outline& outline) : outline_(outline), function_(*outline.function) {}

    void run() {
        for (int round = 0; round < most_rounds; round++) {
            dominators_.recalculate(function_);
            post_dominators_.recalculate(function_);
            loops_.releaseMemory();
            loops_.analyze(dominators_);
            const llvm::ReversePostOrderTraversal<BasicBlock*> order(outline_.body);
            blocks_.assign(order.begin(), order.end());
            // What is only read may look written until the pointers have settled.
            if (!hoist(Wanted::Shaping) && !assume_unchanged(surveyed(), read_again_) &&
                !assume_something() && !enter_by_induction() && !hoist(Wanted::Unwritten) && !reshape() &&
                !hoist(Wanted::Doubtful) && !reshape_last())
                return;
            tidy();
        }
    }

private:
    bool runs_first(const Instruction& instruction) const {
        const BasicBlock* const own = instruction.getParent();
        for (const llvm::Loop* loop = loops_.getLoopFor(own); loop != nullptr; loop = loop->getParentLoop()) {
            if (loop->getLoopLatch() == nullptr || !dominators_.dominates(own, loop->getLoopLatch()))
                return false;
        }
        // What a store will overwrite is there, unless a failing check ends the program first.
        const bool minds_checks =
            !llvm::isa<llvm::StoreInst>(instruction) ||
            !llvm::isDereferenceablePointer(instruction.getOperand(1), llvm::getLoadStoreType(&instruction),
                                            function_.getDataLayout());
        Overwritten overwritten;
        for (const BasicBlock* block : blocks_) {
            for (const Instruction& earlier : *block) {
                if (&earlier == &instruction)
                    return post_dominators_.dominates(own, outline_.body) &&
                           (!minds_checks ||
                            (!may_be_misled_ && !overwritten.may_feed(instruction, outline_.hoisted)));
                if (minds_checks && required_condition(earlier) != nullptr) return false;
                overwritten.note(earlier);
            }
        }
        return false;
    }

    Survey surveyed() {
        survey();
        return {outline_, dominators_, loops_, blocks_, shaping_, ending_, [this](const Instruction& made) {
                    return runs_first(made);
                }};
    }

    bool reshape() {
        const Survey known = surveyed();
        return keep_swapped_in_registers(known) || number_turns(known) || separate_joined_accesses(known) ||
               (!outline_.follows_pointers && (reload_merged_pointers(known) || assume_equal_sizes(known)));
    }

    // These would hide the patterns that the others look for.
    bool reshape_last() {
        const Survey known = surveyed();
        return carry_leaders(known) || close_lagging_counters(known) || turn_pointers_into_offsets(known);
    }

    bool has_invariant_operands(const Instruction& instruction) const {
        return llvm::all_of(instruction.operands(),
                            [&](const Value* value) { return outline_.is_invariant(value); });
    }

    // A pointer that was moved from is null, and is not deleted.
    void fold_tests() const {
        const auto is_foldable = [](const Instruction& made) {
            return llvm::isa<llvm::ICmpInst, llvm::IntToPtrInst>(made) ||
                   (llvm::isa<llvm::SelectInst>(made) && made.getType()->isIntOrPtrTy() &&
                    llvm::isa<llvm::ConstantInt>(made.getOperand(0)));
        };
        for (BasicBlock* block : blocks_) {
            for (Instruction& made : llvm::make_early_inc_range(*block)) {
                Value* const same = is_foldable(made)
                                        ? llvm::simplifyInstruction(&made, {function_.getDataLayout()})
                                        : nullptr;
                if (same == nullptr) continue;
                made.replaceAllUsesWith(same);
                erase_with_conversions(made);
            }
            llvm::ConstantFoldTerminator(block);
        }
    }

    // Loops are in LCSSA form, and a way that was assumed away leaves phis with one operand.
    void tidy() const {
        fold_tests();
        if (!llvm::is_contained(llvm::depth_first(&function_), outline_.finish))
            throw UserError("it never ends normally");
        llvm::EliminateUnreachableBlocks(function_);
        for (BasicBlock& block : function_) {
            for (llvm::PHINode& phi : llvm::make_early_inc_range(block.phis())) {
                if (const std::vector<Value*> values = invariants_in(outline_, &phi); values.size() == 1) {
                    phi.replaceAllUsesWith(values[0]);
                    phi.eraseFromParent();
                }
            }
        }
    }

    void survey() {
        shaping_.clear();
        stores_.clear();
        for (const llvm::Loop* loop : loops_.getLoopsInPreorder()) add_exit_sources(*loop, shaping_);
        ending_ = shaping_;
        for (const BasicBlock* block : blocks_) {
            for (const Instruction& instruction : *block) {
                if (const Value* address = llvm::getLoadStorePointerOperand(&instruction))
                    add_sources(address, shaping_);
                if (const Value* required = required_condition(instruction)) add_sources(required, shaping_);
                if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction))
                    stores_.push_back(store->getPointerOperand());
                if (const auto* bulk = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction)) {
                    stores_.push_back(bulk->getDest());
                    for (const Value* argument : bulk->args()) add_sources(argument, shaping_);
                }
            }
        }
    }

    std::pair<const Value*, int64_t> place_of(const Value* address) const {
        return c::place_of(outline_, address);
    }

    bool is_field(const Value* address) const {
        return place_of(address).first == llvm::getUnderlyingObject(address);
    }

    bool is_worth_hoisting(const llvm::LoadInst& load, bool takes_all) const {
        const Value* const address = load.getPointerOperand();
        if (!load.isSimple() || !load.getType()->isIntOrPtrTy()) return false;
        const Value* const object = llvm::getUnderlyingObject(address, 0);
        const auto marks_life = [](const llvm::User* user) {
            return llvm::isa<llvm::LifetimeIntrinsic>(user);
        };
        if (!llvm::isa<llvm::Constant>(object) && llvm::any_of(object->users(), marks_life)) return false;
        if (llvm::any_of(stores_,
                         [&](const Value* written) { return place_of(written) == place_of(address); }))
            return false;
        const auto shares_object = [&](const Value* written) {
            return llvm::getUnderlyingObject(written, 0) == object;
        };
        return shaping_.contains(&load) || (takes_all && llvm::none_of(stores_, shares_object));
    }

    // An object is all there, from its start to any member that has been read.
    bool is_readable(const llvm::LoadInst& load) const {
        const llvm::DataLayout& layout = function_.getDataLayout();
        const auto [object, offset] = place_of(load.getPointerOperand());
        const auto lies_beyond = [&](const llvm::LoadInst* other) {
            llvm::APInt reached(64, 0);
            return other->getPointerOperand()->stripAndAccumulateInBoundsConstantOffsets(layout, reached) ==
                       object &&
                   offset >= 0 &&
                   offset + static_cast<int64_t>(layout.getTypeStoreSize(load.getType())) <=
                       reached.getSExtValue() &&
                   !llvm::is_contained(outline_.doubtful, other);
        };
        return llvm::isDereferenceablePointer(load.getPointerOperand(), load.getType(), layout) ||
               llvm::any_of(outline_.hoisted, lies_beyond);
    }

    // `is_sure` says that the loops as written would run it.
    bool hoist(llvm::LoadInst& load, bool is_sure, bool may_probe) {
        const bool is_repeated = loops_.getLoopFor(load.getParent()) != nullptr;
        for (llvm::LoadInst* earlier : outline_.hoisted) {
            if (earlier->getType() != load.getType() ||
                place_of(earlier->getPointerOperand()) != place_of(load.getPointerOperand())) {
                continue;
            }
            if (is_repeated) read_again_.insert(earlier);
            load.replaceAllUsesWith(earlier);
            load.eraseFromParent();
            return true;
        }
        if (!is_sure && !is_readable(load)) {
            if (!may_probe || load.getAlign() < function_.getDataLayout().getTypeStoreSize(load.getType()))
                return false;
            outline_.doubtful.push_back(&load);
        }
        if (is_repeated) read_again_.insert(&load);
        outline_.hoisted.push_back(&load);
        outline_.adopt(load);
        return true;
    }

    // Gives a load the value that its place had before the region, which the gate reads once more to be sure.
    bool reuse_earlier(llvm::LoadInst& load) {
        const auto earlier = llvm::find_if(outline_.earlier_loads, [&](const Outline::EarlierLoad& each) {
            return each.value->getType() == load.getType() &&
                   place_of(each.address) == place_of(load.getPointerOperand());
        });
        if (earlier == outline_.earlier_loads.end()) return false;
        if (loops_.getLoopFor(load.getParent()) != nullptr) read_again_.insert(earlier->value);
        load.replaceAllUsesWith(earlier->value);
        if (!confirmed_.insert(earlier->value).second) {
            load.eraseFromParent();
            return true;
        }
        outline_.hoisted.push_back(&load);
        outline_.adopt(load);
        outline_.test(
            llvm::IRBuilder<>(outline_.prologue_end->getTerminator()).CreateICmpEQ(&load, earlier->value),
            true);
        return true;
    }

    // A failing check of subscripts may be all that keeps the loops from a null object. Returns whether the
    // test is new.
    bool test_for_null(llvm::LoadInst& load) {
        Value* const object = llvm::getUnderlyingObject(load.getPointerOperand());
        if (llvm::isa<llvm::Constant>(object) || !not_null_.insert(object).second) return false;
        outline_.test(llvm::IRBuilder<>(outline_.prologue_end->getTerminator()).CreateIsNull(object), false);
        return true;
    }

    bool hoist(Wanted wanted) {
        survey();
        bool changed = false;
        bool may_have_left = false;
        bool is_after_check = false;
        Overwritten overwritten;
        for (BasicBlock* block : blocks_) {
            for (Instruction& instruction : llvm::make_early_inc_range(*block)) {
                overwritten.note(instruction);
                const Value* const required = required_condition(instruction);
                if (required != nullptr)
                    (outline_.is_invariant(required) ? may_have_left : is_after_check) = true;
                if (block == outline_.finish || required != nullptr || !has_invariant_operands(instruction))
                    continue;
                const bool is_sure = !may_have_left && !may_be_misled_ &&
                                     post_dominators_.dominates(block, outline_.body) &&
                                     !overwritten.may_feed(instruction, outline_.hoisted);
                if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
                    if (!is_worth_hoisting(*load, wanted == Wanted::Unwritten)) continue;
                    if (reuse_earlier(*load)) return true;
                    // A check may also be all that keeps it from a wild subscript.
                    const bool is_safe = is_sure && (!is_after_check || is_field(load->getPointerOperand()));
                    if (is_safe && is_after_check && test_for_null(*load)) return true;
                    if (!hoist(*load, is_safe, wanted == Wanted::Doubtful)) continue;
                } else if (can_move(instruction, is_sure && !is_after_check)) {
                    outline_.adopt(instruction);
                } else {
                    continue;
                }
                changed = true;
                survey();
            }
        }
        return changed;
    }

    // Floating point stays, to be fused as it would have been.
    static bool can_move(const Instruction& instruction, bool is_sure) {
        if (!instruction.getType()->isIntOrPtrTy() || llvm::isa<llvm::PHINode>(instruction)) return false;
        return llvm::isSafeToSpeculativelyExecute(&instruction) || (is_sure && instruction.isIntDivRem());
    }

    void assume(Value* condition, bool holds) {
        outline_.assumed.push_back({condition, holds});
        outline_.test(condition, holds);
        condition->replaceUsesWithIf(
            llvm::ConstantInt::getBool(function_.getContext(), holds),
            [&](const llvm::Use& use) { return !outline_.is_invariant(use.getUser()); });
        for (BasicBlock* block : blocks_) llvm::ConstantFoldTerminator(block);
    }

    // The loops that control meets from `start` until the branch's ways join again.
    std::vector<const llvm::Loop*> loops_on_way(const BasicBlock* branch, const BasicBlock* start) const {
        const llvm::DomTreeNode* const joint = post_dominators_.getNode(branch)->getIDom();
        llvm::SmallPtrSet<const BasicBlock*, 32> seen{branch, joint != nullptr ? joint->getBlock() : nullptr};
        std::vector<const llvm::Loop*> found;
        for (std::vector<const BasicBlock*> open{start}; !open.empty();) {
            const BasicBlock* const block = open.back();
            open.pop_back();
            if (!seen.insert(block).second) continue;
            const llvm::Loop* const loop = loops_.getLoopFor(block);
            if (loops_.isLoopHeader(block) && loop->contains(branch)) continue;
            if (loops_.isLoopHeader(block)) found.push_back(loop);
            open.insert(open.end(), llvm::succ_begin(block), llvm::succ_end(block));
        }
        return found;
    }

    // The way with more loops, if the branch tests a size that ends one of them.
    std::optional<bool> way_to_loops(const llvm::BranchInst& branch) const {
        const auto then = loops_on_way(branch.getParent(), branch.getSuccessor(0));
        const auto otherwise = loops_on_way(branch.getParent(), branch.getSuccessor(1));
        if (then.size() == otherwise.size()) return std::nullopt;
        Values tested;
        Values ending;
        add_sources(branch.getCondition(), tested);
        for (const llvm::Loop* loop : then.size() > otherwise.size() ? then : otherwise)
            add_exit_sources(*loop, ending);
        // A bound may be read again in the loop, which is hoisted only after this.
        const auto ends_loop = [&](const Value* size) {
            const auto* load = llvm::dyn_cast<llvm::LoadInst>(size);
            return ending.contains(size) ||
                   (load != nullptr && llvm::any_of(ending, [&](const Value* other) {
                        const auto* again = llvm::dyn_cast<llvm::LoadInst>(other);
                        return again != nullptr &&
                               place_of(again->getPointerOperand()) == place_of(load->getPointerOperand());
                    }));
        };
        // Whether a vector is empty is asked of its ends, whatever its size has been worked out from.
        const auto* test = llvm::dyn_cast<llvm::ICmpInst>(branch.getCondition());
        const bool compares_ends = test != nullptr && test->isEquality() &&
                                   test->getOperand(0)->getType()->isPointerTy() &&
                                   llvm::none_of(test->operands(), llvm::IsaPred<llvm::Constant>) &&
                                   (test->isTrueWhenEqual() ? then : otherwise).empty();
        if (!compares_ends && (!compares_sizes(tested) || llvm::none_of(tested, ends_loop)))
            return std::nullopt;
        return then.size() > otherwise.size();
    }

    // To `subspan` and `substr`, a length of -1 means all that is left.
    bool tests_for_rest(const Instruction& choice) const {
        using namespace llvm::PatternMatch;
        Value* length = nullptr;
        return llvm::isa<llvm::SelectInst, llvm::BranchInst>(choice) &&
               outline_.is_invariant(choice.getOperand(0)) &&
               match(choice.getOperand(0),
                     m_SpecificICmp(llvm::CmpInst::ICMP_EQ, m_Value(length), m_AllOnes())) &&
               length->getType()->isIntegerTy(64) && shaping_.contains(length);
    }

    // Where a loop is skipped, LLVM knows its size to be 0, and carries that on. So the size changes only
    // once the loop has been skipped, and a test of its first value shows that it never is.
    bool enter_by_induction() {
        Overwritten overwritten;
        for (BasicBlock* block : blocks_) {
            for (const Instruction& instruction : *block) overwritten.note(instruction);
            auto* const branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
            auto* const test =
                branch != nullptr ? llvm::dyn_cast<llvm::ICmpInst>(branch->getOperand(0)) : nullptr;
            const auto varies = [&](Value* side) { return invariants_in(outline_, side).size() > 1; };
            if (test == nullptr || llvm::none_of(test->operands(), varies)) continue;
            for (const unsigned skip : {0, 1}) {
                const llvm::BasicBlockEdge edge(block, branch->getSuccessor(skip));
                const auto is_skipped = [&](const llvm::Use& use) {
                    return dominators_.dominates(edge, use);
                };
                const std::vector<Value*> left = invariants_in(outline_, test->getOperand(0), is_skipped);
                const std::vector<Value*> right = invariants_in(outline_, test->getOperand(1), is_skipped);
                if (left.size() != 1 || right.size() != 1 || !edge.isSingleEdge() ||
                    loops_on_way(block, edge.getEnd()).size() >=
                        loops_on_way(block, branch->getSuccessor(1 - skip)).size())
                    continue;

                Value* const first =
                    add_to_prologue(outline_, new llvm::ICmpInst(test->getPredicate(), left[0], right[0]));
                if (llvm::isa<llvm::Constant>(first)) continue;
                branch->setCondition(first);
                may_be_misled_ = may_be_misled_ || overwritten.may_feed(*branch, outline_.hoisted);
                assume(first, skip == 1);
                return true;
            }
        }
        return false;
    }

    bool assume_something() {
        Overwritten overwritten;
        for (BasicBlock* block : blocks_) {
            for (Instruction& instruction : *block) {
                overwritten.note(instruction);
                if (tests_for_rest(instruction)) {
                    assume(instruction.getOperand(0), false);
                    return true;
                }
                Value* const required = required_condition(instruction);
                if (required == nullptr || !outline_.is_invariant(required)) continue;
                may_be_misled_ = may_be_misled_ || overwritten.may_feed(instruction, outline_.hoisted);
                instruction.eraseFromParent();
                if (required != llvm::ConstantInt::getTrue(function_.getContext())) assume(required, true);
                return true;
            }
            const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
            if (branch == nullptr || !branch->isConditional() ||
                !outline_.is_invariant(branch->getCondition()))
                continue;
            if (const auto way = way_to_loops(*branch)) {
                may_be_misled_ = may_be_misled_ || overwritten.may_feed(*branch, outline_.hoisted);
                assume(branch->getCondition(), *way);
                return true;
            }
        }
        return false;
    }

    Outline& outline_;
    llvm::Function& function_;
    llvm::DominatorTree dominators_;
    llvm::PostDominatorTree post_dominators_;
    llvm::LoopInfo loops_;
    std::vector<BasicBlock*> blocks_;  // of the body, each after those that dominate it
    Values ending_;                    // what the ends of loops are computed from
    bool may_be_misled_ = false;  // whether an assumption rests on a value that the loops may overwrite first
    Values not_null_;
    Values read_again_;                 // what has replaced loads that were in loops
    Values confirmed_;                  // of the earlier loads
    Values shaping_;                    // what addresses and the ends of loops are computed from
    std::vector<const Value*> stores_;  // addresses
};

}  // namespace

void settle_invariants(Outline& outline) {
    assume_equal_inputs(outline);
    split_wide_values(outline);
    rotate_loops(outline);
    share_addresses(outline);
    Settler(outline).run();
    number_choices(outline);
}

}  // namespace thalweg::c
