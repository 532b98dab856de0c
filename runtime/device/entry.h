/* What libthalweg-device.so offers to C programs, which load it when they first need it. */
#ifndef THALWEG_RUNTIME_DEVICE_ENTRY_H
#define THALWEG_RUNTIME_DEVICE_ENTRY_H

#include "runtime/abi.h"
#include "runtime/device/offload.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A status: nothing has changed, and the error says why. There is no device, the module does not compile, a
 * setting is wrong, or the device failed or ran out of memory before a parameter was written on the host. */
enum { THALWEG_UNAVAILABLE = 4 };

/* As device::run(), after loading the module if this is its first call in the process. The error's text is
 * good until the thread's next call. */
int thalweg_device_run(const thalweg_module* module, thalweg_entry entry, const thalweg_runtime* host,
                       thalweg_cell* cells, thalweg_error* error);

#ifdef __cplusplus
}
#endif

#endif
