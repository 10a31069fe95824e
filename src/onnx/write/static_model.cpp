#include "onnx/write/static_model.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "ir/constants.h"
#include "onnx/document/topology.h"
#include "onnx/import/decoder_config.h"
#include "onnx/import/import_graph.h"

namespace hexfit {
namespace {

using NameSet = std::unordered_set<std::string>;

Model import_source(const ModelSource& source, const ImportOptions& options) {
  return source.bytes ? import_bytes(source.bytes, source.path, options) : import_model(source.path, options);
}

/// The model with every tensor that is read as an output, and no length assumed.
Model survey_of(const file::Model& file, const file::Selection& part, ImportOptions options) {
  NameSet read(part.outputs.begin(), part.outputs.end());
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
  options.assumed.clear();
  options.encodings.clear();
  return import_graph(file, options);
}

NameSet uncertain_names(const file::Model& file, const file::Selection& part, const std::vector<Warning>& gaps) {
  NameSet names;
  if (gaps.empty()) return names;
  NameSet at_gap;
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

/// Folds each node that turns a varying tensor into a few known integers, and keeps what is still needed.
void fold_shapes(const Model& survey, const file::Selection& part, StaticModel& model) {
  std::unordered_map<std::string_view, const Tensor*> tensors;
  for (const Output& output : survey.graph.outputs) tensors.emplace(output.name, &survey.graph[output.tensor]);
  NameSet needed(part.outputs.begin(), part.outputs.end());
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  const auto fold = [&](const file::Node& node) {
    if (node.inputs.size() != 1 || node.outputs.size() != 1 || !model.varying.contains(node.inputs[0])) return false;
    const std::string& name = node.outputs[0];
    if (model.varying.contains(name) || !model.ports.contains(name) || !tensors.contains(name)) return false;
    const Tensor& tensor = *tensors.at(name);
    if (tensor.type != DType::kInt64 || tensor.shape.product() > kMaxRank || !tensor.constant) return false;
    const auto patch = cheap_values(*tensor.constant, tensor.shape.product());
    if (!patch) return false;
    std::vector<std::int64_t>& values = model.folded[name];
    for (const double value : patch->values) values.push_back(to_int64(value));
    return true;
  };
  for (auto node = part.nodes.rbegin(); node != part.nodes.rend(); ++node) {
    if (std::none_of((*node)->outputs.begin(), (*node)->outputs.end(), is_needed) || fold(**node)) continue;
    model.whole.nodes.push_back(*node);
    for (std::string& name : reads_of(**node)) needed.insert(std::move(name));
  }
  std::reverse(model.whole.nodes.begin(), model.whole.nodes.end());
}

}  // namespace

std::vector<std::string> reads_of(const file::Node& node) {
  std::vector<std::string> names = node.inputs;
  std::erase(names, "");
  names.insert(names.end(), node.captures.begin(), node.captures.end());
  return names;
}

StaticModel make_static(const ModelSource& source, const ImportOptions& options) {
  StaticModel model{.bytes = source.bytes ? FileBytes{*source.bytes, source.bytes} : map_file(source.path)};
  if (looks_like_config(model.bytes.view)) {
    throw BadInput(printable(source.path) + " describes a decoder, but holds no graph to write",
                   "pass an ONNX export of it; its weights need not be there");
  }
  const Model bound = import_source(source, options);
  if (!source.bytes) model.folder = source.path.substr(0, source.path.rfind('/') + 1);
  model.file = std::make_unique<const file::Model>(file::parse_model(model.bytes, model.folder));
  model.missing = bound.missing;
  model.decoder = bound.context > 0;

  const file::Selection part = file::select(model.file->graph, options.from, options.to);
  const Model survey = survey_of(*model.file, part, options);
  model.varying = uncertain_names(*model.file, part, survey.missing);
  for (const Port& port : survey.outputs) {
    if (!model.varying.contains(port.name)) model.ports[port.name] = port;
  }
  for (const Output& output : survey.graph.outputs) {
    if (survey.graph[output.tensor].role != Role::kWeight) model.varying.insert(output.name);
  }
  for (const Port& port : bound.inputs) model.ports[port.name] = port;
  for (const file::ValueInfo& input : part.inputs) {
    model.whole.inputs.push_back(input.name);
    model.varying.insert(input.name);
  }
  model.whole.outputs = part.outputs;
  fold_shapes(survey, part, model);
  return model;
}

}  // namespace hexfit
