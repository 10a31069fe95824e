#include "plan/run/task.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "ir/footprints.h"
#include "plan/cores.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

/// The graph inputs from which a kernel's indices come: integer ones if there are any, otherwise all.
std::vector<std::string> index_sources(const Graph& graph, TensorId kernel) {
  std::vector<bool> upstream(graph.size());
  for (const TensorId input : graph[kernel].inputs) {
    // The first operand is the data that the others index.
    if (input != graph[kernel].inputs.front() && !is_float(graph[input].type)) upstream[index(input)] = true;
  }
  std::vector<std::string> integers;
  std::vector<std::string> others;
  for (std::size_t id = index(kernel); id-- > 0;) {
    if (!upstream[id]) continue;
    const Tensor& tensor = graph.tensors[id];
    for (const TensorId input : tensor.inputs) upstream[index(input)] = true;
    if (tensor.role == Role::kInput) (is_float(tensor.type) ? others : integers).push_back(printable(tensor.name));
  }
  return integers.empty() ? others : integers;
}

[[noreturn]] void blame_inputs(const Graph& graph, TensorId kernel, const BadInput& error) {
  const std::string cause = fmt::format("node \"{}\": {}", printable(graph[kernel].layer), error.what());
  const std::vector<std::string> sources = index_sources(graph, kernel);
  if (sources.empty()) throw BadInput(cause, error.fix());
  const std::string names = fmt::format("\"{}\"", fmt::join(sources, "\" or \""));
  throw BadInput(fmt::format("{}; it comes from the input {}", cause, names), "give values in range for " + names);
}

class CoreTask {
 public:
  CoreTask(const Plan& plan, std::int32_t step, int core, Vtcm& vtcm, Ddr& ddr)
      : plan_(plan),
        task_(plan.steps[step]),
        kernel_(plan.graph[task_.kernel]),
        op_(*kernel_.op),
        slice_(core_slice(plan, task_, core)),
        step_(step),
        core_(core),
        vtcm_(vtcm),
        ddr_(ddr) {}

  TaskTraffic run(bool gather) {
    if (slice_.out.empty()) return {};
    claim_working_space();
    const bool last = op_.ends_chain(slice_);
    std::vector<Patch> operands(op_.input_count());
    std::optional<int> table;
    for (int i = 0; i < op_.input_count(); ++i) {
      operands[i].box = Box::none(op_.input(i).size());
      if (fetched_by_index(plan_.graph, kernel_, i)) {
        table = i;
      } else if (last || !op_.read_at_end(i)) {
        operands[i] = read(kernel_.inputs[i], op_.footprint(i, slice_));
      }
    }
    if (table) operands[*table] = read_rows(operands, gather);

    const bool chained = plan_.tilings[index(task_.kernel)].chain.cells() > 1;
    std::vector<double> state(op_.reduction().empty() ? 0 : op_.state_elements(slice_.out));
    if (chained && task_.link > 0) exchange_state(state, false);
    Patch out = Patch::filled(slice_.out, 0);
    op_.compute(operands, slice_, state, out);
    if (last) {
      write(out);
    } else {
      exchange_state(state, true);
    }
    return counted_;
  }

 private:
  std::span<std::byte> own_bytes(BufferKind kind, std::int32_t cell) {
    return vtcm_.bytes(vtcm_.stay_of({task_.kernel, kind, cell}), core_);
  }

  /// The reference kernels work in their own memory; scribbling on the planned space shows if anything else is there.
  void claim_working_space() {
    scratch_used_ = scratch_size(kernel_, slice_);
    if (scratch_used_ > 0) std::fill_n(own_bytes(BufferKind::kScratch, step_).begin(), scratch_used_, kPoison);
  }

  /// The next free part of the scratch, for a box on its way from or to another core.
  Stored stage(const Tensor& tensor, const Box& box) {
    const std::span<std::byte> scratch = own_bytes(BufferKind::kScratch, step_);
    const std::int64_t bytes = packed_size(tensor, box);
    if (scratch_used_ + bytes > std::ssize(scratch)) throw Bug("a task exchanges more than its scratch holds");
    counted_.inter_core += bytes;
    scratch_used_ += bytes;
    return {scratch.data() + scratch_used_ - bytes, Addressing::of(box)};
  }

  template <typename Visit>
  void for_each_tile(TensorId id, const Box& box, Visit&& visit) {
    std::vector<std::int32_t> cells;
    plan_.tilings[index(id)].tiles.touched(box, cells);
    for (const std::int32_t cell : cells) visit(vtcm_.shares(vtcm_.stay_of({id, BufferKind::kTile, cell})));
  }

  Patch read(TensorId id, const Box& box) {
    Patch patch = Patch::filled(box, 0);
    if (box.empty()) return patch;
    const Tensor& tensor = plan_.graph[id];
    if (tensor.role == Role::kView) {
      const Slice slice{box, {}};
      std::vector<Patch> sources(tensor.inputs.size());
      for (int i = 0; i < std::ssize(sources); ++i) sources[i] = read(tensor.inputs[i], tensor.op->footprint(i, slice));
      tensor.op->compute(sources, slice, {}, patch);
      return patch;
    }
    const bool copied = plan_.tilings[index(id)].stripe_axis < 0;
    const Addressing dense = Addressing::of(box);
    for_each_tile(id, box, [&](const std::vector<CoreShare>& shares) {
      for (const CoreShare& held : shares) {
        const Box part = intersection(box, held.box);
        if (part.empty() || (copied && held.core != core_)) continue;
        const Stored near = held.core == core_ ? held.stored : stage(tensor, part);
        if (held.core != core_) copy_elements(tensor.stored, part, held.stored, near);
        ddr_.codec(id).decode(part, near, patch.values.data(), dense);
      }
    });
    return patch;
  }

  void write(const Patch& out) {
    const bool copied = plan_.tilings[index(task_.kernel)].stripe_axis < 0;
    const Codec& codec = ddr_.codec(task_.kernel);
    const Addressing dense = Addressing::of(out.box);
    for_each_tile(task_.kernel, out.box, [&](const std::vector<CoreShare>& shares) {
      for (const CoreShare& held : shares) {
        const Box part = intersection(out.box, held.box);
        if (part.empty() || (copied && held.core != core_)) continue;
        const Stored near = held.core == core_ ? held.stored : stage(kernel_, part);
        codec.encode(part, out.values.data(), dense, near);
        if (held.core != core_) copy_elements(kernel_.stored, part, near, held.stored);
        if (copied && plan_.machine.cores > 1) multicast(part, near, shares);
      }
    });
  }

  void multicast(const Box& box, const Stored& own, const std::vector<CoreShare>& copies) {
    for (const CoreShare& copy : copies) {
      if (copy.core != core_) copy_elements(kernel_.stored, box, own, copy.stored);
    }
    counted_.inter_core += packed_size(kernel_, box);
  }

  /// Gathers the rows that the other operands choose into the task's buffer, and reads them from there.
  Patch read_rows(std::span<const Patch> operands, bool gather) {
    const auto [input, axis] = *op_.indexed();
    const TensorId id = kernel_.inputs[input];
    const Tensor& table = plan_.graph[id];
    Box row = op_.footprint(input, slice_);
    if (row.empty()) return {row};
    const std::vector<std::int64_t> rows = op_.rows(operands, slice_);
    row.lo[axis] = 0;
    row.hi[axis] = std::ssize(rows);
    Patch patch = Patch::filled(row, 0);
    patch.rows = rows;
    if (rows.empty()) return patch;
    row.hi[axis] = 1;
    const std::int64_t row_bytes = packed_size(table, row);
    const std::span<std::byte> buffer = own_bytes(BufferKind::kRows, step_);
    if (std::ssize(rows) * row_bytes > std::ssize(buffer)) throw Bug("a task chooses more rows than it announced");
    Addressing dense = Addressing::of(patch.box);
    for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
      if (rows[i] < 0 || rows[i] >= table.shape[axis]) throw Bug("a task chooses a row that its table does not have");
      row.lo[axis] = rows[i];
      row.hi[axis] = rows[i] + 1;
      const Stored fetched{buffer.data() + i * row_bytes, Addressing::of(row)};
      if (gather) {
        copy_elements(table.stored, row, ddr_[id], fetched);
        counted_.gathered += row_bytes;
      }
      dense.origin[axis] = rows[i] - i;
      ddr_.codec(id).decode(row, fetched, patch.values.data(), dense);
    }
    return patch;
  }

  /// Between the chain's accumulator in the arena and `state`.
  void exchange_state(std::vector<double>& state, bool save) {
    const bool wide = accumulator_size(kernel_, slice_.out) == 8 * std::ssize(state);
    const Codec codec(wide ? DType::kFloat64 : DType::kFloat32);
    const Box all = Box::whole({std::ssize(state)});
    const Stored accumulator{own_bytes(BufferKind::kAccumulator, task_.cell).data(), Addressing::of(all)};
    if (save) {
      codec.encode(all, state.data(), accumulator.addressing, accumulator);
    } else {
      codec.decode(all, accumulator, state.data(), accumulator.addressing);
    }
  }

  const Plan& plan_;
  const Task& task_;
  const Tensor& kernel_;
  const Operator& op_;
  Slice slice_;
  std::int32_t step_;
  int core_;
  Vtcm& vtcm_;
  Ddr& ddr_;
  TaskTraffic counted_;
  std::int64_t scratch_used_ = 0;
};

}  // namespace

TaskTraffic run_task(const Plan& plan, std::int32_t step, int core, bool gather, Vtcm& vtcm, Ddr& ddr) {
  try {
    return CoreTask(plan, step, core, vtcm, ddr).run(gather);
  } catch (const BadInput& error) {
    blame_inputs(plan.graph, plan.steps[step].kernel, error);
  }
}

}  // namespace hexfit
