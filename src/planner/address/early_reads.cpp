#include "planner/address/early_reads.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "base/interrupt.h"
#include "base/stage_clock.h"
#include "plan/cores.h"
#include "planner/residency/timeline.h"

namespace hexfit {
namespace {

/// For each address, the step from which its bytes are free: a step function, kept as its pieces.
class FreeSince {
 public:
  static constexpr std::int32_t kNever = std::numeric_limits<std::int32_t>::max();
  struct Place {
    std::int64_t address = 0;
    std::int32_t step = 0;
  };

  explicit FreeSince(std::int64_t capacity) : pieces_{{0, 0}, {capacity, kNever}} {}

  void set(std::int64_t address, std::int64_t size, std::int32_t step) {
    const std::size_t first = split_at(address);
    const std::size_t end = split_at(address + size);
    pieces_[first].step = step;
    pieces_.erase(pieces_.begin() + first + 1, pieces_.begin() + end);
  }

  /// Makes one piece of the neighbours that are free by `step`.
  void forget_before(std::int32_t step) {
    for (Place& piece : pieces_) piece.step = std::max(piece.step, step);
    pieces_.erase(std::ranges::unique(pieces_, {}, &Place::step).begin(), pieces_.end());
  }

  /// When all these bytes are free.
  [[nodiscard]] std::int32_t of(std::int64_t address, std::int64_t size) const {
    return latest_from(piece_at(address), address + size, kNever);
  }

  /// The place for `size` bytes that is free soonest, if that is sooner than `best`.
  [[nodiscard]] Place soonest(std::int64_t size, Place best) const {
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      const std::int32_t step = latest_from(i, pieces_[i].address + size, best.step);
      if (step < best.step) best = {pieces_[i].address, step};
    }
    return best;
  }

 private:
  [[nodiscard]] std::size_t piece_at(std::int64_t address) const {
    return std::ranges::upper_bound(pieces_, address, {}, &Place::address) - pieces_.begin() - 1;
  }

  std::size_t split_at(std::int64_t address) {
    const std::size_t i = piece_at(address);
    if (pieces_[i].address == address) return i;
    pieces_.insert(pieces_.begin() + i + 1, {address, pieces_[i].step});
    return i + 1;
  }

  /// The latest step of the pieces from `i` up to the address `end`. Stops early at `limit`.
  [[nodiscard]] std::int32_t latest_from(std::size_t i, std::int64_t end, std::int32_t limit) const {
    std::int32_t step = 0;
    while (step < limit && pieces_[i].address < end) step = std::max(step, pieces_[i++].step);
    return step;
  }

  std::vector<Place> pieces_;  // Each reaches to the next. The last, never free, is all that lies above VTCM.
};

/// Takes the reads in order. Each starts as soon as its data is in DDR, the last read has started, and some bytes are
/// free from then to the end of its stay.
class ReadHoister {
 public:
  ReadHoister(Plan& plan, double share, bool may_readdress)
      : stays_(plan.stays),
        may_readdress_(may_readdress),
        most_early_(plan.machine.vtcm.times(share).count()),
        free_(plan.machine.vtcm.count()) {
    std::unordered_map<std::uint64_t, std::int32_t> left_at;
    for (const Stay& stay : stays_) {
      const auto [tensor, kind, cell] = stay.buffer;
      std::int32_t& left = left_at[index(tensor) << 34 | static_cast<std::uint64_t>(kind) << 32 | cell];
      facts_.push_back({.size = held_size(plan, stay.buffer), .in_ddr_from = std::exchange(left, stay.last + 1)});
    }
    for (const Transfer& transfer : plan.transfers) facts_[transfer.stay].undecided |= transfer.is_read();
  }

  void hoist(Transfer& read) {
    Stay& stay = stays_[read.stay];
    Facts& facts = facts_[read.stay];
    begin_step(stay.first);
    start_ = std::max(start_, facts.in_ddr_from);
    keep_within_share(facts.size, stay.first);
    FreeSince::Place place{stay.address, std::max(start_, free_.of(stay.address, facts.size))};
    facts.undecided = false;
    if (may_readdress_ && place.step > start_) place = better_place(read.stay, place);
    start_ = place.step;
    early_.push_back({stay.first, facts.size});
    early_bytes_ += facts.size;
    free_.set(place.address, facts.size, stay.last + 1);
    stay.address = place.address;
    read.issue = start_;
  }

  [[nodiscard]] std::int64_t size(std::size_t stay) const { return facts_[stay].size; }

 private:
  using Range = std::pair<std::int64_t, std::int64_t>;

  struct Facts {
    std::int64_t size = 0;
    std::int32_t in_ddr_from = 0;  ///< A buffer's stay ends only once its store or spill has been awaited.
    bool undecided = false;        ///< It begins with a read that has not had its turn.
  };

  /// Enters the other stays that have begun by this step.
  void begin_step(std::int32_t step) {
    for (; entered_ < stays_.size() && stays_[entered_].first <= step; ++entered_) {
      const Stay& stay = stays_[entered_];
      if (entered_ > 0 && stay.first > stays_[entered_ - 1].first) step_begin_ = entered_;
      if (!facts_[entered_].undecided) free_.set(stay.address, facts_[entered_].size, stay.last + 1);
    }
  }

  /// Delays the start until the reads that are then early leave `size` bytes of the share.
  void keep_within_share(std::int64_t size, std::int32_t planned) {
    while (!early_.empty() && (early_.front().first <= start_ || early_bytes_ + size > most_early_)) {
      start_ = std::max(start_, early_.front().first);
      early_bytes_ -= early_.front().second;
      early_.pop_front();
    }
    if (size > most_early_) start_ = planned;
  }

  /// Stays that follow each other mostly lie side by side, and one range for them all is quicker to sort.
  void bar(Range range) {
    if (barred_.empty() || range.first > barred_.back().second || range.second < barred_.back().first)
      return barred_.push_back(range);
    barred_.back() = {std::min(range.first, barred_.back().first), std::max(range.second, barred_.back().second)};
  }

  FreeSince::Place better_place(std::size_t id, FreeSince::Place own) {
    const std::size_t too_far = step_begin_ + kMostNeighbours + 1;
    if (too_far < stays_.size() && stays_[too_far].first <= stays_[id].last + 1) return own;
    free_.forget_before(start_);
    const FreeSince::Place hope = free_.soonest(facts_[id].size, own);
    if (hope.step == own.step) return own;
    // Stays that are still to be entered bar their bytes. So do those that begin just after this one, as it may be
    // the source of a move, which keeps its bytes until its turn.
    barred_.clear();
    for (std::size_t i = step_begin_; i < stays_.size() && stays_[i].first <= stays_[id].last + 1; ++i) {
      if (i >= entered_ || facts_[i].undecided) bar({stays_[i].address, stays_[i].address + facts_[i].size});
    }
    const auto bars_hope = [&](const Range& range) {
      return range.first < hope.address + facts_[id].size && hope.address < range.second;
    };
    if (std::ranges::none_of(barred_, bars_hope)) return hope;
    std::ranges::sort(barred_, {}, &Range::first);
    FreeSince open = free_;
    for (auto range = barred_.begin(); range != barred_.end();) {
      auto [begin, end] = *range;
      for (; range != barred_.end() && range->first <= end; ++range) end = std::max(end, range->second);
      open.set(begin, end - begin, FreeSince::kNever);
    }
    return open.soonest(facts_[id].size, own);
  }

  /// A stay that lasts while more than this many begin keeps its address, which keeps the stage linear.
  static constexpr std::size_t kMostNeighbours = 1000;

  std::vector<Stay>& stays_;  // Their first steps stay as planned.
  bool may_readdress_;
  std::vector<Facts> facts_;
  std::int64_t most_early_;
  FreeSince free_;
  std::vector<Range> barred_;
  std::size_t entered_ = 0;
  std::size_t step_begin_ = 0;                               // The first stay of the present step.
  std::int32_t start_ = 0;                                   // Of the latest read.
  std::deque<std::pair<std::int32_t, std::int64_t>> early_;  // The planned step and size of each that is still early.
  std::int64_t early_bytes_ = 0;
};

/// Stays by first step, and transfers by issue step with the reads last.
void sort_again(Plan& plan) {
  std::vector<std::int32_t> order(plan.stays.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int32_t id) { return plan.stays[id].first; });
  const std::vector<Stay> old = plan.stays;
  std::vector<std::int32_t> new_id(order.size());
  for (std::int32_t id = 0; id < std::ssize(order); ++id) {
    plan.stays[id] = old[order[id]];
    new_id[order[id]] = id;
  }
  for (Transfer& transfer : plan.transfers) transfer.stay = new_id[transfer.stay];
  std::ranges::stable_sort(plan.transfers, {}, [](const Transfer& one) { return std::pair(one.issue, one.is_read()); });
}

}  // namespace

Plan start_reads_early(Plan plan, double share, bool may_readdress) {
  const StageClock clock(Stage::kAddress);
  ReadHoister hoister(plan, share, may_readdress);
  for (Transfer& transfer : plan.transfers) {
    throw_if_interrupted();
    if (transfer.is_read()) hoister.hoist(transfer);
  }
  for (const Transfer& transfer : plan.transfers) {
    if (transfer.is_read()) plan.stays[transfer.stay].first = transfer.issue;
  }
  std::vector<placing::Span> spans;
  spans.reserve(plan.stays.size());
  for (const Stay& stay : plan.stays) spans.push_back({0, stay.first, stay.last, hoister.size(spans.size())});
  plan.peak_vtcm_bytes = placing::peak_of(spans, plan.steps.size());
  sort_again(plan);
  return plan;
}

}  // namespace hexfit
