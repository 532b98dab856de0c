// The verifier's knowledge of names, and its rules for expressions and combiners.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "ir/program.h"

namespace thalweg::reference {

struct Binding {
    Expr variable;  // exactly one of these three is set
    const Container* container = nullptr;
    const Channel* channel = nullptr;

    Name root;  // the parameter, declaration or slot behind a container
    bool writable = true;
    bool parameter = false;  // whether the root is one
    int depth = 0;           // of the block that binds it
    bool in_scope = true;
};

// The names of one function. Every failure is a UserError at `location`.
class Scope {
public:
    Location location;

    [[noreturn]] void fail(const std::string& message) const;
    void need(bool rule, const char* message) const;
    void need(bool rule, Name subject, const char* complaint) const;

    void bind(Name name, Binding binding);
    void bind_variable(Expr variable);
    void release(Name name);
    void open_block() { blocks_.emplace_back(); }
    void close_block();
    int depth() const { return static_cast<int>(blocks_.size()); }

    const Binding& find(Name name) const;
    const Binding& find_container(Name name) const;
    // A container that is neither a register nor a slot.
    const Binding& find_memory(Name name) const;

    void check(Expr expr) const;
    void check(Expr expr, Type type, const char* what) const;
    // An i64 without loads.
    void check_size(Expr expr, const char* what) const;
    void check(const Combiner& combiner) const;

private:
    // Blocks nest, so a checked expression stays right while its most deeply bound name is in scope,
    // unless a container that it loads is released.
    struct Checked {
        const Binding* deepest = nullptr;
        size_t releases = 0;
    };

    const Binding* check_parts(Expr expr) const;
    void check_node(Expr expr) const;
    void check_load(Expr load) const;

    std::unordered_map<Name, Binding> bindings_;
    std::vector<std::vector<Name>> blocks_{1};
    size_t releases_ = 0;
    mutable std::unordered_map<Expr, Checked> checked_;
};

}  // namespace thalweg::reference
