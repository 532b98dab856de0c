// The state of one translation of a Python call, and the host that reads Python's objects for it.
#pragma once

#include <map>
#include <memory>

#include "frontends/python/output.h"
#include "frontends/python/record_type.h"
#include "frontends/python/syntax.h"

namespace thalweg::python {

class ForeignHost;
struct Translator;
struct World;

struct FunctionSource {
    Node definition;  // a FunctionDef or a Lambda
    Name file;
};

// What can be read of an object that the call was given.
enum class Part : uint8_t {
    Attribute,  // its own, in a slot or its __dict__
    Entry,      // of a dict
    // These are `((item, ...),)`; or for many numbers of one type, `(array, type)`.
    Keys,
    Items,  // of a list, tuple or set, or a dict's values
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
    // `module` may also be a dict.
    virtual std::optional<Value> attribute(Translator& translator, const Object& module,
                                           const std::string& name) = 0;
    // From the class or its bases, leaving out the `skipped` first of its method resolution order.
    virtual std::optional<Value> class_attribute(Translator& translator, const Object& type,
                                                 const std::string& name, int skipped) = 0;
    // `input` is an Instance's.
    virtual std::optional<Value> part(Translator& translator, size_t input, Part part,
                                      const std::string& name) = 0;
    virtual Expr recursion_limit(Translator& translator) = 0;
    // Calls a function of thalweg._questions now, so its answer must never change. A number that is not
    // constant, or an array, is passed as a sample of its type. An exception makes the call unsupported.
    virtual Value ask(Translator& translator, const std::string& question, const Values& arguments) = 0;
    // The object that a constant stands for, alive for as long as the translation's result is.
    virtual void* address_of(Translator& translator, const Value& constant) = 0;
    virtual std::optional<Scalar> dtype_named(const std::string& name) = 0;
    // Nothing unless the value is, or spells, a structured dtype that can be compiled.
    virtual std::optional<RecordType> record_type(Translator& translator, const Value& dtype) = 0;
    virtual std::optional<double> float_named(const std::string& text) = 0;
    virtual Object assertion_error() = 0;
    virtual ForeignHost& foreign() = 0;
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

struct Translator : Context {
    Translator(Host& objects, bool speculate);
    Translator(const Translator&) = delete;
    Translator& operator=(const Translator&) = delete;
    ~Translator() override;

    Host& host;
    bool may_fall_back = true;   // whether CPython runs what is unsupported
    bool fused_complex = false;  // whether this NumPy's loops multiply complex numbers with FMA
    // The exception of a Check whose kind is "raise N". Its cells are that Check's details.
    std::vector<Output> raises;
    // What goes in place of the empty Sequence with each label; see Join.
    std::unordered_map<Name, Block> patches;
    std::unordered_map<const Node*, std::vector<bool>> rebound_in_loop;  // see Join::around_loop
    // New names for temporaries that were assigned to variables, so that remarks can name them.
    std::unordered_map<Name, Name> renamed;
    std::unique_ptr<World> world;  // Python's objects, and the calls that are under way
    int steps = 0;

private:
    void emit_check(const Check& check) override;
};

// An instance of the named tuple class `module.name`, such as ("numpy.linalg._linalg", "SVDResult").
Value make_named_tuple(Translator& translator, const std::string& module, const std::string& name,
                       const Values& items);

// The kind of Check that fails where Python would go on with a value that does not fit in ours.
constexpr const char* unrepresentable = "Unrepresentable";

}  // namespace thalweg::python
