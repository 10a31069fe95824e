// Ways to do without on-chip moves: the packer on the spans around a fragmented step, and the full MILP, which may also
// evict.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "planner/address/full_milp.h"
#include "planner/address/sweep.h"

namespace hexfit::placing {

using Addresses = std::vector<std::int64_t>;

/// The packer's addresses, if it finds some in `steps`. `pins` are for the first spans.
[[nodiscard]] std::optional<Addresses> pack_spans(std::span<const Span> spans, const Addresses& pins,
                                                  const Memory& memory, std::int64_t steps);

struct DefragmentingBudget {
  std::int64_t repack_pairs = 0;  ///< Of a span and a pinned one, over all windows: the packer's time follows that.
  int milps = 0;
  std::size_t milp_pairs = 0;  ///< Of spans to keep apart, in each.
  int milp_nodes = 0;
};

class Defragmenter {
 public:
  Defragmenter(const Workload& workload, const Timeline& timeline, Evicted evicted, const Memory& memory,
               const DefragmentingBudget& budget, Solver& solver);

  /// On a small workload, looks for evictions that cost no more and can be packed. Returns their spans' addresses.
  [[nodiscard]] std::optional<Addresses> solve_whole();

  /// These two get the sweep past its fragmented step, or leave it as it is.
  [[nodiscard]] bool repack(AddressSweep& sweep);
  [[nodiscard]] bool solve_window(AddressSweep& sweep);

  [[nodiscard]] const Evicted& evicted() const { return evicted_; }

 private:
  [[nodiscard]] std::vector<std::size_t> add_gaps(AddressProblem& problem, const Evicted& evicted) const;
  [[nodiscard]] std::optional<AddressSolution> solve(const AddressProblem& problem, double gap);
  [[nodiscard]] std::pair<std::vector<Span>, Addresses> adopt(const AddressProblem& problem,
                                                              const AddressSolution& solution,
                                                              const std::vector<std::size_t>& gaps, std::size_t begin);

  const Workload& workload_;
  const Timeline& timeline_;
  Evicted evicted_;
  Memory memory_;
  DefragmentingBudget budget_;
  Solver& solver_;
  Traffic traffic_;             // As residency left it.
  std::int64_t allowance_ = 0;  // The traffic that may still be added.
};

}  // namespace hexfit::placing
