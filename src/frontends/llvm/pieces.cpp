// Takes apart again what LLVM has put together: values that travel as one, accesses that two branches
// share, and counters that inner loops hand on.
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PassInstrumentation.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Scalar/Scalarizer.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

#include "frontends/llvm/reshape.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::PHINode;
using llvm::Value;

constexpr size_t most_copied_instructions = 24;
constexpr size_t most_ways_in = 4;

// Pairs are how small structs are passed. Longer vectors are the user's own work.
void split_pairs(Outline& outline) {
    bool has_pairs = false;
    for (const Instruction& instruction : llvm::instructions(*outline.function)) {
        const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(instruction.getType());
        if (type == nullptr) continue;
        if (type->getNumElements() > 2 || instruction.getParent() == outline.finish) return;
        has_pairs = true;
    }
    if (!has_pairs) return;
    llvm::FunctionAnalysisManager analyses;
    analyses.registerPass([] { return llvm::PassInstrumentationAnalysis(); });
    analyses.registerPass([] { return llvm::DominatorTreeAnalysis(); });
    analyses.registerPass([] { return llvm::TargetIRAnalysis(); });
    llvm::ScalarizerPassOptions options;
    options.ScalarizeLoadStore = true;
    llvm::ScalarizerPass(options).run(*outline.function, analyses);
}

// A store of an integer that is constant, or that is loaded only for this and for its first part.
bool is_copy(const Instruction& instruction) {
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
    if (store == nullptr || !store->isSimple() || !store->getValueOperand()->getType()->isIntegerTy())
        return false;
    const auto* load = llvm::dyn_cast<llvm::LoadInst>(store->getValueOperand());
    const auto is_part = [&](const llvm::User* user) {
        return user == store || llvm::isa<llvm::TruncInst>(user);
    };
    return load != nullptr ? load->isSimple() && llvm::all_of(load->users(), is_part)
                           : llvm::isa<llvm::ConstantInt>(store->getValueOperand());
}

void split_copy(llvm::StoreInst& store, unsigned bytes) {
    auto* const load = llvm::dyn_cast<llvm::LoadInst>(store.getValueOperand());
    llvm::IRBuilder<> reader(load != nullptr ? static_cast<Instruction*>(load) : &store);
    llvm::IRBuilder<> writer(&store);
    llvm::Type* const type = writer.getIntNTy(8 * bytes);
    for (unsigned at = 0; 8 * at < store.getValueOperand()->getType()->getIntegerBitWidth(); at += bytes) {
        Value* const piece =
            load == nullptr
                ? writer.CreateTrunc(writer.CreateLShr(store.getValueOperand(), uint64_t{8} * at), type)
                : reader.CreateAlignedLoad(
                      type, reader.CreatePtrAdd(load->getPointerOperand(), reader.getInt64(at)),
                      llvm::commonAlignment(load->getAlign(), at));
        if (load != nullptr && at == 0) {
            for (llvm::User* user : llvm::to_vector(load->users())) {
                if (user->getType() != type) continue;
                user->replaceAllUsesWith(piece);
                llvm::cast<Instruction>(user)->eraseFromParent();
            }
        }
        writer.CreateAlignedStore(piece, writer.CreatePtrAdd(store.getPointerOperand(), writer.getInt64(at)),
                                  llvm::commonAlignment(store.getAlign(), at));
    }
    store.eraseFromParent();
    if (load != nullptr && load->use_empty()) load->eraseFromParent();
}

// A struct of two floats is copied as one i64, but an array has elements of one size.
void split_copies(Outline& outline) {
    const llvm::DataLayout& layout = outline.function->getDataLayout();
    const auto object_of = [](const Value* access) {
        const Value* const address = llvm::getLoadStorePointerOperand(access);
        return address != nullptr ? llvm::getUnderlyingObjectAggressive(address) : nullptr;
    };
    std::vector<llvm::StoreInst*> copies;
    llvm::DenseMap<const Value*, unsigned> widest;
    llvm::DenseSet<std::pair<const Value*, int64_t>> ints;  // the places of those of 32 bits
    for (Instruction& access : llvm::instructions(*outline.function)) {
        if (is_copy(access)) {
            copies.push_back(llvm::cast<llvm::StoreInst>(&access));
        } else if (object_of(&access) != nullptr && llvm::none_of(access.users(), [](const llvm::User* user) {
                       return is_copy(*llvm::cast<Instruction>(user));
                   })) {
            if (llvm::getLoadStoreType(&access)->isIntegerTy(32))
                ints.insert(place_of(outline, llvm::getLoadStorePointerOperand(&access)));
            unsigned& bytes = widest[object_of(&access)];
            bytes = std::max<unsigned>(bytes, layout.getTypeStoreSize(llvm::getLoadStoreType(&access)));
        }
    }
    const auto holds_int = [&](const Value* access) {
        if (object_of(access) == nullptr) return false;
        const auto [base, offset] = place_of(outline, llvm::getLoadStorePointerOperand(access));
        return ints.contains({base, offset}) || ints.contains({base, offset + 4});
    };
    for (llvm::StoreInst* store : copies) {
        const unsigned whole = store->getValueOperand()->getType()->getIntegerBitWidth();
        unsigned bytes =
            std::max(widest.lookup(object_of(store)), widest.lookup(object_of(store->getValueOperand())));
        if (holds_int(store) || holds_int(store->getValueOperand())) bytes = 4;
        const bool is_loose = store->getAlign().value() * 8 < whole;
        if (bytes == 0 && is_loose) bytes = store->getAlign().value();
        if (bytes > 0 && 8 * bytes < whole && whole % (8 * bytes) == 0) split_copy(*store, bytes);
    }
}

// A vector that is moved from is cleared by one memset, and then set again pointer by pointer.
void split_clears(Outline& outline) {
    constexpr uint64_t word = 8;
    constexpr uint64_t most_bytes = 8 * word;
    llvm::DenseSet<std::pair<const Value*, int64_t>> pointers;
    std::vector<llvm::MemSetInst*> clears;
    for (Instruction& made : llvm::instructions(*outline.function)) {
        if (auto* clear = llvm::dyn_cast<llvm::MemSetInst>(&made)) clears.push_back(clear);
        const auto* store = llvm::dyn_cast<llvm::StoreInst>(&made);
        if (store != nullptr && store->getValueOperand()->getType()->isPointerTy())
            pointers.insert(place_of(outline, store->getPointerOperand()));
    }
    for (llvm::MemSetInst* clear : clears) {
        using namespace llvm::PatternMatch;
        uint64_t bytes = 0;
        if (clear->isVolatile() || !match(clear->getValue(), m_Zero()) ||
            !match(clear->getLength(), m_ConstantInt(bytes)) || bytes > most_bytes || bytes % word != 0 ||
            !pointers.contains(place_of(outline, clear->getDest())))
            continue;
        llvm::IRBuilder<> b(clear);
        for (uint64_t at = 0; at < bytes; at += word) {
            b.CreateAlignedStore(llvm::ConstantPointerNull::get(b.getPtrTy()),
                                 b.CreatePtrAdd(clear->getDest(), b.getInt64(at)),
                                 llvm::commonAlignment(clear->getDestAlign().valueOrOne(), at));
        }
        clear->eraseFromParent();
    }
}

// c ? s.x : s.y has become one load, at an offset that is chosen.
void split_members(Outline& outline) {
    using namespace llvm::PatternMatch;
    for (Instruction& made : llvm::instructions(*outline.function)) {
        Value* object = nullptr;
        Value* condition = nullptr;
        llvm::ConstantInt* then = nullptr;
        llvm::ConstantInt* otherwise = nullptr;
        if (!match(&made, m_Load(m_PtrAdd(m_Value(object), m_Select(m_Value(condition), m_ConstantInt(then),
                                                                    m_ConstantInt(otherwise))))) ||
            made.getType()->isPointerTy() || outline.is_invariant(made.getOperand(0)))
            continue;
        llvm::IRBuilder<> b(&made);
        Value* const first = b.CreatePtrAdd(object, then);
        made.setOperand(0, b.CreateSelect(condition, first, b.CreatePtrAdd(object, otherwise)));
    }
}

// The last access through the phi, if nothing else uses it and all lie in its block.
Instruction* last_access(PHINode& phi) {
    Instruction* last = nullptr;
    for (std::vector<Instruction*> open{&phi}; !open.empty();) {
        Instruction* const pointer = open.back();
        open.pop_back();
        for (llvm::User* user : pointer->users()) {
            auto* const made = llvm::cast<Instruction>(user);
            const bool is_step = llvm::isa<llvm::GetElementPtrInst>(made);
            if (made->getParent() != phi.getParent() ||
                (!is_step && llvm::getLoadStorePointerOperand(made) != pointer))
                return nullptr;
            if (is_step) open.push_back(made);
            if (last == nullptr || last->comesBefore(made)) last = made;
        }
    }
    return last;
}

// Gives each way into the block its own copy of the block's start.
void copy_into_ways(BasicBlock& block, const std::vector<Instruction*>& start) {
    std::vector<PHINode*> joined;
    llvm::IRBuilder<> b(&block, block.getFirstNonPHIIt());
    std::vector<PHINode*> own;
    for (PHINode& phi : block.phis()) own.push_back(&phi);
    for (const Instruction* made : start)
        joined.push_back(made->use_empty() ? nullptr : b.CreatePHI(made->getType(), 2));
    for (BasicBlock* from : llvm::to_vector(predecessors(&block))) {
        BasicBlock* const way = BasicBlock::Create(block.getContext(), "", block.getParent());
        from->getTerminator()->replaceSuccessorWith(&block, way);
        llvm::ValueToValueMapTy copies;
        for (PHINode* phi : own) {
            copies[phi] = phi->getIncomingValueForBlock(from);
            phi->replaceIncomingBlockWith(from, way);
        }
        for (size_t i = 0; i < start.size(); i++) {
            Instruction* const copy = start[i]->clone();
            copy->insertInto(way, way->end());
            llvm::RemapInstruction(copy, copies,
                                   llvm::RF_NoModuleLevelChanges | llvm::RF_IgnoreMissingLocals);
            copies[start[i]] = copy;
            if (joined[i] != nullptr) joined[i]->addIncoming(copy, way);
        }
        llvm::IRBuilder<>(way).CreateBr(&block);
    }
    for (size_t i = start.size(); i-- > 0;) {
        if (joined[i] != nullptr) start[i]->replaceAllUsesWith(joined[i]);
        start[i]->eraseFromParent();
    }
    for (PHINode& phi : llvm::make_early_inc_range(block.phis())) {
        if (phi.use_empty()) phi.eraseFromParent();
    }
}

bool separate_accesses(PHINode& phi) {
    BasicBlock& block = *phi.getParent();
    const llvm::SmallPtrSet<const BasicBlock*, most_ways_in> ways(phi.block_begin(), phi.block_end());
    Instruction* const last =
        phi.getType()->isPointerTy() && phi.hasConstantValue() == nullptr ? last_access(phi) : nullptr;
    if (last == nullptr || ways.size() != phi.getNumIncomingValues() || ways.size() > most_ways_in)
        return false;
    std::vector<Instruction*> start;
    for (Instruction& made : llvm::make_range(block.getFirstNonPHIIt(), std::next(last->getIterator()))) {
        // Whether Clang fuses a product depends on its block.
        if (llvm::isa<llvm::FPMathOperator>(made) && made.hasAllowContract() && !made.hasAllowReassoc())
            return false;
        start.push_back(&made);
    }
    if (start.size() > most_copied_instructions) return false;
    copy_into_ways(block, start);
    return true;
}

}  // namespace

void split_wide_values(Outline& outline) {
    split_pairs(outline);
    split_copies(outline);
    split_clears(outline);
    split_members(outline);
}

// if (c) p = &a[i]; else p = &b[i];  *p = x;    =>    if (c) a[i] = x; else b[i] = x;
bool separate_joined_accesses(const Survey& survey) {
    // The loads of uniform values are known by their places.
    const auto is_claimed = [&](const BasicBlock* block) {
        return llvm::any_of(survey.outline.uniform, [&](const Outline::Uniform& each) {
            return each.load != nullptr && llvm::cast<Instruction>(each.load)->getParent() == block;
        });
    };
    return llvm::any_of(survey.blocks, [&](BasicBlock* block) {
        return !survey.loops.isLoopHeader(block) && !is_claimed(block) &&
               llvm::any_of(block->phis(), separate_accesses);
    });
}

// for (i...) for (j = 0; j < m; j++) *p++ = x;    =>    for (i...; p += m) for (j...) p[j] = x;
void close_counters(Outline& outline, const llvm::LoopInfo& loops, llvm::ScalarEvolution& evolution) {
    const auto varies = [&](const llvm::SCEV* part) {
        const auto* unknown = llvm::dyn_cast<llvm::SCEVUnknown>(part);
        return llvm::isa<llvm::SCEVAddRecExpr>(part) ||
               (unknown != nullptr && !outline.is_invariant(unknown->getValue()));
    };
    const auto all = loops.getLoopsInPreorder();
    for (const llvm::Loop* loop : llvm::reverse(all)) {
        BasicBlock* const latch = loop->getLoopLatch();
        if (loop->isInnermost() || latch == nullptr) continue;
        for (PHINode& phi : loop->getHeader()->phis()) {
            if (!evolution.isSCEVable(phi.getType()) || evolution.getSCEV(&phi) != evolution.getUnknown(&phi))
                continue;
            const llvm::SCEV* const step = evolution.getMinusSCEV(
                evolution.getSCEVAtScope(phi.getIncomingValueForBlock(latch), loop), evolution.getSCEV(&phi));
            if (llvm::isa<llvm::SCEVCouldNotCompute>(step) || llvm::SCEVExprContains(step, varies)) continue;
            llvm::SCEVExpander expander(evolution, "step", false);
            if (!expander.isSafeToExpand(step)) continue;
            Value* const amount =
                expander.expandCodeFor(step, step->getType(), outline.prologue_end->getTerminator());
            llvm::IRBuilder<> b(latch->getTerminator());
            phi.setIncomingValueForBlock(latch, phi.getType()->isPointerTy() ? b.CreatePtrAdd(&phi, amount)
                                                                             : b.CreateAdd(&phi, amount));
            evolution.forgetAllLoops();
        }
    }
}

}  // namespace thalweg::c
