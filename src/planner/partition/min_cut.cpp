// Where to cut a graph so that the fewest bytes are alive across the cut.
#include <algorithm>
#include <limits>

#include "base/error.h"
#include "planner/partition/dataflow.h"

namespace hexfit {
namespace {

constexpr std::int64_t kUncuttable = std::numeric_limits<std::int64_t>::max() / 2;

/// Maximum flow by Dinic's method. Arcs `2k` and `2k + 1` are each other's reverse.
class FlowNetwork {
 public:
  explicit FlowNetwork(int vertices) : first_(vertices, -1) {}

  void add_arc(int from, int to, std::int64_t capacity) {
    arcs_.push_back({to, first_[from], capacity});
    first_[from] = static_cast<int>(arcs_.size()) - 1;
    arcs_.push_back({from, first_[to], 0});
    first_[to] = static_cast<int>(arcs_.size()) - 1;
  }

  std::int64_t maximum_flow(int source, int sink) {
    std::int64_t flow = 0;
    for (find_levels(source); reached(sink); find_levels(source)) flow += blocking_flow(source, sink);
    return flow;
  }

  /// After `maximum_flow`: whether the vertex is on the source's side of the least cut.
  [[nodiscard]] bool reached(int vertex) const { return level_[vertex] >= 0; }

 private:
  struct Arc {
    int to;
    int next;
    std::int64_t residual;
  };

  void find_levels(int source) {
    level_.assign(first_.size(), -1);
    level_[source] = 0;
    std::vector<int> queue{source};
    for (std::size_t i = 0; i < queue.size(); ++i) {
      for (int arc = first_[queue[i]]; arc >= 0; arc = arcs_[arc].next) {
        if (arcs_[arc].residual == 0 || reached(arcs_[arc].to)) continue;
        level_[arcs_[arc].to] = level_[queue[i]] + 1;
        queue.push_back(arcs_[arc].to);
      }
    }
  }

  std::int64_t blocking_flow(int source, int sink) {
    std::int64_t flow = 0;
    std::vector<int> untried = first_;
    std::vector<int> path;
    while (true) {
      const int at = path.empty() ? source : arcs_[path.back()].to;
      if (at == sink) {
        flow += saturate(path);
        continue;
      }
      int& arc = untried[at];
      while (arc >= 0 && (arcs_[arc].residual == 0 || level_[arcs_[arc].to] != level_[at] + 1)) arc = arcs_[arc].next;
      if (arc >= 0) {
        path.push_back(arc);
      } else if (path.empty()) {
        return flow;
      } else {
        level_[at] = -1;
        path.pop_back();
      }
    }
  }

  /// Sends what the path can carry, and shortens it to before its first full arc.
  std::int64_t saturate(std::vector<int>& path) {
    const auto narrowest = std::ranges::min_element(path, {}, [&](int arc) { return arcs_[arc].residual; });
    const std::int64_t amount = arcs_[*narrowest].residual;
    if (amount > kUncuttable / 2) throw Bug("a node before a cut depends on one after it");
    for (const int arc : path) {
      arcs_[arc].residual -= amount;
      arcs_[arc ^ 1].residual += amount;
    }
    path.erase(narrowest, path.end());
    return amount;
  }

  std::vector<int> first_;
  std::vector<Arc> arcs_;
  std::vector<int> level_;
};

}  // namespace

Cut minimum_cut(const Dataflow& flow, std::span<const int> early, std::span<const int> late) {
  // Each value has a vertex between its maker and its readers, so that it is paid for once however many read it.
  const int nodes = static_cast<int>(flow.bytes.size());
  const int source = 2 * nodes;
  const int sink = source + 1;
  FlowNetwork network(sink + 1);
  for (int node = 0; node < nodes; ++node) {
    network.add_arc(node, nodes + node, flow.bytes[node]);
    for (const int input : flow.inputs[node]) {
      network.add_arc(nodes + input, node, kUncuttable);
      network.add_arc(node, input, kUncuttable);
    }
  }
  for (const int node : early) network.add_arc(source, node, kUncuttable);
  for (const int node : late) network.add_arc(node, sink, kUncuttable);

  Cut cut{std::vector<bool>(nodes), network.maximum_flow(source, sink)};
  for (int node = 0; node < nodes; ++node) cut.before[node] = network.reached(node);
  return cut;
}

}  // namespace hexfit
