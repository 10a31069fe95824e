// An amount of memory, as a type of its own, so that a count of elements or of MiB cannot pass for one.
#pragma once

#include <compare>
#include <cstdint>

namespace hexfit {

inline constexpr std::int64_t kKiB = 1 << 10;
inline constexpr std::int64_t kMiB = 1 << 20;

class Bytes {
 public:
  constexpr explicit Bytes(std::int64_t count) : count_(count) {}
  [[nodiscard]] constexpr std::int64_t count() const { return count_; }
  [[nodiscard]] constexpr double mib() const { return static_cast<double>(count_) / kMiB; }
  /// Rounded down.
  [[nodiscard]] constexpr Bytes times(double factor) const {
    return Bytes{static_cast<std::int64_t>(static_cast<double>(count_) * factor)};
  }
  friend constexpr auto operator<=>(Bytes, Bytes) = default;

 private:
  std::int64_t count_;
};

}  // namespace hexfit
