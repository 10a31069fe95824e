// A dilated kernel is a larger one with zeros between its taps.
#include <algorithm>
#include <utility>

#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/pooling.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

/// Zeros in the shape of one tap along the axis. For a quantised weight they are codes.
Value zero_tap(Editor& edit, Value weight, const Dims& shape) {
  if (!is_quantized_weight(weight)) return edit.expand(edit.scalar(0, weight->type), shape);
  const Value zero = weight->input(2) != nullptr ? weight->input(2) : edit.scalar(0, weight->input(0)->type);
  const Dims scales = with_extent(Dims::filled(shape.size(), 1), std::max(scale_axis(weight), 0), zero->elements());
  return edit.expand(edit.reshape(zero, scales), shape);
}

Value spread_out(Editor& edit, Value weight, int axis, std::int64_t dilation) {
  const std::int64_t taps = weight->shape[axis];
  Places places((taps - 1) * dilation + 1, taps);
  for (std::int64_t tap = 0; tap < taps; ++tap) places[tap * dilation] = tap;
  const Value zeros = zero_tap(edit, weight, with_extent(weight->shape, axis, 1));
  const auto spread = [&](Value stored) {
    return edit.gather(edit.concat({stored, zeros}, axis), axis, edit.indices(places));
  };
  if (!is_quantized_weight(weight)) return spread(weight);
  std::vector<Value> operands = weight->node->inputs;
  operands[0] = spread(operands[0]);
  return edit.like(weight, operands, operands[0]->shape);
}

Value undilated(Editor& edit, Value value) {
  if ((!value->is("Conv") && !value->is("ConvTranspose")) || value->fixed) return nullptr;
  std::vector<Value> operands = value->node->inputs;
  if (is_quantized_weight(operands[1]) && scale_axis(operands[1]) >= kFirstSpatialAxis) return nullptr;
  Places dilations = value->attributes().ints("dilations");
  // A 3-D Conv keeps its dilation in space, unless that is what the NPU refuses.
  const bool only_depth = value->is("Conv") && dilations.size() == 3 && dilations[0] > 1;
  for (int i = 0; i < (only_depth ? 1 : std::ssize(dilations)); ++i) {
    if (dilations[i] > 1)
      operands[1] = spread_out(edit, operands[1], kFirstSpatialAxis + i, std::exchange(dilations[i], 1));
  }
  if (operands[1] == value->input(1)) return nullptr;
  return edit.like(value, operands, value->shape,
                   {{"dilations", dilations}, {"kernel_shape", to_ints(operands[1]->shape.sub(kFirstSpatialAxis))}});
}

}  // namespace

Rewrite fill_dilation() {
  return {.name = "fill-dilation",
          .summary = "put zeros in the gaps of a dilated kernel",
          .choice = Choice::kRepair,
          .evidence =
              "The provider leaves a dilated ConvTranspose to the CPU, and stops at a Conv that is depthwise, dilated "
              "and strided, or is dilated in depth.",
          .apply = one_repair<undilated>};
}

}  // namespace hexfit::rewrite::restate
