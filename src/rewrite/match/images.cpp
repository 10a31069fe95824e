#include "rewrite/match/images.h"

#include "base/ranges.h"
#include "rewrite/network/operators.h"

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

std::vector<Value> results_after(Value value) {
  return mapped(value->readers, [](const Node* reader) { return reader->outputs.data(); });
}

std::vector<Value> operands_before(Value value) { return value->node->inputs; }

bool meets_an_image(Value value, bool may_turn) {
  const auto neighbours = value->is(kInput) ? results_after : operands_before;
  std::vector<Value> reached{value};
  for (int step = 0; step < kMostStepsToAnImage; ++step) {
    std::vector<Value> next;
    for (const Value one : reached) {
      if (one == nullptr || one->fixed || one->rank() != value->rank()) continue;
      if (works_on_images(one)) return true;
      if (one->is(kInput) ? one == value : keeps_layout(one) || (may_turn && one->is("Transpose")))
        std::ranges::copy(neighbours(one), std::back_inserter(next));
    }
    sort_unique(next);
    reached = std::move(next);
  }
  return false;
}

}  // namespace

bool is_image(Value port) { return meets_an_image(port, false); }

bool is_image_in_any_layout(Value port) { return meets_an_image(port, true); }

}  // namespace hexfit::rewrite
