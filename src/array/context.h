// Where array operations are emitted: a builder that knows what holds at the current point.
//
// Slices, broadcasts and bounds depend on sizes that are not known until the call. Handling every
// case at run time would bury each subscript under selects, so the context may instead assume what
// is true of an example call, and record that as a guard on the function. Sizes stay symbolic: the
// guard is `n == m` or `n >= 2`, never `n == 100`.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "analysis/facts.h"
#include "ir/builder.h"
#include "ir/error.h"

namespace thalweg::array {

// A valid program that cannot be compiled.
class Unsupported : public UserError {
public:
    using UserError::UserError;
};

// Thrown once control cannot reach the current point, as after a certain error.
struct Unreachable {};

class Context {
public:
    // Without `speculate`, guards are added only for what the program cannot be compiled without.
    explicit Context(bool speculate) : b(names), speculate_(speculate) {}
    virtual ~Context() = default;

    Function function;
    NameSource names;
    Builder b;
    Facts facts;

    Expr add_scalar(std::string_view hint, const Constant& example);
    void add_array(const Container& container, bool writable);

    // Whether the condition may be relied on here, because it is proved or has become a guard.
    bool assume(Expr condition);
    // The same even without speculation, for what the program cannot be compiled without.
    bool insist(Expr condition);
    // Likewise for the condition or else its opposite; nothing if it has to be tested at run time.
    std::optional<bool> decide(Expr condition);
    // Makes a guard of a condition on the scalars, whatever the example.
    void expect(Expr condition);
    // select(), decided now if it can be.
    Expr choose(Expr condition, Expr then, Expr otherwise);
    // The value of an integer or bool that shapes the program, such as an axis. `what` names it.
    int64_t constant_of(Expr value, const std::string& what);

    void check(Expr condition, const char* error, const std::string& message, const Exprs& details = {});
    [[noreturn]] void fail(const std::string& error, const std::string& message, const Exprs& details = {});
    [[noreturn]] void unsupported(const std::string& what) const;

    void emit(StmtContent content, Name label = {});
    Expr let(Expr value, std::string_view hint = "v");
    // A size or subscript, simplified. It is named only if it is large, so that it stays affine.
    Expr index(Expr value);

    struct Arm {
        Block block;
        bool falls_through = true;
    };
    // What `body` emits when `condition` holds. What it learns is forgotten afterwards.
    Arm collect(const Builder::Body& body, Expr condition = {});
    // Emits `body` as a block of its own, which stays in one kernel (passes/cut_kernels.h). It must declare
    // nothing that is used after it.
    void bundle(const Builder::Body& body) { b.emit(Sequence{collect(body).block}); }
    // Continues the current block with what was collected.
    void splice(const Block& block);

    // Whether the function allocates the container itself.
    bool is_temporary(Name container) const {
        return owners_.contains(container) && owners_.at(container) == container;
    }
    // When its memory was declared, counting from 1; 0 for that of a parameter or a slot.
    size_t birth(Name container) const {
        return is_traced(container) && births_.contains(owners_.at(container))
                   ? births_.at(owners_.at(container))
                   : 0;
    }
    // Whether it is known where its memory came from, as it is not through a slot.
    bool is_traced(Name container) const { return owners_.contains(container); }
    // Whether two containers may share memory, going by where they came from.
    bool may_overlap(Name first, Name second) const;

    // What lets `a[a > 0] = f(a[a > 0])` search once, and know that both sides have one length. It is
    // forgotten at a write or a change of block.
    struct Masks {
        // For each computed array of bool, an element and its formula, over the same indices.
        std::unordered_map<Name, std::pair<Expr, Expr>> formulas;
        // For a formula and a shape, the subscripts of the true elements.
        std::vector<std::pair<Exprs, std::vector<Container>>> selections;
    } masks;

protected:
    // A front end whose language can catch errors emits something else in its place.
    virtual void emit_check(const Check& check) { is_false(check.condition) ? b.emit(check) : emit(check); }

private:
    Expr guard_for(Expr condition) const;
    Expr example_of(Expr value) const;
    void add_guard(Expr guard);
    void learn(const Stmt& stmt);

    bool speculate_;
    ExprMap examples_;  // of the scalars, and of the integers computed from them alone
    std::unordered_set<Expr> scalars_;
    std::unordered_set<Expr> guards_;
    // To the declaration that a container's memory belongs to; all parameters share one entry.
    std::unordered_map<Name, Name> owners_;
    std::unordered_map<Name, size_t> births_;
};

}  // namespace thalweg::array
