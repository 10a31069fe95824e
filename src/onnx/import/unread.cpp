#include "onnx/import/unread.h"

#include <fmt/format.h>

#include <array>

#include "onnx/document/onnx_file.h"

namespace hexfit {
namespace {

/// Whatever their values, and in any operator.
constexpr auto kHarmless = std::to_array<std::string_view>({
    // The precision of inner steps, and hints for a CPU's kernels.
    "accuracy_level",
    "chunk_size",
    "consumed_inputs",
    "precision",
    "softmax_precision",
    "stash_type",
    // What the shapes and the outputs say too.
    "broadcast",
    "hidden_size",
    "kernel_shape",
    "num_outputs",
    "output_sequence",
    "spatial",
    // Only for training.
    "is_test",
    "momentum",
});

/// Their features are off while they are 0.
constexpr auto kHarmlessAtZero = std::to_array<std::string_view>({
    "across_channels",
    "input_channel_offset",
    "input_channels",
    "state_channels_last",
    "state_length",
    "state_update_capacity",
    "state_window",
    "swiglu_limit_after_activation",
    "weight_prepacked",
});

bool is_harmless(const Attributes::Entry& attribute) {
  const auto& [name, value] = attribute;
  return contains(kHarmless, name) ||
         (contains(kHarmlessAtZero, name) && value == Attributes::Value(Attributes::Ints{0}));
}

}  // namespace

std::vector<std::string> unread_parts(const NodeContext& node) {
  std::vector<std::string> parts;
  const auto add = [&](const std::string& name) {
    // ONNX leaves names that start with two underscores to tools.
    if (!node.has_read(name) && !name.starts_with("__")) parts.push_back(fmt::format("the attribute \"{}\"", name));
  };
  const file::Node& given = node.node();
  for (const Attributes::Entry& attribute : given.attributes.entries()) {
    if (!is_harmless(attribute)) add(attribute.first);
  }
  for (const auto& entry : given.tensors) add(entry.first);
  for (const auto& entry : given.graphs) add(entry.first);
  for (int i = 0; i < node.input_count(); ++i) {
    if (!given.inputs[i].empty() && !node.has_read_input(i))
      parts.push_back(fmt::format("input {} (\"{}\")", i, given.inputs[i]));
  }
  return parts;
}

}  // namespace hexfit
