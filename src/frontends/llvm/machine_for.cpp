// Which processor a function's kernels are for, going by how the function itself is compiled.
#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>
#include <llvm/TargetParser/Host.h>

#include "frontends/llvm/kernels.h"
#include "ir/error.h"

namespace thalweg::c {
namespace {

// Each has a sign, as in "+avx2". A feature that was neither implied nor turned off is absent.
bool lists(const llvm::Function& host, llvm::StringRef feature) {
    return llvm::is_contained(llvm::split(host.getFnAttribute("target-features").getValueAsString(), ','),
                              feature);
}

bool lists_all(const llvm::Function& host, std::initializer_list<const char*> features) {
    return llvm::all_of(features, [&](const char* feature) { return lists(host, feature); });
}

void require_platform(const llvm::Function& host) {
    const llvm::Module& module = *host.getParent();
    const llvm::Triple& triple = module.getTargetTriple();
    const llvm::Triple own(llvm::sys::getProcessTriple());
    if (triple.getArch() != own.getArch() || triple.getOS() != own.getOS() ||
        triple.getEnvironment() != own.getEnvironment())
        throw UserError("this Thalweg makes code for " + own.str() + " only");
    if (lists(host, "-sse") || lists(host, "-sse2") || lists(host, "-neon") || lists(host, "-fp-armv8") ||
        host.hasFnAttribute(llvm::Attribute::NoImplicitFloat) ||
        host.getFnAttribute("use-soft-float").getValueAsBool())
        throw UserError("vector registers are turned off");
    if (module.getCodeModel() == llvm::CodeModel::Kernel)
        throw UserError("the kernel code model has no C library, which Thalweg's code needs");
    // -ffreestanding leaves no mark of its own. Unlike -fno-builtin, it turns off unwind tables too.
    if (host.hasFnAttribute("no-builtins") && !host.hasUWTable())
        throw UserError("freestanding code may have no C library, which Thalweg's code needs");
}

InstructionSet instructions_for(const llvm::Function& host) {
    if (!host.getParent()->getTargetTriple().isX86()) return InstructionSet::Neon;
    if (lists(host, "-avx2") || lists(host, "-fma") || lists(host, "-bmi2")) return InstructionSet::Sse2;
    const llvm::StringRef width = host.getFnAttribute("prefer-vector-width").getValueAsString();
    const bool wide = width != "128" && width != "256" &&
                      lists_all(host, {"+avx512f", "+avx512vl", "+avx512bw", "+avx512dq"});
    return wide ? InstructionSet::Avx512 : InstructionSet::Avx2;
}

// Under -ffp-contract=fast, LLVM fuses whatever it can, in kernels too.
bool contracts_without_fast_math(const llvm::Function& host) {
    return llvm::any_of(llvm::instructions(host), [](const llvm::Instruction& instruction) {
        return llvm::isa<llvm::FPMathOperator>(instruction) && instruction.hasAllowContract() &&
               !instruction.hasAllowReassoc();
    });
}

}  // namespace

Machine machine_for(const llvm::Function& host) {
    require_platform(host);
    Machine machine = machine_with(instructions_for(host));
    // The program may run anywhere.
    machine.threads = many_threads;
    machine.compiler_vectorises = true;
    if (host.getFnAttribute("target-cpu").getValueAsString() != llvm::sys::getHostCPUName()) {
        const Machine typical;
        machine.cache_line_bytes = typical.cache_line_bytes;
        machine.cache_bytes = typical.cache_bytes;
    }
    if (machine.instructions == InstructionSet::Avx2 && !lists(host, "+fma") &&
        contracts_without_fast_math(host))
        machine.fma = false;
    return machine;
}

bool must_test_processor(const llvm::Function& host, const Machine& machine) {
    return machine.instructions >= InstructionSet::Avx2 && !lists_all(host, {"+avx2", "+fma", "+bmi2"});
}

std::vector<std::string> instruction_flags(const llvm::Function& host, const Machine& machine) {
    std::vector<std::string> flags;
    if (machine.instructions == InstructionSet::Avx2 && !machine.fma) flags.emplace_back("-mno-fma");
    // These help the maps that Clang vectorises itself.
    for (const char* feature : {"avx512vbmi", "avx512vnni", "avxvnni"}) {
        const bool is_in_use =
            machine.instructions == InstructionSet::Avx512 && lists(host, std::string("+") + feature);
        if (is_in_use) flags.push_back(std::string("-m") + feature);
    }
    if (machine.instructions != InstructionSet::Sse2) return flags;
    // Without these, floor and fma would be calls in the kernel alone.
    if (lists(host, "+sse4.1")) flags.emplace_back("-msse4.1");
    if (lists(host, "+fma")) flags.emplace_back("-mfma");
    return flags;
}

}  // namespace thalweg::c
