// Generic walks and rewrites of statements. Each returns its input itself when nothing changed.
#pragma once

#include <functional>
#include <string_view>
#include <unordered_map>

#include "ir/program.h"

namespace thalweg {

// Hands out names that a function does not use yet.
class NameSource {
public:
    NameSource() = default;
    explicit NameSource(const Function& function);

    // What `hint` has of an ASCII identifier, then "_" and a number.
    Name fresh(std::string_view hint);
    // Whether a name from this source was handed out by now. A copy remembers an earlier "now".
    bool has_issued(Name name) const;

private:
    int64_t next_ = 1;
};

// The statement's own blocks, one level down.
void for_each_block(const Stmt& stmt, const std::function<void(const Block&)>& visitor);
Stmt map_blocks(const Stmt& stmt, const std::function<Block(const Block&)>& change);

// The statement's own expressions: not those of its blocks, nor the variable that it binds. A
// Tasklet's targets are among them, and must stay loads.
void for_each_expr(const Stmt& stmt, const std::function<void(Expr)>& visitor);
Stmt map_exprs(const Stmt& stmt, const std::function<Expr(Expr)>& change);

// The containers that the statement itself refers to by name, outside its expressions.
std::vector<Name> named_containers(const Stmt& stmt);
// The container that a Declare or View binds, or null.
const Container* bound_container(const Stmt& stmt);

// Every statement at any depth, parents first.
void walk(const Block& block, const std::function<void(const Stmt&)>& visitor);
// Replaces every statement at any depth by a list, children first.
Block rewrite(const Block& block, const std::function<Block(const Stmt&)>& change);

Block substitute(const Block& block, const ExprMap& replacements);
// Replaces each element of `container` that is read or written by the element that `change` gives.
Block redirect(const Block& block, Name container, const std::function<Expr(Expr)>& change);
// Renames variables, containers and channels, where they are bound and where they are used.
Block rename(const Block& block, const std::unordered_map<Name, Name>& names);
// A copy in which everything that the block binds has a fresh name.
Block clone(const Block& block, NameSource& names);

// Every container of the function: parameters, results, declarations and views.
std::unordered_map<Name, Container> containers_of(const Function& function);

}  // namespace thalweg
