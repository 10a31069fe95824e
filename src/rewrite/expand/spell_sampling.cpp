// Sampling that the NPU lacks, from the 2-D GridSample that it has. Each of these does several times the work.
//
//     bicubic        16 nearest samples, and their weights
//     3-D            the slices are sampled as channels, and weighted by their distance in depth
//     DeformConv     a sample for each tap, and a 1x1 convolution
#include "rewrite/expand/expansion.h"

namespace hexfit::rewrite::write_out {
namespace {

constexpr int kOpsetWithGridSample = 16;
constexpr int kOpsetWithVolumes = 20;  // It also renamed the modes.
/// Of the samples before they are summed.
constexpr std::int64_t kMostSamples = std::int64_t{1} << 28;

/// pixel = coordinate x `scale` + `centre`, for a coordinate from -1 to 1.
struct PixelAxis {
  PixelAxis(std::int64_t size, bool corners)
      : scale(static_cast<double>(corners ? size - 1 : size) / 2), centre(static_cast<double>(size - 1) / 2) {}
  [[nodiscard]] Value to_pixels(Editor& edit, Value x) const { return shifted(edit, scaled(edit, x, scale), centre); }
  [[nodiscard]] Value from_pixels(Editor& edit, Value x) const {
    return scaled(edit, shifted(edit, x, -centre), 1 / scale);
  }

  double scale;
  double centre;
};

/// `mode` is "linear" or "nearest".
Value sampled(Editor& edit, Value image, Value grid, const std::string& mode, NewAttributes attributes) {
  attributes.emplace_back("mode", mode == "linear" && edit.network().opset < kOpsetWithVolumes ? "bilinear" : mode);
  return edit.op("GridSample", {image, grid}, joined(image->shape.sub(0, 2), grid->shape.sub(1, 3)), attributes);
}

/// The weights of the four taps from the pixel before `fraction`'s, as [N, 4, points]: cubics in it, with a = -0.75.
Value cubic_weights(Editor& edit, Value fraction) {
  const std::vector<std::vector<double>> by_power{
      {-0.75, 1.25, -1.25, 0.75}, {1.5, -2.25, 1.5, -0.75}, {-0.75, 0, 0.75, 0}, {0, 1, 0, 0}};
  Value sum = nullptr;
  for (const std::vector<double>& factors : by_power) {
    if (sum != nullptr) sum = edit.binary("Mul", fraction, sum);
    sum = plus(edit, sum, edit.constant({4, 1}, fraction->type, factors));
  }
  return sum;
}

Value bicubic_sample(Editor& edit, Value site) {
  const Value image = site->input(0);
  const std::int64_t batch = image->shape[0];
  const std::int64_t points = site->shape[2] * site->shape[3];
  const bool corners = flag(site, "align_corners");
  if (site->elements() > kMostSamples / 16 || (corners && (image->shape[2] == 1 || image->shape[3] == 1)))
    return nullptr;
  const Value grid = edit.reshape(site->input(1), {batch, points, 2});
  std::vector<Value> bases;
  std::vector<Value> weights;
  std::vector<double> tap_offsets(32);
  for (int i = 0; i < 2; ++i) {  // Width, then height.
    const PixelAxis axis(image->shape[3 - i], corners);
    const Value pixels = axis.to_pixels(edit, edit.reshape(part_of(edit, grid, 2, i, 2), {batch, 1, points}));
    const Value below = edit.unary("Floor", pixels);
    bases.push_back(edit.reshape(axis.from_pixels(edit, below), {batch, 1, points, 1}));
    weights.push_back(edit.reshape(cubic_weights(edit, edit.binary("Sub", pixels, below)),
                                   i == 0 ? Dims{batch, 1, 4, points} : Dims{batch, 4, 1, points}));
    for (int tap = 0; tap < 16; ++tap) {
      const int offset = (i == 0 ? tap % 4 : tap / 4) - 1;
      tap_offsets[2 * tap + i] = offset / axis.scale;
    }
  }
  const Value corner = edit.concat(bases, 3);
  const Value taps = plus(edit, corner, edit.constant({16, 1, 2}, grid->type, tap_offsets));
  const Value samples =
      sampled(edit, image, taps, "nearest", copied_attributes(site, {"align_corners", "padding_mode"}));
  const Value both = edit.reshape(edit.binary("Mul", weights[0], weights[1]), {batch, 1, 16, points});
  return edit.reshape(edit.reduce("ReduceSum", edit.binary("Mul", samples, edit.cast(both, site->type)), {2}),
                      site->shape);
}

/// Where the padding mode puts a depth, in pixels.
Value padded_depth(Editor& edit, Value site, Value depth) {
  const std::string padding = site->attributes().text("padding_mode", "zeros");
  const auto size = static_cast<double>(site->input(0)->shape[2]);
  if (padding == "zeros") return depth;
  if (padding == "reflection" && size > 1) {
    const double edge = flag(site, "align_corners") ? 0 : -0.5;
    const double period = 2 * (size - 1 - 2 * edge);
    const Value turns = scaled(edit, shifted(edit, depth, -edge), 1 / period);
    const Value nearest_turn = edit.unary("Floor", shifted(edit, turns, 0.5));
    depth = shifted(edit, scaled(edit, edit.unary("Abs", edit.binary("Sub", turns, nearest_turn)), period), edge);
  }
  return clipped(edit, depth, 0, size - 1);
}

Value volume_sample(Editor& edit, Value site, const std::string& mode) {
  const Dims& shape = site->input(0)->shape;
  if (site->elements() > kMostSamples / shape[2]) return nullptr;
  const std::int64_t points = site->shape.stride(1);
  const Value grid = edit.reshape(site->input(1), {shape[0], site->shape[2], points / site->shape[2], 3});
  const Value slices = edit.reshape(site->input(0), {shape[0], shape[1] * shape[2], shape[3], shape[4]});
  const Value samples = sampled(edit, slices, edit.slice(grid, 3, 0, 2), mode,
                                copied_attributes(site, {"align_corners", "padding_mode"}));
  Value depth = PixelAxis(shape[2], flag(site, "align_corners"))
                    .to_pixels(edit, edit.reshape(edit.slice(grid, 3, 2, 3), {shape[0], 1, 1, points}));
  if (mode == "nearest") depth = edit.unary("Round", depth);
  depth = padded_depth(edit, site, depth);
  const Value distance = edit.unary("Abs", edit.binary("Sub", depth, count_up(edit, {shape[2], 1}, grid->type)));
  const Value weights =
      edit.cast(edit.unary("Relu", edit.binary("Sub", edit.scalar(1, grid->type), distance)), site->type);
  const Value weighted = edit.binary("Mul", edit.reshape(samples, joined(shape.sub(0, 3), {points})), weights);
  return edit.reshape(edit.reduce("ReduceSum", weighted, {2}), site->shape);
}

/// Where each tap of each output pixel lies before it is displaced, from -1 to 1: [taps, pixels, (x, y)].
Value regular_grid(Editor& edit, Value site) {
  const Dims kernel = site->input(1)->shape.sub(2);
  const Attributes::Ints strides = site->attributes().ints("strides", {1, 1});
  const Attributes::Ints dilations = site->attributes().ints("dilations", {1, 1});
  const Attributes::Ints pads = site->attributes().ints("pads", {0, 0, 0, 0});
  std::vector<double> values;
  for_each_point(Box::whole(joined(kernel, site->shape.sub(2))), [&](const Dims& at) {
    for (const int i : {1, 0}) {
      const PixelAxis axis(site->input(0)->shape[2 + i], false);
      values.push_back((static_cast<double>(at[2 + i] * strides[i] - pads[i] + at[i] * dilations[i]) - axis.centre) /
                       axis.scale);
    }
  });
  return edit.constant({kernel.product(), site->shape.stride(1), 2}, site->type, std::move(values));
}

Value deformable_conv(Editor& edit, Value site) {
  const Dims& shape = site->input(0)->shape;
  const Dims& filters = site->input(1)->shape;
  const std::int64_t fields = site->attributes().integer("offset_group", 1);
  const std::int64_t images = shape[0] * fields;
  const std::int64_t taps = filters.stride(1);
  const std::int64_t pixels = site->shape.stride(1);
  if (shape[0] * shape[1] * taps > kMostSamples / pixels) return nullptr;
  // Offsets are in pixels, and give y before x.
  const Value offsets = edit.gather(edit.reshape(site->input(2), {images, taps, 2, pixels}), 2, edit.indices({1, 0}));
  const Value units =
      edit.constant({2}, site->type, {2 / static_cast<double>(shape[3]), 2 / static_cast<double>(shape[2])});
  const Value moves = edit.binary("Mul", edit.transpose(offsets, {0, 1, 3, 2}), units);
  const Value grid = plus(edit, moves, regular_grid(edit, site));
  Value samples =
      sampled(edit, edit.reshape(site->input(0), {images, shape[1] / fields, shape[2], shape[3]}), grid, "linear", {});
  if (site->input(4) != nullptr)
    samples = edit.binary("Mul", samples, edit.reshape(site->input(4), {images, 1, taps, pixels}));
  std::vector operands{edit.reshape(samples, {shape[0], shape[1] * taps, site->shape[2], site->shape[3]}),
                       edit.reshape(site->input(1), {filters[0], filters[1] * taps, 1, 1})};
  if (site->input(3) != nullptr) operands.push_back(site->input(3));
  return edit.op("Conv", operands, site->shape, copied_attributes(site, {"group"}));
}

std::vector<Value> spelled_sampling(Editor& edit, Value site) {
  if (site->is("DeformConv") && site->rank() == 4) return {deformable_conv(edit, site)};
  const bool is_standard = site->is("GridSample");
  if ((!is_standard && !site->is("com.microsoft.GridSample")) || !is_float(site->type) ||
      !edit.require_opset(kOpsetWithGridSample))
    return {};
  std::string mode = site->attributes().text("mode", "linear");
  if (mode.starts_with("bi")) mode.erase(0, 2);
  if (mode == "cubic") return {site->rank() == 4 ? bicubic_sample(edit, site) : nullptr};
  if (site->rank() == 5) return {volume_sample(edit, site, mode)};
  if (is_standard) return {};
  return {
      sampled(edit, site->input(0), site->input(1), mode, copied_attributes(site, {"align_corners", "padding_mode"}))};
}

}  // namespace

Rewrite spell_sampling() {
  return {.name = "spell-sampling",
          .summary = "write a bicubic or 3-D GridSample, or a DeformConv, as plain 2-D samples and their weights",
          .choice = Choice::kRepair,
          .evidence = "The provider leaves the first and the last to the CPU, and a 3-D sample stops the session.",
          .apply = one_expansion<spelled_sampling>};
}

}  // namespace hexfit::rewrite::write_out
