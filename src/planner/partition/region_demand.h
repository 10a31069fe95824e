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
struct Demand {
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
  /// Adds the kernel that runs before the present members, with tiles of about `grain` bytes. Gives nothing, and
  /// spoils the region, if it can neither feed a member piece by piece nor run beside them.
  [[nodiscard]] std::optional<Member> extend(const Kernel& kernel, double grain);
  [[nodiscard]] const Demand& demand() const { return demand_; }

 private:
  /// A tensor under one loop, in units of the axis that follows the loop. Positions are relative to the sink's.
  struct Along {
    int axis = -1;
    double extent = 1;
    double block = 1;
    double fresh = 0;  ///< What one pass reads for the first time.
    double step = 0;   ///< What is written or loaded at once.
    double ahead = 0;  ///< The furthest and the earliest that its readers need.
    double behind = 0;
    double duty = 1;
    double passes = 1;
    TensorId leader{};
    bool skipped = false;  ///< The loop neither cuts it nor reads it again.

    [[nodiscard]] double share(double length) const;
  };

  struct Price {
    double tile = 0;
    double window = 0;
    double pinned = 0;
    std::array<Reuse, kMaxLoops> reuse{};
  };

  /// A tensor that members read.
  struct Use {
    TensorId tensor{};
    double bytes = 0;
    std::array<Along, kMaxLoops> along{};
    Price price;
  };

  enum class Source : std::uint8_t { kDdr, kEarlierRegion, kMember, kAccumulator };
  using Leads = std::array<double, kMaxLoops>;

  [[nodiscard]] Price price(const Use& use, Source source) const;
  [[nodiscard]] Use use_of(const Kernel& kernel, const Member& member, const Leads& leads, const Access& access) const;
  void merge(Use& use, const Use& other) const;
  void book(const Price& price, Source source, double sign);
  void add_driver(const Kernel& kernel, const Member& member);
  [[nodiscard]] std::optional<Member> beside(const Kernel& kernel) const;
  void add_task(const Kernel& kernel, const Member& member, const Leads& leads, const Price& own);

  const Graph& graph_;
  std::vector<int> slots_;  ///< For each tensor, its place in `uses_`.
  std::vector<Use> uses_;
  int depth_ = 0;
  Leads passes_{};
  double windows_ = 0;
  double open_tiles_ = 0;  ///< Of computed tensors that no member writes.
  double open_windows_ = 0;
  double busiest_ = 0;  ///< The most tiles in flight at any member.
  double stream_ = 0;   ///< The largest piece that a pass takes anew from DDR.
  Demand demand_;
};

/// The step along `axis` that keeps a kernel's tiles within `grain` bytes, when other loops leave `share` of it.
[[nodiscard]] std::int64_t step_for_grain(const DomainAxis& axis, double share, double grain);

}  // namespace hexfit
