// NumPy's functions that join arrays, and that split them.
#include <algorithm>

#include "array/elementwise.h"
#include "array/reshape.h"
#include "frontends/python/array_arguments.h"
#include "frontends/python/lists.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

bool is_flattened(Call call) {
    return call.name == "numpy.concatenate" && call.given.contains("axis") && !call.has("axis");
}

// With the axes that the function adds to each part.
Array as_part(Call call, const Array& part) {
    if (call.name == "numpy.hstack") return with_rank(part, 1);
    if (call.name == "numpy.vstack" || call.name == "numpy.row_stack") return with_rank(part, 2);
    if (call.name == "numpy.dstack") return with_depth(part);
    if (call.name == "numpy.column_stack" && part.rank() < 2) return insert_axis(with_rank(part, 1), 1);
    if (call.name == "numpy.stack") return insert_axis(part, call.axis(part.rank() + 1));
    return is_flattened(call) ? ravel(call.translator, part) : part;
}

int64_t joined_axis(Call call, const Array& part) {
    const bool is_sideways =
        call.name == "numpy.column_stack" || (call.name == "numpy.hstack" && part.rank() > 1);
    return call.name == "numpy.dstack" ? 2 : call.constant("axis", is_sideways ? 1 : 0);
}

Scalar joined_type(Call call, const Operands& parts) {
    const Scalar type = call.dtype().value_or(common_type(parts));
    for (const Operand& part : parts) check_cast(call, type_of(part), type, "same_kind");
    return type;
}

// The parts lie along the first axis of one array, so there may be any number of them.
Array join_rows(Call call, const Array& rows) {
    Translator& translator = call.translator;
    translator.check(lt(0, rows.shape[0]), "ValueError", "need at least one array to concatenate");
    const Scalar type = joined_type(call, {rows});
    const bool is_plain_stack = call.name == "numpy.stack" && call.constant("axis") == 0;
    if (is_plain_stack && !call["arrays"].is<Array>() && type == rows.type()) return rows;
    const Expr row = variable(Name("row"));
    const Array part = as_part(call, pick(rows, 0, row));
    if (part.rank() == 0) translator.fail("ValueError", "zero-dimensional arrays cannot be concatenated");
    const int axis = normalise_axis(translator, joined_axis(call, part), part.rank());
    Exprs wide = part.shape;
    wide.insert(wide.begin() + axis, rows.shape[0]);
    const Array dense = generate(translator, wide, {}, [&](Exprs at) {
        const Expr which = at[axis];
        at.erase(at.begin() + axis);
        return cast(type, substitute(part(at), {{row, which}}));
    });
    Exprs shape = part.shape;
    shape[axis] = translator.index(shape[axis] * rows.shape[0]);
    Array result = restride(translator, dense, shape, dense_strides(shape));
    result.is_view = false;
    return result;
}

Value join_arrays(Call call) {
    Translator& translator = call.translator;
    const Value& given = call["arrays"];
    const auto* array = given.as<Array>();
    const bool has_rows = array != nullptr
                              ? array->rank() > 0 && std::ranges::is_sorted(array->order)
                              : as_grown_list(given) || (given.is<Iterator>() && call.name == "numpy.stack");
    if (has_rows && !is_flattened(call)) return call.deliver_exactly(join_rows(call, call.array("arrays")));
    std::vector<Array> parts;
    for (const Value& each : unpack(translator, given)) {
        if (is_flattened(call) && each.is<Number>()) translator.unsupported("np.concatenate of numbers");
        parts.push_back(as_part(call, to_array(translator, each)));
    }
    if (parts.empty()) translator.fail("ValueError", "need at least one array to concatenate");
    const Scalar type = joined_type(call, Operands(parts.begin(), parts.end()));
    return call.deliver_exactly(concatenate(translator, parts, joined_axis(call, parts[0]), type));
}

Value append(Call call) {
    const Value parts = Tuple{{call.array("arr"), call.array("values")}};
    return call_builtin(call.translator, "numpy.concatenate", {parts, call["axis"]});
}

bool is_list(const Value& value) {
    return value.is<Tuple>() && value.as<Tuple>()->is_list;
}

// The arrays in np.block's nested lists, each with the corner that it starts at.
struct Blocks {
    Translator& translator;
    std::vector<Array> arrays;
    std::vector<Exprs> corners;
    size_t placed = 0;

    // Returns how deep the lists are.
    int gather(const Value& value) {
        if (!is_list(value)) {
            if (value.is<Tuple>()) translator.fail("TypeError", "Only lists can be used to arrange blocks");
            if (!value.is<Array>() && !value.is<Number>())
                translator.unsupported(describe(value) + " in np.block");
            arrays.push_back(to_array(translator, value));
            return 0;
        }
        std::optional<int> depth;
        for (const Value& item : value.as<Tuple>()->items) {
            const int own = gather(item);
            if (depth.value_or(own) != own) translator.fail("ValueError", "List depths are mismatched.");
            depth = own;
        }
        if (!depth) translator.fail("ValueError", "List cannot be empty");
        return *depth + 1;
    }

    // Returns the shape of the block, whose list runs along `axis`.
    Exprs place(const Value& value, int axis, Exprs corner) {
        if (!is_list(value)) {
            corners.push_back(corner);
            return arrays[placed++].shape;
        }
        Exprs shape;
        for (const Value& item : value.as<Tuple>()->items) {
            const Exprs own = place(item, axis + 1, corner);
            corner[axis] = translator.index(corner[axis] + own[axis]);
            for (int other = 0; other < std::ssize(shape); other++) {
                if (other == axis) shape[axis] = translator.index(shape[axis] + own[axis]);
                if (other != axis)
                    translator.check(eq(shape[other], own[other]), "ValueError",
                                     "Mismatched array shapes in block along axis {}.", {axis});
            }
            if (shape.empty()) shape = own;
        }
        return shape;
    }
};

Value join_blocks(Call call) {
    Translator& translator = call.translator;
    Blocks blocks{translator};
    const int depth = blocks.gather(call["arrays"]);
    int rank = depth;
    for (const Array& array : blocks.arrays) rank = std::max(rank, array.rank());
    for (Array& array : blocks.arrays) array = with_rank(array, rank);
    const Exprs shape = blocks.place(call["arrays"], rank - depth, Exprs(rank, 0));
    const Scalar type = common_type(Operands(blocks.arrays.begin(), blocks.arrays.end()));
    Array result =
        allocate(translator, type, shape, depth == 0 ? row_major(rank) : common_order(blocks.arrays, rank));
    for (size_t i = 0; i < blocks.arrays.size(); i++) {
        Array place = result;
        for (int axis = 0; axis < rank; axis++)
            place = narrow(place, axis, blocks.corners[i][axis], blocks.arrays[i].shape[axis]);
        assign(translator, place, blocks.arrays[i]);
    }
    return result;
}

int split_axis(Call call, int rank) {
    const int named =
        static_cast<int>(std::string_view("vhd").find(call.name[std::string_view("numpy.").size()]));
    if (named < 0) {
        const int64_t axis = call.constant("axis");
        if (axis < -rank || axis >= rank) call.translator.fail("IndexError", "tuple index out of range");
        return call.axis(rank);
    }
    const int least = std::array{2, 1, 3}[named];
    if (rank < least)
        call.translator.fail("ValueError", "it only works on arrays of {} or more dimensions", {least});
    return std::min(named, rank - 1);
}

Value split_array(Call call) {
    Translator& translator = call.translator;
    const Array source = target_of(call, "ary");
    const int axis = split_axis(call, source.rank());
    const Expr extent = source.shape[axis];
    Tuple parts{{}, true};
    if (!call["indices_or_sections"].is<Number>()) {
        Exprs cuts{Expr()};
        for (const Value& each : unpack(translator, call["indices_or_sections"]))
            cuts.push_back(to_index(translator, each));
        cuts.emplace_back();
        for (size_t i = 1; i < cuts.size(); i++)
            parts.items.emplace_back(slice(translator, source, axis, {cuts[i - 1], cuts[i]}));
        return parts;
    }
    const int64_t count = call.constant("indices_or_sections");
    const bool is_even = call.name != "numpy.array_split";
    if (count == 0 && is_even) translator.unsupported("np.split into no parts");
    if (count <= 0) translator.fail("ValueError", "number sections must be larger than 0.");
    if (count > max_unrolled) translator.unsupported("np.split into more than 256 parts");
    if (is_even)
        translator.check(eq(extent % count, 0), "ValueError",
                         "array split does not result in an equal division");
    const Expr length = translator.index(extent / count);
    const Expr longer = is_even ? 0 : translator.index(extent % count);
    for (int64_t i = 0; i < count; i++) {
        parts.items.emplace_back(narrow(source, axis, translator.index(length * i + min(longer, i)),
                                        translator.index(length + cast(Scalar::I64, lt(i, longer)))));
    }
    return parts;
}

Value unstack(Call call) {
    const Array source = target_of(call, "x");
    if (source.rank() == 0) call.translator.fail("ValueError", "Input array must be at least 1-d.");
    return Tuple{unpack(call.translator, call.numpy("moveaxis", {source, python_number(call.constant("axis")),
                                                                 python_number(0)}))};
}

}  // namespace

Definitions numpy_joining() {
    return {
        {"numpy.concatenate numpy.stack", "arrays axis? out? * dtype? casting?", join_arrays},
        {"numpy.hstack numpy.vstack numpy.row_stack", "arrays * dtype? casting?", join_arrays},
        {"numpy.dstack numpy.column_stack", "arrays", join_arrays},
        {"numpy.append", "arr values axis?", append},
        {"numpy.block", "arrays", join_blocks},
        {"numpy.split numpy.array_split", "ary indices_or_sections axis?", split_array},
        {"numpy.hsplit numpy.vsplit numpy.dsplit", "ary indices_or_sections", split_array},
        {"numpy.unstack", "x * axis?", unstack},
    };
}

}  // namespace thalweg::python
