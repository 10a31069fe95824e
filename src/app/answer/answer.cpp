#include "app/answer/answer.h"

#include <fmt/format.h>

#include <tuple>

#include "app/answer/remarks.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/stage_clock.h"
#include "qualcomm/forecast/vendor_plan.h"

namespace hexfit {
namespace {

Model import_file(const Request& request) {
  const StageClock clock(Stage::kImport);
  Model model = import_source(request.model, request.import);
  for (Warning& warning : fp16_overflows(model)) model.warnings.push_back(std::move(warning));
  return model;
}

Planned<std::pair<Forecast, Outlook>> forecast_of(const Model& model, const Machine& machine, const Request& request) {
  if (request.outlook) return make_forecast_and_outlook(model, machine, request.vendor_level, request.policy);
  return make_forecast(model, machine, request.vendor_level, request.policy).map([](Forecast forecast) {
    return std::pair(std::move(forecast), Outlook{});
  });
}

/// Our own graph stands in where the vendor's has no tile that fits.
std::pair<Forecast, Outlook> forecast_for(const Model* imported, const Model& ours, const Machine& machine,
                                          const Request& request) {
  if (imported == nullptr) return or_unmet(forecast_of(ours, machine, request));
  const Model theirs = choose_precision(simplify(*imported, vendor_passes(request.simplify)), request.precision);
  if (auto result = forecast_of(theirs, machine, request)) return std::move(*result);
  auto result = or_unmet(forecast_of(ours, machine, request));
  result.first.under_policy = false;
  return result;
}

}  // namespace

Machine machine_for(const Request& request) {
  Target target = find_target(request.target.value_or(kDefaultTarget));
  const Bytes vtcm = request.vtcm.value_or(target.chip.vtcm());
  if (vtcm.count() == 0) {
    throw BadInput(fmt::format("the VTCM size of {} is not known", full_name(target)),
                   "pass --vtcm SIZE, such as --vtcm 2; known chips have 2 to 16 MiB");
  }
  return {std::move(target), vtcm, request.cores};
}

Model load_model(const Request& request) { return simplify(import_file(request), request.simplify); }

Model load_vendor_model(const Request& request) {
  return simplify(import_file(request), vendor_passes(request.simplify));
}

LoadedModel load_for_answers(const Request& request) {
  auto imported = std::make_shared<const Model>(import_file(request));
  Model simplified = simplify(*imported, request.simplify);
  if (simplified.patterns.attention_blocks + simplified.patterns.moe_blocks == 0) imported.reset();
  return {std::move(simplified), std::move(imported)};
}

Answer answer(const Request& request) {
  (void)machine_for(request);  // A wrong target is refused before a large file is read.
  return answer(request, load_for_answers(request));
}

Answer answer(const Request& request, LoadedModel loaded) {
  const Machine machine = machine_for(request);
  Model model = choose_precision(std::move(loaded.simplified), request.precision);
  std::optional<Plan> plan;
  Estimate time;
  std::optional<Forecast> expected;
  Outlook outlook;
  in_parallel(
      request.policy.threads,
      [&] {
        plan = or_unmet(make_plan(model, machine, request.precision, request.policy));
        time = estimate(*plan, model.caches);
      },
      [&] {
        if (request.forecast)
          std::tie(expected, outlook) = forecast_for(loaded.imported.get(), model, machine, request);
      });
  Answer result{request, std::move(model), std::move(*plan), std::move(time), std::move(expected), std::move(outlook)};
  result.deployment = check_deployment(
      result.model, machine, result.forecast ? result.forecast->spill_buffer_bytes : result.plan.spill_buffer_bytes);
  result.warnings = warnings_for(result.model, result.deployment);
  result.notes = notes_for(result);
  return result;
}

}  // namespace hexfit
