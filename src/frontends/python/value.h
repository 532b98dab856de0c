// What a Python expression stands for while its function is being translated.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "array/indexing.h"
#include "array/number.h"

namespace thalweg::python {

using namespace thalweg::array;

struct Value;
using Values = std::vector<Value>;

struct None {
    bool operator==(const None&) const = default;
};

// A local variable that has no value yet.
struct Unbound {
    bool operator==(const Unbound&) const = default;
};

// A constant Python int outside the range of i64.
struct BigInteger {
    __int128 value = 0;

    bool operator==(const BigInteger&) const = default;
};

// Also the contents of a list. One that may change under several names is an Instance instead.
struct Tuple {
    Values items;
    bool is_list = false;
    std::optional<size_t> named_class;  // of a named tuple: the id of its class

    bool operator==(const Tuple&) const;
};

struct Range {
    Expr start;
    Expr stop;
    Expr step;

    bool operator==(const Range&) const = default;
};

struct Dtype {
    enum class Form : uint8_t {
        PythonClass,
        NumpyClass,
        Descriptor,
        Limits
    };  // float, np.float64, a.dtype, np.finfo()

    Scalar type = Scalar::F64;
    Form form = Form::Descriptor;

    bool operator==(const Dtype&) const = default;
};

// A function that Thalweg has a definition of, such as "numpy.sum". A method has its object bound.
struct Builtin {
    std::string name;
    Values bound;

    bool operator==(const Builtin&) const;
};

// The name of a Builtin that stands for a named tuple, with its items bound. It can be unpacked and
// subscripted, but not returned.
constexpr const char* named_tuple = "a named tuple";

// A Python object that is known by its identity.
struct Object {
    enum class Kind : uint8_t { Function, Closure, Module, ExceptionClass, Class, Instance, Other };

    Kind kind = Kind::Other;
    size_t id = 0;  // the host's, or a position in World::closures or World::instances
    std::string description;

    bool operator==(const Object&) const = default;
};

// What enumerate, zip, reversed and comprehensions give. It has state, so no variable holds one.
struct Iterator {
    enum class Kind : uint8_t { Enumerate, Zip, Reversed, Mapped, Flat };

    Kind kind = Kind::Zip;
    // For Flat: an array, and then None if its items are views of one element, as those of np.nditer are.
    Values sources;  // for Enumerate and Mapped: what it runs over, then the first number or the closure

    bool operator==(const Iterator&) const;
};

// A value whose type depends on the path taken, as `total` does after `total = 0` and a loop that
// may add floats to it. Exactly one of the conditions holds. No case is itself a Choice.
struct Choice {
    Exprs conditions;
    Values cases;

    bool operator==(const Choice&) const;
};

struct Value : std::variant<None, Unbound, Number, BigInteger, Array, Tuple, Range, Slice, Ellipsis,
                            std::string, Dtype, Builtin, Object, Iterator, Choice> {
    using variant::variant;
    // Out of line, so that the variant's code is compiled once.
    Value();
    Value(const Operand& operand);
    Value(const Value& other);
    Value(Value&& other) noexcept;
    Value& operator=(const Value& other);
    Value& operator=(Value&& other) noexcept;
    ~Value();
    bool operator==(const Value& other) const;

    template <class T>
    const T* as() const {
        return std::get_if<T>(this);
    }
    template <class T>
    bool is() const {
        return as<T>() != nullptr;
    }
};

// Python's bool, int, float or complex, by the expression's type.
Value python_number(Expr value);
Value tuple_of(const Exprs& integers);
// "a list", "None": for messages.
std::string describe(const Value& value);

}  // namespace thalweg::python
