#include "frontends/llvm/lines.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>

#include "codegen/printer.h"

namespace thalweg::c {
namespace {

// Helpers such as `fma` are inlined, and their code counts for the statement that uses them.
SourceLine line_of(const llvm::Instruction& instruction) {
    for (const llvm::DILocation* at = instruction.getDebugLoc(); at != nullptr; at = at->getInlinedAt()) {
        if (at->getFilename() != codegen::unlocated_file) return {at->getFilename().str(), at->getLine()};
    }
    return {};
}

// The module's own records have the right folders and checksums.
llvm::StringMap<llvm::DIFile*> files_in(const llvm::Function& function) {
    llvm::StringMap<llvm::DIFile*> files;
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
        for (const llvm::DILocation* at = instruction.getDebugLoc(); at != nullptr; at = at->getInlinedAt())
            files.try_emplace(llvm::sys::path::remove_leading_dotslash(at->getFilename()), at->getFile());
    }
    return files;
}

void describe(llvm::Function& function, const std::vector<SourceLine>& lines,
              const llvm::StringMap<llvm::DIFile*>& files, const llvm::DISubprogram& caller) {
    llvm::LLVMContext& context = function.getContext();
    const auto file_of = [&](const SourceLine& line) {
        return line.line > 0 ? files.lookup(llvm::sys::path::remove_leading_dotslash(line.file)) : nullptr;
    };
    const auto first = llvm::find_if(lines, file_of);
    llvm::DIFile* const file = first != lines.end() ? file_of(*first) : caller.getFile();
    const unsigned start = first != lines.end() ? first->line : caller.getLine();
    // A builder that is given the unit would rewrite the unit's lists.
    llvm::DIBuilder builder(*function.getParent());
    llvm::DISubprogram* const program =
        builder.createFunction(file, function.getName(), function.getName(), file, start,
                               builder.createSubroutineType(builder.getOrCreateTypeArray({})), start,
                               llvm::DINode::FlagArtificial, llvm::DISubprogram::toSPFlags(true, true, true));
    program->replaceUnit(caller.getUnit());
    function.setSubprogram(program);
    for (const auto& [instruction, line] : llvm::zip_equal(llvm::instructions(function), lines)) {
        if (llvm::DIFile* const own = file_of(line)) {
            llvm::DILocalScope* scope = program;
            if (own != file) scope = llvm::DILexicalBlockFile::get(context, program, own, 0);
            instruction.setDebugLoc(llvm::DILocation::get(context, line.line, 0, scope));
        } else if (llvm::isa<llvm::CallBase>(instruction)) {
            instruction.setDebugLoc(llvm::DILocation::get(context, start, 0, program));
        }
    }
}

}  // namespace

const llvm::Function* debugged_caller(const llvm::Function& kernel) {
    for (const llvm::User* user : kernel.users()) {
        const auto* call = llvm::dyn_cast<llvm::Instruction>(user);
        const llvm::DISubprogram* const program =
            call != nullptr ? call->getFunction()->getSubprogram() : nullptr;
        // Remarks alone give functions locations, but no tables.
        if (program != nullptr && program->getUnit()->getEmissionKind() != llvm::DICompileUnit::NoDebug)
            return call->getFunction();
    }
    return nullptr;
}

std::vector<SourceLines> take_lines(llvm::Module& code) {
    std::vector<SourceLines> all;
    for (const llvm::Function& function : code) {
        if (function.getSubprogram() == nullptr || function.isDeclaration()) continue;
        SourceLines& lines = all.emplace_back(SourceLines{function.getName().str()});
        for (const llvm::Instruction& instruction : llvm::instructions(function))
            lines.instructions.push_back(line_of(instruction));
    }
    llvm::StripDebugInfo(code);
    return all;
}

void give_lines(llvm::Module& module, const std::vector<SourceLines>& lines, const llvm::Function& caller) {
    // The caller still has the loops as written.
    const llvm::StringMap<llvm::DIFile*> files = files_in(caller);
    for (const auto& [name, instructions] : lines) {
        if (llvm::Function* const function = module.getFunction(name))
            describe(*function, instructions, files, *caller.getSubprogram());
    }
}

}  // namespace thalweg::c
