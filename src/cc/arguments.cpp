#include "cc/arguments.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>
#include <system_error>

#include "frontends/llvm/options.h"

namespace thalweg::c {
namespace {

constexpr size_t largest_response_mib = 256;
constexpr size_t deepest_nesting = 1000;

std::optional<std::string> read_response_file(const std::string& path) {
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return std::nullopt;
    std::string text;
    std::array<char, 16384> buffer{};
    ssize_t count = 0;
    while ((count = read(file, buffer.data(), buffer.size())) > 0) {
        text.append(buffer.data(), count);
        if (text.size() > largest_response_mib << 20) {
            throw std::runtime_error(path + " is larger than " + std::to_string(largest_response_mib) +
                                     " MiB");
        }
    }
    close(file);
    if (count < 0) return std::nullopt;
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    return text;
}

// The file is in memory and stays open across exec, so nothing is left to remove.
std::string write_response_file(const Words& words) {
    const std::string text = join_words(words);
    const int file = memfd_create("thalweg-arguments", 0);
    if (file < 0 || write(file, text.data(), text.size()) != static_cast<ssize_t>(text.size())) {
        throw std::system_error(errno, std::generic_category(), "cannot copy a response file");
    }
    return "@/proc/self/fd/" + std::to_string(file);
}

class Reader {
public:
    Reader(Arity arity, bool reads_files) : arity_(arity), reads_files_(reads_files) {}

    CommandLine read(const Words& words) {
        for (const std::string& word : words) {
            Words kept;
            const bool changed = take(word, kept);
            if (!changed) {
                result_.passed_on.push_back(word);
            } else if (!kept.empty()) {
                result_.passed_on.push_back(write_response_file(kept));
            }
        }
        return std::move(result_);
    }

private:
    // Adds to `kept` what `word` stands for, less our flags. Returns whether `word` itself will no longer do.
    bool take(const std::string& word, Words& kept) {
        if (reads_files_ && word.starts_with('@')) {
            if (const std::optional<bool> changed = take_file(word.substr(1), kept)) return *changed;
        }
        if (values_due_ > 0) {
            --values_due_;
            if (result_.arguments.back().value.empty()) result_.arguments.back().value = word;
        } else if (is_own_flag(word) && !only_inputs_) {
            result_.own_flags.push_back(word);
            return true;
        } else if (!only_inputs_) {
            only_inputs_ = word == "--";
            values_due_ = arity_(word);
            result_.arguments.push_back({word});
        }
        kept.push_back(word);
        return false;
    }

    // A file that cannot be read, or that names itself, is left for the tool to complain of.
    std::optional<bool> take_file(const std::string& path, Words& kept) {
        struct stat status{};
        if (stat(path.c_str(), &status) != 0) return std::nullopt;
        const std::pair identity(status.st_dev, status.st_ino);
        if (std::ranges::find(open_files_, identity) != open_files_.end()) return std::nullopt;
        if (open_files_.size() == deepest_nesting) {
            throw std::runtime_error("response files nest more than " + std::to_string(deepest_nesting) +
                                     " deep");
        }
        const std::optional<std::string> text = read_response_file(path);
        if (!text) return std::nullopt;
        if (text->starts_with("\xFF\xFE") || text->starts_with("\xFE\xFF")) return std::nullopt;  // UTF-16

        bool changed = !S_ISREG(status.st_mode);  // a pipe can be read only once
        open_files_.push_back(identity);
        for (const std::string& word : split_words(*text)) changed |= take(word, kept);
        open_files_.pop_back();
        return changed;
    }

    Arity arity_;
    bool reads_files_;
    CommandLine result_;
    int values_due_ = 0;
    bool only_inputs_ = false;
    std::vector<std::pair<dev_t, ino_t>> open_files_;
};

}  // namespace

CommandLine read_command_line(const Words& words, Arity arity) {
    const bool quoted_for_windows = std::ranges::find(words, "--rsp-quoting=windows") != words.end();
    return Reader(arity, !quoted_for_windows).read(words);
}

}  // namespace thalweg::c
