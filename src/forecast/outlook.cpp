// The forecast at other budgets.
#include <algorithm>
#include <map>

#include "base/error.h"
#include "forecast/forecast.h"
#include "forecast/vendor_plan.h"

namespace hexfit {
namespace {

constexpr std::int64_t kMiB = 1 << 20;
/// A verdict is borderline if it changes with a budget this much smaller or larger.
constexpr double kMargin = 1.25;

/// Verdicts by budget. A larger budget is taken never to spill where a smaller one fits, which saves plans.
class Verdicts {
 public:
  Verdicts(const Model& model, Machine machine) : model_(model), machine_(std::move(machine)) {}

  void record(std::int64_t budget, bool fits) { known_[budget] = fits; }

  bool fits(std::int64_t budget) {
    if (known_.contains(budget)) return known_[budget];
    for (const auto& [other, other_fits] : known_) {
      if (other_fits ? other < budget : other > budget) return other_fits;
    }
    machine_.vtcm_bytes = budget;
    try {
      return known_[budget] = expected_to_fit(make_plan(model_, machine_, {}, vendor_policy(machine_.target)));
    } catch (const Unmet&) {
      return known_[budget] = false;
    }
  }

  /// By bisection, in whole MiB up to `most`.
  std::optional<std::int64_t> smallest_fit(std::int64_t most) {
    std::int64_t spills = 0;
    std::int64_t enough = ceil_div(most, kMiB);
    if (!fits(enough * kMiB)) return std::nullopt;
    while (enough - spills > 1) {
      const std::int64_t middle = (spills + enough) / 2;
      (fits(middle * kMiB) ? enough : spills) = middle;
    }
    return enough * kMiB;
  }

 private:
  const Model& model_;
  Machine machine_;
  std::map<std::int64_t, bool> known_;
};

}  // namespace

Outlook make_outlook(const Model& model, const Forecast& forecast, const Policy& ours) {
  const Plan& plan = forecast.plan;
  Machine machine{plan.target, plan.vtcm_bytes, plan.cores};
  Verdicts verdicts(model, machine);
  verdicts.record(plan.vtcm_bytes, forecast.fits());

  Outlook outlook;
  const std::int64_t chip = plan.target.vtcm_bytes > 0 ? plan.target.vtcm_bytes : plan.vtcm_bytes;
  machine.vtcm_bytes = std::min<std::int64_t>(chip, plan.target.number("forecast.default_vtcm_mb") * kMiB);
  machine.cores = 1;
  if (machine.vtcm_bytes != plan.vtcm_bytes || plan.cores > 1) {
    try {
      outlook.unconfigured = make_forecast(model, machine, 0, ours);
      if (plan.cores == 1) verdicts.record(machine.vtcm_bytes, outlook.unconfigured->fits());
    } catch (const Unmet&) {
      verdicts.record(machine.vtcm_bytes, false);
    }
  }
  outlook.smallest_fit_bytes = verdicts.smallest_fit(std::max(chip, plan.vtcm_bytes));

  const double nearby = static_cast<double>(plan.vtcm_bytes) * (forecast.fits() ? 1 / kMargin : kMargin);
  const bool far_over = forecast.basis.spill > 4 * plan.vtcm_bytes;
  outlook.borderline = !far_over && verdicts.fits(static_cast<std::int64_t>(nearby)) != forecast.fits();
  return outlook;
}

}  // namespace hexfit
