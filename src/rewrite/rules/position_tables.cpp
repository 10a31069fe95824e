// A decoder computes its rotary embedding as the sines and cosines of positions times frequencies. Once quantised, that
// product leaves the NPU, and angles of a thousand radians have no fine scale. A table with a row for each position has
// neither fault.
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "base/ranges.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

constexpr std::int64_t kLeastPositions = 4096;

/// Whole numbers times frequencies. The frequencies lie along one axis, and the positions, in their order, on the rest.
struct Angles {
  Value positions = nullptr;
  std::vector<double> frequencies{1};
  int axis = 0;  ///< If there is more than one frequency.

  [[nodiscard]] bool is_spread() const { return frequencies.size() > 1; }
};

std::optional<Angles> angles_of(Value value);

std::optional<Angles> angles_of_product(Value value) {
  const Value factor = value->input(value->input(0)->fixed ? 0 : 1);
  const Value operand = other_operand(value, factor);
  const std::shared_ptr<const Patch> known = known_values(factor);
  std::optional<Angles> angles = known ? angles_of(operand) : std::nullopt;
  if (!angles || value->elements() != operand->elements() * factor->elements()) return std::nullopt;
  if (value->is("Div") && factor != value->input(1)) return std::nullopt;
  const auto times = [&](double a, double b) { return value->is("Div") ? a / b : a * b; };
  if (factor->elements() == 1) {
    for (double& frequency : angles->frequencies) frequency = times(frequency, known->values[0]);
    angles->axis += value->rank() - operand->rank();
    return angles;
  }
  const auto axis = static_cast<int>(std::ranges::find(factor->shape, factor->elements()) - factor->shape.begin());
  if (angles->is_spread() || axis == factor->rank()) return std::nullopt;
  return Angles{angles->positions,
                mapped(known->values, [&](double one) { return times(angles->frequencies[0], one); }),
                axis + value->rank() - factor->rank()};
}

std::optional<Angles> angles_of_concat(Value value) {
  std::optional<Angles> all;
  for (const Value part : value->node->inputs) {
    const std::optional<Angles> one = angles_of(part);
    if (!one || !one->is_spread() || one->axis != axis_of(value, 0) || (all && all->positions != one->positions))
      return std::nullopt;
    if (all) all->frequencies.insert(all->frequencies.end(), one->frequencies.begin(), one->frequencies.end());
    if (!all) all = one;
  }
  return all;
}

std::optional<Angles> angles_of_move(Value value) {
  const Value x = value->input(0);
  std::optional<Angles> angles = angles_of(x);
  if (!angles) return std::nullopt;
  if (is_reshape(value)) {
    const std::optional<int> axis = angles->is_spread() ? same_axis(x->shape, angles->axis, value->shape) : 0;
    return axis ? std::optional(Angles{angles->positions, angles->frequencies, *axis}) : std::nullopt;
  }
  const auto holds_positions = [&](std::int64_t axis) {
    return x->shape[static_cast<int>(axis)] > 1 && !(angles->is_spread() && axis == angles->axis);
  };
  if (!std::ranges::is_sorted(filtered(to_ints(perm_of(value)), holds_positions))) return std::nullopt;
  if (angles->is_spread()) angles->axis = static_cast<int>(inverse(perm_of(value))[angles->axis]);
  return angles;
}

std::optional<Angles> angles_of(Value value) {
  if (value->fixed) return std::nullopt;
  if (value->is("Cast") && is_float(value->input(0)->type)) return angles_of(value->input(0));
  if (value->is("Cast")) {
    Value source = value->input(0);
    while (only_moves_data(source)) source = source->input(0);
    const bool is_distance = source->is("Neg") || (source->is("Sub") && !source->input(1)->fixed);
    const bool indexes = value->input(0)->type == DType::kInt64 || value->input(0)->type == DType::kInt32;
    return indexes && !is_distance ? std::optional(Angles{value->input(0)}) : std::nullopt;
  }
  const bool is_outer = value->is("MatMul") && value->input(0)->rank() > 1 && value->input(1)->rank() > 1 &&
                        value->input(0)->shape.back() == 1;
  if (value->is("Mul") || value->is("Div") || is_outer) return angles_of_product(value);
  if (value->is("Concat")) return angles_of_concat(value);
  if (is_reshape(value) || value->is("Transpose")) return angles_of_move(value);
  return std::nullopt;
}

/// No axis of an input, such as a cache or its mask, is longer than the context.
std::int64_t table_rows(const Network& network, Value positions) {
  std::int64_t longest = 0;
  for (const Value input : network.inputs) {
    for (const std::int64_t extent : input->shape) longest = std::max(longest, extent);
  }
  return std::max(kLeastPositions, longest + positions->elements());
}

Value from_table(Editor& edit, Value value, const Context& context) {
  if (!(context.will_be_quantized || context.forced) || value->rounding || (!value->is("Sin") && !value->is("Cos")))
    return nullptr;
  const std::optional<Angles> angles = angles_of(value->input(0));
  if (!angles || !angles->is_spread() || value->shape.stride(angles->axis) != 1) return nullptr;
  const std::int64_t rows = table_rows(edit.network(), angles->positions);
  std::vector<double> table;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (const double frequency : angles->frequencies) {
      const double angle = hexfit::rounded(value->input(0)->type, static_cast<double>(row) * frequency);
      table.push_back(value->is("Sin") ? std::sin(angle) : std::cos(angle));
    }
  }
  const Value weight = edit.constant({rows, std::ssize(angles->frequencies)}, value->type, std::move(table));
  return edit.reshape(edit.gather(weight, 0, edit.reshape(angles->positions, {angles->positions->elements()})),
                      value->shape);
}

}  // namespace

Rewrite position_tables() {
  return {.name = "position-tables",
          .summary = "look up the sines and cosines of positions, from 0 to 4,095 or the context, in a table",
          .exactness = Exactness::kApproximate,
          .choice = Choice::kUnlessSlower,
          .guards_quantizing = true,
          .evidence = "Quantised, the product of positions and frequencies leaves the NPU, and SmolLM2 has two parts.",
          .apply = one_pass<from_table>};
}

}  // namespace hexfit::rewrite
