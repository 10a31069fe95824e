#include "onnx/import/quantizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/constants.h"
#include "ir/ops/catalogue.h"
#include "ir/quantization.h"
#include "onnx/import/node_context.h"

namespace hexfit {
namespace {

/// How many rearrangements and poolings of codes are followed back to the step that made them.
constexpr int kMaxCodeSteps = 16;

Program identity_program() {
  Program program;
  program.call("Identity", {program.input(0)});
  return program;
}

/// Picks or moves elements, so that it gives the same on codes as on their real values.
bool commutes_with_coding(const Operator& op) {
  if (op.input_count() != 1 || op.kind() == kind::kPad) return false;
  return op.only_moves_data() || (op.kind() == kind::kPool && op.attributes().text("function") == "max");
}

bool is_per_tensor(const Tensor& tensor) { return tensor.quantization && tensor.quantization->block == tensor.shape; }

}  // namespace

bool Quantizer::is_static(const Coding& coding) const {
  return (*builder_)[coding.scale].role == Role::kWeight &&
         (!coding.zero || (*builder_)[*coding.zero].role == Role::kWeight);
}

bool Quantizer::same(const Coding& a, const Coding& b) const {
  const auto equal = [&](std::optional<TensorId> x, std::optional<TensorId> y) {
    if (x == y) return true;
    if (!x) std::swap(x, y);
    const std::shared_ptr<const Patch> first = builder_->known(*x);
    if (!first) return false;
    if (!y) return std::ranges::all_of(first->values, [](double value) { return value == 0; });
    const std::shared_ptr<const Patch> second = builder_->known(*y);
    return second && first->values == second->values;
  };
  const bool same_axes = builder_->shape(a.scale).product() == 1 || (a.axis == b.axis && a.block_size == b.block_size);
  return a.codes == b.codes && same_axes && equal(a.scale, b.scale) && equal(a.zero, b.zero);
}

Dims Quantizer::block_of(const Dims& shape, const Coding& coding) const {
  const std::int64_t scales = builder_->shape(coding.scale).product();
  Dims block = shape;
  if (scales != 1) {
    if (coding.block_size > 0) block = Dims::filled(shape.size(), 1);
    const int axis = checked_axis(coding.axis, shape.size());
    block[axis] = std::max<std::int64_t>(std::min(coding.block_size, shape[axis]), 1);
    if (coding.spans_kernel && block_grid(shape, block).product() != scales) {
      for (int later = 2; later < shape.size(); ++later) block[later] = shape[later];
    }
  }
  const std::int64_t zeros = coding.zero ? builder_->shape(*coding.zero).product() : 1;
  if (block_grid(shape, block).product() != scales || (zeros != 1 && zeros != scales)) {
    throw BadInput(fmt::format("{} scales and {} zero points do not suit axis {} of a tensor of shape {}", scales,
                               zeros, coding.axis, to_string(shape)));
  }
  return block;
}

void Quantizer::set_storage(TensorId tensor, const Coding& coding) {
  Builder& b = *builder_;
  const Dims scales = b.shape(coding.scale);
  Quantization quantization{.scale = b[coding.scale].constant, .block = block_of(b.shape(tensor), coding)};
  if (coding.zero) {
    const bool shared = b.shape(*coding.zero).product() != scales.product();
    const TensorId zero = shared ? b.expand(b.reshape(*coding.zero, {}), scales) : *coding.zero;
    quantization.zero = b[zero].constant;
  }
  if (coding.block_size > 0 && scales.product() > 1) {
    quantization.side_bits = bits(b.type(coding.scale)) + (coding.zero ? bits(b[*coding.zero].stored) : 0);
  }
  b.graph()[tensor].stored = coding.codes;
  b.graph()[tensor].quantization = std::move(quantization);
}

TensorId Quantizer::aligned(TensorId parameter, const Dims& shape, const Coding& coding) {
  Builder& b = *builder_;
  if (b.shape(parameter).product() == 1) return b.reshape(parameter, {});
  const Dims block = block_of(shape, coding);
  const TensorId grid = b.reshape(parameter, block_grid(shape, block));
  const int axis = checked_axis(coding.axis, shape.size());
  if (block[axis] == 1) return grid;
  // Each scale is repeated along its block; the last block may be cut short.
  const Dims counts = b.shape(grid);
  Dims rows{counts.sub(0, axis + 1).product(), 1, counts.stride(axis)};
  const TensorId column = b.reshape(grid, rows);
  rows[1] = block[axis];
  Dims padded = counts;
  padded[axis] *= block[axis];
  return b.slice(b.reshape(b.expand(column, rows), padded), axis, 0, shape[axis]);
}

std::vector<TensorId> Quantizer::operands(TensorId x, const Coding& coding) {
  const Dims shape = builder_->shape(x);
  const TensorId scale = aligned(coding.scale, shape, coding);
  return {x, scale, coding.zero ? aligned(*coding.zero, shape, coding) : builder_->scalar(0, coding.codes)};
}

TensorId Quantizer::stored(TensorId x, const Coding& coding) {
  Builder& b = *builder_;
  if (b[x].role == Role::kWeight) return dequantize(quantize(x, coding), coding, b.type(x));
  for (auto [form, end] = stored_forms_.equal_range(x); form != end; ++form) {
    if (same(form->second.coding, coding)) return form->second.real;
  }
  const TensorId result = b.elementwise(identity_program(), {x});
  set_storage(result, coding);
  stored_forms_.emplace(x, Record{coding, result});
  stored_forms_.emplace(result, Record{coding, result});
  return result;
}

TensorId Quantizer::quantize(TensorId x, const Coding& coding) {
  Builder& b = *builder_;
  if (b.shape(x).product() == 0) return b.literal(b.shape(x), coding.codes, {});
  const bool storable =
      b[x].role != Role::kWeight && is_float(b.type(x)) && !is_float(coding.codes) && is_static(coding);
  if (storable) x = stored(x, coding);
  Program program;
  const int real = program.input(0);
  const int scale = program.input(1);
  const int zero = program.input(2);
  // The quotient is rounded as the model would round it, which decides ties.
  int steps = program.call("Cast", {program.call("Div", {real, scale})}, DType::kFloat32);
  // A zero point that lies between two codes shifts the grid, so it counts before the rounding.
  const bool is_shifted = !is_float(coding.codes) && coding.zero && is_float(b.type(*coding.zero));
  if (!is_float(coding.codes) && !is_shifted) steps = program.call("Round", {steps});
  steps = program.call("Add", {steps, zero});
  if (is_shifted) steps = program.call("Round", {steps});
  const bool clamps = coding.saturate || !is_float(coding.codes);
  program.call(clamps ? "SaturateCast" : "Cast", {steps}, coding.codes);
  const TensorId codes = b.elementwise(program, operands(x, coding), coding.codes);
  if (storable) made_from_.emplace(codes, Record{coding, x});
  return codes;
}

TensorId Quantizer::real_weight(TensorId codes, const Coding& coding, DType type) {
  Builder& b = *builder_;
  const Dims shape = b.shape(codes);
  const TensorId result = b.weight({}, shape, type, nullptr);
  set_storage(result, coding);
  const Quantization quantization = *b[result].quantization;
  std::vector<ConstantPtr> sources{b[codes].constant, quantization.scale};
  if (quantization.zero) sources.push_back(quantization.zero);
  auto compute = [block = quantization.block, shape](std::span<const Patch> parts) {
    Patch real = spread_blocks(parts[1], shape, block);
    const Patch zero = parts.size() > 2 ? spread_blocks(parts[2], shape, block) : Patch::filled(real.box, 0);
    for (std::size_t i = 0; i < real.values.size(); ++i) real.values[i] *= parts[0].values[i] - zero.values[i];
    return real;
  };
  b.graph()[result].constant = computed_constant(shape.product(), std::move(sources), compute);
  return result;
}

std::optional<TensorId> Quantizer::real_source(TensorId codes, const Coding& coding, int depth) {
  Builder& b = *builder_;
  if (const auto found = made_from_.find(codes); found != made_from_.end()) {
    return same(found->second.coding, coding) ? std::optional(found->second.real) : std::nullopt;
  }
  const OperatorPtr op = b[codes].op;
  if (!op || depth == kMaxCodeSteps || !commutes_with_coding(*op) || b.shape(coding.scale).product() != 1) {
    return std::nullopt;
  }
  const std::optional<TensorId> source = real_source(b[codes].inputs[0], coding, depth + 1);
  if (!source) return std::nullopt;
  const TensorId result = b.apply(op->kind(), op->attributes(), {*source});
  b.graph()[result].layer = b[codes].layer;
  b.graph()[result].name = b[codes].name + "~real";
  set_storage(result, coding);
  made_from_.emplace(codes, Record{coding, result});
  stored_forms_.emplace(result, Record{coding, result});
  return result;
}

TensorId Quantizer::dequantize(TensorId codes, const Coding& coding, DType type) {
  Builder& b = *builder_;
  if (b.shape(codes).product() == 0) return b.literal(b.shape(codes), type, {});
  if (b[codes].role == Role::kWeight && is_static(coding)) return real_weight(codes, coding, type);
  if (const std::optional<TensorId> real = real_source(codes, coding, 0); real && b.type(*real) == type) return *real;
  Program program;
  const int code = program.input(0);
  const int scale = program.input(1);
  program.call("Mul", {program.call("Sub", {code, program.input(2)}), scale});
  const TensorId result = b.elementwise(program, operands(codes, coding), type);
  if (is_static(coding) && !is_float(coding.codes) && bits(coding.codes) <= 16) {
    set_storage(result, coding);
    stored_forms_.emplace(result, Record{coding, result});
  }
  return result;
}

Graph fold_storage(Graph graph) {
  graph = tidy(std::move(graph));
  const std::vector<std::vector<TensorId>> read_by = readers(graph);
  const std::vector<bool> is_output = output_flags(graph);
  const auto is_private = [&](TensorId id) {
    return read_by[index(id)].size() == 1 && !is_output[index(id)] && graph[id].role != Role::kWeight &&
           !graph[id].quantization;
  };
  const Attributes identity = identity_program().to_attributes();
  std::vector<TensorId> replacement(graph.size());
  for (std::size_t i = 0; i < graph.size(); ++i) {
    replacement[i] = static_cast<TensorId>(i);
    const Tensor& form = graph.tensors[i];
    if (!form.quantization || !form.op || !is_private(form.inputs[0]) || form.op->attributes() != identity) continue;
    replacement[i] = form.inputs[0];
    Tensor* source = &graph[form.inputs[0]];
    source->stored = form.stored;
    source->quantization = form.quantization;
    // What is only rearranged on its way here is stored alike, so that no float tensor lies between.
    while (is_per_tensor(form) && source->op && source->op->only_moves_data() && commutes_with_coding(*source->op) &&
           source->op->kind() != kind::kSlice && is_private(source->inputs[0])) {
      source = &graph[source->inputs[0]];
      source->stored = form.stored;
      source->quantization = Quantization{form.quantization->scale, form.quantization->zero, source->shape, 0};
    }
  }
  for (Tensor& tensor : graph.tensors) {
    for (TensorId& input : tensor.inputs) input = replacement[index(input)];
  }
  for (Output& output : graph.outputs) output.tensor = replacement[index(output.tensor)];
  return tidy(std::move(graph));
}

}  // namespace hexfit
