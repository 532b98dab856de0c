// Runs as scans the serial loops that carry only running totals, and the search for a mask's true elements.
//
//     for i in 0..n {                             k[i] = the number of j < i with x[j] > 0
//         if x[i] > 0 { a[k] = x[i]; k += 1 }  =>  map i in 0..n { if x[i] > 0 { a[k[i]] = x[i] } }
//     }
//
// A total's term is what an iteration makes of the identity. The body runs inside the last scan's kernel if
// it can, and otherwise as a map that reads the totals from arrays. Its checks come first, and if one would
// fail, the loop runs as it was. A sum of floats stays serial without fastmath, since it must round in order.
#include <algorithm>

#include "targets/gpu/passes.h"
#include "targets/gpu/scans/chains.h"
#include "targets/gpu/scans/scan_kernels.h"
#include "targets/gpu/scans/straight.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

using Stage = std::vector<Chain::Total>;

std::vector<Combiner> combiners_of(const Stage& stage) {
    std::vector<Combiner> combiners;
    for (const Chain::Total& total : stage) combiners.push_back(total.combiner);
    return combiners;
}

class ChainWriter {
public:
    ChainWriter(const Chain& chain, const Plan& plan, Lowering& lowering, const Stmt& original)
        : chain_(chain),
          plan_(plan),
          around_(lowering.around),
          original_(original),
          b_(lowering.names, original->location),
          effects_(effects_of(chain.loop.body)),
          length_(around_.facts.simplify(chain.loop.end - chain.loop.begin)) {
        for (const Loop& map : chain.rows) shape_.push_back(around_.facts.simplify(trip_count(map)));
        rows_ = product(shape_);
        std::unordered_set<Name> own = effects_of(chain.before).bound;
        start_ = slice(chain.before, own);
    }

    // When to scan. Otherwise the loop is short, or a thread for each row does better.
    Expr worth() const {
        const auto fits = [&](const Stage& stage) { return fits_scan(plan_, combiners_of(stage)); };
        const bool is_fused = chain_.stages.size() == 1 && runs_in_kernel();
        if (!std::ranges::all_of(chain_.stages, fits) || !walks_array() ||
            (!is_fused && !chain_.rows.empty()))
            return boolean(false);
        const Expr is_sane = le(length_, max_extent) & chain_.condition;
        if (chain_.rows.empty()) return le(as_integer(length_) ? plan_.small_block : 1, length_) & is_sane;
        const bool is_along_rows = scatter_penalty(effects_, chain_.loop.index, around_) <
                                   scatter_penalty(effects_, chain_.rows.back().index, around_);
        const Expr is_few = le(rows_, plan_.filling_blocks * 4) & le(plan_.block, length_);
        return lt(0, rows_) & is_sane & (is_along_rows ? le(2 * plan_.small_block, length_) : is_few);
    }

    Block run(Expr condition) {
        const auto as_it_was = [&] { b_.append(clone({original_}, b_.names)); };
        const Facts::Scope scope(around_.facts);
        around_.facts.assume(lt(0, length_));
        const bool has_rest = !chain_.rows.empty() || !around_.facts.proves(condition);
        b_.branch(condition, [&] { emit_all(as_it_was); }, has_rest ? as_it_was : Builder::Body());
        return b_.finish();
    }

private:
    // Arrays of totals then take no more than a few times the memory that the loop uses.
    bool walks_array() const {
        return std::ranges::any_of(effects_.memlets, [&](const Memlet& memlet) {
            return contains(memlet.element, chain_.loop.index);
        });
    }

    bool runs_in_kernel() const {
        const auto is_shared = [&](const Memlet& memlet) {
            return memlet.access == Access::Update &&
                   std::ranges::count(chain_.registers, memlet.element) == 0;
        };
        return chain_.checked.empty() && std::ranges::none_of(effects_.memlets, is_shared);
    }

    void emit_all(const Builder::Body& as_it_was) {
        const auto writes = [](const Memlet& memlet) { return memlet.writes(); };
        if (std::ranges::any_of(effects_of(chain_.before).memlets, writes))
            for_rows([&](Expr row) { emit_copy(row, chain_.before, [] {}); });
        const std::unordered_set<Name> wanted = effects_of(chain_.after).free;
        for (const Expr place : chain_.registers) {
            if (wanted.contains(place->name))
                lasts_.emplace_back(place, b_.declare(place.scalar(), {rows_}, {}, "last"));
        }
        for (const Stage& stage : chain_.stages)
            emit_stage(stage, &stage == &chain_.stages.back() && runs_in_kernel());
        if (chain_.checked.empty()) return emit_rest();
        const Expr fails = b_.declare_register(Scalar::Bool, "fails");
        b_.store(fails, boolean(false));
        b_.map(length_, [&](Expr position) {
            emit_iteration(0, position, [&] { b_.append(checks_as_updates(chain_.checked, fails)); });
        });
        b_.branch(fails, as_it_was, [&] { emit_rest(); });
    }

    void emit_rest() {
        if (!runs_in_kernel())
            b_.map(length_,
                   [&](Expr position) { emit_iteration(0, position, [&] { emit_body(0, position); }); });
        if (chain_.after.empty()) return;
        for_rows([&](Expr row) {
            emit_copy(row, start_, [&] {
                for (const auto& [place, array] : lasts_) b_.store(place, array({row}));
                b_.append(chain_.after);
            });
        });
    }

    void for_rows(const std::function<void(Expr)>& body) {
        chain_.rows.empty() ? body(0) : b_.map(rows_, body);
    }

    // Emits a fresh copy of what is needed of `start` and `work`, for one row.
    void emit_copy(Expr row, const Block& start, const Builder::Body& work) {
        const Block all = b_.collect([&] {
            const Exprs indices = unflatten(b_, row, shape_);
            for (size_t i = 0; i < indices.size(); i++)
                b_.emit(Let{chain_.rows[i].index, chain_.rows[i].begin + indices[i]});
            b_.append(start);
            work();
        });
        b_.append(clone(without_dead_code(all), b_.names));
    }

    // The same for one iteration, with the totals that are known by now.
    void emit_iteration(Expr row, Expr position, const Builder::Body& work) {
        emit_copy(row, start_, [&] {
            b_.emit(Let{chain_.loop.index, chain_.loop.begin + position});
            for (const auto& [place, array] : known_) b_.store(place, array({position}));
            work();
        });
    }

    void emit_body(Expr row, Expr position) {
        b_.append(chain_.loop.body);
        b_.branch(eq(position, length_ - 1), [&] {
            for (const auto& [place, array] : lasts_) b_.store(array({row}), place);
        });
    }

    // The value of a register after `work`, in a register that outlives the copy.
    Expr result_of(Expr place, const std::function<void(const Builder::Body&)>& copy, const Block& work) {
        const Expr result = b_.declare_register(place.type(), source_name(place->name));
        copy([&] {
            b_.append(work);
            b_.store(result, place);
        });
        return result;
    }

    Exprs start_of(const Chain::Total& total, Expr row) {
        const Expr start =
            result_of(total.place, [&](const Builder::Body& work) { emit_copy(row, start_, work); }, {});
        return total.is_latest() ? Exprs{start, boolean(true)} : Exprs{start};
    }

    Exprs term_of(const Chain::Total& total, Expr row, Expr position) {
        const auto made_of = [&](Expr start) {
            std::unordered_set<Name> needed{total.place->name};
            const Block step = b_.collect([&] {
                b_.store(total.place, start);
                b_.append(slice(chain_.loop.body, needed));
            });
            return result_of(
                total.place, [&](const Builder::Body& work) { emit_iteration(row, position, work); }, step);
        };
        const Expr identity = total.combiner.identity[0];
        const Expr term = made_of(identity);
        if (!total.is_latest()) return {term};
        // Only an iteration that keeps the value gives back two different ones.
        const Expr one = cast(total.place.scalar(), 1);
        return {term, ne(term, identity) | ne(made_of(one), one)};
    }

    void emit_stage(const Stage& stage, bool runs_body) {
        std::vector<Container> arrays;
        for (const Chain::Total& total : runs_body ? Stage() : stage)
            arrays.push_back(b_.declare(total.place.scalar(), {length_}, {}, source_name(total.place->name)));
        const auto for_all = [&](const std::function<Exprs(const Chain::Total&)>& values) {
            Exprs all;
            for (const Chain::Total& total : stage) std::ranges::copy(values(total), std::back_inserter(all));
            return all;
        };
        Scan scan{combiners_of(stage), rows_, length_};
        scan.start = [&](Expr row) {
            return for_all([&](const Chain::Total& total) { return start_of(total, row); });
        };
        scan.terms = [&](Expr row, Expr position) {
            return for_all([&](const Chain::Total& total) { return term_of(total, row, position); });
        };
        scan.use = [&](Expr row, Expr position, const Exprs& totals) {
            const auto store_totals = [&] {
                for (size_t i = 0, next = 0; i < stage.size(); next += stage[i++].combiner.identity.size())
                    b_.store(runs_body ? stage[i].place : arrays[i]({position}), totals[next]);
            };
            if (!runs_body) return store_totals();
            emit_iteration(row, position, [&] {
                store_totals();
                emit_body(row, position);
            });
        };
        emit_scan(b_, plan_, scan);
        for (size_t i = 0; i < arrays.size(); i++) known_.emplace_back(stage[i].place, arrays[i]);
    }

    const Chain& chain_;
    const Plan& plan_;
    Surroundings& around_;
    Stmt original_;
    Builder b_;
    Effects effects_;  // of the body
    Expr length_;
    Exprs shape_;
    Expr rows_;
    Block start_;  // what comes before the loop, but for its stores to memory
    std::vector<std::pair<Expr, Container>> known_;  // each total before each iteration
    std::vector<std::pair<Expr, Container>> lasts_;  // each register after each row
};

Block search_mask(const Stmt& stmt, Lowering& lowering, const Plan& plan) {
    const std::vector<Name>& names = stmt.as<Library>()->containers;
    const Aliases& aliases = lowering.around.aliases;
    const Container mask = aliases.container(names[0]);
    Builder b(lowering.names, stmt->location);
    Scan scan{{*combiner_of(Op::Add, Scalar::I64)}, 1, product(mask.shape)};
    scan.start = [](Expr /*row*/) { return Exprs{0}; };
    scan.terms = [&](Expr /*row*/, Expr position) {
        return Exprs{cast(Scalar::I64, mask(unflatten(b, position, mask.shape)))};
    };
    scan.use = [&](Expr /*row*/, Expr position, const Exprs& count) {
        const Exprs indices = unflatten(b, position, mask.shape);
        b.branch(mask(indices), [&] {
            for (size_t axis = 0; axis < indices.size(); axis++)
                b.store(aliases.container(names[axis + 1])(count), indices[axis]);
        });
    };
    b.branch(lt(0, scan.length), [&] { emit_scan(b, plan, scan); });
    lowering.context.remark(stmt->location, "the true elements are found by a parallel scan");
    return b.finish();
}

class ScanFormer {
public:
    ScanFormer(Lowering& lowering, const Plan& plan, bool fastmath)
        : lowering_(lowering), plan_(plan), fastmath_(fastmath) {}

    Block block(const Block& input) {
        auto later = input.begin();
        return lowering_.around.scan(input, [&](const Stmt& stmt) {
            ++later;
            const auto* node = stmt.as<Library>();
            if (node != nullptr && node->node == Name("nonzero") && node->containers.size() > 1)
                return search_mask(stmt, lowering_, plan_);
            const auto is_live = [&](Name name) {
                const auto declares = [&](const Stmt& other) {
                    return other.as<Declare>() != nullptr && bound_container(other)->name == name;
                };
                return std::ranges::none_of(input, declares) ||
                       effects_of(Block(later, input.end())).free.contains(name);
            };
            const auto* loop = stmt.as<Loop>();
            if (loop != nullptr) {
                if (std::optional<Block> scanned = as_scan(stmt, is_live)) return *std::move(scanned);
                if (loop->is_map()) return Block{stmt};
            }
            return Block{lowering_.around.descend(stmt, [&](const Block& inner) { return block(inner); })};
        });
    }

private:
    std::optional<Block> as_scan(const Stmt& stmt, const std::function<bool(Name)>& is_live) {
        const std::optional<Chain> chain = find_chain(stmt, lowering_, fastmath_, is_live);
        if (!chain) {
            const auto keeps_totals = [&](const Memlet& memlet) {
                return memlet.writes() && memlet.element && contains(memlet.element, stmt.as<Loop>()->index);
            };
            if (!fastmath_ && !stmt.as<Loop>()->is_map() &&
                std::ranges::any_of(effects_of(stmt).memlets, keeps_totals) &&
                find_chain(stmt, lowering_, true, is_live))
                lowering_.context.remark(stmt->location,
                                         "not a parallel scan: floats round in order without fastmath");
            return std::nullopt;
        }
        ChainWriter writer(*chain, plan_, lowering_, stmt);
        const Expr worth = lowering_.around.facts.simplify(writer.worth());
        if (is_false(worth)) return std::nullopt;
        withdraw_not_parallel(lowering_.context, stmt->location);
        std::string remark = chain->rows.empty() ? "the running totals come from a parallel scan"
                                                 : "long rows get their running totals from a parallel scan";
        if (!chain->checked.empty() || !is_true(chain->condition))
            remark += ", unless an index is out of range";
        lowering_.context.remark(stmt->location, remark);
        return writer.run(worth);
    }

    Lowering& lowering_;
    const Plan& plan_;
    bool fastmath_;
};

}  // namespace

void withdraw_not_parallel(PassContext& context, Location loop) {
    std::erase_if(context.remarks, [&](const Remark& remark) {
        return remark.location == loop && remark.message.starts_with("not parallel");
    });
}

Pass form_scans(const Machine& machine, const Plan& plan) {
    return {"form-scans", [machine, plan](Program program, PassContext& context) {
                for (Function& function : program.functions) {
                    Lowering lowering{machine, context, NameSource(function), Surroundings(function)};
                    function.body = ScanFormer(lowering, plan, function.fastmath).block(function.body);
                }
                return program;
            }};
}

}  // namespace thalweg::gpu
