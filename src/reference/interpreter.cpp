#include "reference/interpreter.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <unordered_set>

#include "ir/error.h"
#include "library/foreign.h"
#include "reference/evaluator.h"
#include "reference/scheduler.h"
#include "runtime/memory.h"

namespace thalweg {
namespace reference {
namespace {

// An error that the program raises. The statement that it leaves first gives it its location.
struct Raised : std::exception {
    Raised(Name error, std::string_view text, std::vector<int64_t> values = {})
        : kind(error), message(text), details(std::move(values)) {}

    Name kind;
    Name message;  // interned, because the caller keeps a pointer to it
    std::vector<int64_t> details;
    std::optional<Location> location;
};

struct Queue {
    std::deque<Constant> tokens;
    int64_t capacity = 0;
    bool closed = false;
};

// What all processes of one run share.
struct Machine {
    const Program& program;
    InterpreterOptions options;
    Scheduler scheduler;
    uint64_t clock = 1;
    std::unordered_map<const Function*, NameSource> names;
    std::unordered_map<const Library*, Block> expansions;
};

struct Activation {
    const Function& function;
    Frame frame;
    std::unordered_map<Name, Queue> channels;
};

// The label of an Exit that is on its way out, or none.
using Leaving = Name;

// Runs the statements of one call, in one process.
class Interpreter {
public:
    Interpreter(Machine& machine, Activation& activation, RaceDetector& races, int depth)
        : machine_(machine),
          activation_(activation),
          frame_(activation.frame),
          races_(races),
          depth_(depth) {}

    int run_entry(thalweg_cell* cell) {
        const Function& function = activation_.function;
        for (const Expr scalar : function.scalars) {
            frame_.variables[scalar->name] = {Constant::read(scalar.scalar(), (cell++)->bytes)};
        }
        if (!std::ranges::all_of(function.guards, [&](Expr guard) { return holds(guard); })) {
            return THALWEG_DECLINED;
        }
        for (const ArrayParameter& array : function.arrays) {
            Storage storage = shaped(array.container);
            storage.data = static_cast<char*>((cell++)->data);
            storage.keeps =
                std::make_shared<Allocation>(Allocation{storage.range(), nullptr, array.writable});
            storage.memory = storage.keeps;
            bind(std::move(storage));
        }
        run_body();
        for (const Container& result : function.results) give_result(frame_.storage(result.name), *cell++);
        return THALWEG_DONE;
    }

private:
    Evaluator evaluator() { return {frame_, races_}; }
    bool holds(Expr condition) { return evaluator().integer(condition) != 0; }
    void bind(Storage storage) { frame_.containers[storage.container->name] = std::move(storage); }

    static void give_result(const Storage& result, thalweg_cell& cell) {
        if (result.container->space == Space::Register) {
            std::memcpy(cell.bytes, result.data, size_of(result.container->type.scalar));
            return;
        }
        cell.reference = {result.data, result.keeps ? result.keeps->owner.get() : nullptr};
        runtime::retain(cell.reference.owner);
    }

    Storage shaped(const Container& container) {
        Storage storage{&container, evaluator().integers(container.shape),
                        evaluator().integers(container.strides)};
        storage.birth = machine_.clock++;
        for (const int64_t extent : storage.shape) {
            if (extent < 0 || extent > max_extent) {
                throw Violation(container.name, "has an extent of " + std::to_string(extent));
            }
        }
        if (container.space == Space::Register) {
            storage.shape = {container.type.lanes};
            storage.strides = {1};
        }
        return storage;
    }

    void declare(const Container& container) {
        Storage storage = shaped(container);
        if (container.space != Space::Slot) {
            const auto bytes = storage.dense_bytes(machine_.options.memory_limit);
            storage.data = bytes ? static_cast<char*>(runtime::allocate(*bytes)) : nullptr;
            if (!bytes || storage.data == nullptr) throw Raised(Name("MemoryError"), "out of memory");
            std::memset(storage.data, machine_.options.poison, *bytes);
            storage.keeps = std::make_shared<Allocation>(Allocation{{storage.data, storage.data + *bytes},
                                                                    {storage.data, runtime::release},
                                                                    true,
                                                                    storage.birth});
            storage.memory = storage.keeps;
        }
        bind(std::move(storage));
    }

    // The container, after counting the read if it is a slot.
    const Storage& root(Name name) {
        const Storage& storage = frame_.storage(name);
        if (storage.container->space == Space::Slot) races_.record(name, &storage, storage.birth, {});
        return storage;
    }

    void hold(Name name, const Storage& source) {
        Storage& slot = frame_.storage(name);
        races_.record(name, &slot, slot.birth, {Access::Kind::Write});
        slot.keeps = source.data == nullptr ? nullptr : source.allocation();
        slot.memory = slot.keeps;
        slot.data = source.data;
    }

    void set_register(Name name, const Constant& value, int lane = 0) {
        const Place place = evaluator().place(load(name, frame_.storage(name).container->type), lane);
        place.record(races_, {Access::Kind::Write});
        place.write(value);
    }

    void write(const Place& place, const Constant& value) const {
        place.write(value);
        if (machine_.options.on_write && !place.storage->allocation()->owner)
            machine_.options.on_write(place.address, size_of(value.type));
    }

    void run_body() {
        frame_.variables[thread_count()->name] = {Constant{Scalar::I64, machine_.options.threads}};
        for (const Container& result : activation_.function.results) declare(result);
        run(activation_.function.body);
    }

    Leaving run(const Block& block) {
        depth_++;
        Leaving leaving;
        for (auto stmt = block.begin(); stmt != block.end() && !leaving; ++stmt) leaving = run(*stmt);
        for (const Stmt& stmt : block) {
            if (const Container* container = bound_container(stmt)) frame_.containers.erase(container->name);
        }
        depth_--;
        return leaving;
    }

    Leaving run(const Stmt& stmt) {
        location_ = stmt->location;
        try {
            const auto dispatch = [&](const auto& content) -> Leaving {
                if constexpr (std::is_void_v<decltype(execute(content))>) {
                    execute(content);
                    return {};
                } else {
                    return execute(content);
                }
            };
            const Leaving leaving = std::visit(dispatch, stmt->content);
            const bool is_target = stmt.as<Sequence>() || stmt.as<Loop>() || stmt.as<While>();
            return is_target && leaving == stmt->label ? Leaving() : leaving;
        } catch (Raised& raised) {
            if (!raised.location) raised.location = stmt->location;
            throw;
        } catch (const Violation& violation) {
            throw InternalError(to_string(stmt->location) + ": " + violation.what());
        }
    }

    void execute(const Tasklet& tasklet) {
        Evaluator before = evaluator();
        std::vector<Lanes> values;
        std::vector<std::vector<Place>> places;
        for (size_t i = 0; i < tasklet.targets.size(); i++) {
            values.push_back(before.lanes(tasklet.values[i]));
            places.emplace_back();
            for (int lane = 0; lane < tasklet.targets[i].type().lanes; lane++) {
                places.back().push_back(before.place(tasklet.targets[i], lane));
            }
        }
        if (tasklet.combiner) {
            for (size_t lane = 0; lane < places[0].size(); lane++)
                update(*tasklet.combiner, places, values, lane);
            return;
        }
        for (size_t i = 0; i < places.size(); i++) {
            for (size_t lane = 0; lane < places[i].size(); lane++) {
                if (!places[i][lane]) continue;
                places[i][lane].record(races_, {Access::Kind::Write});
                write(places[i][lane], values[i][lane]);
            }
        }
    }

    void update(const Combiner& combiner, const std::vector<std::vector<Place>>& places,
                const std::vector<Lanes>& values, size_t lane) {
        if (!places[0][lane]) return;
        Frame tuples;
        for (size_t i = 0; i < places.size(); i++) {
            places[i][lane].record(races_, {Access::Kind::Update, &combiner});
            tuples.variables[combiner.left[i]->name] = {places[i][lane].read()};
            tuples.variables[combiner.right[i]->name] = {values[i][lane]};
        }
        Evaluator combined(tuples, races_);
        for (size_t i = 0; i < places.size(); i++) write(places[i][lane], combined.value(combiner.result[i]));
    }

    void execute(const Let& let) { frame_.variables[let.variable->name] = evaluator().lanes(let.value); }
    void execute(const Declare& content) { declare(content.container); }
    void execute(const Hold& content) { hold(content.slot, root(content.source)); }
    void execute(const Release& release) { frame_.containers.erase(release.container); }
    Leaving execute(const Sequence& sequence) { return run(sequence.body); }
    static Leaving execute(const Exit& exit) { return exit.label; }

    void execute(const View& view) {
        const Storage& source = root(view.root);
        Storage storage = shaped(view.container);
        const int64_t offset = evaluator().integer(view.offset);
        if (source.data != nullptr)
            storage.data = source.data + (offset * size_of(view.container.type.scalar));
        storage.memory = source.memory;
        if (source.container->space == Space::Slot) storage.keeps = source.keeps;
        bind(std::move(storage));
    }

    Leaving execute(const Loop& loop) {
        const bool watched = loop.is_map() && machine_.options.detect_races;
        const int64_t end = evaluator().integer(loop.end);
        if (watched) races_.enter_map(loop.index->name, machine_.clock);
        Leaving leaving;
        for (__int128 index = evaluator().integer(loop.begin); index < end && !leaving; index += loop.step) {
            if (watched) races_.next_iteration();
            frame_.variables[loop.index->name] = {Constant{Scalar::I64, static_cast<int64_t>(index)}};
            leaving = run(loop.body);
        }
        if (watched) races_.leave_map();
        return leaving;
    }

    Leaving execute(const While& loop) {
        Leaving leaving;
        while (!leaving && holds(loop.condition)) leaving = run(loop.body);
        return leaving;
    }

    Leaving execute(const Branch& branch) {
        const auto meet = [&](const std::pair<Name, Name>& pair) {
            return frame_.storage(pair.first).range().meets(frame_.storage(pair.second).range());
        };
        const bool taken = holds(branch.condition) && std::ranges::none_of(branch.disjoint, meet);
        return run(taken ? branch.then : branch.otherwise);
    }

    void execute(const Check& check) {
        if (!holds(check.condition))
            throw Raised(check.error, check.message, evaluator().integers(check.details));
    }

    void pass_array(const Container& parameter, const Storage& argument) {
        Storage storage = shaped(parameter);
        bool same = storage.shape == argument.shape;
        for (size_t axis = 0; same && !storage.is_empty() && axis < storage.shape.size(); axis++) {
            same = storage.shape[axis] == 1 || storage.strides[axis] == argument.strides[axis];
        }
        if (!same) throw Violation(parameter.name, "is given an array of another shape or other strides");
        storage.data = argument.data;
        storage.memory = argument.memory;
        bind(std::move(storage));
    }

    void execute(const Call& call) {
        if (depth_ >= machine_.options.depth_limit) {
            throw Raised(Name("RecursionError"), "maximum recursion depth exceeded");
        }
        const Function& function =
            *std::ranges::find(machine_.program.functions, call.function, &Function::name);
        Activation callee{function};
        Interpreter inner(machine_, callee, races_, depth_);
        for (size_t i = 0; i < call.arguments.size(); i++) {
            callee.frame.variables[function.scalars[i]->name] = evaluator().lanes(call.arguments[i]);
        }
        for (size_t i = 0; i < call.containers.size(); i++) {
            inner.pass_array(function.arrays[i].container, frame_.storage(call.containers[i]));
        }
        inner.run_body();
        for (size_t i = 0; i < call.results.size(); i++) {
            const Container& result = function.results[i];
            if (result.space == Space::Slot) {
                hold(call.results[i], callee.frame.storage(result.name));
                continue;
            }
            for (int lane = 0; const Constant& value : inner.evaluator().lanes(result())) {
                set_register(call.results[i], value, lane++);
            }
        }
    }

    // Foreign code may touch any element of its operands.
    thalweg_array lend(const Storage& storage, bool is_written, std::deque<std::vector<long long>>& numbers) {
        std::vector<int64_t> at(storage.shape.size());
        for (bool more = !storage.is_empty(); more;) {
            races_.record(storage.container->name, storage.element(at), storage.allocation()->birth,
                          {is_written ? Access::Kind::Write : Access::Kind::Read});
            more = false;
            for (size_t axis = 0; axis < at.size() && !more; axis++) {
                at[axis] = (at[axis] + 1) % storage.shape[axis];
                more = at[axis] != 0;
            }
        }
        return {storage.data, std::ssize(storage.shape),
                numbers.emplace_back(storage.shape.begin(), storage.shape.end()).data(),
                numbers.emplace_back(storage.strides.begin(), storage.strides.end()).data()};
    }

    void call_foreign(const Library& library) {
        LibraryOperands operands{{}, library.arguments};
        std::deque<std::vector<long long>> numbers;
        std::vector<thalweg_array> arrays;
        for (const Name name : library.containers) {
            const Storage& storage = frame_.storage(name);
            operands.containers.push_back(*storage.container);
            arrays.push_back(lend(storage, find_library_node(library.node)->writes(arrays.size()), numbers));
        }
        std::vector<Constant> arguments;
        for (const Expr argument : library.arguments) arguments.push_back(evaluator().value(argument));
        thalweg_error error{};
        if (run_foreign(library.node, operands, arrays, arguments, error) != THALWEG_DONE)
            throw Raised(Name(error.kind), error.message,
                         {std::begin(error.details), std::end(error.details)});
    }

    void execute(const Library& library) {
        if (is_foreign(library.node)) {
            call_foreign(library);
            return;
        }
        const auto [expansion, first] = machine_.expansions.try_emplace(&library);
        if (first) {
            LibraryOperands operands{{}, library.arguments};
            for (const Name name : library.containers)
                operands.containers.push_back(*frame_.storage(name).container);
            const Function& function = activation_.function;
            Builder builder(machine_.names.try_emplace(&function, function).first->second, location_);
            find_library_node(library.node)->expand(builder, operands);
            expansion->second = builder.finish();
        }
        run(expansion->second);
    }

    // Those of the fork's channels on which `process` sends or receives.
    static std::unordered_set<Name> ends_of(const Fork& fork, const Block& process) {
        std::unordered_set<Name> ends;
        walk(process, [&](const Stmt& stmt) {
            if (const auto* send = stmt.as<Send>()) ends.insert(send->channel);
            if (const auto* receive = stmt.as<Receive>()) ends.insert(receive->channel);
        });
        std::erase_if(ends, [&](const Name end) {
            return std::ranges::find(fork.channels, end, &Channel::name) == fork.channels.end();
        });
        return ends;
    }

    void execute(const Fork& fork) {
        std::unordered_map<Name, int> users;
        std::vector<std::function<void()>> processes;
        for (const Block& process : fork.processes) {
            const auto ends = ends_of(fork, process);
            for (const Name end : ends) users[end]++;
            processes.emplace_back([this, &process, ends] {
                RaceDetector races;
                Interpreter(machine_, activation_, races, depth_).run(process);
                for (const Name end : ends) activation_.channels[end].closed = true;
            });
        }
        // An end that no process uses, perhaps after dead code has gone, is closed from the start.
        for (const Channel& channel : fork.channels) {
            activation_.channels[channel.name] = {{}, channel.capacity, users[channel.name] < 2};
        }
        try {
            machine_.scheduler.run_all(processes);
        } catch (const Scheduler::Deadlock&) {
            throw Raised(Name("DeadlockError"), "every process is waiting on a channel");
        }
    }

    void execute(const Send& send) {
        const Constant token = evaluator().value(send.value);
        Queue& queue = activation_.channels.at(send.channel);
        machine_.scheduler.wait_until(
            [&] { return queue.closed || queue.capacity == 0 || std::ssize(queue.tokens) < queue.capacity; });
        if (!queue.closed) queue.tokens.push_back(token);
    }

    void execute(const Receive& receive) {
        Queue& queue = activation_.channels.at(receive.channel);
        machine_.scheduler.wait_until([&] { return queue.closed || !queue.tokens.empty(); });
        set_register(receive.received, {Scalar::Bool, queue.tokens.empty() ? 0 : 1});
        if (queue.tokens.empty()) return;
        set_register(receive.token, queue.tokens.front());
        queue.tokens.pop_front();
    }

    Machine& machine_;
    Activation& activation_;
    Frame& frame_;
    RaceDetector& races_;
    int depth_;
    Location location_;  // of the statement begun last
};

}  // namespace
}  // namespace reference

int interpret(const Program& program, thalweg_cell* cells, thalweg_error& error,
              const InterpreterOptions& options) {
    reference::Machine machine{program, options};
    reference::Activation entry{program.functions.at(0)};
    reference::RaceDetector races;
    try {
        return reference::Interpreter(machine, entry, races, 0).run_entry(cells);
    } catch (const reference::Raised& raised) {
        const Location location = raised.location.value_or(entry.function.location);
        error = {raised.kind.text().c_str(), raised.message.text().c_str(), location.file.text().c_str(),
                 location.line};
        std::ranges::copy(raised.details, std::begin(error.details));
        return THALWEG_FAILED;
    } catch (const reference::Violation& violation) {
        throw InternalError(to_string(entry.function.location) + ": " + violation.what());
    }
}

}  // namespace thalweg
