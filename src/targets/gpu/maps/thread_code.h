// Statements as one thread runs them: its maps in order, and each update as its sharing requires.
#pragma once

#include "ir/builder.h"
#include "targets/gpu/maps/survey.h"

namespace thalweg::gpu {

// Whether it declares memory that is too large, or of too unknown a size, for a thread's stack.
bool declares_scratch(const Block& block);
// A map as a serial loop, and any other statement as it is.
Stmt in_order(const Stmt& stmt);

class ThreadCode {
public:
    ThreadCode(Builder& builder, const Survey& known) : b(builder), survey(known) {}

    Builder& b;
    const Survey& survey;
    // Updates that other threads make too. Those that are neither here nor diverted become plain stores.
    std::vector<Stmt> atomic;
    // Updates that go to other places, which are the thread's own. The last entry for each counts.
    std::vector<Reduction> diverted;
    // Arrays whose atomic updates go to a dense copy, with one axis.
    std::unordered_map<Name, Container> bins;
    // Binds a declared container that needs scratch. If this is not set, such a one is Unfit.
    std::function<void(const Container&)> bind_scratch;

    void emit(const Block& block);
    // Binds a container to other memory, which its views then follow.
    void bind(Container container, const Container& memory, Expr offset);
    // Runs `body` for 0 to count - 1, and returns what each reduction has gathered meanwhile.
    std::vector<Exprs> accumulate(const std::vector<Reduction>& reductions, Expr count,
                                  const std::function<void(Expr)>& body);
    // Updates the reduction's targets with what was gathered apart.
    void merge(const Reduction& reduction, const Exprs& values);

private:
    void emit_one(const Stmt& stmt);
    void emit_map(const Loop& map);
    void declare(const Stmt& stmt, Container container);
    void update(const Stmt& original, Exprs targets, const Exprs& values);
    std::vector<Exprs> gather(const std::vector<Reduction>& reductions, const Builder::Body& body);
};

}  // namespace thalweg::gpu
