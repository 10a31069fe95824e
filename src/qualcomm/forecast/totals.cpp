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
std::optional<Plan> plan_with_spills(const Model& model, SharedKernels& shared, const Machine& machine, Policy policy) {
  policy.longest_region = 1;
  policy.usable_share = machine.target.forecast.working_share;
  const Kernels& kernels = shared.at(machine, policy.usable_share);
  Planned<Candidate> candidate = best_candidate(kernels, machine, policy);
  if (!candidate) return std::nullopt;
  return finish_plan(model, kernels, std::move(*candidate), machine, policy);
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

Planned<Forecast> forecast_totals(const Model& model, SharedKernels& shared, const Machine& machine, int level,
                                  const Policy& ours) {
  const Target& target = machine.target;
  const Policy theirs = vendor_policy(target.forecast, ours.threads);
  const Kernels& kernels = shared.at(machine, theirs.usable_share);
  Planned<Candidate> candidate = best_candidate(kernels, machine, theirs);
  const bool under_policy = candidate.has_value();
  std::optional<Plan> plan;
  if (!under_policy) {
    Planned<Plan> other = make_plan(model, machine, {}, without_search(ours));
    if (!other) return tl::unexpected(other.error());
    plan = std::move(*other);
  }
  // The candidate is placed only if its plan is needed, for another may be shown in its stead.
  const auto first_plan = [&]() -> Plan& {
    if (!plan) plan = finish_plan(model, kernels, std::move(*candidate), machine, theirs);
    return *plan;
  };
  const std::optional<ForecastBasis> early =
      under_policy ? basis_before_placement(kernels.graph, machine, candidate->traffic()) : std::nullopt;
  const ForecastBasis basis = early ? *early : forecast_basis(first_plan());
  const double spilled = expected_to_fit(machine, basis) ? 0 : spilled_bytes(basis, machine, level);
  constexpr double kMostScale = 2;  // A few transfers, made much larger, would stall the tasks that wait for them.
  const bool has_too_few = spilled > kMostScale * static_cast<double>(basis.spill + basis.fill);
  std::optional<Plan> spilling = has_too_few ? plan_with_spills(model, shared, machine, theirs) : std::nullopt;
  const ForecastBasis shown = spilling ? forecast_basis(*spilling) : basis;

  Forecast result{.level = level, .plan = std::move(spilling ? *spilling : first_plan()), .under_policy = under_policy};
  result.basis = basis;
  result.traffic = vendor_traffic(basis, target, spilled);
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
