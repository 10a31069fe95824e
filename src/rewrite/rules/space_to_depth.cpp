// The first convolution of most networks reads three channels with a stride of 2, and a block of the NPU holds 32. Here
// each 2x2 pixels first become one pixel of 12 channels, and the convolution has a stride of 1 and half the window.
#include "rewrite/match/filters.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// With 8 channels it is slower.
constexpr std::int64_t kMostThinChannels = 4;

/// A window along one axis, counted in pairs of pixels.
struct PairedWindow {
  std::int64_t before = 0;  ///< Padding.
  std::int64_t size = 0;
  std::int64_t after = 0;
  std::int64_t skipped = 0;  ///< 1 if the old window starts at the second pixel of a pair.
};

PairedWindow paired_window(Value conv, int axis) {
  const std::int64_t padding = conv->attributes().ints("pads", {0, 0, 0, 0})[axis - 2];
  PairedWindow window{.before = ceil_div(padding, 2), .skipped = padding % 2};
  window.size = ceil_div(conv->input(1)->shape[axis] + window.skipped, 2);
  window.after = conv->shape[axis] + window.size - 1 - window.before - conv->input(0)->shape[axis] / 2;
  return window;
}

Value on_paired_pixels(Editor& edit, Value conv) {
  if (!has_movable_filters(conv) || conv->rank() != 4) return nullptr;
  const Attributes& given = conv->attributes();
  const Dims& image = conv->input(0)->shape;
  if (image[1] > kMostThinChannels || image[2] % 2 != 0 || image[3] % 2 != 0 || given.integer("group", 1) != 1 ||
      given.ints("strides") != Attributes::Ints{2, 2} || given.ints("dilations", {1, 1}) != Attributes::Ints{1, 1} ||
      given.text("auto_pad", "NOTSET") != "NOTSET")
    return nullptr;
  const PairedWindow rows = paired_window(conv, 2);
  const PairedWindow columns = paired_window(conv, 3);
  if (rows.after < 0 || columns.after < 0) return nullptr;
  const Dims& old = conv->input(1)->shape;
  std::vector<std::int64_t> taps;
  // SpaceToDepth orders its channels by the row in the pair, the column in the pair, and the old channel.
  for_each_point(Box::whole({2, 2, image[1], rows.size, columns.size}), [&](const Dims& at) {
    const std::int64_t y = 2 * at[3] + at[0] - rows.skipped;
    const std::int64_t x = 2 * at[4] + at[1] - columns.skipped;
    taps.push_back(y >= 0 && y < old[2] && x >= 0 && x < old[3] ? (at[2] * old[2] + y) * old[3] + x : kZeroTap);
  });
  std::vector<Value> operands = conv->node->inputs;
  operands[0] = edit.move("SpaceToDepth", operands[0], {image[0], 4 * image[1], image[2] / 2, image[3] / 2},
                          {{"blocksize", std::int64_t{2}}});
  operands[1] = rearranged_filters(edit, conv, {4 * image[1], rows.size, columns.size}, taps);
  return edit.like(conv, operands, conv->shape,
                   {{"strides", Attributes::Ints{1, 1}},
                    {"kernel_shape", Attributes::Ints{rows.size, columns.size}},
                    {"pads", Attributes::Ints{rows.before, columns.before, rows.after, columns.after}}});
}

}  // namespace

Rewrite space_to_depth() {
  return {.name = "space-to-depth",
          .summary = "give a thin convolution of stride 2 each 2x2 pixels as channels",
          .choice = Choice::kUnlessSlower,
          .evidence = "A detector's backbone: 3.31 to 1.97 ms. ResNet-50: 2.96 to 2.56 ms.",
          .apply = one_pass<on_paired_pixels>};
}

}  // namespace hexfit::rewrite
