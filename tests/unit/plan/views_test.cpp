#include "plan/check/form.h"

#include <gtest/gtest.h>

#include <random>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/ops/catalogue.h"
#include "planner/lower/lower.h"

namespace hexfit {
namespace {

/// Every operator that only moves data is taken for a view, and an addition reads the last one in place.
class Views : public testing::Test {
 protected:
  TensorId stored(const Dims& shape, const Dims& block = {}) {
    const TensorId id = build_.call("Neg", {build_.input("x", shape, DType::kFloat16)});
    schedule_.graph[id].layout.block = block;
    return id;
  }
  TensorId image(std::int64_t channels = 64, std::int64_t side = 16) {
    return stored({1, channels, side, side}, {1, 32, 8, 4});
  }
  TensorId slice(TensorId x, int axis, std::int64_t start, std::int64_t step = 1) {
    const Dims from = build_.shape(x);
    Attributes::Ints shape(from.begin(), from.end());
    Attributes::Ints starts(shape.size(), 0);
    Attributes::Ints steps(shape.size(), 1);
    starts[axis] = start;
    steps[axis] = step;
    shape[axis] = ceil_div(shape[axis] - start, step);
    return build_.apply(kind::kSlice, Attributes().set("starts", starts).set("steps", steps).set("shape", shape), {x});
  }
  TensorId concat(TensorId a, TensorId b, int axis) {
    return build_.apply(kind::kConcat, Attributes().set_int("axis", axis), {a, b});
  }
  bool is_free(TensorId view) {
    Schedule schedule = schedule_;
    for (Tensor& tensor : schedule.graph.tensors) {
      if (tensor.op && tensor.op->only_moves_data()) tensor.role = Role::kView;
    }
    Builder(schedule.graph).call("Neg", {view});
    try {
      check_views(schedule);
    } catch (const Unmet&) {
      return false;
    }
    return true;
  }

  Schedule schedule_;
  Builder build_{schedule_.graph};
};

TEST_F(Views, ASliceStartsOnABlockAndSkipsNothing) {
  EXPECT_TRUE(is_free(slice(image(), 1, 32)));
  EXPECT_FALSE(is_free(slice(image(), 1, 16)));
  EXPECT_FALSE(is_free(slice(image(), 3, 0, 2)));
}

TEST_F(Views, OnlyTheLastPartOfAConcatenationMayEndInPadding) {
  EXPECT_TRUE(is_free(concat(image(64), image(24), 1)));
  EXPECT_FALSE(is_free(concat(image(24), image(64), 1)));
  EXPECT_TRUE(is_free(concat(stored({3, 24}), stored({3, 24}), 0)));
  EXPECT_FALSE(is_free(concat(stored({3, 24}), stored({3, 24}), 1)));
}

TEST_F(Views, AReshapeMayNotSplitABlockOrMergeItsPadding) {
  EXPECT_TRUE(is_free(build_.reshape(image(), {2, 32, 256})));
  EXPECT_FALSE(is_free(build_.reshape(image(), {4, 16, 256})));
  EXPECT_FALSE(is_free(build_.reshape(image(64, 7), {64, 49})));
  EXPECT_TRUE(is_free(build_.reshape(image(64, 7), {2, 32, 7, 7})));
}

TEST_F(Views, ATransposeOfRowsIsACopyAndOneOfBlocksIsNot) {
  EXPECT_TRUE(is_free(build_.transpose(image(), {0, 3, 2, 1})));
  EXPECT_TRUE(is_free(build_.transpose(stored({2, 3, 64}), {1, 0, 2})));
  EXPECT_FALSE(is_free(build_.transpose(stored({64, 64}), {1, 0})));
}

TEST_F(Views, ABroadcastIsNeverFree) {
  const Attributes::Ints shape{2, 64, 16, 16};
  EXPECT_FALSE(is_free(build_.apply(kind::kExpand, Attributes().set("shape", shape), {image()})));
}

TEST_F(Views, BlocksAreFollowedThroughARunOfViews) {
  // A block holds parts of 8 rows of 16 positions, so flattened they can be cut only after every 128.
  EXPECT_TRUE(is_free(slice(build_.reshape(image(), {64, 256}), 1, 128)));
  EXPECT_FALSE(is_free(slice(build_.reshape(image(), {64, 256}), 1, 32)));
  // After a shuffle of two groups, a block's 32 channels lie among 64.
  const TensorId groups = build_.transpose(build_.reshape(image(), {2, 32, 16, 16}), {1, 0, 2, 3});
  EXPECT_FALSE(is_free(slice(build_.reshape(groups, {64, 16, 16}), 0, 32)));
  EXPECT_FALSE(is_free(build_.transpose(slice(image(), 1, 16), {0, 3, 2, 1})));
}

TEST_F(Views, TheCheckerProvesEveryViewThatLoweringMakesOfRandomMovements) {
  const Machine machine{find_target("sm8650"), Bytes{8 * kMiB}};
  std::mt19937 random(1);
  const auto below = [&](std::int64_t limit) { return static_cast<int>(random() % limit); };
  int views = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    schedule_.graph = {};
    const TensorId input = build_.input("x", {1, 32, 8 + 4 * below(3), 32}, DType::kFloat16);
    TensorId x = build_.apply(kind::kConv, {}, {input, build_.input("w", {32 << below(3), 32, 1, 1}, DType::kFloat16)});
    for (int i = 0; i < 5; ++i) {
      const Dims shape = build_.shape(x);
      const int axis = below(shape.size());
      Dims other;
      switch (below(5)) {
        case 0:
          x = slice(x, axis, (std::int64_t{4} << below(6)) % shape[axis]);
          break;
        case 1:
          x = concat(x, below(2) == 0 ? x : build_.input("flat", shape, DType::kFloat16), axis);
          break;
        case 2:
          for (int j = 0; j < shape.size(); ++j) other.push_back(j);
          std::swap(other[axis], other[below(shape.size())]);
          x = build_.transpose(x, other);
          break;
        default:  // Splits an axis in two, or else merges it into the one before it.
          const bool splits = shape[axis] % 2 == 0 && shape.size() < 6 && below(2) == 0;
          for (int j = 0; j < shape.size(); ++j) {
            if (j == axis && splits) other.push_back(2);
            if (j == axis && !splits && j > 0) {
              other[j - 1] *= shape[j];
            } else {
              other.push_back(j == axis && splits ? shape[j] / 2 : shape[j]);
            }
          }
          x = build_.reshape(x, other);
      }
    }
    schedule_.graph.outputs = {{"y", build_.call("Neg", {x})}};
    const Schedule lowered{.graph = lower(schedule_.graph, machine, {}).graph};
    EXPECT_NO_THROW(check_views(lowered)) << "trial " << trial;
    views += lowered.graph[lowered.graph[lowered.graph.outputs[0].tensor].inputs[0]].role == Role::kView ? 1 : 0;
  }
  EXPECT_GT(views, 200);
}

}  // namespace
}  // namespace hexfit
