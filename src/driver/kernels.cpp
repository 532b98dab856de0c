#include "driver/kernels.h"

#include <algorithm>
#include <array>

#include "analysis/nests.h"
#include "ir/rewrite.h"
#include "runtime/memory.h"
#include "toolchain/compiler.h"
#include "toolchain/footprint.h"

namespace thalweg {
namespace {

// Runs the entry itself, since it has nothing to compute but sizes.
class KernelCalls final : public Executable {
public:
    using Kernels = std::unordered_map<Name, std::shared_ptr<const Executable>>;

    KernelCalls(const Function& entry, const Kernels& kernels)
        : scalars_(entry.scalars), guards_(entry.guards) {
        std::unordered_map<Name, size_t> places;
        for (const ArrayParameter& array : entry.arrays) places.emplace(array.container.name, places.size());
        parameters_ = places.size();
        for (const Stmt& stmt : entry.body) {
            Step& step = steps_.emplace_back(Step{stmt});
            if (const Container* container = bound_container(stmt))
                step.places.push_back(places.emplace(container->name, places.size()).first->second);
            for (const Name name : named_containers(stmt)) step.places.push_back(places.at(name));
            if (const auto* call = stmt.as<Call>()) step.kernel = kernels.at(call->function);
        }
        containers_ = places.size();
    }

    int run(thalweg_cell* cells, thalweg_error& error) const override {
        Frame frame{ScalarValues(scalars_, cells), std::vector<char*>(containers_),
                    std::vector<Owned>(containers_)};
        if (std::ranges::any_of(guards_, [&](Expr guard) { return frame.values.integer(guard) == 0; }))
            return THALWEG_DECLINED;
        for (size_t i = 0; i < parameters_; i++)
            frame.data[i] = static_cast<char*>(cells[scalars_.size() + i].data);
        for (const Step& step : steps_) {
            if (take(step, frame, error) != THALWEG_DONE) return THALWEG_FAILED;
        }
        return THALWEG_DONE;
    }

private:
    struct Step {
        Stmt stmt;
        std::vector<size_t> places;  // of the container that it binds, and then of those that it names
        std::shared_ptr<const Executable> kernel;
    };

    struct Releaser {
        void operator()(void* memory) const { runtime::release(memory); }
    };
    using Owned = std::unique_ptr<void, Releaser>;

    struct Frame {
        ScalarValues values;
        std::vector<char*> data;
        std::vector<Owned> owned;
        std::vector<thalweg_cell> cells;
        std::vector<long long> extents;
    };

    static int take(const Step& step, Frame& frame, thalweg_error& error) {
        if (const auto* call = step.stmt.as<Call>()) {
            frame.cells.clear();
            for (const Expr argument : call->arguments)
                frame.values.of(argument).write(&frame.cells.emplace_back());
            for (const size_t place : step.places) frame.cells.emplace_back().data = frame.data[place];
            return step.kernel->run(frame.cells.data(), error);
        }
        if (const auto* declare = step.stmt.as<Declare>())
            return allocate(declare->container, step, frame, error);
        if (const auto* let = step.stmt.as<Let>()) {
            frame.values.define(let->variable, let->value);
        } else if (const auto* view = step.stmt.as<View>()) {
            frame.data[step.places[0]] = frame.data[step.places[1]] + (frame.values.integer(view->offset) *
                                                                       size_of(view->container.type.scalar));
        } else {
            frame.owned[step.places[0]].reset();
        }
        return THALWEG_DONE;
    }

    static int allocate(const Container& container, const Step& step, Frame& frame, thalweg_error& error) {
        frame.extents.clear();
        for (const Expr extent : container.shape) frame.extents.push_back(frame.values.integer(extent));
        void* const memory = runtime::allocate_array(size_of(container.type.scalar),
                                                     std::ssize(frame.extents), frame.extents.data());
        frame.owned[step.places[0]].reset(memory);
        frame.data[step.places[0]] = static_cast<char*>(memory);
        if (memory != nullptr) return THALWEG_DONE;
        error = {"MemoryError", "out of memory", step.stmt->location.file.text().c_str(),
                 step.stmt->location.line};
        return THALWEG_FAILED;
    }

    Exprs scalars_;
    Exprs guards_;
    std::vector<Step> steps_;
    size_t parameters_ = 0;
    size_t containers_ = 0;
};

}  // namespace

ScalarValues::ScalarValues(const Exprs& scalars, const thalweg_cell* cells) {
    for (size_t i = 0; i < scalars.size(); i++)
        known_[scalars[i]] = Constant::read(scalars[i].scalar(), &cells[i]);
}

Constant ScalarValues::of(Expr expr) const {
    if (expr.is(ExprKind::Constant)) return expr->constant;
    if (expr.is(ExprKind::Variable)) return known_.at(expr);
    std::array<Constant, 3> operands;
    for (size_t i = 0; i < expr->operands.size(); i++) operands.at(i) = of(expr.operand(i));
    return info(expr->op).evaluate(operands.data(), expr.scalar());
}

// Its source lines and its number would keep other graphs from finding it in the cache.
Program kernel_program(Function kernel) {
    kernel.name = Name("kernel");
    kernel.location = {};
    kernel.body = rewrite(kernel.body, [](const Stmt& stmt) {
        return Block{stmt.as<Check>() != nullptr ? stmt : Stmt({stmt->content, {}, stmt->label})};
    });
    return {{std::move(kernel)}};
}

std::shared_ptr<const Executable> compile_kernels(const Program& program, const CompileOptions& options) {
    // The longest go first, so that the threads end together.
    std::vector<const Function*> queue;
    for (size_t i = 1; i < program.functions.size(); i++) queue.push_back(&program.functions[i]);
    std::ranges::stable_sort(queue, std::greater(),
                             [](const Function* kernel) { return count_statements(kernel->body); });
    KernelCalls::Kernels kernels;
    for (const Function* kernel : queue) kernels[kernel->name] = nullptr;
    // Pages that one thread gave back, the others would only fetch again.
    CompileOptions each = options;
    each.gives_memory_back = false;
    toolchain::at_once(queue.size(), [&](size_t number) {
        kernels.at(queue[number]->name) = compile(kernel_program(*queue[number]), each);
    });
    toolchain::release_free_heap();
    toolchain::release_code_pages();
    return std::make_shared<KernelCalls>(program.functions[0], kernels);
}

}  // namespace thalweg
