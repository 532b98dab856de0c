// Gives the lanes to a map whose iterations each make a total, where its neighbours lie side by side:
//
//     map x { s = 0; map u { s += a[x + u] * w[u] }; b[x] = s }
//
// Along `u`, each total would pay for a part-filled vector and for adding up its lanes, and a window is
// short.
#include <algorithm>

#include "targets/cpu/strategies/strategies.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

// Whether each iteration reads beside the last one, and its inner loops only add to totals.
class Survey {
public:
    Survey(const Stmt& map, Surroundings& around) : index_(map.as<Loop>()->index), around_(around) {
        look(map, false);
    }

    bool suits = true;
    bool walks_along = false;  // whether an inner loop reads something that moves with the map

private:
    void look(const Stmt& stmt, bool is_inner) {
        around_.descend(stmt, [&](const Block& block) {
            return around_.scan(block, [&](const Stmt& each) {
                const bool is_map = plain_map(each) != nullptr;
                const auto* tasklet = each.as<Tasklet>();
                suits = suits &&
                        (is_map || tasklet != nullptr || each.as<Let>() != nullptr ||
                         each.as<Branch>() != nullptr ||
                         (each.as<Declare>() != nullptr && bound_container(each)->space == Space::Register));
                if (tasklet != nullptr && is_inner && !tasklet->combiner &&
                    !tasklet->targets[0]->operands.empty())
                    suits = false;
                for_each_expr(each, [&](Expr expr) {
                    for (const Expr element : loads_of(expr)) note(element, is_inner);
                });
                if (is_map && contains(trip_count(*each.as<Loop>()), index_)) suits = false;
                if (suits) look(each, is_inner || is_map);
                return Block{each};
            });
        });
    }

    void note(Expr element, bool is_inner) {
        if (!is_inner) return;
        const Facts& facts = around_.facts;
        const Expr plain = map_operands(element, [&](Expr part) { return facts.simplify(facts.open(part)); });
        const Expr stride = stride_along(plain, around_.aliases.container(element->name), index_);
        const bool is_gathered = std::ranges::any_of(plain->operands, [](Expr part) { return part->loads; });
        suits = suits && !is_gathered && (stride == Expr(0) || stride == Expr(1));
        walks_along = walks_along || stride == Expr(1);
    }

    Expr index_;
    Surroundings& around_;
};

}  // namespace

void total_side_by_side(schedule::Draft& draft, const Machine& machine) {
    const Stmt map = draft.stmt();
    const Loop* loop = plain_map(map);
    const auto is_map = [](const Stmt& stmt) { return plain_map(stmt) != nullptr; };
    if (loop == nullptr || loop->step != 1 || !has_statement(loop->body, is_map)) return;
    const Survey survey(map, draft.around());
    const Expr is_long = draft.around().facts.simplify(le(machine.vector_bytes / 4, trip_count(*loop)));
    if (!survey.suits || !survey.walks_along || is_false(is_long)) return;
    draft.attempt("", [&] {
        draft.only_if(loop->index, is_long);
        draft.apply("vectorise", {loop->index});
        draft.settle(loop->index);
    });
}

}  // namespace thalweg::cpu
