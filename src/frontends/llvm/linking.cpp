#include "frontends/llvm/linking.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/IPO/Internalize.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include <set>

#include "frontends/llvm/kernels.h"
#include "frontends/llvm/lines.h"
#include "ir/error.h"

namespace thalweg::c {
namespace {

// The loops are as they should be, and link-time optimisation would vectorise them again.
void settle_loops(llvm::Function& function) {
    llvm::LLVMContext& context = function.getContext();
    llvm::Metadata* const yes =
        llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), 1));
    llvm::MDNode* const vectorised =
        llvm::MDNode::get(context, {llvm::MDString::get(context, "llvm.loop.isvectorized"), yes});
    llvm::MDNode* const rolled =
        llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.unroll.disable"));
    llvm::DenseMap<llvm::MDNode*, llvm::MDNode*> settled;
    for (llvm::BasicBlock& block : function) {
        llvm::MDNode* const loop = block.getTerminator()->getMetadata(llvm::LLVMContext::MD_loop);
        if (loop == nullptr) continue;
        llvm::MDNode*& replacement = settled[loop];
        if (replacement == nullptr) {
            replacement = llvm::MDNode::getDistinct(context, {nullptr, vectorised, rolled});
            replacement->replaceOperandWith(0, replacement);
        }
        block.getTerminator()->setMetadata(llvm::LLVMContext::MD_loop, replacement);
    }
}

void fit_function(llvm::Function& function, const llvm::Module& module) {
    function.addFnAttr(generated_attribute);
    function.addFnAttr(llvm::Attribute::DisableSanitizerInstrumentation);
    function.addFnAttr(llvm::Attribute::NoSanitizeCoverage);
    function.addFnAttr(llvm::Attribute::NoProfile);
    if (module.getFramePointer() == llvm::FramePointerKind::All) function.addFnAttr("frame-pointer", "all");
    settle_loops(function);
}

// The module's flags and its name for the compiler are the ones that count.
void fit(llvm::Module& code, const llvm::Module& module) {
    for (llvm::NamedMDNode& node : llvm::make_early_inc_range(code.named_metadata())) node.eraseFromParent();
    code.setTargetTriple(module.getTargetTriple());
    code.setDataLayout(module.getDataLayout());
    for (llvm::Function& function : code) {
        if (!function.isDeclaration()) fit_function(function, module);
    }
    for (llvm::GlobalVariable& variable : code.globals()) {
        llvm::GlobalValue::SanitizerMetadata unchecked;
        unchecked.NoAddress = true;
        unchecked.NoHWAddress = true;
        if (!variable.isDeclaration()) variable.setSanitizerMetadata(unchecked);
    }
}

// The function of libm that the instruction may become a call of, or "". Types and lanes are left out.
llvm::StringRef math_call(const llvm::Instruction& instruction) {
    if (instruction.getOpcode() == llvm::Instruction::FRem) return "fmod";
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    const llvm::Function* const callee = call != nullptr ? call->getCalledFunction() : nullptr;
    if (callee == nullptr || !callee->isDeclaration()) return "";
    llvm::StringRef name = callee->getName();
    if (!name.consume_front("llvm.")) {
        if (name.starts_with("_ZGV")) name = name.rsplit('_').second;
        if (call->getType()->getScalarType()->isFloatTy()) name.consume_back("f");
        if (name == "cabs") return "hypot";
        return call->getType()->isFPOrFPVectorTy() ? name : "";
    }
    name = name.split('.').first;
    const llvm::StringRef features =
        call->getFunction()->getFnAttribute("target-features").getValueAsString();
    const bool is_x86 = call->getModule()->getTargetTriple().isX86();
    if (name == "fma") return is_x86 && !features.contains("+fma") ? name : "";
    if (llvm::is_contained({"floor", "ceil", "trunc", "rint", "nearbyint", "round", "roundeven"}, name))
        return is_x86 && !features.contains("+sse4.1") ? name : "";
    if (name == "sincos") return "sin";
    return llvm::is_contained({"sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh",
                               "exp", "exp2", "exp10", "log", "log2", "log10", "pow"},
                              name)
               ? name
               : "";
}

// The program's link line has only the libraries that its own code needs.
void require_no_new_math(const llvm::Module& code, const llvm::Module& module) {
    std::set<llvm::StringRef> missing;
    for (const llvm::Function& function : code) {
        for (const llvm::Instruction& instruction : llvm::instructions(function))
            missing.insert(math_call(instruction));
    }
    missing.erase("");
    for (const llvm::Function& function : module) {
        if (missing.empty()) return;
        for (const llvm::Instruction& instruction : llvm::instructions(function))
            missing.erase(math_call(instruction));
    }
    if (!missing.empty())
        throw UserError("the generated code would call " + missing.begin()->str() +
                        ", which the program does not");
}

void link(llvm::Module& module, std::unique_ptr<llvm::Module> code) {
    const bool failed = llvm::Linker::linkModules(module, std::move(code));
    require(!failed, "generated code cannot be linked into the module");
}

}  // namespace

void link_snippet(llvm::Module& code, std::unique_ptr<llvm::Module> snippet) {
    link(code, std::move(snippet));
}

void link_kernel(llvm::Function& declaration, std::unique_ptr<llvm::Module> code) {
    llvm::Module& module = *declaration.getParent();
    require_no_new_math(*code, module);
    const std::string name = declaration.getName().str();
    llvm::Function* const entry = code->getFunction(codegen::entry_symbol);
    // Each kernel has its own copy of what dispatchers define.
    llvm::internalizeModule(*code, [&](const llvm::GlobalValue& value) { return &value == entry; });
    for (llvm::Function& function : *code) {
        if (!function.isDeclaration())
            function.setName(&function == entry ? name : name + "." + function.getName());
    }
    const llvm::MDNode* const sources = sources_of(declaration);
    const std::vector<SourceLines> lines = take_lines(*code);
    fit(*code, module);
    link(module, std::move(code));
    module.getFunction(name)->setLinkage(llvm::Function::InternalLinkage);
    if (sources != nullptr) give_lines(module, lines, *sources);
}

void link_runtime(llvm::Module& module, std::unique_ptr<llvm::Module> runtime, const std::string& suffix) {
    fit(*runtime, module);
    std::vector<std::string> names;
    for (llvm::Function& function : *runtime) {
        if (function.isDeclaration() || !function.hasExternalLinkage()) continue;
        function.setName(names.emplace_back(function.getName().str() + suffix));
        function.setLinkage(llvm::Function::WeakODRLinkage);
        function.setVisibility(llvm::Function::HiddenVisibility);
        function.addFnAttr(llvm::Attribute::NoInline);
    }
    llvm::Comdat* const group = runtime->getOrInsertComdat("thalweg_guest_run" + suffix);
    for (llvm::GlobalObject& object : runtime->global_objects()) {
        if (object.isDeclaration()) continue;
        // The user's equal constants are merged with these, and must outlive the group.
        const auto* data = llvm::dyn_cast<llvm::GlobalVariable>(&object);
        if (data == nullptr || !data->isConstant() || data->getInitializer()->needsRelocation())
            object.setComdat(group);
    }
    link(module, std::move(runtime));
    // Kernels that are made at link time must find them with their parameters unchanged.
    for (const std::string& name : names) llvm::appendToCompilerUsed(module, {module.getFunction(name)});
}

}  // namespace thalweg::c
