// Makes the input smaller without changing its least height: a common unit, and parts that can be packed apart.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pack/pack.h"
#include "pack/problem.h"

namespace hexfit::pack {

struct Part {
  std::vector<std::size_t> buffers;  ///< Behind each item.
  std::int64_t base;                 ///< The offset of the part's own 0.
  Problem problem;
};

/// Every figure but `unit` is in units.
struct Reduction {
  std::int64_t unit = 1;
  std::vector<Part> parts;
  std::vector<std::int64_t> offsets;  ///< Of each buffer; final for those in no part.
  std::int64_t height = 0;            ///< Of the buffers in no part. No packing is lower.
  std::int64_t max_load = 0;
};

/// The buffers have passed `check_buffer`. Throws BadInput if heights could overflow.
[[nodiscard]] Reduction reduce(std::span<const Buffer> buffers);

}  // namespace hexfit::pack
