#include "onnx/write/fold_constants.h"

#include <algorithm>
#include <cmath>

#include "base/ranges.h"
#include "ir/constants.h"
#include "onnx/document/topology.h"

namespace hexfit {
namespace {

bool holds_one_tensor(const file::Node& node) {
  return node.op_type == "Constant" && node.domain.empty() && node.outputs.size() == 1 &&
         node.attributes.entries().empty() && node.tensors.size() == 1 && node.tensors[0].first == "value";
}

/// Whether it holds an integer that a double does not. The limits of int64, which end slices, survive.
bool loses_digits(std::optional<DType> type, const ConstantPtr& constant, const Dims& shape) {
  const std::shared_ptr<const Patch> known =
      type == DType::kInt64 || type == DType::kUInt64 ? cheap_values(*constant, shape.product()) : nullptr;
  return known && std::ranges::any_of(known->values, [](double value) {
           return std::abs(value) >= 0x1p53 && std::abs(value) != 0x1p63;
         });
}

/// The nodes whose results may become initializers.
std::unordered_set<const file::Node*> foldable_nodes(const StaticModel& model, std::int64_t most_elements) {
  constexpr std::int64_t kMostCopiedElements = 1024;
  std::unordered_set<std::string> blocked;  // Nothing that reads one of these is folded.
  for (const file::Tensor& weight : model.file->graph.initializers) {
    if (weight.shape.product() > most_elements || loses_digits(weight.type, weight.constant, weight.shape))
      blocked.insert(weight.name);
  }
  std::unordered_set<const file::Node*> foldable;
  for (const file::Node* node : model.whole.nodes) {
    // Exporters share a weight through Identity, and a copy would make the file larger.
    const std::int64_t most = node->op_type == "Identity" ? kMostCopiedElements : most_elements;
    const auto is_known = [&](const std::string& name) {
      const auto constant = model.constants.find(name);
      return constant != model.constants.end() && constant->second && constant->second->available() &&
             model.ports.at(name).shape.product() <= most &&
             !loses_digits(model.ports.at(name).type, constant->second, model.ports.at(name).shape);
    };
    const auto is_unread = [&](const std::string& name) {
      return !model.ports.contains(name) && !model.varying.contains(name);
    };
    const std::vector<std::string> reads = reads_of(*node);
    const bool folds =
        node->op_type != "DequantizeLinear" && !draws_random_numbers(node->op_type) &&
        std::ranges::none_of(reads, [&](const std::string& name) { return blocked.contains(name); }) &&
        std::ranges::any_of(node->outputs, is_known) &&
        std::ranges::all_of(node->outputs, [&](const auto& name) { return is_known(name) || is_unread(name); });
    if (folds || holds_one_tensor(*node)) foldable.insert(node);
    if (folds) continue;
    // What varies may still give a known result, as its shape does.
    for (const std::string& name : node->outputs) {
      if (!model.varying.contains(name)) blocked.insert(name);
    }
  }
  return foldable;
}

}  // namespace

bool draws_random_numbers(std::string_view op_type) {
  return op_type.starts_with("Random") || op_type == "Bernoulli" || op_type == "Multinomial";
}

StaticModel fold_constants(StaticModel model, std::int64_t most_elements) {
  const std::unordered_set<const file::Node*> foldable = foldable_nodes(model, most_elements);
  std::unordered_set<std::string> needed(model.whole.outputs.begin(), model.whole.outputs.end());
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  std::vector<const file::Node*> kept;
  std::vector<const file::Node*> literals;
  std::vector<file::Tensor> results;
  for (auto at = model.whole.nodes.rbegin(); at != model.whole.nodes.rend(); ++at) {
    const file::Node* node = *at;
    const std::vector<std::string> outputs = filtered(node->outputs, is_needed);
    if (outputs.empty()) continue;
    // An output of the graph keeps its node: not every runtime takes an initializer for one.
    const bool ends_graph =
        std::ranges::any_of(outputs, [&](const auto& name) { return contains(model.whole.outputs, name); });
    // A result that the import did not compute is in no list, just as one that nothing reads.
    const bool all_known =
        std::ranges::all_of(outputs, [&](const auto& name) { return model.constants.contains(name); });
    if (!foldable.contains(node) || ends_graph || (!all_known && !holds_one_tensor(*node))) {
      kept.push_back(node);
      for (std::string& name : reads_of(*node)) needed.insert(std::move(name));
    } else if (holds_one_tensor(*node)) {
      literals.push_back(node);
    } else {
      for (const std::string& name : outputs)
        results.push_back({name, model.ports.at(name).shape, model.ports.at(name).type, model.constants.at(name)});
    }
  }
  model.whole.nodes.assign(kept.rbegin(), kept.rend());
  model.document.copy_to_initializers(literals);
  model.document.add_initializers(results);
  return model;
}

}  // namespace hexfit
