#include "runtime/device/session.h"

#include <algorithm>
#include <cmath>

#include "runtime/device/product.h"

namespace thalweg::device {

void Session::note_allocation(const Span& span) {
    buffers_.try_emplace(span.start, device_, call_.host, span);
}

void Session::note_references(void* owner, int change) {
    const auto entry = buffers_.find(static_cast<char*>(owner));
    if (entry == buffers_.end() || entry->second.is_parameter()) return;
    entry->second.references += change;
    if (entry->second.references == 0) buffers_.erase(entry);
}

void Session::attach(const thalweg_array& array, size_t element_size) {
    Span span = span_of(array, element_size);
    if (span.bytes == 0) return;
    std::vector<View> views{View(array, element_size)};
    const Buffer* const below = find(span.start);
    auto other = buffers_.lower_bound(below != nullptr ? below->span().start : span.start);
    while (other != buffers_.end() && other->first < span.end()) {
        const Buffer& buffer = other->second;
        char* const start = std::min(span.start, buffer.span().start);
        span = {start, static_cast<size_t>(std::max(span.end(), buffer.span().end()) - start)};
        views.insert(views.end(), buffer.views().begin(), buffer.views().end());
        other = buffers_.erase(other);
    }
    const auto home = std::ranges::find_if(call_.arguments, [&](const Resident& resident) {
        return Span{static_cast<char*>(resident.host), resident.bytes}.holds(span.start);
    });
    buffers_.try_emplace(span.start, device_, call_.host, span, std::move(views),
                         home == call_.arguments.end() ? nullptr : &*home);
}

void Session::to_device(const thalweg_array& array, size_t element_size, int access) {
    if (span_of(array, element_size).bytes == 0) return;
    Buffer* const buffer = find(array.data);
    if (buffer == nullptr) throw Error("internal error: an array for the device was never attached");
    buffer->to_device((access & THALWEG_WRITES) != 0,
                      access == THALWEG_WRITES && fills(array, element_size, buffer->span()));
}

void Session::to_host(const thalweg_array& array, size_t element_size, int access) {
    Buffer* const buffer = span_of(array, element_size).bytes > 0 ? find(array.data) : nullptr;
    if (buffer == nullptr) return;
    if (buffer->is_parameter() && ((access & THALWEG_WRITES) != 0 || !buffer->is_current_on_host()))
        has_changed_parameters_ = true;
    buffer->to_host((access & THALWEG_WRITES) != 0,
                    access == THALWEG_WRITES && fills(array, element_size, buffer->span()));
}

void Session::element_to_host(const thalweg_array& array, size_t element_size, int access, long long offset) {
    Buffer* const buffer = span_of(array, element_size).bytes > 0 ? find(array.data) : nullptr;
    if (buffer == nullptr) return;
    const size_t position = (static_cast<char*>(array.data) - buffer->span().start) + (offset * element_size);
    if (!buffer->lend(position, element_size, (access & THALWEG_WRITES) != 0))
        to_host(array, element_size, access);
}

void Session::launch(int kernel, long long blocks, std::span<const thalweg_argument> arguments) {
    if (blocks <= 0) return;
    limit_queue();
    arguments_.assign(1, {});
    for (const auto& [data, size] : arguments)
        arguments_.push_back({data, static_cast<size_t>(size), size == 0 ? locate(data) : Address()});
    has_queued_work_ = true;
    call_.code.launch(kernel, blocks, arguments_);
    for (const auto& [data, size] : arguments) {
        if (size == 0) note_work(data);
    }
}

bool Session::multiply(char kind, const thalweg_array* operands) {
    if (span_of(operands[0], 1).bytes == 0) return true;
    limit_queue();
    const std::optional<Product> product = product_of(
        kind, operands, {locate(operands[0].data), locate(operands[1].data), locate(operands[2].data)});
    if (!product || !device_.backend().multiply(*product)) return false;
    has_queued_work_ = true;
    tally(&Counts::launches);
    note_work(operands[0].data);
    return true;
}

void Session::finish() {
    const bool stays_on_device = !call_.arguments.empty();
    // A kernel's fault belongs to this call, and comes to light before any parameter is written.
    if (has_queued_work_ && !stays_on_device) device_.backend().synchronise();
    has_changed_parameters_ = true;
    for (auto& [start, buffer] : buffers_) {
        if (buffer.is_parameter()) buffer.bring_home();
    }
    for (auto& [start, buffer] : buffers_) {
        if (buffer.is_parameter()) continue;
        if (stays_on_device) {
            call_.results.push_back(buffer.export_copy());
        } else {
            buffer.bring_home();
        }
    }
}

void Session::release_allocations() {
    call_.results.clear();
    for (auto& [start, buffer] : buffers_) {
        if (buffer.is_parameter()) continue;
        for (; buffer.references > 0; buffer.references--) call_.host.release(buffer.span().start);
    }
}

Buffer* Session::find(const void* address) {
    auto entry = buffers_.upper_bound(static_cast<const char*>(address));
    if (entry == buffers_.begin()) return nullptr;
    Buffer& buffer = (--entry)->second;
    return buffer.span().holds(address) ? &buffer : nullptr;
}

// An empty array may point anywhere, and no kernel follows its pointer.
Address Session::locate(const void* address) {
    const Buffer* const buffer = find(address);
    return buffer != nullptr ? buffer->locate(address) : Address();
}

// Queued work cannot be taken back, so a call that can be interrupted stays only a moment ahead of the
// device.
void Session::limit_queue() {
    using namespace std::chrono_literals;
    if (call_.host.poll == nullptr) return;
    if (queued_ == longest_queue_) {
        device_.backend().synchronise();
        const double room = 0.2s / (std::chrono::steady_clock::now() - queued_from_ + 1us);
        longest_queue_ = std::max(std::llround(static_cast<double>(queued_) * std::min(room, 16.0)), 1LL);
        queued_ = 0;
    }
    if (queued_++ == 0) queued_from_ = std::chrono::steady_clock::now();
}

void Session::note_work(const void* address) {
    if (Buffer* const buffer = find(address)) buffer->note_work();
}

}  // namespace thalweg::device
