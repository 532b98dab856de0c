// The two ways compilation fails: the user's input is at fault, or Thalweg is.
#pragma once

#include <stdexcept>
#include <string>

#include "ir/name.h"

namespace thalweg {

// Bad or unsupported input, or a broken environment. what() starts with the location, if known.
class UserError : public std::runtime_error {
public:
    explicit UserError(const std::string& message, Location where = {})
        : std::runtime_error(where == Location{} ? message : to_string(where) + ": " + message),
          location(where) {}

    Location location;
};

// A broken invariant.
class InternalError : public std::logic_error {
public:
    explicit InternalError(const std::string& message) : std::logic_error("internal error: " + message) {}
};

inline void require(bool invariant, const char* message) {
    if (!invariant) throw InternalError(message);
}

}  // namespace thalweg
