#include "targets/gpu/kernel.h"

#include <algorithm>

namespace thalweg::gpu {
namespace {

Name kernel_label() {
    static const Name label("kernel");
    return label;
}

Exprs at(const std::vector<Container>& arrays, Expr position) {
    Exprs elements;
    for (const Container& array : arrays) elements.push_back(array({position}));
    return elements;
}

// Leaves the total of each group of `width` threads with the group's first.
void reduce_groups(Team& team, const Combiner& combiner, const std::vector<Container>& parts, int width) {
    if (width == 1) return;
    std::vector<Container> others;
    for (const Container& part : parts) others.push_back(team.own(part.type.scalar, {}, "other"));
    for (int distance = width / 2; distance > 0; distance /= 2) {
        for (size_t i = 0; i < parts.size(); i++)
            team.b.emit(Library{Name("shuffle_down"), {distance, width}, {others[i].name, parts[i].name}});
        team.each([&](Expr t) {
            team.b.emit(Tasklet{at(parts, t), combine(combiner, at(parts, t), at(others, t))});
        });
    }
}

// An array that the kernel declares may have moved to another memory, and its views follow it.
Block with_spaces_of_roots(const Block& body) {
    std::unordered_map<Name, Space> spaces;
    return rewrite(body, [&](Stmt stmt) {
        if (const auto* view = stmt.as<View>(); view != nullptr && spaces.contains(view->root)) {
            View moved = *view;
            moved.container.space = spaces.at(view->root);
            stmt = stmt.with(std::move(moved));
        }
        if (const Container* bound = bound_container(stmt)) spaces[bound->name] = bound->space;
        return Block{stmt};
    });
}

}  // namespace

bool is_kernel(const Stmt& stmt) {
    const auto* loop = stmt.as<Loop>();
    return loop != nullptr && loop->level == Level::Grid && stmt->label == kernel_label();
}

int threads_of(const Loop& kernel) {
    int64_t threads = 1;
    walk(kernel.body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop != nullptr && loop->level == Level::Block) threads = as_integer(loop->end).value_or(1);
    });
    return static_cast<int>(threads);
}

bool is_atomic(const Combiner& combiner) {
    if (!combiner.commutes || !combiner.regroups || combiner.left.size() != 1) return false;
    // The parts of a sum can be added one at a time.
    return combiner.left[0].scalar() != Scalar::C128 ||
           combiner.result == combine(*combiner_of(Op::Add, Scalar::C128), combiner.left, combiner.right);
}

Expr quotient(Expr a, Expr b) {
    if (b == Expr(1)) return a;
    return cast(Scalar::I64, cast(Scalar::U64, a) / cast(Scalar::U64, b));
}

Expr ceiling_quotient(Expr a, Expr b) {
    return (a + (b - 1)) / b;
}

Exprs unflatten(Builder& b, Expr number, const Exprs& shape) {
    Exprs indices(shape.size());
    for (size_t axis = shape.size(); axis-- > 1;) {
        const Expr rest = b.let(quotient(number, shape[axis]), "rest");
        indices[axis] = b.let(number - (rest * shape[axis]), "at");
        number = rest;
    }
    if (!shape.empty()) indices[0] = number;
    return indices;
}

void Team::each(const std::function<void(Expr)>& body) {
    b.loop(0, threads, body, Level::Block);
}

void Team::first(const Builder::Body& body) {
    each([&](Expr thread) { b.branch(threads == 1 ? boolean(true) : eq(thread, 0), body); });
}

Container Team::shared(Scalar type, const Exprs& shape, std::string_view hint) {
    Container container{b.names.fresh(hint), type, shape, dense_strides(shape), Space::Shared};
    declarations_.emplace_back(StmtNode{Declare{container}, b.location, {}});
    return container;
}

Container Team::own(Scalar type, const Exprs& shape, std::string_view hint) {
    Exprs all{threads};
    all.insert(all.end(), shape.begin(), shape.end());
    Container container{b.names.fresh(hint), type, all, dense_strides(all), Space::Stack};
    declarations_.emplace_back(StmtNode{Declare{container}, b.location, {}});
    return container;
}

// Warps first, in registers, and then a tree over their totals in shared memory.
Exprs Team::reduce(const Combiner& combiner, const std::vector<Container>& parts) {
    const int width = std::min(plan.warp, threads);
    reduce_groups(*this, combiner, parts, width);
    int count = threads / width;
    std::vector<Container> totals;
    for (const Container& part : parts) totals.push_back(shared(part.type.scalar, {count}, "totals"));
    each([&](Expr t) {
        b.branch(eq(t % width, 0), [&] { b.emit(Tasklet{at(totals, t / width), at(parts, t)}); });
    });
    // A wide tree has few barriers.
    constexpr int widest = 16;
    while (count > 1) {
        const int left = std::max(count / widest, 1);
        each([&](Expr t) {
            b.branch(lt(t, left), [&] {
                b.loop(1, count / left, [&](Expr k) {
                    b.emit(
                        Tasklet{at(totals, t), combine(combiner, at(totals, t), at(totals, t + (k * left)))});
                });
            });
        });
        count = left;
    }
    Exprs result = at(totals, 0);
    for (Expr& value : result) value = b.let(value, "total");
    return result;
}

void emit_kernel(Builder& b, const Plan& plan, Expr blocks, int threads,
                 const std::function<void(Team&)>& body) {
    Team team(b, plan, variable(b.names.fresh("block")), threads);
    const Block statements = b.collect([&] { body(team); });
    Block all = team.declarations();
    all.insert(all.end(), statements.begin(), statements.end());
    b.emit(Loop{team.block, 0, blocks, with_spaces_of_roots(all), Level::Grid}, kernel_label());
}

}  // namespace thalweg::gpu
