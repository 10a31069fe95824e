// Matrix products: batched, and with the right operand chosen for each row among experts.
#include <algorithm>

#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"
#include "ir/ops/values.h"

namespace hexfit::ops {
namespace {

/// Input 1 ends in [K,N], or in [N,K] if it is transposed; input 0 ends in K.
class MatrixProduct : public Primitive {
 public:
  AxisRoles roles(std::span<const AxisRoles> inputs) const final { return matrix_roles(shape(), input(0), inputs[0]); }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double> state, Patch& out) const final {
    if (!slice.reduce.empty()) accumulate(inputs, slice, state.data());
    if (ends_chain(slice)) std::copy_n(state.begin(), out.values.size(), out.values.begin());
  }

 protected:
  MatrixProduct(Definition definition, int inputs)
      : Primitive(std::move(definition), inputs, inputs), transposed_(flag("transpose_b")) {
    require(input(0).size() >= 2 && input(1).size() >= 2, "its operands need two axes or more");
    require(input(0).back() == input(1)[depth_axis()], "its operands differ in depth");
  }

  virtual void accumulate(std::span<const Patch> inputs, const Slice& slice, double* sums) const = 0;

  void set_rows(Dims rows) {
    rows.push_back(input(1)[column_axis()]);
    set_domain(rows, {input(0).back()});
    require_countable(rows.product(), input(0).back());
  }

  [[nodiscard]] bool transposed() const { return transposed_; }
  [[nodiscard]] int depth_axis() const { return input(1).size() - (transposed_ ? 1 : 2); }
  [[nodiscard]] int column_axis() const { return input(1).size() - (transposed_ ? 2 : 1); }

  [[nodiscard]] Box left_footprint(const Slice& slice) const {
    return with_range(broadcast_footprint(input(0), slice.out), input(0).size() - 1, slice.reduce.lo[0],
                      slice.reduce.hi[0]);
  }
  /// Sets the two last axes of a box of the right operand.
  [[nodiscard]] Box right_footprint(const Box& batches, const Slice& slice) const {
    return with_range(with_range(batches, depth_axis(), slice.reduce.lo[0], slice.reduce.hi[0]), column_axis(),
                      slice.out.lo.back(), slice.out.hi.back());
  }

  [[nodiscard]] static StridedMatrix<const double> matrix_at(const Patch& patch, const Dims& corner) {
    return {patch.values.data() + patch.offset(corner), patch.box.extent(patch.box.rank() - 1)};
  }

 private:
  bool transposed_;
};

class MatMul final : public MatrixProduct {
 public:
  explicit MatMul(Definition definition) : MatrixProduct(std::move(definition), 2) {
    const Dims& a = input(0);
    Dims rows = broadcast(a.sub(0, a.size() - 2), input(1).sub(0, input(1).size() - 2));
    rows.push_back(a[a.size() - 2]);
    set_rows(rows);
  }

  Box footprint(int index, const Slice& slice) const override {
    return index == 0 ? left_footprint(slice) : right_footprint(broadcast_footprint(input(1), slice.out), slice);
  }

  Work work(const Slice& slice) const override {
    const int rank = shape().size();
    Product product{1, slice.out.extent(rank - 2), slice.reduce.extent(0), slice.out.extent(rank - 1)};
    for (int axis = 0; axis < rank - 2; ++axis) {
      // Batches that share their right operand are more rows of one product.
      const int own = axis - (rank - input(1).size());
      (own < 0 || input(1)[own] == 1 ? product.m : product.batch) *= slice.out.extent(axis);
    }
    return {.products = {product}};
  }

 private:
  void accumulate(std::span<const Patch> inputs, const Slice& slice, double* sums) const override {
    const int batches = shape().size() - 2;
    const std::int64_t m = slice.out.extent(batches);
    const std::int64_t n = slice.out.extent(batches + 1);
    Slice one = slice;
    for_each_point(slice.out.sub(0, batches), [&](const Dims& batch) {
      std::ranges::copy(batch, one.out.lo.begin());
      multiply_add(m, slice.reduce.extent(0), n, matrix_at(inputs[0], footprint(0, one).lo),
                   matrix_at(inputs[1], footprint(1, one).lo), transposed(), {sums, n});
      sums += m * n;
    });
  }
};

class ExpertMatMul final : public MatrixProduct {
 public:
  explicit ExpertMatMul(Definition definition) : MatrixProduct(std::move(definition), 3) {
    const Dims& x = input(0);
    const Dims& chosen = input(2);
    require(x.size() == 3 && input(1).size() == 3 && chosen.size() == 2, "its operands need ranks 3, 3 and 2");
    require(x[0] == chosen[0] && (x[1] == 1 || x[1] == chosen[1]), "its tokens do not match their experts");
    require(input(1)[0] > 0, "it has no experts");
    set_rows(chosen);
  }

  Box footprint(int index, const Slice& slice) const override {
    if (index == 0) return left_footprint(slice);
    if (index == 1) return right_footprint(Box::whole(input(1)), slice);
    return slice.out.sub(0, 2);
  }

  Work work(const Slice& slice) const override {
    const std::int64_t pairs = slice.out.extent(0) * slice.out.extent(1);
    const std::int64_t experts = std::max<std::int64_t>(1, row_count(slice));
    return {.products = {Product{experts, ceil_div(pairs, experts), slice.reduce.extent(0), slice.out.extent(2)}}};
  }

  std::optional<IndexedOperand> indexed() const override { return IndexedOperand{1, 0}; }
  std::int64_t row_count(const Slice& slice) const override {
    return std::min(input(1)[0], slice.out.extent(0) * slice.out.extent(1));
  }
  std::vector<std::int64_t> rows(std::span<const Patch> inputs, const Slice& slice) const override {
    std::vector<std::int64_t> wanted;
    for_each_point(footprint(2, slice), [&](const Dims& at) { wanted.push_back(expert(inputs, at)); });
    return padded_rows(std::move(wanted), 0, row_count(slice));
  }

 private:
  [[nodiscard]] std::int64_t expert(std::span<const Patch> inputs, const Dims& at) const {
    return checked_index(inputs[2].at(at), input(1)[0]);
  }

  void accumulate(std::span<const Patch> inputs, const Slice& slice, double* sums) const override {
    const std::int64_t n = slice.out.extent(2);
    Dims corner = footprint(1, slice).lo;
    for_each_point(footprint(2, slice), [&](const Dims& at) {
      corner[0] = position_of_row(inputs[1], expert(inputs, at));
      const Dims token{at[0], input(0)[1] == 1 ? 0 : at[1], slice.reduce.lo[0]};
      multiply_add(1, slice.reduce.extent(0), n, matrix_at(inputs[0], token), matrix_at(inputs[1], corner),
                   transposed(), {sums, n});
      sums += n;
    });
  }
};

}  // namespace

OperatorPtr make_matmul(Operator::Definition definition) { return make<MatMul>(std::move(definition)); }
OperatorPtr make_expert_matmul(Operator::Definition definition) { return make<ExpertMatMul>(std::move(definition)); }

}  // namespace hexfit::ops
