#include "frontends/llvm/marks.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>

#include <cstdlib>
#include <stdexcept>

namespace thalweg::c {
namespace {

constexpr const char* mark_name = "thalweg.flags";
constexpr const char* noop_flag = "-thalweg-noop";

// Such as _ZN4grid4stepEi, grid::step(int) and grid::step.
Words names_of(const llvm::Function& function) {
    const std::string symbol = function.getName().str();
    Words names{symbol, llvm::demangle(symbol)};
    llvm::ItaniumPartialDemangler demangler;
    if (!demangler.partialDemangle(symbol.c_str()) && demangler.isFunction()) {
        char* const name = demangler.getFunctionName(nullptr, nullptr);
        if (name != nullptr) names.emplace_back(name);
        std::free(name);
    }
    return names;
}

std::string mark_of(const llvm::Function& function) {
    return function.getFnAttribute(mark_name).getValueAsString().str();
}

std::string mark_of(const llvm::Loop& loop) {
    const llvm::MDNode* const node = llvm::findOptionMDForLoop(&loop, mark_name);
    if (node == nullptr || node->getNumOperands() != 2) return {};
    const auto* const text = llvm::dyn_cast<llvm::MDString>(node->getOperand(1));
    return text != nullptr ? text->getString().str() : std::string();
}

std::string extended(const std::string& mark, const std::string& flags) {
    return mark.empty() ? flags : mark + " " + flags;
}

void add_mark(llvm::Loop& loop, const std::string& flags) {
    llvm::LLVMContext& context = loop.getHeader()->getContext();
    llvm::MDNode* const mark =
        llvm::MDNode::get(context, {llvm::MDString::get(context, mark_name),
                                    llvm::MDString::get(context, extended(mark_of(loop), flags))});
    loop.setLoopID(llvm::makePostTransformationMetadata(context, loop.getLoopID(), {mark_name}, {mark}));
}

void add_marks(llvm::Function& function, const std::string& flags) {
    function.addFnAttr(mark_name, extended(mark_of(function), flags));
    const llvm::DominatorTree dominators(function);
    const llvm::LoopInfo loops(dominators);
    for (llvm::Loop* loop : loops.getLoopsInPreorder()) add_mark(*loop, flags);
}

}  // namespace

bool mark_functions(llvm::Module& module, bool for_linker) {
    const std::string of_file = for_linker ? join_words(given_flags()) : "";
    bool marked = false;
    for (llvm::Function& function : module) {
        if (function.isDeclaration()) continue;
        const bool is_listed = !options().blacklist.empty() && is_blacklisted(options(), names_of(function));
        const std::string flags = is_listed ? noop_flag : of_file;
        if (flags.empty()) continue;
        add_marks(function, flags);
        marked = true;
    }
    return marked;
}

void leave_alone(llvm::Loop& nest) {
    for (llvm::Loop* loop : nest.getLoopsInPreorder()) add_mark(*loop, noop_flag);
}

bool is_left_alone(const llvm::Function& function) {
    return options().noop || llvm::is_contained(split_words(mark_of(function)), noop_flag);
}

Options marked_options(const llvm::Function& function) try {
    return parse_options(split_words(mark_of(function)));
} catch (const std::invalid_argument&) {
    return {.noop = true};
}

Options options_of(const std::vector<llvm::Loop*>& nests) try {
    Words marks;
    const auto collect = [&](const std::string& mark) {
        if (!mark.empty() && !llvm::is_contained(marks, mark)) marks.push_back(mark);
    };
    for (const llvm::Loop* nest : nests) {
        collect(mark_of(*nest->getHeader()->getParent()));
        for (const llvm::Loop* loop : nest->getLoopsInPreorder()) collect(mark_of(*loop));
    }
    if (marks.empty()) return options();

    Options result = parse_options(split_words(join_words(given_flags()) + " " + llvm::join(marks, " ")));
    for (const std::string& mark : marks) {
        const Options marked = parse_options(split_words(mark));
        if (marked.target != Options().target) result.target = marked.target;
        result.optimise = result.optimise && marked.optimise;
    }
    return result;
} catch (const std::invalid_argument&) {
    return {.noop = true};  // the bitcode has a flag of another release's
}

}  // namespace thalweg::c
