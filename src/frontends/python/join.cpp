#include "frontends/python/join.h"

#include <algorithm>

namespace thalweg::python {
namespace {

bool is_numeric(const Value& value) {
    return std::ranges::all_of(as_choice(value).cases, [](const Value& each) { return each.is<Number>(); });
}

// The first Choice in the values or their tuples.
Value* find_choice(Values& values) {
    for (Value& value : values) {
        if (value.is<Choice>()) return &value;
        auto* tuple = std::get_if<Tuple>(&value);
        if (Value* inner = tuple != nullptr ? find_choice(tuple->items) : nullptr) return inner;
    }
    return nullptr;
}

}  // namespace

Join::Join(Translator& translator, const std::set<std::string>& variables)
    : translator_(translator),
      variables_(variables.begin(), variables.end()),
      outer_names_(translator.names),
      objects_(translator) {}

void Join::arrive(const Values& values) {
    Edge edge{translator_.names.fresh("edge"), translator_.b.location, values};
    for (Value& value : edge.values) value = narrowed(translator_, value);
    edge.heap = translator_.world->heap;
    edge.lasting = objects_.arrive();
    translator_.b.emit(Sequence{}, edge.placeholder);
    translator_.patches[edge.placeholder] = {};
    edges_.push_back(std::move(edge));
}

bool Join::plan(const std::function<Varies(size_t)>& varies) {
    seen_.clear();
    for (const std::vector<Edge>* edges : {&earlier_, &edges_}) {
        for (const Edge& edge : *edges) {
            const Values values = objects_.packed(edge.values, edge.lasting);
            seen_.resize(values.size());
            for (size_t i = 0; i < values.size(); i++) seen_[i].push_back(values[i]);
        }
    }
    std::vector<Carrier> carriers;
    for (const Values& values : seen_)
        carriers.push_back(plan_carrier(translator_, values, outer_names_, varies(carriers.size())));
    std::vector<SharedExtent> shared = shared_extents(carriers);
    if (std::ranges::equal(carriers, carriers_, is_same_plan) && shared == shared_) return false;
    shared_ = std::move(shared);
    carriers_ = std::move(carriers);
    return true;
}

std::vector<Join::SharedExtent> Join::shared_extents(const std::vector<Carrier>& carriers) const {
    const auto is_inner = [&](Expr part) { return part->name && !outer_names_.has_issued(part->name); };
    const auto always_agree = [&](const SharedExtent& pair) {
        return std::ranges::equal(seen_[pair.value], seen_[pair.leader], [&](const Value& a, const Value& b) {
            const Expr own = a.as<Array>()->shape[pair.axis];
            const Expr other = b.as<Array>()->shape[pair.leader_axis];
            return own == other || (!contains(own, is_inner) && !contains(other, is_inner) &&
                                    translator_.assume(eq(own, other)));
        });
    };
    std::vector<SharedExtent> shared;
    std::vector<std::pair<size_t, int>> leaders;
    for (size_t i = 0; i < carriers.size(); i++) {
        if (carriers[i].cases.size() != 1 || !std::ranges::all_of(seen_[i], &Value::is<Array>)) continue;
        const Exprs& extents = carriers[i].cases[0].extents;
        for (int axis = 0; axis < std::ssize(extents); axis++) {
            if (extents[axis]) continue;
            const auto leader = std::ranges::find_if(leaders, [&](const auto& each) {
                return each.first < i && always_agree({i, axis, each.first, each.second});
            });
            if (leader == leaders.end()) {
                leaders.emplace_back(i, axis);
            } else {
                shared.push_back({i, axis, leader->first, leader->second});
            }
        }
    }
    return shared;
}

void Join::declare() {
    variables_.resize(carriers_.size(), "value");
    for (size_t i = 0; i < carriers_.size(); i++) declare_carrier(translator_, carriers_[i], variables_[i]);
}

Values Join::load() {
    Values values;
    for (Carrier carrier : carriers_) {
        for (const SharedExtent& extent : shared_) {
            if (extent.value != values.size()) continue;
            carrier.cases[0].extents[extent.axis] =
                values[extent.leader].as<Array>()->shape[extent.leader_axis];
        }
        values.push_back(load_carrier(translator_, carrier));
    }
    return objects_.unpacked(values);
}

void Join::patch_in_stores() {
    const Location here = translator_.b.location;
    for (const Edge& edge : edges_) {
        translator_.b.location = edge.location;
        const Values values = objects_.packed(edge.values, edge.lasting);
        translator_.patches[edge.placeholder] =
            translator_
                .collect([&] {
                    for (size_t i = 0; i < carriers_.size(); i++)
                        store_carrier(translator_, carriers_[i], values[i]);
                })
                .block;
    }
    translator_.b.location = here;
}

Values Join::around_loop(const Values& initial, std::vector<bool>& rebound,
                         const std::function<void(const Values&)>& iterate,
                         const std::function<void(const Block&)>& emit_loop) {
    // Each round makes some variable more general, and few can be made so more than twice.
    constexpr int max_rounds = 32;
    const Location start = translator_.b.location;
    const Block entry = translator_.b.collect([&] { arrive(initial); });
    Block declarations;
    Block body;
    // A number that the loop assigns will vary, so taking it for fixed would only cost a round.
    rebound.resize(initial.size());
    const auto varies = [&](size_t i) {
        return i < rebound.size() && rebound[i] ? Varies::NumbersAndArrays : Varies::Numbers;
    };
    for (int round = 0; plan(varies) || round == 0; round++) {
        if (round == max_rounds) translator_.unsupported("a loop whose variables keep changing their types");
        earlier_.insert(earlier_.end(), edges_.begin() + (round > 0 ? 0 : 1), edges_.end());
        edges_.resize(1);
        declarations = translator_.b.collect([&] { declare(); });
        const auto run = [&] {
            const Values values = load();
            const Replaced<std::optional<size_t>> loop(translator_.world->loop_start,
                                                       translator_.world->instances.size());
            iterate(values);
        };
        body = translator_.collect(run).block;
        translator_.b.location = start;
    }
    for (size_t i = 0; i < initial.size(); i++) rebound[i] = initial[i].is<Array>() && !carriers_[i].fixed;
    patch_in_stores();
    translator_.b.append(declarations);
    translator_.b.append(entry);
    emit_loop(body);
    return load();
}

Value narrowed(Translator& translator, const Value& value) {
    const auto* choice = value.as<Choice>();
    if (choice == nullptr) return value;
    Choice possible;
    for (size_t i = 0; i < choice->cases.size(); i++) {
        if (translator.facts.proves(choice->conditions[i])) return choice->cases[i];
        if (translator.facts.proves(~choice->conditions[i])) continue;
        possible.conditions.push_back(choice->conditions[i]);
        possible.cases.push_back(choice->cases[i]);
    }
    if (possible.cases.empty()) return choice->cases[0];  // in code that never runs
    return possible.cases.size() == 1 ? possible.cases[0] : Value(possible);
}

Value conditional(Translator& translator, Expr condition, const Producer& then, const Producer& otherwise) {
    if (translator.facts.proves(condition)) return then();
    if (translator.facts.proves(~condition)) return otherwise();
    Join join(translator);
    const Context::Arm first = translator.collect([&] { join.arrive({then()}); }, condition);
    join.rewind();
    const Context::Arm second = translator.collect([&] { join.arrive({otherwise()}); }, ~condition);
    const bool are_pure = join.arrivals() == 2 && first.block.size() == 1 && second.block.size() == 1 &&
                          !join.changes_objects();
    if (are_pure && is_numeric(join.values_of(0)[0]) && is_numeric(join.values_of(1)[0])) {
        join.rewind();
        return select_numbers(translator, condition, join.values_of(0)[0], join.values_of(1)[0]);
    }
    return join.after_branch(condition, first, second)[0];
}

Values Join::after_branch(Expr condition, const Context::Arm& then, const Context::Arm& otherwise) {
    if (then.falls_through && otherwise.falls_through) {
        return after([&] { translator_.emit(Branch{condition, then.block, otherwise.block, {}}); });
    }
    // With one way on, that arm simply continues the block, and all that it knows still holds.
    const Expr stops = then.falls_through ? ~condition : condition;
    const Context::Arm& rest = then.falls_through ? then : otherwise;
    translator_.emit(Branch{stops, (then.falls_through ? otherwise : then).block, {}, {}});
    translator_.facts.assume(~stops);
    translator_.splice(rest.block);
    if (!rest.falls_through) throw Unreachable();
    translator_.world->heap = edges_.back().heap;
    return edges_.back().values;
}

Values Join::after(const Builder::Body& paths) {
    plan([](size_t) { return Varies::Nothing; });
    declare();
    paths();
    if (edges_.empty()) throw Unreachable();
    patch_in_stores();
    return load();
}

Value for_each_case(Translator& translator, const Values& values,
                    const std::function<Value(const Values&)>& use) {
    Values chosen = values;
    Value* place = find_choice(chosen);
    if (place == nullptr) return use(values);
    const Choice choice = as_choice(narrowed(translator, *place));
    const std::function<Value(size_t)> from = [&](size_t first) {
        const auto with_first = [&] {
            *place = choice.cases[first];
            return for_each_case(translator, chosen, use);
        };
        if (first + 1 == choice.cases.size()) return with_first();
        return conditional(translator, choice.conditions[first], with_first, [&] { return from(first + 1); });
    };
    return from(0);
}

}  // namespace thalweg::python
