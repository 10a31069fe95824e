// Depth-first search without recursion, since a graph is as deep as its file makes it.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace hexfit {

/// Calls `visit(node, root)` once for each node that the roots reach, after all of `inputs_of(node)`. `root` is the
/// position of the first root that reaches it. The graph has no cycles, and its nodes count from 0 to `nodes - 1`.
template <typename Node, typename InputsOf, typename Visit>
void for_each_post_order(std::size_t nodes, const std::vector<Node>& roots, InputsOf inputs_of, Visit visit) {
  std::vector<bool> seen(nodes);
  std::vector<std::pair<Node, std::size_t>> stack;  // A node, and its next input.
  const auto reach = [&](Node node) {
    if (seen[static_cast<std::size_t>(node)]) return;
    seen[static_cast<std::size_t>(node)] = true;
    stack.emplace_back(node, 0);
  };
  for (std::size_t root = 0; root < roots.size(); ++root) {
    reach(roots[root]);
    while (!stack.empty()) {
      auto& [node, next] = stack.back();
      if (const auto& inputs = inputs_of(node); next < inputs.size()) {
        reach(inputs[next++]);
      } else {
        visit(node, root);
        stack.pop_back();
      }
    }
  }
}

}  // namespace hexfit
