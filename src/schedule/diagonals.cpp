#include "schedule/diagonals.h"

#include "analysis/linear.h"
#include "analysis/nests.h"

namespace thalweg::schedule {
namespace {

// `exposed` gets what some path reads before it writes that.
void follow(const Block& block, Paths& paths, std::unordered_set<Expr>& exposed) {
    for (const Stmt& stmt : block) {
        map_reads(stmt, [&](Expr expr) {
            for (const Expr element : loads_of(expr)) {
                paths.touched.insert(element);
                if (!paths.written.contains(element)) exposed.insert(element);
            }
            return expr;
        });
        if (const auto* tasklet = stmt.as<Tasklet>()) {
            paths.touched.insert(tasklet->targets.begin(), tasklet->targets.end());
            paths.written.insert(tasklet->targets.begin(), tasklet->targets.end());
        } else if (const auto* branch = stmt.as<Branch>()) {
            Paths other = paths;
            follow(branch->then, paths, exposed);
            follow(branch->otherwise, other, exposed);
            std::erase_if(paths.touched, [&](Expr element) { return !other.touched.contains(element); });
            std::erase_if(paths.written, [&](Expr element) { return !other.written.contains(element); });
        }
    }
}

}  // namespace

std::optional<Neighbour> neighbour_of(Expr element, Expr row, Expr column,
                                      const std::function<bool(Expr)>& is_fixed) {
    if (!element || element->mask) return std::nullopt;
    Neighbour found;
    Exprs subscripts = element->operands;
    Exprs unseen{row, column};
    for (Expr& subscript : subscripts) {
        if (is_fixed(subscript)) continue;
        Linear linear = Linear::of(subscript);
        const Expr index = linear.coefficient(row) != 0 ? row : column;
        const int64_t direction = linear.coefficient(index);
        if ((direction != 1 && direction != -1) || std::erase(unseen, index) == 0 ||
            !is_fixed(Linear::of(subscript - (index * direction)).expr()) ||
            std::abs(linear.offset) > max_extent)
            return std::nullopt;
        (index == row ? found.row : found.column) = std::exchange(linear.offset, 0) * direction;
        subscript = linear.expr();
    }
    found.base = load(element->name, element.type(), subscripts);
    return unseen.empty() ? std::optional(found) : std::nullopt;
}

Span where_in_range(Expr element, const Container& container, Expr index, Span span) {
    for (size_t axis = 0; axis < element->operands.size(); axis++) {
        const int64_t direction = Linear::of(element.operand(axis)).coefficient(index);
        if (direction == 0) continue;
        const Expr start = substitute(element.operand(axis), {{index, 0}});
        const Expr extent = container.shape[axis];
        const Expr lowest = direction > 0 ? -start : start - extent + 1;
        span = {max(span.begin, Linear::of(lowest).expr()),
                min(span.end, Linear::of(lowest + extent).expr())};
    }
    return span;
}

bool is_straight(const Block& block) {
    const auto is_other = [](const Stmt& stmt) {
        const auto* declare = stmt.as<Declare>();
        const bool fits = stmt.as<Let>() != nullptr || stmt.as<Tasklet>() != nullptr ||
                          (stmt.as<Branch>() != nullptr && named_containers(stmt).empty()) ||
                          (declare != nullptr && declare->container.space == Space::Register);
        return !fits;
    };
    return !has_statement(block, is_other) &&
           !has_expr(block, [](Expr part) { return part.type().lanes > 1; });
}

Paths Paths::of(const Block& block) {
    Paths paths;
    std::unordered_set<Expr> exposed;
    follow(block, paths, exposed);
    paths.written_first = paths.written;
    std::erase_if(paths.written_first, [&](Expr element) { return exposed.contains(element); });
    return paths;
}

bool is_written_first(const Block& block, Expr element) {
    return Paths::of(block).written_first.contains(element);
}

bool is_always_written(const Block& block, Expr element) {
    return Paths::of(block).written.contains(element);
}

Block with_plain_subscripts(const Block& block) {
    ExprMap values;
    return rewrite(block, [&](const Stmt& original) {
        const Stmt stmt = map_exprs(original, [&](Expr expr) {
            return transform(substitute(expr, values),
                             [](Expr part) { return part.is(ExprKind::Load) ? canonical_load(part) : part; });
        });
        const auto* let = stmt.as<Let>();
        if (let == nullptr || let->value.type() != Scalar::I64 || let->value->loads) return Block{stmt};
        values.emplace(let->variable, let->value);
        return Block{};
    });
}

}  // namespace thalweg::schedule
