#include "pack/pack.h"

#include <fmt/format.h>

#include <algorithm>
#include <queue>
#include <utility>

#include "base/error.h"
#include "pack/conflict.h"
#include "pack/method.h"
#include "pack/placed_pieces.h"
#include "pack/portfolio.h"
#include "pack/reduce.h"

namespace hexfit::pack {
namespace {

void check_gaps(const Buffer& buffer) {
  std::vector<Gap> gaps = buffer.gaps;
  std::ranges::sort(gaps, {}, [](const Gap& gap) { return std::pair(gap.lower, gap.upper); });
  std::int64_t time = buffer.lower;
  for (const Gap& gap : gaps) {
    if (gap.lower < time || gap.upper < gap.lower || gap.upper > buffer.upper) {
      throw BadInput(fmt::format("the gap [{}, {}) is reversed, overlaps another or leaves the lifetime [{}, {})",
                                 gap.lower, gap.upper, buffer.lower, buffer.upper));
    }
    if (gap.window_lower < 0 || gap.window_upper < gap.window_lower || gap.window_upper > buffer.size) {
      throw BadInput(fmt::format("the window {}:{} is reversed or leaves the buffer's {} bytes", gap.window_lower,
                                 gap.window_upper, buffer.size));
    }
    time = gap.upper;
  }
}

void check_input(std::span<const Buffer> buffers, const Options& options) {
  if (options.capacity.value_or(0) < 0) throw BadInput(fmt::format("the capacity {} is negative", *options.capacity));
  if (options.steps < 0) throw BadInput(fmt::format("the budget of {} steps is negative", options.steps));
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    with_context([&] { return fmt::format("buffer {}", index); }, [&] { check_buffer(buffers[index]); });
  }
}

// Packs the parts, always working on the one that is highest. Heights are in the reduction's units.
class Packer {
 public:
  Packer(std::span<const Buffer> buffers, const Options& options, const Deadline& deadline)
      : buffers_(buffers),
        options_(options),
        deadline_(deadline),
        reduction_(reduce(buffers)),
        capacity_(std::min(options.capacity.value_or(INT64_MAX) / reduction_.unit, kUnbounded)),
        minimize_(options.minimize || !options.capacity),
        lower_bound_(reduction_.height) {
    for (const Part& part : reduction_.parts) {
      progress_.push_back({.lower_bound = part.problem.lower_bound});
      lower_bound_ = std::max(lower_bound_, part.base + part.problem.lower_bound);
    }
  }

  Result run() {
    Result result{.status = Status::kImpossible, .max_load = in_bytes(reduction_.max_load)};
    if (lower_bound_ <= capacity_ && pins_are_sound()) {
      lay_out_greedily();
      improve();
      if (lower_bound_ <= capacity_) collect(result);
    }
    result.lower_bound = in_bytes(lower_bound_);
    result.steps = steps_;
    return result;
  }

 private:
  [[nodiscard]] std::int64_t in_bytes(std::int64_t units) const {
    if (units > INT64_MAX / reduction_.unit) {
      throw BadInput("the sizes are too large: the height overflows 64 bits", "give them in a larger unit than bytes");
    }
    return units * reduction_.unit;
  }

  [[nodiscard]] bool pins_are_sound() const {
    const auto aligned = [](const Buffer& buffer) { return !buffer.pin || *buffer.pin % buffer.alignment == 0; };
    const auto apart = [](const Part& part) { return !part.problem.has_pins || !pins_collide(part.problem); };
    return std::ranges::all_of(buffers_, aligned) && std::ranges::all_of(reduction_.parts, apart);
  }

  /// No part gains from being lower than this.
  [[nodiscard]] std::int64_t goal() const { return minimize_ ? lower_bound_ : capacity_; }
  [[nodiscard]] std::int64_t height(std::size_t part) const {
    return reduction_.parts[part].base + progress_[part].best.height;
  }

  void lay_out_greedily() {
    for (std::size_t part = 0; part < progress_.size(); ++part) {
      Outcome outcome = make_greedy(reduction_.parts[part].problem, 0)
                            ->run({.target = kUnbounded, .steps = 1, .best = {}, .deadline = deadline_});
      progress_[part].best = std::move(outcome.packing);
      steps_ += outcome.steps;
    }
  }

  // With no limit at all, a search that cannot prove anything must still end.
  [[nodiscard]] std::int64_t steps_left(const Portfolio& portfolio) const {
    if (options_.steps > 0) return options_.steps - steps_;
    return portfolio.complete() || options_.timeout ? INT64_MAX : 8 * kDefaultSteps - steps_;
  }

  void improve() {
    std::priority_queue<std::pair<std::int64_t, std::size_t>> highest;
    for (std::size_t part = 0; part < progress_.size(); ++part) highest.emplace(height(part), part);
    while (!highest.empty() && highest.top().first > goal()) {
      const std::size_t part = highest.top().second;
      highest.pop();
      if (!lower(part, minimize_ && !highest.empty() ? highest.top().first - 1 : 0)) return;
      highest.emplace(height(part), part);
    }
  }

  // Searches until the part is at the goal or at `enough`. Returns false if the whole search is over.
  bool lower(std::size_t part, std::int64_t enough) {
    const std::int64_t base = reduction_.parts[part].base;
    Portfolio portfolio(reduction_.parts[part].problem, options_, deadline_);
    while (height(part) > std::max(goal(), enough)) {
      // Less than a pass over the part is of no use to any method.
      const bool spent = steps_left(portfolio) < reduction_.parts[part].problem.count();
      if (lower_bound_ > capacity_ || spent || deadline_.passed()) return false;
      const Targets targets{goal() - base, std::min(height(part) - 1, capacity_) - base};
      steps_ += portfolio.run_round(progress_[part], targets, steps_left(portfolio));
      lower_bound_ = std::max(lower_bound_, base + progress_[part].lower_bound);
    }
    return true;
  }

  void collect(Result& result) {
    std::int64_t top = reduction_.height;
    result.offsets = std::move(reduction_.offsets);
    for (std::size_t index = 0; index < progress_.size(); ++index) {
      const Part& part = reduction_.parts[index];
      top = std::max(top, height(index));
      for (int item = 0; item < part.problem.count(); ++item) {
        result.offsets[part.buffers[item]] = part.base + progress_[index].best.of_item[item];
      }
    }
    result.status = top <= capacity_ || !options_.capacity ? Status::kPacked : Status::kOutOfBudget;
    result.height = in_bytes(top);
    for (std::size_t index = 0; index < buffers_.size(); ++index) {
      result.offsets[index] = buffers_[index].pin.value_or(result.offsets[index] * reduction_.unit);
    }
  }

  std::span<const Buffer> buffers_;
  const Options& options_;
  const Deadline& deadline_;
  Reduction reduction_;
  std::int64_t capacity_;
  bool minimize_;
  std::int64_t lower_bound_;
  std::vector<Progress> progress_;
  std::int64_t steps_ = 0;
};

}  // namespace

void check_buffer(const Buffer& buffer) {
  if (buffer.upper < buffer.lower) {
    throw BadInput(fmt::format("the lifetime [{}, {}) ends before it starts", buffer.lower, buffer.upper));
  }
  if (buffer.size < 0) throw BadInput(fmt::format("the size {} is negative", buffer.size));
  if (buffer.alignment < 1) {
    throw BadInput(fmt::format("the alignment {} is not positive", buffer.alignment), "give 1 for no alignment");
  }
  if (buffer.pin.value_or(0) < 0) throw BadInput(fmt::format("the pinned offset {} is negative", *buffer.pin));
  if (!buffer.gaps.empty()) check_gaps(buffer);
}

Result pack(std::span<const Buffer> buffers, const Options& options) {
  check_input(buffers, options);
  const Deadline deadline(options.timeout);
  Result result = Packer(buffers, options, deadline).run();
  if (result.status == Status::kImpossible && options.explain) {
    Options rest = options;
    rest.timeout = deadline.left();
    result.conflict = find_conflict(buffers, rest, result.steps);
  }
  return result;
}

}  // namespace hexfit::pack
