// A plan as Python sees it: lists that describe its tasks, and methods that run them on NumPy's arrays.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/vector.h>

#include "bindings/blocks.h"
#include "bindings/example.h"
#include "blocks/worker.h"
#include "ir/text.h"

namespace thalweg::bindings {
namespace {

using namespace blocks;

nb::tuple tuple_of(const Integers& integers) {
    return nb::tuple(nb::cast(integers));
}

nb::object dtype_of(Scalar type) {
    return checked(reinterpret_cast<PyObject*>(descriptor_of(type)));
}

// Runs without the GIL, and raises Python's exceptions in place of C++'s.
void attempt(const std::function<void()>& work) try {
    const nb::gil_scoped_release unlocked;
    work();
} catch (const Inseparable& error) {
    raise_unsupported(error.what(), error.location);
} catch (const Failure& failure) {
    const thalweg_error filled = [&] {
        thalweg_error error{failure.kind.c_str(), failure.message.c_str()};
        std::ranges::copy(failure.details, error.details);
        return error;
    }();
    const nb::object type = nb::module_::import_("thalweg._blocks").attr("Failure");
    const nb::object error = type(failure.kind, error_message(filled), failure.details,
                                  failure.location.file.text(), failure.location.line);
    PyErr_SetObject(type.ptr(), error.ptr());
    throw nb::python_error();
}

// The caller keeps the array alive.
Buffer buffer_of(nb::handle object, const Box& box, Scalar type) {
    PyArrayObject* array = as_array(object);
    const bool suits = PyArray_Check(object.ptr()) && PyArray_ISALIGNED(array) &&
                       scalar_of(PyArray_DESCR(array)) == type &&
                       std::ranges::equal(std::span(PyArray_DIMS(array), PyArray_NDIM(array)), shape_of(box));
    if (!suits) {
        const nb::object message =
            nb::str("expected a block of shape {} and dtype {}, but got one of shape {} and dtype {}")
                .attr("format")(tuple_of(shape_of(box)), dtype_of(type), object.attr("shape"),
                                object.attr("dtype"));
        throw nb::value_error(text_of(message).c_str());
    }
    Buffer buffer{box, PyArray_BYTES(array), {}, size_of(type)};
    for (int axis = 0; axis < PyArray_NDIM(array); axis++)
        buffer.strides.push_back(PyArray_STRIDE(array, axis) / size_of(type));
    return buffer;
}

Buffer add_new_array(nb::list& arrays, const Box& box, Scalar type) {
    const Integers shape = shape_of(box);
    const nb::object array = checked(PyArray_Empty(std::ssize(shape), shape.data(), descriptor_of(type), 0));
    arrays.append(array);
    return buffer_of(array, box, type);
}

class BlockPlan {
public:
    BlockPlan(const std::string& program, const nb::bytes& scalars,
              const std::unordered_map<size_t, size_t>& ranks, const std::vector<Grid>& grids,
              const std::string& target, bool verify) {
        const std::string cells(scalars.c_str(), scalars.size());
        attempt([&] {
            blocks::Call call{parse_text(program), {}, ranks};
            for (const Expr scalar : call.program.functions.at(0).scalars)
                call.scalars.push_back(
                    Constant::read(scalar.scalar(), &cells.at(call.scalars.size() * sizeof(thalweg_cell))));
            worker_ = std::make_shared<Worker>(make_plan(call, grids), CompileOptions{target, verify});
        });
    }

    const Plan& plan() const { return worker_->plan; }

    nb::list stored() const {
        nb::list all;
        for (const Stored& array : plan().stored)
            all.append(nb::make_tuple(dtype_of(array.type), array.grid));
        return all;
    }

    nb::list products() const {
        constexpr std::array kinds{"blocks", "partials", "checks"};
        nb::list all;
        for (const Product& product : plan().products) {
            const int line =
                product.kind == Product::Kind::Blocks ? 0 : plan().steps[product.step].kernel->location.line;
            all.append(nb::make_tuple(kinds[static_cast<size_t>(product.kind)], product.stored, line));
        }
        return all;
    }

    nb::list phases() const {
        nb::list all;
        for (const Phase& phase : plan().phases)
            all.append(nb::make_tuple(phase.counts, phase.products, phase.awaited));
        return all;
    }

    // For each, its bytes, or its stored array, or None.
    nb::list results() const {
        nb::list all;
        for (const Outcome& outcome : plan().results) {
            thalweg_cell cell{};
            if (outcome.value) outcome.value->write(cell.bytes);
            all.append(outcome.value ? nb::bytes(cell.bytes, sizeof cell) : nb::cast(outcome.array));
        }
        return all;
    }

    // Each piece as its array, its block, and the ranges within that unless it is whole. Then each product's
    // block.
    nb::tuple task(size_t phase, const Integers& position) const {
        const Task task = task_at(phase, position);
        nb::list pieces;
        for (const Piece& piece : task.pieces) {
            const Box whole = block_box(plan().stored[piece.stored].grid, piece.block);
            nb::list ranges;
            for (size_t axis = 0; axis < whole.size() && piece.box != whole; axis++)
                ranges.append(nb::make_tuple(piece.box[axis].begin - whole[axis].begin,
                                             piece.box[axis].end - whole[axis].begin));
            pieces.append(nb::make_tuple(piece.stored, tuple_of(piece.block), nb::tuple(ranges)));
        }
        nb::list blocks;
        for (const size_t number : plan().phases[phase].products) {
            const Product& product = plan().products[number];
            const size_t rank = product.stored.empty() ? 0 : plan().stored[product.stored[0]].grid.size();
            blocks.append(tuple_of(product.block_of(position, rank)));
        }
        return nb::make_tuple(pieces, blocks);
    }

    // For each product, a list of its arrays' blocks.
    nb::list run(size_t phase, const Integers& position, const nb::list& arrays) const {
        const Task task = task_at(phase, position);
        if (arrays.size() != task.pieces.size())
            throw nb::value_error("a task was given the wrong number of blocks");
        std::vector<Buffer> pieces;
        for (const Piece& piece : task.pieces)
            pieces.push_back(buffer_of(arrays[pieces.size()], piece.box, plan().stored[piece.stored].type));
        nb::list made;
        std::vector<std::vector<Buffer>> outputs;
        for (const size_t number : plan().phases[phase].products) {
            const Product& product = plan().products[number];
            nb::list blocks;
            outputs.emplace_back();
            for (const size_t stored : product.stored)
                outputs.back().push_back(
                    add_new_array(blocks, task.box_of(plan(), product), plan().stored[stored].type));
            made.append(blocks);
        }
        attempt([&] { worker_->run(task, pieces, outputs); });
        return made;
    }

    // Each of `partials` is a list that run() or this method made.
    nb::list combine(size_t product, const std::vector<nb::list>& partials) const {
        const std::vector<size_t>& stored = plan().products.at(product).stored;
        PyArrayObject* first = as_array(partials.at(0)[0]);
        const Box box = box_of({PyArray_DIMS(first), PyArray_DIMS(first) + PyArray_NDIM(first)});
        nb::list made;
        std::vector<Buffer> totals;
        std::vector<std::vector<Buffer>> terms(partials.size());
        for (size_t member = 0; member < stored.size(); member++) {
            const Scalar type = plan().stored[stored[member]].type;
            totals.push_back(add_new_array(made, box, type));
            for (size_t i = 0; i < partials.size(); i++)
                terms[i].push_back(buffer_of(partials[i][member], box, type));
        }
        attempt([&] {
            for (size_t member = 0; member < totals.size(); member++)
                totals[member].copy_from(terms[0][member]);
            for (size_t i = 1; i < terms.size(); i++) worker_->combine(product, totals, terms[i]);
        });
        return made;
    }

private:
    Task task_at(size_t phase, const Integers& position) const {
        const Integers& counts = plan().phases.at(phase).counts;
        const auto is_within = [](int64_t at, int64_t count) { return at >= 0 && at < count; };
        if (!std::ranges::equal(position, counts, is_within)) throw nb::index_error("there is no such task");
        return {plan(), phase, position};
    }

    std::shared_ptr<const Worker> worker_;
};

}  // namespace

void define_block_plans(nb::module_& module) {
    nb::class_<BlockPlan>(module, "BlockPlan")
        .def(nb::init<const std::string&, const nb::bytes&, const std::unordered_map<size_t, size_t>&,
                      const std::vector<Grid>&, const std::string&, bool>())
        .def("stored", &BlockPlan::stored)
        .def("products", &BlockPlan::products)
        .def("phases", &BlockPlan::phases)
        .def("results", &BlockPlan::results)
        .def("verdict", [](const BlockPlan& plan) { return plan.plan().verdict; })
        .def("task", &BlockPlan::task)
        .def("run", &BlockPlan::run)
        .def("combine", &BlockPlan::combine);
}

}  // namespace thalweg::bindings
