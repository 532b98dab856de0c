#include "schedule/turns.h"

#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/diagonals.h"

namespace thalweg::schedule {
namespace {

// With 2 * index + parity named by `index` itself. Nothing if the index is used in another way.
std::optional<Block> by_turns(const Block& half, Expr index, int64_t parity) {
    bool fits = true;
    ExprMap done;
    const std::function<Expr(Expr)> change = [&](Expr expr) {
        if (const auto found = done.find(expr); found != done.end()) return found->second;
        if (expr.type() != Scalar::I64 || expr->loads || !contains(expr, index))
            return done[expr] = map_operands(expr, change);
        const int64_t factor = Linear::of(expr).coefficient(index);
        const Expr rest = Linear::of(expr - (index * factor)).expr();
        fits = fits && factor % 2 == 0 && !contains(rest, index);
        return done[expr] = Linear::of(rest + ((index - parity) * (factor / 2))).expr();
    };
    const Block result = rewrite(half, [&](const Stmt& stmt) { return Block{map_exprs(stmt, change)}; });
    return fits ? std::optional(result) : std::nullopt;
}

Name bound_by(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) return let->variable->name;
    return name_of(stmt) ? name_of(stmt)->name : Name();
}

// All that tells apart statements that are straight, or loops over such.
Exprs parts_of(const Stmt& stmt) {
    Exprs parts{static_cast<int64_t>(stmt->content.index())};
    for_each_expr(stmt, [&](Expr expr) {
        parts.push_back(
            transform(expr, [](Expr part) { return part.is(ExprKind::Load) ? canonical_load(part) : part; }));
    });
    for_each_block(stmt, [&](const Block& inner) { parts.emplace_back(std::ssize(inner)); });
    if (const auto* loop = stmt.as<Loop>()) parts.emplace_back(loop->step);
    if (const auto* tasklet = stmt.as<Tasklet>(); tasklet != nullptr && tasklet->combiner)
        std::ranges::copy(tasklet->combiner->result, std::back_inserter(parts));
    return parts;
}

Block flattened(const Block& block) {
    Block all;
    walk(block, [&](const Stmt& stmt) { all.push_back(stmt); });
    return all;
}

bool are_alike(const Block& first, const Block& second, std::unordered_map<Name, Name> names) {
    const Block mine = flattened(first);
    const Block theirs = flattened(second);
    if (mine.size() != theirs.size()) return false;
    for (size_t i = 0; i < mine.size(); i++) {
        if (bound_by(mine[i]) && bound_by(theirs[i])) names[bound_by(theirs[i])] = bound_by(mine[i]);
    }
    return std::ranges::equal(mine, flattened(rename(second, names)), {}, parts_of, parts_of);
}

Name first_written_array(const Block& block) {
    for (const Memlet& memlet : effects_of(block).memlets) {
        if (memlet.writes() && memlet.element && !memlet.element->operands.empty()) return memlet.container;
    }
    return {};
}

}  // namespace

std::optional<Turns> turns_of(const Loop& pairs, Facts& facts) {
    const auto opened = [](const Stmt& stmt) {
        return stmt.as<Loop>() != nullptr ? stmt.as<Loop>()->body : Block{stmt};
    };
    if (pairs.body.size() < 2 || !is_straight(rewrite(pairs.body, opened)) ||
        !is_modest(pairs.begin * 2, facts) || !is_modest(pairs.end * 2, facts))
        return std::nullopt;
    Block body = with_plain_subscripts(pairs.body);
    auto middle = std::ssize(body) / 2;
    if (const auto* last = body.empty() ? nullptr : body.back().as<Branch>();
        last != nullptr && has_loop(last->then)) {
        const Facts::Scope scope(facts);
        facts.enter_loop(pairs.index, pairs.begin, pairs.end - 1);
        if (!last->otherwise.empty() || !facts.proves(last->condition)) return std::nullopt;
        const Block second = last->then;
        body.pop_back();
        middle = std::ssize(body);
        body.insert(body.end(), second.begin(), second.end());
    }
    const std::optional<Block> even = by_turns({body.begin(), body.begin() + middle}, pairs.index, 0);
    const std::optional<Block> odd = by_turns({body.begin() + middle, body.end()}, pairs.index, 1);
    if (!even || !odd) return std::nullopt;
    const Name written = first_written_array(*even);
    const Name other = first_written_array(*odd);
    const std::unordered_set<Name> own = effects_of(*even).bound;
    const auto is_borrowed = [&](Name name) { return own.contains(name); };
    if (!written || !other || written == other || std::ranges::any_of(effects_of(*odd).free, is_borrowed) ||
        !are_alike(*even, *odd, {{written, other}, {other, written}}))
        return std::nullopt;
    return Turns{{pairs.index, pairs.begin * 2, (pairs.end * 2) - 1, *even}, written, other};
}

}  // namespace thalweg::schedule
