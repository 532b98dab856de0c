// Reads a contraction out of the statements at a site. The pieces that start, update and finish an element
// become the contraction, and the nest's other pieces run before it or after it.
#include <algorithm>
#include <array>

#include "analysis/nests.h"
#include "library/nodes.h"
#include "schedule/contractions/arithmetic.h"
#include "schedule/contractions/matmul.h"
#include "schedule/contractions/pieces.h"

namespace thalweg::schedule {
namespace {

// The code that finishes an element is generated several times over.
constexpr int costliest_finish = 300;

void drop_stores(Accumulation& sum, const std::function<bool(Name)>& is_unread) {
    for (auto i = std::ssize(sum.targets); i-- > 0;) {
        if (!is_unread(sum.targets[i]->name)) continue;
        sum.targets.erase(sum.targets.begin() + i);
        sum.values.erase(sum.values.begin() + i);
    }
}

// Adds a tasklet to what finishes each element, if it reads what that has stored, and only from there.
bool finish_with(Accumulation& sum, const Tasklet& tasklet, const ExprMap& alignment,
                 const Aliases& aliases) {
    bool reads_stored = false;
    bool is_exact = true;
    const auto forward = [&](Expr part) {
        is_exact = is_exact && !part->mask && part.type().lanes == 1;
        if (!part.is(ExprKind::Load)) return part;
        const Expr element = canonical_load(part);
        for (size_t i = sum.targets.size(); i-- > 0;) {
            if (!aliases.may_overlap(element->name, sum.targets[i]->name)) continue;
            reads_stored = true;
            is_exact = is_exact && element == sum.targets[i];
            return is_exact ? sum.values[i] : part;
        }
        return element;
    };
    const auto value_of = [&](Expr expr) { return transform(substitute(expr, alignment), forward); };
    Exprs values =
        tasklet.combiner ? combine(*tasklet.combiner, tasklet.targets, tasklet.values) : tasklet.values;
    for (Expr& value : values) value = value_of(value);
    Exprs targets = tasklet.targets;
    for (Expr& target : targets) {
        target = canonical_load(map_operands(target, value_of));
        is_exact = is_exact && !target->mask && target.type().lanes == 1;
    }
    const auto is_cheap = [](Expr value) { return cost_of(value) <= costliest_finish; };
    if (!reads_stored || !is_exact || !std::ranges::all_of(values, is_cheap)) return false;
    for (size_t i = 0; i < targets.size(); i++) {
        if (const auto old = std::ranges::find(sum.targets, targets[i]); old != sum.targets.end()) {
            sum.values.erase(sum.values.begin() + (old - sum.targets.begin()));
            sum.targets.erase(old);
        }
        sum.targets.push_back(targets[i]);
        sum.values.push_back(values[i]);
    }
    return true;
}

class Matcher {
public:
    explicit Matcher(const Site& site) : site_(site), around_(site.around) {}

    Match run() {
        if (!match_library_node()) {
            const Pieces pieces(site_.stmt(), around_);
            on_first_fold(pieces, site_, [&](const Fold& fold) { match_fold(pieces, fold); });
        }
        while (may_grow_ && absorb_next_nest()) {
        }
        return match_;
    }

private:
    bool match_library_node() {
        const Nest nest = Nest::of(site_.stmt());
        const auto* node = nest.body.empty() ? nullptr : nest.body.back().as<Library>();
        if (node == nullptr || node->node != Name("matmul")) return false;
        const Container result = around_.aliases.container(node->containers[0]);
        const Container left = around_.aliases.container(node->containers[1]);
        const Container right = around_.aliases.container(node->containers[2]);
        const auto axis = [&](Expr extent) { return Axis{variable(site_.names.fresh("i")), {0, extent}}; };
        fold_.points = {axis(result.shape[0]), axis(result.shape[1])};
        Accumulation& sum = fold_.accumulation;
        sum.depth = {axis(left.shape[1])};
        const Expr i = fold_.points[0].index;
        const Expr j = fold_.points[1].index;
        sum.total = variable(site_.names.fresh("total"), result.type);
        sum.initial = integer(result.type, 0);
        sum.combiner = product_sum(result.type.scalar);
        Exprs factors{left({i, sum.depth[0].index}), right({sum.depth[0].index, j})};
        for (Expr& factor : factors) {
            const Expr formula = nest.loops.empty() ? formula_for(factor, site_) : factor;
            sum.replaces_temporaries = sum.replaces_temporaries || formula != factor;
            factor = formula;
        }
        sum.term = product_term(factors[0], factors[1]);
        sum.step = combine(*sum.combiner, {sum.total}, {sum.term})[0];
        sum.targets = {result({i, j})};
        sum.values = {sum.total};
        may_grow_ = nest.loops.empty();
        if (is_transpose(left, right, site_)) {
            fold_.points[1].span.end = i + 1;
            sum.targets.push_back(result({j, i}));
            sum.values.push_back(sum.total);
            may_grow_ = false;
        }
        match_.contraction = arrange(sum, fold_.points, around_);
        add_batch(nest, product(result.shape) + left.shape[1]);
        return true;
    }

    void add_batch(const Nest& nest, Expr sizes) {
        Contraction& contraction = match_.contraction;
        contraction.views.assign(nest.body.begin(), nest.body.end() - 1);
        for (const Stmt& stmt : contraction.views) {
            need(stmt.as<View>() != nullptr || (stmt.as<Let>() != nullptr && !stmt.as<Let>()->value->loads),
                 "the loops do more than multiply matrices");
        }
        const Effects effects = effects_of(site_.stmt());
        const auto varies = [&](Expr part) { return effects.locals.contains(part); };
        for (size_t depth = 0; depth < nest.loops.size(); depth++) {
            const Loop& loop = nest.loop(depth);
            need(loop.is_map() && !contains(loop.begin, varies) && !contains(loop.end, varies),
                 "the loops around the product are not a batch");
            need_regular(loop, around_.facts);
            contraction.batch.push_back({loop.index, {loop.begin, loop.end}});
        }
        need(!contains(sizes, varies) && !contains(contraction.row.span.end, varies) &&
                 !contains(contraction.column.span.end, varies),
             "the products differ in size");
    }

    bool finish_with(Fold& fold, const Pieces& pieces, const Piece& piece, size_t shared_loops) const {
        const Tasklet* tasklet = piece.tasklet();
        if (tasklet == nullptr || pieces.shares_update(piece, site_)) return false;
        Axes own;
        for (size_t depth = 0; depth < piece.loops.size(); depth++) own.push_back(piece.axis(depth));
        for (const Expr target : tasklet->targets) {
            if (pieces.is_private(target->name) && !pieces.is_own(target, piece, own)) return false;
        }
        for (const ExprMap& indices : fold.alignments(piece, shared_loops, around_.facts)) {
            if (!schedule::finish_with(fold.accumulation, *tasklet, indices, around_.aliases)) continue;
            fold.roles.insert(indices.begin(), indices.end());
            return true;
        }
        return false;
    }

    // The more pieces finish the elements the better, but the last ones may be what prevents it.
    void match_fold(const Pieces& pieces, const Fold& plain) {
        const Piece& update = pieces.all()[plain.update];
        std::vector<Fold> folds{plain};
        Block members{update.stmt};
        if (plain.start) members.insert(members.begin(), pieces.all()[*plain.start].stmt);
        for (size_t position = plain.update + 1; position < pieces.all().size(); position++) {
            const Piece& piece = pieces.all()[position];
            Fold longer = folds.back();
            if (!finish_with(longer, pieces, piece, piece.shared_loops(update))) continue;
            folds.push_back(longer);
            members.push_back(piece.stmt);
        }
        for (;; folds.pop_back(), members.pop_back()) {
            try {
                accept(pieces, folds.back());
                place_others(pieces, members, plain.update);
                return;
            } catch (const Refusal&) {
                if (folds.size() == 1) throw;
            }
        }
    }

    // A kernel stores every total, also where the source has no step that would.
    bool writes_place_anyway(const Fold& fold) const {
        const Accumulation& sum = fold.accumulation;
        const auto place = std::ranges::find(sum.targets, fold.place);
        if (fold.start || place == sum.targets.end() ||
            sum.values[place - sum.targets.begin()] != sum.total ||
            !around_.aliases.may_be_parameter(fold.place->name))
            return true;
        return std::ranges::all_of(
            sum.depth, [&](const Axis& axis) { return around_.facts.proves(lt(0, axis.extent())); });
    }

    void accept(const Pieces& pieces, Fold fold) {
        Accumulation& sum = fold.accumulation;
        drop_stores(sum, [&](Name name) { return pieces.is_private(name); });
        need(!sum.targets.empty(), "its totals are used in other ways than to store an element");
        Exprs indices;
        for (const Axis& point : fold.points) indices.push_back(point.index);
        for (size_t i = 0; i < sum.targets.size(); i++) {
            need(pieces.is_free(sum.targets[i], indices) && pieces.is_free(sum.values[i], indices),
                 "its elements are finished with values that the nest computes");
        }
        const bool only_steps =
            !fold.start && sum.targets == Exprs{fold.place} && sum.values == Exprs{sum.total};
        need(only_steps || writes_place_anyway(fold),
             "a sum without terms leaves an argument's element alone");
        const Contraction contraction =
            arrange(sum, only_steps ? fold.busy(fold.points, around_.facts) : fold.points, around_);
        need_kernel(contraction, site_.names);
        need_independent_points(contraction);
        match_.contraction = contraction;
        fold_ = std::move(fold);
    }

    void need_independent_points(const Contraction& contraction) const {
        Axes points = contraction.batch;
        points.insert(points.end(), contraction.groups.begin(), contraction.groups.end());
        points.insert(points.end(), {contraction.row, contraction.column});
        NameSource names = site_.names;
        Builder b(names);
        const auto effects_over = [&](const Axes& axes, const Builder::Body& body) {
            return effects_of(b.collect([&] { emit_loops(b, axes, Level::Serial, body); }));
        };
        const Effects ends = effects_over(points, [&] {
            b.let(contraction.initial);
            b.emit(Tasklet{contraction.targets, contraction.values});
        });
        const Effects operands = effects_over(points, [&] {
            emit_loops(b, contraction.depth, Level::Serial, [&] { b.let(contraction.step); });
        });
        need_no(why_not_commute(operands, ends, around_));
        std::vector<Order> orders;
        for (const Axis& point : points) {
            orders.push_back({point.index, point.index});
            need_no(why_not_commute(ends, ends, around_, orders));
            orders.back().relation = Relation::Equal;
        }
    }

    // The other pieces all go first if they can, or else all last, or else each stays on its side.
    void place_others(const Pieces& pieces, const Block& members, size_t update) {
        for (const size_t earlier : {pieces.all().size(), size_t{0}, update}) {
            std::array<Block, 3> stages{Block{}, members, Block{}};
            for (size_t position = 0; position < pieces.all().size(); position++) {
                const Stmt& stmt = pieces.all()[position].stmt;
                if (std::ranges::count(members, stmt) == 0)
                    stages[position < earlier ? 0 : 2].push_back(stmt);
            }
            if (!pieces.may_run_in_turn(stages)) continue;
            match_.before = pieces.only(stages[0]);
            match_.after = site_.copy(pieces.only(stages[2]));
            may_grow_ = match_.after.empty();
            return;
        }
        throw Refusal{"it takes turns with the rest of the nest"};
    }

    // Whether the array is declared in the site's block, and is of no use from `position` on.
    bool is_spent(Name name, size_t position) const {
        const auto next = site_.block.begin() + static_cast<ptrdiff_t>(position);
        return around_.aliases.is_private(name) && !mentions({next, site_.block.end()}, name) &&
               std::ranges::find(site_.block.begin(), next, variable(name), name_of) != next;
    }

    // An array that is declared earlier must take the place of one that is no longer needed.
    bool keeps_peak_memory(const Block& lifted, const Accumulation& sum) const {
        const Block earlier(site_.block.begin(),
                            site_.block.begin() + static_cast<ptrdiff_t>(site_.position));
        int bytes = 0;
        for (const Expr target : fold_.accumulation.targets) {
            const auto is_same = [&](Expr other) { return other->name == target->name; };
            if (std::ranges::none_of(sum.targets, is_same) && !contains(sum.initial, is_same) &&
                !mentions(earlier, target->name))
                bytes -= size_of(target.scalar());
        }
        for (const Stmt& stmt : lifted) {
            if (stmt.as<Declare>() != nullptr && bound_container(stmt)->space == Space::Heap)
                bytes += size_of(bound_container(stmt)->type.scalar);
        }
        return bytes <= 0;
    }

    bool absorb_next_nest() {
        const auto first = site_.block.begin() + static_cast<ptrdiff_t>(site_.position);
        const auto start = first + static_cast<ptrdiff_t>(match_.count);
        const auto nest = std::find_if(start, site_.block.end(), [](const Stmt& stmt) {
            return stmt.as<Declare>() == nullptr && stmt.as<Let>() == nullptr;
        });
        if (nest == site_.block.end() || nest->as<Loop>() == nullptr) return false;
        const Block lifted(start, nest);
        if (why_not_commute(effects_of(Block(first, start)), effects_of(lifted), around_)) return false;
        try {
            const Pieces pieces(*nest, around_);
            Fold longer = fold_;
            for (const Piece& piece : pieces.all()) {
                if (!finish_with(longer, pieces, piece, 0)) return false;
            }
            const size_t end = nest + 1 - site_.block.begin();
            Fold lean = longer;
            drop_stores(lean.accumulation, [&](Name name) { return is_spent(name, end); });
            if (!keeps_peak_memory(lifted, lean.accumulation)) return false;
            // Another point may read an element whose store would be dropped.
            Matcher(site_).accept(pieces, longer);
            accept(pieces, lean);
            match_.before.insert(match_.before.end(), lifted.begin(), lifted.end());
            match_.count = end - site_.position;
            return true;
        } catch (const Refusal&) {
            return false;
        }
    }

    const Site& site_;
    Surroundings& around_;
    Fold fold_{};
    Match match_;
    bool may_grow_ = true;
};

}  // namespace

Match match_contraction(const Site& site) {
    return Matcher(site).run();
}

}  // namespace thalweg::schedule
