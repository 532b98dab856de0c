// Estimates what a call would do on the device, for the runtime to weigh against the copies and launches.
// The numbers are f64, since products of lengths may pass any integer.

#include <algorithm>

#include "analysis/nests.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/placement/statements.h"
#include "targets/gpu/placement/steps.h"
#include "targets/lengths.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

// Stands in for a length that is known only once the program runs.
constexpr int64_t guessed_length = 1024;

Expr real(Expr value) {
    return cast(Scalar::F64, value);
}

Expr plus(Expr a, Expr b) {
    return a == real(0) ? b : b == real(0) ? a : a + b;
}

Expr times(Expr a, Expr count) {
    return a == real(0) ? a : a * real(count);
}

struct Amount {
    Expr operations = real(0);
    Expr launches = real(0);
    Expr bytes = real(0);  // beyond those of the parameters

    Amount operator+(const Amount& other) const {
        return {plus(operations, other.operations), plus(launches, other.launches), plus(bytes, other.bytes)};
    }
    Amount operator*(Expr count) const {
        return {times(operations, count), times(launches, count), times(bytes, count)};
    }
};

// Of two arms, which are often versions of one nest, the one with more work.
Amount larger(const Amount& a, const Amount& b) {
    if (a.operations == real(0) || b.operations == real(0)) return a + b;
    if (a.operations == b.operations) return a;
    const auto choose = [&](Expr first, Expr second) {
        return select(lt(a.operations, b.operations), second, first);
    };
    return {max(a.operations, b.operations), choose(a.launches, b.launches), choose(a.bytes, b.bytes)};
}

Expr parameter_bytes(const Function& function) {
    Expr bytes = real(0);
    for (const ArrayParameter& array : function.arrays)
        bytes = plus(bytes, real(product(array.container.shape) * size_of(array.container.type.scalar)));
    return bytes;
}

bool is_serial(const Stmt& stmt) {
    return !has_statement({stmt}, [](const Stmt& inner) {
        return inner.as<Call>() != nullptr || (inner.as<Loop>() != nullptr && inner.as<Loop>()->is_map());
    });
}

class Estimator {
public:
    Estimator(const Program& program, const Function& function, std::vector<Name> callers)
        : program_(program),
          function_(function),
          lengths_(function.body),
          containers_(containers_of(function)),
          callers_(std::move(callers)),
          bytes_(parameter_bytes(function)) {
        callers_.push_back(function.name);
        // A map over as many elements as a filter has left is taken to be as long as the arguments.
        if (function.arrays.empty()) longest_ = guessed_length * guessed_length;
        for (const ArrayParameter& array : function.arrays)
            longest_ = max(longest_, product(array.container.shape));
    }

    Amount of(const Block& block, bool in_map) {
        Amount sum;
        int own = 0;
        for (const Stmt& stmt : block) {
            sum = sum + inside(stmt, in_map);
            own += own_cost(stmt);
        }
        return in_map ? sum + Amount{real(own)} : sum;
    }

    bool recurses() const { return recurses_; }

    // Of the arrays that the blocks so far have made for the caller.
    Expr returned_bytes() const {
        Expr bytes = real(0);
        for (const Container& result : function_.results) {
            if (returned_.contains(result.name)) bytes = plus(bytes, returned_.at(result.name));
        }
        return bytes;
    }

private:
    Amount inside(const Stmt& stmt, bool in_map) {
        if (!is_loop(stmt) || in_map) return contents(stmt, in_map);
        if (is_serial(stmt)) return host_loops_ > 0 ? interruption(stmt) : Amount();
        host_loops_++;
        const Amount amount = contents(stmt, false);
        host_loops_--;
        return amount;
    }

    // A serial nest between launches runs on one slow thread of the device, or brings the arrays back.
    Amount interruption(const Stmt& nest) {
        constexpr int bytes_per_operation = 20;
        return {.bytes = min(times(contents(nest, true).operations, bytes_per_operation), times(bytes_, 2))};
    }

    Amount contents(const Stmt& stmt, bool in_map) {
        if (const auto* let = stmt.as<Let>()) lengths_.learn(*let);
        if (const auto* loop = stmt.as<Loop>()) return of(*loop, in_map);
        if (const auto* call = stmt.as<Call>()) return of(*call, in_map);
        if (const auto* node = stmt.as<Library>(); node != nullptr && in_map) return of(*node);
        if (const auto* loop = stmt.as<While>()) return of(loop->body, in_map) * guessed_length;
        if (const auto* hold = stmt.as<Hold>()) note(*hold);
        // The serial loop that stands behind a kernel is seldom run.
        const bool has_kernels = stmt.as<Branch>() != nullptr && has_statement({stmt}, is_kernel);
        Amount most;
        for_each_block(stmt, [&](const Block& block) {
            if (!has_kernels || !std::ranges::all_of(block, is_serial))
                most = larger(most, of(block, in_map));
        });
        return most;
    }

    void note(const Hold& hold) {
        const auto is_source = [&](const ArrayParameter& array) {
            return array.container.name == hold.source;
        };
        if (std::ranges::any_of(function_.arrays, is_source)) return;
        const Container& source = containers_.at(hold.source);
        const Expr bytes = real(lengths_.of(product(source.shape), 0) * size_of(source.type.scalar));
        Expr& most = returned_[hold.slot];
        most = most ? max(most, bytes) : bytes;
    }

    Amount of(const Loop& loop, bool in_map) {
        const bool launches = loop.is_map() && !in_map;
        const Expr count = lengths_.enter(loop, launches ? longest_ : guessed_length);
        const Amount all = of(loop.body, in_map || launches) * count;
        return launches ? all + Amount{real(0), real(1)} : all;
    }

    // About what the host's BLAS takes, or else sorting its first operand.
    Amount of(const Library& node) {
        constexpr int operations_per_element = 64;
        constexpr int terms_per_operation = 4;
        if (node.containers.empty()) return {};
        const Expr elements = lengths_.of(product(containers_.at(node.containers[0]).shape), longest_);
        if (node.node != Name("matmul")) return Amount{real(operations_per_element)} * elements;
        const Expr depth = lengths_.of(containers_.at(node.containers[1]).shape[1], guessed_length);
        return Amount{real(depth) / real(terms_per_operation)} * elements;
    }

    Amount of(const Call& call, bool in_map) {
        if (std::ranges::count(callers_, call.function) > 0 || callers_.size() > deepest_call) {
            recurses_ = true;
            return {};
        }
        const Function& callee = *std::ranges::find(program_.functions, call.function, &Function::name);
        Estimator inner(program_, callee, callers_);
        const Amount once = inner.of(callee.body, in_map);
        ExprMap arguments;
        for (size_t i = 0; i < callee.scalars.size(); i++) {
            const Expr guess = integer(callee.scalars[i].type(), guessed_length);
            arguments[callee.scalars[i]] = lengths_.of(call.arguments[i], guess);
        }
        const Amount known{substitute(once.operations, arguments), substitute(once.launches, arguments),
                           substitute(once.bytes, arguments)};
        return inner.recurses() ? known * guessed_length : known;
    }

    // Keeps a wide tree of calls from costing exponential time.
    static constexpr size_t deepest_call = 4;

    const Program& program_;
    const Function& function_;
    TypicalLengths lengths_;
    std::unordered_map<Name, Container> containers_;
    std::unordered_map<Name, Expr> returned_;  // bytes, by slot
    std::vector<Name> callers_;
    Expr bytes_;
    int host_loops_ = 0;  // around this point
    Expr longest_ = guessed_length;
    bool recurses_ = false;
};

}  // namespace

Expr estimate_all_work(const Program& program) {
    const Function& entry = program.functions[0];
    return Estimator(program, entry, {}).of(entry.body, true).operations;
}

Stmt estimate_payoff(const Program& program) {
    const Function& entry = program.functions[0];
    Estimator estimator(program, entry, {});
    const Amount amount = estimator.of(entry.body, false);
    const Expr bytes = plus(plus(parameter_bytes(entry), estimator.returned_bytes()), amount.bytes);
    return Stmt({Library{Name("pays"), {amount.operations, amount.launches, bytes}}, entry.location, {}});
}

}  // namespace thalweg::gpu
