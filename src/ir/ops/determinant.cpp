// Determinants, by Gaussian elimination with partial pivoting.
#include <cmath>

#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

/// Overwrites the matrix.
double determinant(double* matrix, std::int64_t size) {
  const auto row = [&](std::int64_t index) { return matrix + index * size; };
  double product = 1;
  for (std::int64_t column = 0; column < size; ++column) {
    std::int64_t pivot = column;
    for (std::int64_t i = column + 1; i < size; ++i) {
      if (std::abs(row(i)[column]) > std::abs(row(pivot)[column])) pivot = i;
    }
    if (row(pivot)[column] == 0) return 0;
    if (pivot != column) std::swap_ranges(row(pivot), row(pivot + 1), row(column));
    product *= pivot != column ? -row(column)[column] : row(column)[column];
    for (std::int64_t i = column + 1; i < size; ++i) {
      const double factor = row(i)[column] / row(column)[column];
      for (std::int64_t j = column; j < size; ++j) row(i)[j] -= factor * row(column)[j];
    }
  }
  return product;
}

class Determinant final : public Primitive {
 public:
  explicit Determinant(Definition definition) : Primitive(std::move(definition), 1, 1) {
    const int rank = input(0).size();
    require(rank >= 2 && input(0)[rank - 2] == size(), "its matrices are not square");
    set_domain(input(0).sub(0, rank - 2));
    require_countable(input(0).product(), size());
  }

  Box footprint(int, const Slice& slice) const override { return box_product(slice.out, Box::whole({size(), size()})); }
  std::int64_t scratch_elements(const Slice&) const override { return size() * size(); }

  Work work(const Slice& slice) const override {
    Work work = vector_work(VectorClass::kSimple, ceil_div(footprint(0, slice).elements() * size(), 3));
    work.serial_steps = size();
    return work;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    std::vector<double> matrices = rows_along(inputs[0], footprint(0, slice), {});
    for (std::int64_t i = 0; i < std::ssize(out.values); ++i) {
      out.values[i] = determinant(matrices.data() + i * size() * size(), size());
    }
  }

 private:
  [[nodiscard]] std::int64_t size() const { return input(0).back(); }
};

}  // namespace

OperatorPtr make_determinant(Operator::Definition definition) { return make<Determinant>(std::move(definition)); }

}  // namespace hexfit::ops
