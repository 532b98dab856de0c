// A row is cut into as many chunks as fill the device, each of which a block takes a tile at a time. One
// kernel finds the chunks' totals. In a second, each block combines those before its own and goes over its
// chunk again. No block waits for another, and terms are always combined from left to right.
#include "targets/gpu/scans/scan_kernels.h"

#include <algorithm>
#include <bit>

namespace thalweg::gpu {
namespace {

// A thread scans this many neighbours. An odd number keeps the threads in different banks of shared memory.
constexpr int longest_run = 7;

Exprs identities_of(const std::vector<Combiner>& combiners) {
    Exprs all;
    for (const Combiner& combiner : combiners)
        all.insert(all.end(), combiner.identity.begin(), combiner.identity.end());
    return all;
}

int run_for(const Plan& plan, const std::vector<Combiner>& combiners) {
    int64_t bytes = 0;
    for (const Expr identity : identities_of(combiners)) bytes += size_of(identity.scalar());
    int run = longest_run;
    while (run > 0 && (run + 2) * bytes * plan.block > plan.shared_bytes) run -= 2;
    return run;
}

Exprs at(const std::vector<Container>& arrays, Expr position) {
    Exprs elements;
    for (const Container& array : arrays) elements.push_back(array({position}));
    return elements;
}

// A block's running totals, and the tile that it adds to them next.
class Tile {
public:
    Tile(Team& team, const std::vector<Combiner>& combiners)
        : team_(team),
          b_(team.b),
          combiners_(combiners),
          run_(run_for(team.plan, combiners)),
          groups_(1 << (std::bit_width(static_cast<unsigned>(team.threads)) / 2)),
          identities_(identities_of(combiners)) {
        for (const Expr identity : identities_) {
            const Scalar type = identity.scalar();
            terms_.push_back(team.shared(type, {size()}, "terms"));
            runs_.push_back(team.shared(type, {team.threads}, "runs"));
            totals_.push_back(team.shared(type, {groups_ + 1}, "groups"));
            so_far.push_back(b_.declare_register(type, "so_far"));
        }
        b_.emit(Tasklet{so_far, identities_});
    }

    Exprs so_far;

    // Goes over the positions from `begin` to `end`. `use` may be empty.
    void sweep(Expr begin, Expr end, const std::function<Exprs(Expr)>& terms,
               const std::function<void(Expr, const Exprs&)>& use) {
        b_.loop(0, ceiling_quotient(end - begin, size()), [&](Expr tile) {
            const Expr first = b_.let(begin + (tile * size()), "first");
            each_place([&](Expr place) {
                const Exprs own = at(terms_, place);
                b_.branch(
                    lt(first + place, end), [&] { b_.emit(Tasklet{own, terms(first + place)}); },
                    [&] { b_.emit(Tasklet{own, identities_}); });
            });
            scan_levels();
            if (use) {
                each_place([&](Expr place) {
                    b_.branch(lt(first + place, end), [&] { use(first + place, before(place)); });
                });
            }
            b_.emit(Tasklet{so_far, combined(so_far, at(totals_, groups_))});
        });
    }

private:
    int size() const { return run_ * team_.threads; }

    // Neighbouring threads get neighbouring places.
    void each_place(const std::function<void(Expr)>& body) {
        team_.each([&](Expr t) {
            b_.loop(0, run_, [&](Expr k) { body(b_.let((k * team_.threads) + t, "place")); });
        });
    }

    Exprs combined(const Exprs& left, const Exprs& right) const {
        Exprs result;
        for (const Combiner& combiner : combiners_) {
            const auto own = [&](const Exprs& all) {
                const auto first = all.begin() + std::ssize(result);
                return Exprs(first, first + std::ssize(combiner.identity));
            };
            std::ranges::copy(combine(combiner, own(left), own(right)), std::back_inserter(result));
        }
        return result;
    }

    // Replaces each of `count` neighbours by the total of those before it, and stores the total of all.
    void scan_run(const std::vector<Container>& arrays, Expr first, int count, const Exprs& destination) {
        Exprs totals;
        for (const Expr identity : identities_)
            totals.push_back(b_.declare_register(identity.type(), "total"));
        b_.emit(Tasklet{totals, identities_});
        b_.loop(0, count, [&](Expr k) {
            Exprs next = combined(totals, at(arrays, first + k));
            for (Expr& value : next) value = b_.let(value, "next");
            b_.emit(Tasklet{at(arrays, first + k), totals});
            b_.emit(Tasklet{totals, next});
        });
        b_.emit(Tasklet{destination, totals});
    }

    void scan_levels() {
        const int group = team_.threads / groups_;
        team_.each([&](Expr t) { scan_run(terms_, t * run_, run_, at(runs_, t)); });
        team_.each([&](Expr t) {
            b_.branch(lt(t, groups_), [&] { scan_run(runs_, t * group, group, at(totals_, t)); });
        });
        team_.first([&] { scan_run(totals_, 0, groups_, at(totals_, groups_)); });
    }

    Exprs before(Expr place) {
        const Expr run =
            b_.let(cast(Scalar::I64, cast(Scalar::U32, place) / integer(Scalar::U32, run_)), "run");
        Exprs totals = combined(so_far, at(totals_, quotient(run, team_.threads / groups_)));
        totals = combined(combined(totals, at(runs_, run)), at(terms_, place));
        for (Expr& value : totals) value = b_.let(value, "before");
        return totals;
    }

    Team& team_;
    Builder& b_;
    const std::vector<Combiner>& combiners_;
    int run_;
    int groups_;
    Exprs identities_;
    std::vector<Container> terms_;
    std::vector<Container> runs_;
    std::vector<Container> totals_;
};

// Goes over part of a row, given what came before that part.
void finish_row(Tile& tile, const Scan& scan, Expr row, Expr begin, Expr end) {
    tile.sweep(
        begin, end, [&](Expr position) { return scan.terms(row, position); },
        [&](Expr position, const Exprs& totals) { scan.use(row, position, totals); });
}

void emit_short_rows(Builder& b, const Plan& plan, const Scan& scan) {
    emit_kernel(b, plan, scan.rows, plan.small_block, [&](Team& team) {
        Tile tile(team, scan.combiners);
        b.emit(Tasklet{tile.so_far, scan.start(team.block)});
        finish_row(tile, scan, team.block, 0, scan.length);
    });
}

void emit_long_rows(Builder& b, const Plan& plan, const Scan& scan) {
    const int64_t tile_size = int64_t{plan.block} * run_for(plan, scan.combiners);
    const Expr wanted = max(Expr(plan.filling_blocks) / scan.rows, 1);
    const Expr chunk =
        b.let(ceiling_quotient(ceiling_quotient(scan.length, tile_size), wanted) * tile_size, "chunk");
    // No block needs the total of a row's last chunk.
    const Expr earlier = b.let((scan.length - 1) / chunk, "chunks");
    std::vector<Container> totals;
    for (const Expr identity : identities_of(scan.combiners))
        totals.push_back(b.declare(identity.scalar(), {scan.rows * earlier}, {}, "totals"));
    b.branch(lt(0, earlier), [&] {
        emit_kernel(b, plan, scan.rows * earlier, plan.block, [&](Team& team) {
            const Exprs own = unflatten(b, team.block, {scan.rows, earlier});
            Tile tile(team, scan.combiners);
            const auto terms = [&](Expr position) { return scan.terms(own[0], position); };
            tile.sweep(own[1] * chunk, (own[1] + 1) * chunk, terms, {});
            team.first([&] { b.emit(Tasklet{at(totals, team.block), tile.so_far}); });
        });
    });
    emit_kernel(b, plan, scan.rows * (earlier + 1), plan.block, [&](Team& team) {
        const Exprs own = unflatten(b, team.block, {scan.rows, earlier + 1});
        Tile tile(team, scan.combiners);
        b.emit(Tasklet{tile.so_far, scan.start(own[0])});
        tile.sweep(0, own[1], [&](Expr other) { return at(totals, (own[0] * earlier) + other); }, {});
        finish_row(tile, scan, own[0], own[1] * chunk, min((own[1] + 1) * chunk, scan.length));
    });
}

}  // namespace

bool fits_scan(const Plan& plan, const std::vector<Combiner>& combiners) {
    return run_for(plan, combiners) > 0;
}

void emit_scan(Builder& b, const Plan& plan, const Scan& scan) {
    if (scan.rows == Expr(1)) return emit_long_rows(b, plan, scan);
    b.branch(
        le(scan.length, plan.block * longest_run / 2), [&] { emit_short_rows(b, plan, scan); },
        [&] { emit_long_rows(b, plan, scan); });
}

}  // namespace thalweg::gpu
