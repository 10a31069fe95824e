#include "planner/cores/core_axes.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/interrupt.h"
#include "base/ranges.h"
#include "plan/cores.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

constexpr std::size_t kSampledTasks = 7;
/// The link's speed is a guess on most chips and balance is not, so compute counts for more than exchanges.
constexpr double kComputeWeight = 4;
/// Copies from DDR are sent while earlier tasks run, whereas a task waits for what it stages.
constexpr double kLoadWeight = 0.25;

std::size_t task_node(TensorId id) { return 2 * index(id); }
std::size_t tile_node(TensorId id) { return 2 * index(id) + 1; }

/// The axes on which some cell of the grid has more than one block to share out, and then -1.
std::vector<int> divisible_axes(const Tensor& tensor, const Grid& grid) {
  std::vector<int> axes;
  for (int axis = 0; axis < std::ssize(grid.cuts); ++axis) {
    const std::int64_t unit = tensor.layout.extent(axis);
    const auto& cuts = grid.cuts[axis];
    const auto wide = [&](std::int64_t lo, std::int64_t hi) { return hi - lo > unit; };
    if (std::ranges::adjacent_find(cuts, wide) != cuts.end()) axes.push_back(axis);
  }
  axes.push_back(-1);
  return axes;
}

/// One kernel's costs for each of its axes, alone and against each stripe axis of the tensors that it touches.
class KernelCosts {
 public:
  struct Table {
    std::vector<double> time;
    std::vector<double> space;
  };

  KernelCosts(const Schedule& schedule, const UnitPrices& prices, TensorId id,
              const std::vector<std::vector<int>>& axes)
      : schedule_(schedule),
        prices_(prices),
        id_(id),
        kernel_(schedule.graph[id]),
        axes_(axes),
        labels_(axes[task_node(id)].size()) {
    own.time.resize(labels_);
    own.space.resize(labels_);
  }

  /// `weight` is the number of tasks that this one stands for.
  void add(const Task& task, double weight) {
    const Slice whole = schedule_.slice(task);
    for (std::size_t label = 0; label < labels_; ++label) {
      const int axis = axes_[task_node(id_)][label];
      std::map<TensorId, std::vector<double>> staged;  // On the core that stages most, for each stripe axis.
      for (int core = 0; core < (axis < 0 ? 1 : schedule_.machine.cores); ++core) {
        const Slice slice{share(kernel_, whole.out, axis, schedule_.machine.cores, core), whole.reduce};
        if (slice.out.empty()) break;
        if (core == 0) add_slowest_core(slice, label, weight);
        own.time[label] +=
            weight * prices_[Term::kDdrByte] * static_cast<double>(rows_size(schedule_.graph, kernel_, slice));
        add_exchanges(slice, core, label, weight, staged);
      }
      for (const auto& [tensor, bytes] : staged) add_space(tensor, whole, label, bytes);
    }
  }

  Table own;
  std::map<TensorId, Table> shared;  ///< A row for each of the kernel's labels.

 private:
  void add_slowest_core(const Slice& slice, std::size_t label, double weight) {
    own.time[label] += weight * kComputeWeight * compute_ms(schedule_, prices_, id_, slice);
    const bool chained = schedule_.tilings[index(id_)].chain.cells() > 1;
    const std::int64_t held = scratch_size(kernel_, slice) + rows_size(schedule_.graph, kernel_, slice) +
                              (chained ? accumulator_size(kernel_, slice.out) : 0);
    own.space[label] = std::max(own.space[label], static_cast<double>(held));
  }

  [[nodiscard]] std::vector<Read> parts_touched(const Slice& slice) const {
    std::vector<Read> parts;
    task_reads(schedule_.graph, kernel_, slice, parts);
    if (kernel_.op->ends_chain(slice)) parts.push_back({id_, slice.out});
    return parts;
  }

  void add_exchanges(const Slice& slice, int core, std::size_t label, double weight,
                     std::map<TensorId, std::vector<double>>& most_staged) {
    const double multicast_price =
        prices_[Term::kMulticastByte] + (schedule_.machine.cores - 2) * prices_[Term::kExtraCopyByte];
    for (const Read& part : parts_touched(slice)) {
      const std::vector<int>& stripes = axes_[tile_node(part.tensor)];
      Table& table = shared[part.tensor];
      table.time.resize(labels_ * stripes.size());
      table.space.resize(labels_ * stripes.size());
      std::vector<double>& most = most_staged[part.tensor];
      most.resize(stripes.size());
      for (std::size_t i = 0; i < stripes.size(); ++i) {
        const auto staged = static_cast<double>(staged_bytes(schedule_, part, stripes[i], core));
        const auto sent = static_cast<double>(part.tensor == id_ ? multicast_bytes(schedule_, part, stripes[i]) : 0);
        table.time[label * stripes.size() + i] += weight * (staged * prices_[Term::kLinkByte] + sent * multicast_price);
        most[i] = std::max(most[i], staged);
      }
    }
  }

  /// What a task holds of one tensor: its share of every tile that the task touches, and what it stages.
  void add_space(TensorId tensor, const Slice& whole, std::size_t label, const std::vector<double>& staged) {
    const Grid& tiles = schedule_.tilings[index(tensor)].tiles;
    std::vector<std::int32_t> cells;
    for (const Read& part : parts_touched(whole)) {
      if (part.tensor == tensor) tiles.touched(part.box, cells);
    }
    const std::vector<int>& stripes = axes_[tile_node(tensor)];
    for (std::size_t i = 0; i < stripes.size(); ++i) {
      std::int64_t held = 0;
      for (const std::int32_t cell : cells) {
        held += round_up(largest_share(schedule_.graph[tensor], tiles.box(cell), stripes[i], schedule_.machine.cores),
                         schedule_.machine.target.chip.block.bytes);
      }
      double& space = shared[tensor].space[label * stripes.size() + i];
      space = std::max(space, static_cast<double>(held) + staged[i]);
    }
  }

  const Schedule& schedule_;
  const UnitPrices& prices_;
  TensorId id_;
  const Tensor& kernel_;
  const std::vector<std::vector<int>>& axes_;
  std::size_t labels_;
};

std::vector<double> transposed(const std::vector<double>& table, std::size_t rows) {
  const std::size_t columns = table.size() / rows;
  std::vector<double> result(table.size());
  for (std::size_t i = 0; i < table.size(); ++i) result[i % columns * rows + i / columns] = table[i];
  return result;
}

void add_scaled(std::vector<double>& costs, const std::vector<double>& amounts, double factor) {
  for (std::size_t i = 0; i < costs.size(); ++i) costs[i] += factor * amounts[i];
}

}  // namespace

double compute_ms(const Schedule& schedule, const UnitPrices& prices, TensorId kernel, const Slice& slice) {
  const Busy busy = price(task_demand(schedule.graph, schedule.graph[kernel], slice, schedule.machine.target), prices);
  return std::accumulate(busy.values.begin(), busy.values.end(), 0.0);
}

AxisChoice::AxisChoice(const Schedule& schedule) {
  const UnitPrices prices = prices_of(schedule.machine.target);
  for (std::size_t id = 0; id < schedule.graph.size(); ++id) {
    const Tensor& tensor = schedule.graph.tensors[id];
    std::vector<int> task_axes = divisible_axes(tensor, schedule.tilings[id].tasks);
    std::erase_if(task_axes, [&](int axis) { return axis >= 0 && !tensor.op->splittable(axis); });
    axes_.push_back(std::move(task_axes));
    axes_.push_back(divisible_axes(tensor, schedule.tilings[id].tiles));
  }
  for (const std::vector<int>& axes : axes_) time_.nodes.emplace_back(axes.size());
  space_.nodes = time_.nodes;

  std::vector<std::vector<Task>> tasks(schedule.graph.size());
  for (const Task& task : schedule.steps) tasks[index(task.kernel)].push_back(task);
  for (std::size_t id = 0; id < schedule.graph.size(); ++id) {
    throw_if_interrupted();
    const Tensor& tensor = schedule.graph.tensors[id];
    if (tensor.starts_in_ddr()) {
      const auto bytes = static_cast<double>(packed_size(tensor));
      const double price = prices[Term::kMulticastByte] + (schedule.machine.cores - 1) * prices[Term::kExtraCopyByte];
      time_.nodes[tile_node(static_cast<TensorId>(id))].back() += kLoadWeight * bytes * price;
    }
    if (!tasks[id].empty()) add_kernel(schedule, prices, tasks[id]);
  }
}

void AxisChoice::add_kernel(const Schedule& schedule, const UnitPrices& prices, const std::vector<Task>& tasks) {
  const TensorId id = tasks.front().kernel;
  KernelCosts costs(schedule, prices, id, axes_);
  // Only the last link of a chain writes, so such tasks and the others are sampled apart.
  const std::int64_t links = schedule.tilings[index(id)].chain.cells();
  for (const bool last : {false, true}) {
    const auto group = filtered(tasks, [&](const Task& task) { return (task.link == links - 1) == last; });
    const std::size_t samples = std::min(group.size(), kSampledTasks);
    for (std::size_t i = 0; i < samples; ++i) {
      costs.add(group[(2 * i + 1) * group.size() / (2 * samples)],
                static_cast<double>(group.size()) / static_cast<double>(samples));
    }
  }
  const std::size_t node = task_node(id);
  time_.nodes[node] = costs.own.time;
  space_.nodes[node] = costs.own.space;
  for (const auto& [tensor, table] : costs.shared) {
    const auto edge = [&](const std::vector<double>& values) -> LabelProblem::Edge {
      if (tensor == id) return {node, tile_node(id), values};
      return {tile_node(tensor), node, transposed(values, axes_[node].size())};
    };
    time_.edges.push_back(edge(table.time));
    space_.edges.push_back(edge(table.space));
  }
}

void AxisChoice::choose(const SpaceCharges& charges, std::vector<Tiling>& tilings) const {
  LabelProblem problem = time_;
  for (std::size_t id = 0; id < tilings.size(); ++id) {
    add_scaled(problem.nodes[2 * id], space_.nodes[2 * id], charges.byte[id]);
    problem.nodes[2 * id + 1].back() += charges.copy[id];
  }
  for (std::size_t i = 0; i < problem.edges.size(); ++i) {
    add_scaled(problem.edges[i].costs, space_.edges[i].costs, charges.byte[problem.edges[i].to / 2]);
  }
  const std::vector<int> labels = cheapest_labels(problem);
  for (std::size_t id = 0; id < tilings.size(); ++id) {
    tilings[id].core_axis = axes_[2 * id][labels[2 * id]];
    tilings[id].stripe_axis = axes_[2 * id + 1][labels[2 * id + 1]];
  }
}

}  // namespace hexfit
