#include "frontends/loops/counters.h"

#include <set>

#include "analysis/effects.h"
#include "analysis/linear.h"
#include "ir/rewrite.h"

namespace thalweg::c {
namespace {

// The constant that every subscript along the loop adds to its index, or 0.
int64_t common_offset(const Stmt& stmt, Expr index) {
    std::set<int64_t> offsets;
    for (const Memlet& memlet : effects_of(stmt).memlets) {
        for (const Expr subscript : memlet.element ? memlet.element->operands : Exprs()) {
            const Linear form = Linear::of(subscript);
            if (form.terms == Linear::of(index).terms) offsets.insert(form.offset);
        }
    }
    return offsets.size() == 1 ? *offsets.begin() : 0;
}

}  // namespace

Block restore_counters(const Block& body) {
    return rewrite(body, [](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        const int64_t offset = loop != nullptr ? common_offset(stmt, loop->index) : 0;
        if (offset != 1) return Block{stmt};
        const Block moved = substitute(loop->body, {{loop->index, loop->index - offset}});
        return Block{stmt.with(Loop{loop->index, loop->begin + offset, loop->end + offset, moved})};
    });
}

}  // namespace thalweg::c
