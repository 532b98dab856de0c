#include "blocks/boxes.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "runtime/memory.h"

namespace thalweg::blocks {
namespace {

bool touch(const Box& a, const Box& b) {
    for (size_t axis = 0; axis < a.size(); axis++) {
        if (a[axis].end < b[axis].begin || b[axis].end < a[axis].begin) return false;
    }
    return true;
}

void copy_axis(const Buffer& target, char* to, const Buffer& source, const char* from, const Box& box,
               size_t axis) {
    const int size = target.element_size;
    if (axis == box.size()) {
        std::memcpy(to, from, size);
    } else if (axis + 1 == box.size() && target.strides[axis] == 1 && source.strides[axis] == 1) {
        std::memcpy(to, from, size * box[axis].size());
    } else {
        for (int64_t i = 0; i < box[axis].size(); i++) {
            copy_axis(target, to + (i * target.strides[axis] * size), source,
                      from + (i * source.strides[axis] * size), box, axis + 1);
        }
    }
}

}  // namespace

Box box_of(const Integers& shape) {
    Box box;
    for (const int64_t extent : shape) box.push_back({0, extent});
    return box;
}

Integers shape_of(const Box& box) {
    Integers shape;
    for (const Range& range : box) shape.push_back(range.size());
    return shape;
}

bool is_empty(const Box& box) {
    return std::ranges::any_of(box, [](const Range& range) { return range.size() == 0; });
}

double volume(const Box& box) {
    double points = 1;
    for (const Range& range : box) points *= static_cast<double>(range.size());
    return points;
}

Box intersection(Box a, const Box& b) {
    for (size_t axis = 0; axis < a.size(); axis++)
        a[axis] = {std::max(a[axis].begin, b[axis].begin), std::min(a[axis].end, b[axis].end)};
    return a;
}

Box hull(Box a, const Box& b) {
    if (is_empty(a)) return b;
    if (is_empty(b)) return a;
    for (size_t axis = 0; axis < a.size(); axis++)
        a[axis] = {std::min(a[axis].begin, b[axis].begin), std::max(a[axis].end, b[axis].end)};
    return a;
}

bool is_inside(const Box& inner, const Box& outer) {
    return intersection(inner, outer) == inner;
}

std::vector<Box> around(const Box& inner, Box outer) {
    std::vector<Box> rest;
    for (size_t axis = 0; axis < outer.size(); axis++) {
        const Range whole = outer[axis];
        for (const Range side : {Range{whole.begin, inner[axis].begin}, Range{inner[axis].end, whole.end}}) {
            outer[axis] = side;
            if (side.size() > 0) rest.push_back(outer);
        }
        outer[axis] = inner[axis];
    }
    return rest;
}

void add_box(std::vector<Box>& region, Box box) {
    if (is_empty(box)) return;
    while (true) {
        const auto met = std::ranges::find_if(region, [&](const Box& other) { return touch(box, other); });
        if (met == region.end()) break;
        box = hull(box, *met);
        region.erase(met);
    }
    region.push_back(std::move(box));
}

void for_each_point(const Box& box, const std::function<void(const Integers&)>& visitor) {
    if (is_empty(box)) return;
    Integers point;
    for (const Range& range : box) point.push_back(range.begin);
    while (true) {
        visitor(point);
        size_t axis = box.size();
        for (; axis > 0 && ++point[axis - 1] == box[axis - 1].end; axis--)
            point[axis - 1] = box[axis - 1].begin;
        if (axis == 0) return;
    }
}

Buffer Buffer::allocate(const Box& box, int element_size) {
    const Integers shape = shape_of(box);
    const std::vector<long long> extents(shape.begin(), shape.end());
    void* memory = runtime::allocate_array(element_size, std::ssize(extents), extents.data());
    if (memory == nullptr) throw std::bad_alloc();
    Integers strides(box.size(), 1);
    for (size_t axis = box.size(); axis > 1; axis--) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
    return {box, static_cast<char*>(memory), strides, element_size, {memory, runtime::release}};
}

char* Buffer::at(const Box& part) const {
    int64_t offset = 0;
    for (size_t axis = 0; axis < box.size(); axis++)
        offset += (part[axis].begin - box[axis].begin) * strides[axis];
    return data + (offset * element_size);
}

void Buffer::copy_from(const Buffer& source) const {
    const Box shared = intersection(box, source.box);
    if (!is_empty(shared)) copy_axis(*this, at(shared), source, source.at(shared), shared, 0);
}

void Buffer::fill(const void* element) const {
    copy_from(
        {box, const_cast<char*>(static_cast<const char*>(element)), Integers(box.size()), element_size});
}

}  // namespace thalweg::blocks
