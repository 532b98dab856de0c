#include "frontends/llvm/kernels.h"

#include <fmt/format.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "frontends/llvm/lines.h"
#include "frontends/llvm/linking.h"
#include "ir/error.h"
#include "ir/rewrite.h"
#include "runtime/guest/bitcode.h"
#include "runtime/guest/guest.h"
#include "toolchain/compiler.h"

namespace thalweg::c {
namespace {

constexpr const char* source_attribute = "thalweg-source";
constexpr const char* flags_attribute = "thalweg-flags";

std::string snippet_attribute(size_t number) {
    return fmt::format("thalweg-snippet-{}", number);
}

// Objects from different builds of Thalweg each keep their own runtime.
const std::string& runtime_suffix() {
    static const std::string suffix =
        fmt::format(".{:016x}", llvm::xxh3_64bits(llvm::StringRef(runtime::guest_bitcode)));
    return suffix;
}

struct Footprint {
    // Spilled registers, the runtime, the C library, and a signal's frame on top.
    int64_t stack_bytes = 16 << 10;
    bool allocates = false;
};

Footprint footprint_of(const Program& program) {
    Footprint footprint;
    for (const Function& function : program.functions) {
        walk(function.body, [&](const Stmt& stmt) {
            const auto* declare = stmt.as<Declare>();
            if (declare == nullptr) return;
            const Container& container = declare->container;
            footprint.allocates = footprint.allocates || container.space == Space::Heap;
            if (container.space != Space::Stack) return;
            constexpr int alignment = 64;
            footprint.stack_bytes +=
                (as_integer(product(container.shape)).value_or(0) * size_of(container.type.scalar)) +
                alignment;
        });
    }
    return footprint;
}

std::string source_of(const Translation& code) {
    // The runtime of C programs leaves out what only NumPy's functions need.
    for (const codegen::DispatchedNode& use : code.dispatched) {
        if (use.node != Name("clear") && use.instrumentation.implementation == "runtime")
            return fmt::format("#error C programs have no {}\n", use.node.text());
    }
    return code.source;
}

llvm::Function* declare_kernel(llvm::Module& module, const llvm::Function& host, const Machine& machine,
                               const Translation& code) {
    llvm::LLVMContext& context = module.getContext();
    std::string name;
    for (int number = 1; name.empty() || module.getNamedValue(name) != nullptr; number++)
        name = fmt::format("{}.thalweg.{}", host.getName().str(), number);
    llvm::Type* const pointer = llvm::PointerType::getUnqual(context);
    auto* const type =
        llvm::FunctionType::get(llvm::Type::getInt32Ty(context), {pointer, pointer, pointer}, false);
    llvm::Function* const kernel =
        llvm::Function::Create(type, llvm::Function::ExternalLinkage, name, module);
    std::vector<std::string> flags = code.compile_flags;
    std::ranges::copy(instruction_flags(host, machine), std::back_inserter(flags));
    kernel->addFnAttr(source_attribute, source_of(code));
    kernel->addFnAttr(flags_attribute, fmt::format("{}", fmt::join(flags, " ")));
    for (size_t i = 0; i < code.snippets.size(); i++)
        kernel->addFnAttr(snippet_attribute(i), code.snippets[i]);
    note_sources(*kernel, host);
    return kernel;
}

struct Compiled {
    std::string bitcode;
    std::string failure;
    std::vector<std::string> snippets;
};

struct Job {
    std::string source;
    std::vector<std::string> command;
    std::vector<std::string> snippets;
};

Job job_for(const llvm::Function& kernel) {
    std::vector<std::string> command{THALWEG_CLANG, "--no-default-config", "-fPIC", "-emit-llvm", "-c"};
    if (sources_of(kernel) != nullptr)
        command.insert(command.end(), {"-gline-tables-only", "-fdebug-compilation-dir=."});
    const std::string flags = kernel.getFnAttribute(flags_attribute).getValueAsString().str();
    std::ranges::copy(toolchain::split_words(flags), std::back_inserter(command));
    Job job{kernel.getFnAttribute(source_attribute).getValueAsString().str(), command};
    for (size_t i = 0; kernel.hasFnAttribute(snippet_attribute(i)); i++)
        job.snippets.push_back(kernel.getFnAttribute(snippet_attribute(i)).getValueAsString().str());
    return job;
}

std::string bitcode_of(const std::string& source, std::vector<std::string> words) {
    const toolchain::TemporaryFolder folder;
    words.push_back(folder.path("kernel.c"));
    toolchain::write_file(words.back(), source);
    return toolchain::read_file(toolchain::make(folder.path("kernel.bc"), words)).value_or("");
}

Compiled compile(Job job) try {
    Compiled compiled{bitcode_of(job.source, job.command)};
    job.command.emplace_back("-g0");
    for (const std::string& snippet : job.snippets)
        compiled.snippets.push_back(bitcode_of(snippet, job.command));
    return compiled;
} catch (const UserError& error) {
    return {.failure = error.what()};
}

std::unique_ptr<llvm::Module> parse(std::string_view bitcode, llvm::LLVMContext& context) {
    auto module = llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "thalweg"), context);
    if (!module) throw UserError("its bitcode cannot be read: " + llvm::toString(module.takeError()));
    return std::move(*module);
}

void define_as_declining(llvm::Function& kernel, const std::string& reason) {
    for (const llvm::User* user : kernel.users()) {
        const auto* call = llvm::dyn_cast<llvm::Instruction>(user);
        if (call == nullptr) continue;
        llvm::OptimizationRemarkEmitter(call->getFunction()).emit([&] {
            return llvm::OptimizationRemarkMissed("thalweg", "NotCompiled", call)
                   << "the loops run as written after all: " << reason;
        });
    }
    kernel.setAttributes({});
    kernel.clearMetadata();
    kernel.setLinkage(llvm::Function::InternalLinkage);
    llvm::IRBuilder<> builder(llvm::BasicBlock::Create(kernel.getContext(), "", &kernel));
    builder.CreateRet(builder.getInt32(THALWEG_DECLINED));
}

bool lacks_runtime(const llvm::Module& module) {
    return llvm::any_of(module, [](const llvm::Function& function) {
        return function.getName().ends_with(runtime_suffix()) && function.isDeclarationForLinker() &&
               !function.use_empty();
    });
}

void define(llvm::Function& kernel, const Compiled& compiled) try {
    if (!compiled.failure.empty()) throw UserError(compiled.failure);
    std::unique_ptr<llvm::Module> code = parse(compiled.bitcode, kernel.getContext());
    for (const std::string& snippet : compiled.snippets)
        link_snippet(*code, parse(snippet, kernel.getContext()));
    link_kernel(kernel, std::move(code));
} catch (const UserError& error) {
    define_as_declining(kernel, error.what());
}

}  // namespace

// This is inline, and counts down so as to lie among data that loading has written. Calling the runtime
// would cost a short program microseconds of page faults.
llvm::Value* pays_to_start(llvm::Value* work, llvm::Instruction& before) {
    constexpr int64_t enough = 16'000'000;
    constexpr const char* name = "thalweg.work_to_start";
    llvm::Module& module = *before.getModule();
    llvm::IRBuilder<> builder(&before);
    llvm::Value* const counter = module.getOrInsertGlobal(name, builder.getInt64Ty(), [&] {
        return new llvm::GlobalVariable(module, builder.getInt64Ty(), false,
                                        llvm::GlobalValue::InternalLinkage, builder.getInt64(enough), name);
    });
    llvm::LoadInst* const left = builder.CreateAlignedLoad(builder.getInt64Ty(), counter, llvm::Align(8));
    left->setAtomic(llvm::AtomicOrdering::Monotonic);
    llvm::Value* const pays = builder.CreateICmpULE(left, work);
    builder.SetInsertPoint(
        llvm::SplitBlockAndInsertIfThen(builder.CreateIsNotNull(left), before.getIterator(), false));
    llvm::Value* const rest = builder.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, left, work);
    builder.CreateAlignedStore(rest, counter, llvm::Align(8))->setAtomic(llvm::AtomicOrdering::Monotonic);
    return pays;
}

llvm::Value* run_kernel(llvm::IRBuilderBase& builder, const llvm::Function& host, const Machine& machine,
                        const Translation& code, llvm::Value* cells, llvm::Value* spans, int span_count) {
    llvm::Module& module = *builder.GetInsertBlock()->getModule();
    const Footprint footprint = footprint_of(code.lowered);
    const int needs = (must_test_processor(host, machine) ? THALWEG_NEEDS_AVX2 : 0) |
                      (footprint.allocates ? THALWEG_NEEDS_SCRATCH : 0);
    return call_runtime(
        builder, "thalweg_guest_run", builder.getInt32Ty(),
        {declare_kernel(module, host, machine, code), cells, spans, builder.getInt64(span_count),
         builder.getInt64(footprint.stack_bytes), builder.getInt32(needs)});
}

std::string runtime_symbol(const char* name) {
    return name + runtime_suffix();
}

llvm::Value* call_runtime(llvm::IRBuilderBase& builder, const char* name, llvm::Type* result,
                          llvm::ArrayRef<llvm::Value*> arguments) {
    std::vector<llvm::Type*> types;
    for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
    const llvm::FunctionCallee function = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
        runtime_symbol(name), llvm::FunctionType::get(result, types, false));
    llvm::CallInst* const call = builder.CreateCall(function, arguments);
    call->setDoesNotThrow();
    return result->isVoidTy() ? nullptr : builder.CreateIsNotNull(call);
}

bool define_kernels(llvm::Module& module) {
    std::vector<llvm::Function*> kernels;
    bool any = false;
    for (llvm::Function& function : llvm::make_early_inc_range(module)) {
        if (!function.hasFnAttribute(source_attribute)) continue;
        any = true;
        if (function.use_empty()) {
            function.eraseFromParent();
        } else {
            kernels.push_back(&function);
        }
    }
    if (!any) return false;

    // Only this thread may use the module.
    std::vector<Job> jobs(kernels.size());
    for (size_t i = 0; i < kernels.size(); i++) jobs[i] = job_for(*kernels[i]);
    std::vector<Compiled> compiled(kernels.size());
    toolchain::at_once(kernels.size(), [&](size_t i) { compiled[i] = compile(jobs[i]); });
    for (size_t i = 0; i < kernels.size(); i++) define(*kernels[i], compiled[i]);
    if (lacks_runtime(module))
        link_runtime(module, parse(runtime::guest_bitcode, module.getContext()), runtime_suffix());
    return true;
}

}  // namespace thalweg::c
