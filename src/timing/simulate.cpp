#include "timing/simulate.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <utility>

#include "base/ranges.h"

namespace hexfit {
namespace {

/// A moment is named by the activity that ends at it, so that every start remembers its cause.
using Moment = std::int32_t;

class Simulator {
 public:
  Simulator(const TimingInput& input, const UnitPrices& prices)
      : input_(input), waiting_(input.steps.size() + 1, 0), arrived_(input.steps.size() + 1, 0) {
    busy_ = mapped(input.demands, [&](const UnitCounts& demand) { return price(demand, prices); });
    for (const TimedTransfer& timed : input.reads) ++waiting_[timed.wait];
    for (const TimedTransfer& timed : input.others) ++waiting_[timed.wait];
    activities_.reserve(3 * (input.steps.size() + input.reads.size() + input.others.size()) + 1);
    activities_.push_back({.end = prices[Term::kCall]});
    after_steps_.push_back(0);
  }

  Playback run() && {
    const auto count = static_cast<std::int32_t>(input_.steps.size());
    for (std::int32_t step = 0; step < count; ++step) {
      const Activity task{.demand = input_.steps[step], .step = step};
      Moment now = operands_ready(step);
      for (const Resource stage : {Resource::kLink, Resource::kControl, Resource::kMatrix, Resource::kVector}) {
        now = hold({stage}, task, now);
      }
      after_steps_.push_back(now);
    }
    const Moment end = operands_ready(count);
    return {std::move(activities_), end};
  }

 private:
  [[nodiscard]] double time(Moment moment) const { return activities_[moment].end; }
  [[nodiscard]] Moment later(Moment a, Moment b) const { return time(b) > time(a) ? b : a; }

  /// Takes each resource as soon as it is free, and returns when the last is done.
  Moment hold(std::initializer_list<Resource> resources, Activity activity, Moment ready) {
    Moment done = ready;
    for (const Resource resource : resources) {
      const double duration = busy_[activity.demand][resource];
      if (duration == 0) continue;
      Moment& free = free_[static_cast<int>(resource)];
      activity.resource = resource;
      activity.cause = later(ready, free);
      activity.start = time(activity.cause);
      activity.end = activity.start + duration;
      free = static_cast<Moment>(activities_.size());
      activities_.push_back(activity);
      done = later(done, free);
    }
    return done;
  }

  /// Transfers are played only when a step needs them. By then every rival that could go first has been released.
  Moment operands_ready(std::int32_t step) {
    while (waiting_[step] > 0) {
      const TimedTransfer& timed = other_goes_first(step) ? input_.others[next_other_++] : input_.reads[next_read_++];
      const Activity activity{.demand = timed.demand, .step = timed.wait, .transfer = timed.transfer};
      transfers_done_ = hold({Resource::kDdr, Resource::kDma, Resource::kLink}, activity, start_of(timed));
      arrived_[timed.wait] = transfers_done_;
      --waiting_[timed.wait];
    }
    return later(after_steps_[step], arrived_[step]);
  }

  [[nodiscard]] Moment start_of(const TimedTransfer& timed) const {
    return later(transfers_done_, after_steps_[timed.release]);
  }

  [[nodiscard]] bool other_goes_first(std::int32_t step) const {
    if (next_read_ == input_.reads.size() || input_.reads[next_read_].release > step) return true;
    if (next_other_ == input_.others.size() || input_.others[next_other_].release > step) return false;
    const TimedTransfer& read = input_.reads[next_read_];
    const TimedTransfer& other = input_.others[next_other_];
    return std::pair(time(start_of(other)), other.wait) <= std::pair(time(start_of(read)), read.wait);
  }

  const TimingInput& input_;
  std::vector<Busy> busy_;
  std::vector<Activity> activities_;
  std::vector<std::int32_t> waiting_;  ///< For each step, the transfers that it still waits for.
  std::vector<Moment> arrived_;        ///< And when the last of the others came.
  std::vector<Moment> after_steps_;    ///< When 0, 1, 2... steps had run.
  std::array<Moment, kResources> free_{};
  Moment transfers_done_ = 0;
  std::size_t next_read_ = 0;
  std::size_t next_other_ = 0;
};

}  // namespace

Playback simulate(const TimingInput& input, const UnitPrices& prices) { return Simulator(input, prices).run(); }

Latency latency_range(const Playback& playback) {
  const double call = playback.activities[0].end;
  Busy busy;
  double serial = call;
  double transfer_time = 0;  // A transfer holds DMA, DDR and the link together, so it counts once.
  for (std::size_t i = 1; i < playback.activities.size(); ++i) {
    const Activity& activity = playback.activities[i];
    const double duration = activity.end - activity.start;
    busy[activity.resource] += duration;
    if (activity.transfer < 0 || activity.transfer != playback.activities[i - 1].transfer) transfer_time = 0;
    serial += std::max(0.0, duration - transfer_time);
    transfer_time = std::max(transfer_time, duration);
  }
  // Sums in another order can differ in their last bit.
  const double expected = playback.duration();
  return {std::min(expected, call + std::ranges::max(busy.values)), expected, std::max(expected, serial)};
}

Latency with_margins(Latency latency, const Target& target) {
  // Tasks wait for each other, so no plan overlaps perfectly: the low end starts halfway there, as a ratio.
  latency.low = std::sqrt(latency.low * latency.expected) * target.speeds.low_margin;
  latency.high *= target.speeds.high_margin;
  return latency;
}

UnitCounts critical_demand(const TimingInput& input, const Playback& playback) {
  std::vector<std::array<std::int32_t, kResources>> uses(input.demands.size());
  for (std::int32_t at = playback.last; at > 0; at = playback.activities[at].cause) {
    ++uses[playback.activities[at].demand][static_cast<int>(playback.activities[at].resource)];
  }
  UnitCounts total;
  total[Term::kCall] = 1;
  for (int i = 0; i < kTerms; ++i) {
    const auto resource = static_cast<int>(resource_of(static_cast<Term>(i)));
    for (std::size_t d = 0; d < uses.size(); ++d) total.values[i] += uses[d][resource] * input.demands[d].values[i];
  }
  return total;
}

}  // namespace hexfit
