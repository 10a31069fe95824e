// Col2Im adds each column into its block of the image. That is a transposed convolution whose filters each have a
// single one; or, where the blocks lie side by side, only a transpose.

#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/repairs/formula.h"
#include "rewrite/repairs/pooling.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

Value folded_columns(Editor& edit, Value value) {
  const std::optional<Places> block = value->is("Col2Im") && !value->fixed ? listed(value, "", 2) : std::nullopt;
  if (!block) return nullptr;
  const int axes = value->rank() - kFirstSpatialAxis;
  const Places strides = value->attributes().ints("strides", Places(axes, 1));
  const Places dilations = value->attributes().ints("dilations", Places(axes, 1));
  const Places pads = value->attributes().ints("pads", Places(2 * block->size(), 0));
  Dims positions;
  Places uncovered;
  Dims perm{0};
  bool side_by_side = 2 * axes < kMaxRank;
  for (int i = 0; i < axes; ++i) {
    const std::int64_t room =
        value->shape[kFirstSpatialAxis + i] + pads[i] + pads[axes + i] - ((*block)[i] - 1) * dilations[i] - 1;
    positions.push_back(room / strides[i] + 1);
    uncovered.push_back(room % strides[i]);
    side_by_side =
        side_by_side && strides[i] == (*block)[i] && dilations[i] == 1 && pads[i] + pads[axes + i] + uncovered[i] == 0;
    if (side_by_side) perm = joined(perm, {1 + axes + i, 1 + i});
  }
  const Value x = value->input(0);
  const Dims kernel(*block);
  if (side_by_side) {
    const Dims split = joined(joined({value->shape[0] * value->shape[1]}, kernel), positions);
    return rearranged(edit, edit.reshape(x, split), perm, value->shape);
  }
  const std::int64_t taps = kernel.product();
  std::vector<double> ones(x->shape[1] * taps);
  for (std::int64_t row = 0; row < x->shape[1]; ++row) ones[row * taps + row % taps] = 1;
  const Value weight = filters_for(edit, x, joined({x->shape[1], 1}, kernel), ones);
  return edit.op("ConvTranspose", {edit.reshape(x, joined(x->shape.sub(0, 2), positions)), weight}, value->shape,
                 {{"kernel_shape", *block},
                  {"strides", strides},
                  {"dilations", dilations},
                  {"pads", pads},
                  {"output_padding", uncovered},
                  {"group", value->shape[1]}});
}

}  // namespace

Rewrite col2im_as_conv() {
  return {.name = "col2im-as-conv",
          .summary = "write Col2Im as a transpose or a transposed convolution",
          .choice = Choice::kRepair,
          .evidence = "The provider leaves Col2Im to the CPU.",
          .apply = one_repair<folded_columns>};
}

}  // namespace hexfit::rewrite::restate
