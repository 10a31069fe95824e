// Whether a rewritten model computes what the original does.
#pragma once

#include <map>

#include "rewrite/network/network.h"

namespace hexfit::rewrite {

struct Comparison {
  double max_error = 0;  ///< As a share of the range of the output that has it.
  int subgraphs = 0;     ///< How many were compared, if the whole model was not.
  bool whole = false;
  bool partial = false;  ///< Some of the changes could not be compared.
  /// Where they differ by no more than the original's own floats round: how far that takes it, as a share of the range.
  std::optional<double> noise;
  std::string failure;  ///< Where they differ by more than rounding; empty if nowhere.
};

/// Each whole, by the original model's names.
using GivenInputs = std::map<std::string, Patch>;

/// Runs both models, on `given` or else on `assumed` and seeded random inputs. Nothing if weights are absent, if some
/// of the model cannot be computed, or if no inputs are given and it would be slow. Throws BadInput if the given inputs
/// do not run.
[[nodiscard]] std::optional<Comparison> compare_models(const hexfit::Model& original, const hexfit::Model& result,
                                                       const Network& network, const GivenInputs& given,
                                                       const GivenInputs& assumed);

/// Compares one of each kind of subgraph that the network's `history` replaced with what replaced it, on random inputs,
/// and on random weights where those are absent or large.
[[nodiscard]] Comparison compare_subgraphs(const Network& network);

}  // namespace hexfit::rewrite
