#include "qualcomm/forecast/vendor_plan.h"

#include "base/error.h"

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

Policy vendor_policy(const Target& target, int threads) {
  Policy policy = without_search({.threads = threads});
  policy.usable_share = target.number("forecast.usable_share");
  policy.longest_region = static_cast<int>(target.number("forecast.longest_region"));
  policy.region_loops = static_cast<int>(target.number("forecast.region_loops"));
  policy.largest_task = target.number("forecast.largest_task");
  policy.most_padding = target.number("forecast.most_padding");
  policy.free_views = target.number("forecast.free_views") != 0;
  policy.free_concat = target.number("forecast.free_concat") != 0;
  policy.exact_folds = target.number("forecast.exact_folds") != 0;
  policy.fuse_residuals = target.number("forecast.fuse_residuals") != 0;
  return policy;
}

VendorPlan vendor_plan(const Model& model, const Machine& machine, const Policy& fallback) {
  try {
    return {make_plan(model, machine, {}, vendor_policy(machine.target, fallback.threads))};
  } catch (const Unmet&) {
    return {make_plan(model, machine, {}, without_search(fallback)), false};
  }
}

}  // namespace hexfit
