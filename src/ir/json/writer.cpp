#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ir/json.h"
#include "ir/json/schema.h"
#include "ir/spelling.h"

namespace thalweg {
namespace json {
namespace {

using Json = nlohmann::ordered_json;

Json write_real(double value) {
    return std::isfinite(value) ? Json(value) : Json(fmt::format("{:#x}", std::bit_cast<uint64_t>(value)));
}

Json write_constant(const Constant& value) {
    if (is_complex(value.type)) return Json::array({write_real(value.real), write_real(value.imag)});
    if (is_float(value.type)) return write_real(value.real);
    if (value.type == Scalar::Bool) return value.integer != 0;
    return value.type == Scalar::U64 ? Json(static_cast<uint64_t>(value.integer)) : Json(value.integer);
}

class Writer {
public:
    Json write(const Program& program) {
        Json functions = write(program.functions);
        Json document{{"format", format}, {"version", version}};
        document["expressions"] = std::move(expressions_);
        document["functions"] = std::move(functions);
        return document;
    }

private:
    static Json write(bool value) { return value; }
    static Json write(int value) { return value; }
    static Json write(int64_t value) { return value; }
    static Json write(Name name) { return write(name.text()); }
    static Json write(Type type) { return to_string(type); }
    static Json write(Scalar type) { return to_string(type); }
    static Json write(Space space) { return to_string(space); }
    static Json write(Level level) { return to_string(level); }

    // A JSON string must be UTF-8, which a file's name need not be.
    static Json write(const std::string& text) {
        try {
            Json string = text;
            if (std::ranges::any_of(text, [](unsigned char byte) { return byte >= 0x80; }))
                (void)string.dump();
            return string;
        } catch (const Json::type_error&) {
            return std::vector<unsigned char>(text.begin(), text.end());
        }
    }

    Json write(Expr expr) {
        if (const auto found = positions_.find(expr); found != positions_.end()) return found->second;
        Json entry{{"type", write(expr.type())}};
        switch (expr->kind) {
            case ExprKind::Constant: entry["constant"] = write_constant(expr->constant); break;
            case ExprKind::Variable: entry["variable"] = write(expr->name); break;
            case ExprKind::Load:
                entry["load"] = write(expr->name);
                entry["subscripts"] = write(expr->operands);
                if (expr->mask) entry["mask"] = write(expr->mask);
                break;
            case ExprKind::Apply:
                entry["op"] = info(expr->op).name;
                entry["operands"] = write(expr->operands);
                break;
        }
        expressions_.push_back(std::move(entry));
        return positions_[expr] = expressions_.size() - 1;
    }

    Json write(const std::shared_ptr<const Combiner>& combiner) {
        return combiner ? write(*combiner) : Json();
    }

    Json write(const Stmt& stmt) {
        Json object = roomy_object();
        object["kind"] = statement_kinds[stmt->content.index()];
        object["label"] = write(stmt->label);
        object["location"] = write(stmt->location);
        std::visit([&](const auto& content) { add_fields(object, content); }, stmt->content);
        return object;
    }

    template <class Item>
    Json write(const std::vector<Item>& items) {
        Json array = Json::array();
        for (const Item& item : items) array.push_back(write(item));
        return array;
    }

    template <class Record>
    Json write(const Record& record) {
        Json object = roomy_object();
        add_fields(object, record);
        return object;
    }

    // An ordered object copies its members, at any depth, whenever it grows.
    static Json roomy_object() {
        Json object = Json::object();
        object.get_ref<Json::object_t&>().reserve(10);
        return object;
    }

    template <class Record>
    void add_fields(Json& object, const Record& record) {
        describe(record, EachField{[&](const char* key, const auto& member) {
                     Json value = this->write(member);
                     if (!is_optional(key) || value == true) object[key] = std::move(value);
                 }});
    }

    Json expressions_ = Json::array();
    std::unordered_map<Expr, size_t> positions_;
};

}  // namespace
}  // namespace json

std::string to_json_text(const Program& program) {
    return json::Writer().write(program).dump() + "\n";
}

}  // namespace thalweg
