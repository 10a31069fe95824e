// Operators that slide a window: convolutions and poolings.
#include <algorithm>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

using Ints = NodeContext::Ints;

/// One entry for each spatial axis.
struct Window {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints before;
  Ints after;

  [[nodiscard]] std::int64_t reach(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }

  /// The odd one of a total padding goes at the end only under SAME_UPPER.
  void share_padding(std::size_t axis, std::int64_t total, bool upper) {
    const std::int64_t half = total >> 1;  // Rounds down, also below 0.
    before[axis] = upper ? half : total - half;
    after[axis] = total - before[axis];
  }

  [[nodiscard]] Attributes attributes() const {
    return Attributes().set("strides", strides).set("dilations", dilations).set("before", before).set("after", after);
  }
};

Ints spatial_ints(const NodeContext& node, std::string_view name, std::size_t count, std::int64_t otherwise) {
  const Ints values = checked_magnitudes(node.ints(name), name);
  expect(values.empty() || values.size() == count, std::string(name) + " has the wrong length for its input");
  return values.empty() ? Ints(count, otherwise) : values;
}

/// ONNX Runtime takes an empty one for NOTSET.
std::string auto_pad(const NodeContext& node) {
  return node.choice("auto_pad", {"NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Window read_window(const NodeContext& node, const Dims& x, const Ints& kernel) {
  expect(x.size() > 2 && std::ssize(kernel) == x.size() - 2,
         "its kernel does not suit an input of shape " + to_string(x));
  const std::size_t count = kernel.size();
  node.ignore({"pads"});  // Under VALID.
  const Ints pads = auto_pad(node) == "VALID" ? Ints(2 * count, 0) : spatial_ints(node, "pads", 2 * count, 0);
  const auto middle = pads.begin() + std::ssize(kernel);
  Window window{checked_magnitudes(kernel, "kernel"), spatial_ints(node, "strides", count, 1),
                spatial_ints(node, "dilations", count, 1), Ints(pads.begin(), middle), Ints(middle, pads.end())};
  expect(*std::ranges::min_element(window.strides) > 0, "its strides must be positive");
  return window;
}

Window sliding_window(const NodeContext& node, const Dims& x, const Ints& kernel) {
  Window window = read_window(node, x, kernel);
  const std::string mode = auto_pad(node);
  for (int axis = 0; mode.starts_with("SAME") && axis < std::ssize(kernel); ++axis) {
    const std::int64_t last = (ceil_div(x[axis + 2], window.strides[axis]) - 1) * window.strides[axis];
    window.share_padding(axis, std::max<std::int64_t>(0, last + window.reach(axis) - x[axis + 2]),
                         mode == "SAME_UPPER");
  }
  return window;
}

Ints kernel_of(const Dims& weights) {
  expect(weights.size() > 2, "its weights have too few axes");
  return to_ints(weights.sub(2));
}

void conv_transpose(NodeContext& node) {
  Builder& b = node.builder();
  const Dims x = node.shape(0);
  const Dims weights = node.shape(1);
  Window window = read_window(node, x, kernel_of(weights));
  const std::size_t count = window.kernel.size();
  const Ints extra = spatial_ints(node, "output_padding", count, 0);
  const Ints wanted = checked_magnitudes(node.ints("output_shape"), "output shape");
  expect(wanted.empty() || wanted.size() >= count, "its output shape is too short");
  const std::string mode = auto_pad(node);
  for (int axis = 0; axis < count; ++axis) {
    if (!wanted.empty() || mode.starts_with("SAME")) {
      const std::int64_t full = (x[axis + 2] - 1) * window.strides[axis] + window.reach(axis) + extra[axis];
      const std::int64_t length =
          wanted.empty() ? x[axis + 2] * window.strides[axis] : wanted[wanted.size() - count + axis];
      window.share_padding(axis, std::max<std::int64_t>(full - length, 0), mode == "SAME_UPPER");
      // Under SAME, a stride above the kernel leaves the result short, as in ONNX Runtime.
      if (!wanted.empty()) window.after[axis] += std::min<std::int64_t>(full - length, 0);
    }
    window.after[axis] -= extra[axis];
  }
  const double counted = b.macs();
  node.emit(kind::kConvTranspose, window.attributes().set_int("group", node.integer("group", 1)), node.inputs(2, 3));
  // The usual count is by input element, whatever the padding crops.
  const auto per_element = static_cast<double>(weights.sub(1).product());
  node.add_macs(static_cast<double>(x.product()) * per_element - (b.macs() - counted));
}

/// ONNX Runtime's convolution with an optional sum and an activation.
void fused_conv(NodeContext& node) {
  Builder& b = node.builder();
  const TensorId y = plus_input(node, convolve(node, node.input(0), node.input(1), optional_input(node, 2)), 3);
  std::vector<TensorId> operands{y};
  for (const double value : node.reals("activation_params")) operands.push_back(b.scalar(value, DType::kFloat32));
  node.set_output(0, node.text("activation").empty() ? y : b.call(node.text("activation"), operands));
}

void global_pool(NodeContext& node, std::string_view function) {
  node.set_output(0, node.builder().reduce(function, node.input(0), axis_range(2, node.shape(0, 3).size())));
}

void global_lp_pool(NodeContext& node) {
  Builder& b = node.builder();
  const auto p = static_cast<double>(node.integer("p", 2));
  if (p == 1 || p == 2) return global_pool(node, p == 1 ? "l1" : "l2");
  const TensorId powers = b.call("Pow", {b.call("Abs", {node.input(0)}), b.scalar(p, DType::kFloat32)});
  const TensorId sum = b.reduce("sum", powers, axis_range(2, node.shape(0, 3).size()));
  node.set_output(0, b.call("Pow", {sum, b.scalar(1 / p, DType::kFloat32)}));
}

}  // namespace

TensorId convolve(NodeContext& node, TensorId x, TensorId weights, std::optional<TensorId> bias) {
  Builder& b = node.builder();
  Attributes attributes = sliding_window(node, b.shape(x), kernel_of(b.shape(weights))).attributes();
  std::vector<TensorId> inputs{x, weights};
  if (bias) inputs.push_back(*bias);
  return b.apply(kind::kConv, attributes.set_int("group", node.integer("group", 1)), inputs);
}

TensorId pool(NodeContext& node, std::string_view function, TensorId x) {
  Builder& b = node.builder();
  const Window window = sliding_window(node, b.shape(x), node.ints("kernel_shape"));
  Attributes attributes = window.attributes().set("kernel", window.kernel).set("function", std::string(function));
  for (const char* name : {"ceil_mode", "count_include_pad", "storage_order"}) {
    if (node.flag(name)) attributes.set_int(name, 1);
  }
  if (function == "lp") attributes.set_int("p", node.integer("p", 2));
  return b.apply(kind::kPool, attributes, {x}, function == "argmax" ? DType::kInt64 : b.type(x));
}

void add_convolution(TranslatorTable& table) {
  table.add("Conv", [](NodeContext& node) {
    node.set_output(0, convolve(node, node.input(0), node.input(1), optional_input(node, 2)));
  });
  table.add("ConvTranspose", conv_transpose);
  table.add(kMicrosoft, "FusedConv", fused_conv);
  table.add("MaxPool", [](NodeContext& node) {
    node.set_output(0, pool(node, "max", node.input(0)));
    if (node.wants_output(1)) node.set_output(1, pool(node, "argmax", node.input(0)));
  });
  table.add("AveragePool", [](NodeContext& node) { node.set_output(0, pool(node, "average", node.input(0))); });
  table.add("LpPool", [](NodeContext& node) { node.set_output(0, pool(node, "lp", node.input(0))); });
  table.add("GlobalAveragePool", [](NodeContext& node) { global_pool(node, "mean"); });
  table.add("GlobalMaxPool", [](NodeContext& node) { global_pool(node, "max"); });
  table.add("GlobalLpPool", global_lp_pool);
}

}  // namespace hexfit
