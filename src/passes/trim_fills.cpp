// Fills only the border of a new array whose inside is overwritten before anything reads it.
//
//     declare t: f64[n]                           declare t: f64[n]
//     map i in 0..n { t[i] = 0.0 }         =>     map i in 0..1 { t[i] = 0.0 }
//     map i in 0..n - 2 { t[i + 1] = ... }        map i in n - 1..n { t[i] = 0.0 }
//                                                 map i in 0..n - 2 { t[i + 1] = ... }
//
// Stencils begin this way, with zeros or a copy, and the fill would be a pass over memory of its own. It
// is repeated twice for each axis, so only a small one is trimmed.
#include <algorithm>

#include "analysis/lifetimes.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr int max_fill_cost = 3;
constexpr size_t max_rank = 4;

struct Range {
    Expr begin;
    Expr end;
};

// For each loop of the fill, the part of its range that `later` overwrites, if that is all but a margin.
std::optional<std::vector<Range>> overwritten(const Elementwise& fill, const Elementwise& later,
                                              const Facts& facts) {
    if (later.loops.size() != fill.loops.size() || fill.target->operands.size() != fill.loops.size())
        return std::nullopt;
    std::vector<Range> ranges;
    for (size_t depth = 0; depth < fill.loops.size(); depth++) {
        const Loop& own = *fill.loops[depth];
        const Loop& other = *later.loops[depth];
        const auto axis = std::ranges::find(fill.target->operands, own.index) - fill.target->operands.begin();
        const Expr begin = Linear::of(later.target.operand(axis) - other.index).expr();
        const Expr end = Linear::of(begin + other.end).expr();
        const auto is_index = [&](Expr part) {
            return std::ranges::find(later.loops, part, &Loop::index) != later.loops.end();
        };
        if (begin->loads || contains(begin, is_index) ||
            !facts.proves(le(0, begin) & le(begin, end) & le(end, own.end)))
            return std::nullopt;
        ranges.push_back({begin, end});
    }
    return ranges;
}

void emit_border(Builder& b, const Elementwise& fill, const std::vector<Range>& inside, ExprMap& indices,
                 bool is_inside) {
    const size_t depth = indices.size();
    if (depth == fill.loops.size()) {
        b.store(substitute(fill.target, indices), substitute(fill.value, indices));
        return;
    }
    const Loop& loop = *fill.loops[depth];
    const auto over = [&](Expr begin, Expr end, bool stays_inside) {
        b.loop(
            begin, end,
            [&](Expr index) {
                indices[loop.index] = index;
                emit_border(b, fill, inside, indices, stays_inside);
                indices.erase(loop.index);
            },
            Level::Map);
    };
    if (!is_inside) {
        over(0, loop.end, false);
        return;
    }
    over(0, inside[depth].begin, false);
    if (depth + 1 < fill.loops.size()) over(inside[depth].begin, inside[depth].end, true);
    over(inside[depth].end, loop.end, false);
}

class Trimmer {
public:
    Trimmer(const Function& function, PassContext& context)
        : surroundings(function), context_(context), names_(function) {}

    Surroundings surroundings;

    Block trim(const Block& block) {
        const auto lifetimes = lifetimes_in(block);
        Block result;
        for (size_t position = 0; position < block.size(); position++) {
            std::ranges::copy(trimmed(block, position, lifetimes).value_or(Block{block[position]}),
                              std::back_inserter(result));
        }
        return result;
    }

private:
    std::optional<Block> trimmed(const Block& block, size_t position,
                                 const std::unordered_map<Name, Lifetime>& lifetimes) {
        const auto fill = Elementwise::of(block[position]);
        if (!fill || fill->loops.empty() || fill->loops.size() > max_rank ||
            cost_of(fill->value) > max_fill_cost)
            return std::nullopt;
        const Name name = fill->target->name;
        const auto lifetime = lifetimes.find(name);
        if (lifetime == lifetimes.end() || !block[lifetime->second.binding].as<Declare>())
            return std::nullopt;
        const std::vector<size_t>& mentions = lifetime->second.mentions;
        if (mentions.size() < 2 || mentions[0] != position) return std::nullopt;
        const auto later = Elementwise::of(block[mentions[1]]);
        const auto reads = [&](Expr part) { return part.is(ExprKind::Load) && part->name == name; };
        if (!later || later->target->name != name || contains(later->value, reads) ||
            contains(fill->value, reads))
            return std::nullopt;
        if (!fill->covers(fill->target, surroundings.aliases.container(name), surroundings.facts))
            return std::nullopt;
        const auto inside = overwritten(*fill, *later, surroundings.facts);
        if (!inside) return std::nullopt;

        Builder b(names_, block[position]->location);
        ExprMap indices;
        emit_border(b, *fill, *inside, indices, true);
        Block border = b.finish();
        const auto is_later = [&](Name used) {
            return lifetimes.contains(used) && lifetimes.at(used).binding > position;
        };
        if (std::ranges::any_of(effects_of(border).free, is_later)) return std::nullopt;
        context_.remark(b.location, "only the part that line " +
                                        std::to_string(block[mentions[1]]->location.line) +
                                        " leaves is filled");
        return border;
    }

    PassContext& context_;
    NameSource names_;
};

}  // namespace

Function trim_fills(const Function& function, PassContext& context) {
    Trimmer trimmer(function, context);
    Function result = function;
    result.body = trimmer.surroundings.inside_out(function.body,
                                                  [&](const Block& block) { return trimmer.trim(block); });
    return result;
}

}  // namespace thalweg
