// Moving values in and out of patches, for the reference kernels.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/patch.h"

namespace hexfit::ops {

[[nodiscard]] Dims row_major_strides(const Dims& extents);
[[nodiscard]] std::int64_t dot(const Dims& a, const Dims& b);

/// Copies an array of these extents between two strided layouts.
void copy_strided(const Dims& extents, const double* from, const Dims& from_strides, double* to,
                  const Dims& to_strides);
/// Fills `out` densely from a strided source.
void fill_strided(const double* from, const Dims& strides, Patch& out);
/// Fills `out` from an operand of this shape that broadcasts to it.
void fill_broadcast(const Patch& operand, const Dims& shape, Patch& out);

/// The values of `box`, dense and row-major: those of the patch itself if it holds no more, otherwise a copy.
class Dense {
 public:
  Dense(const Patch& patch, const Box& box);
  Dense(const Dense&) = delete;
  Dense& operator=(const Dense&) = delete;
  [[nodiscard]] const double* data() const { return data_; }
  double operator[](std::int64_t index) const { return data_[index]; }

 private:
  std::vector<double> copy_;
  const double* data_ = nullptr;
};

/// The values of `box` with `axes` moved to the end, so that each row along them is contiguous.
[[nodiscard]] std::vector<double> rows_along(const Patch& patch, const Box& box, const Dims& axes);
/// The reverse: fills `out` from such rows.
void fill_from_rows(std::span<const double> rows, const Dims& axes, Patch& out);

/// The weight of a tap at this distance, from 0 to 2, in Keys' cubic interpolation with the coefficient `a`.
[[nodiscard]] inline double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

/// Where row `row` of a table lies on its indexed axis, whether the table is whole or was fetched by index.
[[nodiscard]] std::int64_t position_of_row(const Patch& table, std::int64_t row);
/// The distinct `wanted` rows, with others from `first` upward added to make `count`, ascending.
[[nodiscard]] std::vector<std::int64_t> padded_rows(std::vector<std::int64_t> wanted, std::int64_t first,
                                                    std::int64_t count);

/// Row-major, with `stride` values from the start of one row to the next.
template <typename Value>
struct StridedMatrix {
  Value* data;
  std::int64_t stride;
};

/// c[m,n] += a[m,k] x b[k,n]; with `transpose_b`, b is [n,k].
void multiply_add(std::int64_t m, std::int64_t k, std::int64_t n, StridedMatrix<const double> a,
                  StridedMatrix<const double> b, bool transpose_b, StridedMatrix<double> c);

}  // namespace hexfit::ops
