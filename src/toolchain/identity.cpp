#include "toolchain/identity.h"

#include <fmt/core.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <sys/auxv.h>

#include <cstring>
#include <span>

#include "toolchain/files.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace thalweg::toolchain {
namespace {

using Segment = ElfW(Phdr);

std::string_view contents(const dl_phdr_info& object, const Segment& segment) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers
    return {reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr), segment.p_memsz};
}

std::string_view find_build_id(std::string_view notes, size_t alignment) {
    const auto padded = [&](size_t size) { return (size + alignment - 1) / alignment * alignment; };
    while (notes.size() >= sizeof(ElfW(Nhdr))) {
        ElfW(Nhdr) note;
        std::memcpy(&note, notes.data(), sizeof note);
        const size_t start = padded(sizeof note + note.n_namesz);
        const size_t end = padded(start + note.n_descsz);
        if (end > notes.size()) break;
        if (note.n_type == NT_GNU_BUILD_ID) return notes.substr(start, note.n_descsz);
        notes.remove_prefix(end);
    }
    return {};
}

// The linker's build id, or else the object's file stands for it.
std::string identify(const dl_phdr_info& object) {
    for (const Segment& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
        if (segment.p_type != PT_NOTE) continue;
        const std::string_view id = find_build_id(contents(object, segment), segment.p_align == 8 ? 8 : 4);
        if (!id.empty()) return digest(id);
    }
    return digest(file_identity(*object.dlpi_name != '\0' ? object.dlpi_name : "/proc/self/exe"));
}

int identify_if_own(dl_phdr_info* object, size_t /*size*/, void* identity) {
    const auto address = reinterpret_cast<uintptr_t>(&identify_if_own);
    for (const Segment& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
        if (segment.p_type == PT_LOAD && address - object->dlpi_addr - segment.p_vaddr < segment.p_memsz) {
            *static_cast<std::string*>(identity) = identify(*object);
            return 1;
        }
    }
    return 0;
}

#ifdef __x86_64__
std::string processor() {
    std::string text;
    // Vendor, model, feature bits, and the registers that the system saves.
    for (const auto& [leaf, subleaf] :
         {std::pair{0U, 0U}, {1U, 0U}, {7U, 0U}, {7U, 1U}, {0xDU, 0U}, {0x80000001U, 0U}}) {
        unsigned a = 0;
        unsigned b = 0;
        unsigned c = 0;
        unsigned d = 0;
        __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d);
        if (leaf == 1) b = 0;  // names the core that is running
        text += fmt::format("{:x}.{:x}.{:x}.{:x} ", a, b, c, d);
    }
    return text;
}
#else
std::string processor() {
    const auto model = read_file("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
    return fmt::format("{:x}.{:x} {}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2), model.value_or(""));
}
#endif

}  // namespace

const std::string& build_identity() {
    static const std::string identity = [] {
        std::string found;
        dl_iterate_phdr(identify_if_own, &found);
        return found;
    }();
    return identity;
}

const std::string& machine_identity() {
    static const std::string identity = processor() + "glibc " + gnu_get_libc_version();
    return identity;
}

}  // namespace thalweg::toolchain
