// What a task or a transfer asks of the chip, counted in units that each have one price.
//
// To add a cost term: name it in `Term`, inside its resource's run (see `resource_of`); count it in task_demand.cpp or
// demand.cpp; and price it in prices.cpp. A new speed for that price is a field of `Speeds`, a row in target/keys.cpp,
// a default in targets/defaults.toml and, if timings may move it, a row in app/calibrate/knobs.cpp.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ir/graph.h"
#include "target/target.h"

namespace hexfit {

/// The parts of the chip that work at the same time. Each does one thing at a time.
enum class Resource : std::uint8_t { kControl, kMatrix, kVector, kDma, kDdr, kLink };
inline constexpr int kResources = 6;
[[nodiscard]] std::string_view name(Resource resource);

/// The arithmetic that an engine is set up for. Wider types count as several operations of one of these.
enum class Arithmetic : std::uint8_t { kInt8, kInt16, kHalf };
inline constexpr int kArithmetics = 3;

/// A unit of cost. The terms of one resource are consecutive, and `+` picks a term's variant.
enum class Term : std::uint8_t {
  kCall,
  kLayer,
  kTask,
  kSerialStep,
  kMac,                                                       ///< + Arithmetic. Padding included.
  kDepthwiseMac = kMac + kArithmetics,                        ///< + Arithmetic.
  kElement = kDepthwiseMac + kArithmetics,                    ///< + Arithmetic + VectorClass.
  kNarrowElement = kElement + kArithmetics * kVectorClasses,  ///< + Arithmetic. A transcendental on few channels.
  kRaggedElement = kNarrowElement + kArithmetics,  ///< + Arithmetic. Rearranged into blocks that it does not fill.
  kLiveProduct = kRaggedElement + kArithmetics,    ///< A product whose second operand is computed, so must be packed.
  kCopiedByte,
  kTransfer,
  kDmaByte,
  kMovedByte,
  kDdrByte,
  kWeightByte,
  kCacheByte,
  kSpilledByte,
  kLinkByte,
  kMulticastByte,
  kExtraCopyByte,  ///< A multicast byte, once for each receiver after the first.
};
inline constexpr int kTerms = static_cast<int>(Term::kExtraCopyByte) + 1;

[[nodiscard]] constexpr Term operator+(Term first, Arithmetic arithmetic) {
  return static_cast<Term>(static_cast<int>(first) + static_cast<int>(arithmetic));
}
[[nodiscard]] constexpr Term operator+(Term first, VectorClass kind) {
  return static_cast<Term>(static_cast<int>(first) + kArithmetics * static_cast<int>(kind));
}
[[nodiscard]] Resource resource_of(Term term);

/// One number for each value of an enumeration.
template <typename Enum, int kCount>
struct PerValue {
  std::array<double, kCount> values{};

  double& operator[](Enum key) { return values[static_cast<int>(key)]; }
  double operator[](Enum key) const { return values[static_cast<int>(key)]; }
  PerValue& operator+=(const PerValue& other) {
    for (int i = 0; i < kCount; ++i) values[i] += other.values[i];
    return *this;
  }
  friend auto operator<=>(const PerValue&, const PerValue&) = default;
};

/// How many of each unit. It depends on the target's layout, never on its speeds.
using UnitCounts = PerValue<Term, kTerms>;

[[nodiscard]] inline bool is_depthwise(const Product& product) {
  return product.n == 1 && product.k == product.taps && product.batch > 1;
}

/// One core's work on a slice of a lowered kernel.
[[nodiscard]] UnitCounts task_demand(const Graph& graph, const Tensor& kernel, const Slice& slice,
                                     const Target& target);

enum class Payload : std::uint8_t { kActivations, kWeights, kKvCache, kSpilled };

/// Between DDR and VTCM. DDR is read once, however many cores receive the bytes.
[[nodiscard]] UnitCounts transfer_demand(std::int64_t bytes, Payload payload, int receivers);
/// Within one core's VTCM.
[[nodiscard]] UnitCounts move_demand(std::int64_t bytes);
/// Between cores: `single` bytes go to one other core, and `shared` bytes to each of `receivers`.
[[nodiscard]] UnitCounts exchange_demand(std::int64_t single, std::int64_t shared, int receivers);

}  // namespace hexfit
