// The operands of an Einsum are multiplied from left to right. Each product is one MatMul of rank 3 at most, whose
// batch, rows, depth and columns each stand for any number of labels.
#include <algorithm>
#include <map>
#include <ranges>
#include <string>

#include "base/ranges.h"
#include "rewrite/match/layers.h"
#include "rewrite/network/operators.h"
#include "rewrite/repairs/axes.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite::restate {
namespace {

std::string labels_where(std::string labels, std::string_view others, bool among) {
  std::erase_if(labels, [&](char label) { return contains(others, label) != among; });
  return labels;
}

/// The axes that "..." stands for get digits, counted from the last of them.
std::string without_dots(std::string term, std::size_t rank) {
  const std::size_t dots = term.find("...");
  if (dots == std::string::npos) return term;
  term.erase(dots, 3);
  for (char digit = '0'; term.size() < rank; ++digit) term.insert(dots, 1, digit);
  return term;
}

/// The importer has already refused an equation that does not fit its operands.
class Contraction {
 public:
  Contraction(Editor& edit, Value einsum) : edit_(edit), site_(einsum) {
    std::string equation = einsum->attributes().text("equation");
    std::erase(equation, ' ');
    const std::size_t arrow = equation.find("->");
    std::string rest = equation.substr(0, arrow);
    std::string once;
    for (const char label : rest) {
      if (label >= 'A' && std::ranges::count(rest, label) == 1) once += label;
    }
    std::ranges::sort(once);
    wanted_ = without_dots(arrow != std::string::npos ? equation.substr(arrow + 2) : "..." + once, einsum->rank());
    for (const Value operand : einsum->node->inputs) {
      const std::string term = rest.substr(0, rest.find(','));
      rest.erase(0, term.size() + 1);
      add_factor(operand, without_dots(term, operand->rank()));
    }
    std::erase_if(wanted_, [&](char label) { return !extents_.contains(label); });
  }

  Value result() {
    Factor product = summed(factors_[0], needed_after(0), factors_.size() == 1);
    for (std::size_t i = 1; i < factors_.size(); ++i) {
      const Factor next = summed(factors_[i], needed_after(i) + product.labels, false);
      product = multiplied(product, next, needed_after(i));
      // Nothing says how to round a product that is not the last.
      if (i + 1 < factors_.size()) product.value = edit_.rounded(product.value, nullptr);
    }
    return arranged(product, wanted_, site_->shape);
  }

 private:
  /// Axes of extent 1 have no label, which is how they broadcast. The value has any shape with its elements in order.
  struct Factor {
    Value value = nullptr;
    std::string labels;
  };

  [[nodiscard]] Dims shape_of(const std::string& labels) const {
    return Dims(mapped(labels, [&](char label) { return extents_.at(label); }));
  }
  [[nodiscard]] std::int64_t size_of(const std::string& labels) const { return shape_of(labels).product(); }

  void add_factor(Value operand, const std::string& labels) {
    Factor factor{operand};
    for (int axis = 0; axis < operand->rank(); ++axis) {
      if (operand->shape[axis] == 1) continue;
      extents_[labels[axis]] = operand->shape[axis];
      factor.labels += labels[axis];
    }
    for (std::size_t axis = factor.labels.size(); axis-- > 0;) {
      if (const std::size_t first = factor.labels.find(factor.labels[axis]); first < axis)
        factor = diagonal(factor, first, axis);
    }
    factors_.push_back(factor);
  }

  /// Drops the second of two axes with one label.
  Factor diagonal(const Factor& factor, std::size_t first, std::size_t second) {
    const Dims shape = shape_of(factor.labels);
    const std::int64_t length = shape[static_cast<int>(first)];
    const Dims view = around(shape, static_cast<int>(first), static_cast<int>(second));
    const std::int64_t between = view[1] / length / length;
    Places places;
    for_each_point(Box::whole({length, between}),
                   [&](const Dims& at) { places.push_back((at[0] * between + at[1]) * length + at[0]); });
    return {taken(edit_, edit_.reshape(factor.value, view), 1, places), std::string(factor.labels).erase(second, 1)};
  }

  [[nodiscard]] std::string needed_after(std::size_t factor) const {
    std::string labels = wanted_;
    for (std::size_t i = factor + 1; i < factors_.size(); ++i) labels += factors_[i].labels;
    return labels;
  }

  Value arranged(const Factor& factor, const std::string& order, const Dims& shape) {
    if (order == factor.labels) return edit_.reshape(factor.value, shape);
    const Dims perm(mapped(order, [&](char label) { return static_cast<std::int64_t>(factor.labels.find(label)); }));
    return rearranged(edit_, edit_.reshape(factor.value, shape_of(factor.labels)), perm, shape);
  }

  Factor summed(const Factor& factor, const std::string& needed, bool is_result) {
    const std::string kept = labels_where(factor.labels, needed, true);
    const std::string gone = labels_where(factor.labels, needed, false);
    if (gone.empty()) return factor;
    const std::string outer = factor.labels.substr(0, factor.labels.find(gone[0]));
    const std::string inner = kept.substr(outer.size());
    const Value sums = edit_.reduce(
        "ReduceSum", arranged(factor, outer + gone + inner, {size_of(outer), size_of(gone), size_of(inner)}), {1});
    if (is_result || sums->fixed) return {sums, kept};
    return {edit_.rounded(sums, scaled_rounding(factor.value->rounding, static_cast<double>(size_of(gone)))), kept};
  }

  Factor multiplied(Factor left, Factor right, const std::string& needed) {
    if (left.value->fixed) std::swap(left, right);  // The NPU wants a weight on the right.
    const std::string common = labels_where(left.labels, right.labels, true);
    const std::string batch = labels_where(common, needed, true);
    const std::string depth = labels_where(common, needed, false);
    const std::string rows = labels_where(left.labels, common, false);
    const std::string columns = labels_where(right.labels, common, false);
    const Dims front = batch.empty() ? Dims{} : Dims{size_of(batch)};
    const Value a = arranged(left, batch + rows + depth, joined(front, {size_of(rows), size_of(depth)}));
    const Value b = arranged(right, batch + depth + columns, joined(front, {size_of(depth), size_of(columns)}));
    return {depth.empty() ? edit_.binary("Mul", a, b) : edit_.matmul(a, b), batch + rows + columns};
  }

  Editor& edit_;
  Value site_;
  std::map<char, std::int64_t> extents_;
  std::vector<Factor> factors_;
  std::string wanted_;
};

Value contracted(Editor& edit, Value value) {
  return value->is("Einsum") && !value->fixed ? Contraction(edit, value).result() : nullptr;
}

}  // namespace

Rewrite einsum_as_matmul() {
  return {.name = "einsum-as-matmul",
          .summary = "write any Einsum as transposes, sums and matrix products",
          .choice = Choice::kRepair,
          .evidence = "The provider takes only a few equations.",
          .apply = one_repair<contracted>};
}

}  // namespace hexfit::rewrite::restate
