// Sorting of rows of keys. The loops here state the result in the fewest words, in quadratic time.
#include "library/nodes.h"

namespace thalweg {
namespace {

bool is_adjacent(const Container& container, size_t rank) {
    return container.shape.size() == rank && container.strides.back() == Expr(1);
}

void expand_sort(Builder& b, const LibraryOperands& operands) {
    const Container& keys = operands.containers[0];
    b.maps({keys.shape[0]}, [&](const Exprs& row) {
        b.loop(0, keys.shape[1], [&](Expr i) {
            b.loop(0, i, [&](Expr j) {
                const Expr early = b.let(keys({row[0], j}));
                const Expr late = b.let(keys({row[0], i}));
                b.store(keys({row[0], j}), min(early, late));
                b.store(keys({row[0], i}), max(early, late));
            });
        });
    });
}

void expand_argsort(Builder& b, const LibraryOperands& operands) {
    const Container& keys = operands.containers[1];
    b.loop(0, keys.shape[0], [&](Expr row) {
        b.loop(0, keys.shape[1], [&](Expr i) {
            const Expr rank = b.declare_register(Scalar::I64, "rank");
            const Expr key = b.let(keys({row, i}));
            b.store(rank, 0);
            b.loop(0, keys.shape[1], [&](Expr j) {
                const Expr other = keys({row, j});
                b.store(rank, rank + cast(Scalar::I64, select(lt(j, i), le(other, key), lt(other, key))));
            });
            b.store(operands.containers[0]({row, b.let(rank)}), i);
        });
    });
}

// The keys are at position `keys_at`. If `other_rank` is not 0, there is also an operand of i64.
LibraryNode node_of(const char* name, size_t keys_at, size_t other_rank,
                    void (*expand)(Builder&, const LibraryOperands&)) {
    const auto verify = [=](const LibraryOperands& operands) -> std::string {
        const std::vector<Container>& all = operands.containers;
        if (all.size() != (other_rank == 0 ? 1 : 2) || !operands.arguments.empty())
            return "it has the wrong number of operands";
        const Scalar type = all[keys_at].type.scalar;
        if (!is_adjacent(all[keys_at], 2) || !is_unsigned(type) || size_of(type) == 1)
            return "its keys must be a matrix of u16, u32 or u64 whose last stride is 1";
        if (other_rank == 0) return "";
        const Container& other = all[1 - keys_at];
        const bool suits = other.type == Scalar::I64 && is_adjacent(other, other_rank);
        return suits ? ""
                     : "it takes a vector of ranks or a matrix of positions, of i64, whose last stride is 1";
    };
    return {Name(name), verify, [](size_t position) { return position == 0; }, expand};
}

}  // namespace

std::vector<LibraryNode> sorting_nodes() {
    return {node_of("sort", 0, 0, expand_sort), node_of("select_ranks", 0, 1, expand_sort),
            node_of("argsort", 1, 2, expand_argsort)};
}

}  // namespace thalweg
