#include "toolchain/toolchain.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <set>

#include "ir/error.h"
#include "toolchain/compiler.h"
#include "toolchain/files.h"
#include "toolchain/identity.h"

namespace thalweg::toolchain {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

class Toolchain : public testing::Test {
protected:
    // Loads a function that returns `expression`, and calls it.
    int evaluate(const std::string& expression) {
        const auto recipe = [&] {
            ++builds;
            return Recipe{.sources = {"int answer(void) { return " + expression + "; }"}};
        };
        return call(*load(expression, recipe, settings));
    }

    static int call(const SharedObject& object) {
        return reinterpret_cast<int (*)()>(object.symbol("answer"))();
    }

    std::string error_of(const std::string& expression) {
        try {
            evaluate(expression);
        } catch (const UserError& error) {
            return error.what();
        }
        return "no error";
    }

    fs::path objects() const { return fs::path(settings.cache_folder) / "objects-v1"; }
    std::set<fs::path> files() const { return {fs::directory_iterator(objects()), {}}; }

    std::string script(const std::string& name, const std::string& body) const {
        std::string path = folder.path(name);
        write_file(path, "#!/bin/sh\n" + body + "\n");
        fs::permissions(path, fs::perms::owner_all);
        return path;
    }

    static void age(const fs::path& file) {
        fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(2));
    }

    TemporaryFolder folder;
    Settings settings{.compiler = "cc", .cache_folder = folder.path("a b/кэш $LIB 缓存")};
    int builds = 0;
};

TEST_F(Toolchain, BuildsOnlyOnAMiss) {
    EXPECT_EQ(evaluate("1"), 1);
    EXPECT_EQ(evaluate("2"), 2);
    EXPECT_EQ(evaluate("1"), 1);
    EXPECT_EQ(builds, 2);
    EXPECT_EQ(fs::status(settings.cache_folder).permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::status(objects()).permissions(), fs::perms::owner_all);
}

TEST_F(Toolchain, LinksSeveralSourcesWithTheirFlags) {
    const auto recipe = [] {
        return Recipe{{"double cbrt(double); extern double x; int answer(void) { return cbrt(x) + 0.5; }",
                       "double x = X;"},
                      {"-DX=20 + 7"},
                      {"-lm"}};
    };
    const auto object = load("key", recipe, settings);
    EXPECT_EQ(call(*object), 3);
    EXPECT_EQ(evaluate("4"), 4);  // while the first is still loaded
    EXPECT_THROW(object->symbol("question"), InternalError);
}

TEST_F(Toolchain, AnotherCompilerIsAnotherEntry) {
    settings.compiler = "cc -DX=1";
    EXPECT_EQ(evaluate("X"), 1);
    settings.compiler = "cc -DX=2";
    EXPECT_EQ(evaluate("X"), 2);
    settings.compiler = script("my cc", "exec cc -DX=3 \"$@\"");
    EXPECT_EQ(evaluate("X"), 3);
    settings.compiler = "env '" + settings.compiler + "' -O1";
    EXPECT_EQ(evaluate("X"), 3);
    script("my cc", "exec cc -DX=44 \"$@\"");
    EXPECT_EQ(evaluate("X"), 44);
}

TEST_F(Toolchain, AHitDoesNotRunTheCompiler) {
    settings.compiler = script("counting", "echo run >> \"$0.log\"; exec cc \"$@\"");
    evaluate("1");
    evaluate("1");
    EXPECT_EQ(read_file(settings.compiler + ".log"), "run\n");
}

TEST_F(Toolchain, ABadCompilerIsTheUsersError) {
    const auto expect_error = [&](const std::string& compiler, const char* expression, const char* part) {
        settings.compiler = compiler;
        EXPECT_PRED_FORMAT2(testing::IsSubstring, part, error_of(expression));
    };
    expect_error("cc", "undeclared_name", "undeclared_name");
    expect_error("no-such-compiler -O2", "1", "cannot find the C compiler 'no-such-compiler'");
    expect_error("'cc", "1", "not closed");
    expect_error("true", "1", "wrote no output");
    expect_error(script("failing", "echo out of order >&2; exit 3"), "1", "out of order");
    expect_error(script("crashing", "kill -9 $$"), "1", "signal 9");
    EXPECT_TRUE(files().empty());
    expect_error("cc -c", "1", "cannot load");
}

TEST_F(Toolchain, ADamagedEntryIsRebuilt) {
    evaluate("7");
    const fs::path other = *files().begin();
    const std::string other_bytes = read_file(other).value_or("");
    fs::remove(other);
    evaluate("5");
    const fs::path entry = *files().begin();
    const std::string intact = read_file(entry).value_or("");
    std::string flipped = intact;
    flipped[flipped.size() / 3] ^= 1;
    for (const std::string& damaged : {std::string(), intact.substr(0, 5000), flipped, other_bytes}) {
        write_file(entry, damaged);
        builds = 0;
        EXPECT_EQ(evaluate("5"), 5);
        EXPECT_EQ(evaluate("5"), 5);
        EXPECT_EQ(builds, 1);
    }
}

TEST_F(Toolchain, NothingThatOthersCanWriteIsLoaded) {
    evaluate("1");
    fs::permissions(*files().begin(), fs::perms::others_write, fs::perm_options::add);
    evaluate("1");
    EXPECT_EQ(builds, 2);
    fs::permissions(objects(), fs::perms::group_write, fs::perm_options::add);
    EXPECT_EQ(evaluate("1"), 1);
    EXPECT_EQ(evaluate("2"), 2);
    EXPECT_EQ(builds, 4);
    EXPECT_EQ(files().size(), 1U);
}

TEST_F(Toolchain, ProgramsRunWithoutACache) {
    write_file(folder.path("file"), "text");
    for (const std::string& unusable : {folder.path("file"), folder.path("file/below"), std::string()}) {
        settings.cache_folder = unusable;
        EXPECT_EQ(evaluate("6"), 6);
    }
    EXPECT_EQ(read_file(folder.path("file")), "text");
}

TEST_F(Toolchain, TheLeastRecentlyUsedEntryGoesFirst) {
    evaluate("1");
    settings.cache_limit = fs::file_size(*files().begin()) * 5 / 2;
    evaluate("2");
    for (const fs::path& file : files()) age(file);
    evaluate("1");
    evaluate("3");
    EXPECT_EQ(files().size(), 2U);
    evaluate("1");
    EXPECT_EQ(builds, 3);
    evaluate("2");
    EXPECT_EQ(builds, 4);
}

TEST_F(Toolchain, OnlyItsOwnFilesAreDeleted) {
    evaluate("1");
    const std::string name = digest("");
    const fs::path fresh_draft = objects() / (name + ".draft-bbbbbb");
    std::set<fs::path> kept{objects() / "mine.so", objects() / (name + ".txt"), fresh_draft};
    for (const fs::path& file : kept) write_file(file, "text");
    write_file(objects() / (name + ".draft-aaaaaa"), "text");
    for (const fs::path& file : files()) {
        if (file != fresh_draft) age(file);
    }
    settings.cache_limit = 0;
    EXPECT_EQ(evaluate("2"), 2);
    EXPECT_EQ(files(), kept);
}

TEST_F(Toolchain, ProcessesShareACacheThatKeepsOverflowing) {
    settings.cache_limit = 40000;
    std::vector<pid_t> children(4);
    for (pid_t& child : children) {
        child = fork();
        if (child != 0) continue;
        for (int round = 0; round < 8; ++round) {
            if (error_of(std::to_string(round % 4)) != "no error") _exit(1);
            if (evaluate(std::to_string(round % 4)) != round % 4) _exit(2);
        }
        _exit(0);
    }
    for (const pid_t child : children) {
        int status = -1;
        waitpid(child, &status, 0);
        EXPECT_EQ(status, 0);
    }
}

TEST(ToolchainWords, AreSplitAsByAShellWithNoExpansion) {
    EXPECT_EQ(split_words("  ccache\tgcc -O2 "), (Words{"ccache", "gcc", "-O2"}));
    EXPECT_EQ(split_words(R"("/a b/cc" -D'x "y' c\ d '' "\"\n")"),
              (Words{"/a b/cc", "-Dx \"y", "c d", "", "\"\\n"}));
    EXPECT_EQ(split_words("cc;ls $(pwd) *"), (Words{"cc;ls", "$(pwd)", "*"}));
}

TEST(ToolchainIdentity, IsMadeOfXxh3Digests) {
    EXPECT_EQ(digest(""), "99aa06d3014798d86001c324468d497f");
    EXPECT_EQ(build_identity().size(), digest_length);
}

}  // namespace
}  // namespace thalweg::toolchain
