// Element types. Values travel as doubles; a type says how they are rounded and stored.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace hexfit {

// clang-format off
enum class DType : std::uint8_t {
  kFloat32, kFloat16, kBFloat16, kFloat64,
  kInt8, kUInt8, kInt16, kUInt16, kInt32, kUInt32, kInt64, kUInt64, kBool,
  kInt4, kUInt4, kInt2, kUInt2,
  kFloat8E4M3, kFloat8E4M3Fnuz, kFloat8E5M2, kFloat8E5M2Fnuz, kFloat8E8M0, kFloat4E2M1,
};
// clang-format on

[[nodiscard]] int bits(DType type);
[[nodiscard]] bool is_float(DType type);
/// As NumPy spells it: "float32", "uint8", "bool".
[[nodiscard]] std::string_view name(DType type);
[[nodiscard]] std::optional<DType> dtype_named(std::string_view name);
/// The finite range.
[[nodiscard]] double lowest(DType type);
[[nodiscard]] double highest(DType type);

[[nodiscard]] inline std::int64_t packed_bytes(DType type, std::int64_t elements) {
  return (elements * bits(type) + 7) / 8;
}

/// The bit pattern of `value`, in the low `bits(type)` bits. Floats round to nearest even; integers truncate and wrap.
[[nodiscard]] std::uint64_t to_bits(DType type, double value);
[[nodiscard]] double from_bits(DType type, std::uint64_t pattern);
[[nodiscard]] inline double rounded(DType type, double value) { return from_bits(type, to_bits(type, value)); }

/// Element `index` of an array of T, at any alignment.
template <typename T>
[[nodiscard]] T load_as(const void* data, std::int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(data) + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void store_as(void* data, std::int64_t index, T value) {
  std::memcpy(static_cast<char*>(data) + index * sizeof(T), &value, sizeof(T));
}

/// Element `index` of packed little-endian data; types under a byte fill its low bits first.
[[nodiscard]] double load_element(DType type, const void* data, std::int64_t index);
void store_element(DType type, void* data, std::int64_t index, double value);

}  // namespace hexfit
