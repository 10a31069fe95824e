#include "app/answer/answer.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/answer/outdo.h"
#include "base/parallel.h"
#include "base/stage_clock.h"
#include "qualcomm/deploy/npu_parts.h"
#include "qualcomm/quantize/risks.h"
#include "target/assumptions.h"

namespace hexfit {
namespace {

/// The precision that the request asks about, or that a warning advises.
std::optional<Precision> precision_in_view(const Answer& answer) {
  if (is_what_if(answer.request.precision.precision)) return answer.request.precision.precision;
  const auto advises = [](const Warning& warning) { return warning.fix.find("quantise") != std::string::npos; };
  return std::ranges::any_of(answer.warnings, advises) ? std::optional(Precision::kW8A8) : std::nullopt;
}

}  // namespace

Machine machine_for(const Request& request) {
  Target target = find_target(request.target.value_or(kDefaultTarget));
  const Bytes vtcm = request.vtcm.value_or(target.chip.vtcm());
  if (vtcm.count() == 0) {
    throw BadInput(fmt::format("the VTCM size of {} is not known", full_name(target)),
                   "pass --vtcm SIZE, such as --vtcm 2; known chips have 2 to 16 MiB");
  }
  // A size that is only our guess gives way to the user's.
  if (!vtcm_is_known(target) && vtcm > target.chip.vtcm()) target.chip.vtcm_mb = 0;
  return {std::move(target), vtcm, request.cores};
}

Model import_for(const Request& request) {
  const StageClock clock(Stage::kImport);
  Model model = import_source(request.model, request.import);
  for (Warning& warning : broken_scales(model)) model.warnings.push_back(std::move(warning));
  for (Warning& warning : fp16_overflows(model)) model.warnings.push_back(std::move(warning));
  return model;
}

Model load_model(const Request& request) { return simplify(import_for(request), request.simplify); }

LoadedModel load_for_answers(const Request& request) {
  if (!request.forecast) return {load_model(request)};
  const auto imported = std::make_shared<const Model>(import_for(request));
  return {simplify(*imported, request.simplify), imported};
}

Deployment deployment_for(const Request& request, const Model& model, const Machine& machine,
                          std::int64_t spill_buffer_bytes) {
  const bool can_optimize = request.import.encodings.empty() && !request.simplify.append_kv_cache;
  return check_deployment(model, machine, {request.precision, can_optimize, spill_buffer_bytes});
}

Forecasts forecast_for(const Request& request, const Model& imported, const Machine& machine) {
  const ForecastOptions options{request.simplify, request.precision, request.policy, request.vendor_level,
                                request.outlook};
  const Deployment deployment = deployment_for(request, choose_precision(imported, request.precision), machine);
  if (deployment.verdict != Deployable::kPartly) return or_unmet(forecast(imported, machine, options));
  Machine called_for_each_part = machine;
  called_for_each_part.target.speeds.overhead.call_us *= deployment.fallback.npu_parts;
  return or_unmet(forecast(npu_parts_of(imported, deployment), called_for_each_part, options));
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
  std::optional<Forecasts> forecasts;
  in_parallel(
      request.policy.threads,
      [&] {
        plan = or_unmet(make_plan(model, machine, request.precision, request.policy));
        time = estimate(*plan, model);
      },
      [&] {
        if (request.forecast) forecasts = forecast_for(request, *loaded.imported, machine);
      });
  Answer result{request, std::move(model), std::move(*plan), std::move(time)};
  if (forecasts) {
    result.forecast = std::move(forecasts->at_budget);
    result.outlook = std::move(forecasts->outlook);
  }
  result.deployment =
      deployment_for(request, result.model, machine,
                     result.forecast ? result.forecast->spill_buffer_bytes : result.plan.spill_buffer_bytes);
  if (result.forecast) outdo_forecast(result, *loaded.imported);
  result.warnings = warnings_for(result.model, result.deployment);
  if (const std::optional<Precision> precision = precision_in_view(result)) {
    for (Warning& risk : risks_at(result.model, *precision)) result.warnings.push_back(std::move(risk));
  }
  result.notes = notes_for(result);
  return result;
}

}  // namespace hexfit
