// Tells the user which of a function's arrays cross the bus, and where the host waits.
#pragma once

#include "passes/pass.h"
#include "targets/gpu/placement/memories.h"

namespace thalweg::gpu {

class TransferRemarks {
public:
    TransferRemarks(const Program& program, const Function& function, Memories& memories,
                    PassContext& context)
        : program_(program), function_(function), memories_(memories), context_(context) {}

    // One side asks for an array here.
    void note(const Use& use, Location location);
    // `visit` goes through a block of the statement. In a loop, the two sides take turns with `contested`.
    void inside(const Stmt& stmt, const std::unordered_set<Family>& contested,
                const std::function<void()>& visit);
    void finish();

private:
    struct Point {
        std::unordered_set<Family> contested;  // in the user's loops around it
        std::unordered_set<Name> overwritten;  // on every way to it
        bool is_conditional = false;
    };
    struct Verdict {
        Location location;
        bool is_copied = false;
    };

    bool is_input(Name name) const;
    bool host_writes(Family family) const;
    std::string spoken(Name name);
    void note_wait(Name name, const char* when, Location location);

    const Program& program_;
    const Function& function_;
    Memories& memories_;
    PassContext& context_;
    Point point_;
    std::map<std::string, Verdict> inputs_;  // by what the user calls them, as one array may be several here
};

}  // namespace thalweg::gpu
