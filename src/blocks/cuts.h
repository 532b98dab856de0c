// How the borders of blocks pass from the arrays that a step reads to its loops, and on to what it writes.
// Any borders give the right result. These keep each task's work near one block of the arguments.
#pragma once

#include "blocks/step.h"

namespace thalweg::blocks {

// The places along an axis or a loop at which a block ends and another starts.
struct Cuts {
    Integers places;    // ascending
    size_t origin = 0;  // among the Origins, if there are places

    // With the two ends of the range.
    Integers ends(const Range& range) const;
};

// The ways in which the arguments' axes are cut.
struct Origin {
    size_t axis = 0;
    int64_t extent = 0;
    Integers places;

    bool operator==(const Origin&) const = default;
};

struct CutArray {
    Name name;
    Integers shape;
    std::vector<Cuts> axes;

    bool is_cut() const;
    int64_t longest_block(size_t axis) const;
};

// The step's operands are positions in `arrays`. Returns the cuts of each split loop.
std::vector<Cuts> cut_loops(const Step& step, const std::vector<CutArray>& arrays,
                            const std::vector<Origin>& origins);
void cut_targets(const Step& step, const std::vector<Cuts>& loops, std::vector<CutArray>& arrays,
                 const std::vector<Origin>& origins);
// Throws Inseparable if one iteration reaches across most of an axis that is cut.
void require_local(const Step& step, const std::vector<CutArray>& arrays);
// How much the step widens the halo of this operand, as a share of the widest that is worth computing twice.
double halo_share(const Step& step, size_t operand, const CutArray& array);

}  // namespace thalweg::blocks
