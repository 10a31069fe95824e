// Stores the real values of quantised weights that the NPU cannot read as codes. ONNX Runtime never folds a
// DequantizeLinear, so it is written as (code - zero) x scale, which is folded like any other work on weights.
#include <algorithm>
#include <cmath>

#include "rewrite/expand/expansion.h"
#include "rewrite/expand/packed_weights.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite::write_out {
namespace {

Value block_of_each(Editor& edit, std::int64_t count, std::int64_t block) {
  std::vector<std::int64_t> blocks(count);
  for (std::int64_t i = 0; i < count; ++i) blocks[i] = i / block;
  return edit.indices(blocks);
}

bool is_coded_weight(Value value) { return value != nullptr && value->fixed && value->is("DequantizeLinear"); }

/// From one value for each block to one for each element. A row of packed zero points may end in spare ones.
Value spread_over_blocks(Editor& edit, Value parameter, const Dims& shape, int axis, std::int64_t block) {
  const int last = shape.size() - 1;
  Dims grid = shape;
  grid[axis] = ceil_div(shape[axis], block);
  const Dims outer = grid.sub(0, last);
  const Value rows = edit.reshape(parameter, joined(outer, {parameter->elements() / outer.product()}));
  return edit.gather(edit.slice(rows, last, 0, grid[last]), axis, block_of_each(edit, shape[axis], block));
}

Value real_weight(Editor& edit, Value weight) {
  const std::int64_t block = weight->attributes().integer("block_size", 0);
  const auto spread = [&](Value parameter) {
    const Value real = edit.cast(parameter, DType::kFloat32);
    if (parameter->elements() == 1) return edit.reshape(real, {});
    const int axis = axis_of(weight, 1);
    if (block > 0) return spread_over_blocks(edit, real, weight->shape, axis, block);
    return edit.reshape(real, joined({real->elements()}, Dims::filled(weight->rank() - 1 - axis, 1)));
  };
  Value steps = edit.cast(weight->input(0), DType::kFloat32);
  if (weight->input(2) != nullptr) steps = edit.binary("Sub", steps, spread(weight->input(2)));
  return edit.cast(edit.binary("Mul", steps, spread(weight->input(1))), weight->type);
}

Value product_with_real_weights(Editor& edit, Value product) {
  const PackedWeights weights(product);
  const Value groups = product->input(kGroups) != nullptr ? edit.slice(product->input(kGroups), 0, 0, weights.depth)
                                                          : block_of_each(edit, weights.depth, weights.block);
  const auto spread = [&](Value parameter) {
    const Value real =
        parameter->type == DType::kUInt8 ? weights.unpacked(edit, parameter) : edit.cast(parameter, DType::kFloat32);
    return edit.gather(edit.reshape(real, {weights.outputs, real->elements() / weights.outputs}), 1, groups);
  };
  const Value codes = edit.slice(weights.unpacked(edit, product->input(kCodes)), 1, 0, weights.depth);
  const Value zero = product->input(kZeroPoints) != nullptr
                         ? spread(product->input(kZeroPoints))
                         : edit.scalar(std::ldexp(1, static_cast<int>(weights.width) - 1), DType::kFloat32);
  const Value steps = edit.binary("Sub", codes, zero);
  const Value real = edit.cast(edit.binary("Mul", steps, spread(product->input(kScales))), product->type);
  edit.stop_rounding();
  return plus(edit, edit.op("MatMul", {product->input(0), edit.transpose(real, {1, 0})}, product->shape),
              product->input(kPackedBias));
}

/// GatherBlockQuantized. Its table and zero points are either packed into bytes, or of a 4-bit type.
Value lookup_in_real_table(Editor& edit, Value lookup) {
  const Attributes& given = lookup->attributes();
  const bool is_packed = lookup->input(0)->type == DType::kUInt8;
  const std::int64_t width = given.integer("bits", 4);
  const auto as_floats = [&](Value codes) {
    return is_packed ? unpacked_codes(edit, codes, width) : edit.cast(codes, DType::kFloat32);
  };
  const Value codes = as_floats(lookup->input(0));
  const auto axis_named = [&](std::string_view name, std::int64_t otherwise) {
    return static_cast<int>((given.integer(name, otherwise) + codes->rank()) % codes->rank());
  };
  const int axis = axis_named("quantize_axis", 1);
  const std::int64_t block = given.integer("block_size", 128);
  const auto spread = [&](Value parameter) { return spread_over_blocks(edit, parameter, codes->shape, axis, block); };
  const Value zero = lookup->input(kZeroPoints) != nullptr
                         ? spread(as_floats(lookup->input(kZeroPoints)))
                         : edit.scalar(is_packed ? std::ldexp(1, static_cast<int>(width) - 1) : 0, DType::kFloat32);
  const Value steps = edit.binary("Sub", codes, zero);
  const Value scales = spread(edit.cast(lookup->input(kScales), DType::kFloat32));
  return edit.gather(edit.cast(edit.binary("Mul", steps, scales), lookup->type), axis_named("gather_axis", 0),
                     lookup->input(1));
}

/// Whether its weights are in a format that may be why the node is refused. A quantised Conv or Gemm never counts, as
/// ONNX Runtime would round its real weights again when it loads the model.
bool has_unusual_weights(Value value) {
  if (!value->is("MatMul") || !is_coded_weight(value->input(1))) return false;
  const DType codes = value->input(1)->input(0)->type;
  return value->input(1)->attributes().integer("block_size", 0) > 0 || bits(codes) != 8 || is_float(codes);
}

Value with_real_weights(Editor& edit, Value value) {
  if (is_packed_product(value)) return product_with_real_weights(edit, value);
  if (value->is("com.microsoft.GatherBlockQuantized") && !value->fixed) return lookup_in_real_table(edit, value);
  if (is_coded_weight(value)) {
    // One that a quantised layer reads is refused only along with that layer, which another repair may mend.
    const auto is_float_layer = [](const Node* reader) {
      const auto is_float_activation = [](Value input) {
        return input != nullptr && !input->fixed && !input->rounding;
      };
      const Tensor& result = reader->outputs[0];
      const bool is_quantized =
          result.rounding || (result.read_once() && result.readers[0]->op->type == "QuantizeLinear");
      return !is_quantized || std::ranges::any_of(reader->inputs, is_float_activation);
    };
    return std::ranges::any_of(value->readers, is_float_layer) ? real_weight(edit, value) : nullptr;
  }
  if (!has_unusual_weights(value)) return nullptr;
  std::vector<Value> operands = value->node->inputs;
  for (Value& operand : operands) operand = is_coded_weight(operand) ? real_weight(edit, operand) : operand;
  return edit.like(value, operands, value->shape);
}

}  // namespace

Rewrite dequantize_weights() {
  return {.name = "dequantize-weights",
          .summary = "store as floats the quantised weights that the NPU cannot read; the file grows",
          .choice = Choice::kRepair,
          .evidence = "Before a float layer, a DequantizeLinear with several scales runs on the CPU at every call.",
          .apply = one_repair<with_real_weights>};
}

}  // namespace hexfit::rewrite::write_out
