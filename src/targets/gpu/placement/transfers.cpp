// Tells the runtime, before each use of an array, which side is about to use it and how:
//
//     for t in 0..n {                        library to_device(a; 3)
//         kernel { a[i] = ... }       =>     for t in 0..n { kernel { a[i] = ... } }
//     }                                      library to_host(a; 1)
//     for i in 0..m { s = s * a[i] }         for i in 0..m { s = s * a[i] }
//
// The runtime copies only what is stale, so a needless node costs a look-up. They still leave a loop, or a
// callee, in which the two sides do not contest the array, and are dropped where an earlier one still holds.
// A parameter may be on the device already, so outside its nests the host asks only for the elements it uses.

#include <algorithm>
#include <utility>

#include "analysis/effects.h"
#include "analysis/nests.h"
#include "runtime/abi.h"
#include "runtime/device/offload.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/placement/memories.h"
#include "targets/gpu/placement/remarks.h"
#include "targets/gpu/placement/statements.h"
#include "targets/gpu/placement/steps.h"

namespace thalweg::gpu {
namespace {

// For each array, the access that each side has been granted and still has.
using Grants = std::unordered_map<Name, Usage>;

constexpr int everything = THALWEG_READS | THALWEG_WRITES;

// What is left of one side's access after the other side has asked for its own.
int left_after(int own, int other) {
    if (other == 0) return own;
    return (other & THALWEG_WRITES) != 0 ? 0 : own & THALWEG_READS;
}

Grants common(Grants a, const Grants& b) {
    for (auto& [name, usage] : a) {
        const Usage other = b.contains(name) ? b.at(name) : Usage();
        usage = {usage.host & other.host, usage.device & other.device};
    }
    return a;
}

// Whether its statements run so few times that each may ask for its own elements.
bool is_short_loop(const Stmt& stmt) {
    constexpr int64_t most_iterations = 16;
    const auto* loop = stmt.as<Loop>();
    return loop != nullptr && !loop->is_map() && !has_statement(loop->body, is_loop) &&
           as_integer(loop->end - loop->begin).value_or(max_extent) <= most_iterations;
}

Exprs elements_of(const Stmt& stmt, Name container) {
    Exprs found;
    for_each_expr(stmt, [&](Expr expr) {
        for (const Expr element : loads_of(expr)) {
            if (element->name == container && std::ranges::count(found, element) == 0)
                found.push_back(element);
        }
    });
    return found;
}

// Whether it is one element, whose place can be found without reading another.
bool is_plain(Expr element) {
    const auto is_element = [](Expr part) { return part.is(ExprKind::Load) && !part->operands.empty(); };
    return !element->mask && element.type().lanes == 1 &&
           std::ranges::none_of(element->operands,
                                [&](Expr subscript) { return contains(subscript, is_element); });
}

class Transfers {
public:
    Transfers(const Program& program, const Function& function, const Plan& plan, Memories& memories,
              PassContext& context)
        : program_(program),
          function_(function),
          plan_(plan),
          memories_(memories),
          remarks_(program, function, memories, context),
          names_(function),
          b_(names_) {
        memories.enter(function.name);
    }

    Block run() {
        for (const ArrayParameter& array : function_.arrays) {
            in_scope_.insert(array.container.name);
            if (&function_ != program_.functions.data())
                grants_[array.container.name] = granted_by_caller(function_, array, array.container.name);
        }
        Block body = place(function_.body);
        remarks_.finish();
        return body;
    }

private:
    bool may_settle(const Usage& usage) const {
        return plan_.keeps_data ? !usage.is_contested() : usage.device == 0;
    }

    // `name` is the parameter's, or its argument's.
    Usage granted_by_caller(const Function& callee, const ArrayParameter& array, Name name) {
        const Usages& usages = memories_.usages(callee.name);
        const auto found = usages.find(memories_.family(name));
        if (found == usages.end() || !may_settle(found->second)) return {};
        const int allowed = array.writable ? everything : THALWEG_READS;
        return {found->second.host & allowed, found->second.device & allowed};
    }

    // A declaration or a parameter stands for its views, since it lies in the same buffer and is bound
    // earlier.
    Name representative(Name name) const {
        Name base = name;
        while (memories_.root(base)) base = memories_.root(base);
        return in_scope_.contains(base) && memories_.container(base)->space != Space::Slot ? base : name;
    }

    std::vector<Use> needs(const Stmt& stmt) {
        std::vector<Use> uses = memories_.uses(stmt);
        if (const auto* call = stmt.as<Call>()) {
            const Function& callee = *std::ranges::find(program_.functions, call->function, &Function::name);
            for (size_t i = 0; i < callee.arrays.size(); i++) {
                const Usage usage = granted_by_caller(callee, callee.arrays[i], call->containers[i]);
                for (const Side side : {Side::Host, Side::Device})
                    uses.push_back({call->containers[i], side, usage.of(side)});
            }
        }
        std::erase_if(uses, [&](const Use& use) {
            const Family family = memories_.family(use.container);
            return use.access == 0 || memories_.is_register(use.container) ||
                   (memories_.device_access(family) == 0 && !memories_.is_exposed(family)) ||
                   memories_.container(use.container)->space == Space::Stack;
        });
        return uses;
    }

    void revoke(const Usages& usages) {
        for (auto& [name, grant] : grants_) {
            const auto found = usages.find(memories_.family(name));
            if (found == usages.end()) continue;
            grant = {left_after(grant.host, found->second.device),
                     left_after(grant.device, found->second.host)};
        }
    }

    void announce(const Use& use) {
        const bool is_host = use.side == Side::Host;
        b_.emit(Library{Name(is_host ? "to_host" : "to_device"), {use.access}, {use.container}});
        revoke({{memories_.family(use.container), is_host ? Usage{use.access, 0} : Usage{0, use.access}}});
        remarks_.note(use, b_.location);
    }

    // Whether the host runs its inner statements too often, or in too many threads, for them to ask.
    bool is_nest(const Stmt& stmt) const {
        return stmt.as<Fork>() != nullptr ||
               (is_loop(stmt) && !memories_.launches(stmt) && !is_short_loop(stmt));
    }

    bool goes_by_elements(const Stmt& stmt, const Use& use) {
        const Family family = memories_.family(use.container);
        return use.side == Side::Host && &function_ == program_.functions.data() &&
               memories_.is_exposed(family) && memories_.is_large(family) && stmt.as<Library>() == nullptr &&
               stmt.as<Call>() == nullptr && std::ranges::all_of(elements_of(stmt, use.container), is_plain);
    }

    // This grants nothing to later statements.
    void obtain_elements(const Stmt& stmt, const Use& use) {
        if ((use.access & ~grants_[representative(use.container)].host) == 0) return;
        const auto* tasklet = stmt.as<Tasklet>();
        for (const Expr element : elements_of(stmt, use.container)) {
            const bool writes = tasklet != nullptr && std::ranges::count(tasklet->targets, element) > 0;
            Expr offset = 0;
            for (size_t axis = 0; axis < element->operands.size(); axis++)
                offset = offset + element->operands[axis] * memories_.container(use.container)->strides[axis];
            b_.emit(Library{
                Name("element_to_host"), {writes ? everything : THALWEG_READS, offset}, {use.container}});
        }
        revoke({{memories_.family(use.container), Usage{use.access, 0}}});
        remarks_.note({representative(use.container), use.side, use.access}, b_.location);
    }

    void obtain_for(const Stmt& stmt) {
        std::vector<Use> whole;
        std::vector<Use> parts;
        for (const Use& use : needs(stmt))
            (!is_in_nest_ && goes_by_elements(stmt, use) ? parts : whole).push_back(use);
        obtain(whole);
        for (const Use& use : parts) obtain_elements(stmt, use);
    }

    // Those that write go first, since they may stand for those that only read.
    void obtain(std::vector<Use> uses) {
        std::ranges::stable_sort(uses, std::greater(), &Use::access);
        for (Use& use : uses) {
            use.container = representative(use.container);
            if ((use.access & ~grants_[use.container].of(use.side)) == 0) continue;
            announce(use);
            Usage& grant = grants_[use.container];
            (use.side == Side::Host ? grant.host : grant.device) |= use.access;
        }
    }

    // Whether the launch writes the whole container, and uses its buffer in no other way.
    bool overwrites(const Stmt& launch, const Use& use, const std::vector<Use>& uses) {
        const auto is_kin = [&](const Use& other) {
            return memories_.family(other.container) == memories_.family(use.container);
        };
        const bool is_product = !is_kernel(launch) && use.container == launch.as<Library>()->containers[1];
        return (is_product || overwritten_.contains(use.container)) &&
               std::ranges::count_if(uses, is_kin) == 1;
    }

    void place_launch(const Stmt& stmt) {
        const std::vector<Use> uses = needs(stmt);
        std::vector<Use> plain;
        std::vector<Use> whole;
        for (const Use& use : uses) {
            const bool is_there = grants_[representative(use.container)].device == everything;
            (!is_there && overwrites(stmt, use, uses) ? whole : plain).push_back(use);
        }
        obtain(plain);
        // This grants nothing to later statements, as the launch may never start.
        for (const Use& use : whole) announce({use.container, Side::Device, THALWEG_WRITES});
        b_.append({stmt});
        if (plan_.keeps_data) return;
        std::vector<Use> back = uses;
        for (Use& use : back) use = {use.container, Side::Host, everything};
        obtain(back);
    }

    // The most statements on one path that touch the family, where one in a loop counts twice.
    int count_uses(const Block& block, Family family) {
        int count = 0;
        for (const Stmt& stmt : block) {
            if (!memories_.usages({stmt}).contains(family)) continue;
            int most = is_kernel(stmt) ? 1 : 2;
            if (stmt.as<Branch>() != nullptr || stmt.as<Sequence>() != nullptr) {
                most = 0;
                for_each_block(stmt,
                               [&](const Block& inner) { most = std::max(most, count_uses(inner, family)); });
            }
            count += most;
        }
        return count;
    }

    // The mark holds for a kernel if that is all that became of the map, as far as this array goes.
    void place_marked(const Stmt& stmt, Name array) {
        const Block body(stmt.as<Sequence>()->body.begin() + 1, stmt.as<Sequence>()->body.end());
        if (count_uses(body, memories_.family(array)) == 1) overwritten_.insert(array);
        b_.append(place(body));
        overwritten_.erase(array);
    }

    void add_settled_needs(const Stmt& stmt, const Usages& usages, bool is_in_nest, std::vector<Use>& found) {
        is_in_nest = is_in_nest || is_nest(stmt);
        for (const Use& use : needs(stmt)) {
            if (!is_in_nest && goes_by_elements(stmt, use)) continue;
            const auto usage = usages.find(memories_.family(use.container));
            if (in_scope_.contains(representative(use.container)) && may_settle(usage->second))
                found.push_back(use);
        }
        if (is_kernel(stmt)) return;
        for_each_block(stmt, [&](const Block& block) {
            for (const Stmt& inner : block) add_settled_needs(inner, usages, is_in_nest, found);
        });
    }

    Block place_inside(const Stmt& stmt, const Block& block, const std::unordered_set<Family>& contested) {
        const bool was_in_nest = std::exchange(is_in_nest_, is_in_nest_ || is_nest(stmt));
        Block placed;
        remarks_.inside(stmt, contested, [&] { placed = place(block); });
        is_in_nest_ = was_in_nest;
        return placed;
    }

    void place_loop(Stmt stmt) {
        const Usages usages = memories_.usages({stmt});
        std::vector<Use> settled;
        add_settled_needs(stmt, usages, is_in_nest_, settled);
        obtain(settled);
        revoke(usages);
        const auto is_unsettled = [&](const Use& use) {
            return grants_[representative(use.container)].host == 0;
        };
        if (std::ranges::any_of(needs(stmt), is_unsettled)) {
            const auto& loop = *stmt.as<While>();
            stmt = with_test_inside(stmt, {}, loop.condition, loop.body, names_);
        }
        const Grants throughout = grants_;
        std::unordered_set<Family> contested;
        for (const auto& [family, usage] : usages) {
            if (!may_settle(usage)) contested.insert(family);
        }
        b_.append({map_blocks(stmt, [&](const Block& body) { return place_inside(stmt, body, contested); })});
        grants_ = throughout;
    }

    void place_blocks(const Stmt& stmt) {
        const Grants before = grants_;
        std::optional<Grants> after;
        const Stmt placed = map_blocks(stmt, [&](const Block& block) {
            grants_ = before;
            Block result = place_inside(stmt, block, {});
            after = after ? common(std::move(*after), grants_) : grants_;
            return result;
        });
        b_.append({placed});
        grants_ = after.value_or(before);
        const auto* sequence = stmt.as<Sequence>();
        if (stmt.as<Fork>() == nullptr && (sequence == nullptr || !leaves(sequence->body, stmt->label)))
            return;
        grants_ = before;
        revoke(memories_.usages({stmt}));
    }

    void place(const Stmt& stmt) {
        b_.location = stmt->location;
        if (const Container* bound = bound_container(stmt)) in_scope_.insert(bound->name);
        if (const auto* release = stmt.as<Release>()) in_scope_.erase(release->container);
        if (is_launch(stmt)) return place_launch(stmt);
        if (is_loop(stmt)) return place_loop(stmt);
        if (const Name array = overwritten_by(stmt)) return place_marked(stmt, array);
        if (is_node(stmt, "overwrites")) return;
        obtain_for(stmt);
        if (stmt.as<Branch>() || stmt.as<Sequence>() || stmt.as<Fork>()) return place_blocks(stmt);
        b_.append({stmt});
        if (const auto* call = stmt.as<Call>()) revoke(memories_.usages(call->function));
    }

    Block place(const Block& block) {
        const Block placed = b_.collect([&] {
            for (const Stmt& stmt : block) place(stmt);
        });
        for (const Stmt& stmt : block) {
            if (const Container* bound = bound_container(stmt)) {
                in_scope_.erase(bound->name);
                grants_.erase(bound->name);
            }
        }
        return placed;
    }

    const Program& program_;
    const Function& function_;
    const Plan& plan_;
    Memories& memories_;
    TransferRemarks remarks_;
    NameSource names_;
    Builder b_;

    Grants grants_;
    std::unordered_set<Name> in_scope_;
    std::unordered_set<Name> overwritten_;
    bool is_in_nest_ = false;
};

}  // namespace

Program insert_transfers(Program program, const Plan& plan, PassContext& context) {
    Memories memories(program);
    memories.join_interleaved(program);
    for (Function& function : program.functions) {
        Block body = Transfers(program, function, plan, memories, context).run();
        function.body = std::move(body);
    }
    return program;
}

}  // namespace thalweg::gpu
