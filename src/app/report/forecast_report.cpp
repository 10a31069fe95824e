#include "app/report/forecast_report.h"

#include <fmt/format.h>

#include "app/answer/kv_cache.h"
#include "app/report/plan_json.h"
#include "app/report/terminal.h"
#include "app/report/time_report.h"
#include "app/study/advice.h"
#include "base/text.h"
#include "timing/estimate.h"
#include "timing/simulate.h"

namespace hexfit {
namespace {

std::string milliseconds(const Estimate& estimate) { return format_figure(estimate.latency.expected) + " ms"; }

LlmFigures figures_of(const Answer& answer) {
  return llm_figures(answer.model, answer.device_estimate().latency.expected, gives_only_new_rows(answer));
}

Json budget_json(const Forecast& forecast) {
  const VendorTraffic& traffic = forecast.traffic;
  return Json::object(
      {{"level", forecast.level},
       {"vtcm_bytes", forecast.plan.machine.vtcm},
       {"verdict", forecast.fits() ? "fits" : "spills"},
       {"spill_fill_buffer_bytes", forecast.spill_buffer_bytes},
       {"traffic", Json::object({{"spill", traffic.spill},
                                 {"fill", traffic.fill},
                                 {"read_total", traffic.read_total},
                                 {"write_total", traffic.write_total}})},
       {"spill_fill_range", Json::object({{"low", forecast.spilled_low}, {"high", forecast.spilled_high}})},
       {"latency_ms", latency_json(forecast.estimate.latency)}});
}

}  // namespace

std::string forecast_table(const Answer& answer) {
  const Forecast& forecast = *answer.forecast;
  const Traffic& ours = answer.plan.traffic;
  Rows rows{{"", "time", "spilled and read back"}};
  if (const std::optional<Forecast>& other = answer.outlook.unconfigured) {
    rows.push_back({"Qualcomm's compiler, vtcm_mb unset", milliseconds(other->estimate),
                    bytes_or_nothing(other->traffic.spilled()),
                    fmt::format("(it uses {}{})", other->plan.machine.vtcm < forecast.plan.machine.vtcm ? "only " : "",
                                format_bytes(other->plan.machine.vtcm))});
  }
  rows.push_back({fmt::format("Qualcomm's compiler, vtcm_mb={:g}{}", forecast.plan.machine.vtcm.mib(),
                              forecast.level == 3 ? ", level 3" : ""),
                  milliseconds(forecast.estimate), bytes_or_nothing(forecast.traffic.spilled()),
                  forecast.fits() ? "(forecast)"
                                  : fmt::format("(forecast: {} to {})", format_bytes(forecast.spilled_low),
                                                format_bytes(forecast.spilled_high))});
  rows.push_back({"Best plan hexfit found", milliseconds(answer.estimate), bytes_or_nothing(ours.spill + ours.fill),
                  "(not what a device runs)"});
  return table(rows, "lrr");
}

std::optional<std::string> vtcm_mb_advice(const Answer& answer) {
  const std::optional<Forecast>& unset = answer.outlook.unconfigured;
  const Bytes vtcm = answer.plan.machine.vtcm;
  if (!unset || answer.deployment.verdict == Deployable::kNo || vtcm.count() % kMiB != 0 ||
      unset->estimate.latency.expected * kWorthwhile <= answer.device_estimate().latency.expected ||
      milliseconds(unset->estimate) == milliseconds(answer.device_estimate()))
    return std::nullopt;
  return fmt::format(
      "Set vtcm_mb to {:g} in the options of ONNX Runtime's QNN provider: left unset, Qualcomm's compiler uses {} of "
      "on-chip memory and a run takes about {}.",
      vtcm.mib(), format_bytes(unset->plan.machine.vtcm), milliseconds(unset->estimate));
}

std::string llm_lines(const Answer& answer) {
  if (answer.model.context == 0) return {};
  const LlmFigures llm = figures_of(answer);
  std::string cache =
      fmt::format("The KV cache (earlier tokens' keys and values) holds {}.", format_bytes(llm.kv_bytes));
  if (const std::int64_t fixed = fixed_cache_bytes(answer.model); fixed > 0) {
    cache += fmt::format(" Past inputs that do not grow, as for cross-attention, hold {} more.", format_bytes(fixed));
  }
  if (!gives_logits(answer.model))
    return paragraph("It gives no logits, so it is taken for a part of a decoder, with no token rate of its own. " +
                     cache);
  if (answer.model.chunk == 1) {
    return paragraph(fmt::format("It generates about {} tokens/s. {}", format_figure(llm.tokens_per_s), cache));
  }
  return paragraph(fmt::format(
      "It reads prompts at about {} tokens/s: the first token comes after {} ms for a prompt of up to {} tokens, or {} "
      "ms for a full context. {}",
      format_figure(llm.tokens_per_s), format_figure(llm.ttft_ms), format_count(answer.model.chunk),
      format_figure(llm.ttft_full_ms), cache));
}

Json forecast_json(const Forecast& forecast) {
  const Plan& plan = forecast.plan;
  Json json = budget_json(forecast);
  const ForecastBasis& basis = forecast.basis;
  json["basis"] = Json::object({{"tasks", plan.steps.size()},
                                {"peak_bytes", plan.schedule_peak_bytes},
                                {"spill", basis.spill},
                                {"fill", basis.fill},
                                {"overflow", basis.pressure.overflow},
                                {"most_waiting", basis.pressure.most_waiting},
                                {"weights", basis.weights},
                                {"depthwise", basis.depthwise},
                                {"other_reads", basis.other_reads},
                                {"other_writes", basis.other_writes}});
  json["spill_scale"] = forecast.spill_scale;
  json["time"] = time_json(forecast.estimate);
  return json;
}

Json forecast_json(const Forecast& forecast, const Outlook& outlook) {
  Json json = forecast_json(forecast);
  json["borderline"] = outlook.borderline;
  json["smallest_fit_bytes"] = outlook.smallest_fit_bytes;
  json["unconfigured"] = outlook.unconfigured ? budget_json(*outlook.unconfigured) : Json();
  return json;
}

Json llm_json(const Answer& answer) {
  const LlmFigures llm = figures_of(answer);
  return Json::object({{"tokens_per_s", llm.tokens_per_s},
                       {"ttft_ms", llm.ttft_ms},
                       {"ttft_full_ms", llm.ttft_full_ms},
                       {"kv_bytes", llm.kv_bytes},
                       {"ddr_bytes", answer.deployment.allocation.total()},
                       {"min_parts", answer.deployment.min_parts}});
}

std::string answer_trace(const Answer& answer) {
  const TimingInput ours = timing_input(answer.plan, answer.model.caches);
  std::vector<TracedPlan> plans;
  if (answer.forecast) {
    plans.push_back({"Forecast for Qualcomm's compiler", &answer.forecast->plan, &answer.forecast->timing_input});
  }
  plans.push_back({"Best plan hexfit found", &answer.plan, &ours});
  return trace_json(plans);
}

}  // namespace hexfit
