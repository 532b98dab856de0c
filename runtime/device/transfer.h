// Copying a buffer between the host and the device.
//
// Another thread may own the elements of a parameter that the program does not write, and those between them.
// So whoever has the original gets back only what differs from a snapshot: the pieces of the layout, end to
// end, as they were when the other side last agreed with it.
#pragma once

#include "runtime/device/layout.h"
#include "runtime/device/vendors.h"

namespace thalweg::device {

// Each copy is over when its function returns.
struct Transfer {
    Device& device;
    const thalweg_runtime& runtime;  // for its threads
    char* host;
    Address place;
    const Layout& layout;

    // Both fill in `snapshot`, unless it is null.
    void upload(char* snapshot) const;
    void download(char* snapshot) const;
    // Both bring the snapshot up to date.
    void upload_changes(char* snapshot) const;
    void download_changes(char* snapshot) const;
};

}  // namespace thalweg::device
