#include "frontends/loops/flat_loops.h"

#include <algorithm>

#include "analysis/nests.h"

namespace thalweg::c {
namespace {

constexpr int64_t shortest_row = 8;

size_t degree(const Linear::Term& term) {
    return term.atom == Expr(1) ? 0 : factors_of(term.atom).size();
}

// The greatest in an order that multiplication keeps.
Linear::Term leading_term(const Linear& form) {
    const auto rank = [](const Linear::Term& term) {
        std::vector<size_t> hashes;
        for (const Expr factor : factors_of(term.atom)) hashes.push_back(factor->hash);
        std::ranges::sort(hashes, std::greater());
        return std::pair(hashes.size(), hashes);
    };
    return form.terms.empty() ? Linear::Term{1, form.offset}
                              : *std::ranges::max_element(form.terms, {}, rank);
}

bool share_scalars(Expr a, Expr b) {
    return contains(a, [&](Expr part) { return part.is(ExprKind::Variable) && contains(b, part); });
}

class Splitter {
public:
    Splitter(const Loop& loop, Memory& memory, Assumptions& assumptions)
        : loop_(loop), memory_(memory), assumptions_(assumptions) {}

    // The new loops, outermost first, with the pitch of each; or none.
    std::vector<std::pair<Expr, Expr>> extents() {
        for (const MemoryAccess& access : memory_.accesses) {
            if (!contains(access.address.bytes, loop_.index)) continue;
            if (step_of(access, loop_.index) != Expr(1)) return {};
            add_pitches(access);
        }
        std::ranges::stable_sort(pitches_, std::greater(), [](Expr pitch) {
            const Linear::Term lead = leading_term(Linear::of(pitch));
            return std::pair(degree(lead), lead.coefficient);
        });
        std::vector<std::pair<Expr, Expr>> found;
        Expr length = loop_.end;
        for (const Expr pitch : pitches_) {
            Expr count = exact_quotient(length, pitch);
            if (!count && found.empty() && is_total_ &&
                assumptions_.assume(lt(0, pitch) & eq(length % pitch, 0)))
                count = length / pitch;
            if (!count || count == Expr(1) || !assumptions_.assume(lt(0, pitch))) continue;
            found.emplace_back(count, pitch);
            length = pitch;
        }
        if (!found.empty()) found.emplace_back(length, 1);
        return found;
    }

private:
    // In elements, or null.
    Expr step_of(const MemoryAccess& access, Expr index) const {
        const Expr bytes = slope(access.address.bytes, index);
        return bytes && assumptions_.is_fixed(bytes) ? exact_quotient(bytes, size_of(access.place.scalar()))
                                                     : Expr();
    }

    void add_pitches(const MemoryAccess& flat) {
        const auto is_index = [&](Expr part) {
            return part.is(ExprKind::Variable) && part != loop_.index && !assumptions_.is_fixed(part);
        };
        is_total_ = is_total_ && !contains(flat.address.bytes, is_index);
        for (const MemoryAccess& other : memory_.accesses) {
            if (other.address.root != flat.address.root ||
                other.address.path.size() != flat.address.path.size() ||
                other.place.scalar() != flat.place.scalar() || contains(other.address.bytes, loop_.index))
                continue;
            for (const Domain::Counter& loop : other.domain.loops()) {
                const Expr step = loop.index ? step_of(other, loop.index) : Expr();
                if (!step || step == Expr(0) || (loop.end == loop_.end && step == Expr(1))) continue;
                is_total_ =
                    is_total_ && !share_scalars(loop_.end, loop.end) && !share_scalars(loop_.end, step);
                const Linear::Term lead = leading_term(Linear::of(step));
                if (lead.coefficient >= (degree(lead) > 0 ? 1 : shortest_row) &&
                    std::ranges::count(pitches_, step) == 0)
                    pitches_.push_back(step);
            }
        }
    }

    const Loop& loop_;
    Memory& memory_;
    Assumptions& assumptions_;
    Exprs pitches_;
    // Whether the length is a number of its own, such as a vector's size, and so likely that of all the rows.
    bool is_total_ = !as_integer(loop_.end);
};

}  // namespace

Expr exact_quotient(Expr dividend, Expr divisor) {
    constexpr int most_terms = 8;
    const Linear::Term lead = leading_term(Linear::of(divisor));
    Expr quotient = 0;
    for (int i = 0; i < most_terms; i++) {
        const Linear::Term next = leading_term(Linear::of(dividend - (quotient * divisor)));
        if (next.coefficient == 0) return Linear::of(quotient).expr();
        if (next.coefficient % lead.coefficient != 0) break;
        Exprs factors = factors_of(next.atom);
        for (const Expr factor : degree(lead) > 0 ? factors_of(lead.atom) : Exprs()) {
            const auto found = std::ranges::find(factors, factor);
            if (found == factors.end()) return {};
            factors.erase(found);
        }
        quotient = quotient + (product(factors) * (next.coefficient / lead.coefficient));
    }
    return {};
}

Block split_flat_loops(const Block& body, Memory& memory, Assumptions& assumptions, NameSource& names) {
    return rewrite(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || loop->begin != Expr(0) || !assumptions.is_fixed(loop->end) ||
            has_loop(loop->body))
            return Block{stmt};
        std::vector<Domain::Counter> counters;
        Expr position = 0;
        for (const auto& [extent, pitch] : Splitter(*loop, memory, assumptions).extents()) {
            counters.push_back({variable(names.fresh("i")), 0, extent});
            position = Linear::of(position + (counters.back().index * pitch)).expr();
        }
        if (counters.empty()) return Block{stmt};
        for (MemoryAccess& access : memory.accesses) {
            const auto& loops = access.domain.loops();
            if (loops.empty() || loops.back().index != loop->index) continue;
            if (!access.domain.is_box()) access.domain = access.domain.uncertain();
            for (const Domain::Counter& counter : counters) access.domain = access.domain.inside(counter);
            for (Expr& step : access.address.path) step = substitute(step, {{loop->index, position}});
            access.address.bytes =
                Linear::of(substitute(access.address.bytes, {{loop->index, position}})).expr();
        }
        Block nest = substitute(loop->body, {{loop->index, position}});
        for (size_t depth = counters.size(); depth-- > 0;) {
            nest = {Stmt(StmtNode{Loop{counters[depth].index, 0, counters[depth].end, nest}, stmt->location,
                                  depth == 0 ? stmt->label : names.fresh("s")})};
        }
        return nest;
    });
}

}  // namespace thalweg::c
