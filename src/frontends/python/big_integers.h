// Constant Python ints that i64 cannot hold, such as 2**64 and the multipliers of hash functions.
// They fold with other constants, and meet floats and uint64. Nothing is computed with them at run time.
#pragma once

#include "frontends/python/translator.h"

namespace thalweg::python {

// The result, if both are constant ints and one of them or the result is big.
std::optional<Value> fold_big_integers(Translator& translator, std::string_view name, const Value& left,
                                       const Value& right);
// The Python float or np.uint64 that stands for it beside a value of `type`.
Number big_integer_as(Translator& translator, const BigInteger& big, Scalar type);
// Where Python is certain to go past what compiled code can hold.
[[noreturn]] void leave_64_bits(Translator& translator);

}  // namespace thalweg::python
