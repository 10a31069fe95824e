// From a request to everything that is known about its plan.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/answer/request.h"
#include "base/error.h"
#include "ir/model.h"
#include "planner/planner.h"
#include "qualcomm/deploy/deploy.h"
#include "qualcomm/forecast/forecast.h"
#include "timing/estimate.h"

namespace hexfit {

struct Answer {
  Request request;
  Model model;  ///< Simplified, with its precision chosen.
  Plan plan;
  Estimate estimate;
  std::optional<Forecast> forecast;  ///< Unless the request skips it.
  Outlook outlook;                   ///< Empty unless the request asks for it.
  Deployment deployment;
  std::vector<Warning> warnings;   ///< The deployment's, then the model's.
  std::vector<std::string> notes;  ///< Assumptions.

  [[nodiscard]] bool complete() const { return model.missing.empty(); }
  /// The time to expect on a device: the forecast's, or our plan's where there is none.
  [[nodiscard]] const Estimate& device_estimate() const { return forecast ? forecast->estimate : estimate; }
  [[nodiscard]] bool times_npu_parts_only() const { return forecast && deployment.verdict == Deployable::kPartly; }
  /// The forecast if gates and comparisons judge it, or null if they judge our plan.
  [[nodiscard]] const Forecast* judged_forecast() const {
    return forecast && !request.judge_plan ? &*forecast : nullptr;
  }
  /// The plan and the time behind the figures that are judged.
  [[nodiscard]] const Plan& judged_plan() const { return judged_forecast() != nullptr ? forecast->plan : plan; }
  [[nodiscard]] const Estimate& judged_estimate() const {
    return judged_forecast() != nullptr ? forecast->estimate : estimate;
  }
};

/// Where the planner's "no plan" becomes the user's error.
template <typename T>
[[nodiscard]] T or_unmet(Planned<T> planned) {
  if (!planned) throw Unmet(planned.error().cause, planned.error().fix);
  return std::move(*planned);
}

/// The chip and the budget. Throws BadInput if the request leaves the VTCM unknown.
[[nodiscard]] Machine machine_for(const Request& request);

/// The file, as imported.
[[nodiscard]] Model import_for(const Request& request);
/// And simplified.
[[nodiscard]] Model load_model(const Request& request);

/// `model` has the request's precision chosen.
[[nodiscard]] Deployment deployment_for(const Request& request, const Model& model, const Machine& machine,
                                        std::int64_t spill_buffer_bytes = 0);

/// Of a model that is partly on the CPU, it is for the NPU's parts alone.
[[nodiscard]] Forecasts forecast_for(const Request& request, const Model& imported, const Machine& machine);

/// Requests with the same `model`, `import`, `simplify` and `forecast` can share one.
struct LoadedModel {
  Model simplified;
  std::shared_ptr<const Model> imported;  ///< For the forecast to simplify its own way; null without one.
};
[[nodiscard]] LoadedModel load_for_answers(const Request& request);

[[nodiscard]] Answer answer(const Request& request);
[[nodiscard]] Answer answer(const Request& request, LoadedModel loaded);

/// What may stop it from running on the NPU, then those of the model's warnings that hold at its precision.
[[nodiscard]] std::vector<Warning> warnings_for(const Model& model, const Deployment& deployment);

/// What quantising the float model to this precision would break, with the command that avoids it.
[[nodiscard]] std::vector<Warning> risks_at(const Model& model, Precision precision);

/// That the target is the default, if the request names none.
[[nodiscard]] std::vector<std::string> target_notes(const Request& request);

/// Where a time rests on less than usual.
[[nodiscard]] std::vector<std::string> time_notes(const Request& request, const Machine& machine,
                                                  const Estimate& estimate);

/// The model's assumptions, then those of this request, and what a cache written in place would save.
[[nodiscard]] std::vector<std::string> notes_for(const Answer& answer);

struct Gates {
  bool fit = false;
  bool npu = false;
  std::optional<double> latency_ms;
};

/// Why the answer does not pass, if it does not. An incomplete answer passes no gate.
[[nodiscard]] std::optional<Unmet> failed_gate(const Answer& answer, const Gates& gates);

}  // namespace hexfit
