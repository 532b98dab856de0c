#include "runtime/device/buffer.h"

#include <utility>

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
    end_loans();
    if (overwrites) {
        awaits_overwrite_ = true;
        return;
    }
    if (!device_is_current_) upload();
    if (writes) host_is_current_ = false;
}

void Buffer::to_host(bool writes, bool overwrites) {
    // The statement that has a loan may be yet to run.
    if (end_loans()) writes = true;
    // A parameter must keep its contents if the program fails before it has written them.
    if (!host_is_current_ && !(overwrites && !is_parameter())) download();
    host_is_current_ = true;
    if (writes) device_is_current_ = false;
}

bool Buffer::lend(size_t position, size_t bytes, bool writes) {
    // A copy of one element takes about as long as one of this many bytes.
    constexpr size_t bytes_per_copy = size_t{64} << 10;
    constexpr size_t least_loans = 32;
    if (!is_resident_ || host_is_current_) return false;
    // It is in an arm that will not be chosen.
    if (position >= span_.bytes || bytes > span_.bytes - position) return true;
    const auto next = loans_.lower_bound(position + bytes);
    auto loan = next != loans_.begin() ? std::prev(next) : loans_.end();
    if (loan != loans_.end() && loan->first + loan->second.bytes > position) {
        if (loan->first != position || loan->second.bytes != bytes) return false;
    } else {
        if (loan_count_++ >= least_loans + (span_.bytes / bytes_per_copy)) return false;
        download_bytes(device_, span_.start + position, locate(span_.start + position), bytes);
        loan = loans_.emplace(position, Loan{bytes}).first;
    }
    if (writes) loan->second.is_written = true;
    return true;
}

bool Buffer::end_loans() {
    bool any = false;
    for (const auto& [position, loan] : std::exchange(loans_, {})) {
        if (!loan.is_written) continue;
        upload_bytes(device_, locate(span_.start + position), span_.start + position, loan.bytes);
        any = true;
    }
    return any;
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
