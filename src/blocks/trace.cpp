#include "blocks/trace.h"

#include <algorithm>

#include "analysis/effects.h"
#include "analysis/nests.h"
#include "blocks/binding.h"
#include "ir/builder.h"
#include "library/foreign.h"
#include "passes/pass.h"
#include "targets/plugin.h"

namespace thalweg::blocks {
namespace {

constexpr size_t most_steps = 20000;
constexpr int64_t most_statements = 1000000;

// The optimiser as far as it finds maps and fuses producers, while nests are still perfect. The rest of it
// runs on each kernel.
Function prepare(const Program& program) {
    for (const Function& function : program.functions) {
        // Its address means nothing in another process.
        walk(function.body, [](const Stmt& stmt) {
            if (stmt.as<Library>() && is_foreign(stmt.as<Library>()->node))
                throw Inseparable("a call of another library's compiled code", stmt->location);
        });
    }
    std::vector<Pass> passes = optimisation_pipeline();
    passes.erase(std::ranges::find(passes, "interchange", &Pass::name), passes.end());
    std::erase_if(passes, [](const Pass& pass) { return pass.name == "alternate-buffers"; });
    passes.push_back(expand_library_nodes({}));
    PassContext context;
    return run_passes(program, passes, context).functions[0];
}

// Thrown where the way on depends on arrays' contents. A statement around it may be able to become a step.
struct Undecided {
    Inseparable reason;
};

class Tracer {
public:
    explicit Tracer(const Call& call) : call_(call), function_(prepare(call.program)), steps_(function_) {}

    Trace run() try {
        at_.known[thread_count()] = {Scalar::I64, 1};
        for (size_t i = 0; i < call_.scalars.size(); i++) at_.known[function_.scalars[i]] = call_.scalars[i];
        for (const Expr guard : function_.guards)
            require(integer_of(guard) != 0, "a call breaks its own guards");
        for (const ArrayParameter& array : function_.arrays) declare(array.container);
        follow(function_.body);
        for (size_t i = 0; i < function_.results.size(); i++) trace_.results.push_back(outcome(i));
        return std::move(trace_);
    } catch (const Undecided& undecided) {
        throw undecided.reason;
    }

private:
    int64_t integer_of(Expr expr,
                       const char* what = "an array whose size depends on the contents of others") const {
        const std::optional<Constant> value = evaluate(expr, at_.known);
        if (!value) throw Undecided{Inseparable(what, location_)};
        return value->integer;
    }

    Integers integers_of(const Exprs& exprs) const {
        Integers values;
        for (const Expr expr : exprs) values.push_back(integer_of(expr));
        return values;
    }

    void declare(const Container& container) {
        at_.places.erase(container.name);
        if (container.space == Space::Register) forget(container());
        if (container.space == Space::Register || container.space == Space::Slot) return;
        const Layout layout{integers_of(container.shape), integers_of(container.strides)};
        at_.places[container.name] = {trace_.arrays.size(), container.type.scalar, layout};
        trace_.arrays.push_back({container.name, container.type.scalar, layout});
    }

    void view(const View& view) {
        const Container& container = view.container;
        if (!at_.places.contains(view.root)) return declare(container);
        const Place root = at_.places.at(view.root);
        const int64_t start = root.layout.offset * size_of(root.type) / size_of(container.type.scalar);
        at_.places[container.name] = {
            root.array,
            container.type.scalar,
            {integers_of(container.shape), integers_of(container.strides), start + integer_of(view.offset)}};
    }

    void forget(Expr number) {
        at_.known.erase(number);
        at_.numbers.erase(number->name);
    }

    void add_step(const Stmt& stmt) {
        if (!is_self_contained(stmt))
            throw Inseparable("a loop that makes views or passes arrays on", location_);
        Step step = steps_.make(stmt, at_, trace_.arrays);
        if (!is_empty(step.iterations)) trace_.steps.push_back(std::move(step));
    }

    bool is_register(Expr target) const { return !at_.places.contains(target->name); }

    void let(const Stmt& stmt, const Let& let) {
        forget(let.variable);
        if (const std::optional<Constant> value = evaluate(let.value, at_.known)) {
            at_.known[let.variable] = *value;
            const auto sweep = std::ranges::find_if(
                at_.sweeps, [&](const Sweep& s) { return contains(let.value, s.variable); });
            if (sweep != at_.sweeps.end())
                at_.sweeps.push_back({let.variable, sweep->length, sweep->location});
        } else {
            add_step(stmt.with(Tasklet{{load(let.variable->name, let.variable.type())}, {let.value}}));
        }
    }

    void assign(const Stmt& stmt, const Tasklet& tasklet) {
        const Exprs values =
            tasklet.combiner ? combine(*tasklet.combiner, tasklet.targets, tasklet.values) : tasklet.values;
        Tasklet rest;
        Known settled;
        for (size_t i = 0; i < values.size(); i++) {
            const Expr target = tasklet.targets[i];
            const std::optional<Constant> value =
                is_register(target) ? evaluate(values[i], at_.known) : std::nullopt;
            if (value) {
                settled[target] = *value;
            } else {
                rest.targets.push_back(target);
                rest.values.push_back(values[i]);
            }
        }
        // A register that gets a new value starts afresh, so that nothing waits for the old one.
        for (const Expr target : rest.targets) {
            const auto reads_it = [&](Expr part) { return contains(part, target); };
            if (std::ranges::all_of(rest.targets, [&](Expr each) { return is_register(each); }) &&
                std::ranges::none_of(rest.values, reads_it))
                forget(target);
        }
        if (!rest.targets.empty()) add_step(stmt.with(rest));
        for (const auto& [target, value] : settled) {
            forget(target);
            at_.known[target] = value;
        }
    }

    void check(const Stmt& stmt, const Check& check) {
        const std::optional<Constant> holds = evaluate(check.condition, at_.known);
        if (holds && holds->integer != 0) return;
        const auto is_known = [&](Expr detail) { return evaluate(detail, at_.known).has_value(); };
        if (!holds || !std::ranges::all_of(check.details, is_known)) return add_step(stmt);
        throw Failure{check.error.text(), check.message, integers_of(check.details), location_};
    }

    // A serial loop is followed if it has maps that could be split, or arrays that change hands, or if it
    // only computes numbers that could stay known.
    bool is_worth_following(const Stmt& stmt) const {
        const Loop& loop = *stmt.as<Loop>();
        if (!is_self_contained(stmt)) return true;
        if (loop.is_map()) return false;
        const auto is_map = [](const Stmt& inner) { return inner.as<Loop>() && inner.as<Loop>()->is_map(); };
        return has_statement(loop.body, is_map) || (!has_expr(loop.body, [&](Expr part) {
                   return part.is(ExprKind::Load) && !is_register(part);
               }) && !has_loop(loop.body) && integer_of(loop.end - loop.begin) <= 1000);
    }

    Name loop(const Stmt& stmt, const Loop& loop) {
        const char* what = "a loop whose length depends on the contents of arrays";
        const Range range{integer_of(loop.begin, what), integer_of(loop.end, what)};
        const size_t outer_sweeps = at_.sweeps.size();
        const bool is_fixed = as_integer(loop.begin) && as_integer(loop.end);
        Name exit;
        for (int64_t index = range.begin; index < range.end && !exit; index += loop.step) {
            stay_within_limits(stmt);
            at_.known[loop.index] = {Scalar::I64, index};
            if (!is_fixed) at_.sweeps.push_back({loop.index, range.size(), stmt->location});
            exit = follow(loop.body);
            at_.sweeps.resize(outer_sweeps);
        }
        return exit;
    }

    Name repeat(const Stmt& stmt, const While& loop) {
        Name exit;
        for (; !exit; exit = follow(loop.body)) {
            stay_within_limits(stmt);
            location_ = stmt->location;
            if (integer_of(loop.condition, "a loop that ends on a value computed from arrays") == 0) break;
        }
        return exit;
    }

    void stay_within_limits(const Stmt& loop) {
        if (++statements_ > most_statements || trace_.steps.size() > most_steps)
            throw Inseparable("a loop with so many iterations that depend on each other", loop->location);
    }

    Name branch(const Branch& branch) {
        bool holds = integer_of(branch.condition, "a branch on a value computed from arrays") != 0;
        for (const auto& [first, second] : branch.disjoint)
            holds = holds && at_.places.at(first).array != at_.places.at(second).array;
        return follow(holds ? branch.then : branch.otherwise);
    }

    bool touches_arrays_in_maps(const Stmt& stmt) const {
        return has_statement({stmt}, [&](const Stmt& inner) {
            return inner.as<Loop>() && inner.as<Loop>()->is_map() && has_expr({inner}, [&](Expr part) {
                       return part.is(ExprKind::Load) && !is_register(part);
                   });
        });
    }

    // Follows the statement's blocks. If arrays decide the way through them, it becomes one step.
    Name control(const Stmt& stmt, const std::function<Name()>& enter) {
        const Bindings before = at_;
        const size_t steps = trace_.steps.size();
        try {
            const Name exit = enter();
            return exit == stmt->label && !stmt.as<Branch>() ? Name() : exit;
        } catch (const Undecided&) {
            at_ = before;
            if (!is_self_contained(stmt) || touches_arrays_in_maps(stmt)) throw;
        }
        trace_.steps.resize(steps);
        add_step(stmt);
        return {};
    }

    Name follow(const Stmt& stmt) {
        location_ = stmt->location;
        statements_++;
        Name exit;
        const auto enter = [&](const std::function<Name()>& way) { exit = control(stmt, way); };
        std::visit(Overloaded{
                       [&](const Tasklet& tasklet) { assign(stmt, tasklet); },
                       [&](const Let& content) { let(stmt, content); },
                       [&](const Declare& content) { declare(content.container); },
                       [&](const View& content) { view(content); },
                       [&](const Hold& hold) {
                           if (at_.places.contains(hold.source))
                               at_.places[hold.slot] = Place(at_.places.at(hold.source));
                       },
                       [&](const Release&) {},
                       [&](const Loop& content) {
                           enter([&] {
                               if (is_worth_following(stmt)) return loop(stmt, content);
                               add_step(stmt);
                               return Name();
                           });
                       },
                       [&](const While& content) { enter([&] { return repeat(stmt, content); }); },
                       [&](const Branch& content) { enter([&] { return branch(content); }); },
                       [&](const Sequence& content) { enter([&] { return follow(content.body); }); },
                       [&](const Exit& content) { exit = content.label; },
                       [&](const Check& content) { check(stmt, content); },
                       [&](const auto&) { throw Inseparable("a recursive or concurrent call", location_); },
                   },
                   stmt->content);
        return exit;
    }

    // The label of the Exit that ended it, if one did.
    Name follow(const Block& block) {
        for (const Stmt& stmt : block) {
            if (const Name exit = follow(stmt)) return exit;
        }
        return {};
    }

    // A result that is a view is copied, so that it has blocks of its own.
    size_t whole_array(const Place& place) {
        const Memory& owner = trace_.arrays[place.array];
        if (place.type == owner.type && place.layout == owner.layout) return place.array;
        NameSource names(function_);
        Builder b(names, location_);
        Exprs shape;
        for (const int64_t extent : place.layout.shape) {
            shape.push_back(variable(Name("resultExtent" + std::to_string(shape.size()))));
            at_.known[shape.back()] = {Scalar::I64, extent};
        }
        const Container source{Name("resultView"), place.type, shape};
        const Container copy{Name("resultCopy"), place.type, shape, dense_strides(shape)};
        at_.places[source.name] = place;
        declare(copy);
        b.maps(shape, [&](const Exprs& at) { b.store(copy(at), source(at)); });
        add_step(b.finish()[0]);
        return at_.places.at(copy.name).array;
    }

    Outcome outcome(size_t position) {
        const Container& result = function_.results[position];
        if (result.space == Space::Register) {
            if (at_.numbers.contains(result.name)) return {std::nullopt, at_.numbers.at(result.name)};
            return {evaluate(result(), at_.known)};
        }
        if (!at_.places.contains(result.name)) return {};
        Place place = at_.places.at(result.name);
        const size_t rank = call_.ranks.at(position);
        Exprs sizes;
        for (size_t i = 1; i <= 2 * rank; i++) sizes.push_back(function_.results[position + i]());
        const Integers values = integers_of(sizes);
        place.layout.shape.assign(values.begin(), values.begin() + rank);
        place.layout.strides.assign(values.begin() + rank, values.end());
        return {std::nullopt, whole_array(place)};
    }

    const Call& call_;
    const Function function_;
    StepMaker steps_;
    Bindings at_;
    Location location_ = function_.location;
    int64_t statements_ = 0;
    Trace trace_;
};

}  // namespace

Trace trace(const Call& call) {
    return Tracer(call).run();
}

}  // namespace thalweg::blocks
