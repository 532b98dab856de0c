#include "schedule/tables/registers.h"

#include <algorithm>

#include "analysis/overwrites.h"
#include "schedule/diagonals.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t most_lanes = 64;
constexpr int64_t most_copies = 16;

void emit_tile(Builder& b, const Steps& steps, const Exprs& rows, const Exprs& columns, const Span& depth) {
    std::vector<ExprMap> cells;
    Builder after(b.names, b.location);
    for (const Expr row : rows) {
        for (const Expr column : columns) {
            ExprMap cell{{steps.row, row}, {steps.column, column}};
            for (const Expr place : steps.places) {
                const Expr home = canonical_load(substitute(place, cell));
                const Held held = hold(b, home, place, steps.step);
                after.branch(held.is_written, [&] { after.store(home, held.own); });
                cell[place] = held.own;
            }
            cells.push_back(cell);
        }
    }
    b.loop(depth.begin, depth.end, [&](Expr index) {
        for (ExprMap& cell : cells) {
            cell[steps.depth] = index;
            b.append(substitute(clone(steps.step, b.names), cell));
        }
    });
    b.append(after.finish());
}

}  // namespace

Held hold(Builder& b, Expr first, Expr place, const Block& body) {
    first = b.let(first, "first");
    const Expr own = b.declare_register(place.type(), "cell");
    b.store(own, first);
    return {own, is_always_written(body, place) ? boolean(true) : differs(own, first)};
}

Exprs written_places(const Effects& effects, const Surroundings& around) {
    Exprs places;
    for (const Memlet& write : effects.memlets) {
        if (!write.writes() || std::ranges::count(places, write.element) > 0) continue;
        const std::string name = source_name(write.container);
        for (const Memlet& other : effects.memlets) {
            if (!around.aliases.may_overlap(write.container, other.container)) continue;
            need(other.container == write.container, name + " may share memory with another array");
            need(other.element && !other.element->mask && other.element.type().lanes == 1,
                 name + " is not used element by element");
            need(!other.writes() || other.element == write.element,
                 "a cell writes " + name + " in two places");
        }
        need(!write.element->operands.empty(), "the cells share the variable " + name);
        places.push_back(write.element);
    }
    need(!places.empty(), "it writes no table");
    return places;
}

RegisterTile RegisterTile::of(const Exprs& arguments, size_t first) {
    return {constant_between(arguments[first], 1, most_lanes, "the number of lanes"),
            constant_between(arguments[first + 1], 1, most_copies, "the tile's height"),
            constant_between(arguments[first + 2], 1, most_copies, "the tile's width")};
}

// A last strip repeats its last row, which stores the same values twice.
void emit_in_tiles(Builder& b, const Steps& steps, const Span& rows, const Span& columns, const Span& depth,
                   const RegisterTile& tile) {
    const int64_t width = tile.lanes * tile.vectors;
    const Expr rest =
        tile.vectors == 1
            ? columns.begin
            : b.let(columns.begin + (max(columns.end - columns.begin, 0) / width * width), "rest");
    const auto emit_strip = [&](Expr top) {
        Exprs strip{top};
        while (std::ssize(strip) < tile.rows)
            strip.push_back(b.let(min(top + std::ssize(strip), rows.end - 1), "row"));
        const auto emit_vectors = [&](Expr left, Expr lanes, int64_t vectors) {
            const auto emit_lane = [&](Expr lane) {
                Exprs own;
                while (std::ssize(own) < vectors) own.push_back(left + lane + (std::ssize(own) * tile.lanes));
                emit_tile(b, steps, strip, own, depth);
            };
            b.loop(0, lanes, emit_lane, Level::Vector);
        };
        const auto whole = [&](Expr left) { emit_vectors(left, tile.lanes, tile.vectors); };
        const auto single = [&](Expr left) { emit_vectors(left, min(columns.end - left, tile.lanes), 1); };
        if (tile.vectors > 1) b.loop(columns.begin, rest, whole, Level::Serial, width);
        b.loop(rest, columns.end, single, Level::Serial, tile.lanes);
    };
    b.loop(rows.begin, rows.end, emit_strip, Level::Serial, tile.rows);
}

}  // namespace thalweg::schedule
