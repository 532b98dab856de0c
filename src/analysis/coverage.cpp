#include "analysis/coverage.h"

#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "ir/rewrite.h"

namespace thalweg {
namespace {

// Keeps the search through cases short.
constexpr size_t most_boxes = 16;

using Box = std::vector<Span>;
using Boxes = std::vector<Box>;

bool is_plain(Expr subscript) {
    return !subscript->loads && subscript.type().lanes == 1;
}

class Coverage {
public:
    Coverage(Name array, Facts& facts) : array_(array), facts_(facts) {}

    bool holds(const Block& block, Boxes written) {
        const Facts::Scope scope(facts_);
        for (const Stmt& stmt : block) {
            if (!effects_of(stmt).free.contains(array_)) {
                facts_.learn(stmt);
                continue;
            }
            if (!own_reads_hold(stmt, written) || !blocks_hold(stmt, written)) return false;
            add_writes(stmt, written);
            facts_.learn(stmt);
        }
        return true;
    }

private:
    bool own_reads_hold(const Stmt& stmt, const Boxes& written) {
        bool all = std::ranges::count(named_containers(stmt), array_) == 0;
        const auto read = [&](Expr expr) {
            for (const Expr element : loads_of(expr)) {
                if (element->name != array_) continue;
                all = all && std::ranges::all_of(element->operands, is_plain) &&
                      is_within(element->operands, written);
            }
            return expr;
        };
        if (const auto* tasklet = stmt.as<Tasklet>(); tasklet != nullptr && tasklet->combiner)
            std::ranges::for_each(tasklet->targets, read);
        map_reads(stmt, read);
        return all;
    }

    bool blocks_hold(const Stmt& stmt, Boxes written) {
        const Facts::Scope scope(facts_);
        if (const auto* loop = stmt.as<Loop>()) {
            if (!loop->is_map()) add_sweeps(*loop, loop->index, written);
            facts_.enter_loop(loop->index, loop->begin, loop->end);
        }
        bool all = true;
        for_each_block(stmt, [&](const Block& inner) { all = all && holds(inner, written); });
        return all;
    }

    // What the statement is sure to write.
    void add_writes(const Stmt& stmt, Boxes& written) {
        if (const auto* loop = stmt.as<Loop>()) add_sweeps(*loop, loop->end, written);
        const auto* tasklet = stmt.as<Tasklet>();
        for (const Expr target : tasklet != nullptr ? tasklet->targets : Exprs()) {
            if (target->name != array_ || target->mask || !std::ranges::all_of(target->operands, is_plain))
                continue;
            Box box;
            for (const Expr subscript : target->operands) box.push_back({subscript, subscript + 1});
            if (std::ranges::count(written, box) == 0 && written.size() < most_boxes) written.push_back(box);
        }
    }

    // What the loop's iterations before `end` have written.
    void add_sweeps(const Loop& loop, Expr end, Boxes& written) {
        if (loop.step != 1 || !is_modest(loop.begin, facts_) || !is_modest(loop.end, facts_)) return;
        const Facts::Scope scope(facts_);
        facts_.enter_loop(loop.index, loop.begin, loop.end);
        Boxes each;
        for (const Stmt& stmt : loop.body) add_writes(stmt, each);
        const std::unordered_set<Expr> locals = effects_of(loop.body).locals;
        const auto uses = [](const Span& span, const std::function<bool(Expr)>& part) {
            return contains(span.begin, part) || contains(span.end, part);
        };
        const auto uses_index = [&](const Span& span) {
            return uses(span, [&](Expr part) { return part == loop.index; });
        };
        const auto is_local = [&](const Span& span) {
            return uses(span, [&](Expr part) { return locals.contains(part); });
        };
        for (Box& box : each) {
            for (Span& span : box) span = {Linear::of(span.begin).expr(), Linear::of(span.end).expr()};
            if (std::ranges::count_if(box, uses_index) != 1 || std::ranges::any_of(box, is_local)) continue;
            Span& span = *std::ranges::find_if(box, uses_index);
            const Expr step = slope(span.begin, loop.index);
            if ((step != Expr(1) && step != Expr(-1)) ||
                Linear::of(span.end - span.begin).expr() != Expr(1) || !is_modest(span.begin, facts_))
                continue;
            const auto at = [&](Expr index) { return substitute(span.begin, {{loop.index, index}}); };
            span = step == Expr(1) ? Span{at(loop.begin), at(end)} : Span{at(end) + 1, at(loop.begin) + 1};
            if (written.size() < most_boxes) written.push_back(box);
        }
    }

    // A box that holds the element but for one doubtful side settles one case, and leaves the other.
    bool is_within(const Exprs& subscripts, Boxes boxes) {
        const Facts::Scope scope(facts_);
        for (size_t i = 0; i < boxes.size();) {
            Exprs doubts;
            for (size_t axis = 0; axis < subscripts.size(); axis++) {
                const auto [begin, end] = boxes[i][axis];
                for (const Expr side : {le(begin, subscripts[axis]), lt(subscripts[axis], end)}) {
                    if (!facts_.proves(side)) doubts.push_back(side);
                }
            }
            if (doubts.empty()) return true;
            if (doubts.size() > 1) {
                i++;
                continue;
            }
            facts_.assume(~doubts[0]);
            boxes.erase(boxes.begin() + static_cast<ptrdiff_t>(i));
            i = 0;
        }
        return false;
    }

    Name array_;
    Facts& facts_;
};

}  // namespace

bool writes_before_reading(const Block& block, Name array, Facts& facts) {
    return !has<Exit>(block) && Coverage(array, facts).holds(block, {});
}

}  // namespace thalweg
