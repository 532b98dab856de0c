#include "analysis/effects.h"

#include <algorithm>

#include "analysis/linear.h"
#include "ir/error.h"
#include "ir/rewrite.h"
#include "library/library.h"

namespace thalweg {
namespace {

// Larger definitions stay closed, so that a chain of Lets costs linear time.
constexpr int largest_opened_definition = 64;

class Collector {
public:
    Effects effects;

    void add(const Block& block) {
        for (const Stmt& stmt : block) add(stmt);
    }

    void add(const Stmt& stmt) {
        ordinal_++;
        for_each_mention(stmt, [&](Name name) {
            if (!effects.bound.contains(name)) effects.free.insert(name);
        });
        if (!stmt.as<Tasklet>() && !stmt.as<While>())
            for_each_expr(stmt, [&](Expr expr) { read(expr, stmt); });
        std::visit([&](const auto& content) { this->add(content, stmt); }, stmt->content);
    }

private:
    Expr open(Expr expr) const { return definitions_.empty() ? expr : substitute(expr, definitions_); }

    void touch(Name container, Access access, Expr element, const Stmt& stmt) {
        if (private_.contains(container)) return;
        if (element && !element->operands.empty()) element = canonical_load(open(element));
        if (inner_views_.contains(container)) element = {};
        effects.memlets.push_back({container, access, element, enclosure_, stmt, ordinal_});
    }

    void read(Expr expr, const Stmt& stmt) {
        for (const Expr element : loads_of(expr)) touch(element->name, Access::Read, element, stmt);
    }

    void bind(Expr variable) {
        effects.locals.insert(variable);
        effects.bound.insert(variable->name);
    }

    void add_within(Enclosure enclosure, const Block& block) {
        const auto outer = enclosure_;
        enclosure.outer = outer;
        enclosure_ = std::make_shared<const Enclosure>(std::move(enclosure));
        add(block);
        enclosure_ = outer;
    }

    void add(const Tasklet& tasklet, const Stmt& stmt) {
        for (const Expr value : tasklet.values) read(value, stmt);
        for (const Expr target : tasklet.targets) {
            for (const Expr subscript : target->operands) read(subscript, stmt);
            if (target->mask) read(target->mask, stmt);
        }
        for (const Expr target : tasklet.targets) {
            touch(target->name, tasklet.combiner ? Access::Update : Access::Write, target, stmt);
        }
    }

    void add(const Let& let, const Stmt& /*stmt*/) {
        bind(let.variable);
        if (let.value->loads || let.value.type() != Scalar::I64) return;
        const Expr value = open(let.value);
        if (value->size <= largest_opened_definition) definitions_.emplace(let.variable, value);
    }

    void add(const Declare& declare, const Stmt& /*stmt*/) {
        effects.bound.insert(declare.container.name);
        private_.insert(declare.container.name);
        if (declare.container.space == Space::Slot) inner_slots_.insert(declare.container.name);
    }

    void add(const View& view, const Stmt& stmt) {
        effects.bound.insert(view.container.name);
        const bool is_private = private_.contains(view.root) && !inner_slots_.contains(view.root);
        (is_private ? private_ : inner_views_).insert(view.container.name);
        touch(view.root, Access::Refer, {}, stmt);
    }

    void add(const Hold& hold, const Stmt& stmt) {
        touch(hold.source, Access::Refer, {}, stmt);
        touch(hold.slot, Access::Write, {}, stmt);
    }

    void add(const Release& release, const Stmt& stmt) {
        if (!inner_views_.contains(release.container)) touch(release.container, Access::Write, {}, stmt);
    }

    void add(const Loop& loop, const Stmt& stmt) {
        bind(loop.index);
        labels_.push_back(stmt->label);
        add_within({loop.index, open(loop.begin), open(loop.end), loop.step, loop.is_map()}, loop.body);
        labels_.pop_back();
    }

    void add(const While& loop, const Stmt& stmt) {
        const auto outer = enclosure_;
        enclosure_ = std::make_shared<const Enclosure>(Enclosure{.outer = outer});
        read(loop.condition, stmt);
        add(Sequence{loop.body}, stmt);
        enclosure_ = outer;
    }

    void add(const Branch& branch, const Stmt& /*stmt*/) {
        const Expr condition = open(branch.condition);
        add_within({.condition = condition}, branch.then);
        add_within({.condition = branch.disjoint.empty() ? ~condition : boolean(true)}, branch.otherwise);
    }

    void add(const Sequence& sequence, const Stmt& stmt) {
        labels_.push_back(stmt->label);
        add(sequence.body);
        labels_.pop_back();
    }

    void add(const Exit& exit, const Stmt& /*stmt*/) {
        if (std::ranges::find(labels_, exit.label) == labels_.end()) effects.exits.push_back(exit.label);
    }

    void add(const Check& /*check*/, const Stmt& /*stmt*/) { effects.may_fail = true; }

    void add(const Call& /*call*/, const Stmt& stmt) {
        effects.may_fail = true;
        for (const Name container : named_containers(stmt)) {
            touch(container, Access::Read, {}, stmt);
            touch(container, Access::Write, {}, stmt);
        }
    }

    void add(const Library& library, const Stmt& stmt) {
        const LibraryNode* node = find_library_node(library.node);
        require(node != nullptr, "unknown library node");
        for (size_t i = 0; i < library.containers.size(); i++) {
            touch(library.containers[i], Access::Read, {}, stmt);
            if (node->writes(i)) touch(library.containers[i], Access::Write, {}, stmt);
        }
    }

    void add(const Fork& fork, const Stmt& /*stmt*/) {
        effects.communicates = true;
        for (const Block& process : fork.processes) add(process);
    }

    void add(const Send& /*send*/, const Stmt& /*stmt*/) { effects.communicates = true; }

    void add(const Receive& receive, const Stmt& stmt) {
        effects.communicates = true;
        // A closed channel leaves the token as it was.
        touch(receive.token, Access::Read, {}, stmt);
        touch(receive.token, Access::Write, {}, stmt);
        touch(receive.received, Access::Write, {}, stmt);
    }

    size_t ordinal_ = 0;
    ExprMap definitions_;
    std::unordered_set<Name> private_;
    std::unordered_set<Name> inner_slots_;
    std::unordered_set<Name> inner_views_;
    std::vector<Name> labels_;
    std::shared_ptr<const Enclosure> enclosure_;
};

}  // namespace

bool Effects::writes(Name container) const {
    return std::ranges::any_of(
        memlets, [&](const Memlet& memlet) { return memlet.writes() && memlet.container == container; });
}

void Effects::append(const Effects& later) {
    memlets.insert(memlets.end(), later.memlets.begin(), later.memlets.end());
    locals.insert(later.locals.begin(), later.locals.end());
    bound.insert(later.bound.begin(), later.bound.end());
    free.insert(later.free.begin(), later.free.end());
    exits.insert(exits.end(), later.exits.begin(), later.exits.end());
    may_fail = may_fail || later.may_fail;
    communicates = communicates || later.communicates;
}

Effects effects_of(const Stmt& stmt) {
    Collector collector;
    collector.add(stmt);
    return std::move(collector.effects);
}

Effects effects_of(const Block& block) {
    Collector collector;
    collector.add(block);
    return std::move(collector.effects);
}

bool is_invariant(Expr expr, const Effects& effects) {
    return !expr->loads &&
           !contains(expr, [&](Expr part) { return part->name && effects.bound.contains(part->name); });
}

void for_each_mention(const Stmt& stmt, const std::function<void(Name)>& visitor) {
    for (const Name name : named_containers(stmt)) visitor(name);
    for_each_expr(stmt, [&](Expr expr) {
        contains(expr, [&](Expr part) {
            if (part->name) visitor(part->name);
            return false;
        });
    });
}

void for_each_mention_within(const Stmt& stmt, const std::function<void(Name)>& visitor) {
    walk({stmt}, [&](const Stmt& inner) { for_each_mention(inner, visitor); });
}

bool leaves(const Block& block, Name label) {
    return std::ranges::any_of(block, [&](const Stmt& stmt) {
        if (const auto* exit = stmt.as<Exit>()) return exit->label == label;
        if (stmt->label == label && !stmt.as<Branch>() && !stmt.as<Fork>()) return false;
        bool found = false;
        for_each_block(stmt, [&](const Block& inner) { found = found || leaves(inner, label); });
        return found;
    });
}

Stmt map_reads(const Stmt& stmt, const std::function<Expr(Expr)>& change) {
    const size_t targets = stmt.as<Tasklet>() ? stmt.as<Tasklet>()->targets.size() : 0;
    size_t position = 0;
    return map_exprs(
        stmt, [&](Expr expr) { return position++ < targets ? map_operands(expr, change) : change(expr); });
}

Exprs loads_of(Expr expr) {
    Exprs loads;
    if (!expr->loads) return loads;
    visit(expr, [&](Expr part) {
        if (part.is(ExprKind::Load)) loads.push_back(part);
    });
    return loads;
}

Expr canonical_load(Expr element) {
    return map_operands(element, [](Expr operand) {
        return operand->size > 1 && operand.type() == Scalar::I64 ? Linear::of(operand).expr() : operand;
    });
}

}  // namespace thalweg
