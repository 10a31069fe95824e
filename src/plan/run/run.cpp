#include "plan/run/run.h"

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/ranges.h"
#include "plan/calendar.h"
#include "plan/cores.h"
#include "plan/run/ddr.h"
#include "plan/run/task.h"
#include "plan/run/vtcm.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

/// Walks the steps in the order that plan.h lays down. A transfer's bytes are copied as late as the plan allows, and
/// its destination is poisoned as early, so that a missing wait spoils the outputs.
class Runner {
 public:
  Runner(const Plan& plan, const std::vector<Array>& inputs)
      : plan_(plan), ddr_(plan.graph, inputs), vtcm_(plan), spill_buffer_(plan.spill_buffer_bytes, kPoison) {}

  RunResult run() {
    const auto steps = static_cast<std::int32_t>(plan_.steps.size());
    const Calendar firsts(plan_.stays, &Stay::first, steps);
    const Calendar lasts(plan_.stays, &Stay::last, steps);
    const Calendar issues(plan_.transfers, &Transfer::issue, steps);
    const Calendar waits(plan_.transfers, &Transfer::wait, steps);
    for (std::int32_t step = 0; step <= steps; ++step) {
      throw_if_interrupted();
      for (const std::int32_t i : waits[step]) {
        if (plan_.transfers[i].issue < step || plan_.transfers[i].is_write()) complete(plan_.transfers[i]);
      }
      end_and_move_stays(lasts[step - 1], issues[step]);
      for (const std::int32_t stay : firsts[step]) vtcm_.begin_stay(stay);
      bool gather = false;
      for (const std::int32_t i : issues[step]) {
        const Transfer& transfer = plan_.transfers[i];
        gather = gather || transfer.kind == TransferKind::kGather;
        if (!transfer.is_read()) continue;
        vtcm_.poison(transfer.stay);
        if (transfer.wait == step) complete(transfer);
      }
      for (int core = 0; core < plan_.machine.cores && step < steps; ++core) {
        const TaskTraffic moved = run_task(plan_, step, core, gather, vtcm_, ddr_);
        result_.read_total += moved.gathered;
        result_.inter_core += moved.inter_core;
      }
    }
    result_.outputs = ddr_.outputs();
    return std::move(result_);
  }

 private:
  /// A stay that is moved ends with its move; the others end first, to make room.
  void end_and_move_stays(std::span<const std::int32_t> ending, std::span<const std::int32_t> issued) {
    std::vector<std::int32_t> sources;
    std::vector<std::int32_t> destinations;
    for (const std::int32_t i : issued) {
      if (plan_.transfers[i].kind != TransferKind::kMove) continue;
      destinations.push_back(plan_.transfers[i].stay);
      sources.push_back(vtcm_.stay_of(plan_.stays[destinations.back()].buffer));
    }
    for (const std::int32_t stay : ending) {
      if (!contains(sources, stay)) vtcm_.end_stay(stay);
    }
    for (const std::int32_t stay : destinations) vtcm_.move_to(stay);
  }

  void complete(const Transfer& transfer) {
    const BufferRef& buffer = plan_.stays[transfer.stay].buffer;
    const bool spilled = transfer.kind == TransferKind::kSpill || transfer.kind == TransferKind::kFill;
    std::int64_t bytes = 0;
    if (buffer.kind == BufferKind::kAccumulator) {
      bytes = copy_accumulator(transfer);
    } else {
      const Tensor& tensor = plan_.graph[buffer.tensor];
      const Box tile = plan_.tilings[index(buffer.tensor)].tiles.box(buffer.cell);
      bytes = spilled ? padded_size(tensor, tile) : packed_size(tensor, tile);
      const Stored far =
          spilled ? Stored{spill_space(transfer.spill_offset, bytes), Addressing::of(tile, tensor.layout.block)}
                  : ddr_[buffer.tensor];
      if (far.data == nullptr) throw Unmet("the plan loads or stores a tensor that has no place in DDR");
      copy_tile(transfer, far);
    }
    (transfer.is_write() ? result_.write_total : result_.read_total) += bytes;
  }

  /// A tile of which every core has a copy leaves from the first, and arrives at all of them by one multicast.
  void copy_tile(const Transfer& transfer, const Stored& far) {
    const TensorId id = plan_.stays[transfer.stay].buffer.tensor;
    const DType type = plan_.graph[id].stored;
    for (const CoreShare& held : vtcm_.shares(transfer.stay)) {
      if (!transfer.is_write()) {
        copy_elements(type, held.box, far, held.stored);
      } else if (held.core == 0 || plan_.tilings[index(id)].stripe_axis >= 0) {
        copy_elements(type, held.box, held.stored, far);
      }
    }
  }

  /// The cores' shares lie one after another in the spill buffer.
  std::int64_t copy_accumulator(const Transfer& transfer) {
    const BufferRef& buffer = plan_.stays[transfer.stay].buffer;
    std::int64_t done = 0;
    for (int core = 0; core < plan_.machine.cores; ++core) {
      const Box out = core_slice(plan_, {buffer.tensor, buffer.cell}, core).out;
      if (out.empty()) continue;
      const std::int64_t bytes = accumulator_size(plan_.graph[buffer.tensor], out);
      std::byte* near = vtcm_.bytes(transfer.stay, core).data();
      std::byte* far = spill_space(transfer.spill_offset + done, bytes);
      std::copy_n(transfer.is_write() ? near : far, bytes, transfer.is_write() ? far : near);
      done += bytes;
    }
    return done;
  }

  std::byte* spill_space(std::int64_t offset, std::int64_t bytes) {
    if (offset < 0 || offset > std::ssize(spill_buffer_) - bytes)
      throw Unmet("the plan reaches outside its spill buffer");
    return spill_buffer_.data() + offset;
  }

  const Plan& plan_;
  Ddr ddr_;
  Vtcm vtcm_;
  std::vector<std::byte> spill_buffer_;
  RunResult result_;
};

}  // namespace

RunResult run_plan(const Plan& plan, const std::vector<Array>& inputs) { return Runner(plan, inputs).run(); }

}  // namespace hexfit
