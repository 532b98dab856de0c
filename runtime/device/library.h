// Finding and loading a vendor's shared libraries.
#pragma once

#include <string>
#include <vector>

namespace thalweg::device {

// A library stays loaded for the life of the process.
class Library {
public:
    struct Search {
        std::string title;               // as in "NVRTC"
        std::vector<std::string> files;  // best first
        std::string remedy;
        // Looked in after those of add_library_folder() and the loader's own.
        std::vector<std::string> folders;
        // How the name starts of a library that this one needs, and may not find beside itself.
        std::string companion;
        // Whether THALWEG_DRIVER_PATH is looked in, before all else.
        bool serves_device = true;
    };

    // Throws an Error that says what is missing.
    explicit Library(const Search& search);

    // The same, if the library has no such function. An empty name leaves `function` null.
    template <class Function>
    void bind(Function*& function, const std::string& name) const {
        function = name.empty() ? nullptr : reinterpret_cast<Function*>(symbol(name));
    }
    std::string path() const;

private:
    void* symbol(const std::string& name) const;

    void* handle_ = nullptr;
};

}  // namespace thalweg::device
