// The drivers contain this file and start once for each compilation, so it uses no library but the standard
// ones.
#include "frontends/llvm/options.h"

#include <regex.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

namespace thalweg::c {
namespace {

constexpr std::string_view own_prefix = "-thalweg-";
constexpr std::string_view docc_prefix = "-docc-";

// std::regex recurses on each letter, and mangled names can be very long.
class Pattern {
public:
    explicit Pattern(const std::string& text) {
        const int error = regcomp(&compiled_, text.c_str(), REG_EXTENDED | REG_NOSUB);
        if (error == 0) return;
        std::array<char, 128> message{};
        regerror(error, &compiled_, message.data(), message.size());
        throw std::invalid_argument(std::string("not a POSIX extended regular expression: ") +
                                    message.data());
    }
    Pattern(const Pattern&) = delete;
    Pattern& operator=(const Pattern&) = delete;
    ~Pattern() { regfree(&compiled_); }

    bool occurs_in(const std::string& text) const {
        return regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0;
    }

private:
    regex_t compiled_{};
};

void set_target(Options& options, const std::string& name) {
    // The targets of plugins are not known until the pass loads them.
    if (options.plugins.empty() && name != "none" && name != "sequential" && name != "openmp" &&
        !is_device_target(name)) {
        throw std::invalid_argument(
            "there is no such target; choose none, sequential, openmp, cuda, rocm or opencl");
    }
    options.optimise = name != "none";
    options.target = options.optimise ? name : "sequential";
}

void add_to_blacklist(Options& options, const std::string& pattern) {
    const Pattern checked(pattern);
    options.blacklist.push_back(pattern);
}

void add_compile_flags(Options& options, const std::string& text) {
    for (const std::string& word : split_words(text)) options.compile_flags.push_back(word);
}

void add_plugins(Options& options, const std::string& list) {
    for (size_t begin = 0; begin <= list.size(); begin += options.plugins.back().size() + 1) {
        if (options.plugins.emplace_back(list, begin, list.find(',', begin) - begin).empty())
            throw std::invalid_argument("a path in the list is empty");
    }
}

template <bool Options::* Field>
void switch_on(Options& options, const std::string& /*value*/) {
    options.*Field = true;
}

struct Flag {
    std::string_view name;
    std::string_view value;                       // empty if it takes none
    void (*apply)(Options&, const std::string&);  // null if it is refused
    std::string_view help;                        // or what it would need
};

constexpr auto flag_table = std::to_array<Flag>({
    {"tune", "TARGET", set_target,
     "openmp (the default), sequential, cuda, rocm, opencl, or none: lift but do not optimise"},
    {"func-blacklist", "REGEX", add_to_blacklist,
     "leave alone functions whose mangled or plain name has a match"},
    {"noop", "", switch_on<&Options::noop>, "leave every loop alone"},
    {"always", "", switch_on<&Options::always>, "take over every loop that can be lifted, even at a loss"},
    {"comp-opt", "FLAGS", add_compile_flags, "more flags for compiling the generated C"},
    {"save-temps", "", switch_on<&Options::save_source>, "write out the generated C, and a device's source"},
    {"dump-sdfg", "", switch_on<&Options::dump_ir>, "write out the IR, as lifted and as optimised"},
    {"work-dir", "FOLDER", [](Options& options, const std::string& path) { options.folder = path; },
     "where those files go (the default is the current folder)"},
    {"no-offloading-transfer-opt", "",
     [](Options& options, const std::string&) { options.keeps_data = false; },
     "copy arrays to the device and back around each launch"},
    {"plugins", "LIST", add_plugins, "shared libraries that add targets and more, parted by commas"},
    {"help", "", switch_on<&Options::help>, "print this list"},
    {"transfer-tune", "", nullptr, "Thalweg has no database of tuned schedules"},
    {"instrument", "KIND", nullptr, "Thalweg cannot instrument generated code"},
    {"capture-args", "", nullptr, "Thalweg cannot capture the arguments of loops"},
});

void apply_flag(Options& options, std::string_view word) {
    if (!is_own_flag(word)) throw std::invalid_argument("Thalweg's flags start with -thalweg-");
    word.remove_prefix((word.starts_with(own_prefix) ? own_prefix : docc_prefix).size());
    const size_t equals = word.find('=');
    const auto flag = std::ranges::find(flag_table, word.substr(0, equals), &Flag::name);
    if (flag == flag_table.end()) throw std::invalid_argument("unknown flag; -thalweg-help lists them");
    if (flag->apply == nullptr) throw std::invalid_argument("not supported: " + std::string(flag->help));

    const bool has_value = equals != std::string_view::npos;
    const std::string value(has_value ? word.substr(equals + 1) : "");
    if (flag->value.empty() && has_value) throw std::invalid_argument("this flag takes no value");
    if (!flag->value.empty() && value.empty()) {
        throw std::invalid_argument("this flag needs a value: =" + std::string(flag->value));
    }
    flag->apply(options, value);
}

}  // namespace

bool is_device_target(std::string_view name) {
    return name == "cuda" || name == "rocm" || name == "opencl";
}

bool is_own_flag(std::string_view word) {
    return word.starts_with(own_prefix) || word.starts_with(docc_prefix);
}

Options parse_options(const Words& flags) {
    Options options;
    Words ordered = flags;
    std::ranges::stable_partition(ordered, [](const std::string& flag) {
        return flag.substr(0, flag.find('=')).ends_with("-plugins");
    });
    for (const std::string& flag : ordered) {
        try {
            apply_flag(options, flag);
        } catch (const std::invalid_argument& error) {
            throw std::invalid_argument("'" + flag + "': " + error.what());
        }
    }
    return options;
}

std::string describe_options() {
    constexpr size_t help_column = 39;
    std::string text = "Thalweg's own flags, in which -docc- may stand for -thalweg-:\n";
    for (const Flag& flag : flag_table) {
        if (flag.apply == nullptr) continue;
        std::string line = "  ";
        line.append(own_prefix).append(flag.name).append(flag.value.empty() ? "" : "=").append(flag.value);
        line.resize(std::max(help_column, line.size() + 1), ' ');
        text.append(line).append(flag.help).append("\n");
    }
    return text +
           "-Rpass=thalweg says what happened to each loop, and -Rpass-missed=thalweg what stood in the "
           "way.\n";
}

bool is_blacklisted(const Options& options, const Words& names_of_function) {
    return std::ranges::any_of(options.blacklist, [&](const std::string& text) {
        const Pattern pattern(text);
        return std::ranges::any_of(names_of_function,
                                   [&](const auto& name) { return pattern.occurs_in(name); });
    });
}

const Words& given_flags() {
    static const Words flags = [] {
        const char* const text = std::getenv(flags_variable);
        return split_words(text != nullptr ? text : "");
    }();
    return flags;
}

const Options& options() {
    static const Options given = parse_options(given_flags());
    return given;
}

}  // namespace thalweg::c
