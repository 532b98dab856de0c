// `object[key]`, read and written, and the items that a loop over an object sees.
#pragma once

#include "frontends/python/translator.h"

namespace thalweg::python {

Value get_item(Translator& translator, const Value& object, const Value& key);
void set_item(Translator& translator, const Value& object, const Value& key, const Value& value);
Indices to_indices(Translator& translator, const Array& array, const Value& key);
// One whose bounds are not all integers indexes nothing but np.mgrid and its kin.
Value make_slice(Translator& translator, const Values& bounds);
// The start, stop and step of either kind, or nothing if the value is no slice.
Values bounds_of_slice(const Value& value);

// No more items than this are translated one by one.
constexpr int64_t max_unrolled = 256;

struct Items {
    Expr count;
    std::function<Value(Expr)> at;
    bool is_unrolled = false;  // `at` takes only constants, as its values may differ in type
};

// These take no Choice.
Items items_of(Translator& translator, const Value& iterable);
// Runs `step` on the value so far and each item from the `first` on, in order.
Value fold_items(Translator& translator, const Items& items, int64_t first, const Value& initial,
                 const std::function<Value(const Value&, const Value&)>& step);
// Serial loops over a shape, nested by `order`.
void for_each_index(Translator& translator, const Exprs& shape, const Order& order,
                    const std::function<void(const Exprs&)>& body);
// np.fromiter.
Array vector_of_items(Translator& translator, const Items& items, Scalar type);
// np.array of items that are computed in a loop.
Array gather_items(Translator& translator, const Items& items, std::optional<Scalar> dtype);
// All the items, whose number must be known now; or, given `count`, is checked to be that.
Values unpack(Translator& translator, const Value& iterable, std::optional<int64_t> count = {});

}  // namespace thalweg::python
