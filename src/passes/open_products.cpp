// Writes a matrix product as loops when one side is a single row or column.
//
//     library matmul(c: [n, 1], a, b)      =>      map i { c[i, 0] = 0.0 }
//                                                  map i { map k { c[i, 0] += a[i, k] * b[k, 0] } }
//
// Each element of the matrix is used once, so a library gains nothing by blocking, while the loops can
// absorb the computation of their operands.
#include "analysis/nests.h"
#include "library/nodes.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

void emit_product(Builder& b, const Container& result, const Container& left, const Container& right) {
    b.maps(result.shape, [&](const Exprs& at) { b.store(result(at), integer(result.type, 0)); });
    // The loops follow the matrix's memory order.
    const bool by_rows = (result.shape[1] == Expr(1) ? left : right).strides[0] != Expr(1);
    const auto term = [&](const Exprs& at) {
        b.update(result({at[0], at[2]}), product_term(left({at[0], at[1]}), right({at[1], at[2]})),
                 product_sum(result.type.scalar));
    };
    b.maps({result.shape[0], left.shape[1], result.shape[1]}, term,
           by_rows ? std::vector{0, 1, 2} : std::vector{2, 1, 0});
}

}  // namespace

Function open_products(const Function& function, PassContext& /*context*/) {
    if (!has<Library>(function.body)) return function;
    const auto containers = containers_of(function);
    NameSource names(function);
    Function result = function;
    result.body = rewrite(function.body, [&](const Stmt& stmt) {
        const auto* library = stmt.as<Library>();
        if (library == nullptr || library->node != Name("matmul")) return Block{stmt};
        const Container& product = containers.at(library->containers[0]);
        if (product.shape[0] != Expr(1) && product.shape[1] != Expr(1)) return Block{stmt};
        Builder b(names, stmt->location);
        emit_product(b, product, containers.at(library->containers[1]),
                     containers.at(library->containers[2]));
        return b.finish();
    });
    return result;
}

}  // namespace thalweg
