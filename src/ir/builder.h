// Builds statements with code that reads like the loops it makes:
//
//     b.map(n, [&](Expr i) { b.store(y({i}), x({i}) * x({i})); });
#pragma once

#include <functional>
#include <string_view>

#include "ir/program.h"
#include "ir/rewrite.h"

namespace thalweg {

class Builder {
public:
    using Body = std::function<void()>;

    explicit Builder(NameSource& source, Location where = {}) : names(source), location(where), blocks_(1) {}

    NameSource& names;
    Location location;  // given to each new statement

    // Adds a statement, with a fresh label unless one is given.
    void emit(StmtContent content, Name label = {});
    void append(const Block& block);
    // What `body` emits, kept apart from the current block.
    Block collect(const Body& body);
    // Takes everything emitted so far.
    Block finish();

    // Names `value`, unless it is a constant or a variable already.
    Expr let(Expr value, std::string_view hint = "v");
    // Declares a register and returns its load, which is also its place.
    Expr declare_register(Type type, std::string_view hint = "r");
    // Declares dense memory. `order` lists the axes from slowest to fastest; empty is row-major.
    Container declare(Scalar type, const Exprs& shape, const std::vector<int>& order = {},
                      std::string_view hint = "t");

    void store(Expr target, Expr value);
    void update(Expr target, Expr value, std::shared_ptr<const Combiner> combiner);
    void loop(Expr begin, Expr end, const std::function<void(Expr)>& body, Level level = Level::Serial,
              int64_t step = 1);
    void map(Expr extent, const std::function<void(Expr)>& body);
    // One map for each axis, nested by `order`. The body gets the indices in axis order.
    void maps(const Exprs& shape, const std::function<void(const Exprs&)>& body,
              const std::vector<int>& order = {});
    void branch(Expr condition, const Body& then, const Body& otherwise = {});

private:
    std::vector<Block> blocks_;
};

Exprs dense_strides(const Exprs& shape, const std::vector<int>& order = {});

// The combiner of Add, Mul, Min, Max, And, Or or Xor on `type` (complex: Add and Mul). Using a float Add or
// Mul says that the source lets the operation be regrouped.
std::shared_ptr<const Combiner> combiner_of(Op op, Scalar type);
// The combiner's result on two tuples. They may be vectors, all of the same lanes.
Exprs combine(const Combiner& combiner, const Exprs& left, const Exprs& right);

}  // namespace thalweg
