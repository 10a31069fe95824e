// The bound against the checker itself: every choice of what each step holds becomes a plan, which `check` judges.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "plan/check/check.h"
#include "planner/tile/tile.h"
#include "planner/workloads.h"

namespace hexfit::testing {
namespace {

constexpr std::int64_t kFloatsInBlock = kBlock / 4;

/// Reads all of its operands, and needs as much scratch as it is told to.
class Touch final : public Operator {
 public:
  Touch(std::vector<Dims> inputs, const Dims& shape, std::int64_t scratch)
      : Operator({"touch", {}, std::move(inputs)}), scratch_(scratch) {
    set_domain(shape);
  }
  Box footprint(int index, const Slice& /*slice*/) const override { return Box::whole(input(index)); }
  std::int64_t scratch_elements(const Slice& /*slice*/) const override { return scratch_; }
  Work work(const Slice& /*slice*/) const override { return {}; }
  void compute(std::span<const Patch>, const Slice&, std::span<double>, Patch&) const override {}

 private:
  std::int64_t scratch_;
};

/// A schedule in which every tensor is one tile, and every kernel one task. Sizes are in blocks.
struct TinySchedule : Schedule {
  TensorId weight(std::int64_t blocks) { return add({.role = Role::kWeight, .shape = {blocks * kFloatsInBlock}}); }

  TensorId task(const std::vector<TensorId>& reads, std::int64_t blocks, std::int64_t scratch = 0) {
    std::vector<Dims> shapes(reads.size());
    std::ranges::transform(reads, shapes.begin(), [&](TensorId id) { return graph[id].shape; });
    const Dims shape{blocks * kFloatsInBlock};
    const auto op = std::make_shared<Touch>(shapes, shape, scratch * kFloatsInBlock);
    steps.push_back({add({.shape = shape, .op = op, .inputs = {reads.begin(), reads.end()}})});
    return steps.back().kernel;
  }

  [[nodiscard]] Workload workload() const {
    Region all;
    for (const Task& step : steps) all.members.push_back({step.kernel});
    return list_tasks(graph, {all}, tilings, kBlock).workload;
  }

  TensorId add(Tensor tensor) {
    tilings.push_back({Grid::whole(tensor.shape), Grid::whole(tensor.shape)});
    return graph.add(std::move(tensor));
  }
};

/// Writes the plan in which each step holds a given set of buffers, packed from address 0. It shares nothing with
/// the planner's stages.
class HeldSets {
 public:
  HeldSets(const Workload& workload, const std::vector<unsigned>& held)
      : workload_(workload), held_(held), stay_(workload.buffers.size(), -1), in_ddr_(workload.buffers.size()) {
    for (std::int32_t step = 0; step <= std::ssize(held); ++step) {
      for (std::size_t id = 0; id < stay_.size(); ++id) {
        if (holds(step - 1, id)) send(id, step);
      }
      std::int64_t top = 0;
      for (const std::size_t id : oldest_first(step)) top += put(id, step, top);
      placement.peak_vtcm_bytes = std::max(placement.peak_vtcm_bytes, top);
    }
  }

  Placement placement;

 private:
  [[nodiscard]] bool holds(std::int32_t step, std::size_t id) const {
    return step >= 0 && step < std::ssize(held_) && (held_[step] >> id & 1) != 0;
  }

  /// Those that stay keep their order and slide down, so that no move lands on a buffer that has yet to move.
  std::vector<std::size_t> oldest_first(std::int32_t step) {
    std::erase_if(order_, [&](std::size_t id) { return !holds(step, id); });
    for (std::size_t id = 0; id < stay_.size(); ++id) {
      if (holds(step, id) && !holds(step - 1, id)) order_.push_back(id);
    }
    return order_;
  }

  void send(std::size_t id, std::int32_t step) {
    const Buffer& buffer = workload_.buffers[id];
    const bool returns = std::any_of(held_.begin() + step, held_.end(), [&](unsigned set) { return set >> id & 1; });
    const bool spills = buffer.origin == Origin::kComputed && returns && !holds(step, id);
    if (in_ddr_[id] || !(spills || buffer.origin == Origin::kOutput)) return;
    in_ddr_[id] = true;
    placement.transfers.push_back(
        {spills ? TransferKind::kSpill : TransferKind::kStore, stay_[id], step, step, slot(id)});
    (spills ? placement.traffic.spill : placement.traffic.outputs) += buffer.moved;
    if (spills) placement.spill_buffer_bytes = std::max(placement.spill_buffer_bytes, slot(id) + buffer.moved);
  }

  std::int64_t put(std::size_t id, std::int32_t step, std::int64_t address) {
    const Buffer& buffer = workload_.buffers[id];
    const bool seen = stay_[id] >= 0;
    stay_[id] = static_cast<std::int32_t>(placement.stays.size());
    placement.stays.push_back({buffer.ref, address, step, step});
    const auto arrive = [&](TransferKind kind) {
      placement.transfers.push_back({kind, stay_[id], step, step, slot(id)});
    };
    if (holds(step - 1, id)) {
      arrive(TransferKind::kMove);
    } else if (seen && buffer.origin == Origin::kComputed) {
      arrive(TransferKind::kFill);
      placement.traffic.fill += buffer.moved;
    } else if (seen || buffer.origin == Origin::kWeight) {
      arrive(TransferKind::kLoad);
      (seen ? placement.traffic.reread : placement.traffic.weights) += buffer.moved;
    }
    return buffer.size;
  }

  static std::int64_t slot(std::size_t id) { return static_cast<std::int64_t>(id) * 8 * kBlock; }

  const Workload& workload_;
  const std::vector<unsigned>& held_;
  std::vector<std::int32_t> stay_;
  std::vector<bool> in_ddr_;
  std::vector<std::size_t> order_;
};

bool is_accepted(const Plan& plan) {
  try {
    check_plan(plan);
  } catch (const Unmet&) {
    return false;
  }
  return true;
}

/// For each step, the buffers that it touches.
std::vector<unsigned> touched_sets(const Workload& workload) {
  std::vector<unsigned> sets(workload.tasks());
  for (std::size_t step = 0; step < sets.size(); ++step) {
    for (const auto& list : {workload.reads[step], workload.creates[step]}) {
      for (const std::int32_t id : list) sets[step] |= 1U << id;
    }
  }
  return sets;
}

/// The least traffic of a plan that the checker accepts. Between its first and last use, a buffer is tried both in and
/// out of VTCM at every step; holding it at any other time could only take room.
std::int64_t least_accepted(const Schedule& schedule, const Workload& workload) {
  const std::vector<unsigned> touched = touched_sets(workload);
  std::vector<std::pair<std::size_t, unsigned>> choices;
  for (unsigned bit = 1; bit < 1U << workload.buffers.size(); bit <<= 1) {
    const auto uses = [&](unsigned set) { return (set & bit) != 0; };
    for (auto step = touched.begin(); step != touched.end(); ++step) {
      if (!uses(*step) && std::any_of(touched.begin(), step, uses) && std::any_of(step, touched.end(), uses)) {
        choices.emplace_back(step - touched.begin(), bit);
      }
    }
  }
  Plan plan(schedule, {});
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (unsigned chosen = 0; chosen < 1U << choices.size(); ++chosen) {
    std::vector<unsigned> held = touched;
    for (std::size_t i = 0; i < choices.size(); ++i) held[choices[i].first] |= (chosen >> i & 1) * choices[i].second;
    static_cast<Placement&>(plan) = HeldSets(workload, held).placement;
    if (plan.traffic.total() < least && is_accepted(plan)) least = plan.traffic.total();
  }
  return least;
}

TEST(Bound, DoesNotChargeForASpillThatALateLoadAvoids) {
  // In 10 blocks: make a, use scratch, read a weight, read a. Fetched a step early, the weight would push a out.
  TinySchedule schedule;
  schedule.machine = {find_target("sm8650"), Bytes{10 * kBlock}};
  const TensorId a = schedule.task({}, 4);
  schedule.task({}, 1, 4);
  schedule.task({schedule.weight(4)}, 1);
  schedule.task({a}, 1);
  const Workload workload = schedule.workload();
  const Memory memory{schedule.machine.vtcm};

  EXPECT_EQ(least_accepted(schedule, workload), 4 * kBlock);  // The weight, once.
  EXPECT_EQ(place(workload, memory, Effort::kQuick).traffic.total(), (4 + 4 + 4) * kBlock);
  for (const Effort effort : {Effort::kQuick, Effort::kNormal, Effort::kMax}) {
    EXPECT_EQ(place(workload, memory, effort).bound_bytes, 4 * kBlock);
  }
  EXPECT_EQ(place(workload, memory).traffic.total(), 4 * kBlock);
}

TEST(Bound, NoPlanThatTheCheckerAcceptsMovesLess) {
  const Target target = find_target("sm8650");
  int evicting = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto below = [&](std::size_t limit) { return static_cast<std::int64_t>(random() % limit); };
    TinySchedule schedule;
    for (int i = 0; i < 2; ++i) schedule.weight(1 + below(5));
    for (int step = 0; step < 6; ++step) {
      std::vector<TensorId> reads(below(3));
      for (TensorId& id : reads) id = static_cast<TensorId>(below(schedule.graph.size()));
      const std::int64_t blocks = 1 + below(5);
      const TensorId result = schedule.task(reads, blocks, below(2) == 0 ? 0 : 3);
      if (below(4) == 0) schedule.graph.outputs.push_back({"y", result});
    }
    const Workload workload = schedule.workload();
    const Memory memory = memory_for(workload, (seed % 3) / 5.0);
    schedule.machine = {target, memory.capacity};

    const std::int64_t least = least_accepted(schedule, workload);
    const Placement placement = place(workload, memory);
    EXPECT_EQ(placement.bound_bytes, least);  // This small, the bound is also reached.
    EXPECT_LE(place(workload, memory, Effort::kQuick).bound_bytes, least);
    evicting += least > placement.traffic.compulsory() ? 1 : 0;
  }
  EXPECT_GT(evicting, 40);
}

}  // namespace
}  // namespace hexfit::testing
