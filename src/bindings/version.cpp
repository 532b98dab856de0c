#include "bindings/version.h"

#include <algorithm>

#include "analysis/nests.h"
#include "bindings/quick_call.h"
#include "bindings/signals.h"
#include "runtime/device/device.h"

namespace thalweg::bindings {
namespace {

// Runs the step, and turns its failure into a refusal. Python's own exceptions pass, as do a device's.
void attempt(Version& version, const std::function<void()>& step) {
    const Location start = version.program.functions[0].location;
    try {
        interruptibly(step);
    } catch (const nb::python_error&) {
        throw;
    } catch (const nb::builtin_exception&) {
        throw;
    } catch (const device::Error&) {
        throw;
    } catch (const UserError& error) {
        const bool is_unsupported = dynamic_cast<const array::Unsupported*>(&error) != nullptr;
        const bool has_place = error.location != Location{};
        version.refusal = {has_place ? error.what() : UserError(error.what(), start).what(),
                           has_place ? error.location : start, is_unsupported};
    } catch (const std::exception& error) {
        version.refusal = {UserError(error.what(), start).what(), start, false};
    }
}

// Arrays that overlap in this call share a group. A plain version must serve many calls, so there
// one overlap puts them all together.
void group_arrays(Version& version, const Description& description, const std::vector<bool>& is_written,
                  bool speculate) {
    std::vector<ArrayParameter>& arrays = version.program.functions[0].arrays;
    const auto for_each_pair = [&](const std::function<void(size_t, size_t)>& use) {
        for (size_t i = 0; i < arrays.size(); i++) {
            for (size_t j = 0; j < i; j++) {
                if (is_written[i] || is_written[j]) use(i, j);
            }
        }
    };
    for (size_t i = 0; i < arrays.size(); i++) arrays[i].alias_group = static_cast<int>(i);
    for_each_pair([&](size_t i, size_t j) {
        if (!Span(description.arrays[i]).meets(Span(description.arrays[j]))) return;
        const int merged = arrays[i].alias_group;
        const int into = arrays[j].alias_group;
        for (ArrayParameter& array : arrays) {
            if (array.alias_group == merged || !speculate) array.alias_group = into;
        }
    });
    for_each_pair([&](size_t i, size_t j) {
        if (arrays[i].alias_group != arrays[j].alias_group) version.apart.emplace_back(i, j);
    });
}

void note_inputs(Version& version, const Description& description, const std::vector<Source>& sources) {
    const auto& tokens = description.tokens;
    for (const Token& token : tokens) {
        if (token.object != nullptr) version.kept.append(nb::handle(token.object));
    }
    version.argument_tokens = description.after_arguments.tokens;
    version.tokens.assign(tokens.begin(), tokens.begin() + version.argument_tokens);
    for (size_t i = 0; i < sources.size(); i++) {
        const Token* first = &tokens[description.source_starts[i]];
        const Token* last = i + 1 < sources.size() ? &tokens[description.source_starts[i + 1]] : tokens.end();
        // An equal string may be another object.
        const bool is_itself = first->kind == Token::Kind::Identity && !PyUnicode_CheckExact(first->object);
        if (sources[i].kind < Source::Kind::Inherited && (is_itself || first->kind == Token::Kind::Missing)) {
            version.fixed_sources.emplace_back(sources[i], first->object);
        } else {
            version.sources.push_back(sources[i]);
            version.tokens.insert(version.tokens.end(), first, last);
        }
    }
}

}  // namespace

bool Version::has_arguments_of(const Description& description) const {
    return argument_tokens == description.after_arguments.tokens &&
           std::equal(tokens.begin(), tokens.begin() + argument_tokens, description.tokens.begin());
}

bool Version::has_sources_of(Description& description) const {
    if (!has_fixed_sources()) return false;
    description.rewind(description.after_arguments);
    for (const Source& source : sources) description.describe_source(source);
    return std::equal(tokens.begin() + argument_tokens, tokens.end(),
                      description.tokens.begin() + argument_tokens, description.tokens.end());
}

bool Version::accepts_memory_of(std::span<PyArrayObject* const> arrays) const {
    return std::ranges::none_of(
        apart, [&](const auto& pair) { return Span(arrays[pair.first]).meets(Span(arrays[pair.second])); });
}

bool Version::is_twin_of(const Version& other) const {
    return tokens == other.tokens && sources == other.sources && fixed_sources == other.fixed_sources &&
           apart == other.apart && refusal.has_value() == other.refusal.has_value() &&
           program.functions[0].guards == other.program.functions[0].guards;
}

std::shared_ptr<Version> translate_version(nb::handle function, Description& description,
                                           const Settings& settings, bool speculate) {
    description.rewind(description.after_arguments);
    description.source_starts.clear();
    auto version = std::make_shared<Version>();
    PythonHost host(description);
    python::Translator translator(host, speculate);
    translator.may_fall_back = !settings.strict;
    translator.fused_complex = settings.fused_complex;
    translator.function.name = Name("entry");
    translator.function.fastmath = settings.fastmath;
    translator.function.location = translator.b.location = location_of(function);
    version->program.functions = {translator.function};
    attempt(*version, [&] {
        const python::Arguments arguments = host.arguments(translator, function);
        python::Entry entry = python::translate_call(translator, host.classify(function), arguments);
        version->program.functions = {std::move(entry.function)};
        std::ranges::move(entry.callees, std::back_inserter(version->program.functions));
        version->result = std::move(entry.result);
        version->raises = std::move(entry.raises);
        version->writes_inputs = std::ranges::count(entry.is_written, true) > 0;
        group_arrays(*version, description, entry.is_written, speculate);
    });
    if (version->refusal) version->program.functions = {translator.function};
    version->kept = host.kept;
    note_inputs(*version, description, host.sources);
    return version;
}

void compile_version(Version& version, const Settings& settings) {
    Function& function = version.program.functions[0];
    if (!version.refusal) {
        attempt(version, [&] {
            const nb::gil_scoped_release unlocked;
            version.executable = compile(version.program, settings.options);
        });
    }
    version.has_loops = has_loop(function.body);
    function.body.clear();
    if (version.refusal) function.results.clear();
    for (size_t i = 0; i < function.results.size(); i++) {
        if (function.results[i].space == Space::Slot) version.slots.push_back(i);
    }
    version.quick = QuickCall::of(version);
}

}  // namespace thalweg::bindings
