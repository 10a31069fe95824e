#include "app/study/measured.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_map>

namespace hexfit {
namespace {

using LayersByName = std::unordered_map<std::string, const LayerTime*>;

/// For each node of the model, the layer of the estimate that does its work. A node that was fused, or became a view,
/// is done by the step that writes its result, or else by the next.
LayersByName layers_of_nodes(const Answer& answer) {
  LayersByName of_node;
  for (const LayerTime& layer : answer.judged_estimate().layers) of_node[layer.layer] = &layer;
  LayersByName of_tensor;
  const Plan& plan = answer.judged_plan();
  for (const Task& task : plan.steps) {
    const Tensor& tensor = plan.graph[task.kernel];
    if (const auto own = of_node.find(layer_name(tensor)); own != of_node.end()) of_tensor[tensor.name] = own->second;
  }
  for (const SourceNode& node : *answer.model.source | std::views::reverse) {
    for (const Port& output : node.outputs) {
      if (const auto next = of_tensor.find(output.name); next != of_tensor.end())
        of_node.try_emplace(node.name, next->second);
    }
    const auto layer = of_node.find(node.name);
    if (layer == of_node.end()) continue;
    for (const Port& input : node.inputs) of_tensor.try_emplace(input.name, layer->second);
  }
  return of_node;
}

/// "Add" for "Add_3".
std::string without_count(const std::string& name) {
  const std::size_t at = name.find_last_not_of("0123456789");
  return at != std::string::npos && at + 1 < name.size() && name[at] == '_' ? name.substr(0, at) : name;
}

/// ONNX Runtime adds "_token_N" to a node that it rewrites, and the provider may add "_N" to every name. Since "Add_3"
/// may also be a node of the model, the reading that fits more of the profile is tried first.
class NameMatcher {
 public:
  NameMatcher(const Answer& answer, const Profile& profile) : layers_(layers_of_nodes(answer)) {
    int lead = 0;
    for (const ProfiledGraph& graph : profile.graphs) {
      for (const ProfiledNode& node : graph.nodes) {
        const std::string shorter = without_count(node.name);
        lead += static_cast<int>(shorter != node.name && layers_.contains(shorter)) -
                static_cast<int>(layers_.contains(node.name));
      }
    }
    has_counts_ = lead > 0;
  }

  [[nodiscard]] const LayerTime* layer_of(const std::string& name) const {
    std::vector<std::string> readings{name, without_count(name)};
    if (has_counts_) std::swap(readings[0], readings[1]);
    readings.push_back(name.substr(0, name.rfind("_token_")));
    readings.push_back(name.substr(0, name.find("_token_")));
    for (const std::string& reading : readings) {
      if (const auto found = layers_.find(reading); found != layers_.end()) return found->second;
    }
    return nullptr;
  }

 private:
  LayersByName layers_;
  bool has_counts_ = false;
};

}  // namespace

Measured match_profile(const Answer& answer, Profile profile) {
  const NameMatcher matcher(answer, profile);
  Measured measured{std::move(profile)};
  double cycles = 0;
  for (const ProfiledGraph& graph : measured.profile.graphs) {
    measured.ms += graph.ms;
    cycles += graph.cycles;
  }
  std::map<std::string, MeasuredLayer> layers;
  for (const ProfiledGraph& graph : measured.profile.graphs) {
    for (const ProfiledNode& node : graph.nodes) {
      const LayerTime* ours = matcher.layer_of(node.name);
      const MeasuredLayer empty =
          ours != nullptr ? MeasuredLayer{.layer = ours->layer, .op = ours->op, .estimated_ms = ours->time.total()}
                          : MeasuredLayer{.layer = node.name, .op = node.op};
      MeasuredLayer& layer = layers.try_emplace(empty.layer, empty).first->second;
      layer.share += cycles > 0 ? node.cycles / cycles : 0;
      if (measured.profile.is_qhas) layer.ms = layer.share * measured.ms;
      layer.nodes.push_back(node.name);
    }
  }
  for (auto& entry : layers) measured.layers.push_back(std::move(entry.second));
  std::ranges::stable_sort(measured.layers, std::greater{}, &MeasuredLayer::share);
  return measured;
}

}  // namespace hexfit
