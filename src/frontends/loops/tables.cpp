#include "frontends/loops/tables.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "passes/row_tables.h"

namespace thalweg::c {
namespace {

// Constant subscripts that differ by so much are taken to be in different members of a struct.
constexpr int64_t widest_gap = 32;

class Recovery {
public:
    Recovery(const std::vector<Route>& routes, Assumptions& assumptions)
        : routes_(routes), assumptions_(assumptions) {}

    // Adds the tables that the members of `above` go on to.
    bool descend(const Tables& above, std::vector<Tables>& found) const {
        const size_t depth = above.levels.size();
        if (depth == routes_[0].path.size()) {
            found.push_back(above);
            return true;
        }
        const auto form = [&](size_t member) {
            return Linear::of(routes_[above.members[member]].path[depth]);
        };
        int64_t step = 0;
        for (size_t member = 0; member < above.members.size(); member++) {
            for (const Linear::Term& term : form(member).terms) step = std::gcd(step, term.coefficient);
        }
        std::multimap<std::pair<int64_t, int64_t>, size_t> sorted;
        for (size_t member = 0; member < above.members.size(); member++) {
            const int64_t offset = form(member).offset;
            sorted.emplace(std::pair(step == 0 ? offset : ((offset % step) + step) % step, offset), member);
        }
        for (auto next = sorted.begin(); next != sorted.end();) {
            const int64_t phase = next->first.first;
            Tables part{{}, above.levels, above.shape, {}, {}};
            for (int64_t reached = next->first.second; next != sorted.end() && next->first.first == phase &&
                                                       next->first.second - reached <= widest_gap * step;
                 next++) {
                reached = next->first.second;
                part.members.push_back(above.members[next->second]);
                part.subscripts.push_back(above.subscripts[next->second]);
            }
            if (!add_level(part, step, phase) || !descend(part, found)) return false;
        }
        return true;
    }

private:
    bool add_level(Tables& tables, int64_t step, int64_t phase) const {
        const Facts& facts = assumptions_.facts;
        if (step == 0) {
            tables.levels.push_back({phase, 0, 1});
            return true;
        }
        Exprs positions;
        Expr low;
        Expr high;
        for (const size_t member : tables.members) {
            Linear form = Linear::of(routes_[member].path[tables.levels.size()] - phase);
            form.offset /= step;
            for (Linear::Term& term : form.terms) term.coefficient /= step;
            positions.push_back(form.expr());
            const Expr least = routes_[member].domain->bound(positions.back(), End::Low);
            const Expr greatest = routes_[member].domain->bound(positions.back(), End::High);
            if (!least || !greatest) return false;
            low = low ? facts.simplify(min(low, least)) : least;
            high = high ? facts.simplify(max(high, greatest)) : greatest;
        }
        tables.shape.push_back(facts.simplify(high - low + 1));
        tables.levels.push_back({facts.simplify((low * step) + phase), step, tables.shape.back()});
        for (size_t i = 0; i < positions.size(); i++)
            tables.subscripts[i].push_back(facts.simplify(positions[i] - low));
        return assumptions_.assume(le(1, tables.shape.back()));
    }

    const std::vector<Route>& routes_;
    Assumptions& assumptions_;
};

}  // namespace

bool Tables::trust(size_t member, const Route& route, Expr beyond) {
    if (!route.domain->is_box()) return false;
    std::vector<TableLevel> trusted = levels;
    size_t axis = 0;
    for (TableLevel& level : trusted) {
        level.known_end = 1;
        if (level.step == 0) continue;
        const Expr subscript = subscripts[member][axis++];
        int moving = 0;
        for (const Domain::Counter& loop : route.domain->loops()) {
            if (!contains(subscript, loop.index)) continue;
            const int64_t rise =
                as_integer(slope(subscript, loop.index) ? slope(subscript, loop.index) : 0).value_or(0);
            if ((rise != 1 && rise != -1) || moving++ > 0 || contains(beyond, loop.index)) return false;
        }
        const std::vector<Domain::Sample> low = route.domain->samples(subscript, End::Low);
        const std::vector<Domain::Sample> high = route.domain->samples(subscript, End::High);
        if (low.empty() || high.empty() || !is_true(low.back().is_reached) ||
            !is_true(high.back().is_reached))
            return false;
        level.known_begin = low.back().value;
        level.known_end = high.back().value + 1;
        beyond = max(beyond, subscript);
    }
    levels = trusted;
    return true;
}

std::optional<std::vector<Tables>> recover_tables(const std::vector<Route>& routes,
                                                  Assumptions& assumptions) {
    Tables all{std::vector<size_t>(routes.size()), {}, {}, {}, std::vector<Exprs>(routes.size())};
    std::iota(all.members.begin(), all.members.end(), 0);
    std::vector<Tables> found;
    if (!Recovery(routes, assumptions).descend(all, found)) return std::nullopt;
    for (Tables& tables : found) {
        for (auto extent = tables.shape.begin(); extent != tables.shape.end(); extent++)
            tables.strides.push_back(product({extent + 1, tables.shape.end()}) * row_gap());
    }
    return found;
}

}  // namespace thalweg::c
