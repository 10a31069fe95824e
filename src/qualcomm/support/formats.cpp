#include "qualcomm/support/formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/ranges.h"
#include "qualcomm/support/rules.h"

namespace hexfit::support {
namespace {

bool is_activation(const Node& node) { return node.type == "Relu" || node.type == "Clip"; }

/// Whether it is a Relu or a Clip that rounding to the codes after it already does.
bool is_implied_by_codes(const Node& node) {
  if (node.output()->file->encoded) return !node.input(0)->file->encoded;
  const Node* coding = read_by(node.output(), "QuantizeLinear");
  if (coding == nullptr || !coding->output()->sized() || node.input(0)->producer->is_coding()) return false;
  const std::vector<double> scale = values_of(coding->input(1));
  const std::vector<double> zero = coding->input(2) != nullptr ? values_of(coding->input(2)) : std::vector{0.0};
  const std::vector<double> low = node.type == "Relu" ? std::vector{0.0} : values_of(node.input(1));
  const std::vector<double> high = node.input(2) != nullptr ? values_of(node.input(2)) : std::vector{HUGE_VAL};
  if (scale.size() != 1 || zero.size() != 1 || low.size() != 1 || high.size() != 1) return false;
  const DType codes = *coding->output()->file->type;
  return std::round(low[0] / scale[0]) + zero[0] <= lowest(codes) &&
         std::round(high[0] / scale[0]) + zero[0] >= highest(codes);
}

std::optional<Codes> encoded(const Edge& edge) {
  return is_float(*edge.file->encoded) ? std::nullopt : std::optional(Codes{*edge.file->encoded});
}

bool same_grid(const Codes& a, const Codes& b) {
  if (a.coding == nullptr || b.coding == nullptr) return true;
  const auto zero = [](const Node& coding) {
    return coding.input(2) != nullptr ? values_of(coding.input(2)) : std::vector{0.0};
  };
  return values_of(a.coding->input(1)) == values_of(b.coding->input(1)) && zero(*a.coding) == zero(*b.coding);
}

/// Weights may have codes of another type than the activations, and a bias must have int32.
bool suits(const Node& node, int index, const Codes& codes, DType activations) {
  if (index == 0 || !rules().weighted.contains(node.type)) return codes.type == activations;
  return index != 2 || codes.type == DType::kInt32 || !rules().takes_activation.contains(node.type);
}

}  // namespace

std::string codes_name(DType type) {
  if (is_float(type)) return std::string(name(type));
  return fmt::format("{}{}", lowest(type) < 0 ? 's' : 'q', bits(type));
}

int typed_operand(const Node& node) {
  // A Where chooses by its first operand, and either of the others may be a plain constant.
  if (node.type != "Where") return 0;
  return node.input(1) != nullptr && node.input(1)->constant ? 2 : 1;
}

bool is_weight(const Edge* edge) {
  // ONNX Runtime or the provider moves a weight's codes, or quantises a weight that has only a Q.
  while (edge != nullptr && edge->producer != nullptr &&
         (edge->producer->is_coding() || rules().carries_codes.contains(edge->producer->type)))
    edge = edge->producer->input(0);
  return edge != nullptr && edge->constant;
}

Formats::Formats(const RuntimeGraph& graph, const PrecisionOptions& precision)
    : precision_(&precision),
      carried_in_(graph.nodes().size()),
      carried_out_(graph.nodes().size()),
      quantized_(graph.nodes().size()) {
  for (const Node& node : graph.nodes()) {
    if (rules().carries_codes.contains(node.type)) carried_in_[node.position] = of_operand(node, 0);
  }
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const Node* before = node.input(0) != nullptr ? node.input(0)->producer : nullptr;
    const bool folded = is_activation(node) && before != nullptr &&
                        (rules().takes_activation.contains(before->type) || is_implied_by_codes(node));
    if (folded || rules().carries_codes.contains(node.type)) carried_out_[node.position] = of_result(node, 0);
  }
  for (const Node& node : graph.nodes()) {
    const bool folded = is_activation(node) && carried_out_[node.position];
    quantized_[node.position] = (folded && is_quantized(*node.input(0)->producer)) || forms_unit(node);
  }
  for (const Node& node : graph.nodes()) {
    if (node.is_coding()) quantized_[node.position] = is_absorbed(node);
  }
}

std::optional<Codes> Formats::of_operand(const Node& node, int index) const {
  const Edge* edge = node.input(index);
  if (edge == nullptr || !edge->is_real()) return std::nullopt;
  const Precision precision = asked(node);
  if (is_what_if(precision)) {
    // ONNX Runtime's recipe gives a norm's scale unsigned codes.
    const DType matrix = node.type.ends_with("Normalization") ? DType::kUInt8
                         : precision == Precision::kW4A16     ? DType::kInt4
                                                              : DType::kInt8;
    const DType activation = precision == Precision::kW8A8 ? DType::kUInt8 : DType::kUInt16;
    return Codes{!is_weight(edge) || !rules().weighted.contains(node.type) ? activation
                 : index == 2                                              ? DType::kInt32
                                                                           : matrix};
  }
  if (precision == Precision::kFp16 || precision == Precision::kBf16) return std::nullopt;
  if (edge->file->encoded) return encoded(*edge);
  if (const Node* coding = made_by(edge, "DequantizeLinear"); coding != nullptr && coding->input(0)->sized())
    return Codes{*coding->input(0)->file->type, coding};
  if (edge->producer != nullptr && carried_in_[edge->producer->position]) return carried_in_[edge->producer->position];
  return index == 0 ? carried_out_[node.position] : std::nullopt;
}

std::optional<Codes> Formats::of_result(const Node& node, int index) const {
  const Edge* edge = index < std::ssize(node.outputs) ? node.outputs[index] : nullptr;
  if (edge == nullptr || !edge->is_real()) return std::nullopt;
  const Precision precision = asked(node);
  if (is_what_if(precision)) return Codes{precision == Precision::kW8A8 ? DType::kUInt8 : DType::kUInt16};
  if (edge->file->encoded) return encoded(*edge);
  if (const Node* coding = read_by(edge, "QuantizeLinear"); coding != nullptr && coding->output()->sized())
    return Codes{*coding->output()->file->type, coding};
  if (const Node* reader = edge->only_reader(); reader != nullptr && carried_out_[reader->position])
    return carried_out_[reader->position];
  return carried_in_[node.position];
}

bool Formats::forms_unit(const Node& node) const {
  const Operator& rule = rules().of(node.type);
  const std::optional<Codes> first = of_operand(node, typed_operand(node));
  if (!first || !(rule.most_rank.contains(activation_name(first->type)) || !rule.built)) return false;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Edge* edge = node.inputs[i];
    if (edge == nullptr || !edge->is_real()) continue;
    if (const std::optional<Codes> codes = of_operand(node, i)) {
      if (first->coding != nullptr && !suits(node, i, *codes, first->type)) return false;
      continue;
    }
    // Qualcomm's converter gives codes to the constants that an encodings file leaves out.
    if (!edge->constant || !(contains(rule.settings, i) || first->coding == nullptr)) return false;
  }
  for (int i = 0; i < std::ssize(node.outputs); ++i) {
    const Edge* edge = node.outputs[i];
    if (edge == nullptr || !edge->is_real() || (edge->readers.empty() && !edge->is_output)) continue;
    const std::optional<Codes> result = of_result(node, i);
    if (!result || (first->coding != nullptr && result->type != first->type)) return false;
    if (rules().needs_one_scale.contains(node.type) && !same_grid(*first, *result)) return false;
  }
  return true;
}

/// The host quantises the model's inputs and dequantises its outputs. A DQ that a Q reads only changes the scale.
bool Formats::is_absorbed(const Node& coding) const {
  if (asked(coding) != Precision::kNative && asked(coding) != Precision::kKeep && asked(coding) != Precision::kRelax)
    return true;
  if (coding.type == "QuantizeLinear") {
    const Node* before = coding.input(0)->producer;
    return before == nullptr || before->type == "DequantizeLinear" || is_quantized(*before);
  }
  return std::ranges::all_of(coding.output()->readers, [&](const Node* reader) {
    return reader->type == "QuantizeLinear" || is_quantized(*reader);
  });
}

}  // namespace hexfit::support
