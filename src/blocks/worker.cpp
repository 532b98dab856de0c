#include "blocks/worker.h"

#include <algorithm>
#include <set>

#include "analysis/nests.h"
#include "reference/interpreter.h"
#include "runtime/memory.h"

namespace thalweg::blocks {
namespace {

// Fewer iterations than this read a copy with its halo, rather than run in several parts.
constexpr double least_split = 4096;
constexpr double least_kept = 32 << 20;  // bytes
constexpr double kept_blocks = 3;

using Buffers = std::vector<Buffer>;

const Buffer* holder_of(const Buffers& buffers, const Box& box) {
    const auto found = std::ranges::find_if(
        buffers, [&](const Buffer& buffer) { return buffer.has_dense_rows() && is_inside(box, buffer.box); });
    return found != buffers.end() ? &*found : nullptr;
}

void gather(const Buffer& target, const Buffers& sources) {
    for (const Buffer& source : sources) {
        if (source.data != target.data || source.box != target.box) target.copy_from(source);
    }
}

void fill(const Buffer& buffer, const Constant& value) {
    thalweg_cell cell{};
    value.write(cell.bytes);
    buffer.fill(cell.bytes);
}

// Memory for each box. One that is just the output's box is the output.
Buffers allocate(const std::vector<Box>& region, Scalar type, const Buffer* output) {
    Buffers buffers;
    for (const Box& box : region)
        buffers.push_back(output != nullptr && output->box == box ? *output
                                                                  : Buffer::allocate(box, size_of(type)));
    return buffers;
}

class Execution {
public:
    Execution(const Worker& worker, const Task& task, const Buffers& pieces,
              const std::vector<Buffers>& outputs)
        : worker_(worker), plan_(worker.plan), task_(task) {
        for (size_t i = 0; i < pieces.size(); i++) pieces_[task.pieces[i].stored].push_back(pieces[i]);
        for (size_t i = 0; i < task.runs.size(); i++) {
            const Step& step = plan_.steps[task.runs[i].step];
            for (size_t k = 0; k < step.operands.size(); k++) {
                last_use_[step.operands[k]] = i;
                if (step.kernel->is_written[k] && !task.runs[i].partials) written_.insert(step.operands[k]);
            }
        }
        const std::vector<size_t>& products = plan_.phases[task.phase].products;
        for (size_t i = 0; i < products.size(); i++) {
            const Product& product = plan_.products[products[i]];
            if (product.kind == Product::Kind::Blocks) blocks_[product.values[0]] = outputs[i][0];
            if (product.kind == Product::Kind::Partials) partials_[products[i]] = outputs[i];
        }
    }

    void run() {
        for (size_t i = 0; i < task_.runs.size(); i++) {
            const Run& run = task_.runs[i];
            const Step& step = plan_.steps[run.step];
            std::vector<Buffers> operands;
            for (const size_t value : step.operands) operands.push_back(storage(value));
            if (run.partials) make_private(run, operands);
            for (const Box& box : run.boxes) run_in_parts(step, box, operands);
            if (run.partials) deliver(run, operands);
            for (const size_t value : step.operands) {
                if (last_use_.at(value) == i && !blocks_.contains(value)) storage_.erase(value);
            }
        }
        for (const auto& [value, output] : blocks_) gather(output, storage(value));
    }

private:
    const Integers& shape_of(const Step& step, const Window& window) const {
        return plan_.values[step.operands[window.operand]].memory.layout.shape;
    }

    // A stored array that the task only reads stays in its pieces.
    const Buffers& storage(size_t number) {
        const Value& value = plan_.values[number];
        if (value.source && !written_.contains(number)) return pieces_[*value.source];
        const auto [entry, is_new] = storage_.try_emplace(number);
        if (!is_new || !task_.touched.contains(number)) return entry->second;
        entry->second = allocate(task_.touched.at(number), value.memory.type,
                                 blocks_.contains(number) ? &blocks_.at(number) : nullptr);
        for (const Buffer& buffer : entry->second) {
            if (value.source) gather(buffer, pieces_[*value.source]);
            if (value.memory.initial) fill(buffer, *value.memory.initial);
        }
        return entry->second;
    }

    void make_private(const Run& run, std::vector<Buffers>& operands) {
        const Step& step = plan_.steps[run.step];
        const Product& product = plan_.products[*run.partials];
        for (size_t i = 0; i < operands.size(); i++) {
            if (!step.kernel->is_written[i]) continue;
            const size_t member =
                std::ranges::find(product.values, step.operands[i]) - product.values.begin();
            const Buffer* output =
                member < product.values.size() ? &partials_.at(*run.partials)[member] : nullptr;
            std::vector<Box> region;
            if (output != nullptr) add_box(region, output->box);
            for (const Box& box : run.boxes) {
                for (const Window& window : step.kernel->windows) {
                    if (window.operand == i)
                        add_box(region, footprint(window, step.intervals(box), shape_of(step, window)));
                }
            }
            Buffers own = allocate(region, plan_.values[step.operands[i]].memory.type, output);
            for (const Buffer& buffer : own) {
                if (output != nullptr) fill(buffer, product.combiner->identity[member]->constant);
                if (output == nullptr || task_.leads(product)) gather(buffer, operands[i]);
            }
            operands[i] = std::move(own);
        }
    }

    void deliver(const Run& run, const std::vector<Buffers>& operands) const {
        const std::vector<size_t>& values = plan_.steps[run.step].operands;
        const Product& product = plan_.products[*run.partials];
        for (size_t i = 0; i < product.values.size(); i++)
            gather(partials_.at(*run.partials)[i],
                   operands[std::ranges::find(values, product.values[i]) - values.begin()]);
    }

    // The iterations that stay within one piece read it where it lies, so only the rim is copied.
    void run_in_parts(const Step& step, const Box& box, const std::vector<Buffers>& operands) const {
        if (volume(box) < least_split) return launch(step, box, operands);
        Box inside = box;
        for (const Window& window : step.kernel->windows) {
            const Buffers& buffers = operands[window.operand];
            const Box touched = footprint(window, step.intervals(box), shape_of(step, window));
            if (is_empty(touched) || holder_of(buffers, touched) != nullptr) continue;
            const auto share = [&](const Buffer& buffer) {
                return volume(intersection(buffer.box, touched));
            };
            const Buffer& largest = *std::ranges::max_element(buffers, {}, share);
            for (const Element& element : window.elements)
                inside = intersection(inside, step.staying(element, largest.box, box));
        }
        if (2 * volume(inside) < volume(box)) return launch(step, box, operands);
        launch(step, inside, operands);
        for (const Box& side : around(inside, box)) launch(step, side, operands);
    }

    Buffer window_buffer(const Step& step, const Window& window, const Intervals& intervals,
                         const Buffers& buffers) const {
        const Box box = footprint(window, intervals, shape_of(step, window));
        const int size = size_of(plan_.values[step.operands[window.operand]].memory.type);
        if (is_empty(box)) return Buffer::allocate(box, size);
        if (const Buffer* holder = holder_of(buffers, box))
            return {box, holder->at(box), holder->strides, size};
        require(!step.kernel->is_written[window.operand], "a task has no memory for what it writes");
        Buffer copy = Buffer::allocate(box, size);
        gather(copy, buffers);
        return copy;
    }

    void launch(const Step& step, const Box& box, const std::vector<Buffers>& operands) const {
        const Kernel& kernel = *step.kernel;
        const Intervals intervals = step.intervals(box);
        std::vector<thalweg_cell> cells;
        const auto add = [&](int64_t integer) { cells.push_back({.integer = integer}); };
        for (const Expr parameter : kernel.parameters)
            step.known.at(parameter).write(cells.emplace_back().bytes);
        for (const Jump& jump : kernel.jumps) add(intervals.of(jump.variable).low);
        for (const Range& range : box) {
            add(range.begin);
            add(range.end);
        }
        Buffers windows;
        for (const Window& window : kernel.windows) {
            const Buffer& buffer =
                windows.emplace_back(window_buffer(step, window, intervals, operands[window.operand]));
            for (const Range& range : buffer.box) add(range.begin);
            for (const Range& range : buffer.box) add(range.size());
            for (size_t axis = 1; axis < buffer.box.size(); axis++) add(buffer.strides[axis - 1]);
        }
        for (const Buffer& buffer : windows) cells.push_back({.data = buffer.data});
        const Block& body = kernel.program.functions[0].body;
        worker_.call(&kernel, kernel.program, !has_loop(body), cells.data());
    }

    const Worker& worker_;
    const Plan& plan_;
    const Task& task_;
    std::map<size_t, Buffers> pieces_;    // by stored array
    std::map<size_t, Buffers> storage_;   // by value
    std::map<size_t, Buffer> blocks_;     // the outputs, by value
    std::map<size_t, Buffers> partials_;  // the outputs, by product
    std::map<size_t, size_t> last_use_;
    std::set<size_t> written_;
};

}  // namespace

void Worker::run(const Task& task, const Buffers& pieces, const std::vector<Buffers>& outputs) const {
    Execution(*this, task, pieces, outputs).run();
    // Scratch memory is kept for the next task, but a worker's limit must not be spent on it.
    double bytes = 0;
    for (const Buffer& piece : pieces) bytes += volume(piece.box) * piece.element_size;
    if (static_cast<double>(runtime::cached_bytes()) > least_kept + (kept_blocks * bytes)) runtime::trim();
}

void Worker::combine(size_t product, const Buffers& totals, const Buffers& terms) const {
    const auto length = static_cast<int64_t>(volume(totals[0].box));
    std::vector<thalweg_cell> cells{{.integer = length}};
    for (const Buffers* group : {&totals, &terms}) {
        for (const Buffer& buffer : *group) cells.push_back({.data = buffer.data});
    }
    const std::shared_ptr<const Combiner>& combiner = plan.products[product].combiner;
    constexpr int64_t longest_interpreted = 256;
    call(combiner.get(), make_combining_program(combiner), length <= longest_interpreted, cells.data());
}

void Worker::call(const void* key, const Program& program, bool is_brief, thalweg_cell* cells) const {
    thalweg_error error{};
    int status = THALWEG_DONE;
    if (is_brief) {
        status = interpret(program, cells, error, {.detect_races = false});
    } else {
        std::unique_lock all(lock_);
        Compiled& entry = compiled_[key];
        all.unlock();
        std::unique_lock own(entry.lock);
        if (!entry.code) {
            CompileOptions options = options_;
            // The verifier forbids a map that may fail to write a parameter. Nobody sees a failed task's
            // arrays.
            options.verify = options.verify && !has<Check>(program.functions[0].body);
            entry.code = compile(program, options);
        }
        own.unlock();
        status = entry.code->run(cells, error);
    }
    require(status != THALWEG_DECLINED, "a kernel declined its block");
    if (status == THALWEG_DONE) return;
    throw Failure{error.kind,
                  error.message,
                  Integers(std::begin(error.details), std::end(error.details)),
                  {Name(error.file), static_cast<int>(error.line)}};
}

}  // namespace thalweg::blocks
