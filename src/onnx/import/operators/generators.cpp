// Operators whose result is known before the run: constants, shapes, ranges and random numbers. All are weights.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "ir/constants.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

TensorId constant(NodeContext& node) {
  Builder& b = node.builder();
  for (const char* name : {"value", "sparse_value"}) {
    if (const std::optional<TensorId> tensor = node.tensor(name)) return *tensor;
  }
  if (node.has("value_float")) return b.scalar(node.real("value_float", 0), DType::kFloat32);
  if (node.has("value_int")) return int_literal(b, {}, node.ints("value_int"));
  if (node.has("value_ints")) return int_literal(b, {std::ssize(node.ints("value_ints"))}, node.ints("value_ints"));
  if (!node.has("value_floats")) throw Unsupported("it holds no numbers");
  return b.literal({std::ssize(node.reals("value_floats"))}, DType::kFloat32, node.reals("value_floats"));
}

void constant_of_shape(NodeContext& node) {
  Builder& b = node.builder();
  const Dims shape(node.known_ints(0));
  checked_elements(shape);
  const std::optional<TensorId> value = node.tensor("value");
  node.set_output(0, b.expand(value ? b.reshape(*value, {}) : b.scalar(0, DType::kFloat32), shape));
}

void shape_of(NodeContext& node) {
  const Dims shape = node.shape(0);
  const auto place = [&](std::int64_t axis) {
    return static_cast<int>(std::clamp<std::int64_t>(axis < 0 ? axis + shape.size() : axis, 0, shape.size()));
  };
  const int first = place(node.integer("start", 0));
  const Dims part = shape.sub(first, std::max(first, place(node.integer("end", shape.size()))));
  node.set_output(0, int_literal(node.builder(), {part.size()}, to_ints(part)));
}

void range(NodeContext& node) {
  const double start = node.known_real(0);
  const double delta = node.known_real(2);
  expect(delta != 0, "its step is 0");
  node.require_one_value(1);
  const std::optional<Unsupported> open = node.why_unknown(1);
  if (open && open->fix().find("--assume") != std::string::npos) throw Unsupported(*open);
  const std::int64_t count = open
                                 ? node.data_dependent_length("its length", std::nullopt)
                                 : std::max<std::int64_t>(0, to_int64(std::ceil((node.known_real(1) - start) / delta)));
  const auto element = [start, delta](const Dims& at) { return start + static_cast<double>(at[0]) * delta; };
  node.set_output(0, tabulated(node.builder(), {count}, node.type(0), element));
}

void eye_like(NodeContext& node) {
  const Dims shape = node.shape(0, 2, 2);
  const auto element = [k = node.integer("k", 0)](const Dims& at) { return at[1] - at[0] == k ? 1.0 : 0.0; };
  node.set_output(0, tabulated(node.builder(), shape, node.dtype("dtype").value_or(node.type(0)), element));
}

/// The same numbers on every platform, which the standard library's distributions do not promise.
TensorId random_numbers(NodeContext& node, const Dims& shape, DType type, bool normal) {
  node.note("Random numbers are taken to be drawn in advance, and are read from main memory as weights are.");
  const double offset = node.real(normal ? "mean" : "low", 0);
  const double spread = normal ? node.real("scale", 1) : node.real("high", 1) - offset;
  std::uint64_t seed = node.builder().graph().size();
  if (node.has("seed")) seed = to_int64(node.real("seed", 0));
  auto element = [=, engine = std::mt19937_64(seed)](const Dims&) mutable {
    const auto uniform = [&] { return static_cast<double>(engine() >> 11U) * 0x1p-53; };
    const double first = uniform();
    if (!normal) return offset + spread * first;
    return offset + spread * std::sqrt(-2 * std::log1p(-first)) * std::cos(2 * std::numbers::pi * uniform());
  };
  return tabulated(node.builder(), shape, type, element);
}

void random(NodeContext& node) {
  const bool like = node.op_type().ends_with("Like");
  const Dims shape = like ? node.shape(0) : Dims(node.ints("shape"));
  const DType type = node.dtype("dtype").value_or(like ? node.type(0) : DType::kFloat32);
  node.set_output(0, random_numbers(node, shape, type, node.op_type().starts_with("RandomNormal")));
}

void bernoulli(NodeContext& node) {
  const TensorId draws = random_numbers(node, node.shape(0), DType::kFloat32, false);
  node.set_output(0, node.builder().call("Less", {draws, node.input(0)}, node.dtype("dtype").value_or(node.type(0))));
}

}  // namespace

TensorId tabulated(Builder& b, const Dims& shape, DType type, std::function<double(const Dims&)> formula) {
  auto fill = [shape, type, formula = std::move(formula)](std::span<const Patch>) {
    Patch patch = Patch::filled(Box::whole(shape), 0);
    double* to = patch.values.data();
    for_each_point(patch.box, [&, next = formula](const Dims& at) { *to++ = rounded(type, next(at)); });
    return patch;
  };
  return b.weight({}, shape, type, computed_constant(checked_elements(shape), {}, std::move(fill)));
}

TensorId coordinates(Builder& b, const Dims& shape, int axis) {
  Dims line = Dims::filled(shape.size(), 1);
  line[axis] = shape[axis];
  return tabulated(b, line, DType::kInt32, [axis](const Dims& at) { return static_cast<double>(at[axis]); });
}

TensorId zeros(Builder& b, const Dims& shape, DType type) { return b.expand(b.scalar(0, type), shape); }

TensorId iota(Builder& b, std::int64_t count) {
  return tabulated(b, {count}, DType::kInt64, [](const Dims& at) { return static_cast<double>(at[0]); });
}

void add_generators(TranslatorTable& table) {
  table.add("Constant", [](NodeContext& node) { node.set_output(0, constant(node)); });
  table.add("ConstantOfShape", constant_of_shape);
  table.add("Shape", shape_of);
  table.add("Size",
            [](NodeContext& node) { node.set_output(0, int_literal(node.builder(), {}, {node.shape(0).product()})); });
  table.add("Range", range);
  table.add("EyeLike", eye_like);
  for (const char* name : {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"})
    table.add(name, random);
  table.add("Bernoulli", bernoulli);
}

}  // namespace hexfit
