#include "frontends/llvm/apart.h"

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/InstIterator.h>

namespace thalweg::c {
namespace {

using llvm::Value;

// Another allocator may hand out part of an array that the loops read.
bool is_data_of_plain_vector(llvm::StringRef symbol) {
    if (!symbol.starts_with("_ZTSNSt12_Vector_baseI")) return false;
    const std::string name = llvm::demangle(symbol);
    llvm::StringRef arguments = name;
    constexpr llvm::StringRef between = ", std::allocator<";
    if (!arguments.consume_front("typeinfo name for std::_Vector_base<") ||
        !arguments.consume_back(">>::_Vector_impl_data"))
        return false;
    const llvm::StringRef element = arguments.take_front((arguments.size() - between.size()) / 2);
    return arguments == (element + between + element).str();
}

// Whether the member that is loaded is where a std::vector of libstdc++ begins. Nothing if it is not known
// to be a member.
std::optional<bool> is_vector_start(const llvm::LoadInst& load) {
    const llvm::MDNode* const tag = load.getMetadata(llvm::LLVMContext::MD_tbaa);
    if (tag == nullptr || tag->getNumOperands() < 3 || tag->getOperand(0) == tag->getOperand(1))
        return std::nullopt;
    const auto* record = llvm::dyn_cast<llvm::MDNode>(tag->getOperand(0));
    const auto* name = record != nullptr && record->getNumOperands() > 0
                           ? llvm::dyn_cast<llvm::MDString>(record->getOperand(0))
                           : nullptr;
    const auto* offset = llvm::mdconst::dyn_extract<llvm::ConstantInt>(tag->getOperand(2));
    return name != nullptr && offset != nullptr && offset->isZero() &&
           is_data_of_plain_vector(name->getString());
}

// In the user's function.
bool is_start(const Value* pointer) {
    constexpr size_t most_sources = 16;
    llvm::SmallSetVector<const Value*, 8> sources;
    sources.insert(pointer);
    for (size_t i = 0; i < sources.size(); i++) {
        const Value* const source = sources[i];
        const auto* load = llvm::dyn_cast<llvm::LoadInst>(source);
        if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(source); phi != nullptr && i < most_sources) {
            sources.insert_range(phi->incoming_values());
        } else if (load != nullptr ? !is_vector_start(*load).value_or(false)
                                   : !llvm::isNoAliasCall(source) &&
                                         !llvm::isa<llvm::AllocaInst, llvm::ConstantPointerNull>(source)) {
            return false;
        }
    }
    return true;
}

}  // namespace

void note_fields(Outline& outline) {
    for (llvm::Instruction& made : llvm::instructions(*outline.function)) {
        auto* const load = llvm::dyn_cast<llvm::LoadInst>(&made);
        if (load == nullptr || !load->getType()->isPointerTy()) continue;
        if (const std::optional<bool> starts = is_vector_start(*load))
            outline.fields.push_back({load, *starts});
    }
}

bool starts_allocation(const Outline& outline, const Value* pointer) {
    if (const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(pointer))
        return !global->isDeclarationForLinker();
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(pointer))
        return is_start(outline.inputs[argument->getArgNo()]);
    // Loads of one place have become one, and a union may hold a vector or something else.
    const auto is_known_as = [&](bool starts) {
        return llvm::any_of(outline.fields, [&](const Outline::Field& field) {
            return field.value == pointer && field.is_vector_start == starts;
        });
    };
    return is_known_as(true) && !is_known_as(false);
}

bool have_different_types(const llvm::Instruction* first, const llvm::Instruction* second,
                          const llvm::TargetLibraryInfo& library) {
    if (first == nullptr || second == nullptr) return false;
    llvm::TypeBasedAAResult by_type(false);
    llvm::AAResults analysis(library);
    analysis.addAAResult(by_type);
    return analysis.isNoAlias(llvm::MemoryLocation::get(first), llvm::MemoryLocation::get(second));
}

}  // namespace thalweg::c
