// Buffers: when they move, and what comes back.
#include <sys/mman.h>

#include <algorithm>
#include <numeric>
#include <thread>

#include "runtime/memory.h"
#include "runtime/offloading.h"
#include "runtime/table.h"
#include "targets/variable.h"

namespace thalweg::harness {
namespace {

using device::Counts;
using Values = std::vector<double>;

constexpr int reads = THALWEG_READS;
constexpr int writes = THALWEG_WRITES;
constexpr int updates = reads | writes;

Values counting(size_t count, double first = 0) {
    Values values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
}

// Zeros, whose access the test can restrict.
class Pages {
public:
    explicit Pages(size_t bytes)
        : bytes_(bytes),
          start_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {}
    Pages(const Pages&) = delete;
    Pages& operator=(const Pages&) = delete;
    ~Pages() { munmap(start_, bytes_); }

    double* data() const { return static_cast<double*>(start_); }
    void make_read_only(size_t bytes) const { ASSERT_EQ(mprotect(start_, bytes, PROT_READ), 0); }

private:
    size_t bytes_;
    void* start_;
};

Body incrementing(const Array& array) {
    return [array](const Host& host) {
        host.attach(array);
        host.to_device(array, updates);
        host.add(array, array, 1);
    };
}

class Offload : public OnDevice {
protected:
    std::pair<int64_t, int64_t> moves() const {
        return {counted(&Counts::uploads), counted(&Counts::downloads)};
    }
    static std::pair<int64_t, int64_t> moved(int up, int down) { return {up, down}; }

    // The host's side of it is scratch.
    device::Resident resident(const Values& values, Values& scratch) const {
        const size_t bytes = values.size() * sizeof(double);
        const auto memory = device::allocate(GetParam(), bytes + 64);
        device::upload(GetParam(), *memory, 64, values.data(), bytes);
        scratch.assign(values.size(), -1);
        return {scratch.data(), bytes, memory, 64};
    }

    Values contents(const device::Resident& array) const {
        Values values(array.bytes / sizeof(double));
        device::download(GetParam(), values.data(), *array.memory, array.offset, array.bytes);
        return values;
    }
};

INSTANTIATE_TEST_SUITE_P(Runtime, Offload, ::testing::ValuesIn(device::vendors()),
                         [](const auto& test) { return test.param; });

TEST_P(Offload, StepsInTimeMoveAParameterOnceEachWayAndATemporaryNever) {
    Values a = counting(100);
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(whole(a));
                  const Array b = host.allocate(100);
                  for (int step = 0; step < 10; step++) {
                      for (const auto& [to, from] : {std::pair(b, whole(a)), {whole(a), b}}) {
                          host.to_device(from, reads);
                          host.to_device(to, updates);
                          host.add(to, from, 1);
                      }
                  }
                  host.table.host.release(b.data);
              }),
              "");
    EXPECT_EQ(a, counting(100, 20));
    EXPECT_EQ(moves(), moved(1, 1));
    EXPECT_EQ(counted(&Counts::launches), 20);
}

TEST_P(Offload, AnInputOnlyGoesUpAndAnOutputOnlyComesDown) {
    const Pages input(4096);
    std::iota(input.data(), input.data() + 100, 0);
    input.make_read_only(4096);
    Values output(100);
    const Array from{input.data(), {100}};
    const Array backward{&output.back(), {100}, {-1}};
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(from);
                  host.attach(backward);
                  host.to_device(from, reads);
                  host.to_device(backward, writes);
                  host.add(backward, from, 5);
              }),
              "");
    std::ranges::reverse(output);
    EXPECT_EQ(output, counting(100, 5));
    EXPECT_EQ(moves(), moved(1, 1));
}

TEST_P(Offload, OldContentsStandIfTheOverwritingKernelNeverStarts) {
    Values a = counting(50);
    Values b(50);
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(whole(a));
                  host.attach(whole(b));
                  host.to_device(whole(a), writes);
                  host.to_device(whole(b), writes);
                  host.fill(whole(b), 3);
              }),
              "");
    EXPECT_EQ(a, counting(50));
    EXPECT_EQ(b, Values(50, 3));
}

TEST_P(Offload, OverwritingAViewKeepsTheRestOfItsBuffer) {
    Values a = counting(5);
    const Array even{a.data(), {3}, {2}};
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(even);
                  host.to_device(even, writes);
                  host.fill(even, 9);
              }),
              "");
    EXPECT_EQ(a, Values({9, 1, 9, 3, 9}));
}

TEST_P(Offload, ParametersThatOverlapShareABuffer) {
    Values a = counting(8);
    const Array low{&a[0], {3}};
    const Array high{&a[5], {3}};
    const Array middle{&a[2], {4}};
    EXPECT_EQ(run([&](const Host& host) {
                  for (const Array& array : {low, high, middle}) host.attach(array);
                  host.to_device(middle, writes);
                  host.fill(middle, 20);
                  host.to_device(low, reads);
                  host.to_device(high, updates);
                  host.add(high, low, 100);
              }),
              "");
    EXPECT_EQ(a, Values({0, 1, 20, 20, 20, 100, 101, 120}));
    EXPECT_EQ(moves(), moved(1, 1));
}

TEST_P(Offload, ElementsThatWereNotWrittenAreLeftAlone) {
    const size_t page = getpagesize();
    const long long count = page / sizeof(double);
    const Pages pages(2 * page);
    pages.make_read_only(page);
    const Array all{pages.data(), {2 * count}};
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(all);
                  host.to_device(all, updates);
                  host.fill({pages.data() + count, {count / 2}, {2}}, 1);
                  pages.data()[count + 1] = 7;  // as another thread might
              }),
              "");
    EXPECT_EQ(Values(pages.data() + count - 1, pages.data() + count + 4), Values({0, 1, 7, 1, 0}));
}

TEST_P(Offload, BytesBetweenThoseWrittenAreLeftAlone) {
    std::string text = "abcdefghijklmnopq";
    const Array odd{&text[1], {8}, {2}, 1};
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(odd);
                  host.to_device(odd, writes);
                  host.fill(odd, '-');
                  text[2] = 'X';
              }),
              "");
    EXPECT_EQ(text, "a-X-e-g-i-k-m-o-q");
}

TEST_P(Offload, TheTwoSidesTakeTurns) {
    Values a(40, 0);
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(whole(a));
                  // The second returns each element to the value that it had when it went up.
                  for (const double value : {1, 0}) {
                      host.to_device(whole(a), updates);
                      host.fill(whole(a), value);
                      host.to_host(whole(a), reads);
                      host.to_host(whole(a), reads);
                      EXPECT_EQ(a, Values(40, value));
                  }
                  host.to_host(whole(a), updates);
                  std::iota(a.begin(), a.end(), 0);
                  host.to_device(whole(a), updates);
                  host.add(whole(a), whole(a), 2);
              }),
              "");
    EXPECT_EQ(a, counting(40, 2));
    EXPECT_EQ(moves(), moved(2, 3));
}

TEST_P(Offload, ThreadsWorkOnInterleavedColumns) {
    constexpr long long rows = 200;
    constexpr long long columns = 4;
    Values matrix(rows * columns);
    std::vector<std::jthread> threads;
    for (long long column = 0; column < columns; column++) {
        threads.emplace_back([&, column] {
            for (int i = 0; i < 50; i++)
                EXPECT_EQ(run(incrementing({&matrix[column], {rows}, {columns}})), "");
        });
    }
    threads.clear();
    EXPECT_EQ(matrix, Values(rows * columns, 50));
}

TEST_P(Offload, ColumnsOfAWideMatrixMoveWithoutTheGaps) {
    constexpr long long rows = 70;
    constexpr long long columns = 1001;
    Values matrix = counting(rows * columns);
    Values expected = matrix;
    for (long long i = 0; i < rows; i++) expected[(i * columns) + 995] = ((rows - 1 - i) * columns) + 998.5;
    const Array to{&matrix[995], {rows}, {columns}};
    const Array from{&matrix[((rows - 1) * columns) + 998], {rows}, {-columns}};
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(to);
                  host.attach(from);
                  host.to_device(from, reads);
                  host.to_device(to, writes);
                  host.add(to, from, 0.5);
              }),
              "");
    EXPECT_EQ(matrix, expected);
    if (GetParam() == "rocm") return;
    EXPECT_EQ(counted(&Counts::uploaded_bytes), rows * 4 * 8);
    EXPECT_EQ(counted(&Counts::downloaded_bytes), rows * 4 * 8);
}

// Three pieces, the last of them short.
TEST_P(Offload, LargeArraysMoveInPieces) {
    constexpr long long count = (4 << 20) + 12345;
    constexpr long long step = 1009;
    Values a = counting(count);
    Values expected = a;
    for (long long i = 0; i < count; i += step) expected[i] += 3;
    Array b{};
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(whole(a));
                  b = host.allocate(count);
                  host.to_host(b, writes);
                  std::ranges::copy(a, static_cast<double*>(b.data));
                  for (const Array& array : {whole(a), b}) {
                      const Array some{array.data, {(count + step - 1) / step}, {step}};
                      host.to_device(array, updates);
                      host.add(some, some, 3);
                  }
              }),
              "");
    EXPECT_TRUE(a == expected);
    EXPECT_TRUE(std::equal(expected.begin(), expected.end(), static_cast<double*>(b.data)));
    runtime::release(b.data);
}

TEST_P(Offload, AnAllocationComesBackWhileItHasAReference) {
    Array result{};
    EXPECT_EQ(run([&](const Host& host) {
                  result = host.allocate(3);
                  host.to_device(result, writes);
                  host.fill(result, 4);
                  host.table.host.retain(result.data);
                  host.table.host.release(result.data);
                  host.table.host.release(nullptr);
              }),
              "");
    EXPECT_EQ(static_cast<double*>(result.data)[2], 4);
    EXPECT_EQ(moves(), moved(0, 1));
    runtime::release(result.data);
}

TEST_P(Offload, EmptyArraysMayPointAnywhere) {
    Values a = counting(8);
    const Array low{&a[0], {4}};
    const Array high{&a[4], {4}};
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(low);
                  host.attach(high);
                  const Array nothing = host.allocate(0);
                  for (const Array& empty :
                       {Array{&a[4], {0}}, Array{a.data() + 8, {0}}, Array{nullptr, {0}}, nothing}) {
                      host.attach(empty);
                      host.to_device(empty, writes);
                      host.fill(empty, 1);
                      host.number(empty);
                      host.to_host(empty, updates);
                  }
                  host.table.host.release(nothing.data);
              }),
              "");
    EXPECT_EQ(a, counting(8));
    EXPECT_EQ(moves(), moved(0, 0));
}

TEST_P(Offload, ParametersComeBackAfterAFailure) {
    Values a = counting(8);
    Values stranger(8);
    EXPECT_EQ(run([&](const Host& host) {
                  incrementing(whole(a))(host);
                  host.to_device(whole(stranger), reads);
              }),
              "DeviceError: internal error: an array for the device was never attached");
    EXPECT_EQ(a, counting(8, 1));
}

TEST_P(Offload, ALargeGridTakesSeveralLaunches) {
    Values a(70000);
    EXPECT_EQ(run([&](const Host& host) {
                  host.attach(whole(a));
                  host.to_device(whole(a), updates);
                  host.number(whole(a));
              }),
              "");
    EXPECT_TRUE(a == counting(70000));
    EXPECT_EQ(counted(&Counts::launches), is_simulated ? 2 : 1);
}

TEST_P(Offload, ARepeatedCallTakesItsMemoryFromThePool) {
    if (device::describe(GetParam()).starts_with("on: Oclgrind"))
        GTEST_SKIP() << "a pool would hide overruns";
    Values a(1000);
    EXPECT_EQ(run(incrementing(whole(a))), "");
    const int64_t first = counted(&Counts::allocations);
    EXPECT_EQ(run(incrementing(whole(a))), "");
    EXPECT_EQ(counted(&Counts::allocations), first);
    device::trim();
    EXPECT_EQ(run(incrementing(whole(a))), "");
    EXPECT_EQ(counted(&Counts::allocations), first + 1);
}

TEST_P(Offload, RunningOutOfMemoryIsAnOrdinaryError) {
    Values a(4);
    // No page of it is touched.
    const Array vast{a.data(), {1LL << 42}};
    const std::string error = run([&](const Host& host) {
        host.attach(vast);
        host.to_device(vast, reads);
    });
    EXPECT_TRUE(error.starts_with("MemoryError: the " + GetParam() + " device has no room for 351843720"))
        << error;
    EXPECT_EQ(run(incrementing(whole(a))), "");
    EXPECT_EQ(a, Values(4, 1));
}

TEST_P(Offload, ThePoolIsEmptiedBeforeMemoryRunsOut) {
    if (!is_simulated) GTEST_SKIP() << "a real device's memory cannot be made small";
    const Variable limit("THALWEG_SIMULATED_MEMORY", "1000000");
    device::trim();
    device::allocate(GetParam(), 600000);
    const auto kept = device::allocate(GetParam(), 999000);
    EXPECT_THROW(device::allocate(GetParam(), 2000), device::Error);

    // A result that cannot be handed over is released.
    Values scratch;
    device::Call call{code(), runtime::table(), {resident({1}, scratch)}};
    EXPECT_TRUE(run_body(call, [](const Host& host) { host.allocate(1000); }).starts_with("MemoryError"));
}

TEST_P(Offload, CopiesGoThroughPlainMemoryIfNoneCanBePinned) {
    const Variable limit("THALWEG_SIMULATED_PINNED", "0");
    device::trim();
    Values a = counting(1000);
    EXPECT_EQ(run(incrementing(whole(a))), "");
    EXPECT_EQ(a, counting(1000, 1));
}

TEST_P(Offload, ResidentArgumentsAndResultsAreNeverCopied) {
    Values scratch;
    device::Call call{code(), runtime::table(), {resident(counting(6), scratch)}};
    const Array tail{&scratch[2], {4}};
    Array result{};
    EXPECT_EQ(run_body(call,
                       [&](const Host& host) {
                           EXPECT_EQ(host.table.pays(1, 1, 1), 1);
                           incrementing(tail)(host);
                           result = host.allocate(4);
                           host.to_device(result, writes);
                           host.add(result, tail, 10);
                       }),
              "");
    EXPECT_EQ(moves(), moved(1, 0));  // the test's own
    EXPECT_EQ(contents(call.arguments[0]), Values({0, 1, 3, 4, 5, 6}));
    ASSERT_EQ(call.results.size(), 1);
    EXPECT_EQ(call.results[0].host, result.data);
    EXPECT_EQ(contents(call.results[0]), counting(4, 13));
    runtime::release(result.data);
}

TEST_P(Offload, OnlyWhatTheHostChangesGoesBackToAResidentArgument) {
    Values scratch;
    device::Call call{code(), runtime::table(), {resident(counting(4), scratch)}};
    const device::Resident& argument = call.arguments[0];
    EXPECT_EQ(run_body(call,
                       [&](const Host& host) {
                           host.attach(whole(scratch));
                           host.to_host(whole(scratch), updates);
                           scratch[1] = scratch[3] * 10;
                           const double other = 7;  // as another thread might
                           device::upload(GetParam(), *argument.memory, argument.offset, &other,
                                          sizeof other);
                       }),
              "");
    EXPECT_EQ(contents(argument), Values({7, 30, 2, 3}));
    EXPECT_THROW(device::download(GetParam(), scratch.data(), *argument.memory, 90, 8), device::Error);
}

TEST_P(Offload, ManyScatteredChangesGoBackTogether) {
    Values scratch;
    Values expected = counting(9000);
    device::Call call{code(), runtime::table(), {resident(expected, scratch)}};
    const device::Resident& argument = call.arguments[0];
    EXPECT_EQ(run_body(call,
                       [&](const Host& host) {
                           host.attach(whole(scratch));
                           host.to_host(whole(scratch), updates);
                           for (size_t i = 0; i < scratch.size(); i++) {
                               if (i % 5 != 1 && i % 5 != 4) scratch[i] = expected[i] = -0.1 - scratch[i];
                           }
                           expected[8996] = 7;  // as another thread might
                           device::upload(GetParam(), *argument.memory,
                                          argument.offset + (8996 * sizeof(double)), &expected[8996],
                                          sizeof(double));
                       }),
              "");
    EXPECT_EQ(contents(argument), expected);
    EXPECT_EQ(counted(&Counts::launches), 1);
}

TEST_P(Offload, TheHostsThreadedLoopsMayAllocate) {
    const thalweg_task task = [](const void* context, long long count, thalweg_error* /*error*/) -> int {
        const auto& host = *static_cast<const Host*>(context);
        host.table.host.release(host.allocate(count).data);
        return THALWEG_DONE;
    };
    EXPECT_EQ(
        run([&](const Host& host) { EXPECT_EQ(host.table.host.parallel(task, &host, 64, nullptr), 0); }), "");
}

TEST_P(Offload, OnlyEnoughWorkPaysUnlessItIsForced) {
    const auto verdicts = [&](const char* setting) {
        const Variable variable("THALWEG_OFFLOAD", setting);
        std::string text;
        const std::string error = run([&](const Host& host) {
            // Tiny; a product; one pass over much data; very many short launches.
            for (const int verdict : {host.table.pays(1e3, 1, 1e3), host.table.pays(1e12, 1, 1e8),
                                      host.table.pays(1e8, 1, 1e9), host.table.pays(1e9, 1e7, 1e3)})
                text += std::to_string(verdict);
        });
        return text + error;
    };
    EXPECT_EQ(verdicts(""), "0100");
    EXPECT_EQ(verdicts("always"), "1111");
    EXPECT_EQ(verdicts("never"),
              "DeviceError: THALWEG_OFFLOAD is \"never\"; set it to \"always\" or leave it unset");
}

}  // namespace
}  // namespace thalweg::harness
