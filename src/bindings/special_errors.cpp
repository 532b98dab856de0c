// Asking SciPy takes half as long as one of its functions on a short array. So it is asked only when the
// memory in which it keeps the setting has changed.
#include "bindings/special_errors.h"

#include <dlfcn.h>
#include <link.h>

#include <string>
#include <string_view>
#include <utility>

#include "bindings/numpy.h"

namespace thalweg::bindings {
namespace {

constexpr size_t most_watched_bytes = 1024;

// The thread-local variables of a loaded library.
class ThreadLocals {
public:
    ThreadLocals() = default;
    explicit ThreadLocals(const char* path) : library_(dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) {
        if (library_ == nullptr || dlinfo(library_, RTLD_DI_TLS_MODID, &module_) != 0 || module_ == 0) return;
        dl_iterate_phdr(note_size, this);
    }

    // Those of the calling thread. Empty if it has not used them.
    std::string_view bytes() const {
        void* data = nullptr;
        if (size_ == 0 || dlinfo(library_, RTLD_DI_TLS_DATA, static_cast<void*>(&data)) != 0 ||
            data == nullptr)
            return {};
        return {static_cast<const char*>(data), size_};
    }

private:
    static int note_size(dl_phdr_info* info, size_t /*size*/, void* context) {
        auto& self = *static_cast<ThreadLocals*>(context);
        for (int i = 0; info->dlpi_tls_modid == self.module_ && i < info->dlpi_phnum; i++) {
            const auto& segment = info->dlpi_phdr[i];
            if (segment.p_type == PT_TLS && segment.p_memsz <= most_watched_bytes)
                self.size_ = segment.p_memsz;
        }
        return 0;
    }

    void* library_ = nullptr;
    size_t module_ = 0;
    size_t size_ = 0;
};

// Those in which a change of the setting is seen to show, or else none.
ThreadLocals find_setting(const nb::module_& foreign) {
    const ThreadLocals locals(nb::bytes(foreign.attr("path_of")("scipy.special._ufuncs")).c_str());
    const nb::object look = nb::cpp_function([&] {
        const std::string_view now = locals.bytes();
        return nb::bytes(now.data(), now.size());
    });
    return nb::cast<bool>(foreign.attr("shows_special_errors")(look)) ? locals : ThreadLocals();
}

// The GIL guards these.
bool has_searched = false;
ThreadLocals setting;
std::string quiet_bytes;

}  // namespace

bool ignores_special_errors() noexcept try {
    if (const std::string_view now = setting.bytes(); !now.empty() && now == quiet_bytes) return true;
    const nb::module_ foreign = nb::module_::import_("thalweg._foreign");
    if (!std::exchange(has_searched, true)) setting = find_setting(foreign);
    if (!nb::cast<bool>(foreign.attr("ignores_special_errors")())) return false;
    quiet_bytes = setting.bytes();
    return true;
} catch (const std::exception&) {
    return false;
}

}  // namespace thalweg::bindings
