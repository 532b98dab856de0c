// The nodes cholesky, lu and lu_solve as maps and products. A matrix goes a panel of columns at a time, so
// that nearly all its work is in matmul nodes. In a map over many matrices, each takes the plain expansion.
#include "library/factorisations.h"

#include "library/library.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/passes.h"

namespace thalweg::gpu {
namespace {

struct Range {
    Expr begin;
    Expr end;

    Expr size() const { return end - begin; }
};

class Blocked {
public:
    Blocked(Builder& b, const Plan& plan) : b_(b), width_(2 * plan.small_block) {}

    void cholesky(const Container& a) {
        for_panels(a, false, [&](const Range& panel) {
            const Range below{panel.begin, a.shape[0]};
            b_.branch(lt(0, panel.begin), [&] {
                const Container turned = b_.declare(a.type.scalar, {panel.begin, panel.size()}, {}, "turned");
                b_.maps(turned.shape, [&](const Exprs& at) {
                    b_.store(turned(at), conjugate(a({panel.begin + at[1], at[0]})));
                });
                const Container terms = multiplied(part(a, below, {0, panel.begin}), turned);
                b_.maps(terms.shape, [&](const Exprs& at) {
                    b_.branch(le(at[1], at[0]), [&] {
                        subtract(b_, a({panel.begin + at[0], panel.begin + at[1]}), terms(at));
                    });
                });
            });
            cholesky_columns(b_, a, panel.begin, panel.end);
        });
    }

    void lu(const Container& a, const Container& pivots) {
        for_panels(a, false, [&](const Range& panel) {
            lu_columns(b_, a, pivots, panel.begin, panel.end);
            b_.branch(lt(panel.end, a.shape[0]), [&] {
                const Range rest{panel.end, a.shape[0]};
                const Container right = part(a, {0, a.shape[0]}, rest);
                substitute_forward(b_, right, a, panel.begin, panel.end);
                eliminate(right, a, panel, rest);
            });
        });
    }

    void solve(const Container& x, const Container& a, const Container& pivots) {
        b_.branch(lt(0, x.shape[1]), [&] {
            apply_pivots(b_, x, pivots);
            for_panels(a, false, [&](const Range& panel) {
                substitute_forward(b_, x, a, panel.begin, panel.end);
                b_.branch(lt(panel.end, a.shape[0]),
                          [&] { eliminate(x, a, panel, {panel.end, a.shape[0]}); });
            });
            for_panels(a, true, [&](const Range& panel) {
                substitute_backward(b_, x, a, panel.begin, panel.end);
                b_.branch(lt(0, panel.begin), [&] { eliminate(x, a, panel, {0, panel.begin}); });
            });
        });
    }

private:
    void for_panels(const Container& a, bool backward, const std::function<void(const Range&)>& body) {
        const Expr count = ceiling_quotient(a.shape[0], width_);
        b_.loop(0, count, [&](Expr done) {
            const Expr first = b_.let((backward ? count - 1 - done : done) * width_, "first");
            body({first, b_.let(min(first + width_, a.shape[0]), "end")});
        });
    }

    Container part(const Container& matrix, const Range& rows, const Range& columns) {
        Container view = matrix;
        view.name = b_.names.fresh("part");
        view.shape = {rows.size(), columns.size()};
        b_.emit(
            View{view, matrix.name, (rows.begin * matrix.strides[0]) + (columns.begin * matrix.strides[1])});
        return view;
    }

    Container multiplied(const Container& left, const Container& right) {
        Container terms = b_.declare(left.type.scalar, {left.shape[0], right.shape[1]}, {}, "terms");
        b_.emit(Library{Name("matmul"), {}, {terms.name, left.name, right.name}});
        return terms;
    }

    // x[rows] -= a[rows, panel] @ x[panel]
    void eliminate(const Container& x, const Container& a, const Range& panel, const Range& rows) {
        const Container factors = part(a, rows, panel);
        const Container terms = multiplied(factors, part(x, panel, {0, x.shape[1]}));
        b_.maps(terms.shape,
                [&](const Exprs& at) { subtract(b_, x({rows.begin + at[0], at[1]}), terms(at)); });
    }

    Builder& b_;
    int width_;
};

}  // namespace

Block expand_factorisations(Lowering& lowering, const Plan& plan, const Block& body) {
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        const auto* node = stmt.as<Library>();
        const std::string name = node != nullptr ? node->node.text() : "";
        if (name != "cholesky" && name != "lu" && name != "lu_solve") return Block{stmt};
        std::vector<Container> all;
        for (const Name operand : node->containers) all.push_back(lowering.around.aliases.container(operand));
        Builder b(lowering.names, stmt->location);
        if (lowering.around.is_in_map()) {
            find_library_node(node->node)->expand(b, {all, {}});
        } else if (name == "cholesky") {
            Blocked(b, plan).cholesky(all[0]);
        } else if (name == "lu") {
            Blocked(b, plan).lu(all[0], all[1]);
        } else {
            Blocked(b, plan).solve(all[0], all[1], all[2]);
        }
        return b.finish();
    });
}

}  // namespace thalweg::gpu
