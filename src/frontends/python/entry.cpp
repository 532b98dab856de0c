#include "frontends/python/entry.h"

#include <algorithm>

#include "analysis/effects.h"
#include "array/reshape.h"
#include "frontends/python/calls.h"
#include "frontends/python/dicts.h"
#include "frontends/python/exits.h"
#include "frontends/python/recursion.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::python {
namespace {

// Each learns something new, and most programs need one or two.
constexpr int max_attempts = 64;

// Puts into the heap what the call was given and is known to change.
void load_objects(Translator& translator) {
    World& world = *translator.world;
    world.warnings = make_instance(translator, {.form = Form::Cell, .description = "the warnings"}).id;
    for (size_t id = 0; id < world.instances.size(); id++) {
        const Instance& instance = world.instances[id];
        if (!instance.input || !(instance.is_changed || instance.is_table)) continue;
        (instance.form == Form::List ? load_list : load_dict)(translator, handle_of(translator, id));
    }
}

void finish(Translator& translator, Function& function) {
    function.body = rewrite(function.body, [&](const Stmt& stmt) {
        const auto patch = translator.patches.find(stmt->label);
        if (patch != translator.patches.end()) return patch->second;
        // A check in it has become a jump to a handler.
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || !loop->is_map() || effects_of(loop->body).exits.empty()) return Block{stmt};
        Loop serial = *loop;
        serial.level = Level::Serial;
        return Block{stmt.with(serial)};
    });
    function.body = rename(function.body, translator.renamed);
    // What was translated before a guard made an integer 1 can use that too.
    ExprMap units;
    for (const Expr scalar : function.scalars) {
        if (scalar.scalar() == Scalar::I64 && std::ranges::count(function.guards, eq(scalar, 1)) > 0)
            units[scalar] = 1;
    }
    if (!units.empty()) function.body = substitute(function.body, units);
}

Entry attempt_call(Translator& translator, const Value& function, const Arguments& arguments) {
    static_cast<Attempt&>(*translator.world) = {};
    translator.function.results.clear();
    translator.b.location = translator.function.location;
    translator.raises.clear();
    translator.rebound_in_loop.clear();
    translator.steps = 0;
    Exits exits(translator);
    translator.world->leave = [&](const Value& result) { exits.leave(result, false); };
    const auto run = [&] {
        load_objects(translator);
        exits.leave(call(translator, function, arguments), true);
    };
    Block body = translator.collect(run).block;
    if (exits.label()) body = translator.b.collect([&] { translator.b.emit(Sequence{body}, exits.label()); });
    Entry entry{translator.function, translator.world->callees, exits.output(), translator.raises};
    entry.function.body = body;
    finish(translator, entry.function);
    for (Function& callee : entry.callees) finish(translator, callee);
    close_callees(entry.function, entry.callees);
    entry.function = settle_reshapes(entry.function);
    for (Function& callee : entry.callees) callee = settle_reshapes(callee);
    entry.is_written = written_parameters(entry.function, entry.callees);
    return entry;
}

}  // namespace

Value number_parameter(Translator& translator, std::string_view hint, const Constant& example, bool weak) {
    const Expr scalar = translator.add_scalar(hint, example);
    // Most integer arguments are sizes, and sums of those are known not to wrap only if they are bounded.
    if (example.type == Scalar::I64) translator.assume(le(-max_extent, scalar) & le(scalar, max_extent));
    return Number{scalar, weak};
}

Value array_parameter(Translator& translator, std::string_view hint, const ArrayType& type,
                      const std::function<int64_t()>& example) {
    const auto next = [&](const char* role) {
        return translator.add_scalar(std::string(hint) + role, {Scalar::I64, example()});
    };
    Array array{{translator.names.fresh(hint), type.type, {}, {}, Space::Heap}, {}, {}, {}, type.writability};
    for (int axis = 0; axis < type.rank; axis++) {
        array.shape.push_back(next("Extent"));
        array.order.push_back(type.axis_at(axis));
    }
    const Exprs extents = array.shape;
    // The one column of a matrix gets no loop, which leaves the vectors to its rows.
    if (type.rank > 1 && translator.assume(eq(extents[array.order.back()], 1)))
        array.shape[array.order.back()] = 1;
    const Exprs dense = dense_strides(array.shape, array.order);
    for (int axis = 0; axis < type.rank; axis++) {
        if (type.is_broadcast(axis)) continue;
        array.memory.shape.push_back(extents[axis]);
        array.memory.strides.push_back(type.passes_stride(axis) ? next("Stride") : dense[axis]);
        array.subscripts.push_back({0, 1, axis});
    }
    translator.add_array(array.memory, type.writability == Writability::Writable);
    // The container does not vouch for the extents that it leaves out.
    for (const Expr extent : extents) translator.insist(le(0, extent) & le(extent, max_extent));
    return array;
}

Entry translate_call(Translator& translator, const Value& function, const Arguments& arguments) {
    Lessons& lessons = translator.world->lessons;
    Value callee = function;
    // A bound method or a callable object is read like a global, so that its attributes are too.
    if (function.is<Object>() && function.as<Object>()->kind == Object::Kind::Other) {
        const Value holder = translator.host.ask(translator, "holder_of", {function});
        callee = translator.host.attribute(translator, *holder.as<Object>(), "held").value_or(function);
    }
    for (int attempt = 0; attempt < max_attempts; attempt++) {
        try {
            return attempt_call(translator, callee, arguments);
        } catch (const Restart&) {
            continue;
        } catch (const Unsupported& refusal) {
            if (!lessons.first_refusal) lessons.first_refusal = refusal;
            if (lessons.is_literal || !translator.world->could_be_literal) break;
            lessons = {.shares_lists = lessons.shares_lists,
                       .is_literal = true,
                       .unrolled_recursions = lessons.unrolled_recursions,
                       .first_refusal = lessons.first_refusal};
        }
    }
    if (lessons.first_refusal) throw Unsupported(*lessons.first_refusal);
    translator.unsupported("a function that changes more than 30 lists and dicts that it was given");
}

}  // namespace thalweg::python
