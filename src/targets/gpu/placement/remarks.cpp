#include "targets/gpu/placement/remarks.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/nests.h"
#include "runtime/abi.h"
#include "runtime/device/offload.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/placement/statements.h"

namespace thalweg::gpu {
namespace {

// A loop that the compiler makes, as over strips of an array, has the line of the work that it shares out.
bool is_users_loop(const Stmt& loop) {
    return loop->location.line == 0 || !has_statement({loop}, [&](const Stmt& inner) {
               return is_kernel(inner) && inner->location == loop->location &&
                      threads_of(*inner.as<Loop>()) > 1;
           });
}

}  // namespace

bool TransferRemarks::is_input(Name name) const {
    return &function_ == program_.functions.data() &&
           std::ranges::any_of(function_.arrays,
                               [&](const ArrayParameter& array) { return array.container.name == name; });
}

bool TransferRemarks::host_writes(Family family) const {
    const Usages& all = memories_.usages(program_.functions[0].name);
    return all.contains(family) && (all.at(family).host & THALWEG_WRITES) != 0;
}

// Only the entry's parameters are sure to have the user's names.
std::string TransferRemarks::spoken(Name name) {
    if (!is_input(name)) return memories_.is_large(memories_.family(name)) ? "an array" : "a value";
    const std::string& text = name.text();
    const size_t last = text.find_last_not_of("0123456789");
    const std::string stem =
        last != std::string::npos && last > 0 && text[last] == '_' ? text.substr(0, last) : text;
    return stem == "array" ? "an array" : stem;
}

void TransferRemarks::note_wait(Name name, const char* when, Location location) {
    const Family family = memories_.family(name);
    if ((memories_.device_access(family) & THALWEG_WRITES) == 0) return;
    const char* what = memories_.is_large(family) ? "to copy back all of" : "to read";
    context_.remark(location,
                    fmt::format("the host {} for the device {} {}{}",
                                point_.is_conditional ? "may wait" : "waits", what, spoken(name), when));
}

void TransferRemarks::note(const Use& use, Location location) {
    const Family family = memories_.family(use.container);
    const char* when = point_.contested.contains(family) ? ", perhaps at each step" : "";
    if (use.side == Side::Host) return note_wait(use.container, when, location);
    const bool overwrites = use.access == THALWEG_WRITES;
    bool is_first_copy = false;
    if (is_input(use.container) && !point_.overwritten.contains(use.container)) {
        Verdict& verdict = inputs_.try_emplace(spoken(use.container), Verdict{location}).first->second;
        is_first_copy = !overwrites && !verdict.is_copied;
        if (is_first_copy) verdict = {location, true};
        if (overwrites) point_.overwritten.insert(use.container);
    }
    if (!overwrites && (!is_first_copy || *when != 0) && host_writes(family) && memories_.is_large(family))
        context_.remark(location, fmt::format("{} goes to the device again if the host has changed it{}",
                                              spoken(use.container), when));
}

void TransferRemarks::inside(const Stmt& stmt, const std::unordered_set<Family>& contested,
                             const std::function<void()>& visit) {
    const Point outside = point_;
    if (is_loop(stmt) && is_users_loop(stmt)) point_.contested.insert(contested.begin(), contested.end());
    if (stmt.as<Branch>() != nullptr) point_.is_conditional = true;
    visit();
    if (stmt.as<Sequence>() == nullptr) point_ = outside;
}

void TransferRemarks::finish() {
    for (const auto& [name, verdict] : inputs_) {
        context_.remark(
            verdict.location,
            name + (verdict.is_copied
                        ? " is copied to the device, unless it is there already"
                        : " is overwritten on the device, so its old contents are not copied there"));
    }
}

}  // namespace thalweg::gpu
