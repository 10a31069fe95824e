#include "qualcomm/forecast/totals.h"

#include <algorithm>
#include <cmath>

namespace hexfit {
namespace {

Policy without_search(Policy policy) {
  policy.effort = Effort::kQuick;
  policy.search = false;
  policy.dump_mps.clear();
  policy.methods = {};
  return policy;
}

/// Never rounds something to nothing, which would change a verdict.
std::int64_t times(std::int64_t bytes, double factor) {
  return static_cast<std::int64_t>(std::ceil(static_cast<double>(bytes) * factor));
}

/// Spills and fills together. bench/forecast.py fits this formula.
double spilled_bytes(const ForecastBasis& basis, const Machine& machine, int level) {
  const ForecastRules& rules = machine.target.forecast;
  const auto budget = static_cast<double>(machine.vtcm.count());
  const auto planned = static_cast<double>(basis.spill + basis.fill);
  const double power_law =
      budget * rules.spill_gain * std::pow(1 + planned / budget, rules.spill_exponent) *
      std::pow(0.3 + static_cast<double>(basis.pressure.overflow) / budget, rules.overflow_exponent) *
      std::pow(0.3 + static_cast<double>(basis.pressure.most_waiting) / budget, rules.waiting_exponent) *
      std::pow(std::clamp(machine.vtcm.mib() / 4, 0.5, 2.0), rules.budget_exponent) *
      (level == 3 ? rules.level3_gain : 1);
  // That grows more slowly than the plan's bytes, but twice the layers do spill twice as much.
  return std::max(power_law, rules.least_spill_scale * planned);
}

/// Where the plan has few of the spills to expect, one without fusion, in the working share, shows what and when.
Plan with_spills(const Model& model, SharedKernels& kernels, const Machine& machine, Plan plan, int threads) {
  Policy policy = vendor_policy(machine.target.forecast, threads);
  policy.longest_region = 1;
  policy.usable_share = machine.target.forecast.working_share;
  return make_one_plan(model, kernels.at(machine, policy.usable_share), machine, policy).value_or(std::move(plan));
}

VendorTraffic vendor_traffic(const ForecastBasis& basis, const Target& target, double spilled) {
  const auto planned = static_cast<double>(basis.spill + basis.fill);
  const double written = basis.spill > 0 ? static_cast<double>(basis.spill) / planned : 0.5;
  VendorTraffic traffic{.spill = times(1, spilled * written), .fill = times(1, spilled * (1 - written))};
  traffic.read_total = times(basis.weights, target.forecast.weight_gain) +
                       times(basis.depthwise, target.forecast.depthwise_padding) + basis.other_reads + traffic.fill;
  traffic.write_total = basis.other_writes + traffic.spill;
  return traffic;
}

}  // namespace

Policy vendor_policy(const ForecastRules& rules, int threads) {
  return without_search({.threads = threads,
                         .usable_share = rules.usable_share,
                         .fuse_residuals = rules.fuse_residuals,
                         .free_views = rules.free_views,
                         .free_concat = rules.free_concat,
                         .most_padding = rules.most_padding,
                         .exact_folds = rules.exact_folds,
                         .longest_region = static_cast<int>(rules.longest_region),
                         .region_loops = static_cast<int>(rules.region_loops),
                         .largest_task = rules.largest_task,
                         .prefetch_share = rules.prefetch_share});
}

Planned<Forecast> forecast_totals(const Model& model, SharedKernels& kernels, const Machine& machine, int level,
                                  const Policy& ours) {
  const Policy theirs = vendor_policy(machine.target.forecast, ours.threads);
  Planned<Plan> plan = make_one_plan(model, kernels.at(machine, theirs.usable_share), machine, theirs);
  const bool under_policy = plan.has_value();
  if (!under_policy) plan = make_plan(model, machine, {}, without_search(ours));
  if (!plan) return tl::unexpected(plan.error());
  Forecast result{.level = level, .plan = std::move(*plan), .under_policy = under_policy};
  const Target& target = machine.target;
  result.basis = forecast_basis(result.plan);
  const double spilled = expected_to_fit(machine, result.basis) ? 0 : spilled_bytes(result.basis, machine, level);
  result.traffic = vendor_traffic(result.basis, target, spilled);
  ForecastBasis shown = result.basis;
  constexpr double kMostScale = 2;  // A few transfers, made much larger, would stall the tasks that wait for them.
  if (spilled > kMostScale * static_cast<double>(shown.spill + shown.fill)) {
    result.plan = with_spills(model, kernels, machine, std::move(result.plan), ours.threads);
    shown = forecast_basis(result.plan);
  }
  if (shown.spill > 0) result.spill_scale = spilled / static_cast<double>(shown.spill + shown.fill);
  result.spill_buffer_bytes =
      std::min(std::max(result.plan.spill_buffer_bytes, target.chip.block.bytes), result.traffic.spill);
  result.spilled_low = times(result.traffic.spilled(), target.forecast.range_low);
  result.spilled_high = times(result.traffic.spilled(), target.forecast.range_high);
  result.timing_input = with_spills_scaled(timing_input(result.plan, model.caches), result.spill_scale);
  result.estimate = estimate(result.plan, model, result.timing_input);
  return result;
}

}  // namespace hexfit
