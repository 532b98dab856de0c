#include "targets/cpu/work.h"

#include "analysis/linear.h"
#include "ir/rewrite.h"
#include "targets/lengths.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

constexpr int operations_per_cycle = 2;
// Stands in for a length that is known only once the map runs.
constexpr int64_t guessed_length = 16;
// Inside such a loop, where two generous guesses would multiply.
constexpr int64_t guessed_inner_length = 2;
constexpr int call_cost = 50;

class Estimator {
public:
    Estimator(const Stmt& map, int lanes, const Aliases& aliases)
        : lengths_({map}), lanes_(lanes), aliases_(aliases) {}

    bool is_uneven() const { return uneven_ || lengths_.vary(); }

    Expr of(const Stmt& stmt) {
        if (const auto* loop = stmt.as<Loop>()) return of(*loop);
        if (const auto* let = stmt.as<Let>()) lengths_.learn(*let);
        Expr work = own_cost(stmt) * lanes_;
        for_each_block(stmt, [&](const Block& block) { work = work + of(block); });
        if (const auto* node = stmt.as<Library>()) work = work + of(*node);
        if (stmt.as<Call>() != nullptr) work = work + (call_cost * lanes_);
        if (stmt.as<Exit>() != nullptr) uneven_ = true;
        if (stmt.as<While>() != nullptr || stmt.as<Call>() != nullptr) {
            uneven_ = true;
            work = work * (guessed_loops_ > 0 ? guessed_inner_length : guessed_length);
        }
        return work;
    }

private:
    Expr of(const Block& block) {
        Linear sum;
        for (const Stmt& stmt : block) sum = sum.plus(Linear::of(of(stmt)));
        return sum.expr();
    }

    Expr length(Expr exact) { return lengths_.of(exact, guessed_length); }

    Expr of(const Loop& loop) {
        const Expr count = lengths_.enter(loop, guessed_length);
        const bool vectors = loop.is_map() && !has_loop(loop.body);
        const int guesses = count == Expr(guessed_length) && !as_integer(trip_count(loop)) ? 1 : 0;
        guessed_loops_ += guesses;
        const Expr each = vectors ? Expr(std::max(total_cost(loop.body), 1)) : of(loop.body) + lanes_;
        guessed_loops_ -= guesses;
        return count * each;
    }

    // At least its operands are touched; a product does more.
    Expr of(const Library& node) {
        if (node.node == Name("prefetch") || node.node == Name("boundary")) return 1;
        Expr work = call_cost * lanes_;
        for (const Name name : node.containers) work = work + length(product(aliases_.container(name).shape));
        if (node.node != Name("matmul") && node.node != Name("lu_solve")) return work;
        return work + length(product(aliases_.container(node.containers[0]).shape) *
                             aliases_.container(node.containers[1]).shape[1]);
    }

    TypicalLengths lengths_;
    int lanes_;
    const Aliases& aliases_;
    bool uneven_ = false;
    int guessed_loops_ = 0;  // around the statement
};

int lanes_of(const Machine& machine) {
    return machine.vector_bytes / size_of(Scalar::F64);
}

}  // namespace

int64_t work_per_cycle(const Machine& machine) {
    return operations_per_cycle * lanes_of(machine);
}

Work estimate_work(const Stmt& map, const Machine& machine, const Aliases& aliases) {
    Estimator estimator(map, lanes_of(machine), aliases);
    const Expr amount = estimator.of(map);
    return {amount, estimator.is_uneven()};
}

}  // namespace thalweg::cpu
