#include "qualcomm/forecast/forecast.h"

#include <algorithm>
#include <map>

#include "base/parallel.h"
#include "qualcomm/forecast/totals.h"
#include "qualcomm/forecast/vendor_graph.h"

namespace hexfit {
namespace {

/// A verdict is borderline if it changes with a budget this much smaller or larger.
constexpr double kMargin = 1.25;

/// Verdicts by budget. A larger budget is taken never to spill where a smaller one fits, which saves plans.
class Verdicts {
 public:
  Verdicts(const Model& model, SharedKernels& kernels, Machine machine, int threads)
      : model_(model),
        kernels_(kernels),
        machine_(std::move(machine)),
        policy_(vendor_policy(machine_.target.forecast, threads)) {}

  void record(Bytes budget, bool fits) { known_[budget] = fits; }

  bool fits(Bytes budget) {
    if (known_.contains(budget)) return known_[budget];
    for (const auto& [other, other_fits] : known_) {
      if (other_fits ? other < budget : other > budget) return other_fits;
    }
    machine_.vtcm = budget;
    return known_[budget] = expected_to_fit(model_, kernels_.at(machine_, policy_.usable_share), machine_, policy_);
  }

  /// By bisection, in whole MiB up to `most`.
  std::optional<std::int64_t> smallest_fit(Bytes most) {
    std::int64_t spills = 0;
    std::int64_t enough = ceil_div(most.count(), kMiB);
    if (!fits(Bytes{enough * kMiB})) return std::nullopt;
    while (enough - spills > 1) {
      const std::int64_t middle = (spills + enough) / 2;
      (fits(Bytes{middle * kMiB}) ? enough : spills) = middle;
    }
    return enough * kMiB;
  }

 private:
  const Model& model_;
  SharedKernels& kernels_;
  Machine machine_;
  Policy policy_;
  std::map<Bytes, bool> known_;
};

Planned<Forecasts> with_outlook(const Model& model, SharedKernels& kernels, const Machine& machine, int level,
                                const Policy& ours) {
  const Target& target = machine.target;
  const Bytes budget = machine.vtcm;
  const Bytes chip = target.chip.vtcm().count() > 0 ? target.chip.vtcm() : budget;
  const Machine unconfigured{target, std::min(chip, Bytes{kMiB}.times(target.forecast.default_vtcm_mb))};
  const bool configured = unconfigured.vtcm != budget || machine.cores > 1;
  Planned<Forecast> forecast = tl::unexpected(NoPlan{});
  Outlook outlook;
  in_parallel(
      ours.threads, [&] { forecast = forecast_totals(model, kernels, machine, level, ours); },
      [&] {
        if (!configured) return;
        if (Planned<Forecast> other = forecast_totals(model, kernels, unconfigured, 0, ours))
          outlook.unconfigured = std::move(*other);
      });
  if (!forecast) return tl::unexpected(forecast.error());

  Verdicts verdicts(model, kernels, machine, ours.threads);
  verdicts.record(budget, forecast->fits());
  if (configured && machine.cores == 1) {
    verdicts.record(unconfigured.vtcm, outlook.unconfigured && outlook.unconfigured->fits());
  }
  outlook.smallest_fit_bytes = verdicts.smallest_fit(std::max(chip, budget));
  const Bytes nearby = budget.times(forecast->fits() ? 1 / kMargin : kMargin);
  const bool far_over = forecast->basis.spill > 4 * budget.count();
  outlook.borderline = !far_over && verdicts.fits(nearby) != forecast->fits();
  return Forecasts{std::move(*forecast), std::move(outlook)};
}

Planned<Forecasts> forecast_of(const Model& model, const Machine& machine, const ForecastOptions& options,
                               bool vendors_passes) {
  SharedKernels kernels(model.graph, vendor_policy(machine.target.forecast, options.ours.threads));
  const auto alone = [](Forecast forecast) { return Forecasts{std::move(forecast)}; };
  Planned<Forecasts> result = options.outlook
                                  ? with_outlook(model, kernels, machine, options.level, options.ours)
                                  : forecast_totals(model, kernels, machine, options.level, options.ours).map(alone);
  if (!result) return result;
  result->at_budget.under_policy &= vendors_passes;
  result->at_budget.notes = forecast_notes(model, result->at_budget);
  return result;
}

}  // namespace

Planned<Forecasts> forecast(const Model& imported, const Machine& machine, const ForecastOptions& options) {
  const Model theirs = vendor_graph(imported, options.simplify, options.precision);
  if (Planned<Forecasts> result = forecast_of(theirs, machine, options, true)) return result;
  // Our own graph stands in where the vendor's has no tile that fits.
  return forecast_of(choose_precision(simplify(imported, options.simplify), options.precision), machine, options,
                     false);
}

}  // namespace hexfit
