#include "frontends/python/recursion.h"

#include <algorithm>
#include <ranges>

#include "analysis/effects.h"
#include "analysis/written.h"
#include "frontends/python/calls.h"
#include "frontends/python/protocols.h"
#include "ir/call_depth.h"

namespace thalweg::python {
namespace {

constexpr int max_rounds = 16;

Value as_one(const Arguments& arguments) {
    Tuple all{arguments.positional};
    for (const auto& [name, value] : arguments.keywords) all.items.emplace_back(Tuple{{name, value}});
    return all;
}

Arguments like(Arguments arguments, const Value& all) {
    auto next = all.as<Tuple>()->items.begin();
    for (Value& each : arguments.positional) each = *next++;
    for (auto& keyword : arguments.keywords) keyword.second = (next++)->as<Tuple>()->items[1];
    return arguments;
}

Value map_leaves(const Value& value, const std::function<Value(const Value&)>& change) {
    if (value.is<Number>() || value.is<Array>()) return change(value);
    return map_parts(value, [&](const Value& part) { return map_leaves(part, change); });
}

bool has_unit_stride(const Array& array) {
    return array.rank() > 0 && array.strides()[array.order.back()] == Expr(1);
}

// The value's type, as a value. Its numbers and arrays are added to `leaves`.
Value shape_of(const Value& value, Values& leaves) {
    return map_leaves(value, [&](const Value& leaf) -> Value {
        leaves.push_back(leaf);
        if (const auto* number = leaf.as<Number>()) return Number{integer(number->type(), 0), number->weak};
        const Array& array = *leaf.as<Array>();
        Array type{{.type = array.type()}, {}, {}, array.order, array.writability, array.is_view};
        if (has_unit_stride(array)) type.shape = {1};
        return type;
    });
}

Value as_parameter(Translator& translator, const Value& leaf, Function& function) {
    const auto scalar = [&](const char* hint, Scalar type) {
        return function.scalars.emplace_back(variable(translator.names.fresh(hint), type));
    };
    if (const auto* number = leaf.as<Number>())
        return Number{scalar("argument", number->type()), number->weak};
    const Array& model = *leaf.as<Array>();
    Container memory{translator.names.fresh("argument"), model.type(), {}, {}, Space::Heap};
    for (int axis = 0; axis < model.rank(); axis++) {
        const Expr extent = memory.shape.emplace_back(scalar("extent", Scalar::I64));
        translator.facts.assume(le(0, extent) & le(extent, max_extent));
        memory.strides.push_back(
            axis == model.order.back() && has_unit_stride(model) ? 1 : scalar("stride", Scalar::I64));
    }
    function.arrays.push_back({memory, false, 0});
    Array array = Array::of(memory, model.order);
    array.writability = model.writability;
    array.is_view = model.is_view;
    return array;
}

void pass(Translator& translator, const Value& leaf, Call& call) {
    const auto* array = leaf.as<Array>();
    if (array == nullptr) {
        call.arguments.push_back(leaf.as<Number>()->value);
        return;
    }
    for (int axis = 0; axis < array->rank(); axis++) {
        call.arguments.push_back(array->shape[axis]);
        if (axis != array->order.back() || !has_unit_stride(*array))
            call.arguments.push_back(array->strides()[axis]);
    }
    call.containers.push_back(as_container(translator, *array).name);
}

// Declares the carrier, and adds what it is made of to `containers`. Returns the rest of the statements.
Block declare_results(Translator& translator, Carrier& carrier, std::vector<Container>& containers) {
    Block block = translator.b.collect([&] { declare_carrier(translator, carrier, "result"); });
    for (const Stmt& stmt : block) {
        if (stmt.as<Declare>() != nullptr) containers.push_back(stmt.as<Declare>()->container);
    }
    return block;
}

Value emit_call(Translator& translator, const Routine& routine, const Values& leaves) {
    const std::vector<Routine>& routines = translator.world->routines;
    const Expr depth = routines.empty() ? Expr(std::ssize(translator.world->calls)) : routines.back().depth;
    const Expr limit = translator.host.recursion_limit(translator);
    if (!translator.insist(le(limit, max_recursion_depth)))
        translator.unsupported("recursion while Python's limit for it is above 3,000");
    translator.check(lt(depth, limit), "RecursionError", "maximum recursion depth exceeded");
    Call call{routine.name, {depth + 1}, {}, {}};
    for (size_t i = 0; i < leaves.size(); i++) {
        if (routine.varies[i]) pass(translator, leaves[i], call);
    }
    std::optional<Carrier> result = routine.result;
    std::vector<Container> receivers;
    if (result) translator.splice(declare_results(translator, *result, receivers));
    for (const Container& receiver : receivers) call.results.push_back(receiver.name);
    translator.emit(call);
    translator.masks = {};
    // So far, it is not known ever to return.
    if (!result) translator.fail(unrepresentable, "a recursion that cannot end has ended");
    return load_carrier(translator, *result);
}

void refuse_objects(Translator& translator, const Value& result, const Heap& before, size_t first_young) {
    const auto is_young = [&](size_t id) {
        return id >= first_young && !translator.world->instances[id].is_given();
    };
    for (const auto& [id, fields] : translator.world->heap) {
        if (!is_young(id) && *fields != fields_in(before, id))
            translator.unsupported("a recursive function that changes " +
                                   describe(handle_of(translator, id)));
    }
    holds_any(result, [&](const Value& part) {
        if (instance_of(translator, part) != nullptr && is_young(part.as<Object>()->id))
            translator.unsupported("a recursive function that returns " + describe(part));
        return false;
    });
}

// Translates the body until the type of the result holds for the calls inside it too.
void define(Translator& translator, Routine& routine, const Arguments& arguments) {
    World& world = *translator.world;
    const NameSource outer_names = translator.names;
    const Heap before = world.heap;
    const size_t first_young = world.instances.size();
    Values results;
    for (int round = 0; round < max_rounds; round++) {
        Function function{routine.name, {routine.depth}};
        function.fastmath = translator.function.fastmath;
        function.location = translator.b.location;
        bool is_settled = true;
        const Context::Arm body = translator.collect([&] {
            const Replaced restored(world.heap, before);
            size_t next = 0;
            const Value parameters = map_leaves(as_one(arguments), [&](const Value& leaf) {
                return routine.varies[next++] ? as_parameter(translator, leaf, function) : leaf;
            });
            const Pushed active(world.routines, routine);
            const Value result =
                narrowed(translator, call_in_place(translator, routine.callee, like(arguments, parameters)));
            refuse_objects(translator, result, before, first_young);
            results.push_back(result);
            Carrier plan = plan_carrier(translator, results, outer_names, Varies::Numbers);
            is_settled = routine.result && is_same_plan(plan, *routine.result);
            routine.result = plan;
            for (const Stmt& stmt : declare_results(translator, plan, function.results)) {
                if (stmt.as<Declare>() == nullptr) translator.b.append({stmt});
            }
            store_carrier(translator, plan, result);
        });
        translator.b.location = function.location;
        if (!is_settled) continue;
        function.body = body.block;
        world.callees.push_back(function);
        return;
    }
    translator.unsupported("a recursive function whose result keeps changing its type");
}

Value call_routine(Translator& translator, const Value& callee, const Arguments& arguments) {
    World& world = *translator.world;
    Routine routine{callee};
    routine.shape = shape_of(as_one(arguments), routine.leaves);
    const Values& leaves = routine.leaves;
    routine.varies.resize(leaves.size());
    for (const Routine& outer : world.routines | std::views::reverse) {
        if (!(outer.callee == callee && outer.shape == routine.shape)) continue;
        for (size_t i = 0; i < leaves.size(); i++)
            routine.varies[i] = outer.varies[i] || !(outer.leaves[i] == leaves[i]);
        if (routine.varies == outer.varies) return emit_call(translator, Routine(outer), leaves);
        break;
    }
    bool has_recurred = false;
    for (const Activation& earlier : world.calls) {
        Values others;
        if (!(earlier.callee == callee && shape_of(as_one(earlier.arguments), others) == routine.shape))
            continue;
        has_recurred = true;
        for (size_t i = 0; i < leaves.size(); i++)
            routine.varies[i] = routine.varies[i] || !(others[i] == leaves[i]);
    }
    if (!has_recurred) return call_in_place(translator, callee, arguments);
    if (!world.handlers.empty() || has_changes(translator))
        translator.unsupported("recursion inside 'try', or in a call that changes an object it was given");
    routine.name = translator.names.fresh("recursive");
    routine.depth = variable(translator.names.fresh("depth"));
    define(translator, routine, arguments);
    return emit_call(translator, routine, leaves);
}

// Its integers become constants where the arguments decide them, so that its tests can end it.
Value call_unrolled(Translator& translator, const Value& callee, const Arguments& arguments) {
    const Value known = map_leaves(as_one(arguments), [&](const Value& leaf) {
        const auto* number = leaf.as<Number>();
        if (number == nullptr || !number->weak || number->type() != Scalar::I64) return leaf;
        try {
            return python_number(translator.constant_of(number->value, ""));
        } catch (const Unsupported&) {
            return leaf;
        }
    });
    return call_in_place(translator, callee, like(arguments, known));
}

// What a callee uses and does not bind.
struct Extras {
    Exprs scalars;
    std::vector<Container> arrays;
};

Function with_extras(Function function, const std::unordered_map<Name, Extras>& extras) {
    function.body = rewrite(function.body, [&](const Stmt& stmt) {
        if (stmt.as<Call>() == nullptr) return Block{stmt};
        Call call = *stmt.as<Call>();
        const Extras& more = extras.at(call.function);
        call.arguments.insert(call.arguments.end(), more.scalars.begin(), more.scalars.end());
        for (const Container& array : more.arrays) call.containers.push_back(array.name);
        return Block{stmt.with(call)};
    });
    const Extras& own = extras.at(function.name);
    function.scalars.insert(function.scalars.end(), own.scalars.begin(), own.scalars.end());
    for (const Container& array : own.arrays) function.arrays.push_back({array, false, 0});
    return function;
}

// Returns whether it found any more.
bool find_extras(const Function& function, const std::unordered_map<Name, Container>& containers,
                 Extras& extras) {
    std::unordered_set<Name> known = effects_of(function.body).bound;
    for (const Expr scalar : function.scalars) known.insert(scalar->name);
    for (const auto& entry : containers_of(function)) known.insert(entry.first);
    known.insert(thread_count()->name);
    const std::function<void(Expr)> add_variable = [&](Expr part) {
        if (part.is(ExprKind::Variable) && known.insert(part->name).second) extras.scalars.push_back(part);
    };
    walk(function.body, [&](const Stmt& stmt) {
        if (const auto* let = stmt.as<Let>()) known.insert(let->variable->name);
        if (const auto* loop = stmt.as<Loop>()) known.insert(loop->index->name);
    });
    const size_t count = extras.scalars.size() + extras.arrays.size();
    walk(function.body, [&](const Stmt& stmt) {
        for_each_expr(stmt, [&](Expr expr) { visit(expr, add_variable); });
        for_each_mention(stmt, [&](Name name) {
            if (!containers.contains(name) || !known.insert(name).second) return;
            const Container& array = extras.arrays.emplace_back(containers.at(name));
            if (array.space != Space::Heap)
                throw Unsupported("cannot compile a recursive function that uses a list which changes",
                                  function.location);
            for (const Exprs& exprs : {array.shape, array.strides}) {
                for (const Expr expr : exprs) visit(expr, add_variable);
            }
        });
    });
    return extras.scalars.size() + extras.arrays.size() > count;
}

void add_reached(const Function& caller, const std::vector<Function>& callees,
                 std::unordered_set<Name>& reached) {
    walk(caller.body, [&](const Stmt& stmt) {
        const auto* call = stmt.as<Call>();
        if (call != nullptr && reached.insert(call->function).second)
            add_reached(*std::ranges::find(callees, call->function, &Function::name), callees, reached);
    });
}

}  // namespace

Value call_again(Translator& translator, const Value& callee, const Arguments& arguments) {
    Lessons& lessons = translator.world->lessons;
    const Values* bound = members_of(callee, closure_name);
    const std::string name = describe(bound != nullptr ? (*bound)[0] : callee);
    if (lessons.unrolled_recursions.contains(name)) return call_unrolled(translator, callee, arguments);
    try {
        return for_each_case(translator, {as_one(arguments)}, [&](const Values& x) {
            return call_routine(translator, callee, like(arguments, x[0]));
        });
    } catch (const Unsupported& refusal) {
        if (!lessons.first_refusal) lessons.first_refusal = refusal;
        lessons.unrolled_recursions.insert(name);
        throw Restart();
    }
}

void close_callees(Function& entry, std::vector<Function>& callees) {
    std::unordered_set<Name> reached;
    add_reached(entry, callees, reached);
    std::erase_if(callees, [&](const Function& callee) { return !reached.contains(callee.name); });
    if (callees.empty()) return;
    std::unordered_map<Name, Container> containers = containers_of(entry);
    std::unordered_map<Name, Extras> extras{{entry.name, {}}};
    for (const Function& callee : callees) {
        containers.merge(containers_of(callee));
        extras[callee.name] = {};
    }
    for (bool has_grown = true; std::exchange(has_grown, false);) {
        for (const Function& callee : callees)
            has_grown =
                find_extras(with_extras(callee, extras), containers, extras.at(callee.name)) || has_grown;
    }
    entry = with_extras(entry, extras);
    for (Function& callee : callees) callee = with_extras(callee, extras);
    for (bool has_grown = true; std::exchange(has_grown, false);) {
        for (Function& callee : callees) {
            const std::vector<bool> is_written = written_parameters(callee, callees);
            for (size_t i = 0; i < is_written.size(); i++)
                has_grown =
                    std::exchange(callee.arrays[i].writable, is_written[i]) != is_written[i] || has_grown;
        }
    }
}

std::vector<bool> written_parameters(const Function& function, const std::vector<Function>& callees) {
    return written_arrays(function, [&](const Call& call, size_t i) {
        return std::ranges::find(callees, call.function, &Function::name)->arrays[i].writable;
    });
}

}  // namespace thalweg::python
