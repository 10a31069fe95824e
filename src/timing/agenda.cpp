#include "timing/agenda.h"

#include <xxhash.h>

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <unordered_map>

#include "base/interrupt.h"
#include "base/stage_clock.h"
#include "plan/cores.h"
#include "plan/sizes.h"
#include "planner/address/prefetch.h"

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

/// For each buffer, the step that awaited its latest store or spill, or 0.
class Writes {
 public:
  explicit Writes(const Graph& graph) : tiles_(graph.size()), accumulators_(graph.size()) {}

  std::int32_t& operator[](const BufferRef& buffer) {
    std::vector<std::int32_t>& cells =
        (buffer.kind == BufferKind::kTile ? tiles_ : accumulators_)[index(buffer.tensor)];
    if (buffer.cell >= cells.size()) cells.resize(buffer.cell + 1);
    return cells[buffer.cell];
  }

 private:
  std::vector<std::vector<std::int32_t>> tiles_;
  std::vector<std::vector<std::int32_t>> accumulators_;
};

std::vector<std::int64_t> spare_room(const Plan& plan, std::span<const std::int64_t> held, double share) {
  std::vector<std::int64_t> room(plan.steps.size() + 2, 0);
  room[0] = plan.machine.vtcm.count();
  for (std::size_t i = 0; i < plan.stays.size(); ++i) {
    room[plan.stays[i].first] -= held[i];
    room[plan.stays[i].last + 1] += held[i];
  }
  for (std::size_t step = 1; step < room.size(); ++step) room[step] += room[step - 1];
  const auto most = static_cast<std::int64_t>(share * static_cast<double>(plan.machine.vtcm.count()));
  for (std::int64_t& spare : room) spare = std::min(spare, most);
  return room;
}

UnitCounts exchange_of(const Plan& plan, const Task& task) {
  const Read result{task.kernel, plan.slice(task).out};
  const bool writes = plan.graph[task.kernel].op->ends_chain(plan.slice(task));
  const std::int64_t total = exchanged_bytes(plan, task);
  const std::int64_t shared =
      writes ? std::min(total, multicast_bytes(plan, result, plan.tilings[index(task.kernel)].stripe_axis)) : 0;
  return exchange_demand(total - shared, shared, plan.machine.cores - 1);
}

void add_steps(const Plan& plan, DemandTable& table, Agenda& agenda) {
  std::vector<bool> begun(plan.graph.size(), false);
  agenda.steps.reserve(plan.steps.size());
  for (const Task& task : plan.steps) {
    throw_if_interrupted();
    UnitCounts demand =
        task_demand(plan.graph, plan.graph[task.kernel], core_slice(plan, task, 0), plan.machine.target);
    demand[Term::kLayer] = begun[index(task.kernel)] ? 0 : 1;
    begun[index(task.kernel)] = true;
    if (plan.machine.cores > 1) demand += exchange_of(plan, task);
    agenda.steps.push_back(table.add(demand));
  }
}

std::int32_t demand_of(const Plan& plan, const Transfer& transfer, std::int64_t held, std::span<const Payload> payloads,
                       DemandTable& table) {
  if (transfer.kind == TransferKind::kMove) return table.add_move(held);
  const BufferRef& buffer = plan.stays[transfer.stay].buffer;
  Payload payload = payloads[index(buffer.tensor)];
  if (transfer.kind == TransferKind::kGather) payload = Payload::kWeights;
  if (transfer.kind == TransferKind::kFill || transfer.kind == TransferKind::kSpill) payload = Payload::kActivations;
  const bool arrives = transfer.kind == TransferKind::kLoad || transfer.kind == TransferKind::kFill;
  const int copies = arrives && on_every_core(plan, buffer) ? plan.machine.cores : 1;
  return table.add_transfer(transfer_size(plan, transfer), payload, copies);
}

void add_transfers(const Plan& plan, std::span<const KvCache> caches, double prefetch_share, DemandTable& table,
                   Agenda& agenda) {
  const std::vector<Payload> payload = payloads(plan, caches);
  std::vector<std::int64_t> held;
  held.reserve(plan.stays.size());
  for (const Stay& stay : plan.stays)
    held.push_back(round_up(size_on_core(plan, stay.buffer), plan.machine.target.chip.block.bytes));

  Writes written(plan.graph);
  std::vector<PlannedRead> reads;
  for (std::size_t i = 0; i < plan.transfers.size(); ++i) {
    throw_if_interrupted();
    const Transfer& transfer = plan.transfers[i];
    const BufferRef& buffer = plan.stays[transfer.stay].buffer;
    const Errand errand{.demand = demand_of(plan, transfer, held[transfer.stay], payload, table),
                        .release = transfer.issue,
                        .wait = transfer.wait,
                        .transfer = static_cast<std::int32_t>(i),
                        .spill = transfer.kind == TransferKind::kSpill || transfer.kind == TransferKind::kFill};
    if (transfer.kind == TransferKind::kLoad || transfer.kind == TransferKind::kFill) {
      reads.push_back({transfer.issue, written[buffer], held[transfer.stay]});
      agenda.reads.push_back(errand);
      continue;
    }
    if (transfer.kind == TransferKind::kSpill || transfer.kind == TransferKind::kStore) written[buffer] = transfer.wait;
    agenda.others.push_back(errand);
  }

  const std::vector<std::int32_t> starts = earliest_starts(reads, spare_room(plan, held, prefetch_share));
  for (std::size_t i = 0; i < starts.size(); ++i) agenda.reads[i].release = starts[i];
}

}  // namespace

Agenda make_agenda(const Plan& plan, std::span<const KvCache> caches, double prefetch_share) {
  const StageClock clock(Stage::kEstimate);
  Agenda agenda;
  DemandTable table(agenda.demands);
  add_steps(plan, table, agenda);
  add_transfers(plan, caches, prefetch_share, table, agenda);
  return agenda;
}

Agenda with_spills_scaled(Agenda agenda, double spill_factor) {
  std::map<std::int32_t, std::int32_t> scaled;
  for (std::vector<Errand>* queue : {&agenda.reads, &agenda.others}) {
    for (Errand& errand : *queue) {
      if (!errand.spill) continue;
      const auto [entry, is_new] = scaled.try_emplace(errand.demand, static_cast<std::int32_t>(agenda.demands.size()));
      if (is_new) {
        UnitCounts demand = agenda.demands[errand.demand];
        for (double& count : demand.values) count *= spill_factor;
        agenda.demands.push_back(demand);
      }
      errand.demand = entry->second;
    }
  }
  return agenda;
}

}  // namespace hexfit
