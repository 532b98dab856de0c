#include "array/einsum.h"

#include <algorithm>
#include <cctype>

#include "array/elementwise.h"
#include "array/reduce.h"
#include "array/views.h"
#include "library/nodes.h"

namespace thalweg::array {
namespace {

// An array with a label for each axis. Those under an ellipsis are labelled 1, 2, ... from the last.
struct Factor {
    Array array;
    std::string labels;
};

bool has(const std::string& labels, char label) {
    return labels.find(label) != std::string::npos;
}

bool is_letter(char label) {
    return std::isalpha(static_cast<unsigned char>(label)) != 0;
}

std::string ellipsis_labels(int64_t count) {
    std::string labels;
    for (; count > 0; count--) labels += static_cast<char>(count);
    return labels;
}

// The term with its ellipsis, if any, standing for `count(number of letters)` axes.
std::string labels_of(Context& context, std::string term, const std::function<int64_t(int64_t)>& count) {
    const size_t dots = term.find("...");
    if (dots != std::string::npos) term.erase(dots, 3);
    if (!std::ranges::all_of(term, is_letter))
        context.fail("ValueError", "invalid subscript in einstein sum subscripts string");
    return dots == std::string::npos ? term : term.insert(dots, ellipsis_labels(count(std::ssize(term))));
}

Factor without_repeats(Context& context, Factor factor) {
    for (int axis = 0; axis < factor.array.rank(); axis++) {
        const char label = factor.labels[axis];
        const auto first = static_cast<int>(factor.labels.find(label));
        if (first == axis) continue;
        context.check(eq(factor.array.shape[first], factor.array.shape[axis]), "ValueError",
                      "dimensions in an operand for a repeated subscript don't match");
        factor.labels.erase(axis, 1).erase(first, 1).push_back(label);
        factor.array = diagonal(context, factor.array, 0, first, axis);
        return without_repeats(context, factor);
    }
    return factor;
}

std::vector<Factor> parse_inputs(Context& context, std::string text, const std::vector<Array>& operands) {
    if (std::ranges::count(text, ',') + 1 != std::ssize(operands))
        context.fail("ValueError", "the number of operands does not match the subscripts string");
    std::vector<Factor> factors;
    for (const Array& operand : operands) {
        const std::string term = text.substr(0, text.find(','));
        text.erase(0, term.size() + 1);
        const std::string labels =
            labels_of(context, term, [&](int64_t letters) { return operand.rank() - letters; });
        if (std::ssize(labels) != operand.rank())
            context.fail("ValueError", "an operand's dimensions do not match its subscripts");
        factors.push_back(without_repeats(context, {operand, labels}));
    }
    return factors;
}

std::string labels_in(const std::vector<Factor>& factors) {
    std::string labels;
    for (const Factor& factor : factors) {
        for (const char label : factor.labels) {
            if (!has(labels, label)) labels += label;
        }
    }
    return labels;
}

std::string parse_output(Context& context, const std::string& notation, const std::string& known) {
    const int64_t unnamed = std::ranges::count_if(known, std::not_fn(is_letter));
    const size_t arrow = notation.find("->");
    if (arrow == std::string::npos) {
        std::string single;
        std::ranges::copy_if(notation, std::back_inserter(single), [&](char label) {
            return is_letter(label) && std::ranges::count(notation, label) == 1;
        });
        std::ranges::sort(single);
        return ellipsis_labels(unnamed) + single;
    }
    std::string labels = labels_of(context, notation.substr(arrow + 2), [&](int64_t) { return unnamed; });
    const auto is_valid = [&](char label) {
        return has(known, label) && std::ranges::count(labels, label) == 1;
    };
    if (!std::ranges::all_of(labels, is_valid) || (unnamed > 0 && !has(labels, 1)))
        context.fail("ValueError", "invalid output in einstein sum subscripts string");
    return labels;
}

// With one axis for each of `labels`, in that order.
Array aligned(Factor factor, const std::string& labels) {
    Order axes;
    for (const char label : labels) {
        if (has(factor.labels, label)) axes.push_back(static_cast<int>(factor.labels.find(label)));
    }
    Array array = transpose(factor.array, axes);
    for (int axis = 0; axis < std::ssize(labels); axis++) {
        if (!has(factor.labels, labels[axis])) array = insert_axis(array, axis);
    }
    return array;
}

Array contract(Context& context, const std::vector<Factor>& factors, const std::string& kept, Scalar type) {
    std::string labels = kept;
    std::ranges::copy_if(labels_in(factors), std::back_inserter(labels),
                         [&](char each) { return !has(kept, each); });
    std::vector<Array> arrays;
    std::vector<Exprs> shapes;
    for (const Factor& factor : factors) shapes.push_back(arrays.emplace_back(aligned(factor, labels)).shape);
    const Exprs shape = broadcast_shapes(context, shapes);
    for (Array& array : arrays) array = stretch(context, array, shape);
    const auto term = [&](const Exprs& at) {
        Expr value = cast(type, arrays[0](at));
        for (size_t i = 1; i < arrays.size(); i++) value = product_term(value, cast(type, arrays[i](at)));
        return value;
    };
    const Order order = common_order(arrays, std::ssize(labels));
    if (labels == kept) return generate(context, shape, order, term);
    Axes summed(labels.size(), true);
    std::fill_n(summed.begin(), kept.size(), false);
    return reduce(
        context, shape, order, summed,
        {product_sum(type), {integer(type, 0)}, [&](const Exprs& at) { return Exprs{term(at)}; }})[0];
}

// Replaces the pair that leaves the fewest axes, if it sums over one and is no larger than the largest.
bool contract_a_pair(Context& context, std::vector<Factor>& factors, const std::string& output, Scalar type) {
    size_t largest = output.size();
    for (const Factor& factor : factors) largest = std::max(largest, factor.labels.size());
    std::optional<std::tuple<size_t, size_t, std::string>> best;
    for (size_t second = 1; second < factors.size(); second++) {
        for (size_t first = 0; first < second; first++) {
            std::string needed = output;
            for (size_t i = 0; i < factors.size(); i++)
                needed += i == first || i == second ? "" : factors[i].labels;
            std::string kept = labels_in({factors[first], factors[second]});
            if (std::erase_if(kept, [&](char label) { return !has(needed, label); }) == 0) continue;
            if (kept.size() < (best ? std::get<2>(*best).size() : largest + 1)) best = {first, second, kept};
        }
    }
    if (!best) return false;
    const auto& [first, second, kept] = *best;
    factors[first] = {contract(context, {factors[first], factors[second]}, kept, type), kept};
    factors.erase(factors.begin() + static_cast<ptrdiff_t>(second));
    return true;
}

}  // namespace

Array einsum(Context& context, const std::string& notation, const std::vector<Array>& operands, Scalar type,
             bool by_pairs) {
    constexpr size_t most_operands = 16;
    if (operands.size() > most_operands) context.unsupported("np.einsum of more than 16 operands");
    std::string text = notation;
    std::erase(text, ' ');
    std::vector<Factor> factors = parse_inputs(context, text.substr(0, text.find("->")), operands);
    const std::string output = parse_output(context, text, labels_in(factors));
    if (factors.size() == 1 && factors[0].labels.size() == output.size()) return aligned(factors[0], output);
    const Scalar wide = is_half(type) ? Scalar::F32 : type;
    while (by_pairs && factors.size() > 2) by_pairs = contract_a_pair(context, factors, output, wide);
    const Array result = contract(context, factors, output, wide);
    return wide == type ? result : copy(context, result, type, result.order);
}

}  // namespace thalweg::array
