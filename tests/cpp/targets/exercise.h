// Programs that try every operation on awkward values.
#pragma once

#include <array>
#include <limits>

#include "ir/builder.h"
#include "support/inputs.h"

namespace thalweg::harness {

constexpr int scalar_count = static_cast<int>(Scalar::C128) + 1;

inline std::vector<Constant> awkward_values(Scalar type) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const double nan = std::numeric_limits<double>::quiet_NaN();
    std::vector<Constant> values;
    if (type <= Scalar::U64) {
        const int64_t bits = 8 * size_of(type);
        const auto top = static_cast<int64_t>(uint64_t{1} << (bits - 1));
        for (const int64_t value :
             std::initializer_list<int64_t>{0, 1, -1, 2, 3, -7, 8, bits - 1, bits, 100, -100, top, ~top,
                                            top + 1, 0x5a5a5a5a5a5a5a5b, (int64_t{1} << 53) + 1}) {
            values.push_back(Constant::of_integer(type, value));
        }
    } else if (is_complex(type)) {
        for (const double real : {0.0, -1.5, 0.25, infinity}) {
            for (const double imag : {-0.0, 2.0, -0.75, nan})
                values.push_back(Constant::of_complex(type, real, imag));
        }
    } else {
        for (const double value :
             {0.0,      -0.0,        1.0,        -1.0,    0.5,  2.5,    -3.5,    0.1,  300.7, -129.0, 65519.9,
              65520.0,  1 + 0x1p-11, 1 + 0x3p-8, 0x3p-25, 3e9,  0x1p63, -0x1p63, 1e19, 1e300, 1e-40,  5e-324,
              infinity, -infinity,   nan,        -nan,    1e-5, 20.0,   -745.0,  88.8, 0.999, 1e22}) {
            values.push_back(Constant::of_real(type, value));
        }
    }
    return values;
}

// A program that applies operations to arrays a, b and c of one type, each into an array of its own.
class Exercise {
public:
    // With several lanes, the last vector is cut short by a mask.
    explicit Exercise(std::vector<Constant> values, int lanes = 1)
        : values_(std::move(values)), count_(std::ssize(values_) * std::ssize(values_) - 1) {
        position_ = lanes == 1 ? index_ : apply(Op::Ramp, {index_, 1}, {Scalar::I64, lanes});
        if (lanes > 1) mask_ = lt(position_, broadcast(count_, lanes));
        for (const char* name : {"a", "b", "c"}) operands_.push_back(array(name, values_[0].type));
    }

    void add_operations(bool elementary) {
        const Type type = operands_[0].type();
        for (int number = 0; number < static_cast<int>(Op::Broadcast); number++) {
            const OpInfo& row = info(static_cast<Op>(number));
            if (row.elementary != elementary && (row.op != Op::Pow || !is_integer(type.scalar))) continue;
            Exprs x(operands_.begin(), operands_.begin() + row.arity);
            if (row.op == Op::Select) x[0] = cast(Scalar::Bool, x[0]);
            for (int to = 0; to < (row.yields == Yields::Given ? scalar_count : 1); to++) {
                add(row.op, x, {static_cast<Scalar>(to), type.lanes});
            }
            // Compilers have been known to fold these, and lose or invent the sign of a zero.
            if (row.op == Op::Sub) {
                const Expr wide = cast(Scalar::F64, x[0]);
                for (const Expr right : {wide, apply(Op::Abs, {wide})})
                    add(Op::Sub, {integer(wide.type(), 0), right}, {});
            }
            if (row.op == Op::Cast && type.scalar > Scalar::U64) {
                add(Op::Cast, {cast(Scalar::I64, x[0])}, type);
                add(Op::Cast, {cast(Scalar::I32, x[0])}, type);
            }
            // Constant divisors and counts take other paths.
            const bool special =
                (row.op >= Op::FloorDiv && row.op <= Op::Rem) || row.op == Op::Shl || row.op == Op::Shr;
            if (!special || !is_integer(type.scalar)) continue;
            for (const int64_t right : {-1, 4, 7, 64}) add(row.op, {x[0], integer(type, right)}, {});
        }
    }

    Program program(Level level) {
        function_.body = {Stmt({Loop{index_, 0, count_, b_.finish(), level, position_.type().lanes}})};
        return {{function_}};
    }

    // Every pair of the values.
    Inputs inputs(const Program& program) const {
        Inputs inputs = seeded_inputs(program, 1);
        for (size_t operand = 0; operand < 3; operand++) {
            const ArrayLayout& layout = inputs.arrays[operand];
            const std::vector<size_t> positions = layout.positions();
            for (size_t i = 0; i < positions.size(); i++) {
                const std::array picks{i, i / values_.size(), i + (i / values_.size())};
                values_[picks[operand] % values_.size()].write(&inputs.buffers[layout.buffer][positions[i]]);
            }
        }
        return inputs;
    }

private:
    Expr array(const std::string& name, Scalar type) {
        const Container container{Name(name), type, {count_}, {1}};
        function_.arrays.push_back({container, true, static_cast<int>(function_.arrays.size())});
        return load(container.name, {type, position_.type().lanes}, {position_}, mask_);
    }

    void add(Op op, const Exprs& operands, Type given) {
        std::vector<Type> types;
        for (const Expr operand : operands) types.push_back(operand.type());
        if (!result_type(op, types, given)) return;
        Expr value = apply(op, operands, given);
        // The interpreter does not keep the bits of a narrow NaN.
        if (op == Op::Bitcast && is_float(types[0].scalar)) {
            const Expr wide = cast(Scalar::F64, operands[0]);
            value = select(eq(wide, wide), value, integer(value.type(), 0));
        }
        const std::string hint = std::string(info(op).name) + "_" + std::string(to_string(value.scalar()));
        b_.store(array(hint + "_" + std::to_string(function_.arrays.size()), value.scalar()), value);
    }

    std::vector<Constant> values_;
    int64_t count_;
    Function function_{Name("exercise")};
    NameSource names_;
    Builder b_{names_};
    Expr index_ = variable(Name("i"));
    Expr position_;
    Expr mask_;
    Exprs operands_;
};

}  // namespace thalweg::harness
