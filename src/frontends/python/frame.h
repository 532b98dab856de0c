// One call of a Python function, translated in place: its variables, and the walk over its syntax.
#pragma once

#include "frontends/python/join.h"
#include "frontends/python/list_owners.h"
#include "frontends/python/lists.h"

namespace thalweg::python {

// Calls a plain Python function, a builtin or a type.
Value call(Translator& translator, const Value& callee, const Arguments& arguments);

// The same with one argument, where a write to an existing array is unsupported.
Value call_without_writes(Translator& translator, const Value& callee, const Value& argument);

// The top of a stack for as long as it lives. Translation often leaves a scope by an exception.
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

class Frame {
public:
    Frame(Translator& translator, const Object& function);
    Frame(Translator& translator, const Closure& closure, const Object& function);
    Frame(const Frame&) = delete;
    Frame& operator=(const Frame&) = delete;
    ~Frame();

    Value run(const Arguments& arguments);

private:
    using Environment = std::map<std::string, Value>;

    // Where a break, continue or return goes.
    struct Target {
        Name label;
        Join* join;
        Variables carried;
    };
    struct LoopTargets {
        Target on_break;
        Target on_continue;
    };

    // frame.cpp
    void bind(const Arguments& arguments);
    Value read(const std::string& name);
    void write(const std::string& name, const Value& value);
    Slots slots_of(const std::string& name);
    void visit(const Node& node);
    Variables changed_lists(const Node& node) const;
    Variables carried_past(const Node& node) const;
    Values values_of(const Variables& names) const;
    void continue_with(const Environment& before, const Node& node, const Variables& names,
                       const Values& values);
    Values labelled(Name label, Join& join, const Builder::Body& body);

    // statements.cpp
    void run_block(const std::vector<Node>& statements);
    void run_statement(const Node& node);
    void assign_to(const Node& target, const Value& value);
    void assign_shape(const Node& statement, const Node& target, const Value& shape);
    void assign_to_each(const std::vector<Node>& targets, const Value& value);
    Value run_list_method(const Node& node, const std::string& name);
    void store_item(const Node& target, const Value& object, const Value& key, const Value& value);
    void run_augmented_assignment(const Node& node);
    void run_if(const Node& node);
    void run_either(const Node& node, Expr condition, const Builder::Body& then,
                    const Builder::Body& otherwise);
    void run_with(const Node& node);
    void run_assert(const Node& node);
    [[noreturn]] void run_raise(const Node& node);
    [[noreturn]] void raise(const Object& exception_class, const std::vector<Node>& arguments);
    Output describe_message(const Node& node, Exprs& details);

    // loops.cpp
    [[noreturn]] void jump(const Target& target, const Values& values);
    void run_loop_statement(const Node& node);
    void run_for_each_case(const Node& node, Value iterable, const Target* after_else);
    void run_for(const Node& node, const Value& iterable, const Target* after_else);
    void run_unrolled(const Node& node, const Items& items, const Target* after_else);
    void run_loop(const Node& node, const Target* after_else,
                  const std::function<void(Name)>& start_iteration,
                  const std::function<StmtContent(Block)>& make_loop);

    // expressions.cpp
    Value evaluate(const Node& node);
    Value evaluate_operation(const Node& node);
    Values evaluate_list(const std::vector<Node>& nodes);
    Value evaluate_or_none(const Node& node, std::string_view field);
    Value evaluate_logic(const Node& node, size_t first);
    Value evaluate_comparison(const Node& node, const Value& left, size_t first);
    Value evaluate_call(const Node& node);

    // nested.cpp
    Value make_closure(const Node& node);
    std::optional<Value> default_of(const std::string& name, int from_end);
    // Appends to `list` what a comprehension gives from its `level`th loop, or from that loop's `test`th if.
    Value collect_loop(size_t level, const Value& source, const Value& list);
    Value collect_if(size_t level, size_t test, const Value& list);
    // `consumer` is what it is the first argument of, if anything.
    Value evaluate_comprehension(const Node& node, const Value& consumer);

    Translator& translator_;
    Object function_;
    Frame* outer_ = nullptr;  // around a closure
    const Node& definition_;
    Name file_;
    Variables locals_;
    std::unordered_map<const Node*, Variables> live_;
    NameSource names_at_entry_;
    std::map<std::string, bool> lists_;  // see changeable_lists()
    Variables parking_;                  // those of them whose length changes
    std::map<std::string, Container> slots_;
    Name slots_label_;  // of the patch that declares them
    Environment variables_;
    std::vector<LoopTargets> loops_;
    const Target* on_return_ = nullptr;
};

// "a comprehension": for messages.
std::string describe_syntax(const Node& node);
bool is_comprehension(const Node& node);
// The ufunc that an operator's node stands for.
std::string_view operator_name(const Node& node);

}  // namespace thalweg::python
