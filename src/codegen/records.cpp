// There are three ways to move records. On a Zen 5, any access lane by lane takes about a cycle for each
// lane, up to 32 bytes, and the processor's own gathers and scatters are no quicker.
//
// - Dense records are covered by a few whole vectors, from which shuffles pick each field.
// - Gathered elements that turn out to ascend within two vectors, as in a resampled row, are loaded under a
//   mask and permuted. That takes under half the time.
// - Any others move a few fields of one lane at a time, through a transposition.
#include "codegen/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "codegen/fields.h"
#include "codegen/masks.h"
#include "codegen/operations.h"

namespace thalweg::codegen {
namespace {

using fmt::format;

constexpr int64_t longest_dense_step = 8;

// Neighbouring elements that each lane moves at once.
struct Piece {
    int64_t start;
    int width;
};

int64_t span_of(const std::vector<int64_t>& fields) {
    return fields.back() + 1;
}

// A load may take in the gaps between its fields.
std::vector<Piece> pieces_of(Type type, const std::vector<int64_t>& fields, bool stores) {
    const int widest = std::min(type.lanes, std::max(4, 16 / size_of(type.scalar)));
    std::vector<Piece> pieces;
    for (const int64_t field : fields) {
        if (!pieces.empty() && field < pieces.back().start + pieces.back().width) continue;
        const auto count = [&](int64_t from, int64_t to) {
            return std::ranges::count_if(fields, [&](int64_t other) { return from <= other && other < to; });
        };
        Piece piece{field, 1};
        for (int width = 2; width <= std::min<int64_t>(widest, span_of(fields)); width *= 2) {
            const int64_t start = std::min(field, span_of(fields) - width);
            if (count(field, start + width) > count(field, piece.start + piece.width) &&
                (!stores || count(start, start + width) == width)) {
                piece = {start, width};
            }
        }
        pieces.push_back(piece);
    }
    return pieces;
}

// Writes the helper function for one kind of records. Its parameters are the pointer p, the step or offsets
// s, the mask m, and for each field its value or a pointer to that: f0, f1 ...
class Records {
public:
    Records(Prelude& prelude, const Access& access, const std::vector<int64_t>& fields, bool stores)
        : prelude_(prelude),
          access_(access),
          fields_(fields),
          stores_(stores),
          type_(access.type),
          lanes_(access.type.lanes),
          vector_(prelude.type(access.type)),
          is_indexed_(!access.offsets.empty()),
          is_masked_(!access.mask.empty()) {}

    std::string call(const std::vector<std::string>& values) const {
        const int64_t step = is_dense(access_.constant_step) ? access_.constant_step : 0;
        const std::string name =
            format("{}_fields_{}_of_{}{}_{}", stores_ ? "store" : "load", fmt::join(fields_, "_"),
                   is_indexed_                  ? "indexed"
                   : access_.constant_step == 0 ? "any"
                                                : std::to_string(step),
                   is_masked_ ? "_masked" : "", to_string(type_));
        std::string parameters = format("{}* p, {} s", prelude_.type(type_.scalar),
                                        prelude_.type({Scalar::I64, is_indexed_ ? lanes_ : 1}));
        std::string arguments = is_indexed_
                                    ? format("{}, {}", access_.pointer, access_.offsets)
                                    : format("{} + {}, {}", access_.pointer, access_.base, access_.step);
        if (is_masked_) {
            parameters += format(", {} m", prelude_.type({Scalar::Bool, lanes_}));
            arguments += ", " + access_.mask;
        }
        for (size_t i = 0; i < fields_.size(); i++) {
            parameters += format(", {}{} f{}", vector_, stores_ ? "" : "*", fields_[i]);
            arguments += format(", {}{}", stores_ ? "" : "&", values[i]);
        }
        prelude_.function({"void", name, parameters}, [&] { return step != 0 ? dense(step) : body(); });
        return format("{}({});", name, arguments);
    }

private:
    bool is_dense(int64_t step) const {
        const auto kind = stores_ ? Intrinsic::Kind::MaskedStore : Intrinsic::Kind::MaskedLoad;
        return !is_indexed_ && are_dense(type_, step, fields_, stores_) &&
               (!is_masked_ || !prelude_.intrinsic({kind, Op::Select, type_, type_}).empty());
    }

    std::string body() const {
        // A step that is known only now is usually the number of fields, as with the channels of an image.
        const int64_t span = span_of(fields_);
        const std::string usual = access_.constant_step == 0 && is_dense(span)
                                      ? format("if (s == {}) {{ {}return; }} ", span, dense(span))
                                      : "";
        if (is_masked_) return usual + all_in_use() + (stores_ ? masked_store() : masked_load());
        const auto place = [&](int lane) {
            return is_indexed_ ? format("p + s[{}]", lane) : format("p + {} * s", lane);
        };
        return usual + (is_indexed_ && !stores_ ? window() : "") + by_lane(place);
    }

    std::string shuffle(const std::string& a, const std::string& b,
                        const std::function<int64_t(int)>& source) const {
        return spell_shuffle(prelude_, type_, a, b, lanes_, source);
    }

    // A vector whose lane l is lane `source(l) % lanes` of `vectors[source(l) / lanes]`.
    std::string pick(const std::vector<std::string>& vectors,
                     const std::function<int64_t(int)>& source) const {
        std::string result = vectors[0];
        for (int64_t next = 1; next < std::ssize(vectors); next++) {
            result = shuffle(result, vectors[next], [&](int l) -> int64_t {
                const int64_t from = source(l) / lanes_;
                if (from > next) return -1;
                return from == next ? lanes_ + (source(l) % lanes_) : next == 1 ? source(l) : l;
            });
        }
        return result;
    }

    // The last vector ends with the last field, and may overlap the one before.
    std::string dense(int64_t step) const {
        const int64_t length = ((lanes_ - 1) * step) + span_of(fields_);
        const int64_t last = (length - 1) / lanes_;
        const Type flags(Scalar::Bool, lanes_);
        std::vector<std::string> vectors;
        std::vector<std::string> values;
        for (const int64_t field : fields_) values.push_back(format("f{}", field));
        std::string code;
        for (int64_t i = 0; i <= last; i++) {
            const int64_t start = std::min(i * lanes_, length - lanes_);
            Access whole{.type = type_, .pointer = "p", .base = std::to_string(start), .constant_step = 1};
            if (is_masked_) {
                whole.mask = spell_shuffle(
                    prelude_, flags, "m", format("({}){{0}}", prelude_.type(flags)), lanes_, [&](int l) {
                        return (start + l) % step < span_of(fields_) ? (start + l) / step : lanes_;
                    });
            }
            if (stores_) {
                const auto source = [&](int l) {
                    return ((start + l) % step * lanes_) + ((start + l) / step);
                };
                code += spell_store(prelude_, whole, pick(values, source)) + " ";
            } else {
                vectors.push_back(format("v{}", i));
                code += format("const {} v{} = {}; ", vector_, i, spell_load(prelude_, whole));
            }
        }
        if (stores_) return code;
        for (const int64_t field : fields_) {
            code += format("*f{} = {}; ", field, pick(vectors, [&](int l) {
                               const int64_t at = (l * step) + field;
                               return at < last * lanes_ ? at : at + ((last + 1) * lanes_) - length;
                           }));
        }
        return code;
    }

    // Returns early if all the lanes lie between the first and the last, and those are close. Under GCC the
    // test costs about as much as it saves.
    std::string window() const {
        const Type lane(size_of(type_.scalar) == 1 ? Scalar::I16 : bits_of(type_.scalar), lanes_);
        const Type offsets(Scalar::U64, lanes_);
        if (fields_.size() > 2 || lanes_ < 8 || lanes_ > 16 || !prelude_.has_bit_mask(lanes_)) return "";
        const std::string intrinsic = prelude_.intrinsic({Intrinsic::Kind::Permute, Op::Select, lane, lane});
        if (intrinsic.empty()) return "";
        const std::string permute = prelude_.function({prelude_.type(lane), "permute_" + to_string(lane),
                                                       format("{0} a, {0} b, {0} c", prelude_.type(lane))},
                                                      [&] { return std::string(intrinsic); });
        const auto convert = [&](Type from, Scalar to, const std::string& value) {
            return size_of(from.scalar) == size_of(to) ? format("({}){}", prelude_.type({to, lanes_}), value)
                                                       : spell_conversion(prelude_, from, to, value);
        };
        std::string code;
        for (const int64_t field : fields_) {
            const auto part = [&](int start) {
                return convert(type_, lane.scalar,
                               spell_load(prelude_, {.type = type_,
                                                     .pointer = "p",
                                                     .base = format("s[0] + {}", field + start),
                                                     .mask = format("(2UL << last) - 1 >> {}", start),
                                                     .constant_step = 1}));
            };
            code += format("*f{} = {}; ", field,
                           convert(lane, type_.scalar,
                                   format("{}({}, {}, {})", permute, part(0), part(lanes_),
                                          convert(offsets, lane.scalar, "at"))));
        }
        const std::string beyond = spell_comparison(prelude_, Op::Lt, offsets,
                                                    format("last - ({}){{0}}", prelude_.type(offsets)), "at");
        return format(
            "\n#ifdef __clang__\nconst unsigned long last = s[{0}] - s[0]; const {1} at = ({1})(s - s[0]); "
            "if (last < {2} && !{3}) {{ {4}return; }}\n#endif\n",
            lanes_ - 1, prelude_.type(offsets), 2 * lanes_, beyond, code);
    }

    // Even steps need no vector of addresses, unless some lane is idle.
    std::string all_in_use() const {
        if (is_indexed_) return "";
        std::vector<std::string> values;
        for (const int64_t field : fields_) values.push_back(format("{}f{}", stores_ ? "" : "*", field));
        // Any step but a dense one gives the same code.
        const Access all{.type = type_, .pointer = "p", .base = "0", .step = "s", .constant_step = -1};
        return format("if (!{}) {{ {} return; }} ",
                      spell_any(prelude_, lanes_, spell_not(prelude_, lanes_, "m")),
                      spell_records(prelude_, all, fields_, values, stores_));
    }

    std::string all_offsets() const {
        if (is_indexed_) return "s";
        return format("(s * ({}){{{}}})", prelude_.type({Scalar::I64, lanes_}),
                      list(lanes_, [](int l) { return std::to_string(l); }));
    }

    // Idle lanes read a record that is in use, which spares a branch for each. No other need be readable: an
    // array that is counted from 1 has no element 0.
    std::string masked_load() const {
        const Type offsets(Scalar::I64, lanes_);
        const std::string zero = format("({}){{0}}", vector_);
        std::vector<std::string> values;
        std::string before;
        std::string after;
        for (const int64_t field : fields_) {
            values.push_back(format("*f{}", field));
            before += format("{} = {}; ", values.back(), zero);
            after +=
                format(" {} = {};", values.back(), spell_select(prelude_, type_, "m", values.back(), zero));
        }
        const char* const lane = prelude_.has_bit_mask(lanes_) ? "const int l = 63 - __builtin_clzll(m);"
                                                               : "int l = 0; while (!m[l]) l++;";
        const Access all{.type = type_,
                         .pointer = "p",
                         .offsets = spell_select(prelude_, offsets, "m", "all",
                                                 format("idle - ({}){{0}}", prelude_.type(offsets)))};
        return format("{}if (!{}) return; const {} all = {}; {} const long idle = all[l]; {}{}", before,
                      spell_any(prelude_, lanes_, "m"), prelude_.type(offsets), all_offsets(), lane,
                      spell_records(prelude_, all, fields_, values, false), after);
    }

    // Idle lanes write to a record that nothing reads.
    std::string masked_store() const {
        const Type addresses(Scalar::I64, lanes_);
        const std::string element = prelude_.type(type_.scalar);
        const std::string chosen = spell_select(
            prelude_, addresses, "m", format("(long)p + {} * {}", all_offsets(), size_of(type_.scalar)),
            format("(long)spare - ({}){{0}}", prelude_.type(addresses)));
        return format("{} spare[{}]; const {} at = {}; ", element, span_of(fields_), prelude_.type(addresses),
                      chosen) +
               by_lane([&](int lane) { return format("({}*)at[{}]", element, lane); });
    }

    // Turns each square of neighbouring lanes in the vectors, which it renames.
    std::string transpose(std::vector<std::string>& vectors, int64_t start) const {
        std::string code;
        for (size_t group = 1; group < vectors.size(); group *= 2) {
            const std::vector<std::string> old = vectors;
            for (size_t i = 0; i < vectors.size(); i++) {
                const int64_t zip =
                    (i & group) == 0 ? static_cast<int64_t>(group) : -static_cast<int64_t>(group);
                vectors[i] = format("t{}_{}_{}", start, group, i);
                code += format("const {} {} = {}; ", vector_, vectors[i],
                               shuffle(old[i & ~group], old[i | group],
                                       [&](int l) { return source_lane(Op::Zip, lanes_, zip, l); }));
            }
        }
        return code;
    }

    // A piece of at most 8 bytes is one lane of a vector of these.
    std::optional<Type> words_of(const Piece& piece) const {
        const int bytes = piece.width * size_of(type_.scalar);
        if (piece.width == 1) return type_;
        if (bytes > 8 || piece.width == lanes_) return std::nullopt;
        return Type(bytes == 8 ? Scalar::F64 : integer_of_size(bytes), lanes_ / piece.width);
    }

    std::string piece_at(const Piece& piece, const std::string& record) const {
        const std::optional<Type> words = words_of(piece);
        if (!words)
            return format("*({}*)({} + {})", prelude_.unaligned_type({type_.scalar, piece.width}), record,
                          piece.start);
        prelude_.declare(format("typedef {} loose_{} __attribute__((aligned(1)));",
                                prelude_.type(words->scalar), to_string(Type(words->scalar))));
        return format("*(loose_{}*)({} + {})", to_string(Type(words->scalar)), record, piece.start);
    }

    // Before the transposition, vector i holds the pieces of lanes i, i + width ...
    std::string load_piece(const Piece& piece, const std::function<std::string(int)>& place) const {
        std::vector<std::string> vectors;
        std::string code;
        for (int i = 0; i < piece.width; i++) {
            const auto own = [&](int k) { return piece_at(piece, place(i + (k * piece.width))); };
            const std::function<std::string(int, int)> joined = [&](int first, int count) {
                if (count == 1) return own(first);
                const int half = count / 2;
                return spell_shuffle(prelude_, {type_.scalar, half * piece.width}, joined(first, half),
                                     joined(first + half, half), count * piece.width,
                                     [](int l) { return l; });
            };
            const std::optional<Type> words = words_of(piece);
            vectors.push_back(format("v{}_{}", piece.start, i));
            code += format("const {0} {1} = ({0}){2}; ", vector_, vectors.back(),
                           words ? format("({}){{{}}}", prelude_.type(*words), list(words->lanes, own))
                                 : joined(0, lanes_ / piece.width));
        }
        code += transpose(vectors, piece.start);
        for (int i = 0; i < piece.width; i++) {
            if (std::ranges::binary_search(fields_, piece.start + i))
                code += format("*f{} = {}; ", piece.start + i, vectors[i]);
        }
        return code;
    }

    std::string store_piece(const Piece& piece, const std::function<std::string(int)>& place) const {
        std::vector<std::string> vectors;
        for (int i = 0; i < piece.width; i++) vectors.push_back(format("f{}", piece.start + i));
        std::string code = transpose(vectors, piece.start);
        const std::optional<Type> words = words_of(piece);
        for (int lane = 0; lane < lanes_; lane++) {
            const std::string& vector = vectors[lane % piece.width];
            const int k = lane / piece.width;
            code += format("{} = {}; ", piece_at(piece, place(lane)),
                           words ? format("(({}){})[{}]", prelude_.type(*words), vector, k)
                                 : spell_shuffle(prelude_, type_, vector, vector, piece.width,
                                                 [&](int l) { return (k * piece.width) + l; }));
        }
        return code;
    }

    std::string by_lane(const std::function<std::string(int)>& place) const {
        std::string code;
        for (const Piece& piece : pieces_of(type_, fields_, stores_))
            code += format("{{ {}}} ", stores_ ? store_piece(piece, place) : load_piece(piece, place));
        return code;
    }

    Prelude& prelude_;
    const Access& access_;
    const std::vector<int64_t>& fields_;
    bool stores_;
    Type type_;
    int lanes_;
    std::string vector_;
    bool is_indexed_;
    bool is_masked_;
};

}  // namespace

bool are_dense(Type type, int64_t step, const std::vector<int64_t>& fields, bool stores) {
    const auto count = std::ssize(fields);
    if (size_of(type.scalar) * type.lanes < shortest_shuffled || step < 2 || step < span_of(fields) ||
        step > std::min<int64_t>(longest_dense_step, type.lanes) || (stores && count < step))
        return false;
    int64_t by_lane = 0;
    for (const Piece& piece : pieces_of(type, fields, stores))
        by_lane += type.lanes + (piece.width * std::countr_zero(static_cast<unsigned>(piece.width)));
    return step + (count * (step - 1)) <= by_lane;
}

std::string spell_records(Prelude& prelude, const Access& access, const std::vector<int64_t>& fields,
                          const std::vector<std::string>& values, bool stores) {
    return Records(prelude, access, fields, stores).call(values);
}

}  // namespace thalweg::codegen
