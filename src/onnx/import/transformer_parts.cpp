#include "onnx/import/transformer_parts.h"

#include <fmt/format.h>

#include <utility>

#include "base/error.h"
#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"

namespace hexfit {

TensorId split_heads(Builder& builder, TensorId x, std::int64_t heads) {
  const Dims shape = builder.shape(x);
  if (shape.size() != 3 || heads <= 0 || shape[2] % heads != 0) {
    throw BadInput(fmt::format("a tensor of shape {} cannot be split into {} heads", to_string(shape), heads));
  }
  return builder.transpose(builder.reshape(x, {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

TensorId merge_heads(Builder& builder, TensorId x) {
  const Dims shape = builder.shape(x);
  return builder.reshape(builder.transpose(x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

TensorId with_rank(Builder& builder, TensorId x, int rank) {
  const Dims shape = builder.shape(x);
  if (shape.size() > rank) {
    throw BadInput(fmt::format("an operand of shape {} has more than {} axes", to_string(shape), rank));
  }
  return builder.reshape(x, padded_to_rank(shape, rank));
}

TensorId count_up(Builder& builder, const Dims& shape) {
  return builder.reshape(iota(builder, checked_elements(shape)), shape);
}

TensorId gather_rows(Builder& builder, TensorId table, TensorId indices) {
  return builder.apply(kind::kGather, Attributes().set_int("axis", 0), {table, indices});
}

TensorId mask_bias(Builder& builder, TensorId visible, double masked, DType type) {
  return builder.call("Where", {visible, builder.scalar(0, type), builder.scalar(masked, type)}, type);
}

TensorId plus(Builder& builder, std::optional<TensorId> a, TensorId b) { return a ? builder.call("Add", {*a, b}) : b; }

TensorId attend(Builder& builder, Attributes attributes, TensorId q, TensorId k, TensorId v,
                std::optional<TensorId> bias) {
  std::vector<TensorId> inputs = {q, k, v};
  if (bias) inputs.push_back(with_rank(builder, *bias, 4));
  return builder.apply(kind::kAttention, std::move(attributes), std::move(inputs));
}

TensorId rotate(Builder& builder, TensorId x, TensorId cos, TensorId sin, bool interleaved) {
  const Dims table = builder.shape(cos);
  if (table.size() != 3 || table != builder.shape(sin)) {
    throw BadInput(fmt::format("its cosines and sines have the shapes {} and {}, not batch x tokens x pairs",
                               to_string(table), to_string(builder.shape(sin))));
  }
  Attributes attributes;
  attributes.set_int("rotary_dim", 2 * table[2]).set_int("interleaved", interleaved ? 1 : 0);
  const Dims for_all_heads = {table[0], 1, table[1], table[2]};
  return builder.apply(kind::kRope, std::move(attributes),
                       {x, builder.reshape(cos, for_all_heads), builder.reshape(sin, for_all_heads)});
}

namespace {

Attributes along_rows(const Builder& builder, TensorId x, std::string_view function) {
  return Attributes().set_int("axes", builder.shape(x).size() - 1).set("function", std::string(function));
}

}  // namespace

TensorId normalize_rows(Builder& builder, std::string_view function, TensorId x, TensorId scale, double epsilon) {
  const Attributes attributes = along_rows(builder, x, function).set_real("epsilon", epsilon);
  return builder.call("Mul", {builder.apply(kind::kNormalize, attributes, {x}), scale});
}

TensorId softmax_rows(Builder& builder, TensorId x) {
  return builder.apply(kind::kNormalize, along_rows(builder, x, "softmax"), {x});
}

TensorId choose_experts(Builder& builder, TensorId scores, std::int64_t count) {
  return builder.apply(kind::kTopK, Attributes().set_int("axis", 1).set_int("k", count).set_int("largest", 1), {scores},
                       DType::kInt64);
}

TensorId routing_weights(Builder& builder, TensorId weights, TensorId experts, bool normalize) {
  const TensorId chosen = builder.apply(kind::kGatherElements, Attributes().set_int("axis", 1), {weights, experts});
  return normalize ? builder.call("Div", {chosen, builder.reduce("sum", chosen, {1})}) : chosen;
}

TensorId apply_experts(Builder& builder, TensorId x, TensorId weights, TensorId experts) {
  return builder.apply(kind::kExpertMatMul, Attributes().set_int("transpose_b", 1), {x, weights, experts});
}

TensorId mix_experts(Builder& builder, TensorId results, TensorId weights, const Dims& shape) {
  const TensorId weighted =
      builder.call("Mul", {results, builder.reshape(weights, joined(builder.shape(weights), {1}))});
  return builder.reshape(builder.reduce("sum", weighted, {1}), shape);
}

}  // namespace hexfit
