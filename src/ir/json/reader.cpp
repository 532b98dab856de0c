#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "ir/error.h"
#include "ir/json.h"
#include "ir/json/schema.h"
#include "ir/limits.h"
#include "ir/spelling.h"

namespace thalweg {
namespace json {
namespace {

using Json = nlohmann::json;

template <size_t position = 0>
StmtContent empty_content(size_t kind) {
    if constexpr (position + 1 < std::variant_size_v<StmtContent>) {
        if (kind != position) return empty_content<position + 1>(kind);
    }
    return StmtContent(std::in_place_index<position>);
}

// Sees the text before the library builds anything, so that a flood of brackets costs no memory.
class Inspector : public nlohmann::json_sax<Json> {
public:
    Inspector(std::string_view text, Name file) : text_(text), file_(file) {}

    bool null() override { return true; }
    bool boolean(bool /*value*/) override { return true; }
    bool number_integer(number_integer_t /*value*/) override { return true; }
    bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
    bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
    bool string(string_t& /*value*/) override { return true; }
    bool binary(binary_t& /*value*/) override { return true; }
    bool key(string_t& /*value*/) override { return true; }
    bool start_object(size_t size) override { return start_array(size); }
    bool end_object() override { return end_array(); }
    bool start_array(size_t /*size*/) override {
        // A block takes up to three levels, and the document's head a few more.
        if (++depth_ <= 4 * limits::nesting) return true;
        throw UserError(fmt::format("{}: nested more than {} deep", file_.text(), limits::nesting));
    }
    bool end_array() override { return depth_-- > 0; }

    bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& error) override {
        const std::string_view before = text_.substr(0, position > 0 ? position - 1 : 0);
        const std::string_view what = error.what();
        throw UserError(fmt::format("not valid JSON: {:.200}", what.substr(what.find("] ") + 2)),
                        {file_, 1 + static_cast<int>(std::ranges::count(before, '\n'))});
    }

private:
    std::string_view text_;
    Name file_;
    int depth_ = 0;
};

class Reader {
public:
    explicit Reader(Name file) : file_(file) {}

    Program program(const Json& document) {
        if (field<std::string>(document, "format") != format) fail("this is not a Thalweg program");
        if (const auto found = field<int64_t>(document, "version"); found != version) {
            fail(fmt::format("this is version {} of the format, and only version {} can be read", found,
                             version));
        }
        within(document, "expressions", [&](const Json& table) {
            each(table, [&](const Json& entry) { expressions_.push_back(expression(entry)); });
        });
        return {field<std::vector<Function>>(document, "functions")};
    }

private:
    [[noreturn]] void fail(const std::string& message) const {
        throw UserError(fmt::format("{}: at /{:.300}: {}", file_.text(),
                                    fmt::format("{}", fmt::join(path_, "/")), message));
    }

    void expect(bool found, const char* wanted) const {
        if (!found) fail(std::string("expected ") + wanted);
    }

    template <class Use>
    void within(const Json& object, const char* key, const Use& use) {
        expect(object.is_object(), "an object");
        const auto found = object.find(key);
        if (found == object.end()) fail(fmt::format("\"{}\" is missing", key));
        path_.emplace_back(key);
        use(*found);
        path_.pop_back();
    }

    template <class Use>
    void each(const Json& array, const Use& use) {
        expect(array.is_array(), "an array");
        for (size_t i = 0; i < array.size(); i++) {
            path_.push_back(std::to_string(i));
            use(array[i]);
            path_.pop_back();
        }
    }

    template <class T>
    T field(const Json& object, const char* key) {
        T value{};
        within(object, key, [&](const Json& member) { read(member, value); });
        return value;
    }

    template <class Integer>
    Integer whole_number(const Json& value) const {
        const bool fits = value.is_number_unsigned()
                              ? std::in_range<Integer>(value.get<uint64_t>())
                              : value.is_number_integer() && std::in_range<Integer>(value.get<int64_t>());
        if (!fits) {
            fail(fmt::format("expected an integer from {} to {}", std::numeric_limits<Integer>::min(),
                             std::numeric_limits<Integer>::max()));
        }
        return value.get<Integer>();
    }

    template <class T>
    T word(const Json& value, std::optional<T> (*parse)(std::string_view), const char* wanted) const {
        const auto parsed = value.is_string() ? parse(value.get_ref<const std::string&>()) : std::nullopt;
        expect(parsed.has_value(), wanted);
        return *parsed;
    }

    double real(const Json& value) const {
        if (value.is_number()) return value.get<double>();
        const std::string text = value.is_string() ? value.get<std::string>() : "";
        const char* end = text.data() + text.size();
        uint64_t bits = 0;
        expect(text.size() == 18 && text.starts_with("0x") &&
                   std::from_chars(&text[2], end, bits, 16).ptr == end,
               "a number, or the 16 hexadecimal digits of an f64");
        return std::bit_cast<double>(bits);
    }

    Constant constant_of(Scalar type, const Json& value) const {
        if (is_float(type)) return Constant::of_real(type, real(value));
        if (is_complex(type)) {
            expect(value.is_array() && value.size() == 2, "the two parts of a complex number");
            return Constant::of_complex(type, real(value[0]), real(value[1]));
        }
        if (type == Scalar::U64) return {type, static_cast<int64_t>(whole_number<uint64_t>(value))};
        expect(type != Scalar::Bool || value.is_boolean(), "true or false");
        const int64_t number =
            type == Scalar::Bool ? static_cast<int64_t>(value.get<bool>()) : whole_number<int64_t>(value);
        expect(Constant::of_integer(type, number).integer == number, "an integer that its type can hold");
        return {type, number};
    }

    Expr operation(const Json& entry, Type type) {
        const auto op = field<Op>(entry, "op");
        auto operands = field<Exprs>(entry, "operands");
        std::vector<Type> types;
        for (const Expr operand : operands) types.push_back(operand.type());
        if (result_type(op, types, type) != type) {
            fail(fmt::format("{} does not give {} from these operands", info(op).name, to_string(type)));
        }
        return apply(op, std::move(operands), type);
    }

    Expr expression(const Json& entry) {
        const auto type = field<Type>(entry, "type");
        Expr expr;
        if (entry.contains("constant")) {
            expect(type.lanes == 1, "a constant of one lane");
            within(entry, "constant",
                   [&](const Json& value) { expr = constant(constant_of(type.scalar, value)); });
        } else if (entry.contains("variable")) {
            expr = variable(field<Name>(entry, "variable"), type);
        } else if (entry.contains("load")) {
            const Expr mask = entry.contains("mask") ? field<Expr>(entry, "mask") : Expr();
            expr = load(field<Name>(entry, "load"), type, field<Exprs>(entry, "subscripts"), mask);
        } else {
            expr = operation(entry, type);
        }
        if (expr->depth > limits::expression_depth) {
            fail(fmt::format("an expression is more than {} operations deep", limits::expression_depth));
        }
        return expr;
    }

    void read(const Json& value, int& out) { out = whole_number<int>(value); }
    void read(const Json& value, int64_t& out) { out = whole_number<int64_t>(value); }
    void read(const Json& value, Type& out) { out = word(value, parse_type, "a type"); }
    void read(const Json& value, Scalar& out) { out = word(value, parse_scalar, "a type without lanes"); }
    void read(const Json& value, Space& out) { out = word(value, parse_space, "a space"); }
    void read(const Json& value, Level& out) { out = word(value, parse_level, "a level"); }
    void read(const Json& value, Op& out) { out = word(value, parse_op, "an operation"); }

    void read(const Json& value, bool& out) {
        expect(value.is_boolean(), "true or false");
        out = value.get<bool>();
    }

    void read(const Json& value, std::string& out) {
        expect(value.is_string() || value.is_array(), "a string");
        if (value.is_string()) {
            out = value.get<std::string>();
        } else {
            each(value, [&](const Json& byte) { out += static_cast<char>(whole_number<uint8_t>(byte)); });
        }
    }

    void read(const Json& value, Name& out) {
        std::string text;
        read(value, text);
        out = Name(text);
    }

    void read(const Json& value, Expr& out) {
        expect(value.is_number_unsigned() && value.get<size_t>() < expressions_.size(),
               "the position of an earlier expression in the table");
        out = expressions_[value.get<size_t>()];
    }

    void read(const Json& value, std::shared_ptr<const Combiner>& out) {
        if (value.is_null()) return;
        Combiner combiner;
        read(value, combiner);
        out = std::make_shared<const Combiner>(std::move(combiner));
    }

    Stmt statement(const Json& object) {
        const auto kind = std::ranges::find(statement_kinds, field<std::string>(object, "kind"));
        expect(kind != statement_kinds.end(), "a known kind of statement");
        StmtNode node{empty_content(kind - statement_kinds.begin()), field<Location>(object, "location"),
                      field<Name>(object, "label")};
        std::visit([&](auto& content) { read(object, content); }, node.content);
        return Stmt(std::move(node));
    }

    void read(const Json& value, Block& out) {
        each(value, [&](const Json& item) {
            if (++depth_ > limits::nesting) fail(fmt::format("nested more than {} deep", limits::nesting));
            out.push_back(statement(item));
            depth_--;
        });
    }

    template <class Item>
    void read(const Json& value, std::vector<Item>& out) {
        each(value, [&](const Json& item) { read(item, out.emplace_back()); });
    }

    template <class Record>
    void read(const Json& object, Record& out) {
        describe(out, EachField{[&](const char* key, auto& member) {
                     if (is_optional(key) && !object.contains(key)) return;
                     within(object, key, [&](const Json& value) { this->read(value, member); });
                 }});
        if constexpr (std::is_same_v<Record, Container>) {
            if (out.shape.size() > limits::rank) fail(fmt::format("more than {} axes", limits::rank));
        }
    }

    Name file_;
    std::vector<std::string> path_;
    Exprs expressions_;
    int depth_ = 0;
};

}  // namespace
}  // namespace json

Program parse_json(std::string_view text, Name file) {
    if (text.size() > limits::file_bytes) {
        throw UserError(
            fmt::format("{}: the text is larger than {} MiB", file.text(), limits::file_bytes >> 20));
    }
    json::Inspector inspector(text, file);
    json::Json::sax_parse(text, &inspector);
    return json::Reader(file).program(json::Json::parse(text));
}

}  // namespace thalweg
