// A plugin that extends `openmp`, and then misbehaves as the variable TRIAL says.
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "plugins/entry.h"

#ifdef LACKS_SYMBOL
namespace thalweg {
void of_another_release(int);
}
#endif

namespace {

using namespace thalweg;

[[maybe_unused]] const int announced =
    std::getenv("TRIAL_SPEAKS") ? std::fputs("trial: opened\n", stderr) : 0;

// The tests edit the number in the file, to make a plugin that differs in nothing else.
const char* const snippet = "double trial_number(void) { return 1234.0; }";

// After a loop, sets the first element of the array that it writes to the number.
Exprs stamp(schedule::Site& site, const Exprs& /*arguments*/) {
    const Loop loop = site.loop();
    const auto* store = loop.body.back().as<Tasklet>();
    schedule::need(store != nullptr, "it does not end with a store");
    site.replace({site.stmt(), site.stmt().with(Library{Name("trial"), {}, {store->targets[0]->name}})});
    return {};
}

void stamp_loops(schedule::Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    const auto* loop = stmt.as<Loop>();
    if (loop != nullptr && draft.attempt("stamped", [&] { draft.apply("stamp", {loop->index}); }))
        draft.settle(loop->index);
}

codegen::Dispatch dispatch(const codegen::Site& site) {
    return {
        "*" + site.operands[0].data.text + " = trial_number();", {"double trial_number(void);"}, {snippet}};
}

Program greet(const Program& program, PassContext& context) {
    context.remark(program.functions[0].location, "the trial's pass ran");
    return program;
}

std::string trial() {
    return std::getenv("TRIAL") != nullptr ? std::getenv("TRIAL") : "";
}

void extend(Extensions& extensions) {
    Target target = find_target("sequential");
    target.name = "trial";
    const LibraryNode node{Name("trial"), [](const LibraryOperands&) { return ""; },
                           [](size_t) { return true; },
                           [](Builder& b, const LibraryOperands& operands) {
                               b.store(operands.containers[0]({0}), number(Scalar::F64, -1));
                           }};
    extensions = {{target},
                  {node},
                  {{"stamp", 1, 1, stamp}},
                  {{"openmp", {stamp_loops}, {{"greet", greet}}, {{node.name, dispatch}}}}};
#ifdef LACKS_SYMBOL
    of_another_release(1);
#endif
    if (trial() == "throw") throw std::runtime_error("no licence");
    if (trial() == "throw-number") throw 7;
    if (trial() == "target") extensions.targets.push_back(find_target("openmp"));
    if (trial() == "empty-target") extensions.targets.push_back({"hollow"});
    if (trial() == "node") extensions.nodes.push_back(*find_library_node(Name("matmul")));
    if (trial() == "primitive") extensions.primitives.push_back({"tile", 1, 1, stamp});
    if (trial() == "dispatcher")
        extensions.target_extensions.push_back({"openmp", {}, {}, {{node.name, dispatch}}});
    if (trial() == "no-target") extensions.target_extensions.push_back({"nowhere"});
    if (trial() == "no-node")
        extensions.target_extensions.push_back({"trial", {}, {}, {{Name("nil"), dispatch}}});
}

}  // namespace

thalweg::PluginEntry register_thalweg_plugin() {
    return {THALWEG_INTERFACE, trial() == "nameless" ? nullptr : "trial", "2.5", extend};
}
