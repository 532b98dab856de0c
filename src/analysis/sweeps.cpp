#include "analysis/sweeps.h"

#include <algorithm>
#include <array>

#include "analysis/dependences.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "ir/rewrite.h"

namespace thalweg {
namespace {

constexpr size_t most_stages = 96;
constexpr std::array<int64_t, 10> tried_reaches{0, 1, 2, 3, 4, 5, 6, 8, 16, 32};
constexpr int64_t farthest = tried_reaches.back();

struct Misfit {
    std::string reason;
};

void expect(bool condition, const char* reason, Name container = {}) {
    if (!condition) throw Misfit{(container ? source_name(container) + " " : "") + reason};
}

std::optional<int64_t> near_constant(const Linear& linear) {
    const bool is_near = linear.terms.empty() && linear.offset >= -farthest && linear.offset <= farthest;
    return is_near ? std::optional(linear.offset) : std::nullopt;
}

bool is_stage(const Stmt& stmt) {
    return stmt.as<Let>() == nullptr && stmt.as<Branch>() == nullptr;
}

class Finder {
public:
    Finder(Sweeps& sweeps, Surroundings& around, NameSource& names)
        : sweeps_(sweeps), around_(around), facts_(around.facts), names_(names) {}

    void run(const Block& block) {
        effects_ = effects_of(block);
        expect(!effects_.may_leave() && !effects_.communicates, "it may raise an error or end early");
        find_axes();
        check_sharing();
        sweeps_.block = read(block);
    }

private:
    // The deepest nest that writes an array says which axis has its rows.
    void find_axes() {
        std::unordered_map<Name, int> depths;
        int deepest = 0;
        for (const Memlet& memlet : effects_.memlets) {
            expect(memlet.access != Access::Refer && memlet.element, "is used as a whole", memlet.container);
            if (!memlet.writes()) continue;
            written_.insert(memlet.container);
            int depth = 0;
            Expr outermost;
            for (const Enclosure* loop = memlet.enclosure.get(); loop != nullptr; loop = loop->outer.get()) {
                if (loop->index) outermost = loop->index, depth++;
            }
            const Exprs& subscripts = memlet.element->operands;
            const auto axis = std::ranges::find_if(
                subscripts, [&](Expr subscript) { return outermost && contains(subscript, outermost); });
            if (axis == subscripts.end() || depth <= depths[memlet.container]) continue;
            depths[memlet.container] = depth;
            sweeps_.axes[memlet.container] = axis - subscripts.begin();
            deepest = std::max(deepest, depth);
        }
        for (const Memlet& memlet : effects_.memlets) {
            if (!memlet.writes() || depths[memlet.container] == deepest) continue;
            if (const Name grid = mirrored_grid(memlet, depths, deepest)) {
                sweeps_.axes[memlet.container] = sweeps_.axes.at(grid);
            } else if (records_a_row(memlet, depths, deepest)) {
                sweeps_.axes.erase(memlet.container);
            }
        }
        for (const Memlet& memlet : effects_.memlets) {
            if (!memlet.writes() || !sweeps_.axes.contains(memlet.container)) continue;
            const Expr extent = facts_.open(extent_of(memlet.container));
            expect(!contains(extent, [&](Expr part) { return effects_.locals.contains(part); }),
                   "changes its size", memlet.container);
            if (!sweeps_.height || facts_.proves(le(sweeps_.height, extent))) {
                sweeps_.height = extent;
            } else if (!facts_.proves(le(extent, sweeps_.height))) {
                sweeps_.height = max(sweeps_.height, extent);
            }
        }
        expect(sweeps_.height && is_modest(sweeps_.height, facts_), "it writes no array row by row");
    }

    // The grid from which the write copies an element to the same place, as a copy of its border does.
    Name mirrored_grid(const Memlet& write, const std::unordered_map<Name, int>& depths, int deepest) const {
        const auto found = std::ranges::find_if(effects_.memlets, [&](const Memlet& read) {
            const auto depth = depths.find(read.container);
            return read.ordinal == write.ordinal && depth != depths.end() && depth->second == deepest &&
                   read.element->operands == write.element->operands;
        });
        return found != effects_.memlets.end() && deepest > 0 ? found->container : Name();
    }

    // Whether the write copies from one row of a grid, as a line of receivers does.
    bool records_a_row(const Memlet& write, const std::unordered_map<Name, int>& depths, int deepest) const {
        return write.enclosure && write.enclosure->index &&
               std::ranges::any_of(effects_.memlets, [&](const Memlet& read) {
                   const auto depth = depths.find(read.container);
                   return read.ordinal == write.ordinal && depth != depths.end() &&
                          depth->second == deepest && !contains(row_of(read.element), [&](Expr part) {
                              return effects_.locals.contains(part);
                          });
               });
    }

    Expr extent_of(Name container) const {
        return around_.aliases.container(container).shape[sweeps_.axes.at(container)];
    }

    void check_sharing() {
        std::vector<Name> touched;
        std::unordered_map<Name, const Memlet*> updates;
        for (const Memlet& memlet : effects_.memlets) {
            const Name name = memlet.container;
            if (written_.contains(name) && memlet.element->operands.empty()) {
                const Memlet& first = *updates.try_emplace(name, &memlet).first->second;
                expect(memlet.access == Access::Update &&
                           conflict({first, effects_.locals}, {memlet, effects_.locals}, around_) ==
                               Conflict::None,
                       "is shared by all rows", name);
            }
            if (std::ranges::find(touched, name) != touched.end()) continue;
            for (const Name other : touched) {
                expect((!written_.contains(name) && !written_.contains(other)) ||
                           !around_.aliases.may_overlap(name, other),
                       "may share memory with another array", name);
            }
            touched.push_back(name);
        }
    }

    Block read(const Block& block) {
        return around_.scan(block, [&](const Stmt& stmt) -> Block {
            if (is_stage(stmt)) {
                expect(stmt.as<Loop>() != nullptr || stmt.as<Tasklet>() != nullptr,
                       "it holds more than loops");
                const Block parts = by_boundary(stmt);
                for (const Stmt& part : parts) add_stage(part);
                return parts;
            }
            for_each_expr(stmt, [&](Expr expr) {
                for (const Expr element : loads_of(expr))
                    expect(!written_.contains(element->name), "is read between the sweeps", element->name);
            });
            return {around_.descend(stmt, [&](const Block& arm) { return read(arm); })};
        });
    }

    Expr row_of(Expr element) const { return element.operand(sweeps_.axes.at(element->name)); }

    // Takes apart a map along the rows that sets several of them, such as the first and the last.
    Block by_boundary(const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || !loop->is_map() || loop->body.size() < 2) return {stmt};
        for (const Stmt& part : loop->body) {
            const auto* tasklet = part.as<Tasklet>();
            if (tasklet == nullptr || !sweeps_.axes.contains(tasklet->targets[0]->name) ||
                contains(row_of(tasklet->targets[0]), loop->index))
                return {stmt};
        }
        Block parts;
        for (const Stmt& part : loop->body)
            parts.push_back(clone({map_blocks(stmt, [&](const Block&) { return Block{part}; })}, names_)[0]);
        return parts;
    }

    void add_stage(const Stmt& stmt) {
        expect(sweeps_.stages.size() < most_stages, "it has too many statements");
        const Effects effects = effects_of(stmt);
        std::vector<const Memlet*> tracked;
        std::vector<const Memlet*> records;
        Stage stage{stmt};
        for (const Memlet& memlet : effects.memlets) {
            if (sweeps_.axes.contains(memlet.container)) {
                expect(memlet.element.type().lanes == 1 && !row_of(memlet.element)->loads,
                       "is used at rows that depend on data", memlet.container);
                tracked.push_back(&memlet);
            } else if (memlet.element->operands.empty()) {
                stage.accumulates = stage.accumulates || memlet.writes();
            } else if (written_.contains(memlet.container)) {
                records.push_back(&memlet);
            }
        }
        expect(!tracked.empty(), "a statement has nothing to do with the grid");
        const auto write = std::ranges::find_if(tracked, &Memlet::writes);
        const Memlet& anchor = **(write != tracked.end() ? write : tracked.begin());
        const Expr row = place(stage, anchor, effects);
        stage.moves = changes_between_runs(stage.rows.begin) || changes_between_runs(stage.rows.end);
        for (const Memlet* memlet : tracked) add_reach(stage, reach_of(*memlet, row));
        // An array without rows counts as part of the one row at which it is used.
        for (const Memlet* memlet : records) {
            expect(!stage.index && !stage.moves &&
                       homes_.try_emplace(memlet->container, row).first->second == row,
                   "is shared by all rows", memlet->container);
            add_reach(stage, {memlet->container, memlet->writes()});
        }

        // If all that it writes is in its own row, that row is in the grid whenever it matters.
        const auto stays = [](const Reach& reach) {
            return !reach.writes || (reach.low == 0 && reach.high == 0 && reach.turns == 0);
        };
        const bool is_certain = stmt.as<Tasklet>() != nullptr && !anchor.element->mask;
        expect(is_modest(stage.rows.begin, facts_) && is_modest(stage.rows.end, facts_) &&
                   (is_certain ||
                    (!stage.accumulates && records.empty() && std::ranges::all_of(stage.reaches, stays)) ||
                    facts_.proves(le(0, stage.rows.begin) & le(stage.rows.end, sweeps_.height))),
               "a loop may run past the grid");
        sweeps_.stages.push_back(std::move(stage));
    }

    bool changes_between_runs(Expr row) const {
        return contains(row, [&](Expr part) {
            return effects_.locals.contains(part) || (around_.loops && part == around_.loops->index);
        });
    }

    // Sets the stage's rows, and returns the one that an iteration is at.
    Expr place(Stage& stage, const Memlet& anchor, const Effects& effects) const {
        const Expr row = facts_.open(row_of(anchor.element));
        if (!contains(row, [&](Expr part) { return effects.locals.contains(part); })) {
            stage.rows = {row, row + 1};
            return row;
        }
        const Loop& loop = *stage.stmt.as<Loop>();
        const auto offset = near_constant(Linear::of(row - loop.index));
        expect(offset && loop.step == 1, "is not written row by row", anchor.container);
        expect(loop.level == Level::Map, "has rows that must be computed in order", anchor.container);
        stage.index = loop.index;
        stage.offset = *offset;
        stage.rows = {facts_.open(loop.begin + *offset), facts_.open(loop.end + *offset)};
        return row;
    }

    void enter(const Enclosure* enclosure) const {
        if (enclosure == nullptr) return;
        enter(enclosure->outer.get());
        if (enclosure->index) facts_.enter_loop(enclosure->index, enclosure->begin, enclosure->end);
    }

    // The same modulo the height.
    Linear unwrapped(const Linear& linear) const {
        Linear result{{}, linear.offset};
        for (const auto& [atom, coefficient] : linear.terms) {
            const bool wraps = atom.is(Op::Mod) && is_modest(atom.operand(0), facts_) &&
                               facts_.equal(atom.operand(1), sweeps_.height);
            result =
                result.plus(wraps ? unwrapped(Linear::of(atom.operand(0))) : Linear::of(atom), coefficient);
        }
        return result;
    }

    Reach reach_of(const Memlet& memlet, Expr row) const {
        Reach reach{memlet.container, memlet.writes()};
        const Linear distance = Linear::of(facts_.open(row_of(memlet.element)) - row);
        for (const int64_t turns : {0, 1, -1}) {
            if (const auto fixed = near_constant(distance.plus(Linear::of(sweeps_.height), -turns)))
                return {reach.container, reach.writes, *fixed, *fixed, turns};
        }
        const Facts::Scope scope(facts_);
        enter(memlet.enclosure.get());
        const Linear straight = unwrapped(distance);
        if (straight != distance) reach.turns = std::nullopt;
        if (const auto fixed = near_constant(straight))
            return {reach.container, reach.writes, *fixed, *fixed, {}};
        const auto bound = [&](Expr value) {
            const auto holds = [&](int64_t limit) { return facts_.proves(le(value, limit)); };
            expect(is_modest(value, facts_) && holds(farthest), "is used at rows far apart",
                   memlet.container);
            return *std::ranges::find_if(tried_reaches, holds);
        };
        reach.high = bound(straight.expr());
        reach.low = -bound(Linear().plus(straight, -1).expr());
        return reach;
    }

    static void add_reach(Stage& stage, const Reach& reach) {
        for (Reach& known : stage.reaches) {
            if (known.container != reach.container || known.writes != reach.writes ||
                known.turns != reach.turns)
                continue;
            known.low = std::min(known.low, reach.low);
            known.high = std::max(known.high, reach.high);
            return;
        }
        stage.reaches.push_back(reach);
    }

    Sweeps& sweeps_;
    Surroundings& around_;
    Facts& facts_;
    NameSource& names_;
    Effects effects_;
    std::unordered_set<Name> written_;
    std::unordered_map<Name, Expr> homes_;
};

// The least that a distance can be, given that it is at least `least`, at least `bound`, and no use above
// `most`.
int64_t at_least(int64_t least, int64_t most, const Linear& bound, const Linear& height,
                 int64_t* least_height) {
    if (const auto fixed = near_constant(bound)) return std::max(least, *fixed);
    const auto beyond = near_constant(bound.plus(height, -1));
    if (!beyond || least_height == nullptr) return least;
    *least_height = std::max(*least_height, most + 1 - *beyond);
    return most + 1;
}

// Raises the lags until every link holds, or gives up because they rise without end.
bool settle(Lags& lags, const std::vector<Link>& links, bool is_above) {
    for (size_t round = 0; round <= lags.first.size(); round++) {
        bool changed = false;
        for (const Link& link : links) {
            const int64_t needed = lags.first[link.source] + (is_above ? link.high : -link.low) -
                                   (link.source < link.sink ? 0 : lags.slope);
            changed = changed || needed > lags.first[link.sink];
            lags.first[link.sink] = std::max(lags.first[link.sink], needed);
        }
        if (!changed) return true;
    }
    return false;
}

Block replace_stages(const Block& block, size_t& next, const std::function<Block(size_t)>& change) {
    Block result;
    for (const Stmt& stmt : block) {
        const auto in_arm = [&](const Block& arm) { return replace_stages(arm, next, change); };
        std::ranges::copy(is_stage(stmt) ? change(next++) : Block{map_blocks(stmt, in_arm)},
                          std::back_inserter(result));
    }
    return result;
}

}  // namespace

Stmt Stage::within(const Span& part) const {
    if (!index) return stmt.with(Branch{le(part.begin, rows.begin) & lt(rows.begin, part.end), {stmt}});
    Loop loop = *stmt.as<Loop>();
    loop.begin = max(loop.begin, part.begin - offset);
    loop.end = min(loop.end, part.end - offset);
    // The test keeps a load from being hoisted to where another thread may be writing its element.
    return stmt.with(Branch{lt(loop.begin, loop.end), {stmt.with(loop)}});
}

Sweeps Sweeps::of(const Block& block, Surroundings& around, NameSource& names) {
    Sweeps sweeps;
    try {
        Finder(sweeps, around, names).run(block);
    } catch (const Misfit& misfit) {
        sweeps.obstacle = misfit.reason;
    }
    return sweeps;
}

std::vector<Link> Sweeps::links(int64_t* least_height) const {
    std::vector<Link> found;
    const Linear whole = Linear::of(height);
    const auto add = [&](size_t source, size_t sink, const Reach& from, const Reach& to) {
        int64_t low = to.low - from.high;
        int64_t high = to.high - from.low;
        // A boundary statement meets a sweep at only some of those distances, unless they move in between.
        const bool have_moved = least_height != nullptr && (stages[source].moves || stages[sink].moves);
        if (from.turns && to.turns && !have_moved) {
            const Span& first = stages[source].rows;
            const Span& second = stages[sink].rows;
            const int64_t turns = *to.turns - *from.turns;
            low = at_least(low, high, Linear::of(first.begin - second.end + 1).plus(whole, -turns), whole,
                           least_height);
            high = -at_least(-high, -low, Linear::of(second.begin - first.end + 1).plus(whole, turns), whole,
                             least_height);
        }
        if (low <= high) found.push_back({source, sink, low, high});
    };
    for (size_t sink = 0; sink < stages.size(); sink++) {
        for (size_t source = 0; source < stages.size(); source++) {
            for (const Reach& from : stages[source].reaches) {
                for (const Reach& to : stages[sink].reaches) {
                    if (from.container == to.container && (from.writes || to.writes))
                        add(source, sink, from, to);
                }
            }
        }
    }
    return found;
}

Block Sweeps::replace(const std::function<Block(size_t)>& change) const {
    size_t next = 0;
    return replace_stages(block, next, change);
}

std::optional<Cone> Cone::of(const Sweeps& sweeps) {
    Cone cone;
    const std::vector<Link> links = sweeps.links(&cone.least_height);
    for (Lags* lags : {&cone.below, &cone.above}) {
        for (;; lags->slope++) {
            if (lags->slope > farthest) return std::nullopt;
            lags->first.assign(sweeps.stages.size(), 0);
            if (settle(*lags, links, lags == &cone.above)) break;
        }
    }
    return cone;
}

int64_t Cone::first_width() const {
    return std::ranges::max(below.first) + std::ranges::max(above.first);
}

Expr interior_subscript(Expr subscript) {
    const auto wraps = [](Expr part) {
        return part.is(Op::Mod) && as_integer(part.operand(1)).value_or(farthest) >= farthest;
    };
    return transform(subscript, [&](Expr part) { return wraps(part) ? part.operand(0) : part; });
}

}  // namespace thalweg
