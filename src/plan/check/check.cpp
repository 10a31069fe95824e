#include "plan/check/check.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/stage_clock.h"
#include "plan/calendar.h"
#include "plan/check/buffers.h"
#include "plan/check/form.h"
#include "plan/check/geometry.h"

namespace hexfit {
namespace {

constexpr std::int32_t kNone = -1;

/// What is known of one buffer. Its contents have a version: 0 until they exist, and one more for each write.
struct BufferState {
  std::int32_t stay = kNone;  ///< Where it is in VTCM now.
  std::int32_t version = 0;
  bool in_ddr = false;   ///< An output tile whose store has completed.
  bool crossed = false;  ///< A tile that has been loaded or stored before.
};

using Claims = std::map<std::int64_t, std::int32_t>;

/// What the VTCM bytes of one stay hold. A stay's claim on them proves nothing: only writes give them a version.
struct Contents {
  Claims::iterator claim;
  BufferSize size;
  std::int64_t end = 0;
  std::int32_t version = 0;
  std::int32_t readers = 0;  ///< Stores and spills in flight.
  bool arriving = false;
};

/// What a range of the spill buffer holds.
struct Spilled {
  std::int64_t end = 0;
  std::size_t buffer = 0;
  std::int32_t version = 0;
  std::int32_t readers = 0;  ///< Fills in flight.
  bool arriving = true;
};

class Replay {
 public:
  explicit Replay(const Plan& plan)
      : plan_(plan),
        table_(plan),
        is_output_(output_flags(plan.graph)),
        buffers_(table_.count()),
        contents_(plan.stays.size()),
        ranges_(plan.transfers.size()),
        gathered_(plan.graph.size()) {}

  void run() {
    const auto steps = static_cast<std::int32_t>(plan_.steps.size());
    const Calendar firsts(plan_.stays, &Stay::first, steps);
    const Calendar lasts(plan_.stays, &Stay::last, steps);
    const Calendar issues(plan_.transfers, &Transfer::issue, steps);
    const Calendar waits(plan_.transfers, &Transfer::wait, steps);
    for (step_ = 0; step_ <= steps; ++step_) {
      throw_if_interrupted();
      for (const std::int32_t i : issues[step_]) {
        if (plan_.transfers[i].is_write()) send(plan_.transfers[i]);
      }
      for (const std::int32_t i : waits[step_]) {
        if (plan_.transfers[i].issue < step_ || plan_.transfers[i].is_write()) complete(plan_.transfers[i]);
      }
      turn_over(lasts[step_ - 1], issues[step_], firsts[step_]);
      for (const std::int32_t i : issues[step_]) {
        const Transfer& transfer = plan_.transfers[i];
        if (!transfer.is_write() && transfer.kind != TransferKind::kMove) fetch(transfer);
      }
      peak_ = std::max(peak_, held_);
      if (step_ < steps) execute(plan_.steps[step_]);
    }
    check_outputs();
    check_totals();
  }

 private:
  [[noreturn]] void fail(const BufferRef& buffer, std::string_view problem) const {
    reject_plan(fmt::format("step {}: {} {}", step_, table_.describe(buffer), problem));
  }
  BufferState& state(const BufferRef& buffer) { return buffers_[table_.number(buffer)]; }
  [[nodiscard]] const BufferRef& buffer_of(const Transfer& transfer) const { return plan_.stays[transfer.stay].buffer; }

  Spilled*& range_of(const Transfer& transfer) { return ranges_[&transfer - plan_.transfers.data()]; }

  // Space in VTCM.

  void claim(std::int32_t id) {
    const Stay& stay = plan_.stays[id];
    const std::int64_t block = plan_.machine.target.chip.block.bytes;
    const BufferSize size = table_.size(stay.buffer);
    const std::int64_t bytes = round_up(size.held, block);
    if (bytes == 0) fail(stay.buffer, "is given an address, but has no bytes");
    if (stay.address < 0 || stay.address > plan_.machine.vtcm.count() - bytes) {
      fail(stay.buffer, fmt::format("({} bytes at address {}) lies outside the {} bytes of VTCM", bytes, stay.address,
                                    plan_.machine.vtcm.count()));
    }
    if (stay.address != round_up(stay.address, block)) {
      fail(stay.buffer, fmt::format("is at address {}, which is not aligned to {} bytes", stay.address, block));
    }
    if (state(stay.buffer).stay != kNone) fail(stay.buffer, "is given a second address while it has one");
    const auto above = vtcm_.lower_bound(stay.address + bytes);
    if (above != vtcm_.begin()) {
      const std::int32_t other = std::prev(above)->second;
      if (contents_[other].end > stay.address) {
        fail(stay.buffer, fmt::format("at address {} overlaps {} at address {}", stay.address,
                                      table_.describe(plan_.stays[other].buffer), plan_.stays[other].address));
      }
    }
    contents_[id] = {.claim = vtcm_.emplace_hint(above, stay.address, id), .size = size, .end = stay.address + bytes};
    state(stay.buffer).stay = id;
    held_ += bytes;
  }

  void release(std::int32_t id) {
    const Stay& stay = plan_.stays[id];
    if (contents_[id].arriving || contents_[id].readers > 0) fail(stay.buffer, "leaves VTCM during a transfer");
    vtcm_.erase(contents_[id].claim);
    state(stay.buffer).stay = kNone;
    held_ -= contents_[id].end - stay.address;
  }

  /// Ends and starts stays. The source of a move keeps its bytes until its turn, so no earlier move may land on it.
  void turn_over(std::span<const std::int32_t> ending, std::span<const std::int32_t> issued,
                 std::span<const std::int32_t> starting) {
    std::vector<std::int32_t> sources;
    for (const std::int32_t i : issued) {
      if (plan_.transfers[i].kind == TransferKind::kMove) sources.push_back(state(buffer_of(plan_.transfers[i])).stay);
    }
    std::sort(sources.begin(), sources.end());
    for (const std::int32_t id : ending) {
      if (!std::binary_search(sources.begin(), sources.end(), id)) release(id);
    }
    for (const std::int32_t i : issued) {
      if (plan_.transfers[i].kind == TransferKind::kMove) move(plan_.transfers[i]);
    }
    for (const std::int32_t id : starting) {
      if (state(plan_.stays[id].buffer).stay != id) claim(id);
    }
  }

  void move(const Transfer& transfer) {
    const Stay& stay = plan_.stays[transfer.stay];
    const std::int32_t source = state(stay.buffer).stay;
    if (source == kNone || plan_.stays[source].last != step_ - 1 || stay.first != step_ || transfer.wait != step_) {
      fail(stay.buffer, "is moved, but not from a stay that ends here to one that starts here");
    }
    release(source);
    claim(transfer.stay);
    contents_[transfer.stay].version = contents_[source].version;
  }

  // Access to contents.

  Contents& resident(const BufferRef& buffer, std::string_view use) {
    const std::int32_t stay = state(buffer).stay;
    if (stay == kNone) fail(buffer, fmt::format("is {}, but is not in VTCM", use));
    if (contents_[stay].arriving) fail(buffer, fmt::format("is {} while it is still arriving", use));
    return contents_[stay];
  }

  Contents& read(const BufferRef& buffer, std::string_view use) {
    const std::int32_t version = state(buffer).version;
    if (version == 0 && plan_.graph[buffer.tensor].role == Role::kComputed && buffer.kind != BufferKind::kRows) {
      fail(buffer, fmt::format("is {} before it is computed", use));
    }
    Contents& contents = resident(buffer, use);
    if (version == 0 || contents.version != version) {
      fail(buffer, fmt::format("is {}, but nothing has brought it to its address: a load or a fill is missing", use));
    }
    return contents;
  }

  Contents& writable(const BufferRef& buffer, std::string_view use) {
    Contents& contents = resident(buffer, use);
    if (contents.readers > 0) fail(buffer, fmt::format("is {} while a transfer is reading it", use));
    return contents;
  }

  void write(const BufferRef& buffer) { writable(buffer, "written").version = ++state(buffer).version; }

  // Transfers.

  const BufferRef& transferred(const Transfer& transfer) {
    const BufferRef& buffer = buffer_of(transfer);
    if (state(buffer).stay != transfer.stay) fail(buffer, "is transferred outside its stay in VTCM");
    return buffer;
  }

  void count(std::int64_t& total, std::int64_t bytes) const {
    total += bytes;
    if (total >= geometry::kHuge)
      reject_plan(fmt::format("step {}: its traffic is past the limit of 2^54 bytes", step_));
  }

  [[nodiscard]] std::int64_t tile_ddr_bytes(const BufferRef& tile) const {
    const Box box = geometry::cell_box(plan_.tilings[index(tile.tensor)].tiles, tile.cell);
    return geometry::ddr_bytes(plan_.graph[tile.tensor], box);
  }

  std::int64_t& first_reads_of(const Tensor& tensor) {
    return tensor.role == Role::kWeight ? traffic_.weights : traffic_.inputs;
  }

  void send(const Transfer& transfer) {
    const BufferRef& buffer = transferred(transfer);
    Contents& contents = read(buffer, transfer.kind == TransferKind::kStore ? "stored" : "spilled");
    ++contents.readers;
    if (transfer.kind == TransferKind::kSpill) {
      spill(transfer, contents);
      return;
    }
    if (buffer.kind != BufferKind::kTile || !is_output_[index(buffer.tensor)]) {
      fail(buffer, "is stored, but is not part of an output");
    }
    if (std::exchange(state(buffer).crossed, true)) fail(buffer, "is stored twice");
    count(traffic_.outputs, tile_ddr_bytes(buffer));
  }

  void spill(const Transfer& transfer, const Contents& contents) {
    const BufferRef& buffer = buffer_of(transfer);
    const std::int64_t start = transfer.spill_offset;
    if (start < 0 || start > plan_.spill_buffer_bytes - contents.size.whole) {
      fail(buffer, fmt::format("is spilled outside the {} bytes of the spill buffer", plan_.spill_buffer_bytes));
    }
    const std::int64_t end = start + contents.size.whole;
    auto above = spilled_.lower_bound(end);
    while (above != spilled_.begin() && std::prev(above)->second.end > start) {
      const Spilled& old = std::prev(above)->second;
      if (old.arriving || old.readers > 0) fail(buffer, "is spilled over bytes that another transfer is using");
      above = spilled_.erase(std::prev(above));
    }
    range_of(transfer) =
        &spilled_.emplace_hint(above, start, Spilled{end, table_.number(buffer), contents.version})->second;
    spill_top_ = std::max(spill_top_, end);
    count(traffic_.spill, contents.size.whole);
  }

  void fetch(const Transfer& transfer) {
    const BufferRef& buffer = transferred(transfer);
    Contents& contents = writable(buffer, "fetched");
    if (transfer.kind == TransferKind::kLoad) load(buffer);
    if (transfer.kind == TransferKind::kGather) gather(transfer, contents.size.whole);
    if (transfer.kind == TransferKind::kFill) fill(transfer, contents.size.whole);
    contents.version = state(buffer).version;
    contents.arriving = true;
    if (transfer.wait == step_) complete(transfer);
  }

  void load(const BufferRef& buffer) {
    const Tensor& tensor = plan_.graph[buffer.tensor];
    BufferState& known = state(buffer);
    if (buffer.kind != BufferKind::kTile || !(tensor.starts_in_ddr() || known.in_ddr)) {
      fail(buffer, "is loaded, but is not in DDR");
    }
    known.version = 1;
    count(std::exchange(known.crossed, true) ? traffic_.reread : first_reads_of(tensor), tile_ddr_bytes(buffer));
  }

  void gather(const Transfer& transfer, std::int64_t bytes) {
    const BufferRef& buffer = buffer_of(transfer);
    if (buffer.kind != BufferKind::kRows || buffer.cell != step_ || transfer.wait != step_) {
      fail(buffer, "is gathered, but is not the rows of this step's task");
    }
    const Tensor& kernel = plan_.graph[buffer.tensor];
    std::int64_t& so_far = gathered_[index(buffer.tensor)];
    const std::int64_t needed = geometry::gathered_bytes(plan_.graph, kernel, kernel.op->whole());
    const std::int64_t first_time = std::min(bytes, needed - so_far);
    so_far += first_time;
    count(first_reads_of(plan_.graph[kernel.inputs[kernel.op->indexed()->input]]), first_time);
    count(traffic_.reread, bytes - first_time);
    state(buffer).version = 1;
  }

  void fill(const Transfer& transfer, std::int64_t bytes) {
    const BufferRef& buffer = buffer_of(transfer);
    const auto found = spilled_.find(transfer.spill_offset);
    if (found == spilled_.end() || found->second.buffer != table_.number(buffer) ||
        found->second.version != state(buffer).version) {
      fail(buffer, fmt::format("is filled from offset {} of the spill buffer, which does not hold it: a spill is "
                               "missing or was overwritten",
                               transfer.spill_offset));
    }
    if (found->second.arriving) fail(buffer, "is filled before its spill has completed");
    ++found->second.readers;
    range_of(transfer) = &found->second;
    count(traffic_.fill, bytes);
  }

  void complete(const Transfer& transfer) {
    Contents& contents = contents_[transfer.stay];
    if (transfer.is_write()) {
      --contents.readers;
    } else {
      contents.arriving = false;
    }
    if (transfer.kind == TransferKind::kStore) state(buffer_of(transfer)).in_ddr = true;
    if (transfer.kind == TransferKind::kSpill) range_of(transfer)->arriving = false;
    if (transfer.kind == TransferKind::kFill) --range_of(transfer)->readers;
  }

  // Tasks.

  void execute(const Task& task) {
    const Slice slice = geometry::task_slice(plan_, task);
    for (const BufferRef& tile : table_.tiles_read(task.kernel, slice)) read(tile, "read");
    const BufferRef scratch{task.kernel, BufferKind::kScratch, step_};
    if (table_.size(scratch).held > 0) writable(scratch, "needed");
    const BufferRef rows{task.kernel, BufferKind::kRows, step_};
    if (plan_.graph[task.kernel].op->indexed() && table_.size(rows).held > 0) read(rows, "read");

    const std::int64_t links = geometry::cell_count(plan_.tilings[index(task.kernel)].chain);
    if (links > 1) advance_chain(task);
    if (task.link < links - 1) return;
    for (const BufferRef& tile : table_.tiles_under(task.kernel, slice.out)) {
      if (state(tile).version > 0) fail(tile, "is computed twice");
      write(tile);
    }
  }

  void advance_chain(const Task& task) {
    const BufferRef accumulator{task.kernel, BufferKind::kAccumulator, task.cell};
    const std::int32_t done = state(accumulator).version;
    if (task.link != done)
      fail(accumulator, fmt::format("gets link {} of its chain, where link {} is due", task.link, done));
    if (done > 0) read(accumulator, "read");
    write(accumulator);
  }

  // The end.

  void check_outputs() {
    for (std::size_t id = 0; id < plan_.graph.size(); ++id) {
      if (!is_output_[id] || plan_.graph.tensors[id].shape.product() == 0) continue;
      const std::int64_t cells = geometry::cell_count(plan_.tilings[id].tiles);
      for (BufferRef tile{static_cast<TensorId>(id)}; tile.cell < cells; ++tile.cell) {
        if (!state(tile).in_ddr) reject_plan(table_.describe(tile) + " is part of an output, but is never stored");
      }
    }
  }

  void check_totals() const {
    const auto compare = [](std::string_view what, std::int64_t stated, std::int64_t counted) {
      if (stated != counted)
        reject_plan(fmt::format("it states {} bytes for {}, but they come to {}", stated, what, counted));
    };
    const Traffic& stated = plan_.traffic;
    compare("weights", stated.weights, traffic_.weights);
    compare("inputs", stated.inputs, traffic_.inputs);
    compare("outputs", stated.outputs, traffic_.outputs);
    compare("reread", stated.reread, traffic_.reread);
    compare("spill", stated.spill, traffic_.spill);
    compare("fill", stated.fill, traffic_.fill);
    compare("inter_core", stated.inter_core, table_.inter_core());
    compare("the peak in VTCM", plan_.peak_vtcm_bytes, peak_);
    const std::int64_t block = plan_.machine.target.chip.block.bytes;
    if (plan_.spill_buffer_bytes > round_up(spill_top_, block)) {
      compare("the spill buffer", plan_.spill_buffer_bytes, spill_top_);
    }
    if (plan_.bound_bytes > stated.total()) {
      reject_plan(fmt::format("it moves {} bytes, less than the {} that it states as a floor", stated.total(),
                              plan_.bound_bytes));
    }
  }

  const Plan& plan_;
  BufferTable table_;
  std::vector<bool> is_output_;
  std::int32_t step_ = 0;

  std::vector<BufferState> buffers_;
  std::vector<Contents> contents_;           ///< For each stay.
  Claims vtcm_;                              ///< The stays that hold bytes now, by address.
  std::map<std::int64_t, Spilled> spilled_;  ///< By offset.
  std::vector<Spilled*> ranges_;             ///< For each spill or fill under way; nothing may overwrite its range.

  Traffic traffic_;
  std::vector<std::int64_t> gathered_;  ///< For each kernel, the rows counted as first reads.
  std::int64_t held_ = 0;
  std::int64_t peak_ = 0;
  std::int64_t spill_top_ = 0;
};

}  // namespace

void check_plan(const Plan& plan) {
  const StageClock clock(Stage::kCheck);
  check_form(plan);
  Replay(plan).run();
}

void assert_valid(const Plan& plan) {
  try {
    check_plan(plan);
  } catch (const Unmet& broken) {
    throw Bug(std::string("the planner made an invalid plan: ") + broken.what());
  }
}

void check_saved_plan(const Plan& plan) {
  check_plan(plan);
  if (plan.graph.outputs.empty() && plan.missing.empty()) reject_plan("it has no outputs, so it computes nothing");
}

}  // namespace hexfit
