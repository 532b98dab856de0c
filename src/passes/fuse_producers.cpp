// Computes the elements of a temporary where they are read, so that it is never stored.
//
//     declare t, u
//     map i { t[i] = a[i] * b[i] }
//     map i { u[i] = t[i + 1] + 1.0 }      =>      map i { c[i] = a[i + 1] * b[i + 1] + 1.0 }
//     map i { c[i] = u[i] }
//
// Array front ends make a temporary for every operation, and this pass is why that costs nothing. A
// temporary stays if something overwrites its operands first, as in a[2:] = a[:-2], or if its elements
// cost more to compute again than to store. producers.cpp decides; this file carries the plan out and
// leaves the unused Declares to remove_dead_code.
#include <fmt/format.h>

#include <algorithm>

#include "ir/builder.h"
#include "passes/passes.h"
#include "passes/producers.h"

namespace thalweg {
namespace {

constexpr int max_plans = 3;

class Expander {
public:
    explicit Expander(const FusionPlan& plan) : plan_(plan), elements_(plan.producers.size()) {}

    Stmt expand(const Stmt& stmt, size_t position) {
        ExprMap done;
        return rewrite({stmt}, [&](const Stmt& inner) {
            return Block{map_reads(inner, [&](Expr expr) { return expand(expr, position, done); })};
        })[0];
    }

private:
    // `done` starts with the values of the variables to replace. They are not searched again, since
    // their loads belong to a later position.
    Expr expand(Expr expr, size_t position, ExprMap& done) {
        if (const auto found = done.find(expr); found != done.end()) return found->second;
        Expr result = map_operands(expr, [&](Expr operand) { return expand(operand, position, done); });
        if (expr.is(ExprKind::Load)) {
            result = canonical_load(result);
            const auto source = plan_.source(expr->name, position);
            if (source && plan_.producers[*source]->is_fused) result = element_of(*source, result);
        }
        return done[expr] = result;
    }

    Expr element_of(size_t position, Expr element) {
        if (const auto found = elements_[position].find(element); found != elements_[position].end())
            return found->second;
        const Producer& producer = *plan_.producers[position];
        ExprMap done = producer.indices_at(element);
        return elements_[position][element] = expand(producer.nest.value, position, done);
    }

    const FusionPlan& plan_;
    std::vector<ExprMap> elements_;  // by producer
};

class Fuser {
public:
    Fuser(const Function& function, PassContext& context)
        : surroundings(function), context_(context), names_(function) {}

    Surroundings surroundings;

    Block fuse(Block block) {
        if (std::ranges::none_of(block, [](const Stmt& stmt) { return stmt.as<Declare>(); })) return block;
        std::unordered_set<size_t> kept;
        for (int attempt = 1;; attempt++) {
            const FusionPlan plan(block, surroundings, kept);
            const bool copies =
                std::ranges::any_of(plan.producers, [](const std::optional<Producer>& producer) {
                    return producer && !producer->worth_copying.empty();
                });
            if (attempt == max_plans || (!copies && plan.better_kept.empty())) return carry_out(block, plan);
            kept.insert(plan.better_kept.begin(), plan.better_kept.end());
            if (copies) block = with_copies(block, plan, kept);
        }
    }

private:
    Block carry_out(const Block& block, const FusionPlan& plan) {
        const auto is_fused = [](const std::optional<Producer>& producer) {
            return producer && producer->is_fused;
        };
        const bool any_fused = std::ranges::any_of(plan.producers, is_fused);
        Expander expander(plan);
        Block result;
        for (size_t position = 0; position < block.size(); position++) {
            const std::optional<Producer>& producer = plan.producers[position];
            if (producer) report(block[position]->location, *producer);
            if (!is_fused(producer))
                result.push_back(any_fused ? expander.expand(block[position], position) : block[position]);
        }
        return result;
    }

    void report(Location location, const Producer& producer) {
        if (!producer.refusal.empty())
            context_.remark(location, "not fused into its readers: " + producer.refusal);
        for (const Location& consumer : producer.consumers) {
            context_.remark(location, consumer == location
                                          ? "array operations fused into one loop"
                                          : fmt::format("fused into the loop at line {}", consumer.line));
        }
    }

    // In a[:, :] += outer(a[:, k], a[k, :]), copies of the row and column make the whole one needless.
    Block with_copies(const Block& block, const FusionPlan& plan, std::unordered_set<size_t>& kept) {
        Block result;
        std::unordered_set<size_t> moved;
        for (size_t position = 0; position < block.size(); position++) {
            const std::optional<Producer>& producer = plan.producers[position];
            Builder b(names_, block[position]->location);
            ExprMap copies;
            for (const Expr element : producer ? producer->worth_copying : Exprs()) {
                copies.emplace(element, copy(b, element, producer->nest));
            }
            for (const Stmt& stmt : b.finish()) result.push_back(stmt);
            if (kept.contains(position)) moved.insert(result.size());
            if (copies.empty()) {
                result.push_back(block[position]);
                continue;
            }
            const Tasklet store{{producer->nest.target}, {substitute(producer->nest.value, copies)}};
            result.push_back(rewrite({block[position]}, [&](const Stmt& stmt) {
                if (stmt.as<Let>()) return Block();
                return Block{stmt.as<Tasklet>() ? stmt.with(store) : stmt};
            })[0]);
        }
        kept = std::move(moved);
        return result;
    }

    // Emits a copy of all that `element` reads in the nest, and returns the same element of the copy.
    Expr copy(Builder& b, Expr element, const Elementwise& nest) {
        Exprs indices;
        Exprs shape;
        Expr is_read = boolean(true);
        for (const Loop* loop : nest.loops) {
            if (contains(element, loop->index)) {
                indices.push_back(loop->index);
                shape.push_back(loop->end);
            } else {
                is_read = is_read & lt(0, loop->end);
            }
        }
        const Container saved = b.declare(element.scalar(), shape, {}, element->name.text());
        surroundings.aliases.declare(saved);
        b.branch(is_read, [&] {
            b.maps(shape, [&](const Exprs& own) {
                ExprMap renamed;
                for (size_t i = 0; i < own.size(); i++) renamed.emplace(indices[i], own[i]);
                b.store(saved(own), substitute(element, renamed));
            });
        });
        return saved(indices);
    }

    PassContext& context_;
    NameSource names_;
};

}  // namespace

Function fuse_producers(const Function& function, PassContext& context) {
    Fuser fuser(function, context);
    Function result = function;
    result.body =
        fuser.surroundings.inside_out(function.body, [&](const Block& block) { return fuser.fuse(block); });
    return result;
}

}  // namespace thalweg
