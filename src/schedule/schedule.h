// A schedule is data: the steps that rearrange a program's loops, in order. docs/schedules.md lists them.
//
//     thalweg schedule 1
//     function blur {
//         tile(i, 32, j, 256) -> io, jo
//         parallelise(io)
//     }
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"

namespace thalweg::schedule {

// Loops go by their index, containers by their name and library nodes by their label, each written as an
// i64 variable.
struct Step {
    Name primitive;
    Exprs arguments;
    Exprs results;  // what later steps call the things that it makes
    Location location;
};

struct FunctionSchedule {
    Name function;
    std::vector<Step> steps;
};

using Schedule = std::vector<FunctionSchedule>;

std::string to_text(const Step& step);
std::string to_text(const Schedule& schedule);
// Bad input is a UserError at its line of `file`.
Schedule parse(std::string_view text, Name file = Name("<schedule>"));

// A step that is refused is a UserError at its own line, with the reason.
Program replay(Program program, const Schedule& schedule);

}  // namespace thalweg::schedule
