// Parses expressions, and keeps the names that they may use.
#pragma once

#include <string>
#include <unordered_map>

#include "ir/expr.h"
#include "ir/text/lexer.h"
#include "ir/text/syntax.h"

namespace thalweg::text {

// Counts one level of limits::nesting while it lives.
class Nesting {
public:
    Nesting(int& depth, const Lexer& lexer);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { depth_--; }

private:
    int& depth_;
};

// An i64 or f64 constant in the type that its place asks for, if that keeps its meaning; any other
// expression as it is. This lets `x[i] * 2` be written for any x.
Expr adapt(Expr expr, Type wanted);

class ExprParser {
public:
    explicit ExprParser(Lexer& lexer) : lexer_(lexer) {}

    void forget_names();
    Expr bind_variable(Name name, Type type);
    void bind_container(Name name, Type type);
    // From now on an unknown name is an i64 variable.
    void allow_free_integers() { allows_free_integers_ = true; }
    // Reads "$name = expression" if that comes next.
    bool accept_abbreviation();

    Expr expression(Precedence context = Precedence::Any);
    Exprs expressions();
    // A variable or a load.
    Expr reference();
    Type type();
    Scalar scalar();

private:
    Expr unary();
    Expr primary();
    Expr literal();
    Expr call();
    Expr subscripted(Expr container);
    Expr build(Op op, Exprs operands, Type given = {});
    Expr within_depth(Expr expr);
    int lanes();

    Lexer& lexer_;
    // A container is kept as its load without subscripts.
    std::unordered_map<Name, Expr> names_;
    std::unordered_map<std::string, Expr> abbreviations_;
    int depth_ = 0;
    bool allows_free_integers_ = false;
};

}  // namespace thalweg::text
