#include "app/answer/answer.h"

#include <fmt/format.h>

#include <tuple>

#include "app/answer/remarks.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/stage_clock.h"
#include "qualcomm/forecast/vendor_plan.h"
#include "target/keys.h"

namespace hexfit {
namespace {

Model import_file(const Request& request) {
  const StageClock clock(Stage::kImport);
  const ModelSource& source = request.model;
  Model model = source.bytes ? import_bytes(source.bytes, source.path, request.import)
                             : import_model(source.path, request.import);
  for (Warning& warning : fp16_overflows(model)) model.warnings.push_back(std::move(warning));
  return model;
}

void add_forecast_of(const Model& model, Answer& answer) {
  const Request& request = answer.request;
  if (request.outlook) {
    std::tie(answer.forecast, answer.outlook) =
        make_forecast_and_outlook(model, answer.machine, request.vendor_level, request.policy);
  } else {
    answer.forecast = make_forecast(model, answer.machine, request.vendor_level, request.policy);
  }
}

/// Our own graph stands in where the vendor's has no tile that fits.
void add_forecast(const Model* imported, Answer& answer) {
  if (imported == nullptr) return add_forecast_of(answer.model, answer);
  const Request& request = answer.request;
  try {
    add_forecast_of(choose_precision(simplify(*imported, vendor_passes(request.simplify)), request.precision), answer);
  } catch (const Unmet&) {
    add_forecast_of(answer.model, answer);
    answer.forecast->under_policy = false;
  }
}

void add_plan(Answer& answer) {
  answer.plan = make_plan(answer.model, answer.machine, answer.request.precision, answer.request.policy);
  answer.estimate = estimate(answer.plan, answer.model.caches);
}

}  // namespace

Machine machine_for(const Request& request) {
  Machine machine{.target = find_target(request.target.value_or(kDefaultTarget)), .cores = request.cores};
  const Target& target = machine.target;
  machine.vtcm_bytes = request.vtcm_bytes.value_or(target.vtcm_bytes);
  if (machine.vtcm_bytes == 0) {
    throw BadInput(fmt::format("the VTCM size of {} is not known", full_name(target)),
                   "pass --vtcm SIZE, such as --vtcm 2; known chips have 2 to 16 MiB");
  }
  return machine;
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
  Answer result{.request = request,
                .model = choose_precision(std::move(loaded.simplified), request.precision),
                .machine = machine_for(request)};
  in_parallel(
      request.policy.threads, [&] { add_plan(result); },
      [&] {
        if (request.forecast) add_forecast(loaded.imported.get(), result);
      });
  result.deployment =
      check_deployment(result.model, result.machine,
                       result.forecast ? result.forecast->spill_buffer_bytes : result.plan.spill_buffer_bytes);
  result.warnings = warnings_for(result.model, result.deployment);
  result.notes = notes_for(result);
  return result;
}

}  // namespace hexfit
