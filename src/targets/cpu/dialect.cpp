// Intrinsics are reached as builtins, because <immintrin.h> takes longer to read than most
// programs take to compile.
#include "targets/cpu/dialect.h"

#include <fmt/format.h>

#include <bit>

#include "codegen/masks.h"

namespace thalweg::cpu {
namespace {

using codegen::Intrinsic;
using codegen::Prelude;
using fmt::format;

int bytes(Type type) {
    return size_of(type.scalar) * type.lanes;
}

int size_class(Type type) {
    return std::countr_zero(static_cast<unsigned>(size_of(type.scalar)));
}

// The x86 instructions of one machine, as the bodies of helper functions.
class X86 {
public:
    X86(const Machine& machine, Prelude& prelude) : machine_(machine), prelude_(prelude) {}

    std::string body(const Intrinsic& wanted) {
        if (std::max(bytes(wanted.result), bytes(wanted.operand)) > machine_.vector_bytes) return "";
        switch (wanted.kind) {
            case Intrinsic::Kind::MaskedLoad: return masked(wanted.result, false);
            case Intrinsic::Kind::MaskedStore: return masked(wanted.result, true);

            case Intrinsic::Kind::Any:
                return format("return __builtin_ia32_pmovmskb{}({}) != 0;", width(wanted.operand),
                              pad({Scalar::I8, bytes(wanted.operand)}, "a"));
            case Intrinsic::Kind::Permute: return permute(wanted.result);
            case Intrinsic::Kind::Apply: break;
        }
        if (wanted.op >= Op::Eq && wanted.op <= Op::Le) return compare(wanted.op, wanted.operand);
        if (wanted.op == Op::Select) return blend(wanted.result);
        if (wanted.op == Op::Cast && wanted.operand.scalar == Scalar::F64 &&
            wanted.result.scalar == Scalar::I64)
            return truncate(wanted.result);
        if (wanted.op == Op::Cast && converts_halves(machine_, wanted.operand, wanted.result.scalar))
            return convert_halves(wanted.operand, wanted.result);
        if (wanted.op == Op::Min || wanted.op == Op::Max) return extreme(wanted.op, wanted.result);
        return wanted.op == Op::Cast ? convert(wanted.operand, wanted.result)
                                     : arithmetic(wanted.op, wanted.result);
    }

private:
    bool avx512() const { return machine_.instructions == InstructionSet::Avx512; }

    // The whole register of integers that builtins take for this type. Their bytes are plain chars.
    std::string whole(Type type) {
        const int size = size_of(type.scalar);
        const int lanes = std::max(bytes(type), 16) / size;
        if (size > 1) return prelude_.type({codegen::bits_of(type.scalar), lanes});
        prelude_.declare(format("typedef char charx{0} __attribute__((vector_size({0})));", lanes));
        return format("charx{}", lanes);
    }

    // A short vector travels in the first word of a register.
    std::string pad(Type type, const std::string& value) {
        if (bytes(type) >= 16) return format("({}){}", whole(type), value);
        const Scalar word = codegen::integer_of_size(bytes(type));
        return format("({})({}){{({}){}}}", whole(type), prelude_.type({word, 16 / bytes(type)}),
                      prelude_.type(word), value);
    }

    std::string returning(Type type, const std::string& value) {
        if (bytes(type) >= 16) return format("return ({}){};", prelude_.type(type), value);
        const Type words(codegen::integer_of_size(bytes(type)), 16 / bytes(type));
        return format("return ({})(({}){})[0];", prelude_.type(type), prelude_.type(words), value);
    }

    static int width(Type type) { return 8 * std::max(bytes(type), 16); }

    static std::string either(const std::string& clang, const std::string& gcc) {
        return format("\n#ifdef __clang__\n{}\n#else\n{}\n#endif\n", clang, gcc);
    }

    // How instructions name the element type. Halves are moved as integers.
    static std::string letters(Scalar type) {
        return type == Scalar::F32   ? "ps"
               : type == Scalar::F64 ? "pd"
                                     : std::string(1, "bwdq"[size_class(type)]);
    }

    // The value in a whole register of its own kind.
    std::string typed(Type type, const std::string& value) {
        if (type.scalar < Scalar::F32) return pad(type, value);
        return format("({}){}", prelude_.type({type.scalar, width(type) / 8 / size_of(type.scalar)}),
                      pad(type, value));
    }

    std::string masked(Type type, bool stores) {
        const int smallest = machine_.smallest_masked_element;
        if (smallest == 0 || size_of(type.scalar) < smallest) return "";
        std::string name;
        std::string arguments;
        if (avx512()) {
            constexpr std::array modes{"qi", "hi", "si", "di"};
            name = format("{}dqu{}{}_mask", stores ? "store" : "load", modes[size_class(type)], width(type));
            arguments = (stores ? pad(type, "a") : format("({}){{0}}", whole(type))) + ", m";
        } else {
            name = format("mask{}{}{}", stores ? "store" : "load", "bwdq"[size_class(type)],
                          width(type) == 256 ? "256" : "");
            const Type flags(codegen::bits_of(type.scalar), type.lanes);
            arguments = pad(flags, codegen::spell_flags(prelude_, flags, "m"));
            if (stores) arguments += ", " + pad(type, "a");
        }
        const std::string call = format("__builtin_ia32_{}((void*)p, {})", name, arguments);
        return stores ? call + ";" : returning(type, call);
    }

    std::string permute(Type type) const {
        if (!avx512() || size_of(type.scalar) == 1 || bytes(type) < 16) return "";
        const std::string element = size_of(type.scalar) == 2 ? "hi" : letters(type.scalar);
        return either(format("return __builtin_ia32_vpermi2var{}{}(a, c, b);", element, width(type)),
                      "return __builtin_shuffle(a, b, c);");
    }

    // These take any value, where C's own conversion needs a test first.
    std::string truncate(Type type) {
        if (type.lanes == 1)
            return format("return __builtin_ia32_cvttsd2si64(({}){{a}});", prelude_.type({Scalar::F64, 2}));
        if (!avx512()) return "";
        return format("return __builtin_ia32_cvttpd2qq{}_mask(a, ({}){{0}}, -1{});", width(type),
                      prelude_.type(type), bytes(type) == 64 ? ", 4" : "");
    }

    std::string compare(Op op, Type type) {
        const bool floats = is_float(type.scalar);
        const int ordering = (floats ? 16 : 0) + (op == Op::Lt ? 1 : 2);
        const int predicate = op == Op::Eq ? 0 : op == Op::Ne ? 4 : ordering;
        return format(
            "return __builtin_ia32_{}cmp{}{}_mask({}, {}, {}, {}{});", is_unsigned(type.scalar) ? "u" : "",
            letters(type.scalar), width(type), typed(type, "a"), typed(type, "b"), predicate,
            bytes(type) < 16 ? (1 << type.lanes) - 1 : -1, floats && bytes(type) == 64 ? ", 4" : "");
    }

    std::string blend(Type type) {
        const std::string kind = format("{}_{}", letters(type.scalar), width(type));
        const std::string then = typed(type, "b");
        const std::string otherwise = typed(type, "c");
        return either(
            returning(type, format("__builtin_ia32_select{}(a, {}, {})", kind, then, otherwise)),
            returning(type, format("__builtin_ia32_blendm{}_mask({}, {}, a)", kind, otherwise, then)));
    }

    // Clang finds these by itself too.
    std::string extreme(Op op, Type type) {
        const std::string operands = format("{}, {}", typed(type, "a"), typed(type, "b"));
        std::string call;
        if (is_half(type.scalar)) return "";
        if (is_float(type.scalar)) {
            const std::string name = format("{}{}", info(op).name, letters(type.scalar));
            call = width(type) == 512 ? format("{}512_mask(a, b, a, -1, 4)", name)
                                      : format("{}{}({})", name, width(type) == 256 ? "256" : "", operands);
        } else if (avx512() || (machine_.instructions == InstructionSet::Avx2 && size_of(type.scalar) < 8)) {
            call = format("p{}{}{}{}", info(op).name, is_signed(type.scalar) ? 's' : 'u',
                          letters(type.scalar), width(type));
            call +=
                avx512() ? format("_mask({}, {}, -1)", operands, typed(type, "a")) : format("({})", operands);
        }
        return call.empty() ? "" : either("", returning(type, "__builtin_ia32_" + call));
    }

    // Clang finds these by itself. GCC would go through halves, or lane by lane.
    std::string convert(Type from, Type to) {
        if (machine_.instructions == InstructionSet::Sse2) return "";
        const int width = 8 * std::max(bytes(from), bytes(to));
        const bool integers = is_integer(from.scalar) && is_integer(to.scalar);
        const std::string sizes{"bwdq"[size_class(from)], "bwdq"[size_class(to)]};
        std::string call;
        if (integers && width >= 128 && bytes(to) > bytes(from)) {
            const std::string name = format("pmov{}x{}{}", is_signed(from.scalar) ? 's' : 'z', sizes, width);
            call = width == 512 ? format("{}_mask({}, ({}){{0}}, -1)", name, pad(from, "a"), whole(to))
                                : format("{}({})", name, pad(from, "a"));
        } else if (integers && width >= 128 && avx512()) {
            call = format("pmov{}{}_mask({}, ({}){{0}}, -1)", sizes, width, pad(from, "a"), whole(to));
        } else if (to.scalar == Scalar::F64 && width >= 256 &&
                   (from.scalar == Scalar::F32 || from.scalar == Scalar::I32)) {
            const bool single = from.scalar == Scalar::F32;
            call = format("cvt{}2pd{}", single ? "ps" : "dq", width);
            call += width == 256
                        ? "(a)"
                        : format("_mask(a, ({}){{0}}, -1{})", prelude_.type(to), single ? ", 4" : "");
        }
        return call.empty() ? "" : either("", returning(to, "__builtin_ia32_" + call));
    }

    std::string convert_halves(Type from, Type to) {
        const Type singles(Scalar::F32, from.lanes);
        const Type halves(Scalar::F16, from.lanes);
        const bool widens = to == singles;
        const std::string name = widens ? "__builtin_ia32_vcvtph2ps" : "__builtin_ia32_vcvtps2ph";
        const std::string operands = widens ? pad(halves, "a") : "a, 0";
        if (bytes(singles) < 64)
            return returning(to, format("{}{}({})", name, bytes(singles) == 32 ? "256" : "", operands));
        return returning(to, format("{}512_mask({}, ({}){{0}}, -1{})", name, operands,
                                    widens ? prelude_.type(singles) : whole(halves), widens ? ", 4" : ""));
    }

    std::string arithmetic(Op op, Type type) {
        if (!is_float(type.scalar) || bytes(type) < 16) return "";
        const bool full = bytes(type) == 64;
        const std::string kind =
            format("{}{}", type.scalar == Scalar::F32 ? "ps" : "pd", bytes(type) == 32 ? "256" : "");
        const auto only = [](const std::string& call) { return format("return __builtin_ia32_{};\n", call); };
        const auto round = [&](int mode) -> std::string {
            if (machine_.instructions == InstructionSet::Sse2) return "";
            return only(full ? format("rndscale{}_mask(a, {}, a, -1, 4)", kind, mode)
                             : format("round{}(a, {})", kind, mode));
        };
        switch (op) {
            case Op::Sqrt:
                return full ? either(only(format("sqrt{}512(a, 4)", kind)),
                                     only(format("sqrt{}512_mask(a, a, -1, 4)", kind)))
                            : only(format("sqrt{}(a)", kind));
            case Op::Fma:
                if (!machine_.fma) return "";
                return only(format("vfmadd{}{}", kind, full ? "512_mask(a, b, c, -1, 4)" : "(a, b, c)"));
            case Op::Rint: return round(8);
            case Op::Floor: return round(9);
            case Op::Ceil: return round(10);
            case Op::Trunc: return round(11);
            default: return "";
        }
    }

    const Machine& machine_;
    Prelude& prelude_;
};

std::string library_call(Prelude& prelude, const std::string& symbol, const Intrinsic& wanted) {
    const std::string type = prelude.type(wanted.result);
    const bool binary = info(wanted.op).arity == 2;
    prelude.link("-lmvec");
    prelude.declare(
        format("{0} {1}({0}{2}) __attribute__((const));", type, symbol, binary ? ", " + type : ""));
    return format("return {}({}); ", symbol, binary ? "a, b" : "a");
}

std::string intrinsic(const Machine& machine, Prelude& prelude, const Intrinsic& wanted) {
    const bool applies = wanted.kind == Intrinsic::Kind::Apply;
    if (const std::string symbol = vector_function(machine, wanted.op, wanted.result);
        applies && !symbol.empty()) {
        return library_call(prelude, symbol, wanted);
    }
    std::string own = machine.instructions >= InstructionSet::Sse2 ? X86(machine, prelude).body(wanted) : "";
    const bool one_instruction = (wanted.op >= Op::Sqrt && wanted.op <= Op::Rint) || wanted.op == Op::Fma;
    if (!applies || !one_instruction || !is_float(wanted.result.scalar)) return own;
    // Newer Clangs have these for every processor, and have dropped some of the x86 forms.
    return format(
        "\n#if __has_builtin(__builtin_elementwise_{0})\nreturn "
        "__builtin_elementwise_{0}({1});\n#else\n{2}#endif\n",
        info(wanted.op).name, wanted.op == Op::Fma ? "a, b, c" : "a", own);
}

}  // namespace

bool converts_halves(const Machine& machine, Type from, Scalar to) {
    const bool suits = (from.scalar == Scalar::F16 && to == Scalar::F32) ||
                       (from.scalar == Scalar::F32 && to == Scalar::F16);
    return suits && machine.instructions >= InstructionSet::Avx2 && from.lanes >= 4;
}

std::string vector_function(const Machine& machine, Op op, Type type) {
    if (!info(op).elementary || !is_float(type.scalar)) return "";
    std::string symbol =
        vector_symbol(machine, std::string(info(op).name), info(op).arity, size_of(type.scalar), type.lanes);
    return machine.vector_math.contains(symbol) ? symbol : "";
}

codegen::Dialect dialect(const Machine& machine) {
    codegen::Dialect c;
    c.vector_bytes = machine.vector_bytes;
    if (machine.compiler_vectorises)
        c.vector_pragma = "_Pragma(\"clang loop vectorize(assume_safety) interleave_count(4)\")";
    c.bit_masks = machine.instructions == InstructionSet::Avx512;
    c.intrinsic = [machine](Prelude& prelude, const Intrinsic& wanted) {
        return intrinsic(machine, prelude, wanted);
    };
    const auto add = [&](std::initializer_list<const char*> flags) {
        c.compile_flags.insert(c.compile_flags.end(), flags.begin(), flags.end());
    };
    // Loops arrive vectorised, so the C compiler's own vectorisers would only cost time.
    add({"-O2", "-fno-tree-vectorize", "-fno-tree-slp-vectorize", "-fno-unroll-loops", "-w", "-Wno-psabi"});
    // Clang has unrolled the short loops of a C program, and counts on joining their statements again.
    if (machine.compiler_vectorises) add({"-fslp-vectorize"});
    if (machine.instructions >= InstructionSet::Avx2) add({"-mavx2", "-mfma", "-mbmi2", "-mf16c"});
    if (machine.instructions == InstructionSet::Avx512)
        add({"-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", "-mprfchw"});
    return c;
}

}  // namespace thalweg::cpu
