#include "onnx/import/operators/tables.h"

#include "ir/constants.h"

namespace hexfit {

TensorId tabulated(Builder& builder, const Dims& shape, DType type, std::function<double(const Dims&)> formula) {
  auto fill = [shape, type, formula = std::move(formula)](std::span<const Patch>) {
    Patch patch{Box::whole(shape), {}, {}};
    for_each_point(patch.box, [&](const Dims& at) { patch.values.push_back(rounded(type, formula(at))); });
    return patch;
  };
  return builder.weight({}, shape, type, computed_constant(checked_elements(shape), {}, std::move(fill)));
}

TensorId coordinates(Builder& builder, const Dims& shape, int axis) {
  Dims line = Dims::filled(shape.size(), 1);
  line[axis] = shape[axis];
  return tabulated(builder, line, DType::kInt32, [axis](const Dims& at) { return static_cast<double>(at[axis]); });
}

TensorId zeros(Builder& builder, const Dims& shape, DType type) {
  return builder.expand(builder.scalar(0, type), shape);
}

}  // namespace hexfit
