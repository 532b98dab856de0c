#include "codegen/access.h"

#include <fmt/format.h>

#include "codegen/masks.h"
#include "codegen/operations.h"
#include "codegen/records.h"

namespace thalweg::codegen {
namespace {

using fmt::format;

enum class Pattern : uint8_t { Contiguous, Reversed, Strided, Indexed };

// Writes the helper function for one kind of vector access. Its parameters are the pointer p, the
// step or offsets s, the mask m and the stored value a, as far as it needs them.
class VectorAccess {
public:
    VectorAccess(Prelude& prelude, Type type, Pattern pattern, bool masked, bool stores, int64_t step = 0)
        : prelude_(prelude), type_(type), pattern_(pattern), masked_(masked), stores_(stores), step_(step) {}

    std::string call(const std::string& p, const std::string& s, const std::string& m,
                     const std::string& a) const {
        constexpr std::array names{"", "_reversed", "_strided", "_indexed"};
        const std::string name =
            format("{}{}{}{}_{}", stores_ ? "store" : "load", names[static_cast<int>(pattern_)],
                   pattern_ == Pattern::Strided && step_ != 0 ? format("_{}", is_dense() ? step_ : 0) : "",
                   masked_ ? "_masked" : "", to_string(type_));
        std::string parameters = prelude_.type(type_.scalar) + "* p";
        std::string arguments = p;
        const auto pass = [&](Type type, const char* parameter, const std::string& argument) {
            parameters += format(", {} {}", prelude_.type(type), parameter);
            arguments += ", " + argument;
        };
        if (pattern_ >= Pattern::Strided)
            pass({Scalar::I64, pattern_ == Pattern::Indexed ? type_.lanes : 1}, "s", s);
        if (masked_) pass({Scalar::Bool, type_.lanes}, "m", m);
        if (stores_) pass(type_, "a", a);
        prelude_.function({stores_ ? "void" : prelude_.type(type_), name, parameters},
                          [&] { return body(); });
        return format("{}({})", name, arguments);
    }

private:
    std::string body() const {
        if (is_complex(type_.scalar)) return pattern_ == Pattern::Contiguous ? interleaved() : by_parts();
        if (pattern_ == Pattern::Reversed) return reversed();
        if ((pattern_ == Pattern::Indexed && !stores_) || is_dense()) return only_field();
        if (pattern_ == Pattern::Strided && step_ == 0) {
            return format(
                "if (s == 1) return {}; {}",
                VectorAccess(prelude_, type_, Pattern::Contiguous, masked_, stores_).call("p", "", "m", "a"),
                by_lane());
        }
        if (pattern_ != Pattern::Contiguous) return by_lane();
        if (masked_) {
            const auto kind = stores_ ? Intrinsic::Kind::MaskedStore : Intrinsic::Kind::MaskedLoad;
            const std::string intrinsic = prelude_.intrinsic({kind, Op::Select, type_, type_});
            return intrinsic.empty() ? by_lane() : intrinsic;
        }
        const std::string place = format("*({}*)p", prelude_.unaligned_type(type_));
        return stores_ ? place + " = a;" : "return " + place + ";";
    }

    std::string shuffle(const std::string& first, const std::string& second,
                        const std::function<int(int)>& source) const {
        return spell_shuffle(prelude_, part(), first, second, type_.lanes, source);
    }

    std::string shuffled_mask(const std::function<int(int)>& source) const {
        return masked_ ? spell_shuffle(prelude_, {Scalar::Bool, type_.lanes}, "m", "m", type_.lanes, source)
                       : "";
    }

    std::string reversed() const {
        const int last = type_.lanes - 1;
        const auto flip = [&](int l) { return last - l; };
        const std::string forward =
            VectorAccess(prelude_, type_, Pattern::Contiguous, masked_, stores_)
                .call(format("p - {}", last), "", shuffled_mask(flip), shuffle("a", "a", flip));
        return stores_ ? forward + ";"
                       : format("const {} r = {}; return {};", prelude_.type(type_), forward,
                                shuffle("r", "r", flip));
    }

    bool is_dense() const { return pattern_ == Pattern::Strided && are_dense(type_, step_, {0}, stores_); }

    std::string only_field() const {
        const Access access{type_, "p", "0", "s", is_dense() ? "" : "s", masked_ ? "m" : "", step_};
        return format("{} r; {} return r;", prelude_.type(type_),
                      spell_records(prelude_, access, {0}, {"r"}, false));
    }

    Type part() const { return {real_part(type_.scalar), type_.lanes}; }

    std::string part_pointer(int offset) const {
        return format("({}*)p + {}", prelude_.type(part().scalar), offset);
    }

    // The numbers fill two vectors, in which their parts take turns.
    std::string interleaved() const {
        const int lanes = type_.lanes;
        const auto half = [&](int which) {
            const auto number = [&](int l) { return ((which * lanes) + l) / 2; };
            return VectorAccess(prelude_, part(), Pattern::Contiguous, masked_, stores_)
                .call(part_pointer(which * lanes), "", shuffled_mask(number),
                      shuffle("a.re", "a.im", [&](int l) { return number(l) + (l % 2 * lanes); }));
        };
        if (stores_) return format("{}; {};", half(0), half(1));
        return format("const {} low = {}, high = {}; return ({}){{{}, {}}};", prelude_.type(part()), half(0),
                      half(1), prelude_.type(type_), shuffle("low", "high", [](int l) { return 2 * l; }),
                      shuffle("low", "high", [](int l) { return (2 * l) + 1; }));
    }

    std::string by_parts() const {
        const bool backward = pattern_ == Pattern::Reversed;
        const VectorAccess each(prelude_, part(), backward ? Pattern::Strided : pattern_, masked_, stores_,
                                -2);
        const std::string real = each.call(part_pointer(0), backward ? "-2" : "s + s", "m", "a.re");
        const std::string imaginary = each.call(part_pointer(1), backward ? "-2" : "s + s", "m", "a.im");
        if (stores_) return format("{}; {};", real, imaginary);
        return format("return ({}){{{}, {}}};", prelude_.type(type_), real, imaginary);
    }

    std::string by_lane() const {
        const auto element = [&](const std::string& lane) {
            if (pattern_ == Pattern::Contiguous) return format("p[{}]", lane);
            return pattern_ == Pattern::Strided ? format("p[{} * s]", lane) : format("p[s[{}]]", lane);
        };
        const std::string type = prelude_.type(type_);
        if (masked_) {
            const std::string each = format("for (int l = 0; l < {}; l++) if {}", type_.lanes,
                                            spell_lane(prelude_, type_.lanes, "m", "l"));
            const std::string whole = format(
                "if (!{}) return {};",
                spell_any(prelude_, type_.lanes, spell_not(prelude_, type_.lanes, "m")),
                VectorAccess(prelude_, type_, pattern_, false, stores_, step_).call("p", "s", "", "a"));
            if (stores_) return format("{} {} {} = a[l];", whole, each, element("l"));
            return format("{} {} r = {{0}}; {} r[l] = {}; return r;", whole, type, each, element("l"));
        }
        const std::string lanes = list(type_.lanes, [&](int lane) {
            return element(std::to_string(lane)) + (stores_ ? format(" = a[{}]", lane) : "");
        });
        return stores_ ? lanes + ";" : format("return ({}){{{}}};", type, lanes);
    }

    Prelude& prelude_;
    Type type_;
    Pattern pattern_;
    bool masked_;
    bool stores_;
    int64_t step_;  // 0 if it is not constant, and of no matter otherwise unless it is dense
};

std::string vector_access(Prelude& prelude, const Access& access, const std::string& value) {
    Pattern pattern = access.offsets.empty() ? Pattern::Strided : Pattern::Indexed;
    if (access.constant_step == 1) pattern = Pattern::Contiguous;
    if (access.constant_step == -1) pattern = Pattern::Reversed;
    const bool indexed = pattern == Pattern::Indexed;
    const std::string pointer = indexed ? access.pointer : format("{} + {}", access.pointer, access.base);
    // The commonest access needs no helper, which saves the C compiler the inlining.
    if (pattern == Pattern::Contiguous && access.mask.empty() && !is_complex(access.type.scalar)) {
        const std::string place = format("*({}*)({})", prelude.unaligned_type(access.type), pointer);
        return value.empty() ? "(" + place + ")" : place + " = " + value;
    }
    return VectorAccess(prelude, access.type, pattern, !access.mask.empty(), !value.empty(),
                        access.constant_step)
        .call(pointer, indexed ? access.offsets : access.step, access.mask, value);
}

}  // namespace

std::string spell_load(Prelude& prelude, const Access& access) {
    if (access.type.lanes > 1) return vector_access(prelude, access, "");
    std::string place = format("{}[{}]", access.pointer, access.base);
    if (access.mask.empty()) return place;
    const std::string zero = prelude.dialect.device ? spell_constant(prelude, {access.type.scalar})
                                                    : format("({}){{0}}", prelude.type(access.type));
    return format("({} ? {} : {})", access.mask, place, zero);
}

std::string spell_store(Prelude& prelude, const Access& access, const std::string& value) {
    if (access.type.lanes > 1) return vector_access(prelude, access, value) + ";";
    const std::string guard = access.mask.empty() ? "" : format("if ({}) ", access.mask);
    return format("{}{}[{}] = {};", guard, access.pointer, access.base, value);
}

}  // namespace thalweg::codegen
