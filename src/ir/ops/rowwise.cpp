// Operators that turn each whole row of their input into a row of their output.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/ranges.h"
#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

class Rowwise : public Primitive {
 public:
  Box footprint(int, const Slice& slice) const override {
    Box box = slice.out;
    for (const std::int64_t axis : axes_) box = with_range(box, axis, 0, input(0)[axis]);
    return box;
  }
  bool splittable(int axis) const override { return !contains(axes_, axis); }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const final {
    const Box read = footprint(0, slice);
    std::vector<double> rows = rows_along(inputs[0], read, axes_);
    std::vector<double> results(out.values.size());
    const std::size_t from = permuted(read.extents(), axes_).product();
    const std::size_t to = permuted(slice.out.extents(), axes_).product();
    for (std::size_t row = 0; row * to < results.size(); ++row) {
      transform(std::span(rows).subspan(row * from, from), std::span(results).subspan(row * to, to));
    }
    fill_from_rows(results, axes_, out);
  }

 protected:
  Rowwise(Definition definition, bool several_axes)
      : Primitive(std::move(definition), 1, 1), axes_(several_axes ? axes_attribute() : Dims{axis_attribute()}) {}

  /// May overwrite `row`.
  virtual void transform(std::span<double> row, std::span<double> result) const = 0;
  [[nodiscard]] const Dims& axes() const { return axes_; }
  [[nodiscard]] int first_axis() const { return static_cast<int>(axes_[0]); }

 private:
  Dims axes_;
};

double sum_of(std::span<const double> row) { return std::accumulate(row.begin(), row.end(), 0.0); }

/// Makes the greatest value 0, and returns the sum of the exponentials.
double shift_for_exponentials(std::span<double> row) {
  const double top = *std::ranges::max_element(row);
  double sum = 0;
  for (double& x : row) {
    x -= top;
    sum += std::exp(x);
  }
  return sum;
}

void softmax(std::span<double> row, double) {
  const double sum = shift_for_exponentials(row);
  for (double& x : row) x = std::exp(x) / sum;
}

void log_softmax(std::span<double> row, double) {
  const double log_sum = std::log(shift_for_exponentials(row));
  for (double& x : row) x -= log_sum;
}

void rms_norm(std::span<double> row, double epsilon) {
  const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
  const double root = std::sqrt(squares / static_cast<double>(row.size()) + epsilon);
  for (double& x : row) x /= root;
}

void layer_norm(std::span<double> row, double epsilon) {
  const double mean = sum_of(row) / static_cast<double>(row.size());
  for (double& x : row) x -= mean;
  rms_norm(row, epsilon);
}

struct Normalizer {
  std::string_view name;
  void (*apply)(std::span<double> row, double epsilon);
  VectorClass cost;
};

constexpr auto kNormalizers = std::to_array<Normalizer>({
    {"softmax", softmax, VectorClass::kSoftmax},
    {"log_softmax", log_softmax, VectorClass::kSoftmax},
    {"layer_norm", layer_norm, VectorClass::kNorm},
    {"rms_norm", rms_norm, VectorClass::kNorm},
});

class Normalize final : public Rowwise {
 public:
  explicit Normalize(Definition definition)
      : Rowwise(std::move(definition), true),
        normalizer_(function_in(kNormalizers)),
        epsilon_(attributes().real("epsilon", 1e-5)) {
    set_domain(input(0));
  }

  Work work(const Slice& slice) const override {
    Work work = vector_work(normalizer_.cost, slice.out.elements());
    if (normalizer_.cost == VectorClass::kSoftmax) {
      work.softmax_length = permuted(shape(), axes()).product();
      work.softmax_rows = slice.out.elements() / std::max<std::int64_t>(1, work.softmax_length);
    }
    return work;
  }

 private:
  void transform(std::span<double> row, std::span<double> result) const override {
    normalizer_.apply(row, epsilon_);
    std::ranges::copy(row, result.begin());
  }

  const Normalizer& normalizer_;
  double epsilon_;
};

class TopK final : public Rowwise {
 public:
  explicit TopK(Definition definition)
      : Rowwise(std::move(definition), false), largest_(attributes().integer("largest", 1) != 0) {
    Dims result = input(0);
    result[first_axis()] = bounded("k", 1, 0);
    require(result[first_axis()] <= input(0)[first_axis()], "k is larger than its axis");
    set_domain(result);
  }

  /// Each element sinks through a heap of k.
  Work work(const Slice& slice) const override {
    const int depth = std::bit_width(static_cast<std::uint64_t>(shape()[first_axis()]));
    return vector_work(VectorClass::kReduction, footprint(0, slice).elements() * depth);
  }

 private:
  void transform(std::span<double> row, std::span<double> result) const override {
    std::vector<std::size_t> order(row.size());
    std::iota(order.begin(), order.end(), 0);
    // NaN counts as the greatest value, which keeps the order strict.
    const auto below = [&](std::size_t a, std::size_t b) { return !std::isnan(row[a]) && !(row[a] >= row[b]); };
    std::partial_sort(
        order.begin(), order.begin() + std::ssize(result), order.end(),
        [&](std::size_t a, std::size_t b) { return below(a, b) == below(b, a) ? a < b : below(a, b) != largest_; });
    std::copy_n(order.begin(), result.size(), result.begin());
  }

  bool largest_;
};

/// A piece of a row reads the row from its start, or in reverse to its end.
class Cumulative final : public Rowwise {
 public:
  explicit Cumulative(Definition definition)
      : Rowwise(std::move(definition), false),
        product_(choice("function", {"sum", "prod"}) == 1),
        exclusive_(flag("exclusive")),
        reverse_(flag("reverse")) {
    set_domain(input(0));
  }

  Box footprint(int, const Slice& slice) const override {
    const int axis = first_axis();
    return with_range(slice.out, axis, reverse_ ? slice.out.lo[axis] : 0,
                      reverse_ ? shape()[axis] : slice.out.hi[axis]);
  }
  bool splittable(int) const override { return true; }
  Work work(const Slice& slice) const override {
    return vector_work(VectorClass::kReduction, footprint(0, slice).elements());
  }

 private:
  void transform(std::span<double> row, std::span<double> result) const override {
    double running = product_ ? 1 : 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      double& x = row[reverse_ ? row.size() - 1 - i : i];
      const double next = product_ ? running * x : running + x;
      x = exclusive_ ? running : next;
      running = next;
    }
    std::copy_n(reverse_ ? row.begin() : row.end() - std::ssize(result), result.size(), result.begin());
  }

  bool product_;
  bool exclusive_;
  bool reverse_;
};

}  // namespace

OperatorPtr make_normalize(Operator::Definition definition) { return make<Normalize>(std::move(definition)); }
OperatorPtr make_top_k(Operator::Definition definition) { return make<TopK>(std::move(definition)); }
OperatorPtr make_cumulative(Operator::Definition definition) { return make<Cumulative>(std::move(definition)); }

}  // namespace hexfit::ops
