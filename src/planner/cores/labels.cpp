#include "planner/cores/labels.h"

#include <algorithm>
#include <limits>

namespace hexfit {
namespace {

using Costs = std::vector<double>;

class MessagePassing {
 public:
  explicit MessagePassing(const LabelProblem& problem)
      : problem_(problem), earlier_(problem.nodes.size()), later_(problem.nodes.size()) {
    for (std::size_t i = 0; i < problem.edges.size(); ++i) {
      const LabelProblem::Edge& edge = problem.edges[i];
      later_[edge.from].push_back(i);
      earlier_[edge.to].push_back(i);
      forward_.emplace_back(problem.nodes[edge.to].size());
      backward_.emplace_back(problem.nodes[edge.from].size());
    }
  }

  void sweep() {
    for (std::size_t node = 0; node < later_.size(); ++node) send(node, true);
    for (std::size_t node = later_.size(); node-- > 0;) send(node, false);
  }

  /// Each node in turn takes its best label, given those before it and the messages from those after it.
  [[nodiscard]] std::vector<int> decide() const {
    std::vector<int> labels;
    for (std::size_t node = 0; node < later_.size(); ++node) {
      Costs costs = problem_.nodes[node];
      for (std::size_t label = 0; label < costs.size(); ++label) {
        for (const std::size_t i : later_[node]) costs[label] += backward_[i][label];
        for (const std::size_t i : earlier_[node]) {
          costs[label] += problem_.edges[i].costs[labels[problem_.edges[i].from] * costs.size() + label];
        }
      }
      labels.push_back(static_cast<int>(std::ranges::min_element(costs) - costs.begin()));
    }
    return labels;
  }

 private:
  /// A node's costs with all its messages, divided among the chains that pass through it.
  [[nodiscard]] Costs belief(std::size_t node) const {
    Costs costs = problem_.nodes[node];
    const auto chains = static_cast<double>(std::max({earlier_[node].size(), later_[node].size(), std::size_t{1}}));
    for (std::size_t label = 0; label < costs.size(); ++label) {
      for (const std::size_t i : earlier_[node]) costs[label] += forward_[i][label];
      for (const std::size_t i : later_[node]) costs[label] += backward_[i][label];
      costs[label] /= chains;
    }
    return costs;
  }

  void send(std::size_t node, bool onward) {
    const Costs own = belief(node);
    for (const std::size_t i : onward ? later_[node] : earlier_[node]) {
      Costs& message = onward ? forward_[i] : backward_[i];
      const Costs& received = onward ? backward_[i] : forward_[i];
      for (std::size_t theirs = 0; theirs < message.size(); ++theirs) {
        message[theirs] = std::numeric_limits<double>::infinity();
        for (std::size_t ours = 0; ours < own.size(); ++ours) {
          const std::size_t pair = onward ? ours * message.size() + theirs : theirs * own.size() + ours;
          message[theirs] = std::min(message[theirs], own[ours] - received[ours] + problem_.edges[i].costs[pair]);
        }
      }
      const double least = *std::ranges::min_element(message);
      for (double& cost : message) cost -= least;
    }
  }

  const LabelProblem& problem_;
  std::vector<std::vector<std::size_t>> earlier_;  ///< For each node, its edges to lower nodes.
  std::vector<std::vector<std::size_t>> later_;
  std::vector<Costs> forward_;  ///< For each edge, the message to its `to`.
  std::vector<Costs> backward_;
};

}  // namespace

double total_cost(const LabelProblem& problem, const std::vector<int>& labels) {
  double cost = 0;
  for (std::size_t node = 0; node < labels.size(); ++node) cost += problem.nodes[node][labels[node]];
  for (const LabelProblem::Edge& edge : problem.edges) {
    cost += edge.costs[labels[edge.from] * problem.nodes[edge.to].size() + labels[edge.to]];
  }
  return cost;
}

std::vector<int> cheapest_labels(const LabelProblem& problem) {
  constexpr int kSweeps = 8;
  MessagePassing passing(problem);
  std::vector<int> best = passing.decide();
  for (int sweep = 0; sweep < kSweeps; ++sweep) {
    passing.sweep();
    std::vector<int> labels = passing.decide();
    if (total_cost(problem, labels) < total_cost(problem, best)) best = std::move(labels);
  }
  return best;
}

}  // namespace hexfit
