#include "qualcomm/deploy/fallback.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "base/shell_word.h"
#include "base/text.h"
#include "qualcomm/deploy/division.h"
#include "qualcomm/support/support.h"

namespace hexfit {
namespace {

using support::Rejection;

/// The nodes of one type that are rejected for one cause.
struct RejectedKind {
  const support::Node* first = nullptr;
  const Rejection* rejection = nullptr;
  int nodes = 0;
  int followers = 0;  ///< Nodes that leave the NPU for the open shapes of these.
};

std::string type_of(const support::Node& node) {
  return node.file->op_type.ends_with(node.type) ? node.file->op_type : std::string(node.type);
}

/// The node that has a cause of its own.
const support::Node& origin_of(const support::Support& support, const support::Node& node) {
  const support::Node* origin = &node;
  while (true) {
    const support::Node* next = support.rejections[origin->position]->follows;
    if (next == nullptr || !support.rejections[next->position]) return *origin;
    origin = next;
  }
}

std::string cut_options(const CpuFallback& part) {
  std::string options;
  for (const std::string& name : part.from) options += " --from " + shell_word(name);
  for (const std::string& name : part.to) options += " --to " + shell_word(name);
  return printable(options);
}

Warning kind_warning(const RejectedKind& kind, bool repaired, const CpuFallback& rest) {
  const Rejection& rejection = *kind.rejection;
  std::string fix =
      repaired ? "`hexfit optimize` repairs it, given the same options; or " + rejection.fix : rejection.fix;
  if (!repaired && !rest.to.empty()) fix += "; or cut it off with" + cut_options(rest);
  return {rejection.code, kind.first->file->name,
          fmt::format("{}{} is expected to {}: {}{}", printable(type_of(*kind.first)),
                      kind.nodes > 1 ? fmt::format(" ({} nodes)", kind.nodes) : "",
                      rejection.stops_compile ? "stop the compile" : "fall back to the CPU", rejection.cause,
                      kind.followers > 0
                          ? fmt::format(", and so {} after it cannot stay either", count_of(kind.followers, "node"))
                          : ""),
          std::move(fix)};
}

Warning division_warning(const CpuFallback& fallback, const std::string& first_node) {
  std::string fix = fallback.to.empty() ? "follow the fixes for those nodes, or run the model on the CPU"
                                        : "plan the heaviest NPU part alone with" + cut_options(fallback);
  if (fallback.cpu_ops.contains("NonMaxSuppression"))
    fix = "export it without non-maximum suppression (NMS), and do that in your program; or " + fix;
  return {"npu_parts", first_node,
          fmt::format("the CPU's nodes leave {}, with {} ({}) between them and the CPU",
                      count_of(fallback.npu_parts, "NPU part"), count_of(fallback.crossings, "crossing"),
                      format_bytes(fallback.crossing_bytes)),
          std::move(fix)};
}

std::vector<RejectedKind> kinds_of(const support::Support& support) {
  std::vector<RejectedKind> kinds;
  std::map<std::string, std::size_t> places;
  for (const support::Node& node : support.graph->nodes()) {
    if (!support.rejections[node.position] || node.branch_of != nullptr || node.fused_into != nullptr) continue;
    const support::Node& origin = origin_of(support, node);
    const Rejection& rejection = *support.rejections[origin.position];
    const auto [place, is_new] = places.emplace(type_of(origin) + " " + rejection.cause, kinds.size());
    if (is_new) kinds.push_back({&origin, &rejection});
    if (!rejection.repaired) kinds[place->second].rejection = &rejection;
    ++(&origin == &node ? kinds[place->second].nodes : kinds[place->second].followers);
  }
  return kinds;
}

}  // namespace

void check_fallback(const Model& model, const Machine& machine, const DeployOptions& options, Deployment& result) {
  const support::Support support = support::judge(*model.file_graph, machine, options.precision);
  std::vector<RejectedKind> kinds = kinds_of(support);
  if (kinds.empty()) return;
  const auto is_repaired = [&](const Rejection& rejection) { return rejection.repaired && options.can_optimize; };
  std::vector<bool> on_cpu(support.rejections.size());
  std::vector<bool> beyond_repair(on_cpu.size());
  std::map<std::string, int> cpu_ops;
  for (const support::Node& node : support.graph->nodes()) {
    const std::optional<Rejection>& own = support.rejections[node.position];
    if (!own) continue;
    const Rejection& cause = *support.rejections[origin_of(support, node).position];
    on_cpu[node.position] = !cause.stops_compile;
    beyond_repair[node.position] = !is_repaired(cause);
    const std::string made = node.output() != nullptr ? node.output()->file->name : "";
    result.rejected.push_back({node.file->name, made, own->stops_compile, own->overflow});
    if (!cause.stops_compile && node.branch_of == nullptr && node.fused_into == nullptr) ++cpu_ops[type_of(node)];
  }
  if (!cpu_ops.empty()) result.fallback = divide(*support.graph, on_cpu, model.graph);
  result.fallback.cpu_ops = std::move(cpu_ops);
  const CpuFallback rest =
      contains(beyond_repair, true) ? divide(*support.graph, beyond_repair, model.graph) : CpuFallback{};
  // The screen shows only the first few, so what needs the user comes before what `optimize` repairs.
  std::ranges::stable_partition(kinds, [&](const RejectedKind& kind) { return !is_repaired(*kind.rejection); });
  for (const RejectedKind& kind : kinds) {
    const bool runs = !kind.rejection->stops_compile && result.fallback.npu_parts > 0;
    result.add(kind_warning(kind, is_repaired(*kind.rejection), rest), runs ? Deployable::kPartly : Deployable::kNo);
  }
  if (!result.fallback.cpu_ops.empty()) result.add(division_warning(result.fallback, kinds[0].first->file->name));
}

}  // namespace hexfit
