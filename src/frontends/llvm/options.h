// Thalweg's own flags, which the drivers check and hand to the plugin.
#pragma once

#include <string>

namespace thalweg::c {

struct Options {
    std::string target = "openmp";
    bool always = false;  // take over every loop that can be lifted, at any size, whether it gains or not
};

// What the driver that started this process was given.
const Options& options();

}  // namespace thalweg::c
