// A list that changes in a loop. Its items lie in an array with room to spare, which is enlarged when full.
// A list of tuples is one such list for each of their members.
//
// It is a value like any other, and `name.append(x)` assigns a new one. That is right only while no other
// name refers to the list, which changeable_lists() sees to.
#pragma once

#include "frontends/python/subscripts.h"

namespace thalweg::python {

struct GrownList {
    Array items;  // numbers of several types are held in one that suits them all
    // The types that the numbers have. With several, `kinds` says which each is.
    std::vector<Dtype> types;
    std::optional<Array> kinds;
};

// Without the spare room. Nothing for a list of tuples or any other value.
std::optional<GrownList> as_grown_list(const Value& value);
// The lists that a list of tuples is made of, or else none.
Values columns_of(const Value& value);
bool is_grown(const Value& value);
// A plain list of numbers, or of like tuples of them, in that form. Any other value stays as it is.
Value ready_to_change(Translator& translator, const Value& value);
// `[item] * count`.
Value repeated(Translator& translator, const Number& item, Expr count);

// A list over a vector that nothing else refers to, whose numbers have this type.
Value list_over(const Array& items, const Dtype& type);
// These take a list that is_grown(), and positions that are in it.
Value permuted(Translator& translator, const Value& list, const Array& positions);
Value replaced_item(Translator& translator, const Value& list, Expr position, const Value& item);

// These take such a list or a plain one. An array is copied, so nothing else may refer to it.
Value appended(Translator& translator, const Value& list, const Value& item);
Value with_item(Translator& translator, const Value& list, const Value& key, const Value& item);
// The list after a call of pop, insert, extend, reverse or clear, and the call's result.
std::pair<Value, Value> after_method(Translator& translator, const Value& list, const std::string& method,
                                     const Values& arguments);

// A variable whose list changes its length keeps the storage in slots of its own, which are written only when
// the storage moves. What crosses joins is then the parked list: its length and capacity.
struct Slots {
    // Declared once for the function: a slot, or with an extent, a vector.
    std::function<Container(const std::string& key, Scalar type, Expr extent)> container;
    // Whether the variable's earlier lists are gone, so that a new one may start in the same memory.
    bool reuses = false;
};
// Any other value stays as it is. What is in the slots already, as `before`, is not stored again.
Value parked(Translator& translator, const Value& value, const Slots& slots, const Value& before = {});
Value unparked(Translator& translator, const Value& value, const Slots& slots);
// appended() and `pop` from one parked list to the next.
Value append_parked(Translator& translator, const Value& list, const Value& item, const Slots& slots);
std::pair<Value, Value> pop_parked(Translator& translator, const Value& list, const Values& arguments,
                                   const Slots& slots);

// np.array of a list, whose dtype depends on the types that are in it at run time.
Value array_of_any_type(Translator& translator, const Value& list);
// These take a list that is_grown().
Items items_of_list(Translator& translator, const Value& list);
Value get_list_item(Translator& translator, const Value& list, const Value& key);
Array array_of_list(Translator& translator, const Value& list, std::optional<Scalar> dtype);

}  // namespace thalweg::python
