#include "bindings/version.h"

#include <algorithm>

#include "runtime/device/device.h"

namespace thalweg::bindings {
namespace {

// Runs the step, and turns its failure into a refusal. Python's own exceptions pass, as do a device's.
void attempt(Version& version, const std::function<void()>& step) {
    const Location start = version.program.functions[0].location;
    try {
        step();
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

}  // namespace

bool Version::has_arguments_of(const Description& description) const {
    return argument_tokens == description.after_arguments.tokens &&
           std::equal(tokens.begin(), tokens.begin() + argument_tokens, description.tokens.begin());
}

bool Version::has_sources_of(Description& description) const {
    description.rewind(description.after_arguments);
    for (const Source& source : sources) description.add_source(source);
    return std::equal(tokens.begin() + argument_tokens, tokens.end(),
                      description.tokens.begin() + argument_tokens, description.tokens.end());
}

bool Version::accepts_memory_of(const Description& description) const {
    return std::ranges::none_of(apart, [&](const auto& pair) {
        return Span(description.arrays[pair.first]).meets(Span(description.arrays[pair.second]));
    });
}

std::shared_ptr<Version> translate_version(nb::handle function, Description& description,
                                           const Settings& settings, bool speculate) {
    description.rewind(description.after_arguments);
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
        version->result = std::move(entry.result);
        version->raises = std::move(entry.raises);
        version->writes_inputs = std::ranges::count(entry.is_written, true) > 0;
        group_arrays(*version, description, entry.is_written, speculate);
    });
    if (version->refusal) version->program.functions = {translator.function};
    version->kept = host.kept;
    version->tokens.assign(description.tokens.begin(), description.tokens.end());
    for (const Token& token : version->tokens) {
        if (token.object != nullptr) version->kept.append(nb::handle(token.object));
    }
    version->argument_tokens = description.after_arguments.tokens;
    version->sources = host.sources;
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
    function.body.clear();
    if (version.refusal) function.results.clear();
}

}  // namespace thalweg::bindings
