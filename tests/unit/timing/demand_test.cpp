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
  TensorId conv(const Dims& image, const Dims& filter, std::int64_t group) {
    return build_.apply(kind::kConv, Attributes().set("group", Attributes::Ints{group}),
                        {input(image, kHalf), weight(filter, kHalf)});
  }

  static constexpr DType kHalf = DType::kFloat16;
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
  // 7 x 7 positions fill 8 x 8, 3 input channels fill 32, and 40 output channels fill 64.
  const UnitCounts demand = whole(conv({1, 3, 9, 9}, {40, 3, 3, 3}, 1), image_block_);
  EXPECT_DOUBLE_EQ(demand[Term::kMac + Arithmetic::kHalf], 8 * 8 * 9 * 32 * 64);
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
  const TensorId scores = build_.matmul(input({6, 32, 32}, kHalf), input({6, 32, 32}, kHalf));
  EXPECT_EQ(whole(scores)[Term::kLiveProduct], 6);
}

TEST_F(TaskDemand, ALayoutChangeCostsMoreWhereItLeavesBlocksUnfilled) {
  const auto turned = [&](std::int64_t rows) {
    return whole(build_.transpose(input({32, rows}, kHalf), {1, 0}), {32, 32});
  };
  EXPECT_EQ(turned(64)[Term::kElement + Arithmetic::kHalf + VectorClass::kRearrange], 64 * 32);
  EXPECT_EQ(turned(64)[Term::kRaggedElement + Arithmetic::kHalf], 0);
  EXPECT_DOUBLE_EQ(turned(49)[Term::kRaggedElement + Arithmetic::kHalf], 64 * 32);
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
