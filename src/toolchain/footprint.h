// Keeps the compiler from staying in the memory of a process that only wants to run what it made.
#pragma once

namespace thalweg::toolchain {

// Unmaps the pages of code and constants that Thalweg and its libraries have touched. They stay in the
// system's file cache, and come back when they are next used. Safe while other threads run that code.
void release_code_pages();
// Returns the heap's free pages to the system.
void release_free_heap();

}  // namespace thalweg::toolchain
