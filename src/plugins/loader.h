// Loads plugins: shared libraries that extend the compiler for the rest of the process's life.
#pragma once

#include <string>
#include <vector>

namespace thalweg {

struct Extensions;

// What register_thalweg_plugin returns.
struct PluginEntry {
    const char* interface;  // THALWEG_INTERFACE
    const char* name;
    const char* version;
    // Called once. If it throws, nothing is added.
    void (*extend)(Extensions& extensions);
};

struct Plugin {
    std::string name;
    std::string version;
    std::string path;
    std::vector<std::string> targets;  // those that it added
};

// Any failure is a UserError, and changes nothing. A library with the same contents as one that is loaded is
// that plugin. Safe from any thread.
Plugin load_plugin(const std::string& path);
std::vector<Plugin> loaded_plugins();

// The version of Thalweg, the digest of its headers and the standard library, all of which a plugin must
// share.
std::string plugin_interface();
// For find_package(Thalweg).
std::string cmake_folder();

}  // namespace thalweg
