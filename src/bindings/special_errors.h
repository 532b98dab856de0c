// What scipy.special.errstate asks for, which SciPy keeps apart for each thread.
#pragma once

namespace thalweg::bindings {

// Whether the calling thread, which holds the GIL, has SciPy's default: to neither raise nor warn. Formulas
// and the team's threads cannot do either. It sets no exception.
bool ignores_special_errors() noexcept;

}  // namespace thalweg::bindings
