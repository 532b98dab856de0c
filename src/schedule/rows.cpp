// Primitives that make the rows of a computation independent, and then run a few of them side by side.
#include <algorithm>
#include <ranges>

#include "analysis/bounds.h"
#include "analysis/coverage.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "passes/reductions.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t widest_strip = 1024;

Block without_release(Block block, Name array) {
    std::erase_if(block, [&](const Stmt& stmt) {
        return stmt.as<Release>() != nullptr && stmt.as<Release>()->container == array;
    });
    return block;
}

// Gives each iteration an array of its own, without the axes on which it keeps to one subscript.
Expr privatise_in(Site& site, const Container& shared) {
    Loop loop = site.loop();
    const Facts::Scope scope(site.around.facts);
    site.around.facts.enter_loop(loop.index, loop.begin, loop.end);
    need(writes_before_reading(loop.body, shared.name, site.around.facts),
         "an iteration may read an element of " + source_name(shared.name) + " that it has not written");
    Effects effects = effects_of(loop.body);
    std::erase_if(effects.memlets, [&](const Memlet& memlet) { return memlet.container != shared.name; });
    need(!effects.memlets.empty(), "the loop does not use the array");
    for (const Memlet& use : effects.memlets)
        need(use.element && use.element.type().lanes == 1, "it is not used element by element");

    std::vector<int> kept = dense_order(shared);
    std::erase_if(kept, [&](int axis) {
        const Expr first = effects.memlets[0].element.operand(axis);
        return !first->loads && !contains(first, [&](Expr part) { return effects.locals.contains(part); }) &&
               std::ranges::all_of(effects.memlets,
                                   [&](const Memlet& use) { return use.element.operand(axis) == first; });
    });
    const auto pick = [&](const Exprs& all) {
        Exprs picked;
        for (const int axis : kept) picked.push_back(all[axis]);
        return picked;
    };
    Builder b(site.names, site.stmt()->location);
    const Container own{b.names.fresh(source_name(shared.name)), shared.type, pick(shared.shape),
                        dense_strides(pick(shared.shape)), kept.empty() ? Space::Register : shared.space};
    b.emit(Declare{own});
    b.append(redirect(loop.body, shared.name, [&](Expr element) {
        return load(own.name, own.type, pick(element->operands), element->mask);
    }));
    loop.body = b.finish();
    site.replace({site.stmt().with(loop)});
    return variable(own.name);
}

bool sets(const Stmt& stmt, Name array) {
    return stmt.as<Tasklet>() != nullptr && stmt.as<Tasklet>()->targets[0]->name == array;
}

// The stores to the array, with the loops around them and the Lets that they need.
Block slice_for(const Block& block, Name array) {
    Block kept;
    std::unordered_set<Name> needed;
    for (Stmt stmt : std::views::reverse(block)) {
        const auto* let = stmt.as<Let>();
        if (stmt.as<Loop>() != nullptr && effects_of(stmt).writes(array)) {
            stmt = map_blocks(stmt, [&](const Block& inner) { return slice_for(inner, array); });
        } else if (let != nullptr ? !needed.contains(let->variable->name) : !sets(stmt, array)) {
            continue;
        }
        needed.merge(effects_of(stmt).free);
        kept.insert(kept.begin(), stmt);
    }
    return kept;
}

// Whether only loops are around the stores to the array, and no element gets two.
bool is_set_once(const Effects& effects, Name array, Surroundings& around) {
    return std::ranges::all_of(effects.memlets, [&](const Memlet& write) {
        if (write.container != array) return true;
        if (!write.element || !write.writes()) return static_cast<bool>(write.element);
        const auto meets = [&](const Memlet& other, const std::vector<Order>& orders) {
            return conflict({write, effects.locals}, {other, effects.locals}, around, orders) !=
                   Conflict::None;
        };
        for (const Enclosure* loop = write.enclosure.get(); loop != nullptr; loop = loop->outer.get()) {
            if (!loop->index || meets(write, {{loop->index, loop->index}})) return false;
        }
        return write.access == Access::Write && write.stmt.as<Tasklet>()->targets.size() == 1 &&
               std::ranges::none_of(effects.memlets, [&](const Memlet& other) {
                   return &other != &write && other.container == array && other.writes() && meets(other, {});
               });
    });
}

// Writes a map's body with the map innermost everywhere.
class Spreader {
public:
    Spreader(Site& site, int64_t most)
        : site_(site),
          map_(site.loop()),
          effects_(effects_of(site.stmt())),
          varying_(effects_.bound),
          most_(most),
          lane_(Linear::of(map_.index - map_.begin).expr()),
          b_(site.names, site.stmt()->location) {}

    Exprs innermost;  // the loops that have only maps in them

    Block run() {
        b_.branch(site_.around.facts.simplify(lt(map_.begin, map_.end)), [&] {
            count_ = b_.let(min(map_.end - map_.begin, most_), "rows");
            emit(map_.body);
        });
        return b_.finish();
    }

private:
    bool varies(Expr expr) const {
        return contains(expr, [&](Expr part) {
            return varying_.contains(part->name) ||
                   (part.is(ExprKind::Load) && site_.around.disturbs(effects_, part->name));
        });
    }

    bool is_shared(const Stmt& stmt) const {
        bool same = has<Loop>({stmt}) && (stmt.as<Loop>() != nullptr || stmt.as<Branch>() != nullptr);
        for_each_expr(stmt, [&](Expr expr) { same = same && !varies(expr); });
        return same && named_containers(stmt).empty();
    }

    void emit(Block rest) {
        Block part;
        while (!rest.empty()) {
            if (is_shared(rest[0])) flush(part, rest);
            const Stmt stmt = rest[0];
            rest.erase(rest.begin());
            const auto* let = stmt.as<Let>();
            const auto* declare = stmt.as<Declare>();
            if (let != nullptr && !varies(let->value)) {
                varying_.erase(let->variable->name);
                b_.append({stmt});
            } else if (let != nullptr && let->value.type() == Scalar::I64 && !let->value->loads &&
                       !varies(substitute(let->value, {{map_.index, 0}}))) {
                rest = substitute(rest, {{let->variable, let->value}});
            } else if (declare != nullptr && declare->container.space != Space::Register) {
                rest = widened(declare->container, without_release(rest, declare->container.name));
            } else if (is_shared(stmt)) {
                emit_shared(stmt);
            } else {
                part.push_back(stmt);
            }
        }
        flush(part, rest);
    }

    void emit_shared(Stmt stmt) {
        if (const auto* loop = stmt.as<Loop>()) {
            varying_.erase(loop->index->name);
            if (!has_loop(loop->body)) innermost.push_back(loop->index);
            if (loop->is_map())
                stmt =
                    stmt.with(Loop{loop->index, loop->begin, loop->end, loop->body, Level::Map, loop->step});
        }
        b_.append({map_blocks(stmt, [&](const Block& inner) { return b_.collect([&] { emit(inner); }); })});
    }

    // The users of a register or an array, which gets an element for each lane on a new last axis.
    Block widened(const Container& own, const Block& users) {
        need(own.type.lanes == 1 && !varies(product(own.shape)),
             "its arrays differ in size between iterations");
        const bool is_small = own.shape.empty();
        Exprs shape = own.shape;
        shape.push_back(is_small ? most_ : count_);
        const Container wide{b_.names.fresh(source_name(own.name)), own.type, shape, dense_strides(shape),
                             is_small ? Space::Stack : Space::Heap};
        b_.emit(Declare{wide});
        varying_.insert(wide.name);
        return redirect(users, own.name, [&](Expr element) {
            Exprs subscripts = element->operands;
            subscripts.push_back(lane_);
            return load(wide.name, element.type(), subscripts, element->mask);
        });
    }

    // Emits one map for the statements so far, which leaves in memory what the rest needs.
    void flush(Block& part, Block& rest) {
        const std::unordered_set<Name> needed = effects_of(rest).free;
        Block saves;
        for (const Stmt& stmt : Block(part)) {
            const auto* declare = stmt.as<Declare>();
            if (declare != nullptr && needed.contains(declare->container.name)) {
                std::erase(part, stmt);
                const auto count = std::ssize(part);
                part.insert(part.end(), rest.begin(), rest.end());
                part = widened(declare->container, without_release(part, declare->container.name));
                rest.assign(part.begin() + count, part.end());
                part.erase(part.begin() + count, part.end());
            } else if (const auto* let = stmt.as<Let>();
                       let != nullptr && needed.contains(let->variable->name)) {
                const Container place{let->variable->name, let->variable.type()};
                saves.push_back(widened(place, {stmt.with(Tasklet{{place()}, {let->variable}})})[0]);
            }
        }
        if (part.empty()) return;
        const std::unordered_set<Name> used = effects_of(part).free;
        Block body;
        std::ranges::copy_if(restores_, std::back_inserter(body),
                             [&](const Stmt& stmt) { return used.contains(stmt.as<Let>()->variable->name); });
        body.insert(body.end(), part.begin(), part.end());
        for (const Stmt& save : saves) {
            body.push_back(save);
            restores_.push_back(
                save.with(Let{save.as<Tasklet>()->values[0], save.as<Tasklet>()->targets[0]}));
        }
        b_.append(site_.copy({site_.stmt().with(Loop{map_.index, map_.begin, map_.end, body, Level::Map})}));
        part.clear();
    }

    Site& site_;
    Loop map_;
    Effects effects_;
    std::unordered_set<Name> varying_;
    int64_t most_;
    Expr lane_;
    Expr count_;
    Block restores_;  // Lets that fetch what an earlier map computed
    Builder b_;
};

}  // namespace

// privatise(t, loops...):  declare t[n, m]; for i { uses t[i, j] }  =>  for i { declare t[m]; uses t[j] }
// The old declaration stays, until it is found to be dead.
Exprs privatise(Site& site, const Exprs& arguments) {
    need(site.stmt().as<Declare>() != nullptr, "the first argument is not an array");
    const Container shared = site.stmt().as<Declare>()->container;
    need(shared.space > Space::Slot && site.around.aliases.is_private(shared.name),
         "it is not an array with a single name");
    Exprs made;
    for (const Expr loop : arguments)
        site.at(loop, [&](Site& inner) { made.push_back(privatise_in(inner, shared)); });
    const Block later(site.block.begin() + static_cast<ptrdiff_t>(site.position) + 1, site.block.end());
    need(!effects_of(without_release(later, shared.name)).free.contains(shared.name),
         "it is used outside those loops");
    return made;
}

// map i { declare t; for j { t[j] = f(t[j - 1]); s(i, j) } }
//     =>  declare t; for j { t[j] = f(t[j - 1]) }; map i { for j { s(i, j) } }
Exprs compute_once(Site& site, const Exprs& arguments) {
    Loop map = site.loop();
    const Name array = arguments[0]->name;
    const auto own = std::ranges::find(map.body, arguments[0], name_of);
    need(own != map.body.end() && own->as<Declare>() != nullptr && site.around.aliases.is_private(array) &&
             bound_container(*own)->space > Space::Slot,
         "the loop's body does not declare such an array");
    need_reorderable(site.stmt());
    need(!has<Exit>(map.body) && !has<Sequence>(map.body), "a block may be left early");
    const Block declaration{*own};
    map.body.erase(own);
    map.body = without_release(map.body, array);
    Block once = slice_for(map.body, array);
    once.insert(once.begin(), declaration[0]);
    const Effects all = effects_of(site.stmt());
    for (const Name name : effects_of(once).free)
        need(!all.bound.contains(name), "its elements differ between iterations");
    for (const Memlet& read : effects_of(once).memlets)
        need(!site.around.disturbs(all, read.container), "its elements differ between iterations");
    need(is_set_once(effects_of(map.body), array, site.around), "an element may be set twice, or not at all");
    map.body = rewrite(map.body, [&](const Stmt& stmt) {
        const bool is_emptied = stmt.as<Loop>() != nullptr && stmt.as<Loop>()->body.empty();
        return sets(stmt, array) || is_emptied ? Block{} : Block{stmt};
    });
    Builder b(site.names, site.stmt()->location);
    b.branch(lt(map.begin, map.end), [&] {
        b.append(declaration);
        b.append(site.copy({once.begin() + 1, once.end()}));
        b.append({site.stmt().with(map)});
    });
    site.replace(b.finish());
    return {};
}

// map j { s = 0; for k { s = s + a[k, j] } }  =>  map j { s[j] = 0 }; for k { map j { s[j] = s[j] + a[k, j] }
// } It returns the innermost of the loops that were inside.
Exprs spread(Site& site, const Exprs& /*arguments*/) {
    const Loop map = site.loop();
    need(map.is_map(), "its iterations are not known to be independent");
    need_regular(map, site.around.facts);
    need_reorderable(site.stmt());
    const int64_t most = largest_value(map.end - map.begin, site.around.facts);
    need(0 < most && most <= widest_strip, "it is not known to be short; split it first");
    walk(map.body, [&](const Stmt& stmt) {
        const Container* container = bound_container(stmt);
        need(stmt.as<Exit>() == nullptr && stmt.as<View>() == nullptr && stmt.as<Library>() == nullptr &&
                 stmt.as<Hold>() == nullptr && (container == nullptr || container->space != Space::Slot),
             "an iteration works on whole arrays, or leaves a block early");
        if (const auto* loop = stmt.as<Loop>())
            need(!sums_pairwise(effects_of(loop->body), loop->index), "a long sum would lose accuracy");
    });
    Spreader spreader(site, most);
    site.replace(spreader.run());
    return spreader.innermost;
}

// for i { n = n + f(i) }  =>  for i { n += f(i) }, for each register whose total is the same in any order
Exprs accumulate(Site& site, const Exprs& /*arguments*/) {
    need_reorderable(site.stmt().with(site.loop()));
    Reductions reductions(site.names, site.around.aliases, false);
    Bracketed work{{}, site.stmt(), {}};
    const Effects effects = effects_of(site.stmt());
    for (const Memlet& memlet : effects.memlets) {
        const Container container = site.around.aliases.container(memlet.container);
        if (memlet.access != Access::Write || container.space != Space::Register) continue;
        if (const auto reduced = reductions.recognise(work, container)) work = *reduced;
        for (const Stmt& setup : work.before) {
            if (const auto* declare = setup.as<Declare>()) site.around.aliases.declare(declare->container);
        }
    }
    need(work.loop != site.stmt(), "it accumulates nothing that is exact in any order");
    // Updates may be reordered only while nothing else looks at the register, which later steps check.
    work.before.push_back(work.loop);
    work.before.insert(work.before.end(), work.after.begin(), work.after.end());
    site.replace(work.before);
    return {};
}

}  // namespace thalweg::schedule
