#include "ir/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/ranges.h"
#include "ir/constants.h"
#include "ir/ops/catalogue.h"
#include "ir/quantization.h"

namespace hexfit {
namespace {

bool all_weights(const Graph& graph, const std::vector<TensorId>& ids) {
  return std::ranges::all_of(ids, [&](TensorId id) { return graph[id].role == Role::kWeight; });
}

/// A rearranged weight is stored as its source is.
void inherit_storage(const Graph& graph, const OperatorPtr& op, const std::vector<TensorId>& inputs, Tensor& result) {
  if (!op->only_moves_data() && op->kind() != kind::kGather) return;
  const Tensor& first = graph[inputs[0]];
  if (first.type != result.type) return;
  std::vector<const Tensor*> moved;
  std::vector<ConstantPtr> rest;
  for (const TensorId id : inputs) {
    const Tensor& input = graph[id];
    if (!moved.empty() && op->kind() != kind::kConcat) {
      rest.push_back(input.constant);
      continue;
    }
    if (input.stored != first.stored || input.quantization.has_value() != first.quantization.has_value()) return;
    moved.push_back(&input);
  }
  if (first.quantization && op->kind() == kind::kPad) return;  // The padding has no scale.
  result.stored = first.stored;
  if (first.quantization) result.quantization = moved_quantization(op, moved, rest);
}

}  // namespace

void Builder::set_layer(std::string_view layer, std::string_view stem) {
  layer_ = layer;
  stem_ = stem;
  serial_ = 0;
  model_.reset();
}

void Builder::look_up_model() {
  if (model_) set_layer((*graph_)[*model_].layer, (*graph_)[*model_].name);
}

std::string Builder::fresh_name() { return stem_ + "~" + std::to_string(++serial_); }

TensorId Builder::input(std::string name, const Dims& shape, DType type) {
  checked_elements(shape);
  return graph_->add({.name = std::move(name), .role = Role::kInput, .shape = shape, .type = type, .stored = type});
}

TensorId Builder::weight(std::string name, const Dims& shape, DType type, ConstantPtr constant) {
  checked_elements(shape);
  look_up_model();
  return graph_->add({.name = name.empty() ? fresh_name() : std::move(name),
                      .layer = layer_,
                      .role = Role::kWeight,
                      .shape = shape,
                      .type = type,
                      .stored = type,
                      .constant = std::move(constant)});
}

TensorId Builder::literal(const Dims& shape, DType type, std::vector<double> values) {
  if (checked_elements(shape) != std::ssize(values)) {
    throw BadInput(std::to_string(values.size()) + " values cannot have the shape " + to_string(shape));
  }
  return weight({}, shape, type, make_constant({Box::whole(shape), std::move(values), {}}));
}

TensorId Builder::apply(std::string_view kind, Attributes attributes, std::vector<TensorId> inputs,
                        std::optional<DType> type) {
  OperatorPtr op = make_operator(kind, std::move(attributes), mapped(inputs, [&](TensorId id) { return shape(id); }));
  if (!type) type = inputs.empty() ? DType::kFloat32 : this->type(inputs[0]);
  if (checked_elements(op->shape()) == 0) return literal(op->shape(), *type, {});
  for (const Product& product : op->work(op->whole()).products) macs_ += mac_count(product);

  look_up_model();
  Tensor result{.name = fresh_name(), .layer = layer_, .shape = op->shape(), .type = *type, .stored = *type};
  if (all_weights(*graph_, inputs)) {
    std::vector<ConstantPtr> sources = mapped(inputs, [&](TensorId id) { return (*graph_)[id].constant; });
    if (!inputs.empty()) inherit_storage(*graph_, op, inputs, result);
    result.role = Role::kWeight;
    result.constant = derived_constant(std::move(op), std::move(sources), *type);
  } else {
    result.op = std::move(op);
    result.set_inputs(inputs);
  }
  return graph_->add(std::move(result));
}

TensorId Builder::elementwise(const Program& program, std::vector<TensorId> inputs, std::optional<DType> type) {
  if (!type && !inputs.empty()) type = this->type(inputs[0]);
  int rank = 0;  // A scalar of higher rank than the other operands still shapes the result, so it stays.
  for (const TensorId id : inputs) {
    if ((*graph_)[id].role != Role::kWeight || shape(id).product() != 1) rank = std::max(rank, shape(id).size());
  }
  const auto inlined = [&](TensorId id) {
    return shape(id).product() == 1 && shape(id).size() <= rank ? known(id) : nullptr;
  };
  if (all_weights(*graph_, inputs) || std::none_of(inputs.begin(), inputs.end(), inlined)) {
    return apply(kind::kElementwise, program.to_attributes(), std::move(inputs), type);
  }
  Program bound;
  std::vector<int> bindings;
  std::vector<TensorId> kept;
  for (const TensorId id : inputs) {
    const std::shared_ptr<const Patch> value = inlined(id);
    bindings.push_back(value ? bound.constant(value->values[0]) : bound.input(static_cast<int>(kept.size())));
    if (!value) kept.push_back(id);
  }
  bound.append(program, bindings);
  return apply(kind::kElementwise, bound.to_attributes(), std::move(kept), type);
}

TensorId Builder::call(std::string_view function, std::vector<TensorId> inputs, std::optional<DType> type) {
  const ScalarFunction* row = find_scalar_function(function);
  if (row == nullptr || row->arity != std::ssize(inputs)) {
    throw BadInput(std::string(function) + " does not take " + std::to_string(inputs.size()) + " operands");
  }
  const DType result = type.value_or(this->type(inputs[0]));
  Program program;
  for (int i = 0; i < row->arity; ++i) program.input(i);
  if (row->arity == 1) program.call(function, {0}, result);
  if (row->arity == 2) program.call(function, {0, 1}, result);
  if (row->arity == 3) program.call(function, {0, 1, 2}, result);
  return elementwise(program, std::move(inputs), result);
}

TensorId Builder::scaled(TensorId x, double factor, DType type) {
  return factor == 1 ? x : call("Mul", {x, scalar(factor, type)});
}

TensorId Builder::reshape(TensorId x, const Dims& shape) {
  if (shape == this->shape(x)) return x;
  return apply(kind::kReshape, Attributes().set("shape", to_ints(shape)), {x});
}

TensorId Builder::transpose(TensorId x, const Dims& perm) {
  if (perm == axis_range(0, shape(x).size())) return x;
  return apply(kind::kTranspose, Attributes().set("perm", to_ints(perm)), {x});
}

TensorId Builder::slice(TensorId x, int axis, std::int64_t first, std::int64_t last) {
  Dims extents = shape(x);
  if (axis < 0 || axis >= extents.size() || first < 0 || last < first || last > extents[axis]) {
    throw BadInput(
        fmt::format("a tensor of shape {} has no elements {} to {} on axis {}", to_string(extents), first, last, axis));
  }
  if (last - first == extents[axis]) return x;
  extents[axis] = last - first;
  if (extents.product() == 0) return literal(extents, type(x), {});
  Attributes::Ints starts(extents.size(), 0);
  starts[axis] = first;
  Attributes attributes;
  attributes.set("starts", starts).set("steps", Attributes::Ints(extents.size(), 1)).set("shape", to_ints(extents));
  return apply(kind::kSlice, std::move(attributes), {x});
}

TensorId Builder::expand(TensorId x, const Dims& shape) {
  if (shape == this->shape(x)) return x;
  return apply(kind::kExpand, Attributes().set("shape", to_ints(shape)), {x});
}

TensorId Builder::cast(TensorId x, DType type) { return type == this->type(x) ? x : call("Cast", {x}, type); }

TensorId Builder::concat(const std::vector<TensorId>& parts, int axis) {
  if (parts.empty()) throw BadInput("there is nothing to concatenate");
  std::vector<TensorId> kept = filtered(parts, [&](TensorId part) { return shape(part).product() != 0; });
  if (kept.empty()) kept = parts;
  return kept.size() == 1 ? kept[0] : apply(kind::kConcat, Attributes().set_int("axis", axis), std::move(kept));
}

TensorId Builder::matmul(TensorId a, TensorId b, bool transpose_b) {
  Attributes attributes;
  if (transpose_b) attributes.set_int("transpose_b", 1);
  return apply(kind::kMatMul, std::move(attributes), {a, b});
}

TensorId Builder::reduce(std::string_view function, TensorId x, const Dims& axes) {
  const bool index = function == "argmax" || function == "argmin";
  return apply(kind::kReduce, Attributes().set("axes", to_ints(axes)).set("function", std::string(function)), {x},
               index ? DType::kInt64 : type(x));
}

std::shared_ptr<const Patch> Builder::known(TensorId id) const {
  const Tensor& tensor = (*graph_)[id];
  if (tensor.role != Role::kWeight || !tensor.constant) return nullptr;
  return cheap_values(*tensor.constant, tensor.shape.product(), folded_);
}

}  // namespace hexfit
