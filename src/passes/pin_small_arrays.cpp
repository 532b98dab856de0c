// Keeps in one place a small array that a loop replaces in each step.
//
//     hold s = first                          declare kept: f64[3]; copy first to kept
//     for step {                              for step {
//         view old: f64[3] of s       =>          declare new: f64[3]; compute it from kept
//         declare new: f64[3]; compute it         copy new to kept
//         hold s = new                        }
//     }                                       if a step ran { declare last; copy kept to last; hold s = last
//     }
//
// The state of an integrator is such an array, and allocating it costs more than a step does. With no slot,
// both arrays go on the stack. Large arrays keep their slot, since the copy might not fuse away.
#include <algorithm>
#include <ranges>

#include "analysis/lifetimes.h"
#include "analysis/nests.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr int64_t max_elements = 64;

bool is_small(const Container& container) {
    const auto is_short = [](Expr extent) {
        return as_integer(extent).value_or(0) > 0 && *as_integer(extent) <= max_elements;
    };
    return container.shape.size() <= 4 && std::ranges::all_of(container.shape, is_short) &&
           *as_integer(product(container.shape)) <= max_elements;
}

void copy(Builder& b, const Container& to, const Container& from) {
    b.maps(to.shape, [&](const Exprs& at) { b.store(to(at), from(at)); });
}

const Block& body_of(const Stmt& loop) {
    return loop.as<Loop>() ? loop.as<Loop>()->body : loop.as<While>()->body;
}

class Pinner {
public:
    Pinner(const Function& function, PassContext& context)
        : surroundings_(function), context_(context), names_(function) {}

    Block block(const Block& input) {
        Block result;
        for (const Stmt& original : input) {
            const Stmt stmt = map_blocks(original, [&](const Block& inner) { return block(inner); });
            // The aliases know nothing of what was declared for an inner loop.
            const bool carries =
                (stmt.as<Loop>() || stmt.as<While>()) && stmt == original && has<Hold>({stmt});
            std::ranges::copy(carries ? pin_all(stmt, result) : Block{stmt}, std::back_inserter(result));
        }
        return result;
    }

private:
    bool has_layout(Name name, const Container& model) const {
        const Container& container = surroundings_.aliases.container(name);
        const auto equal = [&](Expr a, Expr b) { return surroundings_.facts.equal(a, b); };
        return container.space == Space::Heap && container.type == model.type &&
               std::ranges::equal(container.shape, model.shape, equal) &&
               std::ranges::equal(container.strides, model.strides, equal);
    }

    // Whether the slot is seen to hold such an array on entry.
    bool starts_full(const Block& before, const View& view) const {
        for (const Stmt& stmt : std::views::reverse(before) | std::views::take(max_elements)) {
            const auto* hold = stmt.as<Hold>();
            if (hold != nullptr && hold->slot == view.root) return has_layout(hold->source, view.container);
            if (effects_of(stmt).writes(view.root)) return false;
        }
        return false;
    }

    // The position of the Hold that replaces the array viewed at `position`, if the array can stay in place.
    std::optional<size_t> replacement_of(const Block& body, size_t position, const Effects& effects,
                                         const std::unordered_map<Name, Lifetime>& lifetimes) const {
        const View& view = *body[position].as<View>();
        const Name old = view.container.name;
        const auto is_hold = [&](const Stmt& stmt) {
            return stmt.as<Hold>() && stmt.as<Hold>()->slot == view.root;
        };
        const size_t hold = std::ranges::find_if(body, is_hold) - body.begin();
        if (hold == body.size() || hold < position ||
            std::ranges::count(effects.memlets, view.root, &Memlet::container) != 2)
            return std::nullopt;
        const Name fresh = body[hold].as<Hold>()->source;
        const auto made = lifetimes.find(fresh);
        if (made == lifetimes.end() || !body[made->second.binding].as<Declare>() ||
            !has_layout(fresh, view.container))
            return std::nullopt;
        const std::vector<size_t>& uses = lifetimes.at(old).mentions;
        if (made->second.mentions.back() != hold || (!uses.empty() && uses.back() > hold))
            return std::nullopt;
        // Neither array may have another name, and the old one must not change.
        const auto is_aliased = [&](const Stmt& stmt) {
            const auto named = named_containers(stmt);
            return stmt != body[hold] && !stmt.as<Library>() &&
                   (std::ranges::count(named, old) > 0 || std::ranges::count(named, fresh) > 0);
        };
        if (has_statement(body, is_aliased) || surroundings_.disturbs(effects, old)) return std::nullopt;
        return hold;
    }

    Block pin_all(const Stmt& loop, const Block& before) {
        const Block& body = body_of(loop);
        const Effects effects = effects_of(loop);
        if (!effects.exits.empty() || effects.communicates) return {loop};
        const auto lifetimes = lifetimes_in(body);
        Builder prologue(names_, loop->location);
        Builder epilogue(names_, loop->location);
        std::vector<Block> replaced(body.size());
        std::unordered_map<Name, Name> renamed;
        for (size_t position = 0; position < body.size(); position++) {
            const auto* view = body[position].as<View>();
            if (view == nullptr || surroundings_.aliases.container(view->root).space != Space::Slot) continue;
            if (view->offset != Expr(0) || !is_small(view->container) || !starts_full(before, *view))
                continue;
            const auto hold = replacement_of(body, position, effects, lifetimes);
            if (hold)
                renamed.emplace(view->container.name,
                                pin(*view, body[*hold], prologue, replaced[*hold], epilogue));
        }
        if (renamed.empty()) return {loop};
        Block changed;
        for (size_t position = 0; position < body.size(); position++) {
            if (body[position].as<View>() && renamed.contains(bound_container(body[position])->name))
                continue;
            std::ranges::copy(replaced[position].empty() ? Block{body[position]} : replaced[position],
                              std::back_inserter(changed));
        }
        context_.remark(loop->location, "a small array stays in place from step to step");
        prologue.append({map_blocks(loop, [&](const Block&) { return rename(changed, renamed); })});
        prologue.append(epilogue.finish());
        return prologue.finish();
    }

    // Returns the name of the array that stays.
    Name pin(const View& view, const Stmt& hold, Builder& prologue, Block& step, Builder& epilogue) {
        const Container& fresh = surroundings_.aliases.container(hold.as<Hold>()->source);
        const auto another = [&](Builder& b) {
            return b.declare(fresh.type.scalar, view.container.shape, dense_order(fresh),
                             view.container.name.text());
        };
        View first = view;
        first.container.name = names_.fresh("first");
        prologue.emit(first);
        const Container kept = another(prologue);
        copy(prologue, kept, first.container);
        const Expr has_run = prologue.declare_register(Scalar::Bool, "replaced");
        prologue.store(has_run, boolean(false));

        Builder b(names_, hold->location);
        copy(b, kept, fresh);
        b.store(has_run, boolean(true));
        step = b.finish();

        epilogue.branch(has_run, [&] {
            const Container last = another(epilogue);
            copy(epilogue, last, kept);
            epilogue.emit(Hold{view.root, last.name});
        });
        return kept.name;
    }

    Surroundings surroundings_;
    PassContext& context_;
    NameSource names_;
};

}  // namespace

Function pin_small_arrays(const Function& function, PassContext& context) {
    if (!has<Hold>(function.body)) return function;
    Function result = function;
    result.body = Pinner(function, context).block(function.body);
    return result;
}

}  // namespace thalweg
