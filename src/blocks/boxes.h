// Boxes of integers, and the memory that holds a box of an array.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

namespace thalweg::blocks {

using Integers = std::vector<int64_t>;

// From `begin` up to, but without, `end`.
struct Range {
    int64_t begin = 0;
    int64_t end = 0;

    int64_t size() const { return end > begin ? end - begin : 0; }
    int64_t middle() const { return begin + (size() / 2); }
    bool operator==(const Range&) const = default;
};

// With no axes it has one point.
using Box = std::vector<Range>;

Box box_of(const Integers& shape);
Integers shape_of(const Box& box);
bool is_empty(const Box& box);
double volume(const Box& box);
Box intersection(Box a, const Box& b);
Box hull(Box a, const Box& b);
bool is_inside(const Box& inner, const Box& outer);
// Disjoint boxes that make up the rest of `outer`.
std::vector<Box> around(const Box& inner, Box outer);
// Keeps the boxes of a region apart, by replacing those that meet or touch with their hull.
void add_box(std::vector<Box>& region, Box box);
// In row-major order.
void for_each_point(const Box& box, const std::function<void(const Integers&)>& visitor);

struct Buffer {
    Box box;
    char* data = nullptr;  // the box's first element
    Integers strides;      // in elements
    int element_size = 1;
    std::shared_ptr<void> owner;

    // Row-major, with unspecified contents.
    static Buffer allocate(const Box& box, int element_size);
    char* at(const Box& part) const;
    bool has_dense_rows() const { return box.empty() || box.back().size() <= 1 || strides.back() == 1; }
    // Copies the elements that both hold.
    void copy_from(const Buffer& source) const;
    void fill(const void* element) const;
};

}  // namespace thalweg::blocks
