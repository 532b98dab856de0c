// Brings together the vector accesses to neighbouring fields, which the printer then moves as whole records:
//
//     p[i : i + 8, 0] = p[i : i + 8, 0] * c          x, y = p[i : i + 8, 0], p[i : i + 8, 1]
//     p[i : i + 8, 1] = p[i : i + 8, 1] * s    =>    p[i : i + 8, 0], p[i : i + 8, 1] = x * c, y * s
//
// Loads move up to the first of their group and stores down to the last, within one block. The records may be
// gathered, as in a[k] and a[k + 1].
#include <algorithm>
#include <map>
#include <span>

#include "codegen/fields.h"
#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

// How far back a statement looks for its group, which keeps the time linear.
constexpr size_t most_open_groups = 48;

// What a statement touches. An element is null where any may be.
struct Touch {
    Name container;
    Expr element;
    bool writes;
};

struct Group {
    Expr first;
    size_t position;                 // of the statement at which it will run
    std::map<int64_t, Expr> fields;  // for each distance from the first, its element
    std::map<int64_t, Expr> values;
    std::vector<Touch> passed;  // by the statements since the first
    bool is_open = true;
};

class Grouper {
public:
    Grouper(Lowering& lowering, const Block& block) : lowering_(lowering), block_(block) {
        for (const Stmt& stmt : block) {
            const auto* let = stmt.as<Let>();
            if (let != nullptr && let->value.scalar() == Scalar::I64 && !let->value->loads)
                lets_[let->variable] = let->value;
        }
    }

    Block with_loads_grouped() {
        std::vector<std::vector<Member>> members(block_.size());
        for (size_t i = 0; i < block_.size(); i++) {
            for (const Expr element : reads_of(block_[i])) {
                if (is_field(element)) members[i].push_back(join_loads(element, i));
            }
            pass(block_[i]);
        }
        Builder b(lowering_.names);
        for (size_t i = 0; i < block_.size(); i++) {
            b.location = block_[i]->location;
            ExprMap loaded;
            for (const auto& [element, index, distance] : members[i]) {
                Group& group = groups_[index];
                if (group.fields.size() == 1) continue;
                if (group.values.empty()) load_all(b, group, loaded);
                loaded[element] = group.values.at(distance);
            }
            b.append({map_reads(block_[i], [&](Expr expr) { return substitute(expr, loaded); })});
        }
        return b.finish();
    }

    Block with_stores_grouped() {
        std::vector<std::optional<Member>> members(block_.size());
        for (size_t i = 0; i < block_.size(); i++) {
            const std::vector<Touch> own = touches_of(block_[i]);
            const Expr target = stored_field(block_[i]);
            for (Group& group : open_groups()) {
                const auto disturbs = [&](const auto& field) { return meets(own, field.second, true); };
                group.is_open =
                    group.is_open && !may_leave(block_[i]) && std::ranges::none_of(group.fields, disturbs);
            }
            if (target) members[i] = join_stores(target, i);
        }
        Builder b(lowering_.names);
        for (size_t i = 0; i < block_.size(); i++) {
            const std::optional<Member>& member = members[i];
            if (!member || groups_[member->group].fields.size() == 1) {
                b.append({block_[i]});
                continue;
            }
            b.location = block_[i]->location;
            Group& group = groups_[member->group];
            group.values[member->distance] = b.let(block_[i].as<Tasklet>()->values[0]);
            if (group.position == i) b.emit(Tasklet{in_order(group.fields), in_order(group.values)});
        }
        return b.finish();
    }

private:
    struct Member {
        Expr element;
        size_t group;
        int64_t distance;
    };

    static Exprs in_order(const std::map<int64_t, Expr>& by_distance) {
        Exprs all;
        for (const auto& [distance, expr] : by_distance) all.push_back(expr);
        return all;
    }

    // Inner ones come first. A While tests its condition more than once.
    static Exprs reads_of(const Stmt& stmt) {
        Exprs reads;
        if (stmt.as<Let>() == nullptr && stmt.as<Tasklet>() == nullptr) return reads;
        map_reads(stmt, [&](Expr expr) {
            std::ranges::copy(loads_of(expr), std::back_inserter(reads));
            return expr;
        });
        return reads;
    }

    static bool may_leave(const Stmt& stmt) {
        return stmt.as<Let>() == nullptr && stmt.as<Tasklet>() == nullptr && effects_of(stmt).may_leave();
    }

    static std::vector<Touch> touches_of(const Stmt& stmt) {
        std::vector<Touch> touches;
        for (const Expr element : reads_of(stmt)) touches.push_back({element->name, element, false});
        if (const auto* tasklet = stmt.as<Tasklet>()) {
            for (const Expr target : tasklet->targets) touches.push_back({target->name, target, true});
        } else if (stmt.as<Let>() == nullptr) {
            for (const Memlet& memlet : effects_of(stmt).memlets)
                touches.push_back({memlet.container, {}, memlet.writes()});
        }
        return touches;
    }

    const Container& container_of(Expr element) const {
        return lowering_.around.aliases.container(element->name);
    }

    bool is_field(Expr element) const {
        return element.type().lanes > 1 && !element->operands.empty() &&
               codegen::is_field(element, container_of(element));
    }

    // A place with no load in it is the same later on.
    Expr stored_field(const Stmt& stmt) const {
        const auto* tasklet = stmt.as<Tasklet>();
        if (tasklet == nullptr || tasklet->targets.size() != 1 || tasklet->combiner) return {};
        const Expr target = tasklet->targets[0];
        return is_field(target) && loads_of(target).size() == 1 ? target : Expr();
    }

    // Subscripts that load may have changed in between, so only the others are compared.
    bool meets(const std::vector<Touch>& touches, Expr element, bool is_written) const {
        const auto without_loads = [&](Expr place) {
            return map_operands(place, [&](Expr part) {
                return part->loads ? variable(lowering_.names.fresh("any"), part.type()) : part;
            });
        };
        return std::ranges::any_of(touches, [&](const Touch& touch) {
            if (!touch.writes && !is_written) return false;
            if (touch.container != element->name)
                return !element->operands.empty() && (!touch.element || !touch.element->operands.empty()) &&
                       lowering_.around.aliases.may_overlap(touch.container, element->name);
            return !touch.element ||
                   !codegen::never_meet(without_loads(touch.element), without_loads(element), lets_);
        });
    }

    std::span<Group> open_groups() {
        return std::span(groups_).last(std::min(groups_.size(), most_open_groups));
    }

    // The group has only fields that are near each other.
    std::optional<int64_t> distance_in(const Group& group, Expr element) const {
        if (!group.is_open) return std::nullopt;
        const auto distance = codegen::field_distance(group.first, element, container_of(element), lets_);
        const bool fits = distance && *distance - group.fields.begin()->first < codegen::longest_record &&
                          group.fields.rbegin()->first - *distance < codegen::longest_record;
        return fits ? distance : std::nullopt;
    }

    Member start_group(Expr element, size_t position) {
        groups_.push_back({element, position, {{0, element}}});
        return {element, groups_.size() - 1, 0};
    }

    Member join_loads(Expr element, size_t position) {
        for (Group& group : open_groups()) {
            const auto distance = distance_in(group, element);
            const auto has_changed = [&](Expr part) { return meets(group.passed, part, false); };
            if (!distance || std::ranges::any_of(loads_of(element), has_changed)) continue;
            group.fields.try_emplace(*distance, element);
            return {element, static_cast<size_t>(&group - groups_.data()), *distance};
        }
        return start_group(element, position);
    }

    Member join_stores(Expr target, size_t position) {
        for (Group& group : open_groups()) {
            const auto distance = distance_in(group, target);
            if (!distance) continue;
            group.fields[*distance] = beside(group.first, group.first, target);
            group.position = position;
            return {target, static_cast<size_t>(&group - groups_.data()), *distance};
        }
        return start_group(target, position);
    }

    void pass(const Stmt& stmt) {
        if (groups_.empty()) return;
        std::vector<Touch> writes = touches_of(stmt);
        std::erase_if(writes, [](const Touch& touch) { return !touch.writes; });
        const bool leaves = may_leave(stmt);
        for (Group& group : open_groups()) {
            group.is_open = group.is_open && !leaves;
            if (group.is_open) group.passed.insert(group.passed.end(), writes.begin(), writes.end());
        }
    }

    // The element that lies as far from `base` as `to` does from `from`, in terms of its subscripts.
    Expr beside(Expr base, Expr from, Expr to) const {
        const std::vector<int64_t> apart =
            codegen::subscripts_apart(from, to, lets_).value_or(std::vector<int64_t>());
        Exprs subscripts = base->operands;
        for (size_t axis = 0; axis < apart.size(); axis++) {
            Expr& at = subscripts[axis];
            if (apart[axis] == 0) continue;
            at = at.is(Op::Ramp) ? apply(Op::Ramp, {at.operand(0) + apart[axis], at.operand(1)}, at.type())
                                 : at + integer(at.type(), apart[axis]);
        }
        return load(base->name, base.type(), subscripts, base->mask);
    }

    void load_all(Builder& b, Group& group, const ExprMap& loaded) const {
        const Expr first = map_operands(group.first, [&](Expr part) { return substitute(part, loaded); });
        Exprs elements;
        for (const auto& [distance, element] : group.fields) {
            group.values[distance] = b.declare_register(element.type(), "field");
            elements.push_back(beside(first, group.first, element));
        }
        b.emit(Tasklet{in_order(group.values), elements});
    }

    Lowering& lowering_;
    const Block& block_;
    ExprMap lets_;
    std::vector<Group> groups_;
};

}  // namespace

Block group_fields(Lowering& lowering, const Block& body) {
    Block inside_done = lowering.around.scan(body, [&](const Stmt& stmt) {
        return Block{
            lowering.around.descend(stmt, [&](const Block& inner) { return group_fields(lowering, inner); })};
    });
    const auto is_wide = [](const Stmt& stmt) {
        const auto* let = stmt.as<Let>();
        const auto* tasklet = stmt.as<Tasklet>();
        return (let != nullptr && let->value.type().lanes > 1) ||
               (tasklet != nullptr && tasklet->values[0].type().lanes > 1);
    };
    if (std::ranges::none_of(body, is_wide)) return inside_done;
    const Block loaded = Grouper(lowering, inside_done).with_loads_grouped();
    return Grouper(lowering, loaded).with_stores_grouped();
}

}  // namespace thalweg::cpu
