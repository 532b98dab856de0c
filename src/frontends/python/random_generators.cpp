// Making and seeding generators, and calling C with them.
#include <algorithm>
#include <sstream>

#include "array/elementwise.h"
#include "array/reshape.h"
#include "frontends/python/foreign.h"
#include "frontends/python/linalg.h"
#include "frontends/python/random.h"
#include "runtime/random/bits.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
namespace random = runtime::random;

// The names of the Builtins that stand for objects. They have the members of a Stream bound, as the host
// describes them too.
constexpr const char* generator = "Generator";
constexpr const char* random_state = "RandomState";
constexpr const char* bit_generator = "BitGenerator";

bool is_a(const Value& value, const char* name) {
    return value.is<Builtin>() && value.as<Builtin>()->name == name;
}

template <class T>
Array room_for(Translator& translator) {
    return allocate(translator, Scalar::U64, {int64_t{sizeof(T) / sizeof(uint64_t)}});
}

Expr own_function(Translator& translator, const std::string& name) {
    return translator.host.foreign().symbol(translator, "thalweg._core", name);
}

struct Seeds {
    Pointer words;
    Expr count;
};

Seeds seeds_of(Call call, bool is_legacy) {
    Translator& translator = call.translator;
    if (!call.has("seed"))
        return {{as_array(translator, Number{integer(Scalar::U64, 0)})}, random::seed_from_system};
    const Array given = call.array("seed");
    // A RandomState takes an array of one element for a number.
    if (!is_integer(given.type()) || given.rank() > 1 ||
        (is_legacy && given.rank() == 1 &&
         (given.type() == Scalar::U64 ||
          !translator.insist(lt(call["seed"].is<Array>() ? 1 : 0, given.size())))))
        translator.unsupported(std::string(call.name) + " with this seed");
    const auto is_outside = [&](Expr seed) { return ~fits(seed, is_legacy ? Scalar::U32 : Scalar::U64); };
    translator.check(~any_element(translator, given, is_outside), "ValueError",
                     is_legacy ? "Seed must be between 0 and 2**32 - 1" : "expected non-negative integer");
    return {{copy(translator, given, Scalar::U64, {})},
            is_legacy && given.rank() == 0 ? Expr(random::seed_from_number) : given.size()};
}

Value new_pcg64(Call call, const char* name) {
    Translator& translator = call.translator;
    const auto [words, count] = seeds_of(call, false);
    const Array bits = room_for<random::OwnedCongruence>(translator);
    call_foreign(translator,
                 {own_function(translator, "thalweg_new_pcg64"), {Pointer{bits, true}, words, count}});
    return Builtin{name, {bits}};
}

Value default_generator(Call call) {
    for (const char* name : {generator, random_state, bit_generator}) {
        if (is_a(call["seed"], name)) return Builtin{generator, {call["seed"].as<Builtin>()->bound[0]}};
    }
    return new_pcg64(call, generator);
}

Value generator_of_bits(Call call) {
    if (!is_a(call["bit_generator"], bit_generator))
        call.translator.unsupported("a new Generator of " + describe(call["bit_generator"]));
    return Builtin{generator, call["bit_generator"].as<Builtin>()->bound};
}

Value reseed(Call call) {
    const Stream stream(call);
    if (!call.translator.insist(stream.is_twister))
        call.translator.unsupported("seeding a RandomState whose bit generator may not be MT19937");
    const auto [words, count] = seeds_of(call, true);
    stream.call("thalweg_seed_twister", {*stream.spare, words, count});
    return None{};
}

Value new_random_state(Call call) {
    Translator& translator = call.translator;
    const Array bits = room_for<random::OwnedTwister>(translator);
    call_foreign(translator, {own_function(translator, "thalweg_new_twister"), {Pointer{bits, true}}});
    const Value self =
        Builtin{random_state, {bits, room_for<random::Spare>(translator), python_number(boolean(true))}};
    reseed({translator, call.name, {{"self", self}, {"seed", call["seed"]}}});
    return self;
}

const Values& members_of(Call call) {
    return call["self"].as<Builtin>()->bound;
}

}  // namespace

Stream::Stream(Call call) : translator(call.translator), bits(*members_of(call)[0].as<Array>()) {
    const Values& members = members_of(call);
    if (members.size() == 1) return;
    if (const auto* own = members[1].as<Array>()) {
        spare = Pointer{*own, true};
    } else {
        spare = members[1].as<Number>()->value;
    }
    is_twister = members[2].as<Number>()->value;
}

Expr Stream::address_of(const std::string& function) const {
    if (function.starts_with("thalweg")) return own_function(translator, function);
    return translator.host.foreign().symbol(translator, "numpy.random._generator", function);
}

Expr Stream::call(const std::string& function, std::vector<Argument> arguments,
                  std::optional<Scalar> result) const {
    arguments.insert(arguments.begin(), Pointer{bits, true});
    return call_foreign(translator, {address_of(function), arguments, result});
}

Expr Stream::draw(const std::string& name, std::vector<Argument> arguments, Scalar result) const {
    if (spare) arguments.insert(arguments.begin(), *spare);
    return call((spare ? "thalweg_legacy_" : "random_") + name, arguments, result);
}

Pointer Stream::binomial_memory() const {
    const Array memory = allocate(translator, Scalar::I64, {random::binomial_words});
    translator.b.store(memory({0}), 0);
    return {memory, true};
}

Definition of_generator(const std::string& method, const std::string& parameters,
                        decltype(Definition::body) body) {
    return {std::string(generator) + "." + method, "self " + parameters, std::move(body)};
}

Definition of_random_state(const std::string& methods, const std::string& parameters,
                           decltype(Definition::body) body) {
    std::istringstream words(methods);
    std::string names;
    for (std::string method; words >> method;)
        names.append("numpy.random.")
            .append(method)
            .append(" ")
            .append(random_state)
            .append(".")
            .append(method)
            .append(" ");
    return {names, "self " + parameters, std::move(body)};
}

void for_each_in_order(Translator& translator, const Exprs& shape,
                       const std::function<void(const Exprs&)>& body) {
    Exprs at;
    const std::function<void()> nest = [&] {
        if (at.size() == shape.size()) {
            body(at);
            return;
        }
        translator.b.loop(0, shape[at.size()], [&](Expr index) {
            at.push_back(index);
            translator.b.append(translator.collect(nest).block);
            at.pop_back();
        });
    };
    nest();
}

Definitions numpy_random() {
    Definitions table{
        {"numpy.random.default_rng", "seed?", default_generator},
        {"numpy.random.Generator", "bit_generator", generator_of_bits},
        {"numpy.random.PCG64", "seed?", [](Call call) { return new_pcg64(call, bit_generator); }},
        {"numpy.random.RandomState", "seed?", new_random_state},
        of_random_state("seed", "seed?", reseed),
    };
    for (const auto part : {random_distributions, random_sampling})
        std::ranges::copy(part(), std::back_inserter(table));
    return table;
}

}  // namespace thalweg::python
