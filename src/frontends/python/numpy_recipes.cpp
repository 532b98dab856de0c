// NumPy's functions that are a few steps of others.
#include "array/elementwise.h"
#include "frontends/python/frame.h"
#include "frontends/python/functions.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Value along_axis(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("arr");
    if (source.rank() != 2) translator.unsupported("np.apply_along_axis on anything but a matrix");
    const int axis = call.axis(2);
    const Items lines{source.shape[1 - axis], [&](Expr position) {
                          return call_without_writes(translator, call["func1d"],
                                                     pick(source, 1 - axis, position));
                      }};
    const Array rows = gather_items(translator, lines, {});
    if (rows.rank() > 2) translator.unsupported("np.apply_along_axis of a function that gives a matrix");
    return axis == 0 && rows.rank() == 2 ? transpose(rows, {1, 0}) : rows;
}

}  // namespace

Definitions numpy_recipes() {
    return {
        {"numpy.apply_along_axis", "func1d axis arr", along_axis},
    };
}

}  // namespace thalweg::python
