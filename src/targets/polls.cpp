// Each C function keeps a rough count of its work in a local variable. Now and then it takes that from the
// call's fuel, and when the fuel runs out it polls:
//
//     for i < n {                      for i < n {
//         for j < m { a[i, j] = 0 }        spent += 3; poll(spent)
//     }                                    spent += 2 * m
//     for k < n { s += f(k) }    =>        for j < m { a[i, j] = 0 }
//                                      }
//                                      for strip < n step 1024 {
//                                          for k in strip..min(strip + 1024, n) { s += f(k) }
//                                          spent += 32768; poll(spent)
//                                      }
//
// No innermost counted loop gains an instruction. One along a row of an array is counted whole, since memory
// bounds its length, and any other is cut into strips. Loops that are known to be short are left alone.
#include "targets/polls.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <mutex>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "runtime/interrupts.h"
#include "targets/lowering.h"
#include "targets/maps.h"

namespace thalweg {
namespace {

// In units of fuel.
constexpr int64_t strip_work = 1 << 15;
constexpr int64_t longest_short_loop = 1 << 20;
// Bounds may be far above the truth, and counting too little only delays a poll by a fraction of a second.
constexpr int64_t largest_guess = 1 << 12;
constexpr int64_t kernel_work_per_element = 16;
constexpr int64_t call_work = 64;
constexpr int64_t least_interruptible = runtime::least_interruptible;

// poll(spent; most): if `spent` is above `most`, moves it to the call's account, and polls if that is due.
Name poll_node() {
    static std::once_flag registered;
    std::call_once(registered, [] {
        const auto verify = [](const LibraryOperands& operands) {
            const bool suits = operands.containers.size() == 1 && operands.arguments.size() == 1;
            return suits ? "" : "it takes a counter and a limit";
        };
        register_library_node({Name("poll"), verify, [](size_t /*position*/) { return true; },
                               [](Builder& /*b*/, const LibraryOperands& /*operands*/) {}});
    });
    return Name("poll");
}

// These name whole arrays, but stand for an instruction or two.
bool is_instruction(const Library& node) {
    constexpr std::array<std::string_view, 5> names{"prefetch", "stream", "boundary", "fence",
                                                    "element_to_host"};
    return std::ranges::find(names, node.node.text()) != names.end();
}

// Of some statements.
struct Summary {
    int64_t work = 0;  // a bound on what they do not count themselves
    bool is_long = false;
    bool polls = false;
};

// For the body of one C function: one of the program's, or a threaded loop's.
class Poller {
public:
    Poller(Lowering& lowering, Location location)
        : lowering_(lowering),
          b_(lowering.names, location),
          spent_(declare_on_stack(b_, Scalar::I64, {}, "spent")) {}

    Block run(const Block& body, bool is_entry) {
        b_.store(spent_(), 0);
        Summary summary;
        const Block changed = visit(body, summary);
        if (is_entry && !summary.is_long) return body;
        b_.append(changed);
        if (!is_entry) {
            count(std::min(summary.work + call_work, largest_guess));
            poll(0);
        }
        return b_.finish();
    }

private:
    void count(Expr work) { b_.store(spent_(), spent_() + work); }

    // The printer takes a loop with a bare library node in it for a heavy one.
    void poll(int64_t most = strip_work - 1) {
        b_.branch(boolean(true), [&] { b_.emit(Library{poll_node(), {most}, {spent_.name}}); });
    }

    Block visit(const Block& block, Summary& summary) {
        return lowering_.around.scan(block, [&](const Stmt& stmt) {
            summary.work += 1 + own_cost(stmt);
            note_movement(stmt);
            return b_.collect([&] { visit(stmt, summary); });
        });
    }

    void visit(const Stmt& stmt, Summary& summary) {
        const auto* loop = stmt.as<Loop>();
        const auto* node = stmt.as<Library>();
        if (loop != nullptr && loop->level == Level::Grid) {
            around_kernel(stmt, least_interruptible, summary);
        } else if (node != nullptr && !is_instruction(*node)) {
            Expr elements = 0;
            for (const Name name : node->containers)
                elements = elements + product(lowering_.around.aliases.container(name).shape);
            around_kernel(stmt, elements, summary);
        } else if (loop != nullptr && loop->level == Level::Thread) {
            b_.append({lowering_.around.descend(stmt, [&](const Block& body) {
                return Poller(lowering_, stmt->location).run(body, false);
            })});
            summary.is_long = true;
        } else if (loop != nullptr || stmt.as<While>() != nullptr) {
            visit_loop(stmt, summary);
        } else {
            b_.append(
                {lowering_.around.descend(stmt, [&](const Block& body) { return visit(body, summary); })});
            summary.is_long = summary.is_long || stmt.as<Call>() != nullptr;
        }
    }

    // The poll before a large kernel tells the caller that the call is long. The one after it keeps the
    // results of a kernel that gave up from being used.
    void around_kernel(const Stmt& stmt, Expr elements, Summary& summary) {
        const int64_t most = lowering_.around.facts.range(elements).high;
        if (most < least_interruptible) {
            summary.work += call_work + (std::max<int64_t>(most, 0) * kernel_work_per_element);
            b_.append({stmt});
            return;
        }
        b_.location = stmt->location;
        const Expr work = b_.let(select(lt(elements, least_interruptible), elements * kernel_work_per_element,
                                        int64_t{runtime::full_fuel} + 1));
        count(work);
        poll();
        b_.append({stmt});
        count(work);
        poll();
        summary.is_long = summary.polls = true;
    }

    void visit_loop(const Stmt& stmt, Summary& summary) {
        const auto* loop = stmt.as<Loop>();
        Summary inner{.work = 2};
        depth_++;
        if (loop != nullptr) moving_.insert(loop->index->name);
        const Stmt changed =
            lowering_.around.descend(stmt, [&](const Block& body) { return visit(body, inner); });
        if (loop != nullptr) moving_.erase(loop->index->name);
        depth_--;
        b_.location = stmt->location;
        if (loop != nullptr && !inner.is_long) {
            const int64_t turns = largest_value(loop->end - loop->begin, lowering_.around.facts) / loop->step;
            if (turns < longest_short_loop / inner.work) {
                summary.work += (std::max<int64_t>(turns, 0) + 1) * inner.work;
                b_.append({stmt});
                return;
            }
        }
        summary.is_long = true;
        // A call would make the C compiler keep a tile's sums in memory.
        if (loop != nullptr && !inner.polls && (!inner.is_long || carries_vectors(*loop)) && is_row(*loop)) {
            count_whole(stmt, inner);
            b_.append({changed});
            return;
        }
        summary.polls = true;
        if (loop != nullptr && !inner.is_long && loop->step <= max_extent / strip_work) {
            cut_into_strips(stmt, inner.work);
        } else {
            poll_each_turn(changed, inner.work + own_cost(stmt));
        }
    }

    void count_whole(const Stmt& stmt, const Summary& inner) {
        const Loop& loop = *stmt.as<Loop>();
        const int64_t each = std::max<int64_t>(std::min(inner.work, largest_guess) / loop.step, 1);
        const Expr length = max(loop.end - loop.begin, 0);
        count((has<Exit>(loop.body) ? min(length, 2 * largest_guess / each) : length) * each);
    }

    void poll_each_turn(const Stmt& stmt, int64_t work) {
        Stmt result = map_blocks(stmt, [&](const Block& body) {
            return b_.collect([&] {
                count(std::min(work, largest_guess));
                poll();
                b_.append(body);
            });
        });
        if (const auto* loop = result.as<Loop>())
            result = result.with(with_range(*loop, loop->begin, loop->end, Level::Serial));
        b_.append({result});
    }

    void cut_into_strips(const Stmt& stmt, int64_t work) {
        const Loop& loop = *stmt.as<Loop>();
        // The C compiler may vectorise or unroll a light loop, which then has less work than it seems to.
        const auto turns = static_cast<int64_t>(std::bit_ceil<uint64_t>(8 * strip_work / work));
        const int64_t length = std::min(turns, strip_work) * loop.step;
        const Expr first = variable(b_.names.fresh("strip"));
        const Expr end = b_.let(loop.end, "end");
        // Unsigned, since a range may span more than 2^63.
        const Expr is_last = le(cast(Scalar::U64, end - first), cast(Scalar::U64, length));
        const Block strip = b_.collect([&] {
            const Expr last = b_.let(select(is_last, end, first + length), "last");
            b_.emit(with_range(loop, first, last, loop.level));
            count(loop.step == 1 ? (last - first) * work : ((last - first) / loop.step + 1) * work);
            poll();
        });
        b_.append({stmt.with(Loop{first, loop.begin, end, strip, Level::Serial, length})});
    }

    bool moves(Expr expr) const {
        return contains(expr, [&](Expr part) {
            return part.is(ExprKind::Load) || (part.is(ExprKind::Variable) && moving_.contains(part->name));
        });
    }

    void note_movement(const Stmt& stmt) {
        if (depth_ == 0) return;
        if (const auto* let = stmt.as<Let>(); let != nullptr && moves(let->value))
            moving_.insert(let->variable->name);
        const auto* view = stmt.as<View>();
        if (view != nullptr && (moves(view->offset) || moving_.contains(view->root)))
            moving_.insert(view->container.name);
    }

    static bool carries_vectors(const Loop& loop) {
        const Effects effects = effects_of(loop.body);
        return std::ranges::any_of(effects.memlets, [&](const Memlet& memlet) {
            return memlet.writes() && memlet.element && memlet.element->operands.empty() &&
                   memlet.element.type().lanes > 1 && !effects.bound.contains(memlet.container);
        });
    }

    // The elements that every run of the block touches, but for an early exit.
    static void collect_elements(const Block& block, ExprMap& lets, Exprs& elements) {
        for (const Stmt& stmt : block) {
            if (const auto* let = stmt.as<Let>();
                let != nullptr && let->value.type() == Scalar::I64 && !let->value->loads) {
                const Expr value = substitute(let->value, lets);
                constexpr int largest_opened = 64;
                if (value->size <= largest_opened) lets[let->variable] = value;
            }
            for_each_expr(stmt, [&](Expr expr) {
                for (const Expr element : loads_of(expr)) elements.push_back(substitute(element, lets));
            });
            if (stmt.as<Branch>() == nullptr)
                for_each_block(stmt, [&](const Block& inner) { collect_elements(inner, lets, elements); });
        }
    }

    // Whether it walks along memory, and the loops around it choose which part.
    bool is_row(const Loop& loop) const {
        if (depth_ == 0) return false;
        ExprMap lets;
        Exprs elements;
        collect_elements(loop.body, lets, elements);
        bool walks = false;
        bool is_part = moves(loop.begin) || moves(loop.end);
        for (const Expr element : elements) {
            is_part = is_part || moving_.contains(element->name);
            for (Expr subscript : element->operands) {
                if (subscript.is(Op::Ramp)) subscript = subscript.operand(0);
                if (subscript.type() != Scalar::I64 || subscript->loads) continue;
                const Expr step = slope(subscript, loop.index);
                walks = walks || (step && step != Expr(0));
                is_part = is_part || moves(subscript);
            }
        }
        return walks && is_part;
    }

    Lowering& lowering_;
    Builder b_;
    Container spent_;
    int depth_ = 0;
    std::unordered_set<Name> moving_;  // variables and views that change with the loops around
};

}  // namespace

Pass add_polls(const Machine& machine) {
    return {
        "add-polls", [machine](Program program, PassContext& context) {
            std::unordered_set<Name> called;
            for (const Function& function : program.functions) {
                walk(function.body, [&](const Stmt& stmt) {
                    if (const auto* call = stmt.as<Call>()) called.insert(call->function);
                });
            }
            for (Function& function : program.functions) {
                Lowering lowering{machine, context, NameSource(function), Surroundings(function)};
                function.body =
                    Poller(lowering, function.location).run(function.body, !called.contains(function.name));
            }
            return program;
        }};
}

codegen::Dispatchers poll_dispatchers() {
    const auto dispatch = [](const codegen::Site& site) {
        const std::string spent = "*" + site.operands[0].data.text;
        codegen::Dispatch poll;
        poll.fails = fmt::format(
            "__builtin_expect((error->fuel -= {0}, {0} = 0, error->fuel < 0), 0) && runtime->poll(error)",
            spent);
        if (site.ir.arguments[0] != Expr(0))
            poll.fails =
                fmt::format("__builtin_expect({} > {}, 0) && {}", spent, site.arguments[0].text, poll.fails);
        return poll;
    };
    return {{poll_node(), dispatch}};
}

}  // namespace thalweg
