// The one question behind every reordering: may these two sets of effects be swapped?
//
// The effects are those of statements at the point that the Surroundings describe, loops included.
// They may be the same statement's, with Orders to say which pairs of iterations change places.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/surroundings.h"

namespace thalweg {

enum class Relation : uint8_t { Equal, Less, Greater, Different };

// Considers only instances where the first side's value stands in this relation to the second's. Each is a
// loop's index, or a modest expression of indices such as `(i + 2 * t) / 32`.
struct Order {
    Expr first;
    Expr second;
    Relation relation = Relation::Different;
};

struct Obstacle {
    std::string reason;  // in the user's terms, such as "one reads A where another may write it"
    Name container;      // if one is at fault
};

// Unknown means that the integer solver ran out of its quota.
enum class Conflict : uint8_t { None, Possible, Unknown };

// A memlet and the variables that take a value of their own in each of its instances.
struct Instances {
    const Memlet& memlet;
    const std::unordered_set<Expr>& locals;
};

// Whether the two may touch the same element in a way that depends on their order.
Conflict conflict(const Instances& first, const Instances& second, Surroundings& surroundings,
                  const std::vector<Order>& orders = {});

// Considers memory alone, not errors, exits or scopes.
std::optional<Obstacle> why_not_commute(const Effects& first, const Effects& second,
                                        Surroundings& surroundings, const std::vector<Order>& orders = {});
// Whether `second`, which directly follows `first` in a block, could run before it instead.
std::optional<Obstacle> why_not_swap(const Effects& first, const Effects& second, Surroundings& surroundings,
                                     const std::vector<Order>& orders = {});
// Whether the Loop keeps the rules of a map.
std::optional<Obstacle> why_not_map(const Stmt& loop, Surroundings& surroundings);

// Whether the Loop's iterations could take turns at each statement of its body, inside the other loops.
std::optional<Obstacle> why_not_sink(const Stmt& loop, Surroundings& surroundings);

// Whether the iterations of a serial Loop with no loop in it meet, but may still share the lanes of a vector:
// each statement runs for all lanes before the next, and reads before it writes.
bool meets_only_forward(const Stmt& loop, Surroundings& surroundings);

// The name that the user gave a container.
std::string source_name(Name container);

}  // namespace thalweg
