#include "qualcomm/support/vtcm_limits.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "qualcomm/support/rules.h"

namespace hexfit::support {
namespace {

std::int64_t limit(std::string_view key) { return rules().vtcm.at(std::string(key)); }

Rejection too_large(std::string_view step, double bytes, const Machine& machine, std::string fix, bool repaired) {
  return {.code = "does_not_fit",
          .cause = fmt::format("{} needs {} of VTCM at once, and the budget is {}", step,
                               format_bytes(std::llround(std::min(bytes, 1e18))), format_bytes(machine.vtcm)),
          .fix = std::move(fix),
          .stops_compile = true,
          .repaired = repaired,
          .overflow = bytes / static_cast<double>(machine.vtcm.count())};
}

/// An input is copied in by batches, or by runs of its second-last axis. Without either, it is copied whole.
std::optional<Rejection> flat_input(const Node& node, const Formats& formats, const Machine& machine) {
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Edge* edge = node.inputs[i];
    const std::optional<Codes> codes = formats.of_operand(node, i);
    while (edge != nullptr && edge->producer != nullptr && edge->producer->is_coding()) edge = edge->producer->input(0);
    if (edge == nullptr || edge->file->origin != FileTensor::Origin::kInput || !edge->sized()) continue;
    const Dims& shape = edge->shape();
    const int rank = shape.size();
    const auto from_end = [&](int axis) { return rank >= axis ? shape[rank - axis] : 1; };
    if (rank > 4 || from_end(2) >= limit("input_columns") || from_end(3) > machine.target.chip.block.height) continue;
    const DType type = codes ? codes->type : *edge->file->type;
    const std::int64_t rows = from_end(2) * from_end(3);
    const std::int64_t bytes = packed_bytes(type, rows * from_end(1));
    if (bytes <= machine.vtcm.count()) continue;
    return too_large(
        fmt::format("its input \"{}\" ({}) cannot be tiled, so it", printable(edge->file->name), to_string(shape)),
        static_cast<double>(bytes), machine,
        fmt::format("keep that input's last axis within {} elements, or give it {} or more rows of that axis",
                    machine.vtcm.count() * 8 / bits(type) / rows, limit("input_columns")),
        false);
  }
  return std::nullopt;
}

struct ConvSizes {
  Dims image, kernel;
  Attributes::Ints strides, pads;
  std::int64_t filters = 0, depth = 0;
};

/// One block of results takes a block of filters and its window of the input, both at their whole depth.
std::optional<Rejection> deep_kernel(const ConvSizes& conv, const Machine& machine) {
  const BlockFormat& block = machine.target.chip.block;
  const int axes = conv.kernel.size();
  const bool is_cut_by_taps = axes < 3 && conv.filters % block.channels == 0 &&
                              std::ranges::max(conv.kernel) > limit("whole_kernel") &&
                              conv.strides != to_ints(conv.kernel);
  if (is_cut_by_taps) return std::nullopt;
  const std::int64_t width = block.bytes / (2 * block.height * block.channels);
  // A stride moves its phases into the depth, and leaves a shorter kernel.
  double taps = 1;
  double window = 1;
  std::int64_t phases = 1;
  for (int axis = std::min(0, axes - 2); axis < axes; ++axis) {
    const std::int64_t stride = axis < 0 ? 1 : std::min(conv.strides[axis], conv.kernel[axis]);
    const std::int64_t kernel = axis < 0 ? 1 : ceil_div(conv.kernel[axis], stride);
    const std::int64_t results = axis == axes - 1 ? width : axis == axes - 2 ? block.height : 1;
    const std::int64_t extent = axis < 0 ? 1 : ceil_div(conv.image[axis], stride);
    phases *= stride;
    taps *= static_cast<double>(kernel);
    // Padding starts the window in the block before.
    const std::int64_t pad =
        axis >= 0 && axis < std::ssize(conv.pads) ? std::min(ceil_div(conv.pads[axis], stride), kernel - 1) : 0;
    const std::int64_t read = round_up(pad, results) + results + round_up(kernel - 1 - pad, results);
    window *= static_cast<double>(std::min(read, round_up(extent, results)));
  }
  const double channel = 2 * (static_cast<double>(block.channels) * taps + window);
  const double bytes = channel * static_cast<double>(round_up(conv.depth * phases, block.channels));
  const auto budget = static_cast<double>(machine.vtcm.count());
  if (bytes <= budget) return std::nullopt;
  const std::int64_t most = static_cast<std::int64_t>(budget / channel) / block.channels * block.channels / phases;
  return too_large(
      "its smallest tile", bytes, machine,
      most > 0 ? fmt::format("split it into convolutions of at most {} input channels, and add their results", most)
               : fmt::format("pad its filters to a multiple of {}, or quantise it", block.channels),
      most > 0);
}

/// A GELU's result whose length is no multiple of a block is cut in two, and the long part is then held whole, with its
/// one row padded to a block's height.
std::optional<Rejection> long_row(const Node& node, const ConvSizes& conv, const Machine& machine) {
  const std::int64_t height = machine.target.chip.block.height;
  const std::int64_t length = conv.image.back();
  const Node* before = node.input(0)->producer;
  if (before != nullptr && before->fused_into != nullptr) before = before->fused_into;
  const auto is_padded = [](std::int64_t pad) { return pad > 0; };
  if (before == nullptr || !before->type.ends_with("Gelu") || before->input(0)->producer == nullptr ||
      conv.image.product() != length || conv.strides.back() == 1 || length % height == 0 ||
      std::ranges::any_of(conv.pads, is_padded))
    return std::nullopt;
  const std::int64_t column = 2 * height * conv.depth;
  const std::int64_t longest = limit("long_row_budgets") * machine.vtcm.count() / column;
  const std::int64_t held = length / height * height;
  if (held <= longest) return std::nullopt;
  return too_large(fmt::format("its input, one row of {} after a GELU, is not tiled and", length),
                   static_cast<double>(held) * static_cast<double>(column), machine,
                   fmt::format("keep that length within {}, or lay it along the height of a 2-D convolution", longest),
                   true);
}

std::optional<Rejection> float_convolution(const Node& node, const Machine& machine) {
  const Edge* image = node.input(0);
  const Edge* weights = node.input(1);
  if (image == nullptr || weights == nullptr || !image->is_real() || !weights->sized()) return std::nullopt;
  const Dims& filters = weights->shape();
  if (filters.size() < 3 || filters.size() != image->shape().size() || (filters[1] == 1 && image->shape()[1] > 1))
    return std::nullopt;
  const ConvSizes conv{image->shape().sub(2),
                       filters.sub(2),
                       node.attributes().ints("strides", Attributes::Ints(filters.size() - 2, 1)),
                       node.attributes().ints("pads"),
                       filters[0],
                       filters[1]};
  if (std::ssize(conv.strides) != conv.kernel.size()) return std::nullopt;
  if (filters.product() == 0 || image->shape().product() == 0 || std::ranges::min(conv.strides) < 1)
    return std::nullopt;
  if (std::optional<Rejection> found = deep_kernel(conv, machine)) return found;
  return long_row(node, conv, machine);
}

}  // namespace

std::optional<Rejection> overflow_of(const Node& node, const Formats& formats, const Machine& machine) {
  if (node.is_coding() || !machine.target.chip.block.blocked) return std::nullopt;
  if (std::optional<Rejection> found = flat_input(node, formats, machine)) return found;
  return node.type == "Conv" && !formats.is_quantized(node) ? float_convolution(node, machine) : std::nullopt;
}

}  // namespace hexfit::support
