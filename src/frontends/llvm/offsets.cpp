// Turns what iterators do into arithmetic on subscripts:
//
//     for (p = begin + i; p != end; p++)     =>    n = end - begin; for (p = begin + i; p != begin + n; p++)
//     if (p == q), p - q                     =>    if (j == k), j - k
//     if (*p > *best) best = p;              =>    if (*p > begin[best]) best = j;
//
// Pointers that only walk stay, as do choices between arrays, which become branches.
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include <numeric>

#include "frontends/llvm/reshape.h"

namespace thalweg::c {
namespace {

using llvm::Instruction;
using llvm::PHINode;
using llvm::Value;
using Step = llvm::GetElementPtrInst;

constexpr size_t most_members = 64;

// Some pointers and those that they are made from by steps and choices, back to their bases.
struct Family {
    llvm::SmallSetVector<Instruction*, 8> members;
    llvm::SmallSetVector<Value*, 2> bases;
    bool has_null = false;
};

Family family_of(llvm::ArrayRef<Value*> pointers, const Value* last = nullptr) {
    Family family;
    for (std::vector<Value*> open = pointers; !open.empty();) {
        Value* const next = open.back();
        open.pop_back();
        if (llvm::isa<llvm::ConstantPointerNull>(next)) {
            family.has_null = true;
        } else if (next == last || !llvm::isa<Step, PHINode, llvm::SelectInst>(next) ||
                   family.members.size() == most_members) {
            family.bases.insert(next);
        } else if (auto* made = llvm::cast<Instruction>(next); family.members.insert(made)) {
            llvm::copy_if(made->operand_values(), std::back_inserter(open),
                          [](const Value* operand) { return operand->getType()->isPointerTy(); });
        }
    }
    return family;
}

// Back to the nearest pointer that they all come from, and that has not changed since.
std::optional<Family> nearest_family(const Survey& survey, llvm::ArrayRef<Value*> pointers) {
    const Family whole = family_of(pointers);
    std::vector<Value*> candidates(whole.bases.begin(), whole.bases.end());
    candidates.insert(candidates.end(), whole.members.begin(), whole.members.end());
    std::optional<Family> nearest;
    for (const Value* base : candidates) {
        Family family = family_of(pointers, base);
        const auto comes_later = [&](const Instruction* member) {
            return survey.dominators.dominates(base, member);
        };
        if (family.bases.size() == 1 && !family.members.empty() &&
            llvm::all_of(family.members, comes_later) &&
            (!nearest || family.members.size() < nearest->members.size()))
            nearest = std::move(family);
    }
    return nearest;
}

// A step in bytes, modulo 2^64.
struct Stride {
    std::vector<std::pair<Value*, int64_t>> terms;
    int64_t constant = 0;
};

Stride stride_of(const Step& step) {
    using namespace llvm::PatternMatch;
    llvm::SmallMapVector<Value*, llvm::APInt, 4> terms;
    llvm::APInt constant(64, 0);
    step.collectOffset(step.getDataLayout(), 64, terms, constant);
    Stride stride{{}, constant.getSExtValue()};
    for (const auto& [index, scale] : terms) {
        Value* inner = nullptr;
        const llvm::APInt* factor = nullptr;
        const bool is_word = index->getType()->isIntegerTy(64);
        if (is_word && match(index, m_Shl(m_Value(inner), m_APInt(factor)))) {
            stride.terms.emplace_back(inner, scale.shl(*factor).getSExtValue());
        } else if (is_word && match(index, m_Mul(m_Value(inner), m_APInt(factor)))) {
            stride.terms.emplace_back(inner, (scale * *factor).getSExtValue());
        } else {
            stride.terms.emplace_back(index, scale.getSExtValue());
        }
    }
    return stride;
}

// The number of bytes that all its steps are multiples of.
int64_t unit_of(const Family& family, const Value* ignored = nullptr) {
    constexpr uint64_t largest = 1U << 30;
    uint64_t unit = 0;
    for (const Instruction* member : family.members) {
        if (member == ignored || !llvm::isa<Step>(member)) continue;
        const Stride stride = stride_of(llvm::cast<Step>(*member));
        unit = std::gcd(unit, llvm::AbsoluteValue(stride.constant));
        for (const auto& [index, scale] : stride.terms) unit = std::gcd(unit, llvm::AbsoluteValue(scale));
    }
    return unit == 0 || unit > largest ? 1 : static_cast<int64_t>(unit);
}

// The size of the elements that it subscripts, whichever of their fields it goes on to.
int64_t element_of(const Family& family) {
    Family subscripts = family;
    subscripts.members.remove_if([](const Instruction* member) {
        return !llvm::isa<Step>(member) || llvm::cast<Step>(member)->hasAllConstantIndices();
    });
    return unit_of(subscripts.members.empty() ? family : subscripts);
}

// An integer beside each member of a family.
class Shadow {
public:
    // `own` gives it for a base or a step, which may ask for that of its operand.
    Shadow(const Outline& outline, const Family& family, llvm::Type* type,
           std::function<Value*(Shadow&, Value*)> own)
        : outline_(outline), family_(family), type_(type), own_(std::move(own)) {}

    Value* of(Value* pointer) {
        if (Value* known = made_.lookup(pointer)) return known;
        auto* const member = llvm::dyn_cast<Instruction>(pointer);
        Value* found = nullptr;
        if (!family_.members.contains(member) || llvm::isa<Step>(member)) {
            found = own_(*this, pointer);
        } else if (auto* phi = llvm::dyn_cast<PHINode>(member)) {
            PHINode* const made = llvm::IRBuilder<>(phi).CreatePHI(type_, phi->getNumIncomingValues());
            made_[pointer] = found = made;
            for (const llvm::Use& use : phi->incoming_values())
                made->addIncoming(of(use.get()), phi->getIncomingBlock(use));
        } else {
            Value* const then = of(member->getOperand(1));
            Value* const otherwise = of(member->getOperand(2));
            found = llvm::IRBuilder<>(place_for(member)).CreateSelect(member->getOperand(0), then, otherwise);
        }
        // A cycle may have come round to it meanwhile.
        return made_.try_emplace(pointer, found).first->second;
    }

    Instruction* place_for(Value* pointer) const {
        return outline_.is_invariant(pointer) ? outline_.prologue_end->getTerminator()
                                              : llvm::cast<Instruction>(pointer);
    }

private:
    const Outline& outline_;
    const Family& family_;
    llvm::Type* type_;
    std::function<Value*(Shadow&, Value*)> own_;
    llvm::DenseMap<const Value*, Value*> made_;
};

// In units, from the first base. Other bases must be invariant, and the unit 1 if there are any.
Shadow offsets_in(const Outline& outline, const Family& family, int64_t unit) {
    llvm::Type* const word = llvm::Type::getInt64Ty(outline.function->getContext());
    const auto own = [&outline, &family, unit, word](Shadow& shadow, Value* pointer) -> Value* {
        if (pointer == family.bases[0] || llvm::isa<llvm::ConstantPointerNull>(pointer))
            return llvm::ConstantInt::get(word, 0);
        if (family.bases.contains(pointer)) return distance(outline, family.bases[0], pointer);
        const auto& step = llvm::cast<Step>(*pointer);
        Value* total = shadow.of(step.getOperand(0));
        llvm::IRBuilder<> b(shadow.place_for(pointer));
        const auto add = [&](Value* more) {
            total = total == b.getInt64(0) ? more : b.CreateAdd(total, more, "", false, step.isInBounds());
        };
        const Stride stride = stride_of(step);
        for (const auto& [index, scale] : stride.terms) {
            Value* const wide = b.CreateSExtOrTrunc(index, word);
            add(scale == unit ? wide : b.CreateMul(wide, b.getInt64(scale / unit)));
        }
        if (stride.constant != 0) add(b.getInt64(stride.constant / unit));
        return total;
    };
    return {outline, family, word, own};
}

bool chooses(const Survey& survey, const Family& family) {
    return llvm::any_of(family.members, [&](const Instruction* member) {
        const auto* phi = llvm::dyn_cast<PHINode>(member);
        return llvm::isa<llvm::SelectInst>(member) || (phi != nullptr && phi->hasConstantValue() == nullptr &&
                                                       !survey.loops.isLoopHeader(phi->getParent()));
    });
}

// Answers the tests for null from flags, after which null can be any offset. Returns whether it is.
bool flag_nulls(Outline& outline, const Family& family, const std::vector<Instruction*>& chosen) {
    const auto is_sound = [](const Instruction* member) {
        return llvm::isa<Step>(member)
                   ? llvm::cast<Step>(member)->isInBounds() && !family_of({member->getOperand(0)}).has_null
                   : true;
    };
    std::vector<llvm::ICmpInst*> tests;
    llvm::SmallSetVector<Value*, 8> reached(chosen.begin(), chosen.end());
    for (size_t i = 0; i < reached.size(); i++) {
        for (llvm::User* user : reached[i]->users()) {
            auto* const test = llvm::dyn_cast<llvm::ICmpInst>(user);
            if (test != nullptr && test->isEquality() &&
                llvm::isa<llvm::ConstantPointerNull>(test->getOperand(1)) && i < chosen.size()) {
                tests.push_back(test);
            } else if (llvm::isa<Step>(user)) {
                reached.insert(user);
            } else if (!llvm::is_contained(chosen, user) &&
                       llvm::getLoadStorePointerOperand(user) != reached[i]) {
                return false;
            }
        }
    }
    if (!outline.is_invariant(family.bases[0]) || !llvm::all_of(family.members, is_sound)) return false;
    llvm::IRBuilder<> b(outline.prologue_end->getTerminator());
    outline.test(b.CreateIsNull(family.bases[0]), false);
    Shadow is_null(outline, family, b.getInt1Ty(), [&](Shadow& /*shadow*/, Value* pointer) {
        return b.getInt1(llvm::isa<llvm::ConstantPointerNull>(pointer));
    });
    for (llvm::ICmpInst* test : tests) {
        Value* const flag = is_null.of(test->getOperand(0));
        b.SetInsertPoint(test);
        test->replaceAllUsesWith(test->isTrueWhenEqual() ? flag : b.CreateNot(flag));
        test->eraseFromParent();
    }
    return true;
}

// With the other choices that it is a choice among, so that all have one base.
std::vector<Value*> with_later_choices(PHINode& phi) {
    llvm::SmallSetVector<Value*, 8> found;
    found.insert(&phi);
    for (size_t i = 0; i < found.size(); i++) {
        for (llvm::User* user : found[i]->users()) {
            if (llvm::isa<PHINode, llvm::SelectInst>(user)) found.insert(user);
        }
    }
    return {found.begin(), found.end()};
}

// Each use gets an address of its own, so that it is the index that leaves a loop.
void index_uses(Instruction& pointer, Value* base, Value* index, int64_t unit) {
    while (!pointer.use_empty()) {
        llvm::Use& use = *pointer.use_begin();
        auto* const phi = llvm::dyn_cast<PHINode>(use.getUser());
        if (phi != nullptr && phi->hasConstantValue() == &pointer) {
            phi->replaceAllUsesWith(&pointer);
            phi->eraseFromParent();
            continue;
        }
        llvm::IRBuilder<> b(phi != nullptr ? phi->getIncomingBlock(use)->getTerminator()
                                           : llvm::cast<Instruction>(use.getUser()));
        Value* const address = b.CreateGEP(llvm::ArrayType::get(b.getInt8Ty(), unit), base, index);
        phi != nullptr ? phi->setIncomingValueForBlock(phi->getIncomingBlock(use), address)
                       : use.set(address);
    }
    pointer.eraseFromParent();
}

bool index_choice(const Survey& survey, PHINode& phi) {
    std::optional<Family> family = nearest_family(survey, {&phi});
    if (family && family->has_null) family = nearest_family(survey, with_later_choices(phi));
    if (!family || !family->members.contains(&phi) || !chooses(survey, *family)) return false;
    std::vector<Instruction*> chosen;
    for (Instruction* member : family->members) {
        if (!llvm::isa<Step>(member) && !survey.outline.is_invariant(member) &&
            chooses(survey, family_of({member}, family->bases[0])))
            chosen.push_back(member);
    }
    if (family->has_null && !flag_nulls(survey.outline, *family, chosen)) return false;
    const int64_t unit = unit_of(*family);
    Shadow offsets = offsets_in(survey.outline, *family, unit);
    for (Instruction* member : chosen) offsets.of(member);
    for (Instruction* member : chosen) member->dropAllReferences();
    for (Instruction* member : chosen) index_uses(*member, family->bases[0], offsets.of(member), unit);
    return true;
}

// The constant step of a pointer that walks with the loop, or 0.
int64_t pace_of(const Survey& survey, const Value* pointer, const llvm::Loop& loop) {
    const auto* phi = llvm::dyn_cast<PHINode>(place_of(survey.outline, pointer).first);
    if (phi == nullptr || phi->getParent() != loop.getHeader() || loop.getLoopLatch() == nullptr) return 0;
    const auto [base, pace] = place_of(survey.outline, phi->getIncomingValueForBlock(loop.getLoopLatch()));
    return base == phi ? pace : 0;
}

// The side that walks and its limit, if the comparison ends a loop.
std::optional<std::array<Value*, 2>> walk_of(const Survey& survey, const llvm::ICmpInst& test) {
    const llvm::Loop* const loop = survey.loops.getLoopFor(test.getParent());
    if (loop == nullptr || !loop->isLoopExiting(test.getParent()) ||
        test.getParent()->getTerminator()->getOperand(0) != &test)
        return std::nullopt;
    for (const unsigned side : {0, 1}) {
        if (pace_of(survey, test.getOperand(side), *loop) != 0 &&
            loop->isLoopInvariant(test.getOperand(1 - side)))
            return std::array{test.getOperand(side), test.getOperand(1 - side)};
    }
    return std::nullopt;
}

// The same number, as the product that the entry tests it to be.
Value* as_multiple(Outline& outline, Value* bytes, int64_t unit) {
    if (unit == 1) return bytes;
    const auto apply = [&](Instruction::BinaryOps operation, Value* left, int64_t right) {
        return add_to_prologue(outline, llvm::BinaryOperator::Create(
                                            operation, left, llvm::ConstantInt::get(left->getType(), right)));
    };
    Value* const count = llvm::isPowerOf2_64(unit) ? apply(Instruction::AShr, bytes, llvm::Log2_64(unit))
                                                   : apply(Instruction::SDiv, bytes, unit);
    Value* const product = apply(Instruction::Mul, count, unit);
    outline.test(llvm::IRBuilder<>(outline.prologue_end->getTerminator()).CreateICmpEQ(product, bytes), true);
    return product;
}

// The invariant pointer with `end` replaced where it is a number of steps from that.
Value* rebased(const Outline& outline, Value* pointer, const Value* end, Value* same) {
    if (pointer == end) return same;
    auto* const step = llvm::dyn_cast<Step>(pointer);
    Value* const from = step != nullptr ? rebased(outline, step->getOperand(0), end, same) : nullptr;
    if (step == nullptr || from == step->getOperand(0)) return pointer;
    Instruction* const copy = step->clone();
    copy->setOperand(0, from);
    return add_to_prologue(outline, copy);
}

// Has the loops reach the one invariant by whole units from the other.
void rebase(const Survey& survey, Value* begin, Value* end, int64_t unit) {
    using namespace llvm::PatternMatch;
    Outline& outline = survey.outline;
    Value* const bytes = as_multiple(outline, distance(outline, begin, end), unit);
    Value* const same = llvm::IRBuilder<>(outline.prologue_end->getTerminator()).CreatePtrAdd(begin, bytes);
    for (llvm::BasicBlock* block : survey.blocks) {
        for (Instruction& user : *block) {
            for (llvm::Use& use : user.operands()) {
                if (use->getType()->isPointerTy() && outline.is_invariant(use.get()))
                    use.set(rebased(outline, use.get(), end, same));
                if (Value* pointer = nullptr; outline.is_invariant(use.get()) &&
                                              match(use.get(), m_PtrToInt(m_Value(pointer))) &&
                                              pointer == end)
                    use.set(add_to_prologue(outline, new llvm::PtrToIntInst(same, use->getType())));
            }
        }
    }
}

// Of a loop that walks until it meets a pointer with another base, or one that a length in bytes leads to.
bool measure_end(const Survey& survey, const llvm::ICmpInst& test, Value* walker, Value* limit) {
    using namespace llvm::PatternMatch;
    Outline& outline = survey.outline;
    const Family both = family_of({walker, limit});
    if (!test.isEquality() || both.has_null) return false;
    if (Value* bytes = nullptr; match(limit, m_PtrAdd(m_Value(), m_Value(bytes))) &&
                                outline.is_invariant(bytes) &&
                                match(bytes, m_Sub(m_PtrToInt(m_Value()), m_PtrToInt(m_Value())))) {
        const std::optional<Family> row = nearest_family(survey, {walker, limit});
        const int64_t unit = row ? unit_of(*row, limit) : 1;
        if (unit == 1 || outline.is_invariant(limit)) return false;
        llvm::cast<Step>(limit)->setOperand(1, as_multiple(outline, bytes, unit));
        return true;
    }
    const Family own = family_of({walker});
    const Family other = family_of({limit});
    if (both.bases.size() != 2 || own.bases.size() != 1 || other.bases.size() != 1 ||
        llvm::any_of(both.members, llvm::IsaPred<llvm::SelectInst>) ||
        !llvm::all_of(both.bases, [&](const Value* base) { return outline.is_invariant(base); }))
        return false;
    Value* begin = own.bases[0];
    Value* end = other.bases[0];
    if (pace_of(survey, walker, *survey.loops.getLoopFor(test.getParent())) < 0) std::swap(begin, end);
    rebase(survey, begin, end, unit_of(both));
    return true;
}

// As under -fno-strict-overflow, where a length from data may carry a pointer anywhere.
bool may_wrap(const Outline& outline, const Family& family) {
    return llvm::any_of(family.members, [&](const Instruction* member) {
        const auto* step = llvm::dyn_cast<Step>(member);
        return step != nullptr && !step->hasNoUnsignedSignedWrap() &&
               !llvm::all_of(step->indices(),
                             [&](const Value* index) { return outline.is_invariant(index); });
    });
}

// Offsets are in the order of their addresses unless one is negative, as a limit of (void*)-1 is.
void require_order(Outline& outline, const Family& family) {
    for (Value* base : family.bases) {
        llvm::IRBuilder<> b(outline.prologue_end->getTerminator());
        outline.test(b.CreateIsNeg(b.CreatePtrToInt(base, b.getInt64Ty())), false);
    }
}

// Replaces the comparison or the difference of two pointers by that of their offsets.
bool relate(const Survey& survey, Instruction& relation, Value* left, Value* right) {
    Outline& outline = survey.outline;
    const Family family = nearest_family(survey, {left, right}).value_or(family_of({left, right}));
    const auto* test = llvm::dyn_cast<llvm::ICmpInst>(&relation);
    const bool orders = test != nullptr && test->isRelational();
    const bool wraps = orders && may_wrap(outline, family);
    const auto is_invariant = [&](const Value* base) { return outline.is_invariant(base); };
    if (family.has_null || family.bases.empty() || family.members.size() == most_members ||
        ((family.bases.size() > 1 || wraps) && !llvm::all_of(family.bases, is_invariant)))
        return false;
    if (orders && !wraps && family.bases.size() > 1) require_order(outline, family);
    Shadow offsets = offsets_in(outline, family, 1);
    Value* const first = offsets.of(left);
    Value* const second = offsets.of(right);
    llvm::IRBuilder<> b(&relation);
    if (wraps) {
        Value* const start =
            add_to_prologue(outline, new llvm::PtrToIntInst(family.bases[0], b.getInt64Ty()));
        Value* const address = b.CreateAdd(start, first);
        relation.replaceAllUsesWith(b.CreateICmp(test->getPredicate(), address, b.CreateAdd(start, second)));
    } else {
        relation.replaceAllUsesWith(test != nullptr ? b.CreateICmp(test->getSignedPredicate(), first, second)
                                                    : b.CreateSub(first, second));
    }
    erase_with_conversions(relation);
    return true;
}

bool measure_ends(const Survey& survey) {
    for (llvm::BasicBlock* block : survey.blocks) {
        const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator());
        const auto* test =
            branch != nullptr ? llvm::dyn_cast<llvm::ICmpInst>(branch->getOperand(0)) : nullptr;
        if (test == nullptr || !test->getOperand(0)->getType()->isPointerTy()) continue;
        const auto walk = walk_of(survey, *test);
        if (walk && measure_end(survey, *test, (*walk)[0], (*walk)[1])) return true;
    }
    return false;
}

// v.back() is reached from the vector's end, which would seem to be a second array that overlaps the first.
bool join_backs(const Survey& survey) {
    const Outline& outline = survey.outline;
    llvm::MapVector<Value*, std::vector<Value*>> addresses;
    const auto note = [&](Value* address) {
        addresses[llvm::getUnderlyingObject(address, 0)].push_back(address);
    };
    for (llvm::BasicBlock* block : survey.blocks) {
        for (Instruction& made : *block) {
            if (Value* address = llvm::getLoadStorePointerOperand(&made)) note(address);
            if (auto* bulk = llvm::dyn_cast<llvm::MemIntrinsic>(&made)) note(bulk->getDest());
            if (auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&made)) note(copy->getSource());
        }
    }
    const auto member_of = [&](Value* pointer, int64_t bytes) {
        const Value* const origin = outline.is_invariant(pointer) ? outline.origin_of(pointer) : nullptr;
        const auto [object, offset] =
            origin != nullptr ? place_of(outline, origin) : std::pair<const Value*, int64_t>();
        return std::pair(object, offset + bytes);
    };
    for (const auto& [end, backs] : addresses) {
        const auto lies_before = [&](const Value* address) {
            return place_of(outline, address).first == end && place_of(outline, address).second < 0;
        };
        if (member_of(end, 0).first == nullptr || !llvm::all_of(backs, lies_before)) continue;
        for (const auto& [begin, others] : addresses) {
            if (member_of(begin, sizeof(void*)) != member_of(end, 0)) continue;
            rebase(survey, begin, end, element_of(family_of(others)));
            return true;
        }
    }
    return false;
}

bool index_choices(const Survey& survey) {
    return llvm::any_of(survey.blocks, [&](llvm::BasicBlock* block) {
        return block != survey.outline.finish && llvm::any_of(block->phis(), [&](PHINode& phi) {
                   return phi.getType()->isPointerTy() && phi.hasConstantValue() == nullptr &&
                          index_choice(survey, phi);
               });
    });
}

// Whether scalar evolution finds the loop's length from the pointers as they are.
bool is_counted(const Survey& survey, const llvm::ICmpInst& test) {
    const auto walk = walk_of(survey, test);
    return walk && (test.isEquality() || survey.outline.is_invariant((*walk)[1]));
}

bool relate_pointers(const Survey& survey) {
    using namespace llvm::PatternMatch;
    bool changed = false;
    for (llvm::BasicBlock* block : survey.blocks) {
        for (Instruction& made : llvm::make_early_inc_range(*block)) {
            Value* left = nullptr;
            Value* right = nullptr;
            const bool compares = match(&made, m_ICmp(m_Value(left), m_Value(right))) &&
                                  left->getType()->isPointerTy() &&
                                  !is_counted(survey, llvm::cast<llvm::ICmpInst>(made));
            const bool subtracts = made.getType()->isIntegerTy(64) &&
                                   match(&made, m_Sub(m_PtrToInt(m_Value(left)), m_PtrToInt(m_Value(right))));
            if (compares || subtracts) changed = relate(survey, made, left, right) || changed;
        }
    }
    return changed;
}

}  // namespace

bool turn_pointers_into_offsets(const Survey& survey) {
    return measure_ends(survey) || join_backs(survey) || index_choices(survey) || relate_pointers(survey);
}

}  // namespace thalweg::c
