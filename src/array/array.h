// An array while a program is being built: a container, and how its own axes step through it.
// Slicing, transposing and broadcasting only change that map, so they cost nothing at run time and
// the analyses see plain subscripts of the original container.
#pragma once

#include <vector>

#include "array/context.h"

namespace thalweg::array {

// Axes from the slowest in memory to the fastest.
using Order = std::vector<int>;

enum class Writability : uint8_t {
    Writable,
    ReadOnly,
    SelfOverlapping,  // writable, but several elements may share memory
};

struct Array {
    // One subscript of the container: offset + step * index[axis], or just offset if axis is -1.
    struct Subscript {
        Expr offset = 0;
        Expr step = 1;
        int axis = -1;

        bool operator==(const Subscript&) const = default;
    };

    Container memory;
    std::vector<Subscript> subscripts;
    Exprs shape;
    Order order;
    Writability writability = Writability::Writable;
    bool is_view = false;  // as opposed to the very array that was passed in or allocated

    // All of a container.
    static Array of(const Container& container, Order order = {});

    Scalar type() const { return memory.type.scalar; }
    int rank() const { return static_cast<int>(shape.size()); }
    Expr size() const { return product(shape); }
    // The element, as a load or a place.
    Expr operator()(const Exprs& indices) const;
    Exprs strides() const;
    // Whether stepping along the axis can reach other elements.
    bool varies_along(int axis) const;

    bool operator==(const Array&) const = default;
};

Order row_major(int rank);
Order column_major(int rank);

// The order of a new array that is laid out like this one.
Order order_like(const Array& array);

// An axis counted from either end, as a position. Raises AxisError.
int normalise_axis(Context& context, int64_t axis, int rank);
// "(2,3)" with each extent as a placeholder for a Check; the extents are added to `details`.
std::string describe_shape(const Exprs& shape, Exprs& details);

Array allocate(Context& context, Scalar type, const Exprs& shape, const Order& order = {});
// A container with exactly the array's shape and elements, for a library node or a slot.
Container as_container(Context& context, const Array& array);
// The array that starts where `slot` refers to.
Array view_of_slot(Context& context, const Container& slot, const Exprs& shape, const Exprs& strides,
                   const Order& order);
// When the array is dense in this order. Axes of one element may have any stride.
Expr is_dense(const Array& array, const Order& order);

}  // namespace thalweg::array
