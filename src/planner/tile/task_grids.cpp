#include "planner/tile/task_grids.h"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>

#include "ir/footprints.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

Cuts& cuts_on(Tiling& tiling, int axis) {
  const int rank = static_cast<int>(tiling.tasks.cuts.size());
  return axis < rank ? tiling.tasks.cuts[axis] : tiling.chain.cuts[axis - rank];
}

/// No piece stays longer than `step`. The short piece of a long first one comes first, so that the rest keep in step
/// with their reader.
void subdivide(Cuts& cuts, std::int64_t step) {
  Cuts finer{0};
  for (std::size_t i = 1; i < cuts.size(); ++i) {
    const bool leading = i == 1 && cuts.size() > 2;
    const std::int64_t first = leading ? (cuts[1] - 1) % step + 1 : cuts[i - 1] + step;
    for (std::int64_t cut = first; cut < cuts[i]; cut += step) finer.push_back(cut);
    finer.push_back(cuts[i]);
  }
  cuts = std::move(finer);
}

/// Where the leader's footprints end on `axis` of `source`, leaving out ends less than a unit after the last.
Cuts footprint_ends(const Graph& graph, const Tensor& leader, int leader_axis, const Cuts& leader_cuts, TensorId source,
                    int axis, const DomainAxis& domain) {
  Cuts ends{0};
  std::vector<Read> reads;
  Slice slice = leader.op->whole();
  for (std::size_t i = 1; i + 1 < leader_cuts.size(); ++i) {
    set_range(slice, leader_axis, leader_cuts[i - 1], leader_cuts[i]);
    reads.clear();
    task_reads(graph, leader, slice, reads);
    std::int64_t end = 0;
    for (const Read& read : reads) {
      if (read.tensor == source) end = std::max(end, read.box.hi[axis]);
    }
    if (end >= ends.back() + domain.unit && end < domain.extent) ends.push_back(end);
  }
  ends.push_back(domain.extent);
  return ends;
}

void cut_into_pieces(const Kernel& kernel, int pieces, Tiling& tiling) {
  int longest = -1;
  std::int64_t most_units = 1;
  for (int axis = 0; axis < kernel.out_rank; ++axis) {
    const std::int64_t units = tiling.tasks.cuts[axis][1] / kernel.axes[axis].unit;
    if (units > most_units) std::tie(longest, most_units) = std::pair(axis, units);
  }
  if (longest < 0) return;
  subdivide(tiling.tasks.cuts[longest], ceil_div(most_units, pieces) * kernel.axes[longest].unit);
}

struct Halving {
  int axis = 0;
  std::int64_t length = 0;
  Slice slice;
  std::int64_t need = 0;
};

/// The halving that leaves the least need. One that splits a unit is taken only if no other helps.
std::optional<Halving> best_halving(const TaskNeed& task_need, const Slice& slice, std::int64_t need) {
  const Kernel& kernel = task_need.kernel;
  const Tensor& tensor = task_need.graph[kernel.id];
  std::optional<Halving> best;
  std::tuple<bool, bool, std::int64_t> best_key;
  for (int axis = 0; axis < std::ssize(kernel.axes); ++axis) {
    const bool reduces = axis >= kernel.out_rank;
    const Box& box = reduces ? slice.reduce : slice.out;
    const int own = reduces ? axis - kernel.out_rank : axis;
    const std::int64_t extent = box.extent(own);
    if (extent <= 1 || (!reduces && !tensor.op->splittable(axis))) continue;
    const bool splits_unit = extent <= kernel.axes[axis].unit;
    Halving halving{axis, round_up(ceil_div(extent, 2), splits_unit ? 1 : kernel.axes[axis].unit), slice};
    // The end of a chain needs the most; elsewhere the half that needs more stands for both.
    for (const std::int64_t lo : {box.hi[own] - halving.length, box.lo[own]}) {
      Slice half = slice;
      set_range(half, axis, lo, lo + halving.length);
      const std::int64_t half_need = task_need.of(half);
      if (half_need > halving.need) std::tie(halving.slice, halving.need) = std::pair(half, half_need);
    }
    const bool helps = halving.need < need - need / 16;
    const std::tuple key(!helps, helps && splits_unit, halving.need);
    if (!best || key < best_key) std::tie(best, best_key) = std::pair(halving, key);
  }
  return best;
}

}  // namespace

void cut_region(const Graph& graph, const Region& region, const std::vector<const Kernel*>& kernel_of,
                std::vector<Tiling>& tilings) {
  for (auto member = region.members.rbegin(); member != region.members.rend(); ++member) {
    const Kernel& kernel = *kernel_of[index(member->kernel)];
    const Operator& op = *graph[kernel.id].op;
    Tiling& tiling = tilings[index(kernel.id)];
    tiling.tasks = Grid::whole(op.shape());
    tiling.chain = Grid::whole(op.reduction());
    for (int i = 0; i < member->depth; ++i) {
      const Loop& loop = member->loops[i];
      if (loop.axis < 0) continue;
      Cuts& cuts = cuts_on(tiling, loop.axis);
      if (member->fed && cuts.size() == 2) {
        const int axis = std::ranges::find(region.members, loop.leader, &Member::kernel)->loops[i].axis;
        cuts = footprint_ends(graph, graph[loop.leader], axis, cuts_on(tilings[index(loop.leader)], axis), kernel.id,
                              loop.axis, kernel.axes[loop.axis]);
      }
      if (loop.step > 0) subdivide(cuts, loop.step);
    }
    if (member->pieces > 1) cut_into_pieces(kernel, member->pieces, tiling);
  }
}

std::int64_t TaskNeed::of(const Slice& slice) const {
  const Tensor& tensor = graph[kernel.id];
  std::int64_t need = round_up(scratch_size(tensor, slice), block) + round_up(rows_size(graph, tensor, slice), block);
  if (tensor.op->ends_chain(slice)) need += round_up(padded_size(tensor, slice.out), block);
  if (slice.reduce.extents() != tensor.op->reduction()) need += round_up(accumulator_size(tensor, slice.out), block);
  std::vector<Read> reads;
  task_reads(graph, tensor, slice, reads);
  std::set<std::pair<TensorId, std::int32_t>> counted;
  sort_by_tensor(reads);
  for (auto read = reads.begin(), first = read; read != reads.end(); ++read) {
    if (first->tensor != read->tensor) first = read;
    const Tensor& source = graph[read->tensor];
    if (tilings == nullptr || source.starts_in_ddr()) {
      if (std::ranges::find(first, read, read->box, &Read::box) == read)
        need += round_up(padded_size(source, read->box), block);
      continue;
    }
    const Grid& tiles = (*tilings)[index(read->tensor)].tiles;
    std::vector<std::int32_t> cells;
    tiles.touched(read->box, cells);
    for (const std::int32_t cell : cells) {
      if (counted.emplace(read->tensor, cell).second) need += round_up(padded_size(source, tiles.box(cell)), block);
    }
  }
  return need;
}

bool cut_to_fit(const TaskNeed& task_need, Slice slice, std::int64_t limit, std::int64_t most_tasks, Tiling& tiling) {
  const Tiling before = tiling;
  std::int64_t need = task_need.of(slice);
  bool cut = false;
  while (need > limit && tiling.tasks.cells() * tiling.chain.cells() < most_tasks) {
    const std::optional<Halving> halving = best_halving(task_need, slice, need);
    if (!halving) break;
    Cuts& cuts = cuts_on(tiling, halving->axis);
    const int rank = task_need.kernel.out_rank;
    cuts = halving->axis < rank ? before.tasks.cuts[halving->axis] : before.chain.cuts[halving->axis - rank];
    subdivide(cuts, halving->length);
    slice = halving->slice;
    need = halving->need;
    cut = true;
  }
  return cut;
}

Slice smallest_slice(const Operator& op, Slice slice) {
  for (int axis = 0; axis < slice.out.rank(); ++axis) {
    if (op.splittable(axis)) slice.out.hi[axis] = slice.out.lo[axis] + 1;
  }
  for (int axis = 0; axis < slice.reduce.rank(); ++axis) {
    slice.reduce.lo[axis] = std::max<std::int64_t>(0, slice.reduce.hi[axis] - 1);
  }
  return slice;
}

}  // namespace hexfit
