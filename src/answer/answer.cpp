#include "answer/answer.h"

#include <fmt/format.h>

#include "answer/remarks.h"
#include "base/error.h"
#include "target/keys.h"

namespace hexfit {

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
  return simplify(source.bytes ? import_bytes(source.bytes, source.path, request.import)
                               : import_model(source.path, request.import),
                  request.simplify);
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
  if (request.forecast) {
    result.forecast = make_forecast(result.model, result.machine, request.vendor_level, request.policy);
    if (request.outlook) result.outlook = make_outlook(result.model, *result.forecast, request.policy);
  }
  result.warnings = warnings_for(result);
  result.notes = notes_for(result);
  return result;
}

}  // namespace hexfit
