#include "ir/rewrite.h"

#include <algorithm>
#include <charconv>

namespace thalweg {
namespace {

// Each of these lists one kind of field of a statement, whether that is const or not.
template <class Content, class... Kinds>
constexpr bool is_one_of = (std::is_same_v<std::remove_const_t<Content>, Kinds> || ...);

template <class T, class F>
void blocks_of(T& content, const F& use) {
    if constexpr (is_one_of<T, Loop, While, Sequence>) use(content.body);
    if constexpr (is_one_of<T, Branch>) {
        use(content.then);
        use(content.otherwise);
    }
    if constexpr (is_one_of<T, Fork>) std::ranges::for_each(content.processes, use);
}

template <class T, class F>
void exprs_of(T& content, const F& use) {
    if constexpr (is_one_of<T, Tasklet>) {
        std::ranges::for_each(content.targets, use);
        std::ranges::for_each(content.values, use);
    }
    if constexpr (is_one_of<T, Declare, View>) {
        std::ranges::for_each(content.container.shape, use);
        std::ranges::for_each(content.container.strides, use);
    }
    if constexpr (is_one_of<T, Loop>) {
        use(content.begin);
        use(content.end);
    }
    if constexpr (is_one_of<T, Let, Send>) use(content.value);
    if constexpr (is_one_of<T, View>) use(content.offset);
    if constexpr (is_one_of<T, While, Branch, Check>) use(content.condition);
    if constexpr (is_one_of<T, Check>) std::ranges::for_each(content.details, use);
    if constexpr (is_one_of<T, Call, Library>) std::ranges::for_each(content.arguments, use);
}

template <class T, class F>
void containers_named_by(T& content, const F& use) {
    if constexpr (is_one_of<T, View>) use(content.root);
    if constexpr (is_one_of<T, Release>) use(content.container);
    if constexpr (is_one_of<T, Hold>) {
        use(content.slot);
        use(content.source);
    }
    if constexpr (is_one_of<T, Branch>) {
        for (auto& pair : content.disjoint) {
            use(pair.first);
            use(pair.second);
        }
    }
    if constexpr (is_one_of<T, Call, Library>) std::ranges::for_each(content.containers, use);
    if constexpr (is_one_of<T, Call>) std::ranges::for_each(content.results, use);
    if constexpr (is_one_of<T, Receive>) {
        use(content.token);
        use(content.received);
    }
}

int64_t number_of(Name name) {
    const std::string& text = name.text();
    int64_t number = 0;
    std::from_chars(text.data() + (text.rfind('_') + 1), text.data() + text.size(), number);
    return number;
}

void for_each_bound_name(const Stmt& stmt, const std::function<void(Name)>& visitor) {
    if (const auto* let = stmt.as<Let>()) visitor(let->variable->name);
    if (const auto* loop = stmt.as<Loop>()) visitor(loop->index->name);
    if (const Container* container = bound_container(stmt)) visitor(container->name);
    if (const auto* fork = stmt.as<Fork>()) {
        for (const Channel& channel : fork->channels) visitor(channel.name);
    }
}

}  // namespace

NameSource::NameSource(const Function& function) {
    const auto reserve = [&](Name name) {
        const int64_t number = number_of(name);
        // Counting never gets as far as a larger number, so it cannot clash.
        if (number < max_extent) next_ = std::max(next_, number + 1);
    };
    for (const Expr scalar : function.scalars) reserve(scalar->name);
    for (const ArrayParameter& array : function.arrays) reserve(array.container.name);
    for (const Container& result : function.results) reserve(result.name);
    walk(function.body, [&](const Stmt& stmt) {
        reserve(stmt->label);
        for_each_bound_name(stmt, reserve);
    });
}

Name NameSource::fresh(std::string_view hint) {
    // A name that is itself the hint loses its old number.
    const size_t last = hint.find_last_not_of("0123456789");
    if (last != std::string_view::npos && hint[last] == '_') hint = hint.substr(0, last);
    std::string text;
    for (const char letter : hint) {
        const bool may_follow = !text.empty() && ((letter >= '0' && letter <= '9') || letter == '_');
        if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || may_follow)
            text += letter;
    }
    return Name((text.empty() ? "v" : text) + "_" + std::to_string(next_++));
}

bool NameSource::has_issued(Name name) const {
    return number_of(name) < next_;
}

void for_each_block(const Stmt& stmt, const std::function<void(const Block&)>& visitor) {
    std::visit([&](const auto& content) { blocks_of(content, std::cref(visitor)); }, stmt->content);
}

Stmt map_blocks(const Stmt& stmt, const std::function<Block(const Block&)>& change) {
    std::vector<Block> blocks;
    bool changed = false;
    for_each_block(stmt, [&](const Block& block) {
        blocks.push_back(change(block));
        changed = changed || blocks.back() != block;
    });
    if (!changed) return stmt;
    StmtContent copy = stmt->content;
    size_t next = 0;
    const auto assign = [&](Block& block) { block = std::move(blocks[next++]); };
    std::visit([&](auto& content) { blocks_of(content, assign); }, copy);
    return stmt.with(std::move(copy));
}

void for_each_expr(const Stmt& stmt, const std::function<void(Expr)>& visitor) {
    std::visit([&](const auto& content) { exprs_of(content, std::cref(visitor)); }, stmt->content);
}

Stmt map_exprs(const Stmt& stmt, const std::function<Expr(Expr)>& change) {
    Exprs exprs;
    bool changed = false;
    for_each_expr(stmt, [&](Expr expr) {
        exprs.push_back(change(expr));
        changed = changed || exprs.back() != expr;
    });
    if (!changed) return stmt;
    StmtContent copy = stmt->content;
    size_t next = 0;
    const auto assign = [&](Expr& expr) { expr = exprs[next++]; };
    std::visit([&](auto& content) { exprs_of(content, assign); }, copy);
    return stmt.with(std::move(copy));
}

std::vector<Name> named_containers(const Stmt& stmt) {
    std::vector<Name> names;
    const auto add = [&](Name name) { names.push_back(name); };
    std::visit([&](const auto& content) { containers_named_by(content, add); }, stmt->content);
    return names;
}

const Container* bound_container(const Stmt& stmt) {
    if (const auto* declare = stmt.as<Declare>()) return &declare->container;
    if (const auto* view = stmt.as<View>()) return &view->container;
    return nullptr;
}

void walk(const Block& block, const std::function<void(const Stmt&)>& visitor) {
    for (const Stmt& stmt : block) {
        visitor(stmt);
        for_each_block(stmt, [&](const Block& inner) { walk(inner, visitor); });
    }
}

Block rewrite(const Block& block, const std::function<Block(const Stmt&)>& change) {
    Block result;
    for (const Stmt& stmt : block) {
        for (Stmt& part :
             change(map_blocks(stmt, [&](const Block& inner) { return rewrite(inner, change); }))) {
            result.push_back(std::move(part));
        }
    }
    return result;
}

Block substitute(const Block& block, const ExprMap& replacements) {
    return rewrite(block, [&](const Stmt& stmt) {
        return Block{map_exprs(stmt, [&](Expr expr) { return substitute(expr, replacements); })};
    });
}

Block rename(const Block& block, const std::unordered_map<Name, Name>& names) {
    const auto in_name = [&](Name& name) {
        if (const auto found = names.find(name); found != names.end()) name = found->second;
    };
    const auto in_node = [&](Expr part) {
        const auto found = names.find(part->name);
        if (found == names.end()) return part;
        if (part.is(ExprKind::Variable)) return variable(found->second, part.type());
        return load(found->second, part.type(), part->operands, part->mask);
    };
    const auto in_expr = [&](Expr& expr) { expr = transform(expr, in_node); };
    const auto in_content = [&]<class T>(T& content) {
        exprs_of(content, in_expr);
        containers_named_by(content, in_name);
        if constexpr (is_one_of<T, Let>) in_expr(content.variable);
        if constexpr (is_one_of<T, Loop>) in_expr(content.index);
        if constexpr (is_one_of<T, Declare, View>) in_name(content.container.name);
        if constexpr (is_one_of<T, Send, Receive>) in_name(content.channel);
        if constexpr (is_one_of<T, Fork>) {
            for (Channel& channel : content.channels) in_name(channel.name);
        }
    };
    return rewrite(block, [&](const Stmt& stmt) {
        StmtContent copy = stmt->content;
        std::visit(in_content, copy);
        return Block{stmt.with(std::move(copy))};
    });
}

Block redirect(const Block& block, Name container, const std::function<Expr(Expr)>& change) {
    const auto on_part = [&](Expr part) {
        return part.is(ExprKind::Load) && part->name == container ? change(part) : part;
    };
    return rewrite(block, [&](const Stmt& stmt) {
        return Block{
            map_exprs(stmt, [&](Expr expr) { return expr->loads ? transform(expr, on_part) : expr; })};
    });
}

Block clone(const Block& block, NameSource& names) {
    std::unordered_map<Name, Name> fresh;
    walk(block, [&](const Stmt& stmt) {
        for_each_bound_name(stmt, [&](Name name) { fresh[name] = names.fresh(name.text()); });
    });
    return fresh.empty() ? block : rename(block, fresh);
}

std::unordered_map<Name, Container> containers_of(const Function& function) {
    std::unordered_map<Name, Container> all;
    for (const ArrayParameter& array : function.arrays) all.emplace(array.container.name, array.container);
    for (const Container& result : function.results) all.emplace(result.name, result);
    walk(function.body, [&](const Stmt& stmt) {
        if (const Container* container = bound_container(stmt)) all.emplace(container->name, *container);
    });
    return all;
}

}  // namespace thalweg
