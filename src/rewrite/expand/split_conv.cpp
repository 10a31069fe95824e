// A convolution whose smallest step overflows VTCM. The compiler tiles an image by rows, so one long row becomes a
// linear layer on its windows or, failing that, is stood on end. Any other convolution becomes a sum of several, each
// over some of the input channels.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "rewrite/expand/expansion.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
Rewrite conv1d_as_matmul();
}

namespace hexfit::rewrite::write_out {
namespace {

/// Fewer channels take as much VTCM.
constexpr std::int64_t kChannelsInBlock = 32;
/// A part is to need about half of VTCM.
constexpr double kHeadroom = 2;

bool is_one_row(Value conv) {
  const Dims& shape = conv->input(0)->shape;
  return shape.back() > 1 && (conv->rank() == 3 || (conv->rank() == 4 && shape[2] == 1 && conv->shape[2] == 1 &&
                                                    conv->input(1)->shape[2] == 1));
}

Value as_one_column(Editor& edit, Value conv) {
  const auto column = [](const Dims& shape) { return Dims{shape[0], shape[1], shape.back(), 1}; };
  const Attributes& given = conv->attributes();
  NewAttributes changed;
  for (const char* name : {"kernel_shape", "strides", "dilations", "output_shape"}) {
    if (!given.ints(name).empty()) changed.emplace_back(name, Attributes::Ints{given.ints(name).back(), 1});
  }
  if (const Attributes::Ints extra = given.ints("output_padding"); !extra.empty())
    changed.emplace_back("output_padding", Attributes::Ints{extra.back(), 0});
  if (const Attributes::Ints pads = given.ints("pads"); pads.size() > 1)
    changed.emplace_back("pads", Attributes::Ints{pads[pads.size() / 2 - 1], 0, pads.back(), 0});
  std::vector<Value> operands = conv->node->inputs;
  for (int i = 0; i < 2; ++i) operands[i] = edit.reshape(operands[i], column(operands[i]->shape));
  return edit.reshape(edit.like(conv, operands, column(conv->shape), changed), conv->shape);
}

/// Each part takes whole groups, and gives its own output channels.
Value split_by_groups(Editor& edit, Value conv, std::int64_t groups, std::int64_t parts) {
  const std::int64_t share = ceil_div(groups, parts);
  std::vector<Value> results;
  for (std::int64_t first = 0; first < groups; first += share) {
    const std::int64_t last = std::min(groups, first + share);
    std::vector<Value> operands;
    for (const Value operand : conv->node->inputs) {
      if (operand == nullptr) continue;
      const int axis = operands.empty() ? 1 : 0;
      const std::int64_t each = operand->shape[axis] / groups;
      operands.push_back(edit.slice(operand, axis, first * each, last * each));
    }
    Dims shape = conv->shape;
    shape[1] = shape[1] / groups * (last - first);
    results.push_back(edit.like(conv, operands, shape, {{"group", last - first}}));
  }
  return edit.concat(results, 1);
}

/// The compiler cuts a large kernel by its taps only if the filters fill their blocks.
Value with_whole_blocks_of_filters(Editor& edit, Value conv) {
  const std::int64_t filters = conv->shape[1];
  Dims shape = conv->shape;
  shape[1] = round_up(filters, kChannelsInBlock);
  if (!conv->is("Conv") || shape[1] == filters) return nullptr;
  std::vector<Value> operands = conv->node->inputs;
  for (Value& weight : operands | std::views::drop(1)) {
    if (weight == nullptr) continue;
    Dims after = Dims::filled(weight->rank(), 0);
    after[0] = shape[1] - filters;
    weight = edit.pad(weight, Dims::filled(weight->rank(), 0), after);
  }
  return edit.slice(edit.like(conv, operands, shape), 1, 0, filters);
}

/// The partial sums stay float, as the result's scale need not hold them.
Value split_by_channels(Editor& edit, Value conv, std::int64_t parts) {
  const std::int64_t channels = conv->input(0)->shape[1];
  const std::int64_t share = std::max(kChannelsInBlock, channels / parts / kChannelsInBlock * kChannelsInBlock);
  if (share >= channels) return with_whole_blocks_of_filters(edit, conv);
  edit.stop_rounding();
  Value sum = nullptr;
  for (std::int64_t first = 0; first < channels; first += share) {
    const std::int64_t last = std::min(channels, first + share);
    std::vector operands{edit.slice(conv->input(0), 1, first, last),
                         edit.slice(conv->input(1), conv->is("Conv") ? 1 : 0, first, last)};
    if (first == 0 && conv->input(2) != nullptr) operands.push_back(conv->input(2));
    sum = plus(edit, sum, edit.like(conv, operands, conv->shape, RoundingPtr()));
  }
  return sum;
}

Network with_split_convs(const Network& given, const Context& context) {
  const auto is_long_line = [](const auto& entry) {
    const Tensor& result = entry.first->outputs[0];
    return entry.second.overflow > 0 && result.is("Conv") && result.rank() == 3;
  };
  const bool has_long_line = std::ranges::any_of(context.rejections(given)->nodes, is_long_line);
  const Network network = has_long_line ? conv1d_as_matmul().apply(given, context) : given;
  const std::shared_ptr<const Rejections> rejected = context.rejections(network);
  return apply_rule(network, [&](Editor& edit, Value conv) -> Value {
    const double overflow = rejected->nodes.contains(conv->node) ? rejected->nodes.at(conv->node).overflow : 0;
    if ((!conv->is("Conv") && !conv->is("ConvTranspose")) || conv->fixed || (overflow <= 0 && !context.forced))
      return nullptr;
    if (is_one_row(conv)) return as_one_column(edit, conv);
    const auto parts = static_cast<std::int64_t>(std::ceil(kHeadroom * std::max(overflow, 1.0)));
    const std::int64_t groups = conv->attributes().integer("group", 1);
    return groups > 1 ? split_by_groups(edit, conv, groups, parts) : split_by_channels(edit, conv, parts);
  });
}

}  // namespace

Rewrite split_conv() {
  return {.name = "split-conv",
          .summary = "restate a convolution that overflows VTCM, along its length or in parts of its channels",
          .choice = Choice::kRepair,
          .evidence = "A 31x31 kernel over 512 channels needs 32.5 MiB in one step, and a long speech front end 48.",
          .apply = with_split_convs};
}

}  // namespace hexfit::rewrite::write_out
