#include "forecast/forecast.h"

#include <algorithm>
#include <cmath>

#include "forecast/vendor_plan.h"

namespace hexfit {
namespace {

constexpr double kMiB = 1 << 20;

/// Never rounds something to nothing, which would change a verdict.
std::int64_t times(std::int64_t bytes, double factor) {
  return static_cast<std::int64_t>(std::ceil(static_cast<double>(bytes) * factor));
}

/// Once the vendor spills at all it spills much, and it loses more to a small budget than our plan does.
/// bench/forecast.py fits this formula. Its limits keep it from running away beyond what was measured.
double spill_gain(const ForecastBasis& basis, const Machine& machine, int level) {
  if (basis.spill == 0) return 1;
  const Target& target = machine.target;
  const auto budget = static_cast<double>(machine.vtcm_bytes);
  const double overflow = std::clamp(static_cast<double>(basis.spill + basis.fill) / budget, 0.05, 1000.0);
  return target.number("forecast.spill_gain") * std::pow(overflow, target.number("forecast.spill_exponent")) *
         std::pow(std::clamp(budget / (4 * kMiB), 0.5, 2.0), target.number("forecast.budget_exponent")) *
         (level == 3 ? target.number("forecast.level3_gain") : 1);
}

VendorTraffic vendor_traffic(const ForecastBasis& basis, const Target& target, double gain) {
  VendorTraffic traffic{.spill = times(basis.spill, gain), .fill = times(basis.fill, gain)};
  traffic.read_total = times(basis.weights, target.number("forecast.weight_gain")) +
                       times(basis.depthwise, target.number("forecast.depthwise_padding")) + basis.other_reads +
                       traffic.fill;
  traffic.write_total = basis.other_writes + traffic.spill;
  return traffic;
}

}  // namespace

Forecast make_forecast(const Model& model, const Machine& machine, int level, const Policy& ours) {
  auto [plan, under_policy] = vendor_plan(model, machine, ours);
  Forecast result{.level = level, .plan = std::move(plan), .under_policy = under_policy};
  const Target& target = machine.target;
  result.basis = forecast_basis(result.plan);
  const double gain = spill_gain(result.basis, machine, level);
  result.traffic = vendor_traffic(result.basis, target, gain);
  result.spill_buffer_bytes = std::min(result.plan.spill_buffer_bytes, result.traffic.spill);
  result.spilled_low = times(result.traffic.spilled(), target.number("forecast.range_low"));
  result.spilled_high = times(result.traffic.spilled(), target.number("forecast.range_high"));
  result.agenda = with_spills_scaled(make_agenda(result.plan, model.caches), gain);
  result.estimate = estimate(result.plan, result.agenda);
  return result;
}

}  // namespace hexfit
