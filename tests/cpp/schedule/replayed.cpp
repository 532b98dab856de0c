#include "schedule/replayed.h"

#include <fmt/format.h>

#include "ir/error.h"
#include "schedule/schedule.h"
#include "targets/platforms.h"

namespace thalweg::harness {

std::string replayed(const Program& program, std::string_view steps, const std::vector<Scalars>& sizes) {
    try {
        const Program after = schedule::replay(
            program, schedule::parse(fmt::format("thalweg schedule 1\nfunction f {{\n{}\n}}", steps)));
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
