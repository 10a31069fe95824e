#include "pack/reduce.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/error.h"

namespace hexfit::pack {
namespace {

bool takes_room(const Buffer& buffer) { return buffer.size > 0 && buffer.lower < buffer.upper; }

bool holds_something(const Buffer& buffer) {
  if (buffer.gaps.empty()) return true;
  std::vector<Holding> holdings;
  append_holdings(buffer, holdings);
  return !holdings.empty();
}

// Every offset of a settled packing is a multiple of this. An alignment that divides it then holds by itself.
std::int64_t common_unit(std::span<const Buffer> buffers) {
  std::int64_t unit = 0;
  for (const Buffer& buffer : buffers) {
    if (!takes_room(buffer)) continue;
    unit = std::gcd(std::gcd(unit, buffer.size), buffer.pin.value_or(0));
    for (const Gap& gap : buffer.gaps) unit = std::gcd(std::gcd(unit, gap.window_lower), gap.window_upper);
  }
  for (std::int64_t before = 0; before != unit;) {
    before = unit;
    for (const Buffer& buffer : buffers) {
      if (takes_room(buffer) && unit % buffer.alignment != 0) unit = std::gcd(unit, buffer.alignment);
    }
  }
  return std::max<std::int64_t>(unit, 1);
}

Buffer in_units(Buffer buffer, std::int64_t unit) {
  buffer.size /= unit;
  buffer.alignment = std::max<std::int64_t>(buffer.alignment / unit, 1);
  if (buffer.pin) *buffer.pin /= unit;
  for (Gap& gap : buffer.gaps) {
    gap.window_lower /= unit;
    gap.window_upper /= unit;
  }
  return buffer;
}

// No method does worse than to stack everything on the highest pin.
void check_total(std::span<const Buffer> buffers, std::int64_t unit) {
  __int128 total = 0;
  std::int64_t highest_pin = 0;
  for (const Buffer& buffer : buffers) {
    if (!takes_room(buffer)) continue;
    total += __int128{buffer.size / unit} + buffer.alignment / unit;
    highest_pin = std::max(highest_pin, buffer.pin.value_or(0) / unit);
  }
  if (total + highest_pin >= kUnbounded) {
    throw BadInput("the sizes, alignments and pins are too large: together they reach 2^62",
                   "give them in a larger unit than bytes");
  }
}

class Splitter {
 public:
  struct Life {
    std::int64_t lower, upper;
    std::size_t buffer;
  };

  Splitter(std::span<const Buffer> buffers, Reduction& reduction)
      : buffers_(buffers), reduction_(reduction), visits_left_(16 * std::ssize(buffers) + 100'000) {}

  /// `lives` are by start, the longest first.
  void split(std::span<const Life> lives) {
    add_groups(lives, 0);
    while (!groups_.empty()) {
      const Group group = groups_.back();
      groups_.pop_back();
      if (!peel(group)) add_part(group);
    }
  }

 private:
  struct Group {
    std::span<const Life> lives;
    std::int64_t upper, base;
  };

  void add_groups(std::span<const Life> lives, std::int64_t base) {
    visits_left_ -= std::ssize(lives);
    while (!lives.empty()) {
      std::int64_t upper = lives[0].upper;
      std::size_t count = 1;
      for (; count < lives.size() && lives[count].lower < upper; ++count) upper = std::max(upper, lives[count].upper);
      groups_.push_back({lives.first(count), upper, base});
      lives = lives.subspan(count);
    }
  }

  // A buffer alive throughout can sink to the bottom, if the others can all move up by its size.
  bool peel(const Group& group) {
    const auto throughout = [&](const Life& life) {
      return life.lower == group.lives[0].lower && life.upper == group.upper;
    };
    if (!throughout(group.lives[0]) || visits_left_ < 0) return false;
    const auto count = std::ranges::find_if_not(group.lives, throughout) - group.lives.begin();
    std::int64_t shift = 0;
    for (const Life& life : group.lives.first(count)) shift = std::gcd(shift, buffers_[life.buffer].size);
    const bool movable = std::ranges::all_of(group.lives, [&](const Life& life) {
      const Buffer& buffer = buffers_[life.buffer];
      return !buffer.pin && buffer.gaps.empty() && shift % buffer.alignment == 0;
    });
    if (!movable) return false;

    std::int64_t top = group.base;
    for (const Life& life : group.lives.first(count)) {
      reduction_.offsets[life.buffer] = top;
      top += buffers_[life.buffer].size / reduction_.unit;
    }
    reduction_.height = std::max(reduction_.height, top);
    reduction_.max_load = std::max(reduction_.max_load, top);
    add_groups(group.lives.subspan(count), top);
    return true;
  }

  void add_part(const Group& group) {
    Part part{.base = group.base};
    std::vector<Buffer> scaled;
    scaled.reserve(group.lives.size());
    part.buffers.reserve(group.lives.size());
    for (const Life& life : group.lives) {
      part.buffers.push_back(life.buffer);
      scaled.push_back(in_units(buffers_[life.buffer], reduction_.unit));
    }
    part.problem = make_problem(scaled);
    reduction_.max_load = std::max(reduction_.max_load, part.base + part.problem.max_load);
    reduction_.parts.push_back(std::move(part));
  }

  std::span<const Buffer> buffers_;
  Reduction& reduction_;
  std::vector<Group> groups_;
  std::int64_t visits_left_;  // Peeling deeply nested lifetimes to the end would take quadratic time.
};

}  // namespace

Reduction reduce(std::span<const Buffer> buffers) {
  Reduction reduction{.unit = common_unit(buffers), .offsets = std::vector<std::int64_t>(buffers.size())};
  check_total(buffers, reduction.unit);
  std::vector<Splitter::Life> lives;
  lives.reserve(buffers.size());
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    const Buffer& buffer = buffers[index];
    if (!takes_room(buffer)) continue;
    if (holds_something(buffer)) {
      lives.push_back({buffer.lower, buffer.upper, index});
    } else {
      reduction.height =
          std::max(reduction.height, buffer.pin.value_or(0) / reduction.unit + buffer.size / reduction.unit);
    }
  }
  // With sizes in the key, the order of the rows decides nothing that matters.
  std::ranges::stable_sort(lives, [&](const Splitter::Life& a, const Splitter::Life& b) {
    if (a.lower != b.lower || a.upper != b.upper) return std::tie(a.lower, b.upper) < std::tie(b.lower, a.upper);
    return buffers[a.buffer].size > buffers[b.buffer].size;
  });
  Splitter(buffers, reduction).split(lives);
  return reduction;
}

}  // namespace hexfit::pack
