// A plan: what runs at each step, where every buffer lies, and what moves. docs/checking.md gives the rules.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/model.h"
#include "target/target.h"

namespace hexfit {

/// The cut points on an axis, rising from 0 to its extent. Most axes are whole, and those need no heap.
using Cuts = absl::InlinedVector<std::int64_t, 2>;

/// Cells are numbered row-major; a grid of rank 0 has one.
struct Grid {
  std::vector<Cuts> cuts;

  [[nodiscard]] static Grid whole(const Dims& shape);
  [[nodiscard]] std::int64_t cells() const;
  [[nodiscard]] Box box(std::int64_t cell) const;
  /// Appends the cells that `box` touches.
  void touched(const Box& box, std::vector<std::int32_t>& cells) const;
};

/// No plan has more tiles, or a chain more links.
inline constexpr std::int64_t kMostTiles = std::int64_t{1} << 24;

struct Task {
  TensorId kernel{};
  std::int32_t cell = 0;  ///< In `Tiling::tasks`.
  std::int32_t link = 0;  ///< In `Tiling::chain`.
};

/// How one tensor is cut. Views and unused tensors have no tiles.
struct Tiling {
  Grid tiles;  ///< Disjoint; each is a buffer.
  Grid tasks;  ///< For a computed tensor: its output boxes. `tiles` has all these cuts, and maybe more.
  Grid chain;  ///< And the boxes of the reduction: one task for each pair of cells.
  /// With several cores, each runs an equal share of every task along `core_axis` (-1: core 0 runs it all), and holds
  /// an equal share of every tile along `stripe_axis` (-1: each core has a whole copy), all at one address.
  int core_axis = -1;
  int stripe_axis = -1;

  [[nodiscard]] Slice slice(const Task& task) const { return {tasks.box(task.cell), chain.box(task.link)}; }
};

enum class BufferKind : std::uint8_t {
  kTile,         ///< `cell` is in `Tiling::tiles`.
  kAccumulator,  ///< Of a chain with several links; `cell` is in `Tiling::tasks`.
  kScratch,      ///< Of one task, whose step is `cell`.
  kRows,         ///< What one task fetches by run-time index; `cell` is its step.
};

struct BufferRef {
  TensorId tensor{};  ///< For all but a tile, the kernel.
  BufferKind kind = BufferKind::kTile;
  std::int32_t cell = 0;
};

/// A buffer holds the VTCM bytes from `address` on, from step `first` to step `last` inclusive.
struct Stay {
  BufferRef buffer;
  std::int64_t address = 0;
  std::int32_t first = 0;
  std::int32_t last = 0;
};

enum class TransferKind : std::uint8_t {
  kLoad,    ///< A tile of a weight, an input or a stored output, from DDR.
  kGather,  ///< Rows chosen at run time, from DDR; issued and awaited at its task's step.
  kFill,    ///< From the spill buffer.
  kStore,   ///< A tile of an output, to DDR.
  kSpill,   ///< To the spill buffer.
  kMove,    ///< Within VTCM, from the buffer's previous stay; issued and awaited at the new stay's first step.
};

/// Before the task of step `s` runs (and after the last task, at `s` = the task count), in this order:
///  1. stores and spills with `issue == s` start, and every started transfer with `wait == s` completes;
///  2. moves with `issue == s` happen, in the order listed, and the stays whose last step was `s - 1` end;
///  3. loads, gathers and fills with `issue == s` start, and complete at once if `wait == s`.
struct Transfer {
  TransferKind kind = TransferKind::kLoad;
  std::int32_t stay = 0;  ///< The VTCM end; for a move, the destination.
  std::int32_t issue = 0;
  std::int32_t wait = 0;
  std::int64_t spill_offset = 0;  ///< For spills and fills.

  /// Of a whole buffer from DDR, which may start before the step that needs it.
  [[nodiscard]] bool is_read() const { return kind == TransferKind::kLoad || kind == TransferKind::kFill; }
  [[nodiscard]] bool is_write() const { return kind == TransferKind::kStore || kind == TransferKind::kSpill; }
  [[nodiscard]] bool uses_spill_buffer() const { return kind == TransferKind::kSpill || kind == TransferKind::kFill; }
};

struct Traffic {
  std::int64_t weights = 0;
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  std::int64_t reread = 0;
  std::int64_t spill = 0;
  std::int64_t fill = 0;
  std::int64_t inter_core = 0;

  [[nodiscard]] std::int64_t read_total() const { return weights + inputs + reread + fill; }
  [[nodiscard]] std::int64_t write_total() const { return outputs + spill; }
  [[nodiscard]] std::int64_t compulsory() const { return weights + inputs + outputs; }
  [[nodiscard]] std::int64_t avoidable() const { return reread + spill + fill + inter_core; }
  [[nodiscard]] std::int64_t total() const { return compulsory() + avoidable(); }
  friend bool operator==(const Traffic&, const Traffic&) = default;
};

/// A tensor that `--precision relax` stores in a narrower type.
struct Cast {
  TensorId tensor{};
  std::int64_t bytes_saved = 0;
};

/// What runs at each step. It fixes the size of every buffer, but not where any lies.
struct Schedule {
  Machine machine;
  Graph graph;                  ///< Lowered. Every output is a computed tensor, or is empty.
  std::vector<Tiling> tilings;  ///< One for each tensor.
  std::vector<Task> steps;
  /// False in older files, where each view was judged by the blocks that its operands state, not those under them.
  bool exact_views = true;
  std::string partitioned_by;  ///< The method that made the regions; empty in older files.
  std::string ordered_by;      ///< The same for the order of the tasks.

  [[nodiscard]] Slice slice(const Task& task) const { return tilings[index(task.kernel)].slice(task); }
};

/// A problem that the solver was given for a plan.
struct SolvedProblem {
  std::string kind;
  std::string mps;
  bool optimal = false;
  std::optional<double> objective;  ///< Of the best solution found.
};

/// Where a schedule's buffers lie, and what moves.
struct Placement {
  std::vector<Stay> stays;          ///< By first step.
  std::vector<Transfer> transfers;  ///< By issue step.
  Traffic traffic;
  std::int64_t peak_vtcm_bytes = 0;  ///< The most that is held at one step, early reads included.
  std::int64_t spill_buffer_bytes = 0;
  std::int64_t bound_bytes = 0;          ///< A proven floor on `traffic.total()` for these tiles in this order.
  std::int64_t address_bytes = 0;        ///< The traffic that giving addresses added to what residency chose.
  std::int64_t schedule_peak_bytes = 0;  ///< What the order would hold at once if nothing left VTCM early.
  std::string placed_by;                 ///< The stages that chose residency and addresses.

  [[nodiscard]] bool fits() const { return traffic.spill == 0; }
};

/// Made only from both of its halves. Code that runs before placement takes a Schedule.
struct Plan : Schedule, Placement {
  Plan(Schedule schedule, Placement placement) : Schedule(std::move(schedule)), Placement(std::move(placement)) {}

  std::string model_hash;
  std::vector<Cast> casts;
  std::vector<Warning> missing;         ///< What it leaves out of its model.
  std::vector<SolvedProblem> problems;  ///< Kept only for `--dump-mps`, and not saved.
};

}  // namespace hexfit
