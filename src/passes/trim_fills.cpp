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
#include "passes/passes.h"
#include "passes/time_steps.h"

namespace thalweg {
namespace {

constexpr int max_fill_cost = 3;
constexpr size_t max_rank = 4;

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
        const auto later = Interior::of(block[mentions[1]], surroundings);
        const auto reads = [&](Expr part) { return part.is(ExprKind::Load) && part->name == name; };
        if (!later || later->nest.target->name != name || contains(later->nest.value, reads) ||
            contains(fill->value, reads))
            return std::nullopt;
        const Container& container = surroundings.aliases.container(name);
        if (!fill->covers(fill->target, container, surroundings.facts)) return std::nullopt;

        Builder b(names_, block[position]->location);
        later->emit_border(b, container.shape, [&](const Exprs& at, const std::vector<Span>& /*face*/) {
            b.store(container(at),
                    substitute(fill->value, Elementwise::indices_at(fill->target, container(at))));
        });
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
