// Computes a part of a tensor without the rest, by moving the choice of that part towards the inputs and the weights.
//
// A part is a range of each digit of the row-major index, so it passes through reshapes unchanged. Head 2 of 12 is the
// same three digits for all of these tensors, and at the product it becomes 64 columns of the weight:
//
//     MatMul [197,768] -> Reshape [197,12,64] -> Transpose [12,197,64]        digits: 197, 2..3 of 12, 64
#pragma once

#include "rewrite/network/editor.h"

namespace hexfit::rewrite {

struct Digit {
  std::int64_t size = 1;
  std::int64_t lo = 0;
  std::int64_t hi = 1;
  Value indices = nullptr;  ///< If it is set, these `hi` indices are chosen at run time, and the digit stays as it is.

  [[nodiscard]] std::int64_t width() const { return hi - lo; }
  [[nodiscard]] bool whole() const { return indices == nullptr && width() == size; }
  friend bool operator==(const Digit&, const Digit&) = default;
};
/// Outermost first.
using Selection = std::vector<Digit>;

[[nodiscard]] Selection selection_of(const Dims& shape, const Box& box);
/// The part of its first operand that a Slice, a Split or a Gather takes.
[[nodiscard]] std::optional<Selection> selection_by(Value value);

struct Part {
  Value value = nullptr;  ///< Of the tensor's rank. Null if the tensor's own operator stops the selection.
  int products = 0;       ///< How many products it passed.
  int cut_weights = 0;    ///< Of those, how many are linear layers whose weight is cut.
  int cut_results = 0;    ///< At how many computed tensors it stopped, which are made whole and then cut.
};

/// No work is done twice: the selection stops at each tensor of which something else needs another part.
[[nodiscard]] Part compute_part(Editor& edit, Value tensor, const Selection& selection);

}  // namespace hexfit::rewrite
