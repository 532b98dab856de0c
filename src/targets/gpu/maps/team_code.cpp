// A row of a softmax, or a whole time loop over small arrays, runs in one block:
//
//     peak = -inf                             peak = -inf
//     map j < n { peak max= x[i, j] }    =>   map(block) t { part[t] = the largest of x[i, t], x[i, t + 256],
//     ... } y[i] = peak                             peak max= the largest part
//                                             map(block) t { if t == 0 { y[i] = peak } }
#include "targets/gpu/maps/team_code.h"

#include <algorithm>

#include "analysis/nests.h"

namespace thalweg::gpu {

bool declares_memory(const Stmt& stmt) {
    return stmt.as<Declare>() != nullptr && stmt.as<Declare>()->container.space != Space::Register;
}

TeamCode::Role TeamCode::role_of(const Stmt& stmt) const {
    if (stmt.as<Declare>() != nullptr || stmt.as<Release>() != nullptr) return Role::Uniform;
    const bool has_inner_map = [&] {
        bool found = false;
        for_each_block(stmt, [&](const Block& block) { found = found || has_statement(block, is_parallel); });
        return found;
    }();
    if (is_parallel(stmt)) {
        const Box box = Box::of(stmt, code_.survey);
        if (box.atomic.empty() || Segments::of(stmt, code_.survey)) return Role::Spread;
        if (!has_inner_map && box.has_atomics_for_all(code_.survey)) return Role::Spread;
    }
    if (has_inner_map) return Role::Entered;
    const Effects effects = effects_of(stmt);
    const bool writes_memory = std::ranges::any_of(effects.memlets, [&](const Memlet& memlet) {
        return memlet.writes() && !uniform_.contains(memlet.container);
    });
    if (!writes_memory && !has_statement({stmt}, declares_memory)) return Role::Uniform;
    return effects.exits.empty() ? Role::First : Role::Entered;
}

bool TeamCode::are_uniform(const Exprs& targets) const {
    return std::ranges::all_of(targets, [&](Expr target) { return uniform_.contains(target->name); });
}

// A register that only some threads write cannot have a copy in each, unless the write is a reduction.
void TeamCode::share_registers(const Block& block) {
    for (const Stmt& stmt : block) {
        const Role role = role_of(stmt);
        if (role == Role::Entered) for_each_block(stmt, [&](const Block& inner) { share_registers(inner); });
        if (role == Role::Entered || role == Role::Uniform) continue;
        const std::vector<Reduction> reduced =
            role == Role::Spread ? Box::of(stmt, code_.survey).whole : std::vector<Reduction>();
        for (const Memlet& memlet : effects_of(stmt).memlets) {
            const auto found = std::ranges::find(reduced, memlet.stmt, &Reduction::update);
            if (memlet.writes() && (found == reduced.end() || !are_uniform(found->targets)))
                uniform_.erase(memlet.container);
        }
    }
}

void TeamCode::emit(const Block& body) {
    walk(body, [&](const Stmt& stmt) {
        if (stmt.as<Declare>() != nullptr && !declares_memory(stmt))
            uniform_.insert(stmt.as<Declare>()->container.name);
    });
    for (size_t before = uniform_.size() + 1; uniform_.size() < before;) {
        before = uniform_.size();
        share_registers(body);
    }
    emit_block(body);
}

void TeamCode::emit_block(const Block& block) {
    Builder& b = team_.b;
    const Location outer = b.location;
    Block waiting;
    const auto flush = [&] {
        if (!waiting.empty()) first([&] { code_.emit(std::exchange(waiting, {})); });
    };
    for (const Stmt& stmt : block) {
        const Role role = role_of(stmt);
        if (role == Role::First) {
            waiting.push_back(stmt);
            continue;
        }
        flush();
        b.location = stmt->location;
        if (const auto* declaration = stmt.as<Declare>()) {
            declare(stmt, declaration->container);
        } else if (role == Role::Uniform) {
            code_.emit({stmt});
        } else if (role == Role::Spread) {
            spread(stmt);
        } else {
            b.append({in_order(map_blocks(
                stmt, [&](const Block& inner) { return b.collect([&] { emit_block(inner); }); }))});
        }
    }
    flush();
    b.location = outer;
}

void TeamCode::declare(const Stmt& stmt, const Container& container) {
    if (uniform_.contains(container.name)) {
        team_.b.append({stmt});
        return;
    }
    // The rest is for reductions, and for the scratch of short rows.
    const int64_t room = (team_.plan.shared_bytes / 4) - shared_bytes_;
    const int size = size_of(container.type.scalar);
    const int64_t elements = as_integer(product(container.shape)).value_or(max_extent);
    if (container.space == Space::Register || elements <= room / size) {
        shared_bytes_ += elements * size;
        code_.bind(container, team_.shared(container.type.scalar, {std::max<int64_t>(elements, 1)}), 0);
    } else {
        bind_scratch_(container);
    }
}

void TeamCode::spread(const Stmt& map) {
    Builder& b = team_.b;
    const int threads = team_.threads;
    const Box box = Box::of(map, code_.survey);
    if (const auto segments = box.atomic.empty() ? std::nullopt : Segments::of(map, code_.survey)) {
        spread(*segments);
        return;
    }
    // What goes to the totals of the whole kernel need not be combined here.
    std::vector<Reduction> combined = box.whole;
    for (const Reduction& own : totals_.of(0))
        std::erase_if(combined, [&](const Reduction& reduction) { return reduction.update == own.update; });
    const TeamTotals parts(team_, combined);
    const std::vector<size_t> order = box.order(code_.survey);
    const std::vector<Stmt> atomic_before = code_.atomic;
    code_.atomic.insert(code_.atomic.end(), box.atomic.begin(), box.atomic.end());
    each([&](Expr thread) {
        const std::vector<Exprs> gathered =
            code_.accumulate(box.whole, turns(box.count(order), thread, threads), [&](Expr turn) {
                Exprs offsets;
                box.locate(b, b.let(thread + (turn * threads), "number"), order, offsets);
                box.enter(b, offsets, [&] { code_.emit(box.body); });
            });
        std::vector<Exprs> kept;
        for (size_t i = 0; i < gathered.size(); i++) {
            if (std::ranges::count(combined, box.whole[i].update, &Reduction::update) > 0) {
                kept.push_back(gathered[i]);
            } else {
                code_.merge(box.whole[i], gathered[i]);
            }
        }
        parts.set(thread, kept);
    });
    code_.atomic = atomic_before;
    const std::vector<Exprs> totals = parts.reduce();
    for (size_t i = 0; i < combined.size(); i++) {
        const auto merge = [&] { code_.merge(combined[i], totals[i]); };
        if (are_uniform(combined[i].targets)) {
            merge();
        } else {
            first(merge);
        }
    }
}

// The team takes as many segments at a time as leave each enough threads, which meet in shared memory.
void TeamCode::spread(const Segments& segments) {
    Builder& b = team_.b;
    const int threads = team_.threads;
    const Expr count = b.let(segments.box.count(segments.kept), "segments");
    const Expr spare = quotient(threads, max(count, 1));
    const Expr wanted =
        segments.runs_along_memory ? max(spare, std::min(threads, team_.plan.small_block)) : spare;
    const Expr pieces = b.let(max(min(wanted, segments.box.count(segments.reduced)), 1), "pieces");
    const Expr batch = b.let(quotient(threads, pieces), "batch");
    const Exprs shape = segments.runs_along_memory ? Exprs{batch, pieces} : Exprs{pieces, batch};
    const size_t segment_axis = segments.runs_along_memory ? 0 : 1;
    const Exprs strides = dense_strides(shape);
    std::vector<std::vector<Container>> meeting;
    for (const Reduction& reduction : segments.reductions) {
        meeting.emplace_back();
        for (const Expr value : reduction.combiner().identity)
            meeting.back().push_back(team_.shared(value.scalar(), {threads}, "pieces"));
    }
    b.loop(0, turns(count, 0, batch), [&](Expr turn) {
        const Expr first = b.let(turn * batch, "first");
        const auto places = [&](size_t reduction, Expr position) {
            Exprs elements;
            for (const Container& array : meeting[reduction]) elements.push_back(array({position}));
            return elements;
        };
        each([&](Expr thread) {
            const Exprs at = unflatten(b, thread, shape);
            b.branch(lt(thread, batch * pieces) & lt(first + at[segment_axis], count), [&] {
                const std::vector<Exprs> totals = segments.run(
                    code_, b.let(first + at[segment_axis], "segment"), at[1 - segment_axis], pieces);
                for (size_t i = 0; i < totals.size(); i++) b.emit(Tasklet{places(i, thread), totals[i]});
            });
        });
        each([&](Expr thread) {
            b.branch(lt(thread, min(batch, count - first)), [&] {
                const std::vector<Exprs> totals =
                    code_.accumulate(segments.reductions, pieces, [&](Expr piece) {
                        const Expr position =
                            (thread * strides[segment_axis]) + (piece * strides[1 - segment_axis]);
                        for (size_t i = 0; i < segments.reductions.size(); i++)
                            code_.merge(segments.reductions[i], places(i, position));
                    });
                const std::vector<Reduction> reductions = segments.at(b, b.let(first + thread, "segment"));
                for (size_t i = 0; i < reductions.size(); i++) code_.merge(reductions[i], totals[i]);
            });
        });
    });
}

void TeamCode::each(const std::function<void(Expr)>& body) {
    team_.each([&](Expr thread) {
        code_.diverted = totals_.of(thread);
        body(thread);
        code_.diverted.clear();
    });
}

void TeamCode::first(const Builder::Body& body) {
    each([&](Expr thread) { team_.b.branch(eq(thread, 0), body); });
}

}  // namespace thalweg::gpu
