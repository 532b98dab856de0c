// Loads each vector of a loop once, and makes those that overlap it from it and the one before:
//
//     for j by 8 {                                    last = the vector that ends at a[1]
//         b[j : j + 8] = a[j : j + 8] +        =>     for j by 8 {
//                        a[j + 2 : j + 10]                next = a[j + 2 : j + 10]
//     }                                                   b[j : j + 8] = splice(last, next, 6) + next
//                                                         last = next
//                                                     }
//
// Where a vector is as long as a cache line, nearly every load of a stencil spans two lines and costs
// double, which a shuffle does not. On any machine, what several statements load is loaded once: the C
// compiler cannot tell that the stores between them leave it alone.
#include <algorithm>

#include "analysis/linear.h"
#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

// Smaller lanes have no shuffle of one instruction.
constexpr int smallest_lane = 4;

// Loads that differ by a few elements along their vectors.
struct Window {
    Expr shape;  // their load with an offset of 0
    size_t axis;
    std::vector<std::pair<int64_t, Expr>> taps;  // by offset
};

Expr moved(Expr element, size_t axis, int64_t offset, Expr mask) {
    Exprs at = element->operands;
    at[axis] = apply(Op::Ramp, {Linear::of(at[axis].operand(0) + offset).expr(), 1}, at[axis].type());
    return load(element->name, element.type(), at, mask);
}

class Sharer {
public:
    Sharer(Lowering& lowering, const Stmt& stmt)
        : lowering_(lowering),
          stmt_(stmt),
          loop_(*stmt.as<Loop>()),
          effects_(effects_of(stmt)),
          before_(lowering.names, stmt->location),
          inside_(lowering.names, stmt->location) {}

    Block run() {
        for (const Stmt& part : loop_.body) survey(part);
        const Machine& machine = lowering_.machine;
        int registers = machine.vector_bytes >= machine.cache_line_bytes ? machine.vector_registers / 2 : 0;
        for (Window& window : windows_) {
            std::ranges::sort(window.taps, {}, &std::pair<int64_t, Expr>::first);
            if (registers > 0 && carry(window)) registers--;
        }
        for (const Expr element : loads_) {
            if (users_.at(element) > 1) shared_.insert(element);
        }
        if (sources_.empty() && shared_.empty()) return {stmt_};

        for (const Stmt& part : loop_.body)
            inside_.append({map_reads(
                part, [&](Expr expr) { return transform(expr, [&](Expr node) { return value(node); }); })});
        for (const auto& [last, next] : carried_) inside_.store(last, value(next));
        Loop loop = loop_;
        loop.body = inside_.finish();
        before_.append({stmt_.with(std::move(loop))});
        if (carried_.empty()) return before_.finish();
        return {stmt_.with(Branch{lt(loop_.begin, loop_.end), before_.finish()})};
    }

private:
    struct Source {
        Expr last;
        Expr next;
        int64_t position;
    };

    // Whether the mask is on for the lanes below some limit of the index, as in the last vector of a row.
    bool is_tail(Expr mask) const {
        const auto defines = [&](const Stmt& stmt) {
            return stmt.as<Let>() != nullptr && stmt.as<Let>()->variable == mask;
        };
        const auto let = std::ranges::find_if(loop_.body, defines);
        if (let == loop_.body.end()) return false;
        const Expr test = let->as<Let>()->value;
        const int lanes = mask.type().lanes;
        if (!test.is(Op::Lt)) return false;
        const Scalar narrow = test.operand(0).scalar();
        const Expr left = loop_.end - loop_.index;
        return test.operand(0) == cast(narrow, apply(Op::Ramp, {0, 1}, {Scalar::I64, lanes})) &&
               (test.operand(1) == broadcast(cast(narrow, min(left, lanes)), lanes) ||
                test.operand(1) == broadcast(left, lanes));
    }

    // The same load with its subscripts in one form, if nothing in the loop changes what it reads.
    Expr stable(Expr element) {
        if (!element.is(ExprKind::Load) || element.type().lanes == 1 || element->operands.empty()) return {};
        if (const auto found = stable_.find(element); found != stable_.end()) return found->second;
        const auto loads = [](Expr part) { return part->loads; };
        if (std::ranges::any_of(element->operands, loads) || (element->mask && element->mask->loads) ||
            lowering_.around.disturbs(effects_, element->name))
            return stable_[element] = {};
        return stable_[element] = map_operands(canonical_load(element), [](Expr part) {
                   return part.is(Op::Ramp) ? canonical_load(part) : part;
               });
    }

    void survey(const Stmt& stmt) {
        if (const auto* let = stmt.as<Let>();
            let != nullptr && let->value.type() == Scalar::I64 && !let->value->loads)
            lets_[let->variable] = substitute(let->value, lets_);
        std::unordered_set<Expr> seen;
        map_reads(stmt, [&](Expr expr) {
            for (const Expr original : loads_of(expr)) {
                const Expr element = stable(original);
                if (!element || !seen.insert(element).second || users_[element]++ > 0) continue;
                loads_.push_back(element);
                add_tap(element);
            }
            return expr;
        });
    }

    void add_tap(Expr element) {
        const int lanes = element.type().lanes;
        const int bytes = size_of(element.scalar());
        if (loop_.step != lanes || bytes < smallest_lane || is_complex(element.scalar()) ||
            bytes * lanes != lowering_.machine.vector_bytes || (element->mask && !is_tail(element->mask)))
            return;
        Exprs at = element->operands;
        for (Expr& subscript : at) subscript = substitute(subscript, lets_);
        const auto ramp = std::ranges::find_if(at, [](Expr subscript) { return subscript.type().lanes > 1; });
        if (ramp == at.end() || !ramp->is(Op::Ramp) || ramp->operand(1) != Expr(1)) return;
        const auto axis = static_cast<size_t>(ramp - at.begin());
        for (size_t other = 0; other < at.size(); other++) {
            const Expr fixed = other == axis ? Linear::of(ramp->operand(0) - loop_.index).expr() : at[other];
            if (fixed.type().lanes > 1 || !is_invariant(fixed, effects_)) return;
        }
        const int64_t offset = Linear::of(ramp->operand(0)).offset;
        if (offset < -max_extent || offset > max_extent) return;
        const Expr shape =
            canonical_load(moved(load(element->name, element.type(), at), axis, -offset, element->mask));
        auto window = std::ranges::find(windows_, shape, &Window::shape);
        if (window == windows_.end()) window = windows_.insert(window, {shape, axis});
        window->taps.emplace_back(offset, element);
    }

    // Makes the taps within a vector's length of the highest from that one.
    bool carry(const Window& window) {
        const int lanes = window.shape.type().lanes;
        const auto [highest, next] = window.taps.back();
        const auto lowest =
            std::ranges::find_if(window.taps, [&](const auto& tap) { return highest - tap.first < lanes; });
        const int64_t behind = highest - lowest->first;
        if (behind == 0) return false;
        const Expr start = substitute(moved(window.shape, window.axis, 0, {}), {{loop_.index, loop_.begin}});
        const Expr last = before_.declare_register(next.type(), "last");
        if (next->mask) {
            const Expr lane = apply(Op::Ramp, {0, 1}, {Scalar::I64, lanes});
            before_.store(
                last, moved(start, window.axis, highest - lanes, le(broadcast(lanes - behind, lanes), lane)));
        } else {
            const Expr first = moved(start, window.axis, lowest->first, {});
            before_.store(last, apply(Op::Splice, {first, first, behind}));
        }
        for (auto tap = lowest; tap->first < highest; ++tap)
            sources_[tap->second] = {last, next, lanes - (highest - tap->first)};
        shared_.insert(next);
        carried_.emplace_back(last, next);
        return true;
    }

    // Names a shared load just before the first statement that needs it.
    Expr value(Expr node) {
        const Expr element = stable(node);
        if (!element) return node;
        if (const auto found = named_.find(element); found != named_.end()) return found->second;
        if (const auto source = sources_.find(element); source != sources_.end()) {
            const auto [last, next, position] = source->second;
            const Expr spliced = apply(Op::Splice, {last, value(next), position});
            return named_[element] = inside_.let(spliced);
        }
        return shared_.contains(element) ? named_[element] = inside_.let(substitute(element, lets_)) : node;
    }

    Lowering& lowering_;
    const Stmt& stmt_;
    const Loop& loop_;
    Effects effects_;
    Builder before_;
    Builder inside_;
    ExprMap lets_;
    ExprMap stable_;
    Exprs loads_;
    std::unordered_map<Expr, int> users_;
    std::vector<Window> windows_;
    std::unordered_map<Expr, Source> sources_;
    std::unordered_set<Expr> shared_;
    std::vector<std::pair<Expr, Expr>> carried_;
    ExprMap named_;
};

}  // namespace

Block share_neighbours(Lowering& lowering, const Block& body) {
    const auto is_straight = [](const Stmt& stmt) {
        const auto* declare = stmt.as<Declare>();
        return stmt.as<Let>() != nullptr || stmt.as<Tasklet>() != nullptr || stmt.as<Library>() != nullptr ||
               (declare != nullptr && declare->container.space == Space::Register);
    };
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || loop->is_map() || loop->step == 1 ||
            !std::ranges::all_of(loop->body, is_straight))
            return Block{stmt};
        return Sharer(lowering, stmt).run();
    });
}

}  // namespace thalweg::cpu
