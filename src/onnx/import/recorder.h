// Notes the file's own nodes and tensors while a session imports them.
#pragma once

#include <map>

#include "ir/builder.h"
#include "ir/file_graph.h"
#include "onnx/import/dimensions.h"
#include "onnx/import/scope.h"

namespace hexfit {

/// The nodes of one graph, and the subgraphs that its current node has imported.
struct RecordedBody {
  std::vector<FileNode> nodes;
  std::map<const file::Graph*, FileBranch> subgraphs;  ///< The last import of each.
};

/// `value` is what `name` stands for in `scope`.
[[nodiscard]] FileTensor record_tensor(const std::string& name, const Value& value, const Builder& builder,
                                       Scope& scope, const Symbols& symbols);

/// Its results are already defined in `scope`. It takes the body's subgraphs.
void record_node(const file::Node& node, int opset, const std::vector<Value>& inputs, const Scope& scope,
                 RecordedBody& body);

}  // namespace hexfit
