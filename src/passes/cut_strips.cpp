// Cuts a map into strips, and runs the loop inside or around it on one strip at a time.
//
//     map j { s = 0.0; for k { s = s + a[k, j] }; b[j] = s }
//         =>  map strip { map j { s[j] = 0.0 }; for k { map j { s[j] = s[j] + a[k, j] } }; map j { b[j] =
//         s[j] } }
//
//     for k { map i { a[i, k] = a[i, k - 1] * x } }
//         =>  map strip { for k { map i { a[i, k] = a[i, k - 1] * x } } }
//
// As written, both walk down columns. The first becomes vector code along the rows. In the second, a few
// rows stay in the cache for the whole sweep, and threads part once rather than at each step. Each element
// sees its operations in the same order. interchange handles the perfect nests that need no strips.
#include <algorithm>

#include "analysis/dependences.h"
#include "analysis/nests.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

// Long enough for rows to stream, and short enough to leave a strip for each thread.
constexpr int64_t column_strip = 128;
// Enough independent recurrences to hide the latency of each.
constexpr int64_t row_strip = 8;
constexpr size_t max_carried = 8;

// Emits a map over the strips of `loop`, giving `body` the bounds of each.
void over_strips(Builder& b, const Loop& loop, int64_t width, const std::function<void(Expr, Expr)>& body) {
    b.map((loop.end - loop.begin + (width - 1)) / width, [&](Expr strip) {
        const Expr begin = loop.begin + (strip * width);
        body(begin, b.let(min(begin + width, loop.end), "end"));
    });
}

bool is_straight(const Stmt& stmt) {
    const auto* declare = stmt.as<Declare>();
    if (declare != nullptr)
        return declare->container.space == Space::Register && declare->container.type.lanes == 1;
    if (const auto* let = stmt.as<Let>()) return let->variable.type().lanes == 1;
    const auto is_other = [](const Stmt& inner) {
        return !inner.as<Let>() && !inner.as<Tasklet>() && !inner.as<Branch>() && !inner.as<Declare>();
    };
    return !has_statement({stmt}, is_other);
}

// The body of a map, regrouped so that the map is innermost everywhere.
class Spreader {
public:
    Spreader(Builder& b, const Loop& map) : b_(b), map_(map) {}

    // What passes from one part of the body to another needs an element for each index of the strip.
    void emit(Expr begin, Expr end) {
        begin_ = begin;
        end_ = end;
        for (const Stmt& stmt : map_.body) {
            const Expr scalar = stmt.as<Let>()       ? stmt.as<Let>()->variable
                                : stmt.as<Declare>() ? stmt.as<Declare>()->container()
                                                     : Expr();
            if (!scalar || !carried_.contains(scalar->name)) continue;
            const Container lanes{
                b_.names.fresh(scalar->name.text()), scalar.type(), {column_strip}, {1}, Space::Stack};
            b_.emit(Declare{lanes});
            places_.emplace(scalar, lanes({map_.index - begin}));
        }
        for (const Block& part : parts_) {
            Nest inner = part[0].as<Loop>() ? Nest::of(part[0]) : Nest{{}, part};
            inner.body = b_.collect([&] { emit_map(inner.body); });
            b_.append(inner.build());
        }
    }

    // Splits the body at its loops. Returns whether it is simple enough.
    bool plan() {
        for (const Stmt& stmt : map_.body) {
            const auto* inner = stmt.as<Loop>();
            if (inner != nullptr ? !std::ranges::all_of(Nest::of(stmt).body, is_straight)
                                 : !is_straight(stmt))
                return false;
            if (inner != nullptr || parts_.empty() || parts_.back()[0].as<Loop>()) parts_.emplace_back();
            parts_.back().push_back(stmt);
        }
        std::unordered_set<Name> bound = {map_.index->name};
        for (const Block& part : parts_) {
            const Effects effects = effects_of(part);
            bool is_rectangular = true;
            for (const Stmt& loop : Nest::of(part[0]).loops) {
                for_each_mention(
                    loop, [&](Name name) { is_rectangular = is_rectangular && !bound.contains(name); });
            }
            if (!is_rectangular) return false;
            for (const Name name : effects.free) {
                if (bound.contains(name) && name != map_.index->name) carried_.insert(name);
            }
            bound.insert(effects.bound.begin(), effects.bound.end());
        }
        return carried_.size() <= max_carried && !has_statement(map_.body, [](const Stmt& stmt) {
                   return stmt.as<Declare>() && !is_straight(stmt);
               });
    }

private:
    void emit_map(const Block& part) {
        Block body;
        for (const Stmt& stmt : part) {
            const auto* let = stmt.as<Let>();
            if (let != nullptr && places_.contains(let->variable)) {
                body.push_back(stmt.with(Tasklet{{let->variable}, {let->value}}));
            } else if (!stmt.as<Declare>() || !places_.contains(stmt.as<Declare>()->container())) {
                body.push_back(stmt);
            }
        }
        body = substitute(body, places_);
        if (body.empty()) return;
        b_.loop(
            begin_, end_, [&](Expr index) { b_.append(substitute(body, {{map_.index, index}})); },
            Level::Map);
    }

    Builder& b_;
    const Loop& map_;
    std::vector<Block> parts_;  // each a loop or the statements between two
    std::unordered_set<Name> carried_;
    ExprMap places_;
    Expr begin_;
    Expr end_;
};

class Cutter {
public:
    Cutter(const Function& function, PassContext& context)
        : surroundings_(function), context_(context), names_(function) {}

    Block block(const Block& input) {
        return surroundings_.scan(input, [&](const Stmt& stmt) {
            const auto* loop = stmt.as<Loop>();
            if (loop != nullptr && !has_loop(loop->body)) return Block{stmt};
            const auto cut = loop == nullptr ? std::nullopt : loop->is_map() ? sink(stmt) : lift(stmt);
            return cut ? *cut
                       : Block{surroundings_.descend(stmt, [&](const Block& inner) { return block(inner); })};
        });
    }

private:
    bool may_cut(const Loop& map, int64_t least) const {
        const auto is_modest = [&](Expr bound) {
            const Interval range = surroundings_.facts.range(bound);
            return range.low > -(max_extent << 8) && range.high < (max_extent << 8);
        };
        return map.level == Level::Map && map.step == 1 && is_modest(map.begin) && is_modest(map.end) &&
               surroundings_.facts.range(map.end - map.begin).high >= least;
    }

    std::optional<Block> sink(const Stmt& stmt) {
        const Loop& map = *stmt.as<Loop>();
        Builder b(names_, stmt->location);
        Spreader spreader(b, map);
        if (!may_cut(map, 2 * row_strip) || !spreader.plan()) return std::nullopt;
        const Effects whole = effects_of(map.body);
        int gain = 0;
        for (const Stmt& part : map.body) {
            const Nest nest = Nest::of(part);
            if (nest.loops.empty()) continue;
            const Loop* inner = nest.loops.back().as<Loop>();
            const Effects effects = effects_of(inner->body);
            if (sums_pairwise(effects, inner->index)) return std::nullopt;
            // A subscript through a Let of the map's body would look invariant, and would become a gather.
            const auto is_indirect = [&](const Memlet& memlet) {
                return memlet.element && contains(memlet.element, [&](Expr name) {
                           return whole.locals.contains(name) &&
                                  std::ranges::none_of(nest.loops, [&](const Stmt& loop) {
                                      return loop.as<Loop>()->index == name;
                                  });
                       });
            };
            if (std::ranges::any_of(effects.memlets, is_indirect)) return std::nullopt;
            const int penalty = scatter_penalty(effects, map.index, surroundings_);
            gain += scatter_penalty(effects, inner->index, surroundings_) - penalty;
            // A loop that cannot fill vectors itself, such as a sum that keeps its order, gains all the same.
            if (penalty == 0 &&
                (!inner->is_map() || surroundings_.facts.range(inner->end - inner->begin).high < row_strip))
                gain++;
        }
        if (gain <= 0) return std::nullopt;
        over_strips(b, map, column_strip, [&](Expr begin, Expr end) { spreader.emit(begin, end); });
        context_.remark(stmt->location,
                        "neighbouring iterations run together, so that the loops inside walk along rows");
        return b.finish();
    }

    // The loop holds one nest of maps, whose innermost is cut and whose others move out whole.
    std::optional<Block> lift(const Stmt& stmt) {
        Nest nest = Nest::of(stmt);
        const Expr sweep = nest.loop(0).index;
        if (nest.loops.size() < 2 || has_loop(nest.body)) return std::nullopt;
        const Stmt innermost = nest.loops.back();
        const Loop& map = *innermost.as<Loop>();
        const Effects body = effects_of(nest.body);
        const Effects whole = effects_of(stmt);
        if (!may_cut(map, 2 * row_strip) || body.may_leave() || body.communicates) return std::nullopt;
        const auto follows_sweep = [&](const Memlet& memlet) {
            return memlet.element && contains(memlet.element, sweep);
        };
        if (std::ranges::none_of(body.memlets, follows_sweep) ||
            scatter_penalty(body, sweep, surroundings_) >= scatter_penalty(body, map.index, surroundings_)) {
            return std::nullopt;
        }
        for (size_t depth = 1; depth < nest.loops.size(); depth++) {
            const Loop& loop = nest.loop(depth);
            if (!loop.is_map() || contains(loop.begin, sweep) || contains(loop.end, sweep) ||
                why_not_commute(whole, whole, surroundings_, {{loop.index, loop.index}})) {
                return std::nullopt;
            }
        }
        Builder b(names_, innermost->location);
        over_strips(b, map, row_strip, [&](Expr begin, Expr end) {
            b.append(
                Nest{{stmt, innermost.with(Loop{map.index, begin, end, {}, Level::Map})}, nest.body}.build());
        });
        context_.remark(stmt->location, "this sweep runs on a few rows at a time");
        return Nest{{nest.loops.begin() + 1, nest.loops.end() - 1}, b.finish()}.build();
    }

    Surroundings surroundings_;
    PassContext& context_;
    NameSource names_;
};

}  // namespace

Function cut_strips(const Function& function, PassContext& context) {
    Function result = function;
    result.body = Cutter(function, context).block(function.body);
    return result;
}

}  // namespace thalweg
