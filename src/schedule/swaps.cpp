// Unrolls a time loop whose arrays change places through slots, until each is back where it started:
//
//     for t {                                      view a of first; view b of second
//         view old of first; view new of second    for every other t {
//         new = f(old)                        =>       b = f(a)
//         hold first = new; hold second = old          a = f(b)
//     }                                            }
//                                                  hold first, second = b, a after an odd number of steps
//
// The arrays then have names that the dependence analysis can follow from step to step. Where each step
// allocates an array and drops an older one, the dropped one takes the new one's place.
#include <algorithm>
#include <numeric>

#include "passes/time_steps.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr int longest_period = 4;
constexpr size_t most_statements = 400;

// An array as one step knows it: the view of a slot, or a new array that a slot will hold.
struct Role {
    Container container;
    Name slot;
    Name source;              // the role whose memory it has in the next step
    bool is_renewed = false;  // whether a new array passes through it
    Name buffer;              // its memory in the first step
};

class Unroller {
public:
    explicit Unroller(Site& site)
        : site_(site),
          around_(site.around),
          loop_(site.loop()),
          effects_(effects_of(site.stmt())),
          b_(site.names, site.stmt()->location) {
        need(!loop_.is_map(), "its iterations are independent");
        need_regular(loop_, around_.facts);
        need_reorderable(site.stmt());
        need(count_statements(loop_.body) <= most_statements, "the code would grow too large");
        step_ = loop_.body;
        const Branch* guard = step_.empty() ? nullptr : loop_.body.back().as<Branch>();
        if (guard != nullptr && is_true(guard->condition)) {
            apart_ = guard->disjoint;
            step_.pop_back();

            std::ranges::copy(guard->then, std::back_inserter(step_));
        }
        find_roles();
        close_cycles();
    }

    Exprs run() {
        Exprs made;
        // Until an array has passed through all the slots, some of them hold what they did at the start.
        b_.branch(
            le(loop_.begin + longest_chain_, loop_.end),
            [&] {
                view_swapped_arrays();
                const Block unrolled = b_.collect([&] { made = {emit_steps()}; });
                const auto pairs = pairs_to_test();
                if (pairs.empty()) {
                    b_.append(unrolled);
                    return;
                }
                const Block otherwise = site_.copy({site_.stmt()});
                made.push_back(name_of(otherwise[0]));
                b_.emit(Branch{boolean(true), unrolled, otherwise, pairs});
            },
            [&] {
                if (longest_chain_ == 1) return;
                const Block few = site_.copy({site_.stmt()});
                made.push_back(name_of(few[0]));
                b_.append(few);
            });
        site_.replace(b_.finish());
        return made;
    }

private:
    Role* find(Name name) {
        const auto found =
            std::ranges::find(roles_, name, [](const Role& role) { return role.container.name; });
        return found != roles_.end() ? &*found : nullptr;
    }

    Role* viewer_of(Name slot) {
        const auto found = std::ranges::find(roles_, slot, &Role::slot);
        return found != roles_.end() ? &*found : nullptr;
    }

    // Takes the views, holds and held declarations out of the step.
    void find_roles() {
        std::erase_if(step_, [&](const Stmt& stmt) {
            if (const auto* view = stmt.as<View>()) {
                need(around_.aliases.container(view->root).space == Space::Slot && view->offset == Expr(0) &&
                         !effects_.bound.contains(view->root) && viewer_of(view->root) == nullptr,
                     "it views an array in another way");
                roles_.push_back({view->container, view->root});
                return true;
            }
            const auto* declare = stmt.as<Declare>();
            if (declare != nullptr && around_.aliases.is_held(declare->container.name)) {
                roles_.push_back({declare->container, {}, {}, true});
                return true;
            }
            const auto* hold = stmt.as<Hold>();
            if (hold == nullptr)
                return stmt.as<Release>() != nullptr && find(stmt.as<Release>()->container) != nullptr;
            Role* receiver = viewer_of(hold->slot);
            need(receiver != nullptr && !receiver->source && find(hold->source) != nullptr,
                 "its arrays do not simply change places");
            receiver->source = hold->source;
            return true;
        });
        need(!has<Hold>(step_) && !has<View>(step_), "its arrays do not simply change places");
        for (Role& role : roles_) {
            if (role.slot && !role.source) role.source = role.container.name;
            const auto is_local = [&](Expr part) { return effects_.locals.contains(part); };
            for (const Exprs& sizes : {role.container.shape, role.container.strides}) {
                need(std::ranges::none_of(sizes, [&](Expr size) { return contains(size, is_local); }),
                     source_name(role.container.name) + " changes its size");
            }
        }
    }

    void close_cycles() {
        for (const Role& role : roles_)
            need(std::ranges::count(roles_, role.container.name, &Role::source) <= 1,
                 "two variables get one array");
        for (Role& fresh : roles_) {
            if (fresh.slot) continue;
            Name last = fresh.container.name;
            int length = 0;
            for (auto next = roles_.end();
                 (next = std::ranges::find(roles_, last, &Role::source)) != roles_.end(); length++) {
                last = next->container.name;
                next->is_renewed = true;
                need(!around_.disturbs(effects_, last),
                     source_name(last) + " is changed after it was replaced");
            }
            need(length > 0, "its arrays do not simply change places");
            fresh.source = last;
            longest_chain_ = std::max(longest_chain_, length);
        }
        const auto equal = [&](Expr a, Expr b) { return around_.facts.equal(a, b); };
        for (const Role& role : roles_) {
            const Container& other = find(role.source)->container;
            need(role.container.type == other.type &&
                     std::ranges::equal(role.container.shape, other.shape, equal) &&
                     std::ranges::equal(role.container.strides, other.strides, equal),
                 "arrays of different shapes change places");
            int length = 1;
            while (after(role, length) != &role) length++;
            period_ = std::lcm(period_, length);
            need(period_ <= longest_period, "its arrays take too many steps to come round");
        }
        need(period_ > 1, "no arrays change places in it");
    }

    // The role that had, in the first step, the memory that this one has after so many.
    const Role* after(const Role& role, int steps) {
        return steps == 0 ? &role : after(*find(role.source), steps - 1);
    }

    Container view_of(const Role& role) {
        Container view = role.container;
        view.name = site_.names.fresh(view.name.text());
        b_.emit(View{view, role.slot, 0});
        return view;
    }

    void view_swapped_arrays() {
        for (Role& role : roles_) {
            if (!role.is_renewed) role.buffer = view_of(role).name;
        }
    }

    // What a slot holds at the start may be the caller's, so the steps work on a copy.
    void declare_renewed_arrays() {
        for (const bool is_fresh : {false, true}) {
            for (Role& role : roles_) {
                if (!role.is_renewed || is_fresh == static_cast<bool>(role.slot)) continue;
                const Role* fresh = &role;
                while (fresh->slot) fresh = find(fresh->source);
                const std::vector<int> order = dense_order(fresh->container);
                const Container own = b_.declare(role.container.type.scalar, fresh->container.shape, order,
                                                 role.container.name.text());
                role.buffer = own.name;
                if (is_fresh) continue;
                const Container first = view_of(role);
                b_.maps(own.shape, [&](const Exprs& at) { b_.store(own(at), first(at)); }, order);
                b_.emit(Hold{role.slot, own.name});
                b_.emit(Release{first.name});
            }
        }
    }

    Expr emit_steps() {
        declare_renewed_arrays();
        Expr turns;
        const Block loop = b_.collect([&] {
            const Stmt bare = map_blocks(site_.stmt(), [&](const Block&) { return step_; });
            turns = unroll_in_turns(b_, bare, period_, [&](int turn, const Block& /*mark*/) {
                std::unordered_map<Name, Name> buffers;
                for (const Role& role : roles_) buffers[role.container.name] = after(role, turn)->buffer;
                return label_library_nodes(rename(step_, buffers), site_.names);
            });
        });
        b_.append(loop);
        for (int turn = 1; turn < period_; turn++) {
            b_.branch(eq(turns, turn), [&] {
                for (const Role& role : roles_) {
                    if (role.slot) b_.emit(Hold{role.slot, after(role, turn)->buffer});
                }
            });
        }
        return name_of(loop[0]);
    }

    // Those that the steps would have tested one by one. New arrays overlap nothing.
    std::vector<std::pair<Name, Name>> pairs_to_test() {
        std::vector<std::pair<Name, Name>> pairs;
        for (const auto& [first, second] : apart_) {
            for (int turn = 0; turn < period_; turn++) {
                const auto memory = [&](Name name) {
                    const Role* role = find(name);
                    need(role != nullptr ? !role->is_renewed || !role->slot : !effects_.bound.contains(name),
                         "it tests its own arrays for overlap");
                    return role == nullptr ? name : role->is_renewed ? Name() : after(*role, turn)->buffer;
                };
                need(first != second, "its arrays always overlap");
                const std::pair<Name, Name> pair = std::minmax({memory(first), memory(second)});
                if (pair.first && pair.second && std::ranges::count(pairs, pair) == 0) pairs.push_back(pair);
            }
        }
        return pairs;
    }

    Site& site_;
    Surroundings& around_;
    Loop loop_;
    Effects effects_;
    Builder b_;
    Block step_;  // as it is where the arrays are apart
    std::vector<std::pair<Name, Name>> apart_;
    std::vector<Role> roles_;
    int period_ = 1;
    int longest_chain_ = 1;
};

}  // namespace

Exprs unroll_swaps(Site& site, const Exprs& /*arguments*/) {
    return Unroller(site).run();
}

}  // namespace thalweg::schedule
