#include "library/nodes.h"

namespace thalweg {

LibraryNode prefetch_node() {
    const auto verify = [](const LibraryOperands& operands) -> std::string {
        const bool suits = operands.containers.size() == 1 && operands.arguments.size() == 1 &&
                           operands.arguments[0].type() == Scalar::I64;
        return suits ? "" : "it takes a container and an i64";
    };
    return {Name("prefetch"), verify, [](size_t /*position*/) { return false; },
            [](Builder& /*b*/, const LibraryOperands& /*operands*/) {}};
}

}  // namespace thalweg
