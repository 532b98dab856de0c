// Where iterations are independent, there is a worker for each. Where a worker has state of its own (totals,
// bins, scratch arrays or a record of failure), there are just enough to fill the device, and each takes many
// turns.
#include "targets/gpu/maps/launches.h"

#include <algorithm>

#include "analysis/dependences.h"
#include "analysis/nests.h"
#include "analysis/overwrites.h"
#include "targets/gpu/maps/failures.h"
#include "targets/gpu/maps/team_code.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

// A thread of a streaming kernel has this many iterations' loads in flight, if the body costs at most that.
constexpr int streamed_iterations = 4;
constexpr int most_streamed_cost = 60;
// Fewer workers run rather than take more scratch memory than this.
constexpr int64_t most_scratch_bytes = int64_t{1} << 29;

// The arrays that iterations declare, as slices of larger ones that the host declares.
class Scratch {
public:
    Scratch(ThreadCode& code, const Box& box, Expr workers) : code_(code), box_(box), workers_(workers) {}

    Expr most_elements(const Container& declared) const {
        const Expr elements = code_.survey.most_elements(declared, box_.effects);
        if (!elements) throw Unfit{"the size of " + source_name(declared.name) + " depends on the data"};
        return elements;
    }

    // Threads' elements take turns in memory, so that accesses coalesce, unless a view counts on their
    // layout.
    void bind(Container declared, Expr worker, bool is_thread) {
        const Expr elements = most_elements(declared);
        const Exprs shape{workers_, elements};
        const Container all{code_.b.names.fresh("scratch"), declared.type, shape, dense_strides(shape)};
        arrays_.push_back(all);
        bytes_ = bytes_ + (elements * size_of(declared.type.scalar));
        const bool interleaves = is_thread && code_.survey.aliases.is_private(declared.name);
        for (Expr& stride : declared.strides) stride = interleaves ? stride * workers_ : stride;
        code_.bind(declared, all, interleaves ? worker : worker * elements);
    }

    // Defines the number of workers, as `wanted` or fewer.
    void prepare(Expr wanted) const {
        code_.b.emit(Let{
            workers_, arrays_.empty() ? wanted : min(wanted, max(most_scratch_bytes / max(bytes_, 1), 1))});
        for (const Container& array : arrays_) code_.b.emit(Declare{array});
    }

private:
    ThreadCode& code_;
    const Box& box_;
    Expr workers_;
    std::vector<Container> arrays_;
    Expr bytes_ = 0;
};

class Launch {
public:
    Launch(Builder& b, const Plan& plan, const Survey& survey, const Box& box)
        : b_(b),
          plan_(plan),
          box_(box),
          order_(box.order(survey)),
          count_(b.let(box.count(order_), "count")),
          workers_(variable(b.names.fresh("workers"))),
          code_(b, survey),
          scratch_(code_, box, workers_),
          failures_(b, box.body, workers_) {
        if (!box.has_atomics_for_all(survey))
            throw Unfit{"its iterations share an update that cannot be atomic"};
        code_.atomic = box.atomic;
    }

    void one_thread_each() {
        const bool streams = !box_.axes.empty() && !has_loop(box_.body) && box_.atomic.empty() &&
                             total_cost(box_.body) <= most_streamed_cost;
        if (streams) {
            order_.size() == 1 ? stream_elements() : stream_rows();
            return;
        }
        for_each_number(count_, [&](Expr number) { run(number); });
    }

    // Each block counts into its own copy of the `binned` arrays, of `capacity` elements, in shared memory.
    void threads_in_turns(const std::vector<Stmt>& binned, int64_t capacity) {
        const int threads = box_.axes.empty() ? 1 : plan_.block;
        const int64_t least_turns = !binned.empty()                               ? 16
                                    : !box_.whole.empty() && !has_loop(box_.body) ? 4
                                                                                  : 1;
        const Expr blocks = min(ceiling_quotient(count_, threads * least_turns), plan_.filling_blocks);
        launch(min(blocks * threads, count_), ceiling_quotient(workers_, threads), threads,
               [&](Team& team, const TeamTotals& totals) {
                   for (const Stmt& update : binned) open_bins(team, update, capacity);
                   team.each([&](Expr thread) {
                       const Expr worker = b_.let((team.block * threads) + thread, "worker");
                       code_.bind_scratch = [&](const Container& array) {
                           scratch_.bind(array, worker, true);
                       };
                       const Expr count = select(lt(worker, workers_), turns(count_, worker, workers_), 0);
                       failures_.stoppable([&] {
                           totals.set(thread, code_.accumulate(box_.whole, count, [&](Expr turn) {
                               iteration(worker, turn, [&](const Block& body) { code_.emit(body); });
                           }));
                       });
                   });
                   for (const Stmt& update : binned) close_bins(team, update);
               });
    }

    Expr teams(int threads, int64_t short_rows) {
        Expr fits = boolean(true);
        int64_t room = plan_.shared_bytes / 2;
        const bool has_state =
            failures_.any() || !box_.whole.empty() || has_statement(box_.body, declares_memory);
        // Each block's share of a sum stays a short chain.
        const Expr most = max(plan_.filling_blocks * (plan_.block / threads + 1), count_ / longest_chain);
        launch(has_state ? min(count_, most) : count_, workers_, threads,
               [&](Team& team, const TeamTotals& totals) {
                   TeamCode together(team, code_, totals, [&](const Container& array) {
                       const int64_t bytes = short_rows * size_of(array.type.scalar);
                       if (short_rows == 0 || bytes > room) {
                           scratch_.bind(array, team.block, false);
                           return;
                       }
                       room -= bytes;
                       fits = fits & le(scratch_.most_elements(array), short_rows);
                       code_.bind(array, team.shared(array.type.scalar, {short_rows}, "row"), 0);
                   });
                   const auto take = [&](Expr turn) {
                       iteration(team.block, turn, [&](const Block& body) { together.emit(body); });
                   };
                   std::vector<Exprs> identities;
                   for (const Reduction& reduction : box_.whole)
                       identities.push_back(reduction.combiner().identity);
                   if (!identities.empty()) team.each([&](Expr thread) { totals.set(thread, identities); });
                   failures_.stoppable([&] {
                       if (has_state && !box_.axes.empty()) {
                           b_.loop(0, turns(count_, team.block, workers_), take);
                       } else {
                           take(0);
                       }
                   });
               });
        return fits;
    }

private:
    void enter(Expr number, const Builder::Body& inside) {
        Exprs offsets;
        box_.locate(b_, number, order_, offsets);
        box_.enter(b_, offsets, inside);
    }

    void run(Expr number) {
        enter(number, [&] { code_.emit(box_.body); });
    }

    void for_each_number(Expr count, const std::function<void(Expr)>& body) {
        const int threads = box_.axes.empty() ? 1 : plan_.block;
        emit_version(b_, plan_, ceiling_quotient(count, threads), threads, [&](Team& team) {
            team.each([&](Expr thread) {
                const Expr number = b_.let((team.block * threads) + thread, "number");
                b_.branch(lt(number, count), [&] { body(number); });
            });
        });
    }

    // With no test between a thread's iterations, their loads can all start at once.
    void stream(Expr is_whole, Expr turns_left, const std::function<void(Expr)>& body) {
        const auto unrolled = [&] {
            for (int turn = 0; turn < streamed_iterations; turn++)
                b_.append(clone(b_.collect([&] { body(turn); }), b_.names));
        };
        b_.branch(is_whole, unrolled, [&] { b_.loop(0, turns_left, body); });
    }

    void stream_elements() {
        const int threads = plan_.block;
        const int each_block = streamed_iterations * threads;
        emit_version(b_, plan_, ceiling_quotient(count_, each_block), threads, [&](Team& team) {
            team.each([&](Expr thread) {
                const Expr start = b_.let(team.block * each_block, "start");
                stream(le(start + each_block, count_), turns(count_ - start, thread, threads),
                       [&](Expr turn) { run(start + thread + (turn * threads)); });
            });
        });
    }

    // Neighbouring rows share one division, and the loads that a stencil has in common.
    void stream_rows() {
        const size_t place = order_.size() - 2;
        Exprs shape;
        for (const size_t position : order_) shape.push_back(b_.let(box_.axes[position].extent, "extent"));
        const Expr rows = shape[place];
        shape[place] = b_.let(ceiling_quotient(rows, streamed_iterations), "groups");
        for_each_number(b_.let(product(shape), "count"), [&](Expr number) {
            const Exprs at = unflatten(b_, number, shape);
            const Expr first = b_.let(at[place] * streamed_iterations, "first");
            stream(le(first + streamed_iterations, rows), rows - first, [&](Expr turn) {
                Exprs offsets(at.size());
                for (size_t i = 0; i < at.size(); i++) offsets[order_[i]] = i == place ? first + turn : at[i];
                box_.enter(b_, offsets, [&] { code_.emit(box_.body); });
            });
        });
    }

    void iteration(Expr worker, Expr turn, const std::function<void(const Block&)>& emit) {
        const Expr number = b_.let(worker + (turn * workers_), "number");
        enter(number, [&] { emit(failures_.guard(box_.body, worker, number, code_.atomic)); });
    }

    // The kernel is made first, since the number of workers depends on the scratch that it asks for.
    void launch(Expr wanted, Expr blocks, int threads,
                const std::function<void(Team&, const TeamTotals&)>& body) {
        std::optional<Partials> partials;
        const Block declarations = b_.collect([&] { partials.emplace(b_, box_.whole, 1, blocks); });
        const Block kernel = b_.collect([&] {
            emit_version(b_, plan_, box_.axes.empty() ? Expr(1) : blocks, threads, [&](Team& team) {
                const TeamTotals parts(team, box_.whole);
                body(team, parts);
                const std::vector<Exprs> totals = parts.reduce();
                if (!totals.empty()) team.first([&] { partials->store(b_, 0, team.block, totals); });
            });
        });
        scratch_.prepare(wanted);
        failures_.prepare();
        b_.append(declarations);
        b_.append(kernel);
        failures_.raise();
        partials->finish(b_, plan_, code_.survey, [&](Expr /*segment*/) { return box_.whole; });
    }

    const Container& target_of(const Stmt& update) const {
        return code_.survey.aliases.container(update.as<Tasklet>()->targets[0]->name);
    }

    void for_each_bin(Team& team, const Stmt& update, const std::function<void(Expr)>& body) {
        team.each([&](Expr thread) {
            b_.loop(0, turns(product(target_of(update).shape), thread, team.threads),
                    [&](Expr turn) { body(b_.let(thread + (turn * team.threads), "bin")); });
        });
    }

    void open_bins(Team& team, const Stmt& update, int64_t capacity) {
        const Container& target = target_of(update);
        const Container bins = code_.bins[target.name] = team.shared(target.type.scalar, {capacity}, "bins");
        for_each_bin(team, update,
                     [&](Expr bin) { b_.store(bins({bin}), update.as<Tasklet>()->combiner->identity[0]); });
    }

    void close_bins(Team& team, const Stmt& update) {
        const Container& target = target_of(update);
        const std::shared_ptr<const Combiner>& combiner = update.as<Tasklet>()->combiner;
        for_each_bin(team, update, [&](Expr bin) {
            const Expr total = b_.let(code_.bins.at(target.name)({bin}), "total");
            b_.branch(differs(total, combiner->identity[0]),
                      [&] { b_.update(target(unflatten(b_, bin, target.shape)), total, combiner); });
        });
    }

    Builder& b_;
    const Plan& plan_;
    const Box& box_;
    std::vector<size_t> order_;
    Expr count_;
    Expr workers_;
    ThreadCode code_;
    Scratch scratch_;
    Failures failures_;
};

// One update for each array that the box only counts into, and that a block can therefore have a copy of.
std::vector<Stmt> histograms(const Box& box, const Survey& survey) {
    std::vector<Stmt> found;
    std::unordered_set<Name> seen;
    for (const Stmt& update : box.atomic) {
        const Tasklet& tasklet = *update.as<Tasklet>();
        const Name array = tasklet.targets[0]->name;
        const auto is_alike = [&](const Memlet& memlet) {
            return !survey.aliases.may_overlap(memlet.container, array) ||
                   (memlet.access == Access::Update &&
                    *memlet.stmt.as<Tasklet>()->combiner == *tasklet.combiner);
        };
        if (!box.effects.bound.contains(array) && seen.insert(array).second &&
            std::ranges::all_of(box.effects.memlets, is_alike))
            found.push_back(update);
    }
    return found;
}

}  // namespace

void launch_threads(Builder& b, const Plan& plan, const Survey& survey, const Box& box) {
    const auto plain = [&] {
        Launch launch(b, plan, survey, box);
        if (box.effects.may_fail || !box.whole.empty() || declares_scratch(box.body)) {
            launch.threads_in_turns({}, 0);
        } else {
            launch.one_thread_each();
        }
    };
    const std::vector<Stmt> binned = histograms(box, survey);
    int64_t bytes = 0;
    Expr largest = 0;
    for (const Stmt& update : binned) {
        const Container& array = survey.aliases.container(update.as<Tasklet>()->targets[0]->name);
        bytes += size_of(array.type.scalar);
        largest = max(largest, product(array.shape));
    }
    const int64_t room = plan.shared_bytes / 2 / std::max<int64_t>(bytes, 1);
    const int64_t capacity =
        std::clamp<int64_t>(as_integer(largest).value_or(room), 1, std::max<int64_t>(room, 1));
    choose(
        b, binned.empty() ? boolean(false) : le(largest, room),
        [&] { Launch(b, plan, survey, box).threads_in_turns(binned, capacity); }, plain);
}

Expr launch_teams(Builder& b, const Plan& plan, const Survey& survey, const Box& box, int threads,
                  int64_t short_rows) {
    return Launch(b, plan, survey, box).teams(threads, short_rows);
}

}  // namespace thalweg::gpu
