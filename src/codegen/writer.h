// The text of one C function while it is written: its lines, its names and its expressions.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "codegen/prelude.h"
#include "ir/expr.h"

namespace thalweg::codegen {

// Gives IR names distinct C identifiers. They end in "_", which no keyword or helper does.
class Identifiers {
public:
    std::string fresh(Name name);
    const std::string& of(Name name);
    bool has(const std::string& identifier) const { return taken_.contains(identifier); }

private:
    std::unordered_map<Name, std::string> known_;
    std::unordered_set<std::string> taken_;
};

// "" unless the dialect asks for them.
std::string line_directive(const Dialect& dialect, const Location& location);

class Writer {
public:
    // A function outlined from `parent` may use what that has declared, and thereby captures it.
    Writer(Prelude& prelude, Identifiers& identifiers, Writer* parent = nullptr)
        : prelude_(prelude), identifiers_(identifiers), parent_(parent) {}

    // Says where the following lines come from, unless that is unknown. Returns the location before.
    Location locate(const Location& location);
    void line(const std::string& text);
    void open(const std::string& head);
    void close(const std::string& tail = "");
    const std::string& text() const { return text_; }

    // Records a variable, and returns its declarator.
    std::string declare(const std::string& type, const std::string& identifier);
    std::string use(const std::string& identifier);
    std::string use(Name name) { return use(identifiers_.of(name)); }
    std::string temporary();
    // The type of each captured identifier.
    const std::map<std::string, std::string>& captures() const { return captures_; }

    // C for legal expressions. What they share is computed first, in lines of its own.
    std::vector<std::string> expressions(const Exprs& roots);
    // Evaluates all the places and values, and then stores.
    void store(const std::vector<std::pair<Expr, Expr>>& stores);

    // Loads or stores the fields of records (see records.h). `first` is the place of the first field.
    void move_records(Expr first, const std::vector<int64_t>& fields, const Exprs& values, bool stores);

private:
    class Evaluation;

    Prelude& prelude_;
    Identifiers& identifiers_;
    Writer* parent_;
    std::string text_;
    Location location_;
    int depth_ = 1;
    int temporaries_ = 0;
    std::unordered_map<std::string, std::string> declared_;
    std::map<std::string, std::string> captures_;
};

}  // namespace thalweg::codegen
