// Counts the recognised patterns, whether the file had them as one operator or as many.
#include <fmt/format.h>

#include <set>

#include "ir/ops/catalogue.h"
#include "passes/attention_match.h"
#include "passes/passes.h"

namespace hexfit {

Model count_patterns(Model model) {
  const Rewriter graph(model.graph);
  PatternCounts counts{.kv_cache_tensors = static_cast<int>(model.caches.size())};
  std::set<TensorId> routers;
  std::set<std::pair<std::int64_t, std::int64_t>> routings;  // Experts chosen for a token, and experts in all.
  for (std::size_t i = 0; i < model.graph.size(); ++i) {
    const auto id = static_cast<TensorId>(i);
    counts.attention_blocks += graph.is(id, kind::kAttention) || match_attention(graph, id) ? 1 : 0;
    counts.rope_applications += graph.is(id, kind::kRope) ? 1 : 0;
    if (!graph.is(id, kind::kExpertMatMul)) continue;
    const TensorId router = router_of(model.graph, graph.operand(id, 2)).value_or(graph.operand(id, 2));
    routers.insert(router);
    routings.emplace(graph.shape(router).back(), graph.shape(graph.operand(id, 1))[0]);
  }
  counts.moe_blocks = static_cast<int>(routers.size());
  model.patterns = counts;
  for (const auto& [chosen, experts] : routings) {
    model.notes.push_back(fmt::format(
        "Only routed experts are read: {} of {} for each token, assuming that tokens share none until all are in use.",
        chosen, experts));
  }
  return model;
}

}  // namespace hexfit
