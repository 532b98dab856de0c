// Statements as all the threads of a block run them together.
#pragma once

#include "targets/gpu/maps/segments.h"

namespace thalweg::gpu {

// Whether it declares anything but a register.
bool declares_memory(const Stmt& stmt);

class TeamCode {
public:
    // `totals` gathers the updates that all blocks share. `bind_scratch` serves the arrays that the body
    // declares for the whole team, and that have no constant size or do not fit in shared memory.
    TeamCode(Team& team, ThreadCode& code, const TeamTotals& totals,
             std::function<void(const Container&)> bind_scratch)
        : team_(team), code_(code), totals_(totals), bind_scratch_(std::move(bind_scratch)) {}

    void emit(const Block& body);

private:
    enum class Role : uint8_t {
        Uniform,  // every thread runs it, for its own copy of the registers
        First,    // one thread runs it
        Spread,   // a map, which the threads share
        Entered,  // every thread follows its control flow, and its statements have roles in turn
    };

    Role role_of(const Stmt& stmt) const;
    bool are_uniform(const Exprs& targets) const;
    void share_registers(const Block& block);
    void emit_block(const Block& block);
    void declare(const Stmt& stmt, const Container& container);
    void spread(const Stmt& map);
    void spread(const Segments& segments);
    void each(const std::function<void(Expr)>& body);
    void first(const Builder::Body& body);

    Team& team_;
    ThreadCode& code_;
    const TeamTotals& totals_;
    std::function<void(const Container&)> bind_scratch_;
    // The registers of which each thread has a copy. The others move to shared memory.
    std::unordered_set<Name> uniform_;
    int64_t shared_bytes_ = 0;
};

}  // namespace thalweg::gpu
