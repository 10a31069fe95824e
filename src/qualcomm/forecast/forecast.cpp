#include "qualcomm/forecast/forecast.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "qualcomm/forecast/vendor_plan.h"

namespace hexfit {
namespace {

/// Never rounds something to nothing, which would change a verdict.
std::int64_t times(std::int64_t bytes, double factor) {
  return static_cast<std::int64_t>(std::ceil(static_cast<double>(bytes) * factor));
}

/// Spills and fills together. bench/forecast.py fits this formula.
double spilled_bytes(const ForecastBasis& basis, const Machine& machine, int level) {
  const auto value = [&](const char* key) { return machine.target.number(std::string("forecast.") + key); };
  const auto budget = static_cast<double>(machine.vtcm_bytes);
  return budget * value("spill_gain") *
         std::pow(1 + static_cast<double>(basis.spill + basis.fill) / budget, value("spill_exponent")) *
         std::pow(0.3 + static_cast<double>(basis.overflow) / budget, value("overflow_exponent")) *
         std::pow(std::clamp(budget / (4.0 * kMiB), 0.5, 2.0), value("budget_exponent")) *
         (level == 3 ? value("level3_gain") : 1);
}

/// Where overflow alone says that it spills, a plan without fusion, in the working share, shows what and when.
Plan with_spills(const Model& model, const Machine& machine, Plan plan, int threads) {
  Policy policy = vendor_policy(machine.target, threads);
  policy.longest_region = 1;
  policy.usable_share = machine.target.number("forecast.working_share");
  try {
    return make_plan(model, machine, {}, policy);
  } catch (const Unmet&) {
    return plan;
  }
}

VendorTraffic vendor_traffic(const ForecastBasis& basis, const Target& target, double spilled) {
  const auto planned = static_cast<double>(basis.spill + basis.fill);
  const double written = basis.spill > 0 ? static_cast<double>(basis.spill) / planned : 0.5;
  VendorTraffic traffic{.spill = times(1, spilled * written), .fill = times(1, spilled * (1 - written))};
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
  const double spilled = expected_to_fit(result.plan, result.basis) ? 0 : spilled_bytes(result.basis, machine, level);
  result.traffic = vendor_traffic(result.basis, target, spilled);
  ForecastBasis shown = result.basis;
  if (spilled > 0 && result.basis.spill == 0) {
    result.plan = with_spills(model, machine, std::move(result.plan), ours.threads);
    shown = forecast_basis(result.plan);
  }
  const double gain = shown.spill > 0 ? spilled / static_cast<double>(shown.spill + shown.fill) : 1;
  result.spill_buffer_bytes =
      std::min(std::max(result.plan.spill_buffer_bytes, target.block_bytes), result.traffic.spill);
  result.spilled_low = times(result.traffic.spilled(), target.number("forecast.range_low"));
  result.spilled_high = times(result.traffic.spilled(), target.number("forecast.range_high"));
  result.agenda = with_spills_scaled(make_agenda(result.plan, model.caches, target.number("forecast.prefetch_share")),
                                     gain * target.number("forecast.spill_exposure"));
  result.estimate = estimate(result.plan, result.agenda);
  return result;
}

}  // namespace hexfit
