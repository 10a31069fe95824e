// The one matrix product behind every reference kernel.
#include <Eigen/Core>

#include "ir/ops/values.h"

namespace hexfit::ops {

void multiply_add(std::int64_t m, std::int64_t k, std::int64_t n, StridedMatrix<const double> a,
                  StridedMatrix<const double> b, bool transpose_b, StridedMatrix<double> c) {
  if (m == 0 || k == 0 || n == 0) return;
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Stride = Eigen::OuterStride<>;
  using Operand = Eigen::Map<const Matrix, Eigen::Unaligned, Stride>;
  const Operand left(a.data, m, k, Stride(a.stride));
  Eigen::Map<Matrix, Eigen::Unaligned, Stride> result(c.data, m, n, Stride(c.stride));
  if (transpose_b) {
    result.noalias() += left * Operand(b.data, n, k, Stride(b.stride)).transpose();
  } else {
    result.noalias() += left * Operand(b.data, k, n, Stride(b.stride));
  }
}

}  // namespace hexfit::ops
