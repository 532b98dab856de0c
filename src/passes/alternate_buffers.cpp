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
// the temporary of u[1:-1] = f(u). A loop around other time loops is left alone, as they would double too.
#include <algorithm>

#include "analysis/dependences.h"
#include "analysis/linear.h"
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

struct Grid {
    Container container;
    size_t position;  // of the nest that replaces its values
    Interior interior;
    bool has_fixed_border;
    Container twin;
};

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
        return around_.scan(input, [&](const Stmt& stmt) {
            if (!is_time_loop(stmt))
                return Block{around_.descend(stmt, [&](const Block& inner) { return block(inner); })};
            const Block& body = stmt.as<Loop>() != nullptr ? stmt.as<Loop>()->body : stmt.as<While>()->body;
            std::vector<Grid> grids = find_grids(stmt, body);
            return grids.empty() ? Block{stmt} : alternate(stmt, body, grids);
        });
    }

private:
    static bool is_serial(const Stmt& stmt) {
        return stmt.as<While>() != nullptr || (stmt.as<Loop>() != nullptr && !stmt.as<Loop>()->is_map());
    }

    bool is_time_loop(const Stmt& stmt) const {
        if (!is_serial(stmt)) return false;
        const auto* loop = stmt.as<Loop>();
        const Block& body = loop != nullptr ? loop->body : stmt.as<While>()->body;
        const bool is_regular = loop != nullptr ? loop->step == 1 && is_modest(loop->begin, around_.facts) &&
                                                      is_modest(loop->end, around_.facts)
                                                : is_true(stmt.as<While>()->condition);
        const auto is_inner = [](const Stmt& inner) { return is_serial(inner) && has<Declare>({inner}); };
        return is_regular && has<Declare>(body) && count_statements(body) <= max_statements &&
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

    std::vector<Grid> find_grids(const Stmt& loop, const Block& body) const {
        const Effects effects = effects_of(loop);
        std::vector<Grid> grids;
        if (!effects.exits.empty() || effects.communicates) return grids;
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
            const auto is_write = [&](const Memlet& memlet) {
                return memlet.writes() && memlet.container == name;
            };
            if (effects.bound.contains(name) ||
                (effects.may_fail && around_.aliases.may_be_parameter(name)) ||
                std::ranges::count(grids, container, &Grid::container) > 0 ||
                !is_whole(container, *interior) || std::ranges::any_of(effects.memlets, has_other_name) ||
                !needs_old_values(body, position, *interior, effects))
                continue;
            grids.push_back(
                {container, position, *interior, std::ranges::count_if(effects.memlets, is_write) == 1});
        }
        return grids;
    }

    static void copy_border(Builder& b, const Grid& grid, const Container& to, const Container& from) {
        grid.interior.emit_border(b, to.shape, [&](const Exprs& at) { b.store(to(at), from(at)); });
    }

    // In turn 0 the values move from the grids to their twins, and in turn 1 back.
    Block step(const Block& body, const std::vector<Grid>& grids, int turn, const Block& mark) {
        Builder b(names_);
        std::unordered_map<Name, Name> current;
        for (const Grid& grid : grids)
            current[grid.container.name] = turn == 0 ? grid.container.name : grid.twin.name;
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
            if (!grid->has_fixed_border) copy_border(b, *grid, to, from);
            b.append(rewrite(renamed, [&](const Stmt& stmt) {
                const auto* store = stmt.as<Tasklet>();
                return Block{store != nullptr
                                 ? stmt.with(Tasklet{{to(store->targets[0]->operands)}, store->values})
                                 : stmt};
            }));
            current[grid->container.name] = to.name;
            if (position == grids.back().position) b.append(mark);
        }
        return b.finish();
    }

    Block alternate(const Stmt& loop, const Block& body, std::vector<Grid>& grids) {
        Builder b(names_, loop->location);
        for (Grid& grid : grids) {
            const Container& own = grid.container;
            grid.twin = b.declare(own.type.scalar, own.shape, grid.interior.order, own.name.text());
            if (grid.has_fixed_border) copy_border(b, grid, grid.twin, own);
            context_.remark(
                body[grid.position]->location,
                source_name(own.name) + " takes turns with a second array, so that no step copies it");
        }
        const Expr turn = unroll_in_turns(
            b, loop, 2, [&](int number, const Block& mark) { return step(body, grids, number, mark); });
        b.branch(eq(turn, 1), [&] {
            for (const Grid& grid : grids) {
                b.maps(
                    grid.twin.shape, [&](const Exprs& at) { b.store(grid.container(at), grid.twin(at)); },
                    grid.interior.order);
            }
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
