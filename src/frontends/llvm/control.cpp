// Turns a graph of blocks into nested statements, by the tree of dominators.
//
// A block with one way in is written where that branch is. One that several ways lead to, or that a loop
// exits to, follows the statements of its dominator: control falls into it, or leaves a Sequence that ends
// there. Phis are registers, except those that step with a counted loop's index.
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Support/SaveAndRestore.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "analysis/effects.h"
#include "frontends/llvm/counts.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::PHINode;
using llvm::SCEV;

constexpr int deepest_nesting = 100;

BasicBlock* exit_at_latch(const llvm::Loop& loop) {
    const llvm::Instruction* const test = loop.getLoopLatch()->getTerminator();
    return test->getSuccessor(test->getSuccessor(0) == loop.getHeader() ? 1 : 0);
}

class Structurer {
public:
    Structurer(Context& context, const std::function<void()>& finish)
        : context_(context), b_(context.b), finish_(finish), post_dominators_(*context.outline.function) {
        llvm::ReversePostOrderTraversal<const llvm::Function*> whole(context.outline.function.get());
        if (llvm::containsIrreducibleCFG<const BasicBlock*>(whole, context.loops))
            context.refuse("it jumps into the middle of a loop");
        for (BasicBlock* block : llvm::ReversePostOrderTraversal<BasicBlock*>(context.outline.body))
            place(block);
    }

    void run() { node(context_.outline.body, nullptr); }

private:
    // A whole loop goes by its header in the loop around it, and its first block by the same inside it.
    using Node = std::pair<const BasicBlock*, const llvm::Loop*>;

    void place(BasicBlock* block) {
        const llvm::LoopInfo& loops = context_.loops;
        if (block == context_.outline.body || loops.isLoopHeader(block)) return;
        const llvm::Loop* const scope = loops.getLoopFor(block);
        const BasicBlock* const only = block->getUniquePredecessor();
        if (only != nullptr && loops.getLoopFor(only) == scope) return;
        const BasicBlock* owner = context_.dominators.getNode(block)->getIDom()->getBlock();
        for (const llvm::Loop* inner = loops.getLoopFor(owner); inner != scope;
             inner = inner->getParentLoop()) {
            if (inner == nullptr) context_.refuse("it jumps into the middle of a loop");
            owner = inner->getHeader();
        }
        followers_[{owner, scope}].push_back(block);
        labels_[block] = context_.names.fresh("after");
    }

    void locate(const llvm::Instruction& instruction) {
        const llvm::DebugLoc start =
            context_.loop != nullptr ? context_.loop->getStartLoc() : llvm::DebugLoc();
        if (const Location found = location_of(instruction.getDebugLoc().get(), start.get()); found.line > 0)
            b_.location = found;
    }

    void declare(const PHINode& phi) {
        if (context_.has_value(phi))
            registers_[&phi] = b_.declare_register(context_.type_of(phi.getType()), "carried_value");
    }

    void move_phis(const BasicBlock* from, BasicBlock* to,
                   const std::function<bool(const PHINode&)>& is_wanted = {}) {
        for (const PHINode& phi : to->phis()) {
            const Expr place = registers_.lookup(&phi);
            if (place) context_.limits.note_choice(context_, phi.getOperandUse(phi.getBasicBlockIndex(from)));
            if (place && (!is_wanted || is_wanted(phi)))
                b_.store(place, context_.value(phi.getIncomingValueForBlock(from)));
        }
    }

    // Emits `start` and all that it dominates in this loop. Control then falls to `next`.
    void node(BasicBlock* start, const BasicBlock* next) {
        if (++depth_ > deepest_nesting) context_.refuse("its branches are nested too deeply");
        const bool is_loop = context_.loops.getLoopFor(start) != context_.loop;
        if (!is_loop) instructions(*start);
        const std::vector<BasicBlock*> followers = followers_.lookup({start, context_.loop});
        for (const BasicBlock* follower : followers)
            llvm::for_each(follower->phis(), [&](auto& phi) { declare(phi); });
        const auto target = [&](size_t position) {
            return position < followers.size() ? followers[position] : next;
        };
        Block done = b_.collect([&] {
            is_loop ? loop(*context_.loops.getLoopFor(start), target(0)) : terminator(*start, target(0));
        });
        const Domain outer = context_.domain;
        for (size_t i = 0; i < followers.size(); i++) {
            done = ending_at(std::move(done), labels_.lookup(followers[i]));
            if (!post_dominators_.dominates(followers[i], start)) context_.domain = outer.uncertain();
            const Block more = b_.collect([&] { node(followers[i], target(i + 1)); });
            done.insert(done.end(), more.begin(), more.end());
            context_.domain = outer;
        }
        b_.append(done);
        depth_--;
    }

    // Gives the exits to `label` something to leave.
    static Block ending_at(Block block, Name label) {
        const auto leaves_it = [&](const Stmt& stmt) { return leaves({stmt}, label); };
        const auto first = std::ranges::find_if(block, leaves_it);
        if (first == block.end()) return block;
        const Loop* const counted = first->as<Loop>();
        const While* const other = first->as<While>();
        const bool is_last_loop = first + 1 == block.end() && (counted != nullptr || other != nullptr) &&
                                  !leaves(counted != nullptr ? counted->body : other->body, (*first)->label);
        const Stmt whole(StmtNode{is_last_loop ? (*first)->content : Sequence{{first, block.end()}},
                                  (*first)->location, label});
        block.erase(first, block.end());
        block.push_back(whole);
        return block;
    }

    void instructions(BasicBlock& block) {
        for (llvm::Instruction& instruction : block) {
            if (auto* phi = llvm::dyn_cast<PHINode>(&instruction)) {
                read(*phi);
            } else if (&block != context_.outline.finish && !instruction.isTerminator() &&
                       !ends_count_alone(instruction)) {
                locate(instruction);
                compute(instruction);
            }
        }
    }

    void compute(llvm::Instruction& made) {
        lift_instruction(context_, made);
        if (const Expr index =
                coordinates_.contains(&made) ? congruent(context_, evolution_of(context_, &made)) : Expr())
            context_.values[&made] = b_.let(cast(context_.type_of(made.getType()), index));
        if (!llvm::isa<llvm::SelectInst>(made) || !made.getType()->isIntegerTy() ||
            follows_indices(context_, &made))
            return;
        for (const llvm::Use& arm : llvm::drop_begin(made.operands()))
            context_.limits.note_choice(context_, arm);
    }

    bool ends_count_alone(const llvm::Instruction& instruction) const {
        return instruction.hasOneUse() && llvm::isa<llvm::ICmpInst>(instruction) &&
               needless_tests_.contains(instruction.user_back());
    }

    void read(PHINode& phi) {
        if (!context_.has_value(phi) || context_.values.contains(&phi)) return;
        const Expr place = registers_.lookup(&phi);
        // A closed form frees a loop from handing on its counter.
        const bool is_closed = place && phi.getType()->isIntegerTy() && is_integer(place.scalar()) &&
                               !context_.loops.isLoopHeader(phi.getParent()) &&
                               phi.getNumIncomingValues() == 1 && follows_indices(context_, &phi);
        const Expr closed = is_closed ? congruent(context_, evolution_of(context_, &phi)) : Expr();
        const Expr value = closed  ? cast(place.scalar(), closed)
                           : place ? place
                                   : context_.value(phi.getIncomingValue(0));
        context_.values[&phi] = b_.let(value);
    }

    void jump(const BasicBlock* from, BasicBlock* to, const BasicBlock* next) {
        const bool repeats = context_.loop != nullptr && to == context_.loop->getHeader();
        if (!repeats && !labels_.contains(to)) {
            node(to, next);
            return;
        }
        move_phis(from, to);
        if (to != next) b_.emit(Exit{labels_.lookup(to)});
    }

    void branch(Expr given, const std::function<void()>& then, const std::function<void()>& otherwise) {
        Facts& facts = context_.assumptions.facts;
        const Expr condition = facts.simplify(given);
        if (condition.is(ExprKind::Constant)) return is_true(condition) ? then() : otherwise();
        const Location location = b_.location;
        const Domain outer = context_.domain;
        const auto arm = [&](Expr holds, const std::function<void()>& emit) {
            context_.domain = outer.where(holds);
            // LLVM may have made a copy of a loop for where one of its checks is bound to fail.
            const Expr never =
                has_checks_ && (holds.is(Op::Lt) || holds.is(Op::Le)) ? outer.sufficient(~holds) : Expr();
            const llvm::SaveAndRestore unreached(
                context_.is_unreached, never ? context_.is_unreached | never : context_.is_unreached);
            const Facts::Scope scope(facts);
            facts.assume(holds);
            return b_.collect(emit);
        };
        Branch made{condition, arm(condition, then), arm(~condition, otherwise)};
        context_.domain = outer;
        b_.location = location;
        b_.emit(made.then.empty() ? Branch{~condition, made.otherwise} : made);
    }

    void cases(llvm::SwitchInst& choice, llvm::ArrayRef<BasicBlock*> targets, const BasicBlock* next) {
        if (targets.empty()) return jump(choice.getParent(), choice.getDefaultDest(), next);
        Expr subject;
        if (follows_indices(context_, choice.getCondition()))
            subject = exact(context_, evolution_of(context_, choice.getCondition()), true);
        if (!subject) subject = b_.let(context_.value(choice.getCondition()));
        Expr matches = boolean(false);
        for (const auto& each : choice.cases()) {
            if (each.getCaseSuccessor() == targets[0])
                matches = matches | eq(subject, integer(subject.type(), each.getCaseValue()->getSExtValue()));
        }
        branch(
            matches, [&] { jump(choice.getParent(), targets[0], next); },
            [&] { cases(choice, targets.drop_front(), next); });
    }

    // A loop's guard may turn out to be about sizes alone, as `row + 1 != row + n` is.
    void assume_entered(const llvm::Instruction& guard) {
        const auto enters = [&](unsigned way) {
            const BasicBlock* const header = guard.getSuccessor(way)->getSingleSuccessor();
            return header != nullptr && context_.loops.isLoopHeader(header) &&
                   !context_.loops.getLoopFor(header)->contains(&guard);
        };
        if (enters(0) == enters(1) || context_.outline.is_invariant(guard.getOperand(0))) return;
        Assumptions& assumptions = context_.assumptions;
        const Expr condition = assumptions.facts.simplify(context_.value(guard.getOperand(0)));
        if (assumptions.is_fixed(condition) && !contains(condition, [](Expr part) {
                return part.is(Op::Mod) || (part.is(ExprKind::Variable) && part.scalar() == Scalar::Bool);
            }))
            assumptions.assume(enters(0) ? condition : ~condition);
    }

    void terminator(BasicBlock& block, const BasicBlock* next) {
        if (&block == context_.outline.finish) return finish_();
        llvm::Instruction* const last = block.getTerminator();
        locate(*last);
        if (needless_tests_.contains(last)) {
            BasicBlock* const exit = exit_at_latch(*context_.loop);
            move_phis(&block, exit, [&](const PHINode& phi) { return !carrier_of(phi, *context_.loop); });
            return jump(&block, context_.loop->getHeader(), next);
        }
        if (!llvm::isa<llvm::BranchInst, llvm::SwitchInst>(last))
            context_.refuse(llvm::isa<llvm::InvokeInst>(last) ? "it calls a function that may throw"
                                                              : "it has a computed jump");
        if (BasicBlock* only = block.getUniqueSuccessor()) return jump(&block, only, next);
        if (auto* choice = llvm::dyn_cast<llvm::SwitchInst>(last)) {
            llvm::SetVector<BasicBlock*> targets(llvm::succ_begin(&block), llvm::succ_end(&block));
            targets.remove(choice->getDefaultDest());
            if (targets.size() > deepest_nesting / 4) context_.refuse("it has a large switch");
            return cases(*choice, targets.getArrayRef(), next);
        }
        assume_entered(*last);
        branch(
            context_.value(last->getOperand(0)), [&] { jump(&block, last->getSuccessor(0), next); },
            [&] { jump(&block, last->getSuccessor(1), next); });
    }

    // The register of the loop that ends up with the value that `phi` takes from the latch, or null.
    Expr carrier_of(const PHINode& phi, const llvm::Loop& loop) const {
        const BasicBlock* const latch = loop.getLoopLatch();
        for (const PHINode& carried : loop.getHeader()->phis()) {
            if (registers_.contains(&carried) &&
                carried.getIncomingValueForBlock(latch) == phi.getIncomingValueForBlock(latch)) {
                return registers_.lookup(&carried);
            }
        }
        return {};
    }

    void respect_pragmas(const llvm::Loop& loop) const {
        const auto width = llvm::getOptionalIntLoopAttribute(&loop, "llvm.loop.vectorize.width");
        if (width == 1) context_.refuse("a pragma asks for it to stay scalar");
        if (llvm::getBooleanLoopAttribute(&loop, "llvm.loop.isvectorized"))
            context_.refuse("it is vectorised already");
        const auto carries_float = [](const PHINode& phi) { return phi.getType()->isFloatingPointTy(); };
        if ((width || llvm::getBooleanLoopAttribute(&loop, "llvm.loop.vectorize.enable")) &&
            llvm::any_of(loop.getHeader()->phis(), carries_float)) {
            context_.refuse("a pragma lets Clang regroup its sums, in a way of its own");
        }
    }

    Block loop_body(const llvm::Loop& loop, const std::optional<Count>& count, const Counters& counters) {
        Facts& facts = context_.assumptions.facts;
        const Facts::Scope scope(facts);
        const Domain outer = context_.domain;
        if (!count) context_.domain = outer.inside({});
        for (const Domain::Counter& counter : counters.nest) {
            context_.domain = context_.domain.inside(counter);
            facts.enter_loop(counter.index, counter.begin, counter.end);
        }
        if (!count || !count->ends_at_latch || loop.getExitingBlock() == nullptr)
            context_.domain = context_.domain.uncertain();
        context_.loop = &loop;
        const Block body = b_.collect([&] {
            for (const auto& [phi, value] : counters_.lookup(&loop)) context_.values[phi] = b_.let(value);
            node(loop.getHeader(), loop.getHeader());
        });
        context_.loop = loop.getParentLoop();
        context_.iterations.erase(&loop);
        context_.domain = outer;
        return ending_at(body, labels_.lookup(loop.getHeader()));
    }

    void loop(const llvm::Loop& loop, const BasicBlock* next) {
        if (const Location own = location_of(loop); own.line > 0) b_.location = own;
        const Location location = b_.location;
        if (!loop.isLoopSimplifyForm()) context_.refuse("it has a computed jump");
        respect_pragmas(loop);
        BasicBlock* const latch = loop.getLoopLatch();
        const std::optional<Count> count = count_of(context_, loop);
        const Counters counters = count ? counters_for(context_, loop, *count) : Counters();
        if (count) context_.iterations[&loop] = counters.done;
        coordinates_.insert_range(counters.divisions);
        if (count && count->ends_at_latch) needless_tests_.insert(latch->getTerminator());
        for (PHINode& phi : loop.getHeader()->phis()) {
            const SCEV* const steps =
                count && phi.getType()->isIntegerTy() ? context_.evolution.getSCEV(&phi) : nullptr;
            const bool is_counter =
                llvm::isa_and_present<llvm::SCEVAddRecExpr>(steps) && !phi.getType()->isIntegerTy(1);
            const Expr value = is_counter ? congruent(context_, steps) : Expr();
            if (value) {
                counters_[&loop].emplace_back(&phi, cast(context_.type_of(phi.getType()), value));
            } else {
                declare(phi);
            }
        }
        move_phis(loop.getLoopPreheader(), loop.getHeader());
        labels_[loop.getHeader()] = context_.names.fresh("next");
        Block body = loop_body(loop, count, counters);
        b_.location = location;
        for (const Domain::Counter& counter : llvm::reverse(counters.nest))
            body = b_.collect([&] { b_.emit(Loop{counter.index, counter.begin, counter.end, body}); });
        count ? b_.append(body) : static_cast<void>(b_.emit(While{boolean(true), body}));
        if (!count || !count->ends_at_latch) return;
        BasicBlock* const exit = exit_at_latch(loop);
        for (const PHINode& phi : exit->phis()) {
            if (const Expr carrier = carrier_of(phi, loop)) b_.store(registers_.lookup(&phi), carrier);
        }
        if (exit != next) b_.emit(Exit{labels_.lookup(exit)});
    }

    Context& context_;
    Builder& b_;
    const std::function<void()>& finish_;
    llvm::PostDominatorTree post_dominators_;
    llvm::DenseMap<Node, std::vector<BasicBlock*>> followers_;  // in an order that control can take
    llvm::DenseMap<const BasicBlock*, Name> labels_;  // of followers, and of the headers of open loops
    llvm::DenseMap<const PHINode*, Expr> registers_;
    llvm::DenseMap<const llvm::Loop*, std::vector<std::pair<const PHINode*, Expr>>> counters_;
    llvm::DenseSet<const llvm::Value*> needless_tests_;
    llvm::DenseSet<const llvm::Value*> coordinates_;  // divisions that have become indices
    int depth_ = 0;
    bool has_checks_ = llvm::any_of(llvm::instructions(*context_.outline.function), required_condition);
};

}  // namespace

void lift_control(Context& context, const std::function<void()>& finish) {
    Structurer(context, finish).run();
    context.limits.finish(context);
}

}  // namespace thalweg::c
