#include "frontends/loops/deferral.h"

#include <algorithm>

#include "analysis/coverage.h"
#include "analysis/linear.h"
#include "analysis/overwrites.h"
#include "ir/builder.h"

#include "runtime/guest/guest.h"

namespace thalweg::c {
namespace {

constexpr int64_t work_per_copy = 1;

// Without the statements that have nothing to do with the array, whose Exits would hide what is sure to run.
Block uses_of(const Block& body, Name array) {
    return rewrite(body, [&](const Stmt& stmt) {
        if (stmt.as<Let>() != nullptr) return Block{stmt};
        const Effects effects = effects_of(stmt);
        return effects.free.contains(array) || !effects.exits.empty() ? Block{stmt} : Block{};
    });
}

// Whether the statements, if they do not fail, surely write every element. They do if a read of them all
// afterwards could see nothing that was there before.
bool write_all(const Block& body, const Container& array, NameSource& names, Facts& facts) {
    const auto without_reads = [&](const Stmt& stmt) {
        return Block{map_reads(stmt, [&](Expr expr) {
            return transform(expr, [&](Expr part) {
                const bool is_read = part.is(ExprKind::Load) && part->name == array.name;
                return is_read ? variable(names.fresh("read"), part.type()) : part;
            });
        })};
    };
    Builder b(names);
    b.append(rewrite(body, without_reads));
    b.maps(array.shape, [&](const Exprs& at) { b.let(array(at)); });
    return writes_before_reading(b.finish(), array.name, facts);
}

}  // namespace

Check start_again_unless(Expr condition) {
    return {condition, Name(THALWEG_START_AGAIN), "the loops must run as written", {}};
}

void defer_writes(Lifted& lifted, NameSource& names) {
    Function& function = lifted.function;
    Facts facts(function);
    Builder before(names, function.location);
    Builder after(names, function.location);
    for (const ArrayParameter& parameter : function.arrays) {
        if (!parameter.writable) continue;
        const Container& array = parameter.container;
        const auto sweep = [&](Builder& b, const std::function<void(const Exprs&)>& body) {
            b.maps(array.shape, body);
            lifted.work = Linear::of(lifted.work - (product(array.shape) * work_per_copy)).expr();
        };
        const auto declare = [&] {
            return before.declare(array.type.scalar, array.shape, {}, array.name.text());
        };
        const Block uses = uses_of(function.body, array.name);
        const bool is_all_written = write_all(uses, array, names, facts);
        const Container own = declare();
        // Elements that the source skips may belong to another thread, so only the changes go back.
        const Container first = is_all_written ? Container() : declare();
        if (!is_all_written || !writes_before_reading(uses, array.name, facts)) {
            sweep(before, [&](const Exprs& at) {
                const Expr value = before.let(array(at));
                before.store(own(at), value);
                if (!is_all_written) before.store(first(at), value);
            });
        }
        sweep(after, [&](const Exprs& at) {
            after.branch(is_all_written ? boolean(true) : differs(own(at), first(at)),
                         [&] { after.store(array(at), own(at)); });
        });
        function.body = rename(function.body, {{array.name, own.name}});
    }
    // Nobody sees which one failed, and vectors are quicker if they need not tell.
    before.append(rewrite(function.body, [&](const Stmt& stmt) {
        return Block{stmt.as<Check>() != nullptr ? Stmt({stmt->content, function.location, stmt->label})
                                                 : stmt};
    }));
    before.append(after.finish());
    function.body = before.finish();
}

}  // namespace thalweg::c
