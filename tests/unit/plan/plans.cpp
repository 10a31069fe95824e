#include "plan/plans.h"

#include <random>

#include "ir/builder.h"
#include "ir/ops/catalogue.h"
#include "planner/planner.h"

namespace hexfit {

HandPlan::HandPlan() : Plan({}, {}) {
  constexpr std::int64_t kTile = 2 * kKiB;
  Builder builder(graph);
  const TensorId x = builder.input("x", {kTile / 4}, DType::kFloat32);
  const TensorId a = builder.call("Neg", {x});
  const TensorId b = builder.call("Square", {x});
  const TensorId c = builder.call("Neg", {b});
  const TensorId y = builder.call("Add", {a, c});
  for (const auto& [id, label] : {std::pair{a, "a"}, {b, "b"}, {c, "c"}, {y, "y"}}) graph[id].name = label;
  graph.outputs = {{"y", y}};
  for (const Tensor& tensor : graph.tensors) tilings.push_back({Grid::whole(tensor.shape), Grid::whole(tensor.shape)});

  machine = {find_target("sm8650"), Bytes{3 * kTile}};
  peak_vtcm_bytes = 3 * kTile;
  spill_buffer_bytes = kTile;
  steps = {{a}, {b}, {c}, {y}};
  stays = {{{x}, 0, 0, 1},     {{a}, kTile, 0, 1}, {{b}, 2 * kTile, 1, 2},
           {{c}, kTile, 2, 3}, {{a}, 0, 2, 3},     {{y}, 2 * kTile, 3, 3}};
  transfers = {{TransferKind::kLoad, kX, 0, 0},
               {TransferKind::kSpill, kA, 1, 2},
               {TransferKind::kFill, kAAgain, 2, 3},
               {TransferKind::kStore, kY, 4, 4}};
  traffic = {.inputs = kTile, .outputs = kTile, .spill = kTile, .fill = kTile};
}

Plan planned(std::int64_t vtcm_bytes, int cores, double prefetch_share) {
  Model model;
  Builder builder(model.graph);
  std::mt19937 random(1);
  const auto weight = [&](const Dims& shape) {
    std::vector<double> values(shape.product());
    for (double& value : values) value = (static_cast<double>(random() % 17) - 8) / 64;
    return builder.literal(shape, DType::kFloat32, std::move(values));
  };
  const auto conv = [&](TensorId x, std::int64_t kernel) {
    const Attributes::Ints pads{kernel / 2, kernel / 2};
    return builder.apply(kind::kConv, Attributes().set("before", pads).set("after", pads),
                         {x, weight({32, builder.shape(x)[1], kernel, kernel})});
  };
  const TensorId skip = conv(builder.input("image", {1, 3, 24, 16}, DType::kFloat32), 3);
  const TensorId means = builder.reduce("mean", conv(skip, 1), {2, 3});
  const TensorId gated = conv(builder.call("Mul", {skip, means}), 1);
  const TensorId scores = builder.matmul(builder.reshape(gated, {2, 6144}), weight({6144, 8}));
  const TensorId ids = builder.input("ids", {2}, DType::kInt64);
  const TensorId rows = builder.apply(kind::kGather, Attributes().set_int("axis", 0), {weight({9, 8}), ids});
  model.graph.outputs = {{"y", builder.call("Add", {scores, rows})}};
  return make_plan(model, {find_target("sa8797p"), Bytes{vtcm_bytes}, cores}, {.precision = Precision::kKeep},
                   {.threads = 1, .prefetch_share = prefetch_share})
      .value();
}

std::vector<Array> inputs_for(const Plan& plan) {
  std::mt19937 random(2);
  std::vector<Array> inputs;
  for (const Tensor& tensor : plan.graph.tensors) {
    if (tensor.role != Role::kInput) continue;
    std::string bytes(packed_bytes(tensor.type, tensor.shape.product()), '\0');
    for (std::int64_t i = 0; i < tensor.shape.product(); ++i) {
      store_element(tensor.type, bytes.data(), i, static_cast<double>(random() % 9));
    }
    inputs.push_back({tensor.name, tensor.type, tensor.shape, bytes});
  }
  return inputs;
}

std::vector<std::string> output_bytes(const Plan& plan) {
  std::vector<std::string> outputs;
  for (Array& output : run_plan(plan, inputs_for(plan)).outputs) outputs.push_back(std::move(output.bytes));
  return outputs;
}

}  // namespace hexfit
