// Each round replaces what the importer can decide in the main graph. That uncovers what lay inside, for the next.
#include "onnx/write/flatten.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "onnx/write/flatten_steps.h"

namespace hexfit {
namespace {

/// Whether it replaced any node.
bool flatten_once(Flattened& result, const ImportOptions& options, const std::set<Flattening>& kinds,
                  Alternatives& alternatives) {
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
                                           took(Flattening::kOpenBranches, inline_both_branches, node, alternatives) ||
                                           took(Flattening::kLoops, unroll_loop, node) ||
                                           took(Flattening::kSequences, unpack_sequence, node, sequences) ||
                                           took(Flattening::kSlices, slice_as_gather, node)));
    if (!replaced) draft.keep();
  }
  if (changed) result.source.document = std::make_shared<file::Document>(std::move(draft).finish());
  return changed;
}

std::set<Flattening> without(std::set<Flattening> kinds, Flattening kind) {
  kinds.erase(kind);
  return kinds;
}

/// Each round leans on no more than it must: first constants and shapes, then the assumptions, then both branches.
Alternatives flatten_fully(Flattened& result, const ImportOptions& options, const std::set<Flattening>& kinds) {
  ImportOptions unassumed = options;
  unassumed.assumed.clear();
  const std::set<Flattening> decided = without(kinds, Flattening::kOpenBranches);
  Alternatives alternatives;
  while (true) {
    if (flatten_once(result, unassumed, decided, alternatives)) continue;
    if (!options.assumed.empty() &&
        flatten_once(result, options, without(decided, Flattening::kSlices), alternatives)) {
      result.rests_on_assumptions = true;
    } else if (kinds == decided || !flatten_once(result, unassumed, {Flattening::kOpenBranches}, alternatives)) {
      return alternatives;
    }
  }
}

/// Nothing unless both branches of every If suit the bound dimensions, and give results that a Where can choose among.
std::optional<Flattened> with_both_branches(Flattened result, const ImportOptions& options,
                                            const std::set<Flattening>& kinds) {
  try {
    const Alternatives alternatives = flatten_fully(result, options, kinds);
    Draft draft(*result.source.document, options);
    const auto are_alike = [&](const auto& names) {
      const Port* chosen = draft.port(names.first);
      const Port* other = draft.port(names.second);
      return (chosen != nullptr && other != nullptr && chosen->shape == other->shape && chosen->type != DType::kBool) ||
             !draft.is_needed(names.first);
    };
    return std::ranges::all_of(alternatives, are_alike) ? std::optional(std::move(result)) : std::nullopt;
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

}  // namespace

Flattened flatten(ModelSource source, const ImportOptions& options, const std::set<Flattening>& kinds,
                  const std::function<bool(const ModelSource&)>& needs_repair) {
  Flattened result{std::move(source)};
  if (kinds.empty()) return result;
  // A Slice from a computed start leaves a gap. Without one, no Slice need be looked at.
  const bool has_gaps = !import_source(result.source, options).missing.empty() || !options.assumed.empty();
  const std::set<Flattening> wanted = has_gaps ? kinds : without(kinds, Flattening::kSlices);
  flatten_fully(result, options, without(wanted, Flattening::kOpenBranches));
  const auto is_branch = [](const file::Node& node) { return node.op_type == "If"; };
  if (!kinds.contains(Flattening::kOpenBranches) ||
      std::ranges::none_of(result.source.document->contents().graph.nodes, is_branch) || !needs_repair(result.source))
    return result;
  return with_both_branches(result, options, kinds).value_or(result);
}

}  // namespace hexfit
