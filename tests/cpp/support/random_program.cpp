#include "support/random_values.h"
#include "support/random_writer.h"

namespace thalweg::harness {

Program random_program(uint64_t seed, const RandomOptions& options) {
    return RandomWriter(seed, options).program();
}

Program RandomWriter::program() {
    if (options_.types.empty()) {
        options_.types.assign(3,
                              dice_.pick({Scalar::F64, Scalar::F64, Scalar::F32, Scalar::I64, Scalar::I32}));
        for (int extra = dice_.between(0, 3); extra > 0; extra--) {
            options_.types.push_back(static_cast<Scalar>(dice_.between(0, static_cast<int>(Scalar::C128))));
        }
    }
    signature();
    const Body body = [&] { block(dice_.between(1, options_.statements)); };
    if (dice_.percent(15)) {
        const Name label = scope_.exits.emplace_back(names_.fresh("body"));
        b_.emit(Sequence{b_.collect([&] { scoped(body); })}, label);
    } else {
        body();
    }
    if (dice_.percent(50)) return_array();
    function_.body = b_.finish();
    helpers_.insert(helpers_.begin(), function_);
    return {helpers_};
}

Scalar RandomWriter::any_type() {
    return dice_.pick(options_.types);
}

Scalar RandomWriter::computing_type() {
    const Scalar type = any_type();
    return is_half(type) ? Scalar::F32 : type;
}

Expr RandomWriter::value(Scalar type, int depth) {
    return random_value(dice_, type, depth, [&](Scalar preferred) { return scope_.leaf(dice_, preferred); });
}

void RandomWriter::scoped(const Body& body) {
    const RandomScope outer = scope_;
    body();
    scope_ = outer;
}

void RandomWriter::signature() {
    function_.name = Name("random");
    function_.location = b_.location;
    const int least = dice_.pick({0, 0, 1, 2, 3});
    Shape sizes;
    for (const char* name : {"n", "m", "k"}) {
        const Expr size = function_.scalars.emplace_back(variable(Name(name)));
        sizes.push_back(Extent::of(size, least));
        function_.guards.push_back(le(least, size));
    }
    sizes.resize(dice_.between(1, 3));
    if (dice_.percent(25)) {
        const int size = dice_.pick({1, 2, 3, 4, 8, 9, 16});
        sizes.push_back(Extent::of(size, size));
    }
    function_.scalars.push_back(variable(Name("alpha"), computing_type()));
    scope_.scalars = function_.scalars;
    for (int count = dice_.between(2, 4); count > 0; count--) add_array_parameter(sizes);
    for (int count = dice_.between(1, 2); count > 0; count--) {
        const Container result{names_.fresh("result"), computing_type(), {}, {}, Space::Register};
        function_.results.push_back(result);
        scope_.registers.push_back(result());
        b_.store(result(), integer(result.type, 1));
    }
}

void RandomWriter::add_array_parameter(const Shape& sizes) {
    const int position = static_cast<int>(function_.arrays.size());
    ArrayParameter parameter{{names_.fresh("a"), any_type()}, position == 0 || dice_.percent(60), position};
    Shape shape;
    for (int rank = dice_.pick({1, 1, 1, 1, 2, 2, 2, 2, 2, 3}); rank > 0; rank--)
        shape.push_back(dice_.pick(sizes));
    if (position > 0 && dice_.percent(50)) shape = scope_.arrays.back().shape;
    if (position > 0 && dice_.percent(20)) {
        parameter.alias_group = function_.arrays.back().alias_group;
        parameter.container.type = function_.arrays.back().container.type;
    }
    Container& container = parameter.container;
    container.shape = sizes_of(shape);
    container.strides = dense_strides(
        container.shape, dice_.percent(15) ? dice_.permutation(shape.size()) : std::vector<int>());
    if (dice_.percent(20)) {
        for (Expr& stride : container.strides) {
            if (as_integer(stride) == 1 && &stride == &container.strides.back() && dice_.percent(50))
                continue;
            stride = function_.scalars.emplace_back(variable(names_.fresh("stride")));
        }
    }
    function_.arrays.push_back(parameter);
    scope_.arrays.push_back({container, shape, parameter.writable});
}

// Ends by using what it computed, so that little of it is dead.
void RandomWriter::block(int statements) {
    depth_++;
    for (; statements > 0; statements--) statement();
    if (dice_.percent(85)) assign_slice(RandomArray(writable_array(true)));
    if (dice_.percent(50)) set_register();
    depth_--;
}

void RandomWriter::statement() {
    b_.location.line++;
    const Body inner = [&] { block(dice_.between(0, 2)); };
    const int roll = dice_.between(0, 99);
    if (roll < 56) return array_statement();
    if (roll < 72) return element_loops(any_shape());
    if (roll < 80 || depth_ > 2) return scalar_statement();
    if (roll < 84) return branch(inner);
    if (roll < 87) return serial_loop(Extent::of(2, 2), inner);
    if (roll < 89) return while_loop();
    if (roll < 91) return call_helper();
    if (roll < 94 && scope_.degree < 2) return carry_array();
    const Shape shape = any_shape();
    if (!shape.empty() && scope_.degree == 0) serial_loop(shape[0], inner);
}

void RandomWriter::scalar_statement() {
    b_.location.line++;
    const int roll = dice_.between(0, 99);
    if (roll < 50) {
        const Expr place = scope_.element(dice_, writable_array(dice_.percent(50)));
        if (place) b_.store(place, value(place.scalar()));
    } else if (roll < 62) {
        scope_.scalars.push_back(b_.let(value(any_type())));
    } else if (roll < 68) {
        const Expr start = value(computing_type(), 1);
        b_.store(scope_.registers.emplace_back(b_.declare_register(start.type())), start);
    } else if (roll < 83) {
        set_register();
    } else if (roll < 92) {
        branch([&] { scalar_statement(); });
    } else if (roll < 96 && !scope_.exits.empty()) {
        b_.branch(value(Scalar::Bool, 2), [&] { b_.emit(Exit{dice_.pick(scope_.exits)}); });
    } else {
        check();
    }
}

// Overwrites a register, or accumulates in it in an order that must be kept.
void RandomWriter::set_register() {
    const Expr target = dice_.pick(scope_.registers);
    const Expr operand = value(target.scalar(), dice_.between(0, 2));
    const Op op = dice_.pick({Op::Add, Op::Add, Op::Add, Op::Sub, Op::Mul, Op::Max, Op::Min, Op::Xor});
    if ((Domain::of(target.scalar()) & info(op).domain) == 0 || dice_.percent(20)) {
        b_.store(target, operand);
    } else {
        b_.store(target, b_.let(apply(op, {b_.let(target), operand})));
    }
}

// One that seldom fails: on data, or on indices and sizes, which a pass may hoist.
void RandomWriter::check() {
    b_.location.line++;
    if (!scope_.indices.empty() && dice_.percent(50)) {
        const Expr index = dice_.pick(scope_.indices).variable;
        const Expr size = function_.scalars[dice_.between(0, 2)] + dice_.pick({0, 3, 12});
        b_.emit(Check{lt(index, size), Name("IndexError"), "index {} is not below {}", {index, size}});
        return;
    }
    const Expr number = b_.let(value(Scalar::I64, 1));
    b_.emit(Check{ne(number % 29, 11), Name("ValueError"), "unlucky number {}", {number}});
}

void RandomWriter::branch(const Body& arm) {
    const Expr condition = value(Scalar::Bool, dice_.between(1, 2));
    const Body in_scope = [&] { scoped(arm); };
    b_.branch(condition, in_scope, dice_.percent(40) ? in_scope : Body());
}

void RandomWriter::serial_loop(const Extent& extent, const Body& body) {
    const Name label = names_.fresh("loop");
    const Name turn = dice_.percent(10) ? names_.fresh("turn") : Name();
    Loop loop{variable(names_.fresh("i")), dice_.pick({0, 0, 0, 0, 1, 2}), extent.size};
    loop.step = dice_.pick({1, 1, 1, 1, 1, 1, 2, 3});
    scoped([&] {
        scope_.indices.push_back({loop.index, extent});
        scope_.exits.push_back(turn ? turn : label);
        if (as_integer(extent.size).value_or(4) > 3) scope_.degree++;
        loop.body = b_.collect(body);
    });
    if (turn) loop.body = b_.collect([&] { b_.emit(Sequence{loop.body}, turn); });
    b_.emit(std::move(loop), label);
}

void RandomWriter::element_loops(Shape shape) {
    if (shape.empty()) {
        for (int count = dice_.between(1, 3); count > 0; count--) scalar_statement();
        return;
    }
    const Extent outer = scope_.part_of(dice_, shape.front());
    shape.erase(shape.begin());
    serial_loop(outer, [&] {
        if (dice_.percent(20)) scalar_statement();
        element_loops(shape);
        if (dice_.percent(20)) scalar_statement();
    });
}

void RandomWriter::while_loop() {
    const Expr fuel = b_.declare_register(Scalar::I64, "fuel");
    b_.store(fuel, dice_.between(1, 3));
    const Name label = names_.fresh("loop");
    While loop{lt(0, fuel)};
    if (dice_.percent(30)) loop.condition = loop.condition & value(Scalar::Bool, 1);
    scoped([&] {
        scope_.exits.push_back(label);
        loop.body = b_.collect([&] {
            b_.store(fuel, b_.let(fuel) - 1);
            block(dice_.between(0, 2));
        });
    });
    b_.emit(std::move(loop), label);
}

// x = f(x) around a loop, where x starts as a copy and may shrink.
void RandomWriter::carry_array() {
    const Shape source = any_shape();
    const Extent first = source.empty() ? Extent::of(3, 3) : source.back();
    const Container slot{names_.fresh("slot"), any_type(), {}, {}, Space::Slot};
    b_.emit(Declare{slot});
    const Expr length = b_.declare_register(Scalar::I64, "length");
    const auto put = [&](const Extent& extent) {
        b_.emit(Hold{slot.name, random_temporary(slot.type.scalar, {extent}).container.name});
        b_.store(length, extent.size);
    };
    const bool shrinks = dice_.percent(50);
    const auto get = [&] {
        const Extent extent = shrinks ? Extent::of(b_.let(length, "length")) : first;
        scope_.arrays.push_back({view(slot, {extent.size}, {1}), {extent}});
        return extent;
    };
    put(first);
    serial_loop(Extent::of(3, 3), [&] {
        const Extent extent = get();
        if (dice_.percent(40)) array_statement();
        put(shrinks ? scope_.part_of(dice_, extent) : extent);
        if (dice_.percent(40)) array_statement();
    });
    get();
}

// The helper updates a vector in place and returns a scalar.
void RandomWriter::call_helper() {
    const RandomArray argument = writable_array(false);
    if (argument.shape.size() != 1) return;
    RandomWriter inner(dice_.bits(), options_);
    Function& helper = inner.function_;
    helper.name = names_.fresh("helper");
    helper.location = inner.b_.location = {helper.name, 1};
    helper.scalars = {variable(Name("n")), variable(Name("m")), variable(Name("k"))};
    const Container vector{Name("x"), argument.container.type, {helper.scalars[0]}, {helper.scalars[1]}};
    helper.arrays = {{vector}};
    helper.results = {{Name("r"), computing_type(), {}, {}, Space::Register}};
    inner.scope_ = {{{vector, {Extent::of(helper.scalars[0])}}}, {}, helper.scalars, {helper.results[0]()}};
    inner.scope_.degree = std::max(scope_.degree, 2);
    inner.depth_ = 2;
    inner.b_.store(helper.results[0](), integer(helper.results[0].type, 0));
    inner.block(dice_.between(0, 2));
    helper.body = inner.b_.finish();
    helpers_.push_back(helper);

    const Expr result = b_.declare_register(helper.results[0].type);
    b_.emit(Call{helper.name,
                 {argument.container.shape[0], argument.container.strides[0], dice_.between(0, 9)},
                 {argument.container.name},
                 {result->name}});
    scope_.scalars.push_back(b_.let(result));
}

void RandomWriter::return_array() {
    RandomArray array = scope_.arrays.back();
    if (!array.declared) array = random_temporary(any_type(), array.shape);
    const Container slot{Name("returned"), array.container.type, {}, {}, Space::Slot};
    const Container size{Name("returned_size"), Scalar::I64, {}, {}, Space::Register};
    function_.results.insert(function_.results.end(), {slot, size});
    b_.emit(Hold{slot.name, array.container.name});
    b_.store(size(), product(array.container.shape));
}

}  // namespace thalweg::harness
