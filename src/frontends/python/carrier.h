// The registers and slots in which one variable crosses a join.
#pragma once

#include "frontends/python/translator.h"

namespace thalweg::python {

struct Carrier {
    // One type that it can have.
    struct Case {
        Value model;
        bool is_fixed = false;       // the very same value on every path that has this type
        std::vector<Carrier> items;  // of a tuple, range or slice
        Exprs extents;               // of an array: null where they differ
        bool is_dense = false;
        bool has_unit_stride = false;

        Container slot;
        Exprs extent_registers;
        Exprs stride_registers;
    };

    std::optional<Value> fixed;  // the very same value on every path
    std::vector<Case> cases;
    Exprs registers;  // the case's position, if there are several; then one for each type of number
};

// What a plan takes to vary even if it is the same in all the examples.
enum class Varies : uint8_t { Nothing, Numbers, NumbersAndArrays };

// The least that carries each of the values. What `outer_names` has issued is in scope on all paths.
Carrier plan_carrier(Translator& translator, const Values& values, const NameSource& outer_names,
                     Varies varies);
bool is_same_plan(const Carrier& a, const Carrier& b);

void declare_carrier(Translator& translator, Carrier& carrier, const std::string& hint);
void store_carrier(Translator& translator, const Carrier& carrier, const Value& value);
Value load_carrier(Translator& translator, const Carrier& carrier);

// Numbers that are computed already need no registers: they are selected.
Value select_numbers(Translator& translator, Expr condition, const Value& then, const Value& otherwise);

// Any value as a Choice, of one case if need be.
Choice as_choice(const Value& value);

}  // namespace thalweg::python
