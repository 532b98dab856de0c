#include "reference/verifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "ir/error.h"
#include "library/library.h"
#include "reference/scope.h"

namespace thalweg {
namespace reference {
namespace {

using Functions = std::unordered_map<Name, const Function*>;

// A statement around the one being checked.
struct Enclosure {
    Name label;               // if an Exit may leave it
    bool concurrent = false;  // a map or a process, which nothing leaves
    bool is_map = false;
};

// What the statements of a process do. Containers are named by their roots.
struct Activity {
    std::set<Name> used;
    std::set<Name> written;
    std::set<Name> sent;
    std::set<Name> received;
};

// What has been seen inside the outermost map.
struct MapActivity {
    bool checks = false;
    Name written_parameter;
};

class FunctionVerifier {
public:
    FunctionVerifier(const Function& function, const Functions& functions)
        : function_(function), functions_(functions) {}

    void verify_as(bool entry) {
        scope_.location = function_.location;
        for (const Expr scalar : function_.scalars) {
            scope_.bind_variable(scalar);
            scope_.need(!entry || scalar.type().lanes == 1, scalar->name,
                        "is a vector argument of the entry");
        }
        for (const Expr guard : function_.guards) scope_.check(guard, Scalar::Bool, "a guard");
        for (const ArrayParameter& array : function_.arrays) {
            const Container& container = array.container;
            check_container(container);
            scope_.bind(container.name, {{}, &container, nullptr, container.name, array.writable, true});
            scope_.find_memory(container.name);
        }
        for (const Container& result : function_.results) {
            scope_.need(result.space == Space::Register || result.space == Space::Slot, result.name,
                        "is a result, so it must be a register or a slot");
            scope_.need(!entry || result.type.lanes == 1, result.name, "is a vector result of the entry");
            bind_fresh(result);
        }
        scope_.bind_variable(thread_count());
        check(function_.body);
    }

private:
    void check_container(const Container& container) const {
        const Name name = container.name;
        const bool shaped = container.space != Space::Register && container.space != Space::Slot;
        scope_.need(
            container.type.lanes == 1 || (container.type.lanes > 1 && container.space == Space::Register),
            name, "has lanes but is not a register");
        scope_.need(shaped || container.shape.empty(), name, "is a register or a slot, which has no shape");
        scope_.need(container.shape.size() == container.strides.size(), name,
                    "needs one stride for each axis");
        for (const Expr stride : container.strides) scope_.check_size(stride, "a stride");
        for (const Expr extent : container.shape) scope_.check_size(extent, "an extent");
    }

    void note_use(Name name) {
        if (!processes_.empty()) processes_.back().used.insert(scope_.find_container(name).root);
    }

    void note_write(Name name) {
        const Binding& binding = scope_.find_container(name);
        scope_.need(binding.writable, name, "is read-only");
        if (!processes_.empty()) processes_.back().written.insert(binding.root);
        if (binding.parameter) map_.written_parameter = binding.root;
    }

    void check(const Block& block) {
        scope_.open_block();
        for (const Stmt& stmt : block) check(stmt);
        scope_.close_block();
    }

    void check(const Block& block, Enclosure enclosure) {
        const Location location = scope_.location;
        enclosures_.push_back(enclosure);
        check(block);
        enclosures_.pop_back();
        scope_.location = location;
    }

    void check(const Stmt& stmt) {
        scope_.location = stmt->location;
        label_ = stmt->label;
        for_each_expr(stmt, [&](Expr expr) {
            scope_.check(expr);
            if (processes_.empty() || !expr->loads) return;
            visit(expr, [&](Expr part) {
                if (part.is(ExprKind::Load)) note_use(part->name);
            });
        });
        for (const Name name : named_containers(stmt)) note_use(name);
        std::visit([&](const auto& content) { check(content); }, stmt->content);
    }

    void check(const Tasklet& tasklet) {
        const Exprs& targets = tasklet.targets;
        scope_.need(!targets.empty() && targets.size() == tasklet.values.size(),
                    "a tasklet needs one value for each target");
        for (size_t i = 0; i < targets.size(); i++) {
            scope_.need(targets[i].is(ExprKind::Load), "a tasklet's target is not a load");
            scope_.check(tasklet.values[i], targets[i].type(), "the value");
            note_write(targets[i]->name);
        }
        if (!tasklet.combiner) return;
        const Combiner& combiner = *tasklet.combiner;
        scope_.check(combiner);
        scope_.need(combiner.left.size() == targets.size(), combiner.name, "takes a tuple of another length");
        for (size_t i = 0; i < targets.size(); i++) {
            scope_.need(combiner.left[i].scalar() == targets[i].scalar(), combiner.name, "takes other types");
            scope_.need(
                targets[i].type().lanes == targets[0].type().lanes && targets[i]->mask == targets[0]->mask,
                "the targets of an update differ in their lanes or masks");
        }
    }

    void check(const Let& let) {
        scope_.bind_variable(let.variable);
        scope_.check(let.value, let.variable.type(), "the value");
    }

    void check(const Declare& declare) { bind_fresh(declare.container); }

    void bind_fresh(const Container& container) {
        check_container(container);
        const auto is_constant = [](Expr extent) { return extent.is(ExprKind::Constant); };
        scope_.need(container.space != Space::Stack || std::ranges::all_of(container.shape, is_constant),
                    container.name, "is on the stack, so its size must be constant");
        scope_.bind(container.name, {{}, &container, nullptr, container.name});
    }

    void check(const View& view) {
        const Container& container = view.container;
        Binding binding = scope_.find_container(view.root);
        const Container& root = *binding.container;
        check_container(container);
        scope_.check_size(view.offset, "a view's offset");
        scope_.need(root.space != Space::Register, root.name, "is a register, which nothing views");
        scope_.need(container.space == (root.space == Space::Slot ? Space::Heap : root.space), container.name,
                    "is not in the space of its root");
        scope_.need(container.type == root.type || container.type == real_part(root.type.scalar) ||
                        (root.space != Space::Slot && may_view_bits(container.type, root.type)),
                    container.name,
                    "has neither the type of its root, nor that of its parts, nor one of the same size");
        binding.container = &container;
        scope_.bind(container.name, binding);
    }

    void check(const Hold& hold) {
        const Container& slot = *scope_.find_container(hold.slot).container;
        const Container& source = *scope_.find_container(hold.source).container;
        scope_.need(slot.space == Space::Slot, slot.name, "is not a slot");
        scope_.need(source.space == Space::Heap || source.space == Space::Slot, source.name,
                    "is not on the heap, so it cannot be held");
        scope_.need(slot.type == source.type, source.name, "does not have the type of the slot");
        note_write(slot.name);
    }

    void check(const Release& release) {
        scope_.need(scope_.find_container(release.container).depth == scope_.depth(), release.container,
                    "is released outside the block that binds it");
        scope_.release(release.container);
    }

    void check(const Loop& loop) {
        scope_.check_size(loop.begin, "a loop's bound");
        scope_.check_size(loop.end, "a loop's bound");
        scope_.need(loop.step > 0, "a loop's step must be positive");
        scope_.open_block();
        scope_.bind_variable(loop.index);
        scope_.check(loop.index, Scalar::I64, "a loop's index");
        if (loop.is_map() && !in_map()) map_ = {};
        check(loop.body, {label_, loop.is_map(), loop.is_map()});
        scope_.close_block();
        if (loop.is_map() && !in_map() && map_.checks && map_.written_parameter) {
            scope_.fail(
                fmt::format("a map with a check writes the parameter '{}'", map_.written_parameter.text()));
        }
    }

    bool in_map() const { return std::ranges::any_of(enclosures_, &Enclosure::is_map); }

    void check(const While& loop) {
        scope_.check(loop.condition, Scalar::Bool, "the condition");
        check(loop.body, {label_});
    }

    void check(const Branch& branch) {
        scope_.check(branch.condition, Scalar::Bool, "the condition");
        for (const auto& [first, second] : branch.disjoint) {
            scope_.find_memory(first);
            scope_.find_memory(second);
        }
        check(branch.then);
        check(branch.otherwise);
    }

    void check(const Sequence& sequence) { check(sequence.body, {label_}); }

    void check(const Exit& exit) {
        for (auto outer = enclosures_.rbegin(); exit.label && outer != enclosures_.rend(); ++outer) {
            scope_.need(!outer->concurrent, "an exit leaves a map or a process");
            if (outer->label == exit.label) return;
        }
        scope_.need(false, exit.label, "labels no enclosing loop or sequence");
    }

    void check(const Check& content) {
        scope_.check(content.condition, Scalar::Bool, "the condition");
        scope_.need(static_cast<bool>(content.error), "a check has no kind of error");
        for (const Expr detail : content.details) scope_.check(detail, Scalar::I64, "a check's detail");
        size_t holes = 0;
        for (size_t at = 0; (at = content.message.find("{}", at)) != std::string::npos; at += 2) holes++;
        scope_.need(content.details.size() <= Check::max_details, "a check has too many details");
        scope_.need(holes == content.details.size(), "a check needs one detail for each {} in its message");
        map_.checks = true;
    }

    void check_array_arguments(const Call& call, const Function& callee) {
        struct Passing {
            int group = 0;
            bool written = false;
            bool mixed = false;
        };
        std::unordered_map<Name, Passing> passed;
        for (size_t i = 0; i < callee.arrays.size(); i++) {
            const ArrayParameter& parameter = callee.arrays[i];
            const Container& argument = *scope_.find_memory(call.containers[i]).container;
            scope_.need(argument.type == parameter.container.type &&
                            argument.shape.size() == parameter.container.shape.size(),
                        argument.name, "does not have the type and rank of the callee's parameter");
            if (parameter.writable) note_write(argument.name);
            Passing& passing =
                passed.try_emplace(argument.name, Passing{parameter.alias_group}).first->second;
            passing.written = passing.written || parameter.writable;
            passing.mixed = passing.mixed || passing.group != parameter.alias_group;
            scope_.need(!passing.written || !passing.mixed, argument.name, "is passed to two alias groups");
        }
    }

    void check(const Call& call) {
        const auto found = functions_.find(call.function);
        scope_.need(found != functions_.end(), call.function, "is not a function of the program");
        const Function& callee = *found->second;
        scope_.need(callee.guards.empty(), callee.name, "has guards, so it cannot be called");
        if (call.arguments.size() != callee.scalars.size() ||
            call.containers.size() != callee.arrays.size() || call.results.size() != callee.results.size()) {
            scope_.fail(fmt::format("'{}' has {} scalars, {} arrays and {} results", callee.name.text(),
                                    callee.scalars.size(), callee.arrays.size(), callee.results.size()));
        }
        for (size_t i = 0; i < call.arguments.size(); i++) {
            scope_.need(static_cast<bool>(callee.scalars[i]), "an expression is missing");
            scope_.check(call.arguments[i], callee.scalars[i].type(), "an argument");
        }
        check_array_arguments(call, callee);
        for (size_t i = 0; i < call.results.size(); i++) {
            check_receiver(call.results[i], callee.results[i].type, callee.results[i].space);
        }
    }

    void check_receiver(Name name, Type type, Space space) {
        const Container& container = *scope_.find_container(name).container;
        if (container.type != type || container.space != space) {
            scope_.fail(fmt::format("'{}' must be a {} of {}", name.text(),
                                    space == Space::Slot ? "slot" : "register", to_string(type)));
        }
        note_write(name);
    }

    void check(const Library& library) {
        const LibraryNode* node = find_library_node(library.node);
        scope_.need(node != nullptr, library.node, "is not a library node");
        LibraryOperands operands{{}, library.arguments};
        for (const Name name : library.containers)
            operands.containers.push_back(*scope_.find_memory(name).container);
        const std::string complaint = node->verify(operands);
        if (!complaint.empty()) scope_.fail(library.node.text() + ": " + complaint);
        for (size_t i = 0; i < library.containers.size(); i++) {
            if (!node->writes(i)) continue;
            const Name name = library.containers[i];
            note_write(name);
            scope_.need(std::ranges::count(library.containers, name) == 1, name,
                        "is written by a library node, so it cannot be another of its operands");
        }
    }

    void check(const Fork& fork) {
        scope_.need(!in_map(), "a fork is inside a map");
        scope_.open_block();
        for (const Channel& channel : fork.channels) {
            scope_.need(channel.capacity >= 0, channel.name, "has a negative capacity");
            scope_.bind(channel.name, {{}, nullptr, &channel});
        }
        Activity all;
        for (const Block& process : fork.processes) {
            processes_.emplace_back();
            check(process, {{}, true});
            const Activity one = std::move(processes_.back());
            processes_.pop_back();
            check_apart(one, all);
            for (const Channel& channel : fork.channels) {
                scope_.need(!one.sent.contains(channel.name) || !one.received.contains(channel.name),
                            channel.name, "has both its ends in one process");
            }
            absorb(all, one);
        }
        if (!processes_.empty()) absorb(processes_.back(), all);
        scope_.close_block();
    }

    void check_apart(const Activity& one, const Activity& others) const {
        for (const Name name : one.used) {
            scope_.need(
                !others.written.contains(name) && !(one.written.contains(name) && others.used.contains(name)),
                name, "is written by one process and used by another");
        }
        for (const Name name : one.sent) scope_.need(!others.sent.contains(name), name, "has two senders");
        for (const Name name : one.received)
            scope_.need(!others.received.contains(name), name, "has two receivers");
    }

    static void absorb(Activity& whole, const Activity& part) {
        for (const auto field : {&Activity::used, &Activity::written, &Activity::sent, &Activity::received}) {
            (whole.*field).insert((part.*field).begin(), (part.*field).end());
        }
    }

    Scalar token_type(Name name) const {
        const Channel* channel = scope_.find(name).channel;
        scope_.need(channel != nullptr, name, "is not a channel");
        scope_.need(!in_map(), name, "is used inside a map");
        return channel->type;
    }

    void check(const Send& send) {
        scope_.check(send.value, token_type(send.channel), "the token");
        processes_.back().sent.insert(send.channel);
    }

    void check(const Receive& receive) {
        check_receiver(receive.token, token_type(receive.channel), Space::Register);
        check_receiver(receive.received, Scalar::Bool, Space::Register);
        processes_.back().received.insert(receive.channel);
    }

    const Function& function_;
    const Functions& functions_;
    Scope scope_;
    Name label_;  // of the statement begun last
    std::vector<Enclosure> enclosures_;
    std::vector<Activity> processes_;
    MapActivity map_;
};

}  // namespace
}  // namespace reference

void verify(const Program& program) {
    if (program.functions.empty()) throw UserError("the program has no function");
    reference::Functions functions;
    for (const Function& function : program.functions) {
        if (!functions.emplace(function.name, &function).second) {
            throw UserError("function '" + function.name.text() + "' is defined twice", function.location);
        }
    }
    for (const Function& function : program.functions) {
        reference::FunctionVerifier(function, functions).verify_as(&function == program.functions.data());
    }
}

bool may_view_bits(Type view, Type root) {
    const auto is_real = [](Type type) {
        return type.lanes == 1 && type.scalar != Scalar::Bool && !is_complex(type.scalar);
    };
    return is_real(view) && is_real(root) && size_of(view.scalar) == size_of(root.scalar);
}

}  // namespace thalweg
