#include "frontends/llvm/lift.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Operator.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include <bit>
#include <limits>
#include <unordered_set>

#include "analysis/nests.h"
#include "frontends/llvm/apart.h"
#include "frontends/llvm/context.h"
#include "frontends/llvm/names.h"
#include "frontends/llvm/reshape.h"
#include "frontends/loops/arrays.h"
#include "frontends/loops/counters.h"
#include "frontends/loops/deferral.h"
#include "frontends/loops/flat_loops.h"
#include "frontends/loops/unbounded.h"
#include "ir/error.h"
#include "passes/passes.h"
#include "passes/row_tables.h"

namespace thalweg::c {
namespace {

using llvm::Value;

Expr lift_constant(const Context& context, const llvm::Constant& source) {
    const Scalar type = context.type_of(source.getType());
    if (const auto* whole = llvm::dyn_cast<llvm::ConstantInt>(&source))
        return integer(type, whole->getSExtValue());
    if (llvm::isa<llvm::UndefValue>(source)) return integer(type, 0);
    const auto* real = llvm::dyn_cast<llvm::ConstantFP>(&source);
    if (real == nullptr || real->getValue().isSignaling()) return {};
    return constant(Constant::of_real(type, real->getValue().convertToDouble()));
}

Lifting::Output lift_output(Context& context, Value* source) {
    if (context.outline.is_invariant(source)) return {source};
    const bool is_pointer = source->getType()->isPointerTy() && !context.outline.follows_pointers;
    const Choices choices =
        is_pointer ? choices_of(context, source) : Choices{{{}, {0, context.value(source), {}}}};
    const Address& address = choices[0].address;
    if (choices.size() > 1 || !address.path.empty())
        throw UnknownPointer("a pointer that it loads or chooses is used afterwards", context.b.location);
    std::vector<Container>& results = context.result.lifted.function.results;
    results.push_back({context.names.fresh("result"), address.bytes.type(), {}, {}, Space::Register});
    context.b.store(results.back()(), address.bytes);
    return {is_pointer ? context.result.roots[address.root] : nullptr, results.size() - 1};
}

// The loops as written may stop before they reach any of them.
void doubt_accesses(Memory& memory) {
    for (MemoryAccess& access : memory.accesses) access.domain = access.domain.uncertain();
    for (TableClaim& claim : memory.claims) claim.domain = claim.domain.uncertain();
}

// Whether data say how long a loop runs, and no array's size limits that.
bool may_run_on(const Block& body, const Context& context) {
    std::unordered_set<Expr> indices;
    const auto is_datum = [&](Expr part) {
        return part.is(ExprKind::Variable) && !context.assumptions.is_fixed(part) && !indices.contains(part);
    };
    bool found = has<While>(body);
    walk(body, [&](const Stmt& stmt) {
        if (const auto* loop = stmt.as<Loop>()) indices.insert(loop->index);
    });
    walk(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || !contains(loop->end - loop->begin, is_datum)) return;
        found = found || std::ranges::none_of(context.memory.accesses, [&](const MemoryAccess& access) {
                    return contains(access.address.bytes, loop->index);
                });
    });
    return found;
}

void pass_addresses(Context& context) {
    Lifted& lifted = context.result.lifted;
    for (size_t i = 0; i < context.memory.roots.size(); i++) {
        const Root& root = context.memory.roots[i];
        if (root.birth) context.result.roots[i] = llvm::PoisonValue::get(context.result.roots[i]->getType());
        if (!root.address) continue;
        if (root.birth)
            context.refuse("it chooses among pointers into an array or a struct that it declares");
        lifted.function.scalars.push_back(root.address);
        lifted.addresses.emplace_back(i, root.address);
    }
}

}  // namespace

Context::Context(Outline& lifted, const Host& user)
    : outline(lifted),
      host(user),
      dominators(*lifted.function),
      loops(dominators),
      assumption_cache(*lifted.function),
      evolution(*lifted.function, user.library, assumption_cache, dominators, loops) {
    const std::vector<llvm::Loop*> outermost = loops.getTopLevelLoops();
    for (llvm::Loop* each : outermost)
        llvm::simplifyLoop(each, &dominators, &loops, nullptr, nullptr, nullptr, false);
    for (llvm::Loop* each : loops) llvm::formLCSSARecursively(*each, dominators, &loops, nullptr);
    close_counters(lifted, loops, evolution);
    result.lifted.work = 0;
    memory.have_different_types = [this](const MemoryAccess& a, const MemoryAccess& other) {
        return have_different_types(typed_places[a.place], typed_places[other.place], host.library);
    };
}

void Context::refuse(const std::string& reason) const {
    throw UserError(reason, b.location);
}

Scalar Context::type_of(const llvm::Type* type) const {
    if (type->isFloatTy()) return Scalar::F32;
    if (type->isDoubleTy()) return Scalar::F64;
    const unsigned bits = type->isIntegerTy() ? type->getIntegerBitWidth() : 0;
    if (bits == 1) return Scalar::Bool;
    if (bits >= 8 && bits <= 64 && std::has_single_bit(bits)) return integer_type(bits, bits >= 32);
    if (type->isPointerTy()) {
        if (!outline.follows_pointers)
            throw UnknownPointer("it stores pointers, or chooses among them", b.location);
        if (type->getPointerAddressSpace() != 0) refuse("it uses another address space");
        return Scalar::I64;
    }
    if (type->isVectorTy()) refuse("it has vectors of its own");
    std::string text;
    llvm::raw_string_ostream(text) << *type;
    refuse("it computes with the type " + text);
}

bool Context::has_value(const llvm::Instruction& made) const {
    return !made.getType()->isPointerTy() ||
           (outline.follows_pointers && !llvm::isa<llvm::GetElementPtrInst>(made));
}

Expr Context::value(Value* source) {
    if (source->getType()->isPointerTy() && type_of(source->getType()) == Scalar::I64)
        return address_value(*this, source);
    if (const auto* given = llvm::dyn_cast<llvm::Constant>(source)) {
        if (const Expr known = lift_constant(*this, *given)) return known;
    }
    if (outline.is_invariant(source)) {
        const Scalar type = type_of(source->getType());
        return type == Scalar::Bool ? lift_invariant_condition(*this, source) : cast(type, scalar(source));
    }
    const Expr found = values.lookup(source);
    if (!found) type_of(source->getType());
    require(static_cast<bool>(found), "a value is used before it is lifted");
    return found;
}

Expr Context::scalar(Value* source) {
    const auto known = std::ranges::find(result.scalars, source);
    if (known != result.scalars.end()) return assumptions.scalars()[known - result.scalars.begin()];
    const Scalar type = type_of(source->getType());
    const Expr named = variable(names.fresh(name_of(outline, source, is_integer(type) ? "n" : "x")),
                                is_integer(type) ? Scalar::I64 : type);
    result.scalars.push_back(source);
    assumptions.add_scalar(named);
    if (is_integer(type) && type != Scalar::I64) {
        const int64_t count = int64_t{1} << (8 * size_of(type));
        const int64_t least = is_signed(type) ? -count / 2 : 0;
        assumptions.assume(le(least, named) & lt(named, least + count));
    }
    return named;
}

Expr Context::access(const Address& address, Scalar type, bool writes) {
    if (type == Scalar::Bool) refuse("it keeps single bits in memory");
    count(1);
    memory.accesses.push_back({load(names.fresh("place"), type), address, writes, domain, b.location});
    typed_places[memory.accesses.back().place] = load_or_store;
    return memory.accesses.back().place;
}

void Context::count(int64_t operations) {
    // An operation takes several times longer where Clang cannot put it in a vector.
    constexpr int64_t without_vectors = 4;
    const auto is_chain = [](const llvm::PHINode& phi) {
        return phi.getType()->isFloatingPointTy() &&
               llvm::none_of(phi.incoming_values(), [](const Value* next) {
                   return llvm::isa<llvm::Instruction>(next) && llvm::isa<llvm::FPMathOperator>(next) &&
                          llvm::cast<llvm::Instruction>(next)->hasAllowReassoc();
               });
    };
    if (loop != nullptr && (!iterations.contains(loop) || llvm::any_of(loop->getHeader()->phis(), is_chain)))
        operations *= without_vectors;
    result.lifted.work = Linear::of(result.lifted.work + domain.volume() * operations).expr();
}

Expr as_type(Scalar type, Expr value) {
    while (value.is(Op::Cast) && value.operand(0).scalar() <= Scalar::U64 && is_integer(value.scalar()) &&
           size_of(type) <= size_of(value.scalar())) {
        value = value.operand(0);
    }
    return cast(type, value);
}

Scalar integer_type(unsigned bits, bool is_signed) {
    const auto first = static_cast<int>(is_signed ? Scalar::I8 : Scalar::U8);
    return static_cast<Scalar>(first + std::countr_zero(bits / 8));
}

Lifting lift(Outline& outline, const Host& host, Location location) {
    Context context(outline, host);
    context.b.location = location;
    Lifted& lifted = context.result.lifted;
    lifted.function.name = Name("loops");
    lifted.function.location = location;
    for (const auto& [source, holds] : outline.assumed) {
        const Expr condition = context.value(source);
        if (!context.assumptions.assume(holds ? condition : ~condition))
            context.refuse("its loops never all run");
    }
    lift_control(context, [&] {
        for (const llvm::Instruction& holder : *outline.finish) {
            if (llvm::isa<llvm::FreezeInst>(holder))
                context.result.outputs.push_back(lift_output(context, holder.getOperand(0)));
        }
    });
    lifted.function.body =
        split_flat_loops(context.b.finish(), context.memory, context.assumptions, context.names);
    equate_row_lengths(context.memory, context.assumptions);
    if (context.first_check) doubt_accesses(context.memory);
    const Accesses unbounded = recover_arrays(lifted, context.memory, context.assumptions, context.names);
    // Iterations run that the source would never reach, so they must be harmless whatever the data are.
    if (context.first_check && (!unbounded.empty() || may_run_on(lifted.function.body, context)))
        throw UserError("it may throw or abort, and that cannot be ruled out before it runs",
                        *context.first_check);
    if (!unbounded.empty() && !outline.cells.empty())
        context.refuse("it swaps arrays, and reads at addresses that come from data");
    context.math_errors.finish(lifted, context.assumptions, context.names);
    lifted.function.scalars = context.assumptions.scalars();
    check_unbounded_reads(lifted, unbounded, context.memory, context.assumptions, context.names);
    pass_addresses(context);
    const auto is_scattered = [](const ArrayParameter& array) { return has_scattered_rows(array.container); };
    if (std::ranges::any_of(lifted.function.arrays, is_scattered))
        lifted.function.scalars.push_back(row_gap());
    // The gate has no values for those, nor for the results of scans.
    context.result.scalars.resize(
        lifted.function.scalars.size(),
        llvm::ConstantInt::get(llvm::Type::getInt64Ty(outline.function->getContext()), 0));
    std::ranges::copy(context.assumptions.guards(),
                      std::inserter(lifted.function.guards, lifted.function.guards.begin()));
    lifted.function.fastmath = !context.rounds_strictly;
    lifted.tests = context.assumptions.tests();
    // Addresses were lifted from their closed forms, which leaves their instructions unused.
    PassContext passes;
    lifted.function = remove_dead_code(lifted.function, passes);
    lifted.function = unroll_turns(lifted.function, context.memory, context.names);
    lifted.function.body = restore_counters(lifted.function.body);
    if (has<Check>(lifted.function.body)) defer_writes(lifted, context.names);
    return std::move(context.result);
}

}  // namespace thalweg::c
