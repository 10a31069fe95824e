#include "place/sweep.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "base/interrupt.h"

namespace hexfit::placing {
namespace {

constexpr std::int32_t kForever = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t kTooDear = std::numeric_limits<std::int64_t>::max();
constexpr std::size_t kPlacesTried = 8;

struct Resident {
  std::int64_t address = 0;
  std::int64_t size = 0;
  std::int32_t span = -1;
  std::int32_t last = kForever;
  std::int32_t settled = -1;  ///< The step at which it arrived or last moved.
  bool empty = false;         ///< It arrived at step `settled`, and holds nothing until then.

  [[nodiscard]] std::int64_t end() const { return address + size; }
};

/// VTCM between two steps.
class Arena {
 public:
  explicit Arena(std::int64_t capacity) : residents_{{.address = 0}, {.address = capacity}} {}

  void begin_step(std::int32_t step) {
    step_ = step;
    moves_.clear();
    moved_ = 0;
    std::erase_if(residents_, [&](const Resident& resident) { return resident.last < step; });
  }

  /// Puts it in the tightest hole, beside the neighbour that leaves closest in time, so that holes join up again.
  bool put_in_hole(Resident resident) {
    std::size_t best = 0;
    std::pair<std::int64_t, std::int64_t> best_score{kTooDear, 0};
    for (std::size_t i = 1; i < residents_.size(); ++i) {
      const std::int64_t spare = hole_below(i) - resident.size;
      if (spare < 0 || spare > best_score.first) continue;
      const std::pair score(spare, std::min(mismatch(resident, i - 1), mismatch(resident, i)));
      if (score < best_score) std::tie(best, best_score) = std::pair(i, score);
    }
    if (best == 0) return false;
    const bool low = mismatch(resident, best - 1) <= mismatch(resident, best);
    resident.address = low ? residents_[best - 1].end() : residents_[best].address - resident.size;
    insert(best, resident);
    return true;
  }

  /// Makes a hole by moving a few residents into other holes.
  bool put_by_displacing(const Resident& resident) {
    for (const Run& run : cheapest_to_clear(resident.size)) {
      Arena trial = *this;
      if (!trial.displace(run, resident)) continue;
      *this = std::move(trial);
      return true;
    }
    return false;
  }

  /// Makes a hole by pushing residents together. Their order stays, so the moves need no spare room.
  void put_by_sliding(const Resident& resident) {
    const Run run = cheapest_to_slide(resident.size);
    for (std::size_t i = run.begin; i < run.end; ++i) residents_[i].address = residents_[i - 1].end();
    put_in_hole(resident);
  }

  /// Lists the slides since `before` so that none overwrites what has yet to move.
  void record_slides(const Arena& before) {
    std::size_t old = 0;
    for (const Resident& resident : residents_) {
      if (is_new(resident) || before.residents_[old++].address == resident.address) continue;
      record(resident);
    }
  }

  void write_to(Layout& layout) const {
    for (const Resident& resident : residents_) {
      if (is_new(resident)) layout.addresses[resident.span] = resident.address;
    }
    layout.moves.insert(layout.moves.end(), moves_.begin(), moves_.end());
  }

  void remove_new() {
    std::erase_if(residents_, [&](const Resident& resident) { return is_new(resident); });
  }

  [[nodiscard]] std::int64_t moved() const { return moved_; }

 private:
  /// The residents `[begin, end)`, and the bytes that they hold.
  struct Run {
    std::int64_t bytes = kTooDear;
    std::size_t begin = 0;
    std::size_t end = 0;
    friend auto operator<=>(const Run&, const Run&) = default;
  };

  [[nodiscard]] bool is_new(const Resident& resident) const { return resident.empty && resident.settled == step_; }
  [[nodiscard]] std::int64_t held(std::size_t i) const { return is_new(residents_[i]) ? 0 : residents_[i].size; }
  [[nodiscard]] std::int64_t hole_below(std::size_t i) const { return residents_[i].address - residents_[i - 1].end(); }

  /// A neighbour that leaves first opens a hole beside it, which is worse than one that stays on.
  [[nodiscard]] std::int64_t mismatch(const Resident& resident, std::size_t neighbour) const {
    const std::int64_t later = std::int64_t{residents_[neighbour].last} - resident.last;
    return later >= 0 ? later : kForever - later;
  }

  void insert(std::size_t at, const Resident& resident) {
    residents_.insert(residents_.begin() + static_cast<std::ptrdiff_t>(at), resident);
  }

  void record(const Resident& resident) {
    moves_.push_back({resident.span, step_, resident.address});
    moved_ += resident.size;
  }

  /// Runs whose removal leaves a hole of `size`, and whose members each fit in some hole.
  [[nodiscard]] std::vector<Run> cheapest_to_clear(std::int64_t size) const {
    std::int64_t widest = 0;
    for (std::size_t i = 1; i < residents_.size(); ++i) widest = std::max(widest, hole_below(i));
    const auto movable = [&](const Resident& resident) {
      return resident.span >= 0 && resident.settled != step_ && resident.size <= widest;
    };
    std::vector<Run> runs;
    Run run{0, 1, 1};
    for (; run.begin + 1 < residents_.size(); ++run.begin) {
      if (run.end < run.begin) run = {0, run.begin, run.begin};
      const auto wide_enough = [&] { return residents_[run.end].address - residents_[run.begin - 1].end() >= size; };
      while (!wide_enough() && movable(residents_[run.end])) run.bytes += residents_[run.end++].size;
      if (wide_enough()) runs.push_back(run);
      run.bytes -= residents_[run.begin].size;
    }
    const auto tried = std::min(runs.size(), kPlacesTried);
    std::ranges::partial_sort(runs, runs.begin() + static_cast<std::ptrdiff_t>(tried));
    runs.resize(tried);
    return runs;
  }

  bool displace(const Run& run, const Resident& resident) {
    const auto begin = residents_.begin() + static_cast<std::ptrdiff_t>(run.begin);
    const auto end = residents_.begin() + static_cast<std::ptrdiff_t>(run.end);
    std::vector<Resident> displaced(begin, end);
    // The whole stretch is barred until all have left it, or one could land on another that has yet to move.
    const std::int64_t bottom = (begin - 1)->end();
    const Resident bar{.address = bottom, .size = end->address - bottom};
    residents_.insert(residents_.erase(begin, end), bar);
    std::ranges::stable_sort(displaced, std::greater{}, &Resident::size);
    for (Resident& other : displaced) {
      other.settled = step_;
      other.empty = false;
      if (!put_in_hole(other)) return false;
      record(*std::ranges::find(residents_, other.span, &Resident::span));
    }
    std::erase_if(residents_, [](const Resident& other) { return other.span < 0 && other.size > 0; });
    return put_in_hole(resident);
  }

  /// The run with the fewest bytes that has holes of `size` in all around and among its members.
  [[nodiscard]] Run cheapest_to_slide(std::int64_t size) const {
    Run best;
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
    if (best.bytes == kTooDear) throw Bug("a step holds more than VTCM");
    return best;
  }

  std::vector<Resident> residents_;  // By address, between two walls of no size.
  std::int32_t step_ = 0;
  std::vector<Move> moves_;
  std::int64_t moved_ = 0;
};

/// Finds room for all that arrive at one step, by whichever kind of move costs less.
void admit(Arena& arena, const std::vector<Resident>& arrivals) {
  if (std::ranges::all_of(arrivals, [&](const Resident& resident) { return arena.put_in_hole(resident); })) return;
  arena.remove_new();
  Arena slid = arena;
  for (const Resident& resident : arrivals) {
    if (!slid.put_in_hole(resident)) slid.put_by_sliding(resident);
  }
  slid.record_slides(arena);
  const bool displaced = std::ranges::all_of(arrivals, [&](const Resident& resident) {
    return (arena.put_in_hole(resident) || arena.put_by_displacing(resident)) && arena.moved() < slid.moved();
  });
  if (!displaced) arena = std::move(slid);
}

}  // namespace

Layout sweep_addresses(std::span<const Span> spans, std::int64_t capacity) {
  Layout layout;
  layout.addresses.resize(spans.size());
  Arena arena(capacity);
  std::vector<Resident> arrivals;
  for (std::int32_t next = 0; next < std::ssize(spans);) {
    throw_if_interrupted();
    const std::int32_t step = spans[next].first;
    arrivals.clear();
    for (; next < std::ssize(spans) && spans[next].first == step; ++next) {
      arrivals.push_back({0, spans[next].size, next, spans[next].last, step, true});
    }
    std::ranges::sort(arrivals, std::greater{}, [](const Resident& resident) {
      return std::tuple(resident.size, resident.last, -resident.span);
    });
    arena.begin_step(step);
    admit(arena, arrivals);
    arena.write_to(layout);
  }
  return layout;
}

}  // namespace hexfit::placing
