#include "blocks/task.h"

#include <algorithm>

namespace thalweg::blocks {
namespace {

using Regions = std::map<size_t, std::vector<Box>>;

// The iterations within `box` that may write what is wanted.
std::vector<Box> writers(const Plan& plan, const Step& step, const Regions& wanted, const Box& box) {
    std::vector<Box> found;
    for (const Window& window : step.kernel->windows) {
        const size_t value = step.operands[window.operand];
        if (!wanted.contains(value)) continue;
        for (const Element& element : window.elements) {
            if (!element.writes) continue;
            for (const Box& part : wanted.at(value)) {
                const Box some = step.reaching(element, part, box);
                if (is_empty(some)) continue;
                const Box written =
                    footprint(element, step.intervals(some), plan.values[value].memory.layout.shape);
                if (!is_empty(intersection(written, part))) add_box(found, some);
            }
        }
    }
    return found;
}

Box iterations_of(const Step& step, const Product& product, const Integers& position) {
    Box box = step.iterations;
    for (size_t i = 0; i < product.dimensions.size(); i++) {
        const Dimension& dimension = product.dimensions[i];
        if (!dimension.is_axis)
            box[dimension.position] = {dimension.ends[position[i]], dimension.ends[position[i] + 1]};
    }
    return box;
}

class Demand {
public:
    Demand(const Plan& plan, Task& task) : plan_(plan), task_(task) {}

    void find() {
        std::multimap<size_t, size_t> at_steps;
        for (const size_t number : plan_.phases[task_.phase].products) {
            const Product& product = plan_.products[number];
            if (product.kind == Product::Kind::Blocks) {
                want(product.values[0], task_.box_of(plan_, product));
            } else {
                at_steps.emplace(product.step, number);
            }
        }
        for (size_t step = plan_.steps.size(); step-- > 0;) {
            std::vector<size_t> products;
            for (auto [at, end] = at_steps.equal_range(step); at != end; ++at) products.push_back(at->second);
            visit(step, products);
        }
        std::ranges::reverse(task_.runs);
        for (const auto& [value, region] : wanted_) {
            if (plan_.values[value].source) add_pieces(*plan_.values[value].source, region);
        }
    }

private:
    void want(size_t value, const Box& box) {
        add_box(wanted_[value], box);
        add_box(task_.touched[value], box);
    }

    void visit(size_t number, const std::vector<size_t>& products) {
        const Step& step = plan_.steps[number];
        bool is_wanted = !products.empty();
        for (size_t i = 0; i < step.operands.size(); i++)
            is_wanted = is_wanted || (step.kernel->is_written[i] && wanted_.contains(step.operands[i]));
        if (!is_wanted) return;
        Run plain{number};
        for (const Box& part : step.parts_of(step.iterations)) {
            std::vector<Box> boxes = writers(plan_, step, wanted_, part);
            for (const size_t product : products) {
                if (plan_.products[product].kind == Product::Kind::Checks)
                    add_box(boxes,
                            intersection(part, iterations_of(step, plan_.products[product], task_.position)));
            }
            plain.boxes.insert(plain.boxes.end(), boxes.begin(), boxes.end());
        }
        if (!plain.boxes.empty()) add(std::move(plain));
        for (const size_t product : products) {
            if (plan_.products[product].kind == Product::Kind::Partials) add_partials(product);
        }
    }

    void add_partials(size_t number) {
        const Product& product = plan_.products[number];
        const Step& step = plan_.steps[product.step];
        const Box block = task_.box_of(plan_, product);
        const Regions wanted{{product.values[0], {block}}};
        Run run{product.step, {}, number};
        for (const Box& part : step.parts_of(iterations_of(step, product, task_.position)))
            std::ranges::copy(writers(plan_, step, wanted, part), std::back_inserter(run.boxes));
        add(std::move(run), product.values);
        for (const size_t value : product.values) {
            if (task_.leads(product)) want(value, block);
        }
    }

    void add(Run run, const std::vector<size_t>& totals = {}) {
        const Step& step = plan_.steps[run.step];
        for (const Box& box : run.boxes) {
            const Intervals intervals = step.intervals(box);
            for (const Window& window : step.kernel->windows) {
                const size_t value = step.operands[window.operand];
                if (std::ranges::count(totals, value) > 0) continue;
                const Box touched = footprint(window, intervals, plan_.values[value].memory.layout.shape);
                add_box(task_.touched[value], touched);
                if (std::ranges::any_of(window.elements, &Element::reads)) add_box(wanted_[value], touched);
            }
        }
        task_.runs.push_back(std::move(run));
    }

    void add_pieces(size_t stored, const std::vector<Box>& region) {
        const Grid& grid = plan_.stored[stored].grid;
        std::map<Integers, Box> parts;
        for (const Box& box : region) {
            Box blocks;
            for (size_t axis = 0; axis < box.size(); axis++) {
                const Integers& ends = grid[axis];
                blocks.push_back({std::ranges::upper_bound(ends, box[axis].begin) - ends.begin() - 1,
                                  std::ranges::lower_bound(ends, box[axis].end) - ends.begin()});
            }
            for_each_point(blocks, [&](const Integers& block) {
                const Box part = intersection(box, block_box(grid, block));
                if (is_empty(part)) return;
                const auto [entry, is_new] = parts.try_emplace(block, part);
                entry->second = hull(entry->second, part);
            });
        }
        // Cutting out most of a block would only copy it.
        for (const auto& [block, part] : parts) {
            const Box whole = block_box(grid, block);
            task_.pieces.push_back({stored, block, 2 * volume(part) >= volume(whole) ? whole : part});
        }
    }

    const Plan& plan_;
    Task& task_;
    Regions wanted_;  // the elements whose contents matter after the step at hand
};

}  // namespace

Task::Task(const Plan& plan, size_t phase, Integers position) : phase(phase), position(std::move(position)) {
    Demand(plan, *this).find();
}

Box Task::box_of(const Plan& plan, const Product& product) const {
    const Grid& grid = plan.stored[product.stored[0]].grid;
    return block_box(grid, product.block_of(position, grid.size()));
}

bool Task::leads(const Product& product) const {
    for (size_t i = 0; i < product.dimensions.size(); i++) {
        if (!product.dimensions[i].is_axis && position[i] != 0) return false;
    }
    return true;
}

}  // namespace thalweg::blocks
