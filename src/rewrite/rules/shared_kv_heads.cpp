// In grouped-query attention several query heads read one head of keys and values, which exporters copy for each of
// them. Here the queries of a group become more rows of one product:
//
//     [B,Hq,S,D] x repeat([B,Hkv,D,T])        ->        [B,Hkv,(Hq/Hkv)*S,D] x [B,Hkv,D,T]
#include "base/ranges.h"
#include "rewrite/match/layers.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// An Expand, a Tile, or a Concat of one tensor, that repeats a single axis of extent 1. Gives that axis.
std::optional<int> repeated_axis(Value value) {
  const std::vector<Value>& inputs = value->node->inputs;
  const bool copies = value->is("Concat") && std::ranges::count(inputs, inputs[0]) == std::ssize(inputs);
  if (!is_broadcast(value) && !copies) return std::nullopt;
  const Dims small = padded_to_rank(inputs[0]->shape, value->rank());
  const auto axis = static_cast<int>(std::ranges::mismatch(small, value->shape).in1 - small.begin());
  const bool alone =
      axis < small.size() && small[axis] == 1 && value->elements() == small.product() * value->shape[axis];
  return alone ? std::optional(axis) : std::nullopt;
}

/// A Gather of 0, 0, 1, 1, ..., which is how repeat_interleave may be written.
bool gathers_each_in_turn(Value value, int axis) {
  const std::shared_ptr<const Patch> indices = value->is("Gather") ? known_values(value->input(1)) : nullptr;
  if (!indices || axis_of(value, 0) != axis || value->input(1)->rank() != 1) return false;
  const std::int64_t copies = value->shape[axis] / value->input(0)->shape[axis];
  if (copies < 2 || value->shape[axis] % value->input(0)->shape[axis] != 0) return false;
  for (std::int64_t i = 0; i < value->shape[axis]; ++i) {
    if (static_cast<std::int64_t>(indices->values[i]) != i / copies) return false;
  }
  return true;
}

/// `value` with one of each run of equal neighbours along `axis`, or null if it is not built from copies.
Value without_copies(Editor& edit, Value value, int axis) {
  Dims shape = value->shape;
  if (value->is("Transpose") || scaled_of(value)) {
    const Value operand = value->is("Transpose") ? value->input(0) : scaled_of(value)->operand;
    const int own = value->is("Transpose") ? static_cast<int>(perm_of(value)[axis]) : axis;
    const Value shared = without_copies(edit, operand, own);
    if (shared == nullptr || (!value->is("Transpose") && other_operand(value, operand)->elements() > 1)) return nullptr;
    shape[axis] = shared->shape[own];
    return edit.like(value, mapped(value->node->inputs, [&](Value input) { return input == operand ? shared : input; }),
                     shape);
  }
  if (gathers_each_in_turn(value, axis)) return value->input(0);
  if (repeated_axis(value) == axis)
    return edit.reshape(value->input(0), padded_to_rank(value->input(0)->shape, value->rank()));
  if (!is_reshape(value)) return nullptr;
  const Value source = value->input(0);
  for (int own = 0; own < source->rank(); ++own) {
    if (source->shape[own] == 1 || source->shape.stride(own) != shape.stride(axis)) continue;
    const Value shared = without_copies(edit, source, own);
    const std::int64_t copies = shared != nullptr ? source->elements() / shared->elements() : 0;
    if (shared == nullptr || shape[axis] % copies != 0) return nullptr;
    shape[axis] /= copies;
    return edit.reshape(shared, shape);
  }
  return nullptr;
}

/// The second operand of a product, with each of its heads once.
Value shared_heads(Editor& edit, Value product) {
  const int rank = product->rank();
  if (!product->is("MatMul") || rank < 3 || product->input(0)->rank() != rank || product->input(1)->rank() != rank)
    return nullptr;
  if (product->input(0)->shape[rank - 3] != product->input(1)->shape[rank - 3]) return nullptr;
  return without_copies(edit, product->input(1), rank - 3);
}

Dims grouped_shape(Dims shape, std::int64_t groups) {
  const int heads = shape.size() - 3;
  shape[heads + 1] *= shape[heads] / groups;
  shape[heads] = groups;
  return shape;
}

/// A mask or a bias for scores of this shape, once their heads are grouped.
Value grouped_operand(Editor& edit, Value operand, const Dims& scores, std::int64_t groups) {
  if (operand == nullptr) return nullptr;
  const int heads = scores.size() - 3;
  Dims shape = padded_to_rank(operand->shape, scores.size());
  if (shape[heads] == 1 && shape[heads + 1] == 1) return operand;
  if (shape[heads] == 1)
    return edit.concat(std::vector(scores[heads] / groups, edit.reshape(operand, shape)), heads + 1);
  shape[heads + 1] = scores[heads + 1];
  return edit.reshape(edit.expand(operand, shape), grouped_shape(shape, groups));
}

Value grouped_product(Editor& edit, Value product, Value rows, Value shared) {
  const std::int64_t groups = shared->shape[shared->rank() - 3];
  return edit.like(product, {edit.reshape(rows, grouped_shape(product->input(0)->shape, groups)), shared},
                   grouped_shape(product->shape, groups));
}

Value with_shared_heads(Editor& edit, Value value) {
  const Value shared = shared_heads(edit, value);
  if (shared == nullptr) return nullptr;
  const std::int64_t groups = shared->shape[shared->rank() - 3];
  Value rows = edit.current(value->input(0));
  // In a whole block the scores stay grouped, which saves two reshapes of them.
  const std::optional<Attention> block = attention_of(value);
  const Value keys = block ? shared_heads(edit, block->scores) : nullptr;
  if (keys != nullptr && keys->shape[keys->rank() - 3] == groups) {
    Value before = block->scores;
    rows = grouped_product(edit, before, before->input(0), keys);
    for (const Value step : block->steps) {
      const auto grouped = [&](Value input) {
        return input == before ? rows : grouped_operand(edit, input, step->shape, groups);
      };
      rows = edit.like(step, mapped(step->node->inputs, grouped), grouped_shape(step->shape, groups));
      before = step;
    }
  }
  return edit.reshape(grouped_product(edit, value, rows, shared), value->shape);
}

}  // namespace

Rewrite shared_kv_heads() {
  return {.name = "shared-kv-heads",
          .summary = "read shared KV heads in place of copies",
          .evidence = "Four layers of SmolLM2: 8.09 to 4.00 ms.",
          .apply = one_pass<with_shared_heads>};
}

}  // namespace hexfit::rewrite
