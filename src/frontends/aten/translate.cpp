// Walks the graph. Tensors never change, so each may lie in memory in whatever way suits the operator that
// makes it. Only the outputs are given the strides that PyTorch expects.
#include <algorithm>
#include <sstream>

#include "analysis/aliases.h"
#include "frontends/aten/call.h"

namespace thalweg::aten {
namespace {

using Table = std::map<std::string, std::function<Arrays(const Call&)>>;

const Table& table() {
    static const Table definitions = [] {
        Table all;
        for (const Operators& family : {elementwise_operators(), layout_operators(), indexing_operators(),
                                        reduction_operators(), product_operators(), window_operators()}) {
            for (const Operator& each : family) {
                std::istringstream names(each.names);
                for (std::string name; names >> name;)
                    all.emplace(name.find('.') == std::string::npos ? name + ".default" : name, each.define);
            }
        }
        return all;
    }();
    return definitions;
}

bool is_empty(const Exprs& shape) {
    return std::ranges::count(shape, Expr(0)) > 0;
}

class Translator {
public:
    explicit Translator(const Graph& graph) : graph_(graph) {}

    Translated run() {
        Function& function = context_.function;
        function.name = Name("graph");
        function.scalars = graph_.scalars;
        for (const Expr scalar : graph_.scalars) context_.facts.add_parameter(scalar);
        for (const Expr guard : graph_.guards) context_.expect(guard);
        for (const TensorType& input : graph_.inputs) values_.push_back(add_parameter(input, false));
        for (size_t number = 0; number < graph_.nodes.size(); number++) translate_node(number);
        if (!refusals_.empty()) return {{}, std::move(refusals_)};
        function.body = context_.b.finish();
        const Aliases aliases(function);
        for (const Output& output : graph_.outputs)
            give(values_[output.value.number], add_parameter(output.type, true), aliases);
        for (Stmt& stmt : function.body) {
            const auto* declare = stmt.as<Declare>();
            const auto home = declare == nullptr ? homes_.end() : homes_.find(declare->container.name);
            if (home != homes_.end()) stmt = stmt.with(View{declare->container, home->second, 0});
        }
        std::ranges::copy(context_.b.finish(), std::back_inserter(function.body));
        return {std::move(function), {}};
    }

private:
    Array add_parameter(const TensorType& type, bool writable) {
        const Container container{context_.names.fresh("t"), type.type, type.shape, type.strides};
        context_.add_array(container, writable);
        context_.function.arrays.back().alias_group = static_cast<int>(context_.function.arrays.size());
        expect_elements(type.shape);
        return Array::of(container, type.order);
    }

    // No definition need then think of a tensor that turns out to be empty.
    void expect_elements(const Exprs& shape) {
        for (const Expr extent : shape) {
            if (!as_integer(extent)) context_.expect(le(1, extent));
        }
    }

    void translate_node(size_t number) {
        const Node& node = graph_.nodes[number];
        context_.b.location = node.location;
        const size_t first = values_.size();
        try {
            define(node);
        } catch (const array::Unsupported& error) {
            const std::string message = error.what();
            refusals_[number] = message.substr(message.rfind("cannot compile "));
        } catch (const array::Unreachable&) {
            refusals_[number] = "it raises an error";
        }
        if (!refusals_.contains(number)) return;
        // The walk goes on, to find all refusals at once.
        values_.resize(first);
        for (const auto& type : node.results) values_.push_back(type ? blank(*type) : Array());
    }

    Array blank(const TensorType& type) { return allocate(context_, type.type, type.shape, type.order); }

    void define(const Node& node) {
        const Call call{context_, axes_, node, values_};
        bool has_elements = false;
        for (const auto& type : node.results) {
            if (type) expect_elements(type->shape);
            has_elements = has_elements || (type && !is_empty(type->shape));
        }
        Arrays results = has_elements ? table().at(node.name)(call) : Arrays();
        results.resize(node.results.size());
        for (size_t i = 0; i < results.size(); i++) {
            const std::optional<TensorType>& type = node.results[i];
            if (!type) continue;
            results[i] = is_empty(type->shape)
                             ? blank(*type)
                             : call.reshaped(call.converted(results[i], type->type), type->shape);
        }
        values_.insert(values_.end(), results.begin(), results.end());
    }

    // A temporary that has just the output's layout is made in the output.
    void give(const Array& value, const Array& output, const Aliases& aliases) {
        if (is_empty(output.shape)) return;
        const Container& root = aliases.container(aliases.base(value.memory.name));
        const Exprs strides = value.strides();
        bool fits = context_.is_temporary(root.name) && !homes_.contains(root.name) &&
                    context_.facts.equal(product(root.shape), output.size());
        for (int axis = 0; axis < value.rank(); axis++) {
            fits = fits && (value.shape[axis] == Expr(1) ||
                            context_.facts.equal(strides[axis], output.memory.strides[axis]));
        }
        if (fits) {
            homes_[root.name] = output.memory.name;
            return;
        }
        context_.b.maps(
            output.shape, [&](const Exprs& at) { context_.b.store(output(at), value(at)); }, output.order);
    }

    const Graph& graph_;
    array::Context context_{false};
    array::MergedAxes axes_{context_};
    Arrays values_;
    std::unordered_map<Name, Name> homes_;  // the outputs that temporaries lie in
    std::map<size_t, std::string> refusals_;
};

}  // namespace

Translated translate(const Graph& graph) {
    return Translator(graph).run();
}

std::vector<std::string> operator_names() {
    std::vector<std::string> names;
    for (const auto& [name, definition] : table()) names.push_back(name);
    return names;
}

}  // namespace thalweg::aten
