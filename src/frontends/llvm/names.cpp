#include "frontends/llvm/names.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DebugProgramInstruction.h>

namespace thalweg::c {
namespace {

using llvm::Value;

constexpr int deepest_search = 4;

// The library's names begin with an underscore.
bool is_users(llvm::StringRef name) {
    return !name.empty() && !name.starts_with("_") && name != "this";
}

// Of the variables that hold the value, the one in the function that others were inlined into.
const llvm::DILocalVariable* variable_of(Value* value) {
    llvm::SmallVector<llvm::DbgVariableRecord*> records;
    if (!llvm::isa<llvm::Constant>(value)) llvm::findDbgUsers(value, records);
    const llvm::DILocalVariable* found = nullptr;
    std::tuple<int, unsigned, llvm::StringRef> best;
    for (const llvm::DbgVariableRecord* record : records) {
        const llvm::DIExpression& expression = *record->getExpression();
        if (expression.getNumElements() > (expression.isFragment() ? 3 : 0)) continue;
        int depth = 0;
        for (const llvm::DILocation* at = record->getDebugLoc().get(); at != nullptr; at = at->getInlinedAt())
            depth++;
        const std::tuple rank(depth, record->getVariable()->getLine(), record->getVariable()->getName());
        if (found != nullptr && best <= rank) continue;
        found = record->getVariable();
        best = rank;
    }
    return found;
}

// The member so many bytes into an object of this type, or into one that it points to.
llvm::StringRef member_at(const llvm::DIType* type, int64_t bytes) {
    while (const auto* derived = llvm::dyn_cast_or_null<llvm::DIDerivedType>(type))
        type = derived->getBaseType();
    const auto* record = llvm::dyn_cast_or_null<llvm::DICompositeType>(type);
    if (record == nullptr) return "";
    for (const llvm::DINode* element : record->getElements()) {
        const auto* member = llvm::dyn_cast<llvm::DIDerivedType>(element);
        if (member == nullptr || member->getTag() != llvm::dwarf::DW_TAG_member || member->isStaticMember())
            continue;
        if ((8 * bytes) - member->getOffsetInBits() < member->getSizeInBits()) return member->getName();
    }
    return "";
}

// With `bytes`, of what is stored there.
std::string search(const Outline& outline, Value* value, std::optional<int64_t> bytes, int depth) {
    if (const auto* own = llvm::dyn_cast<llvm::Argument>(value);
        own != nullptr && own->getParent() == outline.function.get())
        value = outline.inputs[own->getArgNo()];
    if (llvm::isa<llvm::GlobalValue>(value)) {
        // A static variable of a function has that for a prefix.
        const std::string whole = llvm::demangle(value->getName());
        const size_t last = whole.find_last_of(".:");
        return last == std::string::npos ? whole : whole.substr(last + 1);
    }
    if (const llvm::DILocalVariable* variable = variable_of(value)) {
        const llvm::StringRef member = bytes ? member_at(variable->getType(), *bytes) : "";
        if (is_users(member)) return member.str();
        if (is_users(variable->getName())) return variable->getName().str();
    }
    const auto* argument = llvm::dyn_cast<llvm::Argument>(value);
    if (is_users(value->getName()) && (argument != nullptr || llvm::isa<llvm::AllocaInst>(value)))
        return value->getName().str();
    if (!value->getType()->isPointerTy() && !llvm::isa<llvm::LoadInst>(value)) return "";
    if (argument != nullptr) return "argument" + std::to_string(argument->getArgNo() + 1);
    auto* const load = llvm::dyn_cast<llvm::LoadInst>(value);
    if (load == nullptr || depth == deepest_search) return "";
    int64_t offset = 0;
    Value* const object = llvm::GetPointerBaseWithConstantOffset(load->getPointerOperand(), offset,
                                                                 outline.function->getDataLayout());
    return search(outline, object, offset, depth + 1);
}

}  // namespace

std::string name_of(const Outline& outline, Value* value, const char* otherwise) {
    const std::string found = search(outline, value, std::nullopt, 0);
    const bool is_position = found.starts_with("argument") && !value->getType()->isPointerTy();
    return found.empty() || is_position ? otherwise : found;
}

}  // namespace thalweg::c
