#include "ir/rewrite.h"

#include "ir/builder.h"
#include "ir/text.h"
#include "reference/verifier.h"
#include "support/harness.h"
#include "support/random_program.h"
#include "support/samples.h"

namespace thalweg::harness {
namespace {

TEST(Rewrite, ChangingNothingReturnsTheSameStatements) {
    const Block body = parse(sample("version1.ir")).functions[0].body;
    EXPECT_EQ(rewrite(body, [](const Stmt& stmt) { return Block{stmt}; }), body);
    EXPECT_EQ(substitute(body, {{variable(Name("absent")), 1}}), body);
}

TEST(Rewrite, WalksParentsFirstAndRewritesChildrenFirst) {
    const Block body =
        parse("function f() { a: do { b: if true { c: do {} } else { d: do {} } } }").functions[0].body;
    std::string order;
    walk(body, [&](const Stmt& stmt) { order += stmt->label.text(); });
    rewrite(body, [&](const Stmt& stmt) {
        order += stmt->label.text();
        return Block{stmt};
    });
    EXPECT_EQ(order, "abcdcdba");
}

TEST(Rewrite, SubstituteReachesEveryExpression) {
    const Block body = substitute(parse(sample("version1.ir")).functions[0].body, {{variable(Name("n")), 6}});
    Program program = parse(sample("version1.ir"));
    const Program original = program;
    program.functions[0].body = body;
    EXPECT_TRUE(agree(original, program, {.count = 3, .scalars = {{"n", 6}}}));
    // With nothing to bind it, the verifier would find any use that was left.
    Function& entry = program.functions[0];
    entry.scalars.erase(entry.scalars.begin());
    entry.guards.clear();
    for (ArrayParameter& array : entry.arrays) {
        array.container.shape[0] = array.container.strides.back() = 6;
    }
    EXPECT_NO_THROW(verify(program));
}

TEST(Rewrite, CloneMeansTheSameAndSharesNoName) {
    std::vector<Program> programs{parse(sample("version1.ir"))};
    for (const uint64_t seed : seeds(20)) programs.push_back(random_program(seed));
    for (const Program& original : programs) {
        Program twice = original;
        Function& entry = twice.functions[0];
        NameSource names(entry);
        entry.body = {Stmt(StmtNode{Branch{boolean(true), clone(entry.body, names), entry.body}})};
        EXPECT_TRUE(agree(original, twice, {.count = 1}));
    }
}

TEST(Rewrite, FreshNamesAvoidThoseInUse) {
    NameSource names(parse("function f(x_3: i64) { s_9: for i_7 in 0..1 {} }").functions[0]);
    EXPECT_EQ(names.fresh("a.b_1").text(), "ab_10");
    EXPECT_EQ(names.fresh("é").text(), "v_11");
}

TEST(Expr, WalksOfASharedGraphVisitEachNodeOnce) {
    const Expr x = variable(Name("x"));
    Expr doubled = x;
    for (int i = 0; i < 62; i++) doubled = doubled + doubled;
    int visits = 0;
    visit(doubled, [&](Expr /*part*/) { visits++; });
    EXPECT_EQ(visits, 63);
    EXPECT_FALSE(contains(doubled, Expr(1)));
    EXPECT_EQ(as_integer(substitute(doubled, {{x, 1}})), int64_t{1} << 62);
    EXPECT_EQ(transform(doubled, [](Expr part) { return part; }), doubled);
    EXPECT_EQ(substitute(x * 2, {{x, x + 1}}), (x + 1) * 2);
}

TEST(Combiner, IdentityLeavesEveryValueAlone) {
    for (const Op op : {Op::Add, Op::Mul, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor}) {
        for (const Scalar type :
             {Scalar::Bool, Scalar::I8, Scalar::I64, Scalar::U16, Scalar::U64, Scalar::F32}) {
            if ((info(op).domain & Domain::of(type)) == 0) continue;
            const auto combiner = combiner_of(op, type);
            for (const double value : {-0.0, 0.0, 1.0, -1.0, 127.0, -128.0, -0x1p63}) {
                const Exprs tuple{number(type, value)};
                EXPECT_EQ(combine(*combiner, combiner->identity, tuple), tuple) << combiner->name.text();
            }
        }
    }
}

}  // namespace
}  // namespace thalweg::harness
