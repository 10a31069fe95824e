// The layers of language models that carry a state of fixed size in place of a cache.

#include <cmath>

#include "ir/ops/catalogue.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/delta_rule.h"
#include "onnx/import/operators/families.h"
#include "onnx/import/transformer_parts.h"

namespace hexfit {
namespace {

void causal_conv(NodeContext& node) {
  if (node.integer("ndim", 1) != 1) throw Unsupported("it convolves over more than one axis");
  Builder& b = node.builder();
  const Dims x = node.shape(0, 3, 3);
  const std::int64_t dilation = checked_magnitudes({node.integer("dilation", 1)}, "dilation")[0];
  expect(dilation > 0, "its dilation must be positive");
  const std::int64_t carried = (node.shape(1, 3, 3)[2] - 1) * dilation;
  const TensorId past = node.has_input(3) ? node.input(3) : zeros(b, {x[0], x[1], carried}, node.type(0));
  const TensorId padded = b.concat({past, node.input(0)}, 2);
  std::vector inputs{padded, node.input(1)};
  if (node.has_input(2)) inputs.push_back(node.input(2));
  const TensorId y =
      b.apply(kind::kConv, Attributes().set_int("group", x[1]).set_int("dilations", dilation), std::move(inputs));
  const std::string activation = node.choice("activation", {"none", "silu", "swish"});
  node.set_output(0, activation == "none" ? y : b.call("Silu", {y}));
  node.set_output(1, b.slice(padded, 2, x[2], x[2] + carried));
}

void linear_attention(NodeContext& node) {
  enum Input : std::uint8_t { kQueries, kKeys, kValues, kPast, kDecay, kBeta };
  Builder& b = node.builder();
  const std::string rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool gated = rule == "gated" || rule == "gated_delta";
  const bool delta = rule == "delta" || rule == "gated_delta";
  const std::int64_t key_heads = node.integer("kv_num_heads");
  const std::int64_t query_heads = node.integer("q_num_heads");
  if (key_heads <= 0 || query_heads <= 0 || query_heads % key_heads != 0 ||
      query_heads > node.shape(kQueries, 3, 3)[2]) {
    throw BadInput("its query heads do not divide among its key heads");
  }
  const std::int64_t heads = node.integer("v_num_heads", 0) > 0 ? node.integer("v_num_heads") : key_heads;
  expect(heads % key_heads == 0 && heads <= node.shape(kValues, 3, 3)[2],
         "its value heads do not divide among its key heads");
  const auto by_head = [&](int input, std::int64_t count) { return split_heads(b, node.input(input), count); };
  const auto for_each_value_head = [&](int input) {
    const TensorId x = by_head(input, key_heads);
    if (heads == key_heads) return x;
    const Dims shape = b.shape(x);
    const Dims copies{shape[0], key_heads, heads / key_heads, shape[2], shape[3]};
    return b.reshape(b.expand(b.reshape(x, with_unit_axes(shape, {2})), copies), {shape[0], heads, shape[2], shape[3]});
  };
  const std::int64_t sharing = query_heads / key_heads;
  const TensorId q = for_each_value_head(kQueries);
  const TensorId k = for_each_value_head(kKeys);
  const TensorId v = by_head(kValues, heads);
  const Dims keys = b.shape(k);
  const std::int64_t columns = b.shape(v)[3];
  if (keys.product() == 0) throw BadInput("its keys are empty");
  const TensorId decay = gated ? by_head(kDecay, heads) : zeros(b, {1, 1, 1, 1}, node.type(kQueries));
  std::optional<TensorId> beta;
  if (delta) beta = by_head(kBeta, node.shape(kBeta, 3, 3)[2] == 1 ? 1 : heads);
  const double scale = node.real("scale", 0) != 0 ? node.real("scale", 0) : 1 / std::sqrt(static_cast<double>(keys[3]));

  if (b.shape(q)[3] != sharing * keys[3]) throw BadInput("its queries and keys differ in width");
  const TensorId past =
      node.has_input(kPast) ? node.input(kPast) : zeros(b, {keys[0], heads, keys[3], columns}, b.type(q));
  const auto [outputs, state] = apply_linear_attention(b, {q, k, v, past, decay, beta}, scale);
  node.set_output(0, b.reshape(b.transpose(outputs, {0, 2, 1, 3}), {keys[0], keys[2], sharing * heads * columns}));
  node.set_output(1, state);
}

}  // namespace

void add_state_space(TranslatorTable& table) {
  for (const std::string_view domain : {std::string_view{}, kMicrosoft}) {
    table.add(domain, "CausalConvWithState", causal_conv);
    table.add(domain, "LinearAttention", linear_attention);
  }
}

}  // namespace hexfit
