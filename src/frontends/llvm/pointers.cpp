// Where pointers point: at an offset from an invariant pointer or from a row that a table leads to, or at
// one of several such places.
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CaptureTracking.h>
#include <llvm/Analysis/PostDominators.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/GlobalVariable.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "frontends/llvm/apart.h"
#include "frontends/llvm/context.h"
#include "frontends/llvm/names.h"

namespace thalweg::c {
namespace {

using llvm::SCEV;
using llvm::Value;

constexpr size_t most_choices = 8;
constexpr int deepest_pointer = 12;
constexpr unsigned most_uses = 4000;  // of a variable, whose loops may have been unrolled

[[noreturn]] void refuse_unknown(const Context& context) {
    throw UnknownPointer("it follows a pointer that changes in ways that are not known before it runs",
                         context.b.location);
}

Value* base_of(Context& context, const SCEV* pointer) {
    const auto* base = llvm::dyn_cast<llvm::SCEVUnknown>(context.evolution.getPointerBase(pointer));
    return base != nullptr ? base->getValue() : nullptr;
}

// Whether the loops load pointers through this invariant one, or through a table that it came from.
bool is_table(Context& context, Value* pointer, int depth = 0) {
    if (!context.tables) {
        context.tables.emplace();
        for (llvm::Instruction& load : llvm::instructions(*context.outline.function)) {
            if (!llvm::isa<llvm::LoadInst>(load) || !load.getType()->isPointerTy() ||
                context.outline.is_invariant(&load))
                continue;
            llvm::SmallVector<const Value*> objects;
            llvm::getUnderlyingObjects(load.getOperand(0), objects, nullptr, 0);
            context.tables->insert_range(objects);
        }
    }
    if (pointer == nullptr || context.tables->empty() || depth > deepest_pointer) return false;
    Value* const origin = context.outline.origin_of(pointer);
    return context.tables->contains(pointer) ||
           (origin != nullptr && is_table(context, llvm::getUnderlyingObject(origin, 0), depth + 1));
}

int64_t object_bytes(const Outline& outline, const Value* pointer) {
    const llvm::DataLayout& layout = outline.function->getDataLayout();
    if (const auto* argument = llvm::dyn_cast<llvm::Argument>(pointer))
        pointer = outline.inputs[argument->getArgNo()];
    std::optional<llvm::TypeSize> bytes;
    if (const auto* local = llvm::dyn_cast<llvm::AllocaInst>(pointer))
        bytes = local->getAllocationSize(layout);
    const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(pointer);
    if (global != nullptr && !global->isDeclarationForLinker() && !global->isInterposable())
        bytes = layout.getTypeAllocSize(global->getValueType());
    return bytes && bytes->isFixed() && bytes->getFixedValue() < max_extent
               ? static_cast<int64_t>(bytes->getFixedValue())
               : 0;
}

size_t root_for(Context& context, Value* pointer) {
    if (pointer->getType()->getPointerAddressSpace() != 0) context.refuse("it uses another address space");
    std::vector<Value*>& roots = context.result.roots;
    const size_t position = std::ranges::find(roots, pointer) - roots.begin();
    if (position == roots.size()) {
        roots.push_back(pointer);
        context.memory.roots.push_back({name_of(context.outline, pointer, "array"),
                                        object_bytes(context.outline, pointer),
                                        {},
                                        starts_allocation(context.outline, pointer)});
    }
    return position;
}

void claim(Context& context, const Choices& entries, Entry entry, Value* expected) {
    if (expected->getType()->isPointerTy()) {
        Value*& number = context.expanded[context.evolution.getUnknown(expected)];
        if (number == nullptr) {
            number = new llvm::PtrToIntInst(expected, llvm::Type::getInt64Ty(expected->getContext()), "",
                                            context.outline.prologue_end->getTerminator()->getIterator());
        }
        expected = number;
    }
    for (const auto& [condition, address] : entries) {
        const auto is_same = [&](const TableClaim& other) {
            return other.address == address && other.entry == entry &&
                   other.expected == context.scalar(expected) &&
                   context.assumptions.is_fixed(address.bytes) && address.path.empty();
        };
        if (std::ranges::any_of(context.memory.claims, is_same)) continue;
        context.memory.claims.push_back(
            {address, is_true(condition) ? context.domain : context.domain.where(condition), entry,
             context.scalar(expected), context.b.location});
    }
}

class Resolver {
public:
    explicit Resolver(Context& context) : context_(context), evolution_(context.evolution) {}

    Choices choices(Value* pointer) { return in_turns(at(evolution_of(context_, pointer))); }

private:
    Choices in_turns(const Choices& found) {
        return by_turns(found, context_.domain, context_.assumptions.facts, context_.memory).value_or(found);
    }

    Choices at(const SCEV* place) {
        Value* const base = base_of(context_, place);
        if (base == nullptr || ++depth_ > deepest_pointer) refuse_unknown(context_);
        auto* const choice = context_.outline.is_invariant(base) ? chosen_subscript(place)
                                                                 : llvm::dyn_cast<llvm::SelectInst>(base);
        Choices found = choice != nullptr ? either(*choice, place) : starts(base);
        depth_--;
        if (choice != nullptr) return found;
        const Expr bytes = congruent(context_, evolution_.removePointerBase(place));
        if (!bytes) throw UnknownPointer("a subscript is too intricate", context_.b.location);
        for (Choice& one : found) one.address.bytes = Linear::of(one.address.bytes + bytes).expr();
        return found;
    }

    // As one subscript, solid[k] ? here : there would hide the axes that both move along.
    llvm::SelectInst* chosen_subscript(const SCEV* place) {
        llvm::SmallSetVector<llvm::SelectInst*, 2> found;
        llvm::SCEVExprContains(place, [&](const SCEV* part) {
            const auto* unknown = llvm::dyn_cast<llvm::SCEVUnknown>(part);
            auto* const choice =
                unknown != nullptr ? llvm::dyn_cast<llvm::SelectInst>(unknown->getValue()) : nullptr;
            if (choice != nullptr && !follows_indices(context_, choice)) found.insert(choice);
            return false;
        });
        if (found.size() != 1 || context_.loops.getLoopFor(found[0]->getParent()) != context_.loop)
            return nullptr;
        const auto moves = [&](unsigned arm) {
            Value* const subscript = found[0]->getOperand(arm);
            return follows_indices(context_, subscript) && !context_.outline.is_invariant(subscript);
        };
        return moves(1) && moves(2) ? found[0] : nullptr;
    }

    static Choices loaded(Choices entries) {
        for (Choice& entry : entries) entry.address.path.push_back(std::exchange(entry.address.bytes, 0));
        return entries;
    }

    Choices starts(Value* base) {
        if (context_.outline.is_invariant(base)) {
            // a[0] is a row like the others, though LLVM or the gate has loaded it early.
            Value* const origin = context_.outline.origin_of(base);
            if (origin == nullptr || context_.outline.follows_pointers ||
                !is_table(context_, llvm::getUnderlyingObject(origin, 0)))
                return {{boolean(true), {root_for(context_, base), 0, {}}}};
            const Choices entries = at(evolution_.getSCEV(origin));
            if (!llvm::is_contained(context_.outline.hoisted, base))
                claim(context_, entries, Entry::Word, base);
            return loaded(entries);
        }
        const SCEV* const source = source_of(base);
        if (source == nullptr) refuse_unknown(context_);
        return loaded(at(source));
    }

    // LLVM may choose the array and the subscript apart.
    Choices either(llvm::SelectInst& choice, const SCEV* place) {
        const Expr condition = context_.value(choice.getCondition());
        Choices found;
        for (const bool holds : {true, false}) {
            llvm::ValueToSCEVMapTy arms;
            llvm::SCEVExprContains(place, [&](const SCEV* part) {
                const auto* unknown = llvm::dyn_cast<llvm::SCEVUnknown>(part);
                auto* const other =
                    unknown != nullptr ? llvm::dyn_cast<llvm::SelectInst>(unknown->getValue()) : nullptr;
                if (other != nullptr && other->getCondition() == choice.getCondition())
                    arms[other] = evolution_of(context_, other->getOperand(holds ? 1 : 2));
                return false;
            });
            for (Choice& one : at(llvm::SCEVParameterRewriter::rewrite(place, evolution_, arms))) {
                one.condition = (holds ? condition : ~condition) & one.condition;
                found.push_back(one);
            }
        }
        if (found.size() > most_choices) refuse_unknown(context_);
        // A branch in the innermost loop would cost more than lifting that loop alone.
        const llvm::Loop* const home = context_.loops.getLoopFor(choice.getParent());
        if (home != context_.loop &&
            !by_turns(found, context_.domain, context_.assumptions.facts, context_.memory))
            refuse_unknown(context_);
        return found;
    }

    // The place in a table that holds the pointer, or null. LLVM keeps a[i + 1] for the next iteration's
    // a[i].
    const SCEV* source_of(Value* pointer) {
        if (context_.outline.is_invariant(pointer)) return nullptr;
        if (auto* load = llvm::dyn_cast<llvm::LoadInst>(pointer))
            return evolution_of(context_, load->getPointerOperand());
        auto* const phi = llvm::dyn_cast<llvm::PHINode>(pointer);
        if (phi == nullptr || !open_.insert(phi).second) return nullptr;
        const SCEV* const found =
            context_.loops.isLoopHeader(phi->getParent()) ? carried(*phi) : joined(*phi);
        open_.erase(phi);
        return found;
    }

    const SCEV* joined(llvm::PHINode& phi) {
        const SCEV* const first = source_of(phi.getIncomingValue(0));
        const auto is_same = [&](Value* other) { return source_of(other) == first; };
        return llvm::all_of(llvm::drop_begin(phi.incoming_values()), is_same) ? first : nullptr;
    }

    const SCEV* carried(llvm::PHINode& phi) {
        const llvm::Loop* const loop = context_.loops.getLoopFor(phi.getParent());
        const SCEV* source = loop->contains(context_.loop)
                                 ? source_of(phi.getIncomingValueForBlock(loop->getLoopLatch()))
                                 : nullptr;
        if (source == nullptr) return nullptr;
        const SCEV* first = source;
        if (const auto* steps = llvm::dyn_cast<llvm::SCEVAddRecExpr>(source);
            steps != nullptr && steps->getLoop() == loop && steps->isAffine()) {
            first =
                evolution_.getAddExpr(steps->getStart(), evolution_.getNegativeSCEV(steps->getOperand(1)));
            source = evolution_.getAddRecExpr(first, steps->getOperand(1), loop, SCEV::FlagAnyWrap);
        }
        if (!evolution_.isLoopInvariant(first, loop)) return nullptr;
        const Choices given = choices(phi.getIncomingValueForBlock(loop->getLoopPreheader()));
        return given == in_turns(loaded(at(first))) ? source : nullptr;
    }

    Context& context_;
    llvm::ScalarEvolution& evolution_;
    llvm::SmallPtrSet<const Value*, 4> open_;
    int depth_ = 0;
};

// An invariant or a pointer that has a value of its own, and the bytes from there.
std::pair<Value*, Expr> base_and_offset(Context& context, Value* pointer) {
    const SCEV* const place = evolution_of(context, pointer);
    Value* const base = base_of(context, place);
    auto* const step = llvm::dyn_cast<llvm::GetElementPtrInst>(pointer);
    if (base != nullptr && (base != step || context.outline.is_invariant(base))) {
        if (const Expr bytes = congruent(context, context.evolution.removePointerBase(place)))
            return {base, bytes};
    }
    if (step == nullptr || context.outline.is_invariant(step)) return {pointer, 0};
    llvm::SmallMapVector<Value*, llvm::APInt, 4> scales;
    llvm::APInt offset(64, 0);
    if (!step->collectOffset(step->getDataLayout(), 64, scales, offset))
        context.refuse("a subscript is too intricate");
    auto [start, bytes] = base_and_offset(context, step->getPointerOperand());
    for (const auto& [index, scale] : scales) {
        if (!index->getType()->isIntegerTy(64)) context.refuse("a subscript is too intricate");
        bytes = bytes + (context.value(index) * scale.getSExtValue());
    }
    return {start, Linear::of(bytes + offset.getSExtValue()).expr()};
}

// Whether the user's function may store or pass on the address, other than in the region or after a throw.
bool is_kept_outside(const Outline& outline, const Value& variable) {
    struct Tracker : llvm::CaptureTracker {
        const Outline* outline = nullptr;
        bool is_kept = false;

        void tooManyUses() override { is_kept = true; }
        Action captured(const llvm::Use* use, llvm::UseCaptureInfo /*info*/) override {
            const auto* user = llvm::cast<llvm::Instruction>(use->getUser());
            if (llvm::isa<llvm::ICmpInst>(user) || outline->originals.contains(user->getParent()) ||
                user->getParent()->isEHPad() || is_dead_end(user->getParent()))
                return Continue;
            is_kept = true;
            return Stop;
        }
    };
    Tracker tracker;
    tracker.outline = &outline;
    llvm::PointerMayBeCaptured(&variable, &tracker, most_uses);
    return tracker.is_kept || !outline.cells.empty();
}

// A variable of the loops' own has no span, so the entry would not see what else leads to it.
bool has_other_ways_in(const Outline& outline, const Value* variable) {
    const auto leads_to = [](const Value* pointer, const Value* object) {
        llvm::SmallVector<const Value*> objects;
        if (pointer->getType()->isPointerTy()) llvm::getUnderlyingObjects(pointer, objects, nullptr, 0);
        return llvm::is_contained(objects, object);
    };
    const auto* argument = llvm::dyn_cast<llvm::Argument>(variable);
    const Value* const own = argument != nullptr ? outline.inputs[argument->getArgNo()] : nullptr;
    const auto is_early = [&](const llvm::Instruction& made) {
        if (llvm::isa<llvm::IntToPtrInst>(made)) return true;
        if (llvm::isa<llvm::PtrToIntInst>(made) && leads_to(made.getOperand(0), variable)) {
            return !llvm::all_of(made.users(), [](const llvm::User* user) {
                return llvm::isa<llvm::ICmpInst, llvm::SubOperator>(user);
            });
        }
        const bool passes_it_on =
            llvm::isa<llvm::LoadInst, llvm::SelectInst, llvm::CallInst>(made) && outline.is_invariant(&made);
        return passes_it_on && llvm::any_of(made.operand_values(), [&](const Value* operand) {
                   return leads_to(operand, variable);
               });
    };
    if (llvm::any_of(llvm::instructions(*outline.function), is_early)) return true;
    // All uses of a callee's variable, or of scratch, are in the outline, which stores no pointer.
    if (own == nullptr)
        return !llvm::isa<llvm::Instruction>(variable) || !outline.is_invariant(variable) ||
               !outline.cells.empty();
    return is_kept_outside(outline, *own) || llvm::any_of(outline.inputs, [&](const Value* input) {
               return input != own && leads_to(input, own);
           });
}

// Whether the first step of a time loop takes this choice, and reaches all that any other step would.
bool is_first_turn(const Context& context, const Choice& choice) {
    if (!context.domain.is_box() || context.domain.loops().empty()) return false;
    const Domain::Counter& time = context.domain.loops()[0];
    const auto moves = [&](Expr part) { return contains(part, time.index); };
    return !moves(choice.address.bytes) && llvm::none_of(choice.address.path, moves) &&
           is_true(
               context.assumptions.facts.simplify(substitute(choice.condition, {{time.index, time.begin}})));
}

// The last one needs no test, unless that says where it can be.
void branch_over(Context& context, std::span<const Choice> choices,
                 const std::function<void(const Address&)>& emit) {
    Facts& facts = context.assumptions.facts;
    const Expr condition = facts.simplify(choices[0].condition);
    if (is_false(condition) && choices.size() > 1) return branch_over(context, choices.subspan(1), emit);
    const auto first = [&] {
        const Domain outer = context.domain;
        const Facts::Scope scope(facts);
        if (!condition.is(ExprKind::Constant)) {
            if (!is_first_turn(context, choices[0])) context.domain = outer.where(condition);
            facts.assume(condition);
        }
        emit(choices[0].address);
        context.domain = outer;
    };
    if (choices.size() == 1 || is_true(condition)) return first();
    context.b.branch(condition, first, [&] { branch_over(context, choices.subspan(1), emit); });
}

}  // namespace

Choices choices_of(Context& context, Value* pointer) {
    if (!context.outline.follows_pointers) return Resolver(context).choices(pointer);
    const auto [base, bytes] = base_and_offset(context, pointer);
    if (context.outline.is_invariant(base)) return {{boolean(true), {root_for(context, base), bytes}}};
    // Never null, which the loops may use as well.
    const size_t origin = root_for(context, llvm::PoisonValue::get(pointer->getType()));
    context.memory.roots[origin].name = "memory";
    context.result.lifted.origin = origin;
    return {{boolean(true), {origin, bytes, {}, address_value(context, base)}}};
}

Expr address_value(Context& context, Value* pointer) {
    const auto [base, bytes] = base_and_offset(context, pointer);
    if (llvm::isa<llvm::ConstantPointerNull, llvm::UndefValue>(base)) return bytes;
    const Expr start = context.outline.is_invariant(base)
                           ? address_of(context.memory.roots[root_for(context, base)], context.names)
                           : context.values.lookup(base);
    if (!start) refuse_unknown(context);
    return start + bytes;
}

void for_each_choice(Context& context, const Choices& choices,
                     const std::function<void(const Address&)>& emit) {
    // Only one of them runs.
    const Expr before = context.result.lifted.work;
    branch_over(context, choices, [&](const Address& address) {
        context.result.lifted.work = before;
        emit(address);
    });
}

Expr read_through(Context& context, Value* pointer, Scalar type) {
    const Choices choices = choices_of(context, pointer);
    if (choices.size() == 1) return context.access(choices[0].address, type, false);
    const Expr value = context.b.declare_register(type);
    for_each_choice(context, choices, [&](const Address& address) {
        context.b.store(value, context.b.let(context.access(address, type, false)));
    });
    return value;
}

void write_through(Context& context, Value* pointer, Expr value) {
    for_each_choice(context, choices_of(context, pointer), [&](const Address& address) {
        context.b.store(context.access(address, value.scalar(), true), value);
    });
}

bool lift_table_load(Context& context, llvm::LoadInst& load) {
    bool is_needless = !context.has_value(load);
    for (const Outline::Uniform& uniform : context.outline.uniform) {
        if (uniform.load != &load) continue;
        const Entry entry = uniform.is_length                 ? Entry::Length
                            : load.getType()->isIntegerTy(32) ? Entry::Int
                                                              : Entry::Word;
        claim(context, choices_of(context, load.getPointerOperand()), entry, uniform.value);
        is_needless = true;
    }
    return is_needless;
}

void lift_lifetime(Context& context, llvm::CallInst& mark) {
    if (mark.getIntrinsicID() == llvm::Intrinsic::lifetime_end) return;
    Value* const variable = mark.getArgOperand(0);
    const llvm::PostDominatorTree later(*context.outline.function);
    int starts = 0;
    bool ends = false;
    for (llvm::Instruction& other : llvm::instructions(*context.outline.function)) {
        if (!other.isLifetimeStartOrEnd() || other.getOperand(0) != variable) continue;
        const bool is_start =
            llvm::cast<llvm::CallInst>(other).getIntrinsicID() == llvm::Intrinsic::lifetime_start;
        starts += is_start ? 1 : 0;
        ends = ends || (!is_start && later.dominates(&other, &mark));
    }
    if (starts > 1 || !ends || llvm::is_contained(context.result.roots, variable))
        context.refuse("it declares an array or a struct whose life does not simply end with its block");
    if (has_other_ways_in(context.outline, variable))
        context.refuse("it declares an array or a struct whose address is kept elsewhere");
    const size_t root = root_for(context, variable);
    context.memory.roots[root].birth = context.names.fresh("birth");
    context.b.emit(Sequence{}, context.memory.roots[root].birth);
}

}  // namespace thalweg::c
