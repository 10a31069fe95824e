#include "timing/prices.h"

#include <string>

namespace hexfit {
namespace {

constexpr std::array<const char*, kArithmetics> kArithmeticKeys{"int8", "int16", "fp16"};
constexpr std::array<const char*, kVectorClasses> kClassKeys{"simple", "transcendental", "reduction", "rearrange",
                                                             "resample"};
constexpr double kMsPerMicrosecond = 1e-3;

/// Bandwidth is channels x width x efficiency x frequency.
double ms_per_byte(const Target& target, const std::string& path) {
  const double bytes_per_ms = target.number(path + ".channels") * target.number(path + ".width_bits") / 8 *
                              target.number(path + ".efficiency") * target.number(path + ".frequency_mhz") * 1e3;
  return 1 / bytes_per_ms;
}

double cycle_ms(const Target& target) { return 1 / (target.number("clock_mhz") * 1e3); }

void price_overheads(const Target& target, UnitPrices& prices) {
  const double cycle = cycle_ms(target);
  prices[Term::kCall] = target.number("overhead.call_us") * kMsPerMicrosecond;
  prices[Term::kLayer] = target.number("overhead.layer_cycles") * cycle;
  prices[Term::kTask] = target.number("overhead.task_cycles") * cycle;
  prices[Term::kSerialStep] = prices[Term::kLayer];
  prices[Term::kTransfer] = target.number("overhead.transfer_cycles") * cycle;
}

void price_matrix(const Target& target, UnitPrices& prices) {
  const double cycle = cycle_ms(target) / target.number("matrix.speed");
  for (int i = 0; i < kArithmetics; ++i) {
    const auto arithmetic = static_cast<Arithmetic>(i);
    const std::string key = kArithmeticKeys[i];
    prices[Term::kMac + arithmetic] = cycle / target.number("matrix.macs_" + key);
    prices[Term::kDepthwiseMac + arithmetic] =
        cycle_ms(target) / target.number("depthwise.macs") * (i == 0 ? 1 : target.number("depthwise.factor_" + key));
  }
}

void price_vector(const Target& target, UnitPrices& prices) {
  const double cycle = cycle_ms(target) / (target.number("hvx_units") * target.number("vector.speed"));
  const double lane = cycle / target.number("vector.width_bytes");
  const auto cycles = [&](const std::string& name) { return target.number("vector.cycles_" + name); };
  for (int i = 0; i < kArithmetics; ++i) {
    const auto arithmetic = static_cast<Arithmetic>(i);
    const double element = lane * (i == 0 ? 1 : target.number(std::string("vector.factor_") + kArithmeticKeys[i]));
    for (int kind = 0; kind < kVectorClasses; ++kind) {
      prices[Term::kElement + arithmetic + static_cast<VectorClass>(kind)] = element * cycles(kClassKeys[kind]);
    }
    if (arithmetic != Arithmetic::kHalf)
      prices[Term::kElement + arithmetic + VectorClass::kSimple] += lane * cycles("requantize");
    prices[Term::kNarrowElement + arithmetic] =
        lane * cycles("narrow") * (i == 0 ? 1 : target.number("vector.factor_narrow"));
    prices[Term::kRaggedElement + arithmetic] = element * cycles("ragged");
  }
  prices[Term::kLiveProduct] = cycle * cycles("live_product");
}

void price_memory(const Target& target, UnitPrices& prices) {
  prices[Term::kDmaByte] = ms_per_byte(target, "dma");
  prices[Term::kMovedByte] = ms_per_byte(target, "on_chip");
  prices[Term::kCopiedByte] = prices[Term::kMovedByte];
  prices[Term::kDdrByte] = ms_per_byte(target, "ddr");
  prices[Term::kWeightByte] = prices[Term::kDdrByte] / target.number("ddr.weight_factor");
  prices[Term::kCacheByte] = prices[Term::kDdrByte] / target.number("ddr.kv_factor");
  prices[Term::kLinkByte] = ms_per_byte(target, "link");
  prices[Term::kMulticastByte] = prices[Term::kLinkByte];
  prices[Term::kExtraCopyByte] = target.number("link.multicast") != 0 ? 0 : prices[Term::kLinkByte];
}

}  // namespace

UnitPrices prices_of(const Target& target) {
  UnitPrices prices;
  price_overheads(target, prices);
  price_matrix(target, prices);
  price_vector(target, prices);
  price_memory(target, prices);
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
