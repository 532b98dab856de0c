#include "targets/gpu/maps/sizes.h"

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

// These stand in for a length that only the data can tell. Inside a map it is that of a sparse row or the like.
constexpr double guessed_row = 32;
constexpr double guessed_array = 1e6;

Expr real(double value) {
    return number(Scalar::F64, value);
}

class Measurer {
public:
    Measurer(const Box& box, const Survey& survey) : box_(box), survey_(survey) {
        for (const Axis& axis : box.axes) length(axis.loop(), true);
    }

    Sizes sizes{real(0), real(0), real(0)};

    void measure(const Block& block) {
        for (const Stmt& stmt : block) {
            const auto* loop = stmt.as<Loop>();
            if (is_parallel(stmt)) {
                Expr width = real(1);
                for (const Axis& axis : Box::of(stmt, survey_).axes)
                    width = width * length(axis.loop(), !box_.axes.empty());
                sizes.widest = max(sizes.widest, width);
                sizes.heaviest = max(sizes.heaviest, work(stmt, !box_.axes.empty()));
            } else if (!has_statement({stmt}, is_parallel)) {
                sizes.serial = max(sizes.serial, work(stmt, !box_.axes.empty()));
            } else {
                if (loop != nullptr) length(*loop, true);
                for_each_block(stmt, [&](const Block& inner) { measure(inner); });
            }
        }
    }

private:
    Expr length(const Loop& loop, bool is_in_map) {
        const Span& range = survey_.of(loop.index).range;
        const Expr begin = substitute(range.begin, middles_);
        const Expr span = Linear::of(substitute(range.end - range.begin, middles_)).expr();
        if (!is_invariant(span, box_.effects)) return real(is_in_map ? guessed_row : guessed_array);
        middles_[loop.index] = begin + (span / 2);
        return cast(Scalar::F64, max(span, 0) / loop.step);
    }

    Expr work(const Stmt& stmt, bool is_in_map) {
        const auto* loop = stmt.as<Loop>();
        Expr times = real(1);
        if (loop != nullptr) times = length(*loop, is_in_map);
        if (stmt.as<While>() != nullptr) times = real(is_in_map ? guessed_row : guessed_array);
        Expr each = real(own_cost(stmt) + 1);
        for_each_block(stmt, [&](const Block& block) {
            int plain = 0;
            for (const Stmt& inner : block) {
                if (has_loop({inner})) {
                    each = each + work(inner, is_in_map || is_parallel(stmt));
                } else {
                    plain += total_cost({inner});
                }
            }
            each = each + real(plain);
        });
        return times * each;
    }

    const Box& box_;
    const Survey& survey_;
    ExprMap middles_;
};

}  // namespace

Sizes Sizes::of(const Box& box, const Survey& survey) {
    Measurer measurer(box, survey);
    measurer.measure(box.body);
    return measurer.sizes;
}

}  // namespace thalweg::gpu
