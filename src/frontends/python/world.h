// What a translation knows of Python's objects, and of the calls that are under way.
//
// Objects do not exist at run time. Their fields are values, as variables are, and a Join carries those
// that differ between its paths. What a call changes in the objects it was given is written back as it ends.
#pragma once

#include <set>
#include <utility>

#include "frontends/python/carrier.h"
#include "frontends/python/lists.h"

namespace thalweg::python {

class Frame;

// Attributes by their names, or a dict's entries in order. A field that may be missing has an Unbound case.
using Fields = std::vector<std::pair<Value, Value>>;
// By position in World::instances.
using Heap = std::map<size_t, std::shared_ptr<const Fields>>;

// What never changes about an object.
struct Instance {
    enum class Form : uint8_t {
        Opaque,  // it can only be passed on
        Object,
        Cell,   // a variable that nested code assigns
        Scope,  // a module's globals, or a cell of a function's closure
        List,
        Dict,
        Set,
    };

    Form form = Form::Opaque;
    Object type;  // its class, or what a Scope stands for
    std::string description;
    std::optional<size_t> input;  // the host's position, if the call was given it
    const Node* site = nullptr;   // where a dict or set was made
    bool is_table = false;        // whether that one's keys are known only at run time

    // Of one that was given. The heap has a List, Dict or Set only if the call changes it.
    Fields initial;
    bool is_read = false;
    bool is_changed = false;
    bool is_only_appended_to = false;  // the heap then has just the new items

    bool is_given() const { return input || form == Form::Scope; }
};

// A function, lambda or comprehension inside another.
struct Closure {
    const Node* definition = nullptr;
    Frame* frame = nullptr;  // the nearest one around it that has not returned
    Object owner;            // the function whose globals it reads
    Name file;
    std::vector<std::string> captured;  // defaults, and the variables of frames that have returned
    bool is_lost = false;               // its frame returned without handing over the variables

    bool operator==(const Closure&) const = default;
};

// An exception on its way out: a check that failed, or else what a `raise` made.
struct Failure {
    std::optional<Check> check;
    Value exception;
    Location location;
};

struct Activation {
    Value callee;
    Arguments arguments;
    Location caller;
};

// A recursive function of the IR.
struct Routine {
    Value callee;
    Value shape;               // the types of its arguments
    Values leaves;             // its numbers and arrays
    std::vector<bool> varies;  // which of those are parameters, and not the same in every call
    Name name;
    Expr depth;
    std::optional<Carrier> result;
};

// Thrown to translate the call afresh, once something has been added to the lessons.
struct Restart {};

// The quickest form of a list, a dict or a loop suits most programs. These say where it did not.
struct Lessons {
    bool shares_lists = false;  // every list is an Instance
    bool is_literal = false;    // short loops are unrolled, and short lists have a known length
    std::set<const Node*> tables;
    std::set<std::string> unrolled_recursions;
    std::optional<Unsupported> first_refusal;
};

// What one attempt at the translation has built up.
struct Attempt {
    Heap heap;
    std::map<size_t, Name> slot_labels;  // where each object declares the slots of its lists
    std::map<std::pair<size_t, std::string>, Container> slots;
    std::vector<size_t> iterated;      // the objects that loops are running over
    std::optional<size_t> loop_start;  // the first object that is younger than the innermost loop
    const Node* site = nullptr;        // what is being translated
    bool could_be_literal = false;     // whether Lessons::is_literal would change anything

    std::vector<Activation> calls;
    std::vector<Routine> routines;  // those under way
    std::vector<Function> callees;  // those that are finished, but for their free variables

    // The innermost is last. One that catches the failure does not return.
    std::vector<std::function<void(const Failure&)>> handlers;
    std::vector<Failure> being_handled;
    // Ends the call with this result, and writes back its changes.
    std::function<void(const Value&)> leave;
    std::optional<size_t> warnings;  // the object whose fields are those to give
    int ignores_warnings = 0;
};

struct World : Attempt {
    std::vector<Instance> instances;
    std::vector<std::pair<size_t, Values>> layouts;  // see HeapJoin
    std::vector<Closure> closures;
    Lessons lessons;
};

// A variable with another value for as long as this lives. Translation often leaves a scope by an exception.
template <class T>
class Replaced {
public:
    Replaced(T& variable, T value)
        : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
    Replaced(const Replaced&) = delete;
    Replaced& operator=(const Replaced&) = delete;
    ~Replaced() { variable_ = std::move(before_); }

private:
    T& variable_;
    T before_;
};

// Likewise the top of a stack.
template <class T>
class Pushed {
public:
    Pushed(std::vector<T>& stack, T top) : stack_(stack) { stack.push_back(std::move(top)); }
    Pushed(const Pushed&) = delete;
    Pushed& operator=(const Pushed&) = delete;
    ~Pushed() { stack_.pop_back(); }

private:
    std::vector<T>& stack_;
};

}  // namespace thalweg::python
