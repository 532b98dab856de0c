#include "toolchain/footprint.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "toolchain/files.h"

namespace thalweg::toolchain {
namespace {

// By their numbers.
struct Pages {
    uintptr_t begin;
    uintptr_t end;
};

uintptr_t page_bytes() {
    return static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
}

bool is_part_of_compiler(const dl_phdr_info& object) {
    constexpr std::array<std::string_view, 5> libraries{"/thalweg/_core.", "/libisl", "/libgmp", "/libfmt",
                                                        "/libstdc++"};
    const std::string_view path = object.dlpi_name;
    return std::ranges::any_of(
        libraries, [&](std::string_view name) { return path.find(name) != std::string_view::npos; });
}

std::vector<Pages> find_read_only_pages() {
    struct Search {
        Dl_info own{};
        std::vector<Pages> found;
    } search;
    dladdr(reinterpret_cast<const void*>(&find_read_only_pages), &search.own);
    const auto add = [](dl_phdr_info* object, size_t /*size*/, void* state) {
        auto& [own, found] = *static_cast<Search*>(state);
        if (object->dlpi_addr != reinterpret_cast<uintptr_t>(own.dli_fbase) && !is_part_of_compiler(*object))
            return 0;
        for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
            if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
            const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
            const Pages whole{(start + page_bytes() - 1) / page_bytes(),
                              (start + segment.p_filesz) / page_bytes()};
            if (whole.begin < whole.end) found.push_back(whole);
        }
        return 0;
    };
    dl_iterate_phdr(add, &search);
    return search.found;
}

// A debugger's breakpoint, or a copy of the code into huge pages, leaves pages that the file cannot restore.
bool is_as_in_file(const Descriptor& page_map, Pages pages) {
    constexpr uint64_t present_or_swapped = uint64_t{3} << 62;
    constexpr uint64_t from_file = uint64_t{1} << 61;
    std::vector<uint64_t> entries(pages.end - pages.begin);
    const size_t bytes = std::span(entries).size_bytes();
    const auto offset = static_cast<off_t>(pages.begin * sizeof(uint64_t));
    return pread(page_map.number(), entries.data(), bytes, offset) == static_cast<ssize_t>(bytes) &&
           std::ranges::all_of(entries, [](uint64_t entry) {
               return (entry & present_or_swapped) == 0 || (entry & from_file) != 0;
           });
}

}  // namespace

void release_code_pages() {
    static const auto* const segments = new std::vector(find_read_only_pages());
    const Descriptor page_map(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
    for (const Pages pages : *segments) {
        if (!is_as_in_file(page_map, pages)) continue;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
        madvise(reinterpret_cast<void*>(pages.begin * page_bytes()), (pages.end - pages.begin) * page_bytes(),
                MADV_DONTNEED);
    }
}

void release_free_heap() {
    malloc_trim(0);
}

}  // namespace thalweg::toolchain
