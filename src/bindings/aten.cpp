// Compiles a graph of ATen operators, and calls it on PyTorch's tensors. Those are read through DLPack, so
// nothing here is built against PyTorch.
#include "bindings/aten.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings/dlpack.h"
#include "bindings/signals.h"
#include "driver/kernels.h"
#include "passes/cut_kernels.h"

namespace thalweg::bindings {
namespace {

namespace nb = nanobind;
using aten::TensorType;

// Python's side: python/thalweg/pytorch/_tensors.py.
class Tensors {
public:
    Tensors() {
        const nb::module_ module = nb::module_::import_("thalweg.pytorch._tensors");
        empty_ = module.attr("empty");
        fill_ = module.attr("fill");
        is_lazy_ = module.attr("is_lazy");
        for (const auto [name, type] : nb::cast<nb::dict>(module.attr("DTYPES")))
            types_[nb::cast<std::string>(name)] = nb::borrow(type);
        exchange_ = static_cast<const dlpack::Exchange*>(
            PyCapsule_GetPointer(nb::object(module.attr("EXCHANGE")).ptr(), dlpack::Exchange::name));
        if (exchange_ == nullptr) throw nb::python_error();
        if (exchange_->major != 1 || exchange_->describe == nullptr)
            throw nb::type_error("this PyTorch does not describe tensors by DLPack 1");
    }

    static const Tensors& get() {
        // Never destroyed, as Python may be gone by then. The GIL guards it; importing may release that.
        static const Tensors* tensors = nullptr;
        if (tensors == nullptr) tensors = new Tensors();
        return *tensors;
    }

    nb::object empty(const TensorType& type, const ScalarValues& values) const {
        const auto tuple = [&](const Exprs& exprs) {
            nb::list items;
            for (const Expr expr : exprs) items.append(values.integer(expr));
            return nb::tuple(items);
        };
        return empty_(tuple(type.shape), tuple(type.strides), types_.at(std::string(to_string(type.type))));
    }

    // Returns whether it could.
    bool fill(nb::handle target, nb::handle source) const { return nb::cast<bool>(fill_(target, source)); }

    dlpack::Tensor describe(nb::handle tensor) const {
        dlpack::Tensor description;
        if (exchange_->describe(tensor.ptr(), &description) != 0) throw nb::python_error();
        return description;
    }

    // Whether its memory does not hold its values, as that of a negated view does not.
    bool is_lazy(nb::handle tensor) const { return is_lazy_(tensor).is(nb::handle(Py_True)); }

private:
    nb::object empty_;
    nb::object fill_;
    nb::object is_lazy_;
    std::map<std::string, nb::object> types_;
    const dlpack::Exchange* exchange_;
};

void* address_of(const dlpack::Tensor& tensor) {
    return static_cast<char*>(tensor.data) + tensor.byte_offset;
}

enum class Fit : uint8_t { Exact, OtherLayout, None };

Fit fit_of(const dlpack::Tensor& tensor, const TensorType& type, const ScalarValues& values) {
    if (tensor.device.type != dlpack::cpu || tensor.type != dlpack::data_type_of(type.type) ||
        tensor.rank != std::ssize(type.shape))
        return Fit::None;
    bool is_empty = false;
    bool has_layout = tensor.data != nullptr;
    for (int axis = 0; axis < tensor.rank; axis++) {
        if (tensor.shape[axis] != values.integer(type.shape[axis])) return Fit::None;
        is_empty = is_empty || tensor.shape[axis] == 0;
        has_layout = has_layout &&
                     (tensor.shape[axis] == 1 || tensor.strides[axis] == values.integer(type.strides[axis]));
    }
    return is_empty || has_layout ? Fit::Exact : Fit::OtherLayout;
}

class AtenGraph {
public:
    explicit AtenGraph(nb::handle description) : graph_(read_aten_graph(description)) {
        aten::Translated translated = aten::translate(graph_);
        refusals = std::move(translated.refusals);
        graph_.nodes.clear();
        if (refusals.empty()) program_ = cut_kernels(translated.function);
    }

    std::map<size_t, std::string> refusals;

    void build(const std::string& target, bool verify) {
        interruptibly([&] {
            const nb::gil_scoped_release unlocked;
            executable_ = compile_kernels(program_, {target, verify});
        });
    }

    // The calls of kernels, and the kernels.
    std::pair<size_t, size_t> counts() const {
        const auto is_call = [](const Stmt& stmt) { return stmt.as<Call>() != nullptr; };
        return {std::ranges::count_if(program_.functions.at(0).body, is_call), program_.functions.size() - 1};
    }

    // Takes the scalars and then the inputs. Gives None, with nothing changed, if PyTorch must take over.
    nb::object run(const nb::tuple& given) const {
        const size_t scalars = graph_.scalars.size();
        if (!executable_ || given.size() != scalars + graph_.inputs.size())
            throw nb::type_error("a bad call of a graph");
        std::vector<thalweg_cell> cells(given.size());
        for (size_t i = 0; i < scalars; i++) {
            if (!read_scalar(given[i], graph_.scalars[i].scalar(), cells[i])) return nb::none();
        }
        const ScalarValues values(graph_.scalars, cells.data());
        const Tensors& tensors = Tensors::get();
        std::vector<nb::object> copies;
        for (size_t i = scalars; i < given.size(); i++) {
            const TensorType& type = graph_.inputs[i - scalars];
            dlpack::Tensor tensor = tensors.describe(given[i]);
            const Fit fit = fit_of(tensor, type, values);
            if (fit == Fit::None) return nb::none();
            if (fit == Fit::OtherLayout || tensors.is_lazy(given[i])) {
                if (!tensors.fill(copies.emplace_back(tensors.empty(type, values)), given[i]))
                    return nb::none();
                tensor = tensors.describe(copies.back());
            }
            cells[i].data = address_of(tensor);
        }
        nb::list outputs;
        for (const aten::Output& output : graph_.outputs) {
            const nb::object tensor = tensors.empty(output.type, values);
            cells.emplace_back().data = address_of(tensors.describe(tensor));
            outputs.append(tensor);
        }
        return succeeds(cells) ? nb::object(outputs) : nb::none();
    }

private:
    static bool read_scalar(nb::handle value, Scalar type, thalweg_cell& cell) {
        Constant constant{type};
        const bool fits =
            is_float(type) ? nb::try_cast(value, constant.real) : nb::try_cast(value, constant.integer);
        constant.write(&cell);
        return fits;
    }

    bool succeeds(std::vector<thalweg_cell>& cells) const {
        const nb::gil_scoped_release unlocked;
        thalweg_error error{};
        return executable_->run(cells.data(), error) == THALWEG_DONE;
    }

    aten::Graph graph_;
    Program program_;
    std::shared_ptr<const Executable> executable_;
};

}  // namespace

void define_aten(nb::module_& module) {
    nb::class_<AtenGraph>(module, "AtenGraph")
        .def(nb::init<nb::handle>())
        .def_ro("refusals", &AtenGraph::refusals)
        .def("compile", &AtenGraph::build)
        .def("counts", &AtenGraph::counts)
        .def("run", &AtenGraph::run);
    module.def("aten_operators", aten::operator_names);
}

}  // namespace thalweg::bindings
