// Probabilities that are joined with large values share their scale. At 16 bits that leaves them enough codes.
#include "qualcomm/quantize/wide_tensors.h"

#include <set>

#include "qualcomm/quantize/ranges.h"
#include "qualcomm/support/runtime_graph.h"

namespace hexfit {
namespace {

using EdgeSet = std::set<const support::Edge*>;

/// The steps that compute a large part, such as boxes in pixels, would each round it coarsely.
void add_large_sources(const support::Edge* edge, const quantize::Ranges& ranges, EdgeSet& wide) {
  if (edge == nullptr || edge->producer == nullptr || !edge->is_real()) return;
  if (ranges.of(edge).size < quantize::kLargeSize || !wide.insert(edge).second) return;
  for (const support::Edge* operand : edge->producer->inputs) add_large_sources(operand, ranges, wide);
}

}  // namespace

std::vector<std::string> wide_tensors(const Model& model) {
  if (!model.file_graph) return {};
  const support::RuntimeGraph graph(*model.file_graph, true);
  const quantize::Ranges ranges(graph);
  EdgeSet joined;
  EdgeSet sources;
  for (const support::Node& node : graph.nodes()) {
    const bool joins = ranges.joins_unlike(node);
    if (joins || (quantize::passes_values_on(node) && joined.contains(node.input(0))))
      joined.insert(node.outputs.begin(), node.outputs.end());
    if (!joins) continue;
    for (const support::Edge* part : node.inputs) add_large_sources(part, ranges, sources);
  }
  std::vector<std::string> names;
  for (const support::Node& node : graph.nodes()) {
    for (const support::Edge* result : node.outputs) {
      if (result != nullptr && result->is_real() && (joined.contains(result) || sources.contains(result)))
        names.push_back(result->file->name);
    }
  }
  return names;
}

}  // namespace hexfit
