#include "schedule/strip_tables.h"

#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"

namespace thalweg::schedule {
namespace {

class Finder {
public:
    Finder(const Site& site, Expr row, Expr column, const Block& body, int64_t lag)
        : site_(site),
          facts_(site.around.facts),
          row_(row),
          column_(column),
          lag_(lag),
          effects_(effects_of(body)),
          paths_(Paths::of(body)) {}

    std::vector<StripTable> run() const {
        std::vector<StripTable> tables;
        for (const Memlet& memlet : effects_.memlets) {
            const std::optional<StripUse> use = use_of(memlet);
            if (!use) continue;
            auto home = std::ranges::find_if(tables, [&](const StripTable& table) {
                const StripUse& first = table.uses[0];
                return first.base == use->base && std::abs(first.row - use->row) <= widest_halo &&
                       std::abs(first.column - use->column) <= widest_halo;
            });
            if (home == tables.end())
                home = tables.insert(home, StripTable{site_.around.aliases.container(use->base->name)});
            home->uses.push_back(*use);
        }
        for (StripTable& table : tables) {
            table.is_exact = is_exact(table);
            table.is_overwritten = is_overwritten(table);
            table.copies_only_changes = copies_only_changes(table);
        }
        std::erase_if(tables,
                      [&](const StripTable& table) { return !needs_buffer(table) || !may_buffer(table); });
        return tables;
    }

private:
    bool is_fixed(Expr expr) const {
        return !expr->loads && is_modest(expr, facts_) && !contains(expr, [&](Expr part) {
            return part == row_ || part == column_ || effects_.locals.contains(part);
        });
    }

    std::optional<StripUse> use_of(const Memlet& memlet) const {
        const std::optional<Neighbour> found =
            neighbour_of(memlet.element, row_, column_, [&](Expr expr) { return is_fixed(expr); });
        if (!found || memlet.access == Access::Update) return std::nullopt;
        return StripUse{*found, memlet.element, found->column + (lag_ * found->row), memlet.writes()};
    }

    bool needs_buffer(const StripTable& table) const {
        const auto stride = [&](Expr index) { return stride_along(table.uses[0].base, table.array, index); };
        const Expr across = Linear::of(stride(row_) - (stride(column_) * lag_)).expr();
        return across != Expr(1) && across != Expr(-1);
    }

    bool is_in_other_plane(const Memlet& memlet, const StripTable& table) const {
        const Expr base = table.uses[0].base;
        for (size_t axis = 0;
             memlet.element && memlet.container == base->name && axis < base->operands.size(); axis++) {
            const Expr own = base.operand(axis);
            if (is_fixed(own) &&
                as_integer(Linear::of(own - memlet.element.operand(axis)).expr()).value_or(0) != 0)
                return true;
        }
        return false;
    }

    bool may_buffer(const StripTable& table) const {
        const Container& container = table.array;
        const auto is_apart = [&](const Memlet& memlet) {
            return !site_.around.aliases.may_overlap(memlet.container, container.name) ||
                   is_in_other_plane(memlet, table) ||
                   (use_of(memlet) && std::ranges::count(table.uses, memlet.element, &StripUse::element) > 0);
        };
        if (site_.around.disturbs(effects_, container.name) &&
            !std::ranges::all_of(effects_.memlets, is_apart))
            return false;
        if (table.is_exact) return true;
        const bool is_touched = std::ranges::any_of(
            table.uses, [&](const StripUse& use) { return paths_.touched.contains(use.element); });
        for (size_t axis = 0; axis < container.shape.size() && !is_touched; axis++) {
            const Expr subscript = table.uses[0].base.operand(axis);
            if (is_fixed(subscript) &&
                !facts_.proves(le(0, subscript) & lt(subscript, container.shape[axis])))
                return false;
        }
        return std::ranges::all_of(site_.enclosing,
                                   [&](const Stmt& outer) { return is_unshared(table, outer); });
    }

    bool is_exact(const StripTable& table) const {
        const StripReach all = StripReach::of(table.uses);
        std::unordered_set<int64_t> columns;
        for (const StripUse& use : table.uses) {
            if (!(use.writes ? paths_.written : paths_.touched).contains(use.element)) return false;
            columns.insert(use.column);
        }
        const std::vector<StripUse> stores = table.stores();
        return all.rows.low == all.rows.high &&
               std::ssize(columns) == all.columns.high - all.columns.low + 1 &&
               std::ranges::all_of(stores,
                                   [&](const StripUse& use) { return use.element == stores[0].element; });
    }

    // Whether the other iterations of a map around keep off the plane that the table lies in.
    bool is_unshared(const StripTable& table, const Stmt& outer) const {
        const auto* map = outer.as<Loop>();
        const Expr base = table.uses[0].base;
        if (map == nullptr || !map->is_map()) return true;
        const Effects effects = effects_of(map->body);
        if (effects.bound.contains(base->name)) return site_.around.aliases.is_private(base->name);
        if (!site_.around.disturbs(effects, base->name)) return true;
        for (size_t axis = 0; axis < base->operands.size(); axis++) {
            const auto agrees = [&](const Memlet& other) {
                return !site_.around.aliases.may_overlap(other.container, base->name) ||
                       (other.container == base->name && other.element &&
                        other.element.operand(axis) == map->index);
            };
            if (std::ranges::all_of(effects.memlets, agrees)) return true;
        }
        return false;
    }

    bool copies_only_changes(const StripTable& table) const {
        const std::vector<StripUse> stores = table.stores();
        const auto is_irregular = [&](const StripUse& use) {
            return use.element != stores[0].element || !paths_.written.contains(use.element);
        };
        return site_.around.aliases.may_be_parameter(table.array.name) &&
               std::ranges::any_of(stores, is_irregular);
    }

    bool is_overwritten(const StripTable& table) const {
        const std::vector<StripUse> stores = table.stores();
        if (stores.empty() || !paths_.written_first.contains(stores[0].element)) return false;
        const StripUse& store = stores[0];
        return std::ranges::all_of(table.uses, [&](const StripUse& use) {
            return use.element == store.element || (!use.writes && use.step < store.step);
        });
    }

    const Site& site_;
    const Facts& facts_;
    Expr row_;
    Expr column_;
    int64_t lag_;
    Effects effects_;
    Paths paths_;
};

}  // namespace

StripReach StripReach::of(const std::vector<StripUse>& uses) {
    const auto range = [&](int64_t StripUse::* offset) {
        const auto [low, high] = std::ranges::minmax(uses, {}, offset);
        return Interval{low.*offset, high.*offset};
    };
    return {range(&StripUse::row), range(&StripUse::column), range(&StripUse::step)};
}

std::vector<StripUse> StripTable::stores() const {
    std::vector<StripUse> found;
    std::ranges::copy_if(uses, std::back_inserter(found), &StripUse::writes);
    return found;
}

std::vector<StripTable> tables_to_buffer(const Site& site, Expr row, Expr column, const Block& body,
                                         int64_t lag) {
    return Finder(site, row, column, body, lag).run();
}

}  // namespace thalweg::schedule
