// How objects cross a Join.
//
// A field of an older object crosses as one more variable. An object that was made on the way crosses as a
// value, and is made anew on the other side, so that two paths or two iterations give one type.
#pragma once

#include "frontends/python/world.h"

namespace thalweg::python {

class HeapJoin {
public:
    explicit HeapJoin(Translator& translator);

    // Back to the objects as they were when this was made.
    void rewind() const { translator_.world->heap = before_; }
    bool is_unchanged() const { return places_.empty(); }

    // A path arrives. Returns its heap, in a form that outlives the path.
    Heap arrive();
    // What must be carried from such a path: the values, then the fields that any path has changed.
    Values packed(const Values& values, const Heap& heap) const;
    // Takes that on the other side, sets the heap, and gives back the values.
    Values unpacked(const Values& carried) const;

private:
    bool is_young(size_t id) const {
        return id >= first_young_ && !translator_.world->instances[id].is_given();
    }
    void note_changes(size_t id, const Heap& heap);
    Value pack(const Value& value, const Heap& heap, std::set<size_t>& seen) const;
    Value unpack(const Value& value) const;

    Translator& translator_;
    Heap before_;
    size_t first_young_;
    std::vector<std::pair<size_t, Value>> places_;
    bool mixes_orders_ = false;
};

}  // namespace thalweg::python
