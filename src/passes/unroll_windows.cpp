// Unrolls the short loops with which scalar code walks the window around an element:
//
//     s = 0                                        s = 0
//     for d in -1..2 { s = s + a[i + d] }    =>    s = s + a[i - 1]; s = s + a[i]; s = s + a[i + 1]
//
// The stencil then has the form that slices give it, and tests on d and on the type of s fold away. A
// window that is only part of a longer sum, as in a convolution over channels, stays a contraction.
#include <algorithm>

#include "analysis/nests.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr int64_t max_trips = 9;
constexpr int64_t max_elements = 27;
constexpr int64_t max_statements = 800;

// 0 unless it is a short serial loop that always runs to its end.
int64_t trips_of(const Stmt& stmt) {
    const auto* loop = stmt.as<Loop>();
    if (loop == nullptr || loop->is_map() || loop->step != 1 || leaves(loop->body, stmt->label)) return 0;
    const auto is_near = [](Expr bound) {
        return as_integer(bound) && std::abs(*as_integer(bound) / 2) < max_trips;
    };
    if (!is_near(loop->begin) || !is_near(loop->end)) return 0;
    const int64_t trips = *as_integer(loop->end) - *as_integer(loop->begin);
    return trips > 1 && trips <= max_trips ? trips : 0;
}

// How often the innermost statements run, or more than the limit if they are not all in such loops.
int64_t elements_of(const Block& block) {
    int64_t most = 1;
    for (const Stmt& stmt : block) {
        int64_t inner = 1;
        for_each_block(stmt, [&](const Block& body) { inner = std::max(inner, elements_of(body)); });
        const bool repeats = stmt.as<Loop>() || stmt.as<While>() || stmt.as<Library>() || stmt.as<Call>();
        const int64_t trips = repeats ? trips_of(stmt) : 1;
        most = std::max(most, trips == 0 ? max_elements + 1 : std::min(trips * inner, max_elements + 1));
    }
    return most;
}

class Unroller {
public:
    Unroller(const Function& function, PassContext& context) : context_(context), names_(function) {}

    // `indices` are those of the loops around the block.
    Block block(const Block& input, const Exprs& indices) {
        Block result;
        std::unordered_set<Name> registers;
        for (const Stmt& stmt : input) {
            if (const auto* declare = stmt.as<Declare>();
                declare != nullptr && declare->container.space == Space::Register)
                registers.insert(declare->container.name);
            if (is_window(stmt, indices, registers)) {
                context_.remark(stmt->location, "unrolled, as it walks a small window");
                std::ranges::copy(unrolled(stmt), std::back_inserter(result));
                continue;
            }
            Exprs inner = indices;
            if (const auto* loop = stmt.as<Loop>()) inner.push_back(loop->index);
            result.push_back(map_blocks(stmt, [&](const Block& body) { return block(body, inner); }));
        }
        return result;
    }

private:
    static bool is_window(const Stmt& stmt, const Exprs& indices, const std::unordered_set<Name>& registers) {
        if (trips_of(stmt) == 0) return false;
        const int64_t elements = elements_of({stmt});
        if (elements > max_elements ||
            elements * static_cast<int64_t>(count_statements({stmt})) > max_statements)
            return false;
        const Effects effects = effects_of(stmt);
        const auto slides = [&](Expr subscript) {
            return contains(subscript, [&](Expr part) { return std::ranges::count(indices, part) > 0; }) &&
                   contains(subscript, [&](Expr part) { return effects.locals.contains(part); });
        };
        bool any_slides = false;
        for (const Memlet& memlet : effects.memlets) {
            if (memlet.writes() && !registers.contains(memlet.container)) return false;
            any_slides =
                any_slides || (memlet.element && std::ranges::any_of(memlet.element->operands, slides));
        }
        return any_slides;
    }

    Block unrolled(const Stmt& nest) {
        return rewrite({nest}, [&](const Stmt& stmt) {
            const auto* loop = stmt.as<Loop>();
            if (loop == nullptr) return Block{stmt};
            Block copies;
            for (int64_t trip = 0; trip < trips_of(stmt); trip++) {
                copies.push_back(stmt.with(
                    Sequence{clone(substitute(loop->body, {{loop->index, loop->begin + trip}}), names_)}));
            }
            return copies;
        });
    }

    PassContext& context_;
    NameSource names_;
};

}  // namespace

Function unroll_windows(const Function& function, PassContext& context) {
    Function result = function;
    result.body = Unroller(function, context).block(function.body, {});
    return result;
}

}  // namespace thalweg
