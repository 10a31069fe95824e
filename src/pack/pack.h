// Offsets for buffers with known lifetimes, so that buffers alive together never share a byte.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace hexfit::pack {

/// During [lower, upper) a buffer holds only its bytes [window_lower, window_upper): by default, none.
struct Gap {
  std::int64_t lower = 0, upper = 0;
  std::int64_t window_lower = 0, window_upper = 0;
};

/// Alive during [lower, upper). With an empty lifetime or no size it takes no room, and goes at its pin or at 0.
struct Buffer {
  std::int64_t lower = 0, upper = 0, size = 0;
  std::int64_t alignment = 1;       ///< The offset is a multiple of this.
  std::optional<std::int64_t> pin;  ///< The offset is this.
  std::vector<Gap> gaps;            ///< Disjoint and within the lifetime, in any order.
};

/// Some seconds of search.
inline constexpr std::int64_t kDefaultSteps = 4'000'000;

struct Options {
  std::optional<std::int64_t> capacity;  ///< Without one, the height is minimised.
  bool minimize = false;                 ///< Go on lowering the height once it fits the capacity.
  /// The search budget; a step is about the work of placing one buffer once. One greedy pass is always made, so 1
  /// means "no search". 0 means NO LIMIT.
  std::int64_t steps = kDefaultSteps;
  std::optional<std::chrono::duration<double>> timeout;  ///< Without one, the result is the same on any `threads`.
  int threads = 1;                                       ///< 0: all available.
  bool explain = false;                                  ///< Fill `Result::conflict`, at the cost of more searches.
};

enum class Status {
  kPacked,
  kImpossible,   ///< Proven.
  kOutOfBudget,  ///< Neither packed nor proven impossible.
};

struct Result {
  Status status = Status::kOutOfBudget;
  /// One for each buffer. Out of budget, the lowest packing found: sound, but above the capacity. Empty if impossible.
  std::vector<std::int64_t> offsets;
  std::int64_t height = 0;            ///< The greatest offset + size.
  std::int64_t max_load = 0;          ///< The most bytes held at one time.
  std::vector<std::size_t> conflict;  ///< If impossible and asked for: a few buffers that cannot fit together.
  std::int64_t lower_bound = 0;       ///< No packing is lower, so a height equal to this is optimal.
  std::int64_t steps = 0;             ///< Spent.
};

/// Throws BadInput, without naming the buffer, if it makes no sense: a negative size, a gap outside its lifetime.
void check_buffer(const Buffer& buffer);

/// Throws BadInput if a buffer makes no sense or the sizes overflow 64 bits.
[[nodiscard]] Result pack(std::span<const Buffer> buffers, const Options& options);

/// The first thing wrong with the offsets, naming buffers by their index, or nothing.
[[nodiscard]] std::optional<std::string> find_fault(std::span<const Buffer> buffers,
                                                    std::span<const std::int64_t> offsets,
                                                    std::optional<std::int64_t> capacity);

/// Needs a capacity, and reads only that and the timeout. Throws BadInput on gaps, pins or thousands of buffers.
[[nodiscard]] Result pack_baseline(std::span<const Buffer> buffers, const Options& options);

}  // namespace hexfit::pack
