// Intrinsics, the C library's mathematical functions, and memset and memcpy.
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <cmath>

#include "frontends/llvm/callees.h"
#include "frontends/llvm/context.h"
#include "frontends/llvm/scratch.h"
#include "frontends/loops/formulas.h"

namespace thalweg::c {
namespace {

using llvm::Instruction;
using llvm::Value;
namespace intrinsics = llvm::Intrinsic;

// Whether the passes after this one might find the value to be a constant in some iteration, as when they
// peel the last few off a loop of known length.
class Foldability {
public:
    explicit Foldability(Context& context) : context_(context) {}

    bool operator()(const Value* value) {
        if (llvm::isa<llvm::Constant>(value) || !seen_.insert(value).second) return true;
        const auto* made = llvm::dyn_cast<Instruction>(value);
        if (made == nullptr) return context_.host.may_learn_constants;
        if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(made)) {
            const auto* table =
                llvm::dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(load->getPointerOperand()));
            if (table == nullptr || !table->isConstant()) return false;
        }
        if (llvm::isa<llvm::PHINode>(made) && context_.loops.isLoopHeader(made->getParent())) {
            constexpr unsigned most_unrolled_trips = 32;
            const llvm::Loop* const loop = context_.loops.getLoopFor(made->getParent());
            const unsigned trips = context_.evolution.getSmallConstantTripCount(loop);
            const bool may_be_known = trips > 0 || context_.host.may_learn_constants;
            if (!may_be_known || (!loop->isInnermost() && (trips == 0 || trips > most_unrolled_trips)))
                return false;
        }
        return llvm::all_of(made->operands(), [&](const Value* operand) { return (*this)(operand); });
    }

private:
    Context& context_;
    llvm::SmallPtrSet<const Value*, 16> seen_;
};

bool may_fold(Context& context, const Value* value) {
    return Foldability(context)(value);
}

[[noreturn]] void refuse_folding(const Context& context) {
    context.refuse(
        "Clang may work out an operation on constants for some iterations, and round it differently there");
}

// LLVM multiplies two constant factors on their own, and fuses three constants on any processor.
Expr multiply_add(Context& context, const llvm::CallInst& call, const Exprs& x) {
    const auto is_exact_factor = [](Expr factor) {
        int exponent = 0;
        return factor.is(ExprKind::Constant) && std::abs(std::frexp(factor->constant.real, &exponent)) == 0.5;
    };
    if (!is_exact_factor(x[0]) && !is_exact_factor(x[1]) && may_fold(context, call.getArgOperand(0)) &&
        may_fold(context, call.getArgOperand(1)) &&
        (context.host.fuses || may_fold(context, call.getArgOperand(2)))) {
        refuse_folding(context);
    }
    return context.host.fuses ? apply(Op::Fma, x) : x[0] * x[1] + x[2];
}

// As far as the code generator can tell, which sees one block at a time.
bool is_never_nan(const Value* value, const Instruction& user, int depth = 0) {
    constexpr int deepest = 6;
    if (const auto* given = llvm::dyn_cast<llvm::ConstantFP>(value)) return !given->isNaN();
    const auto* made = llvm::dyn_cast<Instruction>(value);
    if (made == nullptr || !share_block(*made, user) || depth == deepest) return false;
    const auto operand = [&](unsigned position) {
        return is_never_nan(made->getOperand(position), user, depth + 1);
    };
    if (llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(made)) return true;
    if (llvm::isa<llvm::FPExtInst, llvm::FPTruncInst, llvm::UnaryOperator>(made)) return operand(0);
    if (llvm::isa<llvm::SelectInst>(made)) return operand(1) && operand(2);
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(made);
    if (call == nullptr) return false;
    const intrinsics::ID id = call->getIntrinsicID();
    if (id == intrinsics::minnum || id == intrinsics::maxnum) return operand(0) || operand(1);
    return llvm::is_contained({intrinsics::fabs, intrinsics::copysign, intrinsics::floor, intrinsics::ceil,
                               intrinsics::trunc, intrinsics::round, intrinsics::rint, intrinsics::nearbyint},
                              id) &&
           operand(0);
}

// fmin and fmax, which of two zeros give the one that x86 code does.
Expr extreme_number(const llvm::CallInst& call, Op op, Expr a, Expr b) {
    if (call.hasNoNaNs()) return apply(op, {a, b});
    const auto beats = [&](Expr x, Expr y) { return op == Op::Min ? lt(x, y) : lt(y, x); };
    const bool is_number = is_never_nan(call.getArgOperand(1), call);
    return is_number ? select(beats(a, b), a, b) : select(beats(b, a) | ne(a, a), b, a);
}

Expr on_integers(intrinsics::ID id, const Exprs& x) {
    const Scalar type = x[0].scalar();
    const int bits = 8 * size_of(type);
    const auto as = [&](bool is_signed, size_t position) {
        return as_type(integer_type(bits, is_signed), x[position]);
    };
    switch (id) {
        case intrinsics::smin: return as_type(type, min(as(true, 0), as(true, 1)));
        case intrinsics::smax: return as_type(type, max(as(true, 0), as(true, 1)));
        case intrinsics::umin: return as_type(type, min(as(false, 0), as(false, 1)));
        case intrinsics::umax: return as_type(type, max(as(false, 0), as(false, 1)));
        case intrinsics::abs: return as_type(type, apply(Op::Abs, {as(true, 0)}));
        case intrinsics::usub_sat: return as_type(type, max(as(false, 0), as(false, 1)) - as(false, 1));
        case intrinsics::uadd_sat: return as_type(type, min(as(false, 0), ~as(false, 1)) + as(false, 1));
        case intrinsics::ctpop: return as_type(type, count_ones(as(false, 0)));
        case intrinsics::ctlz: return as_type(type, count_leading_zeros(as(false, 0)));
        case intrinsics::cttz: return as_type(type, count_trailing_zeros(as(false, 0)));
        case intrinsics::bswap: return as_type(type, swap_bytes(as(false, 0)));
        case intrinsics::fshl:
        case intrinsics::fshr: {
            const Expr width = integer(as(false, 2).type(), bits);
            const Expr count = as(false, 2) & integer(width.type(), bits - 1);
            const Expr left = id == intrinsics::fshl ? count : width - count;
            return as_type(
                type, apply(Op::Shl, {as(false, 0), left}) | apply(Op::Shr, {as(false, 1), width - left}));
        }
        default: return {};
    }
}

Expr on_floats(Context& context, const llvm::CallInst& call, const Exprs& x) {
    switch (call.getIntrinsicID()) {
        case intrinsics::fmuladd: return multiply_add(context, call, x);
        case intrinsics::arithmetic_fence: return x[0];
        case intrinsics::fma: return apply(Op::Fma, x);
        case intrinsics::fabs: return apply(Op::Abs, x);
        case intrinsics::nearbyint: return apply(Op::Rint, x);
        case intrinsics::minnum: return extreme_number(call, Op::Min, x[0], x[1]);
        case intrinsics::maxnum: return extreme_number(call, Op::Max, x[0], x[1]);
        case intrinsics::round: return round_half_away(x[0]);
        case intrinsics::roundeven: return apply(Op::Rint, x);
        default: return {};
    }
}

bool rounds_to_integer(llvm::StringRef name) {
    return llvm::is_contained({"lround", "llround", "lrint", "llrint"}, name);
}

// LLVM's list of them lacks a few.
bool is_library_function(const Context& context, const llvm::CallInst& call) {
    const llvm::Function& callee = *call.getCalledFunction();
    if (!callee.isDeclaration() || call.isNoBuiltin()) return false;
    if (llvm::LibFunc known{}; context.host.library.getLibFunc(call, known))
        return context.host.library.has(known);
    if (call.arg_size() != 1 || !call.doesNotThrow()) return false;
    const llvm::Type* const given = call.getArgOperand(0)->getType();
    llvm::StringRef name = callee.getName();
    if (!given->isDoubleTy() && !(given->isFloatTy() && name.consume_back("f"))) return false;
    return name == "erfc" ? call.getType() == given
                          : rounds_to_integer(name) && call.getType()->isIntegerTy(64);
}

// Such as "exp" for exp, expf or llvm.exp. It is empty for the user's own functions.
llvm::StringRef library_name(const Context& context, const llvm::CallInst& call) {
    if (call.getIntrinsicID() != intrinsics::not_intrinsic)
        return intrinsics::getBaseName(call.getIntrinsicID()).drop_front(sizeof "llvm");
    if (call.arg_empty() || !is_library_function(context, call)) return {};
    return call.getCalledFunction()->getName().drop_back(call.getArgOperand(0)->getType()->isFloatTy() ? 1
                                                                                                       : 0);
}

// glibc's leave errno alone.
Expr to_nearest_integer(Context& context, const llvm::CallInst& call, llvm::StringRef name) {
    if (!rounds_to_integer(name)) return {};
    const Expr x = context.value(call.getArgOperand(0));
    return cast(context.type_of(call.getType()),
                name.ends_with("round") ? round_half_away(x) : apply(Op::Rint, {x}));
}

// Clang multiplies complex numbers itself, and calls these if both parts come out as NaN. Elsewhere than on
// x86, they fuse their own products.
Expr complex_product(Context& context, const llvm::CallInst& call) {
    const llvm::Function& callee = *call.getCalledFunction();
    if (!llvm::is_contained({"__muldc3", "__mulsc3"}, callee.getName()) || call.arg_size() != 4 ||
        !callee.getParent()->getTargetTriple().isX86())
        return {};
    const auto part = [&](unsigned position) { return context.value(call.getArgOperand(position)); };
    const Exprs x{part(0), part(1), part(2), part(3)};
    return careful_complex_product(x[0], x[1], x[2], x[3]);
}

std::optional<Op> library_operation(llvm::StringRef name) {
    if (name == "fmod") return Op::Rem;
    // glibc's calls that on the two parts.
    if (name == "cabs") return Op::Hypot;
    const std::optional<Op> op = parse_op(name);
    return op && *op >= Op::Sqrt && *op <= Op::Erfc && *op != Op::NextAfter ? op : std::nullopt;
}

Expr library_call(Context& context, const llvm::CallInst& call, Op op, const Exprs& x) {
    // Floats are folded through doubles, and pow is rewritten for some constants.
    const auto is_late = [&](const Value* argument) {
        return !llvm::isa<llvm::Constant>(argument) && may_fold(context, argument);
    };
    const bool may_differ = op == Op::Pow || (info(op).elementary && x[0].scalar() == Scalar::F32);
    if (may_differ && !call.hasApproxFunc() && llvm::any_of(call.args(), is_late)) refuse_folding(context);
    if (info(op).elementary && !call.hasApproxFunc()) context.result.lifted.function.exactmath = true;
    // A call is for one element, where other operations may be for a vector of them.
    constexpr int64_t elements_in_vector = 8;
    context.count(info(op).cost * (info(op).elementary || !call.onlyReadsMemory() ? elements_in_vector : 1));
    const Expr result = context.b.let(apply(op, x));
    if (!call.onlyReadsMemory()) context.math_errors.note(context.b, context.domain, op, x, result);
    return result;
}

}  // namespace

Expr lift_call(Context& context, llvm::CallInst& call) {
    if (auto* bulk = llvm::dyn_cast<llvm::MemIntrinsic>(&call)) {
        lift_bulk(context, *bulk);
        return {};
    }
    const intrinsics::ID id = call.getIntrinsicID();
    if (call.isLifetimeStartOrEnd()) {
        lift_lifetime(context, call);
        return {};
    }
    if (id == intrinsics::assume || id == intrinsics::experimental_noalias_scope_decl ||
        id == intrinsics::prefetch)
        return {};
    if (call.getCalledFunction() == nullptr)
        context.refuse(call.isInlineAsm() ? "it has inline assembly"
                                          : "it calls a function through a pointer");
    const llvm::StringRef name = library_name(context, call);
    if (const Expr nearest = to_nearest_integer(context, call, name)) return nearest;
    if (const Expr product = complex_product(context, call)) return product;
    const std::optional<Op> op = library_operation(name);
    const auto is_number = [](const Value* value) {
        return value->getType()->isFloatingPointTy() || value->getType()->isIntegerTy();
    };
    if ((op || id != intrinsics::not_intrinsic) && !call.arg_empty() &&
        llvm::all_of(call.args(), is_number)) {
        Exprs x;
        for (Value* argument : call.args()) x.push_back(context.value(argument));
        if (op) return library_call(context, call, *op, x);
        const Expr value = is_float(x[0].scalar())     ? on_floats(context, call, x)
                           : is_integer(x[0].scalar()) ? on_integers(id, x)
                                                       : Expr();
        if (value) return value;
    }
    const llvm::Function& callee = *call.getCalledFunction();
    if (manages_scratch(call))
        context.refuse("it allocates memory that one iteration does not simply free again");
    const char* const advice = id != intrinsics::not_intrinsic ? ""
                               : callee.isDeclaration() ? ", whose body is not in this file; -flto may help"
                                                        : ", which cannot be lifted with it";
    context.refuse("it calls " + llvm::demangle(callee.getName()) + advice);
}

}  // namespace thalweg::c
