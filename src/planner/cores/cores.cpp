#include "planner/cores/cores.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/interrupt.h"
#include "plan/cores.h"
#include "plan/sizes.h"
#include "planner/cores/core_axes.h"

namespace hexfit {
namespace {

template <typename Visit>
void for_each_buffer(const Workload& workload, std::size_t step, Visit&& visit) {
  for (const std::int32_t buffer : workload.reads[step]) visit(buffer);
  for (const std::int32_t buffer : workload.creates[step]) visit(buffer);
}

CoreAssignment resized(const Schedule& schedule, const UnitPrices& prices, const Workload& whole) {
  const std::int64_t block = schedule.machine.target.chip.block.bytes;
  CoreAssignment assignment{schedule.tilings, {.buffers = whole.buffers, .reads = whole.reads}};
  std::vector<Buffer>& buffers = assignment.workload.buffers;
  std::vector<bool> done(buffers.size());
  std::vector<std::int32_t> created;
  for (std::size_t step = 0; step < whole.tasks(); ++step) {
    for_each_buffer(whole, step, [&](std::int32_t id) {
      Buffer& buffer = buffers[id];
      if (done[id] || buffer.origin == Origin::kScratch) return;
      done[id] = true;
      buffer.size = held_size(schedule, buffer.ref);
      if (buffer.ref.kind != BufferKind::kTile) buffer.moved = buffer_size(schedule, buffer.ref);
    });
    created.assign(whole.creates[step].begin(), whole.creates[step].end());
    std::erase_if(created, [&](std::int32_t id) { return buffers[id].origin == Origin::kScratch; });
    const Exchange exchange = task_exchange(schedule, schedule.steps[step]);
    if (exchange.scratch > 0) {
      created.push_back(static_cast<std::int32_t>(buffers.size()));
      buffers.push_back({{schedule.steps[step].kernel, BufferKind::kScratch, static_cast<std::int32_t>(step)},
                         Origin::kScratch,
                         round_up(exchange.scratch, block)});
    }
    assignment.workload.creates.add(created);
    const Task& task = schedule.steps[step];
    assignment.compute_ms += compute_ms(schedule, prices, task.kernel, core_slice(schedule, task, 0));
    assignment.inter_core += exchange.bytes;
  }
  return assignment;
}

std::vector<std::size_t> oversized_steps(const Workload& workload, Bytes capacity) {
  std::vector<std::size_t> steps;
  for (std::size_t step = 0; step < workload.tasks(); ++step) {
    std::int64_t need = 0;
    for_each_buffer(workload, step, [&](std::int32_t id) { need += workload.buffers[id].size; });
    if (need > capacity.count()) steps.push_back(step);
  }
  return steps;
}

struct UseSpan {
  std::size_t first = 0;
  std::size_t last = 0;
  std::int64_t uses = 0;
};

std::vector<UseSpan> lives_of(const Workload& workload) {
  std::vector<UseSpan> lives(workload.buffers.size());
  for (std::size_t step = 0; step < workload.tasks(); ++step) {
    for_each_buffer(workload, step, [&](std::int32_t id) {
      if (lives[id].uses++ == 0) lives[id].first = step;
      lives[id].last = step;
    });
  }
  return lives;
}

/// For each step, how many of those before it would hold more than `capacity` if nothing left VTCM early.
std::vector<std::int32_t> overfull_before(const Workload& workload, const std::vector<UseSpan>& lives, Bytes capacity) {
  std::vector<std::int64_t> change(workload.tasks() + 1);
  for (std::size_t id = 0; id < lives.size(); ++id) {
    if (lives[id].uses == 0) continue;
    change[lives[id].first] += workload.buffers[id].size;
    change[lives[id].last + 1] -= workload.buffers[id].size;
  }
  std::vector<std::int32_t> counts{0};
  std::int64_t held = 0;
  for (std::size_t step = 0; step < workload.tasks(); ++step) {
    held += change[step];
    counts.push_back(counts.back() + (held > capacity.count() ? 1 : 0));
  }
  return counts;
}

class SpreadSearch {
 public:
  SpreadSearch(Schedule schedule, const Workload& workload, Bytes capacity)
      : schedule_(std::move(schedule)),
        workload_(workload),
        capacity_(capacity),
        prices_(prices_of(schedule_.machine.target)),
        choice_(schedule_),
        charges_{std::vector<double>(schedule_.graph.size()), std::vector<double>(schedule_.graph.size())} {}

  std::vector<CoreAssignment> run() {
    constexpr int kMostAssignments = 4;
    std::vector<CoreAssignment> assignments;
    while (assignments.size() < kMostAssignments) {
      std::optional<CoreAssignment> assignment = fitting_assignment();
      if (!assignment) break;
      assignments.push_back(std::move(*assignment));
      if (!charge_for_copies(assignments.back().workload)) break;
    }
    return assignments;
  }

 private:
  /// Makes space dearer to each kernel that has a task too large, until none has.
  std::optional<CoreAssignment> fitting_assignment() {
    constexpr int kMostRaises = 4;
    constexpr double kRaise = 16;
    for (int raises = 0;; ++raises) {
      throw_if_interrupted();
      choice_.choose(charges_, schedule_.tilings);
      CoreAssignment assignment = resized(schedule_, prices_, workload_);
      const std::vector<std::size_t> steps = oversized_steps(assignment.workload, capacity_);
      if (steps.empty()) return assignment;
      if (raises == kMostRaises) return with_copies_at(steps);
      std::set<TensorId> kernels;
      for (const std::size_t step : steps) kernels.insert(schedule_.steps[step].kernel);
      for (const TensorId kernel : kernels) {
        double& charge = charges_.byte[index(kernel)];
        const auto tasks = static_cast<double>(schedule_.tilings[index(kernel)].tasks.cells());
        charge = charge == 0 ? tasks * prices_[Term::kDdrByte] : charge * kRaise;
      }
    }
  }

  /// The last resort. A task whose tiles are all whole on every core stages nothing, so it needs no more than it
  /// would on one core.
  std::optional<CoreAssignment> with_copies_at(std::vector<std::size_t> steps) {
    while (true) {
      bool changed = false;
      for (const std::size_t step : steps) {
        for_each_buffer(workload_, step, [&](std::int32_t id) {
          const BufferRef& buffer = workload_.buffers[id].ref;
          if (buffer.kind == BufferKind::kTile)
            changed |= std::exchange(schedule_.tilings[index(buffer.tensor)].stripe_axis, -1) >= 0;
        });
      }
      if (!changed) return std::nullopt;
      CoreAssignment assignment = resized(schedule_, prices_, workload_);
      steps = oversized_steps(assignment.workload, capacity_);
      if (steps.empty()) return assignment;
    }
  }

  /// A copy on every core that lives through an overfull step is evicted between its uses, or evicts others. This
  /// adds an estimate of that traffic to its tensor's charge, and says whether there was any.
  bool charge_for_copies(const Workload& workload) {
    const std::vector<UseSpan> lives = lives_of(workload);
    const std::vector<std::int32_t> overfull = overfull_before(workload, lives, capacity_);
    std::vector<double> added(schedule_.graph.size());
    for (std::size_t id = 0; id < lives.size(); ++id) {
      const Buffer& buffer = workload.buffers[id];
      const auto [first, last, uses] = lives[id];
      if (uses == 0 || buffer.ref.kind != BufferKind::kTile || overfull[last + 1] == overfull[first]) continue;
      const std::int64_t evictions = std::min<std::int64_t>(uses, 2 * std::int64_t{schedule_.machine.cores});
      added[index(buffer.ref.tensor)] += static_cast<double>(buffer.moved * evictions) * prices_[Term::kDdrByte];
    }
    bool any = false;
    for (std::size_t id = 0; id < added.size(); ++id) {
      if (added[id] == 0) continue;
      charges_.copy[id] = 2 * charges_.copy[id] + added[id];
      any = any || schedule_.tilings[id].stripe_axis < 0;
    }
    return any;
  }

  Schedule schedule_;
  const Workload& workload_;
  Bytes capacity_;
  UnitPrices prices_;
  AxisChoice choice_;
  SpaceCharges charges_;
};

}  // namespace

std::vector<CoreAssignment> assign_cores(Schedule schedule, const Workload& workload, Bytes capacity) {
  return SpreadSearch(std::move(schedule), workload, capacity).run();
}

}  // namespace hexfit
