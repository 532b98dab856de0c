#include "ir/program.h"

namespace thalweg {

Expr thread_count() {
    static const Expr count = variable(Name("thread_count()"));
    return count;
}

// Out of line, so that the variant's destructor is compiled once.
Stmt::Stmt(StmtNode node) : node_(std::make_shared<const StmtNode>(std::move(node))) {}
Stmt::Stmt(const Stmt& other) = default;
Stmt::Stmt(Stmt&& other) noexcept = default;
Stmt& Stmt::operator=(const Stmt& other) = default;
Stmt& Stmt::operator=(Stmt&& other) noexcept = default;
Stmt::~Stmt() = default;

}  // namespace thalweg
