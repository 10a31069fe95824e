// The passes of `simplify`. Each takes a graph and returns one that computes the same.
//
// To add a pass:
//   1. In a file of this folder, write a rule, `Replacement rule(Rewriter&, TensorId)`: it recognises a pattern that
//      ends in that tensor (match.h), and builds what replaces it (rewriter.h). identities.cpp is a short one to copy.
//   2. Declare the pass here, and define it as `Rewriter::sweep(std::move(graph), rule)`.
//   3. Name it in simplify.cpp: in `kRecognition` if it needs the exporter's order of axes, else in `kCleanUp`.
//   4. Only if there is evidence that Qualcomm's tools do the same, list it in qualcomm/forecast/vendor_graph.cpp.
#pragma once

#include <optional>

#include "ir/model.h"

namespace hexfit {

/// Drops steps that change nothing.
[[nodiscard]] Graph drop_identities(Graph graph);
/// Merges runs of reshapes and of transposes, and folds a transposed right operand into its matrix product.
[[nodiscard]] Graph merge_movements(Graph graph);
/// Moves transposes past the steps that do not care about axis order, if they then cancel.
[[nodiscard]] Graph cancel_transposes(Graph graph);
/// Moves reshapes past elementwise steps, if that makes no more of them.
[[nodiscard]] Graph postpone_reshapes(Graph graph);
[[nodiscard]] Graph flatten_concats(Graph graph);
[[nodiscard]] Graph merge_duplicates(Graph graph);
[[nodiscard]] Graph postpone_expansions(Graph graph);

[[nodiscard]] Graph fold_pads(Graph graph);
[[nodiscard]] Graph recognize_activations(Graph graph);
[[nodiscard]] Graph recognize_norms(Graph graph);
[[nodiscard]] Graph recognize_rope(Graph graph);
[[nodiscard]] Graph recognize_attention(Graph graph);
/// Lets attention read each key and value head in place of its copies.
[[nodiscard]] Graph share_kv_heads(Graph graph);
[[nodiscard]] Graph fold_causal_masks(Graph graph);
[[nodiscard]] Graph recognize_experts(Graph graph);
/// The top-k step that chose these indices, if one did.
[[nodiscard]] std::optional<TensorId> router_of(const Graph& graph, TensorId indices);

/// Fills in `caches`. With `append`, a cache's output becomes its new rows alone.
[[nodiscard]] Model recognize_caches(Model model, bool append);
/// Fills in `patterns`, and notes what is assumed of them.
[[nodiscard]] Model count_patterns(Model model);

}  // namespace hexfit
