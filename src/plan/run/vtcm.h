// The VTCM of every core during a run, and where each buffer lies in it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "plan/plan.h"
#include "plan/run/elements.h"

namespace hexfit {

/// One core's part of a tile.
struct CoreShare {
  int core = 0;
  Box box;
  Stored stored;
};

/// It takes the plan's addresses on trust, so that buffers which overlap overwrite each other, and refuses only what
/// would reach outside the memory.
class Vtcm {
 public:
  explicit Vtcm(const Plan& plan);

  void begin_stay(std::int32_t stay);
  /// Poisons its bytes.
  void end_stay(std::int32_t stay);
  void poison(std::int32_t stay);
  /// Starts a stay with the bytes of the buffer's present one, which ends.
  void move_to(std::int32_t stay);

  /// The present stay of a buffer. Throws Unmet if it has none.
  [[nodiscard]] std::int32_t stay_of(const BufferRef& buffer) const;
  [[nodiscard]] std::span<std::byte> bytes(std::int32_t stay, int core);
  /// The cores' shares of a tile's stay, or their copies of it.
  [[nodiscard]] std::vector<CoreShare> shares(std::int32_t stay);

 private:
  using Key = std::tuple<TensorId, BufferKind, std::int32_t>;
  [[nodiscard]] static Key key(const BufferRef& buffer) { return {buffer.tensor, buffer.kind, buffer.cell}; }

  const Plan* plan_;
  std::vector<std::vector<std::byte>> cores_;
  std::vector<std::int64_t> sizes_;  ///< For each stay.
  std::map<Key, std::int32_t> present_;
};

}  // namespace hexfit
