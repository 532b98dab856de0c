#include "frontends/loops/scans.h"

#include <algorithm>
#include <numeric>

namespace thalweg::c {
namespace {

constexpr int64_t work_per_element = 30;

class Scanner {
public:
    Scanner(Lifted& lifted, const Memory& memory, Assumptions& assumptions, NameSource& names)
        : lifted_(lifted), memory_(memory), assumptions_(assumptions), names_(names) {
        walk(lifted.function.body, [&](const Stmt& stmt) {
            const auto* let = stmt.as<Let>();
            if (let == nullptr || !let->value.is(ExprKind::Load) || !is_signed(let->value.scalar())) return;
            const auto access = std::ranges::find(memory.accesses, let->value, &MemoryAccess::place);
            if (access != memory.accesses.end()) sources_[let->variable] = &*access;
        });
    }

    // A read that `can_be_checked` as it runs gets a scan only if that serves many of them.
    void bound(Expr& offset, const Domain& domain, bool can_be_checked = false) {
        const auto is_scanned = [&](Expr part) { return static_cast<bool>(assumptions_.limits(part).first); };
        if (!contains(offset, is_scanned) && domain.bound(offset, End::Low) &&
            domain.bound(offset, End::High))
            return;
        visit(offset, [&](Expr part) {
            const auto source = sources_.find(part);
            if (source == sources_.end() ||
                (can_be_checked && (is_used_once(*source->second, domain) || is_guarded(domain))))
                return;
            if (scan(part, *source->second)) sources_.erase(source);
        });
        // A sum of 32 bits can now be shown not to wrap, and then walks along with the index again.
        offset = transform(offset, [&](Expr part) {
            const Expr narrow = part.is(Op::Cast) && part.scalar() == Scalar::I64 ? part.operand(0) : part;
            const Expr sum = narrow != part && narrow.is(Op::Cast) ? narrow.operand(0) : narrow;
            if (sum == narrow || sum.scalar() != Scalar::I64 || !is_integer(narrow.scalar()) ||
                size_of(narrow.scalar()) != 4 || !contains(sum, is_scanned))
                return part;
            return domain.ensure(le(is_signed(narrow.scalar()) ? INT32_MIN : 0, sum) & le(sum, INT32_MAX))
                       ? sum
                       : part;
        });
    }

private:
    static bool is_used_once(const MemoryAccess& source, const Domain& use) {
        return std::ranges::all_of(use.loops(), [&](const Domain::Counter& loop) {
            return loop.index && contains(source.address.bytes, loop.index);
        });
    }

    // A test of data may be what keeps a neighbour inside its grid, and a scan would not know.
    static bool is_guarded(const Domain& use) {
        return std::ranges::any_of(use.conditions(), [&](Expr condition) {
            return contains(condition,
                            [&](Expr part) { return use.is_datum(part) && is_integer(part.scalar()); });
        });
    }

    bool scan(Expr datum, const MemoryAccess& source) {
        const Address& address = source.address;
        if (!address.path.empty() || address.pointer || memory_.roots[address.root].birth ||
            memory_.writes(address.root))
            return false;
        const Expr first = source.domain.bound(address.bytes, End::Low);
        const Expr last = source.domain.bound(address.bytes, End::High);
        if (!first || !last || needs_scan(lifted_, first) || needs_scan(lifted_, last)) return false;
        int64_t step = 0;
        for (const Linear::Term& term : Linear::of(address.bytes).terms)
            step = std::gcd(step, term.coefficient);
        const int bytes = size_of(datum.scalar());
        if (step == 0) step = bytes;
        // A bound that is not reached might lie between two elements.
        const auto is_element = [&](Expr end) {
            return assumptions_.assume(eq((end - Linear::of(address.bytes).offset) % step, 0));
        };
        if (!is_element(first) || !is_element(last)) return false;
        const auto is_same = [&](const Scan& other) {
            return other.root == address.root && other.first == first && other.last == last &&
                   other.step == step && other.bytes == bytes;
        };
        auto found = std::ranges::find_if(lifted_.scans, is_same);
        if (found == lifted_.scans.end()) {
            found = lifted_.scans.insert(
                found, {address.root, first, last, step, bytes, scalar("least"), scalar("greatest")});
            lifted_.work = Linear::of(lifted_.work - ((last - first) / step * work_per_element)).expr();
        }
        assumptions_.set_limits(datum, found->least, found->greatest);
        return true;
    }

    Expr scalar(const char* name) {
        const Expr made = variable(names_.fresh(name));
        assumptions_.add_scalar(made);
        return made;
    }

    Lifted& lifted_;
    const Memory& memory_;
    Assumptions& assumptions_;
    NameSource& names_;
    std::unordered_map<Expr, const MemoryAccess*> sources_;
};

}  // namespace

void bound_by_scans(Lifted& lifted, Memory& memory, Assumptions& assumptions, NameSource& names) {
    Scanner scanner(lifted, memory, assumptions, names);
    for (MemoryAccess& access : memory.accesses) {
        if (access.address.pointer) continue;
        for (Expr& step : access.address.path) scanner.bound(step, access.domain);
        if (!access.address.path.empty() || memory.roots[access.address.root].object_bytes == 0)
            scanner.bound(access.address.bytes, access.domain, !access.writes && access.address.path.empty());
    }
    for (TableClaim& claim : memory.claims) scanner.bound(claim.address.bytes, claim.domain);
}

bool needs_scan(const Lifted& lifted, Expr expr) {
    return std::ranges::any_of(lifted.scans, [&](const Scan& scan) {
        return contains(expr, scan.least) || contains(expr, scan.greatest);
    });
}

}  // namespace thalweg::c
