// Linear attention, as an operator of its own or spelt out in the body of a Scan.
#pragma once

#include <optional>
#include <span>

#include "ir/builder.h"

namespace hexfit {

/// The operands of `kind::kLinearAttention`, in its order and shapes; `q` may hold a step's queries side by side.
struct LinearAttentionOperands {
  TensorId q{};
  TensorId k{};
  TensorId v{};
  TensorId state{};
  TensorId decay{};
  std::optional<TensorId> beta;
};

struct LinearAttentionResults {
  TensorId outputs{};  ///< [B,H,T,G*Dv].
  TensorId state{};
};

LinearAttentionResults apply_linear_attention(Builder& b, const LinearAttentionOperands& operands, double scale);

/// For each operand of the gated delta rule, which of a trip's slices it is.
struct DeltaRule {
  int q = 0;
  int k = 0;
  int v = 0;
  int decay = 0;
  int beta = 0;
};

/// Recognises one trip of `s = state * exp(decay); next = s + k' ((v - k s) * beta); output = q next`, where the state
/// is [B,H,Dk,Dv] and the others are among `slices`. Unrolled, such a scan has a dozen tensors for each token.
[[nodiscard]] std::optional<DeltaRule> match_delta_rule(const Graph& graph, TensorId state,
                                                        std::span<const TensorId> slices, TensorId next,
                                                        TensorId output);

}  // namespace hexfit
