#include "frontends/loops/members.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace thalweg::c {
namespace {

// Subscripts that differ by less than this are neighbours in one array.
constexpr int64_t least_member_bytes = 256;
constexpr int64_t least_member_rows = 8;
constexpr size_t most_compared_accesses = 64;

int64_t offset_of(const MemoryAccess* access) {
    return Linear::of(access->address.bytes).offset;
}

std::vector<Linear::Term> terms_of(const MemoryAccess& access, bool fixed, const Assumptions& assumptions) {
    std::vector<Linear::Term> terms = Linear::of(access.address.bytes).terms;
    std::erase_if(terms, [&](const Linear::Term& term) { return assumptions.is_fixed(term.atom) != fixed; });
    return terms;
}

}  // namespace

std::vector<Accesses> guess_members(Accesses accesses, const Assumptions& assumptions) {
    constexpr int64_t endless = int64_t{1} << 30;
    Accesses sorted = accesses;
    std::ranges::stable_sort(sorted, {}, offset_of);
    // As in u[k - 1000] + u[k + 1000].
    if (offset_of(sorted[0]) <= -least_member_bytes || offset_of(sorted.back()) > max_extent)
        return {accesses};
    std::vector<Accesses> members(1);
    int64_t longest_step = 0;
    int64_t reach = 0;
    for (const MemoryAccess* access : sorted) {
        int64_t own_step = 0;
        for (const Linear::Term& term : terms_of(*access, false, assumptions))
            own_step = std::max(own_step, std::abs(std::clamp(term.coefficient, -max_extent, max_extent)));
        const int64_t gap = members.back().empty() ? 0 : offset_of(access) - offset_of(members.back().back());
        longest_step = std::max(longest_step, own_step);
        if (reach > endless && gap >= std::max(least_member_bytes, least_member_rows * longest_step)) {
            members.emplace_back();
            longest_step = own_step;
        }
        members.back().push_back(access);
        const Expr greatest = access->domain.bound(access->address.bytes, End::High);
        if (greatest) reach = std::max(reach, assumptions.facts.range(greatest).high);
    }
    for (Accesses& member : members) std::ranges::sort(member);
    return members;
}

std::vector<Accesses> find_parts(const Accesses& accesses, const Assumptions& assumptions) {
    const auto starts_alike = [&](const MemoryAccess* access) {
        return terms_of(*access, true, assumptions) == terms_of(*accesses[0], true, assumptions);
    };
    if (accesses.size() > most_compared_accesses || std::ranges::all_of(accesses, starts_alike))
        return {accesses};
    Exprs lows;
    Exprs ends;
    for (const MemoryAccess* access : accesses) {
        const Expr greatest = access->domain.bound(access->address.bytes, End::High);
        lows.push_back(access->domain.bound(access->address.bytes, End::Low));
        if (!lows.back() || !greatest) return {accesses};
        ends.push_back(greatest + size_of(access->place.scalar()));
    }
    const auto precedes = [&](size_t a, size_t b) {
        return assumptions.facts.proves(le(0, Linear::of(lows[b] - ends[a]).expr()));
    };
    std::vector<size_t> part(accesses.size());
    std::iota(part.begin(), part.end(), 0);
    for (size_t i = 0; i < part.size(); i++) {
        for (size_t k = 0; k < i; k++) {
            if (part[i] != part[k] && !precedes(i, k) && !precedes(k, i))
                std::ranges::replace(part, size_t{part[i]}, size_t{part[k]});
        }
    }
    std::map<size_t, Accesses> parts;
    std::map<size_t, size_t> ranks;
    for (size_t i = 0; i < part.size(); i++) {
        parts[part[i]].push_back(accesses[i]);
        ranks[part[i]] = std::max(ranks[part[i]], terms_of(*accesses[i], false, assumptions).size());
    }
    // A row beside a matrix is better seen as one of its rows.
    std::vector<Accesses> found;
    for (const auto& [first, members] : parts) {
        if (ranks[first] != ranks.begin()->second || ranks[first] == 0) return {accesses};
        found.push_back(members);
    }
    return found;
}

}  // namespace thalweg::c
