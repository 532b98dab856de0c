#include "targets/gpu/products/instructions.h"

#include <algorithm>
#include <array>
#include <mutex>

namespace thalweg::gpu {
namespace {

std::string verify_copy(const LibraryOperands& operands) {
    const std::vector<Container>& arrays = operands.containers;
    if (arrays.size() != 4 ||
        operands.arguments.size() != arguments_before_subscripts + arrays[3].shape.size())
        return "it has the wrong number of operands";
    const int bytes = size_of(arrays[0].type.scalar);
    const bool suits = arrays[0].space == Space::Shared && arrays[0].shape.size() == 1 &&
                       arrays[0].type == arrays[3].type && (bytes == 4 || bytes == 8);
    return suits ? "" : "it copies 4 or 8 bytes into a vector in shared memory";
}

void expand_copy(Builder& b, const LibraryOperands& operands) {
    const Container& tile = operands.containers[0];
    const Exprs& arguments = operands.arguments;
    const Exprs slot{arguments[0], arguments[1]};
    const Exprs subscripts(arguments.begin() + arguments_before_subscripts, arguments.end());
    constexpr int spoilt = 77;
    b.store(operands.containers[1](slot),
            load(operands.containers[3].name, tile.type, subscripts, arguments[3]));
    b.store(operands.containers[2](slot), arguments[2]);
    b.store(tile({arguments[2]}), integer(tile.type, spoilt));
}

std::string verify_wait(const LibraryOperands& operands) {
    const bool suits = operands.containers.size() == 3 && operands.arguments.size() == 1 &&
                       operands.containers[1].shape.size() == 2;
    return suits ? "" : "it takes a tile, the slots of its copies and a thread";
}

void expand_wait(Builder& b, const LibraryOperands& operands) {
    const Container& values = operands.containers[1];
    b.loop(0, values.shape[1], [&](Expr slot) {
        const Exprs own{operands.arguments[0], slot};
        b.store(operands.containers[0]({operands.containers[2](own)}), values(own));
    });
}

std::string verify_mma(const LibraryOperands& operands) {
    const std::vector<Container>& arrays = operands.containers;
    const Mma* mma = arrays.size() == 3 ? mma_for(arrays[1].type.scalar) : nullptr;
    if (mma == nullptr || arrays[0].type != mma->sum || arrays[2].type != mma->operand)
        return "there is no instruction for its types";
    const Exprs& left = arrays[1].shape;
    const Exprs& right = arrays[2].shape;
    const bool suits = left.size() == 4 && right.size() == 4 && left[0] % mma_lanes == Expr(0) &&
                       left[3] == Expr(mma->left_elements()) &&
                       right == Exprs{left[0], left[1], right[2], mma->right_elements()} &&
                       arrays[0].shape == Exprs{left[0], left[2] * mma->octets, right[2] * 2};
    return suits ? "" : "its fragments have the wrong shapes";
}

// To 10 bits after the point, with ties away from zero.
Expr as_tf32(Expr value) {
    const Expr bits = apply(Op::Bitcast, {value}, Scalar::U32) + integer(Scalar::U32, 0x1000);
    return select(ne(value, value), value,
                  apply(Op::Bitcast, {bits & integer(Scalar::U32, ~0x1fff)}, Scalar::F32));
}

// The elements that hold row `row` and column `column` of a warp's operands, at `place` of the depth. These
// are written apart from Mma's functions, from the manual's tables, so that each checks the other.
struct Holder {
    Expr lane;
    Expr element;
};

Holder left_holder(Scalar type, Expr row, Expr place) {
    const Expr group = (row % 8) * 4;
    if (type == Scalar::F64) return {group + place, 0};
    if (type == Scalar::F32) return {group + (place % 4), (row / 8) + (2 * (place / 4))};
    return {group + (place % 8 / 2), (place % 2) + (2 * (row / 8)) + (4 * (place / 8))};
}

Holder right_holder(Scalar type, Expr column, Expr place) {
    if (!is_half(type)) return {(column * 4) + (place % 4), place / 4};
    return {(column * 4) + (place % 8 / 2), (place % 2) + (2 * (place / 8))};
}

void expand_mma(Builder& b, const LibraryOperands& operands) {
    const Container& sums = operands.containers[0];
    const Container& left = operands.containers[1];
    const Mma& mma = *mma_for(left.type.scalar);
    const auto widened = [&](Expr value) {
        return mma.operand == Scalar::F32 ? as_tf32(value) : cast(mma.sum, value);
    };
    b.maps(sums.shape, [&](const Exprs& at) {
        const Expr lane = b.let(at[0] % mma_lanes, "lane");
        const Expr row = b.let((lane / 4) + (8 * (at[1] % mma.octets)), "row");
        const Expr column = b.let((2 * (lane % 4)) + (at[2] % 2), "column");
        b.loop(0, left.shape[1], [&](Expr step) {
            b.loop(0, mma.depth(), [&](Expr place) {
                const auto held = [&](const Container& fragments, Expr piece, const Holder& holder) {
                    return widened(
                        b.let(fragments({at[0] - lane + holder.lane, step, piece, holder.element})));
                };
                const Expr x = held(left, at[1] / mma.octets, left_holder(mma.operand, row, place));
                const Expr y =
                    held(operands.containers[2], at[2] / 2, right_holder(mma.operand, column, place));
                b.store(sums(at), apply(Op::Fma, {x, y, sums(at)}));
            });
        });
    });
}

}  // namespace

const Mma* mma_for(Scalar operand) {
    static const std::array<Mma, 4> shapes{{{Scalar::F64, Scalar::F64, 1, 1, 1},
                                            {Scalar::F32, Scalar::F32, 2, 1, 2},
                                            {Scalar::F16, Scalar::F32, 2, 2, 2},
                                            {Scalar::BF16, Scalar::F32, 2, 2, 2}}};
    const auto* const found = std::ranges::find(shapes, operand, &Mma::operand);
    return found == shapes.end() ? nullptr : found;
}

void register_instructions() {
    static std::once_flag once;
    std::call_once(once, [] {
        const auto writes_first = [](size_t position) { return position == 0; };
        register_library_node(
            {Name("copy_async"), verify_copy, [](size_t position) { return position < 3; }, expand_copy});
        register_library_node({Name("wait_for_copies"), verify_wait, writes_first, expand_wait});
        register_library_node({Name("mma"), verify_mma, writes_first, expand_mma});
    });
}

}  // namespace thalweg::gpu
