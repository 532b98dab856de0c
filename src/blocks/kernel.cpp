#include "blocks/kernel.h"

#include <algorithm>
#include <map>

#include "analysis/effects.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "ir/builder.h"

namespace thalweg::blocks {
namespace {

// A subscript that wraps more often than this is no halo.
constexpr int64_t most_turns = 3;
// Elements that are further apart get a window each.
constexpr int64_t window_width = 64;

Block change_exprs(const Block& block, const std::function<Expr(Expr)>& change) {
    return rewrite(block, [&](const Stmt& stmt) { return Block{map_exprs(stmt, change)}; });
}

// Puts the formulas of indices in their variables' place.
Block open_indices(const Block& block) {
    ExprMap formulas;
    walk(block, [&](const Stmt& stmt) {
        const auto* let = stmt.as<Let>();
        if (let != nullptr && Intervals::is_exact(let->value))
            formulas[let->variable] = substitute(let->value, formulas);
    });
    return rewrite(substitute(block, formulas), [&](const Stmt& stmt) {
        return stmt.as<Let>() && formulas.contains(stmt.as<Let>()->variable) ? Block{} : Block{stmt};
    });
}

// Finds the loop that ends each path through a block. False unless what comes before them can be run again
// for each part of those loops, in a nest that has these effects.
bool find_last_loops(const Block& block, const Effects& nest, std::vector<const Loop*>& found) {
    const auto is_steady = [&](Name name) { return nest.bound.contains(name) || !nest.writes(name); };
    const auto may_repeat = [&](const Stmt& stmt) {
        return (stmt.as<Let>() || stmt.as<Declare>() || stmt.as<Tasklet>() || stmt.as<Release>()) &&
               std::ranges::all_of(effects_of(stmt).memlets, is_steady, &Memlet::container);
    };
    const auto last = std::ranges::find_if_not(block, may_repeat);
    if (last == block.end()) return true;
    if (!std::all_of(last + 1, block.end(), [](const Stmt& stmt) { return stmt.as<Release>(); }))
        return false;
    if (const auto* branch = last->as<Branch>()) {
        return std::ranges::all_of(loads_of(branch->condition), is_steady,
                                   [](Expr read) { return read->name; }) &&
               find_last_loops(branch->then, nest, found) && find_last_loops(branch->otherwise, nest, found);
    }
    if (last->as<Loop>()) found.push_back(last->as<Loop>());
    return last->as<Loop>() != nullptr;
}

Expr is_bounded(Expr value) {
    return le(-8 * max_extent, value) & le(value, 8 * max_extent);
}

class KernelMaker {
public:
    KernelMaker(const Stmt& stmt, const std::vector<Operand>& operands, const Known& known,
                const Function& home)
        : operands_(operands), known_(known), intervals_(known), names_(home), body_(open_indices({stmt})) {
        function_.name = Name("block");
        function_.fastmath = home.fastmath;
        function_.exactmath = home.exactmath;
        function_.location = kernel_.location = stmt->location;
        kernel_.is_written.resize(operands.size());
    }

    Kernel make() {
        effects_ = effects_of(body_);
        kernel_.may_fail = effects_.may_fail;
        find_parameters();
        find_loops();
        body_ = change_exprs(body_, [&](Expr expr) {
            return transform(expr, [&](Expr part) { return is_element(part) ? with_jumps(part) : part; });
        });
        walk(body_, [&](const Stmt& stmt) { note_accesses(stmt); });
        std::erase_if(kernel_.accumulations, [&](const Accumulation& accumulation) {
            return std::ranges::any_of(accumulation.operands,
                                       [&](size_t each) { return mixed_.contains(each); });
        });
        narrow_loops();
        build();
        return kernel_;
    }

private:
    std::optional<size_t> operand_of(Expr expr) const {
        if (!expr.is(ExprKind::Load) && !expr.is(ExprKind::Variable)) return std::nullopt;
        const auto found = std::ranges::find(operands_, expr->name, &Operand::name);
        return found != operands_.end() ? std::optional<size_t>(found - operands_.begin()) : std::nullopt;
    }

    bool is_element(Expr expr) const { return operand_of(expr) && !operands_[*operand_of(expr)].scalar; }

    Expr add_scalar(Expr scalar, bool is_small = true) {
        function_.scalars.push_back(scalar);
        if (is_small) function_.guards.push_back(is_bounded(scalar));
        return scalar;
    }

    Expr new_scalar(const char* hint) { return add_scalar(variable(names_.fresh(hint))); }

    void find_parameters() {
        const auto note = [&](Expr part) {
            if (!known_.contains(part) || std::ranges::count(kernel_.parameters, part) > 0) return;
            kernel_.parameters.push_back(part);
            add_scalar(part,
                       part.type() == Scalar::I64 && std::abs(known_.at(part).integer / 8) < max_extent);
        };
        walk(body_, [&](const Stmt& stmt) { for_each_expr(stmt, [&](Expr expr) { visit(expr, note); }); });
    }

    // The split loops that the expression follows, or nothing if it follows anything else that varies.
    std::optional<std::vector<size_t>> loops_in(Expr expr) const {
        std::vector<size_t> found;
        bool is_fixed = Intervals::is_exact(expr);
        visit(expr, [&](Expr part) {
            if (!part.is(ExprKind::Variable) || known_.contains(part)) return;
            const auto loop = std::ranges::find(kernel_.loops, part, &Counter::index);
            const auto jump = std::ranges::find(kernel_.jumps, part, &Jump::variable);
            const size_t position = jump != kernel_.jumps.end() ? jump->loop : loop - kernel_.loops.begin();
            is_fixed = is_fixed && position < kernel_.loops.size();
            if (std::ranges::count(found, position) == 0) found.push_back(position);
        });
        return is_fixed ? std::optional(found) : std::nullopt;
    }

    void find_loops() {
        ExprMap shared;  // the index of the first of its level, for each later loop
        std::vector<const Loop*> level;
        if (!body_.empty() && body_[0].as<Loop>()) level.push_back(body_[0].as<Loop>());
        while (!level.empty()) {
            const Counter first{level[0]->index, substitute(level[0]->begin, shared),
                                substitute(level[0]->end, shared)};
            const auto suits = [&](const Loop* loop) {
                return loop->is_map() && loop->step == 1 && substitute(loop->begin, shared) == first.begin &&
                       substitute(loop->end, shared) == first.end;
            };
            const Bounds bounds{intervals_.of(first.begin).low, intervals_.of(first.end).high};
            if (!std::ranges::all_of(level, suits) || !loops_in(first.begin) || !loops_in(first.end) ||
                bounds.low < -max_extent || bounds.high > 2 * max_extent)
                break;
            kernel_.loops.push_back(first);
            intervals_.set(first.index, {bounds.low, std::max(bounds.low, bounds.high - 1)});
            std::vector<const Loop*> next;
            bool is_open = true;
            for (const Loop* loop : level) {
                shared[loop->index] = first.index;
                is_open = is_open && find_last_loops(loop->body, effects_, next);
            }
            level = is_open ? next : std::vector<const Loop*>{};
        }
        std::unordered_map<Name, Name> names;
        for (const auto& [index, first] : shared) names[index->name] = first->name;
        body_ = rename(body_, names);
    }

    // A parameter in place of `value`, which changes only where the linear `cause` passes a threshold.
    Expr as_jump(Expr value, Expr cause) {
        const auto loops = loops_in(value);
        if (!loops || loops->size() != 1 || !slope(cause, kernel_.loops[loops->front()].index)) return {};
        const auto same = std::ranges::find(kernel_.jumps, value, &Jump::value);
        if (same != kernel_.jumps.end()) return same->variable;
        const Bounds bounds = intervals_.of(value);
        if (bounds.low < -4 * max_extent || bounds.high > 4 * max_extent) return {};
        kernel_.jumps.push_back({new_scalar("jump"), value, loops->front()});
        intervals_.set(kernel_.jumps.back().variable, bounds);
        return kernel_.jumps.back().variable;
    }

    bool is_free_of_loops(Expr expr) const {
        return std::ranges::none_of(kernel_.loops,
                                    [&](const Counter& loop) { return contains(expr, loop.index); });
    }

    Expr without_wrapping(Expr part) {
        if (part.type() != Scalar::I64) return part;
        if (part.is(Op::Mod) && is_free_of_loops(part.operand(1))) {
            const Expr turn = part.operand(0) / part.operand(1);
            const Bounds turns = intervals_.of(turn);
            if (turns.low < -most_turns || turns.high > most_turns) return part;
            const Expr jump = as_jump(turn * part.operand(1), part.operand(0));
            return jump ? part.operand(0) - jump : part;
        }
        if (!part.is(Op::Select)) return part;
        const Expr test = part.operand(0);
        const Expr gap = Linear::of(part.operand(1) - part.operand(2)).expr();
        if (!Intervals::is_exact(part)) return part;
        if ((test.is(Op::Lt) || test.is(Op::Le)) && is_free_of_loops(gap)) {
            const Expr jump = as_jump(select(test, gap, 0), test.operand(0) - test.operand(1));
            if (jump) return part.operand(2) + jump;
        }
        return with_fixed_side(part);
    }

    // Where one side is the same for all iterations, as in `i + 1 if i + 1 < n else 0`, the subscript
    // becomes side + flag * (other - side).
    Expr with_fixed_side(Expr part) {
        const Expr test = part.operand(0);
        if (!test.is(Op::Lt) && !test.is(Op::Le) && !test.is(Op::Eq) && !test.is(Op::Ne)) return part;
        if (test.operand(0).type() != Scalar::I64) return part;
        const Expr a = test.operand(0);
        const Expr b = test.operand(1);
        const auto flag = [&](Expr holds) { return as_jump(cast(Scalar::I64, holds), a - b); };
        const bool is_ordering = test.is(Op::Lt) || test.is(Op::Le);
        const Expr first = flag(is_ordering ? test : le(a, b));
        const Expr second = is_ordering ? Expr(0) : flag(lt(a, b));
        if (!first || !second) return part;
        const Expr holds = test.is(Op::Ne) ? 1 - (first - second) : first - second;
        return part.operand(2) + holds * (part.operand(1) - part.operand(2));
    }

    Expr with_jumps(Expr element) {
        Exprs subscripts;
        for (const Expr subscript : element->operands) {
            const Expr plain = transform(subscript, [&](Expr part) { return without_wrapping(part); });
            subscripts.push_back(Linear::of(plain).expr());
        }
        return load(element->name, element.type(), subscripts, element->mask);
    }

    Element& element_for(Expr access) {
        const size_t operand = *operand_of(access);
        Exprs key{static_cast<int64_t>(operand)};
        for (const Expr subscript : access->operands) {
            Linear form = Linear::of(subscript);
            form.offset = form.offset / window_width;
            key.push_back(form.expr());
        }
        const size_t position = std::ranges::find(keys_, key) - keys_.begin();
        if (position == keys_.size()) {
            keys_.push_back(key);
            kernel_.windows.push_back({operand, {}});
        }
        windows_[access] = position;
        std::vector<Element>& elements = kernel_.windows[position].elements;
        const auto same = std::ranges::find(elements, access->operands, &Element::subscripts);
        if (same != elements.end()) return *same;
        Element& element = elements.emplace_back(Element{access->operands});
        for (const Expr subscript : element.subscripts) {
            Exprs& slopes = element.slopes.emplace_back();
            for (const Counter& loop : kernel_.loops) slopes.push_back(slope(subscript, loop.index));
        }
        return element;
    }

    void note_accesses(const Stmt& stmt) {
        map_reads(stmt, [&](Expr expr) {
            visit(expr, [&](Expr part) {
                if (!operand_of(part)) return;
                element_for(part).reads = true;
                mixed_.insert(*operand_of(part));
            });
            return expr;
        });
        if (const auto* loop = stmt.as<Loop>()) {
            if (std::ranges::count(kernel_.loops, loop->index, &Counter::index) == 0)
                kernel_.inner_loops.push_back({loop->index, loop->begin, loop->end});
        } else if (const auto* tasklet = stmt.as<Tasklet>()) {
            note_writes(*tasklet);
        }
    }

    void note_writes(const Tasklet& tasklet) {
        Accumulation accumulation{{}, tasklet.combiner};
        bool is_regular = tasklet.combiner && tasklet.combiner->commutes && tasklet.combiner->regroups;
        for (const Expr target : tasklet.targets) {
            is_regular = is_regular && operand_of(target) && target->operands == tasklet.targets[0]->operands;
            if (!operand_of(target)) continue;
            Element& element = element_for(target);
            element.writes = true;
            element.reads = element.reads || tasklet.combiner;
            kernel_.is_written[*operand_of(target)] = true;
            accumulation.operands.push_back(*operand_of(target));
        }
        for (const Accumulation& earlier : kernel_.accumulations) {
            if (!is_regular ||
                std::ranges::find_first_of(earlier.operands, accumulation.operands) == earlier.operands.end())
                continue;
            if (earlier.operands == accumulation.operands && *earlier.combiner == *tasklet.combiner) return;
            is_regular = false;
        }
        if (is_regular) {
            kernel_.accumulations.push_back(accumulation);
        } else {
            mixed_.insert(accumulation.operands.begin(), accumulation.operands.end());
        }
    }

    void narrow_loops() {
        std::unordered_map<Expr, std::pair<Expr, Expr>> ranges;
        for (const Counter& loop : kernel_.loops) {
            const Expr first = new_scalar("first");
            const Expr end = new_scalar("end");
            ranges[loop.index] = {is_free_of_loops(loop.begin) ? first : max(first, loop.begin),
                                  is_free_of_loops(loop.end) ? end : min(end, loop.end)};
        }
        body_ = rewrite(body_, [&](const Stmt& stmt) {
            if (!stmt.as<Loop>() || !ranges.contains(stmt.as<Loop>()->index)) return Block{stmt};
            Loop loop = *stmt.as<Loop>();
            std::tie(loop.begin, loop.end) = ranges.at(loop.index);
            return Block{stmt.with(std::move(loop))};
        });
    }

    void add_window(const Window& window) {
        const Operand& operand = operands_[window.operand];
        Container container{names_.fresh(operand.name.text()), operand.type, {}, {}};
        Exprs& origins = origins_.emplace_back();
        for (size_t axis = 0; axis < operand.rank; axis++) origins.push_back(new_scalar("origin"));
        for (size_t axis = 0; axis < operand.rank; axis++) container.shape.push_back(new_scalar("extent"));
        for (size_t axis = 0; axis < operand.rank; axis++)
            container.strides.push_back(axis + 1 < operand.rank ? new_scalar("stride") : Expr(1));
        function_.arrays.push_back(
            {container, kernel_.is_written[window.operand], static_cast<int>(window.operand)});
    }

    Expr through_windows(Expr expr) {
        if (!expr->loads) return expr;
        if (const auto done = rewritten_.find(expr); done != rewritten_.end()) return done->second;
        Expr result = map_operands(expr, [&](Expr operand) { return through_windows(operand); });
        if (is_element(expr)) {
            const size_t window = windows_.at(expr);
            Exprs subscripts = result->operands;
            for (size_t axis = 0; axis < subscripts.size(); axis++)
                subscripts[axis] = subscripts[axis] - origins_[window][axis];
            result = load(function_.arrays[window].container.name, expr.type(), subscripts, result->mask);
        }
        return rewritten_[expr] = result;
    }

    void build() {
        for (const Window& window : kernel_.windows) add_window(window);
        Builder b(names_, kernel_.location);
        std::vector<std::pair<Expr, Expr>> written;
        for (size_t i = 0; i < kernel_.windows.size(); i++) {
            const Expr scalar = operands_[kernel_.windows[i].operand].scalar;
            if (!scalar) continue;
            const Expr home = function_.arrays[i].container();
            if (scalar.is(ExprKind::Variable)) {
                b.emit(Let{scalar, home});
                continue;
            }
            b.emit(Declare{{scalar->name, scalar.type(), {}, {}, Space::Register}});
            b.store(scalar, home);
            if (function_.arrays[i].writable) written.emplace_back(home, scalar);
        }
        body_ = change_exprs(body_, [&](Expr expr) { return through_windows(expr); });
        // The arms of a branch have shared their loops' indices until now.
        b.append(rewrite(body_, [&](const Stmt& stmt) {
            if (!stmt.as<Branch>()) return Block{stmt};
            return Block{
                map_blocks(stmt, [&](const Block& arm) { return has_loop(arm) ? clone(arm, names_) : arm; })};
        }));
        for (const auto& [home, scalar] : written) b.store(home, scalar);
        function_.body = b.finish();
        kernel_.program.functions = {function_};
    }

    const std::vector<Operand>& operands_;
    const Known& known_;
    Intervals intervals_;  // over all iterations
    NameSource names_;
    Block body_;
    Effects effects_;
    Function function_;
    Kernel kernel_;
    std::unordered_set<size_t> mixed_;  // operands that are not only accumulated
    std::vector<Exprs> keys_;           // of the windows
    std::vector<Exprs> origins_;        // likewise
    std::unordered_map<Expr, size_t> windows_;
    ExprMap rewritten_;
};

}  // namespace

Kernel make_kernel(const Stmt& stmt, const std::vector<Operand>& operands, const Known& known,
                   const Function& home) {
    return KernelMaker(stmt, operands, known, home).make();
}

Program make_combining_program(const std::shared_ptr<const Combiner>& combiner) {
    NameSource names;
    Builder b(names);
    const Expr length = variable(names.fresh("length"));
    Function function{Name("combine"), {length}};
    for (const bool is_total : {true, false}) {
        for (const Expr member : combiner->left) {
            const Container vector{names.fresh("vector"), member.type(), {length}, {1}};
            function.arrays.push_back({vector, is_total, static_cast<int>(function.arrays.size())});
        }
    }
    b.map(length, [&](Expr i) {
        Tasklet tasklet{{}, {}, combiner};
        for (const ArrayParameter& array : function.arrays)
            (array.writable ? tasklet.targets : tasklet.values).push_back(array.container({i}));
        b.emit(tasklet);
    });
    function.body = b.finish();
    return {{function}};
}

}  // namespace thalweg::blocks
