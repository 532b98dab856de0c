#include "library/foreign.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <set>

#include "ir/error.h"
#include "runtime/foreign_loop.h"

namespace thalweg {
namespace {

constexpr std::string_view loop_prefix = "foreign_loop_";
constexpr std::string_view call_prefix = "foreign_call_";

bool is_index(Expr value) {
    return value.type() == Scalar::I64;
}

// What C passes in one register.
bool is_plain(Type type) {
    return type.lanes == 1 && !is_half(type.scalar) && !is_complex(type.scalar);
}

std::string verify_loop(const LibraryOperands& operands, size_t written) {
    if (operands.containers.size() < written) return "it has too few containers";
    const bool suits = operands.arguments.size() == 2 && std::ranges::all_of(operands.arguments, is_index);
    return suits ? "" : "it takes an address and a cost, both i64";
}

std::string verify_call(const LibraryOperands& operands, size_t written) {
    const auto& [containers, arguments] = operands;
    if (containers.size() < written) return "it has too few containers";
    if (arguments.size() <= containers.size() || !is_index(arguments[0]))
        return "it takes an i64 address, and then a place for each container";
    std::set<int64_t> places;
    for (size_t i = 0; i < containers.size(); i++) {
        const std::optional<int64_t> place = as_integer(arguments[i + 1]);
        if (!place || *place < place_of_result) return "each place must be a constant, at least -2";
        if (*place != place_of_state && !places.insert(*place).second) return "two containers have one place";
        if (*place == place_of_result &&
            (i >= written || !containers[i].shape.empty() || !is_plain(containers[i].type)))
            return "its result must be one real number that is written";
    }
    places.erase(place_of_result);
    const auto scalars = std::span(arguments).subspan(containers.size() + 1);
    if (!std::ranges::all_of(scalars, [](Expr scalar) { return is_plain(scalar.type()); }))
        return "it passes only bools, integers, f32 and f64";
    const size_t count = places.size() + scalars.size();
    if (!places.empty() && static_cast<size_t>(*places.rbegin()) >= count)
        return "a place lies beyond the parameters";
    const size_t floats = std::ranges::count_if(scalars, [](Expr x) { return is_float(x.scalar()); });
    return floats > max_foreign_floats || count - floats > max_foreign_words ? "it has too many parameters"
                                                                             : "";
}

void refuse_to_expand(Builder& b, const LibraryOperands& /*operands*/) {
    throw UserError("this target cannot call foreign functions", b.location);
}

template <size_t, class T>
using Repeated = T;

// On x86-64 and AArch64, words and floats have registers of their own, each in order, and a function ignores
// what it has no parameter for. So one prototype serves all.
struct Registers {
    std::array<int64_t, max_foreign_words> words{};
    std::array<double, max_foreign_floats> floats{};

    template <class Result, size_t... F, size_t... W>
    Result call(int64_t address, std::index_sequence<F...> /*floats*/,
                std::index_sequence<W...> /*words*/) const {
        using Function = Result (*)(Repeated<F, double>..., Repeated<W, int64_t>...);
        return std::bit_cast<Function>(address)(floats[F]..., words[W]...);
    }

    template <class Result>
    Result call(int64_t address) const {
        return call<Result>(address, std::make_index_sequence<max_foreign_floats>(),
                            std::make_index_sequence<max_foreign_words>());
    }
};

void run_call(const LibraryOperands& operands, std::span<const thalweg_array> arrays,
              std::span<const Constant> arguments) {
    const ForeignPrototype prototype(operands);
    Registers registers;
    size_t words = 0;
    size_t floats = 0;
    for (const auto& [is_pointer, position] : prototype.parameters) {
        if (is_pointer) {
            registers.words.at(words++) = std::bit_cast<int64_t>(arrays[position].data);
        } else if (is_float(arguments[position].type)) {
            arguments[position].write(&registers.floats.at(floats++));
        } else {
            registers.words.at(words++) = arguments[position].integer;
        }
    }
    const Scalar type = prototype.result ? operands.containers[*prototype.result].type.scalar : Scalar::I64;
    const int64_t address = arguments[0].integer;
    const int64_t bits = is_float(type) ? std::bit_cast<int64_t>(registers.call<double>(address))
                                        : registers.call<int64_t>(address);
    if (prototype.result) Constant::read(type, &bits).write(arrays[*prototype.result].data);
}

}  // namespace

Name foreign_loop_node(size_t written) {
    return Name(std::string(loop_prefix) + std::to_string(written));
}

Name foreign_call_node(size_t written) {
    return Name(std::string(call_prefix) + std::to_string(written));
}

bool is_foreign(Name node) {
    return node.text().starts_with(loop_prefix) || node.text().starts_with(call_prefix);
}

std::vector<LibraryNode> foreign_nodes() {
    std::vector<LibraryNode> nodes;
    for (size_t written = 1; written <= max_foreign_written; written++) {
        const auto writes = [=](size_t position) { return position < written; };
        nodes.push_back({foreign_loop_node(written),
                         [=](const LibraryOperands& operands) { return verify_loop(operands, written); },
                         writes, refuse_to_expand});
        nodes.push_back({foreign_call_node(written),
                         [=](const LibraryOperands& operands) { return verify_call(operands, written); },
                         writes, refuse_to_expand});
    }
    return nodes;
}

ForeignPrototype::ForeignPrototype(const LibraryOperands& operands) {
    std::map<int64_t, size_t> pointers;
    for (size_t i = 0; i < operands.containers.size(); i++) {
        const int64_t place = as_integer(operands.arguments[i + 1]).value_or(place_of_state);
        if (place == place_of_result) result = i;
        if (place >= 0) pointers.emplace(place, i);
    }
    for (size_t i = operands.containers.size() + 1; i < operands.arguments.size(); i++)
        parameters.push_back({false, i});
    for (const auto& [place, container] : pointers)
        parameters.insert(parameters.begin() + place, {true, container});
}

int run_foreign(Name node, const LibraryOperands& operands, std::span<const thalweg_array> arrays,
                std::span<const Constant> arguments, thalweg_error& error) {
    if (node.text().starts_with(call_prefix)) {
        run_call(operands, arrays, arguments);
        return THALWEG_DONE;
    }
    const auto* loop = std::bit_cast<const runtime::ForeignLoop*>(arguments[0].integer);
    return loop->run(loop, arrays.data(), 0, &error);
}

}  // namespace thalweg
