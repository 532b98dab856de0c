// The expressions of a map's body, for a vector of its iterations. widen.cpp does the statements.
#pragma once

#include <unordered_map>

#include "targets/cpu/widen.h"

namespace thalweg::cpu {

inline bool varies(Expr expr) {
    return expr.type().lanes > 1;
}

// Of two masks, either of which may be null for all lanes.
inline Expr both(Expr first, Expr second) {
    return first && second ? first & second : first ? first : second;
}

class WideValues {
public:
    // Cycles to move one lane between a vector and a scalar.
    static constexpr int lane_cost = 2;

    WideValues(const WidenRequest& request, WidenReport& report);

    Expr mask;                  // the lanes that run the statement at hand; null for all
    bool mask_is_dense = true;  // whether it lacks only lanes that are beyond the end or have failed
    // Whether what is being emitted must be skipped when no lane takes it: a scalar load might be out
    // of bounds then, and costly work is wasted.
    bool needs_a_lane = false;
    int weight = 1;  // how often the statement at hand is taken to run

    ExprMap bound;                               // variables
    std::unordered_map<Name, Expr> registers;    // of the body
    std::unordered_map<Name, Container> arrays;  // of the body, with a last axis for the lanes

    // Forgets what was computed, since memory or the mask may have changed.
    void start_statement() { done_.clear(); }
    void refuse(const std::string& reason);
    void spend(int cycles) { report_.cost += cycles * weight; }

    // A scalar if it is the same in every lane, and a ramp if it grows evenly.
    Expr value(Expr expr);
    // The element for every lane. It stays a scalar only if it is read, and the same for all.
    Expr element(Expr original, bool written);
    // `expr` as a vector that will really be held in registers.
    Expr vector(Expr expr);
    Expr ramp(Expr base, Expr step) const;
    void declare_array(Builder& b, Container array);

private:
    Expr affine(Op op, const Exprs& x) const;
    Expr narrow_ramp(Scalar type, Expr wide);
    bool goes_by_lane(Expr expr) const;
    void calm_idle_lanes(Expr expr, Exprs& x) const;
    Expr operation(Expr expr);
    int cost_of_moving(Expr element, const Container& container, bool written);
    Expr read(Expr expr);

    const WidenRequest& request_;
    WidenReport& report_;
    int lanes_;
    ExprMap done_;
    std::vector<std::pair<Expr, bool>> records_;  // the first field of each, and whether it is written
};

}  // namespace thalweg::cpu
