// Prints names, constants and expressions.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/expr.h"
#include "ir/text/syntax.h"

namespace thalweg::text {

void print_quoted(std::string& out, std::string_view text, char quote);
void print_name(std::string& out, Name name);

// A large subexpression that is used twice is printed once, as "$1 = ...", which keeps the text
// linear in the DAG. Deep ones are cut the same way, which keeps brackets within limits::nesting.
class ExprPrinter {
public:
    // Lets the loads of a vector register be printed without their lanes.
    void declare(Name name, Type type);
    // Announces one later print() of `expr`.
    void count(Expr expr);
    void print(std::string& out, Expr expr, Precedence context = Precedence::Any);
    // Like print(), but only the parts may be abbreviated. It is announced by count_written(), which
    // follows a count().
    void print_node(std::string& out, Expr expr, Precedence context = Precedence::Any);
    void count_written(Expr expr);
    void print_list(std::string& out, const Exprs& exprs);
    // The definitions that must come before all that was printed since the last call.
    std::vector<std::string> take_definitions();

private:
    struct Use {
        bool named = false;
        int number = 0;  // once it is defined
    };

    void print_infix(std::string& out, Expr expr, const Infix& infix, Precedence context);
    void print_call(std::string& out, Expr expr);
    void print_load(std::string& out, Expr expr);

    std::unordered_map<Expr, Use> uses_;
    std::unordered_map<Name, int> register_lanes_;
    std::vector<std::string> definitions_;
    int defined_ = 0;
};

}  // namespace thalweg::text
