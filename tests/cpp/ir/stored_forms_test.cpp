// The text form and JSON. Each is the judge of whether the other kept a program exactly.
#include <bit>
#include <limits>

#include "ir/builder.h"
#include "ir/json.h"
#include "ir/limits.h"
#include "ir/text.h"
#include "reference/verifier.h"
#include "support/dice.h"
#include "support/harness.h"
#include "support/random_program.h"
#include "support/samples.h"

namespace thalweg::harness {
namespace {

void expect_round_trips(const Program& program) {
    const std::string text = to_text(program);
    const std::string json = to_json_text(program);
    EXPECT_EQ(to_json_text(parse_text(text)), json) << text;
    EXPECT_EQ(to_text(parse_json(json)), text);
}

// A function of the i64 `x`, with the body that `build` makes.
Program built(const std::function<void(Builder&, Expr)>& build) {
    NameSource names;
    Builder b(names);
    const Expr x = variable(Name("x"));
    build(b, x);
    return {{Function{.name = Name("f"), .scalars = {x}, .body = b.finish()}}};
}

Expr parsed_expression(const std::string& text) {
    const Program program = parse_text("function f(a: i64, b: i64, c: i64, h: f32) { let v = " + text + " }");
    return program.functions[0].body[0].as<Let>()->value;
}

TEST(StoredForms, VersionOneFilesOpenAndKeepTheirMeaning) {
    const Program text = parse_text(sample("version1.ir"), Name("version1.ir"));
    const Program json = parse_json(sample("version1.json"));
    EXPECT_EQ(to_text(json), to_text(text));
    expect_round_trips(text);
    const Outcome outcome = run(json, {{"n", 4}}, {{"x", {1, 3, 3, 2}}});
    EXPECT_EQ(outcome.real("peak"), 3);
    EXPECT_EQ(outcome.integer("position"), 1);
    EXPECT_EQ(outcome.integer("total"), 1 + (0 + 1 + 4 + 9));
}

TEST(StoredForms, KeepExactMathAndTheThreadCount) {
    const Program program =
        parse("function f(thread_count: i64) -> (r: i64) exactmath { r = thread_count() - thread_count }");
    expect_round_trips(program);
    EXPECT_TRUE(parse_json(to_json_text(program)).functions[0].exactmath);
    EXPECT_FALSE(parse_json(sample("version1.json")).functions[0].exactmath);
    EXPECT_EQ(run(program, {{"thread_count", 1}}).integer("r"), InterpreterOptions().threads - 1);
}

TEST(StoredForms, RandomProgramsRoundTrip) {
    for (const uint64_t seed : seeds(40)) expect_round_trips(random_program(seed));
}

TEST(StoredForms, ConstantsKeepEveryBit) {
    Dice dice(1);
    const Program program = built([&](Builder& b, Expr /*x*/) {
        const auto add = [&](const Constant& value) {
            b.emit(Let{variable(b.names.fresh("v"), value.type), constant(value)});
        };
        for (int type = 0; type <= static_cast<int>(Scalar::C128); type++) {
            for (int i = 0; i < 60; i++) {
                const uint64_t bits =
                    dice.pick<uint64_t>({dice.bits(), dice.bits(), dice.bits() | 0x7ff000007f807f80, 0, 1,
                                         ~0ULL, 1ULL << 63, 1ULL << 31, 0x7ff0ULL << 48});
                const std::array<uint64_t, 2> memory{bits, std::rotl(bits, 32)};
                add(Constant::read(static_cast<Scalar>(type), memory.data()));
            }
        }
        // Its shortest spelling, read as an f64 and then narrowed, is another number.
        add(Constant::of_real(Scalar::F32, 7.038531e-26F));
    });
    expect_round_trips(program);
    const Block again = parse_text(to_text(program)).functions[0].body;
    for (size_t i = 0; i < again.size(); i++) {
        EXPECT_EQ(again[i].as<Let>()->value, program.functions[0].body[i].as<Let>()->value);
    }
}

TEST(StoredForms, AnyNameOrMessageStaysText) {
    const std::vector<std::string> texts{
        "map", "else",    "nan", "f64", "min",  "at", "strides", "slot", "step",     "2x",
        "a b", "`\"\\\n", "$1",  "#",   "λ→数", "}",  "\r",      "\xff", "identity", std::string("a\0b", 3)};
    for (const std::string& text : texts) {
        const Name name(text);
        Program program = built([&](Builder& b, Expr x) {
            Combiner combiner = *combiner_of(Op::Xor, Scalar::I64);
            combiner.name = name;
            b.location = {name, -3};
            const Container memory{name, Scalar::I64, {x}, {1}};
            b.emit(Declare{memory});
            b.emit(Tasklet{{memory({0})}, {memory({1})}, std::make_shared<Combiner>(combiner)}, name);
            b.emit(Sequence{{Stmt(StmtNode{Exit{name}})}}, name);
            b.emit(Check{lt(x, 1), name, text, {}});
            b.emit(Call{name, {x}, {name}, {name}});
        });
        program.functions[0].name = name;
        expect_round_trips(program);
    }
}

TEST(StoredForms, DifferentCombinersMayShareAName) {
    expect_round_trips(built([](Builder& b, Expr /*x*/) {
        const Expr total = b.declare_register(Scalar::F64);
        for (int flags = 0; flags < 8; flags++) {
            Combiner combiner = *combiner_of(Op::Add, Scalar::F64);
            combiner.commutes = (flags & 1) != 0;
            combiner.regroups = (flags & 2) != 0;
            combiner.pairwise = (flags & 4) != 0;
            b.update(total, total, std::make_shared<Combiner>(combiner));
        }
    }));
}

TEST(StoredForms, SizeIsLinearInTheDag) {
    Expr shared = variable(Name("x"));
    for (int i = 0; i < 300; i++) shared = max(shared * shared, i);
    Program program = built([&](Builder& b, Expr x) {
        const Container memory = b.declare(Scalar::I64, {x});
        for (int i = 0; i < 100; i++) b.store(memory({shared}), memory({shared}) + i);
    });
    program.functions[0].arrays = {{{Name("a"), Scalar::F64, {shared, shared}, {shared, 1}}}};
    EXPECT_LT(to_text(program).size(), 30000);
    EXPECT_LT(to_json_text(program).size(), 80000);
    expect_round_trips(program);
}

TEST(StoredForms, DeepExpressionsAndBlocksRoundTripUpToTheLimits) {
    expect_round_trips(built([](Builder& b, Expr x) {
        Expr chain = x;
        while (chain->depth < limits::expression_depth) chain = x - chain;
        b.let(chain);
    }));
    expect_round_trips(parse_text("function f() {" + repeated("fork () { process {", limits::nesting) +
                                  repeated("}}", limits::nesting) + "}"));
}

TEST(StoredForms, DamagedInputIsAUserErrorOrAProgram) {
    Dice dice(2);
    int refused = 0;
    const std::string text = sample("version1.ir");
    const std::string json = sample("version1.json");
    for (const uint64_t seed : seeds(600)) {
        std::string damaged = seed % 3 == 0 ? json : text;
        const size_t at = dice.bits() % damaged.size();
        const std::string stranger = damaged.substr(dice.bits() % damaged.size(), dice.between(0, 3));
        damaged.replace(at, dice.pick<size_t>({0, 1, 1, 2, 9, damaged.size()}), stranger);
        try {
            const Program program = seed % 3 == 0 ? parse_json(damaged) : parse_text(damaged);
            verify(program);
            expect_round_trips(program);
        } catch (const UserError&) {
            refused++;
        }
    }
    EXPECT_GT(refused, 300);
}

TEST(TextForm, OperatorsGroupAsDocumented) {
    const Expr a = variable(Name("a"));
    const Expr b = variable(Name("b"));
    const Expr c = variable(Name("c"));
    EXPECT_EQ(parsed_expression("a - b - c * -a"), (a - b) - (c * -a));
    EXPECT_EQ(parsed_expression("a < b & b >= c | a == 1"), (lt(a, b) & le(c, b)) | eq(a, 1));
    EXPECT_EQ(parsed_expression("a // 2 % b"), (a / 2) % b);
    EXPECT_EQ(to_text(a - (b - c)), "a - (b - c)");
    EXPECT_EQ(to_text(eq(lt(a, b), lt(b, c))), "(a < b) == (b < c)");
    EXPECT_EQ(to_text(parsed_expression("2 * h + 0.1")), "f32(2.0) * h + f32(0.1)");
}

TEST(TextForm, LocationsDefaultToTheTextAndBriefTextOmitsThem) {
    const Program program = parse_text(
        "function f() {\n used: do {\n unused: exit used @\"a.py\":7 }\n do @9 {} }", Name("f.ir"));
    const Block& body = program.functions[0].body;
    EXPECT_EQ(to_string(body[0]->location), "f.ir:2");
    EXPECT_EQ(to_string(body[1]->location), "a.py:9");
    EXPECT_EQ(to_text(Block{body[0]}), "used: do {\n    exit used\n}\n");
}

TEST(TextForm, ByteOrderMarkAndLineEndingsChangeNothing) {
    const std::string clean = sample("version1.ir");
    for (const char* ending : {"\r\n", "\r"}) {
        std::string saved = "\xef\xbb\xbf";
        for (const char letter : clean) saved += letter == '\n' ? ending : std::string(1, letter);
        EXPECT_EQ(to_text(parse_text(saved)), to_text(parse_text(clean)));
    }
}

TEST(TextForm, ErrorsNameTheirLineAndCause) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"let v = y", "'y' is not defined"},
        {"let v = x + n", "add does not take f64, i64"},
        {"let v = n / 2", "div does not take i64, i64"},
        {"let v = n * 0.5", "mul does not take"},
        {"let v = i8(n) + 300", "add does not take i8, i64"},
        {"let v = 0 < n < 2", "do not chain"},
        {"let v = 99999999999999999999", "not a 64-bit integer"},
        {"let v = 1e999", "not an f64"},
        {"let v = nan(0x1)", "not the bits of a NaN"},
        {"let v = frob(x)", "no operation 'frob'"},
        {"let v = x[0]", "not a container"},
        {"let v = $1", "$1 is not defined"},
        {"let map = 1", "backquotes"},
        {"let é = 1", "beyond ASCII"},
        {"x = 1.0", "cannot be assigned"},
        {"a[0] frob= 1", "no combiner 'frob'"},
        {"a[0] &= 1", "&= does not take f64"},
        {"check true else E(\"open)", "no closing \""},
        {R"(check true else E("\q"))", "unknown escape"},
        {"for i in 0..n step 0 {}", "integer from 1"},
        {"map(serial) i in 0..n {}", "expected thread"},
        {"a[0] = 1; guard n > 0", "guards come first"},
        {"declare t: f64[x]", "are i64"},
        {"declare t: f64x0", "expected a type"},
        {"declare t: f64[" + repeated("n, ", limits::rank) + "n]", "more than 64 axes"},
        {"let v = " + repeated("(", 100000), "nested more than 256"},
        {"let v = " + repeated("-", 100000), "nested more than 256"},
        {repeated("do {", 100000), "nested more than 256"},
        {repeated("if true {} else ", 100000), "nested more than 256"},
        {"let v = " + repeated("x + ", 100000), "more than 2048 operations deep"},
    };
    for (const auto& [body, complaint] : cases) {
        const std::string text = "function f(n: i64, x: f64, a: f64[n]) {\n" + body + "\n}";
        EXPECT_TRUE(refuses([&] { parse_text(text); }, complaint));
        EXPECT_TRUE(refuses([&] { parse_text(text); }, "<text>:2: "));
    }
    EXPECT_TRUE(refuses([] { parse_text(""); }, "expected 'function'"));
    EXPECT_TRUE(refuses([] { parse_text("thalweg 2"); }, "version 2"));
    EXPECT_TRUE(refuses([] { parse_text("\xff\xfet"); }, "UTF-16"));
    EXPECT_TRUE(refuses([] { parse_text(std::string(limits::file_bytes + 1, ' ')); }, "larger than 64 MiB"));
}

TEST(Json, ErrorsNameThePlace) {
    const std::string good =
        to_json_text(parse_text("function f(n: i64) { for i in 0..n + 1 { let v = i8(5) } }"));
    const std::vector<std::array<std::string, 3>> cases{
        {R"("version":1)", R"("version":2)", "version 2"},
        {R"("thalweg")", R"("other")", "not a Thalweg program"},
        {R"("step":1)", R"("step":1.5)", "/functions/0/body/0/step: expected an integer"},
        {R"("step":1,)", "", "\"step\" is missing"},
        {R"("kind":"let")", R"("kind":"goto")", "known kind"},
        {R"("op":"add")", R"("op":"div")", "div does not give i64"},
        {R"("operands":[0,)", R"("operands":[99,)", "earlier expression"},
        {R"("constant":5)", R"("constant":500)", "its type can hold"},
        {R"("functions":[)", "\n\n\"functions\":[,", "<json>:3: not valid JSON"},
        {R"("functions":[)", R"("functions":)" + repeated("[", 100000), "nested more than"},
    };
    for (const auto& [from, to, complaint] : cases) {
        std::string damaged = good;
        damaged.replace(good.find(from), from.size(), to);
        EXPECT_TRUE(refuses([&] { parse_json(damaged); }, complaint));
    }
}

}  // namespace
}  // namespace thalweg::harness
