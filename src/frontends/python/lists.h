// A list that grows in a loop. Its items lie in an array with room to spare, which is doubled when full.
//
// It is a value like any other, and `name.append(x)` assigns a new one. That is right only while no other
// name refers to the list, which appendable_lists() sees to.
#pragma once

#include "frontends/python/subscripts.h"

namespace thalweg::python {

struct GrownList {
    Array items;  // numbers of several types are held in one that suits them all
    // The types that the numbers have. With several, `kinds` says which each is.
    std::vector<Dtype> types;
    std::optional<Array> kinds;
};

// Without the spare room. Nothing for any other value.
std::optional<GrownList> as_grown_list(const Value& value);
// `list` is such a list or a plain one. An array is copied, so it must be one that nothing else refers to.
Value appended(Translator& translator, const Value& list, const Value& item);

Items items_of(Translator& translator, const GrownList& list);
Value get_item(Translator& translator, const GrownList& list, const Value& key);

}  // namespace thalweg::python
