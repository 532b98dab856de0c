#include "codegen/module.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "codegen/barriers.h"
#include "codegen/device_dialect.h"
#include "codegen/device_operations.h"
#include "codegen/outline.h"
#include "ir/complex.h"
#include "ir/error.h"

namespace thalweg::codegen {
namespace {

using fmt::format;

std::string qualifiers_of(const Prelude& prelude, const ArrayParameter& array) {
    return prelude.dialect.device->main_pointer + (array.writable ? "" : "const ");
}

std::string pointer_type(Prelude& prelude, const ArrayParameter& array) {
    return qualifiers_of(prelude, array) + prelude.element_type(array.container.type.scalar) + "*";
}

// The parameters of a kernel, the lines that unpack them, and what the host passes for them.
class Signature {
public:
    explicit Signature(Unit& unit) : prelude_(unit.prelude), device_(*unit.prelude.dialect.device) {}

    std::string parameters = "i64 first";
    std::string opening;
    Launch launch;
    int bytes = 8;

    void add(const ArrayParameter& array, const std::string& identifier) {
        const std::string qualifiers = qualifiers_of(prelude_, array);
        const std::string pointer = pointer_type(prelude_, array);
        const std::string unaliased = array.alias_group < 0 ? " " + prelude_.dialect.unaliased : "";
        launch.arrays.push_back(array.container.name);
        bytes += device_.takes_offsets ? 16 : 8;
        if (device_.takes_offsets) {
            parameters += format(", {0}char*{1} {2}buffer, i64 {2}offset", qualifiers, unaliased, identifier);
            opening += format("  {0} const {1} = ({0})({1}buffer + {1}offset);\n", pointer, identifier);
        } else {
            parameters += format(", {}{} {}", pointer, unaliased, identifier);
        }
    }

    // Not every language takes a bool, and compilers disagree on how a struct is passed.
    void add(Expr scalar, const std::string& identifier) {
        const Scalar type = scalar.scalar();
        if (is_complex(type)) {
            add(real(scalar), identifier + "re");
            add(imag(scalar), identifier + "im");
            opening += format("  const {0} {1} = {2}({1}re, {1}im);\n", prelude_.type(type), identifier,
                              complex_maker(prelude_, type));
            return;
        }
        launch.scalars.push_back(type == Scalar::Bool ? cast(Scalar::U8, scalar) : scalar);
        parameters += format(", {} {}", prelude_.element_type(type), identifier);
        bytes = (bytes + (2 * size_of(type)) - 1) / size_of(type) * size_of(type);
    }

private:
    Prelude& prelude_;
    const DeviceDialect& device_;
};

// The text with each identifier replaced by the rank of its first appearance. The names that Signature
// derives from one end in letters.
std::string without_names(const std::string& text, const Identifiers& identifiers) {
    std::unordered_map<std::string, size_t> ranks;
    std::string result;
    for (size_t start = 0; start < text.size();) {
        size_t end = start;
        while (end < text.size() &&
               (std::isalnum(static_cast<unsigned char>(text[end])) != 0 || text[end] == '_'))
            end++;
        const std::string word = text.substr(start, std::max<size_t>(end - start, 1));
        const std::string stem = word.substr(0, word.rfind('_') + 1);
        result += identifiers.has(stem) ? format("`{}{}", ranks.try_emplace(stem, ranks.size()).first->second,
                                                 word.substr(stem.size()))
                                        : word;
        start += word.size();
    }
    return result;
}

// A C string literal for each line.
std::string literal_lines(const std::string& text) {
    std::string literals = "\"";
    for (const char letter : text) {
        // Two question marks could start a trigraph.
        if (letter == '"' || letter == '\\' || (letter == '?' && literals.back() == '?')) literals += '\\';
        literals += letter == '\n' ? "\\n\"\n\"" : std::string(1, letter);
    }
    return literals + "\"";
}

}  // namespace

std::string Launch::spell(Writer& host, Prelude& prelude, const std::string& blocks,
                          const std::vector<std::string>& values) const {
    std::vector<std::string> arguments;
    for (const Name array : arrays) arguments.push_back(format("{{{}, 0}}", host.use(array)));
    for (size_t i = 0; i < scalars.size(); i++) {
        const Scalar type = scalars[i].scalar();
        arguments.push_back(format("{{&({}){{{}}}, {}}}", prelude.type(type), values[i], size_of(type)));
    }
    if (!arguments.empty())
        host.line(format("const thalweg_argument arguments[] = {{{}}};", fmt::join(arguments, ", ")));
    return format("((const thalweg_offload*)runtime)->launch({}, {}, {}, {}, error)", kernel, blocks,
                  arguments.empty() ? "0" : "arguments", arguments.size());
}

Module::Module(const Dialect& dialect, const Dispatchers& dispatchers, bool fastmath)
    : device_(*dialect.device), fastmath_(fastmath), unit_{dispatchers, Prelude(dialect)} {
    for (const Scalar type : {Scalar::I64, Scalar::U32, Scalar::U64, Scalar::F32, Scalar::F64})
        unit_.prelude.type(type);
    unit_.module = this;
}

bool Module::takes(const Stmt& stmt) const {
    return device_.threads_of(stmt) > 0;
}

Launch Module::add(const Stmt& kernel, const Function& host, const Aliases& aliases, NameSource& names) {
    const int threads = device_.threads_of(kernel);
    const Function function = outline(kernel, threads, host, aliases, names);
    Exprs scalars = function.scalars;
    for (const Container& held : function.results) scalars.push_back(held());

    Identifiers& identifiers = unit_.identifiers = {};
    Writer outside(unit_.prelude, identifiers);
    for (const ArrayParameter& array : function.arrays)
        outside.declare(pointer_type(unit_.prelude, array), identifiers.of(array.container.name));
    for (const Exprs& group : {scalars, Exprs{kernel_block(), kernel_thread()}}) {
        for (const Expr scalar : group)
            outside.declare(unit_.prelude.type(scalar.type()), identifiers.of(scalar->name));
    }
    has_steps_ = !device_.step.empty() && threads > 1 && has_barrier(function.body);
    const Writer body = print_kernel(unit_, function, outside);

    Signature signature(unit_);
    const auto take = [&](const auto& offered, Name name) {
        if (body.captures().contains(identifiers.of(name))) signature.add(offered, identifiers.of(name));
    };
    for (const ArrayParameter& array : function.arrays) take(array, array.container.name);
    for (const Expr scalar : scalars) take(scalar, scalar->name);
    if (signature.bytes > device_.argument_bytes) {
        throw UserError(format("a kernel needs {} bytes of arguments, and a device takes at most {}",
                               signature.bytes, device_.argument_bytes),
                        kernel->location);
    }

    const std::string head =
        (has_barrier(function.body) ? device_.before_barriers : "") + device_.kernel(threads);
    const std::string rest =
        format("({}) {{\n  const i64 {} = first + {}, {} = {};\n{}{}}}\n", signature.parameters,
               identifiers.of(kernel_block()->name), device_.block, identifiers.of(kernel_thread()->name),
               device_.thread, signature.opening, body.text());
    const auto [entry, is_new] = known_.try_emplace(head + without_names(rest, identifiers), threads_.size());
    if (is_new) {
        unit_.definitions += format("\n{} kernel{}{}", head, entry->second, rest);
        threads_.push_back(threads);
    }
    signature.launch.kernel = entry->second;
    return signature.launch;
}

bool Module::is_step(const Stmt& stmt) const {
    return has_steps_ && stmt->label == step_label();
}

std::string Module::add_step(const Writer& body) {
    std::vector<std::string> arguments;
    for (const auto& [identifier, type] : body.captures()) arguments.push_back(identifier);
    // An order that does not depend on the names lets kernels be recognised as the same.
    std::ranges::sort(arguments, {},
                      [&](const std::string& identifier) { return body.text().find(identifier); });
    const std::string parameters = list(static_cast<int>(arguments.size()), [&](int i) {
        return body.captures().at(arguments[i]) + " " + arguments[i];
    });
    const std::string rest = format("({}) {{\n{}}}\n", arguments.empty() ? "void" : parameters, body.text());
    const auto [entry, is_new] = steps_.try_emplace(without_names(rest, unit_.identifiers), steps_.size());
    if (is_new) unit_.definitions += format("\n{}void step{}{}", device_.step, entry->second, rest);
    return format("step{}({});", entry->second, fmt::join(arguments, ", "));
}

std::string Module::source() const {
    return device_.preamble + (fastmath_ ? "" : device_.exact_preamble) + unit_.prelude.text() +
           unit_.definitions;
}

std::string Module::definition(const std::string& exported) const {
    const int count = static_cast<int>(threads_.size());
    const std::string kernels =
        list(count, [&](int i) { return format("{{\"kernel{}\", {}}}", i, threads_[i]); });
    return format("\n{} const thalweg_module {} = {{\"{}\",\n{},\n{:d}, {}, {}}};\n", exported, module_symbol,
                  device_.vendor, literal_lines(source()), fastmath_, count,
                  count == 0 ? "0" : format("(const thalweg_kernel[]){{{}}}", kernels));
}

}  // namespace thalweg::codegen
