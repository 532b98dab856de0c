// What expressions come to once the sizes of a call are known. Nothing here makes a new expression, since
// those are never freed.
#pragma once

#include <limits>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"

namespace thalweg::blocks {

// The values of variables, and of the loads of registers.
using Known = std::unordered_map<Expr, Constant>;

std::optional<Constant> evaluate(Expr expr, const Known& known);

// Both are included. It is empty if they cross.
struct Bounds {
    int64_t low = std::numeric_limits<int64_t>::min();
    int64_t high = std::numeric_limits<int64_t>::max();

    bool is_single() const { return low == high; }
    bool operator==(const Bounds&) const = default;
};

// Interval arithmetic on i64 and bool. What is loaded, or may wrap, may be anything.
class Intervals {
public:
    explicit Intervals(const Known& known) : known_(&known) {}

    void set(Expr variable, Bounds bounds);
    Bounds of(Expr expr) const;
    // Whether single values of the expression's variables give it a single value, if it does not wrap.
    static bool is_exact(Expr expr);

private:
    Bounds of_operation(Expr expr) const;

    const Known* known_;
    std::vector<std::pair<Expr, Bounds>> variables_;
};

}  // namespace thalweg::blocks
