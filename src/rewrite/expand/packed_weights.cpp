#include "rewrite/expand/packed_weights.h"

#include <cmath>

#include "rewrite/expand/expansion.h"

namespace hexfit::rewrite::write_out {
namespace {

/// What a step of each code in a byte is worth.
Value place_values(Editor& edit, std::int64_t width) {
  std::vector<double> values;
  for (std::int64_t bit = 0; bit < 8; bit += width) values.push_back(std::ldexp(1, static_cast<int>(bit)));
  return edit.constant({8 / width}, DType::kFloat32, values);
}

}  // namespace

PackedWeights::PackedWeights(Value product)
    : width(product->attributes().integer("bits", 4)),
      depth(product->attributes().integer("K", 1)),
      outputs(product->attributes().integer("N", 1)),
      block(product->attributes().integer("block_size", 1)),
      blocks(ceil_div(depth, block)) {}

Value PackedWeights::unpacked(Editor& edit, Value bytes) const {
  return unpacked_codes(edit, edit.reshape(bytes, {outputs, bytes->elements() / outputs}), width);
}

Value unpacked_codes(Editor& edit, Value bytes, std::int64_t width) {
  const Value column = edit.cast(edit.reshape(bytes, {bytes->elements(), 1}), DType::kFloat32);
  const double base = std::ldexp(1, static_cast<int>(width));
  const Value from_here = edit.unary("Floor", edit.binary("Div", column, place_values(edit, width)));
  const Value above = scaled(edit, edit.unary("Floor", scaled(edit, from_here, 1 / base)), base);
  return edit.reshape(edit.binary("Sub", from_here, above),
                      joined(bytes->shape.sub(0, bytes->rank() - 1), {bytes->shape.back() * 8 / width}));
}

Value PackedWeights::packed(Editor& edit, Value codes) const {
  const std::int64_t in_byte = 8 / width;
  const Value rows = edit.reshape(codes, {codes->elements() / in_byte, in_byte});
  const Value bytes = edit.reduce("ReduceSum", edit.binary("Mul", rows, place_values(edit, width)), {1});
  return edit.cast(edit.reshape(bytes, {outputs, blocks, block / in_byte}), DType::kUInt8);
}

}  // namespace hexfit::rewrite::write_out
