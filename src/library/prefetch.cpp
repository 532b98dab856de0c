#include "library/nodes.h"

namespace thalweg {

LibraryNode prefetch_node() {
    const auto verify = [](const LibraryOperands& operands) -> std::string {
        const Exprs& arguments = operands.arguments;
        const bool suits = operands.containers.size() == 1 && !arguments.empty() &&
                           arguments[0].type() == Scalar::I64 &&
                           (arguments.size() == 1 || (arguments.size() == 2 && is_true(arguments[1])));
        return suits ? "" : "it takes a container, an i64, and true if the element will be written";
    };
    return {Name("prefetch"), verify, [](size_t /*position*/) { return false; },
            [](Builder& /*b*/, const LibraryOperands& /*operands*/) {}};
}

}  // namespace thalweg
