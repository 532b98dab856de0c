// Host memory that may have a copy on the device, and which of the two are current.
#pragma once

#include <map>

#include "runtime/device/transfer.h"

namespace thalweg::device {

class Buffer {
public:
    // A fresh allocation.
    Buffer(Device& device, const thalweg_runtime& runtime, const Span& span);
    // Parameters that overlap. They are on the host, unless `home` is given.
    Buffer(Device& device, const thalweg_runtime& runtime, const Span& span, std::vector<View> views,
           const Resident* home);

    const Span& span() const { return span_; }
    const std::vector<View>& views() const { return views_; }
    bool is_parameter() const { return !views_.empty(); }
    bool is_current_on_host() const { return host_is_current_; }
    // Null if there is no copy on the device.
    Address locate(const void* address) const;

    // `overwrites` says that all of the buffer is written before any is read. On the device, that comes
    // into force with the next note_work().
    void to_device(bool writes, bool overwrites);
    void to_host(bool writes, bool overwrites);
    // Lets the host use these bytes alone until the next of those two, or returns false if it should take
    // all.
    bool lend(size_t position, size_t bytes, bool writes);
    // The device has been given work on this buffer.
    void note_work();

    // Makes a parameter current on the side where the caller has it.
    void bring_home();
    // Makes an allocation current on the device, and says where.
    Resident export_copy();

    // How many the program holds on an allocation.
    long long references = 1;

private:
    struct Loan {
        size_t bytes;
        bool is_written = false;
    };

    // Uploads the lent bytes that the host may have written, and returns whether there were any.
    bool end_loans();
    void make_room();
    void upload();
    void download();
    Transfer transfer();

    Device& device_;
    const thalweg_runtime& runtime_;
    Span span_;
    std::vector<View> views_;
    std::optional<Layout> layout_;

    std::shared_ptr<const Memory> memory_;
    size_t offset_ = 0;
    bool is_resident_ = false;
    std::shared_ptr<char> snapshot_;
    std::map<size_t, Loan> loans_;  // by their position
    size_t loan_count_ = 0;         // in this call

    // Both hold for an allocation that has no contents yet.
    bool host_is_current_ = true;
    bool device_is_current_ = true;
    bool awaits_overwrite_ = false;
    // Whether the program has written, or owns, every byte.
    bool is_owned_ = true;
};

}  // namespace thalweg::device
