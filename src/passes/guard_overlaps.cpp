// Tests at run time that arrays reached through slots do not overlap, with the plain code behind.
//
//     view old of first                       view old of first
//     view new of second                      view new of second
//     map i { t[i] = old[i + 1] }      =>     if disjoint(old, new) { the rest of the block }
//     map i { new[i] = t[i] }                 else { the same }
//
// Buffers that a time loop swaps may each be either allocation, which would stop every fusion and map.
// Parameters of one alias group are left alone, as the caller put them there for overlapping.
#include <algorithm>
#include <utility>

#include "analysis/dependences.h"
#include "analysis/nests.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr size_t max_copied_statements = 1500;
constexpr size_t max_pairs = 24;
constexpr int max_attempts = 8;

class Guard {
public:
    Guard(const Function& function, PassContext& context)
        : aliases_(function), context_(context), names_(function) {}

    // Guards the outermost blocks that need it, so nothing is copied twice.
    Block block(const Block& input) {
        auto start = input.begin();
        std::vector<std::pair<Name, Name>> pairs;
        for (int attempts = 0; pairs.empty() && start != input.end();) {
            start = after_next_views(start, input.end());
            const bool is_short = std::cmp_less_equal(input.end() - start, max_copied_statements);
            if (is_short && attempts++ < max_attempts) pairs = doubtful_pairs({start, input.end()});
        }
        Block result;
        for (const Stmt& stmt : Block(input.begin(), start)) {
            result.push_back(map_blocks(stmt, [&](const Block& inner) { return block(inner); }));
        }
        if (pairs.empty()) return result;
        const Block rest(start, input.end());
        context_.remark(rest[0]->location, source_name(pairs[0].first) + " and " +
                                               source_name(pairs[0].second) +
                                               " are tested for overlap, with plain code in case they do");
        Builder b(names_, rest[0]->location);
        b.emit(Branch{boolean(true), rest, clone(rest, names_), pairs});
        result.push_back(b.finish()[0]);
        return result;
    }

private:
    bool views_slot(const Stmt& stmt) const {
        return stmt.as<View>() && aliases_.container(stmt.as<View>()->root).space == Space::Slot;
    }

    // The end of the next run of slot views that no loop interrupts. A test there has them all in scope.
    Block::const_iterator after_next_views(Block::const_iterator from, Block::const_iterator end) const {
        auto after = end;
        for (; from != end && (after == end || !has_loop({*from})); ++from) {
            if (views_slot(*from)) after = from + 1;
        }
        return after;
    }

    // What loops write and may share with something else that loops touch.
    std::vector<std::pair<Name, Name>> doubtful_pairs(const Block& rest) const {
        const auto is_release = [](const Stmt& stmt) { return stmt.as<Release>(); };
        if (count_statements(rest) > max_copied_statements || std::ranges::any_of(rest, is_release))
            return {};
        const Effects effects = effects_of(rest);
        std::vector<Name> touched;
        for (const Memlet& memlet : effects.memlets) {
            const bool counts = memlet.element && !memlet.element->operands.empty() && memlet.enclosure;
            if (counts && std::ranges::find(touched, memlet.container) == touched.end())
                touched.push_back(memlet.container);
        }
        std::vector<std::pair<Name, Name>> pairs;
        for (auto a = touched.begin(); a != touched.end(); ++a) {
            for (auto b = a + 1; b != touched.end(); ++b) {
                if (!aliases_.may_overlap(*a, *b) || aliases_.base(*a) == aliases_.base(*b)) continue;
                if (!aliases_.is_through_slot(*a) && !aliases_.is_through_slot(*b)) continue;
                if (effects.writes(*a) || effects.writes(*b)) pairs.emplace_back(*a, *b);
            }
        }
        if (pairs.size() > max_pairs) pairs.clear();
        return pairs;
    }

    Aliases aliases_;
    PassContext& context_;
    NameSource names_;
};

}  // namespace

Function guard_overlaps(const Function& function, PassContext& context) {
    Function result = function;
    result.body = Guard(function, context).block(function.body);
    return result;
}

}  // namespace thalweg
