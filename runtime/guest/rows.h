// Arrays whose rows are reached through tables of pointers.
#pragma once

#include "runtime/guest/spans.h"

namespace thalweg::runtime {

// What was found in the tables of one call. The kernel reads its rows' places from here.
class Rows {
public:
    explicit Rows(Spans spans) : spans_(spans) {}
    Rows(const Rows&) = delete;
    Rows& operator=(const Rows&) = delete;
    ~Rows();

    // Reads the tables and fills in the arrays' cells. False if a table or a row cannot be read, an entry
    // differs from what was expected, or something that is written meets a row or a table.
    bool find();

private:
    Spans spans_;
    void* memory_ = nullptr;
};

// Of all the rows, if there are not too many to follow.
size_t bytes_in_rows(Spans spans);

}  // namespace thalweg::runtime
