// Primitives that give each iteration of a loop a small array of its own for the box of elements that it
// touches in a large one:
//
//     for t { ... a[4 * t + i] ... }   =>   for t { declare p[4]; p[i] = a[4 * t + i]; ... p[i] ... }
//
// `pack` fills it by copying, `compute_at` by computing, and `buffer` also copies it back.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "analysis/overwrites.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t largest_fixed_extent = 4096;
constexpr double largest_fixed_bytes = 4 << 20;
constexpr double largest_stack_bytes = 16 << 10;

Expr all_loops_run(const Memlet& memlet) {
    Expr runs = boolean(true);
    for (const Enclosure* loop = memlet.enclosure.get(); loop != nullptr; loop = loop->outer.get())
        runs = runs & lt(loop->begin, loop->end);
    return runs;
}

class Stage {
public:
    Stage(Site& site, Expr name)
        : site_(site),
          facts_(site.around.facts),
          loop_(site.loop()),
          effects_(effects_of(loop_.body)),
          scope_(facts_),
          b_(site.names, site.stmt()->location) {
        for (const Memlet& memlet : effects_.memlets) {
            if (variable(memlet.container) == name) uses_.push_back(memlet);
        }
        need(!uses_.empty(), "the loop does not use that array");
        original_ = site.around.aliases.container(uses_[0].container);
        need(original_.space > Space::Slot && !effects_.bound.contains(original_.name),
             "it is not an array from outside the loop");
        for (const Memlet& memlet : effects_.memlets) {
            if (!site.around.aliases.may_overlap(memlet.container, original_.name)) continue;
            if (memlet.container == original_.name) {
                need(memlet.element && memlet.element.type().lanes == 1, "it is not used element by element");
            } else {
                need(!memlet.writes() && !is_written(),
                     "it may share memory with " + source_name(memlet.container));
            }
        }
        facts_.enter_loop(loop_.index, loop_.begin, loop_.end);
        find_box();
    }

    const Container& original() const { return original_; }
    bool is_written() const { return effects_.writes(original_.name); }
    bool may_leave() const { return effects_.may_leave(); }

    // Whether an iteration of a map around might touch the box while another writes it, or the reverse.
    bool may_race() const {
        std::vector<Stmt> loops = site_.enclosing;
        loops.push_back(site_.stmt());
        return std::ranges::any_of(loops, [&](const Stmt& stmt) {
            return stmt.as<Loop>() != nullptr && stmt.as<Loop>()->is_map() &&
                   site_.around.disturbs(effects_of(stmt), original_.name);
        });
    }

    // Whether each use touches the whole box, if its loops run at all.
    bool is_exact() const {
        const auto sweeps = [&](const Memlet& use) {
            return static_cast<bool>(sweeps_box(use, effects_, original_, box_, facts_));
        };
        return !has<Exit>(loop_.body) && !effects_.may_fail && std::ranges::all_of(uses_, sweeps);
    }

    bool writes_whole_box() const {
        const auto sweeps = [&](const Memlet& use) {
            const Expr condition = use.writes() ? sweeps_box(use, effects_, original_, box_, facts_) : Expr();
            return condition && facts_.proves(condition);
        };
        return !has<Exit>(loop_.body) && !effects_.may_fail && std::ranges::any_of(uses_, sweeps);
    }

    // The combiner through which all uses update the array in any order, if there is one.
    std::shared_ptr<const Combiner> only_combiner() const {
        const auto combiner_in = [](const Memlet& use) {
            return use.access == Access::Update ? use.stmt.as<Tasklet>()->combiner : nullptr;
        };
        auto first = combiner_in(uses_[0]);
        const bool agree = first && first->commutes && first->regroups && first->identity.size() == 1 &&
                           std::ranges::all_of(uses_, [&](const Memlet& use) {
                               return combiner_in(use) && *combiner_in(use) == *first;
                           });
        return agree ? first : nullptr;
    }

    bool has_update() const { return std::ranges::count(uses_, Access::Update, &Memlet::access) > 0; }

    // `order` lists the axes from slowest to fastest; empty keeps the original's order.
    void declare(const Exprs& order) {
        const size_t rank = box_.size();
        for (const Expr axis : order)
            order_.push_back(
                static_cast<int>(constant_between(axis, 0, static_cast<int64_t>(rank) - 1, "an axis")));
        if (order.empty()) {
            for (size_t axis = 0; axis < rank; axis++) order_.push_back(static_cast<int>(axis));
            std::ranges::stable_partition(order_,
                                          [&](int axis) { return original_.strides[axis] != Expr(1); });
        }
        need(order_.size() == rank &&
                 std::ranges::all_of(order_, [&](int axis) { return std::ranges::count(order_, axis) == 1; }),
             "the order must name each axis once");

        Exprs fixed;
        double bytes = size_of(original_.type.scalar);
        for (const Span& span : box_) {
            extents_.push_back(facts_.simplify(max(span.end - span.begin, 0)));
            const int64_t most = std::max<int64_t>(largest_value(span.end - span.begin, facts_), 1);
            fixed.emplace_back(most);
            bytes *= most <= largest_fixed_extent ? static_cast<double>(most) : largest_fixed_bytes;
        }
        Exprs shape = fixed;
        for (size_t axis = 0; bytes >= largest_fixed_bytes && axis < rank; axis++)
            shape[axis] = b_.let(min(extents_[axis], original_.shape[axis]), "extent");
        local_ = {b_.names.fresh(original_.name.text()), original_.type, shape, dense_strides(shape, order_),
                  bytes <= largest_stack_bytes ? Space::Stack : Space::Heap};
        b_.emit(Declare{local_});
    }

    Container declare_another() {
        Container other = local_;
        other.name = b_.names.fresh(original_.name.text());
        b_.emit(Declare{other});
        return other;
    }

    // Emits `body` for each element of the box, with its places in the small array and in the original.
    void sweep(bool writers_only, const std::function<void(Builder&, Expr, Expr)>& body) {
        Expr touched = boolean(!is_exact());
        for (const Memlet& use : is_true(touched) ? std::vector<Memlet>() : uses_) {
            if (use.writes() || !writers_only) touched = touched | all_loops_run(use);
        }
        const auto each = [&](const Exprs& indices) {
            Exprs subscripts = indices;
            for (size_t axis = 0; axis < box_.size(); axis++)
                subscripts[axis] = box_[axis].begin + indices[axis];
            body(b_, local_(indices), original_(subscripts));
        };
        b_.branch(facts_.simplify(touched), [&] { b_.maps(extents_, each, order_); });
    }

    void run_body() {
        b_.append(redirect(loop_.body, original_.name, [&](Expr element) {
            Exprs subscripts = element->operands;
            for (size_t axis = 0; axis < box_.size(); axis++)
                subscripts[axis] = Linear::of(subscripts[axis] - box_[axis].begin).expr();
            return load(local_.name, element.type(), subscripts, element->mask);
        }));
    }

    Exprs finish() {
        loop_.body = b_.finish();
        site_.replace({site_.stmt().with(loop_)});
        return {variable(local_.name)};
    }

private:
    void find_box() {
        box_ = footprint(uses_[0], effects_, original_, facts_);
        for (const Memlet& use : uses_) {
            const std::vector<Span> own = footprint(use, effects_, original_, facts_);
            for (size_t axis = 0; axis < box_.size(); axis++) {
                if (own[axis] == box_[axis]) continue;
                box_[axis] = {facts_.simplify(min(box_[axis].begin, own[axis].begin)),
                              facts_.simplify(max(box_[axis].end, own[axis].end))};
            }
        }
    }

    Site& site_;
    Facts& facts_;
    Loop loop_;
    Effects effects_;
    Facts::Scope scope_;
    Builder b_;
    std::vector<Memlet> uses_;
    Container original_;
    std::vector<Span> box_;
    Exprs extents_;
    std::vector<int> order_;
    Container local_;
};

const std::string might_race = "other iterations may write elements between those that it uses";

void copy_in(Builder& b, Expr local, Expr original) {
    b.store(local, original);
}

}  // namespace

// pack(loop, array, axes from slowest to fastest...)
Exprs pack(Site& site, const Exprs& arguments) {
    Stage stage(site, arguments[0]);
    need(!stage.is_written(), "the loop writes it; buffer it instead");
    need(!stage.may_race() || stage.is_exact(), might_race);
    stage.declare({arguments.begin() + 1, arguments.end()});
    stage.sweep(false, copy_in);
    stage.run_body();
    return stage.finish();
}

// buffer(loop, array, axes from slowest to fastest...). A reduction starts from the identity and is merged.
Exprs buffer(Site& site, const Exprs& arguments) {
    Stage stage(site, arguments[0]);
    const auto combiner = stage.only_combiner();
    need(stage.is_written(), "the loop does not write it; pack it instead");
    need(!stage.may_leave(), "the loop may stop before the buffer is written back");
    need(!stage.may_race() || (stage.is_exact() && (combiner || !stage.has_update())), might_race);
    const bool merges = combiner && stage.is_exact();
    stage.declare({arguments.begin() + 1, arguments.end()});
    const bool only_changes = !stage.is_exact() && !stage.writes_whole_box() &&
                              site.around.aliases.may_be_parameter(stage.original().name);
    const Container first = only_changes ? stage.declare_another() : Container();
    stage.sweep(false, [&](Builder& b, Expr local, Expr original) {
        b.store(local, merges ? combiner->identity[0] : original);
        if (only_changes) b.store(first(local->operands), local);
    });
    stage.run_body();
    stage.sweep(true, [&](Builder& b, Expr local, Expr original) {
        b.branch(only_changes ? differs(local, first(local->operands)) : boolean(true),
                 [&] { merges ? b.update(original, local, combiner) : b.store(original, local); });
    });
    return stage.finish();
}

// compute_at(temporary, loop). The nest that filled the temporary stays, until it is found to be dead.
Exprs compute_at(Site& site, const Exprs& arguments) {
    need(site.stmt().as<Declare>() != nullptr, "the first argument is not an array");
    const Container temporary = site.stmt().as<Declare>()->container;
    need(site.around.aliases.is_private(temporary.name), "it is reached by other names too");
    const auto start = site.block.begin() + static_cast<ptrdiff_t>(site.position);
    const auto consumer = std::find_if(start, site.block.end(), [&](const Stmt& stmt) {
        return has_statement({stmt}, [&](const Stmt& inner) { return name_of(inner) == arguments[0]; });
    });
    need(consumer != site.block.end(), "the loop is not in the array's scope");
    const auto fills = [&](const Stmt& stmt) { return effects_of(stmt).writes(temporary.name); };
    const auto producer = std::find_if(start, consumer, fills);
    need(producer != consumer && std::none_of(producer + 1, consumer + 1, fills),
         "it must be filled by one nest, before the loop");
    const std::optional<Elementwise> formula = Elementwise::of(*producer);
    if (!formula || !formula->covers(formula->target, temporary, site.around.facts))
        throw Refusal{"its elements are not a formula of their subscripts"};
    const Effects later = effects_of(Block(producer, consumer + 1));
    for (const Expr operand : loads_of(formula->value)) {
        need(!site.around.disturbs(later, operand->name), source_name(operand->name) + " changes in between");
    }

    Exprs results;
    site.at(arguments[0], [&](Site& inner) {
        Stage stage(inner, variable(temporary.name));
        stage.declare({});
        stage.sweep(false, [&](Builder& b, Expr local, Expr original) {
            b.store(local, substitute(formula->value, Elementwise::indices_at(formula->target, original)));
        });
        stage.run_body();
        results = stage.finish();
    });
    return results;
}

}  // namespace thalweg::schedule
