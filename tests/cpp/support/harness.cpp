#include "support/harness.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "driver/driver.h"
#include "ir/error.h"
#include "ir/text.h"
#include "reference/verifier.h"
#include "runtime/memory.h"

namespace thalweg::harness {
namespace {

// The outcome of the run() in progress, in whose memory an interpreter notes what it writes.
thread_local Outcome* watched = nullptr;

int some_threads(uint64_t seed) {
    constexpr std::array counts{64, 3, 1, 2, 5};
    return counts[seed % counts.size()];
}

void watch_writes(Outcome& outcome, InterpreterOptions& options) {
    outcome.written.clear();
    for (const auto& buffer : outcome.memory.buffers) outcome.written.emplace_back(buffer.size());
    options.on_write = [&outcome](const void* address, int bytes) {
        for (size_t i = 0; i < outcome.written.size(); i++) {
            const auto offset = std::bit_cast<uintptr_t>(address) -
                                std::bit_cast<uintptr_t>(outcome.memory.buffers[i].data());
            if (offset < outcome.written[i].size())
                std::fill_n(outcome.written[i].begin() + static_cast<ptrdiff_t>(offset), bytes, true);
        }
    };
}

std::string stray_write(const Outcome& expected, const Outcome& actual) {
    if (expected.written.empty() || actual.written.empty()) return "";
    for (const ArrayLayout& array : expected.memory.arrays) {
        const std::vector<size_t> positions = array.positions();
        for (size_t element = 0; element < positions.size(); element++) {
            if (actual.written[array.buffer][positions[element]] &&
                !expected.written[array.buffer][positions[element]])
                return fmt::format("element {} of '{}' is written, which the reference leaves alone", element,
                                   array.name.text());
        }
    }
    return "";
}

const Result& find_result(const std::vector<Result>& results, std::string_view name) {
    const auto found = std::ranges::find(results, Name(name), &Result::name);
    require(found != results.end(), "there is no result of that name");
    return *found;
}

std::optional<int64_t> size_of_slot(const Function& function, const thalweg_cell* cells, Name slot) {
    const auto found = std::ranges::find(function.results, Name(slot.text() + "_size"), &Container::name);
    if (found == function.results.end()) return std::nullopt;
    return cells[found - function.results.begin()].integer;
}

// Takes over the slot's reference.
Result take_slot(const Container& slot, thalweg_reference reference, std::optional<int64_t> size,
                 const Inputs& inputs) {
    const std::unique_ptr<void, void (*)(void*)> owner(reference.owner, runtime::release);
    const auto* data = static_cast<const unsigned char*>(reference.data);
    Result result{slot.name, {}, size.has_value()};
    for (size_t i = 0; i < inputs.buffers.size(); i++) {
        const auto& buffer = inputs.buffers[i];
        if (data < buffer.data() || data >= buffer.data() + buffer.size()) continue;
        result.borrowed = fmt::format("byte {} of buffer {}", data - buffer.data(), i);
    }
    if (!owner) return result;
    const int64_t step = size_of(slot.type.scalar);
    const int64_t room =
        (static_cast<unsigned char*>(owner.get()) + runtime::size_of(owner.get()) - data) / step;
    require(size.value_or(0) <= std::max<int64_t>(room, 0), "a slot's allocation is smaller than its size");
    for (int64_t i = 0; i < size.value_or(room); i++) {
        result.values.push_back(Constant::read(slot.type.scalar, data + (i * step)));
    }
    return result;
}

double epsilon(Scalar type) {
    switch (real_part(type)) {
        case Scalar::F16: return 0x1p-10;
        case Scalar::BF16: return 0x1p-7;
        case Scalar::F32: return 0x1p-23;
        default: return 0x1p-52;
    }
}

bool alike(const Constant& a, const Constant& b, double tolerance) {
    const auto close = [&](double x, double y) {
        if (!std::isfinite(x) || !std::isfinite(y)) return x == y || (std::isnan(x) && std::isnan(y));
        if (tolerance == 0) return x == y && std::signbit(x) == std::signbit(y);
        return std::abs(x - y) <= tolerance * epsilon(a.type) * std::max(1.0, std::abs(x));
    };
    return a.type == b.type && a.integer == b.integer && close(a.real, b.real) && close(a.imag, b.imag);
}

std::string mismatch(Name name, size_t element, const Constant& expected, const Constant& actual) {
    return fmt::format("element {} of '{}' is {}, not {}", element, name.text(), to_text(constant(actual)),
                       to_text(constant(expected)));
}

std::string memory_difference(const Inputs& expected, const Inputs& actual, double tolerance) {
    auto rest = actual.buffers;
    for (const ArrayLayout& array : expected.arrays) {
        size_t element = 0;
        for (const size_t position : array.positions()) {
            const unsigned char* wanted = &expected.buffers[array.buffer][position];
            const unsigned char* found = &actual.buffers[array.buffer][position];
            const Constant a = Constant::read(array.type, wanted);
            const Constant b = Constant::read(array.type, found);
            if (!alike(a, b, tolerance)) return mismatch(array.name, element, a, b);
            if (array.type == Scalar::Bool && *wanted != *found) return "a bool is stored as neither 0 nor 1";
            std::memcpy(&rest[array.buffer][position], wanted, size_of(array.type));
            element++;
        }
    }
    return rest == expected.buffers ? "" : "memory outside the parameters was written";
}

std::string result_difference(const Result& expected, const Result& actual, double tolerance) {
    const std::string& name = expected.name.text();
    if (expected.borrowed != actual.borrowed) {
        return fmt::format("'{}' borrows '{}', not '{}'", name, actual.borrowed, expected.borrowed);
    }
    const bool lengths_count = expected.sized || actual.values.empty();
    if (lengths_count && expected.values.size() != actual.values.size()) {
        return fmt::format("'{}' has {} elements, not {}", name, actual.values.size(),
                           expected.values.size());
    }
    for (size_t i = 0; i < std::min(expected.values.size(), actual.values.size()); i++) {
        if (!alike(expected.values[i], actual.values[i], tolerance)) {
            return mismatch(expected.name, i, expected.values[i], actual.values[i]);
        }
    }
    return "";
}

std::string ending(const Outcome& outcome) {
    if (outcome.status == THALWEG_DONE) return "finishes";
    if (outcome.status == THALWEG_DECLINED) return "declines";
    // Where the machine's limits are met is not part of a program's meaning.
    if (outcome.error == "MemoryError" || outcome.error == "RecursionError") return "raises " + outcome.error;
    return fmt::format("raises {} at {}: {}", outcome.error, to_string(outcome.location), outcome.message);
}

}  // namespace

Program parse(std::string_view text) {
    Program program = parse_text(text);
    verify(program);
    return program;
}

std::vector<uint64_t> seeds(uint64_t count) {
    uint64_t first = 0;
    if (const char* chosen = std::getenv("THALWEG_TEST_SEEDS")) {
        const std::string range = chosen;
        require(range.find("..") != std::string::npos, "THALWEG_TEST_SEEDS must look like 100..200");
        first = std::stoull(range);
        count = std::max<uint64_t>(std::stoull(range.substr(range.find("..") + 2)), first) - first;
    }
    std::vector<uint64_t> all(count);
    std::iota(all.begin(), all.end(), first);
    return all;
}

Runner interpreted(Program program, InterpreterOptions options) {
    verify(program);
    return [program = std::move(program), options, runs = size_t{0}](thalweg_cell* cells,
                                                                     thalweg_error& error) mutable {
        InterpreterOptions own = options;
        if (runs++ > 0) own.threads = some_threads(runs);
        if (watched != nullptr) watch_writes(*watched, own);
        return interpret(program, cells, error, own);
    };
}

Runner compiled(std::shared_ptr<const Executable> executable) {
    return [executable = std::move(executable)](thalweg_cell* cells, thalweg_error& error) {
        return executable->run(cells, error);
    };
}

std::vector<double> Outcome::slot(std::string_view name) const {
    std::vector<double> values;
    for (const Constant& value : find_result(results, name).values)
        values.push_back(convert(value, Scalar::F64).real);
    return values;
}

int64_t Outcome::integer(std::string_view name) const {
    return convert(find_result(results, name).values.at(0), Scalar::I64).integer;
}

Outcome run(const Program& program, const Runner& runner, Inputs given) {
    Outcome outcome{.memory = std::move(given)};
    Inputs& inputs = outcome.memory;
    const Function& function = program.functions.at(0);
    std::vector<thalweg_cell> cells(inputs.scalars.size() + inputs.arrays.size() + function.results.size());
    thalweg_cell* cell = cells.data();
    for (const Constant& scalar : inputs.scalars) scalar.write((cell++)->bytes);
    for (const ArrayLayout& array : inputs.arrays)
        (cell++)->data = &inputs.buffers[array.buffer][array.start];
    thalweg_error error{};
    watched = &outcome;
    const std::unique_ptr<Outcome, void (*)(Outcome*)> stop_watching(watched,
                                                                     [](Outcome*) { watched = nullptr; });
    outcome.status = runner(cells.data(), error);
    if (outcome.status == THALWEG_FAILED) {
        outcome.error = error.kind;
        outcome.message = error_message(error);
        outcome.location = {Name(error.file != nullptr ? error.file : ""), static_cast<int>(error.line)};
    }
    for (size_t i = 0; outcome.status == THALWEG_DONE && i < function.results.size(); i++) {
        const Container& result = function.results[i];
        outcome.results.push_back(
            result.space == Space::Slot
                ? take_slot(result, cell[i].reference, size_of_slot(function, cell, result.name), inputs)
                : Result{result.name, {Constant::read(result.type.scalar, cell[i].bytes)}});
    }
    return outcome;
}

Outcome run(const Program& program, const Scalars& scalars,
            const std::map<std::string, std::vector<double>>& arrays) {
    Inputs inputs = seeded_inputs(program, 1, scalars);
    for (const auto& [name, values] : arrays) inputs.set_array(name, values);
    return run(program, interpreted(program), std::move(inputs));
}

std::string difference(const Outcome& expected, const Outcome& actual, double tolerance) {
    if (ending(expected) != ending(actual))
        return fmt::format("it {}, but the reference {}", ending(actual), ending(expected));
    for (size_t i = 0; i < expected.results.size(); i++) {
        std::string found = result_difference(expected.results[i], actual.results.at(i), tolerance);
        if (!found.empty()) return found;
    }
    const std::string found = memory_difference(expected.memory, actual.memory, tolerance);
    return found.empty() ? stray_write(expected, actual) : found;
}

::testing::AssertionResult agree(const Program& reference, const Runner& candidate, const Trials& trials) {
    const Runner interpreter = interpreted(reference);
    bool compared = false;
    for (uint64_t seed = trials.first_seed; seed < trials.first_seed + trials.count; seed++) {
        const Inputs inputs = seeded_inputs(reference, seed, trials.scalars, trials.values);
        Outcome expected = run(reference, interpreter, inputs);
        std::string found;
        try {
            const Outcome actual = run(reference, candidate, inputs);
            if (trials.may_decline && actual.status == THALWEG_DECLINED)
                expected = {THALWEG_DECLINED, {}, {}, {}, inputs};
            found = difference(expected, actual, trials.tolerance);
        } catch (const InternalError& error) {
            found = error.what();
        }
        if (!found.empty()) {
            return ::testing::AssertionFailure() << found << "\nwith inputs of seed " << seed << ": "
                                                 << describe(reference, inputs) << "\nreference:\n"
                                                 << to_brief_text(reference);
        }
        compared = compared || expected.status != THALWEG_DECLINED;
    }
    return compared ? ::testing::AssertionSuccess()
                    : ::testing::AssertionFailure() << "every trial was declined";
}

::testing::AssertionResult agree(const Program& reference, const Program& candidate, const Trials& trials) {
    Runner runner;
    try {
        // Another poison shows a candidate that reads what it has not written.
        runner = interpreted(candidate, {.poison = 0x6d, .threads = some_threads(trials.first_seed)});
    } catch (const UserError& error) {
        return ::testing::AssertionFailure() << error.what() << "\ncandidate:\n" << to_text(candidate);
    }
    ::testing::AssertionResult result = agree(reference, runner, trials);
    if (!result) result << "\ncandidate:\n" << to_brief_text(candidate);
    return result;
}

}  // namespace thalweg::harness
