// The library nodes here mean a plain store, any number, and nothing:
//
//     stream(a; enabled, vector, subscripts...)    boundary(count, a; lanes, subscripts...)    fence()
#include "targets/cpu/streams.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "library/library.h"
#include "schedule/lanes.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using codegen::Dispatch;
using codegen::Site;
using fmt::format;

constexpr size_t fewest_prefetched_rows = 4;
constexpr int64_t lines_ahead = 16;
// The hardware's prefetcher needs longer pieces of a row than this to get going.
constexpr int64_t longest_piece_in_lines = 32;
constexpr int64_t lines_under_way = 64;

// The subscripts of lane 0, if the lanes lie side by side along the last axis.
std::optional<Exprs> first_of_row(Expr place, const Container& array) {
    Exprs subscripts = place->operands;
    if (place->mask || subscripts.empty() || !subscripts.back().is(Op::Ramp) ||
        subscripts.back().operand(1) != Expr(1) || array.strides.back() != Expr(1)) {
        return std::nullopt;
    }
    subscripts.back() = subscripts.back().operand(0);
    const auto is_vector = [](Expr subscript) { return subscript.type().lanes > 1; };
    return std::ranges::any_of(subscripts, is_vector) ? std::nullopt : std::optional(subscripts);
}

Expr streamable_place(const Stmt& stmt, const std::unordered_set<Name>& outputs, const Lowering& lowering) {
    const auto* tasklet = stmt.as<Tasklet>();
    if (tasklet == nullptr || tasklet->targets.size() != 1 || tasklet->combiner) return {};
    const Expr place = tasklet->targets[0];
    const Type type = place.type();
    if (!outputs.contains(place->name) || type.scalar == Scalar::Bool || is_complex(type.scalar) ||
        size_of(type.scalar) * type.lanes != lowering.machine.vector_bytes) {
        return {};
    }
    const auto first = first_of_row(place, lowering.around.aliases.container(place->name));
    return first ? load(place->name, type.scalar, *first) : Expr();
}

// The address of the element whose subscripts are the last arguments.
std::string address(const Site& site) {
    const codegen::Operand& array = site.operands.back();
    std::string text = array.data.text;
    for (size_t axis = 0; axis < array.strides.size(); axis++) {
        const size_t argument = site.arguments.size() - array.strides.size() + axis;
        text += format(" + {} * {}", site.arguments[argument].text, array.strides[axis]);
    }
    return text;
}

Dispatch dispatch_stream(const Site& site) {
    const codegen::Value& value = site.arguments[1];
    const int bytes = size_of(value.type.scalar) * value.type.lanes;
    const std::string store = format(
        "\n#ifdef __clang__\n__builtin_nontemporal_store((words)v, p);\n#else\n"
        "__builtin_ia32_movntdq{}(p, (words)v);\n#endif\n",
        bytes == 16 ? "" : std::to_string(8 * bytes));
    return {
        format("typedef long long words __attribute__((vector_size({0}))); "
               "typedef words loose __attribute__((aligned(1))); const {1} v = {2}; words* p = (void*)({3}); "
               "if ((unsigned long)p & ({4} ? {0} - 1UL : -1UL)) *(loose*)p = (words)v; else {5}",
               bytes, value.c_type, value.text, address(site), site.arguments[0].text, store)};
}

Dispatch dispatch_boundary(const Site& site) {
    return {format("*{} = -((unsigned long)({}) / {}) % {};", site.operands[0].data.text, address(site),
                   size_of(site.ir.containers[1].type.scalar), site.arguments[0].text)};
}

void expand_stream(Builder& b, const LibraryOperands& operands) {
    const Expr value = operands.arguments[1];
    Exprs subscripts(operands.arguments.begin() + 2, operands.arguments.end());
    subscripts.back() = apply(Op::Ramp, {subscripts.back(), 1}, {Scalar::I64, value.type().lanes});
    b.store(load(operands.containers[0].name, value.type(), subscripts), value);
}

// The shape rule of a node whose last array gets subscripts, after `others` other arguments.
auto takes(size_t containers, size_t others) {
    return [=](const LibraryOperands& operands) -> std::string {
        const bool suits = operands.containers.size() == containers &&
                           (containers == 0 ||
                            (!operands.containers.back().shape.empty() &&
                             operands.arguments.size() == others + operands.containers.back().shape.size()));
        return suits ? "" : "its operands do not suit it";
    };
}

}  // namespace

std::unordered_set<Name> outputs_of(const Effects& effects, const Lowering& lowering) {
    if (lowering.machine.instructions < InstructionSet::Avx2) return {};
    const Aliases& aliases = lowering.around.aliases;
    std::unordered_set<Name> outputs;
    for (const Memlet& write : effects.memlets) {
        const auto meets = [&](const Memlet& other) {
            return other.access != Access::Refer && aliases.may_overlap(write.container, other.container);
        };
        if (write.access != Access::Write || !write.element || write.element->operands.empty() ||
            std::ranges::count_if(effects.memlets, meets) != 1) {
            continue;
        }
        if (!lowering.around.facts.proves(~outgrows_cache(write.container, effects, lowering)))
            outputs.insert(write.container);
    }
    return outputs;
}

Expr outgrows_cache(Name output, const Effects& nest, const Lowering& lowering) {
    const Container& array = lowering.around.aliases.container(output);
    // The other arrays of its shape pass through the cache with it.
    std::unordered_set<Name> alike;
    int64_t bytes = 0;
    for (const Memlet& memlet : nest.memlets) {
        const Container& other = lowering.around.aliases.container(memlet.container);
        if (other.shape == array.shape && alike.insert(other.name).second)
            bytes += size_of(other.type.scalar);
    }
    return lt(2 * lowering.machine.cache_bytes[2] / std::max<int64_t>(bytes, 1), product(array.shape));
}

Expr streamable_store(const Block& block, const std::unordered_set<Name>& outputs, const Lowering& lowering) {
    for (const Stmt& stmt : block) {
        if (const Expr place = streamable_place(stmt, outputs, lowering)) return place;
    }
    return {};
}

Block stream_stores(const Block& block, const std::unordered_set<Name>& outputs, Expr enabled,
                    const Lowering& lowering) {
    Block result = block;
    for (Stmt& stmt : result) {
        const Expr place = streamable_place(stmt, outputs, lowering);
        if (!place) continue;
        Exprs arguments{enabled, stmt.as<Tasklet>()->values[0]};
        arguments.insert(arguments.end(), place->operands.begin(), place->operands.end());
        stmt = stmt.with(Library{Name("stream"), arguments, {place->name}});
    }
    return result;
}

Expr elements_to_boundary(Builder& b, Expr element, int lanes) {
    const Expr count = declare_on_stack(b, Scalar::I64, {}, "count")();
    Exprs arguments = element->operands;
    arguments.insert(arguments.begin(), lanes);
    b.emit(Library{Name("boundary"), arguments, {count->name, element->name}});
    return count;
}

void finish_streams(Builder& b) {
    b.emit(Library{Name("fence")});
}

JammedInputs inputs_of(const Effects& nest) {
    std::unordered_map<Name, std::unordered_set<Expr>> rows;
    JammedInputs inputs;
    for (const Memlet& memlet : nest.memlets) {
        const Enclosure* loop = memlet.enclosure.get();
        if (!memlet.element || memlet.element->operands.size() < 2 || !loop->outer || loop->outer->outer)
            continue;
        std::unordered_set<Expr>& own = rows[memlet.container];
        own.insert(memlet.element->operands.end()[-2]);
        if (own.size() >= fewest_prefetched_rows) inputs[memlet.container] = {loop->index, std::ssize(own)};
    }
    return inputs;
}

// Short rows end before a prefetch along them could help, so the next group is fetched instead.
void prefetch_rows(Builder& b, const Block& block, Expr pass, const JammedInputs& inputs,
                   const Lowering& lowering) {
    if (inputs.empty()) return;
    const Machine& machine = lowering.machine;
    std::unordered_set<Expr> asked;
    const auto ask = [&](Expr element) {
        const auto rows = element.is(ExprKind::Load) ? inputs.find(element->name) : inputs.end();
        if (rows == inputs.end() || rows->second.last_pass != pass) return;
        const Container& array = lowering.around.aliases.container(element->name);
        const auto first = first_of_row(element, array);
        if (!first || !asked.insert(element).second) return;
        const int bytes = size_of(array.type.scalar);
        const Expr group = array.strides.end()[-2] * rows->second.count;
        Expr offset = select(le(group, machine.cache_bytes[1] / 8 / bytes), group,
                             lines_ahead * machine.cache_line_bytes / bytes);
        for (size_t axis = 0; axis < first->size(); axis++)
            offset = offset + ((*first)[axis] * array.strides[axis]);
        b.emit(Library{Name("prefetch"), {offset}, {array.name}});
    };
    for (const Stmt& stmt : block) for_each_expr(stmt, [&](Expr expr) { visit(expr, ask); });
}

void prefetch_column(Builder& b, const Loop& map, const std::unordered_set<Name>& outputs,
                     const Lowering& lowering) {
    const Enclosure* rows = lowering.around.loops.get();
    const Facts& facts = lowering.around.facts;
    const Machine& machine = lowering.machine;
    if (rows == nullptr || rows->is_map || !rows->index || rows->step != 1 || has_loop(map.body)) return;
    const int64_t length = largest_value(trip_count(map), facts);
    const Effects effects = effects_of(map.body);
    std::unordered_set<Name> asked = outputs;
    for (const Memlet& memlet : effects.memlets) {
        if (!memlet.element || memlet.enclosure || memlet.element.type().lanes > 1) continue;
        const Container& array = lowering.around.aliases.container(memlet.container);
        const int64_t line = machine.cache_line_bytes / size_of(array.type.scalar);
        const auto is_known = [&](Expr subscript) { return is_invariant(subscript, effects); };
        if (length < line || length > longest_piece_in_lines * line ||
            !std::ranges::all_of(memlet.element->operands, is_known) ||
            stride_along(memlet.element, array, map.index) != Expr(1) ||
            largest_value(rows->end - rows->begin, facts) <= lines_under_way)
            continue;
        const Expr pitch = stride_along(memlet.element, array, rows->index);
        if (!pitch || largest_value(max(pitch, -pitch), facts) <= 2 * length ||
            !asked.insert(array.name).second)
            continue;
        const Expr later = rows->index + std::max<int64_t>(lines_under_way * line / length, 2);
        const auto ask = [&](Expr index) {
            schedule::prefetch(b, array,
                               substitute(memlet.element, {{rows->index, later}, {map.index, index}}),
                               effects.writes(array.name));
        };
        const Expr is_large =
            lt(2 * machine.cache_bytes[1] / size_of(array.type.scalar), product(array.shape));
        b.branch(facts.simplify(is_large),
                 [&] { b.loop(map.begin, map.end + (line - 1), ask, Level::Serial, line); });
    }
}

codegen::Dispatchers stream_dispatchers() {
    static std::once_flag registered;
    std::call_once(registered, [] {
        const auto first = [](size_t position) { return position == 0; };
        register_library_node({Name("stream"), takes(1, 2), first, expand_stream});
        register_library_node(
            {Name("boundary"), takes(2, 1), first, [](Builder& b, const LibraryOperands& operands) {
                 b.store(operands.containers[0](), operands.arguments[0] - 1);
             }});
        register_library_node({Name("fence"), takes(0, 0), first, [](Builder&, const LibraryOperands&) {}});
    });
    return {{Name("stream"), dispatch_stream},
            {Name("boundary"), dispatch_boundary},
            {Name("fence"), [](const Site&) { return Dispatch{"__builtin_ia32_sfence();"}; }}};
}

}  // namespace thalweg::cpu
