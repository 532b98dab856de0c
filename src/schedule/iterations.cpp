// Primitives for a loop that applies one step again and again to the same elements:
//
//     for t { if a[i] < 4.0 { a[i] = a[i] * a[i] + c[i] } }
//         =>  r = a[i]; k = c[i]; for t { if ~(r < 4.0) { exit }; r = r * r + k }; a[i] = r
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/idling.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "analysis/overwrites.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr size_t most_registers = 32;

// Whether no other iteration of the map reaches the element, as all uses of its array share a subscript that
// moves with the index.
bool belongs_to_iteration(Expr element, const Loop& map, const Effects& effects, const Aliases& aliases) {
    for (size_t axis = 0; axis < element->operands.size(); axis++) {
        const Expr subscript = element.operand(axis);
        const Expr step = slope(subscript, map.index);
        const Expr rest = substitute(subscript, {{map.index, 0}});
        const auto agrees = [&](const Memlet& memlet) {
            return !aliases.may_overlap(memlet.container, element->name) ||
                   (memlet.container == element->name && memlet.element &&
                    memlet.element.operand(axis) == subscript);
        };
        if ((step == Expr(1) || step == Expr(-1)) && !rest->loads &&
            !contains(rest, [&](Expr part) { return effects.locals.contains(part); }) &&
            std::ranges::all_of(effects.memlets, agrees)) {
            return true;
        }
    }
    return false;
}

// Whether nothing in the effects reaches the element except by that very name.
bool is_only_use(Expr element, const Effects& effects, const Aliases& aliases) {
    return std::ranges::all_of(effects.memlets, [&](const Memlet& memlet) {
        return memlet.element == element || !aliases.may_overlap(memlet.container, element->name) ||
               are_different_elements(element, memlet.element);
    });
}

bool may_keep(Expr element, const Effects& effects, const Site& site) {
    const Surroundings& around = site.around;
    const auto moves = [&](Expr subscript) {
        return subscript->loads ||
               contains(subscript, [&](Expr part) { return effects.locals.contains(part); });
    };
    if (!element || element->operands.empty() || element->mask || element.type().lanes > 1 ||
        std::ranges::any_of(element->operands, moves) || effects.bound.contains(element->name) ||
        !is_in_bounds(element, around.aliases.container(element->name), around.facts)) {
        return false;
    }
    if (around.disturbs(effects, element->name) && !is_only_use(element, effects, around.aliases))
        return false;
    // It is read and written even if the loop would not have, so no other iteration of a map may use it.
    return std::ranges::all_of(site.enclosing, [&](const Stmt& stmt) {
        const auto* map = stmt.as<Loop>();
        if (map == nullptr || !map->is_map()) return true;
        const Effects outer = effects_of(stmt);
        return !around.disturbs(outer, element->name) ||
               belongs_to_iteration(element, *map, outer, around.aliases);
    });
}

// A parameter's element may be stored after the loop only if the loop would have written it.
Expr may_write_back(Expr element, Expr has_changed, const Effects& effects, const Site& site) {
    if (!site.around.aliases.may_be_parameter(element->name)) return boolean(true);
    const Loop loop = site.loop();
    const auto is_certain = [&](const Memlet& memlet) {
        return memlet.writes() && memlet.element == element && !memlet.enclosure->outer;
    };
    if (has<Exit>(loop.body) || std::ranges::none_of(effects.memlets, is_certain)) return has_changed;
    return site.around.facts.simplify(lt(loop.begin, loop.end));
}

// An array that each turn makes anew, from the one that the turn before left in a slot.
struct Successor {
    Container fresh;
    Name slot;
    std::optional<Stmt> view;  // of the slot, if the turn reads it
};

class InPlace {
public:
    explicit InPlace(Site& site) : site_(site), loop_(site.loop()), b_(site.names, site.stmt()->location) {}

    void run() {
        need(!loop_.is_map(), "it is a map");
        need_reorderable(site_.stmt());
        Block lets = take_apart();
        Nest nest = Nest::of(*nest_);
        const Effects effects = effects_of(*nest_);
        Block first;
        Block last;
        const Block before = b_.collect([&] {
            for (const Successor& successor : successors_) {
                const Expr element = only_element(successor, nest, effects);
                const Expr place = prepare(successor)(element->operands);
                std::ranges::copy(b_.collect([&] { hold_in_register(successor, place, nest, last); }),
                                  std::back_inserter(first));
            }
        });
        nest.body.insert(nest.body.begin(), first.begin(), first.end());
        nest.body.insert(nest.body.end(), last.begin(), last.end());
        lets.push_back(nest.build()[0]);
        loop_.body = lets;
        b_.branch(lt(loop_.begin, loop_.end), [&] {
            b_.append(before);
            b_.append({site_.stmt().with(loop_)});
            for (const Hold& hold : holds_) b_.emit(hold);
        });
        site_.replace(b_.finish());
    }

private:
    // Returns the Lets before the nest.
    Block take_apart() {
        const std::string other = "a turn does more than make arrays from those of the turn before";
        Block lets;
        Block views;
        std::vector<Container> declared;
        for (const Stmt& stmt : loop_.body) {
            if (const auto* hold = stmt.as<Hold>()) {
                const auto fresh = std::ranges::find(declared, hold->source, &Container::name);
                need(nest_ && fresh != declared.end() &&
                         std::ranges::count(successors_, hold->slot, &Successor::slot) == 0,
                     other);
                successors_.push_back({*fresh, hold->slot});
                declared.erase(fresh);
            } else if (stmt.as<Release>() == nullptr) {
                need(!nest_ && (stmt.as<Loop>() || stmt.as<Declare>() || stmt.as<View>() || stmt.as<Let>()),
                     other);
                if (stmt.as<Loop>() != nullptr) nest_ = stmt;
                if (stmt.as<Declare>() != nullptr) declared.push_back(stmt.as<Declare>()->container);
                if (stmt.as<View>() != nullptr) views.push_back(stmt);
                if (stmt.as<Let>() != nullptr) lets.push_back(stmt);
            }
        }
        need(!successors_.empty() && declared.empty(), other);
        for (const Stmt& view : views) {
            const auto own = std::ranges::find(successors_, view.as<View>()->root, &Successor::slot);
            need(own != successors_.end() && !own->view, other);
            own->view = view;
        }
        const Effects effects = effects_of(site_.stmt());
        for (const Name name : effects_of(lets).free)
            need(!effects.bound.contains(name) || name == loop_.index->name, other);
        for (const Successor& successor : successors_) {
            const Container& fresh = successor.fresh;
            const auto is_inner = [&](Expr part) { return effects.locals.contains(part); };
            need(!contains(product(fresh.shape), is_inner) && fresh.space == Space::Heap,
                 "an array changes its size");
            if (!successor.view) continue;
            const View& view = *successor.view->as<View>();
            need(view.offset == Expr(0) && view.container.type == fresh.type &&
                     view.container.shape == fresh.shape && view.container.strides == fresh.strides,
                 "an array changes its layout");
        }
        return lets;
    }

    // The one element of the new array that an iteration of the nest sets, and of the old one that it reads.
    Expr only_element(const Successor& successor, const Nest& nest, const Effects& effects) const {
        const std::string spread = "an element does not depend on its predecessor alone";
        const auto sets = [&](const Stmt& stmt) {
            return stmt.as<Tasklet>() != nullptr &&
                   stmt.as<Tasklet>()->targets[0]->name == successor.fresh.name;
        };
        const auto store = std::ranges::find_if(nest.body, sets);
        need(store != nest.body.end(), spread);
        const Expr element = store->as<Tasklet>()->targets[0];
        Exprs indices;
        for (const Stmt& loop : nest.loops) indices.push_back(loop.as<Loop>()->index);
        need(std::ranges::is_permutation(indices, element->operands) && !element->mask &&
                 !has<Exit>(nest.body),
             spread);
        const Name old = successor.view ? successor.view->as<View>()->container.name : Name();
        for (const Memlet& memlet : effects.memlets) {
            const bool is_own = memlet.container == successor.fresh.name || memlet.container == old;
            const bool is_new = std::ranges::any_of(
                successors_, [&](const Successor& other) { return other.fresh.name == memlet.container; });
            need(!is_own || (memlet.element && memlet.element->operands == element->operands &&
                             !memlet.element->mask),
                 spread);
            need(memlet.container != successor.slot, spread);
            need(!old || is_new || !memlet.writes() ||
                     !site_.around.aliases.may_overlap(memlet.container, old),
                 "the old array may be written");
        }
        return element;
    }

    // Declares the array that serves for all turns, and copies the first turn's into it.
    Container prepare(const Successor& successor) {
        Container own = successor.fresh;
        own.name = site_.names.fresh(own.name.text());
        b_.emit(Declare{own});
        holds_.push_back({successor.slot, own.name});
        if (!successor.view) return own;
        View view = *successor.view->as<View>();
        view.container.name = site_.names.fresh(view.container.name.text());
        b_.emit(view);
        b_.maps(own.shape, [&](const Exprs& at) { b_.store(own(at), view.container(at)); }, dense_order(own));
        b_.emit(Release{view.container.name});
        return own;
    }

    // The new element waits in a register, since the old one may be read after it is set.
    void hold_in_register(const Successor& successor, Expr place, Nest& nest, Block& last) {
        const Expr waiting = b_.declare_register(place.type(), successor.fresh.name.text());
        nest.body = redirect(nest.body, successor.fresh.name, [&](Expr) { return waiting; });
        if (successor.view)
            nest.body =
                redirect(nest.body, successor.view->as<View>()->container.name, [&](Expr) { return place; });
        last.push_back(b_.collect([&] { b_.store(place, waiting); })[0]);
    }

    Site& site_;
    Loop loop_;
    Builder b_;
    std::optional<Stmt> nest_;
    std::vector<Successor> successors_;
    std::vector<Hold> holds_;
};

}  // namespace

// for t { view old of s; declare new; map i { new[i] = f(old[i]) }; hold s = new }
//     =>  declare own, a copy of s; for t { map i { own[i] = f(own[i]) } }; hold s = own
Exprs update_in_place(Site& site, const Exprs& /*arguments*/) {
    InPlace(site).run();
    return {};
}

Exprs keep_in_registers(Site& site, const Exprs& /*arguments*/) {
    Loop loop = site.loop();
    const Effects effects = effects_of(site.stmt());
    need(!loop.is_map(), "it is a map");
    need(effects.exits.empty() && !effects.communicates &&
             !(effects.may_fail && site.around.writes_parameter(effects)),
         "it may stop before the elements are written back");
    Builder b(site.names, site.stmt()->location);
    ExprMap registers;
    Builder after(site.names, b.location);
    for (const Memlet& memlet : effects.memlets) {
        const Expr element = memlet.element;
        if (registers.contains(element) || registers.size() == most_registers ||
            !may_keep(element, effects, site))
            continue;
        const bool is_written = std::ranges::any_of(
            effects.memlets, [&](const Memlet& other) { return other.writes() && other.element == element; });
        const Expr own = registers[element] = is_written
                                                  ? b.declare_register(element.type(), element->name.text())
                                                  : b.let(element, element->name.text());
        loop.body = redirect(loop.body, element->name, [&](Expr use) {
            if (canonical_load(use) == element) return own;
            need(!is_written || are_different_elements(element, use),
                 "a subscript of " + source_name(element->name) + " is computed in the loop");
            return use;
        });
        if (!is_written) continue;
        const Expr first = b.let(element, "first");
        b.store(own, first);
        after.branch(may_write_back(element, differs(own, first), effects, site),
                     [&] { after.store(element, own); });
    }
    need(!registers.empty(), "no element is the same in every iteration and surely the loop's own");
    b.append({site.stmt().with(loop)});
    b.append(after.finish());
    site.replace(b.finish());
    return {};
}

// An iteration that changes nothing, for a reason that does not involve the index, is followed by more of the
// same.
Exprs stop_when_settled(Site& site, const Exprs& /*arguments*/) {
    Loop loop = site.loop();
    need(!loop.is_map(), "it is a map");
    Exprs conditions = conditions_for_work(loop.body);
    // What the iterations of a map accumulate together, none of them may read.
    const auto is_shared = [&](Name name) {
        return std::ranges::any_of(site.enclosing, [&](const Stmt& outer) {
            return outer.as<Loop>() != nullptr && outer.as<Loop>()->is_map() &&
                   effects_of(outer).writes(name);
        });
    };
    const auto is_unfit = [&](Expr part) {
        if (!part.is(ExprKind::Load)) return part == loop.index;
        return site.around.aliases.container(part->name).space != Space::Register || is_shared(part->name);
    };
    std::erase_if(conditions, [&](Expr condition) { return contains(condition, is_unfit); });
    need(!conditions.empty(), "nothing shows that an iteration would change nothing");
    const Expr condition = *std::ranges::max_element(conditions, {}, [](Expr test) { return test->size; });
    Builder b(site.names, site.stmt()->location);
    const Name label =
        leaves(loop.body, site.stmt()->label) ? site.stmt()->label : site.names.fresh("settled");
    b.branch(~condition, [&] { b.emit(Exit{label}); });
    b.append(assuming(loop.body, condition));
    loop.body = b.finish();
    b.emit(loop, label);
    site.replace(b.finish());
    return {};
}

}  // namespace thalweg::schedule
