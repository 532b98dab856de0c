// Decides where each value lives, and tells the runtime what the host and the device are about to use.

#include <algorithm>

#include "analysis/nests.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/passes.h"
#include "targets/gpu/placement/statements.h"
#include "targets/gpu/placement/steps.h"

namespace thalweg::gpu {
namespace {

bool is_payoff(const Stmt& stmt) {
    return is_node(stmt, "pays");
}

// The entry has work that is done once, so recursion goes to a copy of it.
Program without_calls_of_entry(Program program) {
    const Name entry = program.functions[0].name;
    Function copy = program.functions[0];
    while (std::ranges::count(program.functions, copy.name, &Function::name) > 0)
        copy.name = Name(copy.name.text() + "_again");
    program.functions.push_back(copy);
    bool is_called = false;
    for (Function& function : program.functions) {
        function.body = rewrite(function.body, [&](const Stmt& stmt) {
            if (stmt.as<Call>() == nullptr || stmt.as<Call>()->function != entry) return Block{stmt};
            is_called = true;
            Call call = *stmt.as<Call>();
            call.function = copy.name;
            return Block{stmt.with(call)};
        });
    }
    if (!is_called) program.functions.pop_back();
    return program;
}

// The host takes the iterations of a map in order, which lets them share cells.
Block with_serial_launches(const Block& block) {
    return rewrite(block, [](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        const auto may_launch = [](const Stmt& inner) {
            return is_launch(inner) || inner.as<Call>() != nullptr;
        };
        if (loop == nullptr || !loop->is_map() || !has_statement(loop->body, may_launch)) return Block{stmt};
        Loop serial = *loop;
        serial.level = Level::Serial;
        return Block{stmt.with(serial)};
    });
}

// Takes the estimate out of the entry, and makes one if there is none.
Stmt take_payoff(Program& program, PassContext& context) {
    Block& body = program.functions[0].body;
    const auto found = std::ranges::find_if(body, is_payoff);
    Stmt payoff = found != body.end() ? *found : estimate_payoff(program);
    std::erase_if(body, is_payoff);
    const auto launches = [](const Function& function) { return has_statement(function.body, is_kernel); };
    if (std::ranges::any_of(program.functions, launches)) return payoff;
    context.remark(payoff->location, "stays on the host: nothing in it became a kernel");
    return payoff.with(Library{Name("pays"), Exprs(3, number(Scalar::F64, 0))});
}

void open_entry(Function& entry, const Stmt& payoff) {
    NameSource names(entry);
    Builder b(names, entry.location);
    b.emit(*payoff.as<Library>());
    for (const ArrayParameter& array : entry.arrays)
        b.emit(Library{Name("attach"), {}, {array.container.name}});
    b.append(entry.body);
    entry.body = b.finish();
}

}  // namespace

Program note_work(const Program& program, const Target& target, PassContext& context) {
    Program noted = without_calls_of_entry(program);
    // The host has BLAS for a product, whose loops would overstate its work.
    Target host = target;
    host.dispatchers.try_emplace(Name("matmul"));
    const Expr work = estimate_all_work(expand_library_nodes(host).run(noted, context));
    const Expr none = number(Scalar::F64, 0);
    Function& entry = noted.functions[0];
    entry.body.insert(entry.body.begin(),
                      Stmt({Library{Name("pays"), {work, none, none}}, entry.location, {}}));
    return noted;
}

Program prepare_placement(const Program& program) {
    Program prepared = without_calls_of_entry(program);
    const Stmt estimate = estimate_payoff(prepared);
    Library payoff = *estimate.as<Library>();
    Function& entry = prepared.functions[0];
    // The padding and bookkeeping of finished kernels save the host nothing.
    if (const auto noted = std::ranges::find_if(entry.body, is_payoff); noted != entry.body.end()) {
        payoff.arguments[0] = min(payoff.arguments[0], noted->as<Library>()->arguments[0]);
        entry.body.erase(noted);
    }
    entry.body = mark_overwrites(entry);
    entry.body.insert(entry.body.begin(), estimate.with(payoff));
    return prepared;
}

Program place_data(const Program& program, const Plan& plan, PassContext& context) {
    Program placed = without_calls_of_entry(program);
    const Stmt payoff = take_payoff(placed, context);
    for (Function& function : placed.functions) function.body = with_serial_launches(function.body);
    placed = make_cells(merge_small_kernels(move_scalar_statements(std::move(placed), plan)));
    placed = insert_transfers(std::move(placed), plan, context);
    open_entry(placed.functions[0], payoff);
    return placed;
}

}  // namespace thalweg::gpu
