// Pads a sequence to whole blocks of the NPU, once at its start, and cuts the padding off at its end.
//
// The padding is copies of the last token. Every layer treats them as it treats that token, so they stay copies, and no
// tensor gets a value that it did not have: scales carry over. In attention, the token and its P copies must count as
// one key. The copies get a weight of exp(-m) each, and the token the rest, 1 - P exp(-m). That is equal for any m and
// any scores, so m can be small enough for quantised scores to hold it. Where it can, the product of queries and keys
// adds that bias itself, since an Add on the scores takes as long as the rest of the attention.
#include <cmath>
#include <numeric>

#include "base/ranges.h"
#include "rewrite/match/layers.h"
#include "rewrite/match/ties.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// 8 rows of 4 tokens fill a block of 16-bit values.
constexpr std::int64_t kTokenBlock = 32;

using AxisSet = std::set<int>;

/// A softmax whose rows are summed away at once, so that their padding is never seen.
bool weighs_values(Value value) {
  return is_softmax_of_rows(value) && value->read_once() && attention_of(value->readers[0]->outputs.data()) &&
         value->readers[0]->inputs[0] == value;
}

std::optional<std::vector<int>> padding_ties(Value value, int axis) {
  const auto is_real = [](Value input) { return input == nullptr || input->fixed || is_float(input->type); };
  if (value->fixed || !is_float(value->type) || value->is("Conv") || !std::ranges::all_of(value->node->inputs, is_real))
    return std::nullopt;
  if (axis == value->rank() - 1 && weighs_values(value)) return std::vector{axis};
  std::optional<std::vector<int>> tied = tied_axes(value, axis);
  // A product's columns are its weight's, which would only grow.
  const bool pads_weight =
      (value->is("MatMul") || value->is("Gemm")) && tied && (*tied)[1] != kUntied && value->input(1)->fixed;
  return pads_weight ? std::nullopt : tied;
}

/// For each value, the axes along which it is computed with padding: all that ties lead to from a block's queries.
std::unordered_map<Value, AxisSet> token_axes(const Network& network) {
  std::vector<std::pair<Value, int>> open;
  for (const Node& node : *network.nodes) {
    const Value result = node.outputs.data();
    if (!attention_of(result)) continue;
    const std::int64_t queries = result->shape[result->rank() - 2];
    if (queries > kTokenBlock && queries % kTokenBlock != 0) open.emplace_back(result, result->rank() - 2);
  }
  std::unordered_map<Value, AxisSet> padded;
  std::set<std::pair<Value, int>> seen;
  while (!open.empty()) {
    const auto [value, axis] = open.back();
    open.pop_back();
    if (!seen.emplace(value, axis).second || value->fixed) continue;
    if (const std::optional<std::vector<int>> tied = padding_ties(value, axis)) {
      padded[value].insert(axis);
      for (std::size_t i = 0; i < tied->size(); ++i) {
        if ((*tied)[i] != kUntied) open.emplace_back(value->node->inputs[i], (*tied)[i]);
      }
    }
    for (const Node* reader : value->readers) {
      for (const Tensor& result : reader->outputs) {
        for (int other = 0; other < result.rank(); ++other) {
          const auto tied = result.shape[other] == value->shape[axis] ? padding_ties(&result, other) : std::nullopt;
          for (std::size_t i = 0; tied && i < tied->size(); ++i) {
            if (reader->inputs[i] == value && (*tied)[i] == axis) open.emplace_back(&result, other);
          }
        }
      }
    }
  }
  return padded;
}

Value with_copies(Editor& edit, Value value, const AxisSet& axes) {
  for (const int axis : axes) {
    const std::int64_t count = value->shape[axis];
    std::vector<std::int64_t> indices(round_up(count, kTokenBlock), count - 1);
    if (value->fixed) {
      std::iota(indices.begin(), indices.begin() + count, 0);
      value = edit.gather(value, axis, edit.indices(indices));
    } else {
      // A Pad of edges is slower, and a quantiser may leave a Gather in float.
      std::vector<Value> parts(indices.size() - count + 1, edit.slice(value, axis, count - 1, count));
      parts[0] = value;
      value = edit.concat(parts, axis);
    }
  }
  return value;
}

/// The product of queries and transposed keys, with a bias for each key. The bias is spread over a block of further
/// channels, whose values are then too small to widen a quantiser's ranges.
Value with_bias_channels(Editor& edit, Value product, const std::vector<double>& bias) {
  constexpr std::int64_t kBlockChannels = 32;
  const Value queries = product->input(0);
  const Value keys = product->input(1);
  const std::int64_t width = queries->shape.back();
  const std::int64_t added = round_up(width + kBlockChannels / 4, kBlockChannels) - width;
  const auto with_channels = [&](Value operand, int axis, const Dims& row, const std::vector<double>& values) {
    Dims shape = operand->shape;
    shape[axis] = added;
    const Value part = edit.constant(padded_to_rank(row, shape.size()), operand->type, values);
    return edit.concat({operand, edit.expand(part, shape)}, axis);
  };
  const double query = 0.5;
  const auto shares = mapped(bias, [&](double value) { return value / query / static_cast<double>(added); });
  return edit.like(product,
                   {with_channels(queries, queries->rank() - 1, {1}, {query}),
                    with_channels(keys, keys->rank() - 2, {std::ssize(bias)}, shares)},
                   product->shape);
}

/// `scores` of `keys` real keys and their padding, with the last key's weight shared out.
Value with_shared_weight(Editor& edit, Value scores, std::int64_t keys) {
  const Dims shape = padded_to_rank({scores->shape.back()}, scores->rank());
  const RoundingPtr& old = scores->rounding;
  const DType codes = old ? old->codes : DType::kUInt16;
  const double levels = highest(codes) - lowest(codes);
  const double depth = std::log(static_cast<double>(shape.back() - keys) * levels);
  std::vector<double> mask(shape.back(), -depth);
  std::fill_n(mask.begin(), keys, 0);
  mask[keys - 1] = std::log1p(-1 / levels);
  if (!old && scores->is("MatMul") && scores->input(0)->rank() > 1 && scores->input(1)->rank() > 1 &&
      !scores->input(0)->rounding && !scores->input(1)->rounding)
    return with_bias_channels(edit, scores, mask);
  if (!old) {
    const Value bias = edit.constant(shape, scores->type, mask);
    // An earlier mask is smaller than the scores, so the two are added first.
    const Value earlier = scores->is("Add") ? std::ranges::min(scores->node->inputs, {}, &Tensor::elements) : scores;
    if (earlier->elements() == scores->elements()) return edit.rounded(edit.binary("Add", scores, bias), nullptr);
    return edit.like(scores, {other_operand(scores, earlier), edit.rounded(edit.binary("Add", earlier, bias), nullptr)},
                     scores->shape);
  }
  for (double& value : mask) value = std::round(value / depth * levels) + highest(codes);
  const Value bias = edit.dequantized(shape, mask, {depth / levels, highest(codes), codes, old->domain}, scores->type);
  const double scale = old->scale + depth / (levels - 1);
  const double zero =
      std::min(highest(codes), lowest(codes) + std::round(((old->zero - lowest(codes)) * old->scale + depth) / scale));
  return edit.rounded(edit.binary("Add", scores, bias),
                      std::make_shared<Rounding>(Rounding{scale, zero, codes, old->domain}));
}

class PaddingRule {
 public:
  explicit PaddingRule(const Network& network) : axes_(token_axes(network)) {}

  Value operator()(Editor& edit, Value value) {
    if (has_padded_keys(value) || (!axes_.contains(value) && !has_padded_keys(value->input(0)))) return nullptr;
    const AxisSet& axes = axes_[value];
    const auto afresh = [&](Value operand, const AxisSet& wanted) { return with_copies(edit, operand, wanted); };
    if (edit.network().history) edit.claim(with_copies(edit, value, axes), compute(edit, value, afresh));
    padded_[value] =
        compute(edit, value, [&](Value operand, const AxisSet& wanted) { return padded(edit, operand, wanted); });
    return edit.slice(padded_[value], Box::whole(value->shape));
  }

 private:
  using Operands = std::function<Value(Value, const AxisSet&)>;

  [[nodiscard]] bool has_padded_keys(Value value) const {
    return value != nullptr && value->is("Softmax") && axes_.contains(value) &&
           axes_.at(value).contains(value->rank() - 1);
  }

  Value padded(Editor& edit, Value value, AxisSet wanted) {
    if (!padded_.contains(value)) return with_copies(edit, value, wanted);
    Box kept = Box::whole(padded_[value]->shape);
    for (const int axis : axes_[value]) {
      if (wanted.erase(axis) == 0) kept.hi[axis] = value->shape[axis];
    }
    return with_copies(edit, edit.slice(padded_[value], kept), wanted);
  }

  /// A softmax over padded keys is computed with the product that reads it.
  Value compute(Editor& edit, Value value, const Operands& operand) {
    std::vector<Value> operands = value->node->inputs;
    std::vector<AxisSet> wanted(operands.size());
    Dims shape = value->shape;
    for (const int axis : axes_[value]) {
      shape[axis] = round_up(shape[axis], kTokenBlock);
      const std::vector<int> tied = padding_ties(value, axis).value();
      for (std::size_t i = 0; i < tied.size(); ++i) {
        if (tied[i] != kUntied) wanted[i].insert(tied[i]);
      }
    }
    const bool sums_keys = has_padded_keys(operands[0]);
    if (sums_keys) wanted[1].insert(operands[1]->rank() - 2);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i] != nullptr)
        operands[i] = i == 0 && sums_keys ? compute(edit, operands[0], operand) : operand(operands[i], wanted[i]);
    }
    if (has_padded_keys(value)) operands[0] = with_shared_weight(edit, operands[0], value->shape.back());
    return resized(edit, value, operands, shape);
  }

  std::unordered_map<Value, AxisSet> axes_;
  std::unordered_map<Value, Value> padded_;
};

Network with_padded_tokens(const Network& network, const Context&) {
  const Network result = apply_rule(network, PaddingRule(network));
  const auto is_block = [&](const Node& node) {
    const Value value = node.outputs.data();
    return attention_of(value) && value->shape[value->rank() - 2] % kTokenBlock != 0;
  };
  return with_sites(result, network.sites + static_cast<int>(std::ranges::count_if(*network.nodes, is_block) -
                                                             std::ranges::count_if(*result.nodes, is_block)));
}

}  // namespace

Rewrite pad_tokens() {
  return {.name = "pad-tokens",
          .summary = "pad the tokens to a multiple of 32",
          .choice = Choice::kWithItsGroup,
          .bias = {.in_float = 1.05, .quantized = 0.8},
          .evidence = "Four layers of ViT-B at 8 bits: 1.66 to 1.26 ms.",
          .apply = with_padded_tokens};
}

}  // namespace hexfit::rewrite
