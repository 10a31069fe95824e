// What a region asks of VTCM, worked out kernel by kernel from its sink backwards.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "planner/partition/kernels.h"
#include "planner/partition/region.h"

namespace hexfit {

/// Data that a later pass uses again. What finds no room is moved again, at a share of `cost`.
struct Reuse {
  double bytes = 0;
  double cost = 0;
  double inputs = 0;  ///< The part of `bytes` that earlier regions computed.
};

/// All in bytes.
struct RegionDemand {
  double fixed = 0;     ///< Tiles in flight, rolling windows, scratch and prefetch.
  double pinned = 0;    ///< The most reused data that one task needs: room for it is not optional.
  double inputs = 0;    ///< The part of `fixed` that earlier regions computed.
  double output = 0;    ///< The part of `fixed` that is the sink's output.
  double prefetch = 0;  ///< The part of `fixed` that waits for the next task.
  double arrival = 0;   ///< What the first task needs from DDR.
  double streamed = 0;  ///< The most that any task needs from DDR.
  double largest_task = 0;
  double refetched = 0;  ///< Rows fetched by index more than once.
  double tasks = 0;
  /// By the logarithm of the traffic that a byte of room saves. Class 0 saves less than keeping a computed tensor.
  std::array<Reuse, 8> reuse{};
  double reuse_bytes = 0;
};

class DemandModel {
 public:
  explicit DemandModel(const Graph& graph) : graph_(graph), slots_(graph.size(), -1) {}

  /// Starts a region of one kernel.
  void start(const Kernel& sink, const Member& member);
  /// Adds the kernel that runs before the present members, with tiles of about `tile_bytes`. Gives nothing, and
  /// invalidates the region, if it can neither feed a member piece by piece nor run beside them.
  [[nodiscard]] std::optional<Member> extend(const Kernel& kernel, double tile_bytes);
  [[nodiscard]] const RegionDemand& demand() const { return demand_; }

 private:
  /// The part of a tensor that a pass needs, as one loop slides it along one axis, here the rows. A 3x3 convolution
  /// whose pass computes rows 4 to 7 reads rows 3 to 8. The last pass left 3 and 4, and the others are fresh:
  ///
  ///   input row       2  3  4  5  6  7  8  9
  ///   last pass  ... =========
  ///   this pass         ==================       first_row_needed = -1, last_row_needed = +1
  ///   its output           ============          fresh = 4
  ///
  /// Both are offsets from the border between two passes, row 4. The rows between them, 3 and 4, stay in VTCM.
  struct SlidingWindow {
    int axis = -1;
    double extent = 1;
    double block = 1;
    double fresh = 0;            ///< What one pass reads for the first time.
    double step = 0;             ///< What is written or loaded at once.
    double last_row_needed = 0;  ///< Over all its readers.
    double first_row_needed = 0;
    double share_of_passes = 1;  ///< Those that read it at all.
    double passes = 1;
    TensorId leader{};
    bool skipped = false;  ///< The loop neither cuts it nor reads it again.

    [[nodiscard]] double share(double length) const;
  };

  /// The bytes of VTCM that one tensor takes.
  struct VtcmFootprint {
    double tile = 0;    ///< What one task reads or writes.
    double window = 0;  ///< The halo that stays for the next pass.
    double pinned = 0;  ///< What every task of the innermost loop reads again.
    std::array<Reuse, kMaxLoops> reuse{};
  };

  /// A tensor that members read.
  struct Use {
    TensorId tensor{};
    double bytes = 0;
    std::array<SlidingWindow, kMaxLoops> along{};
    VtcmFootprint footprint;
  };

  enum class Source : std::uint8_t { kDdr, kEarlierRegion, kMember, kAccumulator };
  /// For each loop, how far a member runs ahead of the sink.
  using Leads = std::array<double, kMaxLoops>;

  [[nodiscard]] VtcmFootprint footprint_of(const Use& use, Source source) const;
  [[nodiscard]] Use use_of(const Kernel& kernel, const Member& member, const Leads& leads, const Access& access) const;
  void merge(Use& use, const Use& other) const;
  void add(const VtcmFootprint& footprint, Source source) { accumulate(footprint, source, 1); }
  void remove(const VtcmFootprint& footprint, Source source) { accumulate(footprint, source, -1); }
  void accumulate(const VtcmFootprint& footprint, Source source, double sign);
  void add_driver(const Kernel& kernel, const Member& member);
  [[nodiscard]] std::optional<Member> beside(const Kernel& kernel) const;
  void add_task(const Kernel& kernel, const Member& member, const Leads& leads, const VtcmFootprint& own);

  const Graph& graph_;
  std::vector<int> slots_;  ///< For each tensor, its place in `uses_`.
  std::vector<Use> uses_;
  int depth_ = 0;
  std::array<double, kMaxLoops> passes_{};
  double windows_ = 0;
  double open_tiles_ = 0;  ///< Of computed tensors that no member writes.
  double open_windows_ = 0;
  double busiest_ = 0;  ///< The most tiles in flight at any member.
  double stream_ = 0;   ///< The largest piece that a pass takes anew from DDR.
  RegionDemand demand_;
};

/// The step along `axis` that keeps a kernel's tiles within `tile_bytes`, when other loops leave `share` of it.
[[nodiscard]] std::int64_t step_for_tile_bytes(const DomainAxis& axis, double share, double tile_bytes);

}  // namespace hexfit
