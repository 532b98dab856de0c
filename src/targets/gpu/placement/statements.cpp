#include "targets/gpu/placement/statements.h"

#include <algorithm>

#include "targets/gpu/kernel.h"

namespace thalweg::gpu {

bool is_node(const Stmt& stmt, const char* name) {
    return stmt.as<Library>() != nullptr && stmt.as<Library>()->node.text() == name;
}

bool is_launch(const Stmt& stmt) {
    return is_kernel(stmt) || is_node(stmt, "device_matmul");
}

bool is_loop(const Stmt& stmt) {
    return stmt.as<Loop>() != nullptr || stmt.as<While>() != nullptr;
}

bool is_small(const Container& container) {
    constexpr int64_t most_elements = 64;
    return as_integer(product(container.shape)).value_or(max_extent) <= most_elements;
}

Block rewrite_host(const Block& block, const std::function<Block(const Stmt&)>& change) {
    Block result;
    const auto descend = [&](const Block& inner) { return rewrite_host(inner, change); };
    for (const Stmt& stmt : block)
        std::ranges::move(change(is_kernel(stmt) ? stmt : map_blocks(stmt, descend)),
                          std::back_inserter(result));
    return result;
}

Block joined(Block first, const Block& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Tasklet without_update(const Tasklet& tasklet) {
    if (!tasklet.combiner) return tasklet;
    return {tasklet.targets, combine(*tasklet.combiner, tasklet.targets, tasklet.values)};
}

Stmt with_test_inside(const Stmt& loop, Block start, Expr condition, const Block& body, NameSource& names) {
    const Name label = loop->label ? loop->label : names.fresh("loop");
    Builder b(names, loop->location);
    b.branch(~condition, [&] { b.emit(Exit{label}); });
    return Stmt(
        {While{boolean(true), joined(joined(std::move(start), b.finish()), body)}, loop->location, label});
}

}  // namespace thalweg::gpu
