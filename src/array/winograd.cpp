// The result is cut into square tiles. A tile of m results along an axis depends on m + 2 inputs and 3 taps,
// which are evaluated as polynomials at m + 2 points, multiplied, and interpolated. For each pair of points,
// the sum over the channels is a matrix product:
//
//     products[point][tile, filter] = inputs[point][tile, channel] @ weights[point][channel, filter]
#include "array/winograd.h"

#include <algorithm>

#include "array/formulas.h"
#include "array/merged_axes.h"
#include "array/products.h"
#include "array/views.h"

namespace thalweg::array {
namespace {

constexpr int taps = 3;
// With fewer channels, the transforms cost more than the products save.
constexpr int64_t fewest_channels = 16;
// Each weight is transformed at every call, which needs this many tiles to repay it.
constexpr int64_t fewest_tiles = 16;
// Transformed weights beyond this size are made in blocks, and used while they are in the cache.
constexpr int64_t most_shared_weight_bytes = 3 << 20;
constexpr int64_t filters_in_block = 32;
constexpr int64_t channels_in_block = 128;
// The weights of so many channels are turned at once, within the nearest cache.
constexpr int64_t channels_in_turn = 16;
constexpr int64_t block_bytes = 600 << 10;

// Tiles of 4 use 0, infinity and these with both signs. They lose fewer digits than the usual 1 and 2.
constexpr double low = 0.625;
constexpr double high = 1.5;

Expr times(double factor, Expr value) {
    return number(value.type(), factor) * value;
}

Exprs evaluate_inputs(const Exprs& d) {
    if (d.size() == 4) return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]};
    const auto end = [&](int first) {
        return times(low * low * high * high, d[first]) - times((low * low) + (high * high), d[first + 2]) +
               d[first + 4];
    };
    Exprs values{end(0)};
    for (const auto& [point, other] : {std::pair{low, high}, std::pair{high, low}}) {
        const Expr even = d[4] - times(other * other, d[2]);
        const Expr odd = times(point, d[3] - times(other * other, d[1]));
        values.insert(values.end(), {even + odd, even - odd});
    }
    values.push_back(end(1));
    return values;
}

Exprs evaluate_taps(const Exprs& g, int tile) {
    if (tile == 2) {
        const Expr even = times(0.5, g[0] + g[2]);
        return {g[0], even + times(0.5, g[1]), even - times(0.5, g[1]), g[2]};
    }
    Exprs values{times(1 / (low * low * high * high), g[0])};
    for (const auto& [point, other] : {std::pair{low, high}, std::pair{high, low}}) {
        const double scale = 1 / (2 * point * point * ((point * point) - (other * other)));
        const Expr even = times(scale, g[0]) + times(scale * point * point, g[2]);
        const Expr odd = times(scale * point, g[1]);
        values.insert(values.end(), {even + odd, even - odd});
    }
    values.push_back(g[2]);
    return values;
}

Exprs interpolate(const Exprs& m) {
    if (m.size() == 4) return {m[0] + m[1] + m[2], m[1] - m[2] + m[3]};
    const Exprs sums{m[1] + m[2], m[3] + m[4]};
    const Exprs gaps{m[1] - m[2], m[3] - m[4]};
    return {m[0] + sums[0] + sums[1], times(low, gaps[0]) + times(high, gaps[1]),
            times(low * low, sums[0]) + times(high * high, sums[1]),
            times(low * low * low, gaps[0]) + times(high * high * high, gaps[1]) + m[5]};
}

using Square = std::vector<Exprs>;

// Applies a transform down the columns of a square, and then along its rows.
Square on_both_axes(Builder& b, int side, const std::function<Expr(int, int)>& element,
                    const std::function<Exprs(const Exprs&)>& transform) {
    Square rows;
    for (int column = 0; column < side; column++) {
        Exprs line;
        for (int row = 0; row < side; row++) line.push_back(element(row, column));
        line = transform(line);
        rows.resize(line.size());
        for (size_t row = 0; row < line.size(); row++) rows[row].push_back(b.let(line[row]));
    }
    for (Exprs& row : rows) row = transform(row);
    return rows;
}

Expr tiles_along(Expr extent, int tile) {
    return (extent + (tile - 1)) / tile;
}

Expr count_tiles(const Exprs& shape, int tile) {
    return shape[0] * tiles_along(shape[2], tile) * tiles_along(shape[3], tile);
}

// A size that is not known yet is taken to be large.
bool has_enough_tiles(const Exprs& shape, int tile) {
    return as_integer(count_tiles(shape, tile)).value_or(fewest_tiles) >= fewest_tiles;
}

class Winograd {
public:
    Winograd(Context& context, const Array& input, const Array& filters, const Slides& slides,
             const Exprs& shape)
        : context_(context),
          b_(context.b),
          input_(input),
          filters_(filters),
          slides_(slides),
          tile_(has_enough_tiles(shape, 4) ? 4 : 2),
          side_(tile_ + taps - 1),
          down_(context.index(tiles_along(shape[2], tile_))),
          across_(context.index(tiles_along(shape[3], tile_))),
          tiles_(context.index(shape[0] * down_ * across_)),
          // Whole tiles, so that none needs a mask.
          result_(allocate(context, input.type(), {shape[0], shape[1], down_ * tile_, across_ * tile_},
                           channels_last(4))) {}

    Array run() {
        context_.bundle([&] {
            if (!context_.facts.equal(input_.strides()[1], 1))
                input_ = copy(context_, input_, input_.type(), channels_last(4));
            is_finite_ = b_.declare_register(Scalar::Bool, "finite");
            b_.store(is_finite_, boolean(true));
            emit_blocks();
            context_.check(context_.let(is_finite_), "FloatingPointError",
                           "a convolution met a number that is not finite");
        });
        return result_;
    }

private:
    struct Part {
        Expr first;
        Expr count;
    };

    void emit_blocks() {
        const Part all_tiles{0, tiles_};
        const Part all_channels{0, filters_.shape[1]};
        const Part all_filters{0, filters_.shape[0]};
        const int64_t channels = *as_integer(filters_.shape[1]);
        const int64_t filters = *as_integer(filters_.shape[0]);
        const int64_t bytes = int64_t{side_} * side_ * size_of(input_.type());
        if (bytes * channels * filters > most_shared_weight_bytes) {
            const Array inputs = transform_inputs(all_tiles);
            for_each_block(all_filters, filters_in_block, Level::Map, [&](const Part& some) {
                const Array products = allocate_points(tiles_, some.count);
                for_each_block(all_channels, channels_in_block, Level::Serial, [&](const Part& own) {
                    add_products(products, narrow(inputs, 2, own.first, own.count),
                                 transform_weights(own, some), eq(own.first, 0));
                });
                finish(products, all_tiles, some);
            });
            return;
        }
        const Array weights = transform_weights(all_channels, all_filters);
        const int64_t tiles = std::max<int64_t>(block_bytes / (bytes * (channels + filters)) / 8 * 8, 32);
        for_each_block(all_tiles, tiles, Level::Map, [&](const Part& some) {
            finish(multiply(transform_inputs(some), weights), some, all_filters);
        });
    }

    void for_each_block(const Part& all, int64_t size, Level level,
                        const std::function<void(const Part&)>& body) {
        const auto emit = [&](Expr block) {
            const Expr rest = min(all.count - (block * size), size);
            const bool is_even = all.count % size == Expr(0);
            b_.append(
                context_.collect([&] { body({block * size, is_even ? size : context_.let(rest)}); }).block);
        };
        b_.loop(0, context_.index((all.count + (size - 1)) / size), emit, level);
    }

    // The batch, the channel, and the first row and column.
    Exprs corner_of(Expr tile, Expr channel) {
        return {b_.let(tile / (down_ * across_), "image"), channel,
                b_.let(tile / across_ % down_ * tile_, "top"), b_.let(tile % across_ * tile_, "left")};
    }

    // The spare elements keep the points out of each other's cache sets.
    Array allocate_points(Expr rows, Expr columns) {
        const int64_t line = 64 / size_of(input_.type());
        const Array flat = allocate(context_, input_.type(), {side_ * side_, (rows * columns) + line});
        const Container view{context_.names.fresh("points"),
                             flat.memory.type,
                             {side_ * side_, rows, columns},
                             {flat.memory.strides[0], columns, 1}};
        context_.emit(View{view, flat.memory.name, 0});
        return Array::of(view);
    }

    void store_points(const Array& target, const Square& square, Expr row, Expr column) {
        for (int point = 0; point < side_ * side_; point++)
            b_.store(target({point, row, column}), square[point / side_][point % side_]);
    }

    Array transform_inputs(const Part& tiles) {
        const Array inputs = allocate_points(tiles.count, input_.shape[1]);
        b_.map(tiles.count, [&](Expr tile) {
            const Exprs corner = corner_of(tiles.first + tile, 0);
            b_.map(input_.shape[1], [&](Expr channel) {
                const auto element = [&](int row, int column) {
                    const auto [value, is_inside] =
                        clamped(input_, {corner[0], channel, slides_[0].position(corner[2], row),
                                         slides_[1].position(corner[3], column)});
                    return select(is_inside, value, number(value.type(), 0));
                };
                store_points(inputs, on_both_axes(b_, side_, element, evaluate_inputs), tile, channel);
            });
        });
        return inputs;
    }

    // Some of the filters, in memory that runs across them. Where the rest of a filter is dense, this is a
    // plain transposition. The spare row keeps it from being fused into its reader, which would then gather.
    Array turned(const Array& some) {
        Order rest = some.order;
        std::erase(rest, 0);
        const Groups groups{{0}, rest};
        MergedAxes axes(context_);
        const Array matrix = axes.merge(some, groups);
        const Array room =
            allocate(context_, some.type(), {matrix.shape[0], matrix.shape[1] + 1}, column_major(2));
        const Array copied = narrow(room, 1, 0, matrix.shape[1]);
        b_.maps(matrix.shape, [&](const Exprs& at) { b_.store(copied(at), matrix(at)); });
        return axes.split(copied, groups, some.shape);
    }

    Array transform_weights(const Part& channels, const Part& filters) {
        const Array weights = allocate_points(channels.count, filters.count);
        const Array own = narrow(filters_, 0, filters.first, filters.count);
        for_each_block(channels, channels_in_turn, Level::Map, [&](const Part& some) {
            const Array source = turned(narrow(own, 1, channels.first + some.first, some.count));
            b_.maps({some.count, filters.count}, [&](const Exprs& at) {
                const auto tap = [&](int row, int column) { return source({at[1], at[0], row, column}); };
                const auto evaluate = [&](const Exprs& line) { return evaluate_taps(line, tile_); };
                store_points(weights, on_both_axes(b_, taps, tap, evaluate), some.first + at[0], at[1]);
            });
        });
        return weights;
    }

    void add_products(const Array& products, const Array& inputs, const Array& weights, Expr is_first) {
        b_.maps(products.shape, [&](const Exprs& at) {
            const Expr sum = sum_of_products(b_, {inputs.shape[2]}, [&](const Exprs& channel) {
                return inputs({at[0], at[1], channel[0]}) * weights({at[0], channel[0], at[2]});
            });
            b_.store(products(at), select(is_first, sum, products(at) + sum));
        });
    }

    Array multiply(const Array& inputs, const Array& weights) {
        const Array products = allocate_points(inputs.shape[1], weights.shape[2]);
        b_.map(side_ * side_, [&](Expr point) {
            std::vector<Name> matrices;
            for (const Array* each : {&products, &inputs, &weights})
                matrices.push_back(as_container(context_, pick(*each, 0, point)).name);
            b_.emit(Library{Name("matmul"), {}, matrices});
        });
        return products;
    }

    void finish(const Array& products, const Part& tiles, const Part& filters) {
        b_.map(tiles.count, [&](Expr tile) {
            const Exprs corner = corner_of(tiles.first + tile, 0);
            b_.map(filters.count, [&](Expr filter) {
                const auto element = [&](int row, int column) {
                    return products({(row * side_) + column, tile, filter});
                };
                Square values = on_both_axes(b_, side_, element, interpolate);
                for (int row = 0; row < tile_; row++) {
                    for (int column = 0; column < tile_; column++) {
                        values[row][column] = b_.let(values[row][column]);
                        b_.store(
                            result_({corner[0], filters.first + filter, corner[2] + row, corner[3] + column}),
                            values[row][column]);
                    }
                }
                // Every product goes into one of the corners.
                const Expr corners =
                    values[0][0] + values[0].back() + values.back()[0] + values.back().back();
                b_.update(is_finite_, formulas::is_finite(corners), combiner_of(Op::And, Scalar::Bool));
            });
        });
    }

    Context& context_;
    Builder& b_;
    Array input_;
    const Array& filters_;
    const Slides& slides_;
    int tile_;
    int side_;  // of the inputs that a tile depends on
    Expr down_;
    Expr across_;
    Expr tiles_;
    Array result_;
    Expr is_finite_;
};

}  // namespace

bool suits_winograd(const Array& input, const Slides& slides, const Exprs& shape) {
    const auto is_plain = [](const Slide& slide) {
        return slide.taps == Expr(taps) && slide.stride == 1 && slide.dilation == 1;
    };
    const auto has_channels = [](Expr extent) { return as_integer(extent).value_or(0) >= fewest_channels; };
    return slides.size() == 2 && std::ranges::all_of(slides, is_plain) && has_channels(input.shape[1]) &&
           has_channels(shape[1]) && has_enough_tiles(shape, 2);
}

Array winograd_convolution(Context& context, const Array& input, const Array& filters, const Slides& slides,
                           const Exprs& shape) {
    const Array tiled = Winograd(context, input, filters, slides, shape).run();
    return narrow(narrow(tiled, 2, 0, shape[2]), 3, 0, shape[3]);
}

}  // namespace thalweg::array
