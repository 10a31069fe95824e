// The forecast at other budgets.
#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/parallel.h"
#include "qualcomm/forecast/forecast.h"
#include "qualcomm/forecast/vendor_plan.h"

namespace hexfit {
namespace {

/// A verdict is borderline if it changes with a budget this much smaller or larger.
constexpr double kMargin = 1.25;

/// Verdicts by budget. A larger budget is taken never to spill where a smaller one fits, which saves plans.
class Verdicts {
 public:
  Verdicts(const Model& model, Machine machine, int threads)
      : model_(model), machine_(std::move(machine)), policy_(vendor_policy(machine_.target, threads)) {}

  void record(std::int64_t budget, bool fits) { known_[budget] = fits; }

  bool fits(std::int64_t budget) {
    if (known_.contains(budget)) return known_[budget];
    for (const auto& [other, other_fits] : known_) {
      if (other_fits ? other < budget : other > budget) return other_fits;
    }
    machine_.vtcm_bytes = budget;
    try {
      return known_[budget] = expected_to_fit(model_, machine_, policy_);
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
  Policy policy_;
  std::map<std::int64_t, bool> known_;
};

std::optional<Forecast> forecast_if_possible(const Model& model, const Machine& machine, const Policy& ours) {
  try {
    return make_forecast(model, machine, 0, ours);
  } catch (const Unmet&) {
    return std::nullopt;
  }
}

}  // namespace

std::pair<Forecast, Outlook> make_forecast_and_outlook(const Model& model, const Machine& machine, int level,
                                                       const Policy& ours) {
  const std::int64_t budget = machine.vtcm_bytes;
  const std::int64_t chip = machine.target.vtcm_bytes > 0 ? machine.target.vtcm_bytes : budget;
  const Machine unconfigured{machine.target,
                             std::min<std::int64_t>(chip, machine.target.number("forecast.default_vtcm_mb") * kMiB)};
  const bool configured = unconfigured.vtcm_bytes != budget || machine.cores > 1;
  Forecast forecast;
  Outlook outlook;
  in_parallel(
      ours.threads, [&] { forecast = make_forecast(model, machine, level, ours); },
      [&] {
        if (configured) outlook.unconfigured = forecast_if_possible(model, unconfigured, ours);
      });

  Verdicts verdicts(model, machine, ours.threads);
  verdicts.record(budget, forecast.fits());
  if (configured && machine.cores == 1) {
    verdicts.record(unconfigured.vtcm_bytes, outlook.unconfigured && outlook.unconfigured->fits());
  }
  outlook.smallest_fit_bytes = verdicts.smallest_fit(std::max(chip, budget));

  const double nearby = static_cast<double>(budget) * (forecast.fits() ? 1 / kMargin : kMargin);
  const bool far_over = forecast.basis.spill > 4 * budget;
  outlook.borderline = !far_over && verdicts.fits(static_cast<std::int64_t>(nearby)) != forecast.fits();
  return {std::move(forecast), std::move(outlook)};
}

}  // namespace hexfit
