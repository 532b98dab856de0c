#include "frontends/loops/arrays.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "frontends/loops/axes.h"
#include "frontends/loops/members.h"
#include "frontends/loops/scans.h"
#include "frontends/loops/tables.h"
#include "ir/builder.h"
#include "ir/error.h"

namespace thalweg::c {
namespace {

constexpr size_t most_doubtful_samples = 4;
constexpr int64_t largest_stack_array = 4096;  // in bytes
constexpr int64_t largest_scratch = 16 << 20;  // in bytes
constexpr int64_t largest_guessed_record = 8;  // in bytes, of a table that any byte may index

struct Member {
    const MemoryAccess* access;
    Interval bytes;            // that it may touch, both ends included
    bool is_anywhere = false;  // in its variable, for all that is known
};

// Accesses that become one parameter.
using Cluster = std::vector<Member>;

int element_bytes(const MemoryAccess& access) {
    return size_of(access.place.scalar());
}

Exprs joined(Exprs first, const Exprs& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

int64_t modulo(int64_t a, int64_t b) {
    return ((a % b) + b) % b;
}

int64_t phase_of(const MemoryAccess& access) {
    return modulo(Linear::of(access.address.bytes).offset, element_bytes(access));
}

// Of a choice among constants, as between two members. Null if it is something else, or has a remainder.
Expr divide_choice(Expr value, int64_t divisor) {
    if (const auto known = as_integer(value)) return *known % divisor == 0 ? Expr(*known / divisor) : Expr();
    const Expr then = value.is(Op::Select) ? divide_choice(value.operand(1), divisor) : Expr();
    const Expr otherwise = then ? divide_choice(value.operand(2), divisor) : Expr();
    return otherwise ? select(value.operand(0), then, otherwise) : Expr();
}

bool is_written(const Cluster& cluster) {
    return std::ranges::any_of(cluster, [](const Member& member) { return member.access->writes; });
}

bool are_apart(const Member& a, const Member& b) {
    return a.bytes.high < b.bytes.low || b.bytes.high < a.bytes.low ||
           are_different_fields(*a.access, *b.access);
}

class Recovery {
public:
    Recovery(Lifted& lifted, const Memory& memory, Assumptions& assumptions, NameSource& names)
        : lifted_(lifted),
          memory_(memory),
          assumptions_(assumptions),
          facts_(assumptions.facts),
          names_(names) {}

    Accesses run() {
        std::map<std::pair<size_t, size_t>, Accesses> by_root;
        Accesses unbounded;
        for (const MemoryAccess& access : memory_.accesses) {
            if (access.writes && access.address.pointer)
                throw UserError(
                    "it writes through a pointer that changes in ways that are not known before it runs",
                    access.location);
            (is_unbounded_read(access) ? unbounded
                                       : by_root[{access.address.root, access.address.path.size()}])
                .push_back(&access);
        }
        // Rows that go with such reads are more likely lists of any length than a matrix.
        if (!unbounded.empty() && !memory_.claims.empty())
            throw UnknownPointer("it reads lists at addresses that come from data", unbounded[0]->location);
        for (const auto& [key, accesses] : by_root) {
            if (key.second > 0) {
                add_rows(accesses);
            } else if (memory_.roots[key.first].birth) {
                add_arrays(accesses);
            } else {
                for (const Accesses& member : guess_members(accesses, assumptions_)) add_arrays(member);
            }
        }
        for (const TableClaim& claim : memory_.claims) add_test(claim);
        lifted_.function.body = rewrite(lifted_.function.body, [&](const Stmt& stmt) {
            const auto born = declarations_.find(stmt->label);
            return born != declarations_.end() ? born->second : Block{placed(stmt)};
        });
        return unbounded;
    }

private:
    const Root& root_of(const MemoryAccess& access) const { return memory_.roots[access.address.root]; }
    const std::string& name_of(const MemoryAccess& access) const { return root_of(access).name; }

    static bool has_datum(const MemoryAccess& access, Expr value) {
        return contains(value, [&](Expr part) { return access.domain.is_datum(part); });
    }

    // Whether it is best checked as it runs. The type of a subscript is a poor guide to the size of a table.
    bool is_unbounded_read(const MemoryAccess& access) const {
        if (access.address.pointer) return true;
        const auto writes_it = [&](const MemoryAccess& other) {
            return other.writes && other.address.root == access.address.root &&
                   !are_different_fields(access, other);
        };
        if (!access.address.path.empty() || root_of(access).object_bytes > 0 || root_of(access).birth ||
            std::ranges::any_of(memory_.accesses, writes_it))
            return false;
        const auto is_guess = [&](const Linear::Term& term) {
            const Interval range = assumptions_.range(term.atom);
            return has_datum(access, term.atom) && !assumptions_.limits(term.atom).first && range.low >= 0 &&
                   (range.high == UINT16_MAX ||
                    (range.high == UINT8_MAX && std::abs(term.coefficient) > largest_guessed_record));
        };
        const auto has_guess = [&](const Linear::Term& term) {
            return std::ranges::any_of(factors_of(term.atom), [&](Expr factor) {
                return is_guess({factor, factor == term.atom ? term.coefficient : max_extent});
            });
        };
        return !access.domain.bound(access.address.bytes, End::Low) ||
               !access.domain.bound(access.address.bytes, End::High) ||
               (can_check_ && std::ranges::any_of(Linear::of(access.address.bytes).terms, has_guess));
    }

    Member member_for(const MemoryAccess& access) const {
        const int64_t object = access.address.path.empty() ? root_of(access).object_bytes : 0;
        const Member anywhere{&access, {0, object - 1}, true};
        const Expr least = access.domain.bound(access.address.bytes, End::Low);
        const Expr greatest = access.domain.bound(access.address.bytes, End::High);
        if ((!least || !greatest) && object == 0) refuse_unbounded(access, memory_);
        if (!least || !greatest) return anywhere;
        const Interval bytes{facts_.range(least).low,
                             facts_.range(greatest + (element_bytes(access) - 1)).high};
        const bool may_stray =
            object > 0 && (bytes.low < 0 || bytes.high >= object) && has_datum(access, access.address.bytes);
        return may_stray ? anywhere : Member{&access, bytes};
    }

    void add_arrays(const Accesses& accesses) {
        std::map<std::pair<int, int64_t>, Accesses> kinds;
        for (const MemoryAccess* access : accesses)
            kinds[{element_bytes(*access), phase_of(*access)}].push_back(access);
        std::vector<Cluster> clusters;
        for (const auto& [kind, alike] : kinds) {
            const auto is_anywhere = [&](const MemoryAccess* access) {
                return member_for(*access).is_anywhere;
            };
            const bool is_whole = std::ranges::any_of(alike, is_anywhere);
            for (const Accesses& part :
                 is_whole ? std::vector<Accesses>{alike} : find_parts(alike, assumptions_)) {
                Cluster members;
                for (const MemoryAccess* access : part) members.push_back(member_for(*access));
                split_at_gaps(std::move(members), clusters);
            }
        }
        for (size_t i = 0; i < clusters.size(); i++) {
            for (size_t k = 0; k < i; k++) require_apart(clusters[k], clusters[i]);
            add_array(clusters[i]);
        }
        group_++;
    }

    // Reading and probing the tables takes about as long as so many operations do.
    void charge(const Tables& tables) {
        constexpr int64_t work_per_row = 120;
        constexpr int64_t work_per_table = 20'000;
        const Expr cost = (product(tables.shape) * work_per_row) + work_per_table;
        if (!needs_scan(lifted_, cost)) lifted_.work = Linear::of(lifted_.work - cost).expr();
        require_dense(cost);
    }

    // A few scattered subscripts must not make the entry look over a vast array.
    void require_dense(Expr cost) const {
        constexpr int64_t slack = 1 << 17;
        if (needs_scan(lifted_, cost)) assumptions_.assume(le(cost, work_ + slack));
    }

    std::vector<Tables> tables_for(const std::vector<Route>& routes, size_t root, Location location) {
        const std::string& name = memory_.roots[root].name;
        if (memory_.roots[root].birth) throw UserError("it keeps pointers in " + name, location);
        if (routes[0].path.size() > most_table_levels)
            throw UnknownPointer("it follows too many pointers from " + name, location);
        const std::optional<std::vector<Tables>> found = recover_tables(routes, assumptions_);
        if (!found)
            throw UnknownPointer("the rows of " + name + " that it reaches are not known before it runs",
                                 location);
        for (const Tables& tables : *found) charge(tables);
        return *found;
    }

    void add_rows(const Accesses& accesses) {
        std::vector<Route> routes;
        for (const MemoryAccess* access : accesses) routes.push_back({access->address.path, &access->domain});
        for (Tables& tables : tables_for(routes, accesses[0]->address.root, accesses[0]->location)) {
            Cluster cluster;
            for (const size_t member : tables.members) cluster.push_back(member_for(*accesses[member]));
            const MemoryAccess& first = *cluster[0].access;
            for (const Member& member : cluster) {
                if (element_bytes(*member.access) != element_bytes(first) ||
                    phase_of(*member.access) != phase_of(first))
                    throw UnknownPointer("the rows of " + name_of(first) + " have types of different sizes",
                                         member.access->location);
            }
            // The entry has less to probe if some access is known to cross all its rows.
            Cluster sure;
            for (size_t i = 0; i < cluster.size(); i++) {
                Tables trial = tables;
                if (!trial.trust(i, routes[tables.members[i]], cluster[i].access->address.bytes)) continue;
                if (sure.empty()) tables = trial;
                const auto ends = [](const TableLevel& level) {
                    return std::pair(level.known_begin, level.known_end);
                };
                if (std::ranges::equal(trial.levels, tables.levels, {}, ends, ends))
                    sure.push_back(cluster[i]);
            }
            add_array(cluster, tables, sure);
            group_++;
        }
    }

    void add_test(const TableClaim& claim) {
        Route route{claim.address.path, &claim.domain};
        route.path.push_back(claim.address.bytes);
        Tables tables = tables_for({route}, claim.address.root, claim.location)[0];
        tables.trust(0, route, 0);
        lifted_.table_tests.push_back({claim.address.root, tables.levels, claim.entry, claim.expected});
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
            offsets.push_back({in_elements(*member.access, memory_, assumptions_), &member.access->domain});
        return offsets;
    }

    void require_apart(const Cluster& first, const Cluster& second) {
        const auto kind = [](const Cluster& cluster) {
            return std::pair(element_bytes(*cluster[0].access), phase_of(*cluster[0].access));
        };
        if (kind(first) == kind(second)) return;
        for (const Member& a : first) {
            for (const Member& b : second) {
                if ((a.access->writes || b.access->writes) && !are_apart(a, b))
                    throw UserError(
                        "it uses the same memory of " + name_of(*a.access) + " as types of different sizes",
                        b.access->location);
            }
        }
    }

    // A subscript that comes from data may be that of any element of its variable.
    Axes whole_object(const Cluster& cluster) const {
        const MemoryAccess& first = *cluster[0].access;
        const int64_t count = (root_of(first).object_bytes - phase_of(first)) / element_bytes(first);
        Axes axes{0, {count}, {1}, {}, boolean(true)};
        for (const Offset& offset : offsets_of(cluster)) axes.subscripts.push_back({offset.elements});
        return axes;
    }

    Axes axes_of(const Cluster& cluster, const Tables& tables) const {
        const MemoryAccess& first = *cluster[0].access;
        const bool writes = is_written(cluster);
        const std::optional<Axes> axes =
            std::ranges::any_of(cluster, &Member::is_anywhere)
                ? whole_object(cluster)
                : recover_axes(offsets_of(cluster), writes, assumptions_, !tables.levels.empty());
        if (!axes) refuse_unbounded(first, memory_);
        Expr is_sound = le(product(tables.shape) * product(axes->shape), max_extent);
        for (const Expr extent : axes->shape) is_sound = le(1, extent) & is_sound;
        if (!assumptions_.assume(writes ? is_sound & axes->rows_are_apart : is_sound))
            throw UserError("the rows of " + name_of(first) + " run into each other", first.location);
        return *axes;
    }

    // `sure` has the members that are known to run in each row that the tables say is reached.
    void add_array(const Cluster& cluster, const Tables& tables = {}, const Cluster& sure = {}) {
        const MemoryAccess& first = *cluster[0].access;
        const Root& root = root_of(first);
        Scalar type = first.place.scalar();
        for (const Member& member : cluster) {
            if (is_float(member.access->place.scalar())) type = member.access->place.scalar();
        }
        const Axes axes = axes_of(cluster, tables);
        require_dense(axes.reach());
        Container array{names_.fresh(root.name), type, joined(tables.shape, axes.shape),
                        joined(tables.strides, axes.strides)};
        const bool is_flat = tables.levels.empty();
        for (size_t i = 0; i < cluster.size(); i++)
            elements_[cluster[i].access->place] =
                array(joined(is_flat ? Exprs() : tables.subscripts[i], axes.subscripts[i]));
        if (root.birth) {
            // The source would throw if there were no room, where a kernel could only abort.
            if (!assumptions_.assume(le(product(array.shape), largest_scratch / size_of(type))))
                throw UserError("each iteration allocates too much", first.location);
            array.strides = dense_strides(array.shape);
            if (as_integer(product(array.shape)).value_or(max_extent) * size_of(type) <= largest_stack_array)
                array.space = Space::Stack;
            declarations_[root.birth].emplace_back(
                StmtNode{Declare{array}, first.location, names_.fresh("s")});
            return;
        }
        std::vector<ArrayParameter>& parameters = lifted_.function.arrays;
        parameters.push_back({array, is_written(cluster), static_cast<int>(parameters.size())});
        const Expr begin = facts_.simplify(axes.origin * size_of(type) + phase_of(first));
        const Expr end = facts_.simplify(begin + axes.reach() * size_of(type));
        Placement placement{first.address.root, begin, end, 0, root.object_bytes, group_, tables.levels};
        if (!is_flat || root.object_bytes == 0) {
            placement.known_begin = known_end(is_flat ? cluster : sure, End::Low, end);
            placement.known_end = known_end(is_flat ? cluster : sure, End::High, begin);
        }
        lifted_.placements.push_back(placement);
    }

    // The furthest that the loops surely reach toward `end`, or `otherwise`.
    Expr known_end(const Cluster& cluster, End end, Expr otherwise) const {
        const auto further = [&](Expr a, Expr b) {
            return facts_.simplify(end == End::High ? max(a, b) : min(a, b));
        };
        Expr sure;
        Exprs doubtful;
        for (const Member& member : cluster) {
            for (const Domain::Sample& sample :
                 member.access->domain.samples(member.access->address.bytes, end)) {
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
    const Memory& memory_;
    Assumptions& assumptions_;
    const Facts& facts_;
    NameSource& names_;
    ExprMap elements_;
    std::unordered_map<Name, Block> declarations_;  // by Root::birth
    size_t group_ = 0;
    bool can_check_ =
        memory_.claims.empty() && std::ranges::all_of(memory_.accesses, [](const MemoryAccess& access) {
            return !access.writes || access.address.path.empty();
        });
    Expr work_ = lifted_.work;  // before the entry's own is taken off
};

}  // namespace

bool are_different_fields(const MemoryAccess& a, const MemoryAccess& b) {
    if (a.address.root != b.address.root || a.address.path != b.address.path || a.address.pointer ||
        b.address.pointer)
        return false;
    const Linear first = Linear::of(a.address.bytes);
    const Linear second = Linear::of(b.address.bytes);
    int64_t record = 0;
    for (const Linear* form : {&first, &second}) {
        for (const Linear::Term& term : form->terms) record = std::gcd(record, term.coefficient);
    }
    if (record == 0) return false;
    const int64_t gap = modulo(second.offset - first.offset, record);
    return gap >= element_bytes(a) && record - gap >= element_bytes(b);
}

void refuse_unbounded(const MemoryAccess& access, const Memory& memory) {
    const std::string reason =
        "the elements of " + memory.roots[access.address.root].name +
        " that it reaches are not known before it runs, so overlap cannot be ruled out";
    if (!access.writes && !access.address.path.empty()) throw UnknownPointer(reason, access.location);
    throw UserError(reason, access.location);
}

void refuse_unaligned(const MemoryAccess& access, const Memory& memory) {
    throw UserError("the elements of " + memory.roots[access.address.root].name + " are not aligned",
                    access.location);
}

Expr in_elements(const MemoryAccess& access, const Memory& memory, Assumptions& assumptions) {
    const int size = element_bytes(access);
    const Linear form = Linear::of(access.address.bytes);
    Expr total = (form.offset - phase_of(access)) / size;
    for (const Linear::Term& term : form.terms) {
        const int64_t common = std::gcd<int64_t>(term.coefficient, size);
        Exprs factors = factors_of(term.atom);
        if (const Expr part = common != size ? divide_choice(term.atom, size / common) : Expr()) {
            factors = {part};
        } else if (common != size) {
            const auto fixed =
                std::ranges::find_if(factors, [&](Expr part) { return assumptions.is_fixed(part); });
            if (fixed == factors.end() || !assumptions.assume(eq(*fixed % (size / common), 0)))
                refuse_unaligned(access, memory);
            *fixed = *fixed / (size / common);
        }
        total = total + product(factors) * (term.coefficient / common);
    }
    return Linear::of(total).expr();
}

Accesses recover_arrays(Lifted& lifted, Memory& memory, Assumptions& assumptions, NameSource& names) {
    Recovery recovery(lifted, memory, assumptions, names);
    bound_by_scans(lifted, memory, assumptions, names);
    return recovery.run();
}

}  // namespace thalweg::c
