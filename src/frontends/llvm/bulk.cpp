// memset, memcpy and memmove. Clang makes these of plain loops and of copies of structs, so they become
// those again.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontends/llvm/context.h"

namespace thalweg::c {
namespace {

using llvm::Value;

constexpr int64_t most_unrolled_elements = 8;
constexpr size_t most_objects = 32;

// The invariant pointers that it may come from, each with the number of tables on the way.
using Family = llvm::SmallSetVector<std::pair<const Value*, int>, 4>;

Family family_of(const Outline& outline, const Value* pointer) {
    Family open;
    Family found;
    open.insert({pointer, 0});
    for (size_t i = 0; i < open.size() && i < most_objects; i++) {
        const int depth = open[i].second;
        llvm::SmallVector<const Value*> objects;
        llvm::getUnderlyingObjects(open[i].first, objects, nullptr, 0);
        for (const Value* object : objects) {
            found.insert({object, depth});
            const auto* load = llvm::dyn_cast<llvm::LoadInst>(object);
            if (load != nullptr && !outline.is_invariant(load))
                open.insert({load->getPointerOperand(), depth + 1});
        }
    }
    return found;
}

// The type that the loops otherwise use this memory as, or nothing.
std::optional<Scalar> element_type(Context& context, const Value* pointer) {
    const Family family = family_of(context.outline, pointer);
    const auto is_kin = [&](const auto& member) { return family.contains(member); };
    for (llvm::Instruction& other : llvm::instructions(*context.outline.function)) {
        const Value* const address = llvm::getLoadStorePointerOperand(&other);
        if (address != nullptr && !context.outline.is_invariant(&other) &&
            llvm::any_of(family_of(context.outline, address), is_kin))
            return context.type_of(llvm::getLoadStoreType(&other));
    }
    return std::nullopt;
}

Scalar type_for(Context& context, const llvm::MemIntrinsic& call) {
    const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&call);
    std::optional<Scalar> known = element_type(context, call.getDest());
    if (!known && copy != nullptr) known = element_type(context, copy->getSource());
    if (known) return *known;
    const auto* length = llvm::dyn_cast<llvm::ConstantInt>(call.getLength());
    if (length == nullptr) return Scalar::U8;
    llvm::Align alignment = llvm::commonAlignment(std::min(call.getDestAlign().valueOrOne(), llvm::Align(8)),
                                                  length->getZExtValue());
    if (copy != nullptr) alignment = std::min(alignment, copy->getSourceAlign().valueOrOne());
    return integer_type(8 * alignment.value(), alignment >= 4);
}

// Null unless it is a whole number.
Expr elements_in(Context& context, Expr bytes, int size) {
    Linear form = Linear::of(bytes);
    const auto divide = [&](int64_t& number) { return std::exchange(number, number / size) % size == 0; };
    if (divide(form.offset) &&
        llvm::all_of(form.terms, [&](Linear::Term& term) { return divide(term.coefficient); }))
        return form.expr();
    const Facts& facts = context.assumptions.facts;
    return context.domain.ensure(facts.simplify(eq(bytes % size, 0))) ? facts.simplify(bytes / size) : Expr();
}

// Whether the last element must be moved first.
bool goes_backward(Context& context, const Address& target, const Address& source) {
    if (target.root != source.root || target.path.size() != source.path.size()) return false;
    const Linear ahead = Linear::of(source.bytes - target.bytes);
    const bool is_behind = (ahead.terms.empty() ? ahead.offset : ahead.terms.back().coefficient) < 0;
    for (const bool backward : {is_behind, !is_behind}) {
        if (context.domain.ensure(backward ? le(ahead.expr(), 0) : le(0, ahead.expr()))) return backward;
    }
    context.refuse("it calls memmove in a direction that is not known before it runs");
}

struct Transfer {
    Scalar type;
    Expr count;
    Address target;
    std::optional<Address> source;
    Expr filler;
    bool may_overlap;
};

void emit(Context& context, const Transfer& transfer) {
    const auto element = [&](Address start, Expr i, bool writes) {
        start.bytes = Linear::of(start.bytes + (i * size_of(transfer.type))).expr();
        return context.access(start, transfer.type, writes);
    };
    const auto value = [&](Expr i) {
        return transfer.source ? context.b.let(element(*transfer.source, i, false)) : transfer.filler;
    };
    if (const auto count = as_integer(transfer.count); count && *count <= most_unrolled_elements) {
        Exprs values;
        for (int64_t i = 0; i < *count; i++) values.push_back(value(i));
        for (int64_t i = 0; i < *count; i++) context.b.store(element(transfer.target, i, true), values[i]);
        return;
    }
    const bool backward = transfer.may_overlap && goes_backward(context, transfer.target, *transfer.source);
    const Domain outer = context.domain;
    context.b.loop(0, transfer.count, [&](Expr i) {
        context.domain = outer.inside({i, 0, transfer.count});
        const Expr position = backward ? transfer.count - 1 - i : i;
        const Expr moved = value(position);
        context.b.store(element(transfer.target, position, true), moved);
    });
    context.domain = outer;
}

}  // namespace

void lift_bulk(Context& context, llvm::MemIntrinsic& call) {
    if (call.isVolatile()) context.refuse("it uses volatile memory");
    const Scalar type = type_for(context, call);
    const int size = size_of(type);
    const Expr bytes = exact(context, evolution_of(context, call.getLength()), false);
    const Expr count = bytes ? elements_in(context, bytes, size) : Expr();
    if (!count) context.refuse("it copies or fills parts of elements");
    const Choices targets = choices_of(context, call.getDest());
    if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&call)) {
        const Choices sources = choices_of(context, copy->getSource());
        for_each_choice(context, targets, [&](const Address& target) {
            for_each_choice(context, sources, [&](const Address& source) {
                emit(context, {type, count, target, source, {}, llvm::isa<llvm::MemMoveInst>(call)});
            });
        });
        return;
    }
    const auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&call);
    if (fill == nullptr) context.refuse("it fills memory with a pattern");
    const Expr word =
        cast(Scalar::U64, context.value(fill->getValue())) * integer(Scalar::U64, 0x0101010101010101);
    const Expr filler = apply(Op::Bitcast, {cast(integer_type(8 * size, false), word)}, type);
    for_each_choice(context, targets,
                    [&](const Address& target) { emit(context, {type, count, target, {}, filler, false}); });
}

}  // namespace thalweg::c
