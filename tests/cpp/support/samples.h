// Small helpers for tests of the readers.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "ir/error.h"
#include "toolchain/files.h"

namespace thalweg::harness {

// A file of tests/data.
inline std::string sample(const std::string& name) {
    return toolchain::read_file(THALWEG_TESTS_DIR "/data/" + name).value();
}

// Whether `action` throws a UserError whose message has `part` in it.
inline ::testing::AssertionResult refuses(const std::function<void()>& action, const std::string& part) {
    try {
        action();
    } catch (const UserError& error) {
        if (std::string(error.what()).find(part) != std::string::npos) return ::testing::AssertionSuccess();
        return ::testing::AssertionFailure() << "wanted \"" << part << "\" in: " << error.what();
    }
    return ::testing::AssertionFailure() << "accepted; wanted \"" << part << "\"";
}

inline std::string repeated(const std::string& text, int count) {
    std::string all;
    for (; count > 0; count--) all += text;
    return all;
}

}  // namespace thalweg::harness
