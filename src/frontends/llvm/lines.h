// Line tables for kernels. They become part of the user's own compile unit, and name no other source.
#pragma once

#include <string>
#include <vector>

namespace llvm {
class Function;
class MDNode;
class Module;
}  // namespace llvm

namespace thalweg::c {

struct SourceLine {
    std::string file;
    unsigned line = 0;  // 0 for code that comes from no statement
};

struct SourceLines {
    std::string function;
    std::vector<SourceLine> instructions;
};

// Notes on a kernel's declaration the compile unit and the files of `host`, if that has line tables.
void note_sources(llvm::Function& kernel, const llvm::Function& host);
// What was noted, or null.
const llvm::MDNode* sources_of(const llvm::Function& kernel);

// Strips the debug information that Clang made for generated C, and returns what #line said.
std::vector<SourceLines> take_lines(llvm::Module& code);
// For the same functions, once they are in `module`.
void give_lines(llvm::Module& module, const std::vector<SourceLines>& lines, const llvm::MDNode& sources);

}  // namespace thalweg::c
