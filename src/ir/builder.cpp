#include "ir/builder.h"

#include <limits>

#include "ir/complex.h"
#include "ir/error.h"

namespace thalweg {
namespace {

Expr largest(Scalar type) {
    if (is_float(type)) return number(type, std::numeric_limits<double>::infinity());
    return integer(type,
                   is_signed(type) ? std::numeric_limits<int64_t>::max() >> (64 - (8 * size_of(type))) : -1);
}

Expr identity_of(Op op, Scalar type) {
    switch (op) {
        // Adding -0.0 changes nothing, whereas adding 0.0 changes -0.0.
        case Op::Add:
            return is_complex(type) ? constant(Constant::of_complex(type, -0.0, -0.0)) : number(type, -0.0);
        case Op::Or:
        case Op::Xor: return integer(type, 0);
        case Op::Mul: return integer(type, 1);
        case Op::And: return integer(type, -1);
        case Op::Min: return largest(type);
        case Op::Max: return is_float(type) ? -largest(type) : ~largest(type);
        default: throw InternalError(std::string(info(op).name) + " is not a combiner");
    }
}

}  // namespace

void Builder::emit(StmtContent content, Name label) {
    blocks_.back().emplace_back(StmtNode{std::move(content), location, label ? label : names.fresh("s")});
}

void Builder::append(const Block& block) {
    blocks_.back().insert(blocks_.back().end(), block.begin(), block.end());
}

Block Builder::collect(const Body& body) {
    blocks_.emplace_back();
    try {
        if (body) body();
    } catch (...) {
        blocks_.pop_back();
        throw;
    }
    Block block = finish();
    blocks_.pop_back();
    return block;
}

Block Builder::finish() {
    Block block;
    block.swap(blocks_.back());
    return block;
}

Expr Builder::let(Expr value, std::string_view hint) {
    if (value.is(ExprKind::Constant) || value.is(ExprKind::Variable)) return value;
    const Expr named = variable(names.fresh(hint), value.type());
    emit(Let{named, value});
    return named;
}

Expr Builder::declare_register(Type type, std::string_view hint) {
    const Container container{names.fresh(hint), type, {}, {}, Space::Register};
    emit(Declare{container});
    return container();
}

Container Builder::declare(Scalar type, const Exprs& shape, const std::vector<int>& order,
                           std::string_view hint) {
    Container container{names.fresh(hint), type, shape, dense_strides(shape, order), Space::Heap};
    emit(Declare{container});
    return container;
}

void Builder::store(Expr target, Expr value) {
    emit(Tasklet{{target}, {value}, nullptr});
}

void Builder::update(Expr target, Expr value, std::shared_ptr<const Combiner> combiner) {
    emit(Tasklet{{target}, {value}, std::move(combiner)});
}

void Builder::loop(Expr begin, Expr end, const std::function<void(Expr)>& body, Level level, int64_t step) {
    const Expr index = variable(names.fresh("i"));
    emit(Loop{index, begin, end, collect([&] { body(index); }), level, step});
}

void Builder::map(Expr extent, const std::function<void(Expr)>& body) {
    loop(0, extent, body, Level::Map);
}

void Builder::maps(const Exprs& shape, const std::function<void(const Exprs&)>& body,
                   const std::vector<int>& order) {
    Exprs indices(shape.size());
    const std::function<void(size_t)> nest = [&](size_t depth) {
        if (depth == shape.size()) {
            body(indices);
            return;
        }
        const size_t axis = order.empty() ? depth : order[depth];
        map(shape[axis], [&](Expr index) {
            indices[axis] = index;
            nest(depth + 1);
        });
    };
    nest(0);
}

void Builder::branch(Expr condition, const Body& then, const Body& otherwise) {
    emit(Branch{condition, collect(then), collect(otherwise), {}});
}

Exprs dense_strides(const Exprs& shape, const std::vector<int>& order) {
    Exprs strides(shape.size());
    Expr stride = 1;
    for (size_t depth = shape.size(); depth-- > 0;) {
        const size_t axis = order.empty() ? depth : order[depth];
        strides[axis] = stride;
        stride = stride * shape[axis];
    }
    return strides;
}

std::shared_ptr<const Combiner> combiner_of(Op op, Scalar type) {
    const Expr left = variable(Name("left"), type);
    const Expr right = variable(Name("right"), type);
    Expr result;
    if (!is_complex(type)) result = apply(op, {left, right});
    if (!result) result = op == Op::Mul ? complex_product(left, right) : partwise(op, left, right);
    Combiner combiner{Name(std::string(info(op).name) + "_" + std::string(to_string(type))),
                      {left},
                      {right},
                      {result},
                      {identity_of(op, type)}};
    combiner.pairwise = op == Op::Add && type >= Scalar::F32;
    return std::make_shared<const Combiner>(std::move(combiner));
}

Exprs combine(const Combiner& combiner, const Exprs& left, const Exprs& right) {
    const int lanes = left[0].type().lanes;
    ExprMap done;
    for (size_t i = 0; i < left.size(); i++) {
        done[combiner.left[i]] = left[i];
        done[combiner.right[i]] = right[i];
    }
    const std::function<Expr(Expr)> widen = [&](Expr part) {
        if (const auto found = done.find(part); found != done.end()) return found->second;
        if (!part.is(ExprKind::Apply)) return broadcast(part, lanes);
        Exprs operands = part->operands;
        for (Expr& operand : operands) operand = widen(operand);
        return done[part] = apply(part->op, std::move(operands), Type(part.scalar(), lanes));
    };
    Exprs results = combiner.result;
    for (Expr& result : results) result = widen(result);
    return results;
}

}  // namespace thalweg
