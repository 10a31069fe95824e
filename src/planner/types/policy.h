// How a plan is searched for. Our best plan and the forecast of the vendor's are two values of this.
#pragma once

#include <cstdint>
#include <string>

namespace hexfit {

enum class Effort : std::uint8_t { kQuick, kNormal, kMax };

enum class Partitioner : std::uint8_t { kAuto, kDynamicProgramming, kMinCut };
enum class Orderer : std::uint8_t { kAuto, kPriorityBfs, kOnDemand };
enum class Placer : std::uint8_t { kAuto, kBacktrack, kMilp, kPacker, kSweep };

/// For each stage, one method, or the best of those that can win.
struct Methods {
  Partitioner partitioner = Partitioner::kAuto;
  Orderer orderer = Orderer::kAuto;
  Placer placer = Placer::kAuto;
};

struct Policy {
  Effort effort = Effort::kNormal;
  int threads = 0;       ///< 0 for all. The plan does not depend on it.
  std::string dump_mps;  ///< A folder for the problems given to HiGHS.
  Methods methods;

  double usable_share = 1;  ///< Of the VTCM budget.
  double headroom = 0;      ///< The share of that which evictions leave free, so that fewer buffers must move on chip.

  bool fuse_chains = true;     ///< Elementwise operators whose results feed only one such step join it.
  bool fuse_epilogues = true;  ///< An elementwise step joins the producer that only it reads.
  bool fuse_residuals = true;  ///< Even where that step reads a second computed tensor.
  bool free_views = true;      ///< Otherwise every reshape, transpose and slice that is more than a renaming is a copy.
  bool free_concat = true;
  double most_padding = 2;   ///< A tensor that blocks would enlarge by more than this factor is repacked flat.
  bool exact_folds = false;  ///< A token axis folds over height and width only into two whole factors.

  bool search = true;       ///< Otherwise one partition, Priority BFS and furthest-next-use eviction.
  int longest_region = 48;  ///< In kernels; 1 runs layer by layer.
  double region_share = 1;  ///< Of the room, what regions count on. The rest can hold reads that start early.
  int region_loops = 2;     ///< Axes along which a region of several kernels may be cut.
  double largest_task = 1;  ///< The share of VTCM above which a task's operands are cut further, where they can be.
  double fineness = 1;      ///< Divides the most that one task should take from DDR.
  std::int64_t task_charge = 2048;  ///< The bytes of traffic that one more task must save.
  double prefetch_share = 1;        ///< Of the budget: the most that may hold reads which start early.
};

}  // namespace hexfit
