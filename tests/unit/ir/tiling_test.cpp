// What the planner relies on, for every kind of operator.
#include <gtest/gtest.h>

#include <cmath>

#include "base/error.h"
#include "ir/examples.h"
#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"

namespace hexfit::test {
namespace {

constexpr int kSeeds = 60;

/// A random grid over `shape`, in row-major order.
std::vector<Box> random_grid(Random& random, const Dims& shape, const Operator* op = nullptr) {
  std::vector<Box> boxes{Box::whole(shape)};
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (op != nullptr && !op->splittable(axis)) continue;
    const std::int64_t step = random.between(ceil_div(shape[axis], 4), shape[axis]);
    std::vector<Box> finer;
    for (const Box& box : boxes) {
      for (std::int64_t lo = 0; lo < shape[axis]; lo += step) {
        finer.push_back(ops::with_range(box, axis, lo, std::min(lo + step, shape[axis])));
      }
    }
    boxes = finer;
  }
  return boxes;
}

/// The footprint's values, alone or amid NaN.
Patch footprint_of(const Patch& whole, const Box& footprint, bool amid_nan) {
  Patch patch = Patch::filled(amid_nan ? whole.box : footprint, NAN);
  for_each_point(footprint, [&](const Dims& at) { patch.at(at) = whole.at(at); });
  return patch;
}

void fetch_by_index(const Example& example, const Slice& slice, std::vector<Patch>& inputs) {
  const auto [input, axis] = *example.op->indexed();
  const std::vector<std::int64_t> rows = example.op->rows(inputs, slice);
  ASSERT_EQ(rows.size(), example.op->row_count(slice));
  Patch& table = inputs[input];
  table = Patch::filled(ops::with_range(example.op->footprint(input, slice), axis, 0, std::ssize(rows)), 0);
  table.rows = rows;
  for_each_point(table.box, [&, input = input, axis = axis](const Dims& at) {
    Dims source = at;
    source[axis] = rows[at[axis]];
    table.at(at) = example.inputs[input].at(source);
  });
}

Patch run_chain(const Example& example, const Box& tile, Random& random) {
  const Operator& op = *example.op;
  Patch out = Patch::filled(tile, NAN);
  std::vector<double> state(op.reduction().empty() ? 0 : op.state_elements(tile));
  for (const Box& piece : random_grid(random, op.reduction())) {
    const Slice slice{tile, piece};
    std::vector<Patch> inputs(op.input_count());
    for (int i = 0; i < op.input_count(); ++i) {
      if (op.read_at_end(i) && !op.ends_chain(slice)) continue;
      inputs[i] = footprint_of(example.inputs[i], op.footprint(i, slice), random.between(0, 3) == 0);
    }
    if (op.indexed() && random.coin()) fetch_by_index(example, slice, inputs);
    op.compute(inputs, slice, state, out);
    for (double& value : state) value = static_cast<float>(value);
  }
  return out;
}

template <typename Check>
void for_each_example(Check check) {
  for (const ops::Registration& row : ops::registry()) {
    for (int seed = 0; seed < kSeeds && !testing::Test::HasFailure(); ++seed) {
      SCOPED_TRACE(std::string(row.kind) + ", seed " + std::to_string(seed));
      Random random{std::mt19937_64(seed)};
      check(random_example(row.kind, random), random);
    }
  }
}

TEST(EveryOperator, ComputesTheSameTileByTileFromItsFootprintsAlone) {
  for_each_example([](const Example& example, Random& random) {
    const Patch whole = evaluate(*example.op, example.inputs);
    for (const Box& tile : random_grid(random, example.op->shape(), example.op.get())) {
      const Patch part = run_chain(example, tile, random);
      int wrong = 0;
      for_each_point(tile, [&](const Dims& at) {
        wrong += std::abs(part.at(at) - whole.at(at)) <= 1e-5 * (1 + std::abs(whole.at(at))) ? 0 : 1;
      });
      ASSERT_EQ(wrong, 0);
    }
  });
}

TEST(EveryOperator, HasFootprintsThatGrowWithTheSliceAndStayInsideTheInput) {
  for_each_example([](const Example& example, Random& random) {
    const Operator& op = *example.op;
    const std::vector<Box> tiles = random_grid(random, op.shape(), &op);
    const std::vector<Box> pieces = random_grid(random, op.reduction());
    const auto any = [&](const std::vector<Box>& boxes) { return boxes[random.engine() % boxes.size()]; };
    const Slice small{any(tiles), any(pieces)};
    const Slice large{hull(small.out, any(tiles)), hull(small.reduce, any(pieces))};
    for (int i = 0; i < op.input_count(); ++i) {
      const Box outer = op.footprint(i, large);
      const Box inner = op.footprint(i, small);
      EXPECT_TRUE(inner.empty() || intersection(inner, outer) == inner);
      EXPECT_TRUE(outer.empty() || intersection(outer, Box::whole(op.input(i))) == outer);
    }
    EXPECT_LE(op.scratch_elements(small), op.scratch_elements(large));
  });
}

/// One value of the definition replaced by an extreme, or one axis or input removed.
Operator::Definition damaged(Operator::Definition definition, Random& random) {
  const std::array<std::int64_t, 8> extremes{INT64_MIN, -kMaxElements, -1, 0, 1, 7, kMaxElements, INT64_MAX};
  const std::int64_t value = extremes[random.engine() % extremes.size()];
  const auto& entries = definition.attributes.entries();
  Dims& shape = definition.inputs[random.engine() % definition.inputs.size()];
  if (!entries.empty() && random.coin()) {
    auto [name, old] = entries[random.engine() % entries.size()];
    auto* ints = std::get_if<Attributes::Ints>(&old);
    if (ints != nullptr && !ints->empty()) (*ints)[random.engine() % ints->size()] = value;
    if (auto* reals = std::get_if<Attributes::Reals>(&old)) reals->front() = static_cast<double>(value);
    if (auto* text = std::get_if<std::string>(&old)) text->resize(random.engine() % text->size());
    definition.attributes.set(name, old);
  } else if (shape.empty() || random.between(0, 9) == 0) {
    definition.inputs.pop_back();
  } else if (random.between(0, 4) == 0) {
    shape = shape.sub(1, shape.size());
  } else {
    shape[random.axis(shape.size())] = value;
  }
  return definition;
}

TEST(EveryOperator, RefusesADamagedDefinitionOrStillKeepsItsContract) {
  for_each_example([](const Example& example, Random& random) {
    for (int trial = 0; trial < 8; ++trial) {
      const Operator::Definition definition = damaged(example.op->definition(), random);
      OperatorPtr op;
      try {
        op = make_operator(definition.kind, definition.attributes, definition.inputs);
      } catch (const BadInput&) {
        continue;
      }
      if (op->whole().out.empty()) continue;
      EXPECT_GE(op->work(op->whole()).macs(), 0);
      for (int i = 0; i < op->input_count(); ++i) {
        const Box box = op->footprint(i, op->whole());
        EXPECT_TRUE(box.empty() || intersection(box, Box::whole(op->input(i))) == box);
      }
    }
  });
}

}  // namespace
}  // namespace hexfit::test
