#include "analysis/surroundings.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace thalweg {
namespace {

// Leaves a block, even if its change throws.
class Restorer {
public:
    explicit Restorer(Surroundings& around)
        : around_(around), loops_(around.loops), pairs_(around.aliases.disjoint.size()) {}
    Restorer(const Restorer&) = delete;
    Restorer& operator=(const Restorer&) = delete;
    ~Restorer() {
        around_.aliases.disjoint.resize(pairs_);
        around_.loops = loops_;
    }

private:
    Surroundings& around_;
    std::shared_ptr<const Enclosure> loops_;
    size_t pairs_;
};

bool is_single(const Stmt& stmt) {
    bool single = true;
    for_each_block(stmt, [&](const Block& block) {
        single = single && block.size() <= 1 && std::ranges::all_of(block, is_single);
    });
    return single;
}

}  // namespace

Stmt Surroundings::descend(const Stmt& stmt, const Change& change) {
    return map_blocks(stmt, [&](const Block& block) {
        const Facts::Scope scope(facts);
        const Restorer restorer(*this);
        if (const auto* loop = stmt.as<Loop>()) {
            facts.enter_loop(loop->index, loop->begin, loop->end);
            loops = std::make_shared<const Enclosure>(
                Enclosure{loop->index, loop->begin, loop->end, loop->step, loop->is_map(), {}, loops});
        } else if (const auto* branch = stmt.as<Branch>()) {
            if (&block == &branch->then) {
                facts.assume(branch->condition);
                std::ranges::copy(branch->disjoint, std::back_inserter(aliases.disjoint));
            } else if (branch->disjoint.empty()) {
                facts.assume(~branch->condition);
            }
        }
        return change(block);
    });
}

Block Surroundings::scan(const Block& block, const std::function<Block(const Stmt&)>& change) {
    const Facts::Scope scope(facts);
    Block result;
    for (const Stmt& stmt : block) {
        for (Stmt& part : change(stmt)) {
            facts.learn(part);
            result.push_back(std::move(part));
        }
    }
    return result;
}

Block Surroundings::change_knowing_lets(const Block& block, const Change& change) {
    const Facts::Scope scope(facts);
    for (const Stmt& stmt : block) {
        if (stmt.as<Let>()) facts.learn(stmt);
    }
    return change(block);
}

Block Surroundings::change_inner_blocks(const Block& block, const Change& change) {
    return scan(block,
                [&](const Stmt& stmt) { return Block{is_single(stmt) ? stmt : descend(stmt, change)}; });
}

Block Surroundings::inside_out(const Block& block, const Change& change) {
    const auto recurse = [&](const Block& inner) { return inside_out(inner, change); };
    return change_knowing_lets(change_inner_blocks(block, recurse), change);
}

Block Surroundings::outside_in(const Block& block, const Change& change) {
    const auto recurse = [&](const Block& inner) { return outside_in(inner, change); };
    return change_inner_blocks(change_knowing_lets(block, change), recurse);
}

bool Surroundings::is_in_map() const {
    for (const Enclosure* loop = loops.get(); loop != nullptr; loop = loop->outer.get()) {
        if (loop->is_map) return true;
    }
    return false;
}

bool Surroundings::writes_parameter(const Effects& effects) const {
    return std::ranges::any_of(effects.memlets, [&](const Memlet& memlet) {
        return memlet.writes() && aliases.may_be_parameter(memlet.container);
    });
}

bool Surroundings::disturbs(const Effects& effects, Name container) const {
    return std::ranges::any_of(effects.memlets, [&](const Memlet& memlet) {
        return memlet.writes() && aliases.may_overlap(memlet.container, container);
    });
}

}  // namespace thalweg
