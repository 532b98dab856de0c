// One call of a Python function, translated in place: its variables, and the walk over its syntax.
#pragma once

#include "frontends/python/calls.h"
#include "frontends/python/list_owners.h"

namespace thalweg::python {

class Frame {
public:
    Frame(Translator& translator, const Object& function);
    Frame(Translator& translator, const Closure& closure, const Object& function, const Values& captured);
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
        size_t tries = 0;  // how many are around it
    };
    struct LoopTargets {
        Target on_break;
        Target on_continue;
    };

    // A `try` that control is in, with how deep each stack was at its start.
    struct Try {
        const Node* with_finally;
        size_t loops;
        size_t handlers;
        size_t calls;
        size_t iterated;
    };

    // frame.cpp
    void declare_variables();
    std::optional<Object> cell_of(const std::string& name) const;
    Value read_outer(const std::string& name);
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
    bool keeps_lists_plain(const Value& item) const;
    Value run_list_method(const Node& node, const std::string& name);
    void store_item(const Node& target, const Value& object, const Value& key, const Value& value);
    void run_delete(const Node& target);
    void run_augmented_assignment(const Node& node);
    void run_if(const Node& node);
    void run_either(const Node& node, Expr condition, const Builder::Body& then,
                    const Builder::Body& otherwise);

    // handlers.cpp
    void run_outside(size_t depth, const Builder::Body& body);
    void run_finally_blocks(size_t depth);
    void run_guarded(const Node* with_finally, const std::function<void(const Failure&)>& handler,
                     const Builder::Body& body);
    void run_except_clauses(const Node& node, const Failure& failure, const Target& done);
    void run_try(const Node& node);
    void run_with(const Node& node);
    void run_assert(const Node& node);
    [[noreturn]] void run_raise(const Node& node);

    // loops.cpp
    [[noreturn]] void jump(const Target& target, const Values& values);
    void run_loop_statement(const Node& node);
    void run_for_each_case(const Node& node, Value iterable, const Target* after_else);
    void run_for(const Node& node, const Value& iterable, const Target* after_else);
    void run_unrolled(const Node& node, const Items& items, const Target* after_else);
    void run_loop(const Node& node, const Target* after_else,
                  const std::function<void(const Target&)>& start_iteration,
                  const std::function<StmtContent(Block)>& make_loop);

    // expressions.cpp
    Value evaluate(const Node& node);
    Value evaluate_operation(const Node& node);
    Values evaluate_list(const std::vector<Node>& nodes);
    Values evaluate_starred(const Node& node);
    Value evaluate_or_none(const Node& node, std::string_view field);
    Value evaluate_logic(const Node& node, size_t first);
    Value evaluate_comparison(const Node& node, const Value& left, size_t first);
    Value evaluate_call(const Node& node);
    Value evaluate_super();
    Value evaluate_dict(const Node& node);
    Value evaluate_string(const Node& node);
    Value evaluate_import(const Node& node);

    // nested.cpp
    Value make_closure(const Node& node);
    std::optional<Value> default_of(const std::string& name, int from_end);
    // With this frame's closures made independent of it. `open` are those that are being made so.
    Value detached(const Value& value, std::vector<size_t>& open);
    // Does that to the result and to the fields of objects.
    Value on_return(const Value& result);

    // comprehensions.cpp
    Value run_comprehension(const Values& arguments);
    // Adds what a comprehension gives from its `level`th loop, or from that loop's `first` if on.
    Value collect_loop(size_t level, const Value& source, const Value& gathered);
    Value collect_if(size_t level, size_t first, const Value& gathered);
    // `consumer` is what it is the first argument of, if anything.
    Value evaluate_comprehension(const Node& node, const Value& consumer);

    Translator& translator_;
    Object function_;
    Object owner_;            // the function whose globals it reads
    Frame* outer_ = nullptr;  // around a closure
    const Node& definition_;
    Name file_;
    Variables locals_;
    Variables globals_;                    // those that it declares so
    std::map<std::string, Object> cells_;  // see cell_variables()
    Environment captured_;                 // see Closure
    bool has_closures_ = false;
    std::unordered_map<const Node*, Variables> live_;
    NameSource names_at_entry_;
    std::map<std::string, bool> lists_;  // see changeable_lists()
    Variables parking_;                  // those of them whose length changes
    std::map<std::string, Container> slots_;
    Name slots_label_;  // of the patch that declares them
    Environment variables_;
    std::vector<LoopTargets> loops_;
    int rolled_loops_ = 0;  // the loops around this point that are not unrolled
    std::vector<Try> tries_;
    const Target* on_return_ = nullptr;
    Expr usual_answer_;  // of the any() or all() that a generator expression is for
};

// "a comprehension": for messages.
std::string describe_syntax(const Node& node);
bool is_comprehension(const Node& node);
// The ufunc that an operator's node stands for.
std::string_view operator_name(const Node& node);

}  // namespace thalweg::python
