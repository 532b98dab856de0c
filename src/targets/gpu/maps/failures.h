// Checks inside a kernel. A worker that fails one notes which and stops; then the host raises the error of
// the earliest iteration that failed, from that check's own line.
#pragma once

#include "ir/builder.h"

namespace thalweg::gpu {

class Failures {
public:
    // Each worker takes the iterations `worker`, `worker + workers`, ... in order.
    Failures(Builder& b, const Block& body, Expr workers);

    bool any() const { return !checks_.empty(); }
    // Emits what the host does before the kernel, and after it.
    void prepare() const;
    void raise() const;
    // The body of the iteration with this number, without its checks. Adds its one shared update to `atomic`.
    Block guard(const Block& body, Expr worker, Expr number, std::vector<Stmt>& atomic) const;
    // Emits a worker's iterations so that a failure can leave them.
    void stoppable(const Builder::Body& iterations) const;

private:
    Builder& b_;
    Expr workers_;
    std::vector<Stmt> checks_;
    size_t details_ = 0;
    Container earliest_;
    Container records_;  // for each worker, the position of the check and then its details
    Name stop_;
};

}  // namespace thalweg::gpu
