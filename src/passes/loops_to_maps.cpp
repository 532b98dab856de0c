// Marks as maps the serial loops whose iterations are independent, or meet only in exact reductions.
//
//     for i in 0..n {                         map i in 0..n {
//         b[i] = a[i] * 2.0            =>         b[i] = a[i] * 2.0
//         count = count + i64(a[i] > 0.0)         count += i64(a[i] > 0.0)
//     }                                       }
//
// Only maps are threaded, vectorised and fused. A float sum keeps its order, and so its loop, unless
// the function is fastmath or the sum only counts.
#include <algorithm>

#include "analysis/dependences.h"
#include "analysis/nests.h"
#include "passes/passes.h"
#include "passes/reductions.h"

namespace thalweg {
namespace {

constexpr int max_reductions = 16;
constexpr size_t max_counts = 64;

bool is_serial_loop(const Stmt& stmt) {
    return stmt.as<Loop>() && !stmt.as<Loop>()->is_map();
}

class Paralleliser {
public:
    Paralleliser(const Function& function, PassContext& context)
        : surroundings_(function),
          context_(context),
          names_(function),
          reductions_(names_, surroundings_.aliases, function.fastmath) {}

    Block block(const Block& input) {
        return surroundings_.scan(input, [&](const Stmt& original) {
            follow_counts(original);
            if (!has_statement({original}, is_serial_loop)) return Block{original};
            const Stmt stmt =
                surroundings_.descend(original, [&](const Block& inner) { return block(inner); });
            return is_serial_loop(stmt) ? loop(stmt) : Block{stmt};
        });
    }

    // The plain copy behind a guard shares its label with the fast one, and is not worth a remark.
    void report() {
        for (const auto& [stmt, reason] : refusals_) {
            if (!stmt->label || !mapped_.contains(stmt->label))
                context_.remark(stmt->location, "not parallel: " + reason);
        }
    }

private:
    // A new container is a count until a statement writes it in some other way.
    void follow_counts(const Stmt& stmt) {
        std::unordered_set<Name>& counts = reductions_.counts;
        if (const auto* declare = stmt.as<Declare>();
            declare != nullptr && declare->container.type == Scalar::F64) {
            if (declare->container.space != Space::Slot && counts.size() < max_counts)
                counts.insert(declare->container.name);
            return;
        }
        if (counts.empty()) return;
        for (const Memlet& memlet : effects_of(stmt).memlets) {
            if (!memlet.writes()) continue;
            std::erase_if(counts, [&](Name name) {
                return name == memlet.container ? !Reductions::keeps_count(memlet.stmt)
                                                : surroundings_.aliases.may_overlap(name, memlet.container);
            });
        }
    }

    Block loop(const Stmt& stmt) {
        Bracketed work{{}, stmt, {}};
        for (int found = 0;; found++) {
            const std::optional<Obstacle> obstacle = why_not_map(work.loop, surroundings_);
            if (!obstacle) return as_map(work);
            const Container* container =
                obstacle->container ? &surroundings_.aliases.container(obstacle->container) : nullptr;
            const auto reduced = container != nullptr && found < max_reductions
                                     ? reductions_.recognise(work, *container)
                                     : std::nullopt;
            if (!reduced) {
                refusals_.emplace_back(stmt, obstacle->reason);
                return {stmt};
            }
            work = *reduced;
            for (const Stmt& setup : work.before) {
                if (const auto* declare = setup.as<Declare>())
                    surroundings_.aliases.declare(declare->container);
            }
        }
    }

    Block as_map(const Bracketed& work) {
        Loop map = *work.loop.as<Loop>();
        map.level = Level::Map;
        mapped_.insert(work.loop->label);
        context_.remark(work.loop->location, "the iterations of this loop are independent");
        Block result = work.before;
        result.push_back(work.loop.with(std::move(map)));
        std::ranges::copy(work.after, std::back_inserter(result));
        return result;
    }

    Surroundings surroundings_;
    PassContext& context_;
    NameSource names_;
    Reductions reductions_;
    std::unordered_set<Name> mapped_;
    std::vector<std::pair<Stmt, std::string>> refusals_;
};

}  // namespace

Function loops_to_maps(const Function& function, PassContext& context) {
    Paralleliser paralleliser(function, context);
    Function result = function;
    result.body = paralleliser.block(function.body);
    paralleliser.report();
    return result;
}

}  // namespace thalweg
