// Boxes of elements between their stored form and real values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "ir/graph.h"

namespace hexfit {

/// Where each element of a box lies, counted in elements. On each axis a coordinate is a block and a place in it.
struct Addressing {
  Dims origin;
  Dims block;
  Dims block_stride;
  Dims inner_stride;

  /// Row-major blocks, each row-major within; a `block` of rank 0 gives plain row-major order.
  [[nodiscard]] static Addressing of(const Box& box, const Dims& block = {});
  [[nodiscard]] std::int64_t along(int axis, std::int64_t at) const {
    const std::int64_t from = at - origin[axis];
    if (block[axis] == 1) return from * block_stride[axis];
    return from / block[axis] * block_stride[axis] + from % block[axis] * inner_stride[axis];
  }
};

/// Stored elements: a tile in VTCM or in the spill buffer, or a whole tensor in DDR.
struct Stored {
  std::byte* data = nullptr;
  Addressing addressing;
};

/// Copies the codes of `box`, unchanged.
void copy_elements(DType type, const Box& box, const Stored& from, const Stored& to);

/// Turns one tensor's real values into the codes of its stored type, and back.
class Codec {
 public:
  explicit Codec(DType type) : type_(type) {}
  /// Loads its scales. Throws BadInput if it is quantised and has none.
  explicit Codec(const Tensor& tensor);

  void decode(const Box& box, const Stored& from, double* values, const Addressing& to) const;
  void encode(const Box& box, const double* values, const Addressing& from, const Stored& to) const;

 private:
  DType type_;
  std::shared_ptr<const Patch> scale_;
  std::shared_ptr<const Patch> zero_;
  Addressing scales_;
};

}  // namespace hexfit
