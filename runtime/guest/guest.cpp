#include "runtime/guest/guest.h"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "runtime/clear.h"
#include "runtime/guest/messages.h"
#include "runtime/guest/processor.h"
#include "runtime/guest/rows.h"
#include "runtime/guest/scratch.h"
#include "runtime/guest/spans.h"
#include "runtime/guest/stack.h"
#include "runtime/memory.h"
#include "runtime/threads.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __asan_init();
[[gnu::weak]] void __hwasan_init();
[[gnu::weak]] void __msan_init();
[[gnu::weak]] void __tsan_init();
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace thalweg::runtime {
namespace {

int no_blas(char /*kind*/, const thalweg_array* /*operands*/, int /*threaded*/) {
    return 0;
}

constexpr thalweg_runtime functions{.allocate = allocate_array,
                                    .retain = retain,
                                    .release = release,
                                    .thread_count = thread_count,
                                    .parallel = parallel,
                                    .matmul = no_blas,
                                    .clear = clear};

// A sanitizer would see a kernel's calls of memcpy, but not how its threads wait for each other.
bool is_sanitized() {
    return __asan_init != nullptr || __hwasan_init != nullptr || __msan_init != nullptr ||
           __tsan_init != nullptr;
}

// Some results may have been written, so the loops cannot start again.
[[noreturn]] void give_up(const thalweg_error& error) {
    say({"thalweg: a loop could not finish: ", error.message, "\n"});
    std::abort();
}

bool run(thalweg_entry kernel, thalweg_cell* cells, Spans spans, long long stack_bytes, int needs) {
    if ((needs & THALWEG_NEEDS_AVX2) != 0 && !has_avx2()) return false;
    // Kernels compute values that they then drop, which must not trap, and they round by adding constants.
    if (!is_usual(float_mode()) || clash(spans) || !claim_stack(stack_bytes) || !are_readable(spans))
        return false;
    const size_t row_bytes = bytes_in_rows(spans);
    const bool allocates = (needs & THALWEG_NEEDS_SCRATCH) != 0 || row_bytes > 0;
    const size_t data_bytes = allocates ? bytes_in(spans) + row_bytes : 0;
    if (allocates && !has_room_for_scratch(data_bytes)) return false;
    thalweg_error error;
    int status = THALWEG_DECLINED;
    if (Rows rows(spans); row_bytes == 0 || rows.find()) status = kernel(&functions, cells, &error);
    if (status == THALWEG_FAILED && std::strcmp(error.kind, THALWEG_START_AGAIN) != 0) give_up(error);
    if (allocates) give_back_scratch(data_bytes);
    return status == THALWEG_DONE;
}

// The way back in is through a signal handler, or a malloc that Thalweg compiled.
constinit thread_local volatile bool is_running = false;

}  // namespace
}  // namespace thalweg::runtime

// Clang's own code may compute on spare lanes of a register as it finds them, and slows down if a kernel has
// left integers there that look like denormals.
[[gnu::zero_call_used_regs("all")]] int thalweg_guest_run(thalweg_entry kernel, thalweg_cell* cells,
                                                          const thalweg_span* spans, long long count,
                                                          long long stack_bytes, int needs) noexcept {
    using namespace thalweg::runtime;
    if (is_sanitized()) return 0;
    const int saved = errno;
    bool ran = false;
    if (!is_running) {
        is_running = true;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        ran = run(kernel, cells, {spans, static_cast<size_t>(count)}, stack_bytes, needs);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        is_running = false;
    }
    errno = saved;
    return ran ? 1 : 0;
}

int thalweg_guest_can_read(const void* address) noexcept {
    const int saved = errno;
    const bool can = thalweg::runtime::is_readable(__builtin_align_down(address, sizeof(void*)));
    errno = saved;
    return can ? 1 : 0;
}
