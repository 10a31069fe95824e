#include "planner/address/vtcm_state.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"

namespace hexfit::placing {
namespace {

constexpr std::int64_t kInfinite = std::numeric_limits<std::int64_t>::max();
constexpr std::size_t kPlacesTried = 8;

/// A neighbour that leaves first opens a hole beside it, which is worse than one that stays on.
std::int64_t mismatch(const Resident& resident, std::int32_t neighbours_last) {
  const std::int64_t later = std::int64_t{neighbours_last} - resident.last;
  return later >= 0 ? later : kForever - later;
}

}  // namespace

VtcmState::Index& VtcmState::index() {
  if (index_) return *index_;
  Index& made = index_.emplace();
  for (std::size_t above = 1; above < residents_.size(); ++above) {
    if (hole_below(above) > 0) made.above_holes.push_back(above);
  }
  for (const Resident& resident : residents()) made.leaving.emplace_back(resident.last, resident.address);
  std::ranges::make_heap(made.leaving, std::greater{});
  return made;
}

void VtcmState::clear() {
  residents_.erase(residents_.begin() + 1, residents_.end() - 1);
  index_.reset();
}

void VtcmState::begin_step(std::int32_t step, std::vector<std::int32_t>& departed) {
  step_ = step;
  moves_.clear();
  moved_ = 0;
  is_large_.clear();
  std::vector<std::size_t> places;
  for (auto& leaving = index().leaving; !leaving.empty() && leaving.front().first < step; leaving.pop_back()) {
    const auto resident = std::ranges::lower_bound(residents(), leaving.front().second, {}, &Resident::address);
    places.push_back(&*resident - residents_.data());
    std::ranges::pop_heap(leaving, std::greater{});
  }
  std::ranges::sort(places);
  for (const std::size_t place : places) departed.push_back(residents_[place].span);
  if (!places.empty()) remove(places);
}

void VtcmState::remove(const std::vector<std::size_t>& places) {
  std::vector<std::size_t>& holes = index().above_holes;
  for (std::size_t& above : holes) above -= std::ranges::lower_bound(places, above) - places.begin();
  const std::size_t old_holes = holes.size();
  Resident* const all = residents_.data();
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::size_t end = i + 1 < places.size() ? places[i + 1] : residents_.size();
    std::move(all + places[i] + 1, all + end, all + places[i] - i);
    holes.push_back(places[i] - i);
  }
  residents_.resize(residents_.size() - places.size());
  std::ranges::inplace_merge(holes, holes.begin() + static_cast<std::ptrdiff_t>(old_holes));
  holes.erase(std::ranges::unique(holes).begin(), holes.end());
}

void VtcmState::put_at_its_address(const Resident& resident) {
  residents_.insert(std::ranges::upper_bound(residents_, resident.address, {}, &Resident::address), resident);
  index_.reset();
}

bool VtcmState::admit(std::vector<Resident>& arrivals) {
  std::vector<Insertion> placed = find_holes(arrivals);
  if (placed.size() < arrivals.size()) return false;
  for (std::size_t i = 0; i < placed.size(); ++i) arrivals[i].address = placed[i].second.address;
  insert(placed);
  return true;
}

void VtcmState::admit_by_moving(const std::vector<Resident>& arrivals) {
  VtcmState slid = *this;
  for (auto rest = slid.put_in_holes(arrivals); !rest.empty(); rest = slid.put_in_holes(rest.subspan(1))) {
    slid.put_by_sliding(rest.front());
  }
  slid.record_slides(*this);
  auto rest = put_in_holes(arrivals);
  while (!rest.empty() && put_by_displacing(rest.front()) && moved_ < slid.moved_) rest = put_in_holes(rest.subspan(1));
  if (!rest.empty() || moved_ >= slid.moved_) *this = std::move(slid);
}

std::span<const Resident> VtcmState::put_in_holes(std::span<const Resident> arrivals) {
  std::vector<Insertion> placed = find_holes(arrivals);
  insert(placed);
  return arrivals.subspan(placed.size());
}

std::vector<VtcmState::Insertion> VtcmState::find_holes(std::span<const Resident> arrivals) {
  if (arrivals.empty()) return {};
  // A full VTCM has far fewer holes than residents, so they are listed once for all the arrivals.
  std::vector<Hole> holes = list_holes(std::ranges::min(arrivals, {}, &Resident::size).size);
  std::vector<Insertion> placed;
  placed.reserve(arrivals.size());
  while (!arrivals.empty() && take_hole(arrivals.front(), holes, placed)) arrivals = arrivals.subspan(1);
  return placed;
}

std::vector<VtcmState::Hole> VtcmState::list_holes(std::int64_t smallest) {
  std::vector<Hole> holes;
  for (const std::size_t above : index().above_holes) {
    const Resident& below = residents_[above - 1];
    if (hole_below(above) >= smallest)
      holes.push_back({below.end(), hole_below(above), below.last, residents_[above].last, above});
  }
  return holes;
}

bool VtcmState::take_hole(Resident resident, std::vector<Hole>& holes, std::vector<Insertion>& placed) {
  const bool high = fit_ == Fit::kBySize && is_large(resident.size);
  const auto penalty = [&](const Hole& hole) {
    if (fit_ == Fit::kBySize) return high ? -hole.address : hole.address;
    return std::min(mismatch(resident, hole.last_below), mismatch(resident, hole.last_above));
  };
  Hole* best = nullptr;
  std::pair best_score(true, kInfinite);
  for (Hole& hole : holes) {
    if (hole.size < resident.size) continue;
    const std::pair score(hole.size > resident.size, penalty(hole));
    if (score < best_score) std::tie(best, best_score) = std::pair(&hole, score);
  }
  if (best == nullptr) return false;
  const bool low =
      fit_ == Fit::kBySize ? !high : mismatch(resident, best->last_below) <= mismatch(resident, best->last_above);
  best->size -= resident.size;
  resident.address = low ? best->address : best->address + best->size;
  if (low) best->address += resident.size;
  (low ? best->last_below : best->last_above) = resident.last;
  placed.emplace_back(best->above, resident);
  return true;
}

/// From the top down, so that each of the old residents shifts once.
void VtcmState::insert(std::vector<Insertion>& placed) {
  std::ranges::sort(placed, std::greater{}, [](const Insertion& one) { return one.second.address; });
  residents_.resize(residents_.size() + placed.size());
  auto to = residents_.end();
  auto from = to - std::ssize(placed);
  for (const auto& [above, resident] : placed) {
    const auto first = residents_.begin() + static_cast<std::ptrdiff_t>(above);
    to = std::move_backward(first, from, to);
    from = first;
    *--to = resident;
  }
  if (!index_) return;
  // What is left of a hole lies below one of its new residents, or below the old one above them.
  std::vector<std::size_t> holes;
  auto next = placed.rbegin();
  for (const std::size_t above : index_->above_holes) {
    std::size_t place = above + (next - placed.rbegin());
    while (next != placed.rend() && next->first == above) ++next;
    for (; place <= above + (next - placed.rbegin()); ++place) {
      if (hole_below(place) > 0) holes.push_back(place);
    }
  }
  index_->above_holes = std::move(holes);
  for (const auto& [above, resident] : placed) {
    index_->leaving.emplace_back(resident.last, resident.address);
    std::ranges::push_heap(index_->leaving, std::greater{});
  }
}

/// Whether smaller ones hold over a quarter of the bytes.
bool VtcmState::is_large(std::int64_t size) {
  const auto known = std::ranges::find(is_large_, size, &std::pair<std::int64_t, bool>::first);
  if (known != is_large_.end()) return known->second;
  std::int64_t smaller = 0;
  std::int64_t all = 0;
  for (const Resident& other : residents_) {
    all += other.size;
    smaller += other.size < size ? other.size : 0;
  }
  return is_large_.emplace_back(size, 4 * smaller > all).second;
}

/// Makes a hole by moving a few residents into other holes.
bool VtcmState::put_by_displacing(const Resident& resident) {
  const std::vector<Hole> holes = list_holes(1);
  const std::int64_t widest = holes.empty() ? 0 : std::ranges::max(holes, {}, &Hole::size).size;
  const auto clears = [&](const Run& run) { return displace(run, holes); };
  return std::ranges::any_of(cheapest_to_clear(resident.size, widest), clears) && put_in_hole(resident);
}

/// The few cheapest runs whose removal leaves a hole of `size`, and whose members each fit in some hole.
std::vector<VtcmState::Run> VtcmState::cheapest_to_clear(std::int64_t size, std::int64_t widest_hole) const {
  const auto movable = [&](const Resident& resident) {
    return resident.span >= 0 && !is_new(resident) && resident.moved_at != step_ && resident.size <= widest_hole;
  };
  std::vector<Run> runs;
  for (Run run{0, 1, 1}; run.begin + 1 < residents_.size(); ++run.begin) {
    if (run.end < run.begin) run = {0, run.begin, run.begin};
    const auto wide_enough = [&] { return residents_[run.end].address - residents_[run.begin - 1].end() >= size; };
    while (!wide_enough() && movable(residents_[run.end])) run.bytes += residents_[run.end++].size;
    if (wide_enough() && (runs.size() < kPlacesTried || run < runs.back())) {
      if (runs.size() == kPlacesTried) runs.pop_back();
      runs.insert(std::ranges::upper_bound(runs, run), run);
    }
    run.bytes -= residents_[run.begin].size;
  }
  return runs;
}

/// Moves all of a run into the holes outside it, or else nothing.
bool VtcmState::displace(const Run& run, std::vector<Hole> holes) {
  // The whole stretch is barred until all have left it, or one could land on another that has yet to move.
  std::erase_if(holes, [&](const Hole& hole) { return hole.above >= run.begin && hole.above <= run.end; });
  const auto begin = residents_.begin() + static_cast<std::ptrdiff_t>(run.begin);
  const auto end = residents_.begin() + static_cast<std::ptrdiff_t>(run.end);
  std::vector<Resident> displaced(begin, end);
  std::ranges::stable_sort(displaced, std::greater{}, &Resident::size);
  std::vector<Insertion> placed;
  for (Resident& other : displaced) {
    other.moved_at = step_;
    if (!take_hole(other, holes, placed)) return false;
  }
  residents_.erase(begin, end);
  index_.reset();
  for (auto& [above, other] : placed) {
    record(other);
    if (above > run.end) above -= displaced.size();
  }
  insert(placed);
  return true;
}

/// Makes a hole by pushing residents down together. Their order stays, so the moves need no spare room.
void VtcmState::put_by_sliding(const Resident& resident) {
  const Run run = cheapest_to_slide(resident.size);
  for (std::size_t i = run.begin; i < run.end; ++i) residents_[i].address = residents_[i - 1].end();
  index_.reset();
  put_in_hole(resident);
}

/// The run with the fewest bytes that has holes of `size` in all around and among its members.
VtcmState::Run VtcmState::cheapest_to_slide(std::int64_t size) const {
  Run best{kInfinite};
  Run run{0, 1, 1};
  std::int64_t free = hole_below(1);
  while (true) {
    if (free >= size) {
      best = std::min(best, run);
      if (run.begin == run.end) break;
      free -= hole_below(run.begin);
      run.bytes -= held(run.begin++);
    } else {
      if (run.end + 1 == residents_.size()) break;
      run.bytes += held(run.end++);
      free += hole_below(run.end);
    }
  }
  if (best.bytes == kInfinite) throw Bug("a step holds more than VTCM");
  return best;
}

/// From the bottom up, so that none overwrites what has yet to move.
void VtcmState::record_slides(const VtcmState& before) {
  std::size_t old = 0;
  for (const Resident& resident : residents_) {
    if (!is_new(resident) && before.residents_[old++].address != resident.address) record(resident);
  }
}

void VtcmState::record(const Resident& resident) {
  moves_.push_back({resident.span, step_, resident.address});
  moved_ += resident.size;
}

}  // namespace hexfit::placing
