// The NPU keeps an image with its channels innermost. An input or an output that already lies so needs no turning.
#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

constexpr int kMostStepsToAnImage = 8;

bool works_on_images(Value value) {
  constexpr auto kTypes = std::to_array<std::string_view>(
      {"Conv", "ConvTranspose", "DepthToSpace", "SpaceToDepth", "MaxPool", "AveragePool", "InstanceNormalization"});
  return contains(kTypes, value->node->op->type);
}

bool keeps_layout(Value value) {
  constexpr auto kTypes = std::to_array<std::string_view>(
      {"Pad", "Slice", "Concat", "Resize", "BatchNormalization", "Softmax", "QuantizeLinear", "DequantizeLinear"});
  return is_elementwise(value) || contains(kTypes, value->node->op->type);
}

/// Whether steps that keep the layout lead from `value`, by `neighbours`, to an operator on images.
bool meets_an_image(Value value, std::vector<Value> (*neighbours)(Value)) {
  std::vector<Value> reached{value};
  for (int step = 0; step < kMostStepsToAnImage; ++step) {
    std::vector<Value> next;
    for (const Value one : reached) {
      if (one == nullptr || one->fixed || one->rank() != value->rank()) continue;
      if (works_on_images(one)) return true;
      if (one->is(kInput) ? one == value : keeps_layout(one)) std::ranges::copy(neighbours(one), std::back_inserter(next));
    }
    sort_unique(next);
    reached = std::move(next);
  }
  return false;
}

std::vector<Value> results_after(Value value) {
  return mapped(value->readers, [](const Node* reader) { return reader->outputs.data(); });
}

std::vector<Value> operands_before(Value value) { return value->node->inputs; }

Value with_channels_last(Editor& edit, Value value) {
  if (value->is(kRequantize) && same_rounding(edit.current(value->input(0))->rounding, value->rounding)) return edit.current(value->input(0));
  if (value->rank() < 3 || value->rank() > 5 || value->shape[1] == 1 || value->shape.sub(2).product() == 1) return nullptr;
  const IoChange change{.type = value->type, .perm = joined(joined({0}, axis_range(2, value->rank())), {1})};
  if (!value->is(kInput)) {
    if (value->is_output && meets_an_image(value, operands_before)) edit.change_output(value, change);
    return nullptr;
  }
  if (value->is_output || !meets_an_image(value, results_after)) return nullptr;
  // An input that is quantised at once is quantised before it is turned.
  const Value reader = value->readers[0]->outputs.data();
  const RoundingPtr rounding = value->read_once() && reader->is(kRequantize) ? reader->rounding : nullptr;
  return edit.transpose(edit.rounded(edit.change_input(value, change), rounding), inverse(*change.perm));
}

}  // namespace

Rewrite channel_last() {
  return {.name = "channel-last",
          .summary = "take and give images with their channels last",
          .exactness = Exactness::kExact,
          .io = IoKind::kLayout,
          .evidence = "@",
          .apply = one_pass<with_channels_last>};
}

}  // namespace hexfit::rewrite
