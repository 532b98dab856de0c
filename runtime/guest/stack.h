// What the calling thread's stack holds, and how much of it is left.
#pragma once

namespace thalweg::runtime {

// 0 on a stack that is not the thread's own, such as a coroutine's.
long long stack_left();
// Whether so much is left. If so, it is what this thread's kernel needs of each member of a team.
bool claim_stack(long long bytes);
long long claimed_stack();

// A handler may have interrupted malloc, which starting a thread calls. This takes system calls.
bool is_in_signal_handler();

}  // namespace thalweg::runtime
