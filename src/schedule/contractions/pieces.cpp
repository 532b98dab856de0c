#include "schedule/contractions/pieces.h"

#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"

namespace thalweg::schedule {
namespace {

// These bound the time that a search takes.
constexpr size_t most_statements = 200;
constexpr size_t most_points = 5;
constexpr int largest_opened_definition = 256;

// if x < c[i] { c[i] = x }  =>  c[i] = select(x < c[i], x, c[i])
Stmt as_store(const Stmt& stmt) {
    const auto* branch = stmt.as<Branch>();
    if (branch == nullptr || branch->then.size() != 1 || !branch->otherwise.empty() ||
        !branch->disjoint.empty())
        return stmt;
    const auto* store = branch->then[0].as<Tasklet>();
    if (store == nullptr || store->combiner || store->targets.size() != 1) return stmt;
    const Expr target = store->targets[0];
    const auto is_tested = [&](Expr element) { return contains(branch->condition, element); };
    if (target.type().lanes > 1 || !is_tested(target) ||
        !std::ranges::all_of(loads_of(store->values[0]), is_tested))
        return stmt;
    return stmt.with(Tasklet{{target}, {select(branch->condition, store->values[0], target)}});
}

// Whether the value may be computed wherever `rest` uses it.
bool may_open(const Stmt& stmt, const Block& rest, Surroundings& around) {
    const Let& let = *stmt.as<Let>();
    if (let.value->size > largest_opened_definition) return false;
    // Shapes must stay as the analyses know them, and bounds can have no loads.
    const bool is_size = has_statement(rest, [&](const Stmt& user) {
        const auto* other = user.as<Let>();
        const bool is_value =
            user.as<Tasklet>() || user.as<Branch>() || (other && !is_integer(other->value.scalar()));
        bool uses = false;
        if (bound_container(user) != nullptr || (let.value->loads && !is_value))
            for_each_expr(user, [&](Expr expr) { uses = uses || contains(expr, let.variable); });
        return uses;
    });
    return !is_size && (!let.value->loads || !why_not_commute(effects_of(stmt), effects_of(rest), around));
}

// declare r; r = x; use r  =>  let r = x; use r
Block registers_as_lets(Block block) {
    for (size_t position = 0; position < block.size(); position++) {
        const auto* declare = block[position].as<Declare>();
        if (declare == nullptr || declare->container.space != Space::Register) continue;
        const Container held = declare->container;
        const auto own = block.begin() + static_cast<ptrdiff_t>(position);
        const auto first =
            std::find_if(own + 1, block.end(), [&](const Stmt& stmt) { return mentions({stmt}, held.name); });
        const auto* store = first == block.end() ? nullptr : first->as<Tasklet>();
        if (store == nullptr || store->combiner || store->targets != Exprs{held()} ||
            contains(store->values[0], held()))
            continue;
        const Expr named = variable(held.name, held.type);
        Block rest(first + 1, block.end());
        if (effects_of(rest).writes(held.name)) continue;
        rest = substitute(rest, {{held(), named}});
        if (std::ranges::count(effects_of(rest).memlets, held.name, &Memlet::container) > 0) continue;
        rest.insert(rest.begin(), first->with(Let{named, store->values[0]}));
        block.erase(first, block.end());
        block.erase(own);
        block.insert(block.end(), rest.begin(), rest.end());
        position--;
    }
    return block;
}

Block open_lets(Block block, Surroundings& around) {
    block = registers_as_lets(block);
    for (size_t position = 0; position < block.size();) {
        const auto* let = block[position].as<Let>();
        const auto next = block.begin() + static_cast<ptrdiff_t>(position) + 1;
        if (let == nullptr || !may_open(block[position], {next, block.end()}, around)) {
            position++;
            continue;
        }
        const Block rest = substitute({next, block.end()}, {{let->variable, let->value}});
        block.erase(next - 1, block.end());
        block.insert(block.end(), rest.begin(), rest.end());
    }
    return around.scan(block, [&](const Stmt& stmt) {
        const Stmt opened =
            as_store(around.descend(stmt, [&](const Block& inner) { return open_lets(inner, around); }));
        const auto canonical = [&](Expr expr) {
            return transform(expr, [&](Expr part) {
                if (!part.is(ExprKind::Load)) return part;
                // A load that was hoisted has a mask, which it needs no more inside its loop.
                const bool is_made = part->mask && part.type().lanes == 1 && around.facts.proves(part->mask);
                return canonical_load(is_made ? load(part->name, part.type(), part->operands) : part);
            });
        };
        // A statement may stand in several places, and pieces are told apart by identity.
        return Block{Stmt({(opened.as<Tasklet>() ? map_exprs(opened, canonical) : opened)->content,
                           opened->location, opened->label})};
    });
}

std::vector<const Enclosure*> path_to(const Memlet& memlet) {
    std::vector<const Enclosure*> path;
    for (const Enclosure* loop = memlet.enclosure.get(); loop != nullptr; loop = loop->outer.get())
        path.insert(path.begin(), loop);
    return path;
}

bool is_plain(Expr expr) {
    return !contains(expr, [](Expr part) { return part->mask || part.type().lanes > 1; });
}

class FoldReader {
public:
    FoldReader(const Pieces& pieces, size_t position, const Site& site)
        : pieces_(pieces), piece_(pieces.all()[position]), site_(site), fold_{.update = position} {}

    Fold run() {
        read_step();
        sort_loops();
        find_start();
        const Accumulation& sum = fold_.accumulation;
        Exprs indices;
        for (size_t depth = 0; depth < piece_.loops.size(); depth++)
            indices.push_back(piece_.loop(depth).index);
        bool is_free = pieces_.is_free(sum.step, indices) && pieces_.is_free(sum.initial, indices);
        for (const Stmt& loop : piece_.loops)
            for_each_expr(loop, [&](Expr bound) { is_free = is_free && pieces_.is_free(bound, indices); });
        need(is_free && is_plain(sum.step) && is_plain(sum.initial), "its operands are computed in the nest");
        return fold_;
    }

private:
    void read_step() {
        const Tasklet& tasklet = *piece_.tasklet();
        Accumulation& sum = fold_.accumulation;
        fold_.place = tasklet.targets[0];
        sum.total = variable(site_.names.fresh("total"), fold_.place.type());
        sum.initial = fold_.place;
        sum.targets = {fold_.place};
        sum.values = {sum.total};
        const Expr value = substitute(tasklet.values[0], {{fold_.place, sum.total}});
        sum.step = tasklet.combiner ? combine(*tasklet.combiner, {sum.total}, {value})[0] : value;
        if (tasklet.combiner && tasklet.combiner->commutes && tasklet.combiner->regroups &&
            !contains(value, sum.total)) {
            sum.combiner = tasklet.combiner;
            sum.term = value;
        }
    }

    void sort_loops() {
        Accumulation& sum = fold_.accumulation;
        const Facts::Scope scope(site_.around.facts);
        for (size_t depth = 0; depth < piece_.loops.size(); depth++) {
            const Loop& loop = piece_.loop(depth);
            need_regular(loop, site_.around.facts);
            site_.around.facts.enter_loop(loop.index, loop.begin, loop.end);
            const bool is_point =
                depth < pieces_.loops_around(fold_.place->name) || contains(fold_.place, loop.index);
            (is_point ? fold_.points : sum.depth).push_back(piece_.axis(depth));
            sum.is_pairwise = !is_point && loop.is_map() && sum.combiner && sum.combiner->pairwise;
        }
        need(!sum.depth.empty() && fold_.points.size() >= 2 && fold_.points.size() <= most_points,
             "no element of a matrix accumulates in it");
        need(is_plain(fold_.place) && pieces_.is_own(fold_.place, piece_, fold_.points),
             "its iterations may accumulate in the same element");
        need(!pieces_.shares_update(piece_, site_), "the iterations of a map around it share its totals");
    }

    void find_start() {
        for (size_t position = fold_.update; position-- > 0;) {
            const Piece& other = pieces_.all()[position];
            if (!effects_of(other.stmt).free.contains(fold_.place->name)) continue;
            const Tasklet* store = other.tasklet();
            if (store == nullptr || store->combiner || store->targets.size() != 1) return;
            for (const ExprMap& alignment :
                 fold_.alignments(other, other.shared_loops(piece_), site_.around.facts)) {
                if (canonical_load(substitute(store->targets[0], alignment)) != fold_.place) continue;
                fold_.accumulation.initial = store->values[0];
                fold_.accumulation.substitute(alignment);
                fold_.start = position;
                return;
            }
            return;
        }
    }

    const Pieces& pieces_;
    const Piece& piece_;
    const Site& site_;
    Fold fold_;
};

}  // namespace

bool mentions(const Block& block, Name name) {
    bool found = false;
    for (const Stmt& stmt : block)
        for_each_mention_within(stmt, [&](Name other) { found = found || other == name; });
    return found;
}

size_t Piece::shared_loops(const Piece& other) const {
    return std::ranges::mismatch(loops, other.loops).in1 - loops.begin();
}

Pieces::Pieces(const Stmt& nest, Surroundings& around) : around_(around), nest_(nest) {
    need(nest.as<Loop>() != nullptr, "it is not a loop");
    need(count_statements({nest}) <= most_statements, "the nest is too long");
    need_reorderable(nest);
    need(!has<Exit>({nest}), "it may end early");
    nest_ = open_lets({nest}, around)[0];
    effects_ = effects_of(nest_);
    collect({nest_}, {});
}

void Pieces::collect(const Block& block, std::vector<Stmt> loops) {
    for (const Stmt& stmt : block) {
        if (const auto* loop = stmt.as<Loop>()) {
            loops.push_back(stmt);
            collect(loop->body, loops);
            loops.pop_back();
        } else if (const auto* declare = stmt.as<Declare>()) {
            declared_[declare->container.name] = loops.size();
        } else {
            pieces_.push_back({stmt, loops});
        }
    }
}

bool Pieces::is_own(Expr element, const Piece& piece, const Axes& points) const {
    Exprs outer;
    for (size_t depth = 0; depth < piece.loops.size(); depth++) {
        const Expr index = piece.loop(depth).index;
        const auto tells_apart = [&](Expr subscript) {
            const Linear linear = Linear::of(subscript);
            const Expr rest = linear.plus(Linear::of(index), -linear.coefficient(index)).expr();
            return std::abs(linear.coefficient(index)) == 1 && !rest->loads && is_free(rest, outer);
        };
        if (std::ranges::count(points, index, &Axis::index) == 0) continue;
        if (depth >= loops_around(element->name) && std::ranges::none_of(element->operands, tells_apart))
            return false;
        outer.push_back(index);
    }
    return std::ranges::all_of(element->operands,
                               [&](Expr part) { return !part->loads && is_free(part, outer); }) &&
           (is_private(element->name) || !effects_.bound.contains(element->name));
}

bool Pieces::is_free(Expr expr, const Exprs& indices) const {
    return !contains(expr, [&](Expr part) {
        return part->name && effects_.bound.contains(part->name) && std::ranges::count(indices, part) == 0;
    });
}

bool Pieces::shares_update(const Piece& piece, const Site& site) const {
    for (const Memlet& update : effects_.memlets) {
        if (update.stmt != piece.stmt || update.access != Access::Update) continue;
        Memlet store = update;
        store.access = Access::Write;
        for (const Stmt& outer : site.enclosing) {
            const auto* map = outer.as<Loop>();
            if (map == nullptr || !map->is_map()) continue;
            Effects whole = effects_of(outer);
            whole.locals.insert(effects_.locals.begin(), effects_.locals.end());
            const auto meets = [&](const Memlet& other) {
                return other.access == Access::Update &&
                       conflict({store, whole.locals}, {other, whole.locals}, around_,
                                {{map->index, map->index}}) != Conflict::None;
            };
            if (std::ranges::any_of(whole.memlets, meets)) return true;
        }
    }
    return false;
}

Block Pieces::rewritten(const std::function<Block(const Stmt&)>& change) const {
    const auto is_idle = [](const Stmt& stmt) {
        const auto is_declare = [](const Stmt& part) { return part.as<Declare>() != nullptr; };
        return stmt.as<Loop>() != nullptr && std::ranges::all_of(stmt.as<Loop>()->body, is_declare);
    };
    const std::function<Block(const Block&)> within = [&](const Block& block) {
        Block result;
        for (const Stmt& stmt : block)
            std::ranges::copy(change(stmt.as<Loop>() ? map_blocks(stmt, within) : stmt),
                              std::back_inserter(result));
        std::erase_if(result, is_idle);
        return result;
    };
    return within({nest_});
}

Block Pieces::only(const Block& kept) const {
    return rewritten([&](const Stmt& stmt) {
        const bool is_piece = std::ranges::count(pieces_, stmt, &Piece::stmt) > 0;
        return is_piece && std::ranges::count(kept, stmt) == 0 ? Block{} : Block{stmt};
    });
}

bool Pieces::may_run_in_turn(std::span<const Block> stages) const {
    std::unordered_set<Name> shared;  // what the nest binds for the stages so far
    std::vector<Memlet> earlier;
    std::unordered_set<Name> indices;
    for (const Piece& piece : pieces_) {
        for (const Stmt& loop : piece.loops) indices.insert(name_of(loop)->name);
    }
    for (const Block& stage : stages) {
        const Block nest = only(stage);
        std::unordered_set<Name> own = effects_of(stage).bound;
        walk(nest, [&](const Stmt& stmt) { for_each_mention(stmt, [&](Name name) { own.insert(name); }); });
        for (const Name name : own) {
            if (effects_.bound.contains(name) && !indices.contains(name) && !shared.insert(name).second)
                return false;
        }
        std::vector<Memlet> memlets = effects_.memlets;
        std::erase_if(memlets, [&](const Memlet& memlet) {
            return !has_statement(stage, [&](const Stmt& stmt) { return stmt == memlet.stmt; });
        });
        if (must_precede(memlets, earlier)) return false;
        earlier.insert(earlier.end(), memlets.begin(), memlets.end());
    }
    return true;
}

bool Pieces::must_precede(const std::vector<Memlet>& earlier, const std::vector<Memlet>& later) const {
    const auto precedes = [&](const Memlet& a, Memlet b) {
        // An update that becomes a store no longer commutes with others.
        if (b.access == Access::Update) b.access = Access::Write;
        std::vector<Order> orders;
        const auto meet = [&] {
            return conflict({a, effects_.locals}, {b, effects_.locals}, around_, orders) != Conflict::None;
        };
        const auto mine = path_to(a);
        const auto theirs = path_to(b);
        for (size_t i = 0; i < std::min(mine.size(), theirs.size()) && mine[i] == theirs[i]; i++) {
            if (!mine[i]->index) return meet();
            orders.push_back(
                {mine[i]->index, mine[i]->index, mine[i]->is_map ? Relation::Different : Relation::Less});
            // The iterations of a map meet only in updates.
            if ((!mine[i]->is_map || a.access == Access::Update) && meet()) return true;
            orders.back().relation = Relation::Equal;
        }
        return a.ordinal < b.ordinal && meet();
    };
    return std::ranges::any_of(earlier, [&](const Memlet& a) {
        return std::ranges::any_of(later, [&](const Memlet& b) { return precedes(a, b); });
    });
}

Axes Fold::busy(Axes within, const Facts& facts) const {
    for (const Axis& depth : accumulation.depth) {
        const auto follows_depth = [&](const Axis& point) { return point.depends_on(depth.index); };
        if (facts.proves(lt(0, depth.extent())) || std::ranges::any_of(within, follows_depth)) continue;
        auto point =
            std::ranges::find_if(within, [&](const Axis& axis) { return depth.depends_on(axis.index); });
        if (point == within.end()) point = within.begin();
        point->span = where_not_empty(depth, point->index, point->span);
    }
    return within;
}

std::vector<ExprMap> Fold::alignments(const Piece& piece, size_t shared_loops, const Facts& facts) const {
    std::vector<ExprMap> found;
    if (piece.loops.size() != points.size()) return found;
    Axes order = points;
    const auto by_name = [](const Axis& axis) { return axis.index->name; };
    const auto own = order.begin() + static_cast<ptrdiff_t>(shared_loops);
    std::ranges::sort(own, order.end(), std::less(), by_name);
    for (bool more = true; more;
         more = std::ranges::next_permutation(own, order.end(), std::less(), by_name).found) {
        ExprMap indices;
        bool fits = true;
        for (size_t depth = 0; fits && depth < order.size(); depth++) {
            const Loop& loop = piece.loop(depth);
            const auto is_same = [&](Expr mine, Expr theirs) {
                const Expr renamed = substitute(mine, indices);
                return renamed == theirs || facts.equal(renamed, theirs);
            };
            fits = depth < shared_loops ? loop.index == order[depth].index
                                        : loop.step == 1 && is_same(loop.begin, order[depth].span.begin) &&
                                              is_same(loop.end, order[depth].span.end);
            const auto role = roles.find(loop.index);
            fits = fits && (role == roles.end() || role->second == order[depth].index);
            indices[loop.index] = order[depth].index;
        }
        if (fits) found.push_back(indices);
    }
    return found;
}

void on_first_fold(const Pieces& pieces, const Site& site, const std::function<void(const Fold&)>& attempt) {
    Refusal last{"no element of a matrix accumulates in it"};
    for (size_t position = 0; position < pieces.all().size(); position++) {
        const Piece& piece = pieces.all()[position];
        const Tasklet* tasklet = piece.tasklet();
        if (tasklet == nullptr || tasklet->targets.size() != 1 || piece.loops.size() < 3) continue;
        if (!tasklet->combiner && !contains(tasklet->values[0], tasklet->targets[0])) continue;
        try {
            attempt(FoldReader(pieces, position, site).run());
            return;
        } catch (const Refusal& refusal) {
            last = refusal;
        }
    }
    throw Refusal(last);
}

}  // namespace thalweg::schedule
