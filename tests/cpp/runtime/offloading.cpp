#include "runtime/offloading.h"

#include <array>
#include <map>

#include "runtime/memory.h"
#include "runtime/simulator.h"
#include "runtime/table.h"

// The drivers' compilers never free some of what they allocate.
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
    return "leak:libpocl\nleak:libLLVM\n";
}

namespace thalweg::harness {
namespace {

struct Failed {};

constexpr int threads = 32;
constexpr std::array<thalweg_kernel, 4> kernels{
    {{"add", threads}, {"fill", threads}, {"fill_bytes", threads}, {"number", 1}}};

const std::string kernel_text = R"(
KERNEL add(i64 first, ARRAY(double, to), i64 step, ARRAY(double, from), i64 from_step, i64 n, double amount) {
    const i64 i = (first + BLOCK) * 32 + THREAD;
    if (i < n) AT(double, to)[i * step] = AT(double, from)[i * from_step] + amount;
}
KERNEL fill(i64 first, ARRAY(double, to), i64 step, i64 n, double value) {
    const i64 i = (first + BLOCK) * 32 + THREAD;
    if (i < n) AT(double, to)[i * step] = value;
}
KERNEL fill_bytes(i64 first, ARRAY(char, to), i64 step, i64 n, double value) {
    const i64 i = (first + BLOCK) * 32 + THREAD;
    if (i < n) AT(char, to)[i * step] = (char)value;
}
KERNEL number(i64 first, ARRAY(double, to)) {
    AT(double, to)[first + BLOCK] += first + BLOCK;
}
)";

std::string in_dialect(std::string preamble, const std::string& head) {
    std::string text = std::move(preamble) + kernel_text;
    for (size_t at = text.find("KERNEL"); at != std::string::npos; at = text.find("KERNEL"))
        text.replace(at, std::string_view("KERNEL").size(), head);
    return text;
}

const std::string opencl_source = in_dialect(R"(
typedef long i64;
#define ARRAY(T, name) __global char* name, i64 name##_offset
#define AT(T, name) ((__global T*)(name + name##_offset))
#define BLOCK get_group_id(0)
#define THREAD get_local_id(0))",
                                             "__kernel void");

const std::string cuda_source = in_dialect(R"(
typedef long long i64;
#define ARRAY(T, name) T* name
#define AT(T, name) name
#define BLOCK blockIdx.x
#define THREAD threadIdx.x)",
                                           "extern \"C\" __global__ void");

template <class T>
thalweg_argument scalar(const T& value) {
    return {&value, sizeof value};
}

long long blocks_for(const Array& array) {
    return (array.shape[0] + threads - 1) / threads;
}

}  // namespace

Array whole(std::vector<double>& values) {
    return {values.data(), {std::ssize(values)}};
}

Array Host::allocate(long long count) const {
    return {table.host.allocate(sizeof(double), 1, &count), {count}};
}

void Host::attach(const Array& array) const {
    const thalweg_array view = array.view();
    table.attach(&view, array.element_size);
}

void Host::to_device(const Array& array, int access) const {
    const thalweg_array view = array.view();
    check(table.to_device(&view, array.element_size, access, error_));
}

void Host::to_host(const Array& array, int access) const {
    const thalweg_array view = array.view();
    check(table.to_host(&view, array.element_size, access, error_));
}

bool Host::matmul(char kind, const Array& c, const Array& a, const Array& b) const {
    const std::array operands{c.view(), a.view(), b.view()};
    int done = -1;
    check(table.matmul(kind, operands.data(), &done, error_));
    return done != 0;
}

void Host::add(const Array& to, const Array& from, double amount) const {
    launch(0, blocks_for(to),
           {{to.data},
            scalar(to.strides[0]),
            {from.data},
            scalar(from.strides[0]),
            scalar(to.shape[0]),
            scalar(amount)});
}

void Host::fill(const Array& to, double value) const {
    launch(to.element_size == 1 ? 2 : 1, std::max(blocks_for(to), 1LL),
           {{to.data}, scalar(to.strides[0]), scalar(to.shape[0]), scalar(value)});
}

void Host::number(const Array& to) const {
    launch(3, to.shape[0], {{to.data}});
}

void Host::launch(int kernel, long long blocks, const std::vector<thalweg_argument>& arguments) const {
    check(table.launch(kernel, blocks, arguments.data(), std::ssize(arguments), error_));
}

void Host::check(int status) const {
    if (status != THALWEG_DONE) throw Failed();
}

thalweg_module module_for(const std::string& vendor) {
    const char* const name = vendor == "opencl" ? "opencl" : vendor == "cuda" ? "cuda" : "rocm";
    return {name, (vendor == "opencl" ? opencl_source : cuda_source).c_str(), 0, kernels.size(),
            kernels.data()};
}

int enter_body(const thalweg_runtime* runtime, thalweg_cell* cells, thalweg_error* error) {
    try {
        (*static_cast<const Body*>(cells[0].data))(Host(runtime, error));
        return THALWEG_DONE;
    } catch (const Failed&) {
        return THALWEG_FAILED;
    }
}

std::string run_body(device::Call& call, const Body& body) {
    thalweg_cell cell{.data = const_cast<Body*>(&body)};
    thalweg_error error{};
    if (device::run(call, enter_body, &cell, error) == THALWEG_DONE) return "";
    return std::string(error.kind) + ": " + error.message;
}

void OnDevice::SetUp() {
    is_simulated = open_device_or_simulator(GetParam());
    code();
    before_ = device::counts();
    blocks_ = runtime::live_blocks();
}

void OnDevice::TearDown() {
    EXPECT_EQ(counted(&device::Counts::live_bytes), 0);
    EXPECT_EQ(runtime::live_blocks(), blocks_);
}

const device::Code& OnDevice::code() const {
    static auto* const loaded = new std::map<std::string, std::shared_ptr<const device::Code>>;
    if (!loaded->contains(GetParam())) (*loaded)[GetParam()] = device::load(module_for(GetParam()), "");
    return *loaded->at(GetParam());
}

std::string OnDevice::run(const Body& body) const {
    device::Call call{code(), runtime::table()};
    return run_body(call, body);
}

}  // namespace thalweg::harness
