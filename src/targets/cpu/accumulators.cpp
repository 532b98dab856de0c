#include "targets/cpu/accumulators.h"

#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/overwrites.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

bool repeats_in_order(const Memlet& memlet) {
    for (const Enclosure* around = memlet.enclosure.get(); around != nullptr; around = around->outer.get()) {
        if (!around->condition && !around->is_map) return true;
    }
    return false;
}

// Only the same iteration may use the element otherwise, so it is enough that none does so later.
bool may_wait(const Effects& effects, size_t position, const Aliases& aliases) {
    const Memlet& update = effects.memlets[position];
    const Combiner& combiner = *update.stmt.as<Tasklet>()->combiner;
    for (size_t i = repeats_in_order(update) ? 0 : position + 1; i < effects.memlets.size(); i++) {
        const Memlet& other = effects.memlets[i];
        if (other.access == Access::Refer || !aliases.may_overlap(update.container, other.container))
            continue;
        const bool alike = is_reduction(other) && *other.stmt.as<Tasklet>()->combiner == combiner;
        if (!alike && !are_different_elements(update.element, other.element)) return false;
    }
    return true;
}

bool has_one_place(const Memlet& memlet, const Effects& effects) {
    const Expr element = memlet.element;
    return element && !element->mask && element.type().lanes == 1 &&
           std::ranges::all_of(element->operands,
                               [&](Expr subscript) { return is_invariant(subscript, effects); });
}

}  // namespace

std::vector<Accumulator> find_accumulators(const Effects& effects, const Aliases& aliases) {
    std::vector<Accumulator> found;
    for (size_t next = 0; next < effects.memlets.size();) {
        const Memlet& first = effects.memlets[next];
        if (!is_reduction(first)) {
            next++;
            continue;
        }
        // The targets of one tasklet have consecutive memlets, except those that are private.
        const Tasklet& tasklet = *first.stmt.as<Tasklet>();
        Accumulator candidate{{}, tasklet.combiner, {first.stmt}, true};
        for (; next < effects.memlets.size() && effects.memlets[next].stmt == first.stmt &&
               is_reduction(effects.memlets[next]);
             next++) {
            const Memlet& memlet = effects.memlets[next];
            if (!has_one_place(memlet, effects) || !may_wait(effects, next, aliases)) continue;
            candidate.targets.push_back(memlet.element);
            if (aliases.container(memlet.container).space != Space::Register) candidate.in_registers = false;
        }
        if (candidate.targets.size() != tasklet.targets.size()) continue;
        const auto same = std::ranges::find_if(found, [&](const Accumulator& other) {
            return other.targets == candidate.targets && *other.combiner == *candidate.combiner;
        });
        if (same == found.end()) {
            found.push_back(std::move(candidate));
        } else {
            same->updates.push_back(first.stmt);
        }
    }
    return found;
}

std::optional<size_t> find_update(const std::vector<Accumulator>& accumulators, const Stmt& stmt) {
    for (size_t i = 0; i < accumulators.size(); i++) {
        if (std::ranges::find(accumulators[i].updates, stmt) != accumulators[i].updates.end()) return i;
    }
    return std::nullopt;
}

Accumulator privatise(Builder& b, const Accumulator& accumulator, Block& body) {
    Accumulator own{declare_identity(b, *accumulator.combiner), accumulator.combiner, {}, true};
    body = rewrite(body, [&](const Stmt& stmt) {
        if (std::ranges::find(accumulator.updates, stmt) == accumulator.updates.end()) return Block{stmt};
        return Block{own.updates.emplace_back(
            stmt.with(Tasklet{own.targets, stmt.as<Tasklet>()->values, own.combiner}))};
    });
    return own;
}

void merge(Builder& b, const Accumulator& accumulator, const Exprs& values) {
    const auto update = [&] { b.emit(Tasklet{accumulator.targets, values, accumulator.combiner}); };
    if (accumulator.in_registers) {
        update();
        return;
    }
    // If no update ran, the place may be out of bounds or another thread's.
    Expr gathered = boolean(false);
    for (size_t i = 0; i < values.size(); i++)
        gathered = gathered | differs(values[i], accumulator.combiner->identity[i]);
    b.branch(gathered, update);
}

// Finished blocks wait on a stack, and are combined as the bits of a counter carry. A range of one
// block never touches the stack.
void accumulate_pairwise(Builder& b, const std::vector<Accumulator>& accumulators, Expr begin, Expr end,
                         int64_t block, const std::function<void(Expr, Expr)>& emit_range) {
    constexpr int counter_bits = 64;
    const Expr height = b.declare_register(Scalar::I64, "height");
    b.store(height, 0);
    std::vector<Exprs> tops(accumulators.size());
    for (size_t i = 0; i < accumulators.size(); i++) {
        for (const Expr target : accumulators[i].targets) {
            tops[i].push_back(declare_on_stack(b, target.scalar(), {counter_bits}, "blocks")({height}));
        }
    }
    const auto pop = [&] {
        b.store(height, height - 1);
        for (size_t i = 0; i < accumulators.size(); i++) merge(b, accumulators[i], tops[i]);
    };
    const auto push = [&](Expr finished) {
        const Expr counter = b.declare_register(Scalar::I64, "counter");
        b.store(counter, finished);
        b.emit(While{eq(counter & 1, 0), b.collect([&] {
                         pop();
                         b.store(counter, apply(Op::Shr, {counter, 1}));
                     })});
        for (size_t i = 0; i < accumulators.size(); i++) {
            b.emit(Tasklet{tops[i], accumulators[i].targets});
            b.emit(Tasklet{accumulators[i].targets, accumulators[i].combiner->identity});
        }
        b.store(height, height + 1);
    };
    const auto one_block = [&](Expr start) {
        b.branch(lt(begin, start), [&] { push((start - begin) / block); });
        emit_range(start, b.let(start + min(end - start, block), "stop"));
    };
    b.loop(begin, end, one_block, Level::Serial, block);
    b.emit(While{lt(0, height), b.collect(pop)});
}

bool fits_in_half(const Accumulator& accumulator) {
    return std::ranges::all_of(accumulator.updates, [](const Stmt& update) {
        const Exprs& values = update.as<Tasklet>()->values;
        if (values.size() != 1 || !values[0].is(Op::Cast)) return false;
        const Scalar from = values[0].operand(0).scalar();
        const Scalar to = values[0].scalar();
        return size_of(to) == 8 && !is_complex(to) && size_of(from) <= 4 && !is_half(from) &&
               (is_float(to) || !is_float(from));
    });
}

Exprs fold_lanes(const Combiner& combiner, Exprs vectors, int lanes) {
    for (int half = vectors[0].type().lanes / 2; half >= lanes; half /= 2) {
        const auto part = [&](int first) {
            Exprs parts = vectors;
            for (Expr& whole : parts)
                whole = apply(half > 1 ? Op::Slice : Op::Extract, {whole, first}, {whole.scalar(), half});
            return parts;
        };
        vectors = combine(combiner, part(0), part(half));
    }
    return vectors;
}

}  // namespace thalweg::cpu
