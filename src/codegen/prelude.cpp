#include "codegen/prelude.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ir/error.h"

namespace thalweg::codegen {

Scalar integer_of_size(int bytes) {
    constexpr std::array integers{Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64};
    return integers.at(std::countr_zero(static_cast<unsigned>(bytes)));
}

Scalar bits_of(Scalar type) {
    return integer_of_size(size_of(type));
}

Scalar unsigned_of(Scalar type) {
    constexpr std::array integers{Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64};
    return integers.at(std::countr_zero(static_cast<unsigned>(size_of(type))));
}

std::string Prelude::type(Type type) {
    if (type == Scalar::Bool) return dialect.boolean;
    if (type.scalar == Scalar::Bool) {
        const bool is_bits =
            has_bit_mask(type.lanes) && std::has_single_bit(static_cast<unsigned>(type.lanes));
        return this->type(is_bits ? unsigned_of(integer_of_size(std::max(type.lanes / 8, 1)))
                                  : mask_type(type.lanes));
    }
    std::string name = to_string(type);
    if (!known_.insert(name).second) return name;
    if (!std::has_single_bit(static_cast<unsigned>(type.lanes))) {
        throw UserError(name + " cannot be compiled: the number of lanes must be a power of two");
    }
    std::string definition;
    if (is_complex(type.scalar)) {
        const std::string part = this->type({real_part(type.scalar), type.lanes});
        definition = fmt::format("struct {{ {} re, im; }} {}", part, name);
    } else if (type.lanes > 1) {
        definition = fmt::format("{} {} __attribute__((vector_size({})))", this->type(type.scalar), name,
                                 size_of(type.scalar) * type.lanes);
    } else {
        definition = dialect.types[static_cast<size_t>(type.scalar)] + " " + name;
    }
    text_ += "typedef " + definition + ";\n";
    return name;
}

std::string Prelude::element_type(Scalar type) {
    return this->type(type == Scalar::Bool ? Scalar::U8 : type);
}

std::string Prelude::unaligned_type(Type type) {
    const std::string aligned = this->type(type);
    declare(fmt::format("typedef {0} {0}u __attribute__((aligned(1)));", aligned));
    return aligned + "u";
}

Type Prelude::mask_type(int lanes) const {
    return {integer_of_size(std::clamp(dialect.vector_bytes / lanes, 1, 8)), lanes};
}

std::string Prelude::function(const Signature& signature, const std::function<std::string()>& body) {
    if (known_.insert(signature.name).second) {
        // The body is made first, so that what it uses comes before it.
        const std::string statements = body();
        text_ +=
            fmt::format("{} {} {}({}) {{ {} }}\n", signature.inlined ? dialect.inlined : dialect.outlined,
                        signature.result, signature.name, signature.parameters, statements);
    }
    return signature.name;
}

std::string Prelude::intrinsic(const Intrinsic& wanted) {
    if (dialect.calls_math && wanted.kind == Intrinsic::Kind::Apply && info(wanted.op).elementary) return "";
    return dialect.intrinsic ? dialect.intrinsic(*this, wanted) : "";
}

void Prelude::declare(std::string_view text) {
    if (known_.emplace(text).second) text_.append(text).append("\n");
}

void Prelude::link(const std::string& flag) {
    if (std::ranges::find(link_flags_, flag) == link_flags_.end()) link_flags_.push_back(flag);
}

std::string quoted(std::string_view text) {
    std::string literal = "\"";
    for (const char letter : text) {
        // Two question marks could start a trigraph.
        const bool plain = letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\' && letter != '?';
        literal +=
            plain ? std::string(1, letter) : fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
    }
    return literal + "\"";
}

std::string list(int count, const std::function<std::string(int)>& item) {
    std::string text;
    for (int i = 0; i < count; i++) text += (i > 0 ? ", " : "") + item(i);
    return text;
}

}  // namespace thalweg::codegen
