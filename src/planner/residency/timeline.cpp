#include "planner/residency/timeline.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/interrupt.h"

namespace hexfit::placing {
namespace {

bool can_arrive_early(const Buffer& buffer) {
  return buffer.origin != Origin::kRows && buffer.origin != Origin::kScratch;
}

bool starts_in_ddr(const Buffer& buffer) { return buffer.origin == Origin::kWeight || buffer.origin == Origin::kInput; }

/// A buffer's traffic follows from how many spans it has.
struct TrafficCount {
  explicit TrafficCount(const Workload& workload) : buffers(workload.buffers), spans(buffers.size()) {}

  void add_span(std::int32_t id) {
    const Buffer& buffer = buffers[id];
    if (++spans[id] == 1) {
      if (buffer.origin == Origin::kWeight || buffer.origin == Origin::kRows) traffic.weights += buffer.moved;
      if (buffer.origin == Origin::kInput) traffic.inputs += buffer.moved;
      if (buffer.origin == Origin::kOutput) traffic.outputs += buffer.moved;
    } else if (eviction_cost(buffer).spills) {
      traffic.fill += buffer.moved;
      if (buffer.origin == Origin::kAccumulator || spans[id] == 2) traffic.spill += buffer.moved;
    } else {
      traffic.reread += buffer.moved;
    }
  }

  const std::vector<Buffer>& buffers;
  std::vector<std::int32_t> spans;
  Traffic traffic;
};

}  // namespace

EvictionCost eviction_cost(const Buffer& buffer) {
  if (buffer.origin == Origin::kComputed) return {buffer.moved, buffer.moved, true};
  if (buffer.origin == Origin::kAccumulator) return {2 * buffer.moved, 0, true};
  return {buffer.moved, 0, false};
}

Timeline make_timeline(const Workload& workload, Bytes capacity) {
  const auto steps = static_cast<std::int32_t>(workload.tasks());
  Timeline timeline;
  std::vector<std::int32_t> life(workload.buffers.size(), -1);

  // Holds a buffer at a step, and returns its size unless the step held it already.
  const auto hold = [&](std::int32_t buffer, std::int32_t step) -> std::int64_t {
    const std::int64_t size = workload.buffers[buffer].size;
    if (life[buffer] < 0) {
      life[buffer] = static_cast<std::int32_t>(timeline.lives.size());
      timeline.lives.push_back({buffer, step, step, size});
      return size;
    }
    std::int32_t& last = timeline.lives[life[buffer]].last;
    if (last == step) return 0;
    if (last + 1 < step) timeline.gaps.push_back({buffer, last + 1, step - 1});
    last = step;
    return size;
  };

  for (std::int32_t step = 0; step < steps; ++step) {
    throw_if_interrupted();
    std::int64_t needed = 0;
    for (const std::int32_t buffer : workload.reads[step]) needed += hold(buffer, step);
    for (const std::int32_t buffer : workload.creates[step]) needed += hold(buffer, step);
    if (step + 1 == steps) break;

    const auto next = workload.reads[step + 1];
    for (const std::int32_t buffer : next) {
      const bool held = life[buffer] >= 0 && timeline.lives[life[buffer]].last == step;
      if (!held && can_arrive_early(workload.buffers[buffer])) needed += workload.buffers[buffer].size;
    }
    if (needed > capacity.count()) continue;
    for (const std::int32_t buffer : next) {
      const Buffer& operand = workload.buffers[buffer];
      if (life[buffer] < 0 ? starts_in_ddr(operand) : can_arrive_early(operand)) hold(buffer, step);
    }
  }
  timeline.load = load_of(timeline.lives, steps);
  return timeline;
}

std::int64_t peak_without_eviction(const Workload& workload) {
  return peak_of(make_timeline(workload, Bytes{std::numeric_limits<std::int64_t>::max()}).lives, workload.tasks());
}

std::vector<Span> resident_spans(const Workload& workload, const Timeline& timeline, const Evicted& evicted) {
  std::vector<Span> spans = timeline.lives;
  std::vector<std::size_t> latest(workload.buffers.size());
  for (std::size_t i = 0; i < spans.size(); ++i) latest[spans[i].buffer] = i;
  for (std::size_t i = 0; i < timeline.gaps.size(); ++i) {
    throw_if_interrupted();
    if (!evicted[i]) continue;
    const Gap& gap = timeline.gaps[i];
    Span rest = spans[latest[gap.buffer]];
    rest.first = gap.last + 1;
    spans[latest[gap.buffer]].last = gap.first - 1;
    latest[gap.buffer] = spans.size();
    spans.push_back(rest);
  }
  std::inplace_merge(spans.begin(), spans.begin() + std::ssize(timeline.lives), spans.end(),
                     [](const Span& a, const Span& b) { return a.first < b.first; });
  return spans;
}

Traffic count_traffic(const Workload& workload, const Timeline& timeline, const Evicted& evicted) {
  TrafficCount count(workload);
  for (const Span& life : timeline.lives) count.add_span(life.buffer);
  for (std::size_t i = 0; i < timeline.gaps.size(); ++i) {
    if (evicted[i]) count.add_span(timeline.gaps[i].buffer);
  }
  return count.traffic;
}

Traffic count_traffic(const Workload& workload, const std::vector<Span>& spans) {
  TrafficCount count(workload);
  for (const Span& span : spans) count.add_span(span.buffer);
  return count.traffic;
}

std::int64_t peak_of(const std::vector<Span>& spans, std::size_t steps) {
  return steps == 0 ? 0 : std::ranges::max(load_of(spans, steps));
}

std::vector<std::int64_t> load_of(const std::vector<Span>& spans, std::size_t steps) {
  std::vector<std::int64_t> load(steps + 1);
  for (const Span& span : spans) {
    load[span.first] += span.size;
    load[span.last + 1] -= span.size;
  }
  std::partial_sum(load.begin(), load.end(), load.begin());
  load.pop_back();
  return load;
}

}  // namespace hexfit::placing
