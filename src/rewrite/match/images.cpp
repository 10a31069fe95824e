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

}  // namespace

bool is_image(Value port) { return meets_an_image(port, port->is(kInput) ? results_after : operands_before); }

}  // namespace hexfit::rewrite
