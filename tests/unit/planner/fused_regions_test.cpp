#include "planner/partition/fused_regions.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "ir/builder.h"

namespace hexfit {
namespace {

constexpr double kCapacity = 256 << 10;
constexpr int kLongest = 6;

/// Layers that all look alike, of which a few take their residual from further back.
Graph repeated_layers(unsigned seed) {
  std::mt19937 random(seed);
  Graph graph;
  Builder builder(graph);
  const auto product = [&](TensorId x, std::int64_t from, std::int64_t to) {
    return builder.matmul(x, builder.weight("w", {from, to}, DType::kFloat32, absent_constant("a test")));
  };
  std::vector<TensorId> layers(2, builder.input("x", {1024, 64}, DType::kFloat32));
  for (int layer = 0; layer < 40; ++layer) {
    const TensorId residual = layers[layers.size() - (random() % 5 == 0 ? 2 : 1)];
    layers.push_back(builder.call("Add", {product(product(layers.back(), 64, 96), 96, 64), residual}));
  }
  graph.outputs.push_back({"y", layers.back()});
  return graph;
}

using Figures = std::vector<std::array<double, 5>>;

Figures figures_of(FusedRegions& regions, int sink, int depth, int largest_wanted) {
  Figures figures;
  regions.for_each(sink, depth, [&](const FusedNest& nest, int size, const RegionDemand& demand) {
    figures.push_back({nest.tile_bytes, 1.0 * size, demand.fixed, demand.reuse_bytes, demand.tasks});
    return size < largest_wanted;
  });
  return figures;
}

TEST(FusedRegions, ThoseOfARepeatedLayerAreWhatWorkingThemOutAfreshGives) {
  std::size_t compared = 0;
  for (unsigned seed = 0; seed < 3; ++seed) {
    const Graph graph = repeated_layers(seed);
    const std::vector<Kernel> kernels = summarize_kernels(graph);
    const Sequence sequence = depth_first_sequence(graph, kernels);
    FusedRegions all(graph, kernels, sequence, kCapacity, {.longest_region = kLongest});
    for (int sink = kLongest; sink < std::ssize(sequence); ++sink) {
      // Nothing repeats in a sequence as short as one region.
      const Sequence own(sequence.begin() + sink + 1 - kLongest, sequence.begin() + sink + 1);
      FusedRegions afresh(graph, kernels, own, kCapacity, {.longest_region = kLongest});
      for (const int depth : {1, 2}) {
        const int wanted = 2 + sink % kLongest;
        const Figures expected = figures_of(afresh, kLongest - 1, depth, wanted);
        ASSERT_EQ(figures_of(all, sink, depth, wanted), expected) << "seed " << seed << ", sink " << sink;
        compared += expected.size();
      }
    }
  }
  EXPECT_GT(compared, 1000);
}

}  // namespace
}  // namespace hexfit
