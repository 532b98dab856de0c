// The structured SDFG, stored as an immutable tree of statements.
//
// A Let, Declare or View is in scope from there to the end of its block. Each variable, container
// and channel name is bound once in a function, so code that is copied goes through clone().
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/expr.h"

namespace thalweg {

// No array has more elements, which keeps index arithmetic far from overflow.
constexpr int64_t max_extent = int64_t{1} << 48;

// How many threads a map would get, from 1 to max_threads. It is an i64 variable that is in scope throughout
// every function's body, and is bound when the function starts. A program is right with any value of it.
Expr thread_count();
constexpr int64_t max_threads = 512;

enum class Space : uint8_t {
    Register,  // a mutable scalar or vector with no shape; nothing views or holds it
    Slot,      // a mutable reference to memory, with no shape; set by Hold and read by View
    Heap,
    Stack,   // memory of constant size that is never held
    Device,  // an accelerator's main memory
    Shared,  // memory shared by a block of accelerator threads
};

// Shapes and strides count elements, have no loads, and extents lie in [0, max_extent]. Distinct
// subscripts of a container that is written reach distinct elements.
struct Container {
    Name name;
    Type type;  // only a register has lanes
    Exprs shape;
    Exprs strides;
    Space space = Space::Heap;

    Expr operator()(Exprs subscripts = {}) const { return load(name, type, std::move(subscripts)); }
    bool operator==(const Container&) const = default;
};

// A function from two tuples to one, by which updates accumulate.
struct Combiner {
    Name name;
    Exprs left;      // variables: the tuple so far
    Exprs right;     // variables: the new tuple
    Exprs result;    // over `left` and `right` alone
    Exprs identity;  // constants
    bool commutes = true;
    bool regroups = true;
    // Rounding errors grow with the length of a chain, so long ones must be summed pairwise.
    bool pairwise = false;

    bool operator==(const Combiner&) const = default;
};

struct StmtNode;

class Stmt {
public:
    explicit Stmt(StmtNode node);
    Stmt(const Stmt& other);
    Stmt(Stmt&& other) noexcept;
    Stmt& operator=(const Stmt& other);
    Stmt& operator=(Stmt&& other) noexcept;
    ~Stmt();

    const StmtNode* operator->() const { return node_.get(); }
    // Identity, which tells cheaply that a rewrite changed nothing.
    bool operator==(const Stmt& other) const { return node_ == other.node_; }

    // The statement as a T, or null.
    template <class T>
    const T* as() const;
    // Another statement with this one's location and label.
    template <class T>
    Stmt with(T content) const;

private:
    std::shared_ptr<const StmtNode> node_;
};

using Block = std::vector<Stmt>;

// Evaluates every value and subscript, then writes each value to its target, a Load node. With a
// combiner it updates instead: targets = combiner(targets, values). The loads in its expressions
// are its read memlets. Vector lanes write in order.
struct Tasklet {
    Exprs targets;
    Exprs values;
    std::shared_ptr<const Combiner> combiner;
};

// Names a value. This is how a size read from data enters shapes and bounds.
struct Let {
    Expr variable;
    Expr value;
};

// A fresh container with unspecified contents, or an empty slot. Memory is dense: the strides are
// running products of the extents in some order. It lasts to the end of the block, and after that
// while a slot or a view of one refers to it. Raises "MemoryError" if there is no room.
struct Declare {
    Container container;
};

// Another shape over the memory of `root`, `offset` elements from its first, in the same space. A
// view of a slot is on the heap, refers to what the slot holds now, and keeps that alive.
// Its type is the root's, a complex root's part type or one that may_view_bits(); `offset` counts the view's.
struct View {
    Container container;
    Name root;
    Expr offset;
};

// Makes `slot` refer to the first element of a heap container, parameter or view, or to what
// another slot refers to. This is how an array leaves its block: around a loop with a new size,
// out of a branch, or to the caller. Its shape travels in registers.
struct Hold {
    Name slot;
    Name source;
};

// Ends early the scope of a container declared or viewed in this block.
struct Release {
    Name container;
};

// Every level but Serial makes the loop a map: its iterations may run in any order or at once,
// because none writes what another reads or writes, except by updates through one combiner that
// commutes and regroups. No Exit leaves a map. If Checks fail in it, the earliest iteration's error
// is raised and what the map writes is unspecified, so such a map writes no parameter.
enum class Level : uint8_t { Serial, Map, Thread, Vector, Grid, Block, Warp };

// index = begin, begin + step, ... while below end. The bounds are i64 without loads.
struct Loop {
    Expr index;
    Expr begin;
    Expr end;
    Block body;
    Level level = Level::Serial;
    int64_t step = 1;  // positive

    bool is_map() const { return level != Level::Serial; }
};

struct While {
    Expr condition;
    Block body;
};

// Runs `then` if the condition holds and the address ranges of each pair in `disjoint` do not
// meet. With the same work in both arms, this is a guard with the plain version behind it.
struct Branch {
    Expr condition;
    Block then;
    Block otherwise;
    std::vector<std::pair<Name, Name>> disjoint;
};

struct Sequence {
    Block body;
};

// Leaves the innermost enclosing Sequence, Loop or While that has this label.
struct Exit {
    Name label;
};

// Unless the condition holds, ends the program with an error at this statement's location. Earlier
// writes to parameters have happened and later ones have not. Each "{}" in the message stands for
// one of the i64 `details`; there are at most max_details.
struct Check {
    Expr condition;
    Name error;  // such as "IndexError"; the front end gives it meaning
    std::string message;
    Exprs details;

    static constexpr size_t max_details = 8;
};

// Calls a function of the program, which may be this one. `arguments` and `containers` match its
// scalars and arrays; `results` are registers and slots that receive its results. The callee has no
// guards, and the caller keeps to its shapes and alias groups.
struct Call {
    Name function;
    Exprs arguments;
    std::vector<Name> containers;
    std::vector<Name> results;
};

// A library node, such as "matmul". Its definition says which containers it writes.
struct Library {
    Name node;
    Exprs arguments;
    std::vector<Name> containers;
};

struct Channel {
    Name name;
    Scalar type = Scalar::I64;
    int64_t capacity = 0;  // 0 is unbounded

    bool operator==(const Channel&) const = default;
};

// Runs the processes concurrently until all end. None writes a container that another uses. Each
// channel has one sender and one receiver, and closes when either of them ends.
struct Fork {
    std::vector<Channel> channels;
    std::vector<Block> processes;
};

// Waits for room. A token for a closed channel is dropped.
struct Send {
    Name channel;
    Expr value;
};

// Waits for a token and puts it in the register `token`. The bool register `received` becomes false
// if the channel is closed and empty.
struct Receive {
    Name channel;
    Name token;
    Name received;
};

using StmtContent = std::variant<Tasklet, Let, Declare, View, Hold, Release, Loop, While, Branch, Sequence,
                                 Exit, Check, Call, Library, Fork, Send, Receive>;

struct StmtNode {
    StmtContent content;
    Location location;
    Name label;  // survives rewrites, and copies share it
};

template <class T>
const T* Stmt::as() const {
    return std::get_if<T>(&node_->content);
}

template <class T>
Stmt Stmt::with(T content) const {
    return Stmt(StmtNode{std::move(content), node_->location, node_->label});
}

struct ArrayParameter {
    Container container;  // shape and strides are over the function's scalars
    bool writable = true;
    // Parameters in different groups do not overlap if either is written. The caller sees to it.
    int alias_group = 0;

    bool operator==(const ArrayParameter&) const = default;
};

struct Function {
    Name name;
    Exprs scalars;  // variables
    std::vector<ArrayParameter> arrays;
    std::vector<Container> results;  // registers and slots, in scope throughout and returned at the end
    // Conditions on the scalars that the body relies on, tested in order. If one is false the call
    // is declined before anything happens, and the caller turns to a plainer version.
    Exprs guards;
    Block body;
    bool fastmath = false;  // floating point may be fused and regrouped
    Location location;
    // Elementary functions give the bits of the C library's scalar ones. Otherwise they may be 4 ulp off.
    bool exactmath = false;
};

// The first function is the entry.
struct Program {
    std::vector<Function> functions;
};

// For exhaustive visits: std::visit(Overloaded{[](const Let&) {...}, ...}, stmt->content).
template <class... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace thalweg
