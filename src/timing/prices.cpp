#include "timing/prices.h"

namespace hexfit {
namespace {

constexpr double kMsPerMicrosecond = 1e-3;

double ms_per_byte(const Bus& bus) {
  const double bytes_per_ms =
      static_cast<double>(bus.channels * bus.width_bits) / 8 * bus.efficiency * bus.frequency_mhz * 1e3;
  return 1 / bytes_per_ms;
}

double cycle_ms(const Speeds& speeds) { return 1 / (speeds.clock_mhz * 1e3); }

void price_overheads(const Speeds& speeds, UnitPrices& prices) {
  const double cycle = cycle_ms(speeds);
  prices[Term::kCall] = speeds.overhead.call_us * kMsPerMicrosecond;
  prices[Term::kLayer] = speeds.overhead.layer_cycles * cycle;
  prices[Term::kTask] = speeds.overhead.task_cycles * cycle;
  prices[Term::kSerialStep] = speeds.overhead.step_cycles * cycle;
  prices[Term::kTransfer] = speeds.overhead.transfer_cycles * cycle;
}

void price_matrix(const Speeds& speeds, UnitPrices& prices) {
  const std::array macs{speeds.matrix.macs_int8, speeds.matrix.macs_int16, speeds.matrix.macs_fp16};
  const std::array factors{1.0, speeds.depthwise.factor_int16, speeds.depthwise.factor_fp16};
  for (int i = 0; i < kArithmetics; ++i) {
    const auto arithmetic = static_cast<Arithmetic>(i);
    prices[Term::kMac + arithmetic] = cycle_ms(speeds) / speeds.matrix.speed / macs[i];
    prices[Term::kDepthwiseMac + arithmetic] = cycle_ms(speeds) / speeds.depthwise.macs * factors[i];
  }
}

void price_vector(const Speeds& speeds, std::int64_t units, UnitPrices& prices) {
  const double cycle = cycle_ms(speeds) / (static_cast<double>(units) * speeds.vector.speed);
  const double lane = cycle / static_cast<double>(speeds.vector.width_bytes);
  const auto& cycles = speeds.vector_cycles;
  const std::array factors{1.0, speeds.vector.factor_int16, speeds.vector.factor_fp16};
  const std::array by_class{cycles.simple, cycles.transcendental, cycles.reduction, cycles.window,   cycles.softmax,
                            cycles.norm,   cycles.affine,         cycles.resample,  cycles.row_copy, cycles.rearrange};
  static_assert(by_class.size() == kVectorClasses);
  for (int i = 0; i < kArithmetics; ++i) {
    const auto arithmetic = static_cast<Arithmetic>(i);
    const double element = lane * factors[i];
    for (int kind = 0; kind < kVectorClasses; ++kind) {
      prices[Term::kElement + arithmetic + static_cast<VectorClass>(kind)] = element * by_class[kind];
    }
    if (arithmetic != Arithmetic::kHalf) {
      prices[Term::kElement + arithmetic + VectorClass::kAffine] += lane * cycles.requantize;
    }
    prices[Term::kNarrowElement + arithmetic] = lane * cycles.narrow * (i == 0 ? 1 : speeds.vector.factor_narrow);
    prices[Term::kRaggedElement + arithmetic] = element * cycles.ragged;
  }
  prices[Term::kLiveProduct] = cycle * cycles.live_product;
  prices[Term::kSoftmaxRow] = cycle * cycles.softmax_row;
  prices[Term::kConvertedElement] = lane * cycles.convert;
}

void price_slow_forms(const Speeds& speeds, UnitPrices& prices) {
  const auto& slow = speeds.slow_cycles;
  const std::array by_form{slow.float_transpose, slow.int16_transpose, slow.repeat, slow.fine_softmax_int8,
                           slow.fine_softmax_int16};
  static_assert(by_form.size() == kSlowForms);
  for (int i = 0; i < kSlowForms; ++i)
    prices[Term::kSlowElement + static_cast<SlowForm>(i)] = cycle_ms(speeds) * by_form[i];
}

void price_memory(const Speeds& speeds, UnitPrices& prices) {
  prices[Term::kDmaByte] = ms_per_byte(speeds.dma);
  prices[Term::kMovedByte] = ms_per_byte(speeds.on_chip);
  prices[Term::kCopiedByte] = prices[Term::kMovedByte];
  prices[Term::kDdrByte] = ms_per_byte(speeds.ddr);
  prices[Term::kWeightByte] = prices[Term::kDdrByte] / speeds.weight_factor;
  prices[Term::kCacheByte] = prices[Term::kDdrByte] / speeds.kv_factor;
  prices[Term::kSpilledByte] = prices[Term::kDdrByte] * speeds.spill_exposure;
  prices[Term::kLinkByte] = ms_per_byte(speeds.link);
  prices[Term::kMulticastByte] = prices[Term::kLinkByte];
  prices[Term::kExtraCopyByte] = speeds.multicast ? 0 : prices[Term::kLinkByte];
}

}  // namespace

UnitPrices prices_of(const Target& target) {
  UnitPrices prices;
  price_overheads(target.speeds, prices);
  price_matrix(target.speeds, prices);
  price_vector(target.speeds, target.chip.hvx_units, prices);
  price_slow_forms(target.speeds, prices);
  price_memory(target.speeds, prices);
  return prices;
}

Busy price(const UnitCounts& demand, const UnitPrices& prices) {
  Busy busy;
  for (int i = 0; i < kTerms; ++i) {
    const auto term = static_cast<Term>(i);
    if (demand[term] != 0) busy[resource_of(term)] += demand[term] * prices[term];
  }
  return busy;
}

}  // namespace hexfit
