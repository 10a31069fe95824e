#include "answer/answer.h"

#include <fmt/format.h>

#include <filesystem>

#include "answer/remarks.h"
#include "base/error.h"
#include "forecast/vendor_plan.h"
#include "target/keys.h"

namespace hexfit {
namespace {

void add_forecast_of(const Model& model, Answer& answer) {
  const Request& request = answer.request;
  answer.forecast = make_forecast(model, answer.machine, request.vendor_level, request.policy);
  if (request.outlook) answer.outlook = make_outlook(model, *answer.forecast, request.policy);
}

/// The file is read again only where the passes that the vendor lacks have something to find. Our own graph stands
/// in where it cannot be (a pipe), or where the vendor's has no tile that fits.
void add_forecast(Answer& answer) {
  const Request& request = answer.request;
  const PatternCounts& found = answer.model.patterns;
  std::error_code ignored;
  const bool readable = request.model.bytes || std::filesystem::is_regular_file(request.model.path, ignored);
  if (found.attention_blocks + found.moe_blocks == 0 || !readable) return add_forecast_of(answer.model, answer);
  try {
    add_forecast_of(choose_precision(load_vendor_model(request), request.precision), answer);
  } catch (const Unmet&) {
    add_forecast_of(answer.model, answer);
    answer.forecast->under_policy = false;
  }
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

Model load_model(const Request& request) {
  const ModelSource& source = request.model;
  Model model = source.bytes ? import_bytes(source.bytes, source.path, request.import)
                             : import_model(source.path, request.import);
  for (Warning& warning : fp16_overflows(model)) model.warnings.push_back(std::move(warning));
  return simplify(std::move(model), request.simplify);
}

Model load_vendor_model(Request request) {
  request.simplify = vendor_passes(std::move(request.simplify));
  return load_model(request);
}

Answer answer(const Request& request) {
  (void)machine_for(request);  // A wrong target is refused before a large file is read.
  return answer(request, load_model(request));
}

Answer answer(const Request& request, Model loaded) {
  Answer result{.request = request,
                .model = choose_precision(std::move(loaded), request.precision),
                .machine = machine_for(request)};
  result.plan = make_plan(result.model, result.machine, request.precision, request.policy);
  result.estimate = estimate(result.plan, result.model.caches);
  if (request.forecast) add_forecast(result);
  result.deployment =
      check_deployment(result.model, result.machine,
                       result.forecast ? result.forecast->spill_buffer_bytes : result.plan.spill_buffer_bytes);
  result.warnings = warnings_for(result.model, result.deployment);
  result.notes = notes_for(result);
  return result;
}

}  // namespace hexfit
