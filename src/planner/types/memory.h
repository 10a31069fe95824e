// The VTCM that the planner's stages fill.
#pragma once

#include <array>

#include "target/target.h"

namespace hexfit {

struct Memory {
  Bytes capacity;  ///< A multiple of `block`.
  std::int64_t block = 2048;
  std::array<std::int64_t, 2> grid{8, 8};

  /// With the whole blocks in this multiple of its capacity.
  [[nodiscard]] Memory times(double factor) const {
    return {Bytes{capacity.times(factor).count() / block * block}, block, grid};
  }
};

/// The whole blocks in a share of one core's budget.
[[nodiscard]] inline Memory memory_of(const Machine& machine, double share) {
  const BlockFormat& block = machine.target.chip.block;
  return Memory{machine.vtcm, block.bytes, {block.grid_d1, block.grid_d2}}.times(share);
}

}  // namespace hexfit
