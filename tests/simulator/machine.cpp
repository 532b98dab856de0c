#include "tests/simulator/machine.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace simulator {

void Stream::run_until(size_t count) {
    while (finished < count) {
        const std::function<void()> next = std::move(work.front());
        work.pop_front();
        finished++;
        if (machine().fault == success) next();
    }
}

bool Blocks::hold(const void* start, size_t bytes) const {
    const auto* const first = static_cast<const char*>(start);
    const auto after = sizes.upper_bound(first);
    return after != sizes.begin() && first + bytes <= std::prev(after)->first + std::prev(after)->second;
}

// 0 and 1 are the legacy default stream, and 2 is the thread's own.
Stream* Machine::find_stream(Handle handle) {
    if (reinterpret_cast<size_t>(handle) <= 2) return &default_stream;
    const auto found = std::ranges::find(streams, handle, [](Stream& stream) -> Handle { return &stream; });
    return found == streams.end() ? nullptr : &*found;
}

void Machine::queue(Stream& stream, std::function<void()> work) {
    const auto follow = [&](Stream& other) {
        if (!other.work.empty())
            stream.work.emplace_back([&other, end = other.end()] { other.run_until(end); });
    };
    for (Stream& other : streams) {
        if (other.follows_default && &stream == &default_stream) follow(other);
    }
    if (stream.follows_default && &stream != &default_stream) follow(default_stream);
    stream.work.push_back(std::move(work));
    constexpr size_t longest_queue = 1024;
    if (stream.work.size() > longest_queue) stream.run_until(stream.end() - longest_queue);
}

void Machine::finish() {
    for (Stream& stream : streams) stream.run_until(stream.end());
    default_stream.run_until(default_stream.end());
}

Machine& machine() {
    static auto* const instance = new Machine;
    return *instance;
}

long long setting(const char* name, long long usual) {
    const char* const value = std::getenv((std::string("THALWEG_SIMULATED_") + name).c_str());
    return value != nullptr ? std::stoll(value) : usual;
}

Status misuse(Status status, const char* what) {
    std::fprintf(stderr, "simulator: %s\n", what);
    return status;
}

int on_stream(Handle handle, const std::function<int(Stream&)>& action) {
    return in_context([&] {
        Stream* const stream = machine().find_stream(handle);
        return stream != nullptr ? action(*stream) : misuse(invalid_handle, "there is no such stream");
    });
}

}  // namespace simulator
