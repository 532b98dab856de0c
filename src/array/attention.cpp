// Scores are held as [keys, queries]. Vectors then run across the queries in both products and in the
// softmax, and the keys and values are read where they lie, whatever their layout.
#include "array/attention.h"

#include <limits>

#include "array/products.h"
#include "array/reduce.h"
#include "array/views.h"
#include "library/nodes.h"

namespace thalweg::array {
namespace {

constexpr int64_t most_queries_in_one_block = 256;
constexpr int64_t queries_in_block = 96;

Array head_of(const Array& array, Expr batch, Expr head) {
    return pick(pick(array, 0, batch), 0, head);
}

Expr minus_infinity(Scalar type) {
    return number(type, -std::numeric_limits<double>::infinity());
}

// An array like the model, laid out so that its heads can be joined again without a copy.
Array allocate_heads(Context& context, MergedAxes& axes, const Array& model, Expr features) {
    const Exprs& own = model.shape;
    const Order order = model.strides()[2] == Expr(1) ? column_major(2) : row_major(2);
    const Exprs shape{context.facts.simplify(own[0] * own[2]), context.facts.simplify(own[1] * features)};
    return axes.split(allocate(context, model.type(), shape, order), {{0, 2}, {1, 3}},
                      {own[0], own[1], own[2], features});
}

class Scores {
public:
    Scores(Context& context, const Attention& attention) : context_(context), self_(attention) {
        if (!attention.mask) return;
        mask_ = *attention.mask;
        for (int axis = 0; axis < mask_.rank(); axis++) {
            if (!mask_.varies_along(axis) || mask_.strides()[axis] == Expr(0))
                mask_ = narrow(mask_, axis, 0, 1);
        }
        if (mask_.shape[2] != Expr(1) && mask_.strides()[2] != Expr(1))
            mask_ = copy(context, mask_, mask_.type(), {0, 1, 3, 2});
        const Exprs& shape = attention.query.shape;
        mask_ = stretch(context, mask_, {shape[0], shape[1], shape[2], attention.key.shape[2]});
    }

    Expr shared_head(Expr head) const { return head / (self_.query.shape[1] / self_.key.shape[1]); }

    // Of the first `keys` keys, for `count` queries from `first`.
    Array of(Expr batch, Expr head, Expr keys, Expr first, Expr count) const {
        const Array key = narrow(head_of(self_.key, batch, shared_head(head)), 0, 0, keys);
        const Array query = narrow(head_of(self_.query, batch, head), 0, first, count);
        const Array scores = matrix_product(context_, key, swapped(query));
        context_.b.maps(scores.shape, [&](const Exprs& at) {
            Expr score = scores(at) * self_.scale;
            if (self_.mask) score = score + mask_({batch, head, first + at[1], at[0]});
            if (self_.is_causal) {
                // In 32 bits, the comparison takes no more vectors than the scores do.
                const Expr sees = le(cast(Scalar::I32, at[0] - first), cast(Scalar::I32, at[1]));
                score = select(sees, score, minus_infinity(score.scalar()));
            }
            context_.b.store(scores(at), score);
        });
        return scores;
    }

private:
    Context& context_;
    const Attention& self_;
    Array mask_;
};

Array fold_keys(Context& context, const Array& scores, const std::shared_ptr<const Combiner>& combiner) {
    const auto element = [&](const Exprs& at) { return Exprs{scores(at)}; };
    return reduce(context, scores.shape, scores.order, {true, false}, {combiner, {}, element})[0];
}

// One map, so that the threads get equal shares whichever extent is short.
void for_each_task(Context& context, const Exprs& extents, const std::function<void(const Exprs&)>& body) {
    context.b.map(context.index(product(extents)), [&](Expr task) {
        const auto emit = [&] {
            Exprs at(extents.size());
            for (size_t axis = extents.size(); axis-- > 0; task = task / extents[axis])
                at[axis] = context.let(axis == 0 ? task : task % extents[axis]);
            body(at);
        };
        context.b.append(context.collect(emit).block);
    });
}

}  // namespace

std::vector<Array> Attention::forward(Context& context, MergedAxes& axes) const {
    const Scalar type = query.type();
    const Expr queries = query.shape[2];
    const Array result = allocate_heads(context, axes, query, value.shape[3]);
    const Array logarithms = allocate(context, type, {query.shape[0], query.shape[1], queries});
    context.bundle([&] {
        const Scores all(context, *this);
        const Expr width =
            context.index(select(le(queries, most_queries_in_one_block), queries, queries_in_block));
        const Expr blocks = context.index(((queries - 1) / width) + 1);
        for_each_task(context, {query.shape[0], query.shape[1], blocks}, [&](const Exprs& task) {
            const Expr first = blocks == Expr(1) ? Expr(0) : task[2] * width;
            const Expr count =
                blocks == Expr(1) ? width : context.let(min(queries - first, width), "queries");
            const Expr keys = is_causal ? context.index(min(first + count, key.shape[2])) : key.shape[2];
            const Array scores = all.of(task[0], task[1], keys, first, count);
            const Array highest = fold_keys(context, scores, combiner_of(Op::Max, type));
            const Array shifts = map(context, {highest}, [&](const Exprs& x) {
                return select(eq(x[0], minus_infinity(type)), number(type, 0), x[0]);
            });
            context.b.maps(scores.shape, [&](const Exprs& at) {
                context.b.store(scores(at), apply(Op::Exp, {scores(at) - shifts({at[1]})}));
            });
            const Array totals = fold_keys(context, scores, product_sum(type));
            const Array factors = allocate(context, type, {count});
            context.b.map(count, [&](Expr i) {
                const Expr total = select(eq(totals({i}), number(type, 0)), number(type, 1), totals({i}));
                context.b.store(factors({i}), number(type, 1) / total);
                context.b.store(logarithms({task[0], task[1], first + i}),
                                shifts({i}) + apply(Op::Log, {total}));
            });
            const Array values = narrow(head_of(value, task[0], all.shared_head(task[1])), 0, 0, keys);
            const Array own = narrow(head_of(result, task[0], task[1]), 0, first, count);
            // The product is made in the result's own layout.
            const bool is_turned = result.strides()[2] == Expr(1) && queries != Expr(1);
            const Array sums = is_turned ? swapped(matrix_product(context, swapped(values), scores))
                                         : matrix_product(context, swapped(scores), values);
            context.b.maps(
                own.shape, [&](const Exprs& at) { context.b.store(own(at), sums(at) * factors({at[0]})); },
                sums.order);
        });
    });
    return {result, logarithms};
}

std::vector<Array> Attention::backward(Context& context, MergedAxes& axes, const Array& gradient,
                                       const Array& result, const Array& logarithms) const {
    std::vector<Array> gradients;
    for (const Array* each : {&query, &key, &value}) {
        const Array model = Array::of({{}, each->type(), each->shape, dense_strides(each->shape)});
        gradients.push_back(allocate_heads(context, axes, model, each->shape[3]));
    }
    Builder& b = context.b;
    context.bundle([&] {
        const Scores all(context, *this);
        const Expr sharing = query.shape[1] / key.shape[1];
        const auto add_head = [&](Expr batch, Expr shared, Expr turn) {
            const Expr head = (shared * sharing) + turn;
            const Array incoming = head_of(gradient, batch, head);
            const auto term = [&](const Exprs& at) {
                return Exprs{incoming(at) * head_of(result, batch, head)(at)};
            };
            const Array means = reduce(context, incoming.shape, incoming.order, {false, true},
                                       {product_sum(query.type()), {}, term})[0];
            const Array weights = all.of(batch, head, key.shape[2], 0, query.shape[2]);
            b.maps(weights.shape, [&](const Exprs& at) {
                b.store(weights(at), apply(Op::Exp, {weights(at) - logarithms({batch, head, at[1]})}));
            });
            const Array slopes = matrix_product(context, head_of(value, batch, shared), swapped(incoming));
            b.maps(slopes.shape, [&](const Exprs& at) {
                b.store(slopes(at), weights(at) * (slopes(at) - means({at[1]})) * scale);
            });
            const auto add = [&](const Array& target, const Array& part, Expr is_first) {
                b.maps(part.shape, [&](const Exprs& at) {
                    b.store(target(at),
                            is_true(is_first) ? part(at) : select(is_first, part(at), target(at) + part(at)));
                });
            };
            add(head_of(gradients[0], batch, head),
                matrix_product(context, swapped(slopes), head_of(key, batch, shared)), boolean(true));
            add(head_of(gradients[1], batch, shared),
                matrix_product(context, slopes, head_of(query, batch, head)), eq(turn, 0));
            add(head_of(gradients[2], batch, shared), matrix_product(context, weights, incoming),
                eq(turn, 0));
        };
        for_each_task(context, {key.shape[0], key.shape[1]}, [&](const Exprs& task) {
            if (sharing == Expr(1)) {
                add_head(task[0], task[1], 0);
                return;
            }
            b.loop(0, sharing, [&](Expr turn) {
                b.append(context.collect([&] { add_head(task[0], task[1], turn); }).block);
            });
        });
    });
    return gradients;
}

}  // namespace thalweg::array
