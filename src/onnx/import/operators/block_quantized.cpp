// ONNX Runtime's operators on weights that are packed in blocks, with a scale for each.
#include <cmath>

#include "ir/constants.h"
#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/session.h"

namespace hexfit {

DType code_type(std::int64_t width) {
  if (width != 2 && width != 4 && width != 8) throw Unsupported("its weights have " + std::to_string(width) + " bits");
  if (width == 8) return DType::kUInt8;
  return width == 4 ? DType::kUInt4 : DType::kUInt2;
}

TensorId unpacked(Builder& b, TensorId packed, const Dims& shape, DType codes) {
  if (b[packed].role != Role::kWeight) throw Unsupported("its packed weights are not constant");
  const std::int64_t runs = checked_elements(shape) / std::max<std::int64_t>(shape.back(), 1);
  const std::int64_t stride = b.shape(packed).product() / std::max<std::int64_t>(runs, 1);
  expect(stride >= packed_bytes(codes, shape.back()),
         "its packed data is too short for " + to_string(shape) + " codes");
  auto unpack = [shape, stride, width = bits(codes)](std::span<const Patch> bytes) {
    Patch result = Patch::filled(Box::whole(shape), 0);
    for (std::int64_t i = 0; i < std::ssize(result.values); ++i) {
      const std::int64_t bit = i % shape.back() * width;
      const std::int64_t byte = to_int64(bytes[0].values[i / shape.back() * stride + bit / 8]);
      result.values[i] = static_cast<double>(byte >> (bit % 8) & ((1 << width) - 1));
    }
    return result;
  };
  return b.weight({}, shape, codes, computed_constant(shape.product(), {b[packed].constant}, unpack));
}

namespace {

/// The real values of `codes`, with the scales at input 2 and any zero points at input 3.
TensorId real_blocks(NodeContext& node, TensorId codes, int axis, std::int64_t block_size, double default_zero) {
  Builder& b = node.builder();
  expect(block_size > 0, "its block size must be positive");
  const Dims shape = b.shape(codes);
  Dims grid = shape;
  grid[axis] = ceil_div(shape[axis], std::min(block_size, kMaxElements));
  Coding coding{
      .codes = b.type(codes), .scale = b.reshape(node.input(2), grid), .axis = axis, .block_size = block_size};
  if (node.has_input(3)) {
    const bool packed = node.type(3) == DType::kUInt8;
    coding.zero = packed ? unpacked(b, node.input(3), grid, coding.codes) : b.reshape(node.input(3), grid);
  } else {
    coding.zero = b.scalar(default_zero, coding.codes);
  }
  const TensorId real = node.session().quantizer().dequantize(codes, coding, node.type(2));
  Tensor& weight = b.graph()[real];
  if (weight.quantization && !node.has_input(3)) weight.quantization->side_bits = bits(node.type(2));
  return real;
}

double middle_code(DType codes) { return std::ldexp(1, bits(codes) - 1); }

/// With g_idx, each column of `codes` names the block whose scale and zero point it takes.
TensorId real_groups(NodeContext& node, TensorId codes) {
  Builder& b = node.builder();
  const Dims shape = b.shape(codes);
  const std::int64_t block_size = std::min(node.integer("block_size"), kMaxElements);
  expect(block_size > 0, "its block size must be positive");
  expect(node.shape(4, 1, 1)[0] >= shape[1], "its g_idx is too short");
  const Dims grid{shape[0], ceil_div(shape[1], block_size)};
  const auto by_column = [&](TensorId x) {
    return b.apply(kind::kGather, Attributes().set_int("axis", 1),
                   {b.reshape(x, grid), b.slice(node.input(4), 0, 0, shape[1])});
  };
  const DType type = node.type(2);
  const TensorId zero =
      !node.has_input(3)
          ? b.scalar(middle_code(b.type(codes)), type)
          : by_column(node.type(3) == DType::kUInt8 ? unpacked(b, node.input(3), grid, b.type(codes)) : node.input(3));
  return b.call("Mul", {b.call("Sub", {b.cast(codes, type), b.cast(zero, type)}), by_column(node.input(2))});
}

void matmul_nbits(NodeContext& node) {
  Builder& b = node.builder();
  const DType type = code_type(node.integer("bits", 4));
  const TensorId codes = unpacked(b, node.input(1), {node.integer("N"), node.integer("K")}, type);
  const TensorId weights = node.has_input(4)
                               ? real_groups(node, codes)
                               : real_blocks(node, codes, 1, node.integer("block_size"), middle_code(type));
  b.graph()[weights].name = b[node.input(1)].name;
  node.set_output(0, plus_input(node, numpy_matmul(b, node.input(0), weights, true), 5));
}

void gather_block_quantized(NodeContext& node) {
  Builder& b = node.builder();
  Dims shape = node.shape(0, 1);
  TensorId codes = node.input(0);
  const bool packed = node.type(0) == DType::kUInt8;
  if (!packed) node.ignore({"bits"});
  if (packed) {
    const DType type = code_type(node.integer("bits", 4));
    shape[shape.size() - 1] *= 8 / bits(type);
    codes = unpacked(b, codes, shape, type);
  }
  const int axis = checked_axis(node.integer("quantize_axis", 1), shape.size());
  const TensorId table =
      real_blocks(node, codes, axis, node.integer("block_size", 128), packed ? middle_code(b.type(codes)) : 0);
  b.graph()[table].name = b[node.input(0)].name;
  const int gather_axis = checked_axis(node.integer("gather_axis", 0), shape.size());
  node.emit(kind::kGather, Attributes().set_int("axis", gather_axis), {table, node.input(1)});
}

}  // namespace

void add_block_quantized(TranslatorTable& table) {
  table.add(kMicrosoft, "MatMulNBits", matmul_nbits);
  table.add(kMicrosoft, "GatherBlockQuantized", gather_block_quantized);
}

}  // namespace hexfit
