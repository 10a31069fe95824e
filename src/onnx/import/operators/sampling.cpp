// Operators that sample an image at computed places, or put its pieces back.
#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/session.h"

namespace hexfit {
namespace {

using Ints = Attributes::Ints;

/// The attributes of a window over `axes` spatial axes, as convolutions take them.
Attributes window_attributes(const NodeContext& node, int axes) {
  const Ints pads = node.ints("pads", Ints(2 * static_cast<std::size_t>(axes), 0));
  if (pads.size() != 2 * static_cast<std::size_t>(axes)) throw BadInput("it needs two pads for each spatial axis");
  Attributes attributes;
  attributes.set("strides", node.ints("strides", Ints(axes, 1)))
      .set("dilations", node.ints("dilations", Ints(axes, 1)));
  attributes.set("before", Ints(pads.begin(), pads.begin() + axes)).set("after", Ints(pads.begin() + axes, pads.end()));
  return attributes;
}

/// The spatial extents of the result of a convolution of one channel.
Dims convolved(std::string_view kind, const Attributes& window, const Dims& image, const Dims& kernel) {
  return make_operator(kind, window, {joined({1, 1}, image), joined({1, 1}, kernel)})->shape().sub(2, image.size() + 2);
}

Dims spatial(const Dims& shape) { return shape.sub(2); }

/// The coordinate on `axis` of the element of `shape` with this row-major index.
std::int64_t coordinate(std::int64_t index, const Dims& shape, int axis) {
  return index / shape.stride(axis) % shape[axis];
}

void grid_sample(NodeContext& node) {
  std::string mode = node.text("mode", "linear");
  if (mode.starts_with("bi")) mode.erase(0, 2);
  Attributes attributes;
  attributes.set("mode", mode).set("padding_mode", node.text("padding_mode", "zeros"));
  attributes.set_int("align_corners", node.integer("align_corners", 0));
  node.emit(kind::kGridSample, attributes, node.inputs(2));
}

void affine_grid(NodeContext& node) {
  Builder& b = node.builder();
  const Dims size(node.known_ints(1));
  checked_elements(size);
  const int axes = size.size() - 2;
  if (axes < 1 || node.shape(0) != Dims{size[0], axes, axes + 1}) throw BadInput("its matrices do not match its size");
  const Dims image = spatial(size);
  const bool corners = node.flag("align_corners");
  const TensorId points = tabulated(b, {image.product(), axes + 1}, node.type(0), [=](const Dims& at) {
    const int axis = axes - 1 - static_cast<int>(at[1]);
    if (axis < 0) return 1.0;
    const auto i = static_cast<double>(coordinate(at[0], image, axis));
    const auto n = static_cast<double>(image[axis]);
    return corners ? 2 * i / std::max(n - 1, 1.0) - 1 : (2 * i + 1) / n - 1;
  });
  node.set_output(0, b.reshape(b.matmul(points, node.input(0), true), joined(joined({size[0]}, image), {axes})));
}

void roi_align(NodeContext& node) {
  const std::string mode = node.text("mode", "avg");
  const std::string transform =
      node.opset() < 16 ? node.choice("coordinate_transformation_mode", {"output_half_pixel", "half_pixel"})
                        : node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"});
  Attributes attributes;
  attributes.set("function", mode == "avg" ? "average" : mode).set_real("spatial_scale", node.real("spatial_scale", 1));
  attributes.set_int("height", node.integer("output_height", 1)).set_int("width", node.integer("output_width", 1));
  attributes.set_int("sampling_ratio", node.integer("sampling_ratio", 0));
  attributes.set_int("half_pixel", transform == "half_pixel" ? 1 : 0);
  node.emit(kind::kRoiPool, attributes, node.inputs(3));
}

void max_roi_pool(NodeContext& node) {
  Builder& b = node.builder();
  const Ints size = node.ints("pooled_shape");
  if (size.size() != 2) throw BadInput("its pooled_shape needs a height and a width");
  Attributes attributes;
  attributes.set("function", "cell_max").set_real("spatial_scale", node.real("spatial_scale", 1));
  attributes.set_int("height", size[0]).set_int("width", size[1]);
  const TensorId images = b.reshape(b.slice(node.input(1), 1, 0, 1), {node.shape(1, 2, 2)[0]});
  node.emit(kind::kRoiPool, attributes, {node.input(0), b.slice(node.input(1), 1, 1, 5), images});
}

/// Where each tap of each output pixel lies before it is displaced: [taps, pixels, axes].
TensorId regular_taps(Builder& b, const Attributes& window, const Dims& kernel, const Dims& result) {
  const Dims strides(window.ints("strides"));
  const Dims dilations(window.ints("dilations"));
  const Dims before(window.ints("before"));
  return tabulated(b, {kernel.product(), result.product(), kernel.size()}, DType::kInt32, [=](const Dims& at) {
    const int axis = static_cast<int>(at[2]);
    return static_cast<double>(coordinate(at[1], result, axis) * strides[axis] - before[axis] +
                               coordinate(at[0], kernel, axis) * dilations[axis]);
  });
}

/// The sampled taps are the im2col matrix of a product with the weights.
void deform_conv(NodeContext& node) {
  Builder& b = node.builder();
  const Dims x = node.shape(0, 3);
  const Dims w = node.shape(1, x.size(), x.size());
  const std::int64_t groups = node.integer("group", 1);
  const std::int64_t fields = node.integer("offset_group", 1);
  expect(groups >= 1 && fields >= 1 && groups <= x[1] && fields <= x[1], "its groups do not divide its channels");
  const int axes = x.size() - 2;
  const Attributes window = window_attributes(node, axes);
  const Dims result = convolved(kind::kConv, window, spatial(x), spatial(w));
  const std::int64_t taps = spatial(w).product();
  const std::int64_t pixels = result.product();
  const std::int64_t images = x[0] * fields;

  const TensorId offsets = b.transpose(b.reshape(node.input(2), {images, taps, axes, pixels}), {0, 1, 3, 2});
  const TensorId points = b.call("Add", {offsets, regular_taps(b, window, spatial(w), result)});
  const TensorId planes = b.reshape(node.input(0), joined({images, x[1] / fields}, spatial(x)));
  TensorId columns = b.apply(kind::kGridSample, Attributes().set_int("pixels", 1), {planes, points});
  if (node.has_input(4)) columns = b.call("Mul", {columns, b.reshape(node.input(4), {images, 1, taps, pixels})});
  const TensorId weights = b.reshape(node.input(1), {groups, w[0] / groups, w[1] * taps});
  TensorId y = b.matmul(weights, b.reshape(columns, {x[0], groups, w[1] * taps, pixels}));
  if (node.has_input(3)) y = b.call("Add", {y, b.reshape(node.input(3), {groups, w[0] / groups, 1})});
  node.set_output(0, b.reshape(y, joined({x[0], w[0]}, result)));
}

/// A transposed convolution whose weights put each column's element at its own tap.
void col2im(NodeContext& node) {
  Builder& b = node.builder();
  const Dims x = node.shape(0, 3, 3);
  const Dims image(node.known_ints(1));
  const Dims block(node.known_ints(2));
  Attributes window = window_attributes(node, image.size());
  const Dims blocks = convolved(kind::kConv, window, image, block);
  const Dims reached = convolved(kind::kConvTranspose, window, blocks, block);
  Ints after = window.ints("after");
  for (int axis = 0; axis < image.size(); ++axis) after[axis] += reached[axis] - image[axis];
  const std::int64_t taps = block.product();
  if (x[1] % taps != 0) throw BadInput("its columns do not hold whole blocks");
  const TensorId weights =
      tabulated(b, {x[1], taps}, node.type(0), [taps](const Dims& at) { return at[0] % taps == at[1] ? 1.0 : 0.0; });
  window.set("after", after).set_int("group", x[1] / taps);
  const TensorId columns = b.reshape(node.input(0), joined(x.sub(0, 2), blocks));
  node.emit(kind::kConvTranspose, window, {columns, b.reshape(weights, joined({x[1], 1}, block))});
}

/// Pads or crops `x` to `shape`, with this many elements added before it on each axis.
TensorId framed(Builder& b, TensorId x, const Dims& shape, const Ints& before) {
  if (shape == b.shape(x)) return x;
  checked_elements(shape);
  if (shape.size() != before.size()) throw BadInput("the shape " + to_string(shape) + " has the wrong rank");
  Ints after = to_ints(shape);
  for (int axis = 0; axis < shape.size(); ++axis) after[axis] -= before[axis] + b.shape(x)[axis];
  return b.apply(kind::kPad, Attributes().set("before", before).set("after", after), {x});
}

void max_unpool(NodeContext& node) {
  Builder& b = node.builder();
  const Dims x = node.shape(0, 3);
  const Dims inferred = joined(x.sub(0, 2), convolved(kind::kConvTranspose, window_attributes(node, x.size() - 2),
                                                      spatial(x), Dims(node.ints("kernel_shape"))));
  const Dims shape = node.has_input(2) ? Dims(node.known_ints(2)) : inferred;
  checked_elements(shape);
  expect(shape.size() == x.size() && shape.sub(0, 2) == x.sub(0, 2),
         "its output shape must keep the batch and channels");
  // Indices count through the whole tensor, but a pool's stay in their own plane, so planes can be tiled apart.
  const std::int64_t planes = node.session().assumptions().exact() ? 1 : x[0] * x[1];
  const std::int64_t plane = shape.product() / std::max<std::int64_t>(planes, 1);
  const Dims rows{planes, x.product() / std::max<std::int64_t>(planes, 1)};
  const TensorId places = b.call("Mod", {b.reshape(node.input(1), rows), b.integer(plane, node.type(1))});
  const TensorId y = b.apply(kind::kScatterElements, Attributes().set_int("axis", 1),
                             {zeros(b, {planes, plane}, node.type(0)), places, b.reshape(node.input(0), rows)});
  node.set_output(0, b.reshape(y, shape));
}

void center_crop_pad(NodeContext& node) {
  const Dims x = node.shape(0);
  const Dims sizes(node.known_ints(1));
  checked_elements(sizes);
  const Ints axes = node.ints("axes");
  require_distinct(axes, node.rank(0));
  if (sizes.size() != (axes.empty() ? x.size() : axes.size())) throw BadInput("it needs one size for each of its axes");
  Dims shape = x;
  Ints before(x.size(), 0);
  for (int i = 0; i < sizes.size(); ++i) {
    const int axis = axes.empty() ? i : checked_axis(axes[i], x.size());
    shape[axis] = sizes[i];
    before[axis] = (sizes[i] - x[axis]) / 2;
  }
  node.set_output(0, framed(node.builder(), node.input(0), shape, before));
}

}  // namespace

void add_sampling(TranslatorTable& table) {
  table.add("GridSample", grid_sample);
  table.add(kMicrosoft, "GridSample", grid_sample);
  table.add("AffineGrid", affine_grid);
  table.add("RoiAlign", roi_align);
  table.add("MaxRoiPool", max_roi_pool);
  table.add("DeformConv", deform_conv);
  table.add("Col2Im", col2im);
  table.add("MaxUnpool", max_unpool);
  table.add("CenterCropPad", center_crop_pad);
}

}  // namespace hexfit
