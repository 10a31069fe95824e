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

/// A weight whose element at each row-major offset is worked out only when it is loaded.
TensorId generated(Builder& b, const Dims& shape, DType type, std::function<double(std::int64_t)> element) {
  auto fill = [shape, type, element = std::move(element)](std::span<const Patch>) {
    Patch result = Patch::filled(Box::whole(shape), 0);
    auto next = element;  // It may have a state, and each load starts afresh.
    for (std::int64_t i = 0; i < std::ssize(result.values); ++i) result.values[i] = rounded(type, next(i));
    return result;
  };
  return b.weight({}, shape, type, computed_constant(checked_elements(shape), {}, std::move(fill)));
}

TensorId constant(NodeContext& node) {
  Builder& b = node.builder();
  for (const char* name : {"value", "sparse_value"}) {
    if (const std::optional<TensorId> tensor = node.tensor(name)) return *tensor;
  }
  const Attributes& given = node.attributes();
  if (given.has("value_float")) return b.scalar(node.real("value_float", 0), DType::kFloat32);
  if (given.has("value_int")) return int_literal(b, {}, node.ints("value_int"));
  if (given.has("value_ints")) return int_literal(b, {std::ssize(node.ints("value_ints"))}, node.ints("value_ints"));
  if (!given.has("value_floats")) throw Unsupported("it holds no numbers");
  return b.literal({std::ssize(given.reals("value_floats"))}, DType::kFloat32, given.reals("value_floats"));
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
  std::int64_t count = 0;
  try {
    count = std::max<std::int64_t>(0, to_int64(std::ceil((node.known_real(1) - start) / delta)));
  } catch (const Unsupported& error) {
    if (error.fix().find("--assume") != std::string::npos) throw;
    count = node.data_dependent_length("its length", std::nullopt);
  }
  const auto element = [start, delta](std::int64_t i) { return start + static_cast<double>(i) * delta; };
  node.set_output(0, generated(node.builder(), {count}, node.type(0), element));
}

void eye_like(NodeContext& node) {
  const Dims shape = node.shape(0, 2, 2);
  const auto element = [columns = shape[1], k = node.integer("k", 0)](std::int64_t i) {
    return i % columns - i / columns == k ? 1.0 : 0.0;
  };
  node.set_output(0, generated(node.builder(), shape, node.dtype("dtype").value_or(node.type(0)), element));
}

/// The same numbers on every platform, which the standard library's distributions do not promise.
TensorId random_numbers(NodeContext& node, const Dims& shape, DType type, bool normal) {
  node.note("Random numbers are taken to be drawn in advance, and are read from main memory as weights are.");
  const double offset = node.real(normal ? "mean" : "low", 0);
  const double spread = normal ? node.real("scale", 1) : node.real("high", 1) - offset;
  std::uint64_t seed = node.builder().graph().size();
  if (node.attributes().has("seed")) seed = to_int64(node.real("seed", 0));
  auto element = [=, engine = std::mt19937_64(seed)](std::int64_t) mutable {
    const auto uniform = [&] { return static_cast<double>(engine() >> 11U) * 0x1p-53; };
    const double first = uniform();
    if (!normal) return offset + spread * first;
    return offset + spread * std::sqrt(-2 * std::log1p(-first)) * std::cos(2 * std::numbers::pi * uniform());
  };
  return generated(node.builder(), shape, type, element);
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

TensorId iota(Builder& b, std::int64_t count) {
  return generated(b, {count}, DType::kInt64, [](std::int64_t i) { return static_cast<double>(i); });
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
