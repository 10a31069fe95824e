// A quantiser gives a Concat one scale, and beside boxes in pixels every score then rounds to 0. So the join becomes
// two tensors, each with zeros where the other has its values, and whatever moves the join moves both:
//
//     Concat(boxes, scores)   ->   Concat(boxes, 0) and Concat(0, scores)
//
// They meet again only after a layer or a slice has read each, or at an output, in a step that a quantiser leaves
// alone.
#include <algorithm>
#include <functional>
#include <unordered_map>
#include <vector>

#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// Their sum is the tensor. One that is null holds only zeros.
struct Lanes {
  Value others = nullptr;
  Value probabilities = nullptr;
};

/// The parts of a Concat that are in this lane, with zeros for the rest.
Value lane_of_concat(Editor& edit, Value concat, const std::vector<Lanes>& parts, Value Lanes::* lane) {
  const int axis = axis_of(concat, 0);
  const auto on_axis = [&](std::int64_t count) {
    Dims counts = Box::whole(concat->shape).lo;
    counts[axis] = count;
    return counts;
  };
  std::vector<Value> kept;
  std::int64_t gap = 0;
  for (int i = 0; i < std::ssize(parts); ++i) {
    const Value part = parts[i].*lane;
    if (part != nullptr) kept.push_back(edit.pad(part, on_axis(gap), on_axis(0)));
    gap = part != nullptr ? 0 : gap + concat->input(i)->shape[axis];
  }
  return kept.empty() ? nullptr : edit.pad(edit.concat(kept, axis), on_axis(0), on_axis(gap));
}

bool moves_first_operand(Value value) {
  return value->is("Split") ? slice_of(value).has_value() : only_moves_data(value) && !value->is("Pad");
}

class JoinRule {
 public:
  explicit JoinRule(UnlikeJoins joins) : joins_(std::move(joins)) {}

  Value operator()(Editor& edit, Value value) {
    if (value->is("Concat")) {
      join(edit, value);
    } else if (const auto found = lanes_.find(value->input(0)); found != lanes_.end()) {
      const Lanes lanes = found->second;
      if (!moves_first_operand(value)) return through_layer(edit, value, lanes);
      lanes_[value] = {moved(edit, value, lanes.others), moved(edit, value, lanes.probabilities)};
    }
    if (!lanes_.contains(value)) return nullptr;
    const auto [others, probabilities] = lanes_.at(value);
    if (!value->is_output) return edit.binary("Add", others, probabilities);
    // A quantiser skips a Cast, and a Where unless both its choices are quantised.
    const NewAttributes to_same{{"to", file::element_type(value->type)}};
    return edit.where(edit.cast(probabilities, DType::kBool), probabilities, edit.unary("Cast", others, to_same));
  }

 private:
  void join(Editor& edit, Value concat) {
    const std::vector<Value>& operands = concat->node->inputs;
    const auto found = joins_.find(concat->node);
    if (found == joins_.end()) return;
    std::vector<Lanes> parts;
    parts.reserve(operands.size());
    for (std::size_t i = 0; i < operands.size(); ++i) {
      parts.push_back(lanes_.contains(operands[i]) ? lanes_.at(operands[i])
                      : found->second[i]           ? Lanes{.probabilities = operands[i]}
                                                   : Lanes{.others = operands[i]});
    }
    const Lanes lanes{lane_of_concat(edit, concat, parts, &Lanes::others),
                      lane_of_concat(edit, concat, parts, &Lanes::probabilities)};
    if (lanes.others != nullptr && lanes.probabilities != nullptr) lanes_[concat] = lanes;
  }

  static Value moved(Editor& edit, Value move, Value lane) {
    if (move->is("Split")) return edit.slice(lane, slice_of(move).value());
    std::vector<Value> operands = move->node->inputs;
    operands[0] = lane;
    return edit.like(move, operands, move->shape);
  }

  /// A linear layer of a sum is the sum of two. Only the first has the bias.
  static Value through_layer(Editor& edit, Value layer, const Lanes& lanes) {
    if (!layer->is("Conv") && !layer->is("ConvTranspose") && !layer->is("MatMul") && !layer->is("Gemm")) return nullptr;
    std::vector<Value> operands = layer->node->inputs;
    operands[0] = lanes.others;
    return edit.binary("Add", edit.like(layer, operands, layer->shape),
                       edit.like(layer, {lanes.probabilities, operands[1]}, layer->shape));
  }

  UnlikeJoins joins_;
  std::unordered_map<Value, Lanes> lanes_;
};

Network with_separate_joins(const Network& network, const Context& context) {
  const auto is_concat = [](const Node& node) { return node.op->type == "Concat"; };
  // At 16 bits the probabilities keep enough codes.
  const bool is_needed = context.will_have_8_bits && !context.quantizer_takes_hints;
  if (!(is_needed || context.forced) || context.is_quantized || std::ranges::none_of(*network.nodes, is_concat))
    return network;
  const UnlikeJoins joins = context.unlike_joins(network);
  JoinRule rule(joins);
  const Network result = apply_rule(network, std::ref(rule));
  return result.sites > network.sites ? with_sites(result, network.sites + static_cast<int>(joins.size())) : network;
}

}  // namespace

Rewrite separate_joins() {
  return {.name = "separate-joins",
          .summary = "keep probabilities apart from the large values that they are joined with",
          .choice = Choice::kUnlessSlower,
          .guards_quantizing = true,
          .evidence = "Joined with boxes in pixels at 8 bits, every score of a detector rounds to 0.",
          .apply = with_separate_joins};
}

}  // namespace hexfit::rewrite
