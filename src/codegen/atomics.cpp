#include "codegen/atomics.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/device_dialect.h"
#include "codegen/device_operations.h"
#include "codegen/legalise.h"
#include "codegen/writer.h"
#include "ir/builder.h"
#include "ir/error.h"

namespace thalweg::codegen {
namespace {

using fmt::format;

bool is_operation(const Combiner& combiner, Op op) {
    return combiner.result ==
           combine(*combiner_of(op, combiner.left[0].scalar()), combiner.left, combiner.right);
}

const NativeAtomic* native_atomic(const DeviceDialect& device, const Combiner& combiner) {
    const Scalar type = combiner.left[0].scalar();
    const auto found = std::ranges::find_if(device.atomics, [&](const NativeAtomic& atomic) {
        const bool ignores_sign = is_signed(type) && atomic.op != Op::Min && atomic.op != Op::Max;
        return atomic.type == (ignores_sign ? unsigned_of(type) : type) && is_operation(combiner, atomic.op);
    });
    return found == device.atomics.end() ? nullptr : &*found;
}

// Statements that make `result` from `held` and `value`, all as they lie in memory.
std::string combination(Prelude& prelude, const Combiner& combiner, Scalar stored) {
    Identifiers identifiers;
    Writer out(prelude, identifiers);
    const auto operand = [&](const char* name) {
        out.line(
            format("const {} = {};", out.declare(prelude.type(stored), identifiers.of(Name(name))), name));
        return Exprs{cast(combiner.left[0].scalar(), variable(Name(name), stored))};
    };
    const Exprs held = operand("held");
    const Expr result = cast(stored, combine(combiner, held, operand("value"))[0]);
    const std::string text = out.expressions({Legaliser({}).value(result)})[0];
    return format("{}  const {} result = {};\n", out.text(), prelude.type(stored), text);
}

// An element of under four bytes is replaced with the word around it. An update that would change nothing
// counts as done at the moment when the word was seen.
std::string swapping_loop(Prelude& prelude, const Combiner& combiner, Scalar stored,
                          const std::string& space) {
    const int bytes = size_of(stored);
    const WordAtomics& atomics = prelude.dialect.device->words[bytes == 8 ? 1 : 0];
    const Scalar bits = unsigned_of(stored);
    return format(
        "\n  const u32 skipped = {skipped};\n"
        "  {space}{word}* const p = ({space}{word}*)(({space}char*)element - skipped);\n"
        "  for ({word} seen = {load};;) {{\n"
        "  const {type} held = {held};\n{combination}"
        "  const {word} wanted = (seen & ~(({word}){ones:#x}U << 8 * skipped)) | ({word}){result} << 8 * "
        "skipped;\n"
        "  if (wanted == seen) return;\n"
        "  const {word} found = {swap};\n"
        "  if (found == seen) return;\n"
        "  seen = found;\n  }}",
        fmt::arg("skipped", bytes < 4 ? "(u64)element & 3" : "0"), fmt::arg("space", space),
        fmt::arg("word", bytes == 8 ? "u64" : "u32"), fmt::arg("load", atomics.load),
        fmt::arg("type", prelude.type(stored)),
        fmt::arg("held", spell_bits(prelude, bits, stored, "seen >> 8 * skipped")),
        fmt::arg("combination", combination(prelude, combiner, stored)),
        fmt::arg("ones", ~uint64_t{0} >> (64 - (8 * bytes))),
        fmt::arg("result", spell_bits(prelude, stored, bits, "result")), fmt::arg("swap", atomics.swap));
}

std::string update(Prelude& prelude, const Combiner& combiner, Scalar stored, Space space) {
    const std::string qualifier = prelude.dialect.device->qualifier(space);
    if (is_complex(stored) && is_operation(combiner, Op::Add)) {
        return format("{0}(&element->re, value.re); {0}(&element->im, value.im);",
                      atomic_function(prelude, *combiner_of(Op::Add, real_part(stored)), space));
    }
    require(size_of(stored) <= 8, "an element is too wide for an atomic update");
    const NativeAtomic* native = native_atomic(*prelude.dialect.device, combiner);
    if (native == nullptr) return swapping_loop(prelude, combiner, stored, qualifier);
    const std::string start = format("{0}{1}* const p = ({0}{1}*)element; const {1} a = value; ", qualifier,
                                     prelude.type(native->type));
    if (native->condition.empty()) return start + native->statement;
    return format("{{ {}if ({}) {{ {} return; }} }}{}", start, native->condition, native->statement,
                  swapping_loop(prelude, combiner, stored, qualifier));
}

}  // namespace

bool is_atomic_update(const Tasklet& tasklet, const std::unordered_map<Name, Container>& containers) {
    const bool is_atomic = tasklet.combiner && std::ranges::any_of(tasklet.targets, [&](Expr target) {
                               const Space space = containers.at(target->name).space;
                               return space != Space::Register && space != Space::Stack;
                           });
    require(!is_atomic || tasklet.targets.size() == 1, "a tuple cannot be updated atomically");
    return is_atomic;
}

std::string atomic_function(Prelude& prelude, const Combiner& combiner, Space space) {
    const Scalar type = combiner.left[0].scalar();
    const Scalar stored = type == Scalar::Bool ? Scalar::U8 : type;
    // The name follows what the combiner does, since several may be called alike.
    const Expr result = combine(combiner, {variable(Name("left"), type)}, {variable(Name("right"), type)})[0];
    const std::string name =
        format("atomic_{}_{:x}{}", to_string(type), result->hash, space == Space::Shared ? "_shared" : "");
    const std::string parameters =
        format("{0}{1}* element, {1} value", prelude.dialect.device->qualifier(space), prelude.type(stored));
    return prelude.function({"void", name, parameters},
                            [&] { return update(prelude, combiner, stored, space); });
}

}  // namespace thalweg::codegen
