#include "forecast/forecast.h"

#include <cmath>

#include "forecast/vendor_plan.h"

namespace hexfit {
namespace {

std::int64_t times(std::int64_t bytes, double factor) { return std::llround(static_cast<double>(bytes) * factor); }

}  // namespace

Forecast make_forecast(const Model& model, const Machine& machine, int level, const Policy& ours) {
  auto [plan, under_policy] = vendor_plan(model, machine, ours);
  Forecast result{.level = level, .plan = std::move(plan), .under_policy = under_policy};
  const Target& target = machine.target;
  const Traffic& moved = result.plan.traffic;
  const double gain = target.number("forecast.spill_gain") * (level == 3 ? target.number("forecast.level3_gain") : 1);

  VendorTraffic& traffic = result.traffic;
  traffic.spill = times(moved.spill, gain);
  traffic.fill = times(moved.fill, gain);
  traffic.read_total = moved.read_total() - moved.fill + traffic.fill;
  traffic.write_total = moved.outputs + traffic.spill;
  result.spill_buffer_bytes = result.plan.spill_buffer_bytes;
  result.spilled_low = times(traffic.spilled(), target.number("forecast.range_low"));
  result.spilled_high = times(traffic.spilled(), target.number("forecast.range_high"));

  result.agenda = with_spills_scaled(make_agenda(result.plan, model.caches), gain);
  result.estimate = estimate(result.plan, result.agenda);
  return result;
}

}  // namespace hexfit
