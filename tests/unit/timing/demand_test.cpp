#include "timing/demand.h"

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ir/ops/catalogue.h"
#include "timing/prices.h"
#include "timing/round_chip.h"

namespace hexfit {
namespace {

class TaskDemand : public testing::Test {
 protected:
  TensorId input(const Dims& shape, DType type) { return build_.input("x", shape, type); }
  TensorId weight(const Dims& shape, DType type) { return build_.weight("w", shape, type, absent_constant("none")); }
  UnitCounts whole(TensorId id, const Dims& block = {}) {
    graph_[id].layout.block = block;
    return task_demand(graph_, graph_[id], graph_[id].op->whole(), round_chip());
  }
  /// Summed over the graph.
  UnitCounts changes() {
    UnitCounts sum;
    for (const UnitCounts& counts : layout_changes(graph_, round_chip().chip.block)) sum += counts;
    return sum;
  }
  TensorId conv(const Dims& image, const Dims& filter, std::int64_t group) {
    return build_.apply(kind::kConv, Attributes().set("group", Attributes::Ints{group}),
                        {input(image, kHalf), weight(filter, kHalf)});
  }

  static constexpr DType kHalf = DType::kFloat16;
  static constexpr Term kRearranged = Term::kElement + Arithmetic::kHalf + VectorClass::kRearrange;
  static constexpr Term kRowsCopied = Term::kElement + Arithmetic::kHalf + VectorClass::kRowCopy;
  const Dims image_block_{1, 32, 8, 4};
  Graph graph_;
  Builder build_{graph_};
};

TEST_F(TaskDemand, OneRowCostsAWholeBlockOfRows) {
  const auto product = [&](DType type) { return whole(build_.matmul(input({1, 64}, type), weight({64, 96}, type))); };
  EXPECT_EQ(product(kHalf)[Term::kMac + Arithmetic::kHalf], 32 * 64 * 96);
  EXPECT_EQ(product(DType::kInt8)[Term::kMac + Arithmetic::kInt8], 64 * 64 * 96);
}

TEST_F(TaskDemand, AConvolutionPaysForPaddedPositionsAndChannels) {
  // 7 x 7 positions fill 8 x 8, 3 input channels fill 4, and 40 output channels fill 64.
  const UnitCounts demand = whole(conv({1, 3, 9, 9}, {40, 3, 3, 3}, 1), image_block_);
  EXPECT_DOUBLE_EQ(demand[Term::kMac + Arithmetic::kHalf], 8 * 8 * 9 * 4 * 64);
}

TEST_F(TaskDemand, DepthwiseWorkHasItsOwnPrice) {
  const UnitCounts demand = whole(conv({1, 48, 10, 10}, {48, 1, 3, 3}, 48), image_block_);
  EXPECT_EQ(demand[Term::kDepthwiseMac + Arithmetic::kHalf], 8 * 8 * 9 * 64);
  EXPECT_EQ(demand[Term::kMac + Arithmetic::kHalf], 0);
}

TEST_F(TaskDemand, NarrowGroupsShareABlockOfChannels) {
  // 16 groups of 4 channels make two blocks of 32.
  const UnitCounts demand = whole(conv({1, 64, 10, 10}, {64, 4, 3, 3}, 16), image_block_);
  EXPECT_EQ(demand[Term::kMac + Arithmetic::kHalf], 2 * 8 * 8 * 9 * 32 * 32);
}

TEST_F(TaskDemand, AProductOfTwoComputedOperandsPacksOneForEachBatch) {
  (void)build_.matmul(input({6, 32, 32}, kHalf), input({6, 32, 64}, kHalf));
  EXPECT_EQ(changes()[Term::kLiveProduct], 6);
  EXPECT_EQ(changes()[kRearranged], 6 * 32 * 64);
}

TEST_F(TaskDemand, ALoneProductHasNoStartBesideItsKernels) {
  (void)build_.matmul(input({32, 32}, kHalf), input({32, 64}, kHalf));
  EXPECT_EQ(changes()[Term::kLiveProduct], 0);
  EXPECT_EQ(changes()[kRearranged], 32 * 64);
}

TEST_F(TaskDemand, AMeanIsPlainAdditionAndAMaximumIsNot) {
  const auto reduced = [&](const char* function) {
    const Attributes attributes = Attributes().set("function", function).set("axes", Attributes::Ints{1});
    return whole(build_.apply(kind::kReduce, attributes, {input({4, 64}, kHalf)}));
  };
  const Term element = Term::kElement + Arithmetic::kHalf;
  EXPECT_EQ(reduced("mean")[element + VectorClass::kSimple], 4 * 64);
  EXPECT_EQ(reduced("mean")[element + VectorClass::kReduction], 0);
  EXPECT_EQ(reduced("max")[element + VectorClass::kReduction], 4 * 64);
}

TEST_F(TaskDemand, ATransposeToTheOrderThatAnImageHasIsFree) {
  const TensorId image = conv({1, 32, 8, 8}, {64, 32, 1, 1}, 1);
  const double of_input = changes()[kRearranged];
  EXPECT_EQ(of_input, 32 * 8 * 8 * 4);  // Rows of 8 fill a quarter of the lanes.
  (void)build_.matmul(build_.transpose(image, {0, 2, 3, 1}), weight({64, 32}, kHalf));
  EXPECT_EQ(changes()[kRearranged], of_input);
}

TEST_F(TaskDemand, AProductOverTheWidthOfAnImageRearrangesItUnasked) {
  const TensorId image = conv({1, 32, 8, 32}, {64, 32, 1, 1}, 1);
  const double of_input = changes()[kRearranged];
  (void)build_.matmul(image, weight({32, 32}, kHalf));
  EXPECT_EQ(changes()[kRearranged] - of_input, 64 * 8 * 32);
}

TEST_F(TaskDemand, ATransposeThatKeepsTheInnermostAxisCopiesRows) {
  (void)build_.matmul(build_.transpose(input({1, 10, 4, 64}, kHalf), {0, 2, 1, 3}), weight({64, 32}, kHalf));
  EXPECT_DOUBLE_EQ(changes()[kRowsCopied], 16 * 8 * 64);  // 10 x 4 rows lie in blocks of 8 x 8.
  EXPECT_EQ(changes()[kRearranged], 0);
}

TEST_F(TaskDemand, ProductsArePricedByTheirArithmetic) {
  const auto ms = [&](DType type) {
    const TensorId product = build_.matmul(input({64, 32}, type), weight({32, 32}, type));
    return price(whole(product), prices_of(round_chip()))[Resource::kMatrix];
  };
  EXPECT_DOUBLE_EQ(ms(DType::kInt8), 64 * 32 * 32 / 1e9);
  EXPECT_DOUBLE_EQ(ms(DType::kInt16), 2 * ms(DType::kInt8));
  EXPECT_DOUBLE_EQ(ms(kHalf), 4 * ms(DType::kInt8));
}

}  // namespace
}  // namespace hexfit
