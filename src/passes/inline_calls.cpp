// Replaces each Call by a copy of the callee, so that later passes see one function.
//
//     call scale(2.0; a)      =>      let factor = 2.0
//                                     map i { a[i] = a[i] * factor }
//
// Recursive functions stay, and so do calls past a budget, since inlining can grow exponentially.
// Functions that are no longer called are dropped.
#include <algorithm>
#include <unordered_set>

#include "analysis/nests.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr size_t max_inlined_statements = 20000;

class Inliner {
public:
    Inliner(const Program& program, PassContext& context) : context_(context) {
        for (const Function& function : program.functions) functions_.emplace(function.name, function);
    }

    // The entry and all that it reaches, the entry first.
    Program run(Name entry) {
        Program program;
        std::vector<Name> reached = {entry};
        for (size_t i = 0; i < reached.size(); i++) {
            program.functions.push_back(flatten(functions_.at(reached[i])));
            for (const Name callee : callees(program.functions.back())) {
                if (std::ranges::find(reached, callee) == reached.end()) reached.push_back(callee);
            }
        }
        return program;
    }

private:
    static std::vector<Name> callees(const Function& function) {
        std::vector<Name> names;
        walk(function.body, [&](const Stmt& stmt) {
            if (const auto* call = stmt.as<Call>()) names.push_back(call->function);
        });
        return names;
    }

    bool is_recursive(Name name) {
        if (const auto known = recursive_.find(name); known != recursive_.end()) return known->second;
        std::unordered_set<Name> seen;
        std::vector<Name> pending = callees(functions_.at(name));
        while (!pending.empty() && !seen.contains(name)) {
            const Name next = pending.back();
            pending.pop_back();
            if (seen.insert(next).second)
                std::ranges::copy(callees(functions_.at(next)), std::back_inserter(pending));
        }
        return recursive_[name] = seen.contains(name);
    }

    const char* why_not_inline(const Function& caller, const Function& callee) {
        if (is_recursive(callee.name)) return "it is recursive";
        if (caller.fastmath && !callee.fastmath) return "it rounds more strictly than its caller";
        if (callee.exactmath && !caller.exactmath) return "its math must be exact, unlike its caller's";
        return spent_ + count_statements(callee.body) > max_inlined_statements ? "the program is too large"
                                                                               : nullptr;
    }

    // One level of calls a round, which keeps the stack shallow however long a chain of calls is.
    Function flatten(Function function) {
        for (bool changed = true; changed;) {
            changed = false;
            NameSource names(function);
            const auto containers = containers_of(function);
            function.body = rewrite(function.body, [&](const Stmt& stmt) {
                const auto* call = stmt.as<Call>();
                if (call == nullptr) return Block{stmt};
                const Function& callee = functions_.at(call->function);
                if (const char* reason = why_not_inline(function, callee)) {
                    context_.remark(stmt->location, callee.name.text() + " is not inlined: " + reason);
                    return Block{stmt};
                }
                changed = true;
                spent_ += count_statements(callee.body) + 1;
                return expand(stmt, callee, containers, names);
            });
        }
        return function;
    }

    static Block expand(const Stmt& stmt, const Function& callee,
                        const std::unordered_map<Name, Container>& containers, NameSource& names) {
        const Call& call = *stmt.as<Call>();
        // The callee's names may clash with the caller's, so its side is built and cloned alone, with
        // placeholders where the two meet.
        const auto placeholder = [](size_t position) { return Name("'" + std::to_string(position)); };
        std::unordered_map<Name, Name> outside;
        const auto reach = [&](Name name) {
            return outside.emplace(placeholder(outside.size()), name).first->first;
        };
        Builder caller(names, stmt->location);
        Builder b(names, stmt->location);
        for (size_t i = 0; i < callee.scalars.size(); i++) {
            const Expr argument = variable(names.fresh("argument"), callee.scalars[i].type());
            caller.emit(Let{argument, call.arguments[i]});
            b.emit(Let{callee.scalars[i], variable(reach(argument->name), argument.type())});
        }
        for (size_t i = 0; i < callee.arrays.size(); i++) {
            Container view = callee.arrays[i].container;
            view.space = containers.at(call.containers[i]).space;
            b.emit(View{view, reach(call.containers[i]), 0});
        }
        for (const Container& result : callee.results) b.emit(Declare{result});
        b.append(callee.body);
        for (size_t i = 0; i < callee.results.size(); i++) {
            const Container& result = callee.results[i];
            if (result.space == Space::Slot) {
                b.emit(Hold{reach(call.results[i]), result.name});
            } else {
                b.store(load(reach(call.results[i]), result.type), result());
            }
        }
        caller.append(rename(clone(b.finish(), names), outside));
        return caller.finish();
    }

    PassContext& context_;
    std::unordered_map<Name, Function> functions_;
    std::unordered_map<Name, bool> recursive_;
    size_t spent_ = 0;
};

}  // namespace

Program inline_calls(const Program& program, PassContext& context) {
    return Inliner(program, context).run(program.functions.at(0).name);
}

}  // namespace thalweg
