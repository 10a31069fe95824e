// A dilated depthwise convolution becomes one of groups of 32 channels, whose weights are zero off the diagonal. That
// is more arithmetic, but the matrix unit has a quick kernel for it.
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

constexpr std::int64_t kGroupChannels = 32;
/// With a window of 3x3 it is slower.
constexpr std::int64_t kLeastTaps = 25;

Value in_groups(Editor& edit, Value conv, const Context& context) {
  if (!conv->is("Conv") || conv->rank() != 4 || conv->fixed || !conv->input(1)->fixed ||
      conv->input(1)->is("DequantizeLinear"))
    return nullptr;
  const std::int64_t channels = conv->shape[1];
  const bool is_depthwise = conv->attributes().integer("group", 1) == channels && conv->input(1)->shape[1] == 1;
  const Attributes::Ints dilations = conv->attributes().ints("dilations", {1, 1});
  if (!is_depthwise || channels % kGroupChannels != 0 || dilations == Attributes::Ints{1, 1}) return nullptr;
  if (!context.forced && conv->input(1)->shape.sub(2).product() < kLeastTaps) return nullptr;
  std::vector<double> diagonal(channels * kGroupChannels);
  for (std::int64_t c = 0; c < channels; ++c) diagonal[c * kGroupChannels + c % kGroupChannels] = 1;
  std::vector<Value> operands = conv->node->inputs;
  operands[1] = edit.binary("Mul", operands[1], edit.constant({channels, kGroupChannels, 1, 1}, conv->type, diagonal));
  return edit.like(conv, operands, conv->shape, {{"group", channels / kGroupChannels}});
}

}  // namespace

Rewrite dilated_depthwise() {
  return {.name = "dilated-depthwise",
          .summary = "write a dilated depthwise convolution in groups of 32 channels",
          .choice = Choice::kUnlessSlower,
          .evidence = "LR-ASPP at 720p: 24.2 to 21.7 ms.",
          .apply = one_pass<in_groups>};
}

}  // namespace hexfit::rewrite
