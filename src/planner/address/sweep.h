// Addresses given step by step. It stops at each fragmented step, one whose free bytes are too scattered for what
// arrives, and the caller chooses the way on.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/address/vtcm_state.h"

namespace hexfit::placing {

/// The spans `[begin, end)`, which start around a fragmented step, and the earlier ones that are still there.
struct SpanWindow {
  std::int32_t begin = 0;
  std::int32_t end = 0;
  std::vector<std::int32_t> pinned;
};

class AddressSweep {
 public:
  /// The spans are by first step, and those of any one step fit in `capacity` together.
  AddressSweep(std::vector<Span> spans, std::int64_t capacity, Fit fit);

  /// Goes on to the next fragmented step. Returns false at the end.
  [[nodiscard]] bool advance();

  /// What `make_room` would move.
  [[nodiscard]] std::int64_t bytes_to_move() const { return after_moves_.moved_bytes(); }
  /// Gets past the fragmented step by moves, which cannot fail.
  void make_room();

  /// About `behind` spans before that step and `ahead` after it. It does not reach back past a move.
  [[nodiscard]] SpanWindow around_step(std::int32_t behind, std::int32_t ahead) const;
  /// Gets past it by going back to `window.begin`, and giving the spans from there on these addresses.
  void redo(const SpanWindow& window, const std::vector<std::int64_t>& addresses);

  [[nodiscard]] const std::vector<Span>& spans() const { return spans_; }
  [[nodiscard]] std::int64_t address_now(std::int32_t span) const { return now_[span]; }
  [[nodiscard]] const AddressMap& map() const { return map_; }

 private:
  [[nodiscard]] Resident resident(std::int32_t span) const;
  [[nodiscard]] std::int32_t end_of_step(std::int32_t span) const;

  std::vector<Span> spans_;
  AddressMap map_;
  std::vector<std::int64_t> now_;
  VtcmState state_;
  VtcmState after_moves_;
  std::vector<std::int32_t> departed_;
  std::int32_t next_ = 0;
  std::int32_t decided_ = 0;  // Spans before this one have their addresses from `redo`.
  std::int32_t settled_ = 0;  // Spans before this one cannot be redone.
};

}  // namespace hexfit::placing
