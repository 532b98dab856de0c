// Saves launches by joining a kernel of one thread to its neighbour, if that has a single block too:
//
//     kernel { r = a[k] }               let c = n - 1
//     let c = n - 1              =>     kernel { declare r: f64; r = a[k]; a[c] = r }
//     kernel { a[c] = r }
//
// Host statements between the two go first if they can. A register that only one thread uses becomes its own.

#include <algorithm>

#include "analysis/nests.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/placement/memories.h"
#include "targets/gpu/placement/statements.h"
#include "targets/gpu/placement/steps.h"

namespace thalweg::gpu {
namespace {

// OpenCL promises a kernel only 1,024 bytes of arguments, and an array brings its strides along.
constexpr size_t most_names = 24;

const Loop* single_block(const Stmt& stmt) {
    const auto* loop = stmt.as<Loop>();
    return is_kernel(stmt) && loop->begin == Expr(0) && loop->end == Expr(1) ? loop : nullptr;
}

// The loop over the threads, if the kernel has one thread and nothing else.
const Loop* single_thread(const Stmt& stmt) {
    const Loop* kernel = single_block(stmt);
    if (kernel == nullptr || kernel->body.size() != 1) return nullptr;
    const auto* loop = kernel->body[0].as<Loop>();
    return loop != nullptr && loop->level == Level::Block && loop->end == Expr(1) ? loop : nullptr;
}

Block statements_of_thread(const Stmt& kernel) {
    const Loop& thread = *single_thread(kernel);
    return substitute(thread.body, {{thread.index, 0}, {kernel.as<Loop>()->index, 0}});
}

// A kernel of one thread with other statements.
Stmt with_statements(const Stmt& kernel, const Block& statements) {
    return map_blocks(kernel, [&](const Block& body) {
        return Block{map_blocks(body[0], [&](const Block& /*old*/) { return statements; })};
    });
}

bool is_for_first_thread(const Stmt& stmt) {
    const auto* loop = stmt.as<Loop>();
    if (loop == nullptr || loop->level != Level::Block) return false;
    const auto* branch = loop->body.size() == 1 ? loop->body[0].as<Branch>() : nullptr;
    return loop->end == Expr(1) || (branch != nullptr && branch->condition == eq(loop->index, 0) &&
                                    !branch->then.empty() && branch->otherwise.empty());
}

// The body of a kernel with a team of threads, whose first does the work of `guest` before or after its own.
Block with_guest(Block body, const Stmt& guest, int threads, bool goes_first) {
    const Block work = statements_of_thread(guest);
    if (!goes_first && !body.empty() && is_for_first_thread(body.back())) {
        const auto extend = [&](const Block& own) { return own.empty() ? own : joined(own, work); };
        body.back() = map_blocks(body.back(), [&](const Block& each) {
            return threads == 1 ? joined(each, work) : Block{map_blocks(each[0], extend)};
        });
        return body;
    }
    const Expr index = single_thread(guest)->index;
    const Stmt branch({Branch{eq(index, 0), work}, guest->location, {}});
    const Stmt loop({Loop{index, 0, threads, {branch}, Level::Block}, guest->location, {}});
    body.insert(goes_first ? body.begin() : body.end(), loop);
    return body;
}

std::optional<Stmt> merged(const Stmt& first, const Stmt& second) {
    const bool first_is_alone = single_thread(first) != nullptr;
    const bool second_is_alone = single_thread(second) != nullptr;
    if (!first_is_alone && !second_is_alone) return {};
    if (effects_of(Block{first, second}).free.size() > most_names) return {};
    if (first_is_alone && second_is_alone)
        return with_statements(first, joined(statements_of_thread(first), statements_of_thread(second)));
    const Stmt& team = first_is_alone ? second : first;
    return map_blocks(team, [&](const Block& body) {
        return with_guest(body, first_is_alone ? first : second, threads_of(*team.as<Loop>()),
                          first_is_alone);
    });
}

bool may_overtake(const Stmt& stmt, const Stmt& kernel, Memories& memories) {
    if (stmt.as<Declare>() != nullptr || stmt.as<View>() != nullptr) return true;
    if (stmt.as<Let>() == nullptr && stmt.as<Tasklet>() == nullptr) return false;
    const Effects earlier = effects_of(kernel);
    return std::ranges::none_of(effects_of(stmt).memlets, [&](const Memlet& own) {
        return std::ranges::any_of(earlier.memlets, [&](const Memlet& other) {
            return (own.writes() || other.writes()) &&
                   memories.family(own.container) == memories.family(other.container);
        });
    });
}

Block merge_neighbours(const Block& block, Memories& memories) {
    Block result;
    for (const Stmt& stmt : block) {
        const bool follows_kernel = !result.empty() && single_block(result.back()) != nullptr;
        const auto both =
            follows_kernel && single_block(stmt) != nullptr ? merged(result.back(), stmt) : std::nullopt;
        if (both) {
            result.back() = *both;
        } else if (follows_kernel && may_overtake(stmt, result.back(), memories)) {
            result.insert(result.end() - 1, stmt);
        } else if (is_kernel(stmt)) {
            result.push_back(stmt);
        } else {
            result.push_back(
                map_blocks(stmt, [&](const Block& inner) { return merge_neighbours(inner, memories); }));
        }
    }
    return result;
}

using Mentions = std::unordered_map<Name, int>;

Mentions count_mentions(const Block& block) {
    Mentions counts;
    walk(block, [&](const Stmt& stmt) { for_each_mention(stmt, [&](Name name) { counts[name]++; }); });
    return counts;
}

// The kernel with those of `declarations` that nothing else mentions, which it takes from there.
Stmt adopt_registers(const Stmt& kernel, Block& declarations, const Mentions& all) {
    return map_blocks(kernel, [&](Block body) {
        for (Stmt& part : body) {
            if (!is_for_first_thread(part)) continue;
            const Mentions own = count_mentions({part});
            Block adopted;
            std::erase_if(declarations, [&](const Stmt& stmt) {
                const auto* declare = stmt.as<Declare>();
                if (declare == nullptr || !declare->container.shape.empty()) return false;
                Container scalar = declare->container;
                if (!own.contains(scalar.name) || own.at(scalar.name) != all.at(scalar.name)) return false;
                const auto is_named = [&](const Stmt& inner) {
                    return std::ranges::count(named_containers(inner), scalar.name) > 0;
                };
                if (has_statement({part}, is_named)) return false;
                scalar.space = Space::Register;
                adopted.push_back(stmt.with(Declare{scalar}));
                return true;
            });
            part = map_blocks(part, [&](const Block& statements) { return joined(adopted, statements); });
        }
        return body;
    });
}

Block localise(const Block& block, const Mentions& all) {
    Block result;
    for (const Stmt& stmt : block) {
        const auto descend = [&](const Block& inner) { return localise(inner, all); };
        Stmt changed = is_kernel(stmt) ? stmt : map_blocks(stmt, descend);
        if (single_block(stmt) != nullptr) changed = adopt_registers(stmt, result, all);
        result.push_back(std::move(changed));
    }
    return result;
}

}  // namespace

Program merge_small_kernels(Program program) {
    Memories memories(program);
    for (Function& function : program.functions) {
        memories.enter(function.name);
        const Block body = merge_neighbours(function.body, memories);
        function.body = localise(body, count_mentions(body));
    }
    return program;
}

}  // namespace thalweg::gpu
