// The state of the exact search: a partial stack of items, and the reasoning that takes it back when it fails.
//
// Every unplaced item has a `low`, under which it cannot lie. The one kind of decision is "this item goes beneath all
// its unplaced neighbours": it is placed at its low, and they rise above it. A section fails when all its unplaced
// items are too high to fit one upon another. That fact is a set of bounds, "item >= offset", which cannot all hold.
// Walking the trail backwards swaps each bound for its causes, and skips the decisions that caused none. At the first
// decision that did, what is left is a nogood, read as "under these bounds, one of these neighbours lies beneath that
// item". It holds in every branch, and for every lower target. The item then waits until such a support is placed.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "pack/interference.h"
#include "pack/problem.h"

namespace hexfit::pack {

class PartialPacking {
 public:
  PartialPacking(const Problem& problem, const Interference& interference);

  /// Starts afresh, keeping the nogoods that still hold. Returns false if the target is plainly out of reach.
  bool aim_at(std::int64_t target);

  /// Takes back the last `placements` decisions, or all there are.
  void take_back(std::int64_t placements);

  /// Places `item`, or lifts it if a nogood says that something must go beneath it. It must be unplaced, and no
  /// unplaced neighbour may be lower. Returns false on a failure, which must be followed by `back_up`.
  bool advance(int item);

  /// Learns from a failure and returns to the last decision that had a part in it. Returns false if there is none.
  /// Appends each section that fails on the way to `failed_sections`.
  bool back_up(std::vector<int>& failed_sections);

  /// The item's `low`; for a placed item, more than that of every unplaced one.
  [[nodiscard]] std::uint64_t level(int item) const { return static_cast<std::uint64_t>(low_[item]); }
  [[nodiscard]] bool waiting(int item) const { return waits_for_[item] != nullptr; }
  [[nodiscard]] bool finished(int section) const { return sections_[section].unplaced == 0; }
  [[nodiscard]] bool finished() const { return unplaced_ == 0; }
  /// Where each item was last placed, or -1.
  [[nodiscard]] const std::vector<std::int64_t>& offsets() const { return offsets_; }

  /// Entries of lists visited so far: a clock that is the same on every machine.
  [[nodiscard]] std::int64_t work() const { return work_; }

 private:
  // As a signed number it meets no bound, and as an unsigned one it is never the lowest.
  static constexpr std::int64_t kPlaced = -1;

  struct Bound {
    int item;
    std::int64_t least;
  };
  struct Support {
    int item;
    std::int64_t clearance;
  };
  struct Nogood {
    std::vector<Bound> bounds;
    std::vector<Support> supports;
  };
  using NogoodPointer = std::shared_ptr<Nogood>;

  struct Watch {
    Bound unmet;  // When last looked at. It usually still is, which saves a visit to the nogood.
    NogoodPointer nogood;
  };

  struct Section {
    std::int64_t unplaced = 0;  // Bytes, padded to the common alignment.
    std::int64_t padding = 0;   // The most that the topmost item can save by needing none.
    int witness = 0;            // An item that was low enough when last looked at.
  };

  enum class Change : std::uint8_t { kPlace, kRaise, kLift, kWait, kRelease };
  struct Entry {
    Change change;
    int item;
    std::int64_t low;  // Before.
    Nogood* nogood;    // Behind a lift, or ended by a release.
  };

  void break_symmetries();
  [[nodiscard]] std::int64_t distance(int below, int above) const;
  void count_as_unplaced(int item, int sign);
  bool place(int item);
  bool wait(int item, NogoodPointer nogood);
  bool lift(int item, Nogood& nogood);
  [[nodiscard]] NogoodPointer look_through_waiting(int item) const;
  bool fits(int item);
  bool sections_fit(int first, int last);
  NogoodPointer recall(int item);
  void remember(int item, const NogoodPointer& nogood);
  void require(int item, std::int64_t least);
  std::int64_t discharge(int item);
  int backjump(Nogood& nogood);
  void undo();

  const Problem& problem_;
  const Interference& interference_;
  std::int64_t target_ = kUnbounded;
  int unplaced_;
  std::vector<std::int64_t> low_, high_, offsets_;
  std::vector<Section> sections_;
  std::vector<Nogood*> waits_for_;
  std::vector<Entry> trail_;
  std::vector<NogoodPointer> in_use_;        // One for each wait on the trail.
  std::vector<Nogood> symmetry_breakers_;    // Of each item; in force from the start.
  std::vector<std::vector<Watch>> nogoods_;  // Of each item, the most recently useful first.
  std::vector<std::int64_t> required_;       // The failure, as a bound on each item: positive if there is one.
  std::vector<int> involved_;                // The items whose `required_` is not 0.
  int failed_section_ = -1;
  int lifts_in_a_row_ = 0;
  std::int64_t work_ = 0;
};

}  // namespace hexfit::pack
