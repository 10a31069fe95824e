#include "rewrite/compare/difference.h"

#include <cmath>

namespace hexfit::rewrite {
namespace {

/// A mask's -3.4e38 would hide every other value, so such a one is its own range.
bool is_huge(double value) { return !(std::abs(value) < 1e30); }

/// The finaliser of SplitMix64.
std::uint64_t mixed(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31U);
}

}  // namespace

Patch random_patch(const hexfit::Tensor& tensor, const Box& box, double low, double high) {
  std::uint64_t seed = 0;
  for (const unsigned char letter : tensor.name) seed = mixed(seed + letter);
  const Patch whole{Box::whole(tensor.shape)};
  const bool real = is_float(tensor.type);
  Patch patch{box};
  patch.values.reserve(box.elements());
  for_each_point(box, [&](const Dims& at) {
    const std::int64_t place = whole.offset(at);
    const double share = static_cast<double>(mixed(seed + place * 0x9E3779B97F4A7C15U) >> 40U) * 0x1p-24;
    const bool first = at.empty() || at.back() == 0;
    patch.values.push_back(real ? low + (high - low) * share : high > 0 && (first || share < 0.75) ? 1 : 0);
  });
  return patch;
}

double range_of(const Patch& patch, DType type) {
  double least = 0;
  double most = 0;
  for (const double value : patch.values) {
    if (!is_huge(value)) std::tie(least, most) = std::pair(std::min(least, value), std::max(most, value));
  }
  // Below its least normal number, float16 has lost its precision. A ten-thousandth of the other floor is about
  // what doubles lose in sums of ordinary numbers.
  return std::max(most - least, type == DType::kFloat16 ? 0x1p-14 : 1e-10);
}

double difference(const Patch& expected, const Patch& actual, DType type, double least_range) {
  if (expected.box.extents() != actual.box.extents()) return HUGE_VAL;
  // Quantised codes may fall either side of a tie.
  const double step = type == DType::kBool || bits(type) > 16 ? 0 : 1;
  const double range = std::max(range_of(expected, type), least_range);
  double worst = 0;
  double unlike = 0;
  for (std::size_t i = 0; i < expected.values.size(); ++i) {
    const double want = expected.values[i];
    const double got = actual.values[i];
    if (want == got || (std::isnan(want) && std::isnan(got))) continue;
    const double gap = std::abs(want - got);
    const double share = gap / (is_huge(want) ? std::abs(want) : range);
    worst = std::isnan(share) ? HUGE_VAL : std::max(worst, share);
    unlike += gap > step ? 1 : 0;
  }
  return is_float(type) || worst == 0 ? worst : unlike / static_cast<double>(expected.values.size());
}

std::optional<double> explaining_noise(const Pair& real, const Pair& floats, DType type, double allowed) {
  const double noise = difference(real.before, floats.before, type);
  const double error =
      std::min(difference(real.before, real.after, type), difference(floats.before, floats.after, type));
  return error <= allowed + kMostNoiseRatio * noise ? std::optional(noise) : std::nullopt;
}

double tolerance(const Network& network, DType type) {
  const auto of_type = [](DType one) { return one == DType::kFloat16 ? 5e-3 : one == DType::kBFloat16 ? 4e-2 : 1e-4; };
  double most = is_float(type) ? of_type(type) : 1e-3;
  for (const Node& node : *network.nodes) {
    const Tensor& result = node.outputs[0];
    if (result.fixed) most = std::max(most, of_type(result.type));
    if (result.rounding) most = std::max(most, 2 / (highest(result.rounding->codes) - lowest(result.rounding->codes)));
  }
  return most;
}

}  // namespace hexfit::rewrite
