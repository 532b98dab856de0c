#include <optional>
#include <unordered_set>

#include "ir/builder.h"
#include "ir/spelling.h"
#include "ir/text.h"
#include "ir/text/expr_printer.h"

namespace thalweg {
namespace text {
namespace {

// The symbol of a combiner that combiner_of() makes, or "".
std::string_view built_in_symbol(const Combiner& combiner) {
    if (combiner.result.size() != 1 || !combiner.result[0].is(ExprKind::Apply)) return {};
    const Expr result = combiner.result[0];
    const Update* update = find_row(updates, &Update::op, result->op);
    return update != nullptr && combiner == *combiner_of(update->op, result.scalar()) ? update->symbol : "";
}

// Collects the definitions of combiners. Different ones may have one name, so each gets a key.
class CombinerTable {
public:
    // What stands before the "=" of an update.
    const std::string& spelling(const Combiner& combiner) {
        auto& similar = known_[combiner.name][combiner.result.empty() ? Expr() : combiner.result[0]];
        for (const auto& [other, text] : similar) {
            if (*other == combiner) return text;
        }
        const std::string_view symbol = built_in_symbol(combiner);
        return similar.emplace_back(&combiner, symbol.empty() ? define(combiner) : symbol).second;
    }

    const std::string& definitions() const { return out_; }

private:
    std::string define(const Combiner& combiner) {
        Name key = combiner.name;
        while (!keys_.insert(key).second) key = Name(combiner.name.text() + "_" + std::to_string(++renamed_));
        std::string spelled;
        print_name(spelled, key);
        out_ += "\ncombiner " + spelled;
        print_tuple(combiner.left);
        print_tuple(combiner.right);
        if (key != combiner.name) print_name(out_ += " named ", combiner.name);
        if (!combiner.commutes) out_ += " ordered";
        if (!combiner.regroups) out_ += " chained";
        if (combiner.pairwise) out_ += " pairwise";
        out_ += " {\n";
        ExprPrinter exprs;
        for (const Expr result : combiner.result) exprs.count(result);
        std::string body = "    result ";
        exprs.print_list(body, combiner.result);
        if (!combiner.identity.empty()) exprs.print_list(body += "\n    identity ", combiner.identity);
        for (const std::string& definition : exprs.take_definitions()) out_ += "    " + definition + "\n";
        out_ += body + "\n}\n";
        return spelled;
    }

    void print_tuple(const Exprs& variables) {
        out_ += '(';
        for (const Expr variable : variables) {
            if (out_.back() != '(') out_ += ", ";
            print_name(out_, variable->name);
            out_ += ": " + to_string(variable.type());
        }
        out_ += ')';
    }

    using Spellings = std::vector<std::pair<const Combiner*, std::string>>;

    std::unordered_map<Name, std::unordered_map<Expr, Spellings>> known_;  // by name and first result
    std::unordered_set<Name> keys_{Name("min"), Name("max")};
    int renamed_ = 0;
    std::string out_;
};

// Prints one function, or one block.
class Printer {
public:
    Printer(std::string& out, CombinerTable& combiners, bool exact)
        : out_(out), combiners_(combiners), exact_(exact) {}

    void print_function(const Function& function) {
        for (const ArrayParameter& array : function.arrays) count(array.container);
        for (const Container& result : function.results) count(result);
        for (const Expr guard : function.guards) exprs_.count(guard);
        count(function.body);
        put("function ", function.name, "(");
        print_parameters(function);
        put(")");
        if (!function.results.empty()) put(" -> (", function.results, ")");
        if (function.fastmath) put(" fastmath");
        if (function.exactmath) put(" exactmath");
        put_location(function.location);
        open();
        for (const Expr guard : function.guards) {
            put("guard ", guard);
            end_line();
        }
        print_block(function.body);
        close();
        end_line();
    }

    void print_alone(const Block& block) {
        count(block);
        print_block(block);
    }

private:
    void count(const Container& container) {
        for (const Expr extent : container.shape) exprs_.count(extent);
        for (const Expr stride : container.strides) exprs_.count(stride);
    }

    void count(const Block& block) {
        const std::function<void(Expr)> count_expr = [&](Expr expr) { exprs_.count(expr); };
        walk(block, [&](const Stmt& stmt) {
            for_each_expr(stmt, count_expr);
            if (const auto* tasklet = stmt.as<Tasklet>()) {
                for (const Expr target : tasklet->targets) exprs_.count_written(target);
            }
            if (const auto* exit = stmt.as<Exit>()) exited_.insert(exit->label);
        });
    }

    template <class... Parts>
    void put(const Parts&... parts) {
        (put_one(parts), ...);
    }
    void put_one(const char* text) { line_ += text; }
    void put_one(std::string_view text) { line_ += text; }
    void put_one(int64_t number) { line_ += std::to_string(number); }
    void put_one(Name name) { print_name(line_, name); }
    void put_one(Type type) { line_ += to_string(type); }
    void put_one(Expr expr) { exprs_.print(line_, expr); }

    template <class Item>
    void put_one(const std::vector<Item>& items) {
        for (size_t i = 0; i < items.size(); i++) put(i > 0 ? ", " : "", items[i]);
    }

    void put_one(const Channel& channel) {
        put(channel.name, ": ", to_string(channel.type));
        if (channel.capacity != 0) put(" capacity ", channel.capacity);
    }

    void put_one(const Container& container) {
        const bool memory = container.space != Space::Register && container.space != Space::Slot;
        exprs_.declare(container.name, container.type);
        put(container.name, ": ");
        if (container.space != Space::Register && container.space != Space::Heap) {
            put(to_string(container.space), " ");
        }
        put(container.type);
        if (memory) put("[", container.shape, "]");
        if (container.strides != dense_strides(container.shape)) put(" strides [", container.strides, "]");
    }

    void put_location(Location location) {
        if (!exact_) return;
        put(" @");
        if (file_ != location.file) {
            print_quoted(line_, location.file.text(), '"');
            put(":");
        }
        file_ = location.file;
        put(int64_t{location.line});
    }

    void end_line() {
        for (const std::string& definition : exprs_.take_definitions()) {
            out_.append(indent_, ' ').append(definition) += '\n';
        }
        out_.append(indent_, ' ').append(line_) += '\n';
        line_.clear();
    }

    void open() {
        put(" {");
        end_line();
        indent_ += 4;
    }

    void close() {
        indent_ -= 4;
        put("}");
    }

    void print_nested(const Block& block) {
        open();
        print_block(block);
        close();
    }

    void print_parameters(const Function& function) {
        const auto separator = [&] { return line_.back() == '(' ? "" : ", "; };
        for (const Expr scalar : function.scalars) put(separator(), scalar->name, ": ", scalar.type());
        for (int64_t position = 0; const ArrayParameter& array : function.arrays) {
            put(separator());
            size_t start = line_.size();
            put(array.container);
            if (!array.writable) put(" readonly");
            if (array.alias_group != position++) put(" alias ", int64_t{array.alias_group});
            // These use the scalars, so they cannot go on a line before the function.
            for (const std::string& definition : exprs_.take_definitions()) {
                line_.insert(start, definition + ", ");
                start += definition.size() + 2;
            }
        }
    }

    void print_block(const Block& block) {
        for (const Stmt& stmt : block) {
            if (stmt->label && (exact_ || exited_.contains(stmt->label))) put(stmt->label, ": ");
            std::visit(
                [&](const auto& content) {
                    head(content);
                    put_location(stmt->location);
                    blocks(content);
                },
                stmt->content);
            end_line();
        }
    }

    void head(const Tasklet& tasklet) {
        for (size_t i = 0; i < tasklet.targets.size(); i++) {
            // Never abbreviated, because "$1 = x" is a definition.
            exprs_.print_node(line_, tasklet.targets[i]);
            put(i + 1 < tasklet.targets.size() ? ", " : " ");
        }
        if (tasklet.combiner) line_ += combiners_.spelling(*tasklet.combiner);
        put("= ", tasklet.values);
    }

    void head(const View& view) {
        put("view ", view.container, " of ", view.root);
        if (as_integer(view.offset) != 0) put(" at ", view.offset);
    }

    void head(const Loop& loop) {
        put(loop.is_map() ? "map" : "for");
        if (loop.level > Level::Map) put("(", to_string(loop.level), ")");
        put(" ", loop.index->name, " in ", loop.begin, "..", loop.end);
        if (loop.step != 1) put(" step ", loop.step);
    }

    void head(const Branch& branch) {
        put("if ", branch.condition);
        for (const auto& [first, second] : branch.disjoint) put(" disjoint(", first, ", ", second, ")");
    }

    void head(const Check& check) {
        put("check ", check.condition, " else ", check.error, "(");
        print_quoted(line_, check.message, '"');
        put(check.details.empty() ? "" : ", ", check.details, ")");
    }

    void put_operands(const Exprs& arguments, const std::vector<Name>& containers) {
        put("(", containers, arguments.empty() ? "" : "; ", arguments, ")");
    }

    void head(const Call& call) {
        put("call ", call.function);
        put_operands(call.arguments, call.containers);
        if (!call.results.empty()) put(" -> ", call.results);
    }

    void head(const Library& library) {
        put("library ", library.node);
        put_operands(library.arguments, library.containers);
    }

    void head(const Let& let) { put("let ", let.variable->name, " = ", let.value); }
    void head(const Declare& declare) { put("declare ", declare.container); }
    void head(const Hold& hold) { put("hold ", hold.slot, " = ", hold.source); }
    void head(const Release& release) { put("release ", release.container); }
    void head(const While& loop) { put("while ", loop.condition); }
    void head(const Sequence& /*sequence*/) { put("do"); }
    void head(const Exit& exit) { put("exit ", exit.label); }
    void head(const Fork& fork) { put("fork (", fork.channels, ")"); }
    void head(const Send& send) { put("send ", send.channel, ", ", send.value); }
    void head(const Receive& receive) {
        put("receive ", receive.channel, " -> ", receive.token, ", ", receive.received);
    }

    template <class Content>
    void blocks(const Content& content) {
        if constexpr (requires { content.body; }) print_nested(content.body);
    }

    void blocks(const Branch& branch) {
        print_nested(branch.then);
        if (branch.otherwise.empty()) return;
        put(" else");
        print_nested(branch.otherwise);
    }

    void blocks(const Fork& fork) {
        open();
        for (const Block& process : fork.processes) {
            put("process");
            print_nested(process);
            end_line();
        }
        close();
    }

    std::string& out_;
    CombinerTable& combiners_;
    bool exact_;
    ExprPrinter exprs_;
    std::unordered_set<Name> exited_;
    std::optional<Name> file_;  // of the last location printed
    std::string line_;
    size_t indent_ = 0;
};

std::string print_program(const Program& program, bool exact) {
    CombinerTable combiners;
    std::string functions;
    for (const Function& function : program.functions) {
        Printer(functions += '\n', combiners, exact).print_function(function);
    }
    return "thalweg " + std::to_string(version) + "\n" + combiners.definitions() + functions;
}

}  // namespace
}  // namespace text

std::string to_text(const Program& program) {
    return text::print_program(program, true);
}

std::string to_brief_text(const Program& program) {
    return text::print_program(program, false);
}

std::string to_text(const Block& block) {
    text::CombinerTable combiners;
    std::string out;
    text::Printer(out, combiners, false).print_alone(block);
    return out;
}

std::string to_text(Expr expr) {
    text::ExprPrinter printer;
    printer.count(expr);
    std::string out;
    printer.print(out, expr);
    const char* separator = " where ";
    for (const std::string& definition : printer.take_definitions()) {
        out += separator + definition;
        separator = ", ";
    }
    return out;
}

}  // namespace thalweg
