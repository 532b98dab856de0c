// The arrays that a wavefront copies into buffers, tile by tile, and what its copies must respect.
#pragma once

#include "schedule/diagonals.h"

namespace thalweg::schedule {

// Uses that are further apart do not share a buffer.
constexpr int64_t widest_halo = 8;

struct StripUse : Neighbour {
    Expr element;
    int64_t step = 0;  // how many steps later its row comes to its column
    bool writes = false;
};

// The least and greatest offsets of some uses.
struct StripReach {
    Interval rows;
    Interval columns;
    Interval steps;

    static StripReach of(const std::vector<StripUse>& uses);
};

// Neighbouring uses of one plane of an array.
struct StripTable {
    Container array;
    std::vector<StripUse> uses;
    // Whether the copies touch no element that the loops did not, and write none that they only read.
    bool is_exact = false;
    // Whether each element that a tile writes is written before it is read.
    bool is_overwritten = false;
    // Whether it is a parameter's, and the loops may skip elements among those that they write.
    bool copies_only_changes = false;

    std::vector<StripUse> stores() const;
};

// Those that gain from a buffer and may have one. `body` is straight, and has plain subscripts.
std::vector<StripTable> tables_to_buffer(const Site& site, Expr row, Expr column, const Block& body,
                                         int64_t lag);

}  // namespace thalweg::schedule
