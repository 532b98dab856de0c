// Expressions, evaluated in Python's order.
#include <algorithm>

#include "frontends/python/dicts.h"
#include "frontends/python/frame.h"
#include "frontends/python/objects.h"
#include "frontends/python/operators.h"
#include "frontends/python/protocols.h"
#include "frontends/python/shared_lists.h"
#include "frontends/python/strings.h"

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
        {"ClassDef", "a class"},           {"TryStar", "'except*'"},         {"Yield", "'yield'"},
        {"MatchSequence", "this pattern"}, {"MatchMapping", "this pattern"}, {"MatchClass", "this pattern"}};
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
    Value value = boxed(translator_, evaluate_operation(node));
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
        return kind == "BinOp" ? operate(translator_, operator_name(node["op"]), left, right)
                               : read_item(translator_, left, right);
    }
    if (kind == "UnaryOp") {
        const Value operand = evaluate(node["operand"]);
        if (node["op"].kind == "USub" && operand.is<BigInteger>())
            return binary_operator(translator_, "subtract", python_number(0), operand);
        if (node["op"].kind == "Not") return python_number(~test(translator_, operand));
        return operate(translator_, operator_name(node["op"]), operand);
    }
    if (kind == "Slice") {
        return make_slice(translator_, {evaluate_or_none(node, "lower"), evaluate_or_none(node, "upper"),
                                        evaluate_or_none(node, "step")});
    }
    if (kind == "Tuple" || kind == "List") return Tuple{evaluate_list(node.list("elts")), kind == "List"};
    if (kind == "Attribute") {
        const Value object = evaluate(node["value"]);
        visit(node);
        return read_attribute(translator_, object, node["attr"].text);
    }
    if (kind == "NamedExpr") {
        assign_to(node["target"], evaluate(node["value"]));
        return read(node["target"]["id"].text);
    }
    if (kind == "Dict" || kind == "Set") return evaluate_dict(node);
    if (kind == "JoinedStr" || kind == "FormattedValue") return evaluate_string(node);
    if (kind == "Imported") return evaluate_import(node);
    if (kind == "Call") return evaluate_call(node);
    if (kind == "Lambda") return make_closure(node);
    if (is_comprehension(node)) return evaluate_comprehension(node, None{});
    if (kind == "Compare") return evaluate_comparison(node, evaluate(node["left"]), 0);
    if (kind == "BoolOp") return evaluate_logic(node, 0);
    if (kind != "IfExp") translator_.unsupported(describe_syntax(node));
    return conditional(
        translator_, test(translator_, evaluate(node["test"])), [&] { return evaluate(node["body"]); },
        [&] { return evaluate(node["orelse"]); });
}

Values Frame::evaluate_list(const std::vector<Node>& nodes) {
    Values values;
    for (const Node& node : nodes) {
        if (node.kind != "Starred") {
            values.push_back(evaluate(node));
            continue;
        }
        for (const Value& item : evaluate_starred(node["value"])) values.push_back(item);
    }
    return values;
}

Values Frame::evaluate_starred(const Node& node) {
    const Value source =
        is_comprehension(node) ? evaluate_comprehension(node, Builtin{"builtins.tuple", {}}) : evaluate(node);
    return unpack(translator_, all_items(translator_, source));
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
    return conditional(translator_, test(translator_, value), is_and ? the_rest : this_one,
                       is_and ? this_one : the_rest);
}

Value Frame::evaluate_comparison(const Node& node, const Value& left, size_t first) {
    const Value right = evaluate(node.list("comparators")[first]);
    const Node& op = node.list("ops")[first];
    visit(node);
    Value result;
    if (op.kind.starts_with("Is") || op.kind.ends_with("In")) {
        const Expr holds = op.kind.starts_with("Is") ? is_identical(translator_, left, right)
                                                     : is_among(translator_, left, right);
        result = python_number(op.kind == "IsNot" || op.kind == "NotIn" ? ~holds : holds);
    } else {
        result = operate(translator_, operator_name(op), left, right);
    }
    if (first + 1 == node.list("ops").size()) return result;
    return conditional(
        translator_, test(translator_, result), [&] { return evaluate_comparison(node, right, first + 1); },
        [&] { return result; });
}

Value Frame::evaluate_call(const Node& node) {
    if (const std::string* list = changed_variable(node); list != nullptr && lists_.contains(*list))
        return run_list_method(node, *list);
    const Value callee = evaluate(node["func"]);
    const std::vector<Node>& given = node.list("args");
    if (given.empty() && callee == Builtin{"builtins.super", {}}) return evaluate_super();
    const bool consumes = !given.empty() && is_comprehension(given[0]) &&
                          (given.size() == 1 || callee == Builtin{"builtins.sum", {}});
    Arguments arguments{consumes ? Values{evaluate_comprehension(given[0], callee)} : evaluate_list(given),
                        {}};
    if (consumes && given.size() > 1) arguments.positional.push_back(evaluate(given[1]));
    for (const Node& keyword : node.list("keywords")) {
        const Value value = evaluate(keyword["value"]);
        for (const auto& each :
             keyword.has("arg") ? Keywords{{keyword["arg"].text, value}} : keywords_of(translator_, value)) {
            if (std::ranges::count(arguments.keywords, each.first, &Keywords::value_type::first) > 0)
                translator_.fail("TypeError",
                                 "got multiple values for keyword argument '" + each.first + "'");
            arguments.keywords.push_back(each);
        }
    }
    visit(node);
    if (const Values* list = members_of(callee, "list.append");
        list != nullptr && arguments.positional.size() == 1 && given.size() == 1)
        return call_list_method(translator_, (*list)[0], "append", arguments.positional,
                                is_new_array(given[0]));
    const Value result = call(translator_, callee, arguments);
    const auto holds_no_list = [](const Value& each) {
        return each.is<Number>() || each.is<Array>() || each.is<None>();
    };
    if (!lists_.empty() && (!callee.is<Builtin>() || !callee.as<Builtin>()->bound.empty()) &&
        !callee.is<Dtype>() && is_trusted_with_lists(node) &&
        !std::ranges::all_of(as_choice(result).cases, holds_no_list))
        share_lists(translator_, "a function that has a builtin's name and may return a list");
    return result;
}

Value Frame::evaluate_super() {
    const Node& parameters = definition_.has("args") ? definition_["args"] : definition_;
    const char* field = parameters.has("posonlyargs") ? "posonlyargs" : "args";
    if (function_.kind != Object::Kind::Function || !parameters.has(field))
        translator_.unsupported("super() here");
    return make_super(translator_, read("__class__"), read(parameters[field]["arg"].text));
}

Value Frame::evaluate_dict(const Node& node) {
    const bool is_set = node.kind == "Set";
    Fields entries;
    for (const Value& item : evaluate_list(node.list("elts"))) entries.emplace_back(item, None{});
    for (size_t i = 0; i < node.list("keys").size(); i++) {
        const Node& key = node.list("keys")[i];
        entries.emplace_back(key.kind == "None" ? Unbound{} : evaluate(key), Value());
        entries.back().second = evaluate(node.list("values")[i]);
    }
    visit(node);
    Object dict = make_dict(translator_, is_set ? Form::Set : Form::Dict);
    for (const auto& [key, value] : entries) {
        if (key.is<Unbound>() && !has_form(translator_, value, Form::Dict))
            translator_.unsupported("** on " + describe(value));
        key.is<Unbound>() ? update_dict(translator_, dict, value) : set_entry(translator_, dict, key, value);
    }
    return dict;
}

Value Frame::evaluate_string(const Node& node) {
    if (node.kind == "JoinedStr")
        return make_string(translator_, "joined", evaluate_list(node.list("values")));
    const Value value = evaluate(node["value"]);
    const int64_t conversion = as_integer(node["conversion"].number).value_or(-1);
    const Value format = node.has("format_spec") ? evaluate(node["format_spec"]) : std::string();
    if (!format.is<std::string>()) translator_.unsupported("a computed format");
    return make_string(
        translator_, "formatted",
        {value, conversion < 0 ? std::string() : std::string(1, static_cast<char>(conversion)), format});
}

Value Frame::evaluate_import(const Node& node) {
    const Value name = node.has("name") ? Value(node["name"].text) : Value();
    const Value level = python_number(node.has("level") ? node["level"].number : 0);
    const Values found = items_or_self(translator_.host.ask(
        translator_, "imported",
        {owner_, node["module"].text, level, name, python_number(boolean(node.has("top")))}));
    // It is looked up in sys.modules on every call.
    const Value module =
        translator_.host.attribute(translator_, *found[0].as<Object>(), *found[1].as<std::string>())
            .value_or(Value());
    return name.is<None>() ? module : read_attribute(translator_, module, node["name"].text);
}

}  // namespace thalweg::python
