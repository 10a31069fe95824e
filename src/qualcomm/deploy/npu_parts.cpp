#include "qualcomm/deploy/npu_parts.h"

#include <cctype>
#include <set>
#include <string_view>

#include "base/ranges.h"

namespace hexfit {

Model npu_parts_of(Model imported, const Deployment& deployment) {
  std::set<std::string_view> names;
  for (const RejectedNode& node : deployment.rejected) names.insert(node.name);
  // The nodes of a loop's trips are called "loop/3/node".
  const auto is_on_cpu = [&](const Tensor& tensor) {
    if (tensor.role != Role::kComputed) return false;
    const std::string_view layer = tensor.layer;
    for (std::size_t end = layer.find('/'); end != std::string_view::npos; end = layer.find('/', end + 1)) {
      if (std::isdigit(static_cast<unsigned char>(tensor.layer[end + 1])) != 0 && names.contains(layer.substr(0, end)))
        return true;
    }
    return names.contains(layer);
  };
  Graph graph = imported.graph;
  const std::vector<bool> on_cpu = mapped(graph.tensors, is_on_cpu);
  std::erase_if(graph.outputs, [&](const Output& output) { return on_cpu[index(output.tensor)]; });
  std::vector<bool> is_output = output_flags(graph);
  std::vector<bool> enters(graph.size());
  for (std::size_t i = 0; i < graph.size(); ++i) {
    for (const TensorId input : graph.tensors[i].inputs) {
      const std::size_t from = index(input);
      if (graph[input].role != Role::kComputed || on_cpu[from] == on_cpu[i]) continue;
      enters[from] = enters[from] || on_cpu[from];
      if (!on_cpu[from] && !is_output[from]) graph.outputs.push_back({graph[input].name, input});
      is_output[from] = true;
    }
  }
  for (std::size_t i = 0; i < graph.size(); ++i) {
    Tensor& tensor = graph.tensors[i];
    if (!enters[i]) continue;
    tensor.role = Role::kInput;
    tensor.op = nullptr;
    tensor.inputs.clear();
  }
  if (!graph.outputs.empty()) imported.graph = tidy(std::move(graph));
  return imported;
}

}  // namespace hexfit
