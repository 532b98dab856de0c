// Reaches a reshaped temporary through its own name, so that fusion can see what is read.
//
//     declare t: f64[2 * n]
//     view v: f64[n, 2] of t              =>      ... t[2 * i + j] ...
//     ... v[i, j] ...
//
// A view that merges axes would need a division for each element. So a map that runs along the merged axis
// is split instead, and the temporary that it fills takes the finer shape too:
//
//     view v: f64[n * m] of t                     declare w: f64[n, m]
//     declare u: f64[n * m]               =>      view u: f64[n * m] of w
//     map k { u[k] = exp(v[k]) }                  map i { map j { w[i, j] = exp(t[i, j]) } }
//
// Sliding windows are opened too, as a[i + k]. Other views, and other uses of a merging one, stay.
#include <algorithm>

#include "analysis/nests.h"
#include "analysis/surroundings.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

// For each axis of a fine shape, the axis of a coarse one that it is part of, and its weight there.
using Places = std::vector<std::pair<size_t, Expr>>;

struct Link {
    Container root;
    Places places;
};

Expr coarse_element(const Link& link, Expr element) {
    Exprs subscripts(link.root.shape.size(), 0);
    for (size_t axis = 0; axis < link.places.size(); axis++) {
        const auto& [place, weight] = link.places[axis];
        subscripts[place] = subscripts[place] + (element.operand(axis) * weight);
    }
    return canonical_load(load(link.root.name, element.type(), subscripts, element->mask));
}

bool is_row_major(const Container& container, const Facts& facts) {
    return std::ranges::equal(container.strides, dense_strides(container.shape),
                              [&](Expr a, Expr b) { return facts.equal(a, b); });
}

// Walks both row-major shapes from the fastest axis, giving each coarse axis the fine ones that fill it.
std::optional<Places> places_in(const Container& fine, const Container& coarse, const Facts& facts) {
    const Exprs& shape = fine.shape;
    if (coarse.shape.empty() || !is_row_major(coarse, facts) || !is_row_major(fine, facts))
        return std::nullopt;
    // If no run of axes is longer than the coarse axis and the sizes are equal, each fills its axis.
    const bool is_same_size = facts.equal(product(shape), product(coarse.shape));
    Places places(shape.size(), {0, 0});
    size_t next = shape.size();
    for (size_t axis = coarse.shape.size(); axis-- > 0;) {
        std::optional<size_t> first;
        Expr filled = 1;
        for (size_t own = next;; filled = filled * shape[--own]) {
            if (facts.equal(filled, coarse.shape[axis]) ||
                (is_same_size && facts.proves(le(filled, coarse.shape[axis]))))
                first = own;
            if (own == 0) break;
            places[own - 1] = {axis, filled};
        }
        if (!first) return std::nullopt;
        next = *first;
    }
    return next == 0 ? std::optional(places) : std::nullopt;
}

// Of a view with several axes that step along one of the root's, and together stay inside it.
std::optional<Places> window_places(const Container& view, const Container& root, const Facts& facts) {
    if (view.shape.size() <= root.shape.size()) return std::nullopt;
    Places places;
    Exprs reach(root.shape.size(), 0);
    for (size_t axis = 0; axis < view.shape.size(); axis++) {
        const size_t place = std::ranges::find(root.strides, view.strides[axis]) - root.strides.begin();
        if (place == reach.size()) return std::nullopt;
        reach[place] = reach[place] + view.shape[axis] - 1;
        places.emplace_back(place, 1);
    }
    const auto is_inside = [&](Expr last, Expr extent) { return facts.proves(lt(last, extent)); };
    return std::ranges::equal(reach, root.shape, is_inside) ? std::optional(places) : std::nullopt;
}

// The extents of the root that one axis of a merging view stands for.
Exprs run_of(const Link& merge, size_t axis) {
    Exprs extents;
    for (size_t fine = 0; fine < merge.places.size(); fine++) {
        if (merge.places[fine].first == axis) extents.push_back(merge.root.shape[fine]);
    }
    return extents;
}

// For some of a nest's indices, the extents of the loops that take their place.
using Runs = std::unordered_map<Expr, Exprs>;

class Opener {
public:
    explicit Opener(const Function& function) : surroundings_(function), names_(function) {}

    Block block(const Block& input) {
        size_t next = 0;
        return surroundings_.scan(input, [&](const Stmt& stmt) {
            next++;
            if (const auto* view = stmt.as<View>()) consider(*view);
            if (stmt.as<Declare>() && next < input.size()) return refine(stmt, input[next]);
            const Stmt whole = split_maps(stmt);
            const Stmt opened =
                splits_.empty() ? whole : map_exprs(whole, [&](Expr expr) { return open(expr); });
            if (const auto nest = Elementwise::of(opened)) produced_.insert(nest->target->name);
            return Block{surroundings_.descend(opened, [&](const Block& inner) { return block(inner); })};
        });
    }

private:
    void consider(const View& view) {
        const Aliases& aliases = surroundings_.aliases;
        const Facts& facts = surroundings_.facts;
        const Container& own = view.container;
        const Container& parent = aliases.container(view.root);
        if (parent.space == Space::Slot || parent.type != own.type || view.offset != Expr(0)) return;
        if (const auto places = window_places(own, parent, facts)) {
            splits_.emplace(own.name, Link{parent, *places});
            return;
        }
        if (aliases.is_through_slot(view.root) || aliases.may_be_parameter(view.root)) return;
        const Container first = starts_.contains(view.root) ? starts_.at(view.root) : parent;
        starts_.emplace(own.name, first);
        if (const auto places = places_in(own, first, facts)) {
            splits_.emplace(own.name, Link{first, *places});
        } else if (const auto merged = places_in(first, own, facts)) {
            merges_.emplace(own.name, Link{first, *merged});
        } else if (const auto near = first == parent ? std::nullopt : places_in(own, parent, facts)) {
            splits_.emplace(own.name, Link{parent, *near});
        }
    }

    Expr open(Expr expr) const {
        return transform(expr, [&](Expr part) {
            while (part.is(ExprKind::Load) && part.type().lanes == 1 && splits_.contains(part->name)) {
                part = coarse_element(splits_.at(part->name), part);
            }
            return part;
        });
    }

    // How to split a nest of plain maps around one tasklet, so that it reads a producer's own elements.
    Runs runs_for(const Stmt& stmt) const {
        if (merges_.empty() || stmt.as<Loop>() == nullptr) return {};
        const Nest nest = Nest::of(stmt);
        if (nest.body.size() != 1 || nest.body[0].as<Tasklet>() == nullptr) return {};
        Runs runs;
        for (const Expr element : loads_of(nest.body[0].as<Tasklet>()->values[0])) {
            const auto merge = merges_.find(element->name);
            if (merge == merges_.end() || !produced_.contains(merge->second.root.name)) continue;
            for (size_t axis = 0; axis < element->operands.size(); axis++) {
                const Exprs run = run_of(merge->second, axis);
                const auto walks_axis = [&](const Stmt& each) {
                    const Loop& loop = *each.as<Loop>();
                    return loop.index == element.operand(axis) && loop.level == Level::Map &&
                           loop.step == 1 && loop.begin == Expr(0) &&
                           surroundings_.facts.equal(loop.end, product(run));
                };
                if (run.size() > 1 && std::ranges::any_of(nest.loops, walks_axis))
                    runs.try_emplace(element.operand(axis), run);
            }
        }
        return runs;
    }

    // The declaration in the shape of the loops that the nest after it will have.
    Block refine(const Stmt& stmt, const Stmt& following) {
        const Container& own = stmt.as<Declare>()->container;
        const Runs runs = runs_for(following);
        const auto nest = runs.empty() ? std::nullopt : Elementwise::of(following);
        if (!nest || nest->target->name != own.name || own.space != Space::Heap ||
            !is_row_major(own, surroundings_.facts) || !nest->covers(nest->target, own, surroundings_.facts))
            return {stmt};
        Link merge{{names_.fresh(own.name.text()), own.type}, {}};
        for (size_t axis = 0; axis < own.shape.size(); axis++) {
            const auto run = runs.find(nest->target.operand(axis));
            for (const Expr extent : run != runs.end() ? run->second : Exprs{own.shape[axis]}) {
                merge.root.shape.push_back(extent);
                merge.places.emplace_back(axis, 0);
            }
        }
        merge.root.strides = dense_strides(merge.root.shape);
        const View view{own, merge.root.name, 0};
        surroundings_.aliases.declare(merge.root);
        surroundings_.aliases.view(view);
        starts_.emplace(own.name, merge.root);
        merges_.emplace(own.name, merge);
        return {stmt.with(Declare{merge.root}), stmt.with(view)};
    }

    // The root's element, if each merged axis is walked by an index that is split alike.
    Expr fine_element(Expr element, const Runs& runs, const Runs& parts) const {
        const auto merge = element.is(ExprKind::Load) ? merges_.find(element->name) : merges_.end();
        if (merge == merges_.end() || element.type().lanes > 1) return element;
        const auto equal = [&](Expr a, Expr b) { return surroundings_.facts.equal(a, b); };
        Exprs subscripts;
        for (size_t axis = 0; axis < element->operands.size(); axis++) {
            const Expr subscript = element.operand(axis);
            const Exprs run = run_of(merge->second, axis);
            if (run.size() == 1) subscripts.push_back(subscript);
            if (run.size() <= 1) continue;
            if (!runs.contains(subscript) || !std::ranges::equal(run, runs.at(subscript), equal))
                return element;
            std::ranges::copy(parts.at(subscript), std::back_inserter(subscripts));
        }
        return load(merge->second.root.name, element.type(), subscripts, element->mask);
    }

    Stmt split_maps(const Stmt& stmt) {
        const Runs runs = runs_for(stmt);
        if (runs.empty()) return stmt;
        Nest nest = Nest::of(stmt);
        std::vector<Stmt> loops;
        Runs parts;
        ExprMap joined;
        for (const Stmt& each : nest.loops) {
            const Loop& loop = *each.as<Loop>();
            if (!runs.contains(loop.index)) {
                loops.push_back(map_exprs(each, [&](Expr bound) { return substitute(bound, joined); }));
                continue;
            }
            Expr position = 0;
            for (const Expr extent : runs.at(loop.index)) {
                const Expr index = parts[loop.index].emplace_back(variable(names_.fresh("i")));
                loops.push_back(each.with(Loop{index, 0, extent, {}, Level::Map}));
                position = position * extent + index;
            }
            joined.emplace(loop.index, position);
        }
        nest.loops = loops;
        nest.body[0] = map_exprs(nest.body[0], [&](Expr expr) {
            return substitute(transform(expr, [&](Expr part) { return fine_element(part, runs, parts); }),
                              joined);
        });
        return nest.build()[0];
    }

    Surroundings surroundings_;
    NameSource names_;
    std::unordered_map<Name, Link> splits_;
    std::unordered_map<Name, Link> merges_;       // the places are those of the root's axes in the view
    std::unordered_map<Name, Container> starts_;  // the outermost container that starts where a view does
    std::unordered_set<Name> produced_;           // by an elementwise nest
};

}  // namespace

Function open_views(const Function& function, PassContext& /*context*/) {
    // A view may be used after its root's name is released.
    if (!has<View>(function.body) || has<Release>(function.body)) return function;
    Function result = function;
    result.body = Opener(function).block(function.body);
    return result;
}

}  // namespace thalweg
