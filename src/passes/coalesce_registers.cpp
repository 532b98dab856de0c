// Uses one register where a value is copied into a second one and later copied back.
//
//     declare inner
//     inner = total                       =>      for j { total = total + a[i, j] }
//     for j { inner = inner + a[i, j] }
//     total = inner
//
// Each loop of a nest carries a variable in a register of its own. With one, the nest is perfect and its
// outer loops are reductions too. The same goes for a register that only brings a new value out of a branch:
//
//     declare next
//     if c { next = total + 1 } else { next = total }    =>    if c { total = total + 1 }
//     total = next
#include <algorithm>

#include "analysis/lifetimes.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr size_t max_span = 64;

class Coalescer {
public:
    explicit Coalescer(const Function& function) : aliases_(function) {}

    Block block(const Block& input) {
        Block result;
        for (const Stmt& stmt : input)
            result.push_back(map_blocks(stmt, [&](const Block& inner) { return block(inner); }));
        if (std::ranges::none_of(result, [&](const Stmt& stmt) { return copy_of(stmt).has_value(); }))
            return result;
        result = without_merges(std::move(result));
        const auto lifetimes = lifetimes_in(result);
        std::unordered_map<Name, Name> merged;
        std::unordered_set<Name> taken;
        for (size_t position = 0; position < result.size(); position++) {
            const auto copy = copy_of(result[position]);
            const auto lifetime = copy ? lifetimes.find(copy->to) : lifetimes.end();
            if (lifetime == lifetimes.end() || lifetime->second.mentions[0] != position) continue;
            if (taken.contains(copy->to) || merged.contains(copy->from) ||
                !returns(result, *copy, lifetime->second))
                continue;
            merged.emplace(copy->to, copy->from);
            taken.insert(copy->from);
        }
        if (merged.empty()) return result;
        return joined(std::move(result), merged);
    }

private:
    struct Copy {
        Name to;
        Name from;
    };

    std::optional<Copy> copy_of(const Stmt& stmt) const {
        const auto* tasklet = stmt.as<Tasklet>();
        if (tasklet == nullptr || tasklet->combiner || tasklet->targets.size() != 1) return std::nullopt;
        for (const Expr side : {tasklet->targets[0], tasklet->values[0]}) {
            if (!side.is(ExprKind::Load) || side->mask ||
                aliases_.container(side->name).space != Space::Register)
                return std::nullopt;
        }
        return Copy{tasklet->targets[0]->name, tasklet->values[0]->name};
    }

    Block joined(Block block, const std::unordered_map<Name, Name>& merged) const {
        std::erase_if(block, [&](const Stmt& stmt) {
            return stmt.as<Declare>() && merged.contains(bound_container(stmt)->name);
        });
        return rewrite(rename(block, merged), [&](const Stmt& stmt) {
            return copy_of(stmt) && copy_of(stmt)->to == copy_of(stmt)->from ? Block() : Block{stmt};
        });
    }

    // Whether `copy.to` is of no more use wherever the block has written `copy.from`, as `is_written` says it
    // has.
    static bool is_dead_after_write(const Block& block, const Copy& copy, bool& is_written) {
        for (const Stmt& stmt : block) {
            const Effects effects = effects_of(stmt);
            if (is_written && effects.free.contains(copy.to)) return false;
            if (!effects.writes(copy.from)) continue;
            if (const auto* branch = stmt.as<Branch>()) {
                for (const Block* arm : {&branch->then, &branch->otherwise}) {
                    bool in_arm = is_written;
                    if (!is_dead_after_write(*arm, copy, in_arm)) return false;
                }
            } else if (stmt.as<Tasklet>() == nullptr) {
                return false;
            }
            is_written = true;
        }
        return true;
    }

    Block without_merges(Block block) const {
        const auto lifetimes = lifetimes_in(block);
        std::unordered_map<Name, Name> merged;
        std::unordered_set<Name> taken;
        for (size_t last = 0; last < block.size(); last++) {
            const auto copy = copy_of(block[last]);
            const auto lifetime = copy ? lifetimes.find(copy->from) : lifetimes.end();
            if (lifetime == lifetimes.end() || lifetime->second.mentions.size() != 2) continue;
            const size_t first = lifetime->second.mentions[0];
            const auto target = lifetimes.find(copy->to);
            if (first >= last || last - first > max_span || block[first].as<Branch>() == nullptr ||
                taken.contains(copy->to) || taken.contains(copy->from) ||
                (target != lifetimes.end() && target->second.binding > first)) {
                continue;
            }
            const Block between(block.begin() + first, block.begin() + last);
            const Effects effects = effects_of(between);
            bool is_written = false;
            if (effects.may_leave() || effects.communicates || effects.writes(copy->to) ||
                !is_dead_after_write(between, *copy, is_written))
                continue;
            merged.emplace(copy->from, copy->to);
            taken.insert({copy->to, copy->from});
        }
        return merged.empty() ? block : joined(std::move(block), merged);
    }

    // Whether the copy's last use is to go back, with the original unseen until then.
    bool returns(const Block& block, const Copy& copy, const Lifetime& lifetime) const {
        const size_t first = lifetime.mentions.front();
        const size_t last = lifetime.mentions.back();
        const auto back = copy_of(block[last]);
        if (last == first || last - first > max_span || !back || back->to != copy.from ||
            back->from != copy.to)
            return false;
        const Effects between = effects_of(Block(block.begin() + first + 1, block.begin() + last));
        return between.exits.empty() && !between.communicates && !between.free.contains(copy.from);
    }

    Aliases aliases_;
};

}  // namespace

Function coalesce_registers(const Function& function, PassContext& /*context*/) {
    Function result = function;
    result.body = Coalescer(function).block(function.body);
    return result;
}

}  // namespace thalweg
