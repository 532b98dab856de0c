#include "frontends/llvm/limits.h"

#include <llvm/ADT/SetVector.h>

#include "frontends/llvm/context.h"

namespace thalweg::c {
namespace {

using llvm::Value;

constexpr size_t most_values = 64;

bool is_choice(const Value* value) {
    return llvm::isa<llvm::PHINode, llvm::SelectInst>(value);
}

bool leads_to_address(const Value* value) {
    llvm::SmallSetVector<const Value*, 8> reached;
    reached.insert(value);
    for (size_t i = 0; i < reached.size() && i < most_values; i++) {
        for (const llvm::User* user : reached[i]->users()) {
            if (llvm::isa<llvm::GetElementPtrInst>(user)) return true;
            if (user->getType()->isIntegerTy() && !user->getType()->isIntegerTy(1)) reached.insert(user);
        }
    }
    return false;
}

}  // namespace

void Limits::note_choice(Context& context, const llvm::Use& operand) {
    const llvm::Type* const type = operand->getType();
    if ((!type->isIntegerTy(32) && !type->isIntegerTy(64)) || !leads_to_address(operand.getUser()) ||
        !follows_indices(context, operand.get()))
        return;
    const Expr value = exact(context, evolution_of(context, operand.get()), true);
    const Expr least = value ? context.domain.bound(value, End::Low) : Expr();
    const Expr greatest = least ? context.domain.bound(value, End::High) : Expr();
    if (greatest) chosen_[&operand] = {least, greatest};
}

std::pair<Expr, Expr> Limits::of(const Value* source) const {
    llvm::SmallSetVector<const Value*, 8> choices;
    choices.insert(source);
    std::pair<Expr, Expr> found;
    bool may_be_none = false;
    bool is_tested = false;
    for (size_t i = 0; i < choices.size(); i++) {
        if (!is_choice(choices[i]) || i == most_values) return {};
        is_tested = is_tested || llvm::any_of(choices[i]->users(), llvm::IsaPred<llvm::ICmpInst>);
        const auto operands = llvm::cast<llvm::User>(choices[i])->operands();
        for (const llvm::Use& operand :
             llvm::drop_begin(operands, llvm::isa<llvm::SelectInst>(choices[i]) ? 1 : 0)) {
            const auto [least, greatest] = chosen_.lookup(&operand);
            if (!least) {
                choices.insert(operand.get());
                continue;
            }
            may_be_none = may_be_none || as_integer(greatest).value_or(0) < 0;
            found = found.first ? std::pair(min(found.first, least), max(found.second, greatest))
                                : std::pair(least, greatest);
        }
    }
    // -1 stands for no position, and the entry would find no row there.
    return may_be_none && !is_tested ? std::pair<Expr, Expr>() : found;
}

void Limits::finish(Context& context) const {
    const Facts& facts = context.assumptions.facts;
    for (const auto& [source, datum] : data_) {
        if (const auto [least, greatest] = of(source); least)
            context.assumptions.set_limits(datum, facts.simplify(least), facts.simplify(greatest));
    }
}

}  // namespace thalweg::c
