// What -Rpass=thalweg and -Rpass-missed=thalweg print.
#pragma once

#include <exception>

#include "frontends/llvm/entry.h"

namespace llvm {
class OptimizationRemarkEmitter;
}

namespace thalweg::c {

constexpr const char* pass_name = "thalweg";

void report_refusal(llvm::OptimizationRemarkEmitter& remarks, const llvm::Loop& loop,
                    const std::exception& reason);
// With what the optimiser did to each loop inside, and what it could not.
void report_takeover(llvm::OptimizationRemarkEmitter& remarks, const Replacement& made);

}  // namespace thalweg::c
