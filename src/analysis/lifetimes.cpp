#include "analysis/lifetimes.h"

#include "analysis/nests.h"
#include "ir/rewrite.h"

namespace thalweg {
namespace {

class Exposure {
public:
    explicit Exposure(const Surroundings& surroundings) : surroundings_(surroundings) {}

    std::unordered_set<Name> exposed;

    // Returns what the block newly overwrote by its end.
    std::vector<Name> scan(const Block& block) {
        std::vector<Name> fresh;
        for (const Stmt& stmt : block) {
            for (const Name name : scan(stmt)) {
                if (overwritten_.insert(name).second) fresh.push_back(name);
            }
        }
        for (const Name name : fresh) overwritten_.erase(name);
        return fresh;
    }

private:
    void look(Name name) {
        if (!overwritten_.contains(name)) exposed.insert(name);
    }

    std::vector<Name> scan(const Stmt& stmt) {
        const auto nest = Elementwise::of(stmt);
        if (nest && nest->covers(nest->target, surroundings_.aliases.container(nest->target->name),
                                 surroundings_.facts)) {
            for (const Memlet& memlet : effects_of(stmt).memlets) {
                if (!memlet.writes()) look(memlet.container);
            }
            return {nest->target->name};
        }
        for_each_mention(stmt, [&](Name name) { look(name); });
        std::vector<std::vector<Name>> blocks;
        for_each_block(stmt, [&](const Block& inner) { blocks.push_back(scan(inner)); });
        if (!stmt.as<Branch>()) return {};
        const std::unordered_set<Name> then(blocks[0].begin(), blocks[0].end());
        std::erase_if(blocks[1], [&](Name name) { return !then.contains(name); });
        return blocks[1];
    }

    const Surroundings& surroundings_;
    std::unordered_set<Name> overwritten_;
};

}  // namespace

std::unordered_map<Name, Lifetime> lifetimes_in(const Block& block) {
    std::unordered_map<Name, Lifetime> lifetimes;
    for (size_t position = 0; position < block.size(); position++) {
        const Stmt& stmt = block[position];
        if (!lifetimes.empty()) {
            for_each_mention_within(stmt, [&](Name name) {
                const auto found = lifetimes.find(name);
                if (found == lifetimes.end()) return;
                std::vector<size_t>& mentions = found->second.mentions;
                if (mentions.empty() || mentions.back() != position) mentions.push_back(position);
            });
        }
        if (const auto* let = stmt.as<Let>()) lifetimes[let->variable->name].binding = position;
        if (const Container* container = bound_container(stmt)) lifetimes[container->name].binding = position;
    }
    return lifetimes;
}

std::unordered_set<Name> exposed_containers(const Block& block, const Surroundings& surroundings) {
    Exposure exposure(surroundings);
    exposure.scan(block);
    return std::move(exposure.exposed);
}

}  // namespace thalweg
