// Spans and their addresses, for the placers that never move a buffer on chip. When one of those is stuck it evicts:
// it cuts a gap out of a span, and the buffer may come back at another address. With # for a use:
//
//     step       0  1  2  3  4  5  6
//     before     #  #  -  -  -  -  #
//     after      #  #           -  #      evicted around step 3, and read back a step ahead of its use
//
// A gap between two uses in a row has no steps, and only lets the address change. With those any step can be packed.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "planner/address/address_map.h"

namespace hexfit::placing {

inline constexpr std::int64_t kUnplaced = -1;

class Occupancy {
 public:
  /// No span has an address yet.
  Occupancy(const Workload& workload, const std::vector<Span>& spans);

  [[nodiscard]] std::int32_t size() const { return static_cast<std::int32_t>(spans_.size()); }
  [[nodiscard]] const Span& span(std::int32_t id) const { return spans_[id]; }
  [[nodiscard]] std::int64_t address(std::int32_t id) const { return addresses_[id]; }
  void set_address(std::int32_t id, std::int64_t address) { addresses_[id] = address; }

  /// The spans that have an address and are alive at one of the steps `first` to `last`, by address.
  [[nodiscard]] std::vector<std::int32_t> placed(std::int32_t first, std::int32_t last) const;

  /// The steps at which tasks touch it.
  [[nodiscard]] std::span<const std::int32_t> uses(std::int32_t id) const;
  [[nodiscard]] bool is_used(std::int32_t id, std::int32_t first, std::int32_t last) const;
  /// From its last use before `first` to its first use after `last`. With `last` just before `first`, the gap at that
  /// border between two steps.
  [[nodiscard]] Gap gap_around(std::int32_t id, std::int32_t first, std::int32_t last) const;
  /// Free if no use comes before the gap, as the buffer then only arrives later.
  [[nodiscard]] EvictionCost cost_of(std::int32_t id, const Gap& gap) const;
  /// Returns the span that follows the gap. It keeps the address, and is `id` itself if nothing came before.
  std::int32_t evict(std::int32_t id, const Gap& gap);

  /// Once all have addresses: the spans by first step, and where they lie.
  [[nodiscard]] std::pair<std::vector<Span>, AddressMap> result() const;

 private:
  static constexpr std::int32_t kBucketSteps = 16;
  void add(const Span& span, std::int64_t address);

  const Workload& workload_;
  std::vector<Span> spans_;
  std::vector<std::int64_t> addresses_;
  std::vector<std::int32_t> spans_of_;              // For each buffer, how many it has.
  std::vector<std::vector<std::int32_t>> buckets_;  // The spans that are or were alive in each run of steps.
  Lists uses_;                                      // For each buffer.
};

/// A buffer at a step for whose arrivals there is no hole.
struct Occupant {
  std::int32_t span = 0;
  std::int64_t address = kUnplaced;
  std::int64_t size = 0;
  std::int64_t price = 0;  ///< Of sending it to DDR.
  bool idle = false;       ///< Otherwise the step needs it, and it must come straight back.
};

[[nodiscard]] Occupant occupant_at(const Occupancy& occupancy, std::int32_t id, std::int32_t step);

/// Gives `arrival` an address among `occupants`, which are and stay by address. It clears the cheapest run of them
/// that is wide enough: the idle ones leave the list, and the others close up. Those in use must fit with it.
void make_room_for(Occupant arrival, std::vector<Occupant>& occupants, std::int64_t capacity);

}  // namespace hexfit::placing
