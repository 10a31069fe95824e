#include "app/study/pressure.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "plan/cores.h"
#include "plan/occupancy.h"

namespace hexfit {
namespace {

bool is_among(TensorId id, const std::vector<TensorId>& kernels) {
  return kernels.empty() || std::ranges::binary_search(kernels, id);
}

/// The stays, with those of one computed buffer joined into one. A read that only uses spare room is no pressure, so
/// it counts from the step before its use.
std::vector<Stay> lives(const Plan& plan) {
  std::vector<Stay> joined;
  std::map<std::tuple<TensorId, BufferKind, std::int32_t>, std::size_t> known;
  std::vector<Stay> stays = plan.stays;
  for (const Transfer& transfer : plan.transfers) {
    if (transfer.is_read()) stays[transfer.stay].first = std::max(transfer.issue, transfer.wait - 1);
  }
  for (const Stay& stay : stays) {
    const auto& [tensor, kind, cell] = stay.buffer;
    const auto [entry, added] = known.try_emplace({tensor, kind, cell}, joined.size());
    if (added || plan.graph[tensor].starts_in_ddr()) {
      joined.push_back(stay);
    } else {
      joined[entry->second].last = stay.last;
    }
  }
  return joined;
}

/// "/layer1/layer1.0" for "/layer1/layer1.0/conv2/Conv": exporters end a name with the leaf module and the operator.
std::string module_of(std::string_view layer) {
  const char separator = layer.find('/') != std::string_view::npos ? '/' : '.';
  std::string_view module;
  for (int dropped = 0; dropped < 2; ++dropped) {
    const std::size_t end = layer.rfind(separator);
    if (end == std::string_view::npos || end == 0) break;
    module = layer = layer.substr(0, end);
  }
  return module.empty() ? "(top level)" : std::string(module);
}

std::map<TensorId, TensorId> displacers(const Plan& plan) {
  std::map<std::pair<TensorId, TensorId>, std::int64_t> bytes;
  std::map<std::tuple<TensorId, BufferKind, std::int32_t>, std::int32_t> left_at;
  for (const Stay& stay : plan.stays) {
    const auto& [tensor, kind, cell] = stay.buffer;
    const auto [entry, added] = left_at.try_emplace({tensor, kind, cell}, stay.last + 1);
    if (!added && entry->second < stay.first)
      bytes[{tensor, plan.steps[entry->second].kernel}] += held_size(plan, stay.buffer);
    entry->second = stay.last + 1;
  }
  std::map<TensorId, TensorId> most;
  for (const auto& [pair, amount] : bytes) {
    TensorId& kernel = most.try_emplace(pair.first, pair.second).first->second;
    if (amount > bytes.at({pair.first, kernel})) kernel = pair.second;
  }
  return most;
}

bool names_it(const std::string& wanted, const std::string& layer) {
  return layer == wanted || (layer.starts_with(wanted) && !wanted.empty() &&
                             (wanted.ends_with('/') || layer[wanted.size()] == '/' || layer[wanted.size()] == '.'));
}

}  // namespace

Occupancy occupancy(const Plan& plan) { return {bytes_by_step(plan, plan.stays), bytes_by_step(plan, lives(plan))}; }

std::optional<TightSpot> tightest_step(const Plan& plan, const std::vector<TensorId>& kernels) {
  const std::vector<Stay> joined = lives(plan);
  const std::vector<std::int64_t> alive = bytes_by_step(plan, joined);
  std::optional<TightSpot> spot;
  for (std::int32_t step = 0; step < std::ssize(alive); ++step) {
    const TensorId kernel = plan.steps[step].kernel;
    if (is_among(kernel, kernels) && (!spot || alive[step] > spot->alive)) spot = {step, kernel, alive[step]};
  }
  if (!spot) return spot;
  const auto covers = [&](const Stay& stay) { return stay.first <= spot->step && spot->step <= stay.last; };
  std::map<TensorId, LiveTensor> tensors;
  std::map<TensorId, std::int32_t> last_use;
  for (const Stay& life : joined) {
    if (!covers(life)) continue;
    tensors[life.buffer.tensor].alive += held_size(plan, life.buffer);
    last_use[life.buffer.tensor] = std::max(last_use[life.buffer.tensor], life.last);
  }
  for (const Stay& stay : plan.stays) {
    if (covers(stay)) tensors[stay.buffer.tensor].held += held_size(plan, stay.buffer);
  }
  for (const auto& [id, live] : tensors)
    spot->tensors.push_back({id, live.alive, live.held, plan.steps[last_use[id]].kernel});
  std::ranges::stable_sort(spot->tensors, std::greater<>(), &LiveTensor::alive);
  return spot;
}

std::vector<ModuleDetours> detours_by_module(const Plan& plan, const std::vector<TensorId>& kernels) {
  const std::map<TensorId, TensorId> displacer = displacers(plan);
  std::map<std::string, ModuleDetours> by_name;
  for (const TensorTraffic& moved : avoidable_traffic(plan)) {
    const auto found = displacer.find(moved.tensor);
    const Detour detour{moved, found == displacer.end() ? moved.last_reader : found->second};
    if (!is_among(moved.tensor, kernels) && !is_among(moved.last_reader, kernels) &&
        !is_among(detour.displaced_by, kernels))
      continue;
    const TensorId owner = plan.graph[moved.tensor].starts_in_ddr() ? moved.last_reader : moved.tensor;
    const std::string name = module_of(layer_name(plan.graph[owner]));
    ModuleDetours& module = by_name[name];
    module.module = name;
    module.bytes += moved.traffic.avoidable();
    module.detours.push_back(detour);
  }
  std::vector<ModuleDetours> modules;
  modules.reserve(by_name.size());
  for (auto& [name, module] : by_name) modules.push_back(std::move(module));
  std::ranges::stable_sort(modules, std::greater<>(), &ModuleDetours::bytes);
  return modules;
}

std::vector<TensorId> kernels_named(const Model& model, const Plan& plan, const std::string& name) {
  std::set<std::string> planned;
  for (const Task& task : plan.steps) planned.insert(plan.graph[task.kernel].name);
  // A node that was fused, or became a view, is done by the next step that the plan does have.
  std::set<std::string> tensors;
  std::vector<std::string> layers;
  for (const SourceNode& node : *model.source) {
    layers.push_back(node.name);
    bool wanted = names_it(name, node.name);
    for (const Port& input : node.inputs) wanted |= tensors.contains(input.name) && !planned.contains(input.name);
    for (const Port& output : node.outputs) {
      if (wanted || output.name == name) tensors.insert(output.name);
    }
  }
  std::set<TensorId> kernels;
  for (const Task& task : plan.steps) {
    const Tensor& tensor = plan.graph[task.kernel];
    if (names_it(name, tensor.layer) || tensor.name == name || tensors.contains(tensor.name))
      kernels.insert(task.kernel);
  }
  if (!kernels.empty()) return {kernels.begin(), kernels.end()};
  for (const Tensor& tensor : plan.graph.tensors) layers.push_back(layer_name(tensor));
  throw BadInput(fmt::format("no layer that runs on the NPU is named \"{}\"", printable(name)),
                 fmt::format("did you mean \"{}\"? Without --layer, explain names the layers that matter",
                             printable(nearest(name, layers))));
}

}  // namespace hexfit
