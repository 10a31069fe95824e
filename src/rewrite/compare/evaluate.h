// Computes boxes of a graph's outputs with the reference kernels, in doubles. It runs no pass, so two forms of a model
// stay two graphs, and it computes only what those boxes need.
#pragma once

#include <functional>

#include "ir/graph.h"

namespace hexfit::rewrite {

/// The values of a box of an input.
using InputValues = std::function<Patch(const hexfit::Tensor& input, const Box& box)>;

/// Is shown each tensor that is computed.
using Watcher = std::function<void(const Patch& values)>;

/// What an evaluation rounds.
enum class Rounded : std::uint8_t {
  kNothing,
  kCodes,   ///< Quantised activations.
  kFloats,  ///< Each float to its declared type, as a runtime does.
};

class Evaluation {
 public:
  /// `boxes` has one for each output of `graph`.
  Evaluation(const Graph& graph, std::vector<Box> boxes);

  /// In steps that each take about a nanosecond.
  [[nodiscard]] double cost() const { return cost_; }
  [[nodiscard]] bool has_weights() const { return has_weights_; }
  /// Throws BadInput for an index out of range, and under kFloats for an integer that a double cannot hold.
  [[nodiscard]] std::vector<Patch> run(const InputValues& inputs, Rounded what, const Watcher& watch = {}) const;

 private:
  const Graph& graph_;
  std::vector<Box> boxes_;
  std::vector<std::optional<Box>> needed_;  ///< Of each tensor.
  double cost_ = 0;
  bool has_weights_ = true;
};

/// A box of a patch that covers it.
[[nodiscard]] Patch cropped(const Patch& patch, const Box& box);

}  // namespace hexfit::rewrite
