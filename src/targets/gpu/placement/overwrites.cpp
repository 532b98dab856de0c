// Marks the maps that write all of a parameter and never see its old contents, which then need no upload:
//
//     map i in 0..n { b[i] = a[i] }    =>    do { library overwrites(b); map i in 0..n { b[i] = a[i] } }
//
// Nobody could tell once the map is a kernel over one flat index. Maps inside loops are left alone.

#include "analysis/overwrites.h"

#include <algorithm>

#include "analysis/coverage.h"
#include "analysis/nests.h"
#include "targets/gpu/placement/statements.h"
#include "targets/gpu/placement/steps.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

bool is_overwritten(const Container& array, const Stmt& map, const Effects& effects, Surroundings& around) {
    std::vector<Span> whole;
    for (const Expr extent : array.shape) whole.push_back({0, extent});
    const auto is_other_name = [&](const Memlet& memlet) {
        return memlet.container != array.name && around.aliases.may_overlap(memlet.container, array.name);
    };
    const auto sweeps = [&](const Memlet& memlet) {
        if (memlet.container != array.name || memlet.access != Access::Write) return false;
        const std::vector<Span> box = footprint(memlet, effects, array, around.facts);
        const bool is_whole = std::ranges::equal(box, whole, [&](const Span& a, const Span& b) {
            return around.facts.equal(a.begin, b.begin) && around.facts.equal(a.end, b.end);
        });
        const Expr runs = is_whole ? sweeps_box(memlet, effects, array, box, around.facts) : Expr();
        return runs && around.facts.proves(runs);
    };
    return std::ranges::any_of(effects.memlets, sweeps) &&
           std::ranges::none_of(effects.memlets, is_other_name) &&
           writes_before_reading({map}, array.name, around.facts);
}

Block mark(const Block& block, Surroundings& around) {
    return around.scan(block, [&](const Stmt& stmt) {
        if (plain_map(stmt) != nullptr) return marked_like(stmt, {stmt}, around);
        if (stmt.as<Branch>() == nullptr && stmt.as<Sequence>() == nullptr) return Block{stmt};
        return Block{around.descend(stmt, [&](const Block& inner) { return mark(inner, around); })};
    });
}

}  // namespace

Block marked_like(const Stmt& map, Block code, Surroundings& around) {
    const Effects effects = effects_of(map);
    if (effects.may_leave()) return code;
    std::vector<Name> tried;
    for (const Memlet& memlet : effects.memlets) {
        const Name name = memlet.container;
        if (!memlet.writes() || effects.bound.contains(name) || std::ranges::count(tried, name) > 0) continue;
        tried.push_back(name);
        if (!around.aliases.may_be_parameter(name) ||
            !is_overwritten(around.aliases.container(name), map, effects, around))
            continue;
        code.insert(code.begin(), Stmt({Library{Name("overwrites"), {}, {name}}, map->location, {}}));
        code = {Stmt({Sequence{code}, map->location, {}})};
    }
    return code;
}

Block mark_overwrites(const Function& function) {
    Surroundings around(function);
    return mark(function.body, around);
}

Name overwritten_by(const Stmt& stmt) {
    const auto* sequence = stmt.as<Sequence>();
    if (sequence == nullptr || sequence->body.empty() || !is_node(sequence->body[0], "overwrites")) return {};
    return sequence->body[0].as<Library>()->containers[0];
}

}  // namespace thalweg::gpu
