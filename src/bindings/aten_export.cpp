// Exports a graph of ATen operators, whose weights lie in a file.
#include <nanobind/stl/string.h>

#include <algorithm>

#include "bindings/aten.h"
#include "bindings/export.h"
#include "passes/cut_kernels.h"

namespace thalweg::bindings {
namespace {

namespace nb = nanobind;
using namespace exporting;

// Each of `inputs` is the name of one that the caller passes, or the offset of a weight.
void add_graph(Request& request, const aten::Graph& graph, const nb::list& inputs) {
    aten::Translated translated = aten::translate(graph);
    if (!translated.refusals.empty()) {
        const auto& [node, reason] = *translated.refusals.begin();
        throw Unexportable(graph.nodes[node].name + ": " + reason, graph.nodes[node].location);
    }
    Function& function = translated.function;
    Variant variant{.is_cut = true};
    std::vector<ArrayParameter> passed;
    std::vector<ArrayParameter> weights;
    for (size_t i = 0; i < function.arrays.size(); i++) {
        const bool is_output = i >= inputs.size();
        if (is_output || nb::isinstance<nb::str>(inputs[i])) {
            const std::string name =
                is_output ? "result" + std::to_string(i - inputs.size()) : nb::cast<std::string>(inputs[i]);
            request.parameters.push_back({name, true, passed.size(), is_output});
            passed.push_back(function.arrays[i]);
        } else {
            variant.frozen_arrays.push_back({"", nb::cast<size_t>(inputs[i]), true});
            weights.push_back(function.arrays[i]);
        }
    }
    for (const Expr scalar : function.scalars) {
        const auto has_it = [&](const ArrayParameter& array) {
            return std::ranges::count(array.container.shape, scalar) > 0;
        };
        if (std::ranges::none_of(passed, has_it))
            throw Unexportable("a number that is not the extent of an array", {});
    }
    function.arrays = passed;
    function.arrays.insert(function.arrays.end(), weights.begin(), weights.end());
    variant.program = cut_kernels(function);
    request.variants.push_back(std::move(variant));
}

nb::tuple export_aten(nb::handle description, const nb::list& inputs, const nb::bytes& start, size_t size,
                      const std::string& name, bool is_tuned, const std::string& library) {
    const auto describe = [&] {
        Request request{.name = name,
                        .description = "A program from torch.export.",
                        .is_tuned = is_tuned,
                        .weights = Weights{{start.c_str(), start.size()}, size}};
        add_graph(request, read_aten_graph(description), inputs);
        return request;
    };
    return exported(describe, library);
}

}  // namespace

void define_aten_export(nb::module_& module) {
    module.def("export_aten", export_aten);
}

}  // namespace thalweg::bindings
