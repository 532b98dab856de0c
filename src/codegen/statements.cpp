// Each reference to heap memory that a C function holds has a place in its array of owners, which
// is null except while it is held. A failure can thus release them all, wherever it happens.
#include "codegen/statements.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "analysis/nests.h"
#include "codegen/atomics.h"
#include "codegen/barriers.h"
#include "codegen/device_dialect.h"
#include "codegen/fields.h"
#include "codegen/legalise.h"
#include "codegen/module.h"
#include "codegen/outline.h"
#include "ir/builder.h"
#include "ir/call_depth.h"
#include "ir/error.h"
#include "library/library.h"

namespace thalweg::codegen {
namespace {

using fmt::format;

// A block that is being printed.
struct Scope {
    std::vector<std::string> owners;  // to release at its end
    Name label;                       // of the statement whose body it is, if an Exit may leave that
    std::string exit;                 // the C label after that statement, once an Exit needs it
};

struct Owner {
    std::string identifier;  // empty for memory that has none
    int position = -1;       // within that array, if it is one
};

// One C function: the IR's function itself, or the body of a threaded loop in it.
struct Frame {
    Writer out;
    std::string owner_array;
    int owners = 0;
    int exits = 0;
    bool may_fail = false;
    std::vector<Scope> scopes;
    std::optional<size_t> lingering;  // the scope around a light loop, which has its slots' and views' owners
};

// Whether a loop passes arrays through slots but does little else, as when it sometimes appends to a list.
// Counting references would then take most of its time. So they linger until the loop ends, and are
// counted only when they change.
bool is_light(const Stmt& loop, const Block& body) {
    const std::function<bool(const Stmt&)> is_heavy = [&](const Stmt& stmt) {
        if (const auto* sequence = stmt.as<Sequence>()) return std::ranges::any_of(sequence->body, is_heavy);
        if (const auto* declare = stmt.as<Declare>()) return declare->container.space == Space::Heap;
        return stmt.as<Branch>() == nullptr && has_loop({stmt});
    };
    return std::ranges::none_of(body, is_heavy) && has<Hold>(body) && !has<Call>(body) &&
           effects_of(loop).exits.empty();
}

bool counts_threads(const Block& body) {
    return has_statement(body, [](const Stmt& stmt) {
        bool counts = false;
        for_each_expr(stmt, [&](Expr expr) { counts = counts || contains(expr, thread_count()); });
        return counts;
    });
}

class FunctionPrinter {
public:
    FunctionPrinter(Unit& unit, const Function& function)
        : unit_(unit),
          function_(function),
          containers_(containers_of(function)),
          names_(function),
          legaliser_([this](Name name) -> const Container& { return containers_.at(name); }) {}

    std::string print() {
        Frame frame{Writer(unit_.prelude, unit_.identifiers), "owners"};
        start(frame);
        const std::string head =
            format("static int {}({})", unit_.function_names.at(function_.name), parameters());
        for (const Expr guard : function_.guards)
            out().line(format("if (!{}) return THALWEG_DECLINED;", text(guard)));
        if (counts_threads(function_.body)) bind_thread_count();
        frame.scopes.emplace_back();
        for (const Container& result : function_.results) print(Declare{result});
        block(function_.body);
        for (size_t i = 0; i < function_.results.size(); i++) {
            const Container& result = function_.results[i];
            const std::string value = out().use(result.name);
            out().line(result.space == Space::Slot ? format("result{0}->data = {1}, result{0}->owner = {2};",
                                                            i, value, owner(result.name))
                                                   : format("*result{} = {};", i, value));
        }
        unit_.definitions += "\n" + head + finish("");
        return head;
    }

    Writer print_kernel(Writer& parameters) {
        Frame frame{Writer(unit_.prelude, unit_.identifiers, &parameters)};
        frame_ = &frame;
        block(function_.body);
        frame_ = nullptr;
        return std::move(frame.out);
    }

private:
    // Null on the host.
    const DeviceDialect* device() const { return unit_.prelude.dialect.device.get(); }
    Writer& out() { return frame_->out; }
    std::string type(Type type) { return unit_.prelude.type(type); }
    std::string pointer_type(const Container& container) {
        const std::string pointer = unit_.prelude.element_type(container.type.scalar) + "*";
        return device() != nullptr ? device()->qualifier(container.space) + pointer : pointer;
    }
    std::string declare(const std::string& type, Name name) {
        return out().declare(type, unit_.identifiers.of(name));
    }

    std::vector<std::string> texts(Exprs exprs) {
        for (Expr& expr : exprs) expr = legaliser_.value(expr);
        return out().expressions(exprs);
    }
    std::string text(Expr expr) { return texts({expr})[0]; }

    std::string parameters() {
        std::string all =
            "const thalweg_runtime* runtime, thalweg_error* error, " + out().declare("int", "depth");
        for (const Expr scalar : function_.scalars) all += ", " + declare(type(scalar.type()), scalar->name);
        for (size_t i = 0; i < function_.arrays.size(); i++) {
            const ArrayParameter& array = function_.arrays[i];
            const Name name = array.container.name;
            const bool alone =
                std::ranges::count(function_.arrays, array.alias_group, &ArrayParameter::alias_group) == 1;
            const std::string pointer = pointer_type(array.container);
            declare(pointer, name);
            owners_[name] = {format("owner{}", i)};
            all += format(", {} {} {}, {}", pointer, alone ? unit_.prelude.dialect.unaliased : "",
                          out().use(name), out().declare("void*", owners_[name].identifier));
        }
        for (size_t i = 0; i < function_.results.size(); i++) {
            const Container& result = function_.results[i];
            all += format(", {}* result{}",
                          result.space == Space::Slot ? "thalweg_reference" : type(result.type), i);
        }
        return all;
    }

    void bind_thread_count() {
        out().line(declare(type(Scalar::I64), thread_count()->name) + " = runtime->thread_count();");
        out().line(format("if ({0} > {1}) {0} = {1};", text(thread_count()), max_threads));
    }

    void start(Frame& frame) {
        frame_ = &frame;
        out().declare("void**", frame.owner_array);
    }

    // The function's body.
    std::string finish(std::string opening) {
        const Frame& frame = *frame_;
        std::string failure;
        if (frame.owners > 0) {
            opening += format("  void* {}[{}] = {{0}};\n", frame.owner_array, frame.owners);
            failure = format("  for (int i = 0; i < {}; i++) runtime->release({}[i]);\n", frame.owners,
                             frame.owner_array);
        }
        failure = frame.may_fail ? "failed:\n" + failure + "  return THALWEG_FAILED;\n" : "";
        return format(" {{\n{}{}{}  return THALWEG_DONE;\n{}}}\n", opening, out().text(),
                      line_directive(unit_.prelude.dialect, {}), failure);
    }

    std::string owner(Name name) {
        const Owner& found = owners_[name];
        if (found.identifier.empty()) return "0";
        const std::string identifier = out().use(found.identifier);
        return found.position < 0 ? identifier : format("{}[{}]", identifier, found.position);
    }

    std::string new_owner(Name name, bool may_linger = false) {
        owners_[name] = {frame_->owner_array, frame_->owners++};
        counted_.insert(name);
        const size_t innermost = frame_->scopes.size() - 1;
        return frame_->scopes[may_linger ? frame_->lingering.value_or(innermost) : innermost]
            .owners.emplace_back(owner(name));
    }

    // Makes `holder` refer to what `source` does. An empty slot may have a reference that lingers.
    void share(const std::string& holder, Name source) {
        const bool is_slot = containers_.at(source).space == Space::Slot;
        const std::string shared =
            is_slot ? format("({} ? {} : 0)", out().use(source), owner(source)) : owner(source);
        out().line(format("if ({0} != {1}) runtime->retain({1}), runtime->release({0}), {0} = {1};", holder,
                          shared));
    }

    void release(const std::string& owner) { out().line(format("runtime->release({0}), {0} = 0;", owner)); }

    void leave(const Scope& scope) {
        for (const std::string& owner : std::views::reverse(scope.owners)) release(owner);
    }

    // Returns the C label that must follow the enclosing statement, or "".
    std::string block(const Block& body, Name label = {}) {
        frame_->scopes.push_back({{}, label});
        const Stmt* const outer = stmt_;
        for (const Stmt& stmt : body) {
            stmt_ = &stmt;
            const Location around = out().locate(stmt->location);
            std::visit([&](const auto& content) { print(content); }, stmt->content);
            out().locate(around);
        }
        stmt_ = outer;
        const Scope scope = std::move(frame_->scopes.back());
        frame_->scopes.pop_back();
        leave(scope);
        return scope.exit;
    }

    void labelled_body(const Block& body) {
        const bool lingers = !frame_->lingering && stmt_->as<Sequence>() == nullptr && is_light(*stmt_, body);
        if (lingers) frame_->lingering = frame_->scopes.size();
        if (lingers) frame_->scopes.emplace_back();
        const std::string exit = block(body, (*stmt_)->label);
        out().close(exit.empty() ? "" : format(" {}:;", exit));
        if (!lingers) return;
        leave(frame_->scopes.back());
        frame_->scopes.pop_back();
        frame_->lingering.reset();
    }

    std::string failure() {
        frame_->may_fail = true;
        return "goto failed;";
    }

    void fail_if(const std::string& condition, Name kind, const std::string& message,
                 const Exprs& details = {}) {
        const std::string report = unit_.prelude.function(
            {"__attribute__((cold)) void", "report",
             "thalweg_error* error, const char* kind, const char* message, const char* file, int line",
             false},
            [] { return "*error = (thalweg_error){kind, message, file, line};"; });
        const Location& where = (*stmt_)->location;
        out().open(format("if ({})", condition));
        out().line(format("{}(error, {}, {}, {}, {});", report, quoted(kind.text()), quoted(message),
                          quoted(where.file.text()), where.line));
        const std::vector<std::string> values = texts(details);
        for (size_t i = 0; i < values.size(); i++)
            out().line(format("error->details[{}] = {};", i, values[i]));
        out().line(failure());
        out().close();
    }

    // For a failure whose kind and message the condition has filled in.
    void pass_on_failure(const std::string& condition) {
        const Location& where = (*stmt_)->location;
        out().open(format("if ({})", condition));
        out().line(format("error->file = {}, error->line = {};", quoted(where.file.text()), where.line));
        out().line(failure());
        out().close();
    }

    void print(const Tasklet& tasklet) {
        const Expr first = tasklet.targets[0];
        if (device() != nullptr && is_atomic_update(tasklet, containers_)) {
            update_atomically(tasklet);
            return;
        }
        if (tasklet.combiner && first.type().lanes > 1 &&
            containers_.at(first->name).space != Space::Register) {
            update_by_lane(tasklet);
            return;
        }
        if (!tasklet.combiner && (move_records(tasklet.targets, tasklet.values, true) ||
                                  move_records(tasklet.values, tasklet.targets, false)))
            return;
        const Exprs values =
            tasklet.combiner ? combine(*tasklet.combiner, tasklet.targets, tasklet.values) : tasklet.values;
        std::vector<std::pair<Expr, Expr>> stores;
        for (size_t i = 0; i < values.size(); i++)
            stores.push_back(legaliser_.store(tasklet.targets[i], values[i]));
        out().store(stores);
    }

    void update_atomically(const Tasklet& tasklet) {
        const auto [place, value] = legaliser_.store(tasklet.targets[0], tasklet.values[0]);
        const std::vector<std::string> x =
            out().expressions({place.operand(0), value, place->mask ? place->mask : boolean(true)});
        out().line(
            format("{}{}({} + {}, {});", place->mask ? format("if ({}) ", x[2]) : "",
                   atomic_function(unit_.prelude, *tasklet.combiner, containers_.at(place->name).space),
                   out().use(place->name), x[0], x[1]));
    }

    // Returns whether `elements` are the fields of records, in ascending order, and `others` suit.
    bool move_records(const Exprs& elements, Exprs others, bool stores) {
        const Expr first = elements[0];
        if (elements.size() == 1 || !first.is(ExprKind::Load)) return false;
        const auto fields = fields_of(elements, containers_.at(first->name), stores);
        const auto is_own_register = [&](Expr place) {
            return place->operands.empty() && !place->mask &&
                   containers_.at(place->name).space == Space::Register &&
                   std::ranges::count(others, place) == 1;
        };
        if (!fields || (!stores && !std::ranges::all_of(others, is_own_register))) return false;
        for (Expr& other : others) other = legaliser_.value(other);
        out().move_records(legaliser_.value(first), *fields, others, stores);
        return true;
    }

    // Lanes may meet at one address, so each is combined in turn.
    void update_by_lane(const Tasklet& tasklet) {
        Builder b(names_, (*stmt_)->location);
        Tasklet named = tasklet;
        for (Expr& value : named.values) value = b.let(value);
        for (Expr& target : named.targets)
            target = map_operands(target, [&](Expr part) { return b.let(part); });
        for (int lane = 0; lane < tasklet.targets[0].type().lanes; lane++) {
            const auto extract = [&](Expr part) {
                return part.type().lanes > 1 ? apply(Op::Extract, {part, lane}) : part;
            };
            Tasklet one = named;
            for (Expr& value : one.values) value = extract(value);
            for (Expr& target : one.targets) {
                Exprs subscripts = target->operands;
                std::ranges::transform(subscripts, subscripts.begin(), extract);
                target = load(target->name, target.scalar(), subscripts,
                              target->mask ? extract(target->mask) : Expr());
            }
            b.emit(one);
        }
        block(b.finish());
    }

    void print(const Let& let) {
        const std::string value = text(let.value);
        out().line(format("const {} = {};", declare(type(let.value.type()), let.variable->name), value));
    }

    void print(const Declare& declaration) {
        const Container& container = declaration.container;
        if (container.space == Space::Register) {
            out().line(declare(type(container.type), container.name) + " = {0};");
            return;
        }
        if (device() != nullptr) {
            declare_in_kernel(container);
            return;
        }
        if (container.space == Space::Device || container.space == Space::Shared) {
            throw UserError("this target has no accelerator memory", (*stmt_)->location);
        }
        const std::string pointer = declare(pointer_type(container), container.name);
        const std::string element = unit_.prelude.element_type(container.type.scalar);
        if (container.space == Space::Slot) {
            new_owner(container.name, true);
            out().line(pointer + " = 0;");
        } else if (container.space == Space::Stack) {
            const int64_t size = std::max<int64_t>(as_integer(product(container.shape)).value_or(0), 1);
            // Vectors that straddle cache lines cost twice as much.
            const bool fills_lines = size * size_of(container.type.scalar) >= 64;
            out().line(format("{} {}[{}]{};", element, out().use(container.name), size,
                              fills_lines ? " __attribute__((aligned(64)))" : ""));
        } else {
            const std::string shape = integers(texts(container.shape));
            out().line(format("{} = {} = runtime->allocate(sizeof({}), {}, {});", pointer,
                              new_owner(container.name), element, container.shape.size(), shape));
            fail_if("!" + out().use(container.name), Name("MemoryError"), "out of memory");
        }
    }

    // The size is whole words, which is what an atomic update of a narrower element touches.
    void declare_in_kernel(const Container& container) {
        const int64_t bytes = size_of(container.type.scalar);
        const int64_t size = std::max<int64_t>(as_integer(product(container.shape)).value_or(0), 1);
        declare(pointer_type(container), container.name);
        out().line(format("{}{} {}[{}] __attribute__((aligned(16)));",
                          container.space == Space::Shared ? device()->shared_array : "",
                          unit_.prelude.element_type(container.type.scalar), out().use(container.name),
                          ((size * bytes) + 3) / 4 * 4 / bytes));
    }

    static std::string integers(const std::vector<std::string>& values) {
        return values.empty() ? "0" : format("(const long long[]){{{}}}", fmt::join(values, ", "));
    }

    void print(const View& view) {
        const Name name = view.container.name;
        const std::string pointer = pointer_type(view.container);
        const std::string offset = view.offset == Expr(0) ? "" : " + " + text(view.offset);
        out().line(format("{} = ({}){}{};", declare(pointer, name), pointer, out().use(view.root), offset));
        if (containers_.at(view.root).space == Space::Slot) {
            share(new_owner(name, true), view.root);
        } else {
            owners_[name] = Owner(owners_[view.root]);
        }
    }

    void set_slot(Name slot, const std::string& data, const std::string& new_owner) {
        out().line(format("runtime->release({0}), {0} = {1}, {2} = (void*){3};", owner(slot), new_owner,
                          out().use(slot), data));
    }

    void print(const Hold& hold) {
        share(owner(hold.slot), hold.source);
        out().line(format("{} = (void*){};", out().use(hold.slot), out().use(hold.source)));
    }

    void print(const Release& ended) {
        if (!counted_.contains(ended.container)) return;
        release(owner(ended.container));
        std::erase(frame_->scopes.back().owners, owner(ended.container));
    }

    // A name for the value, so that it is computed once.
    std::string fixed(Expr value) {
        if (value->size == 1) return text(value);
        const Expr named = variable(names_.fresh("bound"));
        print(Let{named, value});
        return text(named);
    }

    void print(const Loop& loop) {
        const std::string begin = fixed(loop.begin);
        const std::string end = fixed(loop.end);
        if (loop.level == Level::Thread) {
            require(loop.step == 1, "a threaded loop has a step");
            threads(loop, begin, end);
            return;
        }
        if (unit_.module != nullptr && unit_.module->takes(*stmt_)) {
            launch(format("{} - {}", end, begin));
            return;
        }
        const std::string declarator = declare(type(Scalar::I64), loop.index->name);
        const std::string index = text(loop.index);
        if (loop.level == Level::Vector) out().line(unit_.prelude.dialect.vector_pragma);
        if (loop.step == 1) {
            out().open(format("for ({0} = {1}; {2} < {3}; {2}++)", declarator, begin, index, end));
        } else {
            // The iterations are counted, because the last step might wrap around.
            out().open(
                format("for ({0} = {1}, left = {1} < {3} ? ({5})({3} - {1} - 1) / {4} + 1 : 0; left; left--, "
                       "{2} += {4})",
                       declarator, begin, index, end, loop.step, type(Scalar::U64)));
        }
        labelled_body(loop.body);
    }

    void launch(const std::string& blocks) {
        if (!aliases_) aliases_.emplace(function_);
        aliases_->disjoint = disjoint_;
        const Launch call = unit_.module->add(*stmt_, function_, *aliases_, names_);
        out().open("");
        pass_on_failure(call.spell(out(), unit_.prelude, blocks, texts(call.scalars)));
        out().close();
    }

    // The body becomes a function of its own, which gets what it captures in a struct.
    void threads(const Loop& loop, const std::string& begin, const std::string& end) {
        const std::string task = format("task{}", ++unit_.tasks);
        Frame* const outer = frame_;
        Frame inner{Writer(unit_.prelude, unit_.identifiers, &out()), task + "_owners"};
        start(inner);
        out().locate((*stmt_)->location);
        const Expr iteration = variable(names_.fresh("iteration"));
        const std::string parameter = declare(type(Scalar::I64), iteration->name);
        print(Let{loop.index, loop.begin + iteration});
        block(loop.body);
        std::string members;
        std::string opening = format("  const struct {}* const context = shared;\n", task);
        opening += "  const thalweg_runtime* const runtime = context->runtime;\n";
        std::string arguments = "runtime";
        for (const auto& [identifier, type] : out().captures()) {
            members += format(" {} {};", type, identifier);
            opening += format("  {0} const {1} = context->{1};\n", type, identifier);
            arguments += ", " + identifier;
        }
        unit_.outlined.push_back(
            {format("\nstruct {} {{ const thalweg_runtime* runtime;{} }};\n", task, members),
             format("int {}(const void* shared, {}, thalweg_error* error)", task, parameter),
             finish(opening)});
        frame_ = outer;
        out().open(format("if ({} < {})", begin, end));
        out().line(format("const struct {} captured = {{{}}};", task, arguments));
        const std::string run = format(
            "{2} - {1} == 1 ? {0}(&captured, 0, error) : runtime->parallel({0}, &captured, {2} - {1}, error)",
            task, begin, end);
        out().line(inner.may_fail ? format("if ({}) {}", run, failure()) : run + ";");
        out().close();
    }

    void print(const While& loop) {
        out().open("for (;;)");
        out().line(format("if (!{}) break;", text(loop.condition)));
        labelled_body(loop.body);
    }

    // The bytes that a container spans, as two addresses; a false third term says that it is empty.
    std::array<std::string, 3> span(Name name) {
        const Container& container = containers_.at(name);
        Expr low = 0;
        Expr high = 1;
        Expr filled = boolean(true);
        for (size_t axis = 0; axis < container.shape.size(); axis++) {
            const Expr reach = (container.shape[axis] - 1) * container.strides[axis];
            low = low + min(reach, 0);
            high = high + max(reach, 0);
            filled = filled & lt(0, container.shape[axis]);
        }
        const auto address = [&](Expr offset) {
            return format("({}){} + {}", type(Scalar::U64), out().use(name),
                          text(offset * size_of(container.type.scalar)));
        };
        return {address(low), address(high), text(filled)};
    }

    void print(const Branch& branch) {
        std::string condition = text(branch.condition);
        for (const auto& [first, second] : branch.disjoint) {
            const auto a = span(first);
            const auto b = span(second);
            condition += format(" && !({} && {} && {} < {} && {} < {})", a[2], b[2], a[0], b[1], b[0], a[1]);
        }
        out().open(format("if ({})", condition));
        disjoint_.insert(disjoint_.end(), branch.disjoint.begin(), branch.disjoint.end());
        block(branch.then);
        disjoint_.resize(disjoint_.size() - branch.disjoint.size());
        out().close();
        if (branch.otherwise.empty()) return;
        out().open("else");
        block(branch.otherwise);
        out().close();
    }

    void call_step(const Block& body) {
        Frame* const outer = frame_;
        Frame inner{Writer(unit_.prelude, unit_.identifiers, &out())};
        frame_ = &inner;
        block(body);
        frame_ = outer;
        out().line(unit_.module->add_step(inner.out));
    }

    void print(const Sequence& sequence) {
        if (unit_.module != nullptr && unit_.module->is_step(*stmt_)) {
            call_step(sequence.body);
            return;
        }
        out().open("");
        labelled_body(sequence.body);
    }

    void print(const Exit& exit) {
        for (Scope& scope : std::views::reverse(frame_->scopes)) {
            leave(scope);
            if (scope.label != exit.label) continue;
            if (scope.exit.empty()) scope.exit = format("exit{}", ++frame_->exits);
            out().line(format("goto {};", scope.exit));
            return;
        }
        throw InternalError("an exit has nothing to leave");
    }

    void print(const Check& check) {
        fail_if("!" + text(check.condition), check.error, check.message, check.details);
    }

    void print(const Call& call) {
        fail_if(format("{} >= {}", out().use("depth"), max_recursion_depth), Name("RecursionError"),
                "maximum recursion depth exceeded");
        out().open("");
        std::string arguments = "runtime, error, depth + 1";
        for (const std::string& argument : texts(call.arguments)) arguments += ", " + argument;
        for (const Name name : call.containers) arguments += format(", {}, {}", out().use(name), owner(name));
        const auto is_slot = [&](size_t i) { return containers_.at(call.results[i]).space == Space::Slot; };
        for (size_t i = 0; i < call.results.size(); i++) {
            out().line(format("{} returned{};",
                              is_slot(i) ? "thalweg_reference" : type(containers_.at(call.results[i]).type),
                              i));
            arguments += format(", &returned{}", i);
        }
        out().line(format("if ({}({})) {}", unit_.function_names.at(call.function), arguments, failure()));
        for (size_t i = 0; i < call.results.size(); i++) {
            if (is_slot(i)) {
                set_slot(call.results[i], format("returned{}.data", i), format("returned{}.owner", i));
            } else {
                out().line(format("{} = returned{};", out().use(call.results[i]), i));
            }
        }
        out().close();
    }

    Site site(const Library& node) {
        Site site;
        site.ir.arguments = node.arguments;
        if (device() != nullptr) site.thread = text(kernel_thread());
        for (const Expr argument : node.arguments) {
            const Expr named = variable(names_.fresh("argument"), argument.type());
            print(Let{named, argument});
            site.arguments.push_back({text(named), argument.type(), type(argument.type())});
        }
        for (const Name name : node.containers) {
            const Container& container = site.ir.containers.emplace_back(containers_.at(name));
            const Value data{out().use(name), container.type,
                             unit_.prelude.element_type(container.type.scalar)};
            site.operands.push_back({data, texts(container.shape), texts(container.strides),
                                     find_library_node(node.node)->writes(site.operands.size())});
        }
        return site;
    }

    void print(const Library& node) {
        if (device() != nullptr && node.node == barrier_node()) {
            out().line(device()->barrier);
            return;
        }
        const auto dispatcher = unit_.dispatchers.find(node.node);
        require(dispatcher != unit_.dispatchers.end(), "a library node was neither expanded nor dispatched");
        out().open("");
        const Dispatch dispatch = dispatcher->second(site(node));
        out().line(dispatch.code);
        if (!dispatch.fails.empty()) pass_on_failure(dispatch.fails);
        out().close();
        unit_.has_globals = unit_.has_globals || !dispatch.globals.empty();
        for (const std::string& global : dispatch.globals) unit_.prelude.declare(global);
        for (const std::string& flag : dispatch.link_flags) unit_.prelude.link(flag);
        std::vector<std::string>& snippets = unit_.code.snippets;
        for (const std::string& snippet : dispatch.snippets) {
            if (std::ranges::find(snippets, snippet) == snippets.end()) snippets.push_back(snippet);
        }
        unit_.code.dispatched.push_back({node.node, (*stmt_)->location, dispatch.instrumentation});
    }

    template <class T>
        requires std::same_as<T, Fork> || std::same_as<T, Send> || std::same_as<T, Receive>
    void print(const T& /*concurrent*/) {
        throw UserError("concurrent processes and channels cannot be compiled yet", (*stmt_)->location);
    }

    Unit& unit_;
    const Function& function_;
    std::unordered_map<Name, Container> containers_;
    NameSource names_;
    Legaliser legaliser_;
    std::unordered_map<Name, Owner> owners_;
    std::unordered_set<Name> counted_;  // containers that hold a reference of their own
    std::optional<Aliases> aliases_;    // made for the first kernel
    std::vector<std::pair<Name, Name>> disjoint_;
    Frame* frame_ = nullptr;
    const Stmt* stmt_ = nullptr;
};

}  // namespace

std::string print_function(Unit& unit, const Function& function) {
    return FunctionPrinter(unit, function).print();
}

Writer print_kernel(Unit& unit, const Function& function, Writer& parameters) {
    return FunctionPrinter(unit, function).print_kernel(parameters);
}

}  // namespace thalweg::codegen
