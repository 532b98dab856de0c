// The state of one translation of a Python call, and the host that reads Python's objects for it.
#pragma once

#include <map>

#include "frontends/python/output.h"
#include "frontends/python/syntax.h"

namespace thalweg::python {

class Frame;
struct Translator;

struct FunctionSource {
    Node definition;  // a FunctionDef or a Lambda
    Name file;
};

// Whatever the host hands out it also reads again on every call: a number or an array becomes a
// parameter, and anything else must still be the same object.
class Host {
public:
    virtual ~Host() = default;

    virtual const FunctionSource& source(Translator& translator, const Object& function) = 0;
    // From the function's closure, its globals or the builtins.
    virtual std::optional<Value> outer_variable(Translator& translator, const Object& function,
                                                const std::string& name) = 0;
    virtual std::optional<Value> attribute(Translator& translator, const Object& module,
                                           const std::string& name) = 0;
    virtual std::optional<Scalar> dtype_named(const std::string& name) = 0;
    virtual std::optional<double> float_named(const std::string& text) = 0;
    virtual Object assertion_error() = 0;
    // Whether sum() of floats carries its rounding errors along, as it does from Python 3.12.
    virtual bool compensates_sums() const = 0;
    // Whether np.where raises on a Python int that its type cannot hold. Older releases wrap it.
    virtual bool where_checks_integers() const = 0;
    // The default of the positional parameter that is `from_end` before the last, or, if that is
    // negative, of the keyword-only parameter `name`.
    virtual std::optional<Value> default_of(Translator& translator, const Object& function,
                                            const std::string& name, int from_end) = 0;
};

struct Arguments {
    Values positional;
    std::vector<std::pair<std::string, Value>> keywords;
};

// A function, lambda or comprehension inside another. `frame` is null once that one has returned.
struct Closure {
    const Node* definition;
    Frame* frame;
};

struct Translator : Context {
    Translator(Host& objects, bool speculate) : Context(speculate), host(objects) {}

    Host& host;
    bool may_fall_back = true;   // whether CPython runs what is unsupported
    bool fused_complex = false;  // whether this NumPy's loops multiply complex numbers with FMA
    std::vector<Raise> raises;
    // What goes in place of the empty Sequence with each label; see Join.
    std::unordered_map<Name, Block> patches;
    std::unordered_map<const Node*, std::vector<bool>> rebound_in_loop;  // see Join::around_loop
    // New names for temporaries that were assigned to variables, so that remarks can name them.
    std::unordered_map<Name, Name> renamed;
    std::vector<Closure> closures;
    std::vector<Object> call_stack;
    int steps = 0;
};

// The kind of Check that fails where Python would go on with a value that does not fit in ours.
constexpr const char* unrepresentable = "Unrepresentable";

}  // namespace thalweg::python
