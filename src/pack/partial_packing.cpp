#include "pack/partial_packing.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace hexfit::pack {
namespace {

constexpr std::size_t kNogoodsPerItem = 32;
constexpr std::size_t kBoundsKept = 1 << 20;  // In all nogoods together: 16 MB.
constexpr int kLiftsBeforeLookingThrough = 256;

}  // namespace

PartialPacking::PartialPacking(const Problem& problem, const Interference& interference)
    : problem_(problem),
      interference_(interference),
      unplaced_(problem.count()),
      low_(problem.count()),
      high_(problem.count()),
      offsets_(problem.count(), -1),
      sections_(problem.sections()),
      waits_for_(problem.count()),
      symmetry_breakers_(problem.count()),
      nogoods_(problem.count()),
      required_(problem.count()) {
  for (int item = 0; item < problem.count(); ++item) low_[item] = std::max<std::int64_t>(problem.items[item].pin, 0);
  for (const Piece& piece : problem.pieces) {
    const std::int64_t padded = align_up(piece.top, problem.common_alignment);
    for (int index = piece.first; index < piece.last; ++index) {
      Section& section = sections_[index];
      section = {section.unplaced + padded, std::max(section.padding, padded - piece.top), piece.item};
    }
  }
  break_symmetries();
}

// Items that could swap places are stacked in one order only.
void PartialPacking::break_symmetries() {
  const auto key = [&](int index) {
    const Item& item = problem_.items[index];
    return std::tuple(item.first, item.last, item.size, item.alignment);
  };
  std::vector<int> plain;
  for (int item = 0; item < problem_.count(); ++item) {
    const auto pieces = problem_.pieces_of(item);
    const bool solid = pieces.size() == 1 && pieces[0].top == problem_.items[item].size;
    if (solid && !problem_.items[item].pinned()) plain.push_back(item);
  }
  std::ranges::stable_sort(plain, {}, key);
  for (std::size_t index = 1; index < plain.size(); ++index) {
    const int item = plain[index];
    if (key(plain[index - 1]) != key(item)) continue;
    symmetry_breakers_[item].supports = {{plain[index - 1], problem_.items[item].size}};
    waits_for_[item] = &symmetry_breakers_[item];
  }
}

bool PartialPacking::aim_at(std::int64_t target) {
  while (!trail_.empty()) undo();
  if (target > target_) {
    for (auto& nogoods : nogoods_) nogoods.clear();
  }
  target_ = target;
  bool possible = sections_fit(0, problem_.sections());
  for (int index = 0; index < problem_.count(); ++index) {
    const Item& item = problem_.items[index];
    high_[index] = std::min(target - item.size, item.pinned() ? item.pin : kUnbounded);
    possible = possible && low_[index] <= high_[index];
  }
  for (const int item : std::exchange(involved_, {})) required_[item] = 0;
  failed_section_ = -1;
  return possible;
}

void PartialPacking::take_back(std::int64_t placements) {
  const std::int64_t unplaced = std::min<std::int64_t>(unplaced_ + placements, problem_.count());
  while (unplaced_ < unplaced) undo();
}

bool PartialPacking::advance(int item) {
  if (!waiting(item)) {
    NogoodPointer nogood = recall(item);
    return nogood ? wait(item, std::move(nogood)) : place(item);
  }
  if (++lifts_in_a_row_ > kLiftsBeforeLookingThrough) {
    // Small items that wait for each other would climb a tall stack a few bytes at a time.
    lifts_in_a_row_ = 0;
    in_use_.push_back(look_through_waiting(item));
    trail_.push_back({Change::kWait, item, low_[item], waits_for_[item]});
    return lift(item, *in_use_.back());
  }
  return lift(item, *waits_for_[item]);
}

std::int64_t PartialPacking::distance(int below, int above) const {
  return problem_.has_gaps ? clearance(problem_, below, above) : problem_.items[below].size;
}

void PartialPacking::count_as_unplaced(int item, int sign) {
  unplaced_ += sign;
  for (const Piece& piece : problem_.pieces_of(item)) {
    const std::int64_t bytes = sign * align_up(piece.top, problem_.common_alignment);
    for (int section = piece.first; section < piece.last; ++section) sections_[section].unplaced += bytes;
  }
}

bool PartialPacking::place(int item) {
  lifts_in_a_row_ = 0;
  const std::int64_t offset = offsets_[item] = std::exchange(low_[item], kPlaced);
  trail_.push_back({Change::kPlace, item, offset, nullptr});
  count_as_unplaced(item, -1);

  int first = problem_.items[item].first;
  int last = problem_.items[item].last;
  int too_high = -1;
  work_ += std::ssize(interference_.neighbours[item]);
  for (const int other : interference_.neighbours[item]) {
    if (low_[other] == kPlaced) continue;
    if (const std::int64_t top = offset + distance(item, other); low_[other] < top) {
      const Item& raised = problem_.items[other];
      trail_.push_back({Change::kRaise, other, low_[other], nullptr});
      low_[other] = align_up(top, raised.alignment);
      first = std::min(first, raised.first);
      last = std::max(last, raised.last);
      if (low_[other] > high_[other]) too_high = other;
    }
    Nogood* const nogood = waits_for_[other];
    if (nogood && std::ranges::find(nogood->supports, item, &Support::item) != nogood->supports.end()) {
      trail_.push_back({Change::kRelease, other, low_[other], nogood});
      waits_for_[other] = nullptr;
    }
  }
  return too_high >= 0 ? fits(too_high) : sections_fit(first, last);
}

bool PartialPacking::wait(int item, NogoodPointer nogood) {
  trail_.push_back({Change::kWait, item, low_[item], nullptr});
  waits_for_[item] = nogood.get();
  in_use_.push_back(std::move(nogood));
  return lift(item, *waits_for_[item]);
}

bool PartialPacking::lift(int item, Nogood& nogood) {
  std::int64_t least = high_[item] + 1;
  for (const Support& support : nogood.supports) least = std::min(least, low_[support.item] + support.clearance);
  work_ += std::ssize(nogood.supports);
  if (least <= low_[item]) return true;
  trail_.push_back({Change::kLift, item, low_[item], &nogood});
  low_[item] = align_up(least, problem_.items[item].alignment);
  return fits(item) && sections_fit(problem_.items[item].first, problem_.items[item].last);
}

// A chain of supports goes strictly down, so it ends at an item that is not waiting.
PartialPacking::NogoodPointer PartialPacking::look_through_waiting(int item) const {
  auto joined = std::make_shared<Nogood>();
  std::vector<int> reached{item};
  std::vector<bool> seen(problem_.count());
  seen[item] = true;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Nogood& nogood = *waits_for_[reached[next]];
    joined->bounds.insert(joined->bounds.end(), nogood.bounds.begin(), nogood.bounds.end());
    for (const Support& support : nogood.supports) {
      if (!waiting(support.item)) {
        joined->supports.push_back(support);
      } else if (!seen[support.item]) {
        seen[support.item] = true;
        reached.push_back(support.item);
      }
    }
  }
  return joined;
}

bool PartialPacking::fits(int item) {
  if (low_[item] <= high_[item]) return true;
  require(item, high_[item] + 1);
  failed_section_ = problem_.items[item].first;
  return false;
}

bool PartialPacking::sections_fit(int first, int last) {
  work_ += last - first;
  for (int index = first; index < last; ++index) {
    Section& section = sections_[index];
    const std::int64_t highest_floor = target_ + section.padding - section.unplaced;
    const auto low_enough = [&](int item) { return low_[item] != kPlaced && low_[item] <= highest_floor; };
    if (low_enough(section.witness) || section.unplaced == 0) continue;
    const auto members = interference_.members[index];
    work_ += std::ssize(members);
    std::uint64_t lowest = UINT64_MAX;
    for (const int item : members) {
      section.witness = level(item) < lowest ? item : section.witness;
      lowest = std::min(lowest, level(item));
    }
    if (low_enough(section.witness)) continue;
    for (const int item : members) {
      if (low_[item] != kPlaced) require(item, highest_floor + 1);
    }
    failed_section_ = index;
    return false;
  }
  return true;
}

PartialPacking::NogoodPointer PartialPacking::recall(int item) {
  auto& nogoods = nogoods_[item];
  work_ += 2 * std::ssize(nogoods);
  const auto is_unmet = [&](const Bound& bound) { return low_[bound.item] < bound.least; };
  const auto is_placed = [&](const Support& support) { return low_[support.item] == kPlaced; };
  for (auto watch = nogoods.begin(); watch != nogoods.end(); ++watch) {
    if (is_unmet(watch->unmet)) continue;
    const Nogood& nogood = *watch->nogood;
    if (const auto unmet = std::ranges::find_if(nogood.bounds, is_unmet); unmet != nogood.bounds.end()) {
      watch->unmet = *unmet;
    } else if (std::ranges::none_of(nogood.supports, is_placed)) {
      std::rotate(nogoods.begin(), watch, watch + 1);
      return nogoods.front().nogood;
    }
  }
  return nullptr;
}

void PartialPacking::remember(int item, const NogoodPointer& nogood) {
  auto& nogoods = nogoods_[item];
  const std::size_t room = kBoundsKept / problem_.count() / (nogood->bounds.size() + nogood->supports.size());
  nogoods.insert(nogoods.begin(), {{item, 0}, nogood});
  nogoods.resize(std::min({nogoods.size(), kNogoodsPerItem, room + 1}));
}

void PartialPacking::require(int item, std::int64_t least) {
  if (least <= 0) return;
  if (required_[item] == 0) involved_.push_back(item);
  required_[item] = std::max(required_[item], least);
}

// Takes an item's bound out of the failure. Returns the least value that aligns up to it.
std::int64_t PartialPacking::discharge(int item) {
  const std::int64_t alignment = problem_.items[item].alignment;
  return align_up(std::exchange(required_[item], -1), alignment) - alignment + 1;
}

// Unwinds the trail through the last placement that raised an item of the failure, and returns it, or -1.
int PartialPacking::backjump(Nogood& nogood) {
  std::vector<Support>& raised = nogood.supports;  // Until the decision is known, with the top that each one needs.
  while (!trail_.empty()) {
    const Entry entry = trail_.back();
    const bool needed = required_[entry.item] > entry.low;
    if (entry.change == Change::kRaise && needed) raised.push_back({entry.item, discharge(entry.item)});
    if (entry.change == Change::kLift && needed) {
      const std::int64_t least = discharge(entry.item);
      for (const Bound& bound : entry.nogood->bounds) require(bound.item, bound.least);
      for (const Support& support : entry.nogood->supports) require(support.item, least - support.clearance);
      work_ += std::ssize(entry.nogood->bounds);
    }
    undo();
    if (entry.change != Change::kPlace || raised.empty()) continue;
    for (Support& support : raised) {
      require(entry.item, support.clearance - distance(entry.item, support.item));
      support.clearance = distance(support.item, entry.item);
    }
    return entry.item;
  }
  return -1;
}

bool PartialPacking::back_up(std::vector<int>& failed_sections) {
  while (true) {
    failed_sections.push_back(failed_section_);
    auto nogood = std::make_shared<Nogood>();
    const int decision = backjump(*nogood);
    nogood->bounds.reserve(involved_.size());
    for (const int item : involved_) {
      if (required_[item] > 0) nogood->bounds.push_back({item, required_[item]});
      required_[item] = 0;
    }
    work_ += 2 * std::ssize(involved_);
    involved_.clear();
    if (decision < 0) return false;
    remember(decision, nogood);
    if (wait(decision, std::move(nogood))) return true;
  }
}

void PartialPacking::undo() {
  const Entry& entry = trail_.back();
  low_[entry.item] = entry.low;
  if (entry.change == Change::kPlace) count_as_unplaced(entry.item, 1);
  if (entry.change == Change::kWait || entry.change == Change::kRelease) waits_for_[entry.item] = entry.nogood;
  if (entry.change == Change::kWait) in_use_.pop_back();
  trail_.pop_back();
  ++work_;
}

}  // namespace hexfit::pack
