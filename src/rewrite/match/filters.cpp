#include "rewrite/match/filters.h"

#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

/// `filters` has a row for each filter.
Value with_zero_column(Editor& edit, Value filters) {
  const Dims column{filters->shape[0], 1};
  const Dims longer{filters->shape[0], filters->shape[1] + 1};
  if (!is_quantized_weight(filters))
    return edit.concat({filters, edit.constant(column, filters->type, std::vector<double>(column[0]))}, 1);
  std::vector<Value> operands = filters->node->inputs;
  const Value zero = filters->input(2) != nullptr ? filters->input(2) : edit.scalar(0, operands[0]->type);
  operands[0] = edit.concat({operands[0], edit.expand(edit.reshape(zero, {zero->elements(), 1}), column)}, 1);
  return edit.like(filters, operands, longer);
}

}  // namespace

bool has_movable_filters(Value conv) {
  const auto is_movable = [](Value weight) {
    return weight == nullptr || (weight->fixed && (!weight->is("DequantizeLinear") ||
                                                   (is_quantized_weight(weight) && scale_axis(weight) <= 0)));
  };
  return conv->is("Conv") && !conv->fixed && is_movable(conv->input(1)) && is_movable(conv->input(2));
}

Value rearranged_filters(Editor& edit, Value conv, const Dims& filter, std::vector<std::int64_t> taps) {
  const Value weight = conv->input(1);
  const std::int64_t count = weight->shape[0];
  std::ranges::replace(taps, kZeroTap, weight->elements() / count);
  const Value filters = with_zero_column(edit, edit.reshape(weight, {count, weight->elements() / count}));
  return edit.reshape(edit.gather(filters, 1, edit.indices(taps)), joined({count}, filter));
}

Value with_filters_in_order(Editor& edit, Value conv, Value input, const std::vector<std::int64_t>& order) {
  std::vector<Value> operands{input, edit.gather(conv->input(1), 0, edit.indices(order))};
  if (conv->input(2) != nullptr) operands.push_back(edit.gather(conv->input(2), 0, edit.indices(order)));
  return edit.like(conv, operands, conv->shape);
}

}  // namespace hexfit::rewrite
