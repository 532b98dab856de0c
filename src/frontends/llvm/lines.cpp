#include "frontends/llvm/lines.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Path.h>

#include "codegen/printer.h"

namespace thalweg::c {
namespace {

constexpr const char* sources_kind = "thalweg.sources";

// Helpers such as `fma` are inlined, and their code counts for the statement that uses them.
SourceLine line_of(const llvm::Instruction& instruction) {
    for (const llvm::DILocation* at = instruction.getDebugLoc(); at != nullptr; at = at->getInlinedAt()) {
        if (at->getFilename() != codegen::unlocated_file) return {at->getFilename().str(), at->getLine()};
    }
    return {};
}

llvm::DISubprogram* subprogram(llvm::Function& function, llvm::StringRef name, llvm::DIFile* file,
                               unsigned line, llvm::DICompileUnit& unit) {
    // A builder that is given the unit would rewrite the unit's lists.
    llvm::DIBuilder builder(*function.getParent());
    llvm::DISubprogram* const program = builder.createFunction(
        file, name, name, file, line, builder.createSubroutineType(builder.getOrCreateTypeArray({})), line,
        llvm::DINode::FlagArtificial, llvm::DISubprogram::toSPFlags(true, true, true));
    program->replaceUnit(&unit);
    return program;
}

llvm::DILocalScope* in_file(llvm::DISubprogram* program, llvm::DIFile* file) {
    if (file == program->getFile()) return program;
    return llvm::DILexicalBlockFile::get(program->getContext(), program, file, 0);
}

void describe(llvm::Function& function, const std::vector<SourceLine>& lines,
              const llvm::StringMap<llvm::DIFile*>& files, llvm::DICompileUnit& unit) {
    llvm::LLVMContext& context = function.getContext();
    const auto file_of = [&](const SourceLine& line) {
        return line.line > 0 ? files.lookup(llvm::sys::path::remove_leading_dotslash(line.file)) : nullptr;
    };
    const auto first = llvm::find_if(lines, file_of);
    llvm::DIFile* const file = first != lines.end() ? file_of(*first) : unit.getFile();
    const unsigned start = first != lines.end() ? first->line : 0;
    function.setSubprogram(subprogram(function, function.getName(), file, start, unit));
    // A debugger puts a line's breakpoint in one place for each scope, but a statement has several copies,
    // such as a vector loop and its tail. So each block is described as an inlined call of its own.
    llvm::DISubprogram* const inlined = subprogram(function, "loops", file, start, unit);
    llvm::DILocation* const outside = llvm::DILocation::get(context, start, 0, function.getSubprogram());
    llvm::DenseMap<llvm::BasicBlock*, llvm::DILocation*> calls;
    for (const auto& [instruction, line] : llvm::zip_equal(llvm::instructions(function), lines)) {
        llvm::DIFile* const own = file_of(line);
        if (own == nullptr) {
            if (llvm::isa<llvm::CallBase>(instruction)) instruction.setDebugLoc(outside);
            continue;
        }
        llvm::DILocation*& call = calls[instruction.getParent()];
        if (call == nullptr)
            call =
                llvm::DILocation::getDistinct(context, line.line, 0, in_file(function.getSubprogram(), own));
        instruction.setDebugLoc(llvm::DILocation::get(context, line.line, 0, in_file(inlined, own), call));
    }
}

}  // namespace

void note_sources(llvm::Function& kernel, const llvm::Function& host) {
    const llvm::DISubprogram* const program = host.getSubprogram();
    // Remarks alone give functions locations, but no tables.
    if (program == nullptr || program->getUnit()->getEmissionKind() == llvm::DICompileUnit::NoDebug) return;
    // The module's own records have the right folders and checksums.
    llvm::SetVector<llvm::Metadata*> sources;
    sources.insert(program->getUnit());
    for (const llvm::Instruction& instruction : llvm::instructions(host)) {
        for (const llvm::DILocation* at = instruction.getDebugLoc(); at != nullptr; at = at->getInlinedAt()) {
            if (at->getFile() != nullptr) sources.insert(at->getFile());
        }
    }
    kernel.setMetadata(sources_kind, llvm::MDNode::get(kernel.getContext(), sources.getArrayRef()));
}

const llvm::MDNode* sources_of(const llvm::Function& kernel) {
    return kernel.getMetadata(sources_kind);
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

void give_lines(llvm::Module& module, const std::vector<SourceLines>& lines, const llvm::MDNode& sources) {
    llvm::StringMap<llvm::DIFile*> files;
    for (const llvm::MDOperand& source : llvm::drop_begin(sources.operands())) {
        auto* const file = llvm::cast<llvm::DIFile>(source);
        files.try_emplace(llvm::sys::path::remove_leading_dotslash(file->getFilename()), file);
    }
    for (const auto& [name, instructions] : lines) {
        if (llvm::Function* const function = module.getFunction(name))
            describe(*function, instructions, files, *llvm::cast<llvm::DICompileUnit>(sources.getOperand(0)));
    }
}

}  // namespace thalweg::c
