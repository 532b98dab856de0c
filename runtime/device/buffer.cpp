#include "runtime/device/buffer.h"

namespace thalweg::device {

Buffer::Buffer(Device& device, const thalweg_runtime& runtime, const Span& span)
    : device_(device), runtime_(runtime), span_(span) {}

Buffer::Buffer(Device& device, const thalweg_runtime& runtime, const Span& span, std::vector<View> views,
               const Resident* home)
    : device_(device),
      runtime_(runtime),
      span_(span),
      views_(std::move(views)),
      is_resident_(home != nullptr),
      host_is_current_(!is_resident_),
      device_is_current_(is_resident_),
      is_owned_(false) {
    if (!is_resident_) return;
    memory_ = home->memory;
    offset_ = home->offset + (span.start - static_cast<char*>(home->host));
}

Address Buffer::locate(const void* address) const {
    if (!memory_) return {};
    return {memory_->handle, offset_ + (static_cast<const char*>(address) - span_.start)};
}

void Buffer::to_device(bool writes, bool overwrites) {
    make_room();
    if (overwrites) {
        awaits_overwrite_ = true;
        return;
    }
    if (!device_is_current_) upload();
    if (writes) host_is_current_ = false;
}

void Buffer::to_host(bool writes, bool overwrites) {
    // A parameter must keep its contents if the program fails before it has written them.
    if (!host_is_current_ && !(overwrites && !is_parameter())) download();
    host_is_current_ = true;
    if (writes) device_is_current_ = false;
}

void Buffer::note_work() {
    if (!awaits_overwrite_) return;
    awaits_overwrite_ = false;
    device_is_current_ = true;
    host_is_current_ = false;
    is_owned_ = true;
    snapshot_.reset();
}

void Buffer::bring_home() {
    is_resident_ ? to_device(false, false) : to_host(false, false);
}

Resident Buffer::export_copy() {
    if (!memory_) device_is_current_ = span_.bytes == 0;
    to_device(false, false);
    return {span_.start, span_.bytes, memory_, offset_};
}

// The copy is aligned as the host's memory is. Allocations promise no more than a cache line.
void Buffer::make_room() {
    if (memory_) return;
    const size_t alignment = device_.backend().traits().checks_bounds ? 16 : is_parameter() ? 256 : 64;
    offset_ = reinterpret_cast<uintptr_t>(span_.start) % alignment;
    memory_ = device_.allocate(offset_ + span_.bytes);
}

void Buffer::upload() {
    const Transfer copy = transfer();
    if (is_resident_ && snapshot_) {
        copy.upload_changes(snapshot_.get());
    } else {
        if (!is_owned_ && !snapshot_) snapshot_ = device_.staging(copy.layout.bytes);
        copy.upload(snapshot_.get());
    }
    device_is_current_ = true;
}

void Buffer::download() {
    const Transfer copy = transfer();
    if (!is_resident_ && snapshot_) {
        copy.download_changes(snapshot_.get());
    } else {
        if (!is_owned_ && !snapshot_) snapshot_ = device_.staging(copy.layout.bytes);
        copy.download(snapshot_.get());
    }
}

Transfer Buffer::transfer() {
    if (!layout_) layout_ = layout_of(span_, views_, device_.backend().traits().copies_rows);
    return {device_, runtime_, span_.start, locate(span_.start), *layout_};
}

}  // namespace thalweg::device
