// The fused regions that could end at each kernel of a sequence, with what each would ask of VTCM.
#pragma once

#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "planner/partition/nests.h"
#include "planner/partition/sequence.h"
#include "planner/types/policy.h"

namespace hexfit {

/// Where layers repeat, so do the stretches of kernels before a sink, and their regions are worked out once.
class FusedRegions {
 public:
  /// Is given a region of `size` kernels, and returns whether longer ones under the same nest are still of interest.
  using Visit = std::function<bool(const FusedNest& nest, int size, const RegionDemand& demand)>;

  FusedRegions(const Graph& graph, const std::vector<Kernel>& kernels, const Sequence& sequence, double assumed_room,
               const Policy& policy);

  /// Nest by nest, the regions of `depth` loops that end at position `sink`, shortest first. A nest may name a kernel
  /// equal to the sink. Sinks are asked for in rising order.
  void for_each(int sink, int depth, const Visit& visit);

 private:
  struct NestDemands {
    FusedNest nest;
    std::vector<RegionDemand> demands;  ///< For 2 kernels, 3 and so on.
  };
  /// The positions that have the same kernels before them, wired in the same way.
  struct Stretch {
    int count = 0;
    int last = 0;
  };

  void work_out(int sink, int depth, const Visit& visit);
  [[nodiscard]] const Kernel& at(int position) const { return kernels_[sequence_[position]]; }

  const std::vector<Kernel>& kernels_;
  const Sequence& sequence_;
  double assumed_room_;
  int longest_;
  int longest_streaming_;  ///< Of the regions whose reused data is far too large to stay.
  DemandModel model_;
  std::vector<Stretch> stretches_;
  std::vector<int> stretch_of_;                                    ///< For each position.
  std::map<std::pair<int, int>, std::vector<NestDemands>> known_;  ///< By stretch and depth.
};

}  // namespace hexfit
