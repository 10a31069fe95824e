#include "plan/run/run.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/error.h"
#include "ir/builder.h"
#include "plan/plans.h"
#include "plan/run/elements.h"

namespace hexfit {
namespace {

using H = HandPlan;

TEST(Run, ComputesThroughASpillAndCountsEachCopy) {
  const HandPlan plan;
  const std::vector<Array> inputs = inputs_for(plan);
  const RunResult result = run_plan(plan, inputs);
  for (std::int64_t i = 0; i < inputs[0].shape[0]; ++i) {
    const double x = load_element(DType::kFloat32, inputs[0].bytes.data(), i);
    ASSERT_EQ(load_element(DType::kFloat32, result.outputs[0].bytes.data(), i), -x - x * x);
  }
  EXPECT_EQ(result.read_total, 2048 + 2048);   // The input, and the fill.
  EXPECT_EQ(result.write_total, 2048 + 2048);  // The spill, and the output.
}

TEST(Run, TwoLiveTilesAtOneAddressChangeTheOutput) {
  HandPlan plan;
  plan.stays[H::kA].address = plan.stays[H::kB].address;
  EXPECT_NE(output_bytes(plan), output_bytes(HandPlan()));
}

TEST(Run, TwoLiveTilesOfThePlannersOwnPlanAtOneAddressChangeTheOutput) {
  Plan plan = planned(512 * kKiB);
  const std::vector<std::string> expected = output_bytes(plan);
  std::vector<Stay*> operands;  // Of the first task: the image and the weights.
  for (const Transfer& transfer : plan.transfers) {
    if (transfer.kind == TransferKind::kLoad && transfer.wait == 0) operands.push_back(&plan.stays[transfer.stay]);
  }
  ASSERT_GE(operands.size(), 2);
  operands[0]->address = operands[1]->address = std::min(operands[0]->address, operands[1]->address);
  EXPECT_TRUE(output_bytes(plan) != expected);
}

TEST(Run, BytesThatNothingWroteAreReadAsNaN) {
  for (const int dropped : {H::kLoadX, H::kSpillA, H::kFillA, H::kStoreY}) {
    HandPlan plan;
    plan.transfers.erase(plan.transfers.begin() + dropped);
    EXPECT_TRUE(std::isnan(load_element(DType::kFloat32, output_bytes(plan)[0].data(), 0))) << dropped;
  }
}

TEST(Run, AnAddressPastVtcmIsRefusedNotWritten) {
  HandPlan plan;
  plan.stays[H::kY].address = plan.machine.vtcm.count();
  EXPECT_THROW(static_cast<void>(output_bytes(plan)), Unmet);
}

TEST(Elements, BlocksLieOneAfterAnotherWithTheirPadding) {
  // Rows 10 to 12 of 5 columns, in blocks of 2x4: two rows of two blocks, of 8 elements each.
  const Addressing tile = Addressing::of({{10, 0}, {13, 5}}, {2, 4});
  EXPECT_EQ(tile.along(0, 11) + tile.along(1, 3), 4 + 3);
  EXPECT_EQ(tile.along(0, 10) + tile.along(1, 4), 8);
  EXPECT_EQ(tile.along(0, 12) + tile.along(1, 4), 3 * 8);
}

TEST(Elements, CodesRoundToEvenBeforeTheZeroPointAndSaturate) {
  const auto scalar = [](double value) { return make_constant({Box::whole({}), {value}}); };
  const Tensor tensor{.shape = {4}, .stored = DType::kUInt4, .quantization = Quantization{scalar(2), scalar(3), {4}}};
  const Box whole = Box::whole(tensor.shape);
  std::vector<double> values{1, 3, -100, 100};
  std::array<std::byte, 2> codes{};
  const Stored stored{codes.data(), Addressing::of(whole)};

  Codec(tensor).encode(whole, values.data(), stored.addressing, stored);
  EXPECT_EQ(codes[0], std::byte{(0 + 3) | (2 + 3) << 4});
  EXPECT_EQ(codes[1], std::byte{0 | 15 << 4});
  Codec(tensor).decode(whole, stored, values.data(), stored.addressing);
  EXPECT_EQ(values, (std::vector<double>{0, 4, (0 - 3) * 2, (15 - 3) * 2}));
}

}  // namespace
}  // namespace hexfit
