// Where to cut a sequence of steps into parts that are graphs of their own.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace hexfit {

struct StepChain {
  /// Something that every part which uses it must hold.
  struct Item {
    std::int64_t bytes = 0;
    bool weight = false;  ///< Otherwise an input or an output.
  };
  struct Step {
    std::vector<int> items;
    // Of a cut just before this step:
    std::int64_t crossing_bytes = 0;
    double cost = 0;
    bool cuttable = true;
  };
  std::vector<Item> items;
  std::vector<Step> steps;
};

struct ChainPart {
  int first = 0;  ///< Steps `[first, last)`.
  int last = 0;
  std::int64_t weight_bytes = 0;
  std::int64_t bytes = 0;  ///< With its inputs and outputs, and what crosses its two cuts.
};

/// Nothing if no number of parts will do.
[[nodiscard]] std::optional<int> fewest_parts(const StepChain& chain, std::int64_t max_bytes);

/// Of the divisions that nearly minimise the largest part's weights, the one whose cuts cost least. Empty if there
/// is none into `parts` of at most `max_bytes`.
[[nodiscard]] std::vector<ChainPart> balanced_parts(const StepChain& chain, int parts, std::int64_t max_bytes);

}  // namespace hexfit
