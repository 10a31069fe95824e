// Which tensors are alive across the cuts of a sequence of kernels.
#pragma once

#include <vector>

#include "planner/partition/cost_at_cut.h"
#include "planner/partition/sequence.h"

namespace hexfit {

/// Covers computed tensors, and inputs from their first reader on. Weights are left out.
class Lifetimes {
 public:
  Lifetimes(const Graph& graph, const std::vector<Kernel>& kernels, const Sequence& sequence);

  /// For the regions of 1 to `length` kernels that end at position `sink`.
  [[nodiscard]] std::vector<LiveBytes> live_bytes(int sink, int length) const;

 private:
  struct Lifetime {
    double bytes = 0;
    int born = -1;
    int last = -1;
  };
  struct Touch {
    std::size_t tensor = 0;
    int next = -1;  ///< The position of its next reader.
  };

  std::vector<Lifetime> lives_;              ///< For each tensor.
  std::vector<std::vector<Touch>> touches_;  ///< For each position: what it writes and reads.
  std::vector<double> alive_;                ///< For the cut before each position, and the end.
};

}  // namespace hexfit
