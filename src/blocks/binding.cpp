#include "blocks/binding.h"

#include <algorithm>

#include "analysis/effects.h"
#include "analysis/nests.h"
#include "ir/complex.h"
#include "ir/rewrite.h"
#include "ir/text.h"

namespace thalweg::blocks {
namespace {

// Rewrites a statement over the arrays that own its memory.
class Resolver {
public:
    Resolver(const Stmt& stmt, Bindings& bindings, std::vector<Memory>& arrays)
        : stmt_(stmt), effects_(effects_of(stmt)), bindings_(bindings), arrays_(arrays) {}

    Step step;
    std::vector<Operand> operands;

    Stmt resolve() {
        return rewrite({stmt_}, [&](const Stmt& inner) {
            return Block{map_exprs(inner, [&](Expr expr) {
                return transform(expr, [&](Expr part) { return resolve_part(part); });
            })};
        })[0];
    }

private:
    // The names that are made here have no number at their end, unlike those from a NameSource.
    Expr parameter(const std::string& name, const Constant& value) {
        const Expr made = variable(Name(name), value.type);
        step.known[made] = value;
        return made;
    }

    Name operand(size_t array, Name name, Expr scalar = {}) {
        const size_t position = std::ranges::find(step.operands, array) - step.operands.begin();
        if (position == operands.size()) {
            step.operands.push_back(array);
            operands.push_back({name, arrays_[array].type, arrays_[array].layout.shape.size(), scalar});
        }
        return operands[position].name;
    }

    Expr resolve_part(Expr part) {
        if (part.is(ExprKind::Constant) || part.is(ExprKind::Apply) || effects_.bound.contains(part->name))
            return part;
        if (part == thread_count()) return 1;
        if (bindings_.places.contains(part->name)) return element(part);
        const auto known = bindings_.known.find(part);
        if (known != bindings_.known.end() && !effects_.writes(part->name))
            return parameter(part->name.text() + (part.is(ExprKind::Load) ? "Value" : ""), known->second);
        if (!bindings_.numbers.contains(part->name)) {
            bindings_.numbers[part->name] = arrays_.size();
            arrays_.push_back({part->name, part.scalar()});
            if (known != bindings_.known.end()) arrays_.back().initial = known->second;
            bindings_.known.erase(part);
        }
        operand(bindings_.numbers.at(part->name), part->name, part);
        return part;
    }

    Expr element(Expr access) {
        const Place& place = bindings_.places.at(access->name);
        const Memory& owner = arrays_[place.array];
        Layout layout = place.layout;
        const bool is_part = place.type != owner.type;
        const bool is_imaginary = is_part && layout.offset % 2 != 0;
        if (is_part) {
            const auto is_odd = [](int64_t stride) { return stride % 2 != 0; };
            if (place.type != real_part(owner.type) || effects_.writes(access->name) ||
                std::ranges::any_of(layout.strides, is_odd))
                throw Inseparable("a view of an array as another type", stmt_->location);
            for (int64_t& stride : layout.strides) stride /= 2;
            layout.offset /= 2;
        }
        const std::optional<AxisMap> map = map_axes(layout, owner.layout);
        if (!map) throw Inseparable("a reshape or a diagonal that runs across several axes", stmt_->location);
        Exprs subscripts;
        for (size_t axis = 0; axis < map->origin.size(); axis++) {
            const std::string name = access->name.text() + "At" + std::to_string(axis) + "th";
            subscripts.push_back(map->origin[axis] == 0 ? 0
                                                        : parameter(name, {Scalar::I64, map->origin[axis]}));
        }
        for (size_t i = 0; i < map->axes.size(); i++) {
            if (map->axes[i] >= 0)
                subscripts[map->axes[i]] = subscripts[map->axes[i]] + access.operand(i) * map->steps[i];
        }
        const Expr whole = load(operand(place.array, access->name), owner.type, subscripts, access->mask);
        return !is_part ? whole : is_imaginary ? imag(whole) : real(whole);
    }

    const Stmt& stmt_;
    const Effects effects_;
    Bindings& bindings_;
    std::vector<Memory>& arrays_;
};

}  // namespace

bool is_self_contained(const Stmt& stmt) {
    const Effects effects = effects_of(stmt);
    return effects.exits.empty() && !effects.communicates && !has_statement({stmt}, [&](const Stmt& inner) {
               const auto is_outer = [&](Name name) { return !effects.bound.contains(name); };
               return inner.as<thalweg::Call>() || std::ranges::any_of(named_containers(inner), is_outer);
           });
}

Step StepMaker::make(const Stmt& stmt, Bindings& bindings, std::vector<Memory>& arrays) {
    Resolver resolver(stmt, bindings, arrays);
    const Stmt resolved = resolver.resolve();
    Step step = std::move(resolver.step);
    // A kernel relies on its small integers being small.
    std::string key = to_string(stmt->location) + to_text(Block{resolved});
    std::vector<std::string> notes;
    for (const auto& [variable, value] : step.known)
        notes.push_back(variable->name.text() + (std::abs(value.integer / 8) < max_extent ? " " : "!"));
    std::ranges::sort(notes);
    for (const std::string& note : notes) key += note;
    std::shared_ptr<const Kernel>& kernel = kernels_[key];
    if (!kernel)
        kernel = std::make_shared<Kernel>(make_kernel(resolved, resolver.operands, step.known, function_));
    step.kernel = kernel;
    step.sweeps = bindings.sweeps;
    step.measure();
    return step;
}

}  // namespace thalweg::blocks
