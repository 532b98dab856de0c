#include "frontends/python/heap_join.h"

#include <algorithm>

#include "frontends/python/heap.h"

namespace thalweg::python {
namespace {

constexpr std::string_view packed_prefix = "object ";

Values keys_of(const Fields& fields) {
    Values keys;
    for (const auto& each : fields) keys.push_back(each.first);
    return keys;
}

// A position in World::layouts, which is the same for objects that may stand for each other.
size_t layout_of(World& world, size_t id, const Values& keys) {
    const Instance& own = world.instances[id];
    const auto is_alike = [&](const auto& layout) {
        const Instance& other = world.instances[layout.first];
        return other.form == own.form && other.type == own.type && other.site == own.site &&
               other.is_table == own.is_table && layout.second == keys;
    };
    const size_t position = std::ranges::find_if(world.layouts, is_alike) - world.layouts.begin();
    if (position == world.layouts.size()) world.layouts.emplace_back(id, keys);
    return position;
}

bool holds_lists(const Instance& instance) {
    return instance.form == Form::List || instance.is_table;
}

}  // namespace

HeapJoin::HeapJoin(Translator& translator)
    : translator_(translator),
      before_(translator.world->heap),
      first_young_(translator.world->instances.size()) {}

void HeapJoin::note_changes(size_t id, const Heap& heap) {
    Values order = keys_of(fields_in(before_, id));
    for (const Fields* fields : {&fields_in(before_, id), &fields_in(heap, id)}) {
        for (const auto& entry : *fields) {
            const std::pair place(id, entry.first);
            if (std::ranges::count(places_, place) == 0 &&
                !(field_in(translator_, before_, id, entry.first) ==
                  field_in(translator_, heap, id, entry.first)))
                places_.push_back(place);
        }
    }
    if (translator_.world->instances[id].form != Form::Dict) return;
    for (const auto& [owner, key] : places_) {
        if (owner == id && std::ranges::count(order, key) == 0) order.push_back(key);
    }
    const auto rank = [&](const auto& entry) { return std::ranges::find(order, entry.first); };
    mixes_orders_ = mixes_orders_ || !std::ranges::is_sorted(fields_in(heap, id), {}, rank);
}

Heap HeapJoin::arrive() {
    Heap heap = translator_.world->heap;
    for (auto& [id, fields] : heap) {
        if (!is_young(id)) {
            if (!before_.contains(id) || before_.at(id) != fields) note_changes(id, heap);
        } else if (holds_lists(translator_.world->instances[id])) {
            Fields loose = *fields;
            for (auto& [key, list] : loose)
                list = list_field(translator_, handle_of(translator_, id), *key.as<std::string>());
            fields = std::make_shared<Fields>(std::move(loose));
        }
    }
    return heap;
}

Value HeapJoin::pack(const Value& value, const Heap& heap, std::set<size_t>& seen) const {
    if (instance_of(translator_, value) == nullptr)
        return map_parts(value, [&](const Value& part) { return pack(part, heap, seen); });
    const size_t id = value.as<Object>()->id;
    if (!is_young(id)) return value;
    if (!seen.insert(id).second)
        translator_.unsupported(describe(value) +
                                " that is made in a loop or a branch and has two names after it");
    const Fields& fields = fields_in(heap, id);
    Builtin record{std::string(packed_prefix) +
                   std::to_string(layout_of(*translator_.world, id, keys_of(fields)))};
    for (const auto& each : fields) record.bound.push_back(pack(each.second, heap, seen));
    return record;
}

Values HeapJoin::packed(const Values& values, const Heap& heap) const {
    if (mixes_orders_) translator_.unsupported("a dict whose order of keys depends on the path taken");
    Values all = values;
    for (const auto& [id, key] : places_) all.push_back(field_in(translator_, heap, id, key));
    if (heap.empty() || heap.rbegin()->first < first_young_) return all;
    std::set<size_t> seen;
    for (Value& value : all) value = pack(value, heap, seen);
    return all;
}

Value HeapJoin::unpack(const Value& value) const {
    Value inside = map_parts(value, [&](const Value& part) { return unpack(part); });
    const auto* record = inside.as<Builtin>();
    if (record == nullptr || !record->name.starts_with(packed_prefix)) return inside;
    const auto [model, keys] =
        translator_.world->layouts[std::stoul(record->name.substr(packed_prefix.size()))];
    const Instance instance = translator_.world->instances[model];
    Object object = make_instance(translator_, instance);
    for (size_t i = 0; i < keys.size(); i++) {
        if (holds_lists(instance)) {
            set_list_field(translator_, object, *keys[i].as<std::string>(), record->bound[i]);
        } else {
            set_field(translator_, object, keys[i], record->bound[i]);
        }
    }
    return object;
}

Values HeapJoin::unpacked(const Values& carried) const {
    rewind();
    Values values = carried;
    if (!translator_.world->layouts.empty()) {
        for (Value& value : values) value = unpack(value);
    }
    const size_t count = values.size() - places_.size();
    for (size_t i = 0; i < places_.size(); i++) {
        const auto& [id, key] = places_[i];
        Fields fields = fields_in(translator_.world->heap, id);
        const auto found = std::ranges::find(fields, key, &Fields::value_type::first);
        (found != fields.end() ? *found : fields.emplace_back(key, Value())).second = values[count + i];
        set_fields(translator_, handle_of(translator_, id), std::move(fields));
    }
    values.resize(count);
    return values;
}

}  // namespace thalweg::python
