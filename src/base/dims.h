// Shapes, coordinates and boxes, stored inline.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>

namespace hexfit {

inline constexpr int kMaxRank = 8;
/// No tensor has more elements, so byte counts and their sums stay far from overflow.
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 40;

[[nodiscard]] constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) {
  const std::int64_t raised = a + b - 1;
  // Nearly all sizes are small, and many processors divide 32 bits several times quicker than 64.
  if (((raised | b) >> 32) == 0) return static_cast<std::uint32_t>(raised) / static_cast<std::uint32_t>(b);
  return raised / b;
}
[[nodiscard]] constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

/// One integer for each axis. Growing past kMaxRank throws BadInput.
class Dims {
 public:
  using value_type = std::int64_t;

  Dims() = default;
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const std::int64_t> values) {
    for (const std::int64_t value : values) push_back(value);
  }
  [[nodiscard]] static Dims filled(int rank, std::int64_t value) {
    if (rank > kMaxRank) throw_rank_limit();
    Dims dims;
    dims.values_.fill(value);
    dims.size_ = std::max(rank, 0);
    return dims;
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  std::int64_t& operator[](int axis) { return values_[axis]; }
  std::int64_t operator[](int axis) const { return values_[axis]; }
  [[nodiscard]] std::int64_t back() const { return values_[size_ - 1]; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return values_.data() + size_; }
  [[nodiscard]] const std::int64_t* begin() const { return values_.data(); }
  [[nodiscard]] const std::int64_t* end() const { return values_.data() + size_; }

  void push_back(std::int64_t value) {
    if (size_ == kMaxRank) throw_rank_limit();
    values_[size_++] = value;
  }
  /// Axes `[first, last)`.
  [[nodiscard]] Dims sub(int first, int last) const { return Dims(std::span(begin() + first, begin() + last)); }
  /// The axes from `first` on.
  [[nodiscard]] Dims sub(int first) const { return sub(first, size_); }
  /// Unchecked: for shapes that have passed `checked_elements`.
  [[nodiscard]] std::int64_t product() const {
    std::int64_t total = 1;
    for (const std::int64_t value : *this) total *= value;
    return total;
  }
  /// The row-major stride of an axis of this shape.
  [[nodiscard]] std::int64_t stride(int axis) const { return sub(axis + 1).product(); }

  friend bool operator==(const Dims& a, const Dims& b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }

 private:
  [[noreturn]] static void throw_rank_limit();

  std::array<std::int64_t, kMaxRank> values_{};
  int size_ = 0;
};

/// The element count. Throws BadInput for a negative dimension, or if the non-zero ones multiply past kMaxElements.
std::int64_t checked_elements(const Dims& shape);

/// "1x3x224x224", or "scalar".
[[nodiscard]] std::string to_string(const Dims& shape);

[[nodiscard]] Dims joined(Dims front, const Dims& back);
/// The entry `order[i]` of `dims` at each `i`.
[[nodiscard]] Dims permuted(const Dims& dims, const Dims& order);
/// With ones in front, as broadcasting reads it.
[[nodiscard]] Dims padded_to_rank(const Dims& shape, int rank);
/// The axes `[first, last)`.
[[nodiscard]] Dims axis_range(int first, int last);
/// The permutation that exchanges the last two axes, if there are two.
[[nodiscard]] Dims swap_last_two(int rank);
/// NumPy broadcasting; nothing if the shapes do not agree.
[[nodiscard]] std::optional<Dims> broadcast_shape(const Dims& a, const Dims& b);

/// The coordinates `lo <= c < hi`. A box of rank 0 holds one element.
struct Box {
  Dims lo;
  Dims hi;

  [[nodiscard]] static Box whole(const Dims& shape) { return {Dims::filled(shape.size(), 0), shape}; }
  /// An empty box, whatever the rank: what a slice reads of an operand that it does not need.
  [[nodiscard]] static Box none(int rank) {
    return {Dims::filled(std::max(rank, 1), 0), Dims::filled(std::max(rank, 1), 0)};
  }
  [[nodiscard]] int rank() const { return lo.size(); }
  /// Axes `[first, last)`.
  [[nodiscard]] Box sub(int first, int last) const { return {lo.sub(first, last), hi.sub(first, last)}; }
  [[nodiscard]] std::int64_t extent(int axis) const { return std::max<std::int64_t>(0, hi[axis] - lo[axis]); }
  [[nodiscard]] Dims extents() const {
    Dims result = hi;
    for (int axis = 0; axis < rank(); ++axis) result[axis] = extent(axis);
    return result;
  }
  [[nodiscard]] std::int64_t elements() const {
    std::int64_t total = 1;
    for (int axis = 0; axis < rank(); ++axis) total *= extent(axis);
    return total;
  }
  [[nodiscard]] bool empty() const {
    for (int axis = 0; axis < rank(); ++axis) {
      if (hi[axis] <= lo[axis]) return true;
    }
    return false;
  }
  friend bool operator==(const Box&, const Box&) = default;
};

/// The axes of one box, then those of another.
[[nodiscard]] inline Box box_product(const Box& a, const Box& b) { return {joined(a.lo, b.lo), joined(a.hi, b.hi)}; }
[[nodiscard]] Box intersection(const Box& a, const Box& b);
/// The least box that holds both; an empty one adds nothing.
[[nodiscard]] Box hull(const Box& a, const Box& b);

/// Calls `visit(coordinates)` for each element, in row-major order.
template <typename Visit>
void for_each_point(const Box& box, Visit&& visit) {
  if (box.empty()) return;
  Dims at = box.lo;
  while (true) {
    visit(static_cast<const Dims&>(at));
    int axis = box.rank() - 1;
    for (; axis >= 0 && ++at[axis] == box.hi[axis]; --axis) at[axis] = box.lo[axis];
    if (axis < 0) return;
  }
}

}  // namespace hexfit
