// The nodes sort, select_ranks and argsort as a stable merge sort. A block sorts a tile in shared memory:
// several short rows, or a piece of a long one. Each further kernel merges pairs of sorted runs into the
// other of two buffers, a tile of the result for each block. In every merge an element finds its place by
// counting, in a binary search, the elements of the other run that come before it.
//
// Inside a map, where no kernel can start, a row goes through a bitonic network of maps instead.
#include <algorithm>
#include <array>
#include <bit>

#include "targets/gpu/kernel.h"
#include "targets/gpu/passes.h"

namespace thalweg::gpu {
namespace {

constexpr int most_per_thread = 8;

Expr power_of_two(Expr exponent) {
    return apply(Op::Shl, {1, exponent});
}

Expr shifted_right(Expr value, Expr bits) {
    return apply(Op::Shr, {value, bits});
}

// How often `width` must double to reach `length`.
Expr doublings(Builder& b, Expr width, Expr length) {
    const Expr count = b.declare_register(Scalar::I64, "doublings");
    b.store(count, 0);
    b.emit(While{lt(apply(Op::Shl, {width, count}), length), b.collect([&] { b.store(count, count + 1); })});
    return b.let(count, "doublings");
}

// How many of the numbers below `count`, which is below 2^bits, come before the first that fails the test.
Expr count_leading(Builder& b, Expr count, Expr bits, const std::function<Expr(Expr)>& test) {
    const Expr found = b.declare_register(Scalar::I64, "found");
    b.store(found, 0);
    b.loop(0, bits, [&](Expr done) {
        const Expr probe = b.let(found + power_of_two(bits - 1 - done), "probe");
        b.branch(le(probe, count), [&] { b.store(found, select(test(probe - 1), probe, found)); });
    });
    return b.let(found, "found");
}

// Of equal keys, those of the left run go first.
Expr precedes(Expr other, Expr key, Expr is_left) {
    return lt(other, key) | (~is_left & eq(other, key));
}

class Sorter {
public:
    // Without `positions`, the keys are sorted in place.
    Sorter(Builder& b, const Plan& plan, const Container& keys, const Container* positions)
        : b_(b),
          plan_(plan),
          keys_(keys),
          positions_(positions),
          rows_(keys.shape[0]),
          length_(keys.shape[1]) {
        const int bytes = 2 * (size_of(keys.type.scalar) + (positions != nullptr ? size_of(Scalar::I32) : 0));
        tile_ = plan.block * most_per_thread;
        while (tile_ > plan.block && int64_t{tile_} * bytes > plan.shared_bytes) tile_ /= 2;
    }

    void run() {
        merges_ = doublings(b_, tile_, length_);
        tiles_ = b_.let(ceiling_quotient(length_, tile_), "tiles");
        const Exprs spare{b_.let(select(lt(0, merges_), rows_, 0), "rows"), length_};
        const auto like = [&](const Container& array) {
            return b_.declare(array.type.scalar, spare, {}, "spare");
        };
        sides_[0].keys = positions_ != nullptr ? like(keys_) : keys_;
        sides_[1].keys = like(keys_);
        if (positions_ != nullptr) {
            sides_[0].positions = *positions_;
            sides_[1].positions = like(*positions_);
        }
        sort_tiles();
        b_.loop(0, merges_, [&](Expr done) { merge_runs(done); });
    }

private:
    // The last merge ends in the first side.
    struct Side {
        Container keys;
        Container positions;
    };

    // Runs `body` with the side that holds the runs when this many merges are left, and with the other.
    void with_sides(Expr left, const std::function<void(const Side&, const Side&)>& body) {
        b_.branch(eq(left & 1, 0), [&] { body(sides_[0], sides_[1]); }, [&] { body(sides_[1], sides_[0]); });
    }

    void each_place(Team& team, Expr count, const std::function<void(Expr)>& body) {
        team.each([&](Expr t) {
            b_.loop(0, tile_ / team.threads, [&](Expr k) {
                const Expr place = b_.let((k * team.threads) + t, "place");
                b_.branch(lt(place, count), [&] { body(place); });
            });
        });
    }

    // Which of a tile's rows has this place.
    Expr row_of(Expr place, Expr length) {
        return b_.let(cast(Scalar::I64, cast(Scalar::U32, place) / cast(Scalar::U32, length)), "row");
    }

    void sort_tiles() {
        const Expr piece = b_.let(min(length_, tile_), "piece");
        const Expr rows_in_tile = b_.let(Expr(tile_) / piece, "rows");
        const Expr levels = doublings(b_, 1, piece);
        const Expr groups = b_.let(ceiling_quotient(rows_, rows_in_tile), "groups");
        emit_kernel(b_, plan_, groups * tiles_, plan_.block, [&](Team& team) {
            const Exprs own = unflatten(b_, team.block, {groups, tiles_});
            const Expr top = b_.let(own[0] * rows_in_tile, "top");
            const Expr first = b_.let(own[1] * tile_, "first");
            const Expr length = b_.let(min(length_ - first, tile_), "length");
            const Expr count = b_.let(min(rows_ - top, rows_in_tile) * length, "count");
            const auto element = [&](Expr place) {
                const Expr row = row_of(place, length);
                return Exprs{top + row, first + place - (row * length)};
            };
            Side tile{team.shared(keys_.type.scalar, {2, tile_}, "keys")};
            if (positions_ != nullptr) tile.positions = team.shared(Scalar::I32, {2, tile_}, "origins");
            each_place(team, count, [&](Expr place) {
                const Exprs at = element(place);
                b_.store(tile.keys({0, place}), keys_(at));
                if (positions_ != nullptr)
                    b_.store(tile.positions({0, place}), cast(Scalar::I32, at[1] - first));
            });
            b_.loop(0, levels, [&](Expr level) {
                each_place(team, count, [&](Expr place) { merge_in_tile(tile, place, length, level); });
            });
            each_place(team, count,
                       [&](Expr place) { store_sorted(tile, {levels & 1, place}, element(place), first); });
        });
    }

    void merge_in_tile(const Side& tile, Expr place, Expr length, Expr level) {
        const Expr from = level & 1;
        const Expr start = b_.let(row_of(place, length) * length, "start");
        const Expr width = b_.let(power_of_two(level), "width");
        const Expr run = b_.let(shifted_right(place - start, level), "run");
        const Expr is_left = b_.let(eq(run & 1, 0), "is_left");
        const Expr other = b_.let(select(is_left, run + 1, run - 1) * width, "other");
        const Expr key = b_.let(tile.keys({from, place}), "key");
        const Expr passed = count_leading(b_, min(length - other, width), level + 1, [&](Expr k) {
            return precedes(tile.keys({from, start + other + k}), key, is_left);
        });
        const Expr to = b_.let(place + passed - select(is_left, 0, width), "to");
        b_.store(tile.keys({1 - from, to}), key);
        if (positions_ != nullptr) b_.store(tile.positions({1 - from, to}), tile.positions({from, place}));
    }

    void store_sorted(const Side& tile, const Exprs& place, const Exprs& at, Expr first) {
        with_sides(merges_, [&](const Side& side, const Side& /*other*/) {
            if (positions_ == nullptr) return b_.store(side.keys(at), tile.keys(place));
            b_.branch(lt(0, merges_), [&] { b_.store(side.keys(at), tile.keys(place)); });
            b_.store(side.positions(at), first + cast(Scalar::I64, tile.positions(place)));
        });
    }

    // Two sorted runs that follow each other in a row.
    struct Pair {
        Expr row;
        Expr start;
        Expr left;  // their lengths
        Expr right;
        Expr bits;  // of a number above those
    };

    // How many of the first `count` merged elements come from the left run.
    Expr taken_from_left(const Container& keys, const Pair& pair, Expr count) {
        const Expr least = b_.let(max(count - pair.right, 0), "least");
        return least + count_leading(b_, min(count, pair.left) - least, pair.bits, [&](Expr k) {
                   const Expr taken = least + k;
                   return le(keys({pair.row, pair.start + taken}),
                             keys({pair.row, pair.start + pair.left + count - taken - 1}));
               });
    }

    void merge_runs(Expr done) {
        const int tile_bits = std::bit_width(static_cast<unsigned>(tile_));
        emit_kernel(b_, plan_, rows_ * tiles_, plan_.block, [&](Team& team) {
            const Exprs own = unflatten(b_, team.block, {rows_, tiles_});
            const Expr width = b_.let(power_of_two(done) * tile_, "width");
            const Expr start = b_.let(shifted_right(own[1], done + 1) * 2 * width, "start");
            const Expr left = b_.let(min(length_ - start, width), "left");
            const Pair pair{own[0], start, left, b_.let(min(length_ - start - left, width), "right"),
                            done + tile_bits};
            const Expr first = b_.let((own[1] * tile_) - start, "first");
            const Expr count = b_.let(min(length_ - start - first, tile_), "count");
            const Container ends = team.shared(Scalar::I64, {2}, "ends");
            team.each([&](Expr t) {
                b_.branch(lt(t, 2), [&] {
                    with_sides(merges_ - done, [&](const Side& from, const Side& /*to*/) {
                        b_.store(ends({t}), taken_from_left(from.keys, pair, first + (t * count)));
                    });
                });
            });
            // The tile has `lefts` elements of the left run, and then the rest from the right.
            const Expr skipped = b_.let(ends({0}), "skipped");
            const Expr lefts = b_.let(ends({1}) - skipped, "lefts");
            const auto source = [&](Expr place) {
                return Exprs{pair.row, start + place +
                                           select(lt(place, lefts), skipped, left + first - skipped - lefts)};
            };
            const Container tile = team.shared(keys_.type.scalar, {tile_}, "keys");
            each_place(team, count, [&](Expr place) {
                with_sides(merges_ - done, [&](const Side& from, const Side& /*to*/) {
                    b_.store(tile({place}), from.keys(source(place)));
                });
            });
            each_place(team, count, [&](Expr place) {
                const Expr is_left = b_.let(lt(place, lefts), "is_left");
                const Expr other = b_.let(select(is_left, lefts, 0), "other");
                const Expr key = b_.let(tile({place}), "key");
                const Expr passed =
                    count_leading(b_, select(is_left, count - lefts, lefts), tile_bits,
                                  [&](Expr k) { return precedes(tile({other + k}), key, is_left); });
                const Exprs at{pair.row, b_.let(start + first + place + passed - (lefts - other), "to")};
                with_sides(merges_ - done, [&](const Side& from, const Side& to) {
                    b_.store(to.keys(at), key);
                    if (positions_ != nullptr) b_.store(to.positions(at), from.positions(source(place)));
                });
            });
        });
    }

    Builder& b_;
    const Plan& plan_;
    const Container& keys_;
    const Container* positions_;
    Expr rows_;
    Expr length_;
    int tile_;
    Expr tiles_;  // in a row
    Expr merges_;
    std::array<Side, 2> sides_;
};

// Every comparison puts the smaller first, so one with a place beyond the row's end can be left out.
void sort_by_network(Builder& b, const Container& keys, const Container* positions) {
    const Expr length = keys.shape[1];
    const Container& moved = positions != nullptr ? *positions : keys;
    const auto order = [&](Expr row, Expr low, Expr high) {
        const Expr first = b.let(moved({row, low}), "first");
        const Expr second = b.let(moved({row, high}), "second");
        const Expr swaps = positions != nullptr
                               ? precedes(keys({row, second}), keys({row, first}), lt(first, second))
                               : lt(second, first);
        b.branch(swaps, [&] { b.emit(Tasklet{{moved({row, low}), moved({row, high})}, {second, first}}); });
    };
    if (positions != nullptr) b.maps(keys.shape, [&](const Exprs& at) { b.store(moved(at), at[1]); });
    b.loop(0, doublings(b, 1, length), [&](Expr level) {
        b.loop(0, level + 1, [&](Expr step) {
            const Expr distance = b.let(
                select(eq(step, 0), power_of_two(level + 1) - 1, power_of_two(level - step)), "distance");
            b.maps(keys.shape, [&](const Exprs& at) {
                const Expr other = b.let(apply(Op::Xor, {at[1], distance}), "other");
                b.branch(lt(at[1], other) & lt(other, length), [&] { order(at[0], at[1], other); });
            });
        });
    });
}

}  // namespace

Block form_sorts(Lowering& lowering, const Plan& plan, const Block& body) {
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        const auto* node = stmt.as<Library>();
        if (node == nullptr) return Block{stmt};
        const bool has_positions = node->node == Name("argsort");
        if (!has_positions && node->node != Name("sort") && node->node != Name("select_ranks"))
            return Block{stmt};
        const Container& first = lowering.around.aliases.container(node->containers[0]);
        const Container& keys = lowering.around.aliases.container(node->containers[has_positions ? 1 : 0]);
        Builder b(lowering.names, stmt->location);
        if (lowering.around.is_in_map()) {
            sort_by_network(b, keys, has_positions ? &first : nullptr);
            lowering.context.remark(stmt->location, "sorted on the device, by a network");
            return b.finish();
        }
        b.branch(lt(0, keys.shape[0]) & lt(has_positions ? 0 : 1, keys.shape[1]),
                 [&] { Sorter(b, plan, keys, has_positions ? &first : nullptr).run(); });
        lowering.context.remark(stmt->location, "sorted on the device, by merging");
        return b.finish();
    });
}

}  // namespace thalweg::gpu
