// A vector of plain values that keeps its first `Room` in itself, and so costs next to nothing to make.
#pragma once

#include <cstdlib>
#include <cstring>
#include <new>
#include <type_traits>

namespace thalweg::bindings {

template <class T, size_t Room>
    requires std::is_trivially_copyable_v<T>
class SmallVector {
public:
    // A defaulted constructor could clear the storage.
    SmallVector() : begin_(own()), end_(own()), limit_(own() + Room) {}
    SmallVector(const SmallVector&) = delete;
    SmallVector& operator=(const SmallVector&) = delete;
    ~SmallVector() {
        if (begin_ != own()) std::free(static_cast<void*>(begin_));
    }

    T* data() const { return begin_; }
    T* begin() const { return begin_; }
    T* end() const { return end_; }
    size_t size() const { return end_ - begin_; }
    bool empty() const { return begin_ == end_; }
    T& operator[](size_t position) const { return begin_[position]; }
    T& back() const { return end_[-1]; }

    // Adds that many items, which the caller must fill in, and returns the first.
    T* extend(size_t count) {
        if (count > static_cast<size_t>(limit_ - end_)) [[unlikely]]
            grow(2 * (size() + count));
        end_ += count;
        return end_ - count;
    }
    void push_back(T item) { *extend(1) = item; }
    T& emplace_back() { return *new (static_cast<void*>(extend(1))) T(); }
    void pop_back() { end_--; }
    void truncate(size_t count) { end_ = begin_ + count; }

private:
    static constexpr size_t item_bytes = sizeof(T);  // NOLINT(bugprone-sizeof-expression)

    T* own() { return reinterpret_cast<T*>(storage_); }

    [[gnu::noinline]] void grow(size_t room) {
        const size_t count = size();
        void* const memory = std::malloc(room * item_bytes);
        if (memory == nullptr) throw std::bad_alloc();
        std::memcpy(memory, static_cast<const void*>(begin_), count * item_bytes);
        if (begin_ != own()) std::free(static_cast<void*>(begin_));
        begin_ = static_cast<T*>(memory);
        end_ = begin_ + count;
        limit_ = begin_ + room;
    }

    T* begin_;
    T* end_;
    T* limit_;
    alignas(T) std::byte storage_[Room * item_bytes];  // NOLINT(modernize-avoid-c-arrays)
};

}  // namespace thalweg::bindings
