// VTCM between two steps: where the next buffers go, and what must move to make room for them.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "planner/address/address_map.h"

namespace hexfit::placing {

inline constexpr std::int32_t kForever = std::numeric_limits<std::int32_t>::max();

struct Resident {
  std::int64_t address = 0;
  std::int64_t size = 0;
  std::int32_t span = -1;
  std::int32_t first = -1;  ///< Before this step runs it holds nothing, so it is free to shift.
  std::int32_t last = kForever;
  std::int32_t moved_at = -1;

  [[nodiscard]] std::int64_t end() const { return address + size; }
};

/// Where an arrival goes when no hole has exactly its size.
enum class Fit : std::uint8_t {
  kByLifetime,  ///< Beside the neighbour that leaves closest in time, so that holes join up again.
  kBySize,      ///< Small ones low and large ones high, so that the small ones do not split the large holes.
};

class VtcmState {
 public:
  VtcmState(std::int64_t capacity, Fit fit) : residents_{{.address = 0}, {.address = capacity}}, fit_(fit) {}

  void clear();

  /// Removes those whose last step has passed, and appends their spans to `departed`.
  void begin_step(std::int32_t step, std::vector<std::int32_t>& departed);

  void put_at_its_address(const Resident& resident);

  /// Puts all that arrive at this step into holes, and notes their addresses in them; or else none.
  [[nodiscard]] bool admit(std::vector<Resident>& arrivals);

  /// Finds room for them by whichever kind of move costs less. They must fit in the free bytes.
  void admit_by_moving(const std::vector<Resident>& arrivals);

  /// By address.
  [[nodiscard]] std::span<const Resident> residents() const { return {residents_.begin() + 1, residents_.end() - 1}; }
  /// Of this step.
  [[nodiscard]] const std::vector<Move>& moves() const { return moves_; }
  [[nodiscard]] std::int64_t moved_bytes() const { return moved_; }

 private:
  /// The residents `[begin, end)`, and the bytes that they hold.
  struct Run {
    std::int64_t bytes = 0;
    std::size_t begin = 0;
    std::size_t end = 0;
    friend auto operator<=>(const Run&, const Run&) = default;
  };

  /// Free bytes, with the last steps of the two that border them.
  struct Hole {
    std::int64_t address = 0;
    std::int64_t size = 0;
    std::int32_t last_below = 0;
    std::int32_t last_above = 0;
    std::size_t above = 0;  ///< The resident that was above it when it was listed.
  };
  /// A resident, and the one that it goes in before.
  using Insertion = std::pair<std::size_t, Resident>;

  /// Spares a step the walk over all residents, of which there may be thousands. Arrivals and departures keep it up
  /// to date; any other change drops it.
  struct Index {
    std::vector<std::size_t> above_holes;                        ///< The residents that have a hole below, ascending.
    std::vector<std::pair<std::int32_t, std::int64_t>> leaving;  ///< A heap of last steps and addresses, soonest first.
  };

  Index& index();
  /// These are ascending.
  void remove(const std::vector<std::size_t>& places);

  /// Takes them in order, stops at the first that no hole has room for, and returns that one and the rest.
  std::span<const Resident> put_in_holes(std::span<const Resident> arrivals);
  [[nodiscard]] std::vector<Insertion> find_holes(std::span<const Resident> arrivals);
  bool put_in_hole(const Resident& resident) { return put_in_holes({&resident, 1}).empty(); }
  [[nodiscard]] std::vector<Hole> list_holes(std::int64_t smallest);
  bool take_hole(Resident resident, std::vector<Hole>& holes, std::vector<Insertion>& placed);
  void insert(std::vector<Insertion>& placed);
  bool put_by_displacing(const Resident& resident);
  void put_by_sliding(const Resident& resident);
  bool displace(const Run& run, std::vector<Hole> holes);
  void record(const Resident& resident);
  void record_slides(const VtcmState& before);
  [[nodiscard]] std::vector<Run> cheapest_to_clear(std::int64_t size, std::int64_t widest_hole) const;
  [[nodiscard]] Run cheapest_to_slide(std::int64_t size) const;
  bool is_large(std::int64_t size);

  [[nodiscard]] bool is_new(const Resident& resident) const { return resident.first == step_; }
  [[nodiscard]] std::int64_t held(std::size_t i) const { return is_new(residents_[i]) ? 0 : residents_[i].size; }
  [[nodiscard]] std::int64_t hole_below(std::size_t i) const { return residents_[i].address - residents_[i - 1].end(); }

  std::vector<Resident> residents_;  // By address, between two sentinels of no size.
  std::optional<Index> index_;
  Fit fit_;
  std::int32_t step_ = 0;
  std::vector<Move> moves_;
  std::int64_t moved_ = 0;
  std::vector<std::pair<std::int64_t, bool>> is_large_;  // What `is_large` has said in this step.
};

}  // namespace hexfit::placing
