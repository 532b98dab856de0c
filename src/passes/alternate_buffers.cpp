// Lets a grid that a time loop updates in place take turns with a second one, so that no step copies it.
//
//     for t {                                         declare twin; copy the border of u to it
//         map i { old[i] = u[i] }                     for every other t {
//         map i { u[i + 1] = f(old[i], old[i + 2]) }  =>  map i { twin[i + 1] = f(u[i], u[i + 2]) }
//     }                                                   map i { u[i + 1] = f(twin[i], twin[i + 2]) }
//                                                     }
//                                                     copy twin to u after an odd number of steps
//
// This pass only renames. The old values then stay where they are, so fuse_producers can drop the copy, or
// the temporary of u[1:-1] = f(u). Where a step fills a second array and ends with u[:] = new, that
// array is the twin. A loop around other time loops is left alone, as they would double too.
#include <algorithm>

#include "analysis/dependences.h"
#include "analysis/lifetimes.h"
#include "analysis/linear.h"
#include "analysis/overwrites.h"
#include "analysis/sweeps.h"
#include "passes/passes.h"
#include "passes/time_steps.h"

namespace thalweg {
namespace {

constexpr size_t max_statements = 200;
constexpr size_t max_rank = 4;
constexpr int64_t widest_border = 16;
// A smaller array is copied in registers.
constexpr int64_t fewest_elements = 65;

// How a step replaces a grid's values: by computing them, or by copying from its twin. That is its inside,
// its inside while the step also uses the twin's own border, or all of it.
enum class Update : uint8_t { Computed, CopiedInside, CopiedWithinBorder, CopiedWhole };

struct Grid {
    Container container;
    size_t position;    // of the nest that replaces its values
    Interior interior;  // the part that is computed
    Block others;       // the rest of the step
    size_t certain;     // how many of those have run, once the grid has changed turns
    Update update = Update::Computed;
    Container twin;
    Container snapshot;  // of the faces that are Doubtful
};

// What becomes of a face of the border. One that no step writes is copied once. One of a parameter that steps
// may write only in part gets back only what has changed.
enum class Face : uint8_t { Fixed, Copied, Doubtful };

bool is_small_offset(Expr difference) {
    const auto offset = as_integer(Linear::of(difference).expr());
    return offset && *offset >= -widest_border && *offset <= widest_border;
}

// How many neighbouring elements of the grid the producer reads, or 0 if it reads others too.
size_t count_neighbours(const Elementwise& producer, Name grid) {
    size_t count = 0;
    for (const Expr element : loads_of(producer.value)) {
        if (element->name != grid) continue;
        const auto is_near = [](Expr read, Expr own) {
            return is_small_offset(interior_subscript(read) - own);
        };
        if (!std::ranges::equal(element->operands, producer.target->operands, is_near)) return 0;
        count++;
    }
    return count;
}

class Alternator {
public:
    Alternator(const Function& function, PassContext& context)
        : around_(function), context_(context), names_(function) {}

    Block block(const Block& input) {
        std::unordered_map<Name, Lifetime> lifetimes;
        size_t next = 0;
        return around_.scan(input, [&](const Stmt& stmt) {
            const size_t position = next++;
            if (!is_time_loop(stmt))
                return Block{around_.descend(stmt, [&](const Block& inner) { return block(inner); })};
            const Block& body = stmt.as<Loop>() != nullptr ? stmt.as<Loop>()->body : stmt.as<While>()->body;
            const auto ends_here = [&](Name name) {
                if (lifetimes.empty()) lifetimes = lifetimes_in(input);
                return around_.aliases.is_private(name) && lifetimes.contains(name) &&
                       lifetimes.at(name).mentions.back() == position;
            };
            std::vector<Grid> grids = find_grids(stmt, body, ends_here);
            return grids.empty() ? Block{stmt} : alternate(stmt, body, grids);
        });
    }

private:
    static bool is_map(const Stmt& stmt) { return stmt.as<Loop>() != nullptr && stmt.as<Loop>()->is_map(); }
    static bool is_serial(const Stmt& stmt) { return stmt.as<While>() || (stmt.as<Loop>() && !is_map(stmt)); }

    bool is_time_loop(const Stmt& stmt) const {
        if (!is_serial(stmt)) return false;
        const auto* loop = stmt.as<Loop>();
        const Block& body = loop != nullptr ? loop->body : stmt.as<While>()->body;
        const bool is_regular = loop != nullptr ? loop->step == 1 && is_modest(loop->begin, around_.facts) &&
                                                      is_modest(loop->end, around_.facts)
                                                : is_true(stmt.as<While>()->condition);
        const auto is_inner = [](const Stmt& inner) {
            return is_serial(inner) && has_statement({inner}, is_map);
        };
        return is_regular && has_statement(body, is_map) && count_statements(body) <= max_statements &&
               !has<Call>(body) && !has_statement(body, is_inner);
    }

    // Whether the nest reads temporaries that are there only to keep the neighbours' old values.
    bool needs_old_values(const Block& body, size_t position, const Interior& nest,
                          const Effects& loop) const {
        size_t neighbours = 0;
        for (size_t earlier = 0; earlier < position; earlier++) {
            const auto producer = Elementwise::of(body[earlier]);
            if (!producer || !loop.bound.contains(producer->target->name)) continue;
            const Exprs loads = loads_of(nest.nest.value);
            neighbours +=
                count_neighbours(*producer, nest.nest.target->name) *
                std::ranges::count(loads, producer->target->name, [](Expr read) { return read->name; });
        }
        return neighbours > 1;
    }

    bool is_whole(const Container& container, const Interior& interior) const {
        for (size_t axis = 0; axis < container.shape.size(); axis++) {
            if (!is_small_offset(interior.box[axis].begin) ||
                !is_small_offset(around_.facts.open(container.shape[axis] - interior.box[axis].end)))
                return false;
        }
        return container.space == Space::Heap && container.shape.size() <= max_rank &&
               as_integer(product(container.shape)).value_or(fewest_elements) >= fewest_elements &&
               std::ranges::all_of(interior.nest.loops, &Loop::is_map);
    }

    bool is_within(const std::vector<Span>& inner, const std::vector<Span>& outer) const {
        return std::ranges::equal(inner, outer, [&](const Span& part, const Span& whole) {
            return around_.facts.proves(le(whole.begin, part.begin) & le(part.end, whole.end));
        });
    }

    bool stays_within(const Block& body, const Container& array, const std::vector<Span>& box) {
        const Effects effects = effects_of(body);
        return std::ranges::all_of(effects.memlets, [&](const Memlet& memlet) {
            return memlet.container != array.name ||
                   is_within(footprint(memlet, effects, array, around_.facts), box);
        });
    }

    // Whether the grid's nest copies from an array that the step has just computed from the grid, and that
    // nothing else needs. That array then becomes the twin.
    bool adopt_source(Grid& grid, const Block& body, const std::function<bool(Name)>& ends_here) {
        const Expr value = canonical_load(grid.interior.nest.value);
        if (!value.is(ExprKind::Load) || value->mask || value->name == grid.container.name ||
            value->operands != canonical_load(grid.interior.nest.target)->operands || !ends_here(value->name))
            return false;
        std::vector<size_t> mentions;
        for (size_t position = 0; position < body.size(); position++) {
            if (effects_of(body[position]).free.contains(value->name)) mentions.push_back(position);
        }
        const auto fill = Interior::of(body[mentions[0]], around_);
        const Container& twin = around_.aliases.container(value->name);
        const auto equal = [&](Expr a, Expr b) { return around_.facts.equal(a, b); };
        if (mentions.back() != grid.position || !fill || fill->nest.target->name != twin.name ||
            contains(fill->nest.value, [&](Expr part) { return part->name == twin.name; }) ||
            count_neighbours(fill->nest, grid.container.name) < 2 || !is_whole(twin, *fill) ||
            !std::ranges::equal(twin.shape, grid.container.shape, equal))
            return false;
        const auto same = [&](const Span& a, const Span& b) {
            return equal(a.begin, b.begin) && equal(a.end, b.end);
        };
        const auto spans = [&](const Span& part, Expr extent) { return same(part, {0, extent}); };
        const bool is_inside = std::ranges::equal(grid.interior.box, fill->box, same);
        if (!is_inside && !std::ranges::equal(grid.interior.box, twin.shape, spans)) return false;
        const bool has_border = is_inside && mentions.size() > 2 && !stays_within(body, twin, fill->box);
        // Every other step, that border would lie in the grid.
        if (has_border && around_.aliases.may_be_parameter(grid.container.name)) return false;
        const Update update = has_border  ? Update::CopiedWithinBorder
                              : is_inside ? Update::CopiedInside
                                          : Update::CopiedWhole;
        grid = {grid.container, grid.position, *fill, grid.others, grid.certain, update, twin};
        return true;
    }

    std::vector<Grid> find_grids(const Stmt& loop, const Block& body,
                                 const std::function<bool(Name)>& ends_here) {
        const Effects effects = effects_of(loop);
        std::vector<Grid> grids;
        if (!effects.exits.empty() || effects.communicates) return grids;
        const auto is_taken = [&](const Container& array) {
            return std::ranges::any_of(
                grids, [&](const Grid& grid) { return array == grid.container || array == grid.twin; });
        };
        // Twins live all the time, so there must have been about as many temporaries at once.
        size_t most = 0;
        for (size_t position = 0; position < body.size() && grids.size() < std::max<size_t>(most, 2);
             position++) {
            if (grids.empty() && body[position].as<Declare>() != nullptr &&
                !bound_container(body[position])->shape.empty())
                most++;
            // When the loop ends, all grids are in the same turn.
            if (!grids.empty() && leaves({body[position]}, loop->label)) break;
            const auto interior = Interior::of(body[position], around_);
            if (!interior) continue;
            const Container& container = around_.aliases.container(interior->nest.target->name);
            const Name name = container.name;
            const auto has_other_name = [&](const Memlet& memlet) {
                if (memlet.container != name) return around_.aliases.may_overlap(memlet.container, name);
                return memlet.access == Access::Refer;
            };
            if (effects.bound.contains(name) ||
                (effects.may_fail && around_.aliases.may_be_parameter(name)) || is_taken(container) ||
                !is_whole(container, *interior) || std::ranges::any_of(effects.memlets, has_other_name))
                continue;
            Block others = body;
            const auto rest = others.erase(others.begin() + static_cast<ptrdiff_t>(position));
            const auto exit = std::find_if(rest, others.end(),
                                           [&](const Stmt& stmt) { return leaves({stmt}, loop->label); });
            Grid grid{container, position, *interior, others, static_cast<size_t>(exit - others.begin())};
            if (needs_old_values(body, position, *interior, effects) ||
                (adopt_source(grid, body, ends_here) && !is_taken(grid.twin)))
                grids.push_back(grid);
        }
        return grids;
    }

    Face kind_of(const Grid& grid, const std::vector<Span>& face) {
        Facts& facts = around_.facts;
        const auto may_meet = [&](const Span& a, const Span& b) {
            return !facts.proves(le(a.end, b.begin) | le(b.end, a.begin) | le(b.end, b.begin));
        };
        bool is_touched = false;
        for (size_t position = 0; position < grid.others.size(); position++) {
            const Effects effects = effects_of(grid.others[position]);
            for (const Memlet& write : effects.memlets) {
                if (!write.writes() || write.container != grid.container.name) continue;
                const std::vector<Span> box = footprint(write, effects, grid.container, facts);
                if (!std::ranges::equal(box, face, may_meet)) continue;
                is_touched = true;
                if (position >= grid.certain || has<Exit>({grid.others[position]}) || !is_within(face, box))
                    continue;
                const Expr sweeps = sweeps_box(write, effects, grid.container, box, facts);
                if (sweeps && facts.proves(sweeps)) return Face::Copied;
            }
        }
        return !is_touched ? Face::Fixed : may_write_all(grid) ? Face::Copied : Face::Doubtful;
    }

    bool may_write_all(const Grid& grid) const {
        return grid.update == Update::CopiedWhole || !around_.aliases.may_be_parameter(grid.container.name);
    }

    static bool has_one_border(const Grid& grid) { return grid.update <= Update::CopiedInside; }

    void copy_fixed_faces(Builder& b, const Grid& grid) {
        grid.interior.emit_border(b, grid.twin.shape, [&](const Exprs& at, const std::vector<Span>& face) {
            if (kind_of(grid, face) == Face::Fixed) b.store(grid.twin(at), grid.container(at));
        });
    }

    void copy_changing_faces(Builder& b, const Grid& grid, const Container& to, const Container& from) {
        grid.interior.emit_border(b, to.shape, [&](const Exprs& at, const std::vector<Span>& face) {
            const Face kind = kind_of(grid, face);
            if (kind == Face::Copied) b.store(to(at), from(at));
            if (kind != Face::Doubtful) return;
            if (to == grid.twin) {
                b.store(to(at), from(at));
                b.store(grid.snapshot(at), to(at));
            } else {
                b.store(load(to.name, to.type, at, differs(from(at), grid.snapshot(at))), from(at));
            }
        });
    }

    // Leaves the grid's new values in `to`, and what is still needed of an adopted twin in `from`.
    void replace_values(Builder& b, const Grid& grid, const Block& nest, const Container& to,
                        const Container& from) {
        if (has_one_border(grid)) {
            copy_changing_faces(b, grid, to, from);
        } else {
            grid.interior.emit_border(b, to.shape, [&](const Exprs& at, const std::vector<Span>& /*face*/) {
                grid.update == Update::CopiedWhole ? b.store(from(at), to(at))
                                                   : b.emit(Tasklet{{to(at), from(at)}, {from(at), to(at)}});
            });
        }
        if (grid.update == Update::Computed) {
            b.append(rewrite(nest, [&](const Stmt& stmt) {
                const auto* store = stmt.as<Tasklet>();
                if (store == nullptr) return Block{stmt};
                return Block{stmt.with(Tasklet{{to(store->targets[0]->operands)}, store->values})};
            }));
        }
    }

    // In turn 0 the values move from the grids to their twins, and in turn 1 back.
    Block step(const Block& body, const std::vector<Grid>& grids, int turn, const Block& mark) {
        Builder b(names_);
        std::unordered_map<Name, Name> current;
        for (const Grid& grid : grids) {
            current[grid.container.name] = turn == 0 ? grid.container.name : grid.twin.name;
            current[grid.twin.name] = turn == 0 ? grid.twin.name : grid.container.name;
        }
        for (size_t position = 0; position < body.size(); position++) {
            const auto grid = std::ranges::find(grids, position, &Grid::position);
            Block renamed = rename({body[position]}, current);
            if (grid == grids.end()) {
                b.append(renamed);
                continue;
            }
            const Container& from = turn == 0 ? grid->container : grid->twin;
            const Container& to = turn == 0 ? grid->twin : grid->container;
            b.location = body[position]->location;
            replace_values(b, *grid, renamed, to, from);
            std::swap(current[grid->container.name], current[grid->twin.name]);
            if (position == grids.back().position) b.append(mark);
        }
        return b.finish();
    }

    void copy_back(Builder& b, const Grid& grid) {
        bool is_whole = true;
        b.collect([&] {
            grid.interior.emit_border(
                b, grid.twin.shape, [&](const Exprs& /*at*/, const std::vector<Span>& face) {
                    is_whole = is_whole && (may_write_all(grid) || kind_of(grid, face) == Face::Copied);
                });
        });
        Exprs origin(grid.twin.shape.size(), 0);
        Exprs extents = grid.twin.shape;
        for (size_t axis = 0; axis < origin.size() && !is_whole; axis++) {
            origin[axis] = grid.interior.box[axis].begin;
            extents[axis] = Linear::of(grid.interior.box[axis].end - origin[axis]).expr();
        }
        const auto copy = [&](Exprs at) {
            std::ranges::transform(at, origin, at.begin(), std::plus());
            b.store(grid.container(at), grid.twin(at));
        };
        b.maps(extents, copy, grid.interior.order);
        if (!is_whole) copy_changing_faces(b, grid, grid.container, grid.twin);
    }

    Block alternate(const Stmt& loop, const Block& body, std::vector<Grid>& grids) {
        Builder b(names_, loop->location);
        for (Grid& grid : grids) {
            const Container& own = grid.container;
            if (grid.update == Update::Computed)
                grid.twin = b.declare(own.type.scalar, own.shape, grid.interior.order, own.name.text());
            if (has_one_border(grid)) copy_fixed_faces(b, grid);
            if (!may_write_all(grid))
                grid.snapshot = b.declare(own.type.scalar, own.shape, grid.interior.order, "snapshot");
            context_.remark(
                body[grid.position]->location,
                source_name(own.name) + " takes turns with a second array, so that no step copies it");
        }
        const Expr turn = unroll_in_turns(
            b, loop, 2, [&](int number, const Block& mark) { return step(body, grids, number, mark); });
        b.branch(eq(turn, 1), [&] {
            for (const Grid& grid : grids) copy_back(b, grid);
        });
        return b.finish();
    }

    Surroundings around_;
    PassContext& context_;
    NameSource names_;
};

}  // namespace

Function alternate_buffers(const Function& function, PassContext& context) {
    Function result = function;
    result.body = Alternator(function, context).block(function.body);
    return result;
}

}  // namespace thalweg
