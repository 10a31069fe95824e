// Turns spans and their addresses into a plan's stays and transfers.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/interrupt.h"
#include "base/stage_clock.h"
#include "base/text.h"
#include "planner/address/addresses.h"

namespace hexfit::placing {
namespace {

/// The stays of each span: one, and one more for each move.
struct Pieces {
  std::vector<std::int32_t> first;
  std::vector<std::int32_t> last;
};

Pieces add_stays(const Workload& workload, const std::vector<Span>& spans, const AddressMap& map,
                 Placement& placement) {
  Pieces pieces{std::vector<std::int32_t>(spans.size()), std::vector<std::int32_t>(spans.size())};
  std::vector<Stay>& stays = placement.stays;
  stays.reserve(spans.size() + map.moves.size());
  const auto add = [&](std::size_t span, std::int32_t first, std::int64_t address) {
    pieces.last[span] = static_cast<std::int32_t>(stays.size());
    stays.push_back({workload.buffers[spans[span].buffer].ref, address, first, spans[span].last});
    return pieces.last[span];
  };
  auto move = map.moves.begin();
  for (std::size_t span = 0; span < spans.size() || move != map.moves.end();) {
    if (move != map.moves.end() && (span == spans.size() || move->step <= spans[span].first)) {
      stays[pieces.last[move->span]].last = move->step - 1;
      const std::int32_t stay = add(move->span, move->step, move->address);
      placement.transfers.push_back({TransferKind::kMove, stay, move->step, move->step});
      ++move;
    } else {
      pieces.first[span] = add(span, spans[span].first, map.addresses[span]);
      ++span;
    }
  }
  return pieces;
}

constexpr int kPhases = 3;

/// The part of a step's preamble in which a transfer starts.
int phase(const Transfer& transfer) {
  if (transfer.is_write()) return 0;
  return transfer.kind == TransferKind::kMove ? 1 : 2;
}

/// By step, then phase, then wait. Equal ones keep their order, on which moves rely.
std::vector<Transfer> in_issue_order(const std::vector<Transfer>& transfers, std::size_t steps) {
  const auto slot = [](const Transfer& transfer) { return std::size_t{kPhases} * transfer.issue + phase(transfer); };
  std::vector<std::size_t> ends(kPhases * (steps + 1) + 1);
  for (const Transfer& transfer : transfers) ++ends[slot(transfer) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<Transfer> sorted(transfers.size());
  for (const Transfer& transfer : transfers) sorted[ends[slot(transfer)]++] = transfer;
  std::size_t begin = 0;
  for (const std::size_t end : ends) {
    const std::span together(sorted.data() + begin, end - begin);
    if (!std::ranges::is_sorted(together, {}, &Transfer::wait)) std::ranges::stable_sort(together, {}, &Transfer::wait);
    begin = end;
  }
  return sorted;
}

/// The step at which a span that begins with a transfer is first used.
std::int32_t first_use(const Workload& workload, const Span& span) {
  const auto reads = workload.reads[span.first];
  return span.first + (std::ranges::find(reads, span.buffer) == reads.end() ? 1 : 0);
}

Placement write_transfers(const Workload& workload, const std::vector<Span>& spans, const AddressMap& map) {
  Placement placement;
  const Pieces pieces = add_stays(workload, spans, map, placement);
  std::vector<std::int32_t> spans_left(workload.buffers.size());
  for (const Span& span : spans) ++spans_left[span.buffer];
  std::vector<bool> seen(workload.buffers.size());
  std::vector<std::int32_t> buffer_of(placement.stays.size());

  for (std::size_t i = 0; i < spans.size(); ++i) {
    throw_if_interrupted();
    const Span& span = spans[i];
    const Origin origin = workload.buffers[span.buffer].origin;
    const bool returns = seen[span.buffer];
    const bool evicted = --spans_left[span.buffer] > 0;
    const bool spills = origin == Origin::kComputed || origin == Origin::kAccumulator;
    seen[span.buffer] = true;
    buffer_of[pieces.first[i]] = buffer_of[pieces.last[i]] = span.buffer;

    const std::int32_t stay = pieces.first[i];
    const auto send = [&](TransferKind kind, std::int32_t from, std::int32_t written) {
      placement.transfers.push_back({kind, from, written + 1, placement.stays[from].last + 1});
    };
    if (origin == Origin::kRows) {
      placement.transfers.push_back({TransferKind::kGather, stay, span.first, span.first});
    } else if (returns || origin == Origin::kWeight || origin == Origin::kInput) {
      const TransferKind kind = spills ? TransferKind::kFill : TransferKind::kLoad;
      placement.transfers.push_back({kind, stay, span.first, first_use(workload, span)});
    }
    if (origin == Origin::kOutput && !returns) send(TransferKind::kStore, stay, span.first);
    if (origin == Origin::kComputed && !returns && evicted) send(TransferKind::kSpill, stay, span.first);
    if (origin == Origin::kAccumulator && evicted) send(TransferKind::kSpill, pieces.last[i], span.last);
  }
  placement.transfers = in_issue_order(placement.transfers, workload.tasks());
  placement.spill_buffer_bytes = assign_spill_offsets(workload, buffer_of, placement.transfers);
  return placement;
}

const char* describe(ResidencyStage stage) {
  switch (stage) {
    case ResidencyStage::kNothingEvicted:
      return "nothing evicted";
    case ResidencyStage::kFurthestUse:
      return "evictions by furthest next use";
    case ResidencyStage::kRounding:
      return "evictions rounded from the LP";
    case ResidencyStage::kWindows:
      return "evictions improved by MILP";
    case ResidencyStage::kExact:
      return "evictions solved exactly by MILP";
  }
  return "";
}

}  // namespace

Placement write_placement(const Workload& workload, const Residency& residency, const Addressed& addressed) {
  const StageClock clock(Stage::kAddress);
  Placement placement = write_transfers(workload, addressed.spans, addressed.map);
  placement.traffic = count_traffic(workload, addressed.spans);
  placement.peak_vtcm_bytes = peak_of(addressed.spans, workload.tasks());
  placement.schedule_peak_bytes = peak_without_eviction(workload);
  placement.bound_bytes = placement.traffic.compulsory() + residency.floor;
  placement.address_bytes = std::max<std::int64_t>(0, placement.traffic.total() - residency.traffic.total());
  const char* evictions = addressed.chose_evictions ? "evictions" : describe(residency.evictions.stage);
  placement.placed_by =
      fmt::format("{}{}{} addresses by {}", evictions, residency.on_demand ? ", operands fetched on demand" : "",
                  addressed.chose_evictions ? " and" : ";", addressed.method);
  if (placement.address_bytes > 0) {
    placement.placed_by += fmt::format(", adding {} of traffic", format_bytes(placement.address_bytes));
  }
  if (addressed.moved > 0) placement.placed_by += fmt::format(", moving {} on chip", format_bytes(addressed.moved));
  return placement;
}

}  // namespace hexfit::placing
