#include "rewrite/repairs/tidy.h"

#include "rewrite/match/folding.h"
#include "rewrite/match/shuffle.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

/// A repair gives its result in the old shape, which may have a rank that the NPU refuses. A change of rounding goes
/// before such a reshape, and the next reshape reads past it.
Value past_high_reshapes(Editor& edit, Value value) {
  if ((!is_reshape(value) && !value->is(kRequantize)) || value->fixed) return nullptr;
  const Value x = edit.current(value->input(0));
  const bool follows_one = is_reshape(x) && x->rank() > kFastRank && same_rounding(x->rounding, x->input(0)->rounding);
  const Value source = follows_one ? x->input(0) : x;
  if (same_rounding(value->rounding, x->rounding)) return follows_one ? edit.reshape(source, value->shape) : nullptr;
  if (!value->rounding || source->rank() > kFastRank || (!follows_one && value->rank() <= kFastRank + 1))
    return nullptr;
  return edit.reshape(edit.unary(kRequantize, source), value->shape);
}

/// The compiler fails on a float product with a matrix of weights between two reshapes that change the last axis and
/// otherwise undo each other, if the second is an output. It takes the same weights as a batch of one.
Value with_batched_weight(Editor& edit, Value value) {
  if (!value->is("MatMul") || !value->node->made || value->rounding || !value->read_once()) return nullptr;
  const Value x = value->input(0);
  const Value weight = value->input(1);
  const Value end = value->readers[0]->outputs.data();
  if (!weight->fixed || weight->rank() != 2 || !is_reshape(x) || !is_reshape(end) || !end->is_output) return nullptr;
  const Dims& start = x->input(0)->shape;
  if (start.empty() || start.size() != end->rank() || start.back() == x->shape.back() ||
      start.sub(0, start.size() - 1) != end->shape.sub(0, start.size() - 1))
    return nullptr;
  return edit.reshape(edit.matmul(x, edit.reshape(weight, joined({1}, weight->shape))), value->shape);
}

}  // namespace

Network tidied_after_repair(const Network& network) {
  return apply_uncounted(merge_moves(apply_uncounted(network, past_high_reshapes), true), with_batched_weight);
}

}  // namespace hexfit::rewrite
