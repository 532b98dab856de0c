// Primitives that prepare a map, each of whose iterations passes over the same data, for a single pass:
//
//     map c { let w = f(c); s = 0.0; map i { s += g(w, x[i]) }; r[c] = s }
//         =>  map c { ws[c] = f(c); ss[c] = 0.0 }
//             map c { map i { ss[c] += g(ws[c], x[i]) } }
//             map c { r[c] = ss[c] }
#include <algorithm>
#include <limits>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

// Hands the Lets of a map's first part on to the later ones. Integer formulas are repeated, which keeps
// what is known about them, and the rest travel in arrays.
class Handover {
public:
    Handover(Builder& declarations, const Loop& loop, Expr count, Block front)
        : declarations_(declarations),
          row_(Linear::of(loop.index - loop.begin).expr()),
          count_(count),
          front_(std::move(front)) {}

    Block with_definitions(const Block& part) {
        std::unordered_set<Name> needed = effects_of(part).free;
        Block result = part;
        for (auto stmt = front_.rbegin(); stmt != front_.rend(); ++stmt) {
            const Container* container = bound_container(*stmt);
            if (container != nullptr) need(!needed.contains(container->name), "the parts share a view");
            const auto* let = stmt->as<Let>();
            if (let == nullptr || !needed.contains(let->variable->name)) continue;
            const bool repeats = let->value.type() == Scalar::I64 && !let->value->loads;
            result.insert(result.begin(),
                          repeats ? *stmt : stmt->with(Let{let->variable, place_for(let->variable)}));
            if (repeats) for_each_mention(*stmt, [&](Name name) { needed.insert(name); });
        }
        return result;
    }

    Block front() const {
        Block result = front_;
        for (const Stmt& stmt : front_) {
            const auto* let = stmt.as<Let>();
            if (let != nullptr && places_.contains(let->variable))
                result.push_back(stmt.with(Tasklet{{places_.at(let->variable)}, {let->variable}}));
        }
        return result;
    }

private:
    Expr place_for(Expr value) {
        need(value.type().lanes == 1, "it is vector code");
        const auto [entry, is_new] = places_.try_emplace(value);
        if (is_new)
            entry->second = declarations_.declare(value.scalar(), {count_}, {}, value->name.text())({row_});
        return entry->second;
    }

    Builder& declarations_;
    Expr row_;
    Expr count_;
    Block front_;
    ExprMap places_;
};

// The parts of the loop's body before and after a loop of it.
std::pair<Block, Block> sides_of(const Loop& loop, Expr inner) {
    const auto found = std::ranges::find(loop.body, inner, name_of);
    need(found != loop.body.end() && found->as<Loop>() != nullptr,
         "the second loop is not directly inside the first");
    return {{loop.body.begin(), found}, {found + 1, loop.body.end()}};
}

Exprs isolate_without_containers(Site& site, Expr inner) {
    const Stmt whole = site.stmt();
    const Loop loop = site.loop();
    const auto [front, back] = sides_of(loop, inner);
    const Expr count = site.around.facts.simplify(max(loop.end - loop.begin, 0));
    need(site.around.facts.proves(le(count, max_extent)), "the loop may be longer than any array");
    Builder b(site.names, whole->location);
    Handover handover(b, loop, count, front);
    const auto over = [&](const Block& body) {
        return whole.with(Loop{loop.index, loop.begin, loop.end, body, loop.level});
    };
    const Stmt middle = over(handover.with_definitions({loop.body[front.size()]}));
    const Block last = site.copy({over(handover.with_definitions(back))});
    b.append(site.copy({over(handover.front())}));
    b.append({middle, last[0]});
    site.replace(b.finish());
    return {name_of(last[0])};
}

// The pair (sum, error) stands for their exact total. Knuth's two-sum finds what each addition rounds off.
std::shared_ptr<const Combiner> compensated_sum(Scalar type) {
    const Expr sum = variable(Name("sum"), type);
    const Expr error = variable(Name("error"), type);
    const Expr term = variable(Name("term"), type);
    const Expr term_error = variable(Name("term_error"), type);
    const Expr total = sum + term;
    const Expr added = total - sum;
    const Expr lost = (sum - (total - added)) + (term - added);
    const Expr zero = number(type, -0.0);
    return std::make_shared<const Combiner>(Combiner{Name("compensated_" + std::string(to_string(type))),
                                                     {sum, error},
                                                     {term, term_error},
                                                     {total, error + (term_error + lost)},
                                                     {zero, zero}});
}

// Whether it adds pairwise into an element that stays the same while the statements with these effects run,
// or while the innermost map around it does.
bool is_long_sum(const Memlet& memlet, const Effects& around_it) {
    if (memlet.access != Access::Update || !memlet.stmt.as<Tasklet>()->combiner->pairwise) return false;
    need(static_cast<bool>(memlet.element), "a long sum would lose accuracy");
    std::unordered_set<Expr> moving = around_it.locals;
    const Enclosure* loop = memlet.enclosure.get();
    while (loop != nullptr && !loop->index) loop = loop->outer.get();
    if (loop != nullptr && loop->is_map) {
        for (const Enclosure* outer = loop->outer.get(); outer != nullptr; outer = outer->outer.get())
            moving.erase(outer->index);
    }
    return std::ranges::none_of(memlet.element->operands, [&](Expr subscript) {
        return subscript->loads || contains(subscript, [&](Expr part) { return moving.contains(part); });
    });
}

// The elements that each iteration of the map sums into on its own, pairwise.
Exprs own_sums(const Site& site) {
    const Loop loop = site.loop();
    const Effects effects = effects_of(site.stmt());
    const Effects body = effects_of(loop.body);
    Facts& facts = site.around.facts;
    const Facts::Scope scope(facts);
    facts.enter_loop(loop.index, loop.begin, loop.end);
    const Block earlier(site.block.begin(), site.block.begin() + static_cast<ptrdiff_t>(site.position));
    Exprs sums;
    for (const Memlet& memlet : effects.memlets) {
        if (!is_long_sum(memlet, body) || std::ranges::count(sums, memlet.element) > 0) continue;
        const Expr element = memlet.element;
        const auto combiner = combiner_of(Op::Add, element.scalar());
        const auto is_alike = [&](const Memlet& other) {
            if (!site.around.aliases.may_overlap(other.container, memlet.container)) return true;
            return other.element == element && other.access == Access::Update &&
                   other.stmt.as<Tasklet>()->targets == Exprs{element} &&
                   other.stmt.as<Tasklet>()->combiner->result == combiner->result;
        };
        const bool is_local = std::ranges::count(earlier, variable(memlet.container), name_of) > 0;
        const bool is_fixed = !contains(element, [&](Expr part) { return body.locals.contains(part); });
        need(is_float(element.scalar()) && element->operands.size() == 1 && element.type().lanes == 1 &&
                 is_fixed && slope(element.operand(0), loop.index) == Expr(1) &&
                 (is_local || site.enclosing.empty()) &&
                 is_in_bounds(element, site.around.aliases.container(memlet.container), facts) &&
                 std::ranges::all_of(effects.memlets, is_alike),
             "the sums in " + source_name(memlet.container) + " are not plainly one for each iteration");
        sums.push_back(element);
    }
    return sums;
}

// Sends the updates of `sum` in the block through `change`.
Block change_updates(const Block& block, Expr sum, const std::function<Tasklet(const Tasklet&)>& change) {
    return rewrite(block, [&](const Stmt& stmt) {
        const auto* tasklet = stmt.as<Tasklet>();
        return Block{tasklet != nullptr && tasklet->targets == Exprs{sum} ? stmt.with(change(*tasklet))
                                                                          : stmt};
    });
}

// Each iteration of the loop `piece` sums into a register, which then updates `sum` once.
Block gather_pieces(Builder& b, const Block& block, Expr piece, Expr sum) {
    return rewrite(block, [&](const Stmt& stmt) {
        if (name_of(stmt) != piece || stmt.as<Loop>() == nullptr) return Block{stmt};
        Loop loop = *stmt.as<Loop>();
        need(effects_of(loop.body).exits.empty(), "a piece may end early");
        const auto combiner = combiner_of(Op::Add, sum.scalar());
        loop.body = b.collect([&] {
            const Expr partial = b.declare_register(sum.type(), "partial");
            b.store(partial, combiner->identity[0]);
            b.append(change_updates(loop.body, sum, [&](const Tasklet& update) {
                return Tasklet{{partial}, update.values, update.combiner};
            }));
            b.update(sum, partial, combiner);
        });
        return Block{stmt.with(loop)};
    });
}

}  // namespace

// isolate(c, i) leaves the map `c` only its loop `i`. What came before and after that gets a map of its own.
Exprs isolate(Site& site, const Exprs& arguments) {
    const Loop loop = site.loop();
    need(loop.is_map(), "it is not a map");
    need_regular(loop, site.around.facts);
    const auto [front, back] = sides_of(loop, arguments[0]);
    const Block later(loop.body.begin() + std::ssize(front), loop.body.end());
    need(std::ranges::count_if(std::array{front, Block{later[0]}, back},
                               [](const Block& part) { return effects_of(part).may_fail; }) <= 1,
         "two of its parts may raise an error, and the first one must be the one raised");
    const std::unordered_set<Name> needed = effects_of(later).free;
    for (const Stmt& stmt : front) {
        if (stmt.as<Declare>() != nullptr && needed.contains(stmt.as<Declare>()->container.name))
            apply(site, "expand", {loop.index, name_of(stmt)});
    }
    Exprs results;
    site.at(loop.index, [&](Site& map) { results = isolate_without_containers(map, arguments[0]); });
    return results;
}

Block with_compensation(const Site& site, Expr piece, const std::function<Block(const Loop&)>& rearrange) {
    Loop loop = site.loop();
    need(loop.is_map() && loop.step == 1, "it is not a map");
    const Exprs sums = own_sums(site);
    if (sums.empty()) return rearrange(loop);
    Builder b(site.names, site.stmt()->location);
    Exprs errors;
    for (const Expr sum : sums) {
        const Container array =
            b.declare(sum.scalar(), site.around.aliases.container(sum->name).shape, {}, "error");
        site.around.aliases.declare(array);
        const Expr error = errors.emplace_back(array(sum->operands));
        if (piece) loop.body = gather_pieces(b, loop.body, piece, sum);
        loop.body = change_updates(loop.body, sum, [&](const Tasklet& update) {
            return Tasklet{
                {sum, error}, {update.values[0], number(sum.type(), -0.0)}, compensated_sum(sum.scalar())};
        });
    }
    const auto for_each_sum = [&](const std::function<void(Expr, Expr)>& body) {
        const auto one = [&](Expr index) {
            for (size_t i = 0; i < sums.size(); i++)
                body(substitute(sums[i], {{loop.index, index}}),
                     substitute(errors[i], {{loop.index, index}}));
        };
        b.loop(loop.begin, loop.end, one, Level::Map);
    };
    for_each_sum([&](Expr sum, Expr error) { b.store(error, number(sum.type(), 0)); });
    b.append(rearrange(loop));
    for_each_sum([&](Expr sum, Expr error) {
        // Beside an infinite sum the error is a NaN, and adding a zero would change -0.0.
        const Expr size = thalweg::apply(Op::Abs, {error});
        const Expr counts = lt(number(sum.type(), 0), size) &
                            lt(size, number(sum.type(), std::numeric_limits<double>::infinity()));
        b.branch(counts, [&] { b.store(sum, sum + error); });
    });
    return b.finish();
}

// compensate(c[, piece])
Exprs compensate(Site& site, const Exprs& arguments) {
    site.replace(with_compensation(site, arguments.empty() ? Expr() : arguments[0],
                                   [&](const Loop& loop) { return Block{site.stmt().with(loop)}; }));
    return {};
}

}  // namespace thalweg::schedule
