// Turns every nest that has a map into kernels. Sizes are not known yet, so a nest gets a version for each
// way in which it could be quickest, and the host chooses:
//
//     map i < n {                    if m is short              a thread for each i
//         map j < m { ... }    =>    else if n is tiny, m vast  for i < n { kernels for the maps over j }
//         map j < m { ... }          else                       a block for each i, whose threads share j
//     }
//
// A serial loop around small maps runs whole in one block, and around large ones launches them from the host.
// What a device cannot do, such as a call or a sort, stays on the host, and the maps inside it are tried in
// turn.
#include <algorithm>
#include <ranges>

#include "analysis/nests.h"
#include "targets/gpu/exact_math.h"
#include "targets/gpu/maps/launches.h"
#include "targets/gpu/maps/segments.h"
#include "targets/gpu/maps/sizes.h"
#include "targets/gpu/maps/team_code.h"
#include "targets/gpu/passes.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

// A warp's threads each take up to this many elements of a short row.
constexpr int short_row_turns = 16;

bool is_map_at(const Stmt& stmt, Level level) {
    return stmt.as<Loop>() != nullptr && stmt.as<Loop>()->level == level;
}

bool has_checked_map(const Block& block) {
    return has_statement(block, [](const Stmt& stmt) { return is_parallel(stmt) && has<Check>({stmt}); });
}

// Maps get the step 1, and masked updates a branch, so that each way of running them need not.
Block normalise(const Block& block, NameSource& names) {
    Block result;
    for (const Stmt& original : block) {
        if (is_kernel(original)) {
            result.push_back(original);
            continue;
        }
        Stmt stmt = map_blocks(original, [&](const Block& inner) { return normalise(inner, names); });
        if (const auto* loop = stmt.as<Loop>(); loop != nullptr && loop->is_map())
            stmt = stmt.with(with_unit_step(*loop, names));
        const auto* update = stmt.as<Tasklet>();
        if (update != nullptr && update->combiner && update->targets[0]->mask &&
            update->targets[0].type().lanes == 1) {
            Tasklet plain = *update;
            for (Expr& target : plain.targets) target = load(target->name, target.type(), target->operands);
            stmt = stmt.with(Branch{update->targets[0]->mask, {stmt.with(plain)}});
        }
        result.push_back(stmt);
    }
    return result;
}

bool has_routine(const Block& block) {
    return has_statement(block,
                         [](const Stmt& stmt) { return is_kernel(stmt) || stmt.as<Library>() != nullptr; });
}

// Where an earlier pass has made kernels for large sizes only, keeps the version for the others. Adds to
// `holds` when that is what would run.
Stmt small_version(const Stmt& stmt, const Effects& effects, Expr& holds) {
    const auto* branch = stmt.as<Branch>();
    if (branch != nullptr && branch->disjoint.empty() && !branch->condition->loads &&
        is_invariant(branch->condition, effects) && has_routine(branch->then)) {
        holds = holds & ~branch->condition;
        return small_version(stmt.with(Sequence{branch->otherwise}), effects, holds);
    }
    return map_blocks(stmt, [&](Block block) {
        for (Stmt& inner : block) inner = small_version(inner, effects, holds);
        return block;
    });
}

class Former {
public:
    Former(Lowering& lowering, const Plan& plan, const Survey& survey)
        : lowering_(lowering), plan_(plan), survey_(survey), b_(lowering.names) {}

    Block on_host(const Block& block) {
        return b_.collect([&] {
            const Location outer = b_.location;
            for (const Stmt& stmt : block) {
                b_.location = stmt->location;
                form(stmt);
            }
            b_.location = outer;
        });
    }

private:
    void remark(const Stmt& stmt, const std::string& message) {
        if (!is_quiet_) lowering_.context.remark(stmt->location, message);
    }

    void need_portable(const Stmt& root) const {
        const Effects effects = effects_of(root);
        if (!effects.exits.empty()) throw Unfit{"it may end a loop around it"};
        walk({root}, [&](const Stmt& stmt) {
            const Container* bound = bound_container(stmt);
            const auto* view = stmt.as<View>();
            if (stmt.as<Call>() != nullptr) throw Unfit{"it makes a recursive call"};
            if (is_kernel(stmt) || stmt.as<Library>() != nullptr)
                throw Unfit{"it has a library routine in it"};
            if (effects.communicates) throw Unfit{"it uses a channel"};
            if (stmt.as<Hold>() != nullptr || (bound != nullptr && bound->space == Space::Slot) ||
                (view != nullptr && survey_.aliases.container(view->root).space == Space::Slot))
                throw Unfit{"it passes arrays from one variable to another"};
            if (stmt.as<Branch>() != nullptr && !stmt.as<Branch>()->disjoint.empty())
                throw Unfit{"it tests whether arrays overlap"};
        });
        if (has_expr({root}, [](Expr part) { return part.type().lanes > 1; })) throw Unfit{"it uses vectors"};
        if (lowering_.machine.exactmath && has_expr({root}, is_elementary))
            throw Unfit{"its mathematical functions must be the C library's, bit for bit"};
    }

    // What `version` emits, or nothing if that does not fit.
    std::optional<Block> attempt(const Builder::Body& version) {
        try {
            return b_.collect(version);
        } catch (const Unfit& unfit) {
            reason_ = unfit.reason;
            return std::nullopt;
        }
    }

    void form(const Stmt& stmt) {
        const bool is_loop = stmt.as<Loop>() != nullptr || stmt.as<While>() != nullptr;
        if (is_kernel(stmt)) {
            b_.append({stmt});
        } else if (is_parallel(stmt)) {
            form_map(stmt);
        } else if (is_loop && has_statement({stmt}, is_parallel)) {
            form_steps(stmt);
        } else if (is_loop) {
            form_serial(stmt);
        } else {
            enter(stmt);
        }
    }

    // The host runs the statement itself, and its inner statements are formed in turn.
    void enter(const Stmt& stmt) {
        const bool was_in_steps = is_in_steps_;
        // An earlier pass has explained its kernels, and the loops that stand behind them are seldom run.
        const bool was_behind_kernels = is_behind_kernels_;
        if (stmt.as<Branch>() != nullptr && has_statement({stmt}, is_kernel)) is_behind_kernels_ = true;
        if (stmt.as<Loop>() != nullptr || stmt.as<While>() != nullptr)
            is_in_steps_ = has_statement({stmt}, is_parallel);
        b_.append({in_order(map_blocks(stmt, [&](const Block& inner) { return on_host(inner); }))});
        is_in_steps_ = was_in_steps;
        is_behind_kernels_ = was_behind_kernels;
    }

    void form_map(const Stmt& map) {
        const std::optional<Block> kernels = attempt([&] {
            need_portable(map);
            launch_map(map);
        });
        if (kernels) {
            b_.append({map.with(Sequence{*kernels})});
            return;
        }
        remark(map, "runs in order on the host: " + reason_);
        if (has_statement(map.as<Loop>()->body, is_parallel) || has_statement({map}, declares_memory)) {
            enter(map);
        } else {
            // This keeps long sums accurate.
            ThreadCode(b_, survey_).emit({map});
        }
    }

    void launch_map(const Stmt& map) {
        const Box box = Box::of(map, survey_);
        const bool is_scheduled = is_map_at(map, Level::Grid) || is_map_at(map, Level::Block);
        if (const auto segments = is_scheduled ? std::nullopt : Segments::of(map, survey_)) {
            launch_segments(b_, plan_, survey_, *segments);
            remark(map, segments->runs_along_memory
                            ? "on the GPU, as a segmented reduction with a block for each row"
                            : "on the GPU, as a segmented reduction with a thread for each column");
        } else if (is_map_at(map, Level::Grid)) {
            const bool by_warps =
                has_statement(box.body, [](const Stmt& stmt) { return is_map_at(stmt, Level::Warp); });
            launch_teams(b_, plan_, survey_, box, by_warps ? plan_.small_block : plan_.block);
            remark(map, "on the GPU, with a block for each iteration");
        } else if (is_scheduled || !has_statement(box.body, is_parallel)) {
            launch_threads(b_, plan_, survey_, box);
            remark(map, box.whole.empty() ? "on the GPU, with a thread for each iteration"
                                          : "on the GPU, as a reduction in two stages");
        } else {
            launch_nest(box);
        }
        if (!box.atomic.empty() && !Segments::of(map, survey_)) remark(map, "its shared updates are atomic");
    }

    // Whether a thread for each iteration would coalesce accesses better than threads along the inner maps.
    bool runs_across(const Box& box) const {
        const Expr outer = box.axes[box.order(survey_).back()].loop().index;
        double inner = 0;
        walk(box.body, [&](const Stmt& stmt) {
            if (is_parallel(stmt) && !has_statement(stmt.as<Loop>()->body, is_parallel))
                inner += scatter_cost(box.effects, stmt.as<Loop>()->index, survey_.aliases);
        });
        return scatter_cost(box.effects, outer, survey_.aliases) < inner;
    }

    void launch_nest(const Box& box) {
        const Sizes sizes = Sizes::of(box, survey_);
        const Expr count = estimate(box.count(box.order(survey_)));
        Expr suits_threads = lt(sizes.widest, estimate(plan_.small_block / 2));
        if (runs_across(box))
            suits_threads = suits_threads | le(estimate(plan_.filling_blocks * plan_.block / 32), count);
        const Expr suits_host = lt(count, estimate(plan_.filling_blocks / 8 + 2)) &
                                lt(count * estimate(plan_.launch_operations), sizes.heaviest);
        const int64_t short_rows = int64_t{short_row_turns} * plan_.small_block;
        Expr suits_warps = le(sizes.widest, estimate(short_rows));

        // The last version that fits takes all the sizes that the earlier ones leave.
        std::vector<std::pair<Expr, Block>> versions;
        const auto add = [&](const Expr& suits, const Builder::Body& version) {
            if (is_false(suits) || (!versions.empty() && is_true(versions.back().first))) return;
            if (std::optional<Block> made = attempt(version)) versions.emplace_back(suits, std::move(*made));
        };
        const auto by_threads = [&] { launch_threads(b_, plan_, survey_, box); };
        add(suits_host, [&] {
            const bool was_quiet = std::exchange(is_quiet_, true);
            b_.append(clone(b_.collect([&] { enter(box.root); }), b_.names));
            is_quiet_ = was_quiet;
        });
        if (!has_checked_map(box.body) &&
            attempt([&] { launch_teams(b_, plan_, survey_, box, plan_.block); })) {
            add(suits_threads, by_threads);
            add(suits_warps, [&] {
                suits_warps =
                    suits_warps & launch_teams(b_, plan_, survey_, box, plan_.small_block, short_rows);
            });
            add(boolean(true), [&] { launch_teams(b_, plan_, survey_, box, plan_.block); });
            remark(box.root,
                   "on the GPU, in one kernel with a block or a thread for each iteration, by size");
        } else {
            versions.emplace_back(boolean(true), b_.collect(by_threads));
            remark(box.root, "on the GPU, with a thread for each iteration");
        }
        Block chosen;
        for (const auto& [suits, version] : std::views::reverse(versions))
            chosen = is_true(suits) ? version : b_.collect([&] { b_.emit(Branch{suits, version, chosen}); });
        b_.append(chosen);
    }

    // Either `version`, where it suits and fits, or the statement on the host.
    bool offer(const Stmt& loop, const std::function<Expr(const Sizes&)>& suits,
               const std::function<void(const Box&)>& version) {
        Expr condition = boolean(false);
        const std::optional<Block> made = attempt([&] {
            Expr is_small = boolean(true);
            const Stmt small = small_version(loop, effects_of(loop), is_small);
            need_portable(small);
            const Box box = Box::point(small);
            condition = is_small & suits(Sizes::of(box, survey_));
            if (!is_false(condition)) version(box);
        });
        if (!made) condition = boolean(false);
        choose(b_, condition, [&] { b_.emit(Sequence{made.value_or(Block())}); }, [&] { enter(loop); });
        return !is_false(condition);
    }

    void form_steps(const Stmt& loop) {
        const auto suits = [&](const Sizes& sizes) {
            if (has_checked_map({loop})) return boolean(false);
            const Expr limit = estimate(plan_.launch_operations);
            return le(sizes.heaviest, limit) & le(sizes.serial, limit / estimate(plan_.small_block));
        };
        if (offer(loop, suits,
                  [&](const Box& box) { launch_teams(b_, plan_, survey_, box, plan_.large_block); }))
            remark(loop, "if its steps are small, they all run in one launch");
    }

    // One thread of a GPU is slow, but between kernels it can still beat copying the arrays to the host and
    // back.
    void form_serial(const Stmt& loop) {
        const Effects effects = effects_of(loop);
        std::unordered_set<Name> arrays;
        Expr elements = estimate(plan_.launch_operations);
        for (const Memlet& memlet : effects.memlets) {
            if (effects.bound.contains(memlet.container)) continue;
            const Container& array = survey_.aliases.container(memlet.container);
            if (array.space != Space::Register && arrays.insert(array.name).second)
                elements = elements + estimate(product(array.shape));
        }
        if (!is_in_steps_ || arrays.empty()) {
            if (!arrays.empty() && !is_behind_kernels_)
                remark(loop, "runs on the host, since its iterations must run in order");
            b_.append({loop});
            return;
        }
        const auto suits = [&](const Sizes& sizes) { return le(sizes.serial * estimate(16), elements); };
        if (offer(loop, suits, [&](const Box& box) { launch_threads(b_, plan_, survey_, box); }))
            remark(loop, "runs in order: on one thread of the GPU if it is short, and otherwise on the host");
    }

    Lowering& lowering_;
    const Plan& plan_;
    const Survey& survey_;
    Builder b_;
    std::string reason_;     // why the last attempt failed
    bool is_quiet_ = false;  // while making a version that would repeat another's remarks
    bool is_behind_kernels_ = false;
    bool is_in_steps_ = false;  // whether the innermost loop that the host runs launches kernels
};

}  // namespace

Block form_kernels(Lowering& lowering, const Plan& plan, const Block& body) {
    const Block normal = normalise(body, lowering.names);
    const Survey survey(normal, lowering.around);
    return Former(lowering, plan, survey).on_host(normal);
}

}  // namespace thalweg::gpu
