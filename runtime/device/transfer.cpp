#include "runtime/device/transfer.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "runtime/device/patch.h"

namespace thalweg::device {
namespace {

// What one thread takes at a time.
constexpr size_t slice_bytes = size_t{512} << 10;

// Gets a run of bytes: its address on the host, its position in its piece, and its length.
using Visit = std::function<void(char*, size_t, size_t)>;

void visit_runs(char* host, const Piece& piece, size_t begin, size_t end, const Visit& visit) {
    const Rows& rows = piece.rows;
    while (begin < end) {
        const size_t column = begin % rows.width;
        const size_t length = std::min(rows.width - column, end - begin);
        visit(host + piece.offset + (begin / rows.width * rows.pitch) + column, begin, length);
        begin += length;
    }
}

// One core copies more slowly than the bus does.
void visit_in_parallel(const Transfer& transfer, const Piece& piece, const Visit& visit) {
    const size_t bytes = piece.rows.bytes();
    if (bytes <= 2 * slice_bytes) return visit_runs(transfer.host, piece, 0, bytes, visit);
    const auto slice = [&](size_t number) {
        const size_t begin = number * slice_bytes;
        visit_runs(transfer.host, piece, begin, std::min(begin + slice_bytes, bytes), visit);
    };
    const thalweg_task task = [](const void* context, long long number, thalweg_error* /*error*/) -> int {
        (*static_cast<decltype(&slice)>(context))(number);
        return THALWEG_DONE;
    };
    thalweg_error unused{};
    transfer.runtime.parallel(task, &slice, (bytes + slice_bytes - 1) / slice_bytes, &unused);
}

// Calls `changed` with the position and length of each run of words that differ.
template <class Word, class Changed>
void compare_words(const char* now, const char* before, size_t bytes, const Changed& changed) {
    const auto differs = [&](size_t at) { return std::memcmp(now + at, before + at, sizeof(Word)) != 0; };
    constexpr size_t line = 64;
    for (size_t begin = 0; begin < bytes;) {
        while (begin + line <= bytes && std::memcmp(now + begin, before + begin, line) == 0) begin += line;
        while (begin < bytes && !differs(begin)) begin += sizeof(Word);
        size_t end = begin;
        while (end < bytes && differs(end)) end += sizeof(Word);
        if (end > begin) changed(begin, end - begin);
        begin = end;
    }
}

template <class Changed>
void compare(size_t grain, const char* now, const char* before, size_t bytes, const Changed& changed) {
    switch (grain) {
        case 8: return compare_words<uint64_t>(now, before, bytes, changed);
        case 4: return compare_words<uint32_t>(now, before, bytes, changed);
        case 2: return compare_words<uint16_t>(now, before, bytes, changed);
        default: return compare_words<uint8_t>(now, before, bytes, changed);
    }
}

Address shifted(Address place, size_t bytes) {
    return {place.handle, place.offset + bytes};
}

// Two blocks that pieces take in turn, so that the host can work on one while the other is being copied.
class Relay {
public:
    explicit Relay(const Transfer& transfer) {
        const std::vector<Piece>& pieces = transfer.layout.pieces;
        size_t largest = 0;
        for (const Piece& piece : pieces) largest = std::max(largest, piece.rows.bytes());
        for (size_t i = 0; i < std::min(pieces.size(), blocks_.size()); i++)
            blocks_[i] = transfer.device.staging(largest);
    }

    char* operator[](size_t piece) const { return blocks_[piece % blocks_.size()].get(); }

private:
    std::array<std::shared_ptr<char>, 2> blocks_;
};

// Staging is worth a copy if it gathers rows, or if it spares the driver a slower one of its own.
bool goes_directly(const Transfer& transfer) {
    const std::vector<Piece>& pieces = transfer.layout.pieces;
    const bool is_large = transfer.layout.bytes > 2 * slice_bytes;
    return std::ranges::all_of(pieces, [](const Piece& piece) { return piece.rows.count == 1; }) &&
           !(is_large && transfer.device.backend().traits().pins_memory);
}

void fetch_pieces(const Transfer& transfer, const std::function<void(const Piece&, const char*)>& use) {
    Backend& backend = transfer.device.backend();
    const std::vector<Piece>& pieces = transfer.layout.pieces;
    const Relay relay(transfer);
    for (size_t i = 0; i <= pieces.size(); i++) {
        if (i < pieces.size())
            backend.download(relay[i], shifted(transfer.place, pieces[i].offset), pieces[i].rows);
        if (i > 0) use(pieces[i - 1], relay[i - 1]);
        if (i < pieces.size()) backend.synchronise();
    }
}

void count_upload(size_t bytes) {
    tally(&Counts::uploads);
    tally(&Counts::uploaded_bytes, bytes);
}

void count_download(size_t bytes) {
    tally(&Counts::downloads);
    tally(&Counts::downloaded_bytes, bytes);
}

}  // namespace

void Transfer::upload(char* snapshot) const {
    Backend& backend = device.backend();
    const bool is_direct = snapshot == nullptr && goes_directly(*this);
    std::optional<Relay> relay;
    if (snapshot == nullptr && !is_direct) relay.emplace(*this);
    for (size_t i = 0; i < layout.pieces.size(); i++) {
        const Piece& piece = layout.pieces[i];
        char* const source = is_direct ? host + piece.offset : relay ? (*relay)[i] : snapshot + piece.packed;
        if (!is_direct) {
            visit_in_parallel(*this, piece, [&](char* run, size_t at, size_t bytes) {
                std::memcpy(source + at, run, bytes);
            });
        }
        if (relay && i > 0) backend.synchronise();
        backend.upload(shifted(place, piece.offset), source, piece.rows);
    }
    backend.synchronise();
    count_upload(layout.bytes);
}

void Transfer::download(char* snapshot) const {
    if (snapshot == nullptr && goes_directly(*this)) {
        Backend& backend = device.backend();
        for (const Piece& piece : layout.pieces)
            backend.download(host + piece.offset, shifted(place, piece.offset), piece.rows);
        backend.synchronise();
    } else {
        fetch_pieces(*this, [&](const Piece& piece, const char* fetched) {
            visit_in_parallel(*this, piece, [&](char* run, size_t at, size_t bytes) {
                std::memcpy(run, fetched + at, bytes);
                if (snapshot != nullptr) std::memcpy(snapshot + piece.packed + at, fetched + at, bytes);
            });
        });
    }
    count_download(layout.bytes);
}

void Transfer::upload_changes(char* snapshot) const {
    Patch patch(device, place);
    size_t total = 0;
    for (const Piece& piece : layout.pieces) {
        visit_runs(host, piece, 0, piece.rows.bytes(), [&](char* run, size_t at, size_t bytes) {
            char* const before = snapshot + piece.packed + at;
            compare(layout.grain, run, before, bytes, [&](size_t first, size_t length) {
                std::memcpy(before + first, run + first, length);
                patch.add(run + first - host, before + first, length);
                total += length;
            });
        });
    }
    patch.send();
    device.backend().synchronise();
    count_upload(total);
}

void Transfer::download_changes(char* snapshot) const {
    fetch_pieces(*this, [&](const Piece& piece, const char* fetched) {
        visit_in_parallel(*this, piece, [&](char* run, size_t at, size_t bytes) {
            char* const before = snapshot + piece.packed + at;
            compare(layout.grain, fetched + at, before, bytes, [&](size_t first, size_t length) {
                std::memcpy(run + first, fetched + at + first, length);
                std::memcpy(before + first, fetched + at + first, length);
            });
        });
    });
    count_download(layout.bytes);
}

}  // namespace thalweg::device
