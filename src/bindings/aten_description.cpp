#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "analysis/linear.h"
#include "bindings/aten.h"

namespace thalweg::bindings {
namespace {

namespace nb = nanobind;

template <class T>
T known(const std::optional<T>& found) {
    if (!found) throw nb::value_error("the graph's description has an unknown name");
    return *found;
}

Scalar type_named(nb::handle name) {
    return known(parse_scalar(nb::cast<std::string>(name)));
}

class Reader {
public:
    aten::Graph read(nb::handle description) {
        for (const nb::handle type : description[0])
            graph_.scalars.push_back(
                variable(Name("size" + std::to_string(graph_.scalars.size())), type_named(type)));
        graph_.guards = numbers(description[1]);
        for (const nb::handle input : description[2]) graph_.inputs.push_back(tensor_type(input));
        for (const nb::handle each : description[3]) {
            graph_.nodes.push_back(node(each));
            graph_.nodes.back().default_float = type_named(description[5]);
        }
        for (const nb::handle output : description[4])
            graph_.outputs.push_back({{nb::cast<size_t>(output[0])}, tensor_type(output[1])});
        return std::move(graph_);
    }

private:
    // A Python number, ("scalar", position), or the name of an operation and its two operands.
    Expr number(nb::handle value) const {
        if (nb::isinstance<nb::bool_>(value)) return boolean(nb::cast<bool>(value));
        if (nb::isinstance<nb::int_>(value)) return nb::cast<int64_t>(value);
        if (nb::isinstance<nb::float_>(value)) return thalweg::number(Scalar::F64, nb::cast<double>(value));
        const auto name = nb::cast<std::string>(value[0]);
        if (name == "scalar") return graph_.scalars.at(nb::cast<size_t>(value[1]));
        const Expr result = apply(known(parse_op(name)), {number(value[1]), number(value[2])});
        return result.type() == Scalar::I64 ? Linear::of(result).expr() : result;
    }

    Exprs numbers(nb::handle values) const {
        Exprs result;
        for (const nb::handle value : values) result.push_back(number(value));
        return result;
    }

    aten::TensorType tensor_type(nb::handle type) const {
        return {type_named(type[0]), numbers(type[1]), numbers(type[2]), nb::cast<array::Order>(type[3])};
    }

    aten::Argument argument(nb::handle value) const {
        if (value.is_none()) return {};
        if (nb::isinstance<nb::str>(value)) return {nb::cast<std::string>(value)};
        if (nb::isinstance<nb::list>(value)) {
            std::vector<aten::Argument> items;
            for (const nb::handle item : value) items.push_back(argument(item));
            return {items};
        }
        if (nb::isinstance<nb::tuple>(value) && nb::cast<std::string>(value[0]) == "tensor")
            return {aten::Value{nb::cast<size_t>(value[1])}};
        return {number(value)};
    }

    aten::Node node(nb::handle given) const {
        aten::Node result{nb::cast<std::string>(given[0])};
        for (const auto [name, value] : nb::cast<nb::dict>(given[1]))
            result.arguments.emplace(nb::cast<std::string>(name), argument(value));
        for (const nb::handle type : given[2])
            result.results.push_back(type.is_none() ? std::nullopt : std::optional(tensor_type(type)));
        result.location = {Name(nb::cast<nb::bytes>(given[3]).c_str()), nb::cast<int>(given[4])};
        return result;
    }

    aten::Graph graph_;
};

}  // namespace

aten::Graph read_aten_graph(nanobind::handle description) {
    return Reader().read(description);
}

}  // namespace thalweg::bindings
