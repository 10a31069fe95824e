// What the structure of a graph says about the sizes of its values, with no weights and no samples.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "ir/model.h"
#include "qualcomm/support/runtime_graph.h"

namespace hexfit::quantize {

/// Beside values of this size, 8 bits leave probabilities about 30 codes.
inline constexpr double kLargeSize = 8;

struct Range {
  double size = 1;  ///< A layer's result counts as 1, and constants scale it from there.
  bool bounded = false;
  bool has_probabilities = false;
  bool has_others = true;

  [[nodiscard]] bool is_probability() const { return has_probabilities && !has_others; }
};

/// Whether each result holds only elements of the first operand, or for a Concat of any.
[[nodiscard]] bool passes_values_on(const support::Node& node);

class Ranges {
 public:
  explicit Ranges(const support::RuntimeGraph& graph);

  [[nodiscard]] Range of(const support::Edge* edge) const;
  /// Whether it is a Concat of probabilities with values that are large, or that come out of the model at any size.
  [[nodiscard]] bool joins_unlike(const support::Node& node) const;

 private:
  [[nodiscard]] Range result_of(const support::Node& node) const;

  std::unordered_map<const support::Edge*, Range> ranges_;
};

struct UnlikeJoin {
  std::string result;
  std::vector<bool> probabilities;  ///< For each part.
};

[[nodiscard]] std::vector<UnlikeJoin> unlike_joins(const Model& model);

}  // namespace hexfit::quantize
