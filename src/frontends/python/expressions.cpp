// Expressions, evaluated in Python's order.
#include <algorithm>

#include "frontends/python/conversions.h"
#include "frontends/python/frame.h"
#include "frontends/python/functions.h"
#include "frontends/python/operators.h"

namespace thalweg::python {
namespace {

// Deeper expressions are cut by naming them, which bounds every recursion over them.
constexpr int max_expression_depth = 32;

Value literal(Translator& translator, const Node& node) {
    if (node.kind == "number") return python_number(node.number);
    if (node.kind == "big") return BigInteger{node.big};
    if (node.kind == "str") return node.text;
    if (node.kind == "Ellipsis") return Ellipsis{};
    if (node.kind != "None") translator.unsupported(node.text);
    return None{};
}

}  // namespace

std::string describe_syntax(const Node& node) {
    static const std::map<std::string_view, std::string_view> names{
        {"SetComp", "a comprehension"},
        {"DictComp", "a comprehension"},
        {"NamedExpr", "the := operator"},
        {"JoinedStr", "an f-string"},
        {"ClassDef", "a class"},
        {"Dict", "a dict"},
        {"Set", "a set"},
        {"Attribute", "an attribute"},
        {"Try", "'try'"},
        {"Match", "'match'"},
        {"Import", "'import' inside a function"},
        {"ImportFrom", "'import' inside a function"}};
    const auto found = names.find(node.kind);
    return found != names.end() ? std::string(found->second) : "syntax of the kind " + node.kind;
}

std::string_view operator_name(const Node& node) {
    static const std::map<std::string_view, std::string_view> names{{"Add", "add"},
                                                                    {"Sub", "subtract"},
                                                                    {"Mult", "multiply"},
                                                                    {"MatMult", "matmul"},
                                                                    {"Div", "divide"},
                                                                    {"FloorDiv", "floor_divide"},
                                                                    {"Mod", "remainder"},
                                                                    {"Pow", "power"},
                                                                    {"LShift", "left_shift"},
                                                                    {"RShift", "right_shift"},
                                                                    {"BitAnd", "bitwise_and"},
                                                                    {"BitOr", "bitwise_or"},
                                                                    {"BitXor", "bitwise_xor"},
                                                                    {"USub", "negative"},
                                                                    {"UAdd", "positive"},
                                                                    {"Invert", "invert"},
                                                                    {"Eq", "equal"},
                                                                    {"NotEq", "not_equal"},
                                                                    {"Lt", "less"},
                                                                    {"LtE", "less_equal"},
                                                                    {"Gt", "greater"},
                                                                    {"GtE", "greater_equal"}};
    return names.at(node.kind);
}

Value Frame::evaluate(const Node& node) {
    visit(node);
    Value value = evaluate_operation(node);
    auto* number = std::get_if<Number>(&value);
    if (number != nullptr && number->value->depth > max_expression_depth)
        number->value = translator_.let(number->value);
    return value;
}

Value Frame::evaluate_operation(const Node& node) {
    const std::string& kind = node.kind;
    if (kind == "Name") return read(node["id"].text);
    if (kind == "Constant") return literal(translator_, node["value"]);
    if (kind == "BinOp" || kind == "Subscript") {
        const Value left = evaluate(node[kind == "BinOp" ? "left" : "value"]);
        const Value right = evaluate(node[kind == "BinOp" ? "right" : "slice"]);
        visit(node);
        // In a function that changes no list, one like `[1] * n` is more likely a shape than a table.
        if (kind == "BinOp" && node["op"].kind == "Mult" && node["left"].kind == "List" &&
            right.is<Number>() && left.as<Tuple>()->items.size() == 1 &&
            left.as<Tuple>()->items[0].is<Number>() && !changed_lists(definition_).empty()) {
            const Expr count = to_index(translator_, right);
            if (as_integer(count).value_or(max_unrolled + 1) > max_unrolled)
                return repeated(translator_, *left.as<Tuple>()->items[0].as<Number>(), count);
        }
        return kind == "BinOp" ? binary_operator(translator_, operator_name(node["op"]), left, right)
                               : get_item(translator_, left, right);
    }
    if (kind == "UnaryOp") {
        const Value operand = evaluate(node["operand"]);
        if (node["op"].kind == "USub" && operand.is<BigInteger>())
            return binary_operator(translator_, "subtract", python_number(0), operand);
        if (node["op"].kind == "Not") return python_number(~truth(translator_, operand));
        return unary_operator(translator_, operator_name(node["op"]), operand);
    }
    if (kind == "Slice") {
        return make_slice(translator_, {evaluate_or_none(node, "lower"), evaluate_or_none(node, "upper"),
                                        evaluate_or_none(node, "step")});
    }
    if (kind == "Tuple" || kind == "List") return Tuple{evaluate_list(node.list("elts")), kind == "List"};
    if (kind == "Attribute") return get_attribute(translator_, evaluate(node["value"]), node["attr"].text);
    if (kind == "Call") return evaluate_call(node);
    if (kind == "Lambda") return make_closure(node);
    if (is_comprehension(node)) return evaluate_comprehension(node, None{});
    if (kind == "Compare") return evaluate_comparison(node, evaluate(node["left"]), 0);
    if (kind == "BoolOp") return evaluate_logic(node, 0);
    if (kind != "IfExp") translator_.unsupported(describe_syntax(node));
    return conditional(
        translator_, truth(translator_, evaluate(node["test"])), [&] { return evaluate(node["body"]); },
        [&] { return evaluate(node["orelse"]); });
}

Values Frame::evaluate_list(const std::vector<Node>& nodes) {
    Values values;
    for (const Node& node : nodes) {
        if (node.kind != "Starred") {
            values.push_back(evaluate(node));
            continue;
        }
        for (const Value& item : unpack(translator_, evaluate(node["value"]))) values.push_back(item);
    }
    return values;
}

Value Frame::evaluate_or_none(const Node& node, std::string_view field) {
    return node.has(field) ? evaluate(node[field]) : Value();
}

Value Frame::evaluate_logic(const Node& node, size_t first) {
    Value value = evaluate(node.list("values")[first]);
    if (first + 1 == node.list("values").size()) return value;
    const Producer this_one = [&] { return value; };
    const Producer the_rest = [&] { return evaluate_logic(node, first + 1); };
    const bool is_and = node["op"].kind == "And";
    return conditional(translator_, truth(translator_, value), is_and ? the_rest : this_one,
                       is_and ? this_one : the_rest);
}

Value Frame::evaluate_comparison(const Node& node, const Value& left, size_t first) {
    const Value right = evaluate(node.list("comparators")[first]);
    const Node& op = node.list("ops")[first];
    visit(node);
    Value result;
    if (op.kind.starts_with("Is") || op.kind.ends_with("In")) {
        const Expr holds = op.kind.starts_with("Is") ? is_same_object(translator_, left, right)
                                                     : is_member(translator_, left, right);
        result = python_number(op.kind == "IsNot" || op.kind == "NotIn" ? ~holds : holds);
    } else {
        result = binary_operator(translator_, operator_name(op), left, right);
    }
    if (first + 1 == node.list("ops").size()) return result;
    return conditional(
        translator_, truth(translator_, result), [&] { return evaluate_comparison(node, right, first + 1); },
        [&] { return result; });
}

Value Frame::evaluate_call(const Node& node) {
    if (const std::string* list = changed_variable(node); list != nullptr && locals_.contains(*list))
        return run_list_method(node, *list);
    const Value callee = evaluate(node["func"]);
    const bool consumes = node.list("args").size() == 1 && is_comprehension(node["args"]);
    Arguments arguments{
        consumes ? Values{evaluate_comprehension(node["args"], callee)} : evaluate_list(node.list("args")),
        {}};
    for (const Node& keyword : node.list("keywords")) {
        if (!keyword.has("arg")) translator_.unsupported("a call with **keywords");
        arguments.keywords.emplace_back(keyword["arg"].text, evaluate(keyword["value"]));
    }
    visit(node);
    const Value result = call(translator_, callee, arguments);
    const auto holds_no_list = [](const Value& each) {
        return each.is<Number>() || each.is<Array>() || each.is<None>();
    };
    if (!lists_.empty() && callee.is<Object>() && is_trusted_with_lists(node) &&
        !std::ranges::all_of(as_choice(result).cases, holds_no_list))
        translator_.unsupported("a function that has a builtin's name and may return a list");
    return result;
}

}  // namespace thalweg::python
