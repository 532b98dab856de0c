// The value of an expression, one lane at a time.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"
#include "reference/races.h"
#include "reference/storage.h"

namespace thalweg::reference {

using Lanes = std::vector<Constant>;

// What the names of one call stand for.
struct Frame {
    std::unordered_map<Name, Lanes> variables;
    std::unordered_map<Name, Storage> containers;

    Storage& storage(Name name);
};

// One element of a container, or none where a mask is off.
struct Place {
    const Storage* storage = nullptr;
    char* address = nullptr;

    explicit operator bool() const { return storage != nullptr; }
    Constant read() const;
    void write(const Constant& value) const;
    void record(RaceDetector& races, Access access) const;
};

// Remembers the values of large subexpressions, so use a fresh one after any write.
class Evaluator {
public:
    Evaluator(Frame& frame, RaceDetector& races) : frame_(frame), races_(races) {}

    // A scalar expression has its one value in every lane.
    Constant value(Expr expr, int lane = 0);
    int64_t integer(Expr expr, int lane = 0) { return value(expr, lane).integer; }
    std::vector<int64_t> integers(const Exprs& exprs, int lane = 0);
    Lanes lanes(Expr expr);
    Place place(Expr load, int lane);

private:
    Constant compute(Expr expr, int lane);
    Constant operate(Expr expr, int lane);

    Frame& frame_;
    RaceDetector& races_;
    std::map<int, std::unordered_map<Expr, Constant>> known_;  // by lane
};

}  // namespace thalweg::reference
