#include "bindings/device_call.h"

#include <fmt/core.h>

#include <algorithm>

#include "bindings/description.h"
#include "runtime/memory.h"

namespace thalweg::bindings {
namespace {

// Scratch is aligned as the memory that it stands for is, up to this.
constexpr intptr_t alignment = 256;

// Nothing touches its pages unless the host has to read or write the array.
std::shared_ptr<char> scratch_for(intptr_t begin, intptr_t end) {
    const std::shared_ptr<void> block(runtime::allocate(end - begin + alignment), runtime::release);
    if (!block) throw std::bad_alloc();
    const intptr_t shift = (begin - reinterpret_cast<intptr_t>(block.get())) & (alignment - 1);
    return {block, static_cast<char*>(block.get()) + shift};
}

bool holds(const void* start, size_t bytes, const Span& span) {
    return start <= span.begin && span.end <= static_cast<const char*>(start) + bytes;
}

}  // namespace

PyArrayObject* DeviceCall::stand_in(PyObject* object) {
    for (const Input& known : inputs_) {
        if (known.object.ptr() == object) return as_array(known.stand_in);
    }
    Input input{.object = nb::borrow(object), .library = nb::none()};
    if (nb::isinstance<DeviceArray>(input.object)) {
        input.array = nb::cast<const DeviceArray&>(input.object);
        if (input.array.vendor != vendor_) {
            throw device::Error(
                fmt::format("an array is on {}, but the function runs on {}", input.array.vendor, vendor_));
        }
    } else if (std::optional<DeviceArray> borrowed = borrow(input.object, vendor_)) {
        input.array = std::move(*borrowed);
        input.library = nb::module_::import_("thalweg._devices").attr("library_of")(input.object.type());
    } else {
        return nullptr;
    }
    std::optional<Stream> stream;
    if (!input.library.is_none()) {
        input.array.is_writable = input.array.is_writable && nb::cast<bool>(input.library.attr("is_mutable"));
        const nb::object current = input.library.attr("current_stream")();
        if (!current.is_none()) stream = nb::cast<Stream>(current);
    }
    if (stream && std::ranges::count(streams_, *stream) == 0) streams_.push_back(*stream);
    must_synchronise_ = must_synchronise_ || (input.array.is_borrowed && !stream);
    place(input);
    return as_array(inputs_.emplace_back(std::move(input)).stand_in);
}

void DeviceCall::keep_only(std::span<PyArrayObject* const> stand_ins) {
    std::erase_if(inputs_, [&](const Input& input) {
        return std::ranges::count(stand_ins, as_array(input.stand_in)) == 0;
    });
}

// The array's own elements, with no scratch yet.
DeviceCall::Region DeviceCall::region_of(const DeviceArray& array) const {
    const auto [low, high] = array.reach();
    void* handle = array.memory->handle;
    if (!has_addresses(vendor_)) return {handle, array.offset + low, array.offset + high};
    const intptr_t first = reinterpret_cast<intptr_t>(handle) + array.offset;
    return {nullptr, first + low, first + high};
}

// Stand-ins must overlap just as their arrays do, so those that this one meets move to scratch for them all.
void DeviceCall::place(Input& input) {
    const Region own = region_of(input.array);
    Region joined = own;
    std::vector<Input*> met;
    for (Input& other : inputs_) {
        const Region& region = other.region;
        if (region.handle != own.handle || std::max(region.begin, own.begin) >= std::min(region.end, own.end))
            continue;
        joined = {own.handle, std::min(joined.begin, region.begin), std::max(joined.end, region.end)};
        met.push_back(&other);
    }
    joined.host = scratch_for(joined.begin, joined.end);
    const auto first_element = [&](const DeviceArray& array) {
        return joined.host.get() + (region_of(array).begin - joined.begin - array.reach().first);
    };
    for (Input* other : met) {
        other->region = joined;
        reinterpret_cast<PyArrayObject_fields*>(other->stand_in.ptr())->data = first_element(other->array);
    }
    input.region = joined;
    input.stand_in = input.array.laid_over(first_element(input.array));
}

std::vector<device::Resident> DeviceCall::resident_inputs() const {
    std::vector<device::Resident> all;
    for (const Input& input : inputs_) {
        const Region& region = input.region;
        if (std::ranges::count(all, region.host.get(), &device::Resident::host) > 0) continue;
        const auto bytes = static_cast<size_t>(region.end - region.begin);
        const size_t offset = has_addresses(vendor_) ? 0 : region.begin;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): a device's address
        void* handle = has_addresses(vendor_) ? reinterpret_cast<void*>(region.begin) : region.handle;
        all.push_back({region.host.get(), bytes,
                       std::make_shared<device::Memory>(device::Memory{handle, offset + bytes}), offset});
    }
    return all;
}

int DeviceCall::run(const Executable& executable, thalweg_cell* cells, thalweg_error& error) {
    const nb::gil_scoped_release unlocked;
    reclaim_loans(vendor_, ended_loans_, streams_);
    residents_ = {resident_inputs()};
    const int status = executable.run_resident(cells, error, residents_);
    // A library may write to an array, or reuse its memory, as soon as its own stream allows.
    if (must_synchronise_) {
        device::synchronise(vendor_);
    } else {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        for (const Stream stream : streams_) device::make_wait(vendor_, reinterpret_cast<void*>(stream));
    }
    return status;
}

// Nothing for an array that is on the host, or is empty.
std::optional<DeviceArray> DeviceCall::locate(PyArrayObject* array) const {
    const Span span(array);
    if (span.begin == span.end) return std::nullopt;
    DeviceArray found = layout_of(array, vendor_);
    for (const device::Resident& resident : residents_.results) {
        if (!holds(resident.host, resident.bytes, span)) continue;
        found.memory = resident.memory;
        found.offset = static_cast<int64_t>(resident.offset) +
                       (PyArray_BYTES(array) - static_cast<const char*>(resident.host));
        return found;
    }
    for (const Input& input : inputs_) {
        const Span whole(as_array(input.stand_in));
        if (!holds(whole.begin, whole.end - whole.begin, span)) continue;
        found.memory = input.array.memory;
        found.offset = input.array.offset + (PyArray_BYTES(array) - PyArray_BYTES(as_array(input.stand_in)));
        found.is_borrowed = input.array.is_borrowed;
        return found;
    }
    return std::nullopt;
}

nb::object DeviceCall::result(nb::object array, bool is_in_input) {
    for (const Input& input : inputs_) {
        if (input.stand_in.is(array)) return input.object;
    }
    std::optional<DeviceArray> found = locate(as_array(array));
    if (!found && is_in_input) return array;
    if (!found) found = to_device(as_array(array), vendor_);
    const auto first =
        std::ranges::find_if(inputs_, [](const Input& input) { return !input.library.is_none(); });
    if (first == inputs_.end()) return nb::cast(std::move(*found));
    // A library whose arrays never change can take a read-only one as any other.
    DeviceArray offered = *found;
    offered.is_writable = offered.is_writable || !nb::cast<bool>(first->library.attr("is_mutable"));
    const nb::object adopted = first->library.attr("adopt")(nb::cast(std::move(offered)));
    return adopted.is_none() ? nb::cast(std::move(*found)) : adopted;
}

void DeviceCall::fetch(PyArrayObject* array) const {
    const std::optional<DeviceArray> found = locate(array);
    if (!found) return;
    const auto [low, high] = found->reach();
    device::download(vendor_, PyArray_BYTES(array) + low, *found->memory, found->offset + low, high - low);
}

}  // namespace thalweg::bindings
