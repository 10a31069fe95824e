// Which nodes compute on quantised codes. The provider takes a node together with the DQs before it and the Qs after
// it as one integer operator. Any other node on real numbers runs in float, and so do those Qs and DQs.
#pragma once

#include <optional>
#include <vector>

#include "passes/precision.h"
#include "qualcomm/support/runtime_graph.h"

namespace hexfit::support {

/// How a real tensor is quantised.
struct Codes {
  DType type = DType::kUInt8;
  const Node* coding = nullptr;  ///< Its Q or DQ. Null under --precision or --encodings.
};

class Formats {
 public:
  Formats(const RuntimeGraph& graph, const PrecisionOptions& precision);

  /// Whether it is one integer operator, or a Q or DQ that is part of one.
  [[nodiscard]] bool is_quantized(const Node& node) const { return quantized_[node.position]; }
  [[nodiscard]] std::optional<Codes> of_operand(const Node& node, int index) const;
  [[nodiscard]] std::optional<Codes> of_result(const Node& node, int index) const;
  [[nodiscard]] Precision asked(const Node& node) const { return precision_of(*precision_, node.file->name); }

 private:
  [[nodiscard]] bool forms_unit(const Node& node) const;
  [[nodiscard]] bool is_absorbed(const Node& coding) const;

  const PrecisionOptions* precision_;
  std::vector<std::optional<Codes>> carried_in_;   ///< By node: the codes that its result inherits from its operand.
  std::vector<std::optional<Codes>> carried_out_;  ///< The codes that its first operand inherits from its result.
  std::vector<bool> quantized_;
};

/// As the rules spell it: "q8" for uint8 codes, "s8" for int8, "q16", "s16", "s32".
[[nodiscard]] std::string codes_name(DType type);

/// The same for activations, where int16 codes count as "q16".
[[nodiscard]] inline std::string activation_name(DType type) {
  return codes_name(type == DType::kInt16 ? DType::kUInt16 : type);
}

/// The operand whose type counts as that of the node.
[[nodiscard]] int typed_operand(const Node& node);

/// A constant, or the DQ of one.
[[nodiscard]] bool is_weight(const Edge* edge);

}  // namespace hexfit::support
