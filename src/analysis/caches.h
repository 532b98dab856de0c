// What the analyses remember from one question to the next.
#pragma once

namespace thalweg {

// Frees this thread's table of linear forms. No answer changes.
void forget_linear_forms();

}  // namespace thalweg
