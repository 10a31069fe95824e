// The one matrix product behind every reference kernel.
#pragma once

#include <cstdint>

namespace hexfit::ops {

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
