// The engine behind Facts: inequalities over the true integers, and a search that combines them.
//
// Atoms are ordered by when their variables were bound. An inequality is filed under its latest
// atom, and a goal is proved by replacing its latest atom with a bound, again and again. The order is
// restored with the inequalities, and a question leaves it alone, so no answer depends on earlier questions.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <unordered_map>

#include "analysis/linear.h"

namespace thalweg {

using Wide = __int128;

struct WideInterval {
    Wide low;
    Wide high;

    bool within(const WideInterval& other) const { return low >= other.low && high <= other.high; }
    static WideInterval of(Scalar type);
};

// A sum that does not wrap. As an inequality, it says that the sum is at least 0.
struct Form {
    Linear linear;  // its own offset is 0
    Wide offset = 0;

    bool operator==(const Form&) const = default;
};

// a * a_factor + b * b_factor, unless the numbers get too large.
std::optional<Form> combine(const Form& a, int64_t a_factor, const Form& b, int64_t b_factor);

class Prover {
public:
    using Allowed = std::function<bool(Expr)>;

    // Makes each variable of `expr` that is new later than all before it.
    void introduce(Expr expr);
    // Makes it later than other parameters, but earlier than every other variable.
    void introduce_parameter(Expr variable);
    Expr latest_atom(const Form& form, const Allowed& skipped = {});

    // The form that an i64 expression equals, if it is known not to wrap.
    std::optional<Form> exact(Expr expr);
    WideInterval range(Expr expr);
    WideInterval range(const Form& form);

    void add(const Form& inequality, int derivations = 2);
    // A condition on the allowed variables that implies the goal: true if proved, null if none.
    Expr reduce(const Form& goal, const Allowed& allowed);

    size_t mark() const { return added_.size(); }
    void restore(size_t mark);
    // While set, only permanent inequalities are seen, and new ones are permanent.
    void set_permanent(bool permanent);

private:
    struct Fact {
        Form form;
        bool permanent;
    };

    struct Addition {
        Expr atom;
        bool is_fact;  // or else the atom is a variable that was introduced
    };

    size_t age(Expr atom);
    WideInterval atom_range(Expr atom);
    WideInterval operation_range(Expr expr);
    std::vector<Form> bounds(Expr atom, int64_t sign);
    void add_operation_bounds(Expr atom, std::vector<Form>& found);
    void add_product_bounds(Expr atom, std::vector<Form>& found);
    Expr as_condition(const Form& goal);
    Expr search(const Form& goal, const Allowed& allowed);
    Expr search_cases(const Form& goal, Expr atom, const Allowed& allowed);

    std::unordered_map<Expr, size_t> ages_;           // of variables
    std::unordered_map<Expr, size_t> compound_ages_;  // a cache
    size_t introductions_ = 0;
    std::unordered_map<Expr, std::vector<Fact>> facts_;
    std::unordered_map<Expr, WideInterval> ranges_;  // a cache
    std::vector<Addition> added_;
    bool permanent_ = false;
    int budget_ = 0;
};

}  // namespace thalweg
