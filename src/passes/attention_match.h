// Finds softmax(q k^T ...) v in a graph, without changing it.
#pragma once

#include <optional>
#include <vector>

#include "passes/rewriter.h"

namespace hexfit {

/// In float32 this swallows any real score that it is added to, as overwriting the score would.
inline constexpr double kOverwhelmingBias = -1e30;

/// Something that is added to the scaled scores.
struct BiasTerm {
  enum class Form : std::uint8_t {
    kAdded,       ///< `number` times the tensor.
    kWhereTrue,   ///< `number` where the tensor is true, else 0.
    kWhereFalse,  ///< `number` where the tensor is false, else 0.
  };
  Form form = Form::kAdded;
  TensorId tensor{};
  double number = 1;
  Dims scores;  ///< The shape that the scores have where the term is applied.
};

struct AttentionMatch {
  TensorId product{};  ///< The matrix product of queries and keys.
  double scale = 1;
  double softcap = 0;
  std::optional<TensorId> query_factor;  ///< A tensor that scales whole rows of the product.
  std::vector<BiasTerm> biases;
  bool scores_escape = false;  ///< Something else reads the scores or the weights, so they must exist.
};

/// The attention block that ends in this product with the values, if it is one.
[[nodiscard]] std::optional<AttentionMatch> match_attention(const Rewriter& graph, TensorId id);

}  // namespace hexfit
