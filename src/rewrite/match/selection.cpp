#include "rewrite/match/selection.h"

#include <numeric>

#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "rewrite/match/ties.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

using Axes = std::vector<Selection>;  ///< The digits of each axis.

Selection merged_digits(const Selection& digits) {
  Selection merged;
  for (const Digit& digit : digits) {
    if (digit.size == 1 && digit.whole()) continue;
    merged.push_back(digit);
    while (merged.size() > 1) {
      const Digit inner = merged.back();
      Digit& outer = merged[merged.size() - 2];
      if (inner.indices != nullptr || outer.indices != nullptr || !(inner.whole() || outer.width() == 1)) break;
      outer = {outer.size * inner.size, outer.lo * inner.size + inner.lo, (outer.hi - 1) * inner.size + inner.hi};
      merged.pop_back();
    }
  }
  return merged;
}

/// Takes the lowest `size` values of a digit as a digit of their own.
std::optional<Digit> split_off(Digit& digit, std::int64_t size) {
  if (digit.indices != nullptr || digit.size % size != 0) return std::nullopt;
  const bool in_one = digit.lo / size == (digit.hi - 1) / size;
  if (!in_one && (digit.lo % size != 0 || digit.hi % size != 0)) return std::nullopt;
  const Digit inner{size, digit.lo % size, (digit.hi - 1) % size + 1};
  digit = {digit.size / size, digit.lo / size, ceil_div(digit.hi, size)};
  return inner;
}

std::optional<Axes> digits_by_axis(Selection digits, const Dims& shape) {
  Axes axes(shape.size());
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    for (std::int64_t left = shape[axis]; left > 1;) {
      std::optional<Digit> taken = digits.back();
      if (left % taken->size == 0) {
        digits.pop_back();
      } else {
        taken = split_off(digits.back(), std::gcd(left, taken->size));
        if (!taken || taken->size == 1) return std::nullopt;
      }
      left /= taken->size;
      axes[axis].insert(axes[axis].begin(), *taken);
    }
    axes[axis] = merged_digits(axes[axis]);
  }
  return axes;
}

bool is_whole(const Selection& digits) { return std::ranges::all_of(digits, &Digit::whole); }

std::int64_t selected_count(const Selection& digits) {
  std::int64_t count = 1;
  for (const Digit& digit : digits) count *= digit.width();
  return count;
}

Selection flattened(const Axes& axes) {
  Selection digits;
  for (const Selection& axis : axes) digits.insert(digits.end(), axis.begin(), axis.end());
  return merged_digits(digits);
}

Axes whole_axes(Value value) {
  return value == nullptr ? Axes()
                          : mapped(value->shape, [](std::int64_t size) { return merged_digits({{size, 0, size}}); });
}

/// What each operand must give for this part of `value`.
std::optional<std::vector<Axes>> operand_parts(Value value, const Axes& axes) {
  std::vector<Axes> operands = mapped(value->node->inputs, whole_axes);
  if (value->fixed) return std::nullopt;
  if (is_reshape(value)) {
    const std::optional<Axes> own = digits_by_axis(flattened(axes), value->input(0)->shape);
    if (!own) return std::nullopt;
    operands[0] = *own;
    return operands;
  }
  for (int axis = 0; axis < value->rank(); ++axis) {
    if (is_whole(axes[axis])) continue;
    const std::optional<std::vector<int>> tied = tied_axes(value, axis);
    if (!tied) return std::nullopt;
    const bool at_run_time =
        std::ranges::any_of(axes[axis], [](const Digit& digit) { return digit.indices != nullptr; });
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if ((*tied)[i] == kUntied) continue;
      if (at_run_time && value->node->inputs[i]->fixed) return std::nullopt;
      operands[i][(*tied)[i]] = axes[axis];
    }
  }
  return operands;
}

/// Cuts an axis of several digits by seeing them as axes.
Value cut_digits(Editor& edit, Value value, int axis, const Selection& digits) {
  Dims result = value->shape;
  result[axis] = selected_count(digits);
  if (value->fixed) {
    std::vector<std::int64_t> chosen{0};
    for (const Digit& digit : digits) {
      std::vector<std::int64_t> longer;
      for (const std::int64_t outer : chosen) {
        for (std::int64_t i = digit.lo; i < digit.hi; ++i) longer.push_back(outer * digit.size + i);
      }
      chosen = std::move(longer);
    }
    return edit.gather(value, axis, edit.indices(chosen));
  }
  std::int64_t outer = value->shape.sub(0, axis).product();
  for (const Digit& digit : digits) {
    if (!digit.whole()) {
      value = edit.reshape(value, {outer, digit.size, value->elements() / outer / digit.size});
      value =
          digit.indices != nullptr ? edit.gather(value, 1, digit.indices) : edit.slice(value, 1, digit.lo, digit.hi);
    }
    outer *= digit.width();
  }
  return edit.reshape(value, result);
}

Value cut_part(Editor& edit, Value value, const Axes& axes) {
  Box box = Box::whole(value->shape);
  const auto is_range = [&](int axis) { return axes[axis].size() == 1 && axes[axis][0].indices == nullptr; };
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (is_range(axis)) std::tie(box.lo[axis], box.hi[axis]) = std::pair(axes[axis][0].lo, axes[axis][0].hi);
  }
  value = edit.slice(value, box);
  for (int axis = 0; axis < box.rank(); ++axis) {
    if (is_range(axis) || is_whole(axes[axis])) continue;
    value = axes[axis].size() == 1 ? edit.gather(value, axis, axes[axis][0].indices)
                                   : cut_digits(edit, value, axis, axes[axis]);
  }
  return value;
}

/// Goes from the last node to the first, so that it knows all that is asked of a node when it comes to it.
class PartPlanner {
 public:
  PartPlanner(Value root, const Axes& axes) : root_(root) { ask(root, axes); }

  Part build(Editor& edit) && {
    while (!open_.empty()) pass(*open_.extract(std::prev(open_.end())).mapped());
    Part part;
    std::unordered_map<Value, Value> built;
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      const auto& [value, parts] = *step;
      std::vector<Value> operands = value->node->inputs;
      for (std::size_t i = 0; i < operands.size(); ++i) {
        if (operands[i] == nullptr || is_whole(flattened(parts[i]))) continue;
        const bool is_cut = !built.contains(operands[i]);
        part.cut_results += is_cut && !operands[i]->fixed ? 1 : 0;
        operands[i] = is_cut ? cut_part(edit, operands[i], parts[i]) : built[operands[i]];
      }
      if (value->is("MatMul") || value->is("Gemm") || value->is("Conv")) {
        ++part.products;
        part.cut_weights += !value->is("Conv") && operands[1]->fixed && operands[1] != value->input(1) ? 1 : 0;
      }
      edit.name_after(value);
      built[value] = resized(edit, value, operands, Dims(mapped(asked_[value][0], selected_count)));
    }
    part.value = built[root_];
    return part;
  }

 private:
  void ask(Value value, const Axes& axes) {
    asked_[value].push_back(axes);
    open_[value->node->order] = value->node;
  }

  /// Passes the selection to the operands if every reader of the node asks for the same part.
  void pass(const Node& node) {
    std::vector<std::pair<Value, std::vector<Axes>>> results;
    for (const Tensor& output : node.outputs) {
      const std::vector<Axes>& asked = asked_[&output];
      if (&output != root_ && (output.is_output || asked.size() < output.readers.size())) return;
      if (asked.empty()) continue;
      std::optional<std::vector<Axes>> parts = operand_parts(&output, asked[0]);
      if (!parts || std::ranges::count(asked, asked[0]) < std::ssize(asked)) return;
      if (!results.empty() && *parts != results[0].second) return;
      results.emplace_back(&output, std::move(*parts));
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_whole(flattened(results[0].second[i]))) ask(node.inputs[i], results[0].second[i]);
    }
    steps_.insert(steps_.end(), results.begin(), results.end());
  }

  Value root_;
  std::unordered_map<Value, std::vector<Axes>> asked_;
  std::map<std::pair<int, int>, const Node*> open_;
  std::vector<std::pair<Value, std::vector<Axes>>> steps_;  ///< Each value that is passed, with its operands' parts.
};

}  // namespace

Selection selection_of(const Dims& shape, const Box& box) {
  Selection digits;
  for (int axis = 0; axis < shape.size(); ++axis) digits.push_back({shape[axis], box.lo[axis], box.hi[axis]});
  return merged_digits(digits);
}

std::optional<Selection> selection_by(Value value) {
  if (const std::optional<Box> box = slice_of(value)) return selection_of(value->input(0)->shape, *box);
  if (!value->is("Gather") || value->input(1)->rank() != 1) return std::nullopt;
  const int axis = axis_of(value, 0);
  Axes axes = whole_axes(value->input(0));
  if (axes[axis].empty()) return std::nullopt;
  axes[axis] = {{value->input(0)->shape[axis], 0, value->shape[axis], value->input(1)}};
  return flattened(axes);
}

Part compute_part(Editor& edit, Value tensor, const Selection& selection) {
  const std::optional<Axes> axes = digits_by_axis(selection, tensor->shape);
  return axes && !is_whole(selection) ? PartPlanner(tensor, *axes).build(edit) : Part{};
}

}  // namespace hexfit::rewrite
