// The nodes that an Editor builds.
#include <fmt/format.h>

#include <algorithm>

#include "base/ranges.h"
#include "ir/builder.h"
#include "rewrite/network/editor.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

std::shared_ptr<const Operation> with_attributes(Operation op, const NewAttributes& attributes) {
  for (const auto& [key, value] : attributes) {
    std::erase_if(op.changed, [&](const auto& old) { return old.first == key; });
    op.changed.emplace_back(key, value);
    if (const auto* one = std::get_if<std::int64_t>(&value)) op.attributes.set_int(key, *one);
    if (const auto* one = std::get_if<float>(&value)) op.attributes.set_real(key, *one);
    if (const auto* text = std::get_if<std::string>(&value)) op.attributes.set(key, *text);
    if (const auto* all = std::get_if<Attributes::Ints>(&value)) op.attributes.set(key, *all);
  }
  return std::make_shared<Operation>(std::move(op));
}

}  // namespace

Tensor& Editor::add(std::shared_ptr<const Operation> op, std::string name, std::vector<Value> inputs, const Dims& shape,
                    DType type) {
  const bool fixed = std::ranges::all_of(inputs, [](Value input) { return input == nullptr || input->fixed; });
  Node& node = edits_->new_nodes.emplace_back(Node{std::move(op), std::move(name), std::move(inputs)});
  node.order = {site_->node->order.first, edits_->new_nodes.size()};
  node.made = true;
  return node.outputs.emplace_back(Tensor{.node = &node, .shape = shape, .type = type, .fixed = fixed});
}

Value Editor::constant(const Dims& shape, DType type, std::vector<double> values) {
  for (double& value : values) value = hexfit::rounded(type, value);
  Tensor& result = add(with_attributes({std::string(kInitializer)}, {}), stem_ + "/constant", {}, shape, type);
  result.constant = make_constant({Box::whole(shape), std::move(values)});
  return &result;
}

Value Editor::dequantized(const Dims& shape, std::vector<double> codes, const Rounding& rounding, DType type) {
  const auto real = mapped(codes, [&](double code) { return (code - rounding.zero) * rounding.scale; });
  const std::vector<Value> operands{constant(shape, rounding.codes, std::move(codes)), scalar(rounding.scale, type),
                                    scalar(rounding.zero, rounding.codes)};
  Tensor& result = add(with_attributes({.type = "DequantizeLinear", .domain = rounding.domain}, {}), stem_ + "/weight",
                       operands, shape, type);
  result.constant = make_constant({Box::whole(shape), real});
  return &result;
}

Value Editor::indices(const std::vector<std::int64_t>& values) {
  return constant({std::ssize(values)}, DType::kInt64, {values.begin(), values.end()});
}

Value Editor::op(std::string_view type, std::vector<Value> inputs, const Dims& shape, const NewAttributes& attributes,
                 std::optional<DType> result) {
  const DType element = result.value_or(inputs[0]->type);
  Operation operation{std::string(type)};
  if (const std::size_t dot = type.rfind('.'); dot != std::string_view::npos) operation.domain = type.substr(0, dot);
  Tensor& tensor = add(with_attributes(std::move(operation), attributes), stem_, std::move(inputs), shape, element);
  if (tensor.fixed) edits_->new_nodes.back().name = fmt::format("{}/weight/{}", stem_, type);
  if (!tensor.fixed && element == site_->type) tensor.rounding = rounding_;
  return &tensor;
}

Value Editor::binary(std::string_view type, Value a, Value b) {
  return op(type, {a, b}, broadcast_shape(a->shape, b->shape).value());
}

Value Editor::compare(std::string_view type, Value a, Value b) {
  return op(type, {a, b}, broadcast_shape(a->shape, b->shape).value(), {}, DType::kBool);
}

Value Editor::where(Value condition, Value chosen, Value otherwise) {
  const Dims shape = broadcast_shape(chosen->shape, otherwise->shape).value();
  return op("Where", {condition, chosen, otherwise}, broadcast_shape(condition->shape, shape).value(), {},
            chosen->type);
}

Value Editor::matmul(Value a, Value b) {
  const Dims batch = broadcast_shape(a->shape.sub(0, a->rank() - 2), b->shape.sub(0, b->rank() - 2)).value();
  return op("MatMul", {a, b}, joined(batch, {a->shape[a->rank() - 2], b->shape.back()}));
}

Value Editor::reduce(std::string_view type, Value x, const Dims& axes) {
  if (axes.empty()) return x;
  Dims shape = x->shape;
  for (const std::int64_t axis : axes) shape[static_cast<int>(axis)] = 1;
  return op(type, {x}, shape, {{"axes", to_ints(axes)}});
}

Value Editor::cast(Value x, DType type) {
  if (x->type == type) return x;
  return &add(with_attributes({"Cast"}, {{"to", file::element_type(type)}}), stem_ + "/Cast", {x}, x->shape, type);
}

Value Editor::like(Value model, std::vector<Value> inputs, const Dims& shape, const NewAttributes& changed) {
  const Node& node = *model->node;
  Tensor& result = add(changed.empty() ? node.op : with_attributes(*node.op, changed), node.name, std::move(inputs),
                       shape, model->type);
  if (!result.fixed) result.rounding = model->rounding;
  return &result;
}

Value Editor::like(Value model, std::vector<Value> inputs, const Dims& shape, const RoundingPtr& rounding) {
  Tensor* result = own(like(model, std::move(inputs), shape));
  result->rounding = rounding;
  return result;
}

std::vector<Value> Editor::without_attributes(const Node& node, const std::vector<std::string>& names) {
  Operation op = *node.op;
  op.attributes = {};
  for (const auto& [key, value] : node.op->attributes.entries()) {
    if (!contains(names, key)) op.attributes.set(key, value);
  }
  op.dropped.insert(op.dropped.end(), names.begin(), names.end());
  add(std::make_shared<Operation>(std::move(op)), node.name, node.inputs, {}, {});
  Node& copy = edits_->new_nodes.back();
  copy.outputs = node.outputs;
  for (Tensor& output : copy.outputs) {
    output.node = &copy;
    output.readers.clear();
    output.is_output = false;
  }
  return mapped(copy.outputs, [](const Tensor& output) { return &output; });
}

Value Editor::rounded(Value x, const RoundingPtr& rounding) {
  if (same_rounding(x->rounding, rounding)) return x;
  Tensor* tensor = own(x);
  if (tensor == nullptr || only_moves_data(x) || x->is(kInput)) {
    if (!rounding) return x;
    tensor = &add(with_attributes({std::string(kRequantize)}, {}), stem_ + "/requantize", {x}, x->shape, x->type);
  }
  tensor->rounding = rounding;
  return tensor;
}

Value Editor::move(std::string_view type, Value x, const Dims& shape, const NewAttributes& attributes) {
  Tensor& result =
      add(with_attributes({std::string(type)}, attributes), fmt::format("{}/{}", stem_, type), {x}, shape, x->type);
  result.rounding = x->rounding;
  return &result;
}

Value Editor::moved_codes(Value weight, const std::function<Value(Value)>& move, int new_axis,
                          const std::function<Value(Value)>& move_scales) {
  std::vector<Value> inputs = weight->node->inputs;
  inputs[0] = move(inputs[0]);
  const Dims shape = inputs[0]->shape;
  if (scale_axis(weight) < 0) return like(weight, inputs, shape);
  for (std::size_t i = 1; i < inputs.size(); ++i) inputs[i] = inputs[i] != nullptr ? move_scales(inputs[i]) : nullptr;
  return like(weight, inputs, shape, {{"axis", std::int64_t{new_axis}}});
}

Value Editor::reshape(Value x, const Dims& shape) {
  while (x->shape != shape && is_reshape(x) && same_rounding(x->rounding, x->input(0)->rounding)) x = x->input(0);
  if (x->shape == shape) return x;
  if (is_quantized_weight(x)) {
    const std::optional<int> axis = scale_axis(x) < 0 ? 0 : same_axis(x->shape, scale_axis(x), shape);
    if (axis) return moved_codes(x, [&](Value codes) { return reshape(codes, shape); }, *axis);
  }
  return move("Reshape", x, shape, {});
}

Value Editor::transpose(Value x, const Dims& perm) {
  if (perm == axis_range(0, x->rank())) return x;
  if (!is_quantized_weight(x)) return move("Transpose", x, permuted(x->shape, perm), {{"perm", to_ints(perm)}});
  const auto axis = static_cast<int>(std::ranges::find(perm, scale_axis(x)) - perm.begin());
  return moved_codes(x, [&](Value codes) { return transpose(codes, perm); }, axis);
}

Value Editor::slice(Value x, int axis, std::int64_t start, std::int64_t stop) {
  Box box = Box::whole(x->shape);
  box.lo[axis] = start;
  box.hi[axis] = stop;
  return slice(x, box);
}

Value Editor::slice(Value x, const Box& box, const Dims& steps) {
  Attributes::Ints starts;
  Attributes::Ints ends;
  Attributes::Ints axes;
  Attributes::Ints strides;
  Dims shape = box.extents();
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (!steps.empty()) shape[axis] = ceil_div(shape[axis], steps[axis]);
    if (shape[axis] == x->shape[axis]) continue;
    strides.push_back(steps.empty() ? 1 : steps[axis]);
    starts.push_back(box.lo[axis]);
    ends.push_back(box.hi[axis]);
    axes.push_back(axis);
  }
  if (axes.empty()) return x;
  NewAttributes attributes{{"starts", starts}, {"ends", ends}, {"axes", axes}};
  if (std::ranges::max(strides) > 1) attributes.emplace_back("steps", strides);
  if (!is_quantized_weight(x)) return move("Slice", x, shape, attributes);
  const int axis = scale_axis(x);
  return moved_codes(
      x, [&](Value codes) { return slice(codes, box, steps); }, axis,
      [&](Value scales) { return slice(scales, box.sub(axis, axis + 1), steps.empty() ? steps : Dims{steps[axis]}); });
}

Value Editor::gather(Value x, int axis, Value indices) {
  if (is_quantized_weight(x) && indices->fixed) {
    return moved_codes(
        x, [&](Value codes) { return gather(codes, axis, indices); }, scale_axis(x),
        [&](Value scales) { return axis == scale_axis(x) ? gather(scales, 0, indices) : scales; });
  }
  const Dims shape = joined(joined(x->shape.sub(0, axis), indices->shape), x->shape.sub(axis + 1));
  Tensor& result =
      add(with_attributes({"Gather"}, {{"axis", std::int64_t{axis}}}), stem_ + "/Gather", {x, indices}, shape, x->type);
  result.rounding = x->rounding;
  return &result;
}

Value Editor::expand(Value x, const Dims& shape) {
  if (x->elements() == shape.product()) return reshape(x, shape);
  if (!is_quantized_weight(x) || scale_axis(x) >= 0) return move("Expand", x, shape, {});
  return moved_codes(x, [&](Value codes) { return expand(codes, shape); }, 0);
}

Value Editor::pad(Value x, const Dims& before, const Dims& after) {
  Dims shape = x->shape;
  for (int axis = 0; axis < x->rank(); ++axis) shape[axis] += before[axis] + after[axis];
  Attributes::Ints pads = to_ints(before);
  pads.insert(pads.end(), after.begin(), after.end());
  return shape == x->shape ? x : move("Pad", x, shape, {{"pads", pads}});
}

Value Editor::concat(const std::vector<Value>& parts, int axis) {
  const Value first = parts[0];
  if (parts.size() == 1) return first;
  const auto shares_scale = [&](Value part) {
    return is_quantized_weight(part) && scale_axis(part) < 0 && part->input(1) == first->input(1) &&
           part->input(2) == first->input(2);
  };
  if (std::ranges::all_of(parts, shares_scale)) {
    const auto all_codes = mapped(parts, [](Value part) { return part->input(0); });
    return moved_codes(first, [&](Value) { return concat(all_codes, axis); }, 0);
  }
  Dims shape = first->shape;
  for (std::size_t i = 1; i < parts.size(); ++i) shape[axis] += parts[i]->shape[axis];
  Tensor& result =
      add(with_attributes({"Concat"}, {{"axis", std::int64_t{axis}}}), stem_ + "/Concat", parts, shape, first->type);
  const bool alike =
      std::ranges::all_of(parts, [&](Value part) { return same_rounding(part->rounding, first->rounding); });
  if (!result.fixed) result.rounding = alike ? first->rounding : rounding_;
  return &result;
}

}  // namespace hexfit::rewrite
