#include "frontends/loops/arrays.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "frontends/loops/axes.h"
#include "ir/error.h"

namespace thalweg::c {
namespace {

constexpr size_t most_doubtful_samples = 4;

struct Member {
    const MemoryAccess* access;
    Interval bytes;  // that it may touch, both ends included
};

// Accesses that become one parameter.
using Cluster = std::vector<Member>;

int element_bytes(const MemoryAccess& access) {
    return size_of(access.place.scalar());
}

int64_t modulo(int64_t a, int64_t b) {
    return ((a % b) + b) % b;
}

int64_t phase_of(const MemoryAccess& access) {
    return modulo(Linear::of(access.bytes).offset, element_bytes(access));
}

bool is_written(const Cluster& cluster) {
    return std::ranges::any_of(cluster, [](const Member& member) { return member.access->writes; });
}

// By their ranges, or as different fields of one kind of record.
bool are_apart(const Member& a, const Member& b) {
    if (a.bytes.high < b.bytes.low || b.bytes.high < a.bytes.low) return true;
    const Linear first = Linear::of(a.access->bytes);
    const Linear second = Linear::of(b.access->bytes);
    int64_t record = 0;
    for (const Linear* form : {&first, &second}) {
        for (const Linear::Term& term : form->terms) record = std::gcd(record, term.coefficient);
    }
    if (record == 0) return false;
    const int64_t gap = modulo(second.offset - first.offset, record);
    return gap >= element_bytes(*a.access) && record - gap >= element_bytes(*b.access);
}

class Recovery {
public:
    Recovery(Lifted& lifted, const std::vector<std::string>& roots, Assumptions& assumptions,
             NameSource& names)
        : lifted_(lifted),
          roots_(roots),
          assumptions_(assumptions),
          facts_(assumptions.facts),
          names_(names) {}

    void run(const std::vector<MemoryAccess>& accesses) {
        std::map<std::tuple<size_t, int, int64_t>, Cluster> kinds;
        for (const MemoryAccess& access : accesses)
            kinds[{access.root, element_bytes(access), phase_of(access)}].push_back(
                {&access, range_of(access)});
        std::vector<Cluster> clusters;
        for (auto& [kind, members] : kinds) split_at_gaps(std::move(members), clusters);
        for (size_t i = 0; i < clusters.size(); i++) {
            for (size_t k = 0; k < i; k++) require_apart(clusters[k], clusters[i]);
            add_parameter(clusters[i]);
        }
        lifted_.function.body =
            rewrite(lifted_.function.body, [&](const Stmt& stmt) { return Block{placed(stmt)}; });
    }

private:
    [[noreturn]] void refuse_unbounded(const MemoryAccess& access) const {
        throw UserError("the elements of " + roots_[access.root] +
                            " that it reaches are not known before it runs, so overlap cannot be ruled out",
                        access.location);
    }

    Interval range_of(const MemoryAccess& access) const {
        const Expr least = access.domain.bound(access.bytes, End::Low);
        const Expr greatest = access.domain.bound(access.bytes, End::High);
        if (!least || !greatest) refuse_unbounded(access);
        return {facts_.range(least).low, facts_.range(greatest + (element_bytes(access) - 1)).high};
    }

    // The members of a struct are different arrays behind one pointer.
    void split_at_gaps(Cluster members, std::vector<Cluster>& clusters) const {
        std::ranges::stable_sort(members, {}, [](const Member& member) { return member.bytes.low; });
        std::optional<int64_t> reached;
        std::vector<Cluster> parts;
        for (const Member& member : members) {
            if (!reached || member.bytes.low > *reached) parts.emplace_back();
            parts.back().push_back(member);
            reached = std::max(reached.value_or(member.bytes.high), member.bytes.high);
        }
        // LLVM writes a[0][j] for a[i][j] where i is 0, which is still inside the box of the other rows.
        for (size_t i = 0; i < parts.size(); i++) {
            if (i > 0 && absorb(clusters.back(), parts[i])) continue;
            clusters.push_back(std::move(parts[i]));
        }
    }

    // Joins two clusters if that gives the box that one of them has.
    bool absorb(Cluster& first, const Cluster& second) const {
        const auto box_of = [&](const Cluster& cluster) {
            const std::optional<Axes> axes =
                recover_axes(offsets_of(cluster), is_written(cluster), assumptions_);
            return axes ? std::pair(axes->origin, axes->shape) : std::pair(Expr(), Exprs());
        };
        Cluster both = first;
        both.insert(both.end(), second.begin(), second.end());
        const auto box = box_of(both);
        if (!box.first || (box != box_of(first) && box != box_of(second))) return false;
        first = std::move(both);
        return true;
    }

    std::vector<Offset> offsets_of(const Cluster& cluster) const {
        std::vector<Offset> offsets;
        for (const Member& member : cluster)
            offsets.push_back({in_elements(*member.access), &member.access->domain});
        return offsets;
    }

    void require_apart(const Cluster& first, const Cluster& second) {
        const size_t root = first[0].access->root;
        if (root != second[0].access->root) return;
        for (const Member& a : first) {
            for (const Member& b : second) {
                if ((a.access->writes || b.access->writes) && !are_apart(a, b))
                    throw UserError(
                        "it uses the same memory of " + roots_[root] + " as types of different sizes",
                        b.access->location);
            }
        }
    }

    // A pitch in bytes must be a whole number of elements.
    Expr in_elements(const MemoryAccess& access) const {
        const int size = element_bytes(access);
        const Linear form = Linear::of(access.bytes);
        Expr total = (form.offset - phase_of(access)) / size;
        for (const Linear::Term& term : form.terms) {
            const int64_t common = std::gcd<int64_t>(term.coefficient, size);
            Exprs factors = factors_of(term.atom);
            if (common != size) {
                const auto fixed =
                    std::ranges::find_if(factors, [&](Expr part) { return assumptions_.is_fixed(part); });
                if (fixed == factors.end() || !assumptions_.assume(eq(*fixed % (size / common), 0)))
                    throw UserError("the elements of " + roots_[access.root] + " are not aligned",
                                    access.location);
                *fixed = *fixed / (size / common);
            }
            total = total + product(factors) * (term.coefficient / common);
        }
        return Linear::of(total).expr();
    }

    void add_parameter(const Cluster& cluster) {
        const MemoryAccess& first = *cluster[0].access;
        Scalar type = first.place.scalar();
        for (const Member& member : cluster) {
            if (is_float(member.access->place.scalar())) type = member.access->place.scalar();
        }
        const bool writes = is_written(cluster);
        const std::optional<Axes> axes = recover_axes(offsets_of(cluster), writes, assumptions_);
        if (!axes) refuse_unbounded(first);
        Expr is_sound = le(product(axes->shape), max_extent);
        for (const Expr extent : axes->shape) is_sound = le(1, extent) & is_sound;
        if (!assumptions_.assume(writes ? is_sound & axes->rows_are_apart : is_sound))
            throw UserError("the rows of " + roots_[first.root] + " run into each other", first.location);

        const Container array{names_.fresh(roots_[first.root]), type, axes->shape, axes->strides};
        std::vector<ArrayParameter>& parameters = lifted_.function.arrays;
        parameters.push_back({array, writes, static_cast<int>(parameters.size())});
        for (size_t i = 0; i < cluster.size(); i++)
            elements_[cluster[i].access->place] = array(axes->subscripts[i]);
        const Expr begin = facts_.simplify(axes->origin * size_of(type) + phase_of(first));
        const Expr end = facts_.simplify(begin + axes->reach() * size_of(type));
        lifted_.placements.push_back({first.root, begin, end, known_end(cluster, End::Low, end),
                                      known_end(cluster, End::High, begin), first.root});
    }

    // The furthest that the loops surely reach toward `end`, or `otherwise`.
    Expr known_end(const Cluster& cluster, End end, Expr otherwise) const {
        const auto further = [&](Expr a, Expr b) {
            return facts_.simplify(end == End::High ? max(a, b) : min(a, b));
        };
        Expr sure;
        Exprs doubtful;
        for (const Member& member : cluster) {
            for (const Domain::Sample& sample : member.access->domain.samples(member.access->bytes, end)) {
                const Expr reached = sample.value + (end == End::High ? element_bytes(*member.access) : 0);
                if (is_true(sample.is_reached)) {
                    sure = sure ? further(sure, reached) : reached;
                } else if (doubtful.size() < most_doubtful_samples) {
                    doubtful.push_back(select(sample.is_reached, reached, otherwise));
                }
            }
        }
        return std::accumulate(doubtful.begin(), doubtful.end(), sure ? sure : otherwise, further);
    }

    Stmt placed(const Stmt& stmt) const {
        const auto as = [](Expr value, Type type) { return apply(Op::Bitcast, {value}, type); };
        if (const auto* let = stmt.as<Let>(); let != nullptr && elements_.contains(let->value))
            return stmt.with(Let{let->variable, as(elements_.at(let->value), let->variable.type())});
        const auto* store = stmt.as<Tasklet>();
        if (store == nullptr || !elements_.contains(store->targets[0])) return stmt;
        const Expr target = elements_.at(store->targets[0]);
        return stmt.with(Tasklet{{target}, {as(store->values[0], target.type())}});
    }

    Lifted& lifted_;
    const std::vector<std::string>& roots_;
    Assumptions& assumptions_;
    const Facts& facts_;
    NameSource& names_;
    ExprMap elements_;
};

}  // namespace

void recover_arrays(Lifted& lifted, const std::vector<MemoryAccess>& accesses,
                    const std::vector<std::string>& roots, Assumptions& assumptions, NameSource& names) {
    Recovery(lifted, roots, assumptions, names).run(accesses);
}

}  // namespace thalweg::c
