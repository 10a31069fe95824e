#include "onnx/write/survey.h"

#include <algorithm>

#include "onnx/import/import_graph.h"

namespace hexfit {
namespace {

using TensorNames = std::unordered_set<std::string>;

TensorNames uncertain_names(const file::Model& file, const file::Selection& part, const std::vector<Warning>& gaps) {
  TensorNames names;
  if (gaps.empty()) return names;
  TensorNames at_gap;
  for (const Warning& gap : gaps) at_gap.insert(gap.node);
  for (const file::Node* node : part.nodes) {
    const bool may_hide_gap = !node->graphs.empty() ||
                              file.functions.contains(file::function_key(node->domain, node->op_type, node->overload));
    const std::vector<std::string> reads = reads_of(*node);
    if (may_hide_gap || at_gap.contains(node->name) ||
        std::any_of(reads.begin(), reads.end(), [&](const std::string& name) { return names.contains(name); })) {
      names.insert(node->outputs.begin(), node->outputs.end());
    }
  }
  names.erase("");
  return names;
}

}  // namespace

Survey survey_of(const file::Model& file, const file::Selection& part, ImportOptions options) {
  TensorNames read(part.outputs.begin(), part.outputs.end());
  for (const file::Node* node : part.nodes) {
    for (std::string& name : reads_of(*node)) read.insert(std::move(name));
  }
  for (const std::string& name : options.from) read.erase(name);
  options.to = part.outputs;
  for (const file::Node* node : part.nodes) {
    for (const std::string& name : node->outputs) {
      if (read.contains(name)) options.to.push_back(name);
    }
  }
  options.spare_assumptions = true;
  options.encodings.clear();
  Survey survey{import_graph(file, options)};
  survey.uncertain = uncertain_names(file, part, survey.model.missing);
  return survey;
}

}  // namespace hexfit
