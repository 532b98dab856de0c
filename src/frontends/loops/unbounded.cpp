#include "frontends/loops/unbounded.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "analysis/effects.h"
#include "analysis/nests.h"
#include "frontends/loops/arrays.h"
#include "frontends/loops/deferral.h"
#include "ir/builder.h"
#include "ir/error.h"
#include "schedule/lanes.h"

namespace thalweg::c {
namespace {

// Each costs a few operations for every pointer that is followed.
constexpr size_t most_written_arrays = 12;
// A loop's first and last iterations stand for all, which may double the subscripts to check.
constexpr size_t most_points = 8;
constexpr int64_t work_per_check = 2;

// Nothing is known of it, so no element can be shown to exist, and none is read that the source does not.
Expr unknown_extent() {
    static const Expr extent = variable(Name("unknown_extent"));
    return extent;
}

// Subscripts may be negative, and a copy would leave those out if that could be seen.
Expr unknown_zero() {
    static const Expr zero = variable(Name("unknown_zero"));
    return zero;
}

// The subscripts from one pointer that reach nothing which the loops write.
struct Window {
    Expr pointer;
    int size = 0;  // of an element
    Expr first;
    Expr count;
    Expr start;  // the pointer as a subscript of its parameter
};

// Subscripts that must lie in a window. All that lie between them then do too.
struct Demand {
    size_t window = 0;
    Exprs points;
};

// Leaves out a point that lies between two others.
void add_point(Exprs& points, Expr point) {
    const auto distance = [](Expr from, Expr to) { return as_integer(Linear::of(to - from).expr()); };
    const auto is_between = [&](Expr middle) {
        const auto lies = [&](int side) {
            return std::ranges::any_of(
                points, [&](Expr other) { return distance(middle, other).value_or(0) * side > 0; });
        };
        return lies(1) && lies(-1);
    };
    if (std::ranges::count(points, point) == 0) points.push_back(point);
    if (const auto middle = std::ranges::find_if(points, is_between); middle != points.end())
        points.erase(middle);
}

class Checker {
public:
    Checker(Lifted& lifted, Memory& memory, Assumptions& assumptions, NameSource& names)
        : lifted_(lifted), memory_(memory), assumptions_(assumptions), names_(names) {}

    void run(const Accesses& reads) {
        for (const MemoryAccess* read : reads) add(*read);
        Builder b(names_, lifted_.function.location);
        for (const Window& window : windows_) {
            if (!effects_.locals.contains(window.pointer)) define(b, window);
        }
        std::vector<Demand> none;
        b.append(checked(lifted_.function.body, nullptr, none));
        lifted_.function.body = b.finish();
        lifted_.function.scalars.insert(lifted_.function.scalars.end(), {unknown_extent(), unknown_zero()});
    }

private:
    struct Read {
        std::optional<size_t> window;
        Expr subscript;
        Expr element;
    };

    void find_written(Location location) {
        for (size_t i = 0; i < lifted_.placements.size(); i++) {
            const Placement& place = lifted_.placements[i];
            if (!lifted_.function.arrays[i].writable) continue;
            if (!place.levels.empty())
                throw UserError(
                    "it writes rows that lie anywhere, and reads at addresses that come from data", location);
            const Expr start = address_of(memory_.roots[place.root], names_);
            written_.push_back({start + place.begin, start + place.end});
        }
        if (lifted_.error_number) {
            lifted_.errno_address = variable(names_.fresh("errno"));
            lifted_.function.scalars.push_back(lifted_.errno_address);
            written_.push_back({lifted_.errno_address, lifted_.errno_address + int{sizeof(int)}});
        }
        if (written_.size() > most_written_arrays)
            throw UserError("it writes too many arrays to test addresses that come from data", location);
    }

    // Whether it needs no Check, because of its type or because it is in another allocation.
    bool is_apart_from_writes(const MemoryAccess& read) {
        if (read.address.pointer ||
            (lifted_.error_number && !memory_.roots[read.address.root].starts_allocation &&
             is_integer(read.place.scalar())))
            return false;
        Root& own = memory_.roots[read.address.root];
        std::set<size_t> others;
        for (const MemoryAccess& write : memory_.accesses) {
            const Root& root = memory_.roots[write.address.root];
            if (!write.writes || root.birth || are_different_fields(read, write) ||
                memory_.have_different_types(read, write))
                continue;
            if (!own.starts_allocation || !root.starts_allocation || !write.address.path.empty())
                return false;
            others.insert(write.address.root);
        }
        Exprs& guards = lifted_.function.guards;
        for (const size_t other : others) {
            const Expr differ = ne(address_of(own, names_), address_of(memory_.roots[other], names_));
            if (std::ranges::count(guards, differ) == 0) guards.push_back(differ);
        }
        return true;
    }

    void add(const MemoryAccess& read) {
        const Address& address = read.address;
        const int size = size_of(read.place.scalar());
        if (Linear::of(address.bytes).offset % size != 0) refuse_unaligned(read, memory_);
        const Expr subscript = in_elements(read, memory_, assumptions_);
        if (is_apart_from_writes(read)) {
            reads_[read.place] = {std::nullopt, subscript, array_for(read)({unknown_zero() + subscript})};
            return;
        }
        if (memory_.writes(address.root)) refuse_unbounded(read, memory_);
        if (windows_.empty()) find_written(read.location);
        const Expr pointer =
            address.pointer ? address.pointer : address_of(memory_.roots[address.root], names_);
        // A choice of pointers may have folded to a root's address, but is still counted from the origin.
        const auto is_its = [&](const Window& other) {
            return other.pointer == pointer && other.size == size &&
                   (other.start == unknown_zero()) == !address.pointer;
        };
        const size_t position = std::ranges::find_if(windows_, is_its) - windows_.begin();
        if (position == windows_.size()) {
            windows_.push_back({pointer, size, variable(names_.fresh("first")),
                                variable(names_.fresh("count")),
                                address.pointer ? variable(names_.fresh("start")) : unknown_zero()});
        }
        reads_[read.place] = {position, subscript, array_for(read)({windows_[position].start + subscript})};
        lifted_.work = Linear::of(lifted_.work + (read.domain.volume() * work_per_check)).expr();
    }

    // It has an empty placement, since the entry can test nothing of it.
    Container array_for(const MemoryAccess& read) {
        const size_t root = read.address.root;
        const Scalar type = read.place.scalar();
        const auto [known, is_new] = arrays_.try_emplace({root, type});
        if (!is_new) return known->second;
        known->second = {names_.fresh(memory_.roots[root].name), type, {unknown_extent()}, {1}};
        std::vector<ArrayParameter>& parameters = lifted_.function.arrays;
        parameters.push_back({known->second, false, static_cast<int>(parameters.size())});
        lifted_.placements.push_back({root, 0, 0, 0, 0});
        return known->second;
    }

    void define(Builder& b, const Window& window) const {
        const Expr pointer = window.pointer;
        Expr low = 0;
        Expr high = int64_t{1} << 62;
        for (const auto& [begin, end] : written_) {
            const Expr is_below = b.let(le(end, pointer), "below");
            low = select(is_below, max(low, end), low);
            high = select(is_below, high, min(high, begin));
        }
        const auto whole = [&](Expr bytes) {
            return apply(Op::Shr, {bytes, std::countr_zero(static_cast<unsigned>(window.size))});
        };
        b.emit(Let{window.first, -whole(pointer - low)});
        const Expr is_aligned = eq(pointer & Expr(window.size - 1), 0);
        b.emit(Let{window.count, select(is_aligned, max(whole(high - pointer) - window.first, 0), 0)});
        if (window.start == unknown_zero()) return;
        b.emit(Let{window.start, whole(pointer - address_of(memory_.roots[*lifted_.origin], names_))});
    }

    void check(Builder& b, const Demand& demand) const {
        const Window& window = windows_[demand.window];
        Expr holds = boolean(true);
        for (const Expr point : demand.points)
            holds = holds & lt(cast(Scalar::U64, point - window.first), cast(Scalar::U64, window.count));
        b.emit(start_again_unless(holds));
    }

    // The same for all iterations at once, if its subscripts step evenly.
    std::optional<Demand> over(const Demand& demand, const Loop& loop, const Effects& body) const {
        const auto is_inner = [&](Expr part) { return part != loop.index && body.locals.contains(part); };
        if (contains(windows_[demand.window].pointer, is_inner)) return std::nullopt;
        Demand whole{demand.window};
        for (const Expr point : demand.points) {
            if (contains(point, is_inner) || !slope(point, loop.index)) return std::nullopt;
            for (const Expr end : {loop.begin, loop.end - 1})
                add_point(whole.points, Linear::of(substitute(point, {{loop.index, end}})).expr());
        }
        return whole.points.size() <= most_points ? std::optional(whole) : std::nullopt;
    }

    // A block on its way to having its Checks.
    struct Frame {
        std::vector<Block> parts;                        // for each statement
        std::vector<std::pair<size_t, Demand>> demands;  // with the statement that each comes before
        size_t first_open = 0;                           // of those that no Exit has followed yet
    };

    // Neighbours, such as a[k] and a[k + 1], share a Check.
    static void note(Frame& frame, const Demand& demand) {
        const auto is_like = [&](const auto& other) {
            return other.second.window == demand.window && demand.points.size() == 1 &&
                   as_integer(Linear::of(other.second.points[0] - demand.points[0]).expr());
        };
        const auto open = frame.demands.begin() + static_cast<ptrdiff_t>(frame.first_open);
        if (const auto like = std::find_if(open, frame.demands.end(), is_like); like != frame.demands.end())
            return add_point(like->second.points, demand.points[0]);
        frame.demands.emplace_back(frame.parts.size(), demand);
    }

    Block placed(const Stmt& stmt, Frame& frame) {
        Builder b(names_, stmt->location);
        const auto* let = stmt.as<Let>();
        if (let == nullptr) {
            std::vector<Demand> before;
            const Stmt done =
                map_blocks(stmt, [&](const Block& inner) { return checked(inner, stmt.as<Loop>(), before); });
            for (const Demand& demand : before) note(frame, demand);
            if (!effects_of(stmt).exits.empty()) frame.first_open = frame.demands.size();
            return {done};
        }
        const auto read = reads_.find(let->value);
        if (const auto window = read != reads_.end() ? read->second.window : std::nullopt)
            note(frame, {*window, {read->second.subscript}});
        b.append({read != reads_.end() ? stmt.with(Let{let->variable, read->second.element}) : stmt});
        for (const Window& window : windows_) {
            if (window.pointer == let->variable) define(b, window);
        }
        return b.finish();
    }

    // If the block is a loop's body, adds to `before` what can be checked ahead of that loop.
    Block checked(const Block& block, const Loop* loop, std::vector<Demand>& before) {
        Frame frame;
        for (const Stmt& stmt : block) frame.parts.push_back(placed(stmt, frame));
        const Effects body = loop != nullptr && !frame.demands.empty() ? effects_of(block) : Effects();
        const bool runs_whole = loop != nullptr && body.exits.empty();
        Builder b(names_);
        auto next = frame.demands.begin();
        for (size_t i = 0; i < block.size(); i++) {
            b.location = block[i]->location;
            for (; next != frame.demands.end() && next->first == i; next++) {
                const std::optional<Demand> whole =
                    runs_whole ? over(next->second, *loop, body) : std::nullopt;
                whole ? before.push_back(*whole) : check(b, next->second);
            }
            b.append(frame.parts[i]);
        }
        return b.finish();
    }

    Lifted& lifted_;
    Memory& memory_;
    Assumptions& assumptions_;
    NameSource& names_;
    Effects effects_ = effects_of(lifted_.function.body);
    std::vector<std::pair<Expr, Expr>> written_;  // ranges of addresses
    std::vector<Window> windows_;
    std::unordered_map<Expr, Read> reads_;  // by their places
    std::map<std::pair<size_t, Scalar>, Container> arrays_;
};

}  // namespace

void check_unbounded_reads(Lifted& lifted, const Accesses& reads, Memory& memory, Assumptions& assumptions,
                           NameSource& names) {
    if (!reads.empty()) Checker(lifted, memory, assumptions, names).run(reads);
}

bool has_unbounded_reads(const Function& lifted) {
    return std::ranges::count(lifted.scalars, unknown_extent()) > 0;
}

void require_no_extents(const Function& lifted, const Program& lowered) {
    std::unordered_set<Name> unbounded;
    for (const ArrayParameter& array : lifted.arrays) {
        if (array.container.shape == Exprs{unknown_extent()}) unbounded.insert(array.container.name);
    }
    const auto needs_extent = [&](const Stmt& stmt) {
        bool needs =
            !schedule::is_prefetch(stmt) &&
            std::ranges::any_of(named_containers(stmt), [&](Name name) { return unbounded.contains(name); });
        for_each_expr(stmt, [&](Expr expr) { needs = needs || contains(expr, unknown_extent()); });
        return needs;
    };
    for (const Function& function : lowered.functions) {
        if (!unbounded.empty() && has_statement(function.body, needs_extent))
            throw UserError("the optimised loops need the size of an array that is not known",
                            lifted.location);
    }
}

}  // namespace thalweg::c
