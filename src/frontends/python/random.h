// np.random. A draw is a call of C that writes to its generator's memory, so draws keep their order like any
// other writes. The functions are those of the NumPy that is running, except for RandomState's own, which it
// does not export: see runtime/random.
#pragma once

#include "array/foreign.h"
#include "frontends/python/functions.h"

namespace thalweg::python {

// The parts of numpy_random().
Definitions random_distributions();
Definitions random_sampling();

// A Generator or a RandomState.
struct Stream {
    using Argument = std::variant<Expr, Pointer>;

    Translator& translator;
    Array bits;  // starts with NumPy's bitgen_t
    // Only a RandomState has a runtime::random::Spare: an array, or else its address.
    std::optional<Argument> spare;
    Expr is_twister;

    // That of a method's `self`.
    explicit Stream(const Invocation& call);

    bool is_legacy() const { return spare.has_value(); }
    // The address of one of NumPy's functions, or of ours if its name starts with "thalweg".
    Expr address_of(const std::string& function) const;
    // Calls it with the bits, and then the other arguments.
    Expr call(const std::string& function, std::vector<Argument> arguments,
              std::optional<Scalar> result = {}) const;
    // NumPy's random_NAME, or for a RandomState, thalweg_legacy_NAME.
    Expr draw(const std::string& name, std::vector<Argument> arguments, Scalar result) const;
    // Room in which binomial draws keep what depends on their parameters.
    Pointer binomial_memory() const;
};

// Rows for a method, whose parameters leave out `self`. That of RandomState is also a function of np.random.
Definition of_generator(const std::string& method, const std::string& parameters,
                        decltype(Definition::body) body);
Definition of_random_state(const std::string& methods, const std::string& parameters,
                           decltype(Definition::body) body);

// Serial loops over the shape, in row-major order.
void for_each_in_order(Translator& translator, const Exprs& shape,
                       const std::function<void(const Exprs&)>& body);

// New arrays.
Array uniform_numbers(const Stream& stream, const Exprs& shape);
Array normal_numbers(const Stream& stream, const Exprs& shape);
// From 0 to below `count`, which is positive unless the shape is empty.
Array integers_below(const Stream& stream, Expr count, const Exprs& shape);

}  // namespace thalweg::python
