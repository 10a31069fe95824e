// Einsum, as transposes and matrix products, from left to right.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "base/text.h"
#include "onnx/import/operators/common.h"
#include "onnx/import/operators/families.h"

namespace hexfit {
namespace {

/// The labels of `from` that are, or are not, among `others`.
std::string select_labels(std::string from, std::string_view others, bool among) {
  std::erase_if(from, [&](char label) { return contains(others, label) != among; });
  return from;
}

/// Digits name the axes that "..." stands for, counted from the right.
std::string spelled_out(std::string term, int dotted_axes) {
  const std::size_t dots = term.find("...");
  if (dots != std::string::npos && dotted_axes >= 0)
    term.replace(dots, 3, std::string("76543210").substr(8 - dotted_axes));
  return term;
}

class Einsum {
 public:
  explicit Einsum(const NodeContext& node) : b_(node.builder()), equation_(node.text("equation")) {
    std::erase(equation_, ' ');
    const std::size_t arrow = equation_.find("->");
    const std::string left = equation_.substr(0, arrow);
    std::string all;
    std::size_t start = 0;
    int dotted_axes = 0;
    for (int i = 0; i < node.input_count(); ++i) {
      require(start <= left.size());
      const std::string term = left.substr(start, left.find(',', start) - start);
      start += term.size() + 1;
      const int dotted = node.rank(i) - letters_in(term);
      dotted_axes = std::max(dotted_axes, dotted);
      add_operand(node.input(i), spelled_out(term, dotted));
      all += term;
    }
    require(start == left.size() + 1);
    const std::string result = arrow != std::string::npos ? equation_.substr(arrow + 2) : implied_result(all);
    require(letters_in(result) <= kMaxRank);
    result_ = spelled_out(result, dotted_axes);
    for (const char label : result_) require(sizes_.contains(label) && result_.find(label) == result_.rfind(label));
  }

  TensorId evaluate() {
    Term product = summed(operands_[0], needed_after(0));
    for (std::size_t i = 1; i < operands_.size(); ++i) {
      const std::string later = needed_after(i);
      const Term next = summed(operands_[i], later + product.labels);
      product = contracted(summed(product, later + next.labels), next, later);
    }
    return b_.reshape(arranged(product, select_labels(result_, product.labels, true)), extents(result_));
  }

 private:
  /// A tensor with one distinct label for each axis. Axes of extent 1 are dropped, which is how they broadcast.
  struct Term {
    TensorId tensor;
    std::string labels;
  };

  void require(bool holds) const {
    if (!holds) throw BadInput(fmt::format("the equation \"{}\" does not fit its operands", printable(equation_)));
  }

  [[nodiscard]] int letters_in(const std::string& term) const {
    const std::string letters = spelled_out(term, 0);
    for (const char c : letters) require((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'));
    return static_cast<int>(letters.size());
  }

  static std::string implied_result(const std::string& all) {
    std::string result = "...";
    for (char label = 'A'; label <= 'z'; ++label) {
      if (std::ranges::count(all, label) == 1) result += label;
    }
    return result;
  }

  [[nodiscard]] Dims extents(std::string_view labels) const {
    Dims shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  void add_operand(TensorId tensor, const std::string& labels) {
    const Dims shape = b_.shape(tensor);
    require(labels.size() == shape.size() && !contains(labels, '.'));
    std::string kept;
    for (int axis = 0; axis < shape.size(); ++axis) {
      std::int64_t& size = sizes_.try_emplace(labels[axis], 1).first->second;
      if (shape[axis] == 1) continue;
      require(size == 1 || size == shape[axis]);
      size = shape[axis];
      kept += labels[axis];
    }
    operands_.push_back(diagonal({b_.reshape(tensor, extents(kept)), kept}));
  }

  /// Where a label repeats, keeps the elements whose coordinates agree.
  Term diagonal(Term term) {
    for (int axis = static_cast<int>(term.labels.size()) - 1; axis > 0; --axis) {
      const int first = static_cast<int>(term.labels.find(term.labels[axis]));
      if (first == axis) continue;
      const Dims shape = b_.shape(term.tensor);
      const DType type = b_.type(term.tensor);
      const TensorId same =
          b_.call("Equal", {coordinates(b_, shape, first), coordinates(b_, shape, axis)}, DType::kBool);
      const TensorId sums = b_.reduce("sum", b_.call("Where", {same, term.tensor, b_.scalar(0, type)}, type), {axis});
      term.labels.erase(axis, 1);
      term.tensor = b_.reshape(sums, extents(term.labels));
    }
    return term;
  }

  [[nodiscard]] std::string needed_after(std::size_t operand) const {
    std::string labels = result_;
    for (std::size_t i = operand + 1; i < operands_.size(); ++i)
      labels += select_labels(operands_[i].labels, labels, false);
    return labels;
  }

  static Dims axes_of(const Term& term, std::string_view labels) {
    Dims axes;
    for (const char label : labels) axes.push_back(static_cast<std::int64_t>(term.labels.find(label)));
    return axes;
  }
  TensorId arranged(const Term& term, std::string_view order) {
    return b_.transpose(term.tensor, axes_of(term, order));
  }

  Term summed(const Term& term, std::string_view needed) {
    const std::string kept = select_labels(term.labels, needed, true);
    if (kept == term.labels) return term;
    const TensorId sums = b_.reduce("sum", term.tensor, axes_of(term, select_labels(term.labels, needed, false)));
    return {b_.reshape(sums, extents(kept)), kept};
  }

  TensorId as_matrices(const Term& term, const std::string& batches, const std::string& rows,
                       const std::string& depth) {
    const Dims shape = joined(extents(batches), {extents(rows).product(), extents(depth).product()});
    return b_.reshape(arranged(term, batches + rows + depth), shape);
  }

  Term contracted(const Term& left, const Term& right, std::string_view needed) {
    const std::string common = select_labels(left.labels, right.labels, true);
    const std::string batches = select_labels(common, needed, true);
    const std::string depth = select_labels(common, needed, false);
    const std::string rows = select_labels(left.labels, common, false);
    const std::string columns = select_labels(right.labels, common, false);
    const bool transposed = !right.labels.empty() && contains(depth, right.labels.back());
    const TensorId a = as_matrices(left, batches, rows, depth);
    const TensorId b =
        transposed ? as_matrices(right, batches, columns, depth) : as_matrices(right, batches, depth, columns);
    const TensorId product = depth.empty() ? b_.call("Mul", {a, b}) : b_.matmul(a, b, transposed);
    const std::string labels = batches + rows + columns;
    return {b_.reshape(product, extents(labels)), labels};
  }

  Builder& b_;
  std::string equation_;
  std::map<char, std::int64_t> sizes_;
  std::vector<Term> operands_;
  std::string result_;
};

}  // namespace

void add_einsum(TranslatorTable& table) {
  table.add("Einsum", [](NodeContext& node) { node.set_output(0, Einsum(node).evaluate()); });
}

}  // namespace hexfit
