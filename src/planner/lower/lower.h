// From a simplified graph to kernels: fused steps over tensors with a layout, and views that cost nothing.
#pragma once

#include "base/bytes.h"
#include "ir/graph.h"
#include "planner/types/policy.h"
#include "target/target.h"

namespace hexfit {

/// An operator with this attribute stores its result in blocks as its shape gives them, however they pad it.
inline constexpr const char* kPlainBlocksAttribute = "plain_blocks";

/// Every tensor has its layout, and every output that has elements is computed.
struct Lowered {
  Graph graph;
};

/// The budget decides which normalisations take two passes.
[[nodiscard]] Lowered lower(Graph graph, const Machine& machine, const Policy& policy);

/// A normalisation whose rows are too long for VTCM becomes statistics, then an elementwise step.
[[nodiscard]] Graph split_large_normalizations(Graph graph, Bytes capacity);
[[nodiscard]] std::size_t count_large_normalizations(const Graph& graph, Bytes capacity);

/// A grid sample of an image too large for VTCM is done a few channels at a time, at most `widest_flat`.
[[nodiscard]] Graph sample_in_channel_groups(Graph graph, Bytes capacity, std::int64_t widest_flat);

[[nodiscard]] Graph fuse_elementwise(Graph graph, const Policy& policy);

/// Inputs, weights and outputs are flat, as they are in DDR. A run of reshapes, transposes and slices that breaks
/// blocks is one copy, made by its last operator.
[[nodiscard]] Graph choose_layouts(Graph graph, const Target& target, const Policy& policy);

}  // namespace hexfit
