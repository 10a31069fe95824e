// The layers that several rewrites look for.
#pragma once

#include "rewrite/network/editor.h"

namespace hexfit::rewrite {

/// input x weight + bias, with a weight that is known before the run: a Gemm or a MatMul, and perhaps an Add.
struct Linear {
  Value product = nullptr;
  Value input = nullptr;
  Value weight = nullptr;
  Value bias = nullptr;     ///< One value for each column; it may be null.
  bool transposed = false;  ///< The weight has a row for each result.
};

/// The layer that ends at `value`. A MatMul whose bias follows is one too.
[[nodiscard]] std::optional<Linear> linear_of(Value value);

/// MatMul(Softmax(steps(MatMul(queries, keys))), values), where the steps scale and mask.
struct Attention {
  Value scores = nullptr;
  std::vector<Value> steps;  ///< From the scores on, with the softmax. Nothing else reads them.
  Value result = nullptr;
};

/// The block whose second product is `value`.
[[nodiscard]] std::optional<Attention> attention_of(Value value);

/// operand x factor: a Mul by one number, or a Div by one.
struct Scaled {
  Value operand = nullptr;
  double factor = 1;
};
[[nodiscard]] std::optional<Scaled> scaled_of(Value value);

/// The rounding that gives the same codes for a tensor that is multiplied by a positive factor.
[[nodiscard]] RoundingPtr scaled_rounding(const RoundingPtr& rounding, double factor);

/// `rows` after `past`, an input of the model, as a decoder's cache grows.
struct Cache {
  Value past = nullptr;
  Value rows = nullptr;
  int axis = 0;
};
[[nodiscard]] std::optional<Cache> cache_of(Value value);

/// The input of the model that `value` is, but for a change of type or rounding; or null.
[[nodiscard]] Value input_behind(Value value);

}  // namespace hexfit::rewrite
