// The C function that users call: its names, its header, and the definition that calls the generated code.
#pragma once

#include "export/export.h"

namespace thalweg::exporting {

class Interface {
public:
    // `entry` has the scalars and arrays that the caller passes. Only the arrays that it writes are writable.
    Interface(const Request& request, const Function& entry);

    // What the header calls each of those scalars and arrays.
    std::vector<std::string> scalar_names;
    std::vector<std::string> array_names;

    std::string header(const std::string& notes) const;
    // The tables go after the caller's arrays.
    std::string definition(const std::vector<Table>& tables) const;

private:
    struct Argument {
        std::string type;
        std::string name;
        std::string extent;  // in brackets after the name
        bool starts_line = true;
    };

    std::string unused_name(std::string name);
    size_t add(std::string type, const std::string& name, bool starts_line = true);
    void add_array(const Parameter& parameter, const Function& entry);
    void add_result(const Result& result);
    std::string helper_declarations() const;
    std::string helper_definitions() const;
    std::string signature(bool has_names) const;

    const Request& request_;
    std::vector<Argument> arguments_;
    std::vector<size_t> scalars_;  // positions among the arguments
    std::vector<size_t> arrays_;
    std::vector<size_t> results_;
    std::string legend_;
    ExprMap spelling_;  // of the scalars that are extents
};

// Throws BadName unless a C or C++ program can have a function of this name beside the generated code.
void require_free_name(const std::string& name, const std::string& code);

}  // namespace thalweg::exporting
