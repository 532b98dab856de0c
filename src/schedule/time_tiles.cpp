// Runs several steps of a time loop on a few rows while those are in the cache, and on all threads at once.
//
//     step ^  ____  ______  ____          The rows are a ring, cut into bands. First each band runs its
//          |  \  /\/      \/\  /          trapezoid, which needs nothing from the others. Then the triangles
//          |   \/  \      /  \/           at the seams are filled in. So a block of steps takes two barriers,
//          +----------------------> row   nothing is computed twice, and a periodic boundary is one more
//          seam.
//
// Within a trapezoid or triangle, a front of a few rows moves down, with each step lagging behind the one
// before. There is one copy of the body. A grid too small for tiles is one band with one front.
#include <algorithm>

#include "analysis/lifetimes.h"
#include "analysis/nests.h"

#include "schedule/primitives.h"
#include "schedule/stencils.h"

namespace thalweg::schedule {
namespace {

// Takes the arrays that a step declares out of it. Those whose lives do not meet share a buffer.
class Scratch {
public:
    Scratch(const Stmt& loop, const Facts& facts) : locals_(effects_of(loop).locals), facts_(facts) {}

    Block declarations;

    Block take_from(const Block& block) {
        const auto lifetimes = lifetimes_in(block);
        std::vector<std::vector<Name>> ending(block.size());
        std::unordered_map<Name, Name> renamed;
        Block result;
        for (size_t position = 0; position < block.size(); position++) {
            const Stmt& stmt = block[position];
            const auto* declare = stmt.as<Declare>();
            if (declare != nullptr) {
                const Name name = declare->container.name;
                const std::vector<size_t>& mentions = lifetimes.at(name).mentions;
                if (!mentions.empty()) ending[mentions.back()].push_back(renamed[name] = buffer_for(stmt));
            } else if (stmt.as<Branch>() != nullptr) {
                result.push_back(map_blocks(stmt, [&](const Block& arm) { return take_from(arm); }));
            } else {
                result.push_back(stmt);
            }
            for (const Name name : ending[position]) busy_.erase(name);
        }
        return renamed.empty() ? result : rename(result, renamed);
    }

private:
    Name buffer_for(const Stmt& stmt) {
        const Container& wanted = *bound_container(stmt);
        need(wanted.space == Space::Heap, source_name(wanted.name) + " is shared by all rows");
        for (const Stmt& earlier : declarations) {
            const Container& buffer = *bound_container(earlier);
            if (buffer.type == wanted.type && buffer.shape == wanted.shape &&
                buffer.strides == wanted.strides && busy_.insert(buffer.name).second)
                return buffer.name;
        }
        for (const Expr extent : wanted.shape) {
            need(!contains(extent, [&](Expr part) { return locals_.contains(part); }) &&
                     facts_.proves(le(0, extent)),
                 source_name(wanted.name) + " changes its size");
        }
        need(declarations.size() <= busy_.size() + 1, "its temporaries would all be in memory at once");
        declarations.push_back(stmt);
        return *busy_.insert(wanted.name).first;
    }

    std::unordered_set<Expr> locals_;
    const Facts& facts_;
    std::unordered_set<Name> busy_;
};

class Tiler {
public:
    Tiler(Site& site, const Sweeps& sweeps, const Cone& cone)
        : loop_(site.loop()), sweeps_(sweeps), cone_(cone), b_(site.names, site.stmt()->location) {}

    Expr block_index;
    Expr band_index;

    Block run(Expr bands, Expr steps, Expr rows) {
        choose_sizes(bands, steps, rows);
        b_.loop(0, (loop_.end - loop_.begin + steps_ - 1) / steps_, [&](Expr block) {
            block_index = block;
            const Expr start = b_.let(loop_.begin + (block * steps_), "start");
            const Span time{start, b_.let(min(start + steps_, loop_.end), "stop")};
            b_.loop(0, tiled_ + 1, [&](Expr phase) {
                b_.map(bands_, [&](Expr band) { emit_tile(time, eq(phase, 1), band_index = band); });
            });
        });
        return b_.finish();
    }

private:
    // Triangles must not meet, so a band is at least as wide as they get.
    void choose_sizes(Expr bands, Expr steps, Expr rows) {
        height_ = b_.let(sweeps_.height, "height");
        const int64_t narrowest = std::max<int64_t>(cone_.first_width(), 1);
        const Expr fits = le(std::max(narrowest, cone_.least_height), height_);
        const Expr is_tiled = b_.let(fits & (lt(1, bands) | lt(rows, height_)), "tiled");
        tiled_ = b_.let(cast(Scalar::I64, is_tiled), "tiled");
        bands_ = b_.let(select(is_tiled, max(min(bands, height_ / narrowest), 1), 1), "bands");
        width_ = b_.let(height_ / bands_, "width");
        rows_ = b_.let(max(select(is_tiled, min(rows, height_), height_), 1), "rows");
        if (cone_.spread() > 0) steps = min(steps, ((width_ - cone_.first_width()) / cone_.spread()) + 1);
        const Expr count = loop_.end - loop_.begin;
        const Expr most = b_.let(max(select(is_tiled, min(steps, count), count), 1), "most");
        const Expr blocks = b_.let(max((count + most - 1) / most, 1), "blocks");
        steps_ = b_.let(max(min((count + blocks - 1) / blocks, most), 1), "steps");
    }

    Expr seam(Expr band) { return b_.let((band * width_) + min(band, height_ - (bands_ * width_)), "seam"); }

    Expr lag(const Lags& lags, int64_t first, Expr step) const {
        return tiled_ * (first + (step * lags.slope));
    }

    // A band's triangle is at its upper seam, so the last one reaches past the top and around.
    void emit_tile(const Span& time, Expr is_triangle, Expr band) {
        const Span seams{seam(band), seam(band + 1)};
        const Expr last_step = time.end - time.begin - 1;
        const Expr above = b_.let(lag(cone_.above, std::ranges::max(cone_.above.first), last_step), "above");
        const Expr below = b_.let(lag(cone_.below, std::ranges::max(cone_.below.first), last_step), "below");
        const Expr first = b_.let(select(is_triangle, seams.end, seams.begin), "first");
        const Expr end = b_.let(seams.end + select(is_triangle, above + below, 0), "end");
        const Expr turns = b_.let(select(is_triangle & eq(band + 1, bands_), 2, 1), "turns");
        b_.loop(0, (end - first + rows_ - 1) / rows_, [&](Expr number) {
            const Expr begin = b_.let(first + (number * rows_), "front");
            const Span front{begin, b_.let(begin + rows_, "front")};
            const Block step = sweeps_.replace([&](size_t stage) {
                return b_.collect(
                    [&] { emit_stage(stage, loop_.index - time.begin, is_triangle, seams, front, turns); });
            });
            b_.emit(Loop{loop_.index, time.begin, time.end, step});
        });
    }

    void emit_stage(size_t stage, Expr step, Expr is_triangle, const Span& seams, const Span& front,
                    Expr turns) {
        const Expr above = b_.let(lag(cone_.above, cone_.above.first[stage], step), "above");
        const Expr below = b_.let(lag(cone_.below, cone_.below.first[stage], step), "below");
        const Expr begin = b_.let(
            max(select(is_triangle, seams.end - above, seams.begin + below), front.begin - above), "begin");
        const Expr end =
            b_.let(min(seams.end + select(is_triangle, below, -above), front.end - above), "end");
        b_.loop(0, turns, [&](Expr turn) {
            const auto in_grid = [&](Expr row) {
                return b_.let(min(max(row - (turn * height_), 0), height_), "row");
            };
            b_.append({sweeps_.stages[stage].within({in_grid(begin), in_grid(end)})});
        });
    }

    Loop loop_;
    const Sweeps& sweeps_;
    const Cone& cone_;
    Builder b_;
    Expr height_;
    Expr tiled_;  // 0 or 1
    Expr bands_;
    Expr width_;  // of the narrower bands
    Expr steps_;
    Expr rows_;
};

}  // namespace

TimeLoop examine_time_loop(const Site& site) {
    const Loop loop = site.loop();
    need(!loop.is_map(), "its iterations are independent");
    need_regular(loop, site.around.facts);
    need_reorderable(site.stmt());
    Scratch scratch(site.stmt(), site.around.facts);
    const Block step = scratch.take_from(loop.body);
    TimeLoop found{scratch.declarations};
    site.around.descend(site.stmt(), [&](const Block& body) {
        found.sweeps = Sweeps::of(step, site.around, site.names);
        return body;
    });
    need(found.sweeps.obstacle.empty(), found.sweeps.obstacle);
    need(std::ranges::none_of(found.sweeps.stages, &Stage::accumulates), "its steps add to a total");
    need(!contains(found.sweeps.height, loop.index), "the grid changes its size");
    const std::optional<Cone> cone = Cone::of(found.sweeps);
    if (!cone) throw Refusal{"a step carries values across too many rows"};
    found.cone = *cone;
    return found;
}

Exprs tile_in_time(Site& site, const Exprs& arguments) {
    for (const Expr size : arguments)
        need(size.type() == Scalar::I64 && !size->loads, "a size must be an i64");
    const TimeLoop found = examine_time_loop(site);
    Tiler tiler(site, found.sweeps, found.cone);
    Block body = found.scratch;
    std::ranges::copy(tiler.run(arguments[0], arguments[1], arguments[2]), std::back_inserter(body));
    site.replace({site.stmt().with(Branch{lt(site.loop().begin, site.loop().end), body})});
    return {tiler.block_index, tiler.band_index};
}

}  // namespace thalweg::schedule
