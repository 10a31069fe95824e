// Seeded choices for the mutators, the same with every standard library.
#pragma once

#include <array>
#include <cstdint>
#include <iterator>
#include <limits>
#include <random>

namespace hexfit::fuzz {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  /// From 0 to `count - 1`.
  int below(std::size_t count) { return static_cast<int>(engine_() % count); }
  bool one_in(int count) { return below(count) == 0; }

  /// The list must not be empty.
  template <typename List>
  auto& among(List& list) {
    return *std::next(std::begin(list), below(std::size(list)));
  }

  /// Small, close to the old value, or at the edge of a type or a limit.
  std::int64_t integer(std::int64_t old) {
    static constexpr std::array kPowers{4, 5, 6, 8, 10, 14, 16, 20, 22, 24, 30, 31, 32, 33, 36, 40, 53, 62, 63};
    const int kind = below(10);
    if (kind < 4) return below(8) - 2;
    const std::uint64_t base = kind < 6 ? old : std::uint64_t{1} << among(kPowers);
    const std::uint64_t value = base + below(3) - 1;
    return static_cast<std::int64_t>(kind == 9 ? -value : value);
  }

  double real() {
    static constexpr double kInfinity = std::numeric_limits<double>::infinity();
    static constexpr std::array kEdges{0.5,  1.5,       -0.5,       1e-3,
                                       1e-9, 1e-38,     1e19,       -1e19,
                                       3e38, kInfinity, -kInfinity, std::numeric_limits<double>::quiet_NaN()};
    return one_in(2) ? among(kEdges) : static_cast<double>(integer(1));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace hexfit::fuzz
