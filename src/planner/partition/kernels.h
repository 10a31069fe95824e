// Each kernel's footprints as straight lines, so that the search compares loop nests by arithmetic alone.
// They are estimates: tiling goes back to the exact footprints.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <vector>

#include "planner/lower/lower.h"

namespace hexfit {

/// A kernel's *domain* is its output axes followed by its reduction axes.
struct DomainAxis {
  std::int64_t extent = 1;
  std::int64_t unit = 1;  ///< Cuts fall on its multiples; `extent` if the axis cannot be cut.
  double widest = 0;      ///< The bytes of the largest operand that a cut on this axis divides.
};

/// An affine map: what a step along one axis of the domain does to the footprint in one source.
struct AffineAccess {
  int axis = -1;        ///< The axis of the source that moves; -1 if every step reads the same.
  int block = 1;        ///< The extent of the source's blocks on that axis.
  double scale = 0;     ///< Its movement for each unit of the domain.
  double overlap = 0;   ///< How much of it two neighbouring steps share.
  double coverage = 1;  ///< The share of the domain that reads the source: under 1 for a part of a concatenation.
};

/// It repeats what the search needs of the source, so that the search of a long graph stays out of its tensors.
struct Access {
  TensorId source{};
  Role role = Role::kComputed;   ///< The source's.
  bool at_end = false;           ///< Read only when a chain ends.
  Dims extents;                  ///< Of all that the kernel reads of it.
  double bytes = 0;              ///< The same, padded.
  std::int64_t whole_bytes = 0;  ///< Of all the source, padded.
  std::vector<AffineAccess> maps;
};

using Accesses = absl::InlinedVector<Access, 2>;

struct Kernel {
  TensorId id{};
  double bytes = 0;  ///< Of its output, padded.
  int out_rank = 0;
  std::vector<DomainAxis> axes;
  Accesses accesses;
  std::int64_t fetched_bytes = 0;  ///< What one task doing everything would fetch by index.
  std::size_t representative = 0;  ///< The first kernel that has the same sizes and footprints, maybe itself.

  /// Whether it reads the results of more kernels than a region holds, as the Concat after a long loop does.
  [[nodiscard]] bool is_wide_join() const;
};

/// The kernels that the outputs need, in the graph's order.
[[nodiscard]] std::vector<Kernel> summarize_kernels(const Graph& graph);

struct Kernels {
  explicit Kernels(Lowered lowered) : graph(std::move(lowered.graph)), summaries(summarize_kernels(graph)) {}
  Graph graph;
  std::vector<Kernel> summaries;
};

/// Restricts one axis of a slice's domain.
void set_range(Slice& slice, int axis, std::int64_t lo, std::int64_t hi);

}  // namespace hexfit
