// Reaches rows through a table, where the optimiser has reached them by a stride:
//
//     a: f64[n, m] with strides gap, 1            a: f64[_, n, m] with strides 1, 0, 1; rows: i64[n]
//     for i { for j { a[i, j] = 0 } }      =>     for i { let r = rows[i]; for j { a[r, i, j] = 0 } }
//
// Every offset into such an array is `row * gap + rest`. The row selects from the table and the rest stays.
// Only the printer may follow this pass, since the subscripts no longer tell elements apart.
#include "passes/row_tables.h"

#include <algorithm>
#include <optional>

#include "analysis/linear.h"
#include "ir/error.h"
#include "ir/rewrite.h"

namespace thalweg {
namespace {

struct Split {
    Expr rows;
    Expr rest;
};

bool has_gap(Expr expr) {
    return contains(expr, row_gap());
}

std::optional<Split> split(Expr offset) {
    if (!has_gap(offset)) return Split{0, offset};
    if (offset == row_gap()) return Split{1, 0};
    if (offset.is(Op::Neg)) return split(offset.operand(0) * -1);
    if (!offset.is(Op::Add) && !offset.is(Op::Sub) && !offset.is(Op::Mul) && !offset.is(Op::Select))
        return std::nullopt;
    const Expr left = offset->operands.end()[-2];
    const Expr right = offset->operands.back();
    const auto a = split(left);
    const auto b = split(right);
    if (!a || !b) return std::nullopt;
    if (offset.is(Op::Select)) {
        const Expr condition = offset.operand(0);
        if (has_gap(condition)) return std::nullopt;
        return Split{select(condition, a->rows, b->rows), select(condition, a->rest, b->rest)};
    }
    if (!offset.is(Op::Mul))
        return Split{apply(offset->op, {a->rows, b->rows}), apply(offset->op, {a->rest, b->rest})};
    if (has_gap(left) && has_gap(right)) return std::nullopt;
    return Split{(a->rows * b->rest) + (a->rest * b->rows), a->rest * b->rest};
}

// A parameter, or a view of one.
struct Scattered {
    Container table;
    Expr first_row;
    Exprs row_strides;
};

class Follower {
public:
    explicit Follower(const Function& function) : result_(function), names_(function) {}

    Function run() {
        std::vector<ArrayParameter> tables;
        for (ArrayParameter& array : result_.arrays) {
            if (!has_scattered_rows(array.container)) continue;
            Scattered& own = scatter(array.container, {}, 0);
            Expr last = 0;
            for (size_t axis = 0; axis < own.row_strides.size(); axis++)
                last = last + ((array.container.shape[axis + 1] - 1) * own.row_strides[axis]);
            own.table = {names_.fresh("rows"), Scalar::I64, {Linear::of(last + 1).expr()}, {1}};
            tables.push_back({own.table, false, static_cast<int>(result_.arrays.size() + tables.size())});
        }
        result_.arrays.insert(result_.arrays.end(), tables.begin(), tables.end());
        result_.body = block(result_.body);
        return std::move(result_);
    }

private:
    // A block that is being rewritten.
    struct Frame {
        Block done;
        ExprMap starts;  // of the rows that have been looked up in it
    };

    [[noreturn]] void refuse() const {
        throw UserError("the optimised loops need evenly spaced rows", result_.location);
    }

    Split must_split(Expr offset) const {
        const std::optional<Split> found = split(offset);
        if (!found) refuse();
        return {Linear::of(found->rows).expr(), Linear::of(found->rest).expr()};
    }

    Scattered& scatter(Container& container, const Container& table, Expr first_row) {
        Scattered made{table, first_row, {}};
        for (Expr& stride : container.strides) {
            const Split parts = must_split(stride);
            made.row_strides.push_back(parts.rows);
            stride = parts.rest;
        }
        container.shape.insert(container.shape.begin(), max_extent);
        container.strides.insert(container.strides.begin(), 1);
        return arrays_[container.name] = made;
    }

    // Where the row starts. It is looked up as early as its number is known, even if there is no such row.
    Expr start_of(const Container& table, Expr row, bool exists) {
        size_t depth = row->loads ? frames_.size() - 1 : 0;
        visit(row, [&](Expr part) {
            if (const auto found = depths_.find(part); found != depths_.end())
                depth = std::max(depth, found->second);
        });
        const Expr start = table({min(max(row, 0), table.shape[0] - 1)});
        if (depth + 1 == frames_.size()) return exists ? table({row}) : start;
        Expr& named = frames_[depth].starts[start];
        if (!named) {
            named = variable(names_.fresh("row"));
            frames_[depth].done.emplace_back(
                StmtNode{Let{named, start}, result_.location, names_.fresh("s")});
        }
        return named;
    }

    Expr start_at(const Scattered& array, const Exprs& subscripts, Expr mask) {
        Expr row = array.first_row;
        Expr by_lane;
        for (size_t axis = 0; axis < subscripts.size(); axis++) {
            const Expr stride = array.row_strides[axis];
            const Expr at =
                subscripts[axis].is(Op::Broadcast) ? subscripts[axis].operand(0) : subscripts[axis];
            if (stride == Expr(0)) continue;
            if (at.type().lanes == 1) {
                row = row + (at * stride);
                continue;
            }
            const Expr term = stride == Expr(1) ? at : at * broadcast(stride, at.type().lanes);
            by_lane = by_lane ? by_lane + term : term;
        }
        row = Linear::of(row).expr();
        if (!by_lane) return start_of(array.table, row, !mask);
        if (row != Expr(0)) by_lane = by_lane + broadcast(row, by_lane.type().lanes);
        return load(array.table.name, by_lane.type(), {by_lane}, mask);
    }

    Expr follow(Expr expr) {
        return transform(substitute(expr, opened_), [&](Expr part) {
            const auto array = part.is(ExprKind::Load) ? arrays_.find(part->name) : arrays_.end();
            if (array == arrays_.end()) return part;
            Exprs subscripts = part->operands;
            subscripts.insert(subscripts.begin(), start_at(array->second, part->operands, part->mask));
            return load(part->name, part.type(), subscripts, part->mask);
        });
    }

    // Nothing for a prefetch that cannot be followed.
    std::optional<Library> follow(Library node) {
        if (node.containers.empty() || !arrays_.contains(node.containers.back())) return node;
        const Scattered& array = arrays_.at(node.containers.back());
        if (node.node == Name("prefetch")) {
            if (!split(node.arguments[0])) return std::nullopt;
            const Split parts = must_split(node.arguments[0]);
            node.arguments[0] = start_of(array.table, array.first_row + parts.rows, false) + parts.rest;
        } else if (node.node == Name("stream") || node.node == Name("boundary")) {
            const auto subscripts = node.arguments.end() - std::ssize(array.row_strides);
            const Expr start = start_at(array, {subscripts, node.arguments.end()}, boolean(true));
            node.arguments.insert(subscripts, start);
        } else {
            refuse();
        }
        return node;
    }

    // Nothing if it is dropped.
    std::optional<Stmt> follow(const Stmt& given) {
        Stmt stmt = map_exprs(given, [&](Expr expr) { return follow(expr); });
        std::vector<Name> named = named_containers(stmt);
        if (const auto* let = stmt.as<Let>()) {
            depths_[let->variable] = frames_.size() - 1;
            if (!has_gap(let->value) || let->value->loads) return stmt;
            opened_[let->variable] = let->value;
            return std::nullopt;
        }
        if (const auto* view = stmt.as<View>(); view != nullptr && arrays_.contains(view->root)) {
            View changed = *view;
            const Scattered root = arrays_.at(view->root);
            const Split offset = must_split(view->offset);
            if (size_of(view->container.type.scalar) != size_of(containers_.at(view->root).type.scalar))
                refuse();
            scatter(changed.container, root.table, root.first_row + offset.rows);
            changed.offset = offset.rest;
            return stmt.with(changed);
        }
        if (stmt.as<Library>() != nullptr && !named.empty()) named.pop_back();
        if (std::ranges::any_of(named, [&](Name name) { return arrays_.contains(name); })) refuse();
        if (const auto* node = stmt.as<Library>()) {
            const std::optional<Library> changed = follow(*node);
            return changed ? std::optional(stmt.with(*changed)) : std::nullopt;
        }
        if (const auto* loop = stmt.as<Loop>()) depths_[loop->index] = frames_.size();
        return map_blocks(stmt, [&](const Block& inner) { return block(inner); });
    }

    Block block(const Block& input) {
        frames_.emplace_back();
        for (const Stmt& stmt : input) {
            const std::optional<Stmt> changed = follow(stmt);
            if (!changed) continue;
            for_each_expr(*changed, [&](Expr expr) {
                if (has_gap(expr)) refuse();
            });
            frames_.back().done.push_back(*changed);
        }
        Block done = std::move(frames_.back().done);
        frames_.pop_back();
        return done;
    }

    Function result_;
    NameSource names_;
    std::unordered_map<Name, Container> containers_ = containers_of(result_);
    std::unordered_map<Name, Scattered> arrays_;
    ExprMap opened_;                           // variables that depend on the gap
    std::unordered_map<Expr, size_t> depths_;  // of the frames that bind variables
    std::vector<Frame> frames_;
};

}  // namespace

Expr row_gap() {
    static const Expr gap = variable(Name("row_gap"));
    return gap;
}

bool has_scattered_rows(const Container& container) {
    return std::ranges::any_of(container.strides, has_gap);
}

Program follow_row_tables(const Program& program, PassContext& /*context*/) {
    Program result = program;
    Function& entry = result.functions.at(0);
    if (std::ranges::count(entry.scalars, row_gap()) > 0) entry = Follower(entry).run();
    return result;
}

}  // namespace thalweg
