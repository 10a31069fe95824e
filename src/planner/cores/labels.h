// Picks one label for each node of a graph, for the least sum of costs on nodes and on edges.
#pragma once

#include <cstddef>
#include <vector>

namespace hexfit {

struct LabelProblem {
  struct Edge {
    std::size_t from = 0;  ///< Less than `to`.
    std::size_t to = 0;
    std::vector<double> costs;  ///< Row-major: a row for each label of `from`.
  };
  std::vector<std::vector<double>> nodes;  ///< The cost of each label.
  std::vector<Edge> edges;
};

[[nodiscard]] double total_cost(const LabelProblem& problem, const std::vector<int>& labels);

/// By sequential tree-reweighted message passing (Kolmogorov, 2006). On a chain that is the shortest path, and exact;
/// on other graphs the problem is NP-hard, and this is a heuristic.
[[nodiscard]] std::vector<int> cheapest_labels(const LabelProblem& problem);

}  // namespace hexfit
