// Matrix products and attention.
#include "array/products.h"

#include "array/attention.h"
#include "array/ufuncs.h"
#include "array/views.h"
#include "frontends/aten/call.h"

namespace thalweg::aten {
namespace {

// With more rows, turning the weights of a linear layer costs little beside their use.
constexpr int64_t most_turned_rows = 512;

// A product reads its left operand where it lies, and copies its right one into panels along the result's
// rows. A linear layer's weights lie the other way. So the transposed product is computed, and they are never
// copied.
bool is_better_turned(const Call& call, const Array& left, const Array& right) {
    return right.rank() == 2 && call.context.birth(right.memory.name) == 0 && right.strides()[0] == Expr(1) &&
           right.shape[1] != Expr(1) && left.shape[0] != Expr(1) &&
           call.context.facts.range(left.shape[0]).low <= most_turned_rows;
}

Array multiply(const Call& call, const std::string& first) {
    const Array& left = call.tensor(first);
    Exprs shape = call.result().shape;
    shape[shape.size() - 2] = left.shape.back();
    Array right = call.tensor("mat2");
    for (int axis = 0; axis < right.rank(); axis++) call.context.expect(eq(right.shape[axis], shape[axis]));
    const bool is_turned = is_better_turned(call, left, right);
    right = call.wide("mat2");
    right.shape = shape;
    if (!is_turned) return matrix_product(call.context, call.wide(first), right);
    return swapped(matrix_product(call.context, swapped(right), swapped(call.wide(first))));
}

Array add_product(const Call& call) {
    const Array product = multiply(call, "mat1");
    const Scalar type = product.type();
    for (const char* factor : {"alpha", "beta"}) call.expect_to_fit(factor, type);
    const auto scaled = [&](Expr value, const char* name) {
        const Expr factor = convert(type, call.number(name));
        return factor == integer(type, 1) ? value : array::on_elements("multiply", {value, factor});
    };
    return call.map({call.tensor("self"), product}, product.shape, [&](const Exprs& x) {
        // With a factor of 0, a NaN in the addend counts for nothing.
        const Expr zero = integer(type, 0);
        const Expr addend =
            select(eq(convert(type, call.number("beta")), zero), zero, scaled(convert(type, x[0]), "beta"));
        return array::on_elements("add", {scaled(x[1], "alpha"), addend});
    });
}

array::Attention attention_of(const Call& call) {
    array::Attention attention{call.wide("query"), call.wide("key"), call.wide("value")};
    const Exprs& query = attention.query.shape;
    const Exprs& key = attention.key.shape;
    const Exprs& value = attention.value.shape;
    const Scalar type = attention.query.type();
    if (cast(Scalar::Bool, call.number("dropout_p")) != boolean(false))
        call.context.unsupported("attention with dropout");
    if (query.size() != 4) call.context.unsupported("attention without a batch and heads");
    for (const Expr holds :
         {eq(query[0], key[0]), eq(query[1] % key[1], 0), eq(query[3], key[3]), eq(key[0], value[0]),
          eq(key[1], value[1]), eq(key[2], value[2]), lt(query[2] + key[2], int64_t{1} << 31)})
        call.context.expect(holds);
    if (call.has("attn_mask"))
        attention.mask = call.fitted(call.converted(call.tensor("attn_mask"), type),
                                     {query[0], query[1], query[2], key[2]});
    const Expr usual = number(Scalar::F64, 1) / apply(Op::Sqrt, {cast(Scalar::F64, query[3])});
    attention.scale = cast(type, call.has("scale") ? call.number("scale") : usual);
    attention.is_causal = call.flag("is_causal");
    return attention;
}

Arrays attention_gradients(const Call& call) {
    return attention_of(call).backward(call.context, call.axes, call.wide("grad_out"), call.wide("out"),
                                       call.wide("logsumexp"));
}

}  // namespace

Operators product_operators() {
    return {
        {"mm bmm", [](const Call& call) { return multiply(call, "self"); }},
        {"addmm", add_product},
        {"_scaled_dot_product_flash_attention_for_cpu",
         [](const Call& call) { return attention_of(call).forward(call.context, call.axes); }},
        {"_scaled_dot_product_flash_attention_for_cpu_backward", attention_gradients},
    };
}

}  // namespace thalweg::aten
