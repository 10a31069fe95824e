#include "onnx/import/recorder.h"

#include <algorithm>

#include "base/ranges.h"
#include "onnx/import/translators.h"

namespace hexfit {

FileTensor record_tensor(const std::string& name, const Value& value, const Builder& builder, Scope& scope,
                         const Symbols& symbols) {
  FileTensor record{.name = scope.full_name(name), .inner = scope.depth() > 0};
  if (value.kind != Value::Kind::kTensor) return record;
  const Tensor& tensor = builder[value.tensor];
  record.type = tensor.type;
  record.shape = tensor.shape;
  if (tensor.role == Role::kWeight) record.values = tensor.constant;
  const file::ValueInfo* info = scope.declared(name);
  record.declared = info != nullptr && std::ranges::all_of(*info->shape, [&](const file::Dim& dim) {
                      return dim.value >= 0 || symbol_value(symbols, dim.name);
                    });
  return record;
}

void record_node(const file::Node& node, int opset, const std::vector<Value>& inputs, const Scope& scope,
                 RecordedBody& body) {
  const auto position = [&](const std::string& name) {
    const Value* value = name.empty() ? nullptr : scope.find(name);
    return value != nullptr ? value->record : -1;
  };
  FileNode record{.name = scope.full_name(node.name),
                  .op_type = qualified_name(node.domain, node.op_type),
                  .opset = opset,
                  .attributes = node.attributes,
                  .inputs = mapped(inputs, &Value::record),
                  .outputs = mapped(node.outputs, position),
                  .captures = mapped(node.captures, position)};
  for (const auto& [name, graph] : node.graphs) {
    const auto imported = body.subgraphs.find(graph.get());
    if (imported != body.subgraphs.end()) record.branches.push_back(std::move(imported->second));
  }
  body.subgraphs.clear();
  body.nodes.push_back(std::move(record));
}

}  // namespace hexfit
