// A structured dtype, as the host describes it.
#pragma once

#include "frontends/python/value.h"

namespace thalweg::python {

struct RecordType {
    struct Field {
        std::string name;
        int64_t offset = 0;  // in bytes, as are the sizes
        int64_t size = 0;    // of one element
        std::vector<int64_t> shape;
        // A Dtype, the Object of a structured one, or None for what can only be copied, such as text.
        Value type;
        bool is_attribute = false;  // whether `records.name` means this field
    };

    Object dtype;  // the same for equal dtypes
    int64_t size = 0;
    // Its size divides every offset, and the size of every real number. It is a float only if all are.
    Scalar word = Scalar::U8;
    bool has_gaps = false;
    std::vector<Field> fields;
};

}  // namespace thalweg::python
