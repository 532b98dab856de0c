#include "export/export.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/aliases.h"
#include "analysis/dependences.h"
#include "analysis/written.h"
#include "codegen/embedded.h"
#include "codegen/printer.h"
#include "export/interface.h"
#include "ir/builder.h"
#include "ir/text.h"
#include "library/foreign.h"
#include "runtime/forks.h"
#include "targets/cpu/streams.h"
#include "targets/plugin.h"
#include "toolchain/compiler.h"

namespace thalweg::exporting {
namespace {

using fmt::format;

// The source asks for what it needs by itself, as it may be compiled with any flags.
constexpr std::string_view preamble = R"(#if !defined(__GNUC__) || defined(__cplusplus)
#error "Compile this file as C, with GCC or Clang."
#endif
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || (__FLT_EVAL_METHOD__ > 0 && __FLT_EVAL_METHOD__ < 16)
#error "This file needs IEEE arithmetic. Compile it without -ffast-math."
#endif
#ifdef __clang__
#pragma clang diagnostic ignored "-Weverything"
#else
#pragma GCC optimize("wrapv", "no-strict-aliasing", "no-delete-null-pointer-checks")
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wpedantic"
#pragma GCC diagnostic ignored "-Wpsabi"
#pragma GCC diagnostic ignored "-Wattributes"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wmisleading-indentation"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wparentheses"
#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-label"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"
#endif
)";

constexpr std::string_view exact_preamble = R"(#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#endif
)";

Machine portable_machine() {
    Machine machine;
    machine.threads = few_threads;
    return machine;
}

// The CPU target, with only the dispatchers that runtime/standalone.h serves. Other nodes are expanded.
Target standalone_target(const std::string& name, Location where) {
    if (name != "openmp" && name != "sequential") throw Unexportable("for the target '" + name + "'", where);
    Target target = find_target(name);
    codegen::Dispatchers kept = cpu::stream_dispatchers();
    for (const char* node : {"prefetch", "clear", "blas_matmul"})
        kept.insert(target.dispatchers.extract(Name(node)));
    target.dispatchers = kept;
    return target;
}

codegen::Dialect standalone_dialect(codegen::Dialect dialect) {
    dialect.exported = "static";
    // Clang has no pragmas for these two.
    std::erase(dialect.compile_flags, "-fwrapv");
    for (std::string& type : dialect.types) type += " __attribute__((may_alias))";
    return dialect;
}

// Its own name, and those that it calls.
Function with_function_names(Function function, const std::function<Name(Name)>& renamed) {
    function.name = renamed(function.name);
    function.body = rewrite(function.body, [&](const Stmt& stmt) {
        const auto* call = stmt.as<Call>();
        if (call == nullptr) return Block{stmt};
        return Block{
            stmt.with(Call{renamed(call->function), call->arguments, call->containers, call->results})};
    });
    return function;
}

// The variant with its frozen scalars as constants, and with names of its own for its functions.
Program sealed(const Variant& variant, size_t number) {
    Program program = variant.program;
    Function& entry = program.functions[0];
    const size_t passed = entry.scalars.size() - variant.frozen_scalars.size();
    ExprMap values;
    for (size_t i = passed; i < entry.scalars.size(); i++)
        values[entry.scalars[i]] = constant(variant.frozen_scalars[i - passed]);
    entry.scalars.resize(passed);
    entry.body = substitute(entry.body, values);
    const auto freeze = [&](Exprs& exprs) {
        for (Expr& expr : exprs) expr = substitute(expr, values);
    };
    freeze(entry.guards);
    std::erase_if(entry.guards, is_true);
    const std::vector<bool> is_written = written_arrays(entry, [](const Call&, size_t) { return true; });
    for (size_t i = 0; i < entry.arrays.size(); i++) {
        ArrayParameter& array = entry.arrays[i];
        freeze(array.container.shape);
        freeze(array.container.strides);
        array.writable = array.writable && is_written[i];
        if (array.writable && i + variant.frozen_arrays.size() >= entry.arrays.size())
            throw Unexportable(
                "a write to '" + source_name(array.container.name) + "', which is not an argument",
                entry.location);
    }
    const auto renamed = [&](Name name) { return Name(format("variant{}_{}", number, name.text())); };
    for (Function& function : program.functions) {
        walk(function.body, [&](const Stmt& stmt) {
            if (stmt.as<Library>() && is_foreign(stmt.as<Library>()->node))
                throw Unexportable("a call of another library's compiled code", stmt->location);
        });
        function = with_function_names(function, renamed);
    }
    return program;
}

// Builds the function that picks a variant, or says why none suits.
class Chooser {
public:
    Chooser(const Request& request, const std::vector<Program>& variants)
        : entry(variants[0].functions[0]),
          request_(request),
          variants_(variants),
          names_(entry),
          b_(names_, entry.location) {
        entry.name = Name("choose");
        entry.guards.clear();
        entry.arrays.resize(entry.arrays.size() - request.variants[0].frozen_arrays.size());
        passed_ = entry.arrays.size();
        for (size_t i = 0; i < passed_; i++) {
            entry.arrays[i].alias_group = 0;
            for (const Program& variant : variants)
                entry.arrays[i].writable |= variant.functions[0].arrays[i].writable;
        }
    }

    void build(const Interface& interface) {
        for (size_t i = 0; i < entry.scalars.size(); i++)
            spelling_[entry.scalars[i]] = variable(Name(interface.scalar_names[i]), entry.scalars[i].type());
        for (size_t i = 0; i < passed_; i++) {
            for (const Expr extent : entry.arrays[i].container.shape)
                refuse_unless(le(0, extent) & le(extent, max_extent),
                              interface.array_names[i] + " cannot have an extent of {}", {extent});
        }
        choose(0, interface);
        entry.body = b_.finish();
    }

    Function entry;
    std::vector<Table> tables;

private:
    void refuse_unless(Expr condition, const std::string& message, const Exprs& details = {}) {
        b_.emit(Check{condition, Name("BadCall"), message, details});
    }

    Call call_of(size_t number) {
        const Function& callee = variants_[number].functions[0];
        Call call{callee.name, entry.scalars};
        for (size_t i = 0; i < callee.arrays.size(); i++) {
            size_t position = i;
            if (i >= passed_) {
                const Table& table = request_.variants[number].frozen_arrays[i - passed_];
                position = passed_;
                while (position < entry.arrays.size() &&
                       (tables[position - passed_] != table ||
                        entry.arrays[position].container.type != callee.arrays[i].container.type))
                    position++;
                if (position == entry.arrays.size()) {
                    tables.push_back(table);
                    entry.arrays.push_back({callee.arrays[i].container, false, 0});
                    entry.arrays.back().container.name = names_.fresh("frozen");
                }
            }
            call.containers.push_back(entry.arrays[position].container.name);
        }
        for (const Container& result : entry.results) call.results.push_back(result.name);
        return call;
    }

    void choose(size_t number, const Interface& interface) {
        const Function& callee = variants_[number].functions[0];
        const bool is_last = number + 1 == variants_.size();
        ExprMap own;
        for (size_t i = 0; i < entry.scalars.size(); i++) own[callee.scalars[i]] = entry.scalars[i];
        Branch branch{boolean(true)};
        for (const Expr guard : callee.guards) {
            const Expr condition = substitute(guard, own);
            if (is_last)
                refuse_unless(condition, "this export needs " + to_text(substitute(condition, spelling_)));
            branch.condition = is_last ? branch.condition : branch.condition & condition;
        }
        std::vector<std::string> pairs;
        for (size_t i = 0; i < passed_; i++) {
            for (size_t j = 0; j < i; j++) {
                const ArrayParameter& first = callee.arrays[j];
                const ArrayParameter& second = callee.arrays[i];
                if (first.alias_group == second.alias_group || (!first.writable && !second.writable))
                    continue;
                branch.disjoint.emplace_back(entry.arrays[j].container.name, entry.arrays[i].container.name);
                pairs.push_back(interface.array_names[j] + " and " + interface.array_names[i]);
            }
        }
        branch.then = b_.collect([&] { b_.emit(call_of(number)); });
        branch.otherwise = b_.collect([&] {
            if (!is_last) return choose(number + 1, interface);
            if (!pairs.empty())
                refuse_unless(boolean(false), format("{} must not overlap", fmt::join(pairs, ", ")));
        });
        b_.emit(branch);
    }

    const Request& request_;
    const std::vector<Program>& variants_;
    NameSource names_;
    Builder b_;
    size_t passed_ = 0;
    ExprMap spelling_;
};

std::vector<Function> lower(const Program& program, const Target& target, const Machine& machine,
                            bool verify) {
    PassContext context;
    context.verify = verify;
    const Program optimised =
        run_passes(program, optimisation_pipeline({scheduling_pass(target, machine)}), context);
    Program lowered = run_passes(optimised, target.lowering(target, machine), context);
    lowered.functions[0].guards.clear();
    return lowered.functions;
}

std::vector<Function> lower_kernels(Program program, const Target& target, const Machine& machine,
                                    bool verify) {
    std::vector<std::vector<Function>> lowered(program.functions.size() - 1);
    toolchain::at_once(lowered.size(), [&](size_t number) {
        lowered[number] = lower({{program.functions[number + 1]}}, target, machine, verify);
    });
    program.functions.resize(1);
    program.functions[0].guards.clear();
    for (const std::vector<Function>& functions : lowered) {
        // The functions that lowering adds to one kernel may have the names of another's.
        const auto own = [&](Name name) {
            return name == functions[0].name ? name : Name(functions[0].name.text() + "_" + name.text());
        };
        for (const Function& function : functions)
            program.functions.push_back(with_function_names(function, own));
    }
    return program.functions;
}

std::string requirements(const std::vector<std::string>& instruction_flags) {
    std::string text;
    for (const std::string& flag : instruction_flags) {
        std::string macro = flag.substr(2);
        std::ranges::transform(macro, macro.begin(), [](char letter) { return std::toupper(letter); });
        text += format("{}!defined(__{}__)", text.empty() ? "#if " : " || ", macro);
    }
    if (text.empty()) return text;
    return format("{}\n#error \"This file is tuned for one machine. Compile it with {}\"\n#endif\n", text,
                  fmt::join(instruction_flags, " "));
}

}  // namespace

Export make_export(const Request& request) {
    const runtime::ForksDeferred deferred;
    require_free_name(request.name, "");
    const Function& original = request.variants.at(0).program.functions[0];
    const Target target = standalone_target(request.target, original.location);
    const Machine machine = request.is_tuned ? host_machine() : portable_machine();
    std::vector<Program> variants;
    for (const Variant& variant : request.variants) variants.push_back(sealed(variant, variants.size()));
    Chooser chooser(request, variants);
    const Interface interface(request, chooser.entry);
    chooser.build(interface);
    Program whole{{chooser.entry}};
    for (size_t i = 0; i < variants.size(); i++) {
        std::ranges::copy(request.variants[i].is_cut
                              ? lower_kernels(variants[i], target, machine, request.verify)
                              : lower(variants[i], target, machine, request.verify),
                          std::back_inserter(whole.functions));
    }
    const codegen::Code code =
        codegen::print(whole, standalone_dialect(target.dialect(machine)), target.dispatchers);
    require_free_name(request.name, code.source);

    Export made{"", "", code.compile_flags, code.link_flags};
    made.link_flags.emplace_back("-lm");
    std::vector<std::string> instructions;
    std::ranges::copy_if(code.compile_flags, std::back_inserter(instructions),
                         [](const std::string& flag) { return flag.starts_with("-m"); });
    std::vector<std::string> flags{"-O2"};
    flags.insert(flags.end(), instructions.begin(), instructions.end());
    if (request.target == "openmp") {
        flags.emplace_back("-fopenmp");
        made.compile_flags.emplace_back("-fopenmp");
    }
    const std::string usage =
        format("Compile the source with {}, and link with {}.{}", fmt::join(flags, " "),
               fmt::join(made.link_flags, " "),
               request.target == "openmp" ? "\nWithout -fopenmp it uses one thread." : "");
    made.header = interface.header(usage);
    // The generated code's own first line names flags that the preamble makes needless.
    made.source = format("/* Generated by Thalweg. {} */\n{}{}{}{}\n{}\n{}{}", usage, preamble,
                         original.fastmath ? "" : exact_preamble, requirements(instructions),
                         code.source.substr(code.source.find('\n')), made.header, codegen::standalone_header,
                         interface.definition(chooser.tables));
    return made;
}

std::string build_library(const Export& made, const std::string& file_name) {
    toolchain::Recipe recipe{{made.source}, made.compile_flags, made.link_flags};
    recipe.link_flags.insert(recipe.link_flags.end(), {"-Xlinker", "-soname=" + file_name});
    const toolchain::TemporaryFolder folder;
    const toolchain::Compiler compiler =
        toolchain::find_compiler(toolchain::settings_from_environment().compiler);
    const std::optional<std::string> bytes = toolchain::read_file(toolchain::build(compiler, recipe, folder));
    if (!bytes) throw UserError("cannot read the library that the C compiler made");
    return *bytes;
}

}  // namespace thalweg::exporting
