#include "targets/gpu/maps/failures.h"

#include <algorithm>
#include <limits>

namespace thalweg::gpu {
namespace {

constexpr int64_t never = std::numeric_limits<int64_t>::max();

}  // namespace

Failures::Failures(Builder& b, const Block& body, Expr workers) : b_(b), workers_(workers) {
    walk(body, [&](const Stmt& stmt) {
        if (stmt.as<Check>() == nullptr) return;
        checks_.push_back(stmt);
        details_ = std::max(details_, stmt.as<Check>()->details.size());
    });
    if (!any()) return;
    const Exprs shape{workers, static_cast<int64_t>(details_ + 1)};
    earliest_ = {b.names.fresh("earliest"), Scalar::I64};
    records_ = {b.names.fresh("failures"), Scalar::I64, shape, dense_strides(shape)};
    stop_ = b.names.fresh("stop");
}

void Failures::prepare() const {
    if (!any()) return;
    b_.emit(Declare{earliest_});
    b_.emit(Declare{records_});
    b_.store(earliest_(), never);
}

Block Failures::guard(const Block& body, Expr worker, Expr number, std::vector<Stmt>& atomic) const {
    if (!any()) return body;
    return b_.collect([&] {
        Exprs record;
        for (size_t i = 0; i <= details_; i++) {
            record.push_back(b_.declare_register(Scalar::I64, "failure"));
            b_.store(record.back(), -1);
        }
        const Name checked = b_.names.fresh("checked");
        const auto lower = [&](const Stmt& stmt) {
            const auto* check = stmt.as<Check>();
            if (check == nullptr) return Block{stmt};
            Exprs values{std::ranges::find(checks_, stmt) - checks_.begin()};
            values.insert(values.end(), check->details.begin(), check->details.end());
            const Exprs places(record.begin(), record.begin() + static_cast<ptrdiff_t>(values.size()));
            return Block{stmt.with(
                Branch{~check->condition, {stmt.with(Tasklet{places, values}), stmt.with(Exit{checked})}})};
        };
        b_.emit(Sequence{rewrite(body, lower)}, checked);
        b_.branch(le(0, record[0]), [&] {
            for (size_t i = 0; i < record.size(); i++)
                b_.store(records_({worker, static_cast<int64_t>(i)}), record[i]);
            const Block note =
                b_.collect([&] { b_.update(earliest_(), number, combiner_of(Op::Min, Scalar::I64)); });
            atomic.push_back(note[0]);
            b_.append(note);
            b_.emit(Exit{stop_});
        });
    });
}

void Failures::stoppable(const Builder::Body& iterations) const {
    if (any()) {
        b_.emit(Sequence{b_.collect(iterations)}, stop_);
    } else {
        iterations();
    }
}

void Failures::raise() const {
    if (!any()) return;
    const Expr number = b_.let(earliest_(), "failed");
    b_.branch(lt(number, never), [&] {
        Exprs record;
        for (size_t i = 0; i <= details_; i++)
            record.push_back(b_.let(records_({number % workers_, static_cast<int64_t>(i)}), "failure"));
        for (size_t i = 0; i < checks_.size(); i++) {
            Check check = *checks_[i].as<Check>();
            check.condition = ne(record[0], static_cast<int64_t>(i));
            std::copy_n(record.begin() + 1, check.details.size(), check.details.begin());
            b_.append({checks_[i].with(check)});
        }
    });
}

}  // namespace thalweg::gpu
