// Checks a packing from the definition. It shares no code with the solvers, only the input's types.
#include <fmt/format.h>

#include <map>
#include <utility>
#include <vector>

#include "base/ranges.h"
#include "pack/pack.h"

namespace hexfit::pack {
namespace {

/// The bytes [begin, end) of itself that a buffer holds at an instant.
std::pair<std::int64_t, std::int64_t> held_at(const Buffer& buffer, std::int64_t time) {
  if (time < buffer.lower || time >= buffer.upper) return {0, 0};
  for (const Gap& gap : buffer.gaps) {
    if (gap.lower <= time && time < gap.upper) return {gap.window_lower, gap.window_upper};
  }
  return {0, buffer.size};
}

const char* fault_of(const Buffer& buffer, std::int64_t offset, std::int64_t capacity) {
  if (offset < 0) return "is negative";
  if (offset % buffer.alignment != 0) return "is not aligned";
  if (buffer.pin && offset != *buffer.pin) return "is not its pin";
  if (buffer.lower < buffer.upper && buffer.size > 0 && offset > capacity - buffer.size) return "exceeds the capacity";
  return nullptr;
}

using Moment = std::pair<std::int64_t, std::size_t>;

/// Each time at which a buffer may change what it holds, in order.
std::vector<Moment> list_moments(std::span<const Buffer> buffers) {
  std::vector<Moment> moments;
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    moments.insert(moments.end(), {{buffers[index].lower, index}, {buffers[index].upper, index}});
    for (const Gap& gap : buffers[index].gaps) moments.insert(moments.end(), {{gap.lower, index}, {gap.upper, index}});
  }
  sort_unique(moments);
  return moments;
}

std::optional<std::string> find_collision(std::span<const Buffer> buffers, std::span<const std::int64_t> offsets) {
  struct HeldRange {
    std::int64_t begin;
    std::size_t buffer;
  };
  std::map<std::int64_t, HeldRange> memory;            // By the address where each one ends.
  std::vector<std::int64_t> ends(buffers.size(), -1);  // Each buffer's key in `memory`.
  const std::vector<Moment> moments = list_moments(buffers);
  for (auto next = moments.begin(); next != moments.end();) {
    const std::int64_t time = next->first;
    const auto first = next;
    for (; next != moments.end() && next->first == time; ++next) memory.erase(std::exchange(ends[next->second], -1));
    for (const auto& [now, index] : std::span(first, next)) {
      const auto [begin, end] = held_at(buffers[index], now);
      if (begin == end) continue;
      const auto above = memory.upper_bound(offsets[index] + begin);
      ends[index] = offsets[index] + end;
      if (above != memory.end() && above->second.begin < ends[index]) {
        return fmt::format("buffers {} and {} share bytes at time {}", above->second.buffer, index, now);
      }
      memory.emplace_hint(above, ends[index], HeldRange{offsets[index] + begin, index});
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> find_fault(std::span<const Buffer> buffers, std::span<const std::int64_t> offsets,
                                      std::optional<std::int64_t> capacity) {
  if (offsets.size() != buffers.size()) return fmt::format("{} offsets for {} buffers", offsets.size(), buffers.size());
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    if (const char* fault = fault_of(buffers[index], offsets[index], capacity.value_or(INT64_MAX))) {
      return fmt::format("the offset {} of buffer {} {}", offsets[index], index, fault);
    }
  }
  return find_collision(buffers, offsets);
}

}  // namespace hexfit::pack
