#include "targets/gpu/nodes.h"

#include <algorithm>
#include <mutex>

#include "library/library.h"
#include "targets/gpu/products/instructions.h"

namespace thalweg::gpu {
namespace {

std::function<std::string(const LibraryOperands&)> taking(size_t containers, size_t arguments) {
    return [=](const LibraryOperands& operands) -> std::string {
        const bool suits = operands.containers.size() == containers && operands.arguments.size() == arguments;
        return suits ? "" : "it has the wrong number of operands";
    };
}

// The interpreter has one memory, so these do nothing there.
LibraryNode bookkeeping(const char* name, size_t containers, size_t arguments) {
    return {Name(name), taking(containers, arguments), [](size_t /*position*/) { return false; },
            [](Builder& /*b*/, const LibraryOperands& /*operands*/) {}};
}

// As if there were no BLAS, which leaves the product to the kernels behind the node.
void expand_matmul(Builder& b, const LibraryOperands& operands) {
    const Container& done = operands.containers[0];
    b.store(done(Exprs(done.shape.size(), 0)), boolean(false));
}

void expand_shuffle(Builder& b, const LibraryOperands& operands) {
    const Container& to = operands.containers[0];
    const Expr distance = operands.arguments[0];
    const Expr width = operands.arguments[1];
    b.map(to.shape[0], [&](Expr t) {
        b.store(to({t}),
                operands.containers[1]({select(lt((t % width) + distance, width), t + distance, t)}));
    });
}

}  // namespace

void register_nodes() {
    register_instructions();
    static std::once_flag once;
    std::call_once(once, [] {
        register_library_node(bookkeeping("pays", 0, 3));
        register_library_node(bookkeeping("attach", 1, 0));
        register_library_node(bookkeeping("overwrites", 1, 0));
        register_library_node(bookkeeping("to_device", 1, 1));
        register_library_node(bookkeeping("to_host", 1, 1));
        register_library_node(bookkeeping("element_to_host", 1, 2));
        register_library_node({Name("device_matmul"), taking(4, 0),
                               [](size_t position) { return position < 2; }, expand_matmul});
        register_library_node({Name("shuffle_down"), taking(2, 2),
                               [](size_t position) { return position == 0; }, expand_shuffle});
    });
}

}  // namespace thalweg::gpu
