// Which operator of the model's file a tensor came from.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "ir/model.h"
#include "ir/ops/fused.h"

namespace hexfit {

/// Valid as long as the nodes are.
class OperatorTypes {
 public:
  explicit OperatorTypes(std::span<const SourceNode> nodes) {
    for (const SourceNode& node : nodes) {
      if (!node.name.empty() || !node.outputs.empty())
        types_[node.name.empty() ? node.outputs[0].name : node.name] = &node;
    }
  }

  /// Such as "Conv". Where no node is known, as in a saved plan, it is the kind of our own operator, such as "conv".
  [[nodiscard]] const std::string& of(const Tensor& computed) const {
    // A node without a name goes by its output, which its helper tensors have in front of a tilde.
    const std::string_view name = layer_name(computed);
    const auto found = types_.find(types_.contains(name) ? name : name.substr(0, name.rfind('~')));
    return found != types_.end() ? found->second->op_type : main_operator(*computed.op).kind();
  }

 private:
  std::unordered_map<std::string_view, const SourceNode*> types_;
};

}  // namespace hexfit
