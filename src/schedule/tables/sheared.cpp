#include "schedule/tables/sheared.h"

#include "analysis/linear.h"

namespace thalweg::schedule {

// A diagonal may have far fewer cells than there are rows. The pitch is only that many, so the copy is flat.
// An odd number of whole vectors keeps the diagonals aligned alike, and in different sets of the cache.
void Sheared::declare(Builder& b) {
    constexpr int64_t round = 16;
    const Expr height = rows.end - rows.begin;
    const Expr longest = min(height, (columns.end - columns.begin) / std::abs(lag));
    const Expr odd = b.let((((longest + round) / (2 * round) * 2) + 1) * round, "pitch");
    // Loads would wait for stores that are nearly a multiple of 4 KB away.
    const int64_t quarter = 1024 / size_of(element.scalar());
    const Expr is_near = lt(quarter, odd) & lt((odd + (quarter / 2)) % (2 * quarter), quarter);
    pitch = b.let(odd + select(is_near, quarter, 0), "pitch");
    const Expr size =
        b.let(min(max(((diagonals.end - diagonals.begin) * pitch) + height, 0), max_extent), "size");
    copy = b.declare(element.scalar(), {size}, {}, source_name(element->name));
}

Expr Sheared::at(Expr its_row, Expr its_column) const {
    const Expr diagonal = Linear::of(its_column + (its_row * lag) - diagonals.begin).expr();
    return canonical_load(copy({(diagonal * pitch) + its_row - rows.begin}));
}

Expr Sheared::home(Expr its_row, Expr its_column) const {
    return canonical_load(substitute(element, {{row, its_row}, {column, its_column}}));
}

// In this form a copy is a transposition, which a target can make in tiles.
void Sheared::for_each_cell(Builder& b, const Span& some_rows, const Span& some_columns,
                            const std::function<void(Expr, Expr)>& body) const {
    const auto cells_of = [&](Expr its_row) {
        const Expr shift = its_row * lag;
        b.loop(
            max(some_columns.begin + shift, diagonals.begin), min(some_columns.end + shift, diagonals.end),
            [&](Expr diagonal) { body(its_row, diagonal - shift); }, Level::Map);
    };
    b.loop(some_rows.begin, some_rows.end, cells_of, Level::Map);
}

void Sheared::fill(Builder& b) const {
    for_each_cell(b, rows, columns, [&](Expr i, Expr j) { b.store(at(i, j), home(i, j)); });
}

}  // namespace thalweg::schedule
