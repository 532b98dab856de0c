#include "targets/cpu/foreign.h"

#include <fmt/format.h>

#include "library/foreign.h"

namespace thalweg::cpu {
namespace {

using codegen::Dispatch;
using codegen::Site;

Dispatch dispatch_loop(const Site& site, bool threaded) {
    return {.instrumentation = {"a foreign loop"},
            .fails = fmt::format(
                "(*(int (*const*)(const void*, const thalweg_array*, long long, thalweg_error*)){0})"
                "((const void*){0}, {1}, {2}, error)",
                site.arguments[0].text, spell_arrays(site), threaded ? site.arguments[1].text : "0")};
}

Dispatch dispatch_call(const Site& site) {
    const ForeignPrototype prototype(site.ir);
    std::vector<std::string> types;
    std::vector<std::string> values;
    for (const auto& [is_pointer, position] : prototype.parameters) {
        types.push_back(is_pointer ? "const void*" : site.arguments[position].c_type);
        values.push_back(is_pointer ? site.operands[position].data.text : site.arguments[position].text);
    }
    if (types.empty()) types.emplace_back("void");
    const codegen::Value* result = prototype.result ? &site.operands[*prototype.result].data : nullptr;
    return {
        .code = fmt::format("{}(({} (*)({})){})({});", result != nullptr ? "*" + result->text + " = " : "",
                            result != nullptr ? result->c_type : "void", fmt::join(types, ", "),
                            site.arguments[0].text, fmt::join(values, ", ")),
        .instrumentation = {"a foreign function"}};
}

}  // namespace

codegen::Dispatchers foreign_dispatchers(bool threaded) {
    codegen::Dispatchers all;
    for (size_t written = 1; written <= max_foreign_written; written++) {
        all[foreign_loop_node(written)] = [threaded](const Site& site) {
            return dispatch_loop(site, threaded);
        };
        all[foreign_call_node(written)] = dispatch_call;
    }
    return all;
}

}  // namespace thalweg::cpu
