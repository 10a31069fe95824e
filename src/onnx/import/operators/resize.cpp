// Resize, and its predecessor Upsample.
#include <algorithm>

#include "ir/constants.h"
#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

using Ints = NodeContext::Ints;
using Reals = NodeContext::Reals;

struct Scaling {
  Dims shape;
  Reals scales;
};

Scaling by_scales(const Dims& from, const Ints& axes, const Reals& scales) {
  expect(scales.size() == axes.size(), "it needs one scale for each axis");
  Scaling result{from, Reals(from.size(), 1)};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = checked_axis(axes[i], from.size());
    result.scales[axis] = scales[i];
    // In float32, as runtimes do: 0.6f times 5 is 3.
    result.shape[axis] = to_int64(rounded(DType::kFloat32, static_cast<double>(from[axis]) * scales[i]));
  }
  return result;
}

Scaling by_sizes(const Dims& from, const Ints& axes, const Ints& sizes, const std::string& policy) {
  expect(sizes.size() == axes.size(), "it needs one size for each axis");
  Reals ratios;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t length = from[checked_axis(axes[i], from.size())];
    ratios.push_back(length == 0 ? 1 : static_cast<double>(sizes[i]) / static_cast<double>(length));
  }
  const auto [least, most] = std::minmax_element(ratios.begin(), ratios.end());
  Scaling result{from, Reals(from.size(), 1)};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = checked_axis(axes[i], from.size());
    const bool stretches = policy == "stretch";
    result.scales[axis] = stretches ? ratios[i] : *(policy == "not_larger" ? least : most);
    result.shape[axis] = stretches ? sizes[i] : to_int64(result.scales[axis] * static_cast<double>(from[axis]) + 0.5);
  }
  return result;
}

TensorId resized(const NodeContext& node, TensorId x, const Scaling& scaling, Attributes attributes) {
  const std::string mode = node.text("mode", "nearest");
  attributes.set("mode", mode == "bilinear" ? "linear" : mode);
  attributes.set("shape", to_ints(scaling.shape)).set("scales", scaling.scales);
  return node.builder().apply(kind::kResize, attributes, {x});
}

/// Also Resize before opset 11.
void upsample(NodeContext& node) {
  Reals scales = node.has_input(1) ? node.known_reals(1) : node.reals("scales");
  if (scales.empty()) scales = {1, 1, node.real("height_scale", 1), node.real("width_scale", 1)};
  const Ints axes = to_ints(axis_range(0, node.rank(0)));
  const auto scaled = [&](TensorId x, const Reals& by, const char* rounding) {
    Attributes attributes;
    attributes.set("coordinate_transformation_mode", "asymmetric").set("nearest_mode", rounding);
    return resized(node, x, by_scales(node.builder().shape(x), axes, by), attributes);
  };
  const auto [least, most] = std::ranges::minmax(scales);
  if (least >= 1 || most <= 1 || node.text("mode", "nearest") != "nearest")
    return node.set_output(0, scaled(node.input(0), scales, least < 1 ? "ceil" : "floor"));
  // An axis that shrinks rounds up, and one that grows rounds down.
  const TensorId shrunk = scaled(node.input(0), mapped(scales, [](double one) { return std::min(one, 1.0); }), "ceil");
  node.set_output(0, scaled(shrunk, mapped(scales, [](double one) { return std::max(one, 1.0); }), "floor"));
}

Reals whole_roi(const NodeContext& node, const Ints& axes) {
  const int rank = node.rank(0);
  const Reals given = node.known_reals(1);
  expect(given.size() == 2 * axes.size(), "its roi needs a start and an end for each axis");
  Reals roi(rank, 0);
  roi.resize(2 * roi.size(), 1);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    roi[checked_axis(axes[i], rank)] = given[i];
    roi[rank + checked_axis(axes[i], rank)] = given[axes.size() + i];
  }
  return roi;
}

void resize(NodeContext& node) {
  if (node.opset() < 11) return upsample(node);
  const Dims from = node.shape(0);
  const Ints axes = node.ints("axes", to_ints(axis_range(0, from.size())));
  require_distinct(axes, from.size());
  Attributes attributes = node.attributes({"antialias", "coordinate_transformation_mode", "cubic_coeff_a",
                                           "exclude_outside", "extrapolation_value", "nearest_mode"});
  const std::string transform = node.text("coordinate_transformation_mode");
  node.ignore_input(1);  // Only a crop has a region.
  if (transform == "tf_crop_and_resize") attributes.set("roi", whole_roi(node, axes));
  const bool sized = node.has_input(3) && node.shape(3).product() > 0;
  const std::string policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (sized) node.ignore_input(2);
  const Scaling scaling =
      sized ? by_sizes(from, axes, node.known_ints(3), policy) : by_scales(from, axes, node.known_reals(2));
  node.set_output(0, resized(node, node.input(0), scaling, attributes));
}

}  // namespace

void add_resize(TranslatorTable& table) {
  table.add("Resize", resize);
  table.add("Upsample", upsample);
}

}  // namespace hexfit
