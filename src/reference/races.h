// Finds maps that are not maps: two iterations whose accesses to one address do not commute.
#pragma once

#include <unordered_map>
#include <vector>

#include "ir/program.h"

namespace thalweg::reference {

struct Access {
    enum class Kind : uint8_t { Read, Write, Update };

    Kind kind = Kind::Read;
    const Combiner* combiner = nullptr;  // of an update
};

class RaceDetector {
public:
    // Memory born at `now` or later belongs to one iteration.
    void enter_map(Name index, uint64_t now) { maps_.push_back({index, now}); }
    void next_iteration() { maps_.back().iteration++; }
    void leave_map() { maps_.pop_back(); }
    // Throws a Violation if this races with an earlier iteration of an enclosing map.
    void record(Name container, const void* address, uint64_t birth, Access access);

private:
    // The first iteration to do each thing, or 0. Iterations run one after another, so any that
    // is not the current one is an earlier one.
    struct History {
        int64_t reader = 0;
        int64_t writer = 0;
        int64_t updater = 0;
        const Combiner* combiner = nullptr;  // of all the updates; null if they differ
    };

    struct Map {
        Name index;
        uint64_t start = 0;
        int64_t iteration = 0;
        std::unordered_map<const void*, History> histories;
    };

    static bool admits(History& history, int64_t iteration, Access access);

    std::vector<Map> maps_;
};

}  // namespace thalweg::reference
