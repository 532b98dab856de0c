#include "codegen/outline.h"

#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "codegen/barriers.h"
#include "ir/builder.h"
#include "ir/error.h"
#include "library/nodes.h"

namespace thalweg::codegen {
namespace {

// Larger arrays would not stay in registers anyway, and longer code would crowd the instruction cache.
constexpr int64_t most_unrolled_elements = 256;
constexpr int64_t most_unrolled_statements = 2048;

void refuse_unsuited(const Stmt& stmt, const Function& host) {
    for_each_expr(stmt, [&](Expr expr) {
        visit(expr, [&](Expr part) {
            if (part.type().lanes > 1)
                throw UserError("a kernel cannot compute with vectors", stmt->location);
            if (host.exactmath && part.is(ExprKind::Apply) && info(part->op).elementary &&
                !is_integer(part.scalar())) {
                throw UserError(
                    "a device cannot give the C library's bits for " + std::string(info(part->op).name),
                    stmt->location);
            }
        });
    });
    require(!stmt.as<Check>() && !stmt.as<Call>() && !stmt.as<Hold>(), "a kernel has a check, call or slot");
}

// A product's sum may fuse.
Stmt fused(const Stmt& stmt) {
    const Tasklet& update = *stmt.as<Tasklet>();
    const Expr term = update.values[0];
    if (!update.combiner || !term.is(Op::Mul) || !is_float(term.scalar()) ||
        *update.combiner != *product_sum(term.scalar()))
        return stmt;
    return stmt.with(
        Tasklet{update.targets, {apply(Op::Fma, {term.operand(0), term.operand(1), update.targets[0]})}});
}

class Outliner {
public:
    Outliner(const Loop& kernel, int threads, const Aliases& aliases, NameSource& names)
        : kernel_(kernel),
          threads_(threads),
          aliases_(aliases),
          names_(names),
          effects_(effects_of(kernel.body)) {}

    Function outline() {
        const Block synchronised = with_barriers(kernel_.body, aliases_);
        Block body = convert(synchronised, false);
        body.emplace(body.begin(), StmtNode{Let{kernel_.index, kernel_.begin + kernel_block()}});
        function_.body = std::move(shared_);
        function_.body.insert(function_.body.end(), body.begin(), body.end());
        seen_ = effects_.bound;
        seen_.insert({kernel_.index->name, kernel_block()->name, kernel_thread()->name});
        walk(function_.body, [&](const Stmt& stmt) { capture(stmt); });
        qualify_arrays(has_barrier(synchronised));
        return std::move(function_);
    }

private:
    // `divided` says that the block is inside a Block loop.
    Block convert(const Block& block, bool divided) {
        Block result;
        for (const Stmt& original : block) {
            const Stmt stmt = map_exprs(original, [&](Expr expr) { return without_thread_axes(expr); });
            if (const auto* loop = stmt.as<Loop>()) {
                result.push_back(loop->level == Level::Block ? convert_block_loop(stmt)
                                                             : convert_loop(stmt, divided));
            } else if (const auto* declare = stmt.as<Declare>()) {
                const Container container = converted(declare->container, divided);
                (container.space == Space::Shared ? shared_ : result)
                    .push_back(stmt.with(Declare{container}));
            } else if (const auto* view = stmt.as<View>()) {
                result.push_back(stmt.with(converted(*view, divided)));
            } else if (stmt.as<Tasklet>() != nullptr) {
                result.push_back(convert_tasklet(stmt, divided));
            } else {
                result.push_back(
                    map_blocks(stmt, [&](const Block& inner) { return convert(inner, divided); }));
            }
        }
        return result;
    }

    Expr without_thread_axes(Expr expr) const {
        if (!expr->loads) return expr;
        return transform(expr, [&](Expr part) {
            if (!part.is(ExprKind::Load) || !rows_.contains(part->name)) return part;
            return load(part->name, part.type(), Exprs(part->operands.begin() + 1, part->operands.end()),
                        part->mask);
        });
    }

    Stmt convert_tasklet(const Stmt& stmt, bool divided) const {
        bool is_own = true;
        for (const Expr target : stmt.as<Tasklet>()->targets) {
            const bool is_register = aliases_.container(target->name).space == Space::Register;
            require(threads_ == 1 || divided || is_register,
                    "a kernel writes memory outside its Block loops");
            require(threads_ == 1 || !divided || !uniform_.contains(target->name),
                    "a Block loop writes a register that all its threads have");
            is_own = is_own && (is_register || stack_.contains(target->name));
        }
        return is_own ? fused(stmt) : stmt;
    }

    Stmt convert_block_loop(const Stmt& stmt) {
        const Loop& loop = *stmt.as<Loop>();
        require(loop.begin == Expr(0) && loop.end == Expr(threads_) && loop.step == 1,
                "the Block loops of a kernel differ in length");
        const Block body = substitute(loop.body, {{loop.index, kernel_thread()}});
        return Stmt({Sequence{convert(body, true)}, stmt->location, step_label()});
    }

    // A loop with a step counts its iterations, because the last step might wrap around.
    Stmt convert_loop(const Stmt& stmt, bool divided) {
        Loop loop = *stmt.as<Loop>();
        loop.body = convert(loop.body, divided);
        if (loop.step != 1) {
            const Expr turn = variable(names_.fresh("turn"));
            effects_.bound.insert(turn->name);
            const Expr span = cast(Scalar::U64, Linear::of(loop.end - loop.begin - 1).expr());
            const Expr count = cast(Scalar::I64, span / integer(Scalar::U64, loop.step)) + 1;
            loop.body.emplace(loop.body.begin(), StmtNode{Let{loop.index, loop.begin + (turn * loop.step)}});
            loop = {turn, 0, select(lt(loop.begin, loop.end), count, 0), loop.body};
        }
        loop.level = should_unroll(loop) ? Level::Vector : Level::Serial;
        return stmt.with(loop);
    }

    // A thread's array stays in registers only if every subscript of it becomes constant.
    bool should_unroll(const Loop& loop) const {
        const auto length = as_integer(loop.end - loop.begin);
        const auto size = static_cast<int64_t>(count_statements(loop.body));
        if (!length || *length > most_unrolled_statements / std::max<int64_t>(size, 1)) return false;
        std::unordered_set<Expr> moving{loop.index};
        const auto moves = [&](Expr expr) {
            return contains(expr, [&](Expr part) { return moving.contains(part); });
        };
        const auto is_small = [&](Name name) {
            const auto found = stack_.find(name);
            return found != stack_.end() && found->second <= most_unrolled_elements;
        };
        bool subscripts = false;
        walk(loop.body, [&](const Stmt& stmt) {
            const bool names_one = std::ranges::any_of(named_containers(stmt), is_small);
            for_each_expr(stmt, [&](Expr expr) {
                if (!moves(expr)) return;
                if (const auto* let = stmt.as<Let>()) moving.insert(let->variable);
                if (const auto* inner = stmt.as<Loop>()) moving.insert(inner->index);
                subscripts =
                    subscripts || names_one || std::ranges::any_of(loads_of(expr), [&](Expr element) {
                        return is_small(element->name) && moves(element);
                    });
            });
        });
        return subscripts;
    }

    void drop_thread_axis(Container& container) {
        require(!container.shape.empty() && container.shape[0] == Expr(threads_),
                "stack memory of a kernel lacks an axis for the threads");
        rows_[container.name] = container.strides[0];
        container.shape.erase(container.shape.begin());
        container.strides.erase(container.strides.begin());
    }

    Container converted(Container container, bool divided) {
        if (container.space == Space::Register && !divided) uniform_.insert(container.name);
        if (container.space == Space::Register) return container;
        require(container.space == Space::Stack || container.space == Space::Shared,
                "a kernel declares main memory or a slot");
        require(as_integer(product(container.shape)).has_value(), "a kernel's memory has no constant size");
        if (divided) container.space = Space::Stack;
        if (container.space == Space::Shared) return container;
        if (!divided) {
            const Expr size = product(container.shape);
            drop_thread_axis(container);
            require(threads_ == 1 || rows_.at(container.name) * threads_ == size,
                    "the axis for the threads is not the slowest");
        }
        stack_[container.name] = *as_integer(product(container.shape));
        return container;
    }

    View converted(View view, bool divided) {
        const Name base = aliases_.base(view.root);
        if (!effects_.bound.contains(base)) view.container.space = Space::Heap;
        if (!stack_.contains(view.root)) return view;
        view.container.space = Space::Stack;
        stack_[view.container.name] = stack_.at(view.root);
        if (!rows_.contains(view.root)) return view;
        if (divided) {
            const int parts =
                size_of(aliases_.container(view.root).type.scalar) / size_of(view.container.type.scalar);
            view.offset = Linear::of(view.offset - (kernel_thread() * rows_.at(view.root) * parts)).expr();
        } else {
            drop_thread_axis(view.container);
        }
        return view;
    }

    void capture(const Stmt& stmt) {
        for (const Name name : named_containers(stmt)) capture_container(name);
        for_each_expr(stmt, [&](Expr expr) { capture(expr); });
    }

    void capture(Expr expr) {
        visit(expr, [&](Expr part) {
            if (part.is(ExprKind::Load)) capture_container(part->name);
            if (part.is(ExprKind::Variable) && seen_.insert(part->name).second)
                function_.scalars.push_back(part);
        });
    }

    void capture_container(Name name) {
        if (!seen_.insert(name).second) return;
        Container container = aliases_.container(name);
        require(container.space != Space::Slot, "a kernel has a slot");
        if (container.space == Space::Register) {
            function_.results.push_back(container);
            return;
        }
        container.space = Space::Heap;
        function_.arrays.push_back({container, false});
        for (const Expr extent : container.shape) capture(extent);
        for (const Expr stride : container.strides) capture(stride);
    }

    // A compiler may move the accesses of an unaliased array across a barrier, so no written one is called
    // so.
    void qualify_arrays(bool has_barriers) {
        std::unordered_map<Name, Name> roots;
        walk(kernel_.body, [&](const Stmt& stmt) {
            if (const auto* view = stmt.as<View>()) roots[view->container.name] = view->root;
        });
        std::unordered_set<Name> written;
        for (const Memlet& memlet : effects_.memlets) {
            Name name = memlet.container;
            while (roots.contains(name)) name = roots.at(name);
            if (memlet.writes()) written.insert(name);
        }
        for (ArrayParameter& array : function_.arrays) {
            const Name name = array.container.name;
            array.writable = written.contains(name);
            const bool meets = std::ranges::any_of(function_.arrays, [&](const ArrayParameter& other) {
                const Name second = other.container.name;
                return second != name && (array.writable || written.contains(second)) &&
                       aliases_.may_overlap(name, second);
            });
            array.alias_group = meets || (array.writable && has_barriers) ? 0 : -1;
        }
    }

    const Loop& kernel_;
    int threads_;
    const Aliases& aliases_;
    NameSource& names_;
    Effects effects_;
    Function function_;
    Block shared_;
    std::unordered_map<Name, int64_t> stack_;  // how many elements of its root a thread has
    std::unordered_map<Name, Expr> rows_;      // the stride of the threads' axis, where that was dropped
    std::unordered_set<Name> uniform_;         // registers from outside the Block loops
    std::unordered_set<Name> seen_;
};

}  // namespace

Expr kernel_block() {
    return variable(Name("block()"));
}

Expr kernel_thread() {
    return variable(Name("thread()"));
}

Name step_label() {
    static const Name label("step()");
    return label;
}

Function outline(const Stmt& kernel, int threads, const Function& host, const Aliases& aliases,
                 NameSource& names) {
    const Loop& loop = *kernel.as<Loop>();
    require(loop.step == 1, "a kernel has a step");
    walk(loop.body, [&](const Stmt& stmt) { refuse_unsuited(stmt, host); });
    return Outliner(loop, threads, aliases, names).outline();
}

}  // namespace thalweg::codegen
