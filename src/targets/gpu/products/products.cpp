// Gives each contraction the versions that suit a device, of which the extents choose one:
//
//     matmul(c, a, b)    =>    if it is large { device_matmul(done, c, a, b) }
//                              if ~done { if it is large and not too narrow { tiles } else { dots } }
//
// Sums that must stay in order, and those known to be short, have plain maps in place of the dots.
#include "targets/gpu/products/products.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/nests.h"
#include "schedule/contractions/normal_form.h"
#include "schedule/contractions/search.h"
#include "targets/gpu/exact_math.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/maps/segments.h"
#include "targets/gpu/placement/steps.h"
#include "targets/gpu/products/blas.h"
#include "targets/gpu/products/dots.h"
#include "targets/gpu/products/tiles.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

using schedule::Refusal;
using schedule::Site;

// In the work that one block does during a launch. A smaller product is finished by the time that tiles
// have got going.
constexpr int64_t least_work = 32;
// One thread does well enough with such a sum.
constexpr int64_t short_depth = 7;
// A smaller product is not worth launches of its own for each iteration of a map.
constexpr int64_t least_work_alone = 256;

bool is_matmul(const Stmt& stmt) {
    return stmt.as<Library>() != nullptr && stmt.as<Library>()->node == Name("matmul");
}

// A kernel cannot view what a slot holds.
bool views_slots(const schedule::Contraction& contraction, const Aliases& aliases) {
    return std::ranges::any_of(contraction.views, [&](const Stmt& stmt) {
        return stmt.as<View>() != nullptr && aliases.container(stmt.as<View>()->root).space == Space::Slot;
    });
}

void emit_maps(Builder& b, const schedule::Contraction& contraction) {
    b.append(clone(b.collect([&] { emit_normal_form(b, contraction); }), b.names));
}

// Each element takes its steps in order.
void emit_chains(Builder& b, schedule::Contraction contraction) {
    contraction.combiner = nullptr;
    emit_maps(b, contraction);
}

// Spares the upload of a parameter that the product fills, which placement could not tell from its kernels.
void emit_marked(Builder& b, const Product& product, const Site& site, const Builder::Body& kernels) {
    const Block code = b.collect(kernels);
    const Block maps = b.collect([&] { emit_maps(b, product.contraction); });
    if (site.around.loops || maps.size() != 1) return b.append(code);
    const Effects effects = effects_of(maps);
    site.around.aliases.learn(maps, [&](Name name) { return effects.bound.contains(name); });
    b.append(marked_like(maps[0], code, site.around));
}

std::string describe(const Product& product, const Tiling& tiling, Expr tiles) {
    if (is_false(tiles)) return "computed element by element, since it is small or narrow";
    std::string kind = "shared-memory";
    if (tiling.mma != nullptr)
        kind = std::string(tiling.mma->operand == Scalar::F32 ? "tf32" : to_string(tiling.mma->operand)) +
               " tensor-core";
    return fmt::format("computed in {} tiles of {} by {}{}{}", kind, tiling.rows, tiling.columns,
                       product.is_bare() ? "" : ", with the work around it",
                       is_true(tiles) ? "" : ", unless it is small or narrow");
}

class Former {
public:
    Former(const Plan& plan, const Function& function, PassContext& context)
        : plan_(plan), fastmath_(function.fastmath), exactmath_(function.exactmath), context_(context) {}

    void run(Site site) {
        const Facts::Scope scope(site.around.facts);
        for (; site.position < site.block.size(); site.around.facts.learn(site.block[site.position++])) {
            while (is_open(site.stmt()) && take_contraction(site)) {
            }
            if (!is_open(site.stmt())) continue;
            take_out_of_map(site);
            std::vector<Stmt> path = site.enclosing;
            path.push_back(site.stmt());
            site.block[site.position] = site.around.descend(path.back(), [&](Block inner) {
                run({inner, 0, site.around, site.names, path});
                return inner;
            });
        }
    }

private:
    bool is_open(const Stmt& stmt) const { return !is_kernel(stmt) && std::ranges::count(made_, stmt) == 0; }

    // Inside a map there is no launching, but a sum for each element is still better than the node's loops.
    bool take_contraction(Site& site) {
        const Stmt stmt = site.stmt();
        const bool is_in_map = site.around.is_in_map();
        if (is_in_map ? !is_matmul(stmt) : !schedule::is_deep(stmt, 3)) return false;
        try {
            const schedule::Match match = schedule::match_contraction(site);
            if (!has<Library>({stmt})) schedule::need_long_loops(match.contraction, site.around.facts);
            Builder b(site.names, stmt->location);
            const Block versions = b.collect([&] { emit_contraction(b, match.contraction, site); });
            made_.push_back(b.collect([&] { b.emit(Sequence{versions}); })[0]);
            for (const Block& part : {match.before, Block{made_.back()}, match.after}) b.append(part);
            site.replace(b.finish(), match.count);
            return true;
        } catch (const Refusal&) {
            return false;
        }
    }

    bool needs_host(const Exprs& values) const {
        return exactmath_ && std::ranges::any_of(values, [](Expr value) {
                   return contains(value, std::function(is_elementary));
               });
    }

    void emit_contraction(Builder& b, const schedule::Contraction& contraction, const Site& site) {
        if (site.around.is_in_map() || views_slots(contraction, site.around.aliases) ||
            needs_host({contraction.initial, contraction.step})) {
            emit_maps(b, contraction);
            return;
        }
        const Product product = Product::of(contraction, site.around.facts, site.names);
        if (needs_host(contraction.values) || needs_host(contraction.targets)) {
            choose(b, product.has_points, [&] { emit_finish_apart(b, product, site); }, [] {});
        } else {
            emit_versions(b, product, site);
        }
    }

    void emit_finish_apart(Builder& b, Product product, const Site& site) {
        const Container totals = product.declare_layers(b, 1);
        site.around.aliases.declare(totals);
        Product bare = product;
        bare.contraction.targets = {product.place_in(totals, 0)};
        bare.contraction.values = {product.contraction.total};
        emit_versions(b, bare, site);
        // These totals have the initial value in them.
        product.contraction.combiner = nullptr;
        product.finish_layers(b, totals);
    }

    void emit_versions(Builder& b, const Product& product, const Site& site) {
        const Surroundings& around = site.around;
        const Facts& facts = around.facts;
        const Expr is_large =
            facts.simplify(product.is_filled & le(least_work * plan_.launch_operations, product.steps()));
        const std::optional<BlasCall> blas = plan_.has_blas ? BlasCall::of(product, around) : std::nullopt;
        const Tiling tiling =
            Tiling::of(product, plan_, around.aliases, fastmath_ && !(blas && blas->is_direct()));
        // BLAS would work in f32, and be slower.
        const bool is_narrowed = tiling.mma != nullptr && tiling.mma->sum == Scalar::F32;
        const Expr calls = blas && !is_narrowed ? facts.simplify(is_large & blas->pays()) : boolean(false);
        const Expr tiles = facts.simplify(is_large & suits_tiles(product, tiling));
        const auto launch = [&] {
            choose(
                b, facts.simplify(product.has_points),
                [&] { emit_tiles_or_dots(b, product, tiling, tiles, site); }, [] {});
        };
        const auto generate = [&] {
            if (product.contraction.combiner && !facts.proves(le(product.depth.count(), short_depth))) {
                choose(b, ~stays_in_loop(product, site), launch,
                       [&] { emit_chains(b, product.contraction); });
            } else {
                const auto tiled = [&] { emit_tiles(b, plan_, product, tiling, {}); };
                choose(
                    b, tiles, [&] { emit_marked(b, product, site, tiled); },
                    [&] { emit_maps(b, product.contraction); });
            }
        };
        if (!blas || is_false(calls)) {
            generate();
        } else {
            const Expr done = b.declare_register(Scalar::Bool, "done");
            b.store(done, boolean(false));
            b.branch(calls, [&] { blas->emit(b, done); });
            b.branch(~done, generate);
            context_.remark(b.location, std::string("the matrix product calls the device's BLAS ") +
                                            (blas->is_direct() ? "unless it is small" : "if it is deep"));
        }
        context_.remark(b.location, (is_false(calls) ? "" : "otherwise ") + describe(product, tiling, tiles));
    }

    // Plain maps let a loop around a tiny product run whole in one launch.
    Expr stays_in_loop(const Product& product, const Site& site) const {
        if (!site.around.loops) return boolean(false);
        return site.around.facts.simplify(le(product.steps(), plan_.launch_operations) &
                                          le(product.depth.count(), longest_chain));
    }

    void emit_tiles_or_dots(Builder& b, const Product& product, const Tiling& tiling, Expr tiles,
                            const Site& site) const {
        tiles = b.let(tiles, "tiled");
        const Dots dots = Dots::of(b, plan_, product, tiling);
        Layers layers{b.let(select(tiles, layers_for_tiles(plan_, product, tiling), dots.layers), "layers")};
        const Expr is_layered = lt(1, layers.count);
        if (!is_false(is_layered))
            layers.totals = product.declare_layers(b, b.let(select(is_layered, layers.count, 0), "kept"));
        // If there are layers, the result is written by the very next launch instead.
        emit_marked(b, product, site, [&] {
            choose(
                b, tiles, [&] { emit_tiles(b, plan_, product, tiling, layers); },
                [&] { emit_dots(b, plan_, product, dots, layers); });
        });
        choose(b, is_layered, [&] { product.finish_layers(b, layers.totals); }, [] {});
    }

    // The steps of the largest matmul in the map whose size is known before it, or null.
    static Expr largest_product(const Stmt& map, const Aliases& aliases) {
        const Effects effects = effects_of(map);
        Expr largest;
        walk({map}, [&](const Stmt& stmt) {
            if (!is_matmul(stmt)) return;
            const std::vector<Name>& operands = stmt.as<Library>()->containers;
            const Expr steps =
                product(aliases.container(operands[0]).shape) * aliases.container(operands[1]).shape[1];
            if (is_invariant(steps, effects)) largest = largest ? max(largest, steps) : steps;
        });
        return largest;
    }

    // A map around large products, which does more than a batch would, runs on the host.
    void take_out_of_map(Site& site) {
        const Stmt stmt = site.stmt();
        const Loop* map = plain_map(stmt);
        if (map == nullptr || site.around.is_in_map() || std::ranges::count(kept_maps_, map->index) > 0)
            return;
        const Expr steps = largest_product(stmt, site.around.aliases);
        if (!steps || sums_pairwise(effects_of(map->body), map->index)) return;
        const Expr is_large =
            site.around.facts.simplify(le(least_work_alone * plan_.launch_operations, steps));
        if (is_false(is_large)) return;
        const Block serial = site.copy({stmt.with(with_range(*map, map->begin, map->end, Level::Serial))});
        kept_maps_.push_back(map->index);
        Builder b(site.names, stmt->location);
        b.emit(Branch{is_large, serial, is_true(is_large) ? Block() : Block{stmt}});
        site.replace(b.finish());
        context_.remark(stmt->location, "the loop runs on the host if its matrix products are large");
    }

    const Plan& plan_;
    bool fastmath_;
    bool exactmath_;
    PassContext& context_;
    Block made_;
    Exprs kept_maps_;  // those for small products
};

}  // namespace

Pass form_products(const Plan& plan) {
    return {"form-products", [plan](Program program, PassContext& context) {
                for (Function& function : program.functions) {
                    NameSource names(function);
                    Surroundings around(function);
                    Former(plan, function, context).run({function.body, 0, around, names});
                }
                return program;
            }};
}

}  // namespace thalweg::gpu
