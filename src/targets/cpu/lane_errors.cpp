#include "targets/cpu/lane_errors.h"

#include "targets/maps.h"

namespace thalweg::cpu {

LaneErrors::LaneErrors(Builder& b, const Block& body, int lanes)
    : b_(b), lanes_(lanes), numbers_(declare_on_stack(b, Scalar::U8, {lanes}, "errors")) {
    walk(body, [&](const Stmt& stmt) {
        while (stmt.as<Check>() != nullptr && details_.size() < stmt.as<Check>()->details.size())
            details_.push_back(declare_on_stack(b_, Scalar::I64, {lanes_}, "details"));
    });
}

Expr LaneErrors::each_lane(const Container& array, Expr mask) const {
    return load(array.name, {array.type.scalar, lanes_}, {apply(Op::Ramp, {0, 1}, {Scalar::I64, lanes_})},
                mask);
}

void LaneErrors::note(const Stmt& check, Expr failing, const Exprs& details) {
    checks_.push_back(check);
    b_.store(each_lane(numbers_, failing), integer({Scalar::U8, lanes_}, std::ssize(checks_)));
    for (size_t i = 0; i < details.size(); i++) b_.store(each_lane(details_[i], failing), details[i]);
}

void LaneErrors::raise(Expr failed) {
    b_.store(each_lane(numbers_, ~failed), integer({Scalar::U8, lanes_}, 0));
    b_.loop(0, lanes_, [&](Expr lane) {
        for (int64_t number = 0; number < std::ssize(checks_); number++) {
            Check check = *checks_[number].as<Check>();
            check.condition = ne(numbers_({lane}), integer(Scalar::U8, number + 1));
            for (size_t i = 0; i < check.details.size(); i++) check.details[i] = details_[i]({lane});
            b_.append({checks_[number].with(check)});
        }
    });
}

}  // namespace thalweg::cpu
