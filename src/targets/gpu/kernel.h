// The form in which lowering hands kernels to the printer, and the means to build it. It is plain IR, so the
// interpreter runs it and finds its races.
//
//     kernel: map(grid) b in 0..blocks {       the label marks it as finished
//         declare tile: shared f64[256]
//         declare own: stack f64[256, 4]        one row for each thread
//         map(block) t in 0..256 { tile[t] = a[b * 256 + t] }
//         for k in 0..4 {
//             map(block) t in 0..256 { own[t, k] = tile[(t + k) % 256] }
//         }
//     }
//
// - The loops at Level::Block all run from 0 to one constant, and none is inside another. All threads finish
// one
//   before any goes on. Every other loop in a kernel runs in order.
// - Statements outside them are run by every thread alike. They may read memory, but write only registers,
// which
//   the Block loops only read.
// - Stack memory that is declared outside them has a first axis for the threads. It is reached only inside
//   them, at their own index, or by a library node.
// - An update of main or shared memory is atomic, and has a combiner that is_atomic(). One that need not be
// is
//   written as a plain store. An update of a register or of stack memory is plain.
// - Shared and stack memory have constant shapes. There is no heap declaration, slot, check or call.
// - A kernel reads the host's variables and registers, and reads and writes its memory. One with a single
// block
//   may write the host's registers too, from one thread. Placement then moves those to memory.
#pragma once

#include "ir/builder.h"
#include "targets/gpu/plan.h"

namespace thalweg::gpu {

bool is_kernel(const Stmt& stmt);
// How many threads its blocks have.
int threads_of(const Loop& kernel);
bool is_atomic(const Combiner& combiner);

Expr ceiling_quotient(Expr a, Expr b);
// For i64 that are not negative, which devices divide faster. A divisor of 0 gives 0.
Expr quotient(Expr a, Expr b);
// The indices, slowest first, of the point of a box that has this number in row-major order.
Exprs unflatten(Builder& b, Expr number, const Exprs& shape);

// The threads of one block, while its kernel is being built.
class Team {
public:
    Team(Builder& builder, const Plan& target, Expr number, int size)
        : b(builder), plan(target), block(number), threads(size) {}

    Builder& b;
    const Plan& plan;
    Expr block;
    int threads;

    // The body gets the thread's number.
    void each(const std::function<void(Expr)>& body);
    void first(const Builder::Body& body);
    // These declare at the start of the kernel.
    Container shared(Scalar type, const Exprs& shape, std::string_view hint = "shared");
    Container own(Scalar type, const Exprs& shape = {}, std::string_view hint = "own");
    // Combines the tuples that the threads hold in `parts`, made by own(), and spoils those. The combiner
    // commutes and regroups. Every thread may use the result.
    Exprs reduce(const Combiner& combiner, const std::vector<Container>& parts);

    const Block& declarations() const { return declarations_; }

private:
    Block declarations_;
};

void emit_kernel(Builder& b, const Plan& plan, Expr blocks, int threads,
                 const std::function<void(Team&)>& body);

}  // namespace thalweg::gpu
