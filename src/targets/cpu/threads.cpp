// Cuts the outermost suitable map into chunks for the threads:
//
//     map i < n { s += x[i] }    =>    chunks = 1, or more if the work is large
//                                      thread c < chunks { map i in chunk c { p += x[i] }; partials[c] = p }
//                                      loop c < chunks { s += partials[c] }
//
// Small work is one chunk, so there is a single copy of the code. Partial results are merged in the
// order of their chunks, so they do not depend on timing. In a perfect nest, the map that is cut is
// chosen when the lengths are known. An imperfect nest gets a second version for a short outer map.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "targets/cpu/accumulators.h"
#include "targets/cpu/passes.h"
#include "targets/cpu/work.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

constexpr int64_t most_chunks = max_threads;
// With this many chunks or iterations for each thread, their sizes matter little.
constexpr int64_t enough_per_thread = 8;
constexpr size_t most_axes = 3;
// Cycles to clear and merge one element of a private array, times the share of the work they may take.
constexpr int64_t private_element_cycles = 8;
// What a cache line from another core costs, and the fewest bytes that a step keeps for each element.
constexpr int64_t moved_line_cycles = 8;
constexpr int64_t least_bytes_in_step = 16;

constexpr size_t most_copied_statements = 120;
constexpr int64_t probed_iterations = 32;

bool is_plain_map(const Stmt& stmt) {
    return plain_map(stmt) != nullptr;
}

bool has_threads(const Stmt& stmt) {
    return stmt.as<Loop>() != nullptr && stmt.as<Loop>()->level == Level::Thread;
}

// Updates of whole arrays that the chunks of the outermost map would share.
struct SharedArrays {
    std::vector<Container> containers;
    std::shared_ptr<const Combiner> combiner;
};

// A map of the nest that may be cut.
struct Axis {
    size_t depth;
    const Loop* loop;
    bool is_even = false;  // although the maps around it are not
};

class Threader {
public:
    // `steps` has the effects of the nearest loop around the map, if there is one.
    Threader(Lowering& lowering, const Stmt& map, const Effects* steps)
        : lowering_(lowering),
          aliases_(lowering.around.aliases),
          map_(map),
          loop_(*map.as<Loop>()),
          effects_(effects_of(map)),
          accumulators_(find_accumulators(effects_, aliases_)),
          work_(estimate_work(map, lowering.machine, aliases_)),
          threshold_(lowering.machine.thread_cycles * work_per_cycle(lowering.machine)),
          b_(lowering.names, map->location) {
        // A schedule that has made at most one iteration for each thread has weighed the work itself.
        if (is_asked() && !as_integer(trip_count(loop_)) &&
            lowering.around.facts.proves(le(trip_count(loop_), thread_count())))
            work_ = {threshold_ * most_chunks};
        if (!is_asked() && steps != nullptr && changes_cores(*steps)) discount_moves();
    }

    // Why the map cannot be threaded, or "".
    std::string examine() {
        if (lowering_.around.facts.range(work_.amount).high < threshold_) return "it has too little work";
        if (!is_asked() && is_few_vectors()) return "it has only a few vectors";
        if (!is_asked() && is_short_step()) return "it is a short step of the loops around it";
        for (const Memlet& memlet : effects_.memlets) {
            if (!memlet.writes() || find_update(accumulators_, memlet.stmt)) continue;
            if (memlet.stmt.as<Call>() != nullptr) return "it passes arrays to a function";
            if (aliases_.container(memlet.container).space <= Space::Slot)
                return "an iteration sets a variable that outlives it";
        }
        if (find_shared_arrays()) axes_.push_back({0, &loop_});
        if (!is_asked()) find_inner_axes();
        if (axes_.empty()) return "its iterations may update the same element";
        const bool few = lowering_.around.facts.range(trip_count(loop_)).high < enough_per_thread;
        return few && !is_asked() && axes_.back().depth == 0 && has_inner_map()
                   ? "it has few iterations, so the loops inside are threaded"
                   : "";
    }

    Block run() {
        plan_chunks();
        std::vector<Exprs> partials;
        const Expr chunk = variable(b_.names.fresh("chunk"));
        for (const Accumulator& accumulator : accumulators_) {
            partials.emplace_back();
            for (const Expr target : accumulator.targets) {
                partials.back().push_back(
                    declare_on_stack(b_, target.scalar(), {most_chunks}, "partials")({chunk}));
            }
        }
        declare_private_arrays();
        b_.emit(Loop{chunk, 0, chunks_, b_.collect([&] { emit_chunk(chunk, partials); }), Level::Thread});
        const auto merge_chunk = [&](Expr other) {
            for (size_t i = 0; i < accumulators_.size(); i++) {
                Exprs values = partials[i];
                for (Expr& value : values) value = substitute(value, {{chunk, other}});
                merge(b_, accumulators_[i], values);
            }
        };
        if (!accumulators_.empty()) b_.loop(0, chunks_, merge_chunk);
        for (const SharedArrays& shared : shared_)
            b_.loop(0, copies_, [&](Expr copy) { merge_private_arrays(shared, copy); });
        Block block = b_.finish();
        b_.emit(Sequence{std::move(block)});
        return b_.finish();
    }

    // When the maps inside would use the threads far better than any of those that can be cut here. Null if
    // that is not worth a second copy of the code.
    Expr when_too_short() const {
        const Block& inside = axes_.back().loop->body;
        int64_t maps = 0;
        bool is_deep = false;
        walk(inside, [&](const Stmt& stmt) {
            const Loop* inner = plain_map(stmt);
            maps += inner != nullptr ? 1 : 0;
            is_deep = is_deep || (inner != nullptr && has_statement(inner->body, is_plain_map));
        });
        const int planned = lowering_.machine.threads;
        const Expr threads = min(thread_count(), longest_chain);
        if (is_asked() || maps == 0 || planned == 1 || count_statements(loop_.body) > most_copied_statements)
            return {};
        const Expr is_tight = lowering_.around.facts.simplify(shares_cache_lines());
        Expr condition = boolean(is_deep) | (boolean(planned > few_threads) & lt(few_threads, threads));
        Expr iterations = 1;
        for (const Axis& axis : axes_) {
            condition = condition & le(extent(axis), threads * 2 / 3);
            iterations = iterations * extent(axis);
        }
        condition = lowering_.around.facts.simplify(condition);
        if (is_false(condition) && is_false(is_tight)) return {};
        return (is_tight & le(threshold_, work_.amount)) |
               (condition & le(iterations * extent(axes_[0]) * (threshold_ * maps), work_.amount));
    }

private:
    bool is_asked() const { return loop_.level == Level::Thread; }

    // Whether data decide its length anew in each step, as where the elements that are still active are
    // packed. A thread then finds its chunk in another core's cache.
    bool changes_cores(const Effects& steps) const {
        const auto is_found_in_step = [&](Expr part) {
            for (const Enclosure* around = lowering_.around.loops.get(); around != nullptr;
                 around = around->outer.get()) {
                if (around->index == part) return false;
            }
            return steps.locals.contains(part);
        };
        return !has_loop(loop_.body) &&
               contains(lowering_.around.facts.open(trip_count(loop_)), is_found_in_step);
    }

    // Only the work that outweighs the moves counts, while the step's arrays would stay in one core's cache.
    void discount_moves() {
        std::unordered_set<Expr> moved;
        int64_t bytes = 0;
        for (const Memlet& memlet : effects_.memlets) {
            if (memlet.element && contains(memlet.element, loop_.index) &&
                moved.insert(memlet.element).second)
                bytes += size_of(memlet.element.scalar());
        }
        const Machine& machine = lowering_.machine;
        const int64_t each = bytes * moved_line_cycles * work_per_cycle(machine) / machine.cache_line_bytes;
        const Expr count = trip_count(loop_);
        const Expr is_cached = lt(count, machine.cache_bytes[1] / least_bytes_in_step);
        work_.amount = select(is_cached, max(work_.amount - (count * each), 0), work_.amount);
    }

    // Whether the chunks would write the same cache lines all through an inner map, as channels of pixels do.
    Expr shares_cache_lines() const {
        const Machine& machine = lowering_.machine;
        for (const Memlet& write : effects_.memlets) {
            if (axes_.size() > 1 || axes_[0].depth > 0 || write.access != Access::Write || !write.element ||
                !write.enclosure->is_map || !write.enclosure->outer ||
                effects_.bound.contains(write.container))
                continue;
            const Container& array = aliases_.container(write.container);
            if (stride_along(write.element, array, loop_.index) != Expr(1) ||
                !contains(write.element, write.enclosure->index))
                continue;
            return lt(extent(axes_[0]), 2 * machine.cache_line_bytes / size_of(array.type.scalar) *
                                            min(thread_count(), machine.threads));
        }
        return boolean(false);
    }

    // The lanes of a strip, however often the loops inside turn, or a short map with no loops.
    bool is_few_vectors() const {
        const int64_t most = largest_value(trip_count(loop_), lowering_.around.facts);
        const int lanes = lowering_.machine.vector_bytes;
        if (loop_.level == Level::Vector)
            return most <= lanes || lowering_.around.facts.proves(le(loop_.end, loop_.begin + lanes));
        return !has_loop(loop_.body) && most < threshold_ / std::max(total_cost(loop_.body), 1);
    }

    bool has_inner_map() const { return has_statement(loop_.body, is_plain_map); }

    // A single light loop, repeated by loops whose counts multiply or that set its length, is as short
    // as they are. Even the test for threads would be felt there.
    bool is_short_step() const {
        constexpr int light = 20;
        if (has_loop(loop_.body) || total_cost(loop_.body) > light || work_.uneven) return false;
        const Expr length = lowering_.around.facts.open(trip_count(loop_));
        int repeats = 0;
        for (const Enclosure* around = lowering_.around.loops.get(); around != nullptr;
             around = around->outer.get()) {
            if (contains(Linear::of(length).expr(), around->index)) return true;
            if (!as_integer(Linear::of(around->end - around->begin).expr())) repeats++;
        }
        return repeats >= 2;
    }

    bool is_array_reduction(const Memlet& memlet) const {
        return is_reduction(memlet) && !find_update(accumulators_, memlet.stmt);
    }

    // Whether different values of `index` update different elements.
    bool is_kept(const Memlet& update, Expr index) const {
        if (!update.element || update.element.type().lanes > 1) return false;
        for (size_t axis = 0; axis < update.element->operands.size(); axis++) {
            const Expr subscript = update.element.operand(axis);
            const Expr step = slope(subscript, index);
            if (!step || as_integer(step).value_or(0) == 0 ||
                !is_invariant(substitute(subscript, {{index, 0}}), effects_))
                continue;
            const auto agrees = [&](const Memlet& other) {
                if (!is_array_reduction(other) || !aliases_.may_overlap(update.container, other.container))
                    return true;
                if (other.container != update.container || !other.element) return false;
                // Jammed rows lie within one step of each other.
                const auto apart = as_integer(Linear::of(other.element.operand(axis) - subscript).expr());
                return apart && (*apart == 0 || *apart / *as_integer(step) == 0);
            };
            if (std::ranges::all_of(effects_.memlets, agrees)) return true;
        }
        return false;
    }

    // Whether each chunk can be given arrays of its own for the updates that are not kept apart.
    bool find_shared_arrays() {
        std::vector<SharedArrays> found;
        for (const Memlet& memlet : effects_.memlets) {
            if (!is_array_reduction(memlet) || is_kept(memlet, loop_.index)) continue;
            const Tasklet& update = *memlet.stmt.as<Tasklet>();
            SharedArrays shared{{}, update.combiner};
            for (const Expr target : update.targets)
                shared.containers.push_back(aliases_.container(target->name));
            if (std::ranges::find(found, shared.containers, &SharedArrays::containers) != found.end())
                continue;
            if (!may_privatise(shared)) return false;
            found.push_back(shared);
        }
        shared_ = found;
        return true;
    }

    bool may_privatise(const SharedArrays& shared) const {
        const auto is_such_update = [&](const Memlet& memlet) {
            if (!is_array_reduction(memlet)) return false;
            const Tasklet& update = *memlet.stmt.as<Tasklet>();
            const auto in_step = [&](Expr target, const Container& container) {
                return target->name == container.name && target->operands == update.targets[0]->operands;
            };
            return *update.combiner == *shared.combiner &&
                   std::ranges::equal(update.targets, shared.containers, in_step);
        };
        return std::ranges::all_of(shared.containers, [&](const Container& container) {
            const auto fits = [&](const Memlet& other) {
                return !aliases_.may_overlap(container.name, other.container) || is_such_update(other);
            };
            return container.space == Space::Heap && !effects_.bound.contains(container.name) &&
                   container.shape == shared.containers[0].shape &&
                   std::ranges::count(shared.containers, container.name, &Container::name) == 1 &&
                   std::ranges::all_of(effects_.memlets, fits);
        });
    }

    // What comes before an inner map is repeated by every chunk that cuts it.
    bool may_repeat(const Stmt& stmt) const {
        if (stmt.as<View>() != nullptr) return true;
        const auto* let = stmt.as<Let>();
        return let != nullptr && std::ranges::none_of(loads_of(let->value), [&](Expr element) {
                   return lowering_.around.disturbs(effects_, element->name);
               });
    }

    void find_inner_axes() {
        // The earliest error belongs to the lowest chunk only when the outermost map is cut.
        if (effects_.may_fail) return;
        const Loop* outer = &loop_;
        for (size_t depth = 1; axes_.size() < most_axes && !outer->body.empty(); depth++) {
            const Loop* inner = plain_map(outer->body.back());
            if (inner == nullptr || !is_invariant(inner->begin, effects_) ||
                !is_invariant(inner->end, effects_) ||
                !std::all_of(outer->body.begin(), outer->body.end() - 1,
                             [&](const Stmt& stmt) { return may_repeat(stmt); })) {
                return;
            }
            const auto apart = [&](const Memlet& memlet) {
                return !is_array_reduction(memlet) || is_kept(memlet, inner->index);
            };
            if (std::ranges::all_of(effects_.memlets, apart)) {
                axes_.push_back(
                    {depth, inner,
                     work_.uneven && !estimate_work(outer->body.back(), lowering_.machine, aliases_).uneven});
            }
            outer = inner;
        }
    }

    Expr private_elements() const {
        Expr elements = 0;
        for (const SharedArrays& shared : shared_) elements = elements + product(shared.containers[0].shape);
        return elements;
    }

    Expr extent(const Axis& axis) const { return lowering_.around.facts.simplify(trip_count(*axis.loop)); }

    // A search such as any() often ends at once, sooner than a team would start. So its first few iterations
    // are tried, which does no harm when they run again.
    Expr work_after_probe() {
        if (is_asked() || accumulators_.size() != 1 || has_loop(loop_.body) || effects_.may_fail)
            return work_.amount;
        const Accumulator& search = accumulators_[0];
        const auto is = [&](Op op) { return *search.combiner == *combiner_of(op, Scalar::Bool); };
        const auto writes_else = [&](const Memlet& memlet) {
            return memlet.writes() && !find_update(accumulators_, memlet.stmt);
        };
        if (!(is(Op::Or) || is(Op::And)) || std::ranges::any_of(effects_.memlets, writes_else))
            return work_.amount;
        const Loop first = with_range(loop_, loop_.begin,
                                      loop_.begin + min(trip_count(loop_), probed_iterations), Level::Serial);
        b_.branch(le(threshold_, work_.amount),
                  [&] { b_.append(clone({map_.with(first)}, lowering_.names)); });
        return select(eq(search.targets[0], search.combiner->identity[0]), work_.amount, 0);
    }

    // Cuts the first axis that is long enough, or else the longest.
    void plan_chunks() {
        const Expr work = b_.let(work_after_probe(), "work");
        const Exprs plan{b_.declare_register(Scalar::I64, "chunks"), b_.declare_register(Scalar::I64, "size"),
                         b_.declare_register(Scalar::I64, "axis")};
        b_.emit(Tasklet{plan, {1, extent(axes_[0]), 0}});
        b_.branch(le(threshold_, work), [&] {
            const Expr threads = thread_count();
            const Expr several = min(threads * enough_per_thread, most_chunks);
            const Expr most = work_.uneven ? select(eq(threads, 1), 1, several) : threads;
            const Expr wanted =
                b_.let(min(most, max(work / std::max<int64_t>(threshold_ / 2, 1), 1)), "wanted");
            Expr chosen = 0;
            Expr length = extent(axes_[0]);
            Expr pieces = length;
            if (!shared_.empty()) {
                const Expr each =
                    max(private_elements(), 1) * (private_element_cycles * work_per_cycle(lowering_.machine));
                pieces = min(pieces, apply(Op::Quot, {work, each}) + 1);
            }
            Expr merit = shared_.empty() ? pieces : select(le(wanted, pieces), length, pieces);
            for (size_t i = 1; i < axes_.size(); i++) {
                const Expr better =
                    b_.let(lt(merit, wanted * enough_per_thread) & lt(merit, extent(axes_[i])), "better");
                chosen = select(better, static_cast<int64_t>(i), chosen);
                length = select(better, extent(axes_[i]), length);
                pieces = select(better, axes_[i].is_even ? min(extent(axes_[i]), threads) : extent(axes_[i]),
                                pieces);
                merit = select(better, extent(axes_[i]), merit);
            }
            const auto divide_up = [](Expr a, Expr b) { return apply(Op::Quot, {a - 1, b}) + 1; };
            length = b_.let(max(length, 1), "length");
            const Expr size = b_.let(divide_up(length, max(min(wanted, pieces), 1)), "size");
            b_.emit(Tasklet{plan, {divide_up(length, size), size, chosen}});
        });
        chunks_ = b_.let(plan[0], "chunks");
        size_ = b_.let(plan[1], "size");
        chosen_ = axes_.size() > 1 ? b_.let(plan[2], "axis") : 0;
    }

    // The first chunk updates the arrays themselves. The others have copies, each on its own cache lines.
    void declare_private_arrays() {
        if (shared_.empty()) return;
        copies_ = b_.let(select(eq(chosen_, 0), chunks_ - 1, 0), "copies");
        for (const SharedArrays& shared : shared_) {
            for (const Container& container : shared.containers) {
                const int64_t gap = 2 * lowering_.machine.cache_line_bytes / size_of(container.type.scalar);
                const Expr pitch = b_.let((product(container.shape) / gap + 2) * gap, "pitch");
                pools_.emplace(container.name,
                               b_.declare(container.type.scalar, {copies_, pitch}, {}, "copies"));
            }
        }
    }

    // Dense, and contiguous along the same axis as the original.
    static Exprs private_strides(const Container& container) {
        std::vector<int> order;
        for (size_t axis = 0; axis < container.shape.size(); axis++) order.push_back(static_cast<int>(axis));
        std::ranges::stable_partition(order, [&](int axis) { return container.strides[axis] != Expr(1); });
        return dense_strides(container.shape, order);
    }

    // A copy as one row.
    Container private_row(const Container& container, Expr copy) {
        const Container& pool = pools_.at(container.name);
        Container row{b_.names.fresh("copy"), container.type, {product(container.shape)}, {1}};
        b_.emit(View{row, pool.name, copy * pool.shape[1]});
        return row;
    }

    Name view_own_array(const Container& container, Expr identity, Expr chunk) {
        const Container slot{b_.names.fresh("own"), container.type, {}, {}, Space::Slot};
        b_.emit(Declare{slot});
        const Expr has_copy = b_.let(lt(0, min(chunk, copies_)), "private");
        const auto use_copy = [&] {
            const Container row = private_row(container, chunk - 1);
            b_.loop(0, row.shape[0], [&](Expr i) { b_.store(row({i}), identity); });
            b_.emit(Hold{slot.name, row.name});
        };
        b_.branch(has_copy, use_copy, [&] { b_.emit(Hold{slot.name, container.name}); });
        Container view{b_.names.fresh(container.name.text()), container.type, container.shape,
                       private_strides(container)};
        for (size_t axis = 0; axis < view.strides.size(); axis++) {
            view.strides[axis] = select(has_copy, view.strides[axis], container.strides[axis]);
        }
        b_.emit(View{view, slot.name, 0});
        return view.name;
    }

    void merge_private_arrays(const SharedArrays& shared, Expr copy) {
        std::vector<Container> rows;
        for (const Container& container : shared.containers) rows.push_back(private_row(container, copy));
        const Exprs& shape = shared.containers[0].shape;
        Exprs indices;
        const Builder::Body nest = [&] {
            if (indices.size() < shape.size()) {
                b_.loop(0, shape[indices.size()], [&](Expr index) {
                    indices.push_back(index);
                    nest();
                });
                return;
            }
            Accumulator element{{}, shared.combiner};
            Exprs values;
            for (size_t i = 0; i < rows.size(); i++) {
                const Exprs strides = private_strides(shared.containers[i]);
                Expr offset = 0;
                for (size_t axis = 0; axis < shape.size(); axis++)
                    offset = offset + (indices[axis] * strides[axis]);
                element.targets.push_back(shared.containers[i](indices));
                values.push_back(rows[i]({offset}));
            }
            merge(b_, element, values);
        };
        nest();
    }

    void emit_chunk(Expr chunk, const std::vector<Exprs>& partials) {
        Block nest = drop_threads(lowering_, {map_});
        std::vector<Accumulator> own;
        for (const Accumulator& accumulator : accumulators_) own.push_back(privatise(b_, accumulator, nest));
        std::unordered_map<Name, Name> renamed;
        for (const SharedArrays& shared : shared_) {
            for (size_t i = 0; i < shared.containers.size(); i++) {
                renamed[shared.containers[i].name] =
                    view_own_array(shared.containers[i], shared.combiner->identity[i], chunk);
            }
        }
        ExprMap begins;
        ExprMap ends;
        for (size_t i = 0; i < axes_.size(); i++) {
            const Loop& loop = *axes_[i].loop;
            const Expr cut = eq(chosen_, static_cast<int64_t>(i));
            // Clamping changes nothing, but lets later passes see that the chunk lies within the map.
            const Expr begin = begins[loop.index] =
                b_.let(max(loop.begin + select(cut, chunk * size_, 0), loop.begin), "begin");
            ends[loop.index] =
                b_.let(min(select(cut & lt(chunk + 1, chunks_), begin + size_, loop.end), loop.end), "end");
        }
        b_.append(rewrite(renamed.empty() ? nest : rename(nest, renamed), [&](const Stmt& stmt) {
            const auto* loop = stmt.as<Loop>();
            if (loop == nullptr || !begins.contains(loop->index)) return Block{stmt};
            const Level level = loop->level == Level::Vector ? Level::Vector : Level::Map;
            return Block{stmt.with(with_range(*loop, begins[loop->index], ends[loop->index], level))};
        }));
        for (size_t i = 0; i < own.size(); i++) b_.emit(Tasklet{partials[i], own[i].targets});
    }

    Lowering& lowering_;
    const Aliases& aliases_;
    const Stmt& map_;
    const Loop& loop_;
    Effects effects_;
    std::vector<Accumulator> accumulators_;
    Work work_;
    int64_t threshold_;
    Builder b_;
    std::vector<Axis> axes_;
    std::vector<SharedArrays> shared_;
    std::unordered_map<Name, Container> pools_;
    Expr chunks_;
    Expr size_;    // of a chunk, along the chosen axis
    Expr chosen_;  // a position in axes_
    Expr copies_;
};

// Adds to the threaded map a version in which it runs in order, and the maps inside have the threads.
Block or_inside(Lowering& lowering, const Stmt& map, Expr condition, const Block& threaded) {
    if (!condition) return threaded;
    const Loop& loop = *map.as<Loop>();
    const Block serial =
        clone({map.with(with_range(loop, loop.begin, loop.end, Level::Serial))}, lowering.names);
    const std::unordered_set<Name> bound = effects_of(serial).bound;
    lowering.around.aliases.learn(serial, [&](Name name) { return bound.contains(name); });
    const size_t remarks = lowering.context.remarks.size();
    const Block inside = thread_maps(lowering, serial);
    lowering.context.remarks.resize(remarks);
    if (!has_statement(inside, has_threads)) return threaded;
    lowering.context.remark(map->location, "when it is short, the loops inside are threaded instead");
    return {map.with(Branch{condition, inside, threaded})};
}

Block thread_maps_in(Lowering& lowering, const Block& body, const Effects* steps) {
    return lowering.around.scan(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop != nullptr && loop->is_map() &&
            (has_threads(stmt) || !has_statement(loop->body, has_threads))) {
            Threader threader(lowering, stmt, steps);
            const std::string obstacle = threader.examine();
            lowering.context.remark(stmt->location, obstacle.empty() ? "threaded when its work is large"
                                                                     : "not threaded: " + obstacle);
            if (obstacle.empty()) return or_inside(lowering, stmt, threader.when_too_short(), threader.run());
            if (loop->level != Level::Map) return drop_threads(lowering, {stmt});
        }
        const bool repeats = (loop != nullptr && !loop->is_map()) || stmt.as<While>() != nullptr;
        const Effects own = repeats ? effects_of(stmt) : Effects();
        return Block{lowering.around.descend(stmt, [&](const Block& inner) {
            return thread_maps_in(lowering, inner, repeats ? &own : steps);
        })};
    });
}

}  // namespace

Block drop_threads(Lowering& /*lowering*/, const Block& body) {
    return rewrite(body, [](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || loop->level != Level::Thread) return Block{stmt};
        return Block{stmt.with(with_range(*loop, loop->begin, loop->end, Level::Map))};
    });
}

Block thread_maps(Lowering& lowering, const Block& body) {
    return thread_maps_in(lowering, body, nullptr);
}

}  // namespace thalweg::cpu
