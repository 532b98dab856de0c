#include "passes/producers.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>
#include <utility>

#include "analysis/dependences.h"
#include "analysis/lifetimes.h"
#include "analysis/linear.h"
#include "analysis/sweeps.h"

namespace thalweg {
namespace {

// The operations that take about as long as storing an element and loading it again from a far cache.
constexpr double cost_of_storing = 40;
constexpr double cost_of_stream = 12;
// What may be recomputed any number of times: a load and an operation or two.
constexpr int trivial_cost = 3;
// What is not worth keeping in a vectorised loop of its own when its reader is serial.
constexpr int scalar_cost = 12;
// These keep code size, recursion and planning time in proportion.
constexpr int max_duplicated_cost = 400;
constexpr int max_depth = 200;
constexpr size_t max_intervening_writes = 32;

bool is_unit(Expr stride) {
    return stride && (stride == Expr(0) || stride == Expr(1) || stride == Expr(-1));
}

// What one of the producer's loads reads when the producer computes `element`.
Expr at_element(const Producer& producer, Expr operand, Expr element) {
    return canonical_load(substitute(operand, producer.indices_at(element)));
}

}  // namespace

// Goes from the last statement to the first. On reaching a producer it then knows each statement that
// will read its elements in the end, and which statements in between still write memory.
class FusionPlan::Planner {
public:
    Planner(FusionPlan& plan, const Block& block, Surroundings& surroundings)
        : plan_(plan),
          block_(block),
          surroundings_(surroundings),
          aliases_(surroundings.aliases),
          effects_(block.size()) {}

    void run(const std::unordered_set<size_t>& kept) {
        find_producers();
        if (plan_.positions_.empty()) return;
        lifetimes_ = lifetimes_in(block_);
        estimate_costs();
        for (size_t position = block_.size(); position-- > 0;) {
            std::optional<Producer>& producer = plan_.producers[position];
            if (producer) {
                const Demand demand = std::exchange(demands_[producer->nest.target->name], {});
                producer->is_fused =
                    !demand.needs_memory && !kept.contains(position) && may_fuse(position, demand.uses);
                if (producer->is_fused) fuse(position, demand.uses);
            }
            if (!producer || !producer->is_fused) keep(position);
        }
    }

private:
    // One element of a temporary, as a statement that stays will read it.
    struct Use {
        Expr element;
        size_t consumer;
        const Memlet* site;  // the consumer's own read, of this temporary or of one computed from it
        const Use* via;      // the use of the fused producer that reads it, if any
        size_t reader;       // the position of that producer, or of the consumer
        int depth;
    };

    struct Demand {
        std::vector<const Use*> uses;
        std::unordered_multimap<Expr, const Use*> by_element;
        bool needs_memory = false;
    };

    const Effects& effects(size_t position) {
        if (!effects_[position]) effects_[position] = effects_of(block_[position]);
        return *effects_[position];
    }

    void find_producers() {
        std::unordered_set<Name> temporaries;  // of this block, with no other name so far
        for (size_t position = 0; position < block_.size(); position++) {
            const Stmt& stmt = block_[position];
            if (const auto* declare = stmt.as<Declare>()) {
                if (!declare->container.shape.empty()) temporaries.insert(declare->container.name);
                continue;
            }
            if (temporaries.empty()) continue;
            const auto nest = Elementwise::of(stmt);
            if (nest && temporaries.contains(nest->target->name) && is_pure(*nest)) {
                plan_.producers[position] = Producer{*nest, loads_of(nest->value)};
                plan_.positions_[nest->target->name].push_back(position);
                continue;
            }
            for (const Memlet& memlet : effects(position).memlets) {
                if (memlet.access == Access::Refer || memlet.stmt.as<Call>())
                    temporaries.erase(memlet.container);
            }
        }
    }

    bool is_pure(const Elementwise& nest) const {
        const auto reads_other_element = [&](Expr part) {
            return part.is(ExprKind::Load) && part->name == nest.target->name && part != nest.target;
        };
        return nest.covers(nest.target, aliases_.container(nest.target->name), surroundings_.facts) &&
               !contains(nest.value, reads_other_element);
    }

    void estimate_costs() {
        std::vector<int> readers(block_.size());
        const auto count = [&](Name container, size_t position) {
            if (const auto source = plan_.source(container, position)) readers[*source]++;
        };
        for (size_t position = 0; position < block_.size(); position++) {
            if (const auto& producer = plan_.producers[position]) {
                for (const Expr element : producer->loads) count(element->name, position);
            } else if (!block_[position].as<Declare>()) {
                for (const Memlet& memlet : effects(position).memlets) count(memlet.container, position);
            }
        }
        for (size_t position = 0; position < block_.size(); position++) {
            if (plan_.producers[position]) estimate_cost(position, readers);
        }
    }

    void estimate_cost(size_t position, const std::vector<int>& readers) {
        Producer& producer = *plan_.producers[position];
        producer.cost = cost_of(producer.nest.value);
        if (producer.nest.loops.empty()) return;
        std::unordered_set<Name> streams;
        for (const Expr element : producer.loads) {
            const Expr stride =
                stride_along(map_operands(element, interior_subscript), aliases_.container(element->name),
                             producer.nest.loops.back()->index);
            if (stride && stride == Expr(0) && producer.nest.loops.size() > 1) continue;
            producer.is_contiguous = producer.is_contiguous && is_unit(stride);
            const auto source = plan_.source(element->name, position);
            const Producer* operand = source ? &*plan_.producers[*source] : nullptr;
            if (operand != nullptr && (readers[*source] == 1 || operand->cost <= scalar_cost)) {
                producer.cost = std::min(producer.cost + operand->cost - 1, max_duplicated_cost);
                producer.streams = std::min(producer.streams + operand->streams, max_duplicated_cost);
                producer.dying = std::min(producer.dying + (readers[*source] == 1 ? operand->dying : 0),
                                          max_duplicated_cost);
                producer.is_contiguous = producer.is_contiguous && operand->is_contiguous;
            } else if (streams.insert(element->name).second) {
                producer.streams++;
                const Lifetime* lifetime = lifetime_of(element->name);
                if (lifetime != nullptr && lifetime->mentions.back() == position &&
                    element->operands.size() >= producer.nest.loops.size())
                    producer.dying++;
            }
        }
    }

    // Of memory that this block declares.
    const Lifetime* lifetime_of(Name container) const {
        const auto found = lifetimes_.find(container);
        return found != lifetimes_.end() && block_[found->second.binding].as<Declare>() ? &found->second
                                                                                        : nullptr;
    }

    // Stored, its operands would give way to one array before the next is allocated.
    bool raises_peak(const Producer& producer, const std::vector<const Use*>& uses) const {
        if (producer.dying < 2) return false;
        const auto comes_first = [&](const auto& allocation) {
            return std::ranges::any_of(uses,
                                       [&](const Use* use) { return allocation.second < use->consumer; });
        };
        return std::any_of(next_allocations_.lower_bound(producer.nest.loops.size()), next_allocations_.end(),
                           comes_first);
    }

    // How often the use reads each element on average, or nothing if a loop of unknown length repeats it.
    std::optional<double> frequency(const Use& use) {
        const std::unordered_set<Expr>& locals = effects(use.consumer).locals;
        const Container& container = aliases_.container(use.element->name);
        double times = 1;
        Exprs spanned;
        for (size_t axis = 0; axis < container.shape.size(); axis++) {
            const Expr subscript = interior_subscript(use.element.operand(axis));
            if (!subscript->loads && !contains(subscript, [&](Expr part) { return locals.contains(part); })) {
                times /=
                    static_cast<double>(std::max<int64_t>(as_integer(container.shape[axis]).value_or(16), 1));
            }
            bool has_unit_step = false;
            for (const Enclosure* loop = use.site->enclosure.get(); loop != nullptr;
                 loop = loop->outer.get()) {
                const Expr step = loop->index && !subscript->loads ? slope(subscript, loop->index) : Expr();
                if (!step || step == Expr(0)) continue;
                // In t[i + k], only one of the two loops reaches new elements.
                if (is_unit(step) && std::exchange(has_unit_step, true)) continue;
                spanned.push_back(loop->index);
            }
        }
        for (const Enclosure* loop = use.site->enclosure.get(); loop != nullptr; loop = loop->outer.get()) {
            if (loop->condition || std::ranges::find(spanned, loop->index) != spanned.end()) continue;
            const auto trips = loop->index ? as_integer(loop->end - loop->begin) : std::nullopt;
            if (!trips) return std::nullopt;
            times *= static_cast<double>(*trips);
        }
        return times;
    }

    static bool is_serial(const Use& use) {
        const Enclosure* loop = use.site->enclosure.get();
        while (loop != nullptr && loop->condition) loop = loop->outer.get();
        return loop != nullptr && !loop->is_map;
    }

    std::string why_not_worth_it(const Producer& producer, const std::vector<const Use*>& uses) {
        const bool is_trivial =
            producer.cost <= trivial_cost && producer.streams <= 1 && producer.is_contiguous;
        if (uses.size() > 1 && static_cast<int>(uses.size()) * producer.cost > max_duplicated_cost) {
            return "it is read in many places";
        }
        if (raises_peak(producer, uses)) return "its operands would stay in memory too long";
        double times = 0;
        std::unordered_map<size_t, double> passes;  // over the producer's operands, by consumer
        for (const Use* use : uses) {
            if (use->depth + producer.nest.value->depth > max_depth)
                return "the fused expression is long enough";
            if (is_trivial) continue;
            if (is_serial(*use) && producer.cost > scalar_cost) return "its reader cannot be vectorised";
            const auto own = frequency(*use);
            if (!own) return "each element is read many times";
            times += *own;
            passes[use->consumer] = std::min(passes[use->consumer] + *own, 1.0);
        }
        const auto full = std::ranges::count_if(passes, [](const auto& pass) { return pass.second > 0.5; });
        const double extra_streams =
            static_cast<double>(std::max<ptrdiff_t>(full - 1, 0) * (producer.streams - 1));
        const double extra = ((times - 1) * producer.cost) + (extra_streams * cost_of_stream);
        const bool repeats_function = times > 1.25 && producer.cost > 2 * scalar_cost;
        return extra > cost_of_storing || repeats_function ? "it is costly and read more than once" : "";
    }

    // Whether a write of the consumer may come before the read that it would now make.
    bool consumer_disturbs(const Memlet& write, const Memlet& read, const std::unordered_set<Expr>& locals) {
        if (write.ordinal != read.ordinal)
            return conflict({write, locals}, {read, locals}, surroundings_) != Conflict::None;
        // A tasklet reads before it writes, so only other iterations matter.
        std::vector<const Enclosure*> loops;
        for (const Enclosure* loop = write.enclosure.get(); loop != nullptr; loop = loop->outer.get()) {
            if (!loop->condition) loops.push_back(loop);
        }
        const bool all_maps = std::ranges::all_of(loops, &Enclosure::is_map);
        if (all_maps && write.access == Access::Write && write.element == read.element) return false;
        std::vector<Order> orders;
        for (const Enclosure* loop : std::views::reverse(loops)) {
            if (loop->index) orders.push_back({loop->index, loop->index, Relation::Different});
            if (conflict({write, locals}, {read, locals}, surroundings_, orders) != Conflict::None)
                return true;
            if (loop->is_while()) return false;
            orders.back().relation = Relation::Equal;
        }
        return false;
    }

    // The position of a statement that may change `element` between the producer and the use.
    std::optional<size_t> disturber(Expr element, const Producer& producer, const Use& use) {
        std::optional<Memlet> read;
        size_t asked = 0;
        const bool is_private = aliases_.is_private(element->name);
        for (const auto& [position, write] :
             std::views::reverse(writes_[is_private ? element->name : Name()])) {
            if (position > use.consumer) break;
            if (!aliases_.may_overlap(write->container, element->name)) continue;
            if (!read) {
                read = Memlet{element->name,       Access::Read,   at_element(producer, element, use.element),
                              use.site->enclosure, use.site->stmt, use.site->ordinal};
            }
            const auto& locals = effects(use.consumer).locals;
            if (++asked > max_intervening_writes) return position;
            if (position == use.consumer ? consumer_disturbs(*write, *read, locals)
                                         : conflict({*write, effects(position).locals}, {*read, locals},
                                                    surroundings_) != Conflict::None) {
                return position;
            }
        }
        return std::nullopt;
    }

    bool may_fuse(size_t position, const std::vector<const Use*>& uses) {
        Producer& producer = *plan_.producers[position];
        producer.refusal = why_not_worth_it(producer, uses);
        if (!producer.refusal.empty()) return false;
        for (const Expr element : producer.loads) {
            for (const Use* use : uses) {
                const auto writer = disturber(element, producer, *use);
                if (!writer) continue;
                producer.refusal = fmt::format("line {} may overwrite {} before it is read",
                                               block_[*writer]->location.line, source_name(element->name));
                if (is_broadcast(element, producer)) {
                    producer.worth_copying.push_back(element);
                    break;
                }
                producer.worth_copying.clear();
                blame(*use, *writer);
                return false;
            }
        }
        return producer.refusal.empty();
    }

    static bool is_broadcast(Expr element, const Producer& producer) {
        const auto is_unused = [&](const Loop* loop) { return !contains(element, loop->index); };
        return !element->operands.empty() && element.type().lanes == 1 && loads_of(element).size() == 1 &&
               std::ranges::any_of(producer.nest.loops, is_unused);
    }

    // Finds the last fused producer on the way to the use that still came before the write.
    void blame(const Use& use, size_t writer) {
        std::optional<size_t> last;
        for (const Use* step = &use; step->via != nullptr && step->reader < writer; step = step->via)
            last = step->reader;
        if (last && ++blames_[*last] == 2) plan_.better_kept.push_back(*last);
    }

    void add_use(const Use& use) {
        Demand& demand = demands_[use.element->name];
        if (use.element->mask || use.element.type().lanes > 1) demand.needs_memory = true;
        const auto [first, last] = demand.by_element.equal_range(use.element);
        const auto is_same = [&](const auto& entry) {
            return entry.second->site->ordinal == use.site->ordinal && entry.second->consumer == use.consumer;
        };
        if (demand.needs_memory || std::any_of(first, last, is_same)) return;
        demand.uses.push_back(&uses_.emplace_back(use));
        demand.by_element.emplace(use.element, demand.uses.back());
    }

    void fuse(size_t position, const std::vector<const Use*>& uses) {
        Producer& producer = *plan_.producers[position];
        for (const Use* use : uses) {
            producer.consumers.push_back(use->site->stmt->location);
            for (const Expr element : producer.loads) {
                if (!plan_.positions_.contains(element->name)) continue;
                add_use({at_element(producer, element, use->element), use->consumer, use->site, use, position,
                         use->depth + producer.nest.value->depth - 1});
            }
        }
    }

    void keep(size_t position) {
        if (block_[position].as<Declare>()) return;
        for (const Memlet& memlet : effects(position).memlets) {
            if (memlet.writes()) {
                writes_[aliases_.is_private(memlet.container) ? memlet.container : Name()].emplace_back(
                    position, &memlet);
            }
            if (const Lifetime* lifetime = lifetime_of(memlet.container);
                lifetime != nullptr && lifetime->mentions[0] == position) {
                next_allocations_[aliases_.container(memlet.container).shape.size()] = position;
            }
            if (!plan_.positions_.contains(memlet.container)) continue;
            if (memlet.access == Access::Read && memlet.element) {
                add_use({memlet.element, position, &memlet, nullptr, position, 0});
            } else if (!plan_.producers[position]) {
                demands_[memlet.container].needs_memory = true;
            }
        }
    }

    FusionPlan& plan_;
    const Block& block_;
    Surroundings& surroundings_;
    const Aliases& aliases_;
    std::vector<std::optional<Effects>> effects_;
    std::unordered_map<Name, Lifetime> lifetimes_;
    std::map<size_t, size_t> next_allocations_;  // positions, by rank
    std::deque<Use> uses_;
    std::unordered_map<Name, Demand> demands_;  // on the producer that comes next
    // Latest first, under the name of a private container and under no name for all others.
    std::unordered_map<Name, std::vector<std::pair<size_t, const Memlet*>>> writes_;
    std::unordered_map<size_t, int> blames_;
};

FusionPlan::FusionPlan(const Block& block, Surroundings& surroundings, const std::unordered_set<size_t>& kept)
    : producers(block.size()) {
    Planner(*this, block, surroundings).run(kept);
}

std::optional<size_t> FusionPlan::source(Name container, size_t position) const {
    const auto found = positions_.find(container);
    if (found == positions_.end()) return std::nullopt;
    const auto next = std::ranges::lower_bound(found->second, position);
    return next == found->second.begin() ? std::nullopt : std::optional(*(next - 1));
}

}  // namespace thalweg
