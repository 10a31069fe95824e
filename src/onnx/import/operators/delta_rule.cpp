#include "onnx/import/operators/delta_rule.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/ranges.h"
#include "ir/ops/catalogue.h"

namespace hexfit {
namespace {

/// Each question gives nothing if it is asked of nothing, so that a chain of them needs one test at its end.
class TripMatcher {
 public:
  using Found = std::optional<TensorId>;
  using Pair = std::array<Found, 2>;

  TripMatcher(const Graph& graph, std::span<const TensorId> slices) : graph_(&graph), slices_(slices) {}

  /// What `id`, which must have this shape, is a reshape of.
  [[nodiscard]] Found source(Found id, const Dims& shape) const {
    if (!id || at(id).shape != shape) return std::nullopt;
    while (!is_slice(*id) && at(id).is(kind::kReshape)) id = at(id).inputs[0];
    return id;
  }

  /// Which slice `id` is, if it is one of the shape `own` that is used in the shape `used`.
  [[nodiscard]] std::optional<int> slice(Found id, const Dims& used, const Dims& own) const {
    id = source(id, used);
    if (!id || !is_slice(*id) || at(id).shape != own) return std::nullopt;
    return static_cast<int>(std::ranges::find(slices_, *id) - slices_.begin());
  }

  /// The operands of a tensor that is this one scalar function of them.
  [[nodiscard]] Pair operands(Found id, std::string_view function) const {
    const Program* program = id && at(id).op ? program_of(*at(id).op) : nullptr;
    if (program == nullptr || program->instructions().size() != at(id).inputs.size() + 1) return {};
    const Instruction& last = program->instructions().back();
    if (last.function == nullptr || last.function->name != function) return {};
    Pair result;
    for (int i = 0; i < std::min(last.function->arity, 2); ++i) {
      const Instruction& argument = program->instructions()[last.arguments[i]];
      if (argument.source == Instruction::Source::kInput) result[i] = at(id).inputs[argument.input];
    }
    return result;
  }

  [[nodiscard]] Pair factors(Found id) const {
    if (!id || !at(id).is(kind::kMatMul) || at(id).op->attributes().integer("transpose_b", 0) != 0) return {};
    return {at(id).inputs[0], at(id).inputs[1]};
  }

 private:
  [[nodiscard]] const Tensor& at(Found id) const { return (*graph_)[*id]; }
  [[nodiscard]] bool is_slice(TensorId id) const { return contains(slices_, id); }

  const Graph* graph_;
  std::span<const TensorId> slices_;
};

TripMatcher::Pair swapped_if(bool swap, TripMatcher::Pair pair) {
  if (swap) std::swap(pair[0], pair[1]);
  return pair;
}

}  // namespace

LinearAttentionResults apply_linear_attention(Builder& b, const LinearAttentionOperands& operands, double scale) {
  const Dims keys = b.shape(operands.k);
  const std::int64_t sharing = b.shape(operands.q)[3] / keys[3];
  // A task holds all its steps at once, so a long sequence is cut into runs.
  const std::int64_t length = std::max<std::int64_t>(256, ceil_div(keys[2], 1024));
  TensorId state = operands.state;
  std::vector<TensorId> runs;
  for (std::int64_t first = 0; first < keys[2]; first += length) {
    const std::int64_t count = std::min(length, keys[2] - first);
    const auto steps = [&](TensorId x) { return b.shape(x)[2] == 1 ? x : b.slice(x, 2, first, first + count); };
    const std::int64_t rows = count * sharing;
    std::vector inputs{b.reshape(steps(operands.q), {keys[0], keys[1], rows, keys[3]}), steps(operands.k),
                       steps(operands.v), state, steps(operands.decay)};
    if (operands.beta) inputs.push_back(steps(*operands.beta));
    const TensorId packed = b.apply(kind::kLinearAttention, Attributes().set_real("scale", scale), std::move(inputs));
    runs.push_back(b.reshape(b.slice(packed, 2, 0, rows), {keys[0], keys[1], count, sharing * b.shape(packed)[3]}));
    state = b.slice(packed, 2, rows, rows + keys[3]);
  }
  return {b.concat(runs, 2), b.cast(state, b.type(operands.state))};
}

std::optional<DeltaRule> match_delta_rule(const Graph& graph, TensorId state, std::span<const TensorId> slices,
                                          TensorId next, TensorId output) {
  const Dims shape = graph[state].shape;
  if (shape.size() != 4 || shape.product() == 0) return std::nullopt;
  const auto heads = [&](const Dims& rest) { return joined(shape.sub(0, 2), rest); };
  const Dims key = heads({shape[2]});
  const Dims value = heads({shape[3]});
  const TripMatcher m(graph, slices);
  const auto [query, queried] = m.factors(m.source(output, value));
  for (unsigned order = 0; order < 8; ++order) {  // The sum and both products may be written either way round.
    const auto [decayed, update] = swapped_if((order & 1U) != 0, m.operands(next, "Add"));
    const auto [before, gate] = swapped_if((order & 2U) != 0, m.operands(decayed, "Mul"));
    const auto [key_column, delta] = m.factors(update);
    const auto [error, strength] =
        swapped_if((order & 4U) != 0, m.operands(m.source(delta, heads({1, shape[3]})), "Mul"));
    const auto [target, recalled] = m.operands(error, "Sub");
    const auto [key_row, memory] = m.factors(m.source(recalled, value));
    const std::optional<int> q = m.slice(query, heads({1, shape[2]}), key);
    const std::optional<int> k = m.slice(key_row, heads({1, shape[2]}), key);
    const std::optional<int> v = m.slice(target, value, value);
    const std::optional<int> decay =
        m.slice(m.operands(m.source(gate, heads({1, 1})), "Exp")[0], heads({1, 1}), heads({}));
    const std::optional<int> beta = m.slice(strength, heads({1}), heads({}));
    const bool linked =
        queried == next && before == state && memory == decayed && k == m.slice(key_column, heads({shape[2], 1}), key);
    if (linked && q && k && v && decay && beta) return DeltaRule{*q, *k, *v, *decay, *beta};
  }
  return std::nullopt;
}

}  // namespace hexfit
