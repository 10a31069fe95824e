// A product whose result is only cut into parts, as a packed QKV projection is, becomes one product for each part. The
// cut moves into the weight, and the transpose of rank 5 on the way is left with nothing to move.
#include "rewrite/match/selection.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

/// The results of the readers of a tensor, if those cut it into parts that together are no larger than it.
std::vector<Value> pieces_of(Value tensor) {
  std::vector<Value> pieces;
  std::int64_t elements = 0;
  for (const Node* reader : tensor->readers) {
    for (const Tensor& piece : reader->outputs) {
      if (!piece.is_output && piece.readers.empty()) continue;
      if (!slice_of(&piece) || piece.input(0) != tensor) return {};
      pieces.push_back(&piece);
      elements += piece.elements();
    }
  }
  return elements <= tensor->elements() && !tensor->is_output ? pieces : std::vector<Value>{};
}

Value as_own_product(Editor& edit, Value value) {
  if (value->fixed || !slice_of(value) || pieces_of(value->input(0)).size() < 2) return nullptr;
  const Part part = compute_part(edit, value->input(0), selection_by(value).value());
  return part.cut_weights > 0 && part.cut_results == 0 ? edit.reshape(part.value, value->shape) : nullptr;
}

}  // namespace

Rewrite split_qkv() {
  return {.name = "split-qkv",
          .summary = "give each part of a packed projection its own product",
          .choice = Choice::kUnlessSlower,
          .evidence = "Swin-T, after lower-rank: 9.54 to 7.64 ms.",
          .apply = one_pass<as_own_product>};
}

}  // namespace hexfit::rewrite
