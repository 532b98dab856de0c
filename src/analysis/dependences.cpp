#include "analysis/dependences.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/integer_sets.h"
#include "analysis/linear.h"
#include "ir/rewrite.h"

namespace thalweg {
namespace {

// Keeps one question's time bounded when a container is touched in very many places.
constexpr int max_compared_pairs = 2000;

Expr primed(Expr local) {
    return variable(Name(local->name.text() + "'"), local.type());
}

// Tuples must be updated as wholes: the same containers, at one place.
bool updates_commute(const Memlet& a, const Memlet& b) {
    if (a.access != Access::Update || b.access != Access::Update || a.container != b.container) return false;
    const Tasklet& first = *a.stmt.as<Tasklet>();
    const Tasklet& second = *b.stmt.as<Tasklet>();
    if (!first.combiner->commutes || !first.combiner->regroups || *first.combiner != *second.combiner)
        return false;
    for (size_t i = 0; i < first.targets.size(); i++) {
        if (first.targets[i]->name != second.targets[i]->name) return false;
        if (first.targets[i]->operands != first.targets[0]->operands) return false;
        if (second.targets[i]->operands != second.targets[0]->operands) return false;
        if (i > 0 && first.targets[i]->name == first.targets[0]->name) return false;
    }
    return true;
}

// Asks whether instances of two memlets on one container reach the same element. The second's
// variables are primed, so that each side has its own.
class ElementTest {
public:
    ElementTest(const Instances& first, const Instances& second, Surroundings& surroundings,
                const std::vector<Order>& orders)
        : first_(first),
          second_(second),
          surroundings_(surroundings),
          facts_(surroundings.facts),
          orders_(orders) {}

    Conflict run() {
        const Exprs& first = first_.memlet.element->operands;
        const Exprs& second = second_.memlet.element->operands;
        for (size_t axis = 0; axis < first.size(); axis++) {
            const auto is_plain = [](Expr subscript) {
                return !subscript->loads && subscript.type().lanes == 1;
            };
            if (!is_plain(first[axis]) || !is_plain(second[axis])) continue;
            axes_.emplace_back(first[axis], prime(second[axis]));
            if (differ_by_form(axes_.back().first, axes_.back().second)) return Conflict::None;
        }
        if (axes_.empty()) return Conflict::Possible;

        const Facts::Scope scope(facts_);
        enter(first_.memlet.enclosure.get(), false);
        enter(second_.memlet.enclosure.get(), true);
        for (const auto& [a, b] : axes_) {
            if (differ_by_range(a, b) || differ_around_ring(a, b) || differ_by_cases(a, b))
                return Conflict::None;
        }
        if (const std::optional<Conflict> found = by_distances()) return *found;
        return is_coupled() ? solve() : Conflict::Possible;
    }

private:
    Expr prime(Expr expr) {
        return transform(expr, [&](Expr part) {
            if (!part.is(ExprKind::Variable) || !second_.locals.contains(part)) return part;
            for (const Order& order : orders_) {
                if (order.relation == Relation::Equal && order.second == part &&
                    order.first.is(ExprKind::Variable))
                    return order.first;
            }
            return *primes_.insert(primed(part)).first;
        });
    }

    bool varies(Expr expr) const {
        return contains(expr,
                        [&](Expr part) { return first_.locals.contains(part) || primes_.contains(part); });
    }

    // If a = s * i + x and b = s * i' + y for indices that differ, this is (s, x - y).
    std::optional<std::pair<Expr, Expr>> split(Expr a, Expr b, const Order& order) {
        if (order.relation == Relation::Equal || !order.first.is(ExprKind::Variable)) return std::nullopt;
        const Expr other = prime(order.second);
        const Expr step = slope(a, order.first);
        if (!step || step == Expr(0) || step != slope(b, other) || varies(step)) return std::nullopt;
        return std::pair(step, Linear::of(a - b - (step * order.first) + (step * other)).expr());
    }

    bool differ_by_form(Expr a, Expr b) {
        const Linear difference = Linear::of(a - b);
        if (difference.terms.empty()) return difference.offset != 0;
        // Only a power of two still divides after wrapping.
        uint64_t bits = 0;
        for (const Linear::Term& term : difference.terms) bits |= static_cast<uint64_t>(term.coefficient);
        if (static_cast<uint64_t>(difference.offset) % (bits & (0 - bits)) != 0) return true;
        return std::ranges::any_of(orders_, [&](const Order& order) {
            const auto parts = split(a, b, order);
            return parts && parts->second == Expr(0) && as_integer(parts->first).value_or(0) % 1024 != 0;
        });
    }

    bool differ_by_range(Expr a, Expr b) {
        if (facts_.proves(lt(a, b)) || facts_.proves(lt(b, a))) return true;
        // Rows of a flattened array or tiles: the rest of the subscript stays within one step.
        return std::ranges::any_of(orders_, [&](const Order& order) {
            const auto parts = split(a, b, order);
            if (!parts) return false;
            const Expr width = facts_.range(parts->first).high < 0 ? -parts->first : parts->first;
            return facts_.proves(lt(parts->second, width) & lt(-parts->second, width) &
                                 le(width, max_extent));
        });
    }

    // (i + 1) % n takes no value twice in n iterations.
    bool differ_around_ring(Expr a, Expr b) {
        if (!a.is(Op::Mod) || !b.is(Op::Mod) || a.operand(1) != b.operand(1)) return false;
        const Expr period = a.operand(1);
        const Expr x = a.operand(0);
        const Expr y = b.operand(0);
        return is_modest(x, facts_) && is_modest(y, facts_) && differ_by_form(x, y) &&
               facts_.proves(lt(x - y, period) & lt(y - x, period));
    }

    // The same, written as i + 1 == n ? 0 : i + 1.
    bool differ_by_cases(Expr a, Expr b) {
        if (!a.is(Op::Select) || !b.is(Op::Select)) return false;
        const auto is_broken = [&](const Order& order) {
            return order.relation != Relation::Equal &&
                   facts_.proves(le(order.first, prime(order.second)) & le(prime(order.second), order.first));
        };
        const auto differ = [&](bool in_a, bool in_b) {
            const Facts::Scope scope(facts_);
            facts_.assume(in_a ? a.operand(0) : ~a.operand(0));
            facts_.assume(in_b ? b.operand(0) : ~b.operand(0));
            const Expr x = a.operand(in_a ? 1 : 2);
            const Expr y = b.operand(in_b ? 1 : 2);
            return differ_by_form(x, y) || differ_by_range(x, y) || std::ranges::any_of(orders_, is_broken);
        };
        return differ(true, true) && differ(false, false) && differ(true, false) && differ(false, true);
    }

    // What is left of `gap` once equal subscripts have been used to cancel its indices.
    Linear reduce(Linear gap, const std::vector<Linear>& zeros) const {
        for (const Linear& zero : zeros) {
            const auto pivot = std::ranges::find_if(zero.terms, [&](const Linear::Term& term) {
                return std::abs(term.coefficient) == 1 && varies(term.atom);
            });
            if (pivot != zero.terms.end())
                gap = gap.plus(zero, -gap.coefficient(pivot->atom) * pivot->coefficient);
        }
        return gap;
    }

    // In stencils and their like, equal subscripts fix how far apart the ordered values are, outright or
    // as a multiple of the gap in another order. That settles most questions without the solver.
    std::optional<Conflict> by_distances() {
        std::vector<Linear> zeros;
        for (const auto& [a, b] : axes_) {
            if (is_modest(a, facts_) && is_modest(b, facts_))
                zeros.push_back(reduce(Linear::of(a - b), zeros));
        }
        std::vector<Linear> negatives;  // the gaps so far, each turned so that it is at most -1
        bool all_hold = is_box_ && !orders_.empty();
        for (const Order& order : orders_) {
            const Expr other = prime(order.second);
            if (!is_modest(order.first, facts_) || !is_modest(other, facts_)) return std::nullopt;
            const Expr difference =
                order.relation == Relation::Greater ? other - order.first : order.first - other;
            const Linear gap = reduce(Linear::of(difference), zeros);
            const bool is_strict = order.relation == Relation::Less || order.relation == Relation::Greater;
            if (gap.terms.empty()) {
                const bool holds =
                    is_strict ? gap.offset < 0 : (gap.offset == 0) == (order.relation == Relation::Equal);
                if (!holds) return Conflict::None;
                continue;
            }
            all_hold = false;
            if (!is_strict) continue;
            for (const Linear& earlier : negatives) {
                // gap = rest - factor * earlier >= rest + factor
                const int64_t factor = -gap.coefficient(earlier.terms[0].atom) / earlier.terms[0].coefficient;
                const Linear rest = gap.plus(earlier, factor);
                if (factor > 0 && rest.terms.empty() && rest.offset + factor >= 0) return Conflict::None;
            }
            negatives.push_back(gap);
        }
        const auto is_uniform = [](const Linear& zero) { return zero.terms.size() == 2; };
        if (all_hold && zeros.size() == axes_.size() && std::ranges::all_of(zeros, is_uniform))
            return Conflict::Possible;
        return std::nullopt;
    }

    void enter(const Enclosure* enclosure, bool is_second) {
        if (enclosure == nullptr) return;
        enter(enclosure->outer.get(), is_second);
        const auto own = [&](Expr expr) { return is_second ? prime(expr) : expr; };
        if (enclosure->index) {
            const Enclosure loop{own(enclosure->index), own(enclosure->begin), own(enclosure->end),
                                 enclosure->step};
            facts_.enter_loop(loop.index, loop.begin, loop.end);
            add_bounds(loop);
            is_box_ = is_box_ && loop.step == 1 && !varies(loop.begin) && !varies(loop.end);
        } else if (enclosure->condition && !enclosure->condition->loads) {
            constraints_.push_back(own(enclosure->condition));
            facts_.assume(constraints_.back());
            is_box_ = is_box_ && !varies(constraints_.back());
        }
    }

    void add_bounds(const Enclosure& loop) {
        constraints_.push_back(le(loop.begin, loop.index) & lt(loop.index, loop.end));
        if (loop.step > 1) constraints_.push_back(eq((loop.index - loop.begin) % loop.step, 0));
    }

    // Over a box, with each subscript one index plus an offset, the solver would see no more than the
    // ranges did. That is the common case, and the solver costs a hundred times as much.
    bool is_coupled() const {
        if (!is_box_ || orders_.size() > 1 ||
            (!orders_.empty() &&
             (orders_[0].relation != Relation::Different || !orders_[0].first.is(ExprKind::Variable)))) {
            return true;
        }
        Exprs indices;
        for (const auto& [a, b] : axes_) {
            for (const Expr subscript : {a, b}) {
                const size_t before = indices.size();
                for (const auto& [atom, coefficient] : Linear::of(subscript).terms) {
                    if (!varies(atom)) continue;
                    if ((coefficient != 1 && coefficient != -1) || !atom.is(ExprKind::Variable) ||
                        indices.size() > before)
                        return true;
                    if (std::ranges::find(indices, atom) != indices.end()) return true;
                    indices.push_back(atom);
                }
            }
        }
        return false;
    }

    Conflict solve() {
        for (const Enclosure* loop = surroundings_.loops.get(); loop != nullptr; loop = loop->outer.get()) {
            add_bounds(*loop);
        }
        for (const auto& [a, b] : axes_) constraints_.push_back(eq(a, b));
        for (const Order& order : orders_) {
            const Expr other = prime(order.second);
            if (order.relation == Relation::Equal) constraints_.push_back(eq(order.first, other));
            if (order.relation == Relation::Less) constraints_.push_back(lt(order.first, other));
            if (order.relation == Relation::Greater) constraints_.push_back(lt(other, order.first));
            if (order.relation == Relation::Different) constraints_.push_back(ne(order.first, other));
        }
        const std::optional<bool> meets = is_satisfiable(constraints_, facts_);
        if (!meets) return Conflict::Unknown;
        return *meets ? Conflict::Possible : Conflict::None;
    }

    const Instances& first_;
    const Instances& second_;
    const Surroundings& surroundings_;
    Facts& facts_;
    const std::vector<Order>& orders_;
    std::unordered_set<Expr> primes_;
    std::vector<std::pair<Expr, Expr>> axes_;
    Exprs constraints_;
    bool is_box_ = true;
};

std::string describe(const Memlet& a, const Memlet& b, Conflict found, std::string_view one) {
    const std::string name = source_name(a.container);
    if (found == Conflict::Unknown)
        return fmt::format("the subscripts of {} are too intricate to analyse", name);
    if (a.container != b.container) {
        return fmt::format("{} and {} may share memory", name, source_name(b.container));
    }
    const char* verb = a.writes() && b.writes() ? "writes" : "reads";
    if (a.element && a.element->operands.empty())
        return fmt::format("{} {} {}, which another writes", one, verb, name);
    return fmt::format("{} {} {} where another may write it", one, verb, name);
}

using Groups = std::vector<std::vector<const Memlet*>>;

// By container, in order of first appearance, and without repeats.
Groups group(const Effects& effects) {
    Groups groups;
    std::unordered_map<Name, size_t> positions;
    for (const Memlet& memlet : effects.memlets) {
        const auto [found, is_new] = positions.try_emplace(memlet.container, groups.size());
        if (is_new) groups.emplace_back();
        std::vector<const Memlet*>& members = groups[found->second];
        const Memlet* last = members.empty() ? nullptr : members.back();
        const bool repeats = last != nullptr && last->access == memlet.access &&
                             last->access != Access::Update && last->element == memlet.element &&
                             last->enclosure == memlet.enclosure;
        if (!repeats) members.push_back(&memlet);
    }
    return groups;
}

std::optional<Obstacle> first_conflict(const Effects& first, const Effects& second,
                                       Surroundings& surroundings, const std::vector<Order>& orders,
                                       std::string_view one) {
    const Groups second_groups = group(second);
    int compared = 0;
    for (const auto& mine : group(first)) {
        for (const auto& theirs : second_groups) {
            if (!surroundings.aliases.may_overlap(mine[0]->container, theirs[0]->container)) continue;
            for (const Memlet* a : mine) {
                for (const Memlet* b : theirs) {
                    // Against itself with a symmetric order, each pair needs asking only once.
                    const bool is_mirror = &first == &second && b < a && orders.size() == 1 &&
                                           orders[0].relation == Relation::Different;
                    if (is_mirror || (!a->writes() && !b->writes())) continue;
                    const Conflict found =
                        ++compared > max_compared_pairs
                            ? Conflict::Unknown
                            : conflict({*a, first.locals}, {*b, second.locals}, surroundings, orders);
                    if (found != Conflict::None) return Obstacle{describe(*a, *b, found, one), a->container};
                }
            }
        }
    }
    return std::nullopt;
}

}  // namespace

Conflict conflict(const Instances& first, const Instances& second, Surroundings& surroundings,
                  const std::vector<Order>& orders) {
    const Memlet& a = first.memlet;
    const Memlet& b = second.memlet;
    if (!a.writes() && !b.writes()) return Conflict::None;
    if (!surroundings.aliases.may_overlap(a.container, b.container)) return Conflict::None;
    if (a.access == Access::Refer || b.access == Access::Refer) {
        const bool ends = a.stmt.as<Release>() != nullptr || b.stmt.as<Release>() != nullptr;
        const bool is_slot = surroundings.aliases.container(a.container).space == Space::Slot;
        return ends || is_slot ? Conflict::Possible : Conflict::None;
    }
    if (updates_commute(a, b)) return Conflict::None;
    if (a.container != b.container || !a.element || !b.element) return Conflict::Possible;
    return ElementTest(first, second, surroundings, orders).run();
}

std::optional<Obstacle> why_not_commute(const Effects& first, const Effects& second,
                                        Surroundings& surroundings, const std::vector<Order>& orders) {
    return first_conflict(first, second, surroundings, orders, "one");
}

std::optional<Obstacle> why_not_swap(const Effects& first, const Effects& second, Surroundings& surroundings,
                                     const std::vector<Order>& orders) {
    // What follows a Check or an Exit may rely on its condition, if only for a subscript to be in range.
    if (first.may_leave()) return Obstacle{"the first may raise an error or leave"};
    if (first.communicates || second.communicates) return Obstacle{"one uses a channel"};
    if (!second.exits.empty()) return Obstacle{"the second may leave"};
    if (second.may_fail && surroundings.writes_parameter(first)) {
        return Obstacle{"an error would be raised before an argument is written"};
    }
    const auto is_bound_by_first = [&](Name name) { return first.bound.contains(name); };
    if (std::ranges::any_of(second.free, is_bound_by_first))
        return Obstacle{"one needs a value from the other"};
    return why_not_commute(first, second, surroundings, orders);
}

std::optional<Obstacle> why_not_map(const Stmt& loop, Surroundings& surroundings) {
    const Effects effects = effects_of(loop);
    if (!effects.exits.empty() || leaves(loop.as<Loop>()->body, loop->label))
        return Obstacle{"it may end early"};
    if (effects.communicates) return Obstacle{"it uses a channel"};
    const Expr index = loop.as<Loop>()->index;
    if (auto obstacle = first_conflict(effects, effects, surroundings, {{index, index}}, "an iteration")) {
        return obstacle;
    }
    if (effects.may_fail && surroundings.writes_parameter(effects)) {
        return Obstacle{"it writes an argument and may raise an error part of the way through"};
    }
    return std::nullopt;
}

std::optional<Obstacle> why_not_sink(const Stmt& loop, Surroundings& surroundings) {
    const Effects effects = effects_of(loop);
    const Expr index = loop.as<Loop>()->index;
    const auto inner_enclosures = [](const Memlet& memlet) {
        std::vector<const Enclosure*> path;
        for (const Enclosure* inner = memlet.enclosure.get(); inner->outer; inner = inner->outer.get())
            path.insert(path.begin(), inner);
        return path;
    };
    int compared = 0;
    // An earlier iteration's `a` would now run after a later one's `b` if it is further on in a loop
    // around both, or else later in the text.
    const auto overtakes = [&](const Memlet& a, const Memlet& b) {
        if (++compared > max_compared_pairs) return Conflict::Unknown;
        const auto ask = [&](const std::vector<Order>& orders) {
            return conflict({a, effects.locals}, {b, effects.locals}, surroundings, orders);
        };
        std::vector<Order> orders{{index, index, Relation::Less}};
        const auto mine = inner_enclosures(a);
        const auto theirs = inner_enclosures(b);
        for (size_t i = 0; i < std::min(mine.size(), theirs.size()) && mine[i] == theirs[i] && mine[i]->index;
             i++) {
            orders.push_back({mine[i]->index, mine[i]->index, Relation::Greater});
            if (const Conflict found = ask(orders); found != Conflict::None) return found;
            orders.back().relation = Relation::Equal;
        }
        return a.ordinal > b.ordinal ? ask(orders) : Conflict::None;
    };
    for (const Memlet& a : effects.memlets) {
        for (const Memlet& b : effects.memlets) {
            if ((!a.writes() && !b.writes()) || !surroundings.aliases.may_overlap(a.container, b.container))
                continue;
            if (const Conflict found = overtakes(a, b); found != Conflict::None)
                return Obstacle{describe(a, b, found, "an iteration"), a.container};
        }
    }
    return std::nullopt;
}

bool meets_only_forward(const Stmt& loop, Surroundings& surroundings) {
    const Effects effects = effects_of(loop);
    const Expr index = loop.as<Loop>()->index;
    const size_t count = effects.memlets.size();
    if (count * count > max_compared_pairs) return false;
    bool meets = false;
    for (const Memlet& earlier : effects.memlets) {
        for (const Memlet& later : effects.memlets) {
            if (conflict({earlier, effects.locals}, {later, effects.locals}, surroundings,
                         {{index, index, Relation::Less}}) == Conflict::None)
                continue;
            if (earlier.ordinal > later.ordinal || (earlier.ordinal == later.ordinal && earlier.writes()))
                return false;
            meets = true;
        }
    }
    return meets;
}

std::string source_name(Name container) {
    const std::string& text = container.text();
    const size_t last = text.find_last_not_of("0123456789");
    return last != std::string::npos && last > 0 && last + 1 < text.size() && text[last] == '_'
               ? text.substr(0, last)
               : text;
}

}  // namespace thalweg
