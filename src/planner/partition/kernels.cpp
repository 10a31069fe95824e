#include "planner/partition/kernels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <unordered_map>

#include "base/interrupt.h"
#include "ir/footprints.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

/// Asks a kernel what ranges of one axis of its domain read.
class FootprintProbe {
 public:
  FootprintProbe(const Graph& graph, const Tensor& kernel, int axis, std::int64_t extent, std::int64_t sources)
      : graph_(graph), kernel_(kernel), axis_(axis), extent_(extent), sources_(sources) {}

  [[nodiscard]] AffineAccess fit(const Access& access) {
    const TensorId source = access.source;
    const auto [first, end] = span_of(source);
    const std::int64_t length = std::max<std::int64_t>(end - first, 1);
    AffineAccess result{.coverage = static_cast<double>(length) / static_cast<double>(extent_)};
    if (length < 2) return result;

    const std::int64_t middle = first + length / 2;
    const std::vector<Box> before = boxes(source, first, middle);
    const std::vector<Box> after = boxes(source, middle, end);
    double shared = 0;
    for (const Box& a : before) {
      for (const Box& b : after) shared = std::max(shared, static_cast<double>(intersection(a, b).elements()));
    }
    const auto whole = static_cast<double>(access.extents.product());
    constexpr double kMostShared = 0.75;
    const int axis = moving_axis(before, after, access.extents);
    if (axis < 0 || shared > kMostShared * whole) return result;
    const auto extent = static_cast<double>(access.extents[axis]);
    result.axis = axis;
    result.block = static_cast<int>(graph_[source].layout.extent(axis));
    result.scale = extent / static_cast<double>(length);
    result.overlap = shared / whole * extent;
    return result;
  }

 private:
  using Range = std::pair<std::int64_t, std::int64_t>;

  /// The part of the axis that reads a source, by bisection.
  Range span_of(TensorId source) {
    const auto edge = [&](bool from_end) {
      const std::int64_t end = from_end ? extent_ - 1 : 0;
      if (!reads(source, end, end + 1).empty()) return end;
      auto [lo, hi] = outermost_cell(source, from_end);
      while (hi - lo > 1) {
        const std::int64_t middle = std::midpoint(lo, hi);
        const bool upper = from_end ? !reads(source, middle, hi).empty() : reads(source, lo, middle).empty();
        (upper ? lo : hi) = middle;
      }
      return lo;
    };
    return {edge(false), edge(true) + 1};
  }

  /// A long concatenation is first cut into about as many cells as it has parts, and each cell is asked once.
  Range outermost_cell(TensorId source, bool from_end) {
    constexpr std::int64_t kFewSources = 16;
    if (sources_ <= kFewSources) return {0, extent_};
    if (cells_.empty()) {
      const std::int64_t at_once = std::max<std::int64_t>(1, std::ssize(all_reads(extent_ / 2, extent_ / 2 + 1)));
      const std::int64_t step = ceil_div(extent_, ceil_div(sources_, at_once));
      for (std::int64_t lo = 0; lo < extent_; lo += step) {
        const Range cell(lo, std::min(extent_, lo + step));
        for (const Read& read : all_reads(cell.first, cell.second))
          cells_.try_emplace(read.tensor, std::array{cell, cell}).first->second[1] = cell;
      }
    }
    const auto found = cells_.find(source);
    return found == cells_.end() ? Range(0, extent_) : found->second[from_end ? 1 : 0];
  }

  std::span<const Read> reads(TensorId source, std::int64_t lo, std::int64_t hi) {
    return std::ranges::equal_range(all_reads(lo, hi), source, {}, &Read::tensor);
  }

  std::span<const Read> all_reads(std::int64_t lo, std::int64_t hi) {
    const auto [entry, added] = asked_.try_emplace({lo, hi});
    if (added) {
      Slice slice = kernel_.op->whole();
      set_range(slice, axis_, lo, hi);
      task_reads(graph_, kernel_, slice, entry->second);
      sort_by_tensor(entry->second);
    }
    return entry->second;
  }

  std::vector<Box> boxes(TensorId source, std::int64_t lo, std::int64_t hi) {
    std::vector<Box> found;
    for (const Read& read : reads(source, lo, hi)) found.push_back(read.box);
    return found;
  }

  /// The axis on which the largest boxes of the two halves share the least.
  static int moving_axis(const std::vector<Box>& before, const std::vector<Box>& after, const Dims& extents) {
    if (before.empty() || after.empty()) return -1;
    const Box both =
        intersection(std::ranges::max(before, {}, &Box::elements), std::ranges::max(after, {}, &Box::elements));
    int best = -1;
    double least_share = 1;
    for (int axis = 0; axis < extents.size(); ++axis) {
      const double share = static_cast<double>(both.extent(axis)) / static_cast<double>(extents[axis]);
      if (share < least_share) {
        least_share = share;
        best = axis;
      }
    }
    return best;
  }

  const Graph& graph_;
  const Tensor& kernel_;
  int axis_;
  std::int64_t extent_;
  std::int64_t sources_;
  std::map<Range, std::vector<Read>> asked_;
  std::unordered_map<TensorId, std::array<Range, 2>> cells_;  ///< The first and the last that read each source.
};

Accesses whole_accesses(const Graph& graph, const Tensor& tensor) {
  const Operator& op = *tensor.op;
  Accesses accesses;
  std::vector<Box> covers;
  std::map<TensorId, std::size_t> places;
  for (int input = 0; input < op.input_count(); ++input) {
    if (fetched_by_index(graph, tensor, input)) continue;
    std::vector<Read> reads;
    resolve_views(graph, tensor.inputs[input], op.footprint(input, op.whole()), reads);
    for (const Read& read : reads) {
      const std::size_t at = places.try_emplace(read.tensor, accesses.size()).first->second;
      if (at == accesses.size()) {
        accesses.push_back({.source = read.tensor,
                            .role = graph[read.tensor].role,
                            .at_end = true,
                            .whole_bytes = padded_size(graph[read.tensor])});
        covers.push_back(read.box);
      }
      covers[at] = hull(covers[at], read.box);
      accesses[at].extents = covers[at].extents();
      accesses[at].bytes = static_cast<double>(padded_size(graph[read.tensor], covers[at]));
      accesses[at].at_end &= op.read_at_end(input);
    }
  }
  return accesses;
}

/// Whether an axis of the output holds the columns of a matrix product, as the filters of a convolution do.
bool is_product_width(const Operator& op, int axis) {
  Slice sliver = op.whole();
  set_range(sliver, axis, 0, 1);
  return op.work(sliver).products[0].n < op.work(op.whole()).products[0].n;
}

/// Cuts follow the output's blocks, or else those of a source, or else the width of the engine that does the work.
std::int64_t unit_of(const Graph& graph, const Kernel& kernel, int axis) {
  const Tensor& tensor = graph[kernel.id];
  const bool reduces = axis >= kernel.out_rank;
  if (!reduces && !tensor.op->splittable(axis)) return kernel.axes[axis].extent;
  if (!reduces && !tensor.layout.flat()) return tensor.layout.block[axis];
  std::int64_t unit = 0;
  for (const Access& access : kernel.accesses) {
    const BlockLayout& layout = graph[access.source].layout;
    const AffineAccess& map = access.maps[axis];
    if (map.axis < 0 || layout.flat()) continue;
    const auto block = static_cast<double>(layout.block[map.axis]);
    unit = std::max<std::int64_t>({unit, 1, std::llround(block / map.scale)});
  }
  if (unit > 0) return unit;
  constexpr std::int64_t kMatrixWidth = 32;
  constexpr std::int64_t kShortestRun = 8;
  if (!reduces && axis != kernel.out_rank - 1 && !is_product_width(*tensor.op, axis)) return 1;
  return tensor.op->work(tensor.op->whole()).macs() > 0 ? kMatrixWidth : kShortestRun;
}

Kernel summarize(const Graph& graph, TensorId id) {
  const Tensor& tensor = graph[id];
  const Operator& op = *tensor.op;
  Kernel kernel{.id = id,
                .bytes = static_cast<double>(padded_size(tensor)),
                .out_rank = tensor.shape.size(),
                .accesses = whole_accesses(graph, tensor),
                .fetched_bytes = rows_size(graph, tensor, op.whole())};
  for (const std::int64_t extent : op.shape()) kernel.axes.push_back({.extent = extent, .widest = kernel.bytes});
  for (const std::int64_t extent : op.reduction()) kernel.axes.push_back({.extent = extent});
  for (int axis = 0; axis < std::ssize(kernel.axes); ++axis) {
    DomainAxis& domain = kernel.axes[axis];
    const bool reduces = axis >= kernel.out_rank;
    const bool cuttable = domain.extent > 1 && (reduces || op.splittable(axis));
    FootprintProbe probe(graph, tensor, axis, domain.extent, std::ssize(kernel.accesses));
    for (Access& access : kernel.accesses) {
      access.maps.push_back(cuttable && !(reduces && access.at_end) ? probe.fit(access) : AffineAccess{});
      if (access.maps.back().axis >= 0) domain.widest = std::max(domain.widest, access.bytes);
    }
    domain.unit = std::max<std::int64_t>(1, std::min(domain.extent, unit_of(graph, kernel, axis)));
  }
  return kernel;
}

/// Every number that the search reads of a kernel that runs alone.
std::vector<double> signature(const Graph& graph, const Kernel& kernel) {
  const Tensor& tensor = graph[kernel.id];
  std::vector<double> key;
  const auto add = [&](auto... values) { (key.push_back(static_cast<double>(values)), ...); };
  const Slice whole = tensor.op->whole();
  add(kernel.bytes, kernel.out_rank, kernel.fetched_bytes, scratch_size(tensor, whole),
      accumulator_size(tensor, whole.out), tensor.layout.flat());
  for (const DomainAxis& axis : kernel.axes) add(axis.extent, axis.unit);
  for (const Access& access : kernel.accesses) {
    add(access.bytes, access.at_end, static_cast<int>(access.role));
    for (const std::int64_t extent : access.extents) add(extent);
    for (const std::int64_t extent : graph[access.source].layout.block) add(extent);
    for (const AffineAccess& map : access.maps) add(map.axis, map.scale, map.overlap, map.coverage);
  }
  return key;
}

}  // namespace

bool Kernel::is_wide_join() const {
  return std::ranges::count(accesses, Role::kComputed, &Access::role) > Policy().longest_region;
}

void set_range(Slice& slice, int axis, std::int64_t lo, std::int64_t hi) {
  const bool reduces = axis >= slice.out.rank();
  Box& box = reduces ? slice.reduce : slice.out;
  const int own = reduces ? axis - slice.out.rank() : axis;
  box.lo[own] = lo;
  box.hi[own] = hi;
}

std::vector<Kernel> summarize_kernels(const Graph& graph) {
  std::vector<bool> needed = output_flags(graph);
  std::vector<Kernel> kernels;
  for (std::size_t i = graph.size(); i-- > 0;) {
    const Tensor& tensor = graph.tensors[i];
    if (!needed[i] || tensor.role != Role::kComputed || tensor.shape.product() == 0) continue;
    throw_if_interrupted();
    kernels.push_back(summarize(graph, static_cast<TensorId>(i)));
    for (const Access& access : kernels.back().accesses) needed[index(access.source)] = true;
  }
  std::ranges::reverse(kernels);
  std::map<std::vector<double>, std::size_t> firsts;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    kernels[i].representative = firsts.try_emplace(signature(graph, kernels[i]), i).first->second;
  }
  return kernels;
}

}  // namespace hexfit
