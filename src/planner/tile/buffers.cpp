#include "base/interrupt.h"
#include "base/ranges.h"
#include "ir/footprints.h"
#include "plan/sizes.h"
#include "planner/tile/tile.h"

namespace hexfit {
namespace {

class TaskLister {
 public:
  TaskLister(const Graph& graph, std::vector<Tiling> tilings, std::int64_t block)
      : graph_(graph), block_(block), is_output_(output_flags(graph)), first_tile_(graph.size(), -1) {
    result_.tilings = std::move(tilings);
  }

  void add_kernel(TensorId id) {
    const Tiling& tiling = result_.tilings[index(id)];
    const auto links = static_cast<std::int32_t>(tiling.chain.cells());
    for (std::int32_t cell = 0, cells = static_cast<std::int32_t>(tiling.tasks.cells()); cell < cells; ++cell) {
      Slice slice{tiling.tasks.box(cell)};
      const std::int64_t state = links > 1 ? accumulator_size(graph_[id], slice.out) : 0;
      const std::int32_t accumulator =
          links > 1 ? add_buffer({id, BufferKind::kAccumulator, cell}, Origin::kAccumulator, state, state) : -1;
      for (std::int32_t link = 0; link < links; ++link) {
        slice.reduce = tiling.chain.box(link);
        add_task({id, cell, link}, slice, accumulator, link == links - 1);
      }
    }
  }

  TaskGraph take() { return std::move(result_); }

 private:
  std::int32_t add_buffer(const BufferRef& ref, Origin origin, std::int64_t size, std::int64_t moved) {
    std::vector<Buffer>& buffers = result_.workload.buffers;
    buffers.push_back({ref, origin, round_up(size, block_), moved});
    return static_cast<std::int32_t>(buffers.size() - 1);
  }

  [[nodiscard]] Origin origin_of(TensorId id) const {
    if (graph_[id].role == Role::kWeight) return Origin::kWeight;
    if (graph_[id].role == Role::kInput) return Origin::kInput;
    return is_output_[index(id)] ? Origin::kOutput : Origin::kComputed;
  }

  /// Appends the buffers of the tiles that `box` touches.
  void add_tiles(TensorId id, const Box& box, std::vector<std::int32_t>& list) {
    const Grid& tiles = result_.tilings[index(id)].tiles;
    std::int32_t& first = first_tile_[index(id)];
    if (first < 0) {
      first = static_cast<std::int32_t>(result_.workload.buffers.size());
      for (std::int32_t cell = 0, cells = static_cast<std::int32_t>(tiles.cells()); cell < cells; ++cell) {
        const std::int64_t size = padded_size(graph_[id], tiles.box(cell));
        add_buffer({id, BufferKind::kTile, cell}, origin_of(id), size, size);
      }
    }
    const std::size_t old = list.size();
    tiles.touched(box, list);
    for (std::size_t i = old; i < list.size(); ++i) list[i] += first;
  }

  void add_task(const Task& task, const Slice& slice, std::int32_t accumulator, bool last) {
    const Tensor& kernel = graph_[task.kernel];
    const auto number = static_cast<std::int32_t>(result_.tasks.size());
    footprints_.clear();
    reads_.clear();
    creates_.clear();
    task_reads(graph_, kernel, slice, footprints_);
    for (const Read& read : footprints_) add_tiles(read.tensor, read.box, reads_);
    sort_unique(reads_);
    if (accumulator >= 0) (task.link == 0 ? creates_ : reads_).push_back(accumulator);
    if (last) add_tiles(task.kernel, slice.out, creates_);
    if (const std::int64_t size = scratch_size(kernel, slice); size > 0) {
      creates_.push_back(add_buffer({task.kernel, BufferKind::kScratch, number}, Origin::kScratch, size, 0));
    }
    if (const std::int64_t size = rows_size(graph_, kernel, slice); size > 0) {
      creates_.push_back(add_buffer({task.kernel, BufferKind::kRows, number}, Origin::kRows, size, size));
    }
    result_.tasks.push_back(task);
    result_.workload.reads.add(reads_);
    result_.workload.creates.add(creates_);
  }

  const Graph& graph_;
  std::int64_t block_;
  std::vector<bool> is_output_;
  std::vector<std::int32_t> first_tile_;
  std::vector<Read> footprints_;
  std::vector<std::int32_t> reads_;
  std::vector<std::int32_t> creates_;
  TaskGraph result_;
};

}  // namespace

TaskGraph list_tasks(const Graph& graph, const std::vector<Region>& regions, std::vector<Tiling> tilings,
                     std::int64_t block) {
  TaskLister lister(graph, std::move(tilings), block);
  for (const Region& region : regions) {
    throw_if_interrupted();
    for (const Member& member : region.members) lister.add_kernel(member.kernel);
  }
  return lister.take();
}

}  // namespace hexfit
