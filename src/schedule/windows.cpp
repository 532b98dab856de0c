// Fuses stages that read each other's neighbouring rows, and keeps only a window of each temporary:
//
//     declare t[n, m]                                 map band {
//     map i in 0..n { t[i, :] = f(a[i, :]) }              declare t[3, m]
//     map i in 0..n - 2 {                       =>        for i in the band, from 2 rows before it {
//         b[i, :] = g(t[i, :], t[i + 2, :])                   t[(i + 2) % 3, :] = f(a[i + 2, :])
//     }                                                       b[i, :] = g(t[i % 3, :], t[(i + 2) % 3, :])
//                                                     }   }
//
// Each band has windows of its own, and computes again the few rows of them that its neighbour needs too.
// Without a number of rows to slide by, a window is the whole band, which suits vectors.
#include <algorithm>
#include <ranges>

#include "analysis/lifetimes.h"
#include "analysis/nests.h"
#include "schedule/primitives.h"
#include "schedule/stencils.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t most_rows = 1024;

Interval hull(const std::optional<Interval>& known, const Interval& other) {
    return known ? Interval{std::min(known->low, other.low), std::max(known->high, other.high)} : other;
}

bool is_temporary(const Pipeline& pipeline, Name name) {
    return std::ranges::count(pipeline.temporaries, name, &Container::name) > 0;
}

// Returns the stages, and leaves in the pipeline what is not one.
Block sort_out(const Site& site, size_t last, Pipeline& pipeline) {
    const auto lifetimes = lifetimes_in(site.block);
    Block stages;
    Effects so_far;
    for (size_t position = site.position; position <= last; position++) {
        const Stmt& stmt = site.block[position];
        const Effects effects = effects_of(stmt);
        const auto* declare = stmt.as<Declare>();
        const auto writes_array = [](const Memlet& memlet) {
            return memlet.writes() && memlet.element && !memlet.element->operands.empty();
        };
        if (declare != nullptr && declare->container.space == Space::Heap &&
            !declare->container.shape.empty() && site.around.aliases.is_private(declare->container.name)) {
            const std::vector<size_t>& mentions = lifetimes.at(declare->container.name).mentions;
            if (!mentions.empty() && mentions.back() <= last) {
                pipeline.temporaries.push_back(declare->container);
                continue;
            }
        }
        if (stmt.as<Loop>() != nullptr || std::ranges::any_of(effects.memlets, writes_array)) {
            stages.push_back(stmt);
            so_far.append(effects);
            continue;
        }
        need(!effects.may_leave(), "it may raise an error or end early");
        need(std::ranges::none_of(effects.free, [&](Name name) { return is_temporary(pipeline, name); }),
             "a temporary is used between the loops");
        need_no(why_not_swap(so_far, effects, site.around));
        pipeline.ahead.push_back(stmt);
    }
    return stages;
}

// Bands may repeat only what writes nothing but temporaries, and must keep to their own rows of the rest.
void find_halos(Pipeline& pipeline) {
    const std::vector<Stage>& stages = pipeline.sweeps.stages;
    const std::vector<Link> links = pipeline.sweeps.links();
    std::unordered_map<Name, int64_t> shared_rows;
    pipeline.halos.resize(stages.size());
    for (size_t stage = stages.size(); stage-- > 0;) {
        bool is_shared = stages[stage].accumulates;
        for (const Reach& reach : stages[stage].reaches) {
            const std::string name = source_name(reach.container);
            need(reach.turns == 0, name + " is read across a periodic boundary");
            if (is_temporary(pipeline, reach.container)) continue;
            is_shared = true;
            need(reach.low == reach.high &&
                     shared_rows.try_emplace(reach.container, reach.low).first->second == reach.low,
                 name + " is written, and used at other rows too");
        }
        std::optional<Interval> halo;
        if (is_shared) halo = Interval{0, 0};
        for (const Link& link : links) {
            if (link.source != stage || link.sink <= stage) continue;
            const Interval& later = pipeline.halos[link.sink];
            halo = hull(halo, {later.low + link.low, later.high + link.high});
        }
        pipeline.halos[stage] = halo.value_or(Interval{0, 0});
        need(!is_shared || (halo->low == 0 && halo->high == 0),
             "a loop whose rows others need twice also uses an array that is kept");
    }
}

class Slider {
public:
    Slider(Site& site, const Pipeline& pipeline, int64_t rows)
        : pipeline_(pipeline),
          stages_(pipeline.sweeps.stages),
          rows_(rows),
          b_(site.names, stages_.back().stmt->location) {}

    Expr band_index;

    Block run(Expr wanted) {
        b_.append(pipeline_.ahead);
        const Expr height = b_.let(pipeline_.sweeps.height, "height");
        // The fronts of a band add to a sum in turn, so a long band is taken in parts.
        const bool is_chained = rows_ > 0 && std::ranges::any_of(stages_, &Stage::accumulates);
        const Expr bands = b_.let(max(min(wanted, height), 1), "bands");
        const Expr parts = is_chained ? b_.let((height / (bands * (longest_chain * rows_))) + 1, "parts") : 1;
        const Expr width = b_.let((height + (bands * parts) - 1) / (bands * parts), "width");
        b_.map(bands, [&](Expr band) {
            band_index = band;
            if (is_chained) {
                b_.map(parts, [&](Expr part) { emit_band((band * parts) + part, width, height); });
            } else {
                emit_band(band, width, height);
            }
        });
        return b_.finish();
    }

private:
    void emit_band(Expr number, Expr width, Expr height) {
        const Expr begin = b_.let(min(number * width, height), "begin");
        const Span own{begin, b_.let(min(begin + width, height), "end")};
        Block body = b_.collect([&] { rows_ > 0 ? emit_fronts(own) : emit_stages(own, {}); });
        for (const Container& temporary : pipeline_.temporaries) body = fold(body, temporary, begin, width);
        b_.append(body);
    }

    void emit_fronts(const Span& own) {
        int64_t early = 0;
        for (const Interval& halo : pipeline_.halos) early = std::max(early, halo.high - halo.low);
        early = (early + rows_ - 1) / rows_ * rows_;
        b_.loop(0, (own.end - own.begin + (early + rows_ - 1)) / rows_, [&](Expr number) {
            emit_stages(own, b_.let(own.begin + (number * rows_) - early, "front"));
        });
    }

    void emit_stages(const Span& own, Expr front) {
        b_.append(pipeline_.sweeps.replace([&](size_t stage) {
            const Interval& halo = pipeline_.halos[stage];
            Span part{own.begin + halo.low, own.end + halo.high};
            if (front)
                part = {max(part.begin, front + halo.high), min(part.end, front + (halo.high + rows_))};
            return Block{stages_[stage].within(part)};
        }));
    }

    Block fold(const Block& body, const Container& temporary, Expr begin, Expr width) {
        std::optional<Interval> used;
        for (size_t stage = 0; stage < stages_.size(); stage++) {
            const Interval& halo = pipeline_.halos[stage];
            for (const Reach& reach : stages_[stage].reaches) {
                if (reach.container == temporary.name)
                    used =
                        hull(used, {(rows_ > 0 ? halo.high : halo.low) + reach.low, halo.high + reach.high});
            }
        }
        const Interval span = used.value_or(Interval{0, 0});
        const size_t axis = pipeline_.sweeps.axes.at(temporary.name);
        Exprs shape = temporary.shape;
        shape[axis] = (rows_ > 0 ? Expr(rows_) : width) + (span.high - span.low);
        const Container window =
            b_.declare(temporary.type.scalar, shape, dense_order(temporary), temporary.name.text());
        return redirect(body, temporary.name, [&](Expr element) {
            Exprs at = element->operands;
            at[axis] = rows_ > 0 ? at[axis] % shape[axis] : at[axis] - begin - span.low;
            return load(window.name, element.type(), at, element->mask);
        });
    }

    const Pipeline& pipeline_;
    const std::vector<Stage>& stages_;
    int64_t rows_;
    Builder b_;
};

}  // namespace

Pipeline examine_pipeline(const Site& site, size_t last) {
    Pipeline pipeline;
    const Block stages = sort_out(site, last, pipeline);
    const Facts::Scope scope(site.around.facts);
    for (const Stmt& stmt : pipeline.ahead) site.around.facts.learn(stmt);
    pipeline.sweeps = Sweeps::of(stages, site.around, site.names);
    need(pipeline.sweeps.obstacle.empty(), pipeline.sweeps.obstacle);
    for (const Container& temporary : pipeline.temporaries)
        need(pipeline.sweeps.axes.contains(temporary.name), source_name(temporary.name) + " has no rows");
    find_halos(pipeline);
    return pipeline;
}

Exprs slide(Site& site, const Exprs& arguments) {
    size_t last = site.position;
    while (last < site.block.size() && name_of(site.block[last]) != arguments[0]) last++;
    need(last < site.block.size(), "the last loop does not follow in the same block");
    need(arguments[1].type() == Scalar::I64 && !arguments[1]->loads, "the number of bands must be an i64");
    const int64_t rows =
        arguments.size() > 2 ? constant_between(arguments[2], 1, most_rows, "the number of rows") : 0;
    const Pipeline pipeline = examine_pipeline(site, last);
    Slider slider(site, pipeline, rows);
    site.replace(slider.run(arguments[1]), last + 1 - site.position);
    return {slider.band_index};
}

}  // namespace thalweg::schedule
