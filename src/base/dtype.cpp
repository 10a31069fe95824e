#include "base/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/ranges.h"

namespace hexfit {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int kDoubleMantissa = 52;
constexpr int kDoubleBias = 1023;

enum class Encoding : std::uint8_t {
  kSigned,
  kUnsigned,
  kBool,
  kIeee,          ///< The top exponent holds infinity and NaN.
  kNanOnTop,      ///< No infinity; all ones is NaN.
  kNanAtMinus0,   ///< No infinity; the pattern of -0 is NaN.
  kAllFinite,     ///< Neither infinity nor NaN.
  kExponentOnly,  ///< A power of two, without sign; all ones is NaN.
};

struct Format {
  std::string_view name;
  int bits;
  Encoding encoding;
  int mantissa = 0;
  int bias = 0;

  [[nodiscard]] constexpr std::uint64_t sign_bit() const { return std::uint64_t{1} << (bits - 1); }
  [[nodiscard]] constexpr std::uint64_t mask() const { return sign_bit() | (sign_bit() - 1); }
  /// The pattern of a float's greatest finite value.
  [[nodiscard]] constexpr std::uint64_t top() const {
    switch (encoding) {
      case Encoding::kIeee:
        return sign_bit() - 1 - (std::uint64_t{1} << mantissa);
      case Encoding::kNanOnTop:
        return sign_bit() - 2;
      case Encoding::kExponentOnly:
        return mask() - 1;
      default:
        return sign_bit() - 1;
    }
  }
};

// In the order of DType.
constexpr std::array<Format, 23> kFormats{{
    {"float32", 32, Encoding::kIeee, 23, 127},
    {"float16", 16, Encoding::kIeee, 10, 15},
    {"bfloat16", 16, Encoding::kIeee, 7, 127},
    {"float64", 64, Encoding::kIeee, 52, 1023},
    {"int8", 8, Encoding::kSigned},
    {"uint8", 8, Encoding::kUnsigned},
    {"int16", 16, Encoding::kSigned},
    {"uint16", 16, Encoding::kUnsigned},
    {"int32", 32, Encoding::kSigned},
    {"uint32", 32, Encoding::kUnsigned},
    {"int64", 64, Encoding::kSigned},
    {"uint64", 64, Encoding::kUnsigned},
    {"bool", 8, Encoding::kBool},
    {"int4", 4, Encoding::kSigned},
    {"uint4", 4, Encoding::kUnsigned},
    {"int2", 2, Encoding::kSigned},
    {"uint2", 2, Encoding::kUnsigned},
    {"float8_e4m3fn", 8, Encoding::kNanOnTop, 3, 7},
    {"float8_e4m3fnuz", 8, Encoding::kNanAtMinus0, 3, 8},
    {"float8_e5m2", 8, Encoding::kIeee, 2, 15},
    {"float8_e5m2fnuz", 8, Encoding::kNanAtMinus0, 2, 16},
    {"float8_e8m0fnu", 8, Encoding::kExponentOnly, 0, 127},
    {"float4_e2m1fn", 4, Encoding::kAllFinite, 1, 1},
}};
static_assert(kFormats.size() == static_cast<std::size_t>(DType::kFloat4E2M1) + 1);

constexpr const Format& format_of(DType type) { return kFormats[static_cast<std::size_t>(type)]; }

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + kDoubleBias) << kDoubleMantissa);
}

/// The pattern of a magnitude, rounded to nearest even. It exceeds `top()` if the format cannot hold it.
inline std::uint64_t encode_magnitude(const Format& format, double magnitude) {
  const auto source = std::bit_cast<std::uint64_t>(magnitude);
  const int exponent = static_cast<int>(source >> kDoubleMantissa) - kDoubleBias;
  const int least_normal = 1 - format.bias;
  const int dropped = kDoubleMantissa - format.mantissa + std::max(0, least_normal - exponent);
  if (dropped > kDoubleMantissa + 1) return 0;
  constexpr std::uint64_t kLeadingOne = std::uint64_t{1} << kDoubleMantissa;
  const std::uint64_t digits = (source & (kLeadingOne - 1)) | kLeadingOne;
  const std::uint64_t kept = (digits + (std::uint64_t{1} << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
  // The leading one, and a carry out of the mantissa, each add one to the exponent.
  return (static_cast<std::uint64_t>(std::max(0, exponent - least_normal)) << format.mantissa) + kept;
}

inline std::uint64_t encode_float(const Format& format, double value) {
  const std::uint64_t sign = std::signbit(value) ? format.sign_bit() : 0;
  const std::uint64_t code = encode_magnitude(format, std::abs(value));
  if (code <= format.top()) return code == 0 && format.encoding == Encoding::kNanAtMinus0 ? 0 : sign | code;
  if (format.encoding == Encoding::kNanAtMinus0) return format.sign_bit();
  if (format.encoding == Encoding::kAllFinite) return std::isnan(value) ? format.sign_bit() : sign | format.top();
  const bool quiet_nan = format.encoding == Encoding::kIeee && std::isnan(value);
  return sign | (format.top() + 1) | (quiet_nan ? std::uint64_t{1} << (format.mantissa - 1) : 0);
}

inline double decode_float(const Format& format, std::uint64_t pattern) {
  const std::uint64_t code = pattern & (format.sign_bit() - 1);
  const bool negative = (pattern & format.sign_bit()) != 0;
  if (format.encoding == Encoding::kNanAtMinus0 && negative && code == 0) return kNan;
  double magnitude = format.encoding == Encoding::kIeee && code == format.top() + 1 ? kInfinity : kNan;
  if (code <= format.top()) {
    const int exponent = std::max(1, static_cast<int>(code >> format.mantissa));
    const auto digits = static_cast<std::int64_t>(code) - (std::int64_t{exponent - 1} << format.mantissa);
    magnitude = static_cast<double>(digits) * power_of_two(exponent - format.bias - format.mantissa);
  }
  return negative ? -magnitude : magnitude;
}

std::uint64_t encode_exponent(const Format& format, double value) {
  if (!std::isfinite(value) || value < 0) return format.mask();
  if (value <= power_of_two(-format.bias)) return 0;
  const int exponent = std::ilogb(value);
  const int nearest = exponent + (value >= 1.5 * power_of_two(exponent) ? 1 : 0);
  return std::min<std::uint64_t>(nearest + format.bias, format.mask());
}

/// Past 64 bits a value saturates, so that the greatest integer survives its trip through a double.
std::uint64_t encode_integer(const Format& format, double value) {
  if (std::abs(value) < 0x1p63) return static_cast<std::uint64_t>(static_cast<std::int64_t>(value)) & format.mask();
  if (std::isnan(value)) return 0;
  if (format.encoding == Encoding::kSigned) return value < 0 ? format.sign_bit() : format.sign_bit() - 1;
  if (value < 0) return 0;
  return value < 0x1p64 ? static_cast<std::uint64_t>(value) & format.mask() : format.mask();
}

}  // namespace

int bits(DType type) { return format_of(type).bits; }
bool is_float(DType type) { return format_of(type).encoding >= Encoding::kIeee; }
std::string_view name(DType type) { return format_of(type).name; }

std::optional<DType> dtype_named(std::string_view name) {
  const Format* format = find_by(kFormats, name, &Format::name);
  return format != nullptr ? std::optional(static_cast<DType>(format - kFormats.data())) : std::nullopt;
}

double lowest(DType type) {
  const Format& format = format_of(type);
  if (format.encoding == Encoding::kExponentOnly) return from_bits(type, 0);
  if (format.encoding == Encoding::kSigned) return -power_of_two(format.bits - 1);
  return is_float(type) ? -highest(type) : 0;
}

double highest(DType type) {
  const Format& format = format_of(type);
  return from_bits(type, format.encoding == Encoding::kUnsigned ? format.mask() : format.top());
}

std::uint64_t to_bits(DType type, double value) {
  if (type == DType::kFloat32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (type == DType::kFloat16) return encode_float(format_of(DType::kFloat16), value);
  if (type == DType::kFloat64) return std::bit_cast<std::uint64_t>(value);
  if (type == DType::kBool) return value != 0 ? 1 : 0;
  const Format& format = format_of(type);
  if (format.encoding == Encoding::kExponentOnly) return encode_exponent(format, value);
  return is_float(type) ? encode_float(format, value) : encode_integer(format, value);
}

double from_bits(DType type, std::uint64_t pattern) {
  if (type == DType::kFloat32) return std::bit_cast<float>(static_cast<std::uint32_t>(pattern));
  if (type == DType::kFloat16) return decode_float(format_of(DType::kFloat16), pattern);
  if (type == DType::kFloat64) return std::bit_cast<double>(pattern);
  const Format& format = format_of(type);
  pattern &= format.mask();
  switch (format.encoding) {
    case Encoding::kBool:
      return pattern != 0 ? 1 : 0;
    case Encoding::kUnsigned:
      return static_cast<double>(pattern);
    case Encoding::kSigned:
      return static_cast<double>(static_cast<std::int64_t>((pattern ^ format.sign_bit()) - format.sign_bit()));
    case Encoding::kExponentOnly:
      return pattern == format.mask() ? kNan : power_of_two(static_cast<int>(pattern) - format.bias);
    default:
      return decode_float(format, pattern);
  }
}

double load_element(DType type, const void* data, std::int64_t index) {
  if (type == DType::kFloat32) return load_as<float>(data, index);
  if (type == DType::kUInt8) return load_as<std::uint8_t>(data, index);
  if (type == DType::kInt8) return load_as<std::int8_t>(data, index);
  switch (const int width = bits(type)) {
    case 8:
      return from_bits(type, load_as<std::uint8_t>(data, index));
    case 16:
      return from_bits(type, load_as<std::uint16_t>(data, index));
    case 32:
      return from_bits(type, load_as<std::uint32_t>(data, index));
    case 64:
      return from_bits(type, load_as<std::uint64_t>(data, index));
    default:
      return from_bits(type, load_as<std::uint8_t>(data, index * width / 8) >> (index * width % 8));
  }
}

void store_element(DType type, void* data, std::int64_t index, double value) {
  if (type == DType::kFloat32) return store_as(data, index, static_cast<float>(value));
  const std::uint64_t pattern = to_bits(type, value);
  switch (const int width = bits(type)) {
    case 8:
      return store_as<std::uint8_t>(data, index, pattern);
    case 16:
      return store_as<std::uint16_t>(data, index, pattern);
    case 32:
      return store_as<std::uint32_t>(data, index, pattern);
    case 64:
      return store_as(data, index, pattern);
    default: {
      const std::int64_t byte = index * width / 8;
      const std::int64_t shift = index * width % 8;
      const std::uint64_t others = load_as<std::uint8_t>(data, byte) & ~(format_of(type).mask() << shift);
      return store_as<std::uint8_t>(data, byte, others | pattern << shift);
    }
  }
}

}  // namespace hexfit
