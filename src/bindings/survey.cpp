#include "bindings/survey.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>

#include "bindings/dispatcher.h"
#include "frontends/python/functions.h"
#include "ir/rewrite.h"

namespace thalweg::bindings {
namespace {

using python::Output;

// It holds no Python object, so it may be kept for explain().
struct Survey {
    std::optional<std::string> refusal;
    int passes = 0;  // over arrays, on the path that has the fewest
    int statements = 0;
    int containers = 0;  // lists and other objects with an identity among the results, at the most
    bool takes_lists = false;
    bool writes_inputs = false;
    bool returns_none = false;  // or never returns
    Program program;
    CompileOptions options;
};

int passes_in(const Block& block) {
    int count = 0;
    for (const Stmt& stmt : block) {
        if (const auto* branch = stmt.as<Branch>()) {
            count += std::min(passes_in(branch->then), passes_in(branch->otherwise));
        } else if (const auto* sequence = stmt.as<Sequence>()) {
            count += passes_in(sequence->body);
        } else if (stmt.as<Loop>() != nullptr || stmt.as<While>() != nullptr ||
                   stmt.as<Library>() != nullptr || stmt.as<Call>() != nullptr) {
            count++;
        }
    }
    return count;
}

int containers_in(const Output& output) {
    using enum Output::Kind;
    static constexpr std::array plain{None, Number, Array, Tuple, Choice, Text, Dtype, Repeated};
    int inside = 0;
    for (const Output& item : output.items)
        inside = output.kind == Choice ? std::max(inside, containers_in(item)) : inside + containers_in(item);
    if (output.kind == GrownList) return 1;
    return inside + (std::ranges::count(plain, output.kind) == 0 ? 1 : 0);
}

Survey survey_of(const Version& version, const CompileOptions& options) {
    if (version.refusal) return {.refusal = version.refusal->message};
    const Block& body = version.program.functions[0].body;
    Survey survey{.passes = passes_in(body),
                  .containers = containers_in(version.result),
                  .takes_lists = std::ranges::count(version.tokens, Token::Kind::List, &Token::kind) > 0,
                  .writes_inputs = version.writes_inputs,
                  .returns_none = version.result.kind == Output::Kind::None,
                  .program = version.program,
                  .options = options};
    walk(body, [&](const Stmt&) { survey.statements++; });
    return survey;
}

nb::tuple survey_call(nb::handle self, const nb::tuple& arguments, const nb::dict& keywords) {
    const auto& dispatcher = nb::cast<const Dispatcher&>(self);
    const std::shared_ptr<Version> version = dispatcher.version_for(arguments.ptr(), keywords.ptr());
    return nb::make_tuple(survey_of(*version, dispatcher.options()), version->kept);
}

nb::list remarks_of(const Survey& survey) {
    nb::list remarks;
    for (const Remark& remark : translate(survey.program, survey.options).remarks)
        remarks.append(nb::make_tuple(remark.location.file.text(), remark.location.line, remark.message));
    return remarks;
}

}  // namespace

void screen_version(nb::handle self, Version& version, const Settings& settings) {
    if (version.refusal || settings.strict) return;
    const nb::object reason = self.attr("_screen")(survey_of(version, settings.options), version.kept);
    if (!reason.is_none()) version.refusal = {text_of(reason), version.program.functions[0].location};
}

void define_partial_compilation(nb::module_& module) {
    nb::class_<Survey>(module, "Survey")
        .def_ro("refusal", &Survey::refusal)
        .def_ro("passes", &Survey::passes)
        .def_ro("statements", &Survey::statements)
        .def_ro("containers", &Survey::containers)
        .def_ro("takes_lists", &Survey::takes_lists)
        .def_ro("writes_inputs", &Survey::writes_inputs)
        .def_ro("returns_none", &Survey::returns_none)
        .def("remarks", remarks_of);
    module.attr("StandIn") = make_stand_in_type();
    module.def("survey", survey_call);
    module.def("is_defined", python::is_defined);
    module.def("add_shortcut",
               [](Dispatcher& dispatcher, const nb::tuple& arguments, const nb::tuple& names,
                  nb::handle stand_in) { dispatcher.shortcuts.add(arguments, names, stand_in); });
}

}  // namespace thalweg::bindings
