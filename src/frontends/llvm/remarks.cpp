#include "frontends/llvm/remarks.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/OptimizationRemarkEmitter.h>
#include <llvm/Support/Path.h>

#include "ir/error.h"

namespace thalweg::c {
namespace {

template <class Kind>
void emit(llvm::OptimizationRemarkEmitter& remarks, const char* name, const llvm::Loop& loop,
          const std::string& text) {
    remarks.emit([&] { return Kind(pass_name, name, loop.getStartLoc(), loop.getHeader()) << text; });
}

// Nothing if it is the loop's own line.
std::string seen_from(const llvm::Loop& loop, Location place) {
    const Location own = location_of(loop);
    if (place.line == 0 || place == own) return "";
    const std::string file =
        place.file == own.file ? "line " : llvm::sys::path::filename(place.file.text()).str() + ":";
    return " (" + file + std::to_string(place.line) + ")";
}

const llvm::Loop& loop_at(const Region& region, Location place) {
    for (const llvm::Loop* nest : region.loops) {
        for (const llvm::Loop* loop : nest->getLoopsInPreorder()) {
            if (location_of(*loop) == place) return *loop;
        }
    }
    return *region.loops[0];
}

}  // namespace

void report_refusal(llvm::OptimizationRemarkEmitter& remarks, const llvm::Loop& loop,
                    const std::exception& reason) {
    std::string text = reason.what();
    const auto* refusal = dynamic_cast<const UserError*>(&reason);
    if (refusal != nullptr && refusal->location != Location{})
        text = text.substr(to_string(refusal->location).size() + 2) + seen_from(loop, refusal->location);
    emit<llvm::OptimizationRemarkMissed>(remarks, "LeftAlone", loop, "loop left to Clang: " + text);
}

void report_takeover(llvm::OptimizationRemarkEmitter& remarks, const Replacement& made) {
    const llvm::Loop& first = *made.region.loops[0];
    for (const llvm::Loop* loop : made.region.loops) {
        const std::string company =
            loop == &first ? "" : ", together with an earlier one" + seen_from(*loop, location_of(first));
        emit<llvm::OptimizationRemark>(remarks, "TakenOver", *loop, "loop taken over" + company);
    }
    if (made.device_code)
        emit<llvm::OptimizationRemark>(remarks, "Offloaded", first, "offloaded to the device");
    if (!made.why_not_offloaded.empty())
        emit<llvm::OptimizationRemarkMissed>(remarks, "NotOffloaded", first,
                                             "not offloaded: " + made.why_not_offloaded);
    for (const Remark& remark : (made.device_code ? made.device_code : made.code)->remarks) {
        const llvm::Loop& loop = loop_at(made.region, remark.location);
        const std::string text = remark.message + seen_from(loop, remark.location);
        if (remark.message.starts_with("not ")) {
            emit<llvm::OptimizationRemarkAnalysis>(remarks, "NotDone", loop, text);
        } else {
            emit<llvm::OptimizationRemark>(remarks, "Optimised", loop, text);
        }
    }
}

}  // namespace thalweg::c
