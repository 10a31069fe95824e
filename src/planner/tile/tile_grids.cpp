// Cuts each tensor into tiles: where its own tasks end, and where its readers' footprints do.
#include <algorithm>
#include <utility>

#include "base/interrupt.h"
#include "ir/footprints.h"
#include "plan/sizes.h"
#include "planner/tile/task_grids.h"

namespace hexfit {
namespace {

/// Where footprints start and end on one axis.
struct FootprintEdges {
  Cuts starts;
  Cuts ends;
};

void insert_sorted(Cuts& list, std::int64_t point) {
  const auto at = std::ranges::lower_bound(list, point);
  if (at == list.end() || *at != point) list.insert(at, point);
}

/// For each tensor that `may_be_cut`, on each axis.
std::vector<std::vector<FootprintEdges>> footprint_edges(const Graph& graph, const std::vector<Kernel>& kernels,
                                                         const std::vector<Tiling>& tilings,
                                                         const std::vector<bool>& may_be_cut) {
  std::vector<std::vector<FootprintEdges>> edges(graph.size());
  std::vector<Read> reads;
  for (const Kernel& kernel : kernels) {
    throw_if_interrupted();
    bool matters = false;
    for (const Access& access : kernel.accesses) {
      if (!may_be_cut[index(access.source)]) continue;
      edges[index(access.source)].resize(access.extents.size());
      matters = true;
    }
    if (!matters) continue;
    const Tiling& tiling = tilings[index(kernel.id)];
    for (std::int64_t cell = 0, cells = tiling.tasks.cells(); cell < cells; ++cell) {
      Slice slice{tiling.tasks.box(cell)};
      for (std::int64_t link = 0, links = tiling.chain.cells(); link < links; ++link) {
        slice.reduce = tiling.chain.box(link);
        reads.clear();
        task_reads(graph, graph[kernel.id], slice, reads);
        for (const Read& read : reads) {
          std::vector<FootprintEdges>& axes = edges[index(read.tensor)];
          for (std::size_t axis = 0; axis < axes.size(); ++axis) {
            insert_sorted(axes[axis].starts, read.box.lo[static_cast<int>(axis)]);
            insert_sorted(axes[axis].ends, read.box.hi[static_cast<int>(axis)]);
          }
        }
      }
    }
  }
  return edges;
}

/// Adds the cuts that spare a reader at least `least` of the axis. Ends come first: they let a tile be made late.
Cuts with_edges(Cuts cuts, const FootprintEdges& edges, std::int64_t block, std::int64_t least) {
  for (auto end = edges.ends.begin(); end != edges.ends.end(); ++end) {
    const auto next = std::ranges::lower_bound(cuts, *end);
    const std::int64_t start = *(next - 1);
    const std::int64_t cut = start + round_up(*end - start, block);
    // Of many close ends, only one in each stretch of `least` is taken.
    const bool crowded = cut - start < least && end + 1 != edges.ends.end() && end[1] - start <= least;
    if (*next - cut >= least && !crowded) cuts.insert(next, cut);
  }
  for (const std::int64_t first : edges.starts) {
    const auto next = std::ranges::upper_bound(cuts, first);
    const std::int64_t start = *(next - 1);
    const std::int64_t cut = start + (first - start) / block * block;
    if (cut - start >= least) cuts.insert(next, cut);
  }
  return cuts;
}

}  // namespace

void cut_tensors(const Graph& graph, const std::vector<Kernel>& kernels, std::int64_t least_gain, std::int64_t block,
                 const std::vector<bool>& exact, std::vector<Tiling>& tilings) {
  // A tile takes whole blocks of VTCM, so more tiles than the tensor has blocks would mostly be waste.
  std::vector<std::int64_t> most_tiles(graph.size());
  std::vector<bool> may_be_cut(graph.size());
  for (const Kernel& kernel : kernels) {
    tilings[index(kernel.id)].tiles = tilings[index(kernel.id)].tasks;
    for (const Access& access : kernel.accesses) {
      const std::size_t i = index(access.source);
      if (std::exchange(most_tiles[i], ceil_div(access.whole_bytes, block) * (exact[i] ? 2 : 1)) > 0) continue;
      if (access.role != Role::kComputed) tilings[i].tiles = Grid::whole(graph.tensors[i].shape);
      may_be_cut[i] = most_tiles[i] > 1 && tilings[i].tiles.cells() < most_tiles[i];
    }
  }
  const std::vector<std::vector<FootprintEdges>> edges = footprint_edges(graph, kernels, tilings, may_be_cut);
  for (std::size_t i = 0; i < graph.size(); ++i) {
    if (!may_be_cut[i]) continue;
    const Tensor& tensor = graph.tensors[i];
    const std::int64_t bytes = padded_size(tensor);
    Grid& tiles = tilings[i].tiles;
    const Grid own = tiles;
    for (std::int64_t gain = exact[i] ? 1 : least_gain + 1;; gain *= 2) {
      for (int axis = 0; axis < tensor.shape.size(); ++axis) {
        const std::int64_t least = ceil_div(gain, ceil_div(bytes, tensor.shape[axis]));
        const std::int64_t unit = tensor.layout.extent(axis);
        tiles.cuts[axis] = with_edges(own.cuts[axis], edges[i][axis], unit, least);
      }
      if (tiles.cells() <= most_tiles[i]) break;
    }
  }
}

}  // namespace hexfit
