#include "onnx/write/static_model.h"

#include <algorithm>

#include "ir/constants.h"
#include "onnx/document/topology.h"
#include "onnx/write/survey.h"

namespace hexfit {
namespace {

using NameSet = std::unordered_set<std::string>;

/// Folds each node that turns a varying tensor into a few known integers, and keeps what is still needed.
void fold_shapes(const Model& survey, const file::Selection& part, StaticModel& model) {
  std::unordered_map<std::string_view, const Tensor*> tensors;
  for (const Output& output : survey.graph.outputs) tensors.emplace(output.name, &survey.graph[output.tensor]);
  NameSet needed(part.outputs.begin(), part.outputs.end());
  const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
  std::vector<file::Tensor> shapes;
  const auto fold = [&](const file::Node& node) {
    if (node.inputs.size() != 1 || node.outputs.size() != 1 || !model.varying.contains(node.inputs[0])) return false;
    const std::string& name = node.outputs[0];
    if (model.varying.contains(name) || !model.ports.contains(name) || !tensors.contains(name)) return false;
    const Tensor& tensor = *tensors.at(name);
    if (tensor.type != DType::kInt64 || tensor.shape.product() > kMaxRank || !tensor.constant) return false;
    if (!cheap_values(*tensor.constant, tensor.shape.product())) return false;
    shapes.push_back({name, tensor.shape, tensor.type, tensor.constant});
    model.folded.insert(name);
    return true;
  };
  for (auto node = part.nodes.rbegin(); node != part.nodes.rend(); ++node) {
    if (std::none_of((*node)->outputs.begin(), (*node)->outputs.end(), is_needed) || fold(**node)) continue;
    model.whole.nodes.push_back(*node);
    for (std::string& name : reads_of(**node)) needed.insert(std::move(name));
  }
  std::reverse(model.whole.nodes.begin(), model.whole.nodes.end());
  if (!shapes.empty()) model.document.add_initializers(shapes);
}

/// A type that the file declares stands, and each dimension that an input names gets its bound value.
void adopt_declarations(StaticModel& model) {
  const file::Graph& graph = model.file->graph;
  for (const auto* list : {&graph.value_info, &graph.outputs, &graph.inputs}) {
    for (const file::ValueInfo& info : *list) {
      const auto found = model.ports.find(info.name);
      if (found == model.ports.end()) continue;
      Port& port = found->second;
      if (info.type && is_float(*info.type) != is_float(port.type)) model.misdeclared.insert(info.name);
      port.type = info.type.value_or(port.type);
      if (list != &graph.inputs || !info.shape || std::ssize(*info.shape) != port.shape.size()) continue;
      for (int axis = 0; axis < port.shape.size(); ++axis)
        model.dimensions[(*info.shape)[axis].name] = port.shape[axis];
    }
  }
  model.dimensions.erase("");
}

}  // namespace

StaticModel make_static(const ModelSource& source, const ImportOptions& options) {
  const Model bound = import_source(source, options);
  StaticModel model{.document = *source.document,
                    .file = std::make_unique<const file::Model>(source.document->contents()),
                    .missing = bound.missing,
                    .decoder = bound.context > 0};
  const file::Selection part = file::select(model.file->graph, options.from, options.to);
  ImportOptions unassumed = options;
  unassumed.assumed.clear();
  auto [survey, uncertain] = survey_of(*model.file, part, unassumed);
  model.varying = std::move(uncertain);
  for (const Port& port : survey.outputs) {
    if (!model.varying.contains(port.name)) model.ports[port.name] = port;
  }
  for (const Output& output : survey.graph.outputs) {
    const Tensor& tensor = survey.graph[output.tensor];
    if (tensor.role != Role::kWeight) model.varying.insert(output.name);
    if (!model.varying.contains(output.name)) model.constants[output.name] = tensor.constant;
  }
  for (const Port& port : bound.inputs) model.ports[port.name] = port;
  for (const file::ValueInfo& input : part.inputs) {
    model.whole.inputs.push_back(input.name);
    model.varying.insert(input.name);
  }
  model.whole.outputs = part.outputs;
  fold_shapes(survey, part, model);
  adopt_declarations(model);
  return model;
}

file::Document part_document(const StaticModel& model, const std::string& name, const file::Part& part) {
  file::Document document = model.document.part(name, part);
  document.bind_shapes(model.ports, model.dimensions);
  return document;
}

}  // namespace hexfit
