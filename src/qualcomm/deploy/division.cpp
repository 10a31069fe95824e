#include "qualcomm/deploy/division.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/ranges.h"
#include "qualcomm/support/formats.h"

namespace hexfit {
namespace {

using support::Edge;

bool is_npu_phase(int phase) { return phase % 2 == 1; }

/// For each node, the earliest phase in which it can run, when the CPU has the even phases and the NPU the odd ones.
std::vector<int> phases_of(const support::RuntimeGraph& graph, const std::vector<bool>& on_cpu) {
  std::vector<int> phases(on_cpu.size());
  for (const support::Node& node : graph.nodes()) {
    int& phase = phases[node.position];
    // A Q stays with the node before it. Below, a DQ moves to its first reader.
    if (is_npu_phase(phase) == on_cpu[node.position] && (on_cpu[node.position] || !node.is_coding())) ++phase;
    for (const Edge* result : node.outputs) {
      if (result == nullptr) continue;
      for (const support::Node* reader : result->readers)
        phases[reader->position] = std::max(phases[reader->position], phase);
    }
  }
  for (const support::Node& node : std::views::reverse(graph.nodes())) {
    const bool follows_a_node = node.input(0) != nullptr && node.input(0)->producer != nullptr;
    if (!node.is_coding() || on_cpu[node.position] || node.output() == nullptr || node.output()->readers.empty())
      continue;
    if (node.type == "QuantizeLinear" && follows_a_node) continue;
    const auto phase_of = [&](const support::Node* reader) { return phases[reader->position]; };
    phases[node.position] = std::ranges::min(mapped(node.output()->readers, phase_of));
  }
  return phases;
}

std::unordered_map<std::string_view, double> work_by_layer(const Graph& kernels) {
  std::unordered_map<std::string_view, double> totals;
  for (const Tensor& kernel : kernels.tensors) {
    if (kernel.role != Role::kComputed) continue;
    const Work work = kernel.op->work(kernel.op->whole());
    totals[kernel.layer] += std::accumulate(work.vector.begin(), work.vector.end(), static_cast<double>(work.macs()));
  }
  return totals;
}

std::vector<std::string> border_names(const std::set<const Edge*>& edges) {
  std::vector<std::string> names = mapped(edges, [](const Edge* edge) { return edge->file->name; });
  std::ranges::sort(names);
  return names;
}

}  // namespace

CpuFallback divide(const support::RuntimeGraph& graph, const std::vector<bool>& on_cpu, const Graph& kernels) {
  const std::vector<int> phases = phases_of(graph, on_cpu);
  std::unordered_map<std::string_view, double> layers = work_by_layer(kernels);
  std::map<int, double> work;
  for (const support::Node& node : graph.nodes()) {
    if (!on_cpu[node.position] && !node.is_coding()) work[phases[node.position]] += layers[node.file->name];
  }
  CpuFallback fallback{.npu_parts = static_cast<int>(work.size())};
  if (work.empty()) return fallback;
  const int heaviest = std::ranges::max_element(work, {}, [](const auto& part) { return part.second; })->first;
  std::set<const Edge*> crossing;
  std::set<const Edge*> from;
  std::set<const Edge*> to;
  for (const support::Node& node : graph.nodes()) {
    for (const auto* edges : {&node.inputs, &node.captures}) {
      for (const Edge* edge : *edges) {
        if (edge == nullptr || edge->producer == nullptr) continue;
        const int before = phases[edge->producer->position];
        const int after = phases[node.position];
        if (before == after || (!is_npu_phase(before) && !is_npu_phase(after))) continue;
        crossing.insert(edge);
        if (after == heaviest) from.insert(edge);
        if (before == heaviest) to.insert(edge);
      }
    }
  }
  for (const Edge* output : graph.outputs()) {
    if (output->producer != nullptr && phases[output->producer->position] == heaviest) to.insert(output);
  }
  fallback.crossings = static_cast<int>(crossing.size());
  for (const Edge* edge : crossing)
    fallback.crossing_bytes += edge->sized() ? packed_bytes(*edge->file->type, edge->shape().product()) : 0;
  const auto is_out_of_reach = [](const Edge* edge) { return edge->file->inner || support::is_weight(edge); };
  if (std::ranges::any_of(from, is_out_of_reach) || std::ranges::any_of(to, is_out_of_reach)) return fallback;
  fallback.from = border_names(from);
  fallback.to = border_names(to);
  return fallback;
}

}  // namespace hexfit
