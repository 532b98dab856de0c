// Asks early for the memory that a heavy stencil is about to reach:
//
//     for j by 8 { b[i, j] = f(a[i - 1, j], a[i, j], a[i + 1, j]) }
//     =>  for j by 8 { prefetch a[i + 1, j + 256], b[i, j + 256]; the same }
//
// A long body leaves the processor few iterations to look ahead over, and its many loads from one array
// confuse the hardware's own prefetcher. Only the foremost load of each array meets new cache lines.
// A light body is left alone, as it would feel the extra instructions when its data is in the cache.
#include <algorithm>

#include "analysis/linear.h"
#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

constexpr int64_t lines_ahead = 32;
constexpr int cost_per_prefetch = 10;
constexpr size_t fewest_neighbours = 3;

struct Stream {
    Name base;
    Name container;
    Expr offset;      // of the foremost access, in the container
    double position;  // the same in its base, for a typical shape
    std::unordered_set<Expr> accesses;
};

// Orders offsets that differ by multiples of extents.
double with_typical_extents(Expr offset) {
    constexpr double extent = 1000;
    const Linear linear = Linear::of(offset);
    auto sum = static_cast<double>(linear.offset);
    for (const auto& [atom, coefficient] : linear.terms) {
        const bool is_product = atom.is(Op::Mul) && atom->size < 16;
        sum += static_cast<double>(coefficient) *
               (is_product ? with_typical_extents(atom.operand(0)) * with_typical_extents(atom.operand(1))
                           : extent);
    }
    return sum;
}

class Prefetcher {
public:
    Prefetcher(Lowering& lowering, const Block& body)
        : lowering_(lowering), aliases_(lowering.around.aliases) {
        walk(body, [&](const Stmt& stmt) {
            if (const auto* view = stmt.as<View>()) origins_[view->container.name] = view->offset;
        });
    }

    Stmt change(const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || loop->is_map() || loop->step == 1 || has<Loop>(loop->body)) return stmt;
        const int cost = total_cost(loop->body);
        if (cost < 2 * cost_per_prefetch) return stmt;
        const std::vector<Stream> streams = streams_of(stmt);
        const auto is_stencil = [](const Stream& stream) {
            return stream.accesses.size() >= fewest_neighbours;
        };
        if (std::ranges::none_of(streams, is_stencil) || std::ssize(streams) * cost_per_prefetch > cost)
            return stmt;
        Builder b(lowering_.names, stmt->location);
        for (const Stream& stream : streams) {
            const int64_t ahead = lines_ahead * lowering_.machine.cache_line_bytes /
                                  size_of(aliases_.container(stream.container).type.scalar);
            b.emit(Library{Name("prefetch"), {stream.offset + ahead}, {stream.container}});
        }
        b.append(loop->body);
        return map_blocks(stmt, [&](const Block&) { return b.finish(); });
    }

private:
    std::vector<Stream> streams_of(const Stmt& stmt) const {
        const Expr index = stmt.as<Loop>()->index;
        const Effects effects = effects_of(stmt);
        std::vector<Stream> streams;
        for (const Memlet& memlet : effects.memlets) {
            if (!memlet.element || memlet.element.type().lanes == 1 ||
                effects.bound.contains(memlet.container))
                continue;
            const Container& container = aliases_.container(memlet.container);
            Expr offset = 0;
            for (size_t axis = 0; offset && axis < container.shape.size(); axis++) {
                Expr subscript = memlet.element.operand(axis);
                if (subscript.is(Op::Ramp)) subscript = subscript.operand(0);
                offset =
                    subscript.type().lanes == 1 ? offset + (subscript * container.strides[axis]) : Expr();
            }
            if (!offset || slope(offset, index) != Expr(1) ||
                !is_invariant(substitute(offset, {{index, 0}}), effects))
                continue;
            const Name base = aliases_.base(container.name);
            const Expr origin = base != container.name ? origins_.at(container.name) : 0;
            const double position = with_typical_extents(offset + origin);
            auto stream = std::ranges::find(streams, base, &Stream::base);
            if (stream == streams.end())
                stream = streams.insert(stream, {base, container.name, offset, position});
            if (position > stream->position)
                *stream = {base, container.name, offset, position, stream->accesses};
            stream->accesses.insert(memlet.element);
        }
        return streams;
    }

    Lowering& lowering_;
    const Aliases& aliases_;
    std::unordered_map<Name, Expr> origins_;
};

}  // namespace

Block prefetch_stencils(Lowering& lowering, const Block& body) {
    Prefetcher prefetcher(lowering, body);
    return rewrite(body, [&](const Stmt& stmt) { return Block{prefetcher.change(stmt)}; });
}

}  // namespace thalweg::cpu
