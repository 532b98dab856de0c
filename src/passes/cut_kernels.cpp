#include "passes/cut_kernels.h"

#include <algorithm>

#include "analysis/effects.h"
#include "analysis/nests.h"
#include "ir/builder.h"
#include "ir/text.h"
#include "passes/kernel_groups.h"

namespace thalweg {
namespace {

using Names = std::vector<Name>;

void add_once(Names& names, Name name) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

Names variables_of(Expr expr) {
    Names names;
    visit(expr, [&](Expr part) {
        if (part.is(ExprKind::Variable)) names.push_back(part->name);
    });
    return names;
}

// The groups that first and last use some memory.
struct Lifetime {
    size_t first = 0;
    size_t last = 0;
};

// What all kernels are cut from.
struct Whole {
    const Function& function;
    Bindings bindings;
    std::unordered_map<Name, Container> containers;
    std::unordered_map<Name, Lifetime> lifetimes;  // by root
    std::unordered_map<Name, int> alias_groups;    // of the parameters
    std::unordered_map<Name, Expr> scalars;

    bool is_memory(Name name) const {
        return containers.contains(name) && (bindings.by_name.contains(name) || alias_groups.contains(name));
    }

    // In the order of their first mention.
    Names memory_of(const Block& block) const {
        Names names;
        for (const Stmt& stmt : block) {
            for_each_mention_within(stmt, [&](Name name) {
                if (is_memory(name)) add_once(names, name);
            });
        }
        return names;
    }
};

// Emits the bindings that a statement needs before it, each once.
class Binder {
public:
    explicit Binder(const Bindings& bindings) : bindings_(bindings) {}

    Block block;
    std::unordered_set<Name> bound;

    void need(Name name) {
        const auto found = bindings_.by_name.find(name);
        if (found != bindings_.by_name.end() && bound.insert(name).second) add(found->second);
    }

    void add(const Stmt& stmt) {
        for_each_mention_within(stmt, [&](Name name) { need(name); });
        block.push_back(stmt);
    }

private:
    const Bindings& bindings_;
};

// A group as a function, still under the whole's names.
class Outliner {
public:
    Outliner(const Whole& whole, const Block& group)
        : whole_(whole), group_(group), used_(whole.memory_of(group)) {
        for (const Memlet& memlet : effects_of(group).memlets) {
            if (memlet.writes()) written_.insert(whole.bindings.root(memlet.container));
        }
    }

    Function run() {
        kernel_.fastmath = whole_.function.fastmath;
        kernel_.exactmath = whole_.function.exactmath;
        kernel_.location = group_[0]->location;
        choose_arrays();
        emit_body();
        choose_scalars();
        return kernel_;
    }

private:
    bool is_shared(Name root) const {
        const Lifetime& lifetime = whole_.lifetimes.at(root);
        return whole_.alias_groups.contains(root) || lifetime.first != lifetime.last;
    }

    bool is_within(Name name, Name ancestor) const {
        while (name && name != ancestor) name = whole_.bindings.parent(name);
        return name == ancestor;
    }

    // A view is passed as it is, so that its offset and its root's shape do not tell kernels apart. Memory
    // that is written is passed once, so that the analyses see which of its uses meet.
    Name parameter_for(Name name) const {
        const Name root = whole_.bindings.root(name);
        for (const Name other : written_.contains(root) ? used_ : Names()) {
            while (whole_.bindings.root(other) == root && !is_within(other, name))
                name = whole_.bindings.parent(name);
        }
        return name;
    }

    void choose_arrays() {
        Names passed;
        for (const Name name : used_) {
            if (is_shared(whole_.bindings.root(name))) add_once(passed, parameter_for(name));
        }
        const auto group_of = [&](Name name) {
            const auto found = whole_.alias_groups.find(whole_.bindings.root(name));
            return found == whole_.alias_groups.end() ? std::nullopt : std::optional(found->second);
        };
        for (const Name name : passed) {
            const auto overlapping = std::ranges::find_if(passed, [&](Name other) {
                return other == name || (group_of(name) && group_of(name) == group_of(other));
            });
            Container container = whole_.containers.at(name);
            for (Exprs* exprs : {&container.shape, &container.strides}) {
                for (Expr& expr : *exprs) expr = opened(expr);
            }
            kernel_.arrays.push_back({container, written_.contains(whole_.bindings.root(name)),
                                      static_cast<int>(overlapping - passed.begin())});
        }
    }

    Expr opened(Expr expr) const {
        return transform(expr, [&](Expr part) {
            const auto found = whole_.bindings.by_name.find(part->name);
            return found == whole_.bindings.by_name.end() ? part : opened(found->second.as<Let>()->value);
        });
    }

    // Views of parameters come first, where they cannot stand between a product and its epilogue.
    void emit_body() {
        Binder binder(whole_.bindings);
        for (const ArrayParameter& array : kernel_.arrays) binder.bound.insert(array.container.name);
        for (const Name name : used_) {
            if (is_shared(whole_.bindings.root(name))) binder.need(name);
        }
        for (const Stmt& stmt : group_) {
            for (const Stmt& part : stmt.as<Sequence>() != nullptr ? stmt.as<Sequence>()->body : Block{stmt})
                binder.add(part);
        }
        kernel_.body = binder.block;
    }

    void choose_scalars() {
        Names names;
        const auto mention = [&](Name name) {
            if (whole_.scalars.contains(name)) add_once(names, name);
        };
        for (const ArrayParameter& array : kernel_.arrays)
            for_each_mention(Stmt({Declare{array.container}}), mention);
        for (const Stmt& stmt : kernel_.body) for_each_mention_within(stmt, mention);
        for (const Name name : names) kernel_.scalars.push_back(whole_.scalars.at(name));
        const auto is_own = [&](Name name) { return std::ranges::find(names, name) != names.end(); };
        for (const Expr guard : names.empty() ? Exprs() : whole_.function.guards) {
            if (std::ranges::all_of(variables_of(guard), is_own)) kernel_.guards.push_back(guard);
        }
    }

    const Whole& whole_;
    const Block& group_;
    Names used_;
    std::unordered_set<Name> written_;  // roots
    Function kernel_;
};

// With names and labels that follow from its structure alone.
Function normalised(Function kernel) {
    NameSource names;
    std::unordered_map<Name, Name> fresh;
    for (const Expr scalar : kernel.scalars) fresh[scalar->name] = names.fresh("n");
    for (const ArrayParameter& array : kernel.arrays) fresh[array.container.name] = names.fresh("a");
    walk(kernel.body, [&](const Stmt& stmt) {
        if (const auto* let = stmt.as<Let>()) fresh[let->variable->name] = names.fresh("v");
        if (const auto* loop = stmt.as<Loop>()) fresh[loop->index->name] = names.fresh("i");
        if (const Container* container = bound_container(stmt)) fresh[container->name] = names.fresh("t");
    });
    const auto renamed = [&](StmtContent content) { return rename({Stmt({std::move(content)})}, fresh)[0]; };
    for (Exprs* exprs : {&kernel.scalars, &kernel.guards}) {
        for (Expr& expr : *exprs) expr = renamed(Check{expr}).as<Check>()->condition;
    }
    for (ArrayParameter& array : kernel.arrays)
        array.container = *bound_container(renamed(Declare{array.container}));
    const bool has_exits = has<Exit>(kernel.body);
    kernel.body = rewrite(rename(kernel.body, fresh), [&](const Stmt& stmt) {
        return Block{has_exits ? stmt : Stmt({stmt->content, stmt->location, names.fresh("s")})};
    });
    kernel.name = Name("kernel");
    return kernel;
}

Whole survey(const Function& function) {
    Whole whole{function, Bindings(function), containers_of(function)};
    for (const ArrayParameter& array : function.arrays)
        whole.alias_groups[array.container.name] = array.alias_group;
    for (const Expr scalar : function.scalars) whole.scalars[scalar->name] = scalar;
    return whole;
}

}  // namespace

Program cut_kernels(const Function& function) {
    Whole whole = survey(function);
    const std::vector<Block> groups = group_statements(function, whole.bindings);
    for (size_t number = 0; number < groups.size(); number++) {
        for (const Name name : whole.memory_of(groups[number]))
            whole.lifetimes.try_emplace(whole.bindings.root(name), Lifetime{number}).first->second.last =
                number;
    }
    Program program{{function}};
    std::unordered_map<std::string, Name> known;
    NameSource names(function);
    Binder entry(whole.bindings);
    for (size_t number = 0; number < groups.size(); number++) {
        const Function kernel = Outliner(whole, groups[number]).run();
        const auto emit = [&](StmtContent content) {
            entry.add(Stmt({std::move(content), kernel.location, names.fresh("s")}));
        };
        Function plain = normalised(kernel);
        const auto [same, is_new] = known.try_emplace(to_brief_text({{plain}}));
        if (is_new) {
            plain.name = same->second = names.fresh("kernel");
            program.functions.push_back(std::move(plain));
        }
        Call call{same->second, kernel.scalars};
        Names spent;
        for (const ArrayParameter& array : kernel.arrays) {
            call.containers.push_back(array.container.name);
            const Name root = whole.bindings.root(array.container.name);
            if (!whole.alias_groups.contains(root) && whole.lifetimes.at(root).last == number)
                add_once(spent, root);
        }
        emit(call);
        for (const Name root : spent) emit(Release{root});
    }
    program.functions[0].body = entry.block;
    return program;
}

}  // namespace thalweg
