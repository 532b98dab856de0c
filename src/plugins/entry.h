// What a plugin's shared library exports. See docs/plugins.md.
//
//     thalweg::PluginEntry register_thalweg_plugin() { return {THALWEG_INTERFACE, "abacus", "1.0", extend}; }
#pragma once

#include "plugins/interface.h"
#include "plugins/loader.h"
#include "targets/extensions.h"

extern "C" [[gnu::visibility("default")]] thalweg::PluginEntry register_thalweg_plugin();
