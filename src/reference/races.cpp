#include "reference/races.h"

#include "reference/storage.h"

namespace thalweg::reference {

bool RaceDetector::admits(History& history, int64_t iteration, Access access) {
    const auto earlier = [&](int64_t first) { return first != 0 && first != iteration; };
    const auto note = [&](int64_t& first) { first = first == 0 ? iteration : first; };
    if (earlier(history.writer)) return false;
    switch (access.kind) {
        case Access::Kind::Read: note(history.reader); return !earlier(history.updater);
        case Access::Kind::Write:
            note(history.writer);
            return !earlier(history.reader) && !earlier(history.updater);
        case Access::Kind::Update: break;
    }
    if (history.updater == 0) history.combiner = access.combiner;
    note(history.updater);
    if (history.combiner != nullptr && *history.combiner != *access.combiner) history.combiner = nullptr;
    const bool any_order =
        history.combiner != nullptr && access.combiner->commutes && access.combiner->regroups;
    return !earlier(history.reader) && (any_order || !earlier(history.updater));
}

void RaceDetector::record(Name container, const void* address, uint64_t birth, Access access) {
    for (Map& map : maps_) {
        if (birth < map.start && !admits(map.histories[address], map.iteration, access)) {
            throw Violation(container, "has an element on which two iterations of the map over '" +
                                           map.index.text() + "' race");
        }
    }
}

}  // namespace thalweg::reference
