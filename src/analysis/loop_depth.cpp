#include "analysis/loop_depth.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace thalweg {

int loop_depth(const Block& block, const std::function<int(const Library&)>& hidden) {
    int deepest = 0;
    for (const Stmt& stmt : block) {
        const int own = stmt.as<Loop>() != nullptr || stmt.as<While>() != nullptr ? 1 : 0;
        for_each_block(
            stmt, [&](const Block& inner) { deepest = std::max(deepest, own + loop_depth(inner, hidden)); });
        if (hidden && stmt.as<Library>() != nullptr) deepest = std::max(deepest, hidden(*stmt.as<Library>()));
    }
    return deepest;
}

}  // namespace thalweg
