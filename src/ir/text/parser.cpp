#include <fmt/core.h>

#include <limits>

#include "ir/builder.h"
#include "ir/limits.h"
#include "ir/spelling.h"
#include "ir/text.h"
#include "ir/text/expr_parser.h"

namespace thalweg {
namespace text {
namespace {

constexpr int64_t largest = std::numeric_limits<int64_t>::max();

class Parser {
public:
    Parser(std::string_view source, Name file) : lexer_(source, file), exprs_(lexer_), file_(file) {}

    Program program() {
        if (lexer_.accept("thalweg")) {
            const uint64_t found = lexer_.natural();
            if (found != version) {
                lexer_.fail(fmt::format(
                    "this is version {} of the text form, and only version {} can be read", found, version));
            }
        }
        Program program;
        while (lexer_.peek().kind != TokenKind::End || program.functions.empty()) {
            exprs_.forget_names();
            if (lexer_.accept("combiner")) {
                combiner();
            } else {
                program.functions.push_back(function());
            }
        }
        return program;
    }

private:
    int small_integer() {
        return static_cast<int>(
            lexer_.integer(std::numeric_limits<int>::min(), std::numeric_limits<int>::max()));
    }

    Exprs tuple() {
        Exprs variables;
        lexer_.expect("(");
        lexer_.list_until(")", [&] {
            const Name name = lexer_.name();
            lexer_.expect(":");
            variables.push_back(exprs_.bind_variable(name, exprs_.type()));
        });
        return variables;
    }

    // A list whose constants take the types of `peers`.
    Exprs expressions_like(const Exprs& peers) {
        Exprs exprs = exprs_.expressions();
        for (size_t i = 0; i < std::min(exprs.size(), peers.size()); i++) {
            exprs[i] = adapt(exprs[i], peers[i].type());
        }
        return exprs;
    }

    void combiner() {
        const Name key = lexer_.name();
        if (combiners_.contains(key)) lexer_.fail(fmt::format("combiner '{}' is defined twice", key.text()));
        Combiner combiner{key, tuple(), tuple()};
        if (lexer_.accept("named")) combiner.name = lexer_.name();
        while (!lexer_.accept("{")) {
            if (lexer_.accept("ordered")) {
                combiner.commutes = false;
            } else if (lexer_.accept("chained")) {
                combiner.regroups = false;
            } else if (lexer_.accept("pairwise")) {
                combiner.pairwise = true;
            } else {
                lexer_.fail_expected("'ordered', 'chained', 'pairwise' or '{'");
            }
        }
        skip_to_statement();
        lexer_.expect("result");
        combiner.result = expressions_like(combiner.left);
        skip_to_statement();
        if (lexer_.accept("identity")) combiner.identity = expressions_like(combiner.left);
        lexer_.expect("}");
        combiners_[key] = std::make_shared<const Combiner>(std::move(combiner));
    }

    Function function() {
        Function function;
        function.location = lexer_.location();
        lexer_.expect("function");
        function.name = lexer_.name();
        lexer_.expect("(");
        lexer_.list_until(")", [&] { parameter(function); });
        if (lexer_.accept("->")) {
            lexer_.expect("(");
            lexer_.list_until(")", [&] { function.results.push_back(bound(container())); });
        }
        function.fastmath = lexer_.accept("fastmath");
        function.exactmath = lexer_.accept("exactmath");
        accept_location(function.location);
        lexer_.expect("{");
        for (skip_to_statement(); lexer_.accept("guard"); skip_to_statement()) {
            function.guards.push_back(exprs_.expression());
        }
        function.body = rest_of_block();
        return function;
    }

    void parameter(Function& function) {
        if (exprs_.accept_abbreviation()) return;
        ArrayParameter array{container(), true, static_cast<int>(function.arrays.size())};
        if (array.container.space == Space::Register) {
            function.scalars.push_back(exprs_.bind_variable(array.container.name, array.container.type));
            return;
        }
        array.writable = !lexer_.accept("readonly");
        if (lexer_.accept("alias")) array.alias_group = small_integer();
        if (lexer_.accept("readonly")) array.writable = false;
        bound(array.container);
        function.arrays.push_back(std::move(array));
    }

    Exprs axes() {
        Exprs exprs;
        lexer_.expect("[");
        lexer_.list_until("]", [&] { exprs.push_back(exprs_.expression()); });
        if (exprs.size() > limits::rank) lexer_.fail(fmt::format("more than {} axes", limits::rank));
        for (const Expr expr : exprs) {
            if (expr.type() != Scalar::I64) lexer_.fail("extents and strides are i64");
        }
        return exprs;
    }

    Container container() {
        Container container{lexer_.name()};
        lexer_.expect(":");
        const auto space = parse_space(lexer_.peek().text);
        if (space) lexer_.take();
        container.type = exprs_.type();
        container.space = space.value_or(lexer_.peek().is("[") ? Space::Heap : Space::Register);
        if (container.space == Space::Register || container.space == Space::Slot) return container;
        container.shape = axes();
        container.strides = lexer_.accept_on_line("strides") ? axes() : dense_strides(container.shape);
        return container;
    }

    Container bound(Container container) {
        exprs_.bind_container(container.name, container.type);
        return container;
    }

    // "@line" stays in the file that was named last.
    void accept_location(Location& location) {
        if (!lexer_.accept("@")) return;
        if (lexer_.peek().kind == TokenKind::String) {
            file_ = Name(lexer_.string());
            lexer_.expect(":");
        }
        location = {file_, small_integer()};
    }

    void skip_to_statement() {
        while (lexer_.accept(";") || exprs_.accept_abbreviation()) {
        }
    }

    Block block() {
        lexer_.expect("{");
        return rest_of_block();
    }

    Block rest_of_block() {
        Block block;
        for (skip_to_statement(); !lexer_.accept("}"); skip_to_statement()) block.push_back(statement());
        return block;
    }

    Stmt statement() {
        const Nesting nesting(depth_, lexer_);
        Location location = lexer_.location();
        Name label;
        if (lexer_.peek_second().is(":")) {
            label = lexer_.name();
            lexer_.take();
        }
        StmtContent content = head();
        accept_location(location);
        std::visit([&](auto& kind) { blocks(kind); }, content);
        return Stmt(StmtNode{std::move(content), location, label});
    }

    StmtContent head() {
        if (lexer_.peek().is_name()) return tasklet();
        if (lexer_.accept("let")) return let();
        if (lexer_.accept("declare")) return Declare{bound(container())};
        if (lexer_.accept("view")) return view();
        if (lexer_.accept("hold")) return Hold{lexer_.name(), name_after("=")};
        if (lexer_.accept("release")) return Release{lexer_.name()};
        if (lexer_.accept("for")) return loop(Level::Serial);
        if (lexer_.accept("map")) return loop(map_level());
        if (lexer_.accept("while")) return While{exprs_.expression()};
        if (lexer_.accept("if")) return branch();
        if (lexer_.accept("do")) return Sequence{};
        if (lexer_.accept("exit")) return Exit{lexer_.name()};
        if (lexer_.accept("check")) return check();
        if (lexer_.accept("call")) return call();
        if (lexer_.accept("library")) return invocation<Library>();
        if (lexer_.accept("fork")) return fork();
        if (lexer_.accept("send")) return Send{lexer_.name(), expression_after(",")};
        if (lexer_.accept("receive")) return Receive{lexer_.name(), name_after("->"), name_after(",")};
        if (lexer_.accept("guard")) lexer_.fail("guards come first in their function");
        lexer_.fail_expected("a statement or '}'");
    }

    Name name_after(std::string_view spelling) {
        lexer_.expect(spelling);
        return lexer_.name();
    }

    Expr expression_after(std::string_view spelling) {
        lexer_.expect(spelling);
        return exprs_.expression();
    }

    std::vector<Name> names() {
        std::vector<Name> names;
        lexer_.list([&] { names.push_back(lexer_.name()); });
        return names;
    }

    Tasklet tasklet() {
        Tasklet tasklet;
        lexer_.list([&] {
            tasklet.targets.push_back(exprs_.reference());
            if (!tasklet.targets.back().is(ExprKind::Load)) {
                lexer_.fail("a variable cannot be assigned; declare a register");
            }
        });
        if (!lexer_.peek().is("=")) tasklet.combiner = combiner_for(tasklet.targets[0].scalar());
        lexer_.expect("=");
        tasklet.values = expressions_like(tasklet.targets);
        return tasklet;
    }

    std::shared_ptr<const Combiner> combiner_for(Scalar type) {
        if (!lexer_.peek_second().is("=")) lexer_.fail_expected("'=' or an update such as '+='");
        const Token token = lexer_.take();
        const auto found = combiners_.find(Name(token.text));
        if (token.is_name() && found != combiners_.end()) return found->second;
        const Update* update = find_row(updates, &Update::symbol, token.text);
        if (update == nullptr) lexer_.fail(fmt::format("there is no combiner '{:.40}'", token.text));
        if ((info(update->op).domain & Domain::of(type)) == 0) {
            lexer_.fail(fmt::format("{}= does not take {}", token.text, to_string(type)));
        }
        return combiner_of(update->op, type);
    }

    Let let() {
        const Name name = lexer_.name();
        const Expr value = expression_after("=");
        return {exprs_.bind_variable(name, value.type()), value};
    }

    View view() {
        View view{container(), name_after("of"), 0};
        if (lexer_.accept_on_line("at")) view.offset = exprs_.expression();
        bound(view.container);
        return view;
    }

    Level map_level() {
        if (!lexer_.accept("(")) return Level::Map;
        const auto level = parse_level(lexer_.peek().text);
        if (level.value_or(Level::Map) <= Level::Map)
            lexer_.fail_expected("thread, vector, grid, block or warp");
        lexer_.take();
        lexer_.expect(")");
        return level.value_or(Level::Map);
    }

    Loop loop(Level level) {
        const Name index = lexer_.name();
        Loop loop{{}, expression_after("in"), expression_after(".."), {}, level};
        if (lexer_.accept("step")) loop.step = lexer_.integer(1, largest);
        loop.index = exprs_.bind_variable(index, Scalar::I64);
        return loop;
    }

    Branch branch() {
        Branch branch{exprs_.expression()};
        while (lexer_.accept("disjoint")) {
            const Name first = name_after("(");
            branch.disjoint.emplace_back(first, name_after(","));
            lexer_.expect(")");
        }
        return branch;
    }

    Check check() {
        Check check{exprs_.expression(), name_after("else")};
        lexer_.expect("(");
        check.message = lexer_.string();
        if (lexer_.accept(",")) check.details = exprs_.expressions();
        lexer_.expect(")");
        return check;
    }

    // name(containers; arguments)
    template <class Content>
    Content invocation() {
        Content content{lexer_.name()};
        lexer_.expect("(");
        if (lexer_.peek().is_name()) content.containers = names();
        if (lexer_.accept(";")) content.arguments = exprs_.expressions();
        if (!lexer_.accept(")")) lexer_.fail_expected("')', or ';' and the scalar arguments");
        return content;
    }

    Call call() {
        Call call = invocation<Call>();
        if (lexer_.accept("->")) call.results = names();
        return call;
    }

    Fork fork() {
        Fork fork;
        lexer_.expect("(");
        lexer_.list_until(")", [&] {
            Channel& channel = fork.channels.emplace_back(Channel{lexer_.name()});
            lexer_.expect(":");
            channel.type = exprs_.scalar();
            if (lexer_.accept("capacity")) channel.capacity = lexer_.integer(0, largest);
        });
        return fork;
    }

    template <class Content>
    void blocks(Content& content) {
        if constexpr (requires { content.body; }) content.body = block();
    }

    void blocks(Branch& branch) {
        branch.then = block();
        if (lexer_.accept("else")) branch.otherwise = lexer_.peek().is("if") ? Block{statement()} : block();
    }

    void blocks(Fork& fork) {
        lexer_.expect("{");
        while (lexer_.accept("process")) fork.processes.push_back(block());
        lexer_.expect("}");
    }

    Lexer lexer_;
    ExprParser exprs_;
    Name file_;
    std::unordered_map<Name, std::shared_ptr<const Combiner>> combiners_;
    int depth_ = 0;
};

}  // namespace
}  // namespace text

Program parse_text(std::string_view text, Name file) {
    return text::Parser(text, file).program();
}

}  // namespace thalweg
