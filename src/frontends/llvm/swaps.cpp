// Makes pointers that change places in a time loop a matter of its index:
//
//     for (t...) { f(u, v); swap(u, v); }    =>    for (t...) f(t % 2 == 0 ? u : v, t % 2 == 0 ? v : u);
//
// Those that are swapped in memory, as a vector's are, move to registers first and are stored at the end.
#include <llvm/Analysis/Loads.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "frontends/llvm/reshape.h"

namespace thalweg::c {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;
using llvm::PHINode;
using llvm::Value;

constexpr size_t longest_period = 4;

// Loops are in LCSSA form.
Value* without_copies(Value* value) {
    for (int depth = 0; depth < 8; depth++) {
        const auto* phi = llvm::dyn_cast<PHINode>(value);
        if (phi == nullptr || phi->hasConstantValue() == nullptr) break;
        value = phi->hasConstantValue();
    }
    return value;
}

// The phi of the same header whose value this one has in the next iteration, or null.
PHINode* successor_of(const PHINode& phi, const llvm::Loop& loop) {
    auto* const next =
        llvm::dyn_cast<PHINode>(without_copies(phi.getIncomingValueForBlock(loop.getLoopLatch())));
    return next != nullptr && next->getParent() == loop.getHeader() ? next : nullptr;
}

class Cells {
public:
    explicit Cells(const Survey& survey) : survey_(survey), outline_(survey.outline) {
        for (BasicBlock* block : survey.blocks) {
            for (Instruction& instruction : *block) {
                const Value* const address = llvm::getLoadStorePointerOperand(&instruction);
                if (address != nullptr && outline_.is_invariant(address))
                    accesses_[place_of(outline_, address)].push_back(&instruction);
            }
        }
    }

    bool promote() {
        if (llvm::any_of(llvm::make_second_range(accesses_), read_as_pointers)) return true;
        std::vector<const Accesses*> swapped;
        for (const auto& [place, accesses] : accesses_) {
            const llvm::Type* const type = llvm::getLoadStoreType(accesses[0]);
            const auto is_plain = [&](const Instruction* access) {
                return llvm::getLoadStoreType(access) == type && !access->isVolatile() && !access->isAtomic();
            };
            const bool fits = type->isPointerTy() || type->isIntegerTy(32) || type->isIntegerTy(64);
            if (fits && llvm::all_of(accesses, is_plain) &&
                llvm::any_of(accesses, [&](auto* each) { return swaps(*each); }))
                swapped.push_back(&accesses);
        }
        std::vector<llvm::AllocaInst*> variables;
        for (const Accesses* accesses : swapped) variables.push_back(to_variable(*accesses));
        if (!variables.empty()) llvm::PromoteMemToReg(variables, survey_.dominators);
        return !variables.empty();
    }

private:
    using Accesses = std::vector<Instruction*>;

    // A unique_ptr is moved as an integer.
    static bool read_as_pointers(const Accesses& accesses) {
        const auto pointer = llvm::find_if(accesses, [](const Instruction* access) {
            return llvm::isa<llvm::StoreInst>(access) && llvm::getLoadStoreType(access)->isPointerTy();
        });
        const auto word = llvm::find_if(accesses, [](const Instruction* access) {
            return llvm::getLoadStoreType(access)->isIntegerTy(64) && !access->isVolatile() &&
                   !access->isAtomic();
        });
        if (pointer == accesses.end() || word == accesses.end()) return false;
        llvm::Type* const type = llvm::getLoadStoreType(*pointer);
        llvm::IRBuilder<> b(*word);
        if (auto* store = llvm::dyn_cast<llvm::StoreInst>(*word)) {
            store->setOperand(0, b.CreateIntToPtr(store->getValueOperand(), type));
            return true;
        }
        Value* const loaded =
            b.CreateAlignedLoad(type, (*word)->getOperand(0), llvm::getLoadStoreAlignment(*word));
        (*word)->replaceAllUsesWith(b.CreatePtrToInt(loaded, b.getInt64Ty()));
        (*word)->eraseFromParent();
        return true;
    }

    // Whether it stores, in each step of a time loop, what another such place held.
    bool swaps(Instruction& access) const {
        auto* const store = llvm::dyn_cast<llvm::StoreInst>(&access);
        const llvm::Loop* const loop = survey_.loops.getLoopFor(access.getParent());
        if (store == nullptr || loop == nullptr || !loop->isOutermost() || loop->isInnermost() ||
            !survey_.runs_first(access))
            return false;
        Value* const value = without_copies(store->getValueOperand());
        if (const auto* phi = llvm::dyn_cast<PHINode>(value))
            return phi->getParent() == loop->getHeader() &&
                   (phi->getType()->isPointerTy() || successor_of(*phi, *loop) != nullptr);
        const auto* load = llvm::dyn_cast<llvm::LoadInst>(value);
        const auto source =
            load != nullptr ? accesses_.find(place_of(outline_, load->getPointerOperand())) : accesses_.end();
        return source != accesses_.end() && llvm::any_of(source->second, llvm::IsaPred<llvm::StoreInst>);
    }

    llvm::AllocaInst* to_variable(const Accesses& accesses) const {
        llvm::Type* const type = llvm::getLoadStoreType(accesses[0]);
        Value* const address = llvm::getLoadStorePointerOperand(accesses[0]);
        llvm::IRBuilder<> b(&outline_.function->getEntryBlock().front());
        llvm::AllocaInst* const variable = b.CreateAlloca(type);
        b.SetInsertPoint(outline_.prologue_end->getTerminator());
        b.CreateStore(b.CreateAlignedLoad(type, address, llvm::getLoadStoreAlignment(accesses[0])), variable);
        for (Instruction* access : accesses)
            access->setOperand(llvm::isa<llvm::StoreInst>(access) ? 1 : 0, variable);
        b.SetInsertPoint(outline_.finish->getTerminator());
        b.CreateFreeze(b.CreateLoad(type, variable));
        outline_.cells.push_back({address, type});
        return variable;
    }

    const Survey& survey_;
    Outline& outline_;
    llvm::MapVector<std::pair<const Value*, int64_t>, Accesses> accesses_;
};

class Rotator {
public:
    Rotator(Outline& outline, const llvm::Loop& loop) : outline_(outline), loop_(loop) {}

    bool run() {
        std::vector<std::pair<Instruction*, std::vector<Value*>>> found;
        for (PHINode& phi : loop_.getHeader()->phis()) {
            if (!phi.getType()->isIntOrPtrTy() || first_of(phi) == nullptr) continue;
            std::vector<Value*> values = successor_of(phi, loop_) != nullptr ? rotation(phi) : flip(phi);
            if (values.empty()) continue;
            found.emplace_back(&phi, values);
            if (successor_of(phi, loop_) != nullptr) continue;
            auto* const flipped =
                llvm::cast<Instruction>(without_copies(phi.getIncomingValueForBlock(loop_.getLoopLatch())));
            found.emplace_back(flipped, std::vector{values[1], values[0]});
        }
        if (found.empty()) return false;
        llvm::IRBuilder<> b(loop_.getHeader(), loop_.getHeader()->getFirstNonPHIIt());
        PHINode* const steps = count_iterations(loop_);
        llvm::DenseMap<size_t, Value*> turns;
        for (const auto& [carried, values] : found) {
            Value*& turn = turns[values.size()];
            if (turn == nullptr) turn = b.CreateURem(steps, b.getInt64(values.size()));
            Value* chosen = values.back();
            for (size_t i = values.size() - 1; i-- > 0;)
                chosen = b.CreateSelect(b.CreateICmpEQ(turn, b.getInt64(i)), values[i], chosen);
            carried->replaceAllUsesWith(chosen);
        }
        for (const auto& [carried, values] : found) carried->eraseFromParent();
        return true;
    }

private:
    Value* first_of(const PHINode& phi) const {
        Value* const value = entering_value(phi, loop_);
        return value != nullptr && outline_.is_invariant(value) ? value : nullptr;
    }

    // Its values until they come round. LLVM may carry a second copy of one, which must start alike.
    std::vector<Value*> rotation(PHINode& phi) const {
        std::vector<const PHINode*> chain;
        const PHINode* next = &phi;
        for (; !llvm::is_contained(chain, next); next = successor_of(*next, loop_)) {
            if (next == nullptr || first_of(*next) == nullptr) return {};
            chain.push_back(next);
        }
        const size_t period = chain.end() - llvm::find(chain, next);
        const size_t lead = chain.size() - period;
        if (period < 2 || period > longest_period || lead >= period) return {};
        std::vector<Value*> values;
        for (size_t turn = 0; turn < period; turn++) {
            values.push_back(first_of(*chain[turn < lead ? turn + period : turn]));
            Value* const own = first_of(*chain[turn]);
            if (own != values.back() && !llvm::isa<llvm::UndefValue>(own))
                outline_.test(llvm::IRBuilder<>(outline_.prologue_end->getTerminator())
                                  .CreateICmpEQ(own, values.back()),
                              true);
        }
        return values;
    }

    // now = 1 - now, or now ^= 1.
    std::vector<Value*> flip(PHINode& phi) const {
        using namespace llvm::PatternMatch;
        Value* const next = without_copies(phi.getIncomingValueForBlock(loop_.getLoopLatch()));
        llvm::ConstantInt* other = nullptr;
        const bool subtracts = match(next, m_Sub(m_ConstantInt(other), m_Specific(&phi)));
        if (!subtracts && !match(next, m_Xor(m_Specific(&phi), m_ConstantInt(other)))) return {};
        llvm::IRBuilder<> b(outline_.prologue_end->getTerminator());
        return {first_of(phi),
                subtracts ? b.CreateSub(other, first_of(phi)) : b.CreateXor(first_of(phi), other)};
    }

    Outline& outline_;
    const llvm::Loop& loop_;
};

// Follows phis and selects with others that choose among positions in a list of invariants.
class Numbering {
public:
    explicit Numbering(const Outline& outline) : outline_(outline) {}

    std::vector<Value*> values;

    // An integer gains only if it takes turns, as a register would keep the steps in order.
    bool suits(Value* output) const {
        llvm::SmallSetVector<Value*, 8> sources;
        sources.insert(output);
        bool has_turns = false;
        size_t invariants = 0;
        for (size_t i = 0; i < sources.size(); i++) {
            if (outline_.is_invariant(sources[i])) {
                invariants++;
            } else if (turns_of(outline_, sources[i])) {
                has_turns = true;
            } else if (auto* phi = llvm::dyn_cast<PHINode>(sources[i])) {
                sources.insert_range(phi->incoming_values());
            } else if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(sources[i])) {
                sources.insert_range(llvm::drop_begin(choice->operand_values()));
            } else {
                return false;
            }
        }
        return has_turns || (invariants > 1 && output->getType()->isPointerTy());
    }

    Value* position(Value* value) {
        if (Value* known = positions_.lookup(value)) return known;
        llvm::IRBuilder<> b(value->getContext());
        Value* const first = b.getInt64(values.size());
        if (outline_.is_invariant(value)) {
            values.push_back(value);
            return positions_[value] = first;
        }
        b.SetInsertPoint(llvm::cast<Instruction>(value));
        if (const std::optional<Turns> turns = turns_of(outline_, value)) {
            values.insert(values.end(), turns->values.begin(), turns->values.end());
            b.SetInsertPoint(llvm::cast<Instruction>(without_copies(value)));
            return positions_[value] = b.CreateAdd(turns->turn, first);
        }
        if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(value)) {
            Value* const then = position(choice->getTrueValue());
            Value* const made =
                b.CreateSelect(choice->getCondition(), then, position(choice->getFalseValue()));
            return positions_[value] = made;
        }
        const auto& phi = llvm::cast<PHINode>(*value);
        PHINode* const made = b.CreatePHI(b.getInt64Ty(), phi.getNumIncomingValues());
        positions_[value] = made;
        for (const llvm::Use& use : phi.incoming_values())
            made->addIncoming(position(use.get()), phi.getIncomingBlock(use));
        return made;
    }

private:
    const Outline& outline_;
    llvm::DenseMap<const Value*, Value*> positions_;
};

}  // namespace

std::optional<Turns> turns_of(const Outline& outline, Value* value) {
    using namespace llvm::PatternMatch;
    Turns found;
    Value* turn = nullptr;
    Value* own = nullptr;
    Value* rest = nullptr;
    value = without_copies(value);
    while (!outline.is_invariant(value)) {
        const auto is_turn =
            m_SpecificICmp(llvm::CmpInst::ICMP_EQ, m_Value(turn), m_SpecificInt(found.values.size()));
        if (!match(value, m_Select(is_turn, m_Value(own), m_Value(rest))) || !outline.is_invariant(own) ||
            (found.turn != nullptr && found.turn != turn))
            return std::nullopt;
        found.turn = turn;
        found.values.push_back(own);
        value = rest;
    }
    found.values.push_back(value);
    const bool is_whole = found.turn != nullptr && found.turn->getType()->isIntegerTy(64) &&
                          match(found.turn, m_URem(m_Value(), m_SpecificInt(found.values.size())));
    return is_whole ? std::optional(found) : std::nullopt;
}

bool keep_swapped_in_registers(const Survey& survey) {
    const auto has_one_latch = [](const llvm::Loop* loop) { return loop->getLoopLatch() != nullptr; };
    return llvm::all_of(survey.loops, has_one_latch) && Cells(survey).promote();
}

bool number_turns(const Survey& survey) {
    return llvm::any_of(survey.loops, [&](const llvm::Loop* loop) {
        return !loop->isInnermost() && loop->getLoopLatch() != nullptr &&
               Rotator(survey.outline, *loop).run();
    });
}

void number_choices(Outline& outline) {
    std::vector<Instruction*> holders;
    for (Instruction& holder : *outline.finish) {
        if (llvm::isa<llvm::FreezeInst>(holder)) holders.push_back(&holder);
    }
    for (size_t i = 0; i < holders.size(); i++) {
        Numbering numbering(outline);
        if (!numbering.suits(holders[i]->getOperand(0))) continue;
        Value* const position = numbering.position(holders[i]->getOperand(0));
        llvm::IRBuilder<>(holders[i]).CreateFreeze(position);
        holders[i]->eraseFromParent();
        outline.choices[i] = std::move(numbering.values);
    }
}

}  // namespace thalweg::c
