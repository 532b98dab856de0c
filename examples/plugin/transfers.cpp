// The lowering pass that makes a job of each formula, and the dispatchers that print the job's commands.
//
//     library abacus_formula(y, x; ...)     =>     library abacus_upload(x; 1)
//                                                  library abacus_formula(y, x; ...)
//                                                  library abacus_download(y, done)
//                                                  check done[] else MemoryError(...)
#include <algorithm>

#include "parts.h"
#include "targets/lowering.h"

namespace abacus {
namespace {

const Name upload_name("abacus_upload");
const Name download_name("abacus_download");

Block make_job(Lowering& lowering, const Stmt& stmt) {
    const auto* formula = stmt.as<Library>();
    if (formula == nullptr || formula->node != formula_name) return {stmt};
    Builder b(lowering.names, stmt->location);
    for (int rod = 0; rod < std::ssize(formula->containers); rod++) {
        const bool is_read = std::ranges::count(formula->arguments, Expr(rod)) > 0;
        if (is_read) b.emit(Library{upload_name, {rod}, {formula->containers[rod]}});
    }
    b.append({stmt});
    const Container done{b.names.fresh("done"), Scalar::Bool, {}, {}, Space::Stack};
    b.emit(Declare{done});
    b.emit(Library{download_name, {}, {formula->containers[0], done.name}});
    // The front end raises this at the loop's line.
    b.emit(Check{done(), Name("MemoryError"), "Abacus has no room for the vectors"});
    return b.finish();
}

// The code, with what it needs to compile and link. Generated code includes no header.
codegen::Dispatch calling_runtime(std::string code) {
    return {.code = std::move(code),
            .globals = {"struct abacus_step { int code; double number; };\n"
                        "void abacus_upload(int, const double*, long long, long long);\n"
                        "void abacus_run(const struct abacus_step*, int, long long);\n"
                        "int abacus_download(double*, long long, long long);"},
            .link_flags = {"-L" ABACUS_FOLDER, "-Wl,-rpath," ABACUS_FOLDER, "-labacus"}};
}

std::string vector_of(const codegen::Operand& operand) {
    return operand.data.text + ", " + operand.shape[0] + ", " + operand.strides[0];
}

codegen::Dispatch print_upload(const codegen::Site& site) {
    return calling_runtime("abacus_upload(" + site.arguments[0].text + ", " + vector_of(site.operands[0]) +
                           ");");
}

codegen::Dispatch print_formula(const codegen::Site& site) {
    std::string steps;
    for (const codegen::Value& step : site.arguments)
        steps +=
            "{" + (step.type == Scalar::F64 ? std::to_string(ABACUS_NUMBER) + ", " : "") + step.text + "}, ";
    return calling_runtime("abacus_run((const struct abacus_step[]){" + steps + "}, " +
                           std::to_string(site.arguments.size()) + ", " + site.operands[0].shape[0] + ");");
}

codegen::Dispatch print_download(const codegen::Site& site) {
    return calling_runtime("*" + site.operands[1].data.text + " = abacus_download(" +
                           vector_of(site.operands[0]) + ");");
}

auto taking_vector(size_t containers, size_t arguments) {
    return [=](const LibraryOperands& operands) {
        const bool suits = operands.containers.size() == containers &&
                           operands.arguments.size() == arguments && operands.containers[0].shape.size() == 1;
        return suits ? "" : "it has the wrong operands";
    };
}

}  // namespace

// The interpreter has one memory, so there the transfers do nothing and never fail.
std::vector<LibraryNode> transfer_nodes() {
    const auto succeed = [](Builder& b, const LibraryOperands& operands) {
        b.store(operands.containers[1](), boolean(true));
    };
    return {{upload_name, taking_vector(1, 1), [](size_t) { return false; },
             [](Builder&, const LibraryOperands&) {}},
            {download_name, taking_vector(2, 0), [](size_t) { return true; }, succeed}};
}

Pass add_transfers(const Machine& machine) {
    return on_functions("add-transfers", machine, [](Lowering& lowering, const Block& body) {
        return lowering.rewrite(body, [&](const Stmt& stmt) { return make_job(lowering, stmt); });
    });
}

codegen::Dispatchers dispatchers() {
    return {{upload_name, print_upload}, {formula_name, print_formula}, {download_name, print_download}};
}

}  // namespace abacus
