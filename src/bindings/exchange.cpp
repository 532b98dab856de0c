#include "bindings/exchange.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>

#include "frontends/python/entry.h"

namespace thalweg::bindings {
namespace {

struct Vendor {
    std::string_view name;
    dlpack::DeviceType device_type;
    std::optional<Stream> default_stream;  // DLPack has no streams for OpenCL
};

constexpr std::array<Vendor, 3> vendors{
    {{"cuda", dlpack::cuda, 1}, {"rocm", dlpack::rocm, 0}, {"opencl", dlpack::opencl, std::nullopt}}};

constexpr Stream unordered = -1;
constexpr Stream per_thread = 2;

const Vendor& vendor_named(std::string_view name) {
    for (const Vendor& vendor : vendors) {
        if (vendor.name == name) return vendor;
    }
    throw device::Error(fmt::format("DLPack has no {} devices", name));
}

// Both vendors also know their default stream as 0.
Stream canonical(const Vendor& vendor, Stream stream) {
    return stream == 0 ? vendor.default_stream.value_or(0) : stream;
}

Scalar scalar_of(dlpack::DataType type) {
    for (size_t i = 0; i < type_numbers.size(); i++) {
        const auto scalar = static_cast<Scalar>(i);
        if (type_numbers[i] != NPY_NOTYPE && dlpack::data_type_of(scalar) == type) return scalar;
    }
    throw nb::type_error(fmt::format("NumPy has no dtype for the device array's (DLPack's code {}, {} bits)",
                                     static_cast<int>(type.code), type.bits * type.lanes)
                             .c_str());
}

// Borrowing

void check_device(dlpack::Device found, const std::string& vendor) {
    const dlpack::Device own = device_of(vendor);
    // Managed memory belongs to no one device.
    if (found.type == dlpack::cuda_managed && own.type == dlpack::cuda) return;
    if (found.type == own.type && found.number == own.number) return;
    const auto* known = std::ranges::find(vendors, found.type, &Vendor::device_type);
    const std::string kind =
        known != vendors.end() ? std::string(known->name) : fmt::format("DLPack's type {}", found.type);
    throw device::Error(fmt::format("an array is on {} device {}, but the function runs on {} device {}",
                                    kind, found.number, vendor, own.number));
}

nb::object capsule_of(nb::handle object, const Vendor& vendor) {
    nb::object stream = nb::none();
    if (vendor.default_stream)
        stream = nb::int_(canonical(vendor, reinterpret_cast<Stream>(device::stream(vendor.name))));
    const nb::object method = object.attr("__dlpack__");
    try {
        return method(nb::arg("stream") = stream, nb::arg("max_version") = nb::make_tuple(1, 0));
    } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_TypeError)) throw;
    }
    return method(nb::arg("stream") = stream);
}

// Null if the capsule holds another kind of tensor.
template <class Managed>
std::shared_ptr<Managed> consume(nb::handle capsule) {
    if (PyCapsule_IsValid(capsule.ptr(), Managed::name) == 0) return nullptr;
    auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::name));
    PyCapsule_SetName(capsule.ptr(), Managed::used_name);
    return {managed, [](Managed* done) {
                if (done->deleter != nullptr) done->deleter(done);
            }};
}

DeviceArray array_of(const dlpack::Tensor& tensor, std::shared_ptr<void> owner, const std::string& vendor) {
    check_device(tensor.device, vendor);
    if (tensor.rank < 0 || tensor.rank > python::max_rank)
        throw nb::type_error("a device array may have at most 16 axes");
    DeviceArray array{.vendor = vendor,
                      .offset = static_cast<int64_t>(tensor.byte_offset),
                      .type = scalar_of(tensor.type),
                      .shape = {tensor.shape, tensor.shape + tensor.rank},
                      .strides = std::vector<npy_intp>(tensor.rank),
                      .is_borrowed = true};
    const int64_t item = size_of(array.type);
    int64_t dense = 1;
    for (int axis = tensor.rank - 1; axis >= 0; axis--) {
        array.strides[axis] = item * (tensor.strides != nullptr ? tensor.strides[axis] : dense);
        dense *= tensor.shape[axis];
    }
    const auto [low, high] = array.reach();
    device::Memory memory{tensor.data};
    if (has_addresses(vendor)) {
        memory.handle = static_cast<char*>(tensor.data) + array.offset + low;
        array.offset = -low;
    }
    const auto start = has_addresses(vendor) ? reinterpret_cast<intptr_t>(memory.handle) : array.offset;
    if (high > low && start % item != 0) throw nb::buffer_error("a device array's elements must be aligned");
    memory.bytes = array.offset + high;
    const auto held =
        std::make_shared<std::pair<device::Memory, std::shared_ptr<void>>>(memory, std::move(owner));
    array.memory = {held, &held->first};
    return array;
}

// Lending

struct EndedLoan {
    std::string vendor;
    std::shared_ptr<const device::Memory> memory;
    Stream stream = unordered;
    uint64_t number = 0;
};

// Libraries end their loans on any thread, without the GIL, and until the process is gone.
struct EndedLoans {
    std::mutex mutex;
    std::list<EndedLoan> held;
    std::atomic<uint64_t> count = 0;
};

EndedLoans& ended() {
    static auto* const loans = new EndedLoans;
    return *loans;
}

template <class Managed>
struct Loan {
    Managed managed;
    DeviceArray array;  // with its strides in elements
    Stream stream = unordered;

    static void end(Managed* managed) {
        const std::unique_ptr<Loan> loan(static_cast<Loan*>(managed->context));
        if (loan->array.is_borrowed) return;
        const std::scoped_lock lock(ended().mutex);
        ended().held.push_back({loan->array.vendor, loan->array.memory, loan->stream, ended().count++});
    }

    static void end_if_unused(PyObject* capsule) {
        if (PyCapsule_IsValid(capsule, Managed::name) != 0)
            end(static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::name)));
    }
};

template <class Managed>
nb::object capsule_for(const DeviceArray& array, Stream stream, Managed managed) {
    auto loan = std::make_unique<Loan<Managed>>(Loan<Managed>{managed, array, stream});
    for (npy_intp& stride : loan->array.strides) stride /= size_of(array.type);
    // Some consumers ignore the offset, so an address includes it.
    const int64_t apart = has_addresses(array.vendor) ? 0 : array.offset;
    loan->managed.tensor = {static_cast<char*>(array.memory->handle) + (array.offset - apart),
                            device_of(array.vendor),
                            static_cast<int32_t>(array.shape.size()),
                            dlpack::data_type_of(array.type),
                            loan->array.shape.data(),
                            loan->array.strides.data(),
                            static_cast<uint64_t>(apart)};
    loan->managed.context = loan.get();
    loan->managed.deleter = Loan<Managed>::end;
    nb::object capsule = checked(PyCapsule_New(&loan->managed, Managed::name, Loan<Managed>::end_if_unused));
    [[maybe_unused]] const auto* owned_by_capsule = loan.release();
    return capsule;
}

// Puts the consumer's later work behind ours, and gives its stream.
Stream hand_over(const Vendor& vendor, std::optional<Stream> asked) {
    if (asked && *asked < unordered) throw nb::value_error("a stream must be -1 or more");
    if (asked == unordered) return unordered;
    const nb::gil_scoped_release unlocked;
    if (!vendor.default_stream) {
        device::synchronise(vendor.name);
        return unordered;
    }
    const Stream stream = canonical(vendor, asked.value_or(0));
    device::make_wait(vendor.name, reinterpret_cast<void*>(stream));  // NOLINT(performance-no-int-to-ptr)
    return stream;
}

}  // namespace

dlpack::Device device_of(const std::string& vendor) {
    return {vendor_named(vendor).device_type, device::device_number(vendor)};
}

bool has_addresses(const std::string& vendor) {
    return vendor_named(vendor).device_type != dlpack::opencl;
}

std::optional<DeviceArray> borrow(nb::handle object, const std::string& vendor) {
    if (PyArray_Check(object.ptr()) || !nb::hasattr(object.type(), "__dlpack_device__")) return std::nullopt;
    const nb::object place = object.attr("__dlpack_device__")();
    const dlpack::Device found{nb::cast<int>(nb::int_(place[0])), nb::cast<int>(nb::int_(place[1]))};
    if (found.type == dlpack::cpu || found.type == dlpack::cuda_host || found.type == dlpack::rocm_host)
        return std::nullopt;
    check_device(found, vendor);
    const nb::object capsule = capsule_of(object, vendor_named(vendor));
    if (const auto old = consume<dlpack::Unversioned>(capsule)) return array_of(old->tensor, old, vendor);
    const auto managed = consume<dlpack::Versioned>(capsule);
    if (!managed) throw nb::buffer_error("__dlpack__() did not give an unused DLPack capsule");
    if (managed->major != 1)
        throw nb::buffer_error(fmt::format("DLPack {} is too new; 1 was asked for", managed->major).c_str());
    DeviceArray array = array_of(managed->tensor, managed, vendor);
    // Writes to a copy would be lost.
    array.is_writable = (managed->flags & (dlpack::Versioned::read_only | dlpack::Versioned::is_copy)) == 0;
    return array;
}

nb::object lend(const DeviceArray& array, std::optional<Stream> stream,
                std::optional<std::pair<int, int>> max_version, std::optional<std::pair<int, int>> to,
                std::optional<bool> copy) {
    const bool is_versioned = max_version && max_version->first >= 1;
    if (to == std::pair<int, int>{dlpack::cpu, 0} && copy != false) {
        const nb::object version = is_versioned ? nb::object(nb::make_tuple(1, 0)) : nb::none();
        return array.to_numpy().attr("__dlpack__")(nb::arg("max_version") = version);
    }
    const dlpack::Device own = device_of(array.vendor);
    if (copy == true || (to && *to != std::pair(own.type, own.number)))
        throw nb::buffer_error("a DeviceArray can be shared on its own device, or copied to the host");
    if (!is_versioned && !array.is_writable)
        throw nb::buffer_error("a read-only array needs DLPack 1.0, which can say that it is");
    const Stream consumer = hand_over(vendor_named(array.vendor), stream);
    if (!is_versioned) return capsule_for(array, consumer, dlpack::Unversioned{});
    return capsule_for(array, consumer,
                       dlpack::Versioned{.flags = array.is_writable ? 0 : dlpack::Versioned::read_only});
}

uint64_t ended_loans() {
    return ended().count;
}

void reclaim_loans(const std::string& vendor, uint64_t count, std::span<const Stream> awaited) {
    if (count == 0) return;
    std::list<EndedLoan> due;
    {
        const std::scoped_lock lock(ended().mutex);
        std::list<EndedLoan>& held = ended().held;
        for (auto loan = held.begin(); loan != held.end();) {
            const auto current = loan++;
            if (current->vendor == vendor && current->number < count) due.splice(due.end(), held, current);
        }
    }
    const auto is_awaited = [&](const EndedLoan& loan) {
        return loan.stream != per_thread && std::ranges::any_of(awaited, [&](Stream stream) {
                   return canonical(vendor_named(vendor), stream) == loan.stream;
               });
    };
    // Any other stream may have been destroyed since, so it cannot be waited for by name.
    if (!std::ranges::all_of(due, is_awaited)) device::synchronise_device(vendor);
}

}  // namespace thalweg::bindings
