#include "blocks/plan.h"

#include <algorithm>
#include <map>

#include "analysis/dependences.h"
#include "blocks/cuts.h"
#include "runtime/forks.h"

namespace thalweg::blocks {
namespace {

// An array is stored rather than computed again from this many phases back.
constexpr int most_phases_repeated = 3;

// What it takes to compute a value within a task.
struct Cost {
    int level = 0;    // the first at which that can be done
    int base = 0;     // that of the earliest large array that it starts from
    double halo = 0;  // as halo_share() counts it
    bool is_written = false;
};

using Signature = std::vector<std::pair<size_t, int64_t>>;

Signature signature_of(const Product& product) {
    Signature signature;
    for (const Dimension& dimension : product.dimensions)
        signature.emplace_back(dimension.origin, std::ssize(dimension.ends) - 1);
    return signature;
}

class Planner {
public:
    Planner(Trace trace, const std::vector<Grid>& grids)
        : trace_(std::move(trace)), parameters_(grids.size()) {
        for (const Memory& memory : trace_.arrays) {
            current_.push_back(plan_.values.size());
            plan_.values.push_back({memory});
            cuts_.push_back(
                {memory.name, memory.layout.shape, std::vector<Cuts>(memory.layout.shape.size())});
            costs_.push_back({.base = std::numeric_limits<int>::max()});
        }
        for (size_t i = 0; i < grids.size(); i++) add_parameter(i, grids[i]);
    }

    Plan make() {
        for (Step& step : trace_.steps) add(std::move(step));
        const size_t first_result = plan_.products.size();
        for (Outcome outcome : trace_.results) {
            if (outcome.array) outcome.array = result(*outcome.array, first_result);
            plan_.results.push_back(outcome);
        }
        if (!checks_.empty()) add_verdict();
        arrange(first_result);
        return std::move(plan_);
    }

private:
    void add_parameter(size_t position, const Grid& grid) {
        CutArray& array = cuts_[position];
        require(grid.size() == array.shape.size(), "blocks do not suit their array");
        for (size_t axis = 0; axis < grid.size(); axis++) {
            Origin origin{axis, array.shape[axis], grid[axis]};
            Integers& places = origin.places;
            std::erase_if(places, [&](int64_t place) { return place == 0 || place == origin.extent; });
            places.erase(std::unique(places.begin(), places.end()), places.end());
            const size_t number = std::ranges::find(origins_, origin) - origins_.begin();
            array.axes[axis] = {places, number};
            if (number == origins_.size()) origins_.push_back(origin);
        }
        plan_.values[position].source = plan_.stored.size();
        plan_.stored.push_back({trace_.arrays[position].type, grid});
        costs_[position].base = 0;
    }

    // An array that is shaped like an argument has blocks no larger, even if it was not made from one.
    void cut_like_parameter(CutArray& array) const {
        for (size_t i = 0; i < parameters_; i++) {
            if (cuts_[i].shape != array.shape || !cuts_[i].is_cut()) continue;
            for (size_t axis = 0; axis < array.axes.size(); axis++) {
                const auto is_same = [&](const Cuts& cuts) {
                    return !cuts.places.empty() && cuts.origin == cuts_[i].axes[axis].origin;
                };
                if (array.axes[axis].places.empty() && std::ranges::none_of(array.axes, is_same))
                    array.axes[axis] = cuts_[i].axes[axis];
            }
            return;
        }
    }

    // The product becomes the arrays' new values.
    void store(Product product, const std::vector<size_t>& arrays) {
        const CutArray shared = cuts_[current_[arrays[0]]];
        Grid grid;
        for (size_t axis = 0; axis < shared.axes.size(); axis++) {
            const Cuts& cuts = shared.axes[axis];
            grid.push_back(cuts.ends({0, shared.shape[axis]}));
            if (!cuts.places.empty()) product.dimensions.push_back({grid.back(), true, axis, cuts.origin});
        }
        std::ranges::stable_sort(product.dimensions, {}, &Dimension::origin);
        for (const size_t array : arrays) {
            Memory memory = plan_.values[current_[array]].memory;
            memory.initial.reset();
            product.values.push_back(current_[array]);
            product.stored.push_back(plan_.stored.size());
            current_[array] = plan_.values.size();
            plan_.values.push_back({memory, plan_.stored.size()});
            plan_.stored.push_back({memory.type, grid});
            cuts_.push_back({memory.name, shared.shape, shared.axes});
            costs_.push_back({product.level + 1, product.level + 1});
        }
        plan_.products.push_back(std::move(product));
    }

    void store_blocks(size_t array) { store({.level = costs_[current_[array]].level}, {array}); }

    // Stores the operands that would be too costly to compute again, and returns what the step's results
    // cost.
    Cost settle_operands(const Step& step) {
        Cost total{.base = std::numeric_limits<int>::max(), .is_written = true};
        for (const size_t array : step.operands)
            total.level = std::max(total.level, costs_[current_[array]].level);
        const int level = total.level;
        for (size_t i = 0; i < step.operands.size(); i++) {
            const size_t array = step.operands[i];
            if (!cuts_[current_[array]].is_cut()) continue;
            const double halo = halo_share(step, i, cuts_[current_[array]]);
            const Cost before = costs_[current_[array]];
            const bool is_wide = halo > 0 && before.halo > 0 && before.halo + halo > 1;
            if (before.is_written && (is_wide || level - before.base > most_phases_repeated))
                store_blocks(array);
            const Cost& cost = costs_[current_[array]];
            total.level = std::max(total.level, cost.level);
            total.base = std::min(total.base, cost.base);
            total.halo = std::max(total.halo, cost.halo + halo);
        }
        return total;
    }

    // The loops that are cut, of which each block may write the same elements of these operands.
    static std::vector<size_t> shared_loops(const Step& step, const std::vector<Cuts>& loops,
                                            size_t operand) {
        std::vector<size_t> shared;
        const Intervals intervals = step.intervals(step.parts_of(step.iterations)[0]);
        for (size_t loop = 0; loop < loops.size(); loop++) {
            const auto ignores_loop = [&](const Element& element) {
                bool follows = false;
                for (size_t axis = 0; axis < element.subscripts.size(); axis++)
                    follows = follows || line_of(step, element, axis, loop, intervals);
                return element.writes && !follows;
            };
            const auto is_shared = [&](const Window& window) {
                return window.operand == operand && std::ranges::any_of(window.elements, ignores_loop);
            };
            if (!loops[loop].places.empty() && std::ranges::any_of(step.kernel->windows, is_shared))
                shared.push_back(loop);
        }
        return shared;
    }

    static Dimension dimension_of(const Step& step, const std::vector<Cuts>& loops, size_t loop) {
        return {loops[loop].ends(step.iterations[loop]), false, loop, loops[loop].origin};
    }

    void add(Step step) {
        const Kernel& kernel = *step.kernel;
        const std::vector<size_t> arrays = step.operands;
        const Cost cost = settle_operands(step);
        for (size_t& operand : step.operands) operand = current_[operand];
        const std::vector<Cuts> loops = cut_loops(step, cuts_, origins_);
        cut_targets(step, loops, cuts_, origins_);
        require_local(step, cuts_);
        const Product base{.step = plan_.steps.size(), .level = cost.level};
        for (size_t i = 0; i < arrays.size(); i++) {
            if (!kernel.is_written[i]) continue;
            if (arrays[i] < parameters_)
                throw Inseparable(
                    "a write to the argument or global '" + source_name(cuts_[arrays[i]].name) + "'",
                    kernel.location);
            costs_[step.operands[i]] = cost;
            const std::vector<size_t> shared = shared_loops(step, loops, i);
            if (shared.empty() || current_[arrays[i]] != step.operands[i]) continue;
            const auto accumulation = std::ranges::find_if(
                kernel.accumulations,
                [&](const Accumulation& each) { return std::ranges::count(each.operands, i) > 0; });
            if (accumulation == kernel.accumulations.end())
                throw Inseparable("writes of several blocks that may meet", kernel.location);
            Product partials = base;
            partials.kind = Product::Kind::Partials;
            partials.combiner = accumulation->combiner;
            for (const size_t loop : shared) partials.dimensions.push_back(dimension_of(step, loops, loop));
            std::vector<size_t> totals;
            for (const size_t operand : accumulation->operands) totals.push_back(arrays[operand]);
            store(partials, totals);
        }
        if (kernel.may_fail) {
            Product& check = checks_.emplace_back(base);
            check.kind = Product::Kind::Checks;
            for (size_t loop = 0; loop < loops.size(); loop++) {
                if (!loops[loop].places.empty()) check.dimensions.push_back(dimension_of(step, loops, loop));
            }
            std::ranges::stable_sort(check.dimensions, {}, &Dimension::origin);
        }
        plan_.steps.push_back(std::move(step));
    }

    size_t result(size_t array, size_t first_result) {
        const size_t value = current_[array];
        const std::optional<size_t> source = plan_.values[value].source;
        const auto makes_it = [&](const Product& product) { return product.stored[0] == source; };
        const bool is_checked = checks_.empty() || std::any_of(plan_.products.begin() + first_result,
                                                               plan_.products.end(), makes_it);
        if (source && !costs_[value].is_written && is_checked) return *source;
        if (value >= parameters_) cut_like_parameter(cuts_[value]);
        store_blocks(array);
        return plan_.products.back().stored[0];
    }

    void add_verdict() {
        current_.push_back(plan_.values.size());
        plan_.values.push_back({{Name("verdict"), Scalar::Bool, {}, Constant{Scalar::Bool, 1}}});
        cuts_.emplace_back();
        costs_.emplace_back();
        store_blocks(current_.size() - 1);
        plan_.verdict = plan_.products.back().stored[0];
    }

    // A result's tasks run the Checks that have the same blocks, or only one, and wait for the others.
    void arrange(size_t first_result) {
        const size_t first_check = plan_.products.size();
        std::map<std::pair<int, Signature>, Phase> phases;
        const auto include = [](std::vector<size_t>& list, size_t item) {
            if (std::ranges::count(list, item) == 0) list.push_back(item);
        };
        plan_.products.insert(plan_.products.end(), checks_.begin(), checks_.end());
        for (size_t i = 0; i < first_check; i++) {
            Product& product = plan_.products[i];
            const Signature signature = signature_of(product);
            const size_t checks = i >= first_result ? checks_.size() : 0;
            const auto is_carried = [&](size_t k) {
                return checks_[k].dimensions.empty() || signature_of(checks_[k]) == signature;
            };
            for (size_t k = 0; k < checks; k++)
                product.level = std::max(product.level, checks_[k].level + (is_carried(k) ? 0 : 1));
            Phase& phase = phases[{product.level, signature}];
            phase.products.push_back(i);
            for (size_t k = 0; k < checks; k++) {
                include(is_carried(k) ? phase.products : phase.awaited, first_check + k);
                if (!is_carried(k))
                    include(phases[{checks_[k].level, signature_of(checks_[k])}].products, first_check + k);
            }
        }
        for (auto& [key, phase] : phases) {
            for (const auto& [origin, count] : key.second) phase.counts.push_back(count);
            plan_.phases.push_back(std::move(phase));
        }
    }

    Trace trace_;
    size_t parameters_;
    Plan plan_;
    std::vector<Origin> origins_;
    std::vector<size_t> current_;  // the value of each array of the trace
    std::vector<CutArray> cuts_;   // of each value
    std::vector<Cost> costs_;      // likewise
    std::vector<Product> checks_;
};

}  // namespace

Box block_box(const Grid& grid, const Integers& block) {
    Box box;
    for (size_t axis = 0; axis < grid.size(); axis++)
        box.push_back({grid[axis][block[axis]], grid[axis][block[axis] + 1]});
    return box;
}

Integers Product::block_of(const Integers& task, size_t rank) const {
    Integers block(rank);
    for (size_t i = 0; i < dimensions.size(); i++) {
        if (dimensions[i].is_axis) block[dimensions[i].position] = task[i];
    }
    return block;
}

Plan make_plan(const Call& call, const std::vector<Grid>& grids) {
    const runtime::ForksDeferred deferred;
    return Planner(trace(call), grids).make();
}

}  // namespace thalweg::blocks
