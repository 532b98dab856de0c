#include "frontends/python/tables.h"

#include <algorithm>

#include "array/formulas.h"
#include "frontends/python/conversions.h"
#include "frontends/python/dicts.h"
#include "frontends/python/operators.h"
#include "frontends/python/protocols.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::python {
namespace {

constexpr int64_t first_capacity = 32;
constexpr int64_t vacant = -1;  // in the index, or as the hash of an entry that was removed

Number as_python_number(Translator& translator, const Number& number) {
    if (is_complex(number.type())) translator.unsupported("a complex number as a key");
    return {is_float(number.type()) ? number.as(Scalar::F64) : to_python_int(translator, number), true};
}

// Not negative. Integers go through floats, so that 2 and 2.0 meet.
Expr hash_of(Translator& translator, const Value& key) {
    const auto u64 = [](uint64_t bits) { return integer(Scalar::U64, static_cast<int64_t>(bits)); };
    Expr hash = u64(0);
    for (const Value& part : items_or_self(key)) {
        if (!part.is<Number>() || is_bare_list(key))
            translator.unsupported(describe(key) + " as a key, beside keys that are computed");
        const Number number = as_python_number(translator, *part.as<Number>());
        const Expr value = number.as(Scalar::F64);
        Expr bits =
            apply(Op::Bitcast, {select(eq(value, formulas::like(value, 0)), formulas::like(value, 0), value)},
                  Scalar::U64);
        if (is_float(number.type()))
            translator.check(~formulas::is_nan(value), unrepresentable,
                             "NaN as a key is known by its identity");
        bits = translator.let(apply(Op::Xor, {hash, bits}));
        bits =
            translator.let(apply(Op::Xor, {bits, apply(Op::Shr, {bits, u64(32)})}) * u64(0x9e3779b97f4a7c15));
        hash =
            translator.let(apply(Op::Xor, {bits, apply(Op::Shr, {bits, u64(32)})}) * u64(0xd6e8feb86659fd93));
    }
    return translator.let(cast(Scalar::I64, apply(Op::Shr, {hash, u64(24)})), "hash");
}

Array array_field(Translator& translator, const Object& table, const std::string& key) {
    return as_grown_list(list_field(translator, table, key)).value_or(GrownList{}).items;
}

Expr count_field(Translator& translator, const Object& table, const std::string& key) {
    return field(translator, table, key).as<Number>()->value;
}

void set_index(Translator& translator, const Object& table, Expr capacity) {
    set_list_field(translator, table, "index", repeated(translator, {vacant, true}, capacity));
}

struct Probe {
    Expr slot;      // in the index
    Expr position;  // of the entry, or `vacant`
};

// Walks the index from the hash's own slot, to a vacant one or an entry that `matches`.
Probe probe(Translator& translator, const Array& index, Expr hash, const std::function<Expr(Expr)>& matches) {
    Builder& b = translator.b;
    const Expr mask = index.shape[0] - 1;
    const Expr slot = b.declare_register(Scalar::I64, "slot");
    const Name found = translator.names.fresh("found");
    const auto stop_if = [&](Expr condition) {
        translator.emit(Branch{condition, b.collect([&] { b.emit(Exit{found}); }), {}, {}});
    };
    b.store(slot, hash & mask);
    const Context::Arm body = translator.collect([&] {
        const Expr here = translator.let(slot, "slot");
        const Expr position = translator.let(index({here}), "entry");
        stop_if(lt(position, 0));
        translator.facts.assume(le(0, position));
        stop_if(matches(position));
        b.store(slot, (here + 1) & mask);
    });
    translator.emit(While{boolean(true), body.block}, found);
    const Expr last = translator.let(slot, "slot");
    return {last, translator.let(index({last}), "entry")};
}

// The item is known to be there, so an empty list is never asked.
Value item_at(Translator& translator, const Value& list, Expr position, const Value& usual) {
    return for_each_type(translator, list, [&](const Value& each) -> Value {
        if (is_grown(each)) return items_of_list(translator, each).at(position);
        if (usual.is<Unbound>()) translator.fail(unrepresentable, "an entry of an empty dict was read");
        return usual;
    });
}

Probe find(Translator& translator, const Object& table, const Value& key, Expr hash) {
    const Array hashes = array_field(translator, table, "hashes");
    const Value keys = list_field(translator, table, "keys");
    return probe(translator, array_field(translator, table, "index"), hash, [&](Expr position) {
        const auto compare = [&] {
            return for_each_case(
                translator, {item_at(translator, keys, position, None{})},
                [&](const Values& x) { return python_number(is_same_key(translator, key, x[0])); });
        };
        return truth(translator, conditional(translator, translator.let(eq(hashes({position}), hash)),
                                             compare, [] { return python_number(boolean(false)); }));
    });
}

void append(Translator& translator, const Object& table, const std::string& key, const Value& item) {
    if (holds_any(item, &Value::is<Array>))
        translator.unsupported("an array in a dict whose keys are computed");
    set_field(
        translator, table, key,
        append_parked(translator, field(translator, table, key), item, slots_of(translator, table, key)));
}

void enlarge_index(Translator& translator, const Object& table) {
    const Array hashes = array_field(translator, table, "hashes");
    set_index(translator, table,
              translator.let(array_field(translator, table, "index").shape[0] * 4, "capacity"));
    const Array index = array_field(translator, table, "index");
    const Expr position = variable(translator.names.fresh("i"));
    const Context::Arm body = translator.collect([&] {
        const Expr hash = translator.let(hashes({position}));
        const Context::Arm put = translator.collect([&] {
            translator.b.store(
                index({probe(translator, index, hash, [](Expr) { return boolean(false); }).slot}), position);
        });
        translator.emit(Branch{ne(hash, vacant), put.block, {}, {}});
    });
    translator.emit(Loop{position, 0, hashes.shape[0], body.block});
}

void insert(Translator& translator, const Object& table, Expr slot, Expr hash, const Value& key,
            const Value& value) {
    if (std::ranges::count(translator.world->iterated, table.id) > 0)
        translator.fail(unrepresentable, "a dict changed its size in a loop over it");
    const Expr count = array_field(translator, table, "hashes").shape[0];
    const Array index = array_field(translator, table, "index");
    translator.b.store(index({slot}), count);
    append(translator, table, "hashes", python_number(hash));
    append(translator, table, "keys", key);
    if (has_form(translator, table, Form::Dict)) append(translator, table, "values", value);
    conditional(
        translator, lt(count * 2, index.shape[0]), [] { return Value(); },
        [&] {
            enlarge_index(translator, table);
            return Value();
        });
}

}  // namespace

Expr are_equal_keys(Translator& translator, const Number& a, const Number& b) {
    const Number left = as_python_number(translator, a);
    const Number right = as_python_number(translator, b);
    return truth(translator, binary_operator(translator, "equal", left, right));
}

void clear_table(Translator& translator, const Object& table) {
    set_index(translator, table, first_capacity);
    set_list_field(translator, table, "hashes", repeated(translator, {vacant, true}, 0));
    for (const char* key : {"keys", "values"}) set_list_field(translator, table, key, Tuple{{}, true});
    set_field(translator, table, std::string("removed"), python_number(0));
}

Expr table_size(Translator& translator, const Object& table) {
    return array_field(translator, table, "hashes").shape[0] - count_field(translator, table, "removed");
}

Expr is_in_table(Translator& translator, const Object& table, const Value& key) {
    return le(0, find(translator, table, key, hash_of(translator, key)).position);
}

Value find_in_table(Translator& translator, const Object& table, const Value& key) {
    const Expr position = find(translator, table, key, hash_of(translator, key)).position;
    return conditional(
        translator, le(0, position), [&] { return table_value(translator, table, python_number(position)); },
        [] { return Unbound{}; });
}

void put_in_table(Translator& translator, const Object& table, const Value& key, const Value& value) {
    const Expr hash = hash_of(translator, key);
    const Probe found = find(translator, table, key, hash);
    const auto change = [&] {
        if (value.is<Unbound>()) {
            translator.b.store(array_field(translator, table, "hashes")({found.position}), vacant);
            set_field(translator, table, std::string("removed"),
                      python_number(count_field(translator, table, "removed") + 1));
        } else if (has_form(translator, table, Form::Dict)) {
            for_each_type(translator, list_field(translator, table, "values"), [&](const Value& values) {
                if (!is_grown(values)) translator.fail(unrepresentable, "an entry of an empty dict was set");
                set_list_field(translator, table, "values",
                               replaced_item(translator, values, found.position, value), values);
                return Value();
            });
        }
        return Value();
    };
    conditional(translator, le(0, found.position), change, [&] {
        if (!value.is<Unbound>()) insert(translator, table, found.slot, hash, key, value);
        return Value();
    });
}

Value table_positions(Translator& translator, const Object& table) {
    const Array hashes = array_field(translator, table, "hashes");
    const Range all{0, hashes.shape[0], 1};
    if (count_field(translator, table, "removed") == Expr(0)) return all;
    return fold_items(translator, items_of(translator, all), 0, repeated(translator, {0, true}, 0),
                      [&](const Value& so_far, const Value& position) {
                          return conditional(
                              translator, translator.let(ne(hashes({position.as<Number>()->value}), vacant)),
                              [&] { return appended(translator, so_far, position); }, [&] { return so_far; });
                      });
}

Value table_key(Translator& translator, const Object& table, const Value& position) {
    return item_at(translator, list_field(translator, table, "keys"), position.as<Number>()->value,
                   Unbound{});
}

Value table_value(Translator& translator, const Object& table, const Value& position) {
    if (has_form(translator, table, Form::Set)) return None{};
    return item_at(translator, list_field(translator, table, "values"), position.as<Number>()->value,
                   Unbound{});
}

std::pair<Value, Value> table_entries(Translator& translator, const Object& table) {
    const Value positions = table_positions(translator, table);
    const auto live = [&](const std::string& key) {
        return for_each_type(translator, list_field(translator, table, key), [&](const Value& list) {
            if (positions.is<Range>() || !is_grown(list)) return list;
            return permuted(translator, list, as_grown_list(positions).value_or(GrownList{}).items);
        });
    };
    return {live("keys"), live("values")};
}

}  // namespace thalweg::python
