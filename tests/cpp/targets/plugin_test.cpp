// What a target or a library node from outside can do.
#include "targets/plugin.h"

#include <fmt/core.h>

#include "ir/text.h"
#include "support/samples.h"
#include "targets/platforms.h"

namespace thalweg::harness {
namespace {

// scaled_root(out, in; factor): out[i] = factor * sqrt(|in[i]|)
void register_node() {
    const auto expand = [](Builder& b, const LibraryOperands& operands) {
        b.map(operands.containers[0].shape[0], [&](Expr i) {
            const Expr root = apply(Op::Sqrt, {apply(Op::Abs, {operands.containers[1]({i})})});
            b.store(operands.containers[0]({i}), operands.arguments[0] * root);
        });
    };
    register_library_node({Name("scaled_root"), [](const LibraryOperands&) { return ""; },
                           [](size_t position) { return position == 0; }, expand});
}

// The work is done in a snippet, which links only if the flags both rename its function and bring libm.
codegen::Dispatch dispatch(const codegen::Site& site) {
    const codegen::Operand& out = site.operands[0];
    const codegen::Operand& in = site.operands[1];
    EXPECT_TRUE(out.output);
    EXPECT_FALSE(in.output);
    EXPECT_EQ(site.arguments[0].type, Type(Scalar::F64));
    return {
        fmt::format("for (long i = 0; i < {}; i++) {{ const {} x = {}[i * {}]; {}[i * {}] = {} * root(x); }}",
                    out.shape[0], in.data.c_type, in.data.text, in.strides[0], out.data.text, out.strides[0],
                    site.arguments[0].text),
        {"double linked_root(double);", "static double root(double x) { return linked_root(x); }"},
        {"double __wrap_linked_root(double x) { return __builtin_sqrt(__builtin_fabs(x)); }"},
        {"-Wl,--wrap=linked_root", "-lm"},
        {"snippet", {{"roots", site.ir.containers[0].shape[0]}}}};
}

class Plugins : public ::testing::Test {
protected:
    static void SetUpTestSuite() {
        if (find_library_node(Name("scaled_root")) != nullptr) return;
        register_node();
        Target target = find_target("sequential");
        target.name = "with-roots";
        target.dispatchers[Name("scaled_root")] = dispatch;
        register_target(target);
    }

    const Program program_ = parse(R"(function f(n: i64, s: i64, x: f64, a: f64[n] strides [s], b: f64[n]) {
        library scaled_root(b, a; x + 1.0)
        library scaled_root(a, b; 2.0)
    })");
};

TEST_F(Plugins, ANodeWithoutADispatcherIsExpanded) {
    EXPECT_TRUE(translate(program_, {"sequential"}).dispatched.empty());
    EXPECT_TRUE(compiles_right(program_));
}

TEST_F(Plugins, ADispatcherReplacesTheExpansion) {
    const CompileOptions options{"with-roots", true};
    EXPECT_TRUE(agree(program_, native(program_, usual_platform(), options)));
    const Translation translation = translate(program_, options);
    EXPECT_EQ(translation.snippets.size(), 1);
    ASSERT_EQ(translation.dispatched.size(), 2);
    const codegen::DispatchedNode& second = translation.dispatched[1];
    EXPECT_EQ(second.location.line, 3);
    EXPECT_EQ(second.instrumentation.implementation, "snippet");
    EXPECT_EQ(to_text(second.instrumentation.metrics.at("roots")), "n");
}

TEST_F(Plugins, AWarmCacheRunsNoPass) {
    static int runs = 0;
    Target target = find_target("sequential");
    target.name = "counting-" + std::to_string(target_names().size());
    target.lowering = [](const Target& self, const Machine&) {
        runs++;
        return std::vector<Pass>{expand_library_nodes(self)};
    };
    register_target(target);
    const int before = runs;
    for (int repeat = 0; repeat < 2; repeat++)
        EXPECT_TRUE(agree(program_, native(program_, usual_platform(), {target.name})));
    EXPECT_EQ(runs, before + 1);
}

TEST_F(Plugins, NamesAreChecked) {
    EXPECT_TRUE(refuses([&] { translate(program_, {"abacus"}); }, "the targets are"));
    EXPECT_TRUE(refuses([] { register_target(find_target("openmp")); }, "registered already"));
}

}  // namespace
}  // namespace thalweg::harness
