// Addresses given step by step. Where the free bytes are too scattered it jams, and the caller chooses the way on.
#pragma once

#include <cstdint>
#include <vector>

#include "planner/address/arena.h"

namespace hexfit::placing {

/// The spans `[begin, end)`, which start around a jam, and the earlier ones that are still there.
struct Neighbourhood {
  std::int32_t begin = 0;
  std::int32_t end = 0;
  std::vector<std::int32_t> pinned;
};

class Sweep {
 public:
  /// The spans are by first step, and those of any one step fit in `capacity` together.
  Sweep(std::vector<Span> spans, std::int64_t capacity, Fit fit);

  /// Goes on to the next jam. Returns false at the end.
  [[nodiscard]] bool advance();

  /// What `make_room` would move.
  [[nodiscard]] std::int64_t bytes_to_move() const { return unjammed_.moved_bytes(); }
  /// Clears the jam by moves, which cannot fail.
  void make_room();

  /// About `behind` spans before the jam and `ahead` after it. It does not reach back past a move.
  [[nodiscard]] Neighbourhood around_jam(std::int32_t behind, std::int32_t ahead) const;
  /// Clears the jam by going back to `near.begin`, and giving the spans from there on these addresses.
  void redo(const Neighbourhood& near, const std::vector<std::int64_t>& addresses);
  /// Before `redo`: takes spans that differ only by gaps that are newly evicted and end in or after the neighbourhood.
  void replace_spans(std::vector<Span> spans, const Neighbourhood& near);

  [[nodiscard]] const std::vector<Span>& spans() const { return spans_; }
  [[nodiscard]] std::int64_t address_now(std::int32_t span) const { return now_[span]; }
  [[nodiscard]] const Layout& layout() const { return layout_; }

 private:
  [[nodiscard]] Resident resident(std::int32_t span) const;
  [[nodiscard]] std::int32_t end_of_step(std::int32_t span) const;
  void finish_step();

  std::vector<Span> spans_;
  Layout layout_;
  std::vector<std::int64_t> now_;
  Arena arena_;
  Arena unjammed_;
  std::vector<std::int32_t> departed_;
  std::int32_t next_ = 0;
  std::int32_t decided_ = 0;  // Spans before this one have their addresses from `redo`.
  std::int32_t settled_ = 0;  // Spans before this one cannot be redone.
};

}  // namespace hexfit::placing
