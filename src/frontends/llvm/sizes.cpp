// Assumes that arrays which the loops treat alike have one size, and has the entry test that:
//
//     for (i...) for (j = 0; j < a[i].size(); j++)    =>    m = a[0].size(); for (i...) for (j = 0; j < m;
//     j++)
//
// This is for the rows of a matrix, and for arrays that change places. A list of lengths, as in len[i], is
// taken to be there because they differ.
#include <llvm/Analysis/Loads.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include "frontends/llvm/reshape.h"

namespace thalweg::c {
namespace {

using llvm::Instruction;
using llvm::LoadInst;
using llvm::Value;

constexpr int deepest_value = 12;
constexpr int64_t pointer_bytes = 8;

Value* without_casts(Value* value) {
    return llvm::isa<llvm::SExtInst, llvm::ZExtInst>(value) ? llvm::cast<Instruction>(value)->getOperand(0)
                                                            : value;
}

class Equaliser {
public:
    explicit Equaliser(const Survey& survey) : survey_(survey), outline_(survey.outline) {}

    bool run() {
        for (llvm::BasicBlock* block : survey_.blocks) {
            for (Instruction& instruction : *block) {
                auto* const load = llvm::dyn_cast<LoadInst>(&instruction);
                if (instruction.use_empty() ||
                    (load != nullptr &&
                     (!load->isSimple() || outline_.is_invariant(load->getPointerOperand()))))
                    continue;
                if (load == nullptr ? equal_in_turns(instruction) || end_in_turns(instruction)
                    : load->getType()->isPointerTy() ? equal_lengths(*load)
                                                     : equal_fields(*load))
                    return true;
            }
        }
        return false;
    }

private:
    Value* add(Instruction* made) const { return add_to_prologue(outline_, made); }

    Value* read_first(LoadInst& load, int depth) const {
        Value* const address = load.isSimple() ? first_value(load.getPointerOperand(), depth + 1) : nullptr;
        if (address == nullptr) return nullptr;
        for (Instruction& other : llvm::instructions(*outline_.function)) {
            if (llvm::isa<LoadInst>(other) && outline_.is_invariant(&other) &&
                other.getType() == load.getType() &&
                place_of(outline_, other.getOperand(0)) == place_of(outline_, address))
                return &other;
        }
        const bool is_sure = survey_.runs_first(load);
        if (!is_sure && load.getAlign() < outline_.function->getDataLayout().getTypeStoreSize(load.getType()))
            return nullptr;
        LoadInst* const made = llvm::IRBuilder<>(outline_.prologue_end->getTerminator())
                                   .CreateAlignedLoad(load.getType(), address, load.getAlign());
        if (!is_sure) outline_.doubtful.push_back(made);
        return made;
    }

    // Computes in the prologue what the value is in the first iteration of each loop. Null if it cannot.
    Value* first_value(Value* value, int depth = 0) const {
        if (outline_.is_invariant(value)) return value;
        auto& made = llvm::cast<Instruction>(*value);
        if (depth > deepest_value || !made.getType()->isIntOrPtrTy()) return nullptr;
        if (auto* load = llvm::dyn_cast<LoadInst>(value))
            return depth == 0 || load->getType()->isPointerTy() ? read_first(*load, depth) : nullptr;
        if (auto* phi = llvm::dyn_cast<llvm::PHINode>(value)) {
            if (!survey_.loops.isLoopHeader(phi->getParent())) return nullptr;
            Value* const entering = entering_value(*phi, *survey_.loops.getLoopFor(phi->getParent()));
            return entering != nullptr ? first_value(entering, depth + 1) : nullptr;
        }
        if (!llvm::isSafeToSpeculativelyExecute(&made)) return nullptr;
        std::vector<Value*> operands;
        for (Value* operand : made.operands()) {
            operands.push_back(first_value(operand, depth + 1));
            if (operands.back() == nullptr) return nullptr;
        }
        Instruction* const copy = made.clone();
        for (size_t i = 0; i < operands.size(); i++) copy->setOperand(i, operands[i]);
        return add(copy);
    }

    // The load, in the same block or an earlier one, of the pointer that lies just before.
    LoadInst* predecessor_of(LoadInst& load) const {
        const auto [base, offset] = place_of(outline_, load.getPointerOperand());
        for (const auto* node = survey_.dominators.getNode(load.getParent()); node != nullptr;
             node = node->getIDom()) {
            for (Instruction& other : *node->getBlock()) {
                auto* const sibling = llvm::dyn_cast<LoadInst>(&other);
                if (sibling == nullptr || !sibling->isSimple() || !sibling->getType()->isPointerTy())
                    continue;
                const auto place = place_of(outline_, sibling->getPointerOperand());
                if (place == std::pair(base, offset - pointer_bytes)) return sibling;
            }
        }
        return nullptr;
    }

    // The end of a vector, which is compared with pointers or subtracted from but never followed.
    bool equal_lengths(LoadInst& end) const {
        using namespace llvm::PatternMatch;
        LoadInst* const begin = predecessor_of(end);
        if (begin == nullptr || !llvm::all_of(end.users(), llvm::IsaPred<llvm::PtrToIntInst, llvm::ICmpInst>))
            return false;
        Value* const first = first_value(begin);
        Value* const last = first != nullptr ? first_value(&end) : nullptr;
        if (last == nullptr) return false;
        Value* const length = distance(outline_, first, last);
        outline_.uniform.push_back({begin, length, true});
        for (llvm::BasicBlock* block : survey_.blocks) {
            for (Instruction& user : llvm::make_early_inc_range(*block)) {
                Value* same = nullptr;
                if (match(&user, m_Sub(m_PtrToInt(m_Specific(&end)), m_PtrToInt(m_Specific(begin)))) &&
                    user.getType() == length->getType())
                    same = length;
                if (llvm::CmpPredicate test;
                    match(&user, m_c_ICmp(test, m_Specific(begin), m_Specific(&end))) &&
                    llvm::ICmpInst::isEquality(test))
                    same =
                        add(new llvm::ICmpInst(test, length, llvm::ConstantInt::get(length->getType(), 0)));
                if (same != nullptr) replace(user, same);
            }
        }
        if (end.getParent() == begin->getParent() && end.comesBefore(begin)) {
            begin->moveBefore(end.getIterator());
            llvm::IRBuilder<> b(begin);
            begin->setOperand(0, b.CreatePtrAdd(end.getPointerOperand(), b.getInt64(-pointer_bytes)));
        }
        end.replaceAllUsesWith(llvm::IRBuilder<>(&end).CreatePtrAdd(begin, length));
        end.eraseFromParent();
        return true;
    }

    static void replace(Instruction& instruction, Value* same) {
        instruction.replaceAllUsesWith(same);
        erase_with_conversions(instruction);
    }

    // u->nx where u takes turns, or rows[i].length beside rows[i].data.
    bool equal_fields(LoadInst& load) const {
        if (!load.getType()->isIntegerTy(32) && !load.getType()->isIntegerTy(64)) return false;
        const Value* const object = place_of(outline_, load.getPointerOperand()).first;
        const auto is_row = [&](const Instruction& other) {
            return llvm::isa<LoadInst>(other) && other.getType()->isPointerTy() &&
                   place_of(outline_, other.getOperand(0)).first == object;
        };
        const bool is_size = turns_of(outline_, const_cast<Value*>(object))
                                 ? survey_.shaping.contains(&load)
                                 : survey_.ending.contains(&load) &&
                                       llvm::any_of(llvm::instructions(*outline_.function), is_row);
        Value* const first = is_size ? first_value(&load) : nullptr;
        if (first == nullptr) return false;
        outline_.uniform.push_back({&load, first, false});
        load.replaceAllUsesWith(first);
        return true;
    }

    static bool is_factor(const Value& value) {
        return llvm::any_of(value.users(), [](const llvm::User* user) {
            return llvm::isa<llvm::MulOperator>(user) ||
                   (llvm::isa<llvm::CastInst>(user) && is_factor(*user));
        });
    }

    // What a size of arrays that take turns is in each turn, or nothing.
    std::vector<Value*> sizes_in_turns(Instruction& size) const {
        using namespace llvm::PatternMatch;
        if (const auto own = turns_of(outline_, &size); own && size.getType()->isIntegerTy()) {
            const bool is_flag = llvm::any_of(own->values, [&](const Value* value) {
                return llvm::isa<llvm::Constant>(value) ||
                       (llvm::isa<llvm::User>(value) &&
                        llvm::is_contained(llvm::cast<llvm::User>(value)->operand_values(), own->values[0]));
            });
            const bool is_size =
                survey_.ending.contains(&size) || (survey_.shaping.contains(&size) && is_factor(size));
            return (is_size && !is_flag) || llvm::all_equal(own->values) ? own->values
                                                                         : std::vector<Value*>();
        }
        Value* end = nullptr;
        Value* begin = nullptr;
        const auto* test = llvm::dyn_cast<llvm::ICmpInst>(&size);
        const bool compares = test != nullptr && test->isEquality() &&
                              match(&size, m_ICmp(m_Value(end), m_Value(begin))) &&
                              end->getType()->isPointerTy();
        if (!compares && !(size.getType()->isIntegerTy(64) &&
                           match(&size, m_Sub(m_PtrToInt(m_Value(end)), m_PtrToInt(m_Value(begin))))))
            return {};
        const std::optional<Turns> ends = turns_of(outline_, end);
        const std::optional<Turns> begins = turns_of(outline_, begin);
        std::vector<Value*> sizes;
        for (size_t i = 0; ends && begins && ends->turn == begins->turn && i < ends->values.size(); i++) {
            sizes.push_back(
                compares ? add(new llvm::ICmpInst(test->getPredicate(), ends->values[i], begins->values[i]))
                         : distance(outline_, begins->values[i], ends->values[i]));
        }
        return sizes;
    }

    bool equal_in_turns(Instruction& size) const {
        const std::vector<Value*> sizes = sizes_in_turns(size);
        if (sizes.empty()) return false;
        replace(size, assume_equal(sizes));
        return true;
    }

    // A loop walks from the start of an array that takes turns until it meets the end.
    bool end_in_turns(Instruction& test) const {
        if (!llvm::isa<llvm::ICmpInst>(test) || !test.getOperand(0)->getType()->isPointerTy()) return false;
        for (const unsigned side : {0, 1}) {
            const std::optional<Turns> ends = turns_of(outline_, test.getOperand(side));
            const auto* walker =
                llvm::dyn_cast<llvm::PHINode>(place_of(outline_, test.getOperand(1 - side)).first);
            if (!ends || walker == nullptr || !survey_.loops.isLoopHeader(walker->getParent())) continue;
            const Value* const start =
                entering_value(*walker, *survey_.loops.getLoopFor(walker->getParent()));
            Value* const begin =
                start != nullptr ? const_cast<Value*>(place_of(outline_, start).first) : nullptr;
            const std::optional<Turns> begins = begin != nullptr ? turns_of(outline_, begin) : std::nullopt;
            if (!begins || begins->turn != ends->turn) continue;
            std::vector<Value*> sizes;
            for (const auto [first, last] : llvm::zip(begins->values, ends->values))
                sizes.push_back(distance(outline_, first, last));
            Instruction* const before =
                survey_.loops.getLoopFor(walker->getParent())->getLoopPredecessor()->getTerminator();
            test.setOperand(side, llvm::IRBuilder<>(before).CreatePtrAdd(begin, assume_equal(sizes)));
            return true;
        }
        return false;
    }

    Value* assume_equal(const std::vector<Value*>& sizes) const {
        for (Value* other : llvm::drop_begin(sizes)) {
            if (other == sizes[0]) continue;
            outline_.test(add(new llvm::ICmpInst(llvm::CmpInst::ICMP_EQ, sizes[0], other)), true);
            if (!llvm::isa<llvm::Constant>(other))
                other->replaceUsesWithIf(
                    sizes[0], [&](const llvm::Use& use) { return !outline_.is_invariant(use.getUser()); });
        }
        return sizes[0];
    }

    const Survey& survey_;
    Outline& outline_;
};

}  // namespace

// LLVM carries a size from before the loops, and reads it again after each store that might change it.
bool assume_unchanged(const Survey& survey, llvm::SmallPtrSetImpl<const Value*>& read_again) {
    Outline& outline = survey.outline;
    const auto is_fresh = [&](Value* value) { return read_again.contains(without_casts(value)); };
    for (const llvm::Loop* loop : survey.loops.getLoopsInPreorder()) {
        for (llvm::PHINode& phi : loop->getHeader()->phis()) {
            std::vector<Value*> values = invariants_in(outline, &phi);
            if (values.size() != 2 || !survey.shaping.contains(&phi)) continue;
            if (is_fresh(values[0])) std::swap(values[0], values[1]);
            if (!llvm::isa<llvm::Argument>(without_casts(values[0])) || is_fresh(values[0]) ||
                !is_fresh(values[1]))
                continue;
            outline.test(
                llvm::IRBuilder<>(outline.prologue_end->getTerminator()).CreateICmpEQ(values[0], values[1]),
                true);
            values[1]->replaceUsesWithIf(
                values[0], [&](const llvm::Use& use) { return !outline.is_invariant(use.getUser()); });
            read_again.insert(without_casts(values[0]));
            return true;
        }
    }
    return false;
}

void assume_equal_inputs(Outline& outline) {
    std::vector<Outline::EarlierLoad>& loads = outline.earlier_loads;
    for (size_t i = 0; i < loads.size(); i++) {
        const auto is_same = [&](const Outline::EarlierLoad& other) {
            return other.value->getType() == loads[i].value->getType() &&
                   place_of(outline, other.address) == place_of(outline, loads[i].address);
        };
        Value* const kept = llvm::find_if(loads, is_same)->value;
        Value* const dropped = loads[i].value;
        if (kept == dropped || (!kept->getType()->isPointerTy() && !loads[i].is_recent)) continue;
        dropped->replaceUsesWithIf(kept, [&](const llvm::Use& use) {
            return !llvm::isa<llvm::ICmpInst>(use.getUser()) || !outline.is_invariant(use.getUser());
        });
        outline.test(llvm::IRBuilder<>(outline.prologue_end->getTerminator()).CreateICmpEQ(kept, dropped),
                     true);
        loads.erase(loads.begin() + static_cast<ptrdiff_t>(i));
        for (auto* list : {&loads, &outline.origins}) {
            for (Outline::EarlierLoad& load : *list)
                load.address = load.address == dropped ? kept : load.address;
        }
        // What was loaded through them may be the same now too.
        i = 0;
    }
}

bool assume_equal_sizes(const Survey& survey) {
    return Equaliser(survey).run();
}

}  // namespace thalweg::c
