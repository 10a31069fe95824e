// What a task or a transfer asks of the chip, counted in units that each have one price.
//
// To add a cost term: name it in `Term`, under its resource; count it in task_demand.cpp, layout_changes.cpp or
// demand.cpp; and price it in prices.cpp. A new speed for that price is a value of a target (target/target.h) and, if
// timings may move it, a row in app/calibrate/knobs.cpp.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "target/target.h"
#include "timing/slow_forms.h"

namespace hexfit {

/// The parts of the chip that work at the same time. Each does one thing at a time.
enum class Resource : std::uint8_t { kControl, kMatrix, kVector, kDma, kDdr, kLink };
inline constexpr int kResources = 6;
[[nodiscard]] std::string_view name(Resource resource);

/// The arithmetic that an engine is set up for. Wider types count as several operations of one of these.
enum class Arithmetic : std::uint8_t { kInt8, kInt16, kHalf };
inline constexpr int kArithmetics = 3;

/// An arithmetic, and how many of its operations make one on the stored type.
struct Width {
  Arithmetic arithmetic = Arithmetic::kHalf;
  double passes = 1;
};
/// The narrower of what a kernel reads first and what it writes: it converts once, and computes narrow.
[[nodiscard]] Width kernel_width(const Graph& graph, const Tensor& kernel);

/// A unit of cost. `+` picks a term's variant. `resource_of` knows each resource by its first term, so a new term goes
/// last under its resource.
enum class Term : std::uint8_t {
  // Control.
  kCall,
  kLayer,
  kTask,
  kSerialStep,
  // Matrix.
  kMac,                                 ///< + Arithmetic. Padding included.
  kDepthwiseMac = kMac + kArithmetics,  ///< + Arithmetic.
  // Vector.
  kElement = kDepthwiseMac + kArithmetics,                    ///< + Arithmetic + VectorClass.
  kNarrowElement = kElement + kArithmetics * kVectorClasses,  ///< + Arithmetic. A division on few channels.
  kRaggedElement = kNarrowElement + kArithmetics,             ///< + Arithmetic. Rearranged from or into few channels.
  kSlowElement = kRaggedElement + kArithmetics,               ///< + SlowForm.
  kLiveProduct = kSlowElement + kSlowForms,                   ///< A product whose second operand is computed.
  kSoftmaxRow,
  kConvertedElement,  ///< Of an input or output, from or to 32 bits.
  kCopiedByte,
  // DMA.
  kTransfer,
  kDmaByte,
  kMovedByte,
  // DDR.
  kDdrByte,
  kWeightByte,
  kCacheByte,
  kSpilledByte,
  // The link between cores.
  kLinkByte,
  kMulticastByte,
  kExtraCopyByte,  ///< A multicast byte, once for each receiver after the first.
  kEnd,
};
inline constexpr int kTerms = static_cast<int>(Term::kEnd);

[[nodiscard]] constexpr Term operator+(Term first, SlowForm form) {
  return static_cast<Term>(static_cast<int>(first) + static_cast<int>(form));
}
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
  PerValue operator*(double factor) const {
    PerValue result = *this;
    for (double& value : result.values) value *= factor;
    return result;
  }
  friend auto operator<=>(const PerValue&, const PerValue&) = default;
};

/// How many of each unit. It depends on the target's layout, never on its speeds.
using UnitCounts = PerValue<Term, kTerms>;

/// With no more channels than this, most lanes of a register are idle.
inline constexpr std::int64_t kFewChannels = 4;

[[nodiscard]] inline bool is_depthwise(const Product& product) {
  return product.n == 1 && product.k == product.taps && product.batch > 1;
}

/// One core's work on a slice of a lowered kernel, without its changes of layout.
[[nodiscard]] UnitCounts task_demand(const Graph& graph, const Tensor& kernel, const Slice& slice,
                                     const Target& target);

/// For each kernel of a lowered graph, the data that it must move or rearrange, summed over its tasks.
[[nodiscard]] std::vector<UnitCounts> layout_changes(const Graph& graph, const BlockFormat& block);

enum class Payload : std::uint8_t { kActivations, kWeights, kKvCache, kSpilled };

/// Between DDR and VTCM. DDR is read once, however many cores receive the bytes.
[[nodiscard]] UnitCounts transfer_demand(std::int64_t bytes, Payload payload, int receivers);
/// Within one core's VTCM.
[[nodiscard]] UnitCounts move_demand(std::int64_t bytes);
/// Between cores: `single` bytes go to one other core, and `shared` bytes to each of `receivers`.
[[nodiscard]] UnitCounts exchange_demand(std::int64_t single, std::int64_t shared, int receivers);

}  // namespace hexfit
