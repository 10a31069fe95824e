// PyTorch's dynamo exporter ends Llama's RMS norm in gain x (x x Reciprocal(root)). In float32 Qualcomm's compiler
// stops at exactly that order of operands, and takes the same product the other way round.
#include "rewrite/expand/expansion.h"

namespace hexfit::rewrite::write_out {
namespace {

Value with_gain_last(Editor& edit, Value value) {
  if (!value->is("Mul") || value->fixed || !value->input(0)->fixed) return nullptr;
  const Value normal = value->input(1);
  if (!normal->is("Mul") || !normal->input(1)->is("Reciprocal") || !normal->input(1)->input(0)->is("Sqrt"))
    return nullptr;
  return edit.like(value, {normal, value->input(0)}, value->shape);
}

}  // namespace

Rewrite gain_last() {
  return {.name = "gain-last",
          .summary = "swap the operands of the product that ends a written-out RMS norm",
          .exactness = Exactness::kExact,
          .choice = Choice::kRepair,
          .evidence = "With the gain first, as the dynamo exporter writes it, SmolLM2-135M does not compile.",
          .apply = one_repair<with_gain_last>};
}

}  // namespace hexfit::rewrite::write_out
