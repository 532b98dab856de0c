#include "schedule/replayed.h"

#include <fmt/format.h>

#include "ir/error.h"
#include "support/harness.h"

namespace thalweg::harness {

Program Frame::around(std::string_view body) const {
    return parse(
        fmt::format("function f({0}, a: {1}[{2}, {2}], b: {1}[{2}, {2}], c: {1}[{2}, {2}], "
                    "x: {1}[{2}], y: {1}[{2}], z: {1}[{2}]) {{\nguard {3}\n{4}\n}}",
                    integers, type, side, guard, body));
}

schedule::Schedule steps_of(std::string_view steps) {
    return schedule::parse(fmt::format("thalweg schedule 1\nfunction f {{\n{}\n}}", steps), Name("steps"));
}

std::string replayed(const Program& program, std::string_view steps, const std::vector<Scalars>& sizes) {
    try {
        const Program after = schedule::replay(program, steps_of(steps));
        for (const Scalars& scalars : sizes) {
            const auto same = agree(program, after, {.count = 1, .scalars = scalars});
            if (!same) return same.message();
        }
    } catch (const UserError& error) {
        return error.what();
    }
    return "";
}

}  // namespace thalweg::harness
