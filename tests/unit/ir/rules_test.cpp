// Footprints, work, roles and views, on cases small enough to work out by hand.
#include <gtest/gtest.h>

#include <cmath>

#include "base/error.h"
#include "ir/ops/catalogue.h"
#include "ir/ops/fused.h"

namespace hexfit {
namespace {

using Ints = Attributes::Ints;

OperatorPtr reshape_of(const Dims& from, Ints to) {
  return make_operator(kind::kReshape, Attributes().set("shape", std::move(to)), {from});
}
AxisRoles roles_of(const OperatorPtr& op, AxisRoles input) { return op->roles({&input, 1}); }

TEST(Conv, AGroupOfOutputChannelsReadsOnlyItsOwnInputChannelsAndItsHalo) {
  const OperatorPtr op = make_operator(kind::kConv, Attributes().set_int("group", 4), {{1, 8, 10, 10}, {12, 2, 3, 3}});
  const Slice slice{{{0, 3, 2, 0}, {1, 9, 4, 8}}, {}};  // Groups 1 and 2, of three output channels each.
  EXPECT_EQ(op->footprint(0, slice), (Box{{0, 2, 2, 0}, {1, 6, 4 + 2, 10}}));
  EXPECT_EQ(op->work(slice).macs(), 6 * 2 * 8 * (2 * 3 * 3));
}

TEST(Conv, ItsTransposeMultipliesEachInputPixelOnce) {
  const OperatorPtr op =
      make_operator(kind::kConvTranspose, Attributes().set("strides", Ints{2, 2}), {{1, 8, 5, 5}, {8, 4, 3, 3}});
  EXPECT_EQ(op->shape(), (Dims{1, 4, 11, 11}));
  EXPECT_EQ(op->work(op->whole()).macs(), 5 * 5 * 8 * 4 * 3 * 3);
}

TEST(Attention, CausalQueriesReadNoLaterKeysAndOnlyTheirOwnKeyHead) {
  const OperatorPtr op = make_operator(kind::kAttention, Attributes().set_int("causal", 1).set_int("offset", 4),
                                       {{1, 4, 8, 16}, {1, 2, 12, 16}, {1, 2, 12, 16}});
  EXPECT_EQ(op->footprint(1, {{{0, 2, 0, 0}, {1, 4, 3, 16}}, {{0}, {12}}}), (Box{{0, 1, 0, 0}, {1, 2, 3 + 4, 16}}));
}

TEST(Reshape, ReadsTheTightHullOfItsSlice) {
  // Columns 0 and 1 of a 2x12 matrix are the elements 0, 1, 12 and 13: columns 0 and 1 of rows 0 and 3.
  EXPECT_EQ(reshape_of({6, 4}, {2, 12})->footprint(0, {{{0, 0}, {2, 2}}, {}}), (Box{{0, 0}, {4, 2}}));
}

TEST(Reshape, CarriesRolesToTheAxesThatHoldThem) {
  EXPECT_EQ(roles_of(reshape_of({1, 64, 8, 8}, {1, 64, 64}), {1, 2, 3}), (AxisRoles{1, 2, 2}));
  EXPECT_EQ(roles_of(reshape_of({1, 10, 128}, {1, 10, 2, 64}), {2, 1, 1}), (AxisRoles{3, 1, 1}));
  EXPECT_EQ(roles_of(reshape_of({1, 64, 8, 8}, {1, 4096}), {1, 2, 3}), AxisRoles{});
}

TEST(Reshape, KeepsBlocksOnlyIfHeadsAreWholeBlocks) {
  EXPECT_TRUE(reshape_of({10, 128}, {10, 2, 64})->moved_blocks(0, {32, 32}));
  EXPECT_FALSE(reshape_of({10, 128}, {10, 8, 16})->moved_blocks(0, {32, 32}));
  EXPECT_TRUE(reshape_of({10, 2, 64}, {10, 128})->moved_blocks(0, {32, 1, 32}));
  EXPECT_FALSE(reshape_of({10, 8, 16}, {10, 128})->moved_blocks(0, {32, 1, 32}));
  // Blocks of 8 x 4 positions in rows of 64 end only after every 8 rows.
  EXPECT_EQ(reshape_of({32, 16, 64}, {32, 1024})->moved_blocks(0, {32, 8, 4}), Dims({32, 512}));
}

TEST(Concat, KeepsTheBlocksOfPartsThatStartAndEndOnABoundary) {
  const OperatorPtr op = make_operator(kind::kConcat, {}, {{32}, {40}, {24}, {5}});
  const std::array expected{true, false, false, true};
  for (int part = 0; part < 4; ++part) EXPECT_EQ(op->moved_blocks(part, {32}).has_value(), expected[part]) << part;
}

TEST(Reduce, VarianceSurvivesALargeMeanInAFloat32Chain) {
  const OperatorPtr op =
      make_operator(kind::kReduce, Attributes().set("axes", Ints{0}).set("function", "variance"), {{4}});
  const Patch x{Box::whole({4}), {1e7, 1e7 + 1, 1e7 + 2, 1e7 + 3}, {}};
  Patch out = Patch::filled(op->whole().out, 0);
  std::vector<double> state(op->state_elements(out.box));
  for (std::int64_t i = 0; i < 4; ++i) {
    op->compute({&x, 1}, {out.box, {{i}, {i + 1}}}, state, out);
    for (double& value : state) value = static_cast<float>(value);
  }
  EXPECT_DOUBLE_EQ(out.values[0], (1.5 * 1.5 + 0.5 * 0.5) / 2);
}

TEST(Gather, AnIndexOutOfRangeIsBadInput) {
  const OperatorPtr op = make_operator(kind::kGather, {}, {{3}, {}});
  for (const double index : {3.0, -4.0, std::nan("")}) {
    const std::array inputs{Patch::filled(Box::whole({3}), 0), Patch::filled(Box::whole({}), index)};
    EXPECT_THROW((void)evaluate(*op, inputs), BadInput);
  }
}

TEST(Fused, EpiloguesApplyInOrder) {
  const auto binary = [](const char* function) {
    Program program;
    program.call(function, {program.input(0), program.input(1)});
    return program;
  };
  const OperatorPtr product = make_operator(kind::kMatMul, {}, {{1, 1}, {1, 1}});
  const OperatorPtr op = fuse_epilogue(*fuse_epilogue(*product, binary("Sub"), {{}}), binary("Div"), {{}});
  const std::array inputs{Patch::filled(Box::whole({1, 1}), 5), Patch::filled(Box::whole({1, 1}), 3),
                          Patch::filled({}, 1), Patch::filled({}, 2)};
  EXPECT_EQ(evaluate(*op, inputs).values[0], (5 * 3 - 1) / 2);
  EXPECT_EQ(main_operator(*op).definition(), product->definition());
}

TEST(Program, KeepsItsConstantsExactlyWhenSaved) {
  for (const double value : {0.1, -HUGE_VAL, 1e-300}) {
    Program program;
    program.constant(value);
    EXPECT_EQ(Program::from_attributes(program.to_attributes()).instructions()[0].constant, value);
  }
}

TEST(DType, EveryPatternOfASmallTypeSurvivesARoundTrip) {
  for (int i = 0; i <= static_cast<int>(DType::kFloat4E2M1); ++i) {
    const auto type = static_cast<DType>(i);
    EXPECT_EQ(dtype_named(name(type)), type);
    if (bits(type) > 16 || type == DType::kBool) continue;
    for (std::uint64_t pattern = 0; pattern < 1U << bits(type); ++pattern) {
      const double value = from_bits(type, pattern);
      ASSERT_TRUE(std::isnan(value) || to_bits(type, value) == pattern) << name(type) << " " << pattern;
    }
  }
}

TEST(DType, FloatsRoundToEvenAndIntegersWrap) {
  EXPECT_EQ(rounded(DType::kFloat16, 2049), 2048);  // Above 2^11 the step is 2.
  EXPECT_EQ(rounded(DType::kFloat16, 2051), 2052);
  EXPECT_EQ(rounded(DType::kFloat16, 0x1p-25), 0);  // Half of the least subnormal.
  EXPECT_EQ(rounded(DType::kFloat16, 65520), HUGE_VAL);
  EXPECT_EQ(highest(DType::kFloat8E4M3), 1.75 * 256);
  EXPECT_EQ(rounded(DType::kInt8, 200.9), 200 - 256);
  EXPECT_EQ(to_bits(DType::kInt64, highest(DType::kInt64)), INT64_MAX);
}

TEST(DType, TypesUnderAByteFillItsLowBitsFirst) {
  std::uint8_t byte = 0;
  store_element(DType::kInt4, &byte, 1, -2);
  store_element(DType::kInt4, &byte, 0, 3);
  EXPECT_EQ(byte, 0xE3);
  EXPECT_EQ(load_element(DType::kInt4, &byte, 1), -2);
}

}  // namespace
}  // namespace hexfit
