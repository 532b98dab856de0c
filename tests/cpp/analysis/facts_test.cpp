#include "analysis/facts.h"

#include <limits>

#include "analysis/linear.h"
#include "ir/text.h"
#include "support/dice.h"
#include "support/harness.h"

namespace thalweg::harness {
namespace {

constexpr int64_t highest = std::numeric_limits<int64_t>::max();
constexpr int64_t lowest = std::numeric_limits<int64_t>::min();

// Variables with values, and random expressions over them.
class World {
public:
    explicit World(uint64_t seed) : dice(seed), extreme_(dice.pick({0, 0, 10, 40})) {
        for (int count = dice.between(1, 3); count > 0; count--) add_variable(number());
    }

    Dice dice;
    Exprs variables;

    Expr add_variable(int64_t value) {
        variables.push_back(variable(Name("v" + std::to_string(variables.size()))));
        values_[variables.back()] = value;
        return variables.back();
    }

    Expr value_of(Expr expr) const { return substitute(expr, values_); }
    int64_t integer_of(Expr expr) const { return as_integer(value_of(expr)).value(); }

    int64_t number() {
        const int small = dice.between(-3, 6);
        if (!dice.percent(extreme_)) return small;
        const auto edge =
            dice.pick<int64_t>({highest, lowest, highest / 2, lowest / 2, max_extent, int64_t{1} << 31,
                                int64_t{1} << 32, 3037000499, highest / 3, -max_extent, 127, 255});
        return static_cast<int64_t>(static_cast<uint64_t>(edge) + (small / 2));
    }

    Expr index(int depth) {
        if (depth <= 0) return dice.percent(70) ? dice.pick(variables) : Expr(number());
        const Expr a = index(depth - 1);
        const Expr b = index(dice.between(0, depth - 1));
        switch (dice.between(0, 15)) {
            case 0: return select(condition(depth - 1), a, b);
            case 1: return cast(Scalar::I64, condition(depth - 1));
            case 2: return cast(Scalar::I64, narrow(a, b));
            case 3: return apply(dice.pick({Op::Neg, Op::Abs, Op::Not}), {a});
            case 4:
                return apply(
                    dice.pick({Op::Quot, Op::Rem, Op::And, Op::Or, Op::Xor, Op::Shl, Op::Shr, Op::Pow}),
                    {a, b});
            case 5:
            case 6:
                return apply(dice.pick({Op::FloorDiv, Op::Mod}),
                             {a, dice.percent(70) ? Expr(dice.between(1, 4)) : b});
            case 7:
            case 8: return apply(dice.pick({Op::Min, Op::Max}), {a, b});
            default: return apply(dice.pick({Op::Add, Op::Add, Op::Sub, Op::Sub, Op::Mul}), {a, b});
        }
    }

    Expr condition(int depth) {
        if (depth > 0 && dice.percent(15)) {
            const Expr both =
                apply(dice.pick({Op::And, Op::Or, Op::Xor}), {condition(depth - 1), condition(depth - 1)});
            return dice.percent(30) ? ~both : both;
        }
        Expr a = index(depth);
        // A bound that only just holds or only just fails finds the errors of one.
        Expr b = dice.percent(30) ? value_of(a) + dice.between(-1, 1) : index(dice.between(0, depth));
        if (dice.percent(50)) std::swap(a, b);
        if (dice.percent(8))
            return apply(dice.pick({Op::AddOverflows, Op::SubOverflows, Op::MulOverflows}), {a, b});
        if (dice.percent(8)) {
            a = narrow(a, b);
            b = cast(a.scalar(), b);
        }
        return apply(dice.pick({Op::Lt, Op::Lt, Op::Le, Op::Le, Op::Eq, Op::Ne}), {a, b});
    }

    Expr truth(int depth) {
        const Expr drawn = condition(depth);
        return is_true(value_of(drawn)) ? drawn : ~drawn;
    }

private:
    Expr narrow(Expr a, Expr b) {
        const Scalar type = dice.pick({Scalar::I8, Scalar::U8, Scalar::I32, Scalar::U32, Scalar::U64});
        if (dice.percent(40)) return cast(type, a);
        const Op op = dice.pick({Op::Add, Op::Sub, Op::Mul, Op::FloorDiv, Op::Mod, Op::Min, Op::Max, Op::Shr,
                                 Op::Shl, Op::And, Op::Neg, Op::Abs, Op::Not});
        return info(op).arity == 1 ? apply(op, {cast(type, a)}) : apply(op, {cast(type, a), cast(type, b)});
    }

    int extreme_;
    ExprMap values_;
};

// Tells `facts` things that are true in the world, and says what they were.
std::string teach(World& world, Facts& facts, int count, bool permanent) {
    std::string log;
    for (; count > 0; count--) {
        const int roll = permanent ? 99 : world.dice.between(0, 99);
        const Expr first = world.index(world.dice.between(0, 2));
        const Expr second = world.index(world.dice.between(0, 1));
        const int64_t begin = world.integer_of(second);
        const int64_t end = world.integer_of(first);
        if (roll < 20) {
            facts.define(world.add_variable(end), first);
            log += "let " + to_text(world.variables.back()) + " = " + to_text(first) + "\n";
        } else if (roll < 50 && begin < end) {
            facts.enter_loop(world.add_variable(world.dice.percent(50) ? begin : end - 1), second, first);
            log += "for " + to_text(world.variables.back()) + " in " + to_text(second) + ".." +
                   to_text(first) + "\n";
        } else {
            const Expr subject = world.dice.pick(world.variables);
            const Expr bounded = le(-max_extent, subject) & le(subject, max_extent);
            const bool bound = world.dice.percent(35) && is_true(world.value_of(bounded));
            const Expr truth = bound ? bounded : world.truth(world.dice.between(0, 2));
            permanent ? facts.assume_throughout(truth) : facts.assume(truth);
            log += (permanent ? "throughout " : "assume ") + to_text(truth) + "\n";
        }
    }
    return log;
}

// What `facts` gets wrong about the expression, or "".
std::string mistake(const World& world, const Facts& facts, Expr expr) {
    const Expr value = world.value_of(expr);
    if (world.value_of(facts.simplify(expr)) != value)
        return "simplifies to " + to_text(facts.simplify(expr));
    if (world.value_of(facts.open(expr)) != value) return "opens to " + to_text(facts.open(expr));
    const Interval range = facts.range(expr);
    const int64_t number = as_integer(value).value();
    if (number < range.low || number > range.high) {
        return "is given the range " + std::to_string(range.low) + ".." + std::to_string(range.high);
    }
    if (expr.scalar() != Scalar::Bool) return "";
    const Expr falsehood = is_true(value) ? ~expr : expr;
    if (facts.proves(falsehood)) return "is proved the wrong way";
    const auto allowed = [&](Expr variable) { return variable->name < Name("v2"); };
    const Expr enough = facts.sufficient(falsehood, allowed);
    if (!enough) return "";
    const bool strays =
        contains(enough, [&](Expr part) { return part.is(ExprKind::Variable) && !allowed(part); });
    return strays || is_true(world.value_of(enough)) ? "has the sufficient condition " + to_text(enough) : "";
}

// Reports the first wrong part, operands first, which is the smallest.
::testing::AssertionResult answers_rightly(World& world, const Facts& facts) {
    std::string found;
    for (int query = 0; query < 6 && found.empty(); query++) {
        visit(world.condition(world.dice.between(0, 3)), [&](Expr part) {
            const std::string wrong = found.empty() ? mistake(world, facts, part) : "";
            if (!wrong.empty())
                found = to_text(part) + " " + wrong + ", but is " + to_text(world.value_of(part));
        });
    }
    if (found.empty()) return ::testing::AssertionSuccess();
    for (const Expr variable : world.variables)
        found += "\n" + to_text(variable) + " = " + to_text(world.value_of(variable));
    return ::testing::AssertionFailure() << found;
}

TEST(Facts, IsSoundOnRandomExpressions) {
    for (const uint64_t seed : seeds(3000)) {
        World world(seed);
        Facts facts;
        std::string log = teach(world, facts, world.dice.between(0, 6), false);
        ASSERT_TRUE(answers_rightly(world, facts)) << "seed " << seed << "\n" << log;
    }
}

TEST(Facts, ForgetsAScopeButNotWhatHoldsThroughout) {
    for (const uint64_t seed : seeds(1000)) {
        // The scope learns from another world, in which the same names have other values.
        World world(seed);
        World other(seed + 1000000);
        Facts facts;
        std::string log = teach(world, facts, 2, true);
        {
            const Facts::Scope scope(facts);
            log += "{\n" + teach(other, facts, 4, false);
            facts.simplify(other.condition(2));
            log += teach(world, facts, 2, true) + "}\n";
        }
        log += teach(world, facts, 2, false);
        ASSERT_TRUE(answers_rightly(world, facts)) << "seed " << seed << "\n" << log;
    }
}

TEST(Facts, EarlierQuestionsAndScopesChangeNoAnswer) {
    for (const uint64_t seed : seeds(500)) {
        const auto answers = [&](bool has_history) {
            Facts facts;
            if (has_history) {
                World other(seed + 1000000);
                {
                    const Facts::Scope scope(facts);
                    teach(other, facts, 4, false);
                }
                facts.simplify(other.condition(2));
            }
            World world(seed);
            std::string log = teach(world, facts, 5, false);
            for (int count = 0; count < 8; count++) log += to_text(facts.simplify(world.condition(2))) + "\n";
            return log;
        };
        ASSERT_EQ(answers(true), answers(false)) << "seed " << seed;
    }
}

TEST(Facts, ProvesEverydayBounds) {
    const Program program = parse("function f(n: i64, m: i64, a: f64[n, m]) { guard n >= 2 }");
    const Expr n = variable(Name("n"));
    const Expr m = variable(Name("m"));
    const Expr i = variable(Name("i"));
    const Expr j = variable(Name("j"));
    Facts facts(program.functions[0]);
    facts.enter_loop(i, 1, n - 1);
    facts.enter_loop(j, 0, m);
    EXPECT_TRUE(facts.proves(le(0, i - 1) & lt(i + 1, n)));
    EXPECT_FALSE(facts.proves(lt(i + 2, n)));
    EXPECT_TRUE(facts.proves(lt(i / 2, n)));
    EXPECT_EQ(facts.simplify(min(i + 1, n)), i + 1);
    EXPECT_EQ(facts.simplify(j % m), j);
    EXPECT_TRUE(is_false(facts.simplify(apply(Op::AddOverflows, {i, j}))));
    const Expr lifted = facts.sufficient(lt(i, m), [&](Expr name) { return name == n || name == m; });
    ASSERT_TRUE(lifted);
    EXPECT_TRUE(is_true(substitute(lifted, {{n, 5}, {m, 4}})));
    EXPECT_TRUE(is_false(substitute(lifted, {{n, 5}, {m, 3}})));
}

TEST(Facts, LearnsNothingAboutMemory) {
    const Expr element = load(Name("a"), Scalar::I64, {0});
    Facts facts;
    facts.assume(lt(element, 5));
    facts.define(variable(Name("x")), element);
    EXPECT_FALSE(facts.proves(lt(element, 5)));
    EXPECT_FALSE(facts.equal(variable(Name("x")), element));
}

TEST(Linear, KeepsTheValueAndIsCanonical) {
    for (const uint64_t seed : seeds(3000)) {
        World world(seed);
        const Expr a = world.index(3);
        const Expr b = world.index(2);
        const Expr form = Linear::of(a).expr();
        ASSERT_EQ(world.integer_of(form), world.integer_of(a)) << to_text(a);
        ASSERT_EQ(Linear::of((a + b) - b), Linear::of(a)) << to_text(a) << " and " << to_text(b);
        const Expr index = world.variables[0];
        if (const Expr growth = slope(a, index)) {
            ASSERT_FALSE(contains(growth, index));
            ASSERT_EQ(world.integer_of(substitute(a, {{index, index + 1}}) - a), world.integer_of(growth))
                << to_text(a);
        }
    }
}

}  // namespace
}  // namespace thalweg::harness
