#include "plugins/interface.h"

namespace thalweg {

// Declared in loader.cpp. This file is compiled whenever any header changes, so it includes no other.
extern const char* const own_interface;
const char* const own_interface = THALWEG_INTERFACE;

}  // namespace thalweg
