// Offloaded programs written by hand, for testing the runtime without the compiler.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "runtime/device/device.h"

namespace thalweg::harness {

// An operand that owns its shape and strides.
struct Array {
    void* data;
    std::vector<long long> shape;
    std::vector<long long> strides{1};
    long long element_size = sizeof(double);

    thalweg_array view() const { return {data, std::ssize(shape), shape.data(), strides.data()}; }
};

Array whole(std::vector<double>& values);

// What an entry can do. A failure ends the entry.
class Host {
public:
    Host(const thalweg_runtime* runtime, thalweg_error* error)
        : table(*reinterpret_cast<const thalweg_offload*>(runtime)), error_(error) {}

    // A vector of doubles.
    Array allocate(long long count) const;
    void attach(const Array& array) const;
    void to_device(const Array& array, int access) const;
    void to_host(const Array& array, int access) const;
    bool matmul(char kind, const Array& c, const Array& a, const Array& b) const;

    // Kernels on vectors, which must be on the device: to = from + amount; and to = value, of doubles or
    // bytes.
    void add(const Array& to, const Array& from, double amount) const;
    void fill(const Array& to, double value) const;
    // to[i] += i, from one block for each element.
    void number(const Array& to) const;

    const thalweg_offload& table;

private:
    void launch(int kernel, long long blocks, const std::vector<thalweg_argument>& arguments) const;
    void check(int status) const;

    thalweg_error* error_;
};

using Body = std::function<void(const Host&)>;

// The module that has Host's kernels, and an entry that runs the Body to which its first cell points.
thalweg_module module_for(const std::string& vendor);
int enter_body(const thalweg_runtime* runtime, thalweg_cell* cells, thalweg_error* error);

// Gives "" after THALWEG_DONE, and otherwise "kind: message".
std::string run_body(device::Call& call, const Body& body);

// The parameter is a vendor, which is simulated if need be.
class OnDevice : public ::testing::TestWithParam<std::string> {
protected:
    void SetUp() override;
    void TearDown() override;

    const device::Code& code() const;
    std::string run(const Body& body) const;
    // Since the test began.
    int64_t counted(int64_t device::Counts::* total) const {
        return device::counts().*total - before_.*total;
    }

    bool is_simulated = false;

private:
    device::Counts before_;
    size_t blocks_ = 0;
};

}  // namespace thalweg::harness
