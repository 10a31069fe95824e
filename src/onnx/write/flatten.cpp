// Each round replaces what the importer can decide in the main graph. That uncovers what lay inside, for the next.
#include "onnx/write/flatten.h"

#include <algorithm>

#include "onnx/write/flatten_steps.h"

namespace hexfit {
namespace {

/// Whether it replaced any node.
bool flatten_once(Flattened& result, const ImportOptions& options, const std::set<Flattening>& kinds) {
  Draft draft(*result.source.document, options);
  SequenceItems sequences;
  bool changed = false;
  const auto took = [&](Flattening kind, const auto& step, auto&&... arguments) {
    if (!kinds.contains(kind) || !step(draft, arguments...)) return false;
    ++result.counts[kind];
    return changed = true;
  };
  for (const file::Node& node : draft.file().graph.nodes) {
    draft.visit(node);
    const bool is_cut = std::ranges::find_first_of(node.outputs, options.from) != node.outputs.end();
    const bool is_standard = node.domain.empty() && !node.outputs.empty() && !is_cut;
    const bool replaced = took(Flattening::kFunctions, inline_function, node) ||
                          (is_standard && (took(Flattening::kBranches, inline_branch, node) ||
                                           took(Flattening::kLoops, unroll_loop, node) ||
                                           took(Flattening::kSequences, unpack_sequence, node, sequences) ||
                                           took(Flattening::kSlices, slice_as_gather, node)));
    if (!replaced) draft.keep();
  }
  if (changed) result.source.document = std::make_shared<file::Document>(std::move(draft).finish());
  return changed;
}

}  // namespace

Flattened flatten(ModelSource source, ImportOptions options, const std::set<Flattening>& kinds) {
  Flattened result{std::move(source)};
  if (kinds.empty()) return result;
  std::set<Flattening> wanted = kinds;
  // A Slice from a computed start leaves a gap. Without one, no Slice need be looked at.
  if (import_source(result.source, options).missing.empty() && options.assumed.empty())
    wanted.erase(Flattening::kSlices);
  ImportOptions unassumed = options;
  unassumed.assumed.clear();
  while (true) {
    if (flatten_once(result, unassumed, wanted)) continue;
    std::set<Flattening> decided = wanted;
    decided.erase(Flattening::kSlices);
    if (options.assumed.empty() || !flatten_once(result, options, decided)) return result;
    result.rests_on_assumptions = true;
  }
}

}  // namespace hexfit
