// The passes of `simplify`, one file each.
#pragma once

#include "graph/model.h"

namespace hexfit {

/// Drops steps that change nothing.
[[nodiscard]] Graph drop_identities(Graph graph);
/// Merges runs of reshapes and of transposes, and folds a transposed right operand into its matrix product.
[[nodiscard]] Graph merge_movements(Graph graph);
/// Moves transposes past the steps that do not care about axis order, if they then cancel.
[[nodiscard]] Graph cancel_transposes(Graph graph);
[[nodiscard]] Graph flatten_concats(Graph graph);
[[nodiscard]] Graph merge_duplicates(Graph graph);

}  // namespace hexfit
