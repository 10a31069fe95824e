#include "rewrite/network/operators.h"

#include <algorithm>
#include <set>

#include "base/ranges.h"
#include "ir/constants.h"

namespace hexfit::rewrite {
namespace {

std::optional<Box> box_of_slice(Value value) {
  const Dims& shape = value->input(0)->shape;
  const auto starts = listed(value, "starts", 1);
  const auto axes = listed(value, "axes", 3);
  const auto steps = listed(value, "steps", 4);
  if (!starts || !axes || !steps || std::ranges::any_of(*steps, [](std::int64_t step) { return step != 1; }))
    return std::nullopt;
  Box box = Box::whole(shape);
  for (std::size_t i = 0; i < starts->size(); ++i) {
    const std::int64_t given = axes->empty() ? static_cast<std::int64_t>(i) : (*axes)[i];
    const auto axis = static_cast<int>(given < 0 ? given + shape.size() : given);
    const std::int64_t start = (*starts)[i];
    box.lo[axis] = std::clamp<std::int64_t>(start < 0 ? start + shape[axis] : start, 0, shape[axis]);
    box.hi[axis] = box.lo[axis] + value->shape[axis];
  }
  return box;
}

std::optional<Box> box_of_split(Value value) {
  const std::optional<Attributes::Ints> sizes = listed(value, "split", 1);
  if (!sizes) return std::nullopt;
  const int axis = axis_of(value, 0);
  const std::vector<Tensor>& parts = value->node->outputs;
  Box box = Box::whole(value->input(0)->shape);
  for (int i = 0; &parts[i] != value; ++i)
    box.lo[axis] += sizes->empty() ? ceil_div(box.hi[axis], std::ssize(parts)) : (*sizes)[i];
  box.hi[axis] = box.lo[axis] + value->shape[axis];
  return box;
}

std::optional<Box> box_of_gather(Value value) {
  const std::shared_ptr<const Patch> indices = known_values(value->input(1));
  if (!indices) return std::nullopt;
  const int axis = axis_of(value, 0);
  Box box = Box::whole(value->input(0)->shape);
  const std::int64_t extent = box.hi[axis];
  const auto index = [&](double given) { return to_int64(given) + (given < 0 ? extent : 0); };
  box.hi[axis] = box.lo[axis] = index(indices->values[0]);
  for (const double given : indices->values) {
    if (index(given) != box.hi[axis]++) return std::nullopt;
  }
  return box.lo[axis] >= 0 && box.hi[axis] <= extent ? std::optional(box) : std::nullopt;
}

}  // namespace

std::shared_ptr<const Patch> known_values(Value value) {
  return value != nullptr && value->constant ? cheap_values(*value->constant, value->elements()) : nullptr;
}

std::optional<double> uniform_value(Value value) {
  const std::shared_ptr<const Patch> known = known_values(value);
  if (!known || known->values.empty()) return std::nullopt;
  const double first = known->values[0];
  return std::ranges::all_of(known->values, [&](double one) { return one == first; }) ? std::optional(first)
                                                                                      : std::nullopt;
}

std::optional<Attributes::Ints> listed(Value value, std::string_view attribute, int operand) {
  if (value->input(operand) == nullptr) return value->attributes().ints(attribute);
  const std::shared_ptr<const Patch> known = known_values(value->input(operand));
  return known ? std::optional(mapped(known->values, to_int64)) : std::nullopt;
}

int axis_of(Value value, std::int64_t otherwise) {
  const std::int64_t axis = value->attributes().integer("axis", otherwise);
  return static_cast<int>(axis < 0 ? axis + value->input(0)->rank() : axis);
}

bool is_cast_flag(Value value) { return value->is("Cast") && !is_float(value->input(0)->type); }

bool is_complement(Value value) { return value->is("Sub") && uniform_value(value->input(0)) == 1; }

bool is_reshape(Value value) {
  return value->is("Reshape") || value->is("Squeeze") || value->is("Unsqueeze") || value->is("Flatten");
}

Dims perm_of(Value transpose) {
  Dims reversed = axis_range(0, transpose->rank());
  std::ranges::reverse(reversed);
  Dims perm(transpose->attributes().ints("perm", to_ints(reversed)));
  for (std::int64_t& axis : perm) axis += axis < 0 ? perm.size() : 0;
  return perm;
}

Dims inverse(const Dims& perm) {
  Dims result = perm;
  for (int i = 0; i < perm.size(); ++i) result[static_cast<int>(perm[i])] = i;
  return result;
}

std::optional<Box> slice_of(Value value) {
  if (value->is("Slice")) return box_of_slice(value);
  if (value->is("Split")) return box_of_split(value);
  return value->is("Gather") ? box_of_gather(value) : std::nullopt;
}

bool is_broadcast(Value value) {
  return value->is("Expand") ||
         (value->is("Tile") && broadcast_shape(value->input(0)->shape, value->shape) == value->shape);
}

bool only_moves_data(Value value) {
  constexpr auto kTypes = std::to_array<std::string_view>(
      {"Transpose", "Slice", "Split", "Gather", "Expand", "Tile", "Concat", "Pad", "DepthToSpace", "SpaceToDepth"});
  return is_reshape(value) || contains(kTypes, value->node->op->type);
}

bool is_elementwise(Value value) {
  // clang-format off
  static const std::set<std::string_view> kTypes{
      "Abs", "Add", "And", "Asin", "Atan", "Cast", "Ceil", "Celu", "Clip", "Cos", "Div", "Elu", "Equal", "Erf", "Exp",
      "Floor", "Gelu", "Greater", "GreaterOrEqual", "HardSigmoid", "HardSwish", "Identity", "IsInf", "IsNaN",
      "LeakyRelu", "Less", "LessOrEqual", "Log", "Max", "Mean", "Min", "Mish", "Mod", "Mul", "Neg", "Not", "Or", "Pow",
      "PRelu", "Reciprocal", "Relu", "Round", "Selu", "Sigmoid", "Sign", "Sin", "Softplus", "Softsign", "Sqrt", "Sub",
      "Sum", "Swish", "Tan", "Tanh", "ThresholdedRelu", "Where", "Xor", "com.microsoft.Gelu", "com.microsoft.QuickGelu",
      kRequantize};
  // clang-format on
  return !value->node->opaque && kTypes.contains(value->node->op->type);
}

std::optional<Dims> reduced_axes(Value value) {
  if (value->node->opaque || !value->node->op->type.starts_with("Reduce")) return std::nullopt;
  std::optional<Attributes::Ints> axes = listed(value, "axes", 1);
  if (!axes || axes->empty()) return std::nullopt;
  for (std::int64_t& axis : *axes) axis += axis < 0 ? value->input(0)->rank() : 0;
  sort_unique(*axes);
  return Dims(*axes);
}

bool is_softmax_of_rows(Value value) { return value->is("Softmax") && axis_of(value, -1) == value->rank() - 1; }

bool is_quantized_weight(Value value) {
  return value->is("DequantizeLinear") && value->fixed && value->attributes().integer("block_size", 0) == 0 &&
         bits(value->input(0)->type) >= 8;
}

int scale_axis(Value weight) { return weight->input(1)->elements() == 1 ? -1 : axis_of(weight, 1); }

std::optional<int> same_axis(const Dims& from, int axis, const Dims& to) {
  for (int other = to.size() - 1; other >= 0; --other) {
    if (to[other] == from[axis] && to.stride(other) == from.stride(axis)) return other;
  }
  return std::nullopt;
}

}  // namespace hexfit::rewrite
