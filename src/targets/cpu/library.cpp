// Library nodes on a CPU. A product of floats tries BLAS if it is large enough, and keeps its loops
// for when it is small, or when BLAS is missing or declines:
//
//     matmul(c, a, b)    =>    done = false
//                              if work >= least { blas_matmul(done, c, a, b) }
//                              if !done { the expansion }
#include <fmt/format.h>

#include <mutex>

#include "library/library.h"
#include "targets/cpu/foreign.h"
#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using codegen::blas_letter;
using codegen::Dispatch;
using codegen::Operand;
using codegen::Site;

// Below this many multiplications, calling BLAS takes longer than the loops.
constexpr int64_t least_blas_work = 400;

// Of c = a @ b.
Expr multiplications(const Container& c, const Container& a) {
    return c.shape[0] * c.shape[1] * a.shape[1];
}

std::optional<LibraryOperands> product_operands(const Lowering& lowering, const Stmt& stmt) {
    const auto* node = stmt.as<Library>();
    if (node == nullptr || node->node != Name("matmul")) return std::nullopt;
    LibraryOperands operands;
    for (const Name name : node->containers)
        operands.containers.push_back(lowering.around.aliases.container(name));
    return operands;
}

// A small product has no use for anything but vectors along its rows.
Block keep_inner_maps(const Block& block) {
    return rewrite(block, [](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || !loop->body.back().as<Loop>()) return Block{stmt};
        return Block{stmt.with(Loop{loop->index, loop->begin, loop->end, loop->body})};
    });
}

std::string needs_cell(const LibraryOperands& operands, Scalar type) {
    const bool suits = !operands.containers.empty() && operands.containers[0].shape.empty() &&
                       operands.containers[0].type == type;
    return suits ? "" : fmt::format("its first operand must be a single {}", to_string(type));
}

LibraryNode clear_node() {
    return {Name("clear"),
            [](const LibraryOperands& operands) {
                return operands.containers.size() == 1 ? "" : "it takes one container";
            },
            [](size_t /*position*/) { return true; },
            [](Builder& b, const LibraryOperands& operands) {
                const Container& array = operands.containers[0];
                b.maps(array.shape, [&](const Exprs& at) { b.store(array(at), integer(array.type, 0)); });
            }};
}

LibraryNode blas_matmul_node() {
    const auto verify = [](LibraryOperands operands) {
        std::string problem = needs_cell(operands, Scalar::Bool);
        if (!problem.empty()) return problem;
        operands.containers.erase(operands.containers.begin());
        problem = find_library_node(Name("matmul"))->verify(operands);
        const bool typed = !problem.empty() || blas_letter(operands.containers[0].type.scalar) != 0;
        return typed ? problem : "BLAS has no routine for this type";
    };
    return {Name("blas_matmul"), verify, [](size_t position) { return position < 2; },
            [](Builder& b, const LibraryOperands& operands) {
                b.store(operands.containers[0](), boolean(false));
            }};
}

Dispatch dispatch_product(const Site& site, bool threaded) {
    const Container& result = site.ir.containers[1];
    const Scalar type = result.type.scalar;
    Dispatch dispatch{fmt::format("*{} = runtime->matmul('{}', {}, {:d});", site.operands[0].data.text,
                                  blas_letter(type), spell_arrays(site, 1), threaded)};
    dispatch.instrumentation = {
        "OpenBLAS", {{"flops", multiplications(result, site.ir.containers[2]) * (is_complex(type) ? 8 : 2)}}};
    return dispatch;
}

Dispatch dispatch_nonzero(const Site& site) {
    Dispatch dispatch{fmt::format("runtime->nonzero({});", spell_arrays(site))};
    dispatch.instrumentation = {"runtime", {{"elements", product(site.ir.containers[0].shape)}}};
    return dispatch;
}

Dispatch call_kernel(const char* name, int variant, const Site& site, bool threaded) {
    Dispatch dispatch{fmt::format("runtime->{}({}, {}, {:d});", name, variant, spell_arrays(site), threaded)};
    dispatch.instrumentation.implementation = "runtime";
    return dispatch;
}

codegen::Dispatchers::value_type factorisation(const char* name, bool threaded) {
    return {Name(name), [=](const Site& site) {
                return call_kernel(name, is_complex(site.ir.containers[0].type.scalar) ? 1 : 0, site,
                                   threaded);
            }};
}

codegen::Dispatchers::value_type sorting(const char* name, size_t keys_at, bool threaded) {
    return {Name(name), [=](const Site& site) {
                return call_kernel(name, size_of(site.ir.containers[keys_at].type.scalar), site, threaded);
            }};
}

Dispatch dispatch_prefetch(const Site& site) {
    return {fmt::format("__builtin_prefetch({} + {}{});", site.operands[0].data.text, site.arguments[0].text,
                        site.arguments.size() > 1 ? ", 1" : "")};
}

Dispatch dispatch_clear(const Site& site, bool threaded) {
    const Operand& array = site.operands[0];
    Dispatch dispatch{fmt::format("runtime->clear({}, sizeof({}) * ({}), {:d});", array.data.text,
                                  array.data.c_type, fmt::join(array.shape, ") * ("), threaded)};
    dispatch.instrumentation = {"runtime", {{"elements", product(site.ir.containers[0].shape)}}};
    return dispatch;
}

}  // namespace

Block expand_exact_products(Lowering& lowering, const Block& body) {
    return rewrite(body, [&](const Stmt& stmt) {
        const auto operands = product_operands(lowering, stmt);
        if (!operands || blas_letter(operands->containers[0].type.scalar) != 0) return Block{stmt};
        Builder b(lowering.names, stmt->location);
        find_library_node(Name("matmul"))->expand(b, *operands);
        return b.finish();
    });
}

Block choose_blas(Lowering& lowering, const Block& body) {
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        const auto operands = product_operands(lowering, stmt);
        if (!operands) return Block{stmt};
        Builder b(lowering.names, stmt->location);
        Block loops =
            keep_inner_maps(b.collect([&] { find_library_node(Name("matmul"))->expand(b, *operands); }));
        const Expr large =
            le(least_blas_work, multiplications(operands->containers[0], operands->containers[1]));
        if (lowering.around.facts.proves(~large)) return loops;
        const Expr done = declare_on_stack(b, Scalar::Bool, {}, "done")();
        std::vector<Name> containers = stmt.as<Library>()->containers;
        containers.insert(containers.begin(), done->name);
        b.store(done, boolean(false));
        b.branch(large, [&] { b.emit(Library{Name("blas_matmul"), {}, containers}); });
        b.branch(~done, [&] { b.append(loops); });
        lowering.context.remark(stmt->location, "the matrix product calls BLAS unless it is small");
        return b.finish();
    });
}

codegen::Dispatchers runtime_dispatchers(bool threaded) {
    static std::once_flag registered;
    std::call_once(registered, [] {
        register_library_node(clear_node());
        register_library_node(blas_matmul_node());
    });
    codegen::Dispatchers all{
        {Name("nonzero"), dispatch_nonzero},
        {Name("clear"), [threaded](const Site& site) { return dispatch_clear(site, threaded); }},
        {Name("prefetch"), dispatch_prefetch},
        factorisation("cholesky", threaded),
        factorisation("lu", threaded),
        factorisation("lu_solve", threaded),
        sorting("sort", 0, threaded),
        sorting("select_ranks", 0, threaded),
        sorting("argsort", 1, threaded),
        {Name("blas_matmul"), [threaded](const Site& site) { return dispatch_product(site, threaded); }}};
    all.merge(foreign_dispatchers(threaded));
    return all;
}

}  // namespace thalweg::cpu
