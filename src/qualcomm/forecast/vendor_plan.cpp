#include "qualcomm/forecast/vendor_plan.h"

namespace hexfit {
namespace {

Policy without_search(Policy policy) {
  policy.effort = Effort::kQuick;
  policy.search = false;
  policy.dump_mps.clear();
  return policy;
}

}  // namespace

SimplifyOptions vendor_passes(SimplifyOptions options) {
  options.disabled.insert(options.disabled.end(), {"attention", "kv-heads", "broadcasts", "experts"});
  return options;
}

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
                         .largest_task = rules.largest_task});
}

Planned<VendorPlan> vendor_plan(const Model& model, const Machine& machine, const Policy& fallback) {
  Planned<Plan> plan = make_plan(model, machine, {}, vendor_policy(machine.target.forecast, fallback.threads));
  if (plan) return VendorPlan{std::move(*plan)};
  plan = make_plan(model, machine, {}, without_search(fallback));
  if (!plan) return tl::unexpected(plan.error());
  return VendorPlan{std::move(*plan), false};
}

}  // namespace hexfit
