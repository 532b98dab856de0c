// Writes the statements of one random function. Array operations are in random_arrays.cpp; control
// flow and the signature are in random_program.cpp.
#pragma once

#include "ir/builder.h"
#include "support/random_program.h"
#include "support/random_scope.h"

namespace thalweg::harness {

class RandomWriter {
public:
    RandomWriter(uint64_t seed, RandomOptions options) : dice_(seed), options_(std::move(options)) {}

    Program program();

private:
    using Body = Builder::Body;
    using IndexedBody = std::function<void(const Exprs&)>;

    Scalar any_type();
    // Not a 16-bit float.
    Scalar computing_type();
    Expr value(Scalar type, int depth);
    Expr value(Scalar type) { return value(type, dice_.between(1, 3)); }
    Shape any_shape();
    // Whatever `body` adds to the scope leaves it again.
    void scoped(const Body& body);
    void maps(const Shape& shape, const IndexedBody& body, const std::vector<int>& order = {});
    RandomArray temporary(Scalar type, const Shape& shape, const std::function<Expr(const Exprs&)>& element);
    RandomArray random_temporary(Scalar type, const Shape& shape);
    const RandomArray& writable_array(bool parameter);
    Container view(const Container& root, Exprs shape, Exprs strides, Expr offset = 0);

    void array_statement();
    void elementwise();
    void assign_slice(const RandomArray& target);
    void assign_masked();
    void reduce();
    void reduce_to_position();
    void histogram();
    void take_view();
    void multiply_matrices();
    void select_by_mask();

    void signature();
    void add_array_parameter(const Shape& sizes);
    void statement();
    void block(int statements);
    void scalar_statement();
    void set_register();
    void check();
    void branch(const Body& arm);
    void serial_loop(const Extent& extent, const Body& body);
    void element_loops(Shape shape);
    void while_loop();
    void carry_array();
    void call_helper();
    void return_array();

    Dice dice_;
    RandomOptions options_;
    NameSource names_;
    Builder b_{names_, {Name("random"), 1}};
    RandomScope scope_;
    Function function_;
    std::vector<Function> helpers_;
    int depth_ = 0;  // of the blocks of array statements
};

}  // namespace thalweg::harness
