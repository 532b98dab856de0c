#include "toolchain/compiler.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <future>
#include <thread>

#include "ir/error.h"
#include "runtime/forks.h"
#include "runtime/interrupts.h"

namespace thalweg::toolchain {
namespace {

bool is_program(const std::string& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

// Every program that `word` may mean, in the order of PATH.
std::vector<std::string> programs_named(const std::string& word) {
    if (word.find('/') != std::string::npos) {
        return is_program(word) ? std::vector{word} : std::vector<std::string>{};
    }
    std::vector<std::string> programs;
    const std::string folders = environment("PATH", "/usr/local/bin:/usr/bin:/bin");
    for (size_t start = 0; start <= folders.size();) {
        const size_t end = std::min(folders.find(':', start), folders.size());
        const std::string path = (end == start ? "." : folders.substr(start, end - start)) + "/" + word;
        if (is_program(path)) programs.push_back(path);
        start = end + 1;
    }
    return programs;
}

// Any word may be the real compiler, as in `ccache gcc`. A link to ccache that goes by a
// compiler's name runs the next program of that name.
std::string identify(const std::vector<std::string>& words) {
    std::string identity;
    for (const std::string& word : words) {
        identity += word + '\0';
        for (const std::string& program : programs_named(word)) {
            identity += file_identity(program) + '\0';
            std::error_code ignored;
            if (std::filesystem::canonical(program, ignored).filename() != "ccache") break;
        }
    }
    return identity;
}

// Returns once the child has ended. If the job is interrupted first, ends the child's group.
void watch_child(pid_t child) {
    // Without such descriptors, as before Linux 5.3, poll() only sleeps.
    const Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
    pollfd end{handle.number(), POLLIN, 0};
    for (siginfo_t state{};
         waitid(P_PID, child, &state, WEXITED | WNOHANG | WNOWAIT) == 0 && state.si_pid == 0;) {
        if (runtime::is_interrupted()) {
            kill(-child, SIGKILL);
            return;
        }
        ::poll(&end, 1, handle.number() < 0 ? 2 : 20);
    }
}

// Returns how the program failed, or nothing if it did not.
std::string run(std::vector<std::string> words, const std::string& log) {
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    // In a group of its own it misses the terminal's Ctrl-C, of which the caller's handler may think little.
    const bool is_watched = runtime::Watch::current() != nullptr && runtime::Watch::current()->settle();
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    if (is_watched) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t child = 0;
    const int error = posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error != 0) return "could not be started: " + std::generic_category().message(error);
    if (is_watched) watch_child(child);

    // Where SIGCHLD is ignored the wait fails once the child has gone, and its output must tell.
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    runtime::checkpoint();
    if (WIFSIGNALED(status)) return fmt::format("was ended by signal {}", WTERMSIG(status));
    return WEXITSTATUS(status) == 0 ? "" : fmt::format("failed with status {}", WEXITSTATUS(status));
}

}  // namespace

std::string make(const std::string& output, std::vector<std::string> words) {
    words.insert(words.end(), {"-o", output});
    std::string failure = run(words, output + ".log");
    if (failure.empty() && access(output.c_str(), R_OK) != 0) failure = "wrote no output";
    if (failure.empty()) return output;

    constexpr size_t longest_log = 8000;
    std::string log = read_file(output + ".log").value_or("");
    if (const size_t cut = log.find('\n', longest_log); cut != std::string::npos) {
        log.replace(cut, std::string::npos, "\n[...]");
    }
    throw UserError(fmt::format("the C compiler {}\n{}\n{}", failure, fmt::join(words, " "), log));
}

void at_once(size_t count, const std::function<void(size_t)>& action) {
    constexpr size_t most_jobs = 8;
    std::atomic<size_t> taken = 0;
    runtime::Watch* const watch = runtime::Watch::current();
    if (watch != nullptr) watch->settle();
    const auto work = [&] {
        const runtime::Watch::Joined joined(watch);
        for (size_t index = taken++; index < count; index = taken++) action(index);
    };
    // Where no thread can be started, a job waits for its turn.
    std::vector<std::future<void>> jobs(
        std::min({count, most_jobs, size_t{std::max(std::thread::hardware_concurrency(), 1U)}}));
    for (std::future<void>& job : jobs) job = std::async(std::launch::async | std::launch::deferred, work);
    for (const std::future<void>& job : jobs) {
        while (job.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout)
            runtime::is_interrupted();
    }
    for (std::future<void>& job : jobs) job.get();
}

std::vector<std::string> split_words(const std::string& command) {
    std::vector<std::string> words;
    bool in_word = false;
    char quote = '\0';
    for (size_t index = 0; index < command.size(); ++index) {
        const char letter = command[index];
        if (quote == '\0' && (letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r')) {
            in_word = false;
            continue;
        }
        if (!std::exchange(in_word, true)) words.emplace_back();
        const char next = command[index + 1];
        const bool escapable = quote == '\0' ? next != '\0' : quote == '"' && (next == '"' || next == '\\');
        if (letter == '\\' && escapable) {
            words.back() += command[++index];
        } else if (letter == quote) {
            quote = '\0';
        } else if (quote == '\0' && (letter == '"' || letter == '\'')) {
            quote = letter;
        } else {
            words.back() += letter;
        }
    }
    if (quote != '\0') throw UserError("CC has a quote that is not closed: " + command);
    return words;
}

Compiler find_compiler(const std::string& command) {
    const bool is_bare_path = command.find('/') != std::string::npos && is_program(command);
    std::vector<std::string> words = is_bare_path ? std::vector{command} : split_words(command);
    if (words.empty()) words = {"cc"};
    const std::vector<std::string> programs = programs_named(words[0]);
    if (programs.empty()) {
        throw UserError(fmt::format(
            "cannot find the C compiler '{}'; install GCC or Clang, or name one in CC", words[0]));
    }
    std::string identity = identify(words);
    words[0] = programs[0];
    return {std::move(words), std::move(identity)};
}

std::string build(const Compiler& compiler, const Recipe& recipe, const TemporaryFolder& folder) {
    const runtime::ForksAllowed allowed;
    std::vector<std::string> words = compiler.words;
    words.emplace_back("-fPIC");
    words.insert(words.end(), recipe.compile_flags.begin(), recipe.compile_flags.end());
    std::vector<std::string> inputs;
    for (size_t index = 0; index < recipe.sources.size(); ++index) {
        inputs.push_back(folder.path(fmt::format("source{}.c", index)));
        write_file(inputs.back(), recipe.sources[index]);
    }
    if (inputs.size() > 1) {
        at_once(inputs.size(), [&](size_t index) {
            std::vector<std::string> command = words;
            command.insert(command.end(), {"-c", inputs[index]});
            inputs[index] = make(inputs[index] + ".o", command);
        });
    }
    words.emplace_back("-shared");
    words.insert(words.end(), inputs.begin(), inputs.end());
    words.insert(words.end(), recipe.link_flags.begin(), recipe.link_flags.end());
    return make(folder.path("program.so"), words);
}

}  // namespace thalweg::toolchain
