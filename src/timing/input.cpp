#include "timing/input.h"

#include <xxhash.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "base/interrupt.h"
#include "base/stage_clock.h"
#include "ir/ops/catalogue.h"
#include "plan/cores.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

class DemandTable {
 public:
  explicit DemandTable(std::vector<UnitCounts>& demands) : demands_(&demands) {}

  std::int32_t add(const UnitCounts& demand) {
    const auto [entry, is_new] = known_.try_emplace(demand, static_cast<std::int32_t>(demands_->size()));
    if (is_new) demands_->push_back(demand);
    return entry->second;
  }

  // Transfers are many and few of them differ, so they are looked up by their arguments.
  std::int32_t add_transfer(std::int64_t bytes, Payload payload, int receivers) {
    const auto [entry, is_new] = transfers_.try_emplace({bytes, payload, receivers});
    if (is_new) entry->second = add(transfer_demand(bytes, payload, receivers));
    return entry->second;
  }
  std::int32_t add_move(std::int64_t bytes) {
    const auto [entry, is_new] = moves_.try_emplace(bytes);
    if (is_new) entry->second = add(move_demand(bytes));
    return entry->second;
  }

 private:
  struct Hash {
    std::size_t operator()(const UnitCounts& demand) const { return XXH3_64bits(&demand, sizeof demand); }
  };

  std::vector<UnitCounts>* demands_;
  std::unordered_map<UnitCounts, std::int32_t, Hash> known_;
  std::map<std::tuple<std::int64_t, Payload, int>, std::int32_t> transfers_;
  std::map<std::int64_t, std::int32_t> moves_;
};

std::vector<Payload> payloads(const Plan& plan, std::span<const KvCache> caches) {
  std::set<std::string_view> cache_names;
  for (const KvCache& cache : caches) cache_names.insert({cache.past, cache.present});
  std::vector<Payload> result;
  for (const Tensor& tensor : plan.graph.tensors) {
    const Payload other = cache_names.contains(tensor.name) ? Payload::kKvCache : Payload::kActivations;
    result.push_back(tensor.role == Role::kWeight ? Payload::kWeights : other);
  }
  for (const Output& output : plan.graph.outputs) {
    if (cache_names.contains(output.name)) result[index(output.tensor)] = Payload::kKvCache;
  }
  return result;
}

bool on_every_core(const Plan& plan, const BufferRef& buffer) {
  return buffer.kind == BufferKind::kTile && plan.tilings[index(buffer.tensor)].stripe_axis < 0;
}

UnitCounts exchange_of(const Plan& plan, const Task& task) {
  const Read result{task.kernel, plan.slice(task).out};
  const bool writes = plan.graph[task.kernel].op->ends_chain(plan.slice(task));
  const std::int64_t total = exchanged_bytes(plan, task);
  const std::int64_t shared =
      writes ? std::min(total, multicast_bytes(plan, result, plan.tilings[index(task.kernel)].stripe_axis)) : 0;
  return exchange_demand(total - shared, shared, plan.machine.cores - 1);
}

void add_steps(const Plan& plan, DemandTable& table, TimingInput& input) {
  const std::vector<UnitCounts> changes = layout_changes(plan.graph, plan.machine.target.chip.block);
  std::vector<bool> begun(plan.graph.size(), false);
  input.steps.reserve(plan.steps.size());
  for (const Task& task : plan.steps) {
    throw_if_interrupted();
    const Tensor& kernel = plan.graph[task.kernel];
    const Slice slice = core_slice(plan, task, 0);
    UnitCounts demand = task_demand(plan.graph, kernel, slice, plan.machine.target);
    if (kernel.op->ends_chain(slice)) {
      const double share = static_cast<double>(slice.out.elements()) / static_cast<double>(kernel.shape.product());
      demand += changes[index(task.kernel)] * share;
    }
    // A reshape has no kernel to start: it costs only the data that it moves.
    demand[Term::kLayer] = begun[index(task.kernel)] || kernel.is(kind::kReshape) ? 0 : 1;
    begun[index(task.kernel)] = true;
    if (plan.machine.cores > 1) demand += exchange_of(plan, task);
    input.steps.push_back(table.add(demand));
  }
}

std::int32_t demand_of(const Plan& plan, const Transfer& transfer, std::span<const Payload> payloads,
                       DemandTable& table) {
  const BufferRef& buffer = plan.stays[transfer.stay].buffer;
  if (transfer.kind == TransferKind::kMove) return table.add_move(held_size(plan, buffer));
  Payload payload = payloads[index(buffer.tensor)];
  if (transfer.kind == TransferKind::kGather) payload = Payload::kWeights;
  if (transfer.uses_spill_buffer()) payload = Payload::kSpilled;
  const int copies = transfer.is_read() && on_every_core(plan, buffer) ? plan.machine.cores : 1;
  return table.add_transfer(transfer_size(plan, transfer), payload, copies);
}

void add_transfers(const Plan& plan, std::span<const KvCache> caches, DemandTable& table, TimingInput& input) {
  const std::vector<Payload> payload = payloads(plan, caches);
  for (std::int32_t i = 0; i < std::ssize(plan.transfers); ++i) {
    throw_if_interrupted();
    const Transfer& transfer = plan.transfers[i];
    (transfer.is_read() ? input.reads : input.others)
        .push_back({demand_of(plan, transfer, payload, table), transfer.issue, transfer.wait, i,
                    transfer.uses_spill_buffer()});
  }
}

}  // namespace

TimingInput timing_input(const Plan& plan, std::span<const KvCache> caches) {
  const StageClock clock(Stage::kEstimate);
  TimingInput input;
  DemandTable table(input.demands);
  add_steps(plan, table, input);
  add_transfers(plan, caches, table, input);
  return input;
}

TimingInput with_spills_scaled(TimingInput input, double spill_factor) {
  std::map<std::int32_t, std::int32_t> scaled;
  for (std::vector<TimedTransfer>* queue : {&input.reads, &input.others}) {
    for (TimedTransfer& timed : *queue) {
      if (!timed.spill) continue;
      const auto [entry, is_new] = scaled.try_emplace(timed.demand, static_cast<std::int32_t>(input.demands.size()));
      if (is_new) input.demands.push_back(input.demands[timed.demand] * spill_factor);
      timed.demand = entry->second;
    }
  }
  return input;
}

}  // namespace hexfit
