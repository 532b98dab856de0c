#include "targets/gpu/maps/sizes.h"

#include "analysis/nests.h"
#include "targets/lengths.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

// These stand in for a length that only the data can tell. Inside a map it is that of a sparse row or the
// like.
constexpr int64_t guessed_row = 32;
constexpr int64_t guessed_array = 1'000'000;

// The steps of a counted loop are taken to share its largest array among them, a few times over.
Expr first_guess(const Box& box, const Survey& survey) {
    if (!box.axes.empty()) return guessed_row;
    const auto* steps = box.root.as<Loop>();
    if (steps == nullptr) return guessed_array;
    Expr largest = 0;
    std::unordered_set<Name> seen = box.effects.bound;
    for (const Memlet& memlet : box.effects.memlets) {
        if (seen.insert(memlet.container).second)
            largest = max(largest, product(survey.aliases.container(memlet.container).shape));
    }
    return largest * 4 / max(trip_count(*steps), 1);
}

class Measurer {
public:
    Measurer(const Box& box, const Survey& survey)
        : survey_(survey), lengths_({box.root}), guess_(first_guess(box, survey)) {
        width(box);
    }

    Sizes sizes{estimate(0), estimate(0), estimate(0)};

    void measure(const Block& block) {
        for (const Stmt& stmt : block) {
            if (is_parallel(stmt)) {
                sizes.widest = max(sizes.widest, width(Box::of(stmt, survey_)));
                sizes.heaviest = max(sizes.heaviest, work(stmt, guess_));
            } else if (!has_statement({stmt}, is_parallel)) {
                sizes.serial = max(sizes.serial, work(stmt, guess_));
            } else {
                runs_of(stmt, guess_);
                for_each_block(stmt, [&](const Block& inner) { measure(inner); });
            }
        }
    }

private:
    // How often the statement runs its blocks.
    Expr runs_of(const Stmt& stmt, Expr guess) {
        if (const auto* let = stmt.as<Let>()) lengths_.learn(*let);
        if (const auto* loop = stmt.as<Loop>()) return estimate(lengths_.enter(*loop, guess));
        return estimate(stmt.as<While>() != nullptr ? guess : Expr(1));
    }

    Expr width(const Box& box) {
        Expr total = estimate(1);
        for (const Axis& axis : box.axes) {
            for (const Stmt& stmt : axis.before) runs_of(stmt, guess_);
            total = total * runs_of(axis.map, guess_);
        }
        return total;
    }

    Expr work(const Stmt& stmt, Expr guess) {
        const Expr runs = runs_of(stmt, guess);
        if (!has_loop({stmt})) return estimate(total_cost({stmt}));
        Expr plain = estimate(own_cost(stmt) + 1);
        Expr looped;
        for_each_block(stmt, [&](const Block& block) {
            for (const Stmt& inner : block) {
                const Expr part = work(inner, is_parallel(stmt) ? Expr(guessed_row) : guess);
                Expr& sum = part.is(ExprKind::Constant) ? plain : looped;
                sum = sum ? sum + part : part;
            }
        });
        return runs * (looped ? looped + plain : plain);
    }

    const Survey& survey_;
    TypicalLengths lengths_;
    Expr guess_;
};

}  // namespace

Expr estimate(Expr count) {
    return cast(Scalar::F64, count);
}

Sizes Sizes::of(const Box& box, const Survey& survey) {
    Measurer measurer(box, survey);
    measurer.measure(box.body);
    return measurer.sizes;
}

}  // namespace thalweg::gpu
