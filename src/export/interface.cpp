#include "export/interface.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

#include "codegen/embedded.h"
#include "codegen/printer.h"
#include "ir/text.h"

namespace thalweg::exporting {
namespace {

using fmt::format;

// Of C and C++, with the macros of their common headers.
constexpr std::string_view reserved_words =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t "
    "class "
    "compl complex concept const consteval constexpr constinit const_cast continue co_await co_return "
    "co_yield "
    "decltype default delete do double dynamic_cast else enum errno explicit export extern false float for "
    "friend goto I if imaginary inline int linux long main mutable namespace new noexcept not not_eq NULL "
    "nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return "
    "short "
    "signed sizeof static static_assert static_cast stderr stdin stdout struct switch template this "
    "thread_local "
    "throw true try typedef typeid typename typeof union unix unsigned using virtual void volatile wchar_t "
    "while "
    "xor xor_eq EOF NAN INFINITY ";

constexpr std::string_view shared_declarations = R"(#ifndef THALWEG_EXPORT_TYPES
#define THALWEG_EXPORT_TYPES
typedef enum thalweg_status {
    THALWEG_OK = 0,
    THALWEG_RAISED = 1,  /* the function raised an exception, or memory ran out */
    THALWEG_BAD_CALL = 2 /* the arguments are not of the kind that it was exported for; nothing was done */
} thalweg_status;

typedef struct thalweg_failure {
    const char* kind; /* such as "IndexError" */
    const char* file; /* of the original source */
    int line;
    char message[256];
} thalweg_failure;

typedef struct thalweg_complex64 { float re, im; } thalweg_complex64;
typedef struct thalweg_complex128 { double re, im; } thalweg_complex128;
typedef uint16_t thalweg_half; /* the bits */
#endif
)";

std::string c_type(Scalar type) {
    constexpr std::array names{
        "bool",         "int8_t",   "int16_t",  "int32_t",           "int64_t",
        "uint8_t",      "uint16_t", "uint32_t", "uint64_t",          "thalweg_half",
        "thalweg_half", "float",    "double",   "thalweg_complex64", "thalweg_complex128"};
    return names[static_cast<size_t>(type)];
}

bool is_word_letter(char letter) {
    return letter == '_' || (letter > 0 && std::isalnum(letter) != 0);
}

bool is_reserved(const std::string& word) {
    return reserved_words.find(" " + word + " ") != std::string_view::npos || word.starts_with("thalweg_") ||
           word.starts_with("THALWEG_") || (word.ends_with("_t") && word.find("int") <= 1);
}

// Text from the user, which must not end the comment that it is in or start a trigraph.
std::string in_comment(const std::string& text) {
    std::string safe;
    for (const char letter : text) {
        const char last = safe.empty() ? ' ' : safe.back();
        if ((last == '*' && letter == '/') || (last == '/' && letter == '*') ||
            (last == '?' && letter == '?'))
            safe += ' ';
        if (letter == '\n') {
            safe += "\n * ";
        } else {
            safe += letter == '\\' || (letter >= 0 && letter < ' ') ? ' ' : letter;
        }
    }
    for (size_t blank = 0; (blank = safe.find(" \n")) != std::string::npos;) safe.erase(blank, 1);
    return safe;
}

std::string table_definition(const std::string& bytes, const std::string& name) {
    constexpr size_t words_in_line = 5;
    std::string text =
        format("static const unsigned long long thalweg_{}[] __attribute__((aligned(64))) = {{", name);
    for (size_t word = 0; word * 8 <= bytes.size(); word++) {
        uint64_t bits = 0;
        std::memcpy(&bits, bytes.data() + (word * 8), std::min<size_t>(8, bytes.size() - (word * 8)));
        text += format("{}{:#x},", word % words_in_line == 0 ? "\n    " : " ", bits);
    }
    return text + "\n};\n";
}

}  // namespace

Interface::Interface(const Request& request, const Function& entry)
    : scalar_names(entry.scalars.size()),
      array_names(entry.arrays.size()),
      request_(request),
      scalars_(entry.scalars.size()),
      arrays_(entry.arrays.size()) {
    if (request.weights) add("const void*", "weights");
    for (const Parameter& parameter : request.parameters) {
        if (parameter.is_array) {
            add_array(parameter, entry);
        } else {
            scalars_[parameter.position] =
                add(c_type(entry.scalars[parameter.position].scalar()), parameter.name);
        }
    }
    for (const Result& result : request.results) add_result(result);
    add("thalweg_failure*", "failure");
    for (size_t i = 0; i < scalars_.size(); i++) scalar_names[i] = arguments_[scalars_[i]].name;
    for (size_t i = 0; i < arrays_.size(); i++) array_names[i] = arguments_[arrays_[i]].name;
}

std::string Interface::unused_name(std::string name) {
    std::ranges::replace_if(name, [](char letter) { return !is_word_letter(letter); }, '_');
    if (name.empty() || std::isalpha(name[0]) == 0 || name.starts_with("thalweg_") ||
        name.starts_with("THALWEG_"))
        name = "x" + name;
    while (is_reserved(name) || std::ranges::count(arguments_, name, &Argument::name) > 0) name += '_';
    return name;
}

size_t Interface::add(std::string type, const std::string& name, bool starts_line) {
    arguments_.push_back({std::move(type), unused_name(name), "", starts_line});
    return arguments_.size() - 1;
}

void Interface::add_array(const Parameter& parameter, const Function& entry) {
    const ArrayParameter& array = entry.arrays[parameter.position];
    const Container& container = array.container;
    arrays_[parameter.position] =
        add((array.writable ? "" : "const ") + c_type(container.type.scalar) + "*", parameter.name);
    const std::string name = arguments_.back().name;
    const auto pass = [&](Expr size, const std::string& suffix) {
        const size_t position = std::ranges::find(entry.scalars, size) - entry.scalars.begin();
        if (position == entry.scalars.size() || scalars_[position] != 0) return;
        scalars_[position] = add("int64_t", name + suffix, false);
        spelling_[size] = variable(Name(arguments_.back().name));
    };
    for (size_t axis = 0; axis < container.shape.size(); axis++)
        pass(container.shape[axis], format("_n{}", axis));
    std::vector<std::string> extents;
    for (const Expr extent : container.shape) {
        const std::string text = to_text(substitute(extent, spelling_));
        extents.push_back(extent.is(ExprKind::Apply) ? "(" + text + ")" : text);
    }
    const std::string shape = format("{}", fmt::join(extents, " x "));
    for (size_t axis = 0; axis < container.shape.size(); axis++)
        pass(container.strides[axis], format("_stride{}", axis));
    const char* order = container.shape.size() < 2            ? ""
                        : container.strides.back() == Expr(1) ? ", row-major"
                        : container.strides[0] == Expr(1)     ? ", column-major"
                                                              : ", strided";
    const char* change = parameter.is_output ? ", filled in" : ", changed in place";
    legend_ += format("\n  {}: {}{}{}", name, shape.empty() ? "one element" : shape + " elements", order,
                      array.writable ? change : "");
}

void Interface::add_result(const Result& result) {
    results_.push_back(add(c_type(result.type) + (result.rank ? "**" : "*"), result.name));
    if (!result.rank) return;
    const std::string name = arguments_.back().name;
    legend_ += format("\n  {}: receives a new row-major array, for {}_free()", name, request_.name);
    if (*result.rank == 0) return;
    add("int64_t", name + "_shape", false);
    arguments_.back().extent = format("[{}]", *result.rank);
}

// The definition numbers its arguments, since their names could hide those that it uses.
std::string Interface::signature(bool has_names) const {
    std::string text = format("thalweg_status {}(", request_.name);
    for (size_t i = 0; i < arguments_.size(); i++) {
        const Argument& argument = arguments_[i];
        text += format("{}{}{} {}{}", i > 0 ? "," : "", argument.starts_line ? "\n    " : " ", argument.type,
                       has_names ? argument.name : format("thalweg_{}", i), argument.extent);
    }
    return text + ")";
}

std::string Interface::helper_declarations() const {
    if (!request_.weights)
        return format(
            "/* Frees an array that {0}() returned. Ignores null. */\nvoid {0}_free(void* array);\n",
            request_.name);
    return format(
        "/* Maps the file of weights into memory, or returns null. The file must not change meanwhile. */\n"
        "const void* {0}_load(const char* path, thalweg_failure* failure);\n"
        "/* Ignores null. */\nvoid {0}_unload(const void* weights);\n",
        request_.name);
}

std::string Interface::helper_definitions() const {
    if (!request_.weights)
        return format("void {}_free(void* array) {{\n    thalweg_release(array);\n}}\n", request_.name);
    return format(
        "{1}\n{2}\nconst void* {0}_load(const char* path, thalweg_failure* failure) {{\n"
        "    return thalweg_map_weights(path, thalweg_weights_start, {3}, {4}, failure);\n}}\n\n"
        "void {0}_unload(const void* weights) {{\n    if (weights) munmap((void*)weights, {4});\n}}\n",
        request_.name, codegen::weights_header, table_definition(request_.weights->start, "weights_start"),
        request_.weights->start.size(), request_.weights->size);
}

std::string Interface::header(const std::string& notes) const {
    const std::string comment = format(
        "{}\n{}{}\nResults are set only if it returns THALWEG_OK. Otherwise `failure`, unless null, says "
        "why.\n{}",
        request_.description, legend_, legend_.empty() ? "" : "\n", notes);
    return format(
        "/* Generated by Thalweg. */\n#ifndef THALWEG_EXPORT_OF_{0}\n#define THALWEG_EXPORT_OF_{0}\n\n"
        "#include <stdbool.h>\n#include <stdint.h>\n\n#ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n{1}\n"
        "/* {2} */\n{3};\n\n{4}\n"
        "#ifdef __cplusplus\n}}\n#endif\n\n#endif\n",
        request_.name, shared_declarations, in_comment(comment), signature(true), helper_declarations());
}

std::string Interface::definition(const std::vector<Table>& tables) const {
    std::string text;
    std::string body;
    size_t cell = 0;
    for (const size_t argument : scalars_)
        body += format("    memcpy(&cells[{0}], &thalweg_{1}, sizeof thalweg_{1});\n", cell++, argument);
    for (const size_t argument : arrays_)
        body += format("    cells[{}].data = (void*)thalweg_{};\n", cell++, argument);
    for (size_t i = 0; i < tables.size(); i++) {
        const std::string name = tables[i].is_in_file ? "0" : format("frozen{}", i);
        if (!tables[i].is_in_file) text += table_definition(tables[i].bytes, name);
        body +=
            format("    cells[{}].data = (char*)thalweg_{} + {};\n", cell++, name, tables[i].first_element);
    }
    const std::string report = format("return thalweg_report(&error, thalweg_{});\n", arguments_.size() - 1);
    body += format("    if ({}(&thalweg_table, cells, &error) != THALWEG_DONE) {}", codegen::entry_symbol,
                   report);
    std::string lacks_memory;
    std::string freeing;
    std::string delivery;
    for (size_t i = 0; i < results_.size(); i++) {
        const std::optional<size_t> rank = request_.results[i].rank;
        if (rank) {
            body += format("    void* array{} = thalweg_take(&cells[{}], {}, {}, {});\n", i, cell,
                           size_of(request_.results[i].type), *rank,
                           *rank > 0 ? format("thalweg_{}", results_[i] + 1) : "0");
            lacks_memory += format("{}!array{}", lacks_memory.empty() ? "" : " || ", i);
            freeing += format("        thalweg_release(array{});\n", i);
            delivery += format("    *thalweg_{} = array{};\n", results_[i], i);
        } else {
            delivery +=
                format("    memcpy(thalweg_{0}, &cells[{1}], sizeof *thalweg_{0});\n", results_[i], cell);
        }
        cell += 1 + (2 * rank.value_or(0));
    }
    if (!freeing.empty()) {
        body += format(
            "    if ({}) {{\n{}        error = (thalweg_error){{\"MemoryError\", \"no room for a result\", "
            "\"\"}};\n        {}    }}\n",
            lacks_memory, freeing, report);
    }
    return format(
        "\n{0}\n{1} {{\n    thalweg_cell cells[{2}] = {{0}};\n    thalweg_error error = {{0}};\n{3}{4}    "
        "return THALWEG_OK;\n}}\n\n{5}",
        text, signature(false), cell + 1, body, delivery, helper_definitions());
}

void require_free_name(const std::string& name, const std::string& code) {
    const auto refuse = [&](const char* reason) {
        throw BadName(
            format("a C function cannot be called '{}', {}; give the export another name", name, reason));
    };
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
        !std::ranges::all_of(name, is_word_letter))
        refuse("which is not an ASCII identifier");
    if (is_reserved(name)) refuse("which is reserved");
    static void* const libraries = dlopen("libm.so.6", RTLD_LAZY);
    void* const symbol = libraries != nullptr ? dlsym(libraries, name.c_str()) : nullptr;
    if (symbol != nullptr) refuse("as the C library has one of that name");
    for (const std::string& definition :
         {" " + name + "(", " " + name + ";\n", " " + name + " __attribute__"}) {
        for (size_t at = 0; (at = code.find(definition, at)) != std::string::npos; at++) {
            const size_t line = code.rfind('\n', at) + 1;
            if (code[line] != ' ') refuse("which the generated code uses");
        }
    }
}

}  // namespace thalweg::exporting
